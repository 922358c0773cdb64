"""The smoothest polynomials through waypoints within limits of speed and acceleration, for one run.

It is the quadratic programme of Mellinger and Kumar, "Minimum snap trajectory generation and
control for quadrotors", ICRA 2011, on each leg's Bernstein coefficients. The limits are imposed at
some instants, and then also wherever the solution still exceeds them.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from polhode.conic import Affine, minimised
from polhode.control.each_run import Unplannable
from polhode.jit.elementwise import Array

_FINE = np.linspace(0.0, 1.0, 513)  # Of a leg: where its peaks are looked for.
_FIRST_EVERY = 64
_OVER = 1e-6  # The share by which a limit may be exceeded there.
_MOST_ROUNDS = 40
_FACTORS = 2.0, 4.0, 8.0, 1.0, 16.0  # On the first estimate of the times, tried in turn.
_SPARE = 1.08  # On the least times, at which the path would be rough.


class Shape(NamedTuple):
    degree: int
    minimized: int  # The order of the derivative whose square's integral is least.
    continuity: int  # The highest that is continuous, and is zero at the end.

    def freedom(self, legs: int) -> int:
        """How many coefficients are left over, on each axis."""
        return legs * (self.degree - 1) - (legs + 1) * self.continuity


class Limit(NamedTuple):
    """On the length of a derivative, over some of the axes."""

    order: int
    axes: slice
    most: float


@functools.cache
def _to_powers(degree: int) -> Array:
    """From Bernstein coefficients to those of the powers of a time from 0 to 1."""
    orders, comb = range(degree + 1), math.comb
    rows = [[comb(degree, n) * comb(n, k) * (-1) ** (n + k) for k in orders] for n in orders]
    return np.array(rows, float)


def _basis(degree: int, order: int, shares: Array) -> Array:
    """Takes a leg of unit duration's coefficients to that derivative, at these shares of it."""
    if order > degree:
        return np.zeros((len(shares), degree + 1))
    left = degree - order
    k, u = np.arange(left + 1), shares[:, None]
    lower = np.array([math.comb(left, each) for each in k]) * u**k * (1.0 - u) ** (left - k)
    return np.asarray(math.perm(degree, order) * lower @ np.diff(np.eye(degree + 1), order, 0))


class _Legs:
    """Coefficients are (legs × (degree + 1), axes), from the first point. The unit of time is the
    mean duration."""

    def __init__(self, shape: Shape, start: Array, points: Array, durations: Array) -> None:
        from scipy import sparse

        self._degree, self._unit = shape.degree, durations.mean()
        self._spans, count = durations / self._unit, len(durations)
        nodes, weights = np.polynomial.legendre.leggauss(shape.degree + 1)
        legs = np.arange(count)
        rows = self.at(shape.minimized, legs.repeat(len(nodes)), np.tile(0.5 + 0.5 * nodes, count))
        self._root = sparse.diags_array(np.sqrt(np.outer(self._spans, weights).ravel())) @ rows

        places, orders = np.vstack([start[:1], points]) - start[0], range(1, shape.continuity + 1)
        heads, tails = ([self.at(n, legs, np.full(count, u)) for n in (0, *orders)] for u in (0, 1))
        conditions, values = [heads[0], tails[0]], [places[:-1], places[1:]]
        for order in orders:
            conditions += [
                heads[order][:1],
                tails[order][:-1] - heads[order][1:],
                tails[order][-1:],
            ]
            given = start[order] if order < len(start) else 0.0 * start[0]
            values += [given[None] * self._unit**order, np.zeros((count, start.shape[1]))]
        matrix = sparse.vstack(conditions, "csr")
        scale = 1.0 / abs(matrix).max(axis=1).toarray().ravel()
        self._conditions = sparse.diags_array(scale) @ matrix
        self._values = scale[:, None] * np.vstack(values)

    def at(self, order: int, legs: Any, shares: Array) -> Any:
        """The matrix that gives a derivative at a share of each of these legs."""
        from scipy import sparse

        size = self._degree + 1
        entries = _basis(self._degree, order, shares) / self._spans[legs, None] ** order
        columns = (size * legs[:, None] + np.arange(size)).ravel()
        starts, shape = size * np.arange(len(legs) + 1), (len(legs), size * len(self._spans))
        return sparse.csr_array((entries.ravel(), columns, starts), shape)

    def smoothest(self) -> Array:
        """With no limits. The least squares are solved without squaring their matrix."""
        from scipy import sparse
        from scipy.sparse.linalg import spsolve

        root, held = self._root / abs(self._root).max(), self._conditions
        system = [
            [None, root.T, held.T],
            [root, -1e-6 * sparse.eye_array(root.shape[0]), None],
            [held, None, None],
        ]
        right = np.vstack([np.zeros((sum(root.shape), self._values.shape[1])), self._values])
        solved = spsolve(sparse.block_array(system, format="csc"), right)
        return np.reshape(solved, (len(right), -1))[: root.shape[1]]

    def usage(self, coefficients: Array, limit: Limit) -> Array:
        """(legs, fine): the share of a limit that is used."""
        own = coefficients[:, limit.axes].reshape(len(self._spans), self._degree + 1, -1)
        lengths = np.linalg.norm(_basis(self._degree, limit.order, _FINE) @ own, axis=-1)
        return np.asarray(lengths / (self._unit * self._spans[:, None]) ** limit.order / limit.most)

    def within(self, free: Array, limits: list[Limit]) -> Array | None:
        """The smoothest coefficients within the limits, from those that are so without them."""
        from scipy import sparse

        axes, found = sparse.eye_array(free.shape[1], format="csr"), free
        imposed = np.zeros((len(limits), len(self._spans), len(_FINE)), bool)
        root = self._root / (np.linalg.norm(self._root @ free) or 1.0)
        hessian, held = sparse.kron(axes, root.T @ root), sparse.kron(axes, self._conditions)
        for _ in range(_MOST_ROUNDS):
            used = np.array([self.usage(found, each) for each in limits]).reshape(imposed.shape)
            padded = np.pad(used, ((0, 0), (0, 0), (1, 1)))
            peaks = (used > 1.0 + _OVER) & (used >= padded[..., :-2]) & (used >= padded[..., 2:])
            if not (peaks & ~imposed).any():
                return found
            imposed |= peaks
            imposed[..., ::_FIRST_EVERY] |= peaks.any(axis=-1, keepdims=True)
            cones = []
            for limit, flags in zip(limits, imposed, strict=True):
                legs, instants = np.nonzero(flags)
                most = limit.most * self._unit**limit.order
                rows = self.at(limit.order, legs, _FINE[instants]) / most
                own = range(free.shape[1])[limit.axes]
                parts = [Affine(sparse.kron(axes[[n]], rows), rows @ free[:, n]) for n in own]
                cones += [[Affine(0.0 * parts[0].matrix, 1.0), *parts]] * bool(len(legs))
            # The free optimum has no slope along the conditions, so a change costs only its square.
            change = minimised(hessian, np.zeros(free.size), zero=[Affine(held, 0.0)], cones=cones)
            if change is None:
                break
            found = free + change.reshape(free.shape[::-1]).T
        return None

    def powers(self, coefficients: Array, start: Array) -> Array:
        """(legs, degree + 1, axes): of the time in seconds since each leg began."""
        legs = coefficients.reshape(len(self._spans), self._degree + 1, -1)
        seconds = (self._unit * self._spans[:, None]) ** np.arange(self._degree + 1)
        found: Array = _to_powers(self._degree) @ (legs - legs[:, :1]) / seconds[..., None]
        found[:, 0] = legs[:, 0] + start[0]
        return found


