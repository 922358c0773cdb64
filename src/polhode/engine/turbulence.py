"""The task that draws the gusts."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from polhode.algebra.elementary import greatest
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, norm
from polhode.engine import dynamics, streams
from polhode.engine.model import Flight, Model, Task
from polhode.engine.rates import Every
from polhode.jit import select, value
from polhode.logs.legend import WIND
from polhode.physics.effector import Output
from polhode.physics.wind import Gusts, Lags, at_any_height

_SLOWEST = 1.0  # In m/s. Gusts pass even a vehicle that drifts with the air.


def _normals(model: Model, tick: float) -> list[Vec3]:
    assert model.noise is not None
    return model.noise.vectors(streams.GUSTS, tick, 2)


@value
class Turbulence(Task):
    """Its state is `Flight.gusts`."""

    @property
    def changes(self) -> Every:
        every: Every = self.every
        return every

    def blank(self) -> Any:
        raise NotImplementedError

    def velocity(self, gusts: Any) -> Vec3:
        raise NotImplementedError

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        gust, position = self.velocity(flight.gusts), flight.motion.state.position
        yield Output(WIND, "Wind velocity", "m/s", "wind", dynamics.wind(model, gust, position))


@value
class Passing(Turbulence):
    """Gusts that pass at a steady speed, and are the same at every height."""

    dryden: Gusts

    def blank(self) -> Lags:
        return Lags(ZERO, ZERO)

    def velocity(self, gusts: Lags) -> Vec3:
        return self.dryden.velocity(gusts)

    def begin(self, model: Model, flight: Flight) -> Flight:
        return replace(flight, gusts=Lags.settled(*_normals(model, 0.0)))

    def update(self, model: Model, flight: Flight) -> Flight:
        normals = _normals(model, self.every.count(flight.steps))
        return replace(flight, gusts=self.dryden.advanced(flight.gusts, *normals))


@value
class FrozenField(Turbulence):
    """Gusts that an aircraft flies through, at its own airspeed and height and along its own path.

    Its state is the lags, which keep a unit variance however those change, and the gust.
    """

    ground: float  # Its altitude.
    wind: float  # At 20 ft.
    severity: str | None
    # Each of these takes the place of what would follow from the flight, unless it is None.
    intensity: Vec3 | None
    length: Vec3 | None
    height: float | None
    speed: float | None
    at_first: float  # Their share of their full size. A trim is found in none.

    def blank(self) -> Any:
        return Lags(ZERO, ZERO), ZERO

    def velocity(self, gusts: Any) -> Vec3:
        found: Vec3 = gusts[1]
        return found

    def _here(self, model: Model, state: State) -> Gusts:
        steady = dynamics.wind(model, None, state.position)
        east, north, _ = air = model.world.to_local(state.position, state.velocity - steady)
        level = norm(Vec3(east, north, 0.0))
        size = greatest(level, _SLOWEST * 1e-6)
        along = select(level < size, (1.0, 0.0), (east / size, north / size))
        height = model.world.altitude(state.position) - self.ground
        height = height if self.height is None else self.height
        intensity, length = at_any_height(height, self.wind, self.severity)
        speed = greatest(norm(air), _SLOWEST) if self.speed is None else self.speed
        flown = self.every.steps * model.step * speed
        ratios = Vec3(*(flown / each for each in self.length or length))
        return Gusts.of(self.intensity or intensity, along, ratios)

    def begin(self, model: Model, flight: Flight) -> Flight:
        lags = Lags.settled(*(each * self.at_first for each in _normals(model, 0.0)))
        return replace(flight, gusts=(lags, self._here(model, flight.motion.state).velocity(lags)))

    def update(self, model: Model, flight: Flight) -> Flight:
        here = self._here(model, flight.motion.state)
        lags = here.advanced(flight.gusts[0], *_normals(model, self.every.count(flight.steps)))
        return replace(flight, gusts=(lags, here.velocity(lags)))
