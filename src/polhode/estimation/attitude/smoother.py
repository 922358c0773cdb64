"""The filter's adjoint, which goes back through the blocks and smooths the knots."""

from collections.abc import Sequence
from dataclasses import replace

from polhode.algebra.blocks import Matrix
from polhode.algebra.covariance import Symmetric
from polhode.algebra.elementary import greatest
from polhode.algebra.quaternion import Quat
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import Vec3
from polhode.estimation import kalman
from polhode.estimation.attitude import model
from polhode.estimation.attitude.filter import Filter, LastStep
from polhode.estimation.attitude.knot import Knot, reported_rows
from polhode.estimation.attitude.model import Sensing, part
from polhode.estimation.kalman import Row, Update, Vector
from polhode.jit import Lookup, leaves, rebuild, repeat, select, value


@value
class ForwardRecord:
    """What the smoother needs of a step."""

    knot: Knot
    covariance: tuple[Vector, ...]  # The rows of the reported states.
    step: LastStep


@value
class Adjoint:
    pull: Vector  # λ, where the smoothed error is P λ.
    firmness: Symmetric  # Λ, where the smoothed covariance is P − P Λ P.
    knot: Knot
    before: Quat  # The attitude at the start of the block.
    settling: float  # 1 where the block before is linked to this one by the gyro alone.


def recorded(now: Filter) -> ForwardRecord:
    assert now.last
    rows = tuple(map(tuple, now.covariance.matrix().rows[: model.REPORTED]))
    return ForwardRecord(now.knot, rows, now.last)


def _before_updates(
    pull: Vector, firmness: Symmetric, rows: Sequence[Row], updates: Sequence[Update]
) -> tuple[Vector, Symmetric]:
    """By a loop through those that were used, since a copy for each takes seconds to compile."""
    seen = [i for i in range(model.SIZE) if any(type(h[i]) is not int for h in rows)]
    last, listed = -1.0, []
    for number, (h, update) in enumerate(zip(rows, updates, strict=False)):
        listed.append((last, tuple(0.0 if type(h[i]) is int else h[i] for i in seen), update))
        last = select(update.information > 0.0, float(number), last)
    columns = [Lookup(column) for column in zip(*map(leaves, listed), strict=True)]

    def before(at: float, pull: Vector, firmness: Symmetric) -> tuple[float, Vector, Symmetric]:
        earlier, entries, update = rebuild(listed[0], [column[at] for column in columns])
        h = kalman.row_of(model.SIZE, *((i, [e]) for i, e in zip(seen, entries, strict=True)))
        return earlier, *kalman.adjoint_before(pull, firmness, h, update)

    return repeat(lambda now: now[0] >= 0.0, lambda now: before(*now), (last, pull, firmness))[1:]


def step_back(later: Adjoint, record: ForwardRecord, sensing: Sensing) -> Adjoint:
    old, p, pull, firmness = record.knot, Matrix(record.covariance), later.pull, later.firmness
    error = p.times(pull)
    shared = (Matrix(reported_rows(old.field_x, old.field_y, old.evidence)) @ p).rows
    x, y, z, free = (
        greatest(variance - kalman.variance_along(firmness, list(row)), 0.0)
        for variance, row in zip((*old.variance, old.free_variance), shared, strict=True)
    )
    knot = Knot(
        ROTATIONS.exp_map(part(error, model.ANGLE)) @ old.attitude,
        old.bias + part(error, model.BIAS),
        old.field_x + error[model.FIELD], old.field_y + error[model.FIELD + 1],
        Vec3(x, y, z), free, old.evidence, old.disturbed, old.field_kept, old.restarted, 0.0,
    )  # fmt: skip
    carried = replace(later.knot, attitude=later.before, evidence=-1.0, restarted=old.restarted)
    knot = select(later.settling > 0.0, carried, knot)
    # The forward pass turned by the bias that it knew then.
    missed = ROTATIONS.exp_map((knot.bias - old.bias) * record.step.slopes.duration)
    settling = (1.0 - record.step.slopes.motion_kept) * (1.0 - old.restarted)

    rows = model.measurement_rows(record.step.slopes, sensing)
    pull, firmness = _before_updates(pull, firmness, rows, record.step.updates)
    f = kalman.transposed(model.transition(record.step.slopes), model.SIZE)
    pull, firmness = kalman.transformed(f, pull), kalman.propagated(f, firmness, {})
    before = knot.attitude @ record.step.turn.conjugate() @ missed
    return Adjoint(*kalman.without(model.unused(sensing), pull, firmness), knot, before, settling)
