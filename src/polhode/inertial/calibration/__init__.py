"""An IMU's noise, scale, bias and iron, and its place in motion capture, from its logs."""

from polhode.inertial.calibration.allan import allan_deviation
from polhode.inertial.calibration.result import Calibration
from polhode.inertial.calibration.survey import calibrate

__all__ = ["Calibration", "allan_deviation", "calibrate"]
