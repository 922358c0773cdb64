"""What many tests share. Nothing here calls the maths that is under test."""

import copy
import json
import subprocess
import sys

import numpy as np

EPS = np.finfo(float).eps
MASS, DRAG, GRAVITY = 1.3, 0.01, 9.81
TENSOR = [[0.04, 0.003, -0.002], [0.003, 0.05, 0.001], [-0.002, 0.001, 0.07]]

_TUMBLING = {
    "duration": 1.0,
    "step": 0.001,
    "sample_rate": 10,
    "vehicle": {"type": "quadrotor", "mass": MASS, "inertia": TENSOR, "drag": DRAG},
    "initial": {
        "position": [1, 2, 3],
        "velocity": [3, -2, 1],
        "attitude": {"wxyz": [0.5, 0.5, -0.5, 0.5]},
        "angular_velocity": [2, -3, 1],
    },
    "control": {"type": "constant", "thrust": 15.0, "torque": [0.01, -0.02, 0.005]},
}


def scenario(**changes):
    """A tumbling, thrusting flight. `vehicle__mass=2` sets vehicle.mass, and None removes a key."""
    result = copy.deepcopy(_TUMBLING)
    for name, entry in changes.items():
        *tables, key = name.split("__")
        table = result
        for step in tables:
            table = table.setdefault(step, {})
        table[key] = entry
        if entry is None:
            del table[key]
    return result


def toml(tree):
    def spell(item):
        if isinstance(item, dict):
            return "{ " + ", ".join(f"{key} = {spell(v)}" for key, v in item.items()) + " }"
        if isinstance(item, list):
            return "[" + ", ".join(map(spell, item)) + "]"
        return json.dumps(item) if isinstance(item, str | bool) else repr(item)

    return "".join(f"{key} = {spell(entry)}\n" for key, entry in tree.items())


def states(run):
    """All 13 numbers of a trajectory or a simulation."""
    parts = (run.position, run.velocity, run.attitude.as_wxyz(), run.angular_velocity)
    return np.concatenate(parts, axis=-1)


def same_bits(a, b):
    """Equal to the last bit and in the sign of zero. Any NaN equals any other."""
    a, b = (np.where(np.isnan(each), np.nan, each) for each in (a, b))
    return a.shape == b.shape and a.tobytes() == b.tobytes()


def hamilton(p, q):
    """The product of two wxyz quaternions, by the matrix of multiplication on the left."""
    w, x, y, z = p
    return np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]]) @ q


def turn(vector):
    """The wxyz quaternion of a rotation vector."""
    angle = np.linalg.norm(vector)
    return np.r_[np.cos(angle / 2), np.sinc(angle / (2 * np.pi)) * np.asarray(vector) / 2]


def angle_between(p, q):
    difference = hamilton(np.multiply(p, [1, -1, -1, -1]), q)
    return 2 * np.arctan2(np.linalg.norm(difference[1:]), abs(difference[0]))


class Coning:
    """q(t) = exp(α t u) ⊗ exp(β t w)."""

    alpha, u, beta, w = 0.3, np.array([0.0, 0.0, 1.0]), 5.0, np.array([1.0, 2.0, 2.0]) / 3

    @classmethod
    def attitude(cls, t):
        return hamilton(turn(cls.alpha * t * cls.u), turn(cls.beta * t * cls.w))

    @classmethod
    def rate_terms(cls):
        """a, b and c in the body rate a + b cos βt + c sin βt, by Rodrigues' formula."""
        along = cls.w * (cls.w @ cls.u)
        steady = cls.beta * cls.w + cls.alpha * along
        return steady, cls.alpha * (cls.u - along), -cls.alpha * np.cross(cls.w, cls.u)

    @classmethod
    def rate(cls, t):
        a, b, c = cls.rate_terms()
        return a + b * np.cos(cls.beta * t) + c * np.sin(cls.beta * t)


def python(code, **options):
    """Run code in a new interpreter, and return what it printed."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def cli(*arguments):
    """Run the command line in this process. An exception that it lets through fails the test."""
    from typer.testing import CliRunner

    from polhode.cli.app import app

    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


ROTORS = {
    "layout": "x",
    "arm": 0.2,
    "thrust_coefficient": 1e-5,
    "moment_coefficient": 2e-7,
    "max_speed": 900,
}
LOOP = {
    "type": "lissajous",
    "center": [0, 0, 2],
    "amplitude": [1, 0.5, 0.2],
    "frequency": [0.2, 0.4, 0.2],
}


def flight(**changes):
    """A vehicle at rest 2 m up with no controller, changed as in `scenario`."""
    still = {"initial": {"position": [0, 0, 2]}, "control": None, "vehicle__drag": 0}
    return scenario(**copy.deepcopy(still | {"sample_rate": 100} | changes))


def columns(run, *names):
    return np.stack([run.extras[name] for name in names], axis=-1)


def wanted(run):
    return columns(run, "wanted_px", "wanted_py", "wanted_pz")


def same_table(a, b):
    """Two studies, to the last bit."""
    numbers = [name for name in a.columns if name != "outcome"]
    alike = a.columns == b.columns and (a["outcome"] == b["outcome"]).all()
    return alike and all(same_bits(a[name], b[name]) for name in numbers)
