"""A sketch of a vehicle in body axes, with its longest arm one unit long."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from polhode.errors import InputError
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Trajectory
from polhode.report.extras import rotors_of
from polhode.simulation.draws import Checks, Draws
from polhode.simulation.source import checked

_NAME = "the log's scenario"


def airframe(log: Trajectory) -> dict[str, list[Array]]:
    """The (n, 3) lines of each part."""
    hubs = _stored_hubs(log)
    if hubs is None:
        count = max(len(rotors_of(log)), 4)
        hubs = _ring(2.0 * np.pi * (0.5 - np.arange(count)) / count)
    hubs = hubs / np.linalg.norm(hubs, axis=1).max()
    apart = np.linalg.norm(hubs[:, None] - hubs, axis=-1)
    radius = 0.3 * apart[apart > 0.2].min(initial=1.5)  # Coaxial rotors may overlap.
    disc = radius * _ring(np.linspace(0.0, 2.0 * np.pi, 21))
    parts = {
        "arms": [np.stack([np.zeros(3), hub]) for hub in hubs],
        "rotors": [hub + disc for hub in hubs],
    }
    for name, axis in zip("xyz", np.eye(3), strict=True):
        parts[f"body {name}"] = [np.stack([np.zeros(3), 1.3 * axis])]
    return parts


def _ring(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))], axis=1)


def _stored_hubs(log: Trajectory) -> Array | None:
    """Only the vehicle is read, since other tables can name code and a log may be anyone's."""
    if not isinstance(log.scenario, Mapping):
        return None
    harmless = {key: log.scenario[key] for key in ("step", "vehicle") if key in log.scenario}
    checks = Checks(_NAME, range(1))
    try:
        nominal = Draws(None, checks).of(checked(_NAME, harmless, Path()).scenario)
        if not nominal.vehicle.rotors:
            return None
        rotors = nominal.vehicle.rotors.build(nominal.step, checks)
    except InputError:
        return None
    hubs = np.array([np.hstack(leaves(rotor.position)) for rotor in rotors.each])
    return hubs if hubs.any() else None