def through(shape: Shape, limits: list[Limit], start: Array, points: Array, times: Array) -> Array:
    """The powers' coefficients for each leg. `start` has the first point and its derivatives."""
    free = (legs := _Legs(shape, start, points, times)).smoothest()
    if (found := legs.within(free, limits)) is not None:
        return legs.powers(found, start)
    needed = np.max([legs.usage(free, x).max(axis=1) ** (1.0 / x.order) for x in limits], axis=0)
    worst = int(needed.argmax())
    raise Unplannable(
        f"no path within the limits passes these points in {times.sum():.4g} s. The leg to point "
        f"{worst + 1} is the hardest.\nRaise the limits, give it more time, "
        "or leave out its times so that they follow from the limits."
    )


def is_slack(shape: Shape, limits: list[Limit], start: Array, points: Array, times: Array) -> bool:
    free = (legs := _Legs(shape, start, points, times)).smoothest()
    return all(legs.usage(free, each).max() <= 1.0 for each in limits)


def allotted(shape: Shape, limits: list[Limit], start: Array, points: Array) -> Array:
    """Durations in the ratios of stopping at each point, a little over the least that will do."""
    moves, times = np.diff(np.vstack([start[:1], points]), axis=0), np.zeros(len(points))
    for limit in limits:
        far = np.linalg.norm(moves[:, limit.axes], axis=1)
        most = {each.order: each.most for each in limits if each.axes == limit.axes}
        speed = np.minimum(most.get(1, np.inf), np.sqrt(far * most[2]) if 2 in most else np.inf)
        times = np.maximum(times, far / np.maximum(speed, 1e-300) + speed / most.get(2, np.inf))

    def will_do(factor: float) -> bool:
        legs = _Legs(shape, start, points, factor * times)
        return legs.within(legs.smoothest(), limits) is not None

    if (enough := next(filter(will_do, _FACTORS), None)) is None:
        raise Unplannable(
            "no path is within the limits, however long it takes.\nRaise them above the motion at "
            "its start, or raise degree."
        )
    short = enough / 4.0
    while enough > _SPARE**0.5 * short:
        middle = math.sqrt(short * enough)
        short, enough = (short, middle) if will_do(middle) else (middle, enough)
    return times * enough * (_SPARE if will_do(_SPARE * enough) else 1.0)
