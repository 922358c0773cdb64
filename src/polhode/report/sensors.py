"""The section for an IMU's readings."""

import numpy as np

from polhode.logs.imu import LEAST_RANGE, ImuLog, clipped
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Plot, Section
from polhode.report.plots import mark, over_time
from polhode.report.runs import featured

_SENSORS = {
    "gyro": ("Gyro", "rad/s", 1.0),
    "accel": ("Accelerometer", "m/s²", 1.0),
    "magnetometer": ("Magnetometer", "µT", 1e6),
}


def sensors(log: ImuLog, run: int = 0) -> Section:
    """Of an ensemble, it shows this run."""
    plots, facts = [], {}
    log = log if log.runs is None else log.of_run(run)
    for key, readings in log._quantities():
        title, unit, scale = _SENSORS[key]
        figure = over_time(log.time, readings * scale, "xyz", unit)
        plots.append(Plot(title, figure, wide=True))
        if key in LEAST_RANGE:
            rows, axes = np.nonzero(clipped(readings, LEAST_RANGE[key]))
            mark(figure, log.time[rows], readings[rows, axes], "clipped")
            count = len(np.unique(rows))
            facts[f"{title} clipping"] = f"{count:,} samples" if count else "none found"
    altitude = log.extras.get("pressure_altitude", np.zeros(0))
    if altitude.dtype.kind == "f" and (read := np.isfinite(altitude)).any():
        figure = over_time(log.time[read], altitude[read, None], ["pressure altitude"], "m")
        plots.append(Plot("Barometer", figure, wide=True))
    text = "In body axes. At rest the accelerometer reads +g upwards."
    return Section("IMU", text, facts, plots)


def simulated_imu(log: Trajectory) -> Section | None:
    if log.imu is None or not len(log.imu):
        return None
    return sensors(log.imu, featured(log))
