"""What every pointing path gives, from the angles of its mount."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra import gimbal
from polhode.errors import InputError, choice
from polhode.groups.arrays import Floats, as_floats, require_finite
from polhode.groups.forms import SCALAR, VEC3, WXYZ
from polhode.groups.operation import Operation
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.pointing.curve import Curve

Pair = tuple[Array, Array]  # Azimuth and elevation, or their rates.

_SENSES = {"north": -1.0, "east": 1.0}
_CHUNK = 1 << 14  # Times at once, so that all but the result stays in the processor's cache.

_ANGLES = dict.fromkeys(("sense", "azimuth", "elevation"), SCALAR)
_RATES = dict.fromkeys(("sense", "elevation", "azimuth rate", "elevation rate"), SCALAR)
_DIRECTION = Operation.of("direction", gimbal.direction, _ANGLES, VEC3)
_ATTITUDE = Operation.of("attitude", gimbal.attitude, _ANGLES, WXYZ)
_ANGULAR_VELOCITY = Operation.of("angular_velocity", gimbal.angular_velocity, _RATES, VEC3)


def finite(given: Any, name: str, axes: int) -> Array:
    """An argument that must be one finite number, or one list of them."""
    array = as_floats(given, name).astype(np.float64)
    if array.ndim != axes:
        wanted = "a list of numbers" if axes else "one number"
        raise InputError(f"{name} must be {wanted}, but has the shape {array.shape}.")
    require_finite(array, name, 0)
    return array


def wrapped(azimuth: Array, elevation: Array) -> Pair:
    """The same direction with the azimuth in [0, 2π) and the elevation in [−π/2, π/2]."""
    elevation = np.fmod(elevation, math.tau)
    elevation = elevation - np.copysign(math.tau, elevation) * (np.abs(elevation) > math.pi)
    over = np.abs(elevation) > math.pi / 2
    elevation = np.where(over, np.copysign(math.pi, elevation) - elevation, elevation)
    azimuth = np.mod(np.fmod(azimuth, math.tau) + math.pi * over, math.tau)
    return np.where(azimuth < math.tau, azimuth, 0.0), elevation  # −1e-20 rounds up to 2π.


class Base(NamedTuple):
    """How what a mount stands on is turned. Its y axis stands for north."""

    attitude: SO3
    rate: Array  # In its own axes.


class Path(ABC):
    """Each method takes times in seconds, of any shape (...). Results are in radians."""

    def __init__(self, azimuth_from: str) -> None:
        self._sense = _SENSES[choice("azimuth_from", azimuth_from, _SENSES)]

    @property
    def _span(self) -> tuple[float, float] | None:
        """The first and last time that it was given for, if it was."""
        corners = self._corners
        return (corners[0], corners[-1]) if len(corners) > 1 else None

    def __repr__(self) -> str:
        span = "{:.7g} to {:.7g} s".format(*self._span) if self._span else "at any time"
        return f"<{type(self).__name__}: {span}>"

    @abstractmethod
    def _mount_angles(self, times: Array) -> Pair: ...

    @abstractmethod
    def _mount_rates(self, times: Array) -> Pair: ...

    def _base(self, times: Array) -> Base | None:
        """None for one that is level and faces north."""
        return None

    def _places(self, times: Array) -> list[Array]:
        """Where the mount is, and then any target."""
        return [np.zeros((len(times), 3))]

    @property
    def _corners(self) -> Array:
        """The times between which the rates are smooth."""
        return np.empty(0)

    def _direction(self, times: Array) -> Array:
        own = _DIRECTION(self._sense, *self._mount_angles(times))
        return base.attitude.rotate(own) if (base := self._base(times)) else own

    def _on_base(self, times: Array) -> SO3:
        return SO3._of(_ATTITUDE(self._sense, *self._mount_angles(times)), np.dtype(float))

    def _attitude(self, times: Array) -> Array:
        own = self._on_base(times)
        return (base.attitude @ own if (base := self._base(times)) else own)._numbers

    def _angular_velocity(self, times: Array) -> Array:
        elevation = self._mount_angles(times)[1]
        own = _ANGULAR_VELOCITY(self._sense, elevation, *self._mount_rates(times))
        if (base := self._base(times)) is None:
            return own
        return np.asarray(own + self._on_base(times).inverse().rotate(base.rate))

    def _over(
        self, times: ArrayLike, width: int, part: Callable[[Array], Any], narrow: bool = True
    ) -> Floats:
        name = f"{type(self).__name__}: times"
        given = as_floats(times, name)
        require_finite(given, name, 0)
        flat, result = (
            given.reshape(-1),
            np.empty((given.size, width), given.dtype if narrow else float),
        )
        for start in range(0, len(flat), _CHUNK):
            with np.errstate(all="ignore"):
                rows = part(flat[start : start + _CHUNK].astype(np.float64, copy=False))
            if isinstance(rows, tuple) and not np.isfinite(rows := np.stack(rows, axis=-1)).all():
                raise InputError(f"{name}: an angle or its rate overflows. Check the units.")
            result[start : start + _CHUNK] = rows
        return result.reshape(*given.shape, width)

    def direction(self, times: ArrayLike) -> Floats:
        """(..., 3) unit vectors along the boresight: east, north, up."""
        return self._over(times, 3, self._direction)

    def angles(self, times: ArrayLike) -> Floats:
        """(..., 2): azimuth in [0, 2π) and elevation in [−π/2, π/2].

        Past the zenith, the elevation comes down on the far side and the azimuth turns by π.
        """
        angles = self._over(times, 2, lambda t: wrapped(*self._mount_angles(t)))
        angles[..., 0] *= angles[..., 0] < angles.dtype.type(
            math.tau
        )  # As float32 may round it up.
        return angles

    def spherical(self, times: ArrayLike) -> Floats:
        """(..., 3): a radius of 1, and then `angles`."""
        return np.insert(self.angles(times), 0, 1.0, axis=-1)

    def mount_angles(self, times: ArrayLike) -> Floats:
        """(..., 2): azimuth and elevation as the mount's axes turn, with no wrapping."""
        return self._over(times, 2, self._mount_angles)

    def mount_rates(self, times: ArrayLike) -> Floats:
        """(..., 2): the derivatives of `mount_angles`, in rad/s."""
        return self._over(times, 2, self._mount_rates)

    def attitude(self, times: ArrayLike) -> SO3:
        """Body to world, with body x along the boresight and body y along the elevation axis."""
        wxyz = self._over(times, 4, self._attitude, narrow=False)
        return SO3._of(wxyz, as_floats(times, "times").dtype)

    def angular_velocity(self, times: ArrayLike) -> Floats:
        """(..., 3), in rad/s and in the body axes of `attitude`."""
        return self._over(times, 3, self._angular_velocity)


class Interpolated(Path):
    """A path whose angles are those of a curve."""

    _curve: Curve

    def _mount_angles(self, times: Array) -> Pair:
        azimuth, elevation = self._curve.at(times).T
        return azimuth, elevation

    def _mount_rates(self, times: Array) -> Pair:
        azimuth, elevation = self._curve.rate(times).T
        return azimuth, elevation

    @property
    def _corners(self) -> Array:
        return self._curve.time
