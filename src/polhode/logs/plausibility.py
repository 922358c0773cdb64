"""Whether an IMU's numbers have the sizes that SI gives them."""

import numpy as np

from polhode import units
from polhode.jit.elementwise import Array
from polhode.units import STANDARD_GRAVITY

_SAMPLED = 2000  # Rows that stand for a log in a median.

# What gravity reads in each unit. The last are a 16-bit sensor's counts, at ranges of 16 to 2 g.
_GRAVITY = {
    unit: STANDARD_GRAVITY / units.sizes(units.ACCELERATION)[unit] for unit in ("g", "ft/s^2", "mg")
}
_GRAVITY |= {f"1/{2**bits} × g": 2.0**bits for bits in (11, 12, 13, 14)}


def sampled(rows: Array) -> Array:
    """Some of those that are finite, spread over the log."""
    rows = rows[:: len(rows) // _SAMPLED + 1]
    return np.asarray(rows[np.isfinite(rows).all(axis=1)])


def force_sizes(accel: Array) -> Array:
    """The tenth, half and nine-tenths quantiles of the specific force's size."""
    rows = np.clip(sampled(accel), -1e100, 1e100)
    sizes = np.linalg.norm(rows, axis=1) if len(rows) else [STANDARD_GRAVITY]
    places = (len(sizes) - 1) * np.array([0.1, 0.5, 0.9])  # np.quantile is slow on a short log.
    return np.asarray(np.interp(places, np.arange(len(sizes)), np.sort(sizes)))


def shows_gravity(sizes: Array) -> bool:
    return bool(((sizes > 0.6 * STANDARD_GRAVITY) & (sizes < 2.0 * STANDARD_GRAVITY)).any())


def unit_of_gravity(sizes: Array) -> str | None:
    """The unit, other than m/s², in which those sizes are gravity's."""
    ratios = {unit: sizes[1] / size for unit, size in _GRAVITY.items()}
    unit = min(ratios, key=lambda unit: max(ratios[unit], 1.0 / max(ratios[unit], 1e-300)))
    return unit if 0.7 < ratios[unit] < 1.5 else None


def wrong_force(accel: Array) -> tuple[str, str | None]:
    """What is amiss if it is no specific force in m/s², and the unit that would explain that."""
    if shows_gravity(sizes := force_sizes(accel)):
        return "", None
    reads = f"the accelerometer reads about {sizes[1]:.3g}, where gravity is 9.8 m/s²"
    return reads, unit_of_gravity(sizes)


def lacks_gravity(accel: Array, in_si: bool) -> bool:
    """Whether it is an acceleration with gravity taken out. Unless `in_si`, it may be in g."""
    low, middle, _ = sizes = force_sizes(accel)
    if not in_si and unit_of_gravity(sizes) == "g" and low > 0.6 * middle:
        return False
    return bool(middle < 0.5 * STANDARD_GRAVITY)
