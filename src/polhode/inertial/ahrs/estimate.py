"""The public call."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode.errors import warn
from polhode.groups.so3 import SO3
from polhode.inertial import undersampling
from polhode.inertial.ahrs import blocks, compass, knots, north, output, samples
from polhode.inertial.ahrs.compass import Review
from polhode.inertial.ahrs.model import Sensing
from polhode.inertial.ahrs.tuning import Tuning
from polhode.jit.cache import announcing
from polhode.jit.elementwise import Array
from polhode.logs.plausibility import wrong_force
from polhode.logs.timing import usual_step

_TUNING = Tuning()
_UNMODELLED = 2e-3  # rad: the alignment of the sensors with the body.


@dataclass(frozen=True)
class AttitudeEstimate:
    """What `estimate_attitude` finds, with a row for each sample."""

    attitude: SO3
    """(n,), from the body to east, north and up. North is magnetic."""
    gyro_bias: NDArray[np.float64]
    """(n, 3) in rad/s and body axes, to be subtracted from the gyro."""
    sigma: NDArray[np.float64]
    """(n, 3) standard deviations of the attitude in radians, about east, north and up.
    With no magnetometer, the last is of the yaw since the start."""
    disturbed: NDArray[np.bool_]
    """(n,), true where the magnetometer was not believed."""


@announcing
def estimate_attitude(
    gyro: ArrayLike,
    accel: ArrayLike,
    dt: ArrayLike,
    magnetometer: ArrayLike | None = None,
    *,
    causal: bool = False,
) -> AttitudeEstimate:
    """Attitude and gyro bias from inertial sensors, for a body that does not accelerate for long.

    `gyro` is (n, 3) in rad/s, and `accel` is (n, 3) specific force in m/s², which points up at
    rest. Each row is taken as the mean over the step that ends at it. `dt` is one step in seconds,
    or the n − 1 steps between samples. `magnetometer` is (n, 3) in any unit, and its rows may be
    NaN or repeated. Without it the yaw starts at zero. With `causal`, each row depends only on the
    samples up to it, and otherwise on all. NaN rows and long steps are bridged, with a warning.
    A magnetometer that does not turn as the gyro does is corrected or left out, with a warning.
    That is judged on the whole log, even with `causal`.

    >>> from polhode.inertial import estimate_attitude
    >>> still, up, field = np.zeros((500, 3)), [[0, 0, 9.8]] * 500, [[20, 0, -40]] * 500
    >>> found = estimate_attitude(still, up, 0.01, field)
    >>> found.attitude[-1].rotate([1, 0, 0]).round(3) + 0
    array([0., 1., 0.])
    """
    log = samples.checked(gyro, accel, dt, magnetometer)
    if log.gaps.any():
        warn(
            f"estimate_attitude: {log.gaps.sum()} of {len(log.gaps)} rows are not finite or come "
            f"after a long step, the first being row {log.gaps.argmax()}.\n"
            "They were bridged. See `sigma` for what that has cost."
        )
    reads, unit = wrong_force(np.asarray(accel)[:: len(log.time) // 256 + 1].astype(np.float64))
    if unit:
        warn(f"estimate_attitude: {reads}, so it seems to be in {unit}.\nGive it in m/s².")
    found, review, rough = estimated(log, causal)
    if len(rough):
        step = usual_step(log.time)
        warn(f"estimate_attitude: {undersampling.note('gyro', step, np.sort(rough), rough[0])}.")
    if review.fault:
        warn(f"estimate_attitude: {review.note}.")
    return found


class _Run(NamedTuple):
    blocks: blocks.Columns
    knots: knots.Knots
    heading: north.Heading
    field_unit: float


def estimated(log: samples.Samples, causal: bool) -> tuple[AttitudeEstimate, Review, Array]:
    """With the times at which the gyro was too slow, the worst first."""
    ends = blocks.block_ends(log.time, log.gaps)

    def run(field: Array | None) -> _Run:
        own = log if field is log.magnetometer else log.with_field(field)
        sensing: Sensing = "inertial" if field is None else "magnetic"
        sums = blocks.summed(own.sensors, ends)
        found = knots.estimated(_TUNING, sums, sensing, causal)
        heading = north.as_known(found, field is not None) if causal else north.in_hindsight(found)
        return _Run(blocks.Columns(sums.rows[0]), found, heading, own.field_unit)

    def evidence(done: _Run) -> compass.FieldEvidence:
        sums, found, heading, unit = done
        variance = np.where(heading.disturbed, np.inf, heading.variance)
        return compass.FieldEvidence(sums, ends, found.wxyz, found.bias, variance, unit)

    (sums, found, heading, _), review = (
        (run(None), Review())
        if log.magnetometer is None
        else compass.with_sound_field(run, evidence, log.magnetometer, causal)
    )
    wxyz, bias = output.filled(log.sensors, ends, found.wxyz, heading.turn, found.bias)

    cos, sin = np.cos(heading.turn) ** 2, np.sin(heading.turn) ** 2
    x, y = found.variance[:, 0], found.variance[:, 1]
    z = heading.variance + (north.UNKNOWN if review.is_useless else review.variance)
    variance = np.column_stack([cos * x + sin * y, sin * x + cos * y, z])
    sigma = np.sqrt(np.clip(variance, 0.0, north.UNKNOWN) + _UNMODELLED**2)
    disturbed = heading.disturbed | review.is_useless | review.foreign
    lengths = np.diff(ends, append=len(wxyz))
    estimate = AttitudeEstimate(
        SO3.from_wxyz(wxyz), bias, np.repeat(sigma, lengths, axis=0), np.repeat(disturbed, lengths)
    )
    missed = sums["missed"] * ~np.r_[False, sums["blind"][:-1] > 0.0]
    rough = np.flatnonzero(missed > (2.0 * undersampling.LEAST_ANGLE) ** 2)
    return estimate, review, log.time[ends[rough[np.argsort(-missed[rough])]]]
