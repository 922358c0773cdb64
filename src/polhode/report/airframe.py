"""A sketch of a vehicle in body axes, with its longest arm one unit long."""

import numpy as np

from polhode.jit.elementwise import Array
from polhode.logs.legend import MOST_ROTORS, ROTOR_SPEEDS
from polhode.logs.trajectory import Trajectory
from polhode.report.signals import is_aircraft, legend_of, signal_of

_AEROPLANE = (  # Its fuselage and fin, its wing, and its tailplane.
    [[0.7, 0, 0], [-0.9, 0, 0], [-1.0, 0, 0.35], [-0.7, 0, 0]],
    [[0.25, 0, 0], [0, 1.2, 0], [-0.1, 0, 0], [0, -1.2, 0], [0.25, 0, 0]],
    [[-0.9, 0.4, 0], [-0.75, 0, 0], [-0.9, -0.4, 0], [-0.9, 0.4, 0]],
)


def airframe(log: Trajectory) -> dict[str, list[Array]]:
    """The (n, 3) lines of each part."""
    axes = {
        f"body {name}": [np.outer([0, 1.3], axis)]
        for name, axis in zip("xyz", np.eye(3), strict=True)
    }
    if is_aircraft(log):
        return {"airframe": [np.array(line, float) for line in _AEROPLANE]}
    if not legend_of(log).is_multirotor:
        return axes
    hubs = np.array(legend_of(log).rotors)
    if not np.square(hubs).any():
        speeds = signal_of(log, ROTOR_SPEEDS)
        count = min(max(len(speeds.columns) if speeds else 0, 4), MOST_ROTORS)
        hubs = _ring(2.0 * np.pi * (0.5 - np.arange(count)) / count)
    hubs = hubs / np.linalg.norm(hubs, axis=1).max()
    apart = np.linalg.norm(hubs[:, None] - hubs, axis=-1)
    radius = 0.3 * apart[apart > 0.2].min(initial=1.5)  # Coaxial rotors may overlap.
    disc = radius * _ring(np.linspace(0.0, 2.0 * np.pi, 21))
    parts = {
        "arms": [np.stack([np.zeros(3), hub]) for hub in hubs],
        "rotors": [hub + disc for hub in hubs],
    }
    return parts | axes


def _ring(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))], axis=1)
