"""Smooths a simulated flight in GTSAM, with polhode's preintegration as the IMU factor.

Run it with `python examples/gtsam_factor.py`, after `pip install gtsam`.
"""

import gtsam
import numpy as np
from gtsam.symbol_shorthand import B, X

import polhode as ph

# A NavState's tangent is rotation, position, velocity. Ours has the rotation last.
GTSAM_ORDER = [6, 7, 8, 0, 1, 2, 3, 4, 5]


def from_gtsam(state: gtsam.NavState) -> ph.SE23:
    rotation = ph.SO3.from_matrix(state.attitude().matrix())
    return ph.SE23(rotation=rotation, position=state.position(), velocity=state.velocity())


def imu_factor(interval: ph.inertial.Preintegration, keys: list[int]) -> gtsam.CustomFactor:
    """`keys` are those of two `NavState`s and a `ConstantBias`."""

    def error(_: gtsam.CustomFactor, values: gtsam.Values, jacobians: list | None) -> np.ndarray:
        states = [from_gtsam(values.atNavState(key)) for key in keys[:2]]
        bias = values.atConstantBias(keys[2])
        biases = {"gyro_bias": bias.gyroscope(), "accel_bias": bias.accelerometer()}
        if jacobians is not None:  # Rows stay in our order, as the covariance does.
            jacobians[0] = interval.residual_start_jacobian(*states, **biases)[:, GTSAM_ORDER]
            jacobians[1] = interval.residual_end_jacobian(*states, **biases)[:, GTSAM_ORDER]
            by_accel = interval.residual_accel_bias_jacobian(*states, **biases)
            by_gyro = interval.residual_gyro_bias_jacobian(*states, **biases)
            jacobians[2] = np.hstack([by_accel, by_gyro])
        return interval.residual(*states, **biases)

    noise = gtsam.noiseModel.Gaussian.Covariance(interval.covariance, False)
    return gtsam.CustomFactor(noise, keys, error)


def main(seconds: float = 20.0) -> dict[str, float]:
    """The root mean square errors of the fixes and of the estimate."""
    run = ph.simulate("mission")
    imu, count = run.imu, np.count_nonzero(run.fixes.time <= seconds)
    times, fixes = run.fixes.time[:count], run.fixes.position[:count]
    intervals = ph.inertial.preintegrate(
        imu.gyro,
        imu.accel,
        np.diff(imu.time),
        gyro_noise="0.04 deg/s/sqrt(Hz)",
        accel_noise="150 ug/sqrt(Hz)",
        keyframes=times - imu.time[0],
    )

    graph, guess = gtsam.NonlinearFactorGraph(), gtsam.Values()
    sigmas, no_bias = gtsam.noiseModel.Diagonal.Sigmas, gtsam.imuBias.ConstantBias()
    start = gtsam.NavState(gtsam.Rot3(), fixes[0], np.zeros(3))  # Level, at rest, facing east.
    graph.add(gtsam.PriorFactorNavState(X(0), start, sigmas(np.repeat([0.01, 1.0, 0.01], 3))))
    graph.add(gtsam.PriorFactorConstantBias(B(0), no_bias, sigmas(np.repeat([0.1, 0.01], 3))))
    guess.insert(B(0), no_bias)
    for k, interval in enumerate(intervals):
        graph.add(imu_factor(interval, [X(k), X(k + 1), B(0)]))
    turns = ph.SO3.concatenate([ph.SO3.identity(1), intervals.delta.rotation]).cumulative_product()
    for k, (fix, attitude) in enumerate(zip(fixes, turns.as_matrix(), strict=True)):
        graph.add(gtsam.GPSFactor2(X(k), fix, sigmas(np.full(3, 0.05))))
        guess.insert(X(k), gtsam.NavState(gtsam.Rot3(attitude), fix, np.zeros(3)))

    found = gtsam.LevenbergMarquardtOptimizer(graph, guess).optimize()
    estimate = np.array([found.atNavState(X(k)).position() for k in range(count)])
    truth = np.column_stack([np.interp(times, run.time, axis) for axis in run.position.T])
    return {
        name: float(np.linalg.norm(positions - truth) / np.sqrt(count))
        for name, positions in {"fixes": fixes, "estimate": estimate}.items()
    }


if __name__ == "__main__":
    for name, error in main().items():
        print(f"Position error of the {name}: {error * 100:.1f} cm")
