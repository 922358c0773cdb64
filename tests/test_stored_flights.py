"""Results that were right keep their values. The truth is what the first release stored."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from stored_flights import FLIGHTS, PAUSE, PICKLED, results
from support import same_bits, states

import polhode as ph

STORED = Path(__file__).parent / "stored"

# These have a mixer, a full inertia tensor or gusts, whose constants that release took from LAPACK
# and SciPy. Worked out in a program, they differ in the last bit.
ROUNDED = {
    "dispersion", "figure-eight", "euler", "semi_implicit_euler", "rk4", "rkmk4", "dopri5",
    "splitting", "splitting-tensor", "pid-tensor", "own-model", "own-both-dopri5", "gusts",
    "sensors", "everything",
}  # fmt: skip
# LAPACK solves for a mission's splines, and its last bit depends on the processor.
ROUNDED |= {name for name, flight in FLIGHTS.items() if "mission" in flight}


@pytest.fixture(scope="module")
def objects():
    return pickle.loads((STORED / "objects-v1.pickle").read_bytes())


def stored(name):
    with np.load(STORED / "flights-v1.npz") as file:
        return {key.partition("/")[2]: file[key] for key in file if key.startswith(f"{name}/")}


def is_rounding(ours, theirs):
    """A few thousand steps gather this much from a change in the last bit of a parameter."""
    return np.allclose(ours, theirs, 0, 1e-11 * max(1, np.nanmax(abs(theirs), initial=0)), True)


@pytest.mark.parametrize("name", FLIGHTS)
def test_a_flight_ends_as_it_did(name):
    found, then = results(name), stored(name)
    assert list(found) == list(then)
    same = is_rounding if name in ROUNDED else same_bits
    assert [key for key in then if not same(found[key], then[key])] == []


@pytest.mark.parametrize("name", PICKLED)
def test_a_simulation_pickled_in_mid_flight_ends_as_it_would_have(objects, name):
    simulation, then = objects[name], stored(name)
    simulation.step(steps=1000 - PAUSE)
    ends = np.hstack([then[key] for key in ("position", "velocity", "attitude")])
    # dopri5 takes other steps when its caller does not say where the run ends.
    assert np.allclose(states(simulation)[:, :10], ends, 0, 1e-7 if "dopri5" in name else 1e-11)
    assert all(np.allclose(x, then[key], 1e-6, 1e-7, True) for key, x in simulation.extras.items())


def test_a_pickled_rotation_and_trajectory_open_whole(objects):
    assert np.allclose(objects["SO3"].log_map(), [[0, 0, 0.5], [0.1, 0.2, 0.3]], 0, 1e-15)
    run, then = objects["Trajectory"], stored("everything")
    assert same_bits(run.position[:, -1], then["position"])
    assert same_bits(run.imu.gyro[:, -1], then["gyro"])
    assert same_bits(run.of_run(1).events["apogee"].position, then["at apogee"][1])
    table = ph.read_trajectory(STORED / "everything-v1.parquet")
    assert all(same_bits(table.extras[key], column) for key, column in run.extras.items())


def test_a_pickled_environment_goes_on():
    stored, stepped, afresh = pickle.loads((STORED / "environment-v1.pickle").read_bytes())
    env = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert np.allclose(env.step(np.full((2, 4), 0.2))[0], stepped, 0, 1e-6)  # They are float32.
    assert np.allclose(env.reset(seed=2)[0], afresh, 0, 1e-6)


def test_a_pickled_pointing_path_holds_nothing_of_scipys():
    path = ph.pointing.Waypoints(
        time=[0, 1, 3], azimuth=[0, 1, 0], elevation=[0, 0, 1], interpolation="cubic"
    )
    assert b"scipy" not in (stored := pickle.dumps(path))
    assert np.array_equal(pickle.loads(stored).angles(2), path.angles(2))


def test_pickled_pointing_paths_point_as_they_did():
    pytest.importorskip("scipy._lib.array_api_compat", reason="It holds an object of SciPy 1.17")
    for path, direction, rate in pickle.loads((STORED / "pointing-v1.pickle").read_bytes()):
        assert is_rounding(path.direction([0.5, 3, 9]), direction)
        assert is_rounding(path.angular_velocity([0.5, 3, 9]), rate)
