import numpy as np
import pytest
from support import same_bits, states, wanted

import polhode as ph
from polhode import recent
from polhode.scenario.tables import control

KF, KM, ARM = 7e-5, 1.6e-6, 0.45
X8 = [[0.35 * x, 0.35 * y] for x, y in [(1, 1), (1, -1), (-1, -1), (-1, 1)] for _ in "12"]
Y6 = [[ARM * np.cos(a), ARM * np.sin(a)] for a in np.radians([60, -60, 180]) for _ in "12"]
CROOKED = [[0.5, 0.1], [0.2, -0.4], [-0.25, -0.45], [-0.45, 0], [-0.2, 0.35], [0.25, 0.4]]
CIRCLE = [{"type": "circle", "center": [0, 0, 20], "radius": 8, "period": 10, "duration": 20}]
NEVER = {"failure": {"rotor": 1, "time": 1e9}}  # So that the rotors are monitored.
WIND = {"velocity": [8, 3, 0], "gusts": True}

either_controller = pytest.mark.parametrize("kind", ["pid", "geometric"])


def multirotor(kind="pid", failed=1, rate=250, vehicle=None, rotors=None, **changes):
    own = {"thrust_coefficient": KF, "moment_coefficient": KM, "time_constant": 0.05}
    own |= {"max_speed": 700} | ({"failure": {"rotor": failed, "time": 2}} if failed else {})
    own |= {} if "positions" in (rotors or {}) else {"layout": "x", "count": 6, "arm": ARM}
    body = {"type": "quadrotor", "mass": 6, "inertia": [0.25, 0.25, 0.45]}
    return {
        "step": 0.002,
        "sample_rate": 10,
        "vehicle": body | {"rotors": own | (rotors or {})} | (vehicle or {}),
        "initial": {"position": [0, 0, 20]},
        "control": {"type": kind, "rate": rate},
        "mission": [{"type": "hover", "duration": 20}],
    } | changes


def furthest(scenario, runs=None):
    run = ph.simulate(scenario, runs)
    return np.linalg.norm(run.position - wanted(run), axis=-1).max()


@either_controller
@pytest.mark.parametrize("failed", [1, 4])
def test_a_hexacopter_stays_near_its_place_when_a_motor_fails(kind, failed):
    assert furthest(multirotor(kind, failed)) < 0.1


@pytest.mark.parametrize(
    ("rotors", "failed"),
    [
        ({"layout": "plus"}, 1),
        ({"positions": Y6}, 4),
        ({"positions": CROOKED}, 1),
        ({"spins": ["cw", "cw", "ccw", "ccw", "cw", "ccw"]}, 1),
        ({"count": 8}, 3),
        ({"positions": X8, "spins": ["cw", "ccw", "ccw", "cw"] * 2}, 3),
    ],
    ids=["plus", "y6", "crooked", "paired-spins", "octo", "x8"],
)
def test_so_does_any_layout_with_a_rotor_to_spare(rotors, failed):
    assert furthest(multirotor(failed=failed, rotors=rotors)) < 0.1


@either_controller
@pytest.mark.parametrize(
    "changes",
    [
        {"vehicle": {"mass": 12.5}},
        {"rate": 25},
        {"rotors": {"time_constant": 0.12}},
        {"rotors": {"min_speed": 200}},  # It cannot balance its yaw, and spins up to 8 rad/s.
        {"mission": [{"type": "line", "to": [30, 0, 25], "yaw": 6, "duration": 10}]},
    ],
    ids=["heavy", "slow-control", "slow-rotors", "idling", "turning"],
)
def test_it_holds_whatever_its_mass_rate_and_lag(kind, changes):
    assert furthest(multirotor(kind, **changes)) < 1


def test_dispersed_runs_follow_a_circle_in_gusts_and_lanes_give_the_bits_of_plain_python():
    rotors = {"drag": 4e-4, "failure": {"rotor": 2, "time": {"min": 0, "max": 10}}}
    rotors["time_constant"] = {"min": 0.035, "max": 0.065}
    vehicle = {"mass": {"min": 5.5, "max": 6.5}}
    flown = multirotor("geometric", rotors=rotors, vehicle=vehicle, mission=CIRCLE, wind=WIND)
    assert furthest(flown, 16) < 1
    flown["vehicle"]["rotors"]["failure"]["time"]["max"] = 0.05
    lanes, plain = (ph.simulate(flown | {"duration": 0.06}, 5, compiled=c) for c in (True, False))
    assert same_bits(states(lanes), states(plain))


def test_an_octocopter_still_turns_to_a_new_heading():
    turn = {"type": "hover", "yaw": 3, "ramp": 0, "duration": 15}
    run = ph.simulate(multirotor(rotors={"count": 8}, mission=[turn | {"yaw": 0}, turn]))
    assert run.attitude[-1].log_map() == pytest.approx([0, 0, 3], abs=1e-3)


