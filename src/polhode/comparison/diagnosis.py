"""Why two attitudes disagree: fits R_truth(t − offset) = A · R_estimate(t) · B."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.comparison.ordinary import AS_CLOSE, AS_GOOD, ORDINARY_DEGREES, Paths, causes_of
from polhode.groups.matrices import nearest_rotations
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.offsets import likely_offsets, refined
from polhode.logs.timing import Bracket, longest_step

_MOST_POSES = 1000
_LEAST_GAIN = 1e-3  # In degrees. An offset that explains less is fitted to rounding.

_SIGNED = [
    np.diag(s)[list(p)]
    for p in itertools.permutations(range(3))
    for s in itertools.product((1.0, -1.0), repeat=3)
]
_AXIS_TURNS = np.array([matrix for matrix in _SIGNED if np.linalg.det(matrix) > 0.0])

# Each slip in the estimate's four numbers: how far to roll them back, and whether to invert them.
_ORDERS = {
    0: "",
    1: "its quaternions are xyzw, read as wxyz",
    -1: "its quaternions are wxyz, read as xyzw",
}
_SLIPS = list(itertools.product(_ORDERS, (False, True)))


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The plainest fit. The estimate's order and direction are put right before A and B apply.

    Attributes:
        cause: In words.
        world: A, which takes the estimate's world vectors to the truth's.
        body: B, which takes the truth's body vectors to the estimate's.
        clock_offset: How late the estimate's stamps are, in seconds.
        remaining_deg: The RMS attitude error that the fit leaves.
    """

    cause: str
    inverted: bool
    reordered: bool
    world: Array
    body: Array
    clock_offset: float
    remaining_deg: float


def _corrected(estimate: SO3, roll: int, invert: bool) -> SO3:
    rolled = SO3._of(np.roll(estimate._numbers, roll, axis=-1), estimate.dtype)
    return rolled.inverse() if invert else rolled


def _moments(estimate: Array, truth: Array) -> Array:
    """The mean of truth[i, j] · estimate[k, l], from which every fit follows."""
    return (truth.reshape(-1, 9).T @ estimate.reshape(-1, 9) / len(truth)).reshape(3, 3, 3, 3)


def _misfit(moments: Array, a: Array, b: Array) -> Array:
    """In degrees: the RMS of 2 sin(θ/2), which is the RMS angle while that is small."""
    trace = np.einsum("ijkl,...ik,...lj->...", moments, a, b)
    return np.asarray(np.degrees(np.sqrt(np.maximum(3.0 - trace, 0.0))))


def _best_a(moments: Array, b: Array) -> Array:
    return nearest_rotations(np.einsum("ijkl,...lj->...ik", moments, b))


def _best_b(moments: Array, a: Array) -> Array:
    return nearest_rotations(np.einsum("ijkl,...ik->...lj", moments, a))


def _free_fit(moments: Array, rounds: int) -> tuple[Array, Array]:
    """A and B by turns. The start fits how the attitude varies, which is what tells them apart."""
    as_pairs = moments.transpose(0, 2, 3, 1).reshape(9, 9)
    start = np.linalg.svd(as_pairs)[2][0].reshape(3, 3)
    b = nearest_rotations(start * np.sign(np.linalg.det(start)))
    for _ in range(rounds):
        b = _best_b(moments, a := _best_a(moments, b))
    return a, b


def _fits(moments: Array, paths: Paths | None) -> list[tuple[float, Array, Array]]:
    """The best A and B with more and more freedom, each with its cost in plainness.

    A body that hardly turns, or about one axis, does not tell A from B. Then the positions do.
    """
    one, snapped = np.eye(3), _best_a(moments, _AXIS_TURNS)
    square = _misfit(moments, snapped, _AXIS_TURNS).argmin()
    world = _best_a(moments, one)
    is_strained = paths and paths.strain(world) > AS_GOOD and not paths.leave_open(world)
    fits = [
        (0.0, one, one),
        (1.2 if is_strained else 1.0, world, one),
        (1.1, one, _best_b(moments, one)),
        (2.1, snapped[square], _AXIS_TURNS[square]),
        (2.5, *_free_fit(moments, 10)),
    ]
    if paths and paths.leave_open(given := paths.undoing):  # Their frames may be one as they came.
        fits.append((0.1, given, one))
        if paths.strain(given) - 1.0 < AS_GOOD * (paths.strain(world) - 1.0):
            fits.append((0.9, given, _best_b(moments, given)))
    return fits


