"""Minimises under constraints, from starts so poor that the slopes there may mean nothing."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from polhode.jit.elementwise import Array
from polhode.jit.threads import Progress

ROUNDS = 12
_REACH = math.log(4.0)  # Of a round, in each coordinate.
_ITERATIONS, _WORTH_A_ROUND = 12, 0.005
_PRICE = 20.0  # Of a constraint, in units of the cost.
_CLEARANCE = 0.005  # Aimed at inside each constraint, since iterates near it from outside.


class Trial(NamedTuple):
    x: Array
    lost: int  # Runs that crashed or diverged.
    cost: float  # Of order one, such as a logarithm.
    spare: Array  # Of each constraint, which is met at zero and above.

    @property
    def rank(self) -> tuple[int, float, float]:
        return self.lost, 0.0 - float(self.spare.min(initial=0.0)), self.cost

    def is_well_ahead_of(self, other: "Trial") -> bool:
        lost, short, cost = other.rank
        return self.rank < (lost, short, cost - _WORTH_A_ROUND) and (
            self.rank[:2] == (lost, 0.0) or self.rank[:2] < (lost, short * (1.0 - _WORTH_A_ROUND))
        )


class Problem(Protocol):
    def trial(self, x: Array) -> Trial: ...

    def slopes(self, x: Array) -> Array:
        """A row for the cost, and one for each constraint."""

    def review(self, x: Array) -> bool:
        """Whether it has found constraints there that it had overlooked, and now heeds."""


def descend(
    problem: Problem,
    starts: Sequence[Array],
    limits: tuple[Array, Array],
    groups: Sequence[Sequence[int]],
    progress: Progress,
) -> Trial:
    """From the best start, by rounds of SLSQP in a box (Kraft, DFVLR-FB 88-28, 1988).

    Where a round gains nothing, the variables are tried at the edges of the box or beyond, alone
    and in their `groups`. That leaves an oscillation, in which slopes are chaos.
    """
    problem.review(starts[-1])
    best = min(map(problem.trial, starts), key=lambda each: each.rank)
    for done in range(ROUNDS):
        progress(done / ROUNDS)
        found = _round(problem, best, limits)
        if not found.is_well_ahead_of(best):
            found = _polled(problem, found, limits, groups)
        is_going = found.is_well_ahead_of(best) | problem.review(found.x)
        best = min(map(problem.trial, starts := [found.x, *starts]), key=lambda each: each.rank)
        if not is_going:
            break
    return best


def _round(problem: Problem, start: Trial, limits: tuple[Array, Array]) -> Trial:
    """A last variable pays for what the constraints lack, so that there is always a step."""
    from scipy.optimize import Bounds, minimize

    tried = [start]
    box = np.maximum(limits[0], start.x - _REACH), np.minimum(limits[1], start.x + _REACH)

    def trial(point: Array) -> Trial:
        tried.append(problem.trial(point[:-1].clip(*box)))
        return tried[-1]

    def slopes(point: Array) -> Any:
        return np.c_[problem.slopes(point[:-1].clip(*box)), np.full(1 + len(start.spare), 1.0)]

    constraints = {
        "type": "ineq",
        "fun": lambda point: _PRICE * (trial(point).spare - _CLEARANCE) + point[-1],
        "jac": lambda point: slopes(point)[1:] * np.r_[np.full(len(start.x), _PRICE), 1.0],
    }
    minimize(
        lambda point: trial(point).cost + point[-1],
        np.r_[start.x, _PRICE * start.rank[1]],
        jac=lambda point: slopes(point)[0],
        method="SLSQP",
        bounds=Bounds(np.r_[box[0], 0.0], np.r_[box[1], np.inf]),
        constraints=[constraints] * bool(len(start.spare)),
        options={"maxiter": _ITERATIONS, "ftol": 1e-4},
    )
    return min(tried, key=lambda each: each.rank)


def _polled(
    problem: Problem, start: Trial, limits: tuple[Array, Array], groups: Sequence[Sequence[int]]
) -> Trial:
    every = range(len(start.x))
    ways = dict.fromkeys([tuple(every), *map(tuple, groups), *((at,) for at in every)])
    sizes = (-1, 1) if start.rank[:2] == (0, 0.0) else (-3, -2, -1, 1, 2)
    steps = (size * _REACH * np.isin(every, way) for way in ways for size in sizes)
    trials = (problem.trial((start.x + step).clip(*limits)) for step in steps)
    return min(start, *trials, key=lambda each: each.rank)
