"""Attitude from a gyro, an accelerometer and perhaps a magnetometer.

`samples` are summed into `blocks`, on which `forward` runs the Kalman filter of `model`, guarded
by `monitors`. `backward` smooths it, `north` turns it to the field, and `output` fills in the rows.
"""

from polhode.inertial.ahrs.estimate import AttitudeEstimate, estimate_attitude

__all__ = ["AttitudeEstimate", "estimate_attitude"]
