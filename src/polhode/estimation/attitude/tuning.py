"""What the filter assumes of a MEMS sensor and its motion. Fields are in units of the Earth's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    gyro_noise: float = 2e-4  # rad/s/√Hz
    gyro_noise_turning: float = 3e-4  # The same for each rad/s, for what the model leaves out.
    bias: float = 0.04  # rad/s at the start.
    vertical_bias: float = 0.005  # The same about the vertical, until a rest, without a field.
    bias_walk: float = 1e-4  # rad/s/√s
    scale: float = 3e-3  # Error of the gyro's scale.
    misalignment: float = 2e-3  # rad between its axes and the accelerometer's.
    rest_noise: float = 5e-4  # rad/s/√Hz of "the rate is zero".

    accel_noise: float = 0.02  # m/s²/√Hz
    accel_bias: float = 0.05  # m/s²
    accel_bias_walk: float = 1e-3  # m/s²/√s
    leak: float = 1.5  # s after which a displacement is forgotten.
    sway: float = 0.03  # m √s: the least noise of "the displacement is zero".
    first_sway: float = (
        2.0  # m until it has been seen. With less, a first stroll passes for a bias.
    )
    sway_time: float = 2.0  # s for which a displacement is correlated.
    sway_memory: float = 10.0  # s over which its size is averaged.

    field_noise: float = 0.015  # √s
    misfit_time: float = 5.0  # s for which a misfit of the field is correlated.
    local: float = 0.007  # The field's variation from place to place.
    local_time: float = 10.0  # s of motion for which that is correlated.
    iron: float = 0.005  # Hard iron that calibration has left.
    iron_walk: float = 3e-4  # 1/√s
    delay: float = 0.015  # s between the magnetometer and the gyro.
    usual_misfit: float = 0.04  # Beyond this, the surroundings or the iron may have changed.
    local_change: float = 0.05  # 1/s: their variances grow at these rates times the excess.
    iron_change: float = 0.01
    gate: float = 0.08  # A misfit beyond this is a disturbance.


TUNING = Tuning()


def share(dt: float, memory: float) -> float:
    """The weight of a new value in a mean that forgets with this time constant."""
    return dt / (dt + memory)
