"""Matrices that are not quite in a group: why one is refused, and the nearest that is in it."""

import numpy as np

from polhode.algebra.blocks import MATRIX_TOLERANCE
from polhode.groups.signatures import Definition
from polhode.jit.elementwise import Array


def nearest_rotations(matrices: Array) -> Array:
    """The rotations nearest in the Frobenius norm: U diag(1, …, det UVᵀ) Vᵀ."""
    u, _, vt = np.linalg.svd(matrices)
    u[..., -1] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return np.asarray(u @ vt)


def with_nearest_rotations(definition: Definition, matrices: Array) -> Array:
    repaired = matrices.copy()
    for block in definition.rotation_blocks:
        repaired[..., block, block] = nearest_rotations(matrices[..., block, block])
    for block in definition.scaled_blocks:
        rotations = nearest_rotations(corners := matrices[..., block, block])
        repaired[..., block, block] = rotations * _scale(rotations, corners)
    return repaired


def _scale(rotations: Array, corners: Array) -> Array:
    """The s that brings s R nearest to each corner A: tr(RᵀA) / n."""
    return np.asarray((rotations * corners).sum(axis=(-1, -2), keepdims=True) / corners.shape[-1])


def why_refused(group: str, definition: Definition, matrix: Array) -> str:
    corners = [matrix[block, block] for block in definition.rotation_blocks]
    with np.errstate(all="ignore"):
        for block in definition.scaled_blocks:
            corner = matrix[block, block]
            corners.append(corner / (_scale(nearest_rotations(corner), corner).item() or 1.0))
        determinant = min(map(np.linalg.det, corners), default=1.0)
        defect = max((np.abs(r.T @ r - np.eye(len(r))).max() for r in corners), default=0.0)
    if determinant < 0.0:
        return (
            f"the matrix holds a reflection (its determinant is {determinant:.4g}), not a "
            "rotation. Check for a left-handed frame, or for two axes swapped."
        )
    if determinant == 0.0:
        return "the matrix is singular, so it holds no rotation. Check how it was filled."
    if not defect <= MATRIX_TOLERANCE:
        scaled = "scaled unevenly" if definition.scaled_blocks else "scaled"
        return (
            f"the matrix is sheared or {scaled}: the largest entry of RᵀR − I is {defect:.2g}, "
            f"where rounding explains up to {MATRIX_TOLERANCE:g}. To repair it, call "
            f"{group}.nearest(matrix)."
        )
    return (
        "outside its rotations and translations the matrix must be the identity, and is not. "
        "If it is transposed or scaled as a whole, undo that."
    )
