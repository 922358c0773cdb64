"""Navigation with no fixes, which gives the attitude alone."""

import numpy as np

from polhode.groups.so3 import SO3
from polhode.inertial.ahrs.compass import disturbed_note
from polhode.inertial.ahrs.estimate import estimated
from polhode.inertial.ahrs.samples import checked, has_reading
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.result import Navigation, columns
from polhode.inertial.verdict import HEADING_LIMIT
from polhode.logs.trajectory import Trajectory


def attitude_alone(
    samples: BridgedLog, causal: bool, declination: float, notes: list[str]
) -> Navigation:
    """It is given the log's own rows, NaN and all, since it bridges and widens in its own way."""
    shown, field = samples.shown, samples.field
    time, field = samples.time[shown], None if field is None else field[shown]
    gyro, accel = samples.as_logged
    found, review, _ = estimated(checked(gyro, accel, np.diff(time), field), causal)
    has_north = field is not None and not review.is_useless and has_reading(field).any()
    attitude = found.attitude
    if has_north and declination:
        attitude = SO3.exp_map([0.0, 0.0, -declination]) @ attitude
    if review.fault:
        notes.append(review.note)
    if has_north and (share := found.disturbed.mean()) > 0.05:
        notes.append(disturbed_note(share))
    is_sure = (
        not review.misled and np.median(found.sigma[:: len(time) // 500 + 1, 2]) < HEADING_LIMIT
    )
    if has_north and not is_sure:
        notes.append("the magnetic field changes, so the heading is not known throughout")
    trajectory = Trajectory(
        time=time,
        attitude=attitude,
        angular_velocity=samples.gyro[shown] - found.gyro_bias,
        extras=columns(
            ("sigma_r", "gyro_bias_"), [*found.sigma.T, *found.gyro_bias.T], slice(None)
        ),
    )
    heading_found = bool(has_north and is_sure and not found.disturbed.all())
    return Navigation(trajectory=trajectory, heading_found=heading_found)
