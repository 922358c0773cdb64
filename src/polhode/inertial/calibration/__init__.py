"""An IMU's noise, scale, bias and iron, and its place in motion capture, from its logs."""

from polhode.inertial.calibration.result import Calibration

__all__ = ["Calibration"]
