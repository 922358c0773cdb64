"""Navigation one sample at a time."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.covariance import unpacked
from polhode.errors import InputError
from polhode.groups.operation import require_member
from polhode.groups.se23 import SE23
from polhode.groups.so3 import SO3
from polhode.inertial import events, uncertainty
from polhode.inertial.aid import SLIP_SIGMA, Aid, AidOptions
from polhode.inertial.arguments import declination_of, numbers, size_of
from polhode.inertial.noise import ImuNoise
from polhode.inertial.readings import FASTEST, HARDEST
from polhode.inertial.sample_window import PACK, ROW_BYTES
from polhode.inertial.stream import EventQueue, Start
from polhode.inertial.verdict import HEADING_LIMIT
from polhode.inertial.worlds import world_of
from polhode.jit.elementwise import Array
from polhode.logs import origins

Passed = bool | Any  # For a batch, an array of flags.

_MOST_DELAY = 60.0
_FASTEST_SQUARED, _HARDEST_SQUARED = FASTEST**2, HARDEST**2


class Navigator:
    """The filter of `navigate(causal=True)`, one sample at a time, for one vehicle or a batch.

    Call `predict` with each sample of the IMU, and an `update_` method with each reading of an aid
    as it arrives. Those are described at `Aid`, and take its `lever_arm`, `delay` and `gate`. A
    reading is applied at `delay` seconds before the last sample. Each returns whether it passed
    the gate. Give two sensors of one kind a `name` each, so that they have errors of their own.
    Bad input raises `InputError`, and leaves the filter as it was.

    For a batch, give samples and readings a leading axis of vehicles, which share their times. A
    reading that is NaN skips that vehicle.

    Args:
        noise: What is known of the IMU. The rest is chosen to fit, from the range of MEMS parts.
        start: The state at time zero. Without it the filter levels itself, finds its heading from
            the aids, and counts its position from the start until the first fix.
        start_sigma: Of that position, velocity and attitude, in metres, m/s and radians.
        origin: The latitude and longitude in degrees, and the altitude, of position zero. With it
            the Earth is round and turns, and the world's axes are those at the origin.
        gravity: In m/s². By default that of the origin, or else 9.81.
        declination: Radians by which magnetic north is east of true north.
        max_delay: The seconds for which it remembers, so that it can take a late reading.

    >>> navigator = ph.inertial.Navigator()
    >>> for sample in range(1, 301):
    ...     navigator.predict(0.01, [0, 0, 0], [0, 0, 9.81])
    ...     if sample % 20 == 0:
    ...         used = navigator.update_position([sample / 100, 0, 5], sigma=0.05, delay=0.1)
    >>> navigator.position.round(2) + 0, navigator.velocity.round(2) + 0
    (array([3.1, 0. , 5. ]), array([1., 0., 0.]))
    """

    def __init__(
        self,
        noise: ImuNoise | None = None,
        *,
        start: SE23 | None = None,
        start_sigma: ArrayLike = (1.0, 0.5, 0.05),
        origin: ArrayLike | None = None,
        gravity: float | None = None,
        declination: float = 0.0,
        max_delay: float = 1.0,
    ) -> None:
        if not isinstance(noise, ImuNoise | None):
            raise InputError("Navigator: noise must be a ph.inertial.ImuNoise.")
        first = None
        if start is not None:
            rows = require_member(start, "Navigator: start", SE23)._numbers
            rows = numbers("Navigator: start", rows, [(10,), (len(rows), 10)])
            sigmas = numbers("Navigator: start_sigma", start_sigma, [(3,)], least=0.0)
            first = Start(rows, sigmas.tolist())
        site = None if origin is None else origins.checked("Navigator", origin)
        if (delay := float(numbers("Navigator: max_delay", max_delay, [()], 0.0))) > _MOST_DELAY:
            raise InputError(f"Navigator: max_delay is over {_MOST_DELAY:g} s, the limit.")
        world = world_of(site, size_of("Navigator: gravity", gravity))
        north = declination_of("Navigator", declination)
        self._stream = EventQueue(noise or ImuNoise(), world, north, first, delay)

    def __copy__(self) -> "Navigator":
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        batch = "".join(f"{count:,} vehicles, " for count in self._stream.batch)
        return f"<Navigator: {batch}at {self.time:.7g} s>"

    def predict(self, dt: float, gyro: ArrayLike, accel: ArrayLike) -> None:
        """Move on by `dt` seconds, to a sample of the rate in rad/s and specific force in m/s².

        A step takes the mean of the samples at its ends. The first sample is held through its
        step, which may be zero.
        """
        stream = self._stream
        rate: Any = gyro
        force: Any = accel
        try:  # The usual sample takes no call but those that store it.
            x, y, z = rate.tolist() if type(rate) is np.ndarray else rate
            u, v, w = force.tolist() if type(force) is np.ndarray else force
            window, step = stream.window, float(dt + 0.0)
            time, count = stream.time + step, len(window.times)
            if is_usual := (
                0.0 < step < stream.longest_usual
                and count < window.room
                and x * x + y * y + z * z < _FASTEST_SQUARED
                and u * u + v * v + w * w < _HARDEST_SQUARED
            ):
                PACK(window.memory, count * ROW_BYTES, step, x, y, z, u, v, w, 0.0, 0.0)
                window.times.append(time)
                stream.time = time
        except (TypeError, ValueError, AttributeError):
            is_usual = False
        if not is_usual:
            stream.predict(dt, gyro, accel)
        elif time >= stream.next_tick:
            stream.tick()

    def _update(self, make: Callable[..., Aid], *arguments: Any, **options: Any) -> Any:
        return self._stream.update(make(self._stream.now, *arguments, **options))

    def update_position(
        self,
        position: ArrayLike,
        sigma: ArrayLike,
        *,
        drift: ArrayLike | None = None,
        drift_time: float = 60.0,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """In metres east, north and up. An axis that is not measured has a sigma of infinity."""
        return self._update(
            Aid.position, position, sigma, drift=drift, drift_time=drift_time, **options
        )

    def update_velocity(
        self, velocity: ArrayLike, sigma: ArrayLike, **options: Unpack[AidOptions]
    ) -> Passed:
        """In m/s east, north and up."""
        return self._update(Aid.velocity, velocity, sigma, **options)

    def update_attitude(
        self, attitude: SO3, sigma: ArrayLike, **options: Unpack[AidOptions]
    ) -> Passed:
        """Of the IMU's axes."""
        return self._update(Aid.attitude, attitude, sigma, **options)

    def update_pose(
        self,
        position: ArrayLike,
        attitude: SO3,
        position_sigma: ArrayLike,
        attitude_sigma: ArrayLike,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """As from motion capture."""
        return self._update(Aid.pose, position, attitude, position_sigma, attitude_sigma, **options)

    def update_barometer(
        self,
        altitude: ArrayLike,
        sigma: ArrayLike,
        *,
        walk: float = 0.05,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """A pressure altitude in metres, above any level."""
        return self._update(Aid.barometer, altitude, sigma, walk=walk, **options)

    def update_magnetometer(
        self,
        field: ArrayLike,
        sigma: ArrayLike = events.HEADING_SIGMA,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """In the IMU's axes and any unit. `sigma` is of its heading, in radians."""
        return self._update(Aid.magnetometer, field, sigma, **options)

    def update_body_velocity(
        self,
        velocity: ArrayLike,
        sigma: ArrayLike,
        *,
        mounting: SO3 | None = None,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """In m/s and a sensor's axes, as from optical flow or a Doppler log."""
        return self._update(Aid.body_velocity, velocity, sigma, mounting=mounting, **options)

    def update_wheel_speed(
        self,
        speed: ArrayLike,
        sigma: ArrayLike,
        *,
        slip_sigma: float | None = SLIP_SIGMA,
        mounting: SO3 | None = None,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """In m/s along the vehicle's x, which does not slide."""
        wheels = {"slip_sigma": slip_sigma, "mounting": mounting}
        return self._update(Aid.wheel_speed, speed, sigma, **wheels, **options)

    def update_no_slip(
        self,
        sigma: float = SLIP_SIGMA,
        *,
        mounting: SO3 | None = None,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """The vehicle moves along its x, and neither sideways nor up."""
        return self._stream.update(Aid.no_slip(sigma, mounting=mounting, **options))

    def update_standstill(
        self,
        sigma: float = events.STILL_SPEED,
        rate_sigma: float = events.STILL_RATE,
        *,
        where: ArrayLike = True,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """The body has been still for 0.2 s. In a batch, `where` says which vehicles have."""
        sigmas = (
            np.where(np.reshape(where, (-1, 1)), x, [math.inf] * 3) for x in (sigma, rate_sigma)
        )
        return self._update(Aid.standstill, *sigmas, **options)

    def update_range(
        self,
        distance: ArrayLike,
        beacon: ArrayLike,
        sigma: ArrayLike,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """In metres, to a beacon's position. It needs a `start` or an earlier position."""
        return self._update(Aid.range, distance, beacon, sigma, **options)

    def update_function(
        self,
        measured: ArrayLike,
        function: Callable[..., Any],
        sigma: ArrayLike,
        *,
        parameters: Mapping[str, ArrayLike] | None = None,
        angles: ArrayLike = False,
        **options: Unpack[AidOptions],
    ) -> Passed:
        """What `function(state, **parameters)` predicts. Give what changes as `parameters`."""
        own = {"parameters": parameters, "angles": angles}
        return self._update(Aid.function, measured, function, sigma, **own, **options)

    @property
    def time(self) -> float:
        """The sum of the steps so far."""
        return self._stream.time

    def _shaped(self, rows: Array) -> Any:
        return np.array(rows if self._stream.batch else rows[0])

    @property
    def state(self) -> SE23:
        """The IMU's attitude, velocity and position at the last sample."""
        return SE23._of(rows := self._shaped(self._stream.poses()), rows.dtype)

    @property
    def position(self) -> Array:
        """In metres east, north and up."""
        return np.asarray(self._shaped(self._stream.poses()[:, 4:7]))

    @property
    def velocity(self) -> Array:
        """In m/s and the world's axes."""
        return np.asarray(self._shaped(self._stream.poses()[:, 7:]))

    @property
    def attitude(self) -> SO3:
        """From the IMU's axes to the world's."""
        return SO3._of(wxyz := self._shaped(self._stream.poses()[:, :4]), wxyz.dtype)

    @property
    def gyro_bias(self) -> Array:
        """In rad/s, to be taken off the gyro."""
        return np.asarray(self._shaped(self._stream.current().leading[:, 10:13]))

    @property
    def accel_bias(self) -> Array:
        """In m/s², to be taken off the accelerometer."""
        return np.asarray(self._shaped(self._stream.current().leading[:, 13:16]))

    @property
    def covariance(self) -> Array:
        """(15, 15) as `Navigation.covariance`, at the last reading or half second."""
        bank = self._stream.current()
        packed = bank.leading[:, bank.passes.shape.covariance]
        return np.asarray(self._shaped(unpacked(uncertainty.core(packed, bank.tried[bank.leader]))))

    @property
    def position_sigma(self) -> Array:
        """East, north and up, at that time too."""
        return np.asarray(self._shaped(np.sqrt(self._stream.variances()[:, :3])))

    @property
    def velocity_sigma(self) -> Array:
        """The same of the velocity."""
        return np.asarray(self._shaped(np.sqrt(self._stream.variances()[:, 3:6])))

    @property
    def attitude_sigma(self) -> Array:
        """In radians about east, north and up. The last is 104° until the heading is revealed."""
        return np.asarray(self._shaped(np.sqrt(self._stream.variances(heading=True)[:, 6:9])))

    @property
    def heading_found(self) -> Any:
        """Whether the sigma of the heading is under 15°."""
        found = self.attitude_sigma[..., 2] < HEADING_LIMIT
        return found if found.ndim else bool(found)
