"""The Gauss-Newton method within bounds, for many small systems at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from polhode.jit.elementwise import Array

_MOST_ITERATIONS, _SHORTEST = 200, 1e-6


class Unknowns(NamedTuple):
    """Each is (systems, unknowns). What has a scale of zero is held."""

    scale: Array
    stride: Array  # The most that one step may change it by.
    low: Array
    high: Array


@np.errstate(all="ignore")
def least_squares(
    evaluate: Callable[[Array], tuple[Array, Array]], start: Array, unknowns: Unknowns
) -> Array:
    """Where the residuals that `evaluate` gives, with their Jacobians, are least.

    Each step is the shortest that serves, so what the equations leave open stays near its start.
    An unknown at a bound stays there while the gradient presses on it.
    """
    (scale, stride, low, high), now = unknowns, start.copy()
    (left, slopes), length = evaluate(now), np.ones(len(now))
    moves, step = scale.any(axis=0), np.zeros_like(now)
    is_new: Any = np.isfinite(slopes).all(axis=(1, 2)) & np.isfinite(left).all(axis=1)
    is_open = is_new.copy()
    for _ in range(_MOST_ITERATIONS):
        gradient = np.vecdot(slopes.mT, left[:, None])
        is_pressed = np.where(gradient > 0.0, now <= low, (gradient < 0.0) & (now >= high))
        free = np.where(is_pressed, 0.0, scale)[is_new][:, moves]
        inverse = np.linalg.pinv(slopes[is_new][..., moves] * free[:, None], 1e-12)
        scaled = -(inverse @ left[is_new, :, None])[..., 0]
        size = np.abs(scaled).max(axis=1, initial=0.0)
        step[np.ix_(is_new, moves)] = scaled * free
        step /= (np.abs(step) / stride).max(axis=1, keepdims=True).clip(1.0)
        is_open[is_new] &= size > 1e-15
        if not is_open.any():
            break
        trial = np.where(is_open[:, None], (now + length[:, None] * step).clip(low, high), now)
        new_left, new_slopes = evaluate(trial)
        before, after = np.vecdot(left, left), np.vecdot(new_left, new_left)
        is_new = is_open & (after < before) & np.isfinite(new_slopes).all(axis=(1, 2))
        now[is_new], left[is_new], slopes[is_new] = (
            trial[is_new],
            new_left[is_new],
            new_slopes[is_new],
        )
        length = np.where(is_new, 1.0, 0.25 * length)
        is_open &= (length > _SHORTEST) & (is_new | (before > 1e-22))
        is_new &= is_open
    return now
