"""The IMU's place in a tracked body, from the acceleration that turning adds there.

With R the body's attitude and p its position, the IMU at l feels f, where (p + R l)″ = R f + g.
Each side is taken as a second divided difference over three poses, so that no noise is
differentiated further. Within those the gyro gives R, as its noise would otherwise shrink l.
"""

from collections.abc import Callable

import numpy as np

from polhode.inertial.calibration.mocap import MocapFit, UndeterminedError
from polhode.inertial.calibration.regression import fitted
from polhode.jit.elementwise import Array

_LEAST_SPANS = 60
_FARTHEST = 1e9  # In metres. A larger number stands for a missing one.
_SCALE_ERROR = 0.03
# Of the arm, the way down in the poses' world, and the accelerometer's bias, delay and matrix.
_PRIORS = np.repeat([10.0, 1.0, 1.0, 0.02, _SCALE_ERROR], [3, 3, 3, 1, 9])
_ARM, _DOWN, _MATRIX = slice(0, 3), slice(3, 6), slice(10, 19)
_MISFITS = (0.1, 1.0)  # In m/s², the RMS error that is always allowed, and that never is.
_MOST_SCALE_ERROR = 0.15
_HELD = 0.15  # Noise alone then shrinks an axis by at most the square of this.


def lever_arm_of(found: MocapFit, size: float) -> tuple[Array, Array]:
    """With its sigmas, for a gyro that is right. Raises `UndeterminedError`."""
    from scipy.interpolate import make_interp_spline

    imu, poses = found.imu, found.poses
    if imu.accel is None or poses.position is None:
        raise UndeterminedError("It needs accel readings, and poses with positions.")
    placed = (np.abs(poses.position) < _FARTHEST).all(axis=1)
    if len(spans := found.spans(3, placed)) < _LEAST_SPANS:
        raise UndeterminedError("Too few poses have positions. Keep the markers in sight.")
    path, times = found.path(), found.times(spans)

    def bend(values: Array) -> Array:
        """Twice the second divided difference of (spans, 3, …)."""
        steps = np.diff(times).reshape(-1, 2, *[1] * (values.ndim - 2))
        return np.asarray(
            np.diff(np.diff(values, axis=1) / steps, axis=1)[:, 0] / steps.mean(axis=1)
        )

    def smoothed(vectors: Array, integrals: int = 2) -> Array:
        """The mean that `bend` takes of a second derivative, or with one integral its rate."""
        line = make_interp_spline(imu.time, vectors, k=1)
        return bend(line.antiderivative(integrals)(times))

    # The columns are in the gyro's world.
    axes, force = path.attitude.as_matrix(), found.mounting.rotate(imu.accel)
    felt = path.attitude.rotate(force)
    at_poses = path.at(times.ravel()).as_matrix().reshape(-1, 3, 3, 3)
    from_world = at_poses[:, 1] @ poses.attitude[spans[:, 1]].as_matrix().mT
    columns = [
        bend(at_poses),
        -from_world,
        smoothed(axes),
        smoothed(felt, 1)[..., None],
        *(smoothed(axes * each[:, None, None]) for each in force.T),
    ]
    design = np.concatenate(columns, axis=2)
    unexplained = np.vecdot(from_world, bend(poses.position[spans])[:, None]) - smoothed(felt)
    down = np.einsum("sij,si->j", from_world, unexplained)

    def errors(numbers: Array) -> Array:
        """Gravity keeps its size, which the attitudes' noise would shrink."""
        gravity = numbers[_DOWN] * (size / np.linalg.norm(numbers[_DOWN]))
        return np.asarray(
            unexplained + design @ np.r_[numbers[_ARM], gravity, numbers[_DOWN.stop :]]
        )

    start = np.zeros(len(_PRIORS))
    start[_DOWN] = down / np.linalg.norm(down)
    return _arm(errors, start, len(spans))


def _arm(errors: Callable[[Array], Array], start: Array, spans: int) -> tuple[Array, Array]:
    """Between the fits with the accelerometer's matrix free and held, as far as is plausible.

    An axis that feels little but noise and the arm, as a multirotor's level ones do, fits best if
    the matrix shrinks it, and the arm with it. That pull grows with the log, and so must the hold.
    """
    holding = _PRIORS.copy()
    holding[_MATRIX] = _HELD / np.sqrt(spans)
    free, held = (fitted(errors, start, priors, 1e-5) for priors in (_PRIORS, holding))
    if (
        held.rms > np.clip(2.0 * free.rms, *_MISFITS)
        or np.abs(held.values[_MATRIX]).max() > _MOST_SCALE_ERROR
    ):
        raise UndeterminedError(
            "The poses' accelerations do not match the accelerometer's. Check that positions are "
            "in metres, and in the same world axes as the attitudes."
        )
    share = _SCALE_ERROR / max(np.abs(free.values[_MATRIX]).max(), _SCALE_ERROR)
    change = share * (free.values[_ARM] - held.values[_ARM])
    return held.values[_ARM] + change, np.hypot(free.sigmas[_ARM], change)