def _speeds(time: Array, attitude: SO3) -> tuple[Array, Array]:
    every = max(1, round(0.25 / (longest_step(time) or 1.0)), len(time) // 20_000)
    time, attitude = time[::every], attitude[::every]
    steps = np.diff(time)
    speeds = attitude[:-1].angle_to(attitude[1:]) / np.where(steps > 0.0, steps, np.inf)
    return time[:-1] + steps / 2.0, speeds


def diagnose(
    time: Array, estimate: SO3, truth_time: Array, truth: SO3, clocked: bool, paths: Paths | None
) -> Diagnosis | None:
    """The times share an epoch. Unless they are `clocked`, no offset is sought.

    Attitudes alone cannot tell a slip of order from an inversion between other axes. So a fit is
    preferred whose A also suits the paths.
    """
    rows = np.flatnonzero((time >= truth_time[0]) & (time <= truth_time[-1]))
    rows = rows[:: len(rows) // _MOST_POSES + 1] if len(rows) else np.arange(len(time))
    longest, matrices = longest_step(truth_time), estimate[rows].as_matrix()

    def truth_at(offset: float) -> tuple[Array, Any]:
        around = Bracket.of(truth_time, time[rows] - offset, longest)
        seen = around.covered if around.covered.any() else ~around.covered
        between = truth[around.before[seen]].interpolate(
            truth[around.after[seen]], around.fraction[seen]
        )
        return between.as_matrix(), seen

    def least_misfit(offset: float) -> float:
        # A slip of order is an inversion between fixed turns, so these two cover all slips.
        true, seen = truth_at(offset)
        both = (_moments(each[seen], true) for each in (matrices, matrices.mT))
        return min(float(_misfit(moments, *_free_fit(moments, 2))) for moments in both)

    offset = 0.0
    if clocked and len(rows) >= 10:
        on_time = least_misfit(0.0)
        guesses = [0.0, *likely_offsets(*_speeds(truth_time, truth), *_speeds(time, estimate))]
        misfit, late = refined(least_misfit, min(guesses, key=least_misfit), 0.05)
        offset = (
            late
            if misfit < min(0.85 * on_time, on_time - _LEAST_GAIN) and abs(late) >= 5e-4
            else 0.0
        )

    true, seen = truth_at(offset)
    tried = []
    for roll, invert in _SLIPS:
        moments = _moments(_corrected(estimate[rows[seen]], roll, invert).as_matrix(), true)
        for cost, a, b in _fits(moments, paths):
            cost += 0.8 * bool(roll) + 0.8 * invert - 2.0 * bool(paths and paths.suit(a))
            tried.append((cost, float(_misfit(moments, a, b)), roll, invert, a, b))
    enough = AS_CLOSE * min(each[1] for each in tried) + 0.05
    _, misfit, roll, invert, a, b = min((e for e in tried if e[1] <= enough), key=lambda e: e[:2])
    causes = [_ORDERS[roll], "it is inverted: world to body, or the other product" * invert]
    causes += causes_of(
        _corrected(estimate[rows[seen]], roll, invert).as_matrix(), true, a, b, paths
    )
    if offset:
        causes.append(f"clock {abs(offset) * 1e3:.0f} ms {'late' if offset > 0.0 else 'early'}")
    cause = "; ".join(filter(None, causes))
    explained = misfit < 0.5 * tried[0][1] or (offset and misfit < ORDINARY_DEGREES)
    if not (cause and explained and misfit < 30.0):
        if misfit < ORDINARY_DEGREES:
            return None
        cause = "no change of axes, order, direction or clock explains most of the error"
    return Diagnosis(cause, invert, bool(roll), a, b, offset, misfit)
