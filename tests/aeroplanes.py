"""The bundled UAV in still air, and the equations of a textbook, in forward-right-down axes."""

import copy
import tomllib

import numpy as np
from scipy.spatial.transform import Rotation

from polhode.examples import examples

DENSITY, GRAVITY = 1.2, 9.81
_UAV = tomllib.loads(examples()["uav"])
AERO, MASS = _UAV["vehicle"]["aerodynamics"], _UAV["vehicle"]["mass"]
FLIP, NED = np.diag([1.0, -1.0, -1.0]), np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])


def uav(**changes):
    """Trimmed at 25 m/s to the north, with no controller. `vehicle__mass=2` sets vehicle.mass."""
    found = copy.deepcopy({k: _UAV[k] for k in ("step", "vehicle", "initial")})
    found |= {"duration": 10, "weather": {"density": DENSITY}}
    for name, entry in changes.items():
        *tables, key = name.split("__")
        table = found
        for step in tables:
            table = table.setdefault(step, {})
        table[key] = copy.deepcopy(entry)
        if entry is None:
            del table[key]
    return found


def to_ned(roll, pitch, heading):
    return Rotation.from_euler("ZYX", [heading, pitch, roll]).as_matrix()


def start(angles, velocity_body, rates):
    """An `[initial]` table, with no use of the keys that are under test."""
    to_world = NED @ to_ned(*angles)
    return {
        "position": [0, 0, 100],
        "velocity": to_world @ velocity_body,
        "attitude": {"xyzw": Rotation.from_matrix(to_world @ FLIP).as_quat()},
        "angular_velocity": FLIP @ rates,
    }


def flow_axes(name, velocity_body):
    """Their x, y and z as columns, in body axes."""
    u, _, w = velocity_body
    ahead = {"body": [1.0, 0, 0], "stability": [u, 0, w], "wind": velocity_body}[name]
    down = [0, 0, 1.0] if name == "body" else [-w, 0, u]
    x, z = (np.divide(each, np.linalg.norm(each)) for each in (ahead, down))
    return np.stack([x, np.cross(z, x), z], axis=1)


def linear(terms, variables):
    return sum(slope * variables[name] for name, slope in terms.items())
