"""Attitude kinematics and propagation. Quaternions are Hamilton, w, x, y, z, body to world."""

from polhode.attitude.kinematics import quaternion_derivative, renormalize, step_constant_rate
from polhode.attitude.propagation import propagate

__all__ = ["propagate", "quaternion_derivative", "renormalize", "step_constant_rate"]
