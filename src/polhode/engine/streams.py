"""The streams of a run's `Noise`, one for each use. Stored flights depend on these numbers."""

GUSTS, IMU_NOISE, IMU_WALK, FIXES, FIX_DRIFT, BAROMETER, BAROMETER_DRIFT = range(7)
VIBRATION, FIRST_ESTIMATE = 7, 8
