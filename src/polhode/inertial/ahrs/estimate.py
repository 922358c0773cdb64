"""The public call."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode.errors import counted, warn
from polhode.estimation.attitude.knot import BLANK, Knot
from polhode.estimation.attitude.model import Sensing
from polhode.estimation.attitude.north import UNKNOWN
from polhode.estimation.undersampling import LEAST_ANGLE
from polhode.groups.so3 import SO3
from polhode.inertial import undersampling
from polhode.inertial.ahrs import blocks, compass, heading, knots, output, samples
from polhode.inertial.ahrs.compass import Review
from polhode.inertial.readings import warn_of_unit
from polhode.jit import Table, rebuild
from polhode.jit.cache import announcing
from polhode.jit.elementwise import Array
from polhode.logs.timing import usual_step
from polhode.result import Result


@dataclass(frozen=True, repr=False)
class AttitudeEstimate(Result):
    """What `estimate_attitude` finds, with a row for each sample."""

    attitude: SO3
    """(n,), from the body to east, north and up. North is magnetic."""
    gyro_bias: NDArray[np.float64]
    """(n, 3) in rad/s and body axes, to be subtracted from the gyro."""
    sigma: NDArray[np.float64]
    """(n, 3) standard deviations of the attitude in radians, about east, north and up.
    With no magnetometer, the last is of the yaw since the start."""
    disturbed: NDArray[np.bool_]
    """(n,), true where the magnetometer was not believed as it reads."""
    _time: NDArray[np.float64] | None = None

    def _headline(self) -> str:
        return counted(len(self.sigma), "sample")

    def _facts(self) -> dict[str, str]:
        def three(numbers: NDArray[np.float64]) -> str:
            return ", ".join(f"{each + 0.0:.3g}" for each in numbers)

        sigma = np.degrees(np.median(self.sigma, axis=0))
        return {
            "Last yaw, pitch, roll": f"{three(self.attitude[-1].as_euler('ZYX', True))} deg",
            "Last gyro bias": f"{three(self.gyro_bias[-1])} rad/s",
            "Median sigma": f"{three(sigma)} deg, about east, north and up",
            "Disturbed": f"{self.disturbed.mean():.1%} of the samples",
        }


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
    warn_of_unit("estimate_attitude", log.sensors.force.rows[0, :: len(log.time) // 256 + 1])
    found, review, rough = estimated(log, causal)
    if len(rough):
        step = usual_step(log.time)
        warn(f"estimate_attitude: {undersampling.note('gyro', step, np.sort(rough), rough[0])}.")
    if review.fault:
        warn(f"estimate_attitude: {review.note}.")
    return found


class _Run(NamedTuple):
    blocks: blocks.Columns
    knots: Table[Knot]
    heading: heading.Heading


def estimated(log: samples.Samples, causal: bool) -> tuple[AttitudeEstimate, Review, Array]:
    """With the times at which the gyro was too slow, the worst first."""
    sensing: Sensing = "inertial" if log.magnetometer is None else "magnetic"

    def run(field: Array | None) -> _Run:
        sums = blocks.summed(log.with_field(field))
        found = knots.estimated(sums, sensing, causal)
        seeks_north = field is not None
        north = heading.as_known(found, seeks_north) if causal else heading.in_hindsight(found)
        return _Run(blocks.Columns(sums.rows[0]), found, north)

    def evidence(done: _Run) -> compass.FieldEvidence:
        sums, found, north = done
        each = rebuild(BLANK, found.rows[0].T)
        wxyz, bias = np.column_stack([*each.attitude]), np.column_stack([*each.bias])
        unused = north.disturbed | (np.asarray(each.evidence) < 0.0)
        variance = np.where(unused, np.inf, north.variance)
        return compass.FieldEvidence(sums, log.ends, wxyz, bias, variance)

    (sums, found, north), review = (
        (run(None), Review())
        if log.magnetometer is None
        else compass.with_sound_field(run, evidence, log.magnetometer, causal)
    )
    variance = north.variance + (UNKNOWN if review.is_useless else review.variance)
    wxyz, bias, sigma = output.filled(log, found, north.turn, variance)
    disturbed = north.disturbed | review.is_useless | review.foreign
    disturbed = np.repeat(disturbed, np.diff(log.ends, append=len(wxyz)))
    estimate = AttitudeEstimate(SO3._of(wxyz, wxyz.dtype), bias, sigma, disturbed, log.time)
    missed = sums["missed"]
    rough = np.flatnonzero(missed > (2.0 * LEAST_ANGLE) ** 2)
    return estimate, review, log.time[log.ends[rough[np.argsort(-missed[rough])]]]
