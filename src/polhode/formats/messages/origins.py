"""The origin that an autopilot states for its local positions."""

import numpy as np
from numpy.typing import NDArray

from polhode.errors import counted
from polhode.formats.fields import field, with_fields
from polhode.formats.messages.topics import held
from polhode.formats.stored import Stored
from polhode.frames.conversion import axes
from polhode.frames.geodesy import between_origins
from polhode.jit.elementwise import Array
from polhode.logs.log import SEA_LEVEL


def _are_places(origins: Array) -> NDArray[np.bool_]:
    """Of (n, 3). Zeros stand for "none yet"."""
    within = (np.abs(origins) <= [90.0, 360.0, 1e7]).all(axis=1)
    return np.asarray(within & origins[:, :2].any(axis=1))


def in_force(stated_at: Array, origins: Array, times: Array) -> Array:
    """The origin at each time, from those that are stated now and then."""
    known = _are_places(origins)
    if not known.any():
        return np.full((len(times), 3), np.nan)
    return held(stated_at[known], origins[known], times)


def measured_from(stored: Stored, origins: Array, seconds: Array) -> None:
    """Give it the first of its rows' origins, and bring the positions from any other onto that."""
    known, names = np.flatnonzero(_are_places(origins)), stored.names_of("position")
    if not len(known) or len(names) != 3:
        return
    stored.origin, stored.provenance["height_datum"] = origins[known[0]].copy(), SEA_LEVEL
    if not len(moved := known[(origins[known] != stored.origin).any(axis=1)]):
        return
    turn, shift = between_origins(origins[moved], stored.origin)
    own = axes(stored.convention, "world")
    position = np.stack([field(stored.columns, name) for name in names], axis=1)
    position[moved] = (np.einsum("nij,nj->ni", turn, position[moved] @ own) + shift) @ own.T
    stored.columns = with_fields(stored.columns, dict(zip(names, position.T, strict=True)))
    moves = int(np.diff(origins[known], axis=0).any(axis=1).sum())
    stored.notes.append(
        f"its origin moves {counted(moves, 'time')} from t = {seconds[moved[0]]:.1f} s, by up to "
        f"{np.linalg.norm(shift, axis=1).max():.4g} m, and all positions are given from the first"
    )
