"""A mass that changes or moves, against the rocket equation and the conservation of momentum."""

import numpy as np
import pytest
from lane_code import faults
from support import TENSOR, columns, same_bits, states

import polhode as ph
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

DRY, OWN = 2.0, np.array(TENSOR)


def in_space(model, **changes):
    vehicle = {"type": "rigid_body", "mass": DRY, "inertia": TENSOR}
    usual = {"duration": 2, "step": 0.001, "sample_rate": 20, "world": {"gravity": 0}}
    return usual | {"vehicle": vehicle, "model": model} | changes


def motor(propellant, flow):
    return {"force_body": [0, 0, 2000 * flow], "added_mass": propellant, "propellant_rate": -flow}


def end_burner(propellant, flow):
    """Its centre and its inertia change too."""
    shape = {"added_mass_position": [0, 0, -0.5], "added_mass_inertia": [propellant * 0.01] * 3}
    return motor(propellant, flow) | shape


def burn(function=motor, flow=2.0):
    return {"function": function, "parameters": {"flow": flow}, "state": {"propellant": 5.0}}


@pytest.mark.parametrize("function", [motor, end_burner])
@pytest.mark.parametrize("integrator", ["rk4", "rkmk4", "dopri5"])
def test_a_burn_gives_tsiolkovskys_speed(function, integrator):
    tight = {"integrator": integrator, "rtol": 1e-12, "atol": 1e-12}
    run = ph.simulate(in_space(burn(function, {"min": 1, "max": 2.5}), **tight), runs=5)
    mass = DRY + 5 - np.outer(run.parameters["model.parameters.flow"], run.time)
    assert np.allclose(run.velocity[..., 2], 2000 * np.log(7 / mass), 1e-9, 0)
    assert np.allclose(run.extras["mass"], mass, 1e-12, 0)


@pytest.mark.parametrize("integrator", ["rk4", "dopri5"])
def test_a_tank_whose_level_falls_gives_tsiolkovskys_speed_through_burnout(integrator):
    def tank(propellant, empty):
        place = {"added_mass_position": [0, 0, -0.8 + 0.04 * propellant * propellant]}
        return motor(propellant, 0.0 if empty else 3.0) | place

    model = {"function": tank, "state": {"propellant": 5}}
    changes = {"events": [{"function": lambda propellant: propellant, "name": "empty"}]}
    run = ph.simulate(in_space(model, **changes, integrator=integrator, rtol=1e-12, atol=1e-12))
    assert run.velocity[-1, 2] == pytest.approx(2000 * np.log(7 / 2), rel=1e-9)


def test_a_tank_that_drains_still_sloshes():
    def tank(t, x, v):
        return {
            "added_mass": 2 - 1e-9 * t,
            "added_mass_position": [x, 0, 0],
            "x_rate": v,
            "v_rate": -x,
        }

    run = ph.simulate(in_space({"function": tank, "state": {"x": 1, "v": 0}}))
    assert np.allclose(run.velocity[:, 0], 0.5 * np.sin(run.time), 0, 1e-8)


def test_propellant_that_leaves_takes_its_spin_along():
    flight = in_space(burn(end_burner), initial={"angular_velocity": [0, 0, 3]})
    flight["vehicle"]["inertia"] = [0.05, 0.05, 0.02]
    assert np.allclose(ph.simulate(flight).angular_velocity, [0, 0, 3], 0, 1e-12)


def momenta(run, mass, place, speed, inertia=0.0):
    """Of the body and a point, summed in the world: the centre, and the momenta about it."""
    turn, rate = run.attitude.rotate, run.angular_velocity
    position = run.position + turn(place)
    velocity = run.velocity + turn(np.cross(rate, place) + speed)
    centre = (DRY * run.position + mass * position) / (DRY + mass)
    angular = turn(rate @ OWN + rate * inertia) + DRY * np.cross(
        run.position - centre, run.velocity
    )
    angular += mass * np.cross(position - centre, velocity)
    return centre, DRY * run.velocity + mass * velocity, angular


def assert_conserved(run, found, tolerance, mass=0.5):
    centre, linear, angular = found
    assert np.abs(linear - linear[0]).max() < tolerance
    assert np.abs(angular - angular[0]).max() < tolerance
    assert (
        np.abs(centre - centre[0] - np.outer(run.time, linear[0]) / (DRY + mass)).max() < tolerance
    )


SPINNING = {"angular_velocity": [0.3, -0.2, 2.0]}


def drawn_in(t):
    return {"added_mass": 0.5, "added_mass_position": ph.Vec3(1.0, 0.2, 0.1) * (1 - 0.4 * t)}


def wandering(t):
    return {"added_mass": 0.5, "added_mass_position": [ph.math.cos(3 * t), 0.2 * t * t, 0.1]}


def stopping(t):
    return {"added_mass": 0.5, "added_mass_position": [0.3, max(1 - 0.9 * t, 0.2), 0.0]}


def leaping(t):
    return {"added_mass": 0.5, "added_mass_position": [1.0 if t < 0.7777 else 0.2, 0.0, 0.0]}


