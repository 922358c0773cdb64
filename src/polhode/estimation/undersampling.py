"""What an IMU misses of a motion that is too quick for its rate."""

from polhode.algebra.vector import Vec3, dot

# In radians and m/s. Smaller errors pass for noise, as vibration does. Twice these are reported.
LEAST_ANGLE, LEAST_SPEED = 0.01, 0.15
MOST_ANGLE, MOST_SPEED = 1.0, 30.0  # The greatest sigmas that one step is given.


def squared_error(first: Vec3, second: Vec3, third: Vec3, dt: float) -> float:
    """Of the integral over the last step, from the second difference of three samples.

    A pulse that one sample alone shows could have any area up to twice the trapezoid's. The three
    errors that it gives here add up, in squares, to 0.6 of the trapezoid's area.
    """
    bend = first - second * 2.0 + third
    return dot(bend, bend) * (dt * dt / 16.0)
