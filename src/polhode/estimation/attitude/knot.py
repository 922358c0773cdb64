"""What is reported of the filter at the end of a block."""

from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import ZERO, Vec3
from polhode.estimation.attitude import model
from polhode.estimation.attitude.sums import IDENTITY
from polhode.estimation.kalman import Row
from polhode.jit import select, value


@value
class Knot:
    attitude: Quat  # In the filter's frame.
    bias: Vec3
    field_x: float
    field_y: float
    variance: Vec3  # Of the attitude: about x and y, and about z from the field if one is known.
    free_variance: float  # About z from the filter's frame.
    evidence: float  # For the field, and negative if none is known.
    disturbed: float  # 1 where the magnetometer is refused, or has iron to be taken off.
    field_kept: float
    restarted: float
    contested: float  # The heading's variance from a rival field that may be the Earth's.


BLANK = Knot(IDENTITY, ZERO, 0.0, 0.0, ZERO, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


def reported_rows(field_x: float, field_y: float, evidence: float) -> list[Row]:
    """The errors whose variances a knot holds, as rows that multiply the reported states."""
    scale = select(evidence < 0.0, 0.0, 1.0 / (field_x * field_x + field_y * field_y + 1e-9))
    rows: list[Row] = [[0] * model.REPORTED for _ in range(4)]
    for row, axis in zip(rows, (0, 1, 2, 2), strict=True):
        row[model.ANGLE + axis] = 1.0
    rows[2][model.FIELD : model.FIELD + 2] = field_y * scale, -field_x * scale
    return rows
