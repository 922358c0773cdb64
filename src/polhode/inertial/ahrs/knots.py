"""The estimate at the end of each block: filtered, or smoothed by a pass backward."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from polhode.algebra.blocks import Matrix
from polhode.algebra.covariance import Symmetric
from polhode.algebra.elementary import greatest
from polhode.algebra.quaternion import Quat
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3
from polhode.estimation import kalman
from polhode.estimation.kalman import Row, Update, Vector
from polhode.inertial.ahrs import forward, model
from polhode.inertial.ahrs.blocks import IDENTITY, SampleSums
from polhode.inertial.ahrs.forward import Filter
from polhode.inertial.ahrs.model import Sensing, Slopes, part
from polhode.inertial.ahrs.tuning import Tuning
from polhode.jit import Table, leaves, select, value
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan


@value
class Knot:
    attitude: Quat  # In the filter's frame.
    bias: Vec3
    field_x: float
    field_y: float
    variance: Vec3  # Of the attitude: about x and y, and about z from the field if one is known.
    free_variance: float  # About z from the filter's frame.
    evidence: float
    wary: float
    field_kept: float
    restarted: float
    contested: float  # The heading's variance from a rival field that may be the Earth's.


@dataclass(frozen=True)
class Knots:
    """A `Knot` for each block, as arrays."""

    wxyz: Array
    bias: Array
    field: Array
    variance: Array
    free_variance: Array
    evidence: Array
    disturbed: NDArray[np.bool_]
    new_field: NDArray[np.bool_]
    restarted: NDArray[np.bool_]
    contested: Array

    @staticmethod
    def of(rows: Array) -> "Knots":
        free, evidence, wary, field_kept, restarted, contested = rows[:, 12:].T
        vectors = rows[:, :4], rows[:, 4:7], rows[:, 7:9], rows[:, 9:12]
        flags = wary > 0, field_kept == 0, restarted > 0
        return Knots(*vectors, free, evidence, *flags, contested)


@value
class _Record:
    """What the smoother needs of a step."""

    knot: Knot
    covariance: tuple[Vector, ...]  # The rows of the reported states.
    turn: Quat
    slopes: Slopes
    updates: tuple[Update, ...]


@value
class _Adjoint:
    pull: Vector  # λ, where the smoothed error is P λ.
    firmness: Symmetric  # Λ, where the smoothed covariance is P − P Λ P.
    knot: Knot
    before: Quat  # The attitude at the start of the block.
    settling: float  # 1 where the block before is linked to this one by the gyro alone.


_TIMING = 1e-3  # s by which a sample may be early or late.
_BLANK = Knot(IDENTITY, ZERO, 0.0, 0.0, ZERO, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


def _axes(field_x: float, field_y: float, evidence: float) -> list[Row]:
    """The errors whose variances a knot holds, as rows that multiply the reported states."""
    scale = select(evidence < 0.0, 0.0, 1.0 / (field_x * field_x + field_y * field_y + 1e-9))
    rows: list[Row] = [[0] * model.REPORTED for _ in range(4)]
    for row, axis in zip(rows, (0, 1, 2, 2), strict=True):
        row[model.ANGLE + axis] = 1.0
    rows[2][model.FIELD : model.FIELD + 2] = field_y * scale, -field_x * scale
    return rows


def _knot(_given: object, now: Filter, _: float) -> Knot:
    field, trust = part(now.state, model.FIELD), now.trust
    rest: Row = [0] * (model.SIZE - model.REPORTED)
    x, y, z, free = (
        kalman.variance_along(now.covariance, row + rest) + _TIMING**2 * now.gap.spin
        for row in _axes(field.x, field.y, trust.evidence)
    )
    return Knot(
        now.attitude, part(now.state, model.BIAS), field.x, field.y, Vec3(x, y, z), free,
        trust.evidence, trust.wary, now.slopes.field_kept, now.restarted, trust.contested(field),
    )  # fmt: skip


def _record(given: object, now: Filter, _: float) -> _Record:
    rows = tuple(map(tuple, now.covariance.matrix().rows[: model.REPORTED]))
    return _Record(_knot(given, now, 0.0), rows, now.turn, now.slopes, now.updates)


def _back(given: tuple[Table[_Record], float, Sensing], later: _Adjoint, number: float) -> _Adjoint:
    record = given[0][given[1] - number]
    old, p, pull, firmness = record.knot, Matrix(record.covariance), later.pull, later.firmness
    error = p.times(pull)
    shared = (Matrix(_axes(old.field_x, old.field_y, old.evidence)) @ p).rows
    x, y, z, free = (
        greatest(variance - kalman.variance_along(firmness, list(row)), 0.0)
        for variance, row in zip((*old.variance, old.free_variance), shared, strict=True)
    )
    knot = Knot(
        ROTATIONS.exp_map(part(error, model.ANGLE)) @ old.attitude,
        old.bias + part(error, model.BIAS),
        old.field_x + error[model.FIELD], old.field_y + error[model.FIELD + 1],
        Vec3(x, y, z), free, old.evidence, old.wary, old.field_kept, old.restarted, 0.0,
    )  # fmt: skip
    carried = replace(later.knot, attitude=later.before, evidence=-1.0, restarted=old.restarted)
    knot = select(later.settling > 0.0, carried, knot)
    # The forward pass turned by the bias that it knew then.
    missed = ROTATIONS.exp_map((knot.bias - old.bias) * record.slopes.duration)
    settling = (1.0 - record.slopes.motion_kept) * (1.0 - old.restarted)

    rows = model.measurement_rows(record.slopes, given[2])
    for h, update in reversed([*zip(rows, record.updates, strict=False)]):
        pull, firmness = kalman.adjoint_before(pull, firmness, h, update)
    f = kalman.transposed(model.transition(record.slopes), model.SIZE)
    pull, firmness = kalman.transformed(f, pull), kalman.propagated(f, firmness, {})
    before = knot.attitude @ record.turn.conjugate() @ missed
    return _Adjoint(*kalman.without(model.unused(given[2]), pull, firmness), knot, before, settling)


def _smoothed_knot(_given: object, now: _Adjoint, _: float) -> Knot:
    return now.knot


@cache
def _scans(tuning: Tuning) -> tuple[Scan, Scan, Table[_Record]]:
    start = forward.initial(tuning)
    like = _Record(_BLANK, (start.state,) * model.REPORTED, IDENTITY, start.slopes, start.updates)
    nothing = Symmetric((0.0,) * len(start.covariance.lower))
    end = _Adjoint(start.state, nothing, _BLANK, IDENTITY, 0.0)
    knot, record = [len(leaves(_BLANK))], [len(leaves(like))]
    return (
        Scan(forward.step, start, {_knot: knot, _record: record}, compiled=True),
        Scan(_back, end, {_smoothed_knot: knot}, compiled=True),
        Table.empty(like),
    )


def estimated(tuning: Tuning, blocks: Table[SampleSums], sensing: Sensing, causal: bool) -> Knots:
    (ahead, back, records), after = _scans(tuning), np.arange(1, len(blocks) + 1)
    (rows,) = ahead.rows((tuning, blocks, sensing), after, _knot if causal else _record)[0]
    if causal:
        return Knots.of(rows)
    given = records.holding(rows), len(blocks) - 1.0, sensing
    return Knots.of(back.rows(given, after)[0][0, ::-1])
