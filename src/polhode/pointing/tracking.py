"""Pointing that follows a target."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from polhode.attitude.kinematics import continuous
from polhode.errors import InputError, choice, warn
from polhode.groups.arrays import Floats, as_floats, require_finite
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs import common_frame, origins
from polhode.logs.timing import Bracket, longest_step
from polhode.logs.trajectory import Trajectory
from polhode.pointing.curve import Curve
from polhode.pointing.path import Base, Pair, Path

_OVERHEAD = 1e-12  # As a share of the range, a miss this small passes through the zenith.
_NAMES = "target", "platform"
_ONE_LEVEL = 10.0  # In metres, over which the horizon tilts by 0.0001°.


class _Motion(NamedTuple):
    position: Array
    velocity: Array
    attitude: SO3  # Of the mount's base, in which a platform's nose is north.
    rate: Array  # In the base's axes.


def _usable(name: str, given: Any) -> Trajectory:
    log = (
        common_frame.placed(given) if isinstance(given, Trajectory) and given.runs is None else None
    )
    if log is None or log.position is None or len(log) < 2 or not (np.diff(log.time) > 0.0).all():
        raise InputError(
            f"Tracking: the {name} must be a Trajectory of one run, with positions at two or "
            "more rising times."
        )
    require_finite(log.position, f"Tracking: the {name}'s position", 1)
    return log


def _doubt_degrees(site: Array, target: Trajectory) -> None:
    if site.shape != (3,) or target.origin is None or np.abs(target.origin[:2]).max() < 2.0:
        return
    if np.abs(site - target.origin)[:2].max() < 1.0:
        warn(
            "Tracking: the site is taken in metres east and north, but looks like a latitude and "
            "a longitude. For those, give site_geodetic, or --site-geodetic."
        )


def _on_the_earth(site: ArrayLike, target: Trajectory) -> Trajectory:
    """A platform that stands at a latitude, longitude and altitude."""
    origin = origins.checked("Tracking: site_geodetic", site)
    if target.origin is None:
        raise InputError(
            "Tracking: the target does not say where on the Earth it is. Give the site in metres "
            "from its origin, or a log with latitudes and longitudes."
        )
    time, clock = target.time[[0, -1]], target.epoch_ns
    source = target.source and replace(target.source, local_level=(), spans=())
    return Trajectory(
        time=time, epoch_ns=clock, position=np.zeros((2, 3)), origin=origin, source=source
    )


def _on_its_own_level(platform: Trajectory) -> Trajectory:
    """One with no attitude has the horizon of each place that it comes to, and faces north."""
    is_placed = platform.geodetic is not None and platform.origin is not None
    if platform.attitude is not None or not is_placed or platform.world != "ENU":
        return platform
    if np.abs(platform.position[:, :2]).max() < _ONE_LEVEL:
        return platform
    north = SO3.exp_map([0.0, 0.0, math.pi / 2])
    return replace(platform, attitude=common_frame.level_in_world(platform) @ north)


class Body:
    """A position and an attitude over some rising times, with their derivatives."""

    def __init__(
        self, name: str, time: Array, position: Curve, longest: float, attitude: SO3 | None = None
    ) -> None:
        self.name, self.time, self._position, self._longest = name, time, position, longest
        self.logged_velocity: Curve | None = None
        self.turns = attitude is not None
        self._attitude = SO3.identity(len(time)) if attitude is None else attitude
        self._rate = self._attitude[1:].minus(self._attitude[:-1]) / np.diff(time)[:, None]

    @classmethod
    def of(cls, name: str, log: Trajectory, kind: str, max_gap: float | None) -> Self:
        """Only a platform's attitude matters."""
        attitude, velocity = None, log.velocity
        if name == "platform" and log.attitude is not None:
            require_finite(log.attitude._numbers, f"Tracking: the {name}'s attitude", 1)
            unbroken = SO3.from_wxyz(continuous(log.attitude._numbers))
            attitude = unbroken @ SO3.exp_map([0.0, 0.0, -math.pi / 2])
        velocity = velocity if velocity is not None and np.isfinite(velocity).all() else None
        longest = longest_step(log.time) if max_gap is None else max_gap
        body = cls(name, log.time, Curve(log.time, log.position, kind, velocity), longest, attitude)
        if kind == "linear" and velocity is not None:
            body.logged_velocity = Curve(log.time, velocity, kind)
        return body

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        if "turns" not in saved:  # The first release held the rows themselves.
            self._position = Curve(self.time, saved["_position"], "linear")
            self.turns, self.logged_velocity = True, None

    def velocity(self, times: Array) -> Array:
        """The best that is known, which between straight chords is not their slope."""
        known = self.logged_velocity
        return known.at(times) if known else self._position.rate(times)

    def at(self, times: Array, strict: bool) -> _Motion:
        around = Bracket.of(self.time, times, self._longest)
        if strict and not around.covered.all():
            raise InputError(
                f"Tracking: t = {times[around.covered.argmin()]:.9g} s is outside the "
                f"{self.name}'s log ({self.time[0]:.9g} to {self.time[-1]:.9g} s), or in a gap of "
                f"over {self._longest:.3g} s. Ask for other times, or raise max_gap."
            )
        row = np.minimum(around.before, len(self.time) - 2)
        attitude = self._attitude[row].plus(
            (rate := self._rate[row]) * (times - self.time[row])[:, None]
        )
        return _Motion(self._position.at(times), self._position.rate(times), attitude, rate)


