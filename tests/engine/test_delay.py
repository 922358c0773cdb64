import numpy as np
import pytest
from support import GRAVITY, MASS, ROTORS, flight, same_bits, states

import polhode as ph


def kick(t):
    return {"thrust": MASS * (GRAVITY + (1.0 if t > 0.195 else 0.0))}


@pytest.mark.parametrize("integrator", ["rk4", "dopri5"])
@pytest.mark.parametrize("delay", [0.003, 0.02, 0.0345])
def test_a_command_acts_that_much_later(delay, integrator):
    control = {"function": kick, "rate": 100, "delay": delay}
    run = ph.simulate(flight(control=control, integrator=integrator))
    assert run.velocity[-1, 2] == pytest.approx(0.8 - delay, abs=1e-9)
    assert run.extras["thrust"][20] == pytest.approx(MASS * (GRAVITY + 1))  # As it was given.


def test_other_inputs_are_delayed_too_but_not_those_from_outside():
    def jet(power):
        return {"force_world": ph.Vec3(MASS * power, 0, 0)}

    control = {"function": lambda t: {"power": 1.0 if t > 0.0995 else 0.0}, "delay": 0.01}
    tree = flight(model={"function": jet, "inputs": {"power": [0, 1]}}, control=control)
    assert ph.simulate(tree).velocity[-1, 0] == pytest.approx(0.89)
    assert same_bits(states(ph.simulate(tree)), states(ph.simulate(tree, compiled=False)))
    (sim := ph.Simulation(tree)).step(steps=50, inputs={"power": 1})
    assert sim.velocity[0] == pytest.approx(0.05)


def test_a_delay_is_not_taken_for_a_failed_rotor():
    rotors = ROTORS | {"count": 6, "time_constant": 0.02, "max_speed": 1200}
    mission = [{"type": "hover", "position": [1, 1, 3], "ramp": 0, "duration": 2}]
    control = {"type": "geometric", "rate": 100, "delay": 0.02}
    tree = flight(vehicle__rotors=rotors, mission=mission, control=control, duration=2)
    watched = ph.simulate(tree, overrides={"vehicle.rotors.failure": {"rotor": 1, "time": 9}})
    assert np.abs(states(watched) - states(ph.simulate(tree))).max() < 1e-9


def test_a_delay_that_is_too_long_or_has_no_effect_is_said_to_be():
    with pytest.raises(ph.InputError, match="over 500 updates"):
        ph.simulate(flight(control={"type": "pid", "delay": 20}))
    with pytest.warns(ph.InputWarning, match="control.delay: it has no effect"):
        ph.simulate(flight(control={"thrust": 13, "delay": 0.02}))
