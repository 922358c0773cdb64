"""The estimate at the end of each block: filtered, or smoothed by a pass backward."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polhode.algebra.blocks import Matrix
from polhode.algebra.covariance import Symmetric
from polhode.algebra.elementary import greatest
from polhode.algebra.quaternion import Quat
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3
from polhode.inertial.ahrs import forward, kalman, model
from polhode.inertial.ahrs.blocks import IDENTITY, Block
from polhode.inertial.ahrs.forward import Filter
from polhode.inertial.ahrs.kalman import Update
from polhode.inertial.ahrs.model import Slopes, Vector, part
from polhode.inertial.ahrs.scan import scan, width
from polhode.inertial.ahrs.tuning import Tuning
from polhode.jit import Table, select, value
from polhode.jit.elementwise import Array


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
    motion_kept: float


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

    @staticmethod
    def of(rows: Array) -> "Knots":
        free, evidence, wary, field_kept, motion_kept = rows[:, 12:].T
        vectors = rows[:, :4], rows[:, 4:7], rows[:, 7:9], rows[:, 9:12]
        return Knots(*vectors, free, evidence, wary > 0, field_kept == 0, motion_kept == 0)


@value
class _Record:
    """What the smoother needs of a step."""

    knot: Knot
    covariance: tuple[Vector, ...]  # The rows of the reported states.
    slopes: Slopes
    updates: tuple[Update, ...]


@value
class _Adjoint:
    pull: Vector  # λ, where the smoothed error is P λ.
    firmness: Symmetric  # Λ, where the smoothed covariance is P − P Λ P.
    knot: Knot


_BLANK = Knot(IDENTITY, ZERO, 0.0, 0.0, ZERO, 0.0, 0.0, 0.0, 0.0, 0.0)


def _axes(field_x: float, field_y: float, evidence: float) -> list[model.Row]:
    """The errors whose variances a knot holds, as rows that multiply the reported states."""
    scale = select(evidence < 0.0, 0.0, 1.0 / (field_x * field_x + field_y * field_y + 1e-9))
    rows: list[model.Row] = [[0] * model.REPORTED for _ in range(4)]
    for row, axis in zip(rows, (0, 1, 2, 2), strict=True):
        row[model.ANGLE + axis] = 1.0
    rows[2][model.FIELD : model.FIELD + 2] = field_y * scale, -field_x * scale
    return rows


def _knot(_given: object, now: Filter, _: float) -> Knot:
    field, trust = part(now.state, model.FIELD), now.trust
    rest: model.Row = [0] * (model.SIZE - model.REPORTED)
    x, y, z, free = (
        kalman.variance_along(now.covariance, row + rest)
        for row in _axes(field.x, field.y, trust.evidence)
    )
    return Knot(
        now.attitude, part(now.state, model.BIAS), field.x, field.y, Vec3(x, y, z), free,
        trust.evidence, trust.wary, now.slopes.field_kept, now.slopes.motion_kept,
    )  # fmt: skip


def _record(given: object, now: Filter, _: float) -> _Record:
    rows = tuple(map(tuple, now.covariance.matrix().rows[: model.REPORTED]))
    return _Record(_knot(given, now, 0.0), rows, now.slopes, now.updates)


def _back(given: tuple[Table[_Record], float], later: _Adjoint, number: float) -> _Adjoint:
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
        Vec3(x, y, z), free, old.evidence, old.wary, old.field_kept, old.motion_kept,
    )  # fmt: skip

    rows = model.measurement_rows(record.slopes)
    for h, update in zip(rows[::-1], record.updates[::-1], strict=True):
        pull, firmness = kalman.adjoint_before(pull, firmness, h, update)
    f = kalman.transposed(model.transition(record.slopes), model.SIZE)
    return _Adjoint(kalman.transformed(f, pull), kalman.propagated(f, firmness, {}), knot)


def _smoothed_knot(_given: object, now: _Adjoint, _: float) -> Knot:
    return now.knot


def filtered(tuning: Tuning, blocks: Table[Block]) -> Knots:
    start, after = forward.initial(tuning), np.arange(1, len(blocks) + 1)
    return Knots.of(scan(forward.step, (tuning, blocks), start, _knot, after, [width(_BLANK)])[0])


def smoothed(tuning: Tuning, blocks: Table[Block]) -> Knots:
    start, after = forward.initial(tuning), np.arange(1, len(blocks) + 1)
    like = _Record(_BLANK, (start.state,) * model.REPORTED, start.slopes, start.updates)
    (rows,) = scan(forward.step, (tuning, blocks), start, _record, after, [width(like)])
    given = Table(like, rows), len(blocks) - 1.0
    end = _Adjoint(start.state, Symmetric((0.0,) * len(start.covariance.lower)), _BLANK)
    return Knots.of(scan(_back, given, end, _smoothed_knot, after, [width(_BLANK)])[0][::-1])