_Body = Body  # As the first release's pickles name it.


class Tracking(Path):
    """Look angles to a target, from a fixed site or from a platform that moves and turns.

    On a platform with an attitude, the angles are the mount's own: the platform's nose stands for
    north and its z axis for up. `direction`, `attitude` and `angular_velocity` are still against
    the world. Times are the target's, and motion is interpolated as by `Trajectory.at`. The
    target is brought onto a platform's origin, as by `Trajectory.in_frame_of`.

    Args:
        target: A `Trajectory` with positions.
        site: East, north and up in metres from the target's origin, and by default zero.
        site_geodetic: Or its latitude and longitude in degrees, and its altitude in metres.
        platform: A `Trajectory`, in place of a site.
        interpolation: Of positions: "linear", or "cubic" for a smooth motion with few rows. That
            has the log's velocities, or else is a natural spline.
        max_gap: As for `Trajectory.at`. A time in a longer gap, or outside a log, is refused.

    >>> plane = ph.Trajectory(time=[0, 10], position=[[0, 1000, 1000], [2000, 1000, 1000]])
    >>> np.degrees(ph.pointing.Tracking(target=plane).angles([0, 5])).round(2)
    array([[ 0.  , 45.  ],
           [45.  , 35.26]])
    """

    def __init__(
        self,
        *,
        target: Trajectory,
        site: ArrayLike | None = None,
        site_geodetic: ArrayLike | None = None,
        platform: Trajectory | None = None,
        interpolation: str = "linear",
        max_gap: float | None = None,
        azimuth_from: str = "north",
    ) -> None:
        super().__init__(azimuth_from)
        target, target_gap = _usable("target", target), max_gap
        kind = choice("Tracking: the interpolation", interpolation, ("linear", "cubic"))
        if sum(each is not None for each in (site, site_geodetic, platform)) > 1:
            raise InputError("Tracking takes a site or a platform, not both, and only one site.")
        if site_geodetic is not None:
            platform, max_gap = _on_the_earth(site_geodetic, target), math.inf
        if platform is None:
            place = as_floats([0, 0, 0] if site is None else site, "Tracking: site", (3,))
            _doubt_degrees(place, target)
            still = Trajectory(time=target.time[[0, -1]], position=[place, place])
            platform = _usable("platform", still)
            max_gap = math.inf
        else:
            platform = common_frame.on_clock_of(_usable("platform", platform), target)
            target = common_frame.on_origin_of(target, platform, _NAMES)
            platform = _on_its_own_level(common_frame.in_origin_axes(platform))
        bodies = (
            Body.of("target", target, kind, target_gap),
            Body.of("platform", platform, kind, max_gap),
        )
        self._follow(*bodies, target.epoch_ns)

    @classmethod
    def _between(cls, target: Body, platform: Body) -> Self:
        Path.__init__(path := object.__new__(cls), "north")
        path._follow(target, platform, 0)
        return path

    def _follow(self, target: Body, platform: Body, epoch_ns: int) -> None:
        self._target, self._platform = target, platform
        clocks = target.time, platform.time
        knots = np.union1d(*clocks)
        knots = knots[(knots >= self._span[0]) & (knots <= self._span[1])]
        if len(knots) < 2:
            cause = common_frame.no_overlap(*clocks, epoch_ns, _NAMES)
            raise InputError(
                f"Tracking: {cause or 'The target and the platform share only an instant.'} Put "
                f"both on one clock. To start them together, add {clocks[0][0] - clocks[1][0]:.6f} "
                "s to the platform's times."
            )
        self._unwrap(knots)

    @property
    def _span(self) -> tuple[float, float]:
        clocks = self._target.time, self._platform.time
        return max(each[0] for each in clocks), min(each[-1] for each in clocks)

    def _sight(self, times: Array, strict: bool = True) -> tuple[Array, Array]:
        """The line of sight and its rate in the base: along azimuth zero, across it, and up."""
        target, base = self._target.at(times, strict), self._platform.at(times, strict)
        back = base.attitude.inverse()
        sight = back.rotate(target.position - base.position)
        if strict and not (apart := sight.any(axis=1)).all():
            raise InputError(
                f"Tracking: at t = {times[apart.argmin()]:.9g} s the target is at the mount, so it "
                "has no direction. Move the site."
            )
        rate = back.rotate(target.velocity - base.velocity) - np.cross(base.rate, sight)
        order = [1, 0, 2] if self._sense < 0.0 else [0, 1, 2]
        return sight[:, order], rate[:, order]

    def _unwrap(self, knots: Array) -> None:
        """The mount's azimuth at each row, and whether it has gone over the zenith by then.

        From the whole log, so that an answer does not depend on what other times are asked for.
        """
        sight, _ = self._sight(knots, strict=False)
        level = sight[:, 0] + 1j * sight[:, 1]
        defined = np.abs(level) > _OVERHEAD * np.abs(sight[:, 2])
        self._knots, level = (
            (knots[defined], level[defined]) if defined.any() else (knots[:1], np.ones(1))
        )
        turns = np.angle(level[1:] * level[:-1].conj())
        self._crosses = np.r_[math.pi - np.abs(turns) < 1e3 * _OVERHEAD, False]
        self._sides = np.cumprod(np.r_[1.0, np.where(self._crosses[:-1], -1.0, 1.0)])
        self._azimuths = np.unwrap(np.angle(level * self._sides))
        self._azimuths += math.tau * (self._azimuths[0] < 0.0)

    def _polar(self, times: Array, sight: Array) -> tuple[Array, Array, Any]:
        """The azimuth, the signed level distance along it, and where the azimuth stands still."""
        row = np.maximum(self._knots.searchsorted(times, "right") - 1, 0)
        level = (sight[:, 0] + 1j * sight[:, 1]) * np.exp(-1j * self._azimuths[row])
        still = self._crosses[row] | (np.abs(level) <= _OVERHEAD * np.abs(sight[:, 2]))
        azimuth = self._azimuths[row] + np.where(still, 0.0, np.angle(level * self._sides[row]))
        return azimuth, np.where(still, level.real, np.abs(level) * self._sides[row]), still

    def _mount_angles(self, times: Array) -> Pair:
        sight, _ = self._sight(times)
        azimuth, level, _ = self._polar(times, sight)
        return azimuth, np.arctan2(sight[:, 2], level)

    def _mount_rates(self, times: Array) -> Pair:
        sight, rate = self._sight(times)
        azimuth, level, still = self._polar(times, sight)
        sweep = (rate[:, 0] + 1j * rate[:, 1]) * np.exp(-1j * azimuth)
        climb = (level * rate[:, 2] - sight[:, 2] * sweep.real) / (level**2 + sight[:, 2] ** 2)
        # On a line through the zenith, the motion across it is only rounding.
        still |= np.abs(sweep.imag * level) <= _OVERHEAD * np.abs(sweep.real * sight[:, 2])
        return np.where(still, 0.0, sweep.imag / level), climb

    def _base(self, times: Array) -> Base | None:
        return Base(*self._platform.at(times, True)[2:]) if self._platform.turns else None

    def _places(self, times: Array) -> list[Array]:
        return [each.at(times, True).position for each in (self._platform, self._target)]

    @property
    def _corners(self) -> Array:
        return np.union1d(self._target.time, self._platform.time)

    def _range_and_rate(self, times: Array) -> Pair:
        here, there = self._places(times)
        velocity = self._target.velocity(times) - self._platform.velocity(times)
        distance = np.linalg.norm(self._sight(times)[0], axis=1)
        return distance, np.vecdot(there - here, velocity) / distance

    def range(self, times: ArrayLike) -> Floats:
        """(...): the distance to the target, in metres."""
        return self._over(times, 2, self._range_and_rate)[..., 0][()]

    def range_rate(self, times: ArrayLike) -> Floats:
        """(...), in m/s, and positive as the target recedes. It uses any velocities in the logs."""
        return self._over(times, 2, self._range_and_rate)[..., 1][()]
