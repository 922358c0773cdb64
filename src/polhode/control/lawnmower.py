"""Parallel lines that cover a polygon, flown to and fro."""

import math

import numpy as np

from polhode.jit.elementwise import Array


def _axes(polygon: Array, direction: float | None) -> Array:
    """As rows: along the lines, and across them. By default they are along the longest edge."""
    if direction is None:
        edges = np.roll(polygon, -1, axis=0) - polygon
        east, north = edges[np.linalg.norm(edges, axis=1).argmax()]
        direction = math.atan2(north, east)
    cos, sin = math.cos(direction), math.sin(direction)
    return np.array([[cos, sin], [-sin, cos]])


def line_count(polygon: Array, spacing: float, direction: float | None) -> int:
    return math.ceil(float(np.ptp(polygon @ _axes(polygon, direction)[1])) / spacing - 1e-6)


def lawnmower(
    polygon: Array, spacing: float, direction: float | None, overshoot: float, start: Array
) -> Array:
    """(2 × lines, 2): the ends of the lines in turn, from the corner nearest to `start`.

    Each is as long as the polygon is within half a spacing of it, so that no place is left out.
    """
    axes, count = _axes(polygon, direction), line_count(polygon, spacing, direction)
    x, y = axes @ polygon.T
    next_x, next_y = np.roll(x, -1), np.roll(y, -1)
    lines = []
    for offset in 0.5 * (y.min() + y.max()) + spacing * (np.arange(count) - 0.5 * (count - 1)):
        along = [x[np.abs(y - offset) <= 0.5 * spacing]]
        for side in (offset - 0.5 * spacing, offset + 0.5 * spacing):
            cut = (y - side) * (next_y - side) < 0.0
            along.append(x[cut] + (next_x - x)[cut] * (side - y[cut]) / (next_y - y)[cut])
        reached = np.concatenate(along)
        lines.append([[reached.min() - overshoot, offset], [reached.max() + overshoot, offset]])
    ends = np.array(lines) @ axes
    ways = [each[:, ::side].copy() for each in (ends, ends[::-1]) for side in (1, -1)]
    way = min(ways, key=lambda each: float(np.linalg.norm(each[0, 0] - start)))
    way[1::2] = way[1::2, ::-1]
    return np.asarray(way.reshape(-1, 2))
