"""The passes back through a forward pass that was linearised about given states."""

import numpy as np

from polhode.algebra.covariance import unpacked
from polhode.estimation import inertial_scan
from polhode.estimation.inertial_scan import Setting
from polhode.inertial import events
from polhode.inertial.keyframes import Keyframes
from polhode.inertial.passes import Shape
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map

_CHUNK = 1024  # Keyframes whose matrices are unpacked at one time.


def states(shape: Shape, setting: Setting, forward: Array) -> tuple[Array, float]:
    """After each event, with the greatest angle by which any has moved."""
    last = np.zeros((1, 1 + shape.size))
    last[0, 0] = len(forward) - 1
    given = setting, shape.records.holding(forward)
    found, turns = shape.back.rows(given, np.arange(len(forward)), starts=last)
    return found[0, ::-1].copy(), float(np.abs(turns).max())


def covariances(shape: Shape, setting: Setting, forward: Array, frames: Keyframes) -> Array:
    """At each keyframe and packed, by Rauch, Tung and Striebel's gain C = P Fᵀ (F P Fᵀ + Q)⁻¹.

    The form (I − C F) P (I − C F)ᵀ + C (Q + P′) Cᵀ only adds, and so stays positive where the
    adjoint's P − P Λ P would not, as at the start or through an outage.
    """
    size, firsts = shape.size, frames.ends[:-1] + 1
    packed, lower = forward[frames.ends, shape.covariance], np.tril_indices(size)
    if not len(firsts):
        return packed
    jumps = np.add.reduceat(forward[:, leaves(shape.at.jump)], firsts)
    starts = shape.with_jumps.holding(np.hstack([forward[frames.ends[:-1], shape.state], jumps]))
    given = setting.filter, events.LEGS.holding(frames.legs[firsts]), starts
    matrices = Map(inertial_scan.onward, size * size + packed.shape[1], compiled=True)
    later = unpacked(packed[-1])
    for end in range(len(firsts), 0, -_CHUNK):
        rows = np.arange(max(end - _CHUNK, 0), end)
        both, filtered = matrices(given, rows.astype(np.float64)), unpacked(packed[rows])
        carry, noise = both[:, : size * size].reshape(-1, size, size), unpacked(both[:, size**2 :])
        spread = carry @ filtered
        expected = spread @ carry.mT + noise
        scale = np.einsum("kii->ki", expected)[..., None] ** -0.5
        gain = (scale * np.linalg.solve(scale * expected * scale.mT, scale * spread)).mT
        rest = np.eye(size) - gain @ carry
        found = rest @ filtered @ rest.mT
        for each, added, base in zip(gain[::-1], noise[::-1], found[::-1], strict=True):
            base += each.dot(added + later).dot(each.T)
            later = base
        packed[rows] = found[:, lower[0], lower[1]]
    return packed
