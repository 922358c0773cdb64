"""What an IMU misses of a motion that is too quick for its rate."""

import numpy as np

from polhode.algebra.vector import Vec3, dot
from polhode.errors import counted
from polhode.jit.elementwise import Array

# In radians and m/s. Smaller errors pass for noise, as vibration does. Twice these are reported.
LEAST_ANGLE, LEAST_SPEED = 0.01, 0.15


def squared_error(first: Vec3, second: Vec3, third: Vec3, dt: float) -> float:
    """Of the integral over the last step, from the second difference of three samples.

    A pulse that one sample alone shows could have any area up to twice the trapezoid's. The three
    errors that it gives here add up, in squares, to 0.6 of the trapezoid's area.
    """
    bend = first - second * 2.0 + third
    return dot(bend, bend) * (dt * dt / 16.0)


def note(sensor: str, step: float, times: Array, worst: float) -> str:
    count = 1 + int((np.diff(times) > 1.0).sum())
    return (
        f"at {1.0 / step:.3g} Hz the {sensor} is too slow for the motion, which changes too much "
        f"between samples in {counted(count, 'place')}, most at t = {worst:.3f} s, so the sigmas "
        "were widened there (log it faster)"
    )
