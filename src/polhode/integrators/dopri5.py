"""Dormand and Prince's adaptive pair of orders 5 and 4, with Shampine's dense output.

Hairer, Nørsett and Wanner, "Solving ordinary differential equations I", sections II.4 to II.6. Its
steps are its own: it runs ahead of the time that is asked for, and interpolates back.

A long step can pass over a pulse that none of its stages falls in. So where there may be one, the
dense output's slope is held against the true derivative at each time that is asked for,
and a step that fails is taken again, shorter.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.elementary import clip, floor, greatest, least
from polhode.algebra.exponential import exp, log_of_normal
from polhode.integrators.system import Derivative, Integrator, M, Problem, renormalized
from polhode.jit import branches, exact, leaves, repeat, rough, select, value
from polhode.jit.tangents import frozen

MAX_ATTEMPTS = 10**6  # In one call.
DEFECT = 100.0  # Tolerances. A sound step's dense output is off in its slope by up to about ten.
_INSIDE = 1e-10  # Of a step. Its ends are sampled so far in, since a tangent jumps at a corner.
_GRIDS = (0.125, 0.25, 0.5, 1.0, 2.0)  # In seconds.

STAGES = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0.0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
NODES = (1 / 5, 3 / 10, 4 / 5, 8 / 9, 1.0, 1.0)
ERROR = (71 / 57600, 0.0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
DENSE = (
    -12715105075 / 11282082432, 0.0, 87487479700 / 32700410799, -10690763975 / 1880347072,
    701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423,
)  # fmt: skip


@value
class Solver:
    """Its last accepted step."""

    end: float
    length: float
    proposal: float  # For the next length.
    reached: Any
    dense: tuple[Any, ...]

    @branches
    def at(self, t: float) -> Any:
        if self.end <= t + _rounding(t):
            return self.reached
        back = (self.end - t) / self.length
        on, (start, change, first, second, third) = 1.0 - back, self.dense
        return renormalized(start + (change + (first + (second + third * back) * on) * back) * on)

    def change_at(self, t: float) -> Any:
        """The dense output's derivative, times the step's length."""
        back = (self.end - t) / self.length
        on, (_, change, first, second, third) = 1.0 - back, self.dense
        bowed = second * (on * (3.0 * back - 1.0)) + third * (2.0 * on * back * (back - on))
        return change + first * (back - on) + bowed


def _rounding(t: float) -> float:
    return 8.0 * sys.float_info.epsilon * abs(t)


def _weighted(weights: Sequence[float], slopes: Sequence[M], length: float) -> M:
    return total([k * (w * length) for w, k in zip(weights, slopes, strict=True) if w])


@value
class Dopri5(Integrator):
    rtol: float
    atol: float
    max_step: float
    defect: float | None  # The most that is allowed, in tolerances, where it is looked for.

    ORDER = 5
    ADAPTIVE = True

    @classmethod
    def of(cls, problem: Problem) -> "Dopri5":
        defect = DEFECT if problem.has_pulses else None
        kind = LockstepDopri5 if problem.is_large else cls
        return kind(problem.rtol, problem.atol, problem.max_step, defect)

    def for_derivatives(self, step: float) -> "Dopri5":
        """Its error control is blind to the tangents, and at an equilibrium sees no error."""
        return replace(self, max_step=least(self.max_step, step))

    def carried(self, now: Any) -> Solver:
        return Solver(-math.inf, 1.0, 0.0, now, (now,) * 5)

    def advance(
        self, derivative: Derivative[M], t: float, now: M, dt: float, carried: Any, horizon: float
    ) -> tuple[M, Any]:
        """If the step size collapses, the state is NaN. In float32 only the slopes are rounded."""
        target, slack, now = t + dt, _rounding(t + dt), exact(now)
        outdated = (carried.end <= t + slack) | (carried.end > horizon + slack)
        proposal = select(carried.proposal > 0.0, carried.proposal, 1e-3)
        carried = select(outdated, replace(carried, end=t, reached=now), carried)

        def behind(trial: tuple[Solver, float]) -> bool:
            solver, attempts = trial
            return (
                (solver.end < target - slack)
                & (solver.proposal > slack)
                & (attempts < self._most_attempts(dt))
            )

        def caught_up(solver: Solver, until: float) -> Solver:
            def attempt(trial: tuple[Solver, float]) -> tuple[Solver, float]:
                return self._attempt(derivative, trial[0], until), trial[1] + 1.0

            return repeat(behind, attempt, (solver, 0.0))[0]

        def tried(trial: tuple[Solver, float, float]) -> tuple[Solver, float, float]:
            solver = caught_up(*trial[:2])
            if self._has_passed_over(derivative, solver, t, target):
                return replace(solver, end=t, reached=now, proposal=dt), target, 1.0
            return solver, target, 0.0

        solver = replace(carried, proposal=proposal)
        if self.defect is None:
            solver = caught_up(solver, horizon)
        else:
            solver = repeat(lambda trial: trial[2] > 0.0, tried, (solver, horizon, 1.0))[0]
        return solver.at(target) * select(solver.end >= target - slack, 1.0, math.nan), solver

    @branches
    def _has_passed_over(
        self, derivative: Derivative[M], solver: Solver, t: float, target: float
    ) -> bool:
        """A step that is no longer than the time from `t` to `target` has not."""
        if (solver.length <= 1.5 * (target - t)) | (solver.end < target) | (target <= t):
            return False
        here = solver.at(target)
        defect = derivative(target, rough(here)) * solver.length + solver.change_at(target) * -1.0
        assert self.defect is not None
        return self._squared(defect, here, here) > self.defect * self.defect

    def _squared(self, error: M, start: M, end: M) -> float:
        """The mean square of an error, in tolerances."""
        ratios = [
            each / (self.atol + self.rtol * greatest(abs(a), abs(b)))
            for each, a, b in zip(*map(leaves, (error, start, end)), strict=True)
        ]
        mean: float = total([ratio * ratio for ratio in ratios]) / len(ratios)
        return mean

    def _most_attempts(self, dt: float) -> float:
        return MAX_ATTEMPTS

    def _end(self, t: float, wanted: float, horizon: float) -> float:
        return select(t + 1.01 * wanted >= horizon, horizon, t + wanted)

    def _slopes(self, derivative: Derivative[M], t: float, start: M, length: float) -> Sequence[M]:
        slopes = [derivative(t, start)]
        for node, weights in zip(NODES, STAGES, strict=True):
            slopes.append(derivative(t + node * length, start + _weighted(weights, slopes, length)))
        return slopes

    def _attempt(self, derivative: Derivative[M], solver: Solver, horizon: float) -> Solver:
        t, start = solver.end, solver.reached
        wanted = least(solver.proposal, self.max_step)
        end = self._end(t, wanted, horizon)
        slopes = self._slopes(derivative, t, rough(start), length := end - t)
        reached = start + exact(change := _weighted(STAGES[-1], slopes[:-1], length))

        squared = self._squared(_weighted(ERROR, slopes, length), start, reached)
        squared = select(squared < 1e20, greatest(squared, 1e-20), 1e20)  # NaN is a large error.
        growth = exact(clip(0.9 * exp(-0.1 * log_of_normal(squared)), 0.2, 10.0))
        proposal = frozen(length * growth)  # The choice of steps is no part of the motion.

        first = slopes[0] * length + change * -1.0
        second = change + (slopes[-1] * length + first) * -1.0
        dense = (start, *exact((change, first, second, _weighted(DENSE, slopes, length))))
        # A step that the horizon cut short says nothing against a longer one.
        onward = select(end == horizon, greatest(proposal, wanted), proposal)
        accepted = Solver(end, length, onward, renormalized(reached), dense)
        return select(squared <= 1.0, accepted, replace(solver, proposal=proposal))


@value
class LockstepDopri5(Dopri5):
    """For a derivative of some thousand operations, which lanes must take together or dearly."""

    corner_after: Callable[[float], float] | None = None

    GLIDES = True

    def minding(self, corner_after: Callable[[float], float]) -> "LockstepDopri5":
        return replace(self, corner_after=corner_after)

    def _most_attempts(self, dt: float) -> float:
        """Steps that stay under 20 µs are those of a wrong unit, and would take hours."""
        return 2000.0 + 5e4 * dt

    def _end(self, t: float, wanted: float, horizon: float) -> float:
        """A long step ends on a multiple of a power of two, where other lanes' steps end too.

        None goes round a corner, where the estimate of its error would be far too small.
        """
        grid = _GRIDS[0]
        for coarser in _GRIDS[1:]:
            grid = select(wanted >= coarser, coarser, grid)
        end = select(wanted >= _GRIDS[0], floor((t + wanted) / grid) * grid, t + wanted)
        end = select(t + 1.01 * wanted >= horizon, horizon, end)
        return least(end, frozen(self.corner_after(t))) if self.corner_after else end

    def _slopes(self, derivative: Derivative[M], t: float, start: M, length: float) -> Sequence[M]:
        """In a loop, which runs as quickly as seven copies and compiles in a third of the time."""
        rows = [(0.0,) * (len(STAGES) - len(row)) + row for row in ((), *STAGES)]
        nodes = [min(node, 1.0 - _INSIDE) for node in NODES]

        def staged(so_far: tuple[float, tuple[M, ...]]) -> tuple[float, tuple[M, ...]]:
            (stage, (_, *latest)), node, weights = so_far, _INSIDE, rows[0]
            for number, each in enumerate(zip(nodes, rows[1:], strict=True), 1):
                node, weights = select(stage == number, each, (node, weights))
            change = total([k * (w * length) for w, k in zip(weights, latest, strict=True)])
            return stage + 1.0, (*latest, derivative(t + node * length, start + change))

        none_yet = 0.0, (start * 0.0,) * len(rows)
        return repeat(lambda so_far: so_far[0] < len(rows), staged, none_yet)[1]

    def restarted(self, now: Any, carried: Any) -> Solver:
        """Most events change little, and each lane meets them at a time of its own."""
        return replace(self.carried(now), proposal=carried.proposal)

    def foreseen(self, target: float, carried: Any, horizon: float) -> tuple[bool, Any]:
        slack = _rounding(target)
        is_known = (carried.end >= target - slack) & (carried.end <= horizon + slack)
        return is_known & (self.defect is None), carried.at(target)
