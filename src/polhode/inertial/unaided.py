"""Navigation with no fixes, which gives the attitude alone."""

import numpy as np

from polhode.groups.so3 import SO3
from polhode.inertial.ahrs.estimate import estimated
from polhode.inertial.ahrs.samples import checked
from polhode.inertial.cleaning import Samples
from polhode.inertial.result import Navigation, columns
from polhode.logs.trajectory import Trajectory


def attitude_alone(
    samples: Samples, causal: bool, declination: float, notes: list[str]
) -> Navigation:
    """It is given the log's own rows, NaN and all, since it bridges and widens in its own way."""
    shown, field = samples.shown, samples.field
    time, field = samples.time[shown], None if field is None else field[shown]
    gyro, accel = samples.as_logged
    found = estimated(checked(gyro, accel, np.diff(time), field), causal)
    has_north = field is not None and bool(np.isfinite(field).all(axis=1).any())
    attitude = found.attitude
    if has_north and declination:
        attitude = SO3.exp_map([0.0, 0.0, -declination]) @ attitude
    if has_north and (share := found.disturbed.mean()) > 0.05:
        notes.append(f"the magnetic field was disturbed, and not used, for {share:.0%} of the time")
    trajectory = Trajectory(
        time=time,
        attitude=attitude,
        angular_velocity=samples.gyro[shown] - found.gyro_bias,
        extras=columns(
            ("sigma_r", "gyro_bias_"), [*found.sigma.T, *found.gyro_bias.T], slice(None)
        ),
    )
    return Navigation(trajectory=trajectory, heading_found=has_north and not found.disturbed.all())
