"""Rauch, Tung and Striebel's pass backwards, with the gain C = P Fᵀ (F P Fᵀ + Q)⁻¹.

The forward run must have been linearised about `setting.about`.
"""

from typing import Any

import numpy as np

from polhode.algebra.blocks import Matrix, diagonal
from polhode.algebra.covariance import Symmetric, cholesky, congruent, solved, unpacked
from polhode.inertial.filter import SIZE, FilterState, process
from polhode.inertial.passes import STATE_WIDTH, WEIGHT, Forward
from polhode.inertial.scan import Running, Setting, jump_noise
from polhode.jit import Table
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map, Scan

_CHUNK = 1024  # Keyframes whose matrices are unpacked at one time.

Given = tuple[Setting, Table[Running]]
Back = tuple[float, tuple[float, ...]]  # A keyframe, and its smoothed error.


def _onward(given: Given, row: float) -> tuple[Matrix, Matrix, tuple[float, ...]]:
    """F, Q and the defect, from this keyframe to the next."""
    setting, (here, there) = given[0], (given[1][row], given[1][row + 1.0])
    state, carry, noise = process(
        here.belief.state, setting.legs[row + 1.0], setting.tuning, setting.gravity
    )
    return carry, noise + diagonal(jump_noise(there.widened)), state.minus(there.belief.state)


def _step_back(given: Given, later: Back, _: float) -> Back:
    """e + C (e′ − F e − defect)."""
    belief, (carry, noise, defect) = given[1][row := later[0] - 1.0].belief, _onward(given, row)
    factor = cholesky(congruent(carry, belief.covariance) + noise)
    surprise = [
        a - b - c for a, b, c in zip(later[1], carry.times(belief.error), defect, strict=True)
    ]
    reversed_transpose = [
        [factor[j][i] for j in range(SIZE - 1, i - 1, -1)] for i in reversed(range(SIZE))
    ]
    pull = solved(reversed_transpose, solved(factor, surprise)[::-1])[::-1]
    change = belief.covariance.matrix().times(carry.T.times(pull))
    return row, tuple(a + b for a, b in zip(belief.error, change, strict=True))


def _state(given: Given, now: Back, _: float) -> tuple[FilterState, tuple[float, ...]]:
    return given[1][now[0]].belief.state.plus(now[1]), now[1][6:9]


def states(setting: Setting, forward: Forward) -> tuple[Array, float]:
    """At each keyframe, with the greatest angle by which any has moved."""
    count = len(forward.table)
    last = count - 1.0, forward.table[count - 1.0].belief.error
    back = Scan(_step_back, last, {_state: [STATE_WIDTH, 3]}, weight=WEIGHT, compiled=True)
    found, turns = back.rows((setting, forward.table), np.arange(count))
    return found[0, ::-1].copy(), float(np.abs(turns).max())


def _matrices(given: Given, row: float) -> Any:
    carry, noise, _ = _onward(given, row)
    return tuple(map(tuple, carry.rows)), tuple(map(tuple, Symmetric.of(noise).matrix().rows))


def covariances(setting: Setting, forward: Forward) -> Array:
    """(I − C F) P (I − C F)ᵀ + C (Q + P′) Cᵀ, packed. That only adds, and so stays positive."""
    packed, lower = forward.covariances.copy(), np.tril_indices(SIZE)
    later, matrices = unpacked(packed[-1]), Map(_matrices, 2 * SIZE**2, compiled=True)
    for end in range(len(packed) - 1, 0, -_CHUNK):
        rows = np.arange(max(end - _CHUNK, 0), end)
        both = matrices((setting, forward.table), rows.astype(np.float64))
        (carry, noise), filtered = (
            both.reshape(-1, 2, SIZE, SIZE).swapaxes(0, 1),
            unpacked(packed[rows]),
        )
        spread = carry @ filtered
        expected = spread @ carry.mT + noise
        scale = np.einsum("kii->ki", expected)[..., None] ** -0.5
        gain = (scale * np.linalg.solve(scale * expected * scale.mT, scale * spread)).mT
        rest = np.eye(SIZE) - gain @ carry
        found = rest @ filtered @ rest.mT + gain @ noise @ gain.mT
        for each, base in zip(gain[::-1], found[::-1], strict=True):
            base += each @ later @ each.T
            later = base
        packed[rows] = found[:, lower[0], lower[1]]
    return packed
