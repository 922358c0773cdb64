"""The public call."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode.errors import warn
from polhode.groups.so3 import SO3
from polhode.inertial.ahrs import blocks, knots, north, output, samples
from polhode.inertial.ahrs.model import Sensing
from polhode.inertial.ahrs.tuning import Tuning
from polhode.jit.cache import announcing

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


@announcing("estimate_attitude")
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
    if 0.7 < (size := samples.typical_force(accel)) < 1.5:
        warn(
            f"estimate_attitude: accel is about {size:.3g}, so it seems to be in g.\n"
            "Multiply it by 9.81, to give m/s²."
        )
    return estimated(log, causal)


def estimated(log: samples.Samples, causal: bool) -> AttitudeEstimate:
    ends = blocks.block_ends(log.time, log.gaps)
    sensing: Sensing = "inertial" if log.sensors.field is None else "magnetic"
    found = knots.estimated(_TUNING, blocks.summed(log.sensors, ends), sensing, causal)
    heading = (north.as_known if causal else north.in_hindsight)(found)
    wxyz, bias = output.filled(log.sensors, ends, found.wxyz, heading.turn, found.bias)

    cos, sin = np.cos(heading.turn) ** 2, np.sin(heading.turn) ** 2
    x, y = found.variance[:, 0], found.variance[:, 1]
    variance = np.column_stack([cos * x + sin * y, sin * x + cos * y, heading.variance])
    sigma = np.sqrt(np.clip(variance, 0.0, north.UNKNOWN) + _UNMODELLED**2)
    lengths = np.diff(ends, append=len(wxyz))
    return AttitudeEstimate(
        SO3.from_wxyz(wxyz),
        bias,
        np.repeat(sigma, lengths, axis=0),
        np.repeat(heading.disturbed, lengths),
    )
