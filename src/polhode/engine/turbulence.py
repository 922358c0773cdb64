"""The task that draws the gusts."""

from collections.abc import Iterable
from dataclasses import replace

from polhode.algebra.vector import Vec3
from polhode.engine import dynamics, streams
from polhode.engine.model import Flight, Model, Task
from polhode.engine.rates import Every
from polhode.jit import value
from polhode.logs.legend import WIND
from polhode.physics.effector import Output
from polhode.physics.wind import Gusts, Lags


def _normals(model: Model, tick: float) -> list[Vec3]:
    assert model.noise is not None
    return model.noise.vectors(streams.GUSTS, tick, 2)


@value
class Turbulence(Task):
    dryden: Gusts

    @property
    def changes(self) -> Every:
        every: Every = self.every
        return every

    def begin(self, model: Model, flight: Flight) -> Flight:
        return replace(flight, gusts=Lags.settled(*_normals(model, 0.0)))

    def update(self, model: Model, flight: Flight) -> Flight:
        normals = _normals(model, self.every.count(flight.steps))
        return replace(flight, gusts=self.dryden.advanced(flight.gusts, *normals))

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        gust, position = self.dryden.velocity(flight.gusts), flight.motion.state.position
        yield Output(WIND, "Wind velocity", "m/s", "wind", dynamics.wind(model, gust, position))
