"""Measurements that aid navigation, as users give them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.matrix import Mat3
from polhode.algebra.vector import Vec3
from polhode.errors import InputError
from polhode.estimation import aids
from polhode.groups.arrays import as_floats
from polhode.groups.operation import require_member
from polhode.groups.so3 import SO3
from polhode.inertial import events
from polhode.inertial.arguments import numbers
from polhode.inertial.events import Series
from polhode.inertial.own_aid import TracedAid
from polhode.jit.elementwise import Array

_LEAST_SIGMA, _FARTHEST = 1e-6, 1e12
SLIP_SIGMA = 0.1  # m/s


class AidOptions(TypedDict, total=False):
    lever_arm: ArrayLike
    delay: float
    gate: float
    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Aid:
    """One sensor's readings, for `navigate`. Make one with the method for its kind.

    In each, `time` is (n,) in seconds on the IMU's clock, or Unix time if its log has a date. The
    readings have a row for each time. NaN, or a sigma of infinity, marks what was not measured.
    `sigma` is that of one reading's white noise: one number, one for each axis, or a row of those
    for each time. Units are SI, and the world's axes are east, north and up. Each also takes these:

    - `lever_arm`: from the IMU to the sensor, in metres and the IMU's axes.
    - `delay`: the seconds by which the stamps are late.
    - `gate`: a reading that is further from its prediction than so many sigmas is refused. It is 5
      by default, and up to 2.4 times as wide while the filter is far less sure than the sensor.
    - `name`: in results and messages.

    >>> ph.inertial.Aid.barometer([0.0, 0.5, 1.0], [120.3, 120.1, 120.9], sigma=0.5)
    <Aid: barometer, 3 readings>
    """

    name: str
    _parts: tuple[Series, ...]
    _is_mounted: bool = True  # Or else `navigate` is to find which way the vehicle points.
    _is_timed: bool = True  # Or else it holds throughout.
    _found_at: int | None = None  # The epoch of the log that it was found in.
    _notes: tuple[str, ...] = ()
    _has_nan: bool = False

    def __repr__(self) -> str:
        count = f", {len(self._parts[0].time):,} readings" * self._is_timed
        return f"<Aid: {self.name}{count}>"

    @staticmethod
    def position(
        time: ArrayLike,
        position: ArrayLike,
        sigma: ArrayLike,
        *,
        drift: ArrayLike | None = None,
        drift_time: float = 60.0,
        **options: Unpack[AidOptions],
    ) -> "Aid":
        """(n, 3). `drift` is the sigma of an error that persists for `drift_time`, as GNSS has."""
        given, aid = _Given("position", time, options), aids.Position()
        if drift is not None:
            sigmas = given.number("drift", drift, [(), (3,)], _LEAST_SIGMA) * np.ones(3)
            memory = given.number("drift_time", drift_time, [()], _LEAST_SIGMA)
            aid = aids.Position(Vec3(*sigmas.tolist()), float(memory))
        return given.aid(given.series(aid, given.rows("position", position, 3), sigma))

    @staticmethod
    def velocity(
        time: ArrayLike, velocity: ArrayLike, sigma: ArrayLike, **options: Unpack[AidOptions]
    ) -> "Aid":
        """(n, 3), in the world's axes."""
        given = _Given("velocity", time, options)
        return given.aid(given.series(aids.Velocity(), given.rows("velocity", velocity, 3), sigma))

    @staticmethod
    def attitude(
        time: ArrayLike, attitude: SO3, sigma: ArrayLike, **options: Unpack[AidOptions]
    ) -> "Aid":
        """Of the IMU's axes. `sigma` is in radians about those."""
        given = _Given("attitude", time, options)
        return given.aid(given.attitude(attitude, sigma))

    @staticmethod
    def pose(
        time: ArrayLike,
        position: ArrayLike,
        attitude: SO3,
        position_sigma: ArrayLike,
        attitude_sigma: ArrayLike,
        **options: Unpack[AidOptions],
    ) -> "Aid":
        """A position and an attitude, each of which has to pass the gate by itself."""
        given = _Given("pose", time, options)
        place = given.series(aids.Position(), given.rows("position", position, 3), position_sigma)
        return given.aid(place, given.attitude(attitude, attitude_sigma))

    @staticmethod
    def barometer(
        time: ArrayLike,
        altitude: ArrayLike,
        sigma: ArrayLike,
        *,
        walk: float = 0.05,
        **options: Unpack[AidOptions],
    ) -> "Aid":
        """(n,) pressure altitudes. Their offset, whose random `walk` is in m/√s, is estimated.

        So is the scale error of air that is warmer or colder than the standard atmosphere's.
        """
        given = _Given("barometer", time, options)
        aid = aids.PressureAltitude(walk=float(given.number("walk", walk, [()], 0.0)))
        return given.aid(given.series(aid, given.rows("altitude", altitude, 1), sigma))

    @staticmethod
    def magnetometer(
        time: ArrayLike,
        field: ArrayLike,
        sigma: ArrayLike = events.HEADING_SIGMA,
        **options: Unpack[AidOptions],
    ) -> "Aid":
        """(n, 3) in the IMU's axes and any unit, for heading alone. `sigma` is in radians."""
        given = _Given("magnetometer", time, options)
        rows = given.rows("field", field, 3)
        rows = np.where(rows.any(axis=1, keepdims=True), rows, np.nan)
        return given.aid(given.series(aids.MagneticHeading(0.0), rows, sigma))

    @staticmethod
    def body_velocity(
        time: ArrayLike,
        velocity: ArrayLike,
        sigma: ArrayLike,
        *,
        mounting: SO3 | None = None,
        **options: Unpack[AidOptions],
    ) -> "Aid":
        """(n, 3) over the ground in a sensor's axes, as of optical flow or a Doppler log.

        `mounting` is from the IMU's axes to the sensor's. Its error, of about 6°, is estimated, and
        so is a scale error of about 2%.
        """
        given = _Given("body velocity", time, options)
        rows = given.rows("velocity", velocity, 3)
        return given.aid(given.series(given.mounted(mounting), rows, sigma))

    @staticmethod
    def wheel_speed(
        time: ArrayLike,
        speed: ArrayLike,
        sigma: ArrayLike,
        *,
        slip_sigma: float | None = SLIP_SIGMA,
        mounting: SO3 | None = None,
        **options: Unpack[AidOptions],
    ) -> "Aid":
        """(n,) along the vehicle's x, at the middle of its rear axle. It includes `no_slip`.

        With `slip_sigma=None` it does not. Errors are estimated as for `body_velocity`. Without a
        `mounting`, `navigate` finds the forward axis from the log, and a `Navigator` takes x.
        """
        given = _Given("wheel speed", time, options)
        rows = given.rows("speed", speed, 1)
        across = np.inf if slip_sigma is None else given.number("slip_sigma", slip_sigma, [()], 0.0)
        sigmas = np.hstack([given.sigmas(sigma, 1), np.full((len(rows), 2), across)])
        rows = np.hstack([rows, 0.0 * rows, 0.0 * rows])
        aid = given.aid(given.series(given.mounted(mounting), rows, sigmas))
        return replace(aid, _is_mounted=mounting is not None)

    @staticmethod
    def no_slip(
        sigma: float = SLIP_SIGMA, *, mounting: SO3 | None = None, **options: Unpack[AidOptions]
    ) -> "Aid":
        """A car moves along its x, and neither sideways nor up. That is used twice a second.

        It holds at the middle of the rear axle, to which `lever_arm` points.
        """
        given = _Given("no slip", 0.0, options)
        sigmas = np.array([np.inf, *[given.number("sigma", sigma, [()], 0.0)] * 2])
        series = given.series(given.mounted(mounting), np.zeros((1, 3)), sigmas)
        return replace(given.aid(series), _is_timed=False)

    @staticmethod
    def standstill(
        time: ArrayLike,
        sigma: float = events.STILL_SPEED,
        rate_sigma: float = events.STILL_RATE,
        **options: Unpack[AidOptions],
    ) -> "Aid":
        """Times at which the body has been still for 0.2 s. The sigmas are in m/s and rad/s."""
        given = _Given("standstill", time, options)
        none = np.zeros((len(given.time), 3))
        parts = (
            given.series(aids.Velocity(), none, sigma),
            given.series(aids.ZeroRate(), none, rate_sigma),
        )
        return given.aid(*(replace(each, lever_arm=(0.0,) * 3) for each in parts))

    @staticmethod
    def range(
        time: ArrayLike,
        distance: ArrayLike,
        beacon: ArrayLike,
        sigma: ArrayLike,
        **options: Unpack[AidOptions],
    ) -> "Aid":
        """(n,) distances to a beacon whose position is (3,), or (n, 3) with one for each."""
        given = _Given("range", time, options)
        rows = np.hstack([given.rows("distance", distance, 1), given.rows("beacon", beacon, 3)])
        return given.aid(given.series(aids.Range(), rows, sigma))

    @staticmethod
    def function(
        time: ArrayLike,
        measured: ArrayLike,
        function: Callable[..., Any],
        sigma: ArrayLike,
        *,
        parameters: Mapping[str, ArrayLike] | None = None,
        angles: ArrayLike = False,
        **options: Unpack[AidOptions],
    ) -> "Aid":
        """Readings of up to six numbers, which `function(state, **parameters)` predicts.

        It is written as a scenario's functions are, and its Jacobian is found from it. `state` has
        the sensor's `position`, `velocity`, `attitude` and `angular_velocity`. A parameter is a
        number, a list of numbers, or (n, k) with a row for each time. Three make a `Vec3`, and (n,
        1) a number. `angles` says, for all results or for each, whether it wraps at a whole turn.
        """
        usual = getattr(function, "__name__", "")
        given = _Given(usual if usual.isidentifier() else "function", time, options)
        if not isinstance(parameters, Mapping | None):
            raise InputError(f"{given.name}: parameters must be a dict, by the arguments' names.")
        arrays = {
            k: np.atleast_2d(as_floats(x, f"{given.name}: {k}"))
            for k, x in (parameters or {}).items()
        }
        widths = {key: each.shape[-1] * (each.shape[-1] > 1) for key, each in arrays.items()}
        code = TracedAid(given.name, function, widths)
        axes = code.widths[0]
        wraps = (
            given.number("angles", as_floats(angles, f"{given.name}: angles"), [(), (axes,)]) != 0.0
        )
        aid = aids.UserMeasurement(code, tuple((math.tau * wraps * np.ones(axes)).tolist()))
        rows = [given.rows(key, each, each.shape[-1]) for key, each in arrays.items()]
        rows = [given.rows("measured", measured, axes), *rows]
        return given.aid(given.series(aid, np.hstack(rows), sigma))


