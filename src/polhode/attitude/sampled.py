"""The turn over each step of a log of rates or of angle increments."""

from typing import Any

import numpy as np

from polhode.algebra import magnus
from polhode.algebra.local_polynomial import Sample, around, sample_table
from polhode.algebra.quaternion import Quat
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3
from polhode.jit import Table
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map


def _from_rates(samples: Table[Sample], row: float) -> Quat:
    rate = around(samples, row)
    inner = [rate.at(node)[0] for node in magnus.NODES[1:3]]
    rates = [samples[row].value, *inner, samples[row + 1.0].value]
    return ROTATIONS.exp_map(magnus.rotation_vector([each * rate.step for each in rates]))


def _from_angles(given: tuple[Table[Sample], Table[Vec3]], row: float) -> Quat:
    """The rate is the slope of the summed increments. It enters only the coning terms."""
    angle = around(given[0], row)
    turns = [angle.at(node)[1] for node in magnus.NODES]
    return ROTATIONS.exp_map(magnus.rotation_vector(turns, integral=given[1][row]))


_FROM_RATES, _FROM_ANGLES = Map(_from_rates, 4), Map(_from_angles, 4)


def _each_step(turns: Map, tables: Any, logs: int, count: int) -> Array:
    rows = count * np.arange(logs)[:, None] + np.arange(count - 1.0)
    return turns(tables, rows.ravel()).reshape(logs, count - 1, 4)


def turns_from_rates(times: Array, rates: Array, gaps: Any) -> Array:
    """(logs, n − 1, 4) quaternions from (logs, n, 3) rates."""
    return _each_step(_FROM_RATES, sample_table(ZERO, times, rates, gaps), *rates.shape[:2])


def turns_from_increments(times: Array, increments: Array, gaps: Any) -> Array:
    """The same from (logs, n − 1, 3) increments."""
    angles = np.pad(increments, [(0, 0), (1, 0), (0, 0)]).cumsum(axis=1)
    exact = Table(ZERO, np.pad(increments, [(0, 0), (0, 1), (0, 0)]).reshape(-1, 3))
    return _each_step(
        _FROM_ANGLES, (sample_table(ZERO, times, angles, gaps), exact), *angles.shape[:2]
    )
