"""Inertial navigation: strapdown, preintegration, filters, smoothers and calibration."""

from polhode.inertial.ahrs.attitude_filter import AttitudeFilter
from polhode.inertial.ahrs.estimate import AttitudeEstimate, estimate_attitude
from polhode.inertial.aid import Aid
from polhode.inertial.calibration import Calibration, allan_deviation, calibrate
from polhode.inertial.logged_aids import read_aids
from polhode.inertial.navigation import navigate
from polhode.inertial.navigator import Navigator
from polhode.inertial.noise import ImuNoise
from polhode.inertial.preintegration import preintegrate
from polhode.inertial.preintegration_result import Preintegration
from polhode.inertial.result import Navigation
from polhode.inertial.strapdown import strapdown, strapdown_step
from polhode.inertial.synthesis import synthesize_imu

__all__ = [
    "Aid",
    "AttitudeEstimate",
    "AttitudeFilter",
    "Calibration",
    "ImuNoise",
    "Navigation",
    "Navigator",
    "Preintegration",
    "allan_deviation",
    "calibrate",
    "estimate_attitude",
    "navigate",
    "preintegrate",
    "read_aids",
    "strapdown",
    "strapdown_step",
    "synthesize_imu",
]