class _Given:
    """Checks the arguments of one aid."""

    def __init__(self, usual_name: str, time: ArrayLike, options: AidOptions) -> None:
        if unknown := options.keys() - AidOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument '{unknown.pop()}'")
        self.name, self._has_nan = str(options.get("name") or usual_name), False
        stamps = np.atleast_1d(as_floats(time, f"{self.name}: time"))
        self.time = self.number("time", stamps, [(stamps.size,)])
        self._more: dict[str, Any] = {"name": self.name}
        if "delay" in options:
            self.time = self.time - self.number("delay", options["delay"], [()])
        if "lever_arm" in options:
            self._more["lever_arm"] = self.number("lever_arm", options["lever_arm"], [(3,)])
        if "gate" in options:
            gate = np.minimum(as_floats(options["gate"], f"{self.name}: gate"), 1e50)
            self._more["gate"] = float(self.number("gate", gate, [()], _LEAST_SIGMA))

    def number(self, key: str, given: Any, shapes: Any, least: float = -1e150) -> Array:
        return numbers(f"{self.name}: {key}", given, shapes, least)

    def rows(self, key: str, given: ArrayLike, width: int, most: float = _FARTHEST) -> Array:
        """One row may serve all times."""
        rows, count = as_floats(given, f"{self.name}: {key}").astype(np.float64), len(self.time)
        rows = rows[:, None] if width == rows.ndim == 1 else rows
        if rows.shape not in ((count, width), (width,), (1, width), *[()] * (width == 1)):
            raise InputError(
                f"{self.name}: {key} has the shape {np.shape(given)}. Give {width} "
                f"number{'s' * (width > 1)} for each reading, of which there are {count:,}."
            )
        if (np.abs(rows) > most).any():
            raise InputError(
                f"{self.name}: {key} is over {_FARTHEST:g}, which no sensor measures. Give it in "
                "SI, with NaN where there is no reading."
            )
        return np.broadcast_to(rows, (count, width))

    def sigmas(self, given: ArrayLike, axes: int) -> Array:
        sigma, count = as_floats(given, f"{self.name}: sigma"), len(self.time)
        if sigma.shape != (axes,) and sigma.shape in ((), (count,), (count, 1)):
            return np.full((count, axes), sigma.reshape(-1, 1), np.float64)
        return self.rows("sigma", sigma, axes, math.inf)

    def series(self, aid: aids.MeasurementModel, rows: Array, sigma: ArrayLike) -> Series:
        """Its first numbers are an axis each, unless the whole row makes them."""
        (axes, count), absent = aid.widths, np.zeros((len(rows), 1), bool)
        sigmas = self.sigmas(sigma, axes)
        if (missing := np.isnan(rows)).any():
            absent = missing[:, axes * aid.BY_AXIS :].any(axis=1, keepdims=True) | missing[:, :axes]
            self._has_nan |= bool((absent & (sigmas < _FARTHEST)).any())
            rows = np.where(missing, 0.0, rows)
        if not ((sigmas >= 0.0) | absent).all():
            raise InputError(f"{self.name}: sigma is negative or NaN. Give a standard deviation.")
        sigmas = np.where(absent | (sigmas > _FARTHEST), 0.0, np.maximum(sigmas, _LEAST_SIGMA))
        return Series(aid, self.time, sigmas, np.array(rows[:, :count]), **self._more)

    def attitude(self, attitude: SO3, sigma: ArrayLike) -> Series:
        wxyz = require_member(attitude, f"{self.name}: attitude", SO3)._numbers
        return self.series(aids.Orientation(), self.rows("attitude", wxyz, 4), sigma)

    def mounted(self, mounting: SO3 | None) -> aids.BodyVelocity:
        matrix = np.eye(3)
        if mounting is not None:
            turn = require_member(mounting, f"{self.name}: mounting", SO3).as_matrix()
            matrix = self.number("mounting", turn, [(3, 3)])
        return aids.BodyVelocity(Mat3.of(matrix.tolist()))

    def aid(self, *parts: Series) -> Aid:
        return Aid(self.name, parts, _has_nan=self._has_nan)