def broken_blade(t, rotor_speeds, loss):
    """Rotor 1, 30° to the left of the nose, turns on but gives less."""
    lost = ph.math.where(t > 2, loss, 0.0) * rotor_speeds[0] * rotor_speeds[0]
    moment = ph.Vec3(KF * ARM * 0.5, -KF * ARM * 0.75**0.5, KM)
    return {"force_body": ph.Vec3(0.0, 0.0, -KF * lost), "torque_body": moment * -lost}


def test_it_holds_with_a_rotor_that_turns_but_has_lost_lift():
    model = {"function": broken_blade, "parameters": {"loss": {"min": 0.1, "max": 1}}}
    assert furthest(multirotor("geometric", None, model=model), 16) < 0.3


def test_it_holds_with_a_rotor_that_is_drawn_weak():
    rotors = {"thrust_coefficient": [{"min": 0.45 * KF, "max": 1.55 * KF}, *[KF] * 5]}
    assert furthest(multirotor("geometric", None, rotors=rotors), 16) < 0.4


def test_a_sound_vehicle_flies_to_the_bits_of_the_plain_controller(monkeypatch, request):
    """From the ground through saturating steps in place and yaw, and back."""
    jump = {"type": "hover", "position": [20, -10, 12], "yaw": 3, "ramp": 0, "duration": 12}
    mission = [jump, {"type": "land", "duration": 8}, {"type": "hover", "duration": 2}]
    rotors = NEVER | {"drag": 4e-4, "time_constant": {"min": 0.03, "max": 0.07}}
    rotors["max_speed"] = {"min": 450, "max": 700}
    vehicle = {"mass": {"min": 5.5, "max": 6.5}}
    flown = multirotor("pid", None, 250, vehicle, rotors, mission=mission, wind=WIND)
    flown |= {"initial": {}, "ground": True}
    watched = ph.simulate(flown, 16)
    monkeypatch.setattr(control, "FaultTolerant", lambda tracker, *_: tracker)
    recent.forget()
    request.addfinalizer(recent.forget)
    assert same_bits(states(watched), states(ph.simulate(flown, 16)))
    assert watched.extras["saturated"].any(axis=1).all()
    assert np.cos(watched.attitude[:, 120].as_euler("ZYX")[:, 0] - 3).min() > np.cos(0.2)


def test_commands_from_outside_are_not_taken_for_a_fault():
    sim = ph.Simulation(multirotor(rotors=NEVER))
    sim.step(steps=10)
    sim.step(rotor_speeds=[100] * 6, steps=51)
    sim.step(steps=5000)
    assert np.abs(sim.position - [0, 0, 20]).max() < 1e-3
    assert min(sim.extras[f"rotor_{n}"] for n in range(1, 7)) > 370


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rotors": {"count": 4}}, "tumble and fall"),
        ({"rotors": {"positions": [*X8[::2], X8[0], X8[2]]}, "failed": 3}, "tumble and fall"),
        ({"vehicle": {"mass": 15}}, "give 13[67].* N .* weighs 147.[12] N"),
        (
            {"rotors": {"count": 5, "moment_coefficient": 5e-6}, "failed": 2, "duration": 40},
            "spin too fast",
        ),
    ],
    ids=["quadrotor", "lopsided", "heavy", "unbalanced"],
)
def test_a_vehicle_that_will_be_lost_is_warned_of(changes, cause):
    with pytest.warns(ph.InputWarning, match=f"rotors.failure: after rotor . fails.*{cause}"):
        assert furthest(multirotor(**changes)) > 20


def test_a_failure_after_the_end_is_not_warned_of():
    assert furthest(multirotor(rotors={"count": 4}, duration=1.5)) < 1e-9


def test_a_simulation_saved_with_no_fault_detector_opens_and_flies_on():
    sim = ph.Simulation(multirotor(), 2)
    sim.step(steps=100)
    saved = sim.__getstate__()
    own = 13 + 6 + 11 + 6  # The state, the rotors, the actuation and the PID's integrals.
    saved["states"] = np.c_[saved["states"][:, :own], saved["states"][:, -4:]]
    opened = ph.Simulation.__new__(ph.Simulation)
    opened.__setstate__(saved)
    for each in (sim, opened):
        each.step(steps=1500)
    assert same_bits(opened.state, sim.state)


def test_a_vehicle_that_flies_on_but_strays_far_is_named_afterwards():
    with pytest.warns(ph.InputWarning, match=r"a rotor fails, and the vehicle strays .* m from"):
        assert furthest(multirotor(rotors={"time_constant": 0.3})) > 3
