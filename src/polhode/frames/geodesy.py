"""Latitude, longitude and height on the WGS-84 ellipsoid."""

from typing import Any

import numpy as np

from polhode.groups.so3 import SO3
from polhode.jit import sqrt
from polhode.jit.elementwise import Array

EQUATORIAL_RADIUS = 6378137.0
FLATTENING = 1.0 / 298.257223563


def earth_fixed(
    geodetic: Array, radius: Any = EQUATORIAL_RADIUS, flattening: float = FLATTENING
) -> Array:
    """Earth-centred coordinates of (..., 3) degrees of latitude and longitude, and metres."""
    latitude, longitude = np.moveaxis(np.radians(geodetic[..., :2]), -1, 0)
    sin, cos, height = np.sin(latitude), np.cos(latitude), geodetic[..., 2]
    from_axis, north = in_meridian(sin, cos, height, radius, flattening)
    return np.stack([from_axis * np.cos(longitude), from_axis * np.sin(longitude), north], axis=-1)


def in_meridian(sin: Any, cos: Any, height: Any, radius: Any, flattening: float) -> tuple[Any, Any]:
    """The distance from the axis and north of the equator, from those of the latitude."""
    squashed = (1.0 - flattening) ** 2
    normal = radius / sqrt(1.0 - (1.0 - squashed) * (sin * sin))
    return (normal + height) * cos, (squashed * normal + height) * sin


def geodetic_of(
    earth_centred: Array, radius: float = EQUATORIAL_RADIUS, flattening: float = FLATTENING
) -> Array:
    """The inverse of `earth_fixed`. Rows with NaN stay so."""
    import erfa

    missing = np.isnan(earth_centred).any(axis=-1, keepdims=True)
    finite = np.where(missing, EQUATORIAL_RADIUS, earth_centred)
    longitude, latitude, height = erfa.gc2gde(radius, flattening, finite)
    places = np.stack([np.degrees(latitude), np.degrees(longitude), height], axis=-1)
    return np.where(missing, np.nan, places)


def local_axes(origin: Array) -> Array:
    """East, north and up at a place, as the columns of a matrix in Earth-fixed axes."""
    latitude, longitude = origin[..., 0], origin[..., 1]
    angles = np.stack([90.0 + longitude, 90.0 - latitude, np.zeros_like(latitude)], axis=-1)
    return np.asarray(SO3.from_euler("ZXZ", angles, degrees=True).as_matrix())


def east_north_up(geodetic: Array, origin: Array, *shape: float) -> Array:
    """Metres from an origin, in the axes there. `shape` is as for `earth_fixed`."""
    apart = earth_fixed(geodetic, *shape) - earth_fixed(origin, *shape)
    return np.asarray(apart @ local_axes(origin))


def between_origins(old: Array, new: Array) -> tuple[Array, Array]:
    """The matrix and the shift that take east, north and up from (..., 3) origins to a new one."""
    return local_axes(new).T @ local_axes(old), east_north_up(old, new)


def first_fix(places: Array) -> Array | None:
    """The first place that is whole."""
    known = places[np.isfinite(places).all(axis=-1)]
    return known[0] if len(known) else None


def local_positions(places: Array, origin: Array) -> Array:
    """East, north and up. A fix with no altitude has no up."""
    flat = np.isnan(places[..., 2])
    level = places.copy()
    level[flat, 2] = origin[2]
    position = east_north_up(level, origin)
    position[flat, 2] = np.nan
    return position
