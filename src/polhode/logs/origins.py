"""Finds where on the Earth a log's position zero is, from positions beside their latitudes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError
from polhode.frames.geodesy import (
    EQUATORIAL_RADIUS,
    FLATTENING,
    earth_fixed,
    east_north_up,
    geodetic_of,
    local_axes,
)
from polhode.groups.arrays import as_floats
from polhode.jit.elementwise import Array

SAME_PLACE = 1e-6  # In metres. Earth-centred coordinates are rounded to 1e-9.

_ROWS = 500
_WRITTEN_TO = 0.05  # In metres. Seven decimals of a degree are a centimetre.
_FLOAT32 = 1e-6
_DEEPEST = -2e4  # Positions that need a lower origin are not local, but such as UTM's.

Shape = tuple[float, float]  # A planet's equatorial radius and its flattening.


class OriginFit(NamedTuple):
    origin: Array
    scatter: float  # In metres: nine rows in ten agree to this.
    agrees: bool  # To the digits that files have.


def fitted(position: Array, geodetic: Array) -> OriginFit | None:
    """The origin that best suits (n, 3) rows. None if they have none, or it is absurd."""
    with np.errstate(all="ignore"):
        rows = np.flatnonzero(np.isfinite((position + geodetic) @ np.zeros(3)))
        if not len(rows):
            return None
        beyond = position[rows, 2] < -EQUATORIAL_RADIUS  # An orbit also passes the far side.
        nearest = rows[np.lexsort((np.abs(position[rows, :2]).max(axis=1), beyond))[0]]
        rows = np.r_[nearest, rows[:: len(rows) // _ROWS + 1]]
        position, geodetic, tried = position[rows], geodetic[rows], []
        for shape in _shapes(position, geodetic):
            origin = _origin_under(position[0], geodetic[0], shape)
            if origin[2] > _DEEPEST:
                misses = east_north_up(geodetic, origin, *shape) - position
                tried.append((float(np.quantile(np.linalg.norm(misses, axis=1), 0.9)), origin))
                if tried[-1][0] < SAME_PLACE:
                    return OriginFit(origin, tried[-1][0], True)
        if not tried:
            return None
        scatter, origin = tried[0]
        if scatter <= _WRITTEN_TO + _FLOAT32 * np.abs(position).max():
            return OriginFit(origin, scatter, True)
        misses = east_north_up(geodetic, origin) - position
        shift = np.median(misses, axis=0)
        scatter = float(np.quantile(np.linalg.norm(misses - shift, axis=1), 0.9))
        return OriginFit(
            geodetic_of(earth_fixed(origin) + local_axes(origin) @ shift), scatter, False
        )


def checked(place: str, given: ArrayLike) -> Array:
    origin = as_floats(given, f"{place}: origin", (3,)).astype(np.float64)
    if origin.shape != (3,) or not (np.abs(origin) <= [90.0, 360.0, 1e300]).all():
        raise InputError(
            f"{place}: the origin {origin.tolist()} is no place. Give one latitude and longitude "
            "in degrees, and an altitude in metres."
        )
    return origin


def inferred(position: Array, geodetic: Array) -> Array | None:
    """The origin on which the rows agree. The runs of an ensemble must all start from that one."""
    is_ensemble = position.ndim == 3
    if not position.size:
        return None
    fit = fitted(position[0], geodetic[0]) if is_ensemble else fitted(position, geodetic)
    if fit is None or not fit.agrees:
        return None
    if is_ensemble:
        with np.errstate(all="ignore"):
            starts = fitted(position[:, 0], geodetic[:, 0])
        if starts is None or starts.scatter > SAME_PLACE:
            return None
    return fit.origin


def _shapes(position: Array, geodetic: Array) -> Iterator[Shape]:
    """WGS-84, and then the planets that a simulation may have had, of the size that suits the rows.

    A place is radius · s + altitude · up, so the distance between two is a quadratic in the radius.
    """
    yield EQUATORIAL_RADIUS, FLATTENING
    ends = [0, int(np.abs(position - position[0])[:, :2].max(axis=1).argmax())]
    chord = np.diff(position[ends], axis=0)[0]
    for flattening in (0.0, FLATTENING):
        along = np.diff(earth_fixed(geodetic[ends] * [1, 1, 0], 1.0, flattening), axis=0)[0]
        rise = np.diff(earth_fixed(geodetic[ends], 0.0, flattening), axis=0)[0]
        a, b, c = along @ along, along @ rise, rise @ rise - chord @ chord
        if 0.0 < (radius := (np.sqrt(b * b - a * c) - b) / a) < np.inf:
            yield float(radius), flattening


def _origin_under(position: Array, place: Array, shape: Shape) -> Array:
    """Solves place = origin + axes(origin) · position. Each round gains radius / distance."""
    above, level = place, position * [1.0, 1.0, 0.0]
    for _ in range(50 if level.any() else 0):
        before = above
        above = geodetic_of(earth_fixed(place, *shape) - local_axes(above) @ level, *shape)
        if not np.abs(above - before)[:2].max() > 1e-14:
            break
    return np.asarray(above - [0.0, 0.0, position[2]])
