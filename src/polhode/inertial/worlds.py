"""The world that a log is navigated in."""

from dataclasses import replace

from polhode.algebra.vector import dot
from polhode.jit.elementwise import Array
from polhode.physics.world import Earth, FlatWorld, World
from polhode.units import USUAL_GRAVITY


def world_of(origin: Array | None, gravity: float | None) -> World:
    """The turning ellipsoid if the origin's place on it is known, and else a flat one."""
    if origin is None:
        return FlatWorld(USUAL_GRAVITY if gravity is None else gravity, 0.0)
    earth = Earth.at_site(*origin.tolist())
    if gravity is None:
        return earth
    more = (gravity - earth.gravity) * dot(earth.site, earth.site)
    return replace(earth, gravity=gravity, gm=earth.gm + more)
