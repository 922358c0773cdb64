"""The knot at the end of each block: filtered, or smoothed by a pass backward."""

from functools import cache

import numpy as np

from polhode.algebra.covariance import Symmetric
from polhode.estimation.attitude import filter, smoother
from polhode.estimation.attitude.filter import Filter
from polhode.estimation.attitude.knot import BLANK, Knot
from polhode.estimation.attitude.model import Sensing
from polhode.estimation.attitude.smoother import Adjoint, ForwardRecord
from polhode.estimation.attitude.sums import IDENTITY, SampleSums
from polhode.estimation.attitude.tuning import TUNING, Tuning
from polhode.jit import Table, leaves
from polhode.jit.loops import Scan

_KNOTS = Table.empty(BLANK)


def _ahead(given: tuple[Tuning, Table[SampleSums], Sensing], old: Filter, number: float) -> Filter:
    tuning, blocks, sensing = given
    return filter.step(tuning, old, blocks[number], sensing)


def _back(
    given: tuple[Table[ForwardRecord], float, Sensing], later: Adjoint, number: float
) -> Adjoint:
    records, last, sensing = given
    return smoother.step_back(later, records[last - number], sensing)


def _knot(_given: object, now: Filter | Adjoint, _: float) -> Knot:
    return now.knot


def _record(_given: object, now: Filter, _: float) -> ForwardRecord:
    return smoother.recorded(now)


@cache
def _forward() -> Scan:
    start = filter.initial(TUNING)
    knot, record = [len(leaves(BLANK))], [len(leaves(smoother.recorded(start)))]
    return Scan(_ahead, start, {_knot: knot, _record: record}, compiled=True)


@cache
def _backward() -> tuple[Scan, Table[ForwardRecord]]:
    start = filter.initial(TUNING)
    nothing = Symmetric((0.0,) * len(start.covariance.lower))
    end = Adjoint(start.state, nothing, BLANK, IDENTITY, 0.0)
    scan = Scan(_back, end, {_knot: [len(leaves(BLANK))]}, compiled=True)
    return scan, Table.empty(smoother.recorded(start))


def estimated(blocks: Table[SampleSums], sensing: Sensing, causal: bool) -> Table[Knot]:
    after = np.arange(1, len(blocks) + 1)
    (rows,) = _forward().rows((TUNING, blocks, sensing), after, _knot if causal else _record)[0]
    if causal:
        return _KNOTS.holding(rows)
    scan, records = _backward()
    given = records.holding(rows), len(blocks) - 1.0, sensing
    return _KNOTS.holding(scan.rows(given, after)[0][0, ::-1])
