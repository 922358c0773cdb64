"""Sums up an IMU's readings between keyframes, for an optimiser."""

from numpy.typing import ArrayLike

from polhode import units
from polhode.errors import InputError
from polhode.groups.arrays import as_floats, is_finite, not_finite, require_finite
from polhode.inertial import preintegration_spans
from polhode.inertial.preintegration_loop import intervals
from polhode.inertial.preintegration_result import Preintegration
from polhode.inertial.readings import checked_readings, magnitude

_NO_BIAS = (0.0, 0.0, 0.0)


def preintegrate(
    gyro: ArrayLike,
    accel: ArrayLike,
    dt: ArrayLike,
    *,
    gyro_noise: float | str = 2e-4,
    accel_noise: float | str = 2e-3,
    gyro_bias: ArrayLike = _NO_BIAS,
    accel_bias: ArrayLike = _NO_BIAS,
    keyframes: ArrayLike | None = None,
) -> Preintegration:
    """The motion that readings imply, with its covariance and its Jacobians in the biases.

    Each reading is held for its step, and that is integrated exactly.

    Args:
        gyro: (n, 3) angular velocity in rad/s, in body axes.
        accel: (n, 3) specific force in m/s², in body axes.
        dt: Seconds: one number, or (n,). With (n − 1,), as from `np.diff(time)`, the last reading
            is not used.
        gyro_noise: The density of white noise in rad/s/√Hz, or a string such as "0.3 deg/sqrt(h)".
        accel_noise: The same in m/s²/√Hz, or a string such as "150 ug/sqrt(Hz)".
        gyro_bias: Taken off the readings: (3,), or (k, 3) with one for each interval.
        accel_bias: Likewise.
        keyframes: (k + 1,) rising times in seconds, counted from the first sample. One that falls
            inside a step splits it.

    Returns:
        One interval over all the readings, or with `keyframes` a batch of shape (k,).

    >>> gyro, accel = np.tile([0, 0, 1], (10, 1)), np.tile([1, 0, 0], (10, 1))
    >>> ph.inertial.preintegrate(gyro, accel, 0.1).delta.velocity.round(6)
    array([0.841471, 0.459698, 0.      ])
    >>> ph.inertial.preintegrate(gyro, accel, 0.1, keyframes=[0, 0.25, 1]).duration
    array([0.25, 0.75])
    """
    readings = checked_readings("preintegrate", gyro, accel, dt)
    if not readings.steps:
        raise InputError("preintegrate: dt is empty. Give the length of at least one step.")
    gyro_density = magnitude("preintegrate: gyro_noise", gyro_noise, units.GYRO_NOISE)
    accel_density = magnitude("preintegrate: accel_noise", accel_noise, units.ACCEL_NOISE)
    if keyframes is None:
        spans = preintegration_spans.whole(readings)
    else:
        spans = preintegration_spans.between(readings, keyframes)
    first, end, _ = spans.samples
    biases = _bias("gyro_bias", gyro_bias, len(first)), _bias("accel_bias", accel_bias, len(first))
    variances = gyro_density * gyro_density, accel_density * accel_density
    rows = intervals(readings, spans, variances, biases)
    if not is_finite(rows):
        at = not_finite(rows, 1).argmax()
        raise InputError(
            f"preintegrate: the samples from index {first[at]} to {end[at] - 1} overflow. "
            "Check the units."
        )
    return Preintegration._of(rows[0] if keyframes is None else rows, readings.dtype)


def _bias(name: str, given: ArrayLike, count: int) -> ArrayLike:
    if given is _NO_BIAS:
        return given
    bias = as_floats(given, f"preintegrate: {name}", (3,))
    if bias.shape not in ((3,), (count, 3)):
        raise InputError(
            f"preintegrate: {name} has the shape {bias.shape}. Give (3,), or ({count}, 3) with a "
            "row for each interval."
        )
    require_finite(bias, f"preintegrate: {name}", 1)
    return bias
