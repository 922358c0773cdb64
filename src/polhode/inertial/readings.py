"""Checks the arguments that strapdown and preintegration share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polhode import units
from polhode.errors import InputError
from polhode.groups.arrays import as_floats, at, first_index, require_finite
from polhode.groups.operation import common_type
from polhode.jit.elementwise import Array


class Readings(NamedTuple):
    gyro: Array  # (rows, 3)
    accel: Array
    dt: Array  # (steps,), or (1,) if one serves all.
    steps: int
    dtype: np.dtype[Any]  # For results.

    def edges(self) -> Array:
        """The times at which steps start and end, from zero."""
        if len(self.dt) == 1:
            return np.arange(self.steps + 1.0) * float(self.dt[0])
        return np.concatenate([[0.0], self.dt.cumsum()])


def checked_readings(
    place: str, gyro: ArrayLike, accel: ArrayLike, dt: ArrayLike, kind: str = "held"
) -> Readings:
    """Held rows may come with the steps between their times, which leaves the last row unused."""
    rates, forces = _rows(gyro, f"{place}: gyro"), _rows(accel, f"{place}: accel")
    if (rows := len(rates)) != len(forces):
        raise InputError(
            f"{place}: gyro has {rows:,} rows and accel has {len(forces):,}. "
            "Give both at the same times."
        )
    allowed = {"samples": [rows - 1], "increments": [rows], "held": [rows, rows - 1]}[kind]
    steps = checked_steps(place, dt)
    if steps.shape not in [(), *((count,) for count in allowed)]:
        raise InputError(
            f"{place}: dt has the shape {steps.shape}. For {rows:,} rows of the kind {kind!r}, "
            f"give one number or the shape ({allowed[0]},)."
            + " If each row is the increment up to its time, drop the first row."
            * (kind == "increments")
        )
    return Readings(
        rates.astype(np.float64, copy=False),
        forces.astype(np.float64, copy=False),
        np.atleast_1d(steps),
        len(steps) if steps.ndim else allowed[0],
        common_type([rates.dtype, forces.dtype]),
    )


def _rows(given: ArrayLike, name: str) -> Array:
    rows = as_floats(given, name, (3,))
    if rows.ndim != 2 or not len(rows):
        raise InputError(
            f"{name} has the shape {rows.shape}. Give (n, 3), with a row for each sample and at "
            "least one."
        )
    require_finite(rows, name, 1)
    return rows


def checked_steps(place: str, dt: ArrayLike) -> Array:
    steps = as_floats(dt, f"{place}: dt").astype(np.float64, copy=False)
    require_finite(steps, f"{place}: dt", 0)
    if not (steps > 0.0).all():
        index = first_index(steps <= 0.0)
        raise InputError(
            f"{place}: dt{at(index)} is {steps[index]:g}, which is not positive. Give the length "
            "of each step in seconds, from rows that are sorted and have no time twice."
        )
    return steps


def magnitude(name: str, given: Any, dimension: units.Dimension) -> float:
    """A number in SI or a string with its unit, which may not be negative."""
    try:
        is_scalar = isinstance(given, np.generic | np.ndarray) and not given.ndim
        number = units.read(given.item() if is_scalar else given, dimension)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if number < 0.0:
        raise InputError(f"{name} is {number:g}, which is negative. Give its size alone.")
    return number


def gravity_vector(place: str, gravity: ArrayLike) -> Array:
    """The world's acceleration, from itself or from its size along −z."""
    name = f"{place}: gravity"
    if not isinstance(gravity, list | tuple) and not getattr(gravity, "ndim", 0):
        return np.array([0.0, 0.0, -magnitude(name, gravity, units.ACCELERATION)])
    vector = as_floats(gravity, name).astype(np.float64)
    if vector.shape != (3,):
        raise InputError(
            f"{name} has the shape {vector.shape}. Give its size, or one vector in world axes."
        )
    require_finite(vector, name, 1)
    return vector
