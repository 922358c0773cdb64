"""The flights whose results are kept in `stored/`. Run as a script, it writes them to a folder.

It uses only what the first release had, so that any version can be asked for its results.
"""

import pickle
import sys
import tomllib
import warnings
from pathlib import Path

import numpy as np

import polhode as ph
from polhode.examples import examples


def tether(state, air_velocity, t, stiffness, heat):
    pull = state.position * -stiffness - air_velocity * 0.05
    return {
        "force_world": pull,
        "force_body": ph.Vec3(0.1 * ph.math.sin(3 * t), 0.0, 0.0),
        "torque_body": state.angular_velocity * -0.001,
        "heat_rate": pull.dot(pull) - heat,
    }


def damper(state, wanted, dt, mass, gravity, integral, heat):
    error = wanted.position.z - state.position.z
    climb = 6 * error - 4 * state.velocity.z + integral - 0.01 * heat
    torque = state.attitude.vector * -0.4 - state.angular_velocity * 0.05
    return {"thrust": mass * (gravity + climb), "torque": torque, "integral": integral + error * dt}


ROTORS = {
    "layout": "x",
    "arm": 0.2,
    "thrust_coefficient": 1e-5,
    "moment_coefficient": 2e-7,
    "max_speed": 1000,
}
LAGGING = ROTORS | {"time_constant": 0.03, "drag": 1e-4, "axial_drag": 5e-5}
BODY = {"type": "quadrotor", "mass": {"min": 1.0, "max": 1.2}, "inertia": [0.01, 0.012, 0.02]}
TENSOR = [[0.01, 0.001, 0], [0.001, 0.012, -0.002], [0, -0.002, 0.02]]
MODEL = {"function": tether, "parameters": {"stiffness": 0.3}, "state": {"heat": 0.0}}
CONTROLLER = {"function": damper, "state": {"integral": 0.0}, "rate": 100}
GUSTS = {"velocity": [3, 1, 0], "gusts": {"intensity": 1, "length": 20, "speed": 4}}
SENSORS = {
    "imu": {"rate": 100, "gyro_noise": 1e-3, "accel_noise": 1e-2, "gyro_walk": 1e-4},
    "magnetometer": {"noise": 1e-7},
    "fixes": {"rate": 10, "noise": 0.1},
}
EVENTS = [{"type": "apogee"}, {"type": "altitude", "altitude": 1.2}]


def closed_loop(vehicle=None, **changes):
    return {
        "duration": 2.0,
        "step": 0.002,
        "sample_rate": 7,
        "vehicle": BODY | (vehicle or {}),
        "initial": {"position": [0, 0, 1], "velocity": {"mean": [0, 0, 0.2], "std": 0.1}},
        "control": {"type": "geometric", "rate": 100},
        "mission": [{"type": "line", "to": [1, 0.5, 1.5], "duration": 2.0}],
    } | changes


FLIGHTS = {name: tomllib.loads(text) for name, text in examples("simulate").items()}
# Than the first release.
for later in ("gnss-outage", "rocket", "uav", "quadplane", "orbit", "obstacles", "survey"):
    FLIGHTS.pop(later, None)
