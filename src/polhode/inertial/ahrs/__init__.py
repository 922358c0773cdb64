"""Drives the kernels of `estimation/attitude/`, through a whole log or one sample at a time.

A log's `samples` are summed into `blocks`, which `knots` filters or smooths. `heading` turns those
to north, `output` fills in the rows between, and `compass` judges the magnetometer afterwards.
`attitude_filter` takes the same steps as the samples come.
"""

from polhode.inertial.ahrs.estimate import AttitudeEstimate, estimate_attitude

__all__ = ["AttitudeEstimate", "estimate_attitude"]
