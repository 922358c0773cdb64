"""[ground] and [wind]"""

import math
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.algebra.elementary import clip, greatest, sin_cos
from polhode.algebra.interpolation import Polyline
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, norm
from polhode.engine.rates import Every
from polhode.engine.turbulence import FrozenField, Passing, Turbulence
from polhode.formats.toml_tables import Optional, Refusal, TomlTable, default
from polhode.formats.toml_values import fixed, one_of
from polhode.jit import select
from polhode.physics import ground, wind
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import (
    ZEROS,
    axes,
    is_zero,
    number,
    one_or_each,
    points,
    vec3,
    vector,
)
from polhode.scenario.rates import every
from polhode.scenario.tables.lists import polyline

_UPSIDE_DOWN = -0.5  # The cosine of a tilt that no launcher holds.
_LOW_ALTITUDE, _MAST = 1000 * units.FOOT, 20 * units.FOOT


class Ground(TomlTable):
    height: Annotated[Any, number(units.LENGTH)] = default(0)
    """The z of the vehicle's position when it rests on the ground."""
    crash_speed: Annotated[Any, number(units.SPEED, "positive")] = default(2)
    """A touch-down at a greater speed is a crash."""
    crash_tilt: Annotated[Any, number(units.ANGLE, "positive")] = default(0.8)
    """A touch-down with body z further than this from upright is a crash."""

    def build(self, spin: Vec3 | None, has_launcher: bool) -> ground.Ground:
        cos_tilt = select(self.crash_tilt < math.pi, sin_cos(self.crash_tilt)[1], -2.0)
        is_held = has_launcher and "crash_tilt" not in self.model_fields_set
        cos_launch = _UPSIDE_DOWN if is_held else cos_tilt
        return ground.Ground(self.height, self.crash_speed, cos_tilt, cos_launch, spin)

    def status(self, start: State, checks: Checks) -> Any:
        message = "the vehicle starts below the ground{run}.\nRaise it, or lower ground.height."
        checks.refuse("initial.position", start.position.z < self.height, message)
        message = 'it is over a half turn, so no tilt is a crash. Degrees are written as "45 deg".'
        checks.doubt("ground.crash_tilt", self.crash_tilt > 4.0, message)
        still = (start.position.z == self.height) & (norm(start.velocity) == 0.0)
        return select(still, ground.RESTING, ground.FLYING)


class Gusts(TomlTable):
    """An aircraft's follow its airspeed, height and direction, unless those are given."""

    severity: Annotated[str | None, one_of(*wind.SEVERITIES)] = None
    """A level of turbulence of MIL-F-8785C. Without it or `intensity`, the level follows from the
    steady wind."""
    intensity: Annotated[Any, axes(units.SPEED)] = None
    """The gusts' standard deviations: along the steady wind at 20 ft, across it, and up. By default
    MIL-F-8785C's for that wind."""
    length: Annotated[Any, axes(units.LENGTH, "positive")] = None
    """The scale lengths, in the order of `intensity`. By default MIL-F-8785C's."""
    altitude: Annotated[Any, number(units.LENGTH, "positive")] = default(10)
    """The height above ground for the default intensity and length. At most 1000 ft, unless the
    vehicle is an aircraft."""
    speed: Annotated[Any, number(units.SPEED, "positive")] = None
    """The speed at which the turbulence passes the vehicle. By default that of the steady wind at
    20 ft, and at least 1 m/s."""
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """How often they are drawn: about 100 Hz by default."""

    def updates(self, step: float, checks: Checks) -> Every:
        return every("wind.gusts.rate", self.rate, step, checks, usual=100.0)


