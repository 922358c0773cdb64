"""The mean of a batch, by Newton's method."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from polhode.algebra.quaternion import Quat
from polhode.algebra.so3 import ROTATIONS, Pull
from polhode.algebra.vector import ZERO, dot
from polhode.errors import InputError
from polhode.groups.arrays import as_floats, at, first_index, is_finite, not_finite, require_finite
from polhode.groups.forms import SCALAR, WXYZ, value_form
from polhode.groups.matrices import with_nearest_rotations
from polhode.groups.signatures import Definition
from polhode.jit import copysign
from polhode.jit.elementwise import Array, Elementwise
from polhode.jit.fold import Fold, Runs

# A group's operation, by name, on raw numbers. The last argument is the batch's shape.
Apply = Callable[[str, list[Array], tuple[int, ...]], Array]

_MOST_ITERATIONS = 1000
_SAMPLE = 256
_STALE = 1e-2  # How far the mean may move before its slope is taken again.
_MARKS = (np.arange(_SAMPLE) + 0.5) / _SAMPLE
_RUN = 250  # Elements that one lane sums.
_EPS = float(np.finfo(np.float64).eps)
_TOO_WIDE = "the elements are too widely spread to have a mean. Average fewer."


def checked_weights(name: str, weights: Any, shape: tuple[int, ...], axis: int | None) -> Array:
    """Weights of the given shape. As in `numpy.average`, they may also lie along `axis` alone."""
    if weights is None:
        return np.broadcast_to(1.0, shape)
    array = as_floats(weights, f"{name}: weights").astype(np.float64, copy=False)
    require_finite(array, f"{name}: weights", 0)
    if (array < 0.0).any():
        raise InputError(
            f"{name}: weights{at(first_index(array < 0.0))} is negative. Use 0 or more."
        )
    if axis is not None and array.shape == (shape[axis],):
        array = array.reshape(-1, *[1] * (len(shape) - axis - 1))
    elif array.shape != shape:
        raise InputError(
            f"{name}: weights has the shape {array.shape}. Give one for each element, {shape}, or "
            "one for each along the axis."
        )
    return np.broadcast_to(array / (array.max(initial=0.0) or 1.0), shape)


def mean(name: str, apply: Apply, definition: Definition, numbers: Array, weights: Array) -> Array:
    """Over the last batch axis, the M with Σ wᵢ log(M⁻¹ Xᵢ) = 0."""
    weights, batch = _shares(name, weights), weights.shape[:-1]
    _require_present(name, numbers)

    def average(name: str, inputs: list[Array], weights: Array) -> Array:
        each = apply(name, inputs, weights.shape)
        flat = each.reshape(*weights.shape, math.prod(each.shape[weights.ndim :]))
        return (weights[..., None, :] @ flat).reshape(batch + each.shape[weights.ndim :])

    # A sample gives a start inside the bulk of the elements, and the slope for Newton's method.
    sample, shares = _sample(numbers, weights)
    weights, shares = map(np.ascontiguousarray, (weights, shares))  # Or BLAS will not take them.
    chordal = with_nearest_rotations(definition, average("as_matrix", [sample], shares))
    middle = apply("from_matrix", [chordal], batch)
    noise, dof = 1e-12 * np.abs(sample).max(initial=1.0), definition.sizes["tangent"]
    previous, moved, least, idle = math.inf, math.inf, np.full(dof, np.inf), np.zeros(dof)
    for _ in range(_MOST_ITERATIONS):
        if moved > _STALE:
            slope = average("minus_subtrahend_jacobian", [sample, middle[..., None, :]], shares)
            gain, moved = -np.linalg.inv(slope), 0.0
        residual = average("minus", [numbers, middle[..., None, :]], weights)
        step = (gain @ residual[..., None])[..., 0]
        middle = apply("plus", [middle, step], batch)
        sizes = np.abs(step).reshape(-1, len(least)).max(axis=0, initial=0.0)
        size = float(sizes.max())
        moved += size  # The slope is as stale as this, so steps shrink no faster.
        if size * min(1.0, max(moved, size / previous or 1.0)) <= _EPS / 4:  # The next is rounding.
            return middle
        # Or else each component has stopped shrinking, at a rounding of its own.
        previous, least, idle = size, np.minimum(least, sizes), (idle + 1) * (sizes >= least)
        if ((sizes <= _EPS / 4) | ((idle >= 2) & (sizes <= noise))).all():
            return middle
    raise InputError(f"{name}: {_TOO_WIDE}")


def rotation_mean(name: str, numbers: Array, weights: Array) -> Array:
    """`mean` of unit quaternions. Each pass sums the exact slope too, so two are often enough."""
    weights, (*batch, length) = _shares(name, weights), weights.shape
    # The start is a sample's chordal mean (Markley et al., "Averaging quaternions", 2007).
    sample, shares = _sample(numbers, weights)
    if not is_finite(scatter := (sample.mT * shares[..., None, :]) @ sample):
        _require_present(name, numbers)
    middle = np.linalg.eigh(scatter).eigenvectors[..., -1]

    runs, ones = Runs.along(math.prod(batch), length, _RUN), np.ones(-(-length // _RUN))
    rows = numbers.reshape(-1, 4), weights.reshape(-1, 1)
    for _ in range(_MOST_ITERATIONS):
        parts = _PULLS(runs, _NO_PULL, middle.reshape(-1, 4).repeat(len(ones), axis=0), *rows)
        moved, finite = _MOVED([ones @ parts.reshape(*batch, len(ones), 9), middle], tuple(batch))
        if not finite:
            _require_present(name, numbers)
            break
        middle = moved[..., :4]
        if not np.count_nonzero(moved[..., 4] > _EPS / 4):  # The next step is below that square.
            return middle
    raise InputError(f"{name}: {_TOO_WIDE}")


def _moved(pull: Pull, centre: Quat) -> tuple[Quat, float]:
    """The next centre, with w ≥ 0, and the square of the step to it."""
    q = ROTATIONS.plus(centre, step := pull.newton_step())
    return q * copysign(1.0, q.w), dot(step, step)


_PULL, _NO_PULL = value_form(Pull(ZERO, ZERO, ZERO)), np.zeros((1, 9))
_PULLS = Fold(Pull.including, _PULL, [WXYZ], [WXYZ, SCALAR])
_MOVED = Elementwise(_moved, [_PULL, WXYZ], value_form((0.0,) * 5))


def _require_present(name: str, numbers: Array) -> None:
    if not is_finite(numbers):
        raise InputError(
            f"{name}: the element{at(first_index(not_finite(numbers, 1)))} is missing "
            "(NaN). Select the others first."
        )


def _is_even(weights: Array) -> bool:
    """Whether they are one number, repeated along the last axis."""
    return weights.strides[-1] == 0 and weights.size > 0


def _shares(name: str, weights: Array) -> Array:
    """Weights that sum to one along the last axis. Even ones still take no memory."""
    distinct, repeats = (weights[..., :1], weights.shape[-1]) if _is_even(weights) else (weights, 1)
    totals = distinct.sum(axis=-1, keepdims=True) * repeats
    if (empty := totals[..., 0] == 0.0).any():
        raise InputError(f"{name}{at(first_index(empty))}: there is no element with any weight.")
    return np.broadcast_to(distinct / totals, weights.shape)


def _sample(numbers: Array, weights: Array) -> tuple[Array, Array]:
    """Some of the elements, with weights that stand for all: one at each even step of weight."""
    if weights.shape[-1] <= _SAMPLE or weights.size == 0:
        return numbers, weights
    if _is_even(weights):
        sample = numbers.take((_MARKS * weights.shape[-1]).astype(int), axis=-2)
    else:
        chosen = np.apply_along_axis(np.searchsorted, -1, weights.cumsum(axis=-1), _MARKS)
        sample = np.take_along_axis(numbers, chosen[..., None], -2)
    return sample, np.full(sample.shape[:-1], 1 / _SAMPLE)
