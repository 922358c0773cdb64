"""The validator of IMU samples, and of the arguments that come with them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polhode import units
from polhode.attitude.propagation import KINDS, require_kind
from polhode.errors import InputError, warn
from polhode.groups.arrays import as_floats, at, first_index, not_finite, require_finite
from polhode.groups.operation import common_type
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.plausibility import sampled, wrong_force
from polhode.logs.timing import usual_step

FASTEST, HARDEST = 1e3, 1e5  # In rad/s and m/s².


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
    place: str,
    gyro: ArrayLike,
    accel: ArrayLike,
    dt: ArrayLike,
    kind: str = "held",
    may_miss: bool = False,
) -> Readings:
    """Held rows may come with the steps between their times, which leaves the last row unused.

    If `may_miss`, a row that is not finite is a missing one.
    """
    require_kind(place, kind)
    rates = checked_rows(f"{place}: gyro", gyro)
    forces = checked_rows(f"{place}: accel", accel, rows := len(rates))
    allowed = [rows - more for more in sorted(KINDS[kind])]
    steps = as_floats(dt, f"{place}: dt")
    if steps.shape not in [(), *((count,) for count in allowed)]:
        remedy = {
            "samples": ", as np.diff(time) has.",
            "increments": ". If each row is the increment up to its time, drop the first row.",
        }
        raise InputError(
            f"{place}: dt has the shape {steps.shape}. For {rows:,} rows of the kind {kind!r}, "
            f"give one step in seconds or the shape ({allowed[0]},){remedy.get(kind, '.')}"
        )
    steps = checked_steps(place, steps)
    _require_readings(f"{place}: gyro", rates, FASTEST, "rad/s", may_miss)
    _require_readings(f"{place}: accel", forces, HARDEST, "m/s²", may_miss)
    return Readings(
        rates.astype(np.float64, copy=False),
        forces.astype(np.float64, copy=False),
        np.atleast_1d(steps),
        len(steps) if steps.ndim else allowed[0],
        common_type([rates.dtype, forces.dtype]),
    )


def checked_sample(
    place: str, dt: Any, gyro: ArrayLike, accel: ArrayLike, batch: Any, may_stay: bool
) -> tuple[float, Array]:
    """A step, and both readings side by side. `batch` is () or (vehicles,), or None for any."""
    step = as_floats(dt, f"{place}: dt")
    if step.ndim:
        raise InputError(f"{place}: dt has the shape {step.shape}. Give one step for all vehicles.")
    if not (may_stay and step == 0.0):
        checked_steps(place, step)
    both = []
    for name, given, limit, unit in (
        ("gyro", gyro, FASTEST, "rad/s"),
        ("accel", accel, HARDEST, "m/s²"),
    ):
        both.append(rows := as_floats(given, f"{place}: {name}", (3,)))
        batch = rows.shape[:-1][-1:] if batch is None else batch
        if rows.shape[:-1] != batch or not rows.size:
            raise InputError(
                f"{place}: {name} has the shape {rows.shape}. Give one sample, as {(*batch, 3)}."
            )
        if not np.abs(rows).max() < limit:
            raise InputError(
                f"{place}: {name} is NaN or over {limit:g} {unit}. Leave this sample out, and add "
                "its step to the next one's."
            )
    return float(step), np.concatenate(both, axis=-1, dtype=np.float64)


def checked_rows(name: str, given: ArrayLike, count: int | None = None) -> Array:
    """A sensor's readings. `count` is the gyro's."""
    rows = as_floats(given, name, (3,))
    if rows.ndim != 2 or not len(rows):
        raise InputError(
            f"{name} has the shape {rows.shape}. Give one log, as (n, 3) with at least one row."
        )
    if count not in (None, len(rows)):
        raise InputError(
            f"{name} has {len(rows):,} rows, and gyro has {count:,}. Give a row for each gyro "
            "sample. A slower sensor may repeat its rows."
        )
    return rows


def _require_readings(name: str, rows: Array, limit: float, unit: str, may_miss: bool) -> None:
    if not may_miss:
        require_finite(rows, name, 1)
        return
    if -limit < rows.min() and rows.max() < limit:
        return
    if not (present := ~not_finite(rows, 1)).any():
        raise InputError(f"{name} has no row that is finite. Check that its columns were read.")
    if (wild := present & (np.abs(rows) >= limit).any(axis=1)).any():
        raise InputError(
            f"{name}{at(first_index(wild))} is {rows[wild.argmax()].tolist()}, which no sensor "
            f"measures. Give it in {unit}, with NaN for a missing row."
        )


def checked_steps(place: str, dt: ArrayLike) -> Array:
    steps = as_floats(dt, f"{place}: dt").astype(np.float64, copy=False)
    if not (sound := (steps > 0.0) & (steps < np.inf)).all():
        index = first_index(~sound)
        raise InputError(
            f"{place}: dt{at(index)} is {steps[index]:g}, which is not "
            f"{'positive' if steps[index] <= 0.0 else 'finite'}, but time must advance. Give the "
            "length of each step in seconds, from rows that are sorted and have no time twice."
        )
    return steps


def require_si(name: str, time: Array, gyro: Array, accel: Array) -> None:
    reads, unit = wrong_force(accel)
    if reads:
        raise InputError(
            f"{name}: {reads}. "
            + (
                f"It seems to be in {unit}. Say so in its header, or with "
                f'--columns "accel[{unit}]=X,Y,Z" and its columns\' names.'
                if unit
                else "Give specific force in m/s², with gravity left in."
            )
        )
    fast = np.quantile(np.abs(sampled(gyro)).max(axis=1), 0.9) > 40.0
    as_given = _coherence(time, gyro, accel)
    if (fast or as_given < 0.85) and _coherence(time, np.radians(gyro), accel) > min(
        0.9, as_given + 0.1
    ):
        raise in_degrees(name, "gravity does not stay put when the log is turned by its gyro")


def warn_of_unit(place: str, forces: Array) -> None:
    reads, unit = wrong_force(forces)
    if unit:
        warn(f"{place}: {reads}, so it seems to be in {unit}.\nGive it in m/s².")


def in_degrees(name: str, because: str) -> InputError:
    return InputError(
        f"{name}: the gyro seems to be in deg/s, since {because} as rad/s. Say so in its header, "
        'or with --columns "gyro[deg/s]=X,Y,Z" and its columns\' names.'
    )


def _coherence(time: Array, gyro: Array, accel: Array) -> float:
    """How much of gravity is left in the mean force over 8 s, in axes that the gyro holds still."""
    step = usual_step(time)
    size = int(np.clip(8.0 / step, 2, len(time)))
    starts = np.unique(np.linspace(0, len(time) - size, min(3, len(time) // size)).astype(int))
    rows = starts[:, None] + np.arange(size)
    turns = SO3.exp_map(np.clip(gyro[rows] * step, -1e3, 1e3)).cumulative_product(axis=1)
    means = turns.rotate(accel[rows]).mean(axis=1)
    return float(np.median(np.linalg.norm(means, axis=1))) / units.STANDARD_GRAVITY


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
