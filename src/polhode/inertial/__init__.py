"""Inertial navigation: strapdown, preintegration, and estimates from a log."""

from polhode.inertial.ahrs.estimate import AttitudeEstimate, estimate_attitude
from polhode.inertial.navigation import navigate
from polhode.inertial.noise import ImuNoise
from polhode.inertial.preintegration import preintegrate
from polhode.inertial.preintegration_result import Preintegration
from polhode.inertial.result import Navigation
from polhode.inertial.strapdown import strapdown, strapdown_step

__all__ = [
    "AttitudeEstimate",
    "ImuNoise",
    "Navigation",
    "Preintegration",
    "estimate_attitude",
    "navigate",
    "preintegrate",
    "strapdown",
    "strapdown_step",
]
