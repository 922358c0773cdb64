import numpy as np
import pytest
from support import GRAVITY, MASS, ROTORS, TENSOR, columns, flight

import polhode as ph

KF, KM, ARM, TOP = 1e-5, 2e-7, 0.2, 900
NAMES = [f"rotor_{n}" for n in (1, 2, 3, 4)]
D = ARM / np.sqrt(2)
ODD = [[0.3, 0.1], [0.1, -0.25], [-0.2, -0.2], [-0.3, 0.05], [0, 0.3]]
LAYOUTS = [
    (ROTORS, [[D, D], [D, -D], [-D, -D], [-D, D]], [1, -1, 1, -1]),
    (ROTORS | {"layout": "plus"}, [[ARM, 0], [0, -ARM], [-ARM, 0], [0, ARM]], [1, -1, 1, -1]),
    (
        ROTORS
        | {
            "layout": None,
            "arm": None,
            "positions": ODD,
            "spins": ["ccw", "cw", "ccw", "cw", "CW"],
        },
        ODD,
        [-1, 1, -1, 1, 1],
    ),
]


def wrench(speeds, positions=LAYOUTS[0][1], signs=LAYOUTS[0][2]):
    forces = np.outer(KF * np.square(speeds), [0, 0, 1])
    torque = np.cross(np.pad(positions, [(0, 0), (0, 1)]), forces).sum(axis=0)
    return np.r_[
        forces[:, 2].sum(), torque + np.array([0, 0, KM * np.dot(signs, np.square(speeds))])
    ]


@pytest.mark.parametrize(("rotors", "positions", "signs"), LAYOUTS)
def test_speeds_give_the_moments_of_their_thrusts_and_the_mixer_undoes_that(
    rotors, positions, signs
):
    sim, speeds = (
        ph.Simulation(flight(vehicle__rotors=rotors)),
        [500, 600, 550, 450, 300][: len(signs)],
    )
    truth = wrench(speeds, positions, signs)
    slope = sim.derivative(truth)
    assert np.allclose(np.r_[MASS * (slope[5] + GRAVITY), TENSOR @ slope[10:]], truth, 1e-12)
    sim.step(rotor_speeds=speeds)
    assert np.allclose(TENSOR @ sim.angular_velocity / 0.001, truth[1:], rtol=1e-3, atol=1e-6)


def mixed(command):
    sim = ph.Simulation(flight(vehicle__rotors=ROTORS | {"min_speed": 100}))
    sim.step(command, steps=0)
    speeds = np.array([sim.extras[name] for name in NAMES])
    assert sim.extras["saturated"] == 1
    assert 100 <= speeds.min() <= speeds.max() <= TOP
    assert min(speeds.min() - 100, TOP - speeds.max()) < 1e-6  # Nothing is given up needlessly.
    return wrench(speeds)


def test_the_mixer_gives_up_yaw_first_then_thrust_then_roll_and_pitch():
    given = mixed([20, 0.5, -0.3, -5])
    assert np.allclose(given[:3], [20, 0.5, -0.3])
    assert -5 < given[3] < -0.1
    for thrust in (0, 100):
        assert np.allclose(mixed([thrust, 0.5, -0.3, 0])[1:], [0.5, -0.3, 0])
    assert mixed([20, 100, 0, 0])[1] == pytest.approx(2 * D * KF * (TOP**2 - 100**2))


def test_a_rotor_lags_within_its_limits_and_runs_down_when_it_fails():
    rotors = ROTORS | {"time_constant": 0.05, "failure": {"rotor": 3, "time": 0.1}}
    control = {"rotor_speeds": [700, 2000, 700, 0]}
    run = ph.simulate(
        flight(vehicle__rotors=rotors, control=control, initial__rotor_speeds=500, duration=0.2)
    )
    aims, t = np.array([700, TOP, 700, 0]), run.time[:, None]
    truth = aims + (500 - aims) * np.exp(-t / 0.05)
    truth[10:, 2] = truth[10, 2] * np.exp(-(t[10:, 0] - 0.1) / 0.05)
    assert np.abs(columns(run, *NAMES) - truth).max() < 1e-6


def test_rotor_drag_brings_a_hovering_vehicle_to_the_winds_speed():
    drifting = {"vehicle__rotors": ROTORS | {"drag": 1e-4}, "wind": {"velocity": [3, -1, 0]}}
    run = ph.simulate(flight(control={"thrust": MASS * GRAVITY}, **drifting))
    rate = 1e-4 * 4 * np.sqrt(MASS * GRAVITY / 4 / KF) / MASS
    assert np.allclose(run.velocity, np.outer(-np.expm1(-rate * run.time), [3, -1, 0]), 0, 1e-12)
