"""The kernels of a flight's depth camera."""

from typing import Any

from polhode.algebra.elementary import floor
from polhode.engine import dynamics
from polhode.engine.model import Flight, Model
from polhode.jit import exact
from polhode.physics.camera import View, wall_depth, with_sphere


def pose(model: Model, flight: Flight, _: float) -> tuple[float, Any, Any]:
    """All of a flight that an image depends on."""
    state = flight.motion.state
    return dynamics.clock(model, flight), exact(state.position), exact(state.attitude)


def pixel(model: Model, flight: Flight, index: float) -> float:
    """By its number along the rows. It tries every sphere, which suits a GPU."""
    camera = model.camera
    assert camera is not None
    obstacles = model.proximity and model.proximity.obstacles
    around = obstacles.room if obstacles else None, model.ground.height if model.ground else None
    view, row = (
        View(*pose(model, flight, 0.0), camera, *around),
        floor((index + 0.5) / camera.width),
    )
    column = index - row * camera.width
    depth = wall_depth(view, column, row)
    if not obstacles:
        return depth
    return obstacles.folded(lambda nearest, x: with_sphere(view, x, column, row, nearest), depth)
