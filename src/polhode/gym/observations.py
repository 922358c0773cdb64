"""What a policy sees, and the reward that it gets by default.

World vectors and the attitude are given in the heading frame: the world turned about the vertical
by the mission's yaw. So a policy needs no input for that yaw.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.algebra.quaternion import Quat, as_matrix
from polhode.jit.devices import on_host
from polhode.jit.elementwise import Array
from polhode.simulation.outcome import Flags

Observations = NDArray[np.float32]

POSITION_ERROR, VELOCITY_ERROR = slice(0, 3), slice(3, 6)
ATTITUDE, RATE, ROTORS = slice(6, 15), slice(15, 18), slice(24, None)
_LIMIT = 1000.0  # Of all that has no bound of its own, in SI units.


def limits(rotors: int) -> Observations:
    """The greatest size of each entry."""
    most = np.full(ROTORS.start + rotors, _LIMIT, np.float32)
    most[ATTITUDE] = most[ROTORS] = 1.0
    return most


@np.errstate(all="ignore")
def observe(state: Array, wanted: Array, rotors: list[Array]) -> Observations:
    """A row for each run, not yet within `limits`. That of a diverged run has NaN in it."""
    state, wanted = state.T, wanted.T
    cos, sin = np.cos(wanted[9]), np.sin(wanted[9])

    def turned(x: Any, y: Any, z: Any) -> list[Array]:
        return [cos * x + sin * y, cos * y - sin * x, z]

    matrix = as_matrix(Quat(*state[6:10])).rows
    body_axes = [turned(*axis) for axis in zip(*matrix, strict=True)]
    columns = [
        *turned(*(wanted[0:3] - state[0:3])),
        *turned(*(wanted[3:6] - state[3:6])),
        *(entry for row in zip(*body_axes, strict=True) for entry in row),
        *state[10:13],
        *turned(*wanted[3:6]),
        *turned(*wanted[6:9]),
        *rotors,
    ]
    rows: Observations = np.stack(columns).astype(np.float32).T.copy()
    return rows


def one_by_one(observations: Any, chosen: Any) -> Iterable[Any]:
    """Those of some environments, on the host. Each is a dict if they are."""
    if not isinstance(observations, dict):
        return [*on_host(observations[chosen])]
    rows = zip(*(one_by_one(each, chosen) for each in observations.values()), strict=True)
    return (dict(zip(observations, row, strict=True)) for row in rows)


def length(rows: Any) -> Array:
    x, y, z = rows.T
    lengths: Array = np.sqrt(x * x + y * y + z * z).astype(np.float64)
    return lengths


def usual_reward(observations: Observations, actions: Array, terminated: Flags) -> Array:
    """From 0 to 1. It is never negative, so that nothing is gained by ending an episode early."""
    cost = (
        2.0 * length(observations[:, POSITION_ERROR])
        + 0.2 * length(observations[:, VELOCITY_ERROR])
        + 0.05 * length(observations[:, RATE])
        + 0.5 * (1.0 - observations[:, ATTITUDE.start])
        + 0.1 * np.square(actions).mean(axis=1)
    )
    return np.where(terminated, 0.0, np.exp(-cost))
