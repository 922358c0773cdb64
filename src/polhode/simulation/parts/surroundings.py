"""[world], [ground] and [wind]"""

from typing import Annotated, Any

import numpy as np

from polhode import units
from polhode.algebra.state import State
from polhode.algebra.vector import norm
from polhode.physics import ground, wind
from polhode.physics.world import FlatWorld
from polhode.simulation.draws import Checks
from polhode.simulation.parts.table import ZEROS, Optional, Table, default
from polhode.simulation.quantities import axes, fixed, is_zero, number, stacked, vec3, vector
from polhode.simulation.rates import Every, every

_LOW_ALTITUDE = 1000 * 0.3048


class World(Table):
    gravity: Annotated[Any, number(units.ACCELERATION, "zero or positive")] = default(9.81)
    """Its size: it acts downwards."""

    def build(self) -> FlatWorld:
        return FlatWorld(self.gravity)


class Ground(Table):
    height: Annotated[Any, number(units.LENGTH)] = default(0)
    """Of the centre of mass of a vehicle that rests on it."""
    crash_speed: Annotated[Any, number(units.SPEED, "positive")] = default(2)
    """A touch-down at a greater speed is a crash."""
    crash_tilt: Annotated[Any, number(units.ANGLE, "positive")] = default(0.8)
    """So is one with body z further than this from upright."""

    def build(self) -> ground.Ground:
        cos_tilt: Any = np.where(self.crash_tilt < np.pi, np.cos(self.crash_tilt), -2.0)
        return ground.Ground(self.height, self.crash_speed, cos_tilt[()])

    def contact(self, start: State, checks: Checks) -> Any:
        message = "the vehicle starts below the ground{run}.\nRaise it, or lower ground.height."
        checks.refuse("initial.position", start.position.z < self.height, message)
        still = (start.position.z == self.height) & (norm(start.velocity) == 0.0)
        return np.where(still, ground.RESTING, ground.FLYING)[()]


class Gusts(Table):
    intensity: Annotated[Any, axes(units.SPEED)] = None
    """σ along the steady wind, across it and up. By default MIL-F-8785C's for that wind."""
    length: Annotated[Any, axes(units.LENGTH, "positive")] = None
    """The scale lengths L in the same order. By default MIL-F-8785C's."""
    altitude: Annotated[Any, number(units.LENGTH, "positive")] = default(10)
    """The height above ground for those defaults, up to 1000 ft."""
    speed: Annotated[Any, number(units.SPEED, "positive")] = None
    """V, at which the gusts pass. By default the steady wind's speed, and at least 1."""
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """How often they are drawn: about 100 Hz by default."""


class Wind(Table):
    velocity: Annotated[Any, vector(units.SPEED)] = default(ZEROS)
    """Of the steady wind, in world axes: where it blows to."""
    gusts: Annotated[Gusts | Any, Optional(Gusts)] = None
    """Dryden turbulence."""

    def build_gusts(self, step: float, checks: Checks) -> tuple[Every, wind.Gusts] | None:
        if (gusts := self.gusts) is None:
            return None
        checks.refuse(
            "wind.gusts.intensity",
            gusts.intensity is None and is_zero(self.velocity[:2]),
            "with no steady wind it is required.\nAdd it, such as intensity = 1.",
        )
        message = "the defaults hold up to 1000 ft.\nGive intensity and length in its place."
        checks.refuse("wind.gusts.altitude", gusts.altitude > _LOW_ALTITUDE, message)
        east, north, _ = self.velocity
        steady = np.hypot(east, north)
        calm = steady == 0.0  # Then "along the wind" is east.
        downwind = (east + calm) / (steady + calm), north / (steady + calm)
        per_wind, length = wind.low_altitude(gusts.altitude)
        intensity = per_wind * steady if gusts.intensity is None else vec3(gusts.intensity)
        length = length if gusts.length is None else vec3(gusts.length)
        speed = np.maximum(steady, 1.0) if gusts.speed is None else gusts.speed
        when = every("wind.gusts.rate", gusts.rate, step, checks, usual=100.0)
        ratios = stacked(when.steps * step * speed / each for each in length).T
        return when, wind.Gusts.of(intensity, downwind, ratios)
