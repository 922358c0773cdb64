"""Attitude from a gyro, an accelerometer and perhaps a magnetometer.

`samples` are summed into `blocks`, on which `forward` runs the Kalman filter of `model`, guarded
by `monitors` and `levelling`. `knots` records or smooths it, `north` turns it to the field, and
`output` fills in the rows between blocks.
"""

from polhode.inertial.ahrs.estimate import AttitudeEstimate, estimate_attitude

__all__ = ["AttitudeEstimate", "estimate_attitude"]