class Wind(TomlTable):
    velocity: Annotated[Any, vector(units.SPEED)] = default(ZEROS)
    """The steady wind's velocity, east, north and up at the vehicle. It points where the wind blows
    to."""
    speed: Annotated[Any, number(units.SPEED)] = None
    """The speed of a level wind from `direction`, which is added to `velocity`."""
    direction: Annotated[Any, number(units.ANGLE)] = default(0)
    """Where the wind of `speed` blows from, clockwise from north."""
    altitudes: Annotated[Any, one_or_each(units.LENGTH)] = None
    """Rising altitudes above sea level, for a wind profile. The wind is linear between them, and
    constant outside."""
    velocities: Annotated[Any, points(10_000, dimension=units.SPEED)] = None
    """The wind at each of `altitudes`. `velocity` is added to them all."""
    gusts: Annotated[Gusts | Any, Optional(Gusts)] = None
    """Dryden turbulence."""

    @model_validator(mode="after")
    def _blows(self) -> Self:
        if "direction" in self.model_fields_set and self.speed is None:
            raise Refusal("it has no speed.\nGive wind.speed.", "direction")
        return self

    @property
    def _uniform(self) -> Vec3:
        if self.speed is None:
            return vec3(self.velocity)
        east, north = sin_cos(self.direction)
        return vec3(self.velocity) - Vec3(east * self.speed, north * self.speed, 0.0)

    def build(self, weather: Any, site: Any, checks: Checks) -> Vec3 | Polyline[Vec3]:
        """`site` is its altitude."""
        is_steady = self.altitudes is None and self.velocities is None
        if weather and weather.has_wind:
            message = "the weather's sounding gives the wind against height.\nKeep one."
            checks.refuse("wind.altitudes", not is_steady, message)
            measured: Polyline[Vec3] = weather.wind(site, self._uniform, checks)
            return measured
        if is_steady:
            return self._uniform
        winds = tuple(vec3(each) + self._uniform for each in self.velocities or ())
        return polyline("wind.altitudes", self.altitudes or (), winds, "velocities", checks)

    def _steady_at(self, altitude: Any) -> Vec3:
        """Each stretch of the profile adds the share of its change that is below that."""
        winds, heights = [vec3(each) for each in self.velocities or (0.0,)], self.altitudes or ()
        steady = self._uniform + winds[0]
        for (low, high), (below, above) in zip(pairwise(heights), pairwise(winds), strict=False):
            steady += (above - below) * clip((altitude - low) / (high - low), 0.0, 1.0)
        return steady

    def build_gusts(
        self,
        built: Any,
        step: float,
        ground: Any,
        is_flown_through: bool,
        is_trimmed: bool,
        checks: Checks,
    ) -> Turbulence | None:
        """`built` is the steady wind, and `ground` is its altitude above sea level."""
        if (gusts := self.gusts) is None:
            return None
        steady_at = built.at if isinstance(built, wind.Profile) else self._steady_at
        east, north, _ = steady_at(ground + _MAST)
        checks.refuse(
            "wind.gusts.intensity",
            gusts.intensity is None and not gusts.severity and is_zero((east, north)),
            "with no steady wind at 20 ft it is required.\nAdd it, such as intensity = 1.",
        )
        both = bool(gusts.severity) and gusts.intensity is not None
        checks.refuse("wind.gusts.severity", both, "the intensity is given too.\nKeep one.")
        steady, when = norm(Vec3(east, north, 0.0)), gusts.updates(step, checks)
        strength = wind.SEVERITIES[gusts.severity][0] * units.KNOT if gusts.severity else steady
        if is_flown_through:
            given = (None if x is None else vec3(x) for x in (gusts.intensity, gusts.length))
            height = gusts.altitude if "altitude" in gusts.model_fields_set else None
            more: list[Any] = [gusts.severity, *given, height, gusts.speed, float(not is_trimmed)]
            return FrozenField(when, ground, strength, *more)
        message = "the defaults hold up to 1000 ft.\nGive intensity and length in its place."
        checks.refuse("wind.gusts.altitude", gusts.altitude > _LOW_ALTITUDE, message)
        size = select(steady == 0.0, 1.0, steady)  # In a calm, "along the wind" is east.
        downwind = select(steady == 0.0, (1.0, 0.0), (east / size, north / size))
        per_wind, length = wind.low_altitude(gusts.altitude)
        intensity = per_wind * strength if gusts.intensity is None else vec3(gusts.intensity)
        length = length if gusts.length is None else vec3(gusts.length)
        speed = greatest(steady, 1.0) if gusts.speed is None else gusts.speed
        ratios = Vec3(*(when.steps * step * speed / each for each in length))
        return Passing(when, wind.Gusts.of(intensity, downwind, ratios))