def paths(t):
    o, ray = np.zeros_like(t), np.array([1.0, 0.2, 0.1])
    return {
        drawn_in: (np.outer(1 - 0.4 * t, ray), -0.4 * ray),
        wandering: (
            np.c_[np.cos(3 * t), 0.2 * t * t, o + 0.1],
            np.c_[-3 * np.sin(3 * t), 0.4 * t, o],
        ),
        stopping: (
            np.c_[o + 0.3, np.maximum(1 - 0.9 * t, 0.2), o],
            np.c_[o, -0.9 * (t < 8 / 9), o],
        ),
        leaping: (np.c_[np.where(t < 0.7777, 1.0, 0.2), o, o], 0.0),
    }


@pytest.mark.parametrize("function", [drawn_in, wandering, stopping, leaping])
@pytest.mark.parametrize("integrator", ["rk4", "dopri5"])
def test_a_spinning_body_that_moves_a_mass_keeps_its_momenta(function, integrator):
    tight = {"integrator": integrator, "rtol": 1e-12, "atol": 1e-12}
    run = ph.simulate(in_space({"function": function}, initial=SPINNING, step=0.0005, **tight))
    assert_conserved(run, momenta(run, 0.5, *paths(run.time)[function]), 1e-9)
    assert np.ptp(np.linalg.norm(run.angular_velocity, axis=1)) > 1


def test_on_the_turning_earth_the_centre_of_mass_falls_freely_and_an_imu_feels_the_rest():
    def slide(t):
        return {"added_mass": 1, "added_mass_position": [ph.math.sin(2 * t) ** 2, 0.2 * t * t, 0]}

    earth = {"world": {"type": "wgs84", "latitude_deg": 40}, "imu": {}, "sample_rate": 1000}
    earth["initial"] = SPINNING | {"velocity": [300, 100, 50]}
    run, point = (ph.simulate(in_space(model, **earth)) for model in ({"function": slide}, False))
    centre = run.attitude.rotate(columns(run, *(f"center_of_mass_{axis}" for axis in "xyz")))
    assert np.abs(run.position + centre - point.position).max() < 5e-6  # Gravity's gradient.
    felt = np.gradient(run.velocity - point.velocity, run.time, axis=0)
    assert np.abs(felt - run.attitude.rotate(run.imu.accel))[1:-1].max() < 1e-3 * np.abs(felt).max()


def test_a_smooth_move_is_followed_to_the_integrators_order():
    def end(step):
        run = ph.simulate(in_space({"function": wandering}, initial=SPINNING, step=step))
        return states(run)[-1]

    coarse, fine, finest = end(0.005), end(0.0025), end(0.0002)
    assert np.abs(coarse - finest).max() / np.abs(fine - finest).max() > 12


def servo(x, aim):
    return {"added_mass": 0.5, "added_mass_position": [x, 0.3, 0], "x_rate": 5 * (aim - x)}


def test_a_servo_whose_input_jumps_is_no_reactionless_drive():
    def square_wave(t):
        return {"aim": ph.math.copysign(0.5, ph.math.sin(7 * t + 1))}

    model = {"function": servo, "state": {"x": 0}, "inputs": {"aim": [-1, 1]}}
    run = ph.simulate(in_space(model, control={"function": square_wave, "rate": 50}))
    x, aim = columns(run, "model_x", "aim").T
    place, speed = np.c_[x, 0 * x + 0.3, 0 * x], np.outer(5 * (aim - x), [1, 0, 0])
    found = momenta(run, 0.5, place, speed)
    assert_conserved(run, found, 1e-9)
    assert np.abs(found[1:]).max() < 1e-9


def test_a_ring_that_shrinks_spins_the_body_up():
    def ring(t):
        return {"added_mass": 1.0, "added_mass_inertia": [0.1 * (1 - 0.4 * t) ** 2] * 3}

    run = ph.simulate(in_space({"function": ring}, initial=SPINNING))
    inertia = 0.1 * (1 - 0.4 * run.time[:, None]) ** 2
    assert_conserved(run, momenta(run, 1.0, np.zeros(3), 0.0, inertia), 1e-9, 1.0)


def payload(released):
    if released:
        return {}
    return {"added_mass": 1, "added_mass_position": [0.4, 0, 0], "added_mass_inertia": [0.1] * 3}


def test_a_payload_that_is_dropped_leaves_the_body_as_it_was_moving():
    event = {"function": lambda t: t - 0.5005, "name": "released"}
    flight = in_space({"function": payload}, initial=SPINNING, events=[event])
    run = ph.simulate(flight)
    then = run.events["released"]
    start = {"attitude": {"wxyz": then.attitude.as_wxyz()}, "position": then.position}
    start |= {"velocity": then.velocity, "angular_velocity": then.angular_velocity}
    bare = ph.simulate(in_space(False, initial=start, duration=2 - then.time))
    assert np.allclose(states(run)[-1], states(bare)[-1], 0, 1e-9)
    assert run.extras["center_of_mass_x"][[0, -1]] == pytest.approx([0.4 / 3, 0])


