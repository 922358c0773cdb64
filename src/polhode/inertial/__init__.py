"""Inertial navigation: strapdown, preintegration, and estimates from a log."""

from polhode.inertial.preintegration import preintegrate
from polhode.inertial.preintegration_result import Preintegration
from polhode.inertial.strapdown import strapdown, strapdown_step

__all__ = ["Preintegration", "preintegrate", "strapdown", "strapdown_step"]
