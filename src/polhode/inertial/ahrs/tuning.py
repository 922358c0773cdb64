"""What the filter assumes of a MEMS sensor and its motion. Fields are in units of the Earth's."""

from polhode.jit import value


@value
class Tuning:
    gyro_noise: float = 2e-4  # rad/s/√Hz
    gyro_noise_turning: float = 3e-4  # The same for each rad/s: misalignment and nonlinearity.
    bias: float = 0.02  # rad/s at the start.
    bias_walk: float = 3e-5  # rad/s/√s
    scale: float = 3e-3  # Error of the gyro's scale.
    accel_noise: float = 0.01  # m/s²/√Hz
    accel_bias: float = 0.05  # m/s²
    accel_bias_walk: float = 1e-3  # m/s²/√s
    leak: float = 3.0  # s after which a displacement is forgotten.
    sway: float = 0.03  # m √s: the least noise of "the displacement is zero".
    sway_time: float = 2.0  # s for which a displacement is correlated.
    sway_memory: float = 5.0  # s over which its size is averaged.
    rest_noise: float = 5e-4  # rad/s/√Hz of "the rate is zero".
    field_noise: float = 0.005  # √s
    misfit_time: float = 3.0  # s for which a misfit of the field is correlated.
    local: float = 0.015  # The field's variation from place to place.
    local_time: float = 10.0  # s of motion for which that is correlated.
    iron: float = 0.015  # Hard iron that calibration has left.
    iron_walk: float = 3e-4  # 1/√s
    delay: float = 0.015  # s between the magnetometer and the gyro.
    gate: float = 0.06  # A misfit beyond this is a disturbance.
