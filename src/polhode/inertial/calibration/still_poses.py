"""A gyro's bias, and an accelerometer's scale and bias, from what they read at rest."""

import numpy as np

from polhode.errors import counted
from polhode.inertial.calibration.ellipsoid import (
    CROSS,
    Ellipsoid,
    Lengths,
    dilution,
    ellipsoid_through,
)
from polhode.inertial.calibration.finding import Determination
from polhode.inertial.calibration.rests import Rests
from polhode.jit.elementwise import Array

_ACCEL = ("accel_bias", "accel_matrix")
_LEAST_SECONDS, _STRETCHES = 2.0, 10
_REPEATABILITY = 2e-4  # Of gravity. A MEMS part gives the same pose again no better than this.
_CROSS_AXIS = 0.02  # What such parts have, as a sigma.
_MOST_SIGMA, _MOST_DILUTION, _MOST_MISFIT = 0.005, 15.0, 0.005  # The fractions are of gravity.
_LEAST_INLIERS = 0.75
_REMEDY = "Rest it on each of its six faces, and on some edges, for a few seconds each."


def gyro_bias_of(rests: Rests) -> Determination:
    if rests.imu.gyro is None or not rests.imu.gyro.any():
        return Determination.lacking(("gyro_bias",), "The log has no gyro readings.")
    if rests.seconds.sum() < _LEAST_SECONDS:
        return Determination.lacking(
            ("gyro_bias",), "The IMU is not still for 2 s. Start with a rest."
        )
    means = np.concatenate(rests.means(rests.imu.gyro))
    stretches = np.array_split(means, min(_STRETCHES, len(means)))
    wander = _error_of_mean(np.array([each.mean(axis=0) for each in stretches]))
    sigma = np.maximum(_error_of_mean(means), wander)
    basis = f"{rests.seconds.sum():,.0f} s at rest"
    return Determination({"gyro_bias": (means.mean(axis=0), sigma)}, basis=basis)


def _error_of_mean(rows: Array) -> Array:
    return np.asarray(rows.std(axis=0, ddof=1) / np.sqrt(len(rows)))


def accel_errors_of(rests: Rests, gravity: float) -> Determination:
    if rests.imu.accel is None:
        return Determination.lacking(_ACCEL, "The log has no accel readings.")
    if not len(rests):
        return Determination.lacking(_ACCEL, f"The IMU is never still. {_REMEDY}")
    windows = rests.means(rests.imu.accel)
    poses = np.array([each.mean(axis=0) for each in windows]) / gravity
    rested = counted(len(rests), "rest")
    if dilution(poses, 6) > _MOST_DILUTION:
        return Determination.lacking(_ACCEL, f"It faces too few ways at rest. {_REMEDY}")
    noise = np.sqrt(np.mean([_error_of_mean(each) ** 2 for each in windows])) / gravity
    noise = float(np.hypot(noise, _REPEATABILITY))
    found = ellipsoid_through(poses, noise, _CROSS_AXIS)
    evidence = Lengths(rests.imu.time[rests.rows[:, 0]], gravity * poses, None)
    if found.fit.rms > _MOST_MISFIT or found.fit.inliers.mean() < _LEAST_INLIERS:
        reason = (
            f"No one scale and bias give gravity at all of its {rested}. "
            "Let it warm up first, and rest it on firm ground."
        )
        return Determination.lacking(_ACCEL, reason, evidence)
    basis = f"{rested} in a gravity of {gravity:.6g} m/s²"
    if found.fit.sigmas[CROSS].max() > _MOST_SIGMA:
        # The sigmas stay those that allow for cross terms, with what it costs to leave them out.
        plain = ellipsoid_through(poses, noise, 1e-12).fit
        sigmas = np.hypot(found.fit.sigmas, plain.values - found.fit.values)
        plain.values[CROSS] = 0.0
        found = Ellipsoid(plain._replace(sigmas=sigmas))
        basis += ", which do not show the cross-axis terms, so those are left at zero"
    bias_sigma, matrix_sigma = found.sigmas
    if max(bias_sigma.max(), matrix_sigma.diagonal().max()) > _MOST_SIGMA:
        reason = f"Its {rested} leave them uncertain by over {_MOST_SIGMA:.1%}. {_REMEDY}"
        return Determination.lacking(_ACCEL, reason, evidence)
    numbers = {
        "accel_bias": (gravity * found.offset, gravity * bias_sigma),
        "accel_matrix": (found.matrix, matrix_sigma),
    }
    corrected = gravity * found.directions(poses)
    return Determination(numbers, {}, basis, evidence._replace(corrected=corrected))
