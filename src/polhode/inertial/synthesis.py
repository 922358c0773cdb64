"""What an IMU would have read along a recorded path."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode import memory, units
from polhode.errors import InputError, counted, warn
from polhode.groups.direct_product import DirectProduct
from polhode.groups.rn import Rn
from polhode.groups.spline import Spline
from polhode.inertial.noise import ImuNoise
from polhode.inertial.readings import gravity_vector, magnitude
from polhode.jit.elementwise import Array
from polhode.logs import common_frame
from polhode.logs.imu import ImuLog
from polhode.logs.timing import gaps
from polhode.logs.trajectory import Trajectory

_PLACE, _DEGREE = "synthesize_imu", 5


def synthesize_imu(
    path: Trajectory,
    rate: float | str,
    *,
    noise: ImuNoise | None = None,
    seed: int = 0,
    spacing: float | None = None,
    gravity: ArrayLike = units.USUAL_GRAVITY,
) -> Trajectory:
    """Smooth recorded poses with a quintic `Spline`, and differentiate that.

    Position and attitude are kept apart, since on `SE3` a wobble of attitude shows as acceleration.
    The world is flat and does not turn, and the IMU sits at the origin of the body's axes.

    Args:
        path: One run with positions and attitudes, such as motion capture or a SLAM estimate.
        rate: Of the IMU, in Hz.
        noise: Its errors, which are drawn from `seed`. Without it the readings are perfect. It has
            a turn-on bias unless its two bias sigmas are set to zero.
        seed: A whole number from zero.
        spacing: As for `Spline.fit`. Motion that is faster than about one cycle in four spacings
            is smoothed away.
        gravity: Its size along −z in m/s², or its vector in world axes.

    Returns:
        The smoothed path at `rate`, with velocity and angular velocity. Its `imu` has the readings,
        of which that path is the exact truth.

    >>> truth = ph.inertial.synthesize_imu(ph.simulate("hover"), 200)
    >>> truth.imu.accel[-1].round(1) + 0
    array([0. , 0. , 9.8])
    """
    if not isinstance(path, Trajectory) or path.runs is not None:
        raise InputError(f"{_PLACE} takes one run of a Trajectory. Use read_trajectory or of_run.")
    path = common_frame.in_origin_axes(common_frame.placed(path))
    if path.position is None or path.attitude is None:
        raise InputError(f"{_PLACE}: the path needs both position and attitude.")
    if not (hertz := magnitude(f"{_PLACE}: rate", rate, units.FREQUENCY)):
        raise InputError(f"{_PLACE}: rate is zero. Give the IMU's rate in Hz.")
    if not (noise is None or isinstance(noise, ImuNoise)):
        raise InputError(f"{_PLACE}: noise must be an ImuNoise, not {type(noise).__name__}.")
    if not (isinstance(seed, numbers.Integral) and seed >= 0):
        raise InputError(f"{_PLACE}: seed is {seed!r}. Give a whole number from zero.")
    down = gravity_vector(_PLACE, gravity)
    if path.world != "ENU" and gravity is units.USUAL_GRAVITY:
        warn(
            f"{_PLACE}: the path's world is {path.world}, in which up is not known, and gravity is "
            "taken along −z. Give gravity as a vector in those axes."
        )

    path = path._picked(np.flatnonzero(np.isfinite(path.position + path.attitude.log_map()).all(1)))
    if len(path) <= _DEGREE:
        raise InputError(
            f"{_PLACE}: the path has {counted(len(path), 'finite pose')}. Give over {_DEGREE}."
        )
    poses = DirectProduct(Rn(path.position), path.attitude)
    spline = Spline.fit(path.time, poses, spacing=spacing, degree=_DEGREE)
    if len(holes := gaps(path.time)):
        first, last = holes[np.diff(holes).argmax()]
        warn(
            f"{_PLACE}: the path has {counted(len(holes), 'gap')}, the longest from {first:.9g} to "
            f"{last:.9g} s. The motion across a gap is made up, with the least jerk."
        )
    rounding = 16.0 * math.ulp(max(abs(spline.start), abs(spline.stop)))
    count = np.floor((spline.stop - spline.start + rounding) * hertz) + 1.0
    memory.require(400.0 * count, f"{_PLACE}: the readings", "Lower the rate.")
    time = np.minimum(spline.start + np.arange(count) / hertz, spline.stop)

    position, attitude = spline(time).factors
    velocity, gyro = np.hsplit(spline.velocity(time), 2)
    force_world = spline.acceleration(time)[:, :3] - down
    readings = {"gyro": gyro, "accel": attitude.inverse().rotate(force_world)}
    if noise is not None:
        rng = np.random.default_rng(seed)
        readings = {key: _with_errors(x, key, noise, hertz, rng) for key, x in readings.items()}
    clock: dict[str, Any] = {"time": time, "epoch_ns": path.epoch_ns, "world": path.world}
    return Trajectory(
        **clock,
        origin=path.origin,
        position=position.vector,
        velocity=velocity,
        attitude=attitude,
        angular_velocity=gyro,
        imu=ImuLog(**clock, **readings),
    )


def _with_errors(
    truth: Array, sensor: str, noise: ImuNoise, rate: float, rng: np.random.Generator
) -> Array:
    """(I + S) x + b + n, where the bias b takes a random walk."""

    def drawn(name: str, *shape: int) -> Array:
        return (getattr(noise, f"{sensor}_{name}") or 0.0) * rng.standard_normal(shape)

    response = drawn("misalignment_sigma", 3, 3)
    np.fill_diagonal(response, 1.0 + drawn("scale_sigma", 3))
    bias = drawn("bias_sigma", 3) + drawn("walk", len(truth), 3).cumsum(axis=0) / rate**0.5
    return np.asarray(truth @ response.T + bias + drawn("noise", len(truth), 3) * rate**0.5)
