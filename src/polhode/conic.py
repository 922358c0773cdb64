"""Quadratic programmes with limits on lengths, which Clarabel solves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Affine(NamedTuple):
    """`matrix @ x + offset`. The matrix may be sparse."""

    matrix: Any
    offset: Any


def minimised(
    hessian: Any,
    gradient: Any,
    *,
    zero: Sequence[Affine] = (),
    positive: Sequence[Affine] = (),
    cones: Sequence[Sequence[Affine]] = (),
) -> NDArray[np.float64] | None:
    """The x with the least ½ xᵀHx + gᵀx, or None if no x meets the constraints.

    Each of `cones` is a bound and then the components of a vector, which row by row is no longer.
    """
    import clarabel
    from scipy import sparse

    def stacked(parts: Sequence[Affine]) -> Affine:
        offsets = [np.broadcast_to(each.offset, each.matrix.shape[:1]) for each in parts]
        matrices = [sparse.csr_array(each.matrix) for each in parts]
        return Affine(sparse.vstack(matrices, "csr"), np.concatenate(offsets))

    blocks = [*zero, *positive]
    kinds = [
        clarabel.ZeroConeT(sum(each.matrix.shape[0] for each in zero)),
        clarabel.NonnegativeConeT(sum(each.matrix.shape[0] for each in positive)),
    ]
    for parts in cones:
        matrix, offset = stacked(parts)
        by_row = np.arange(len(offset)).reshape(len(parts), -1).T
        blocks.append(Affine(matrix[by_row.ravel()], offset[by_row.ravel()]))
        kinds += [clarabel.SecondOrderConeT(len(parts))] * len(by_row)
    matrix, offset = stacked(blocks)
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.direct_solve_method = False, "qdldl"
    upper = sparse.csc_matrix(sparse.triu(hessian))
    problem = upper, gradient, sparse.csc_matrix(-matrix), offset, kinds
    solution = clarabel.DefaultSolver(*problem, settings).solve()
    return np.array(solution.x) if str(solution.status) in ("Solved", "AlmostSolved") else None
