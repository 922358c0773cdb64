"""Open-loop flights against RotorPy 3.0 (Folk, Paulos and Kumar, arXiv:2306.04485).

Its flapping, translational lift and motor noise are left at zero, and its body drag is the same
on each axis. It has exactly four rotors, with one pair of coefficients.
"""

from functools import cache

import numpy as np
import pytest
from rotorpy.vehicles import crazyflie_params
from rotorpy.vehicles.multirotor import Multirotor

import polhode as ph

HOLD, HOLDS = 0.02, 75  # The commands change this often, and this many times.
DRAG, WIND = {"crazyflie": 2e-3, "lopsided": 0.03}, [3.0, -2.0, 0.5]
START = {"position": [1, 2, 3], "velocity": [1, -0.5, 0.3], "angular_velocity": [0.4, -0.3, 0.5]}
XYZW = np.array([1, -2, 4, 10]) / 11
PARTS = {"x": slice(0, 3), "v": slice(3, 6), "q": slice(6, 10), "w": slice(10, 13)}
PARTS["rotor_speeds"] = slice(13, 17)

PLACES = [[0.22, 0.15, 0.03], [0.12, -0.2, -0.02], [-0.18, -0.14, 0.05], [-0.15, 0.21, 0.0]]
OURS = {
    "crazyflie": {"preset": "crazyflie2"},
    "lopsided": {
        "type": "quadrotor",
        "mass": 1.1,
        "inertia": [[0.012, 0.001, -0.002], [0.001, 0.015, 0.0015], [-0.002, 0.0015, 0.022]],
        "rotors": {
            "positions": PLACES,
            "spins": ["ccw", "cw", "ccw", "cw"],
            "thrust_coefficient": 1e-5,
            "moment_coefficient": 2e-7,
            "time_constant": 0.04,
            "min_speed": 480,  # The commands pass both limits.
            "max_speed": 560,
            "drag": 1.2e-4,
            "axial_drag": 2.3e-4,
        },
    },
}
# The preset lowers RotorPy's Izz of 2.89e-5, which is above Ixx + Iyy as no real body's is.
# RotorPy's directions are the signs of the yaw moments on the body, so +1 is a clockwise rotor.
THEIRS = {
    "crazyflie": crazyflie_params.quad_params | {"Izz": 2.86e-5, "motor_noise_std": 0},
    "lopsided": {
        "mass": 1.1,
        **{"Ixx": 0.012, "Iyy": 0.015, "Izz": 0.022, "Ixy": 0.001, "Ixz": -0.002, "Iyz": 0.0015},
        "num_rotors": 4,
        "rotor_pos": dict(enumerate(np.array(PLACES))),
        "rotor_directions": np.array([-1, 1, -1, 1]),
        **{"k_eta": 1e-5, "k_m": 2e-7, "k_d": 1.2e-4, "k_z": 2.3e-4},
        **{"tau_m": 0.04, "rotor_speed_min": 480, "rotor_speed_max": 560},
    },
}


def hover_speed(name):
    return np.sqrt(THEIRS[name]["mass"] * 9.81 / 4 / THEIRS[name]["k_eta"])


def commands(name):
    t = HOLD * np.arange(HOLDS)[:, None]
    return hover_speed(name) * (1 + 0.1 * np.sin(t * [19, 23, 29, 31] + [0, 1, 2, 3]))


def ours(name, step):
    initial = START | {"attitude": {"xyzw": XYZW.tolist()}, "rotor_speeds": hover_speed(name)}
    vehicle = OURS[name] | {"drag": DRAG[name]}
    sim = ph.Simulation(
        {"step": step, "vehicle": vehicle, "wind": {"velocity": WIND}, "initial": initial}
    )
    rows = []
    for speeds in commands(name):
        sim.step(rotor_speeds=speeds, steps=round(HOLD / step))
        extras = sim.extras
        rotors = [extras[f"rotor_{n}"] for n in (1, 2, 3, 4)]
        rows.append(
            np.r_[sim.position, sim.velocity, sim.attitude.as_xyzw(), sim.angular_velocity, rotors]
        )
    return np.array(rows)


@cache
def theirs(name):
    vehicle = Multirotor(
        THEIRS[name] | dict.fromkeys(("c_Dx", "c_Dy", "c_Dz"), DRAG[name]),
        integrator_kwargs={"method": "DOP853", "rtol": 1e-13, "atol": 1e-13},
    )
    state = dict(zip("xvw", START.values(), strict=True))
    state |= {"q": XYZW, "wind": WIND, "rotor_speeds": np.full(4, hover_speed(name))}
    rows = []
    for speeds in commands(name):
        state = vehicle.step(state, {"cmd_motor_speeds": speeds}, HOLD)
        rows.append(np.concatenate([state[part] for part in PARTS]))
    return np.array(rows)


def differences(name, step):
    """The worst of each part of the state, as a fraction of that part's greatest size."""
    truth = theirs(name)
    error = np.abs(ours(name, step) - truth)
    return np.array(
        [error[:, part].max() / np.abs(truth[:, part]).max() for part in PARTS.values()]
    )


@pytest.mark.parametrize("name", OURS)
def test_a_flight_in_wind_matches_rotorpy(name):
    # RK4's error at this step is up to 4.3e-10, as the next test shows by its order.
    assert differences(name, 1e-3).max() < 1e-9


@pytest.mark.parametrize("name", OURS)
def test_the_difference_from_rotorpy_is_of_fourth_order_in_the_step(name):
    order = np.log2(differences(name, 4e-3) / differences(name, 2e-3))
    np.testing.assert_allclose(order, 4, atol=0.15)


# RotorPy's Crazyflie has √½ to 11 digits, so its arms are short by 9e-12 of their length. The
# listed layout is the same on both sides, and leaves rounding over 15,000 steps.
@pytest.mark.parametrize(("name", "floor"), [("crazyflie", 2e-11), ("lopsided", 1e-12)])
def test_a_fine_step_leaves_no_difference_from_rotorpy(name, floor):
    assert differences(name, 1e-4).max() < floor
