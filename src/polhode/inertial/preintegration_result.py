"""What `preintegrate` gives."""

import functools
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.covariance import unpacked
from polhode.algebra.vector import ZERO
from polhode.estimation.imu_step import EMPTY
from polhode.groups.arrays import Floats
from polhode.groups.batch import Batch
from polhode.groups.forms import VEC3, matrix_form, value_form
from polhode.groups.operation import Operation, Slot, common_type
from polhode.groups.se23 import _POSE, _TWIST, SE23
from polhode.inertial.preintegration_factor import Factor, Measured
from polhode.inertial.readings import gravity_vector
from polhode.jit.elementwise import Array, Elementwise
from polhode.units import USUAL_GRAVITY

# Where the fields of a `Measured` are among its numbers.
_DELTA, _COVARIANCE, _BY_BIAS = slice(1, 11), slice(11, 56), slice(56, 110)
_GYRO_BIAS, _ACCEL_BIAS = slice(110, 113), slice(113, 116)
_MEASURED = value_form(Measured(EMPTY, ZERO, ZERO))

Bias = ArrayLike | None


class Preintegration(Batch):
    """What an IMU says of the motion over an interval, or over a batch of them that can be indexed.

    Errors are on the right, in the order position, velocity, rotation. Methods broadcast over the
    batch. Their `gyro_bias` and `accel_bias` are (..., 3) estimates of the whole bias, by default
    those that were taken off. `gravity` is its size along −z, or its vector in world axes.

    >>> interval = ph.inertial.preintegrate([[0, 0, 0]], [[1, 0, 9.81]], 2.0)
    >>> start = ph.SE23.identity()
    >>> end = interval.predict(start)
    >>> end.position
    array([2., 0., 0.])
    >>> interval.residual(start, end, accel_bias=[0.1, 0, 0])[[0, 3]].round(12)
    array([0.2, 0.2])
    """

    __slots__ = ()

    def __init__(self) -> None:
        raise TypeError("A Preintegration is made by preintegrate(gyro, accel, dt).")

    @property
    def delta(self) -> SE23:
        """The motion in the body axes of the start, from rest and without gravity."""
        return SE23._of(self._numbers[..., _DELTA], self._dtype)

    @property
    def duration(self) -> Floats:
        """(...), in seconds."""
        return self._given(self._numbers[..., 0])[()]

    @property
    def covariance(self) -> Floats:
        """(..., 9, 9), of the error of `delta`, and so of the `residual`."""
        return self._given(unpacked(self._numbers[..., _COVARIANCE]))

    @property
    def gyro_bias(self) -> Floats:
        """(..., 3) in rad/s, as taken off the readings."""
        return self._given(self._numbers[..., _GYRO_BIAS])

    @property
    def accel_bias(self) -> Floats:
        """(..., 3) in m/s², as taken off the readings."""
        return self._given(self._numbers[..., _ACCEL_BIAS])

    @property
    def delta_gyro_bias_jacobian(self) -> Floats:
        """The (..., 9, 3) Jacobian of `delta` in `gyro_bias`."""
        return self._given(self._numbers[..., _BY_BIAS].reshape(*self.shape, 9, 6)[..., :3])

    @property
    def delta_accel_bias_jacobian(self) -> Floats:
        """The (..., 9, 3) Jacobian of `delta` in `accel_bias`."""
        return self._given(self._numbers[..., _BY_BIAS].reshape(*self.shape, 9, 6)[..., 3:])

    def corrected(self, *, gyro_bias: Bias = None, accel_bias: Bias = None) -> SE23:
        """`delta` for other biases, to first order in their change."""
        delta, _ = _operation("corrected").run(self, *self._biases(gyro_bias, accel_bias))
        return SE23._of(delta, self._dtype)

    def predict(
        self,
        start: SE23,
        *,
        gyro_bias: Bias = None,
        accel_bias: Bias = None,
        gravity: ArrayLike = USUAL_GRAVITY,
    ) -> SE23:
        """The state at the end of the interval."""
        return SE23._of(*self._run("predict", gyro_bias, accel_bias, gravity, start))

    def residual(
        self,
        start: SE23,
        end: SE23,
        *,
        gyro_bias: Bias = None,
        accel_bias: Bias = None,
        gravity: ArrayLike = USUAL_GRAVITY,
    ) -> Floats:
        """(..., 9): `end.minus(predict(start))`, which is zero if the states fit the readings."""
        return self._array("residual", gyro_bias, accel_bias, gravity, start, end)

    def residual_start_jacobian(
        self,
        start: SE23,
        end: SE23,
        *,
        gyro_bias: Bias = None,
        accel_bias: Bias = None,
        gravity: ArrayLike = USUAL_GRAVITY,
    ) -> Floats:
        """The (..., 9, 9) Jacobian in `start`."""
        return self._array("residual_start_jacobian", gyro_bias, accel_bias, gravity, start, end)

    def residual_end_jacobian(
        self,
        start: SE23,
        end: SE23,
        *,
        gyro_bias: Bias = None,
        accel_bias: Bias = None,
        gravity: ArrayLike = USUAL_GRAVITY,
    ) -> Floats:
        """The (..., 9, 9) Jacobian in `end`."""
        return self._array("residual_end_jacobian", gyro_bias, accel_bias, gravity, start, end)

    def residual_gyro_bias_jacobian(
        self,
        start: SE23,
        end: SE23,
        *,
        gyro_bias: Bias = None,
        accel_bias: Bias = None,
        gravity: ArrayLike = USUAL_GRAVITY,
    ) -> Floats:
        """The (..., 9, 3) Jacobian in `gyro_bias`."""
        return self._array(
            "residual_gyro_bias_jacobian", gyro_bias, accel_bias, gravity, start, end
        )

    def residual_accel_bias_jacobian(
        self,
        start: SE23,
        end: SE23,
        *,
        gyro_bias: Bias = None,
        accel_bias: Bias = None,
        gravity: ArrayLike = USUAL_GRAVITY,
    ) -> Floats:
        """The (..., 9, 3) Jacobian in `accel_bias`."""
        return self._array(
            "residual_accel_bias_jacobian", gyro_bias, accel_bias, gravity, start, end
        )

    def __repr__(self) -> str:
        shape = f"shape {self.shape}, " if self.shape else ""
        return f"<Preintegration: {shape}{self._numbers[..., 0].sum():.6g} s>"

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("A Preintegration is no array. Choose a part, such as covariance.")

    def _given(self, numbers: Array) -> Floats:
        return numbers.astype(self._dtype)

    def _biases(self, gyro: Bias, accel: Bias) -> tuple[ArrayLike, ArrayLike]:
        return (
            self._numbers[..., _GYRO_BIAS] if gyro is None else gyro,
            self._numbers[..., _ACCEL_BIAS] if accel is None else accel,
        )

    def _run(
        self, name: str, gyro: Bias, accel: Bias, gravity: ArrayLike, *states: SE23
    ) -> tuple[Array, np.dtype[Any]]:
        down = gravity_vector(f"Preintegration.{name}", gravity)
        result, _ = _operation(name).run(self, *self._biases(gyro, accel), down, *states)
        return result, common_type([each.dtype for each in (self, *states)])

    def _array(self, name: str, *arguments: Any) -> Floats:
        result, dtype = self._run(name, *arguments)
        return result.astype(dtype, copy=False)


_INPUTS = (
    (Slot("self", _MEASURED.shape, Preintegration), _MEASURED),
    *((Slot(name, VEC3.shape), VEC3) for name in ("gyro_bias", "accel_bias", "gravity")),
    *((Slot(name, _POSE.shape, SE23), _POSE) for name in ("start", "end")),
)
# How many of the inputs each method takes, and what it gives.
_SIGNATURES = {
    "corrected": (3, _POSE),
    "predict": (5, _POSE),
    "residual": (6, _TWIST),
    "residual_start_jacobian": (6, matrix_form(9, 9)),
    "residual_end_jacobian": (6, matrix_form(9, 9)),
    "residual_gyro_bias_jacobian": (6, matrix_form(9, 3)),
    "residual_accel_bias_jacobian": (6, matrix_form(9, 3)),
}


@functools.cache
def _operation(name: str) -> Operation:
    def kernel(*given: Any) -> Any:
        return getattr(Factor(*given[:3]), name)(*given[3:])

    count, output = _SIGNATURES[name]
    slots, forms = zip(*_INPUTS[:count], strict=True)
    engine = Elementwise(kernel, forms, output, untrusted=(1, 2))
    return Operation(f"Preintegration.{name}", engine, slots)
