"""Says that an IMU was too slow for its motion."""

import numpy as np

from polhode.errors import counted
from polhode.jit.elementwise import Array


def note(sensor: str, step: float, times: Array, worst: float) -> str:
    count = 1 + int((np.diff(times) > 1.0).sum())
    return (
        f"at {1.0 / step:.3g} Hz the {sensor} is too slow for the motion, which changes too much "
        f"between samples in {counted(count, 'place')}, most at t = {worst:.3f} s, so the sigmas "
        "were widened there (log it faster)"
    )
