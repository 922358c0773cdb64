"""The rotation that best takes some vectors onto others."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError, warn
from polhode.groups.arrays import as_floats, at, first_index, require_finite
from polhode.groups.matrices import nearest_rotations
from polhode.groups.mean import checked_weights
from polhode.groups.operation import broadcast_batches, common_type
from polhode.jit.elementwise import Array

_NAME = "SO3.from_vector_pairs"
# Of the second singular value against the first: half the digits are lost, and all are.
_WEAK, _ONE_LINE = 1e-8, 1e-14


def best_rotations(
    world: ArrayLike, body: ArrayLike, weights: ArrayLike | None
) -> tuple[Array, np.dtype[Any]]:
    """The rotation nearest to B = Σ wᵢ worldᵢ bodyᵢᵀ (Markley, J. Astronaut. Sci. 36(3), 1988)."""
    given = {"world": world, "body": body}
    a, b = (np.atleast_2d(as_floats(v, f"{_NAME}: {name}", (3,))) for name, v in given.items())
    if a.shape[-2] != b.shape[-2]:
        raise InputError(
            f"{_NAME}: world has {a.shape[-2]} vectors and body has {b.shape[-2]}. Give pairs."
        )
    dtype, pairs = (
        common_type([a.dtype, b.dtype]),
        broadcast_batches(_NAME, [a.shape[:-1], b.shape[:-1]]),
    )
    weighted = a.astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        if weights is not None:
            weighted = weighted * checked_weights(_NAME, weights, pairs, len(pairs) - 1)[..., None]
        profile = weighted.mT @ b
    size = np.abs(profile).max(axis=(-1, -2))
    if (bad := ~((size > 0.0) & (size < np.inf))).any():
        require_finite(a, f"{_NAME}: world", 1)
        require_finite(b, f"{_NAME}: body", 1)
        raise InputError(
            f"{_NAME}{at(first_index(bad))}: the weighted pairs sum to zero or overflow, so they "
            "fix no rotation. Give vectors of ordinary length, and some weight."
        )
    rotations = nearest_rotations(profile)
    u, spread, vt = np.linalg.svd(profile)
    if pairs[-1] > 1 and (weak := spread[..., 1] <= _WEAK * spread[..., 0]).any():
        warn(
            f"{_NAME}{at(first_index(weak))}: the vectors lie along one line, or one outweighs the "
            "rest by far, so the turn about it is barely fixed. Scale them to like lengths."
        )
    if (free := spread[..., 1] <= _ONE_LINE * spread[..., 0]).any():
        rotations[free] = _shortest(vt[free][:, 0], u[free][:, :, 0], vt[free][:, 1])
    return rotations, dtype


def _shortest(start: Array, end: Array, across: Array) -> Array:
    """From unit `start` to `end`: about their normal, or about `across` if they are on one line."""
    normal = np.cross(start, end + np.sign(-np.vecdot(start, end))[:, None] * start)
    length = np.linalg.norm(normal, axis=-1, keepdims=True)
    normal = np.divide(normal, length, out=across.copy(), where=length > 0.0)
    before, after = (np.stack([v, normal, np.cross(v, normal)], axis=-1) for v in (start, end))
    return np.asarray(after @ before.mT)