def test_weight_acts_at_the_centre_of_mass_and_a_force_at_the_origin():
    def ballast(push, mass, inertia):
        results = {
            "added_mass": 2.0,
            "added_mass_position": [0.5, 0, 0],
            "force_body": [0, push, 0],
        }
        return results | {"seen": [mass, (inertia @ ph.Vec3(0, 0, 1)).z, 0]}

    model = {"function": ballast, "parameters": {"push": 3}, "outputs": {"seen": [""] * 3}}
    flight = in_space(model, world={})
    flight["vehicle"]["inertia"] = [0.04, 0.05, 0.07]
    sim, whole = ph.Simulation(flight), 0.07 + 2 * 2 * 0.25**2
    turning = -0.25 * 3 / whole
    assert sim.derivative()[10:] == pytest.approx([0, 0, turning], abs=1e-14)
    assert sim.derivative()[3:6] == pytest.approx([0, 3 / 4 - 0.25 * turning, -9.81])
    assert (sim.extras["seen_x"], sim.extras["seen_y"]) == pytest.approx((4, whole))


@pytest.mark.parametrize("model", [burn(end_burner), {"function": stopping}])
def test_it_runs_in_the_lanes_to_the_bits_of_plain_python(model):
    flight = in_space(model, initial=SPINNING, step=0.02, duration=1)
    assert faults(Job(load(flight), Options.of(8, 0, 1)).stepper.text) == set()
    assert same_bits(*(states(ph.simulate(flight, 2, compiled=c)) for c in (True, False)))


def test_a_function_that_cannot_be_traced_still_keeps_the_momentum_as_plain_python():
    def by_numpy(t):
        place = np.array([1.0, 0.2, 0.1]) * np.interp(t, [0, 2], [1, 0.2])
        return {"added_mass": 0.5, "added_mass_position": place}

    with pytest.warns(ph.InputWarning, match="only to first order"):
        run = ph.simulate(
            in_space({"function": by_numpy}, initial=SPINNING, step=0.01), compiled=False
        )
    assert_conserved(run, momenta(run, 0.5, paths(run.time)[drawn_in][0], 0.0), 1e-6)


def test_a_move_through_another_models_state_and_an_overdrawn_tank_are_warned_of():
    carried = {"function": lambda x: {"added_mass": 1, "added_mass_position": [x, 0, 0]}}
    with pytest.warns(ph.InputWarning, match=r"model\[1\].function: .* depends on 'x'"):
        ph.simulate(in_space([{"function": lambda: {"x_rate": 1}, "state": {"x": 0}}, carried]))
    with pytest.warns(ph.InputWarning, match="added_mass falls from 5 kg to -1 kg"):
        ph.simulate(in_space(burn(flow=3)))


def test_a_run_that_is_revived_stays_where_it_is_put():
    sim = ph.Simulation(in_space({"function": drawn_in}))
    start = sim.state
    sim.step(steps=500)
    sim.state = start * np.r_[np.ones(10), 0, 0, 0] + np.r_[np.zeros(10), [1e200] * 3]
    with pytest.warns(ph.DivergenceWarning):
        sim.step()
    sim.state = start
    sim.step()
    assert np.abs(sim.position).max() < 1e-9


def test_a_leak_with_no_thrust_ends_an_adaptive_run_and_so_does_a_moment_that_vanishes():
    def leak(p):
        return {"added_mass": p, "p_rate": -4}

    flight = in_space({"function": leak, "state": {"p": 1}}, integrator="dopri5", step=0.01)
    with pytest.warns(ph.DivergenceWarning, match="mass .* reaches zero"):
        run = ph.simulate(flight)
    assert run.diverged == {0: 0.75}
    assert np.isnan(run.position[run.time >= 0.75]).all()

    def hollowed(t):
        return {"added_mass": -t, "added_mass_position": [0, 0, 0.3], "torque_body": [0.1, 0, 0]}

    with pytest.warns(ph.DivergenceWarning, match="moment of inertia reaches zero"):
        ph.simulate(in_space({"function": hollowed}, initial=SPINNING))


@pytest.mark.parametrize("integrator", ["rk4", "euler", "dopri5"])
def test_a_mass_that_reaches_zero_ends_that_run_with_that_cause(integrator):
    flight = in_space(burn(), integrator=integrator, step=0.01)
    flows = {"model.parameters.flow": np.array([1.0, 4.0, 7.0])}
    with pytest.warns(ph.DivergenceWarning, match="mass .* reaches zero in 2 runs") as said:
        run = ph.simulate(flight, overrides=flows)
    assert run.diverged == pytest.approx({1: 1.75, 2: 1.0}, abs=0.011)
    assert len(said) == 1
    assert np.isfinite(run.position[0]).all()
    with pytest.warns(ph.InputWarning, match="mass .* reaches zero"):
        assert ph.study(flight, overrides=flows)["massless"].tolist() == [False, True, True]
    for fly in (ph.simulate, lambda *a, **k: ph.Simulation(*a, **k).step(steps=200)):
        with pytest.warns(ph.DivergenceWarning, match="mass .* reaches zero in 1 run"):
            fly(flight, overrides={"model.parameters.flow": 4})