FLIGHTS |= {
    name: closed_loop({"rotors": LAGGING, "drag": 0.02}, integrator=name, events=EVENTS)
    for name in ("euler", "semi_implicit_euler", "rk4", "rkmk4", "dopri5")
}
FLIGHTS |= {
    "splitting": closed_loop({"rotors": ROTORS}, integrator="splitting"),
    "splitting-tensor": closed_loop({"inertia": TENSOR}, integrator="splitting"),
    "pid-tensor": closed_loop({"inertia": TENSOR}, control={"type": "pid", "rate": 250}),
    "own-model": closed_loop({"rotors": LAGGING}, model=MODEL),
    "own-controller": closed_loop(model=MODEL, control=CONTROLLER),
    "own-both-dopri5": closed_loop(
        {"rotors": LAGGING}, model=MODEL, control=CONTROLLER, integrator="dopri5"
    ),
    "gusts": closed_loop({"rotors": LAGGING, "drag": 0.05}, wind=GUSTS),
    "sensors": closed_loop({"rotors": LAGGING}, **SENSORS),
    "everything": closed_loop(
        {
            "rotors": LAGGING | {"thrust_coefficient": {"mean": [1e-5] * 4, "std": 2e-7}},
            "drag": 0.02,
            "aerodynamics": {"area": 0.05, "drag_coefficient": 1, "damping": [-1] * 3, "span": 0.3},
        },
        model=MODEL,
        wind=GUSTS,
        events=EVENTS,
        ground=True,
        **SENSORS,
    ),
}
PICKLED = ("rk4", "dopri5", "splitting", "own-controller", "own-both-dopri5", "everything")
PAUSE = 205  # Steps, between two of the controller's and the sensors'.


def results(name):
    """The last row of each of a flight's logs, and its events, for three runs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        run = ph.simulate(FLIGHTS[name], runs=3, seed=5)
    found = {key: column[:, -1] for key, column in run.extras.items()}
    found |= {key: getattr(run, key)[:, -1] for key in ("position", "velocity", "angular_velocity")}
    found["attitude"] = run.attitude[:, -1].as_wxyz()
    found |= {f"at {key}": event.position for key, event in run.events.items()}
    if run.geodetic is not None:
        found["geodetic"] = run.geodetic[:, -1]
    if run.imu is not None:
        found |= {"gyro": run.imu.gyro[:, -1], "accel": run.imu.accel[:, -1]}
    if run.fixes is not None:
        found["fix"] = run.fixes.position[:, -1]
    return found


def paused(name):
    simulation = ph.Simulation(FLIGHTS[name], runs=3, seed=5)
    simulation.step(steps=PAUSE)
    return simulation


def pointing_paths():
    ends = {"time": [0, 10], "position": [[0, 1000, 1000], [2000, 1000, 1000]]}
    turning = ph.SO3.exp_map([[0, 0, 0], [0.1, 0.2, 1]])
    ship = ph.Trajectory(time=[0, 10], position=[[0, 0, 0], [5, 5, 0]], attitude=turning)
    angles = {"time": [0, 1, 4], "azimuth": [0, 2, 3], "elevation": [0, 0.3, 0.2]}
    paths = [
        ph.pointing.Waypoints(**angles, interpolation=x) for x in ("static", "linear", "cubic")
    ]
    paths += [ph.pointing.Tracking(target=ph.Trajectory(**ends), platform=x) for x in (None, ship)]
    return [
        (each, each.direction([0.5, 3, 9]), each.angular_velocity([0.5, 3, 9])) for each in paths
    ]


def environment():
    """In mid-episode, with what its next step gives."""
    from polhode.gym import FlightVectorEnv

    env = FlightVectorEnv(2, scenario="dispersion")
    env.reset(seed=1)
    env.step(np.full((2, 4), 0.1))
    return pickle.dumps(env), env.step(np.full((2, 4), 0.2))[0], env.reset(seed=2)[0]


def write(folder):
    import stored_flights as named  # So that pickles do not look for the functions in __main__.

    ends = {f"{name}/{key}": each for name in FLIGHTS for key, each in results(name).items()}
    np.savez_compressed(folder / "flights-v1.npz", **ends)
    objects = {name: named.paused(name) for name in PICKLED}
    objects["SO3"] = ph.SO3.exp_map([[0, 0, 0.5], [0.1, 0.2, 0.3]])
    objects["Trajectory"] = ph.simulate(named.FLIGHTS["everything"], runs=3, seed=5)
    (folder / "objects-v1.pickle").write_bytes(pickle.dumps(objects))
    (folder / "pointing-v1.pickle").write_bytes(pickle.dumps(pointing_paths()))
    (folder / "environment-v1.pickle").write_bytes(pickle.dumps(environment()))
    ph.write(objects["Trajectory"], folder / "everything-v1.parquet")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
