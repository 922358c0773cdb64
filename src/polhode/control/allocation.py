"""Control allocation within limits, as bounded least squares solved by an active set.

The method is that of Härkegård, "Efficient active set algorithms for solving constrained least
squares problems in aircraft control allocation", CDC 2002. Each subproblem is solved for its
multipliers, so its size is that of the demand, however many actuators there are.
"""

import functools
from collections.abc import Sequence

from polhode.algebra.blocks import Matrix, diagonal
from polhode.algebra.covariance import cholesky, solved
from polhode.algebra.elementary import clip, greatest, least
from polhode.jit import branches, repeat, select, value
from polhode.physics.effector import Numbers

_NEGLIGIBLE = 1e-6  # Of an input whose range is about 1.


@value
class _Search:
    inputs: Numbers  # Always within the limits.
    free: Numbers  # 0 for an input that is held at a limit, or else 1.
    tries_left: float


@value
class Allocation:
    """The u within `low` and `high` that minimises |u|² + Σ (B u − demand)ₖ² / slackₖ."""

    effects: tuple[Numbers, ...]  # The columns of B.
    slack: Numbers
    demand: Numbers
    low: Numbers
    high: Numbers

    def solution(self) -> Numbers:
        free = tuple(select(a < b, 1.0, 0.0) for a, b in zip(self.low, self.high, strict=True))
        middle = tuple(0.5 * (a + b) for a, b in zip(self.low, self.high, strict=True))
        start = _Search(middle, free, float(tries := 4 * len(free)))
        return repeat(lambda search: search.tries_left > 0.0, self._improved, start, tries).inputs

    def _unlimited(self, search: _Search) -> Numbers:
        """Bᵀλ: the best free inputs with the others held, and where those others would go."""
        effects = Matrix(self.effects)
        moving = Matrix(
            [[e * f for e in b] for b, f in zip(self.effects, search.free, strict=True)]
        )
        held = [u * (1.0 - f) for u, f in zip(search.inputs, search.free, strict=True)]
        rest = [a - b for a, b in zip(self.demand, effects.T.times(held), strict=True)]
        factor = cholesky(moving.T @ effects + diagonal(self.slack))
        return Matrix([solved(factor, b) for b in self.effects]).times(solved(factor, rest))

    @branches
    def _improved(self, search: _Search) -> _Search:
        """Move until a limit is met, and hold that input. If none is met, free the worst held."""
        inputs, free, best = search.inputs, search.free, self._unlimited(search)
        allowed = tuple(map(clip, best, self.low, self.high))
        reach = [
            select((f > 0.0) & (a != b), (a - u) / select(b == u, 1.0, b - u), 1.0)
            for u, f, a, b in zip(inputs, free, allowed, best, strict=True)
        ]
        if (step := functools.reduce(least, reach)) < 1.0:
            inputs = tuple(
                select(r == step, a, u + f * step * (b - u))
                for u, f, a, b, r in zip(inputs, free, allowed, best, reach, strict=True)
            )
            free = tuple(select(r == step, 0.0, f) for f, r in zip(free, reach, strict=True))
            return _Search(inputs, free, search.tries_left - 1.0)
        inputs = _where(free, allowed, inputs)
        strain = [
            select(abs(a - u) > _NEGLIGIBLE, abs(b - u), 0.0)
            for u, a, b in zip(inputs, allowed, best, strict=True)
        ]
        worst = functools.reduce(greatest, strain)
        free = tuple(select(s == worst, 1.0, f) for f, s in zip(free, strain, strict=True))
        return _Search(inputs, free, select(worst > 0.0, search.tries_left - 1.0, 0.0))


def _where(flags: Sequence[float], chosen: Numbers, others: Numbers) -> Numbers:
    return tuple(select(f > 0.0, a, b) for f, a, b in zip(flags, chosen, others, strict=True))
