"""Watches a run's clearance from the obstacles, and finds its collision."""

from collections.abc import Iterable
from dataclasses import replace

from polhode.algebra.elementary import greatest, least
from polhode.engine import dynamics
from polhode.engine.events import Event
from polhode.engine.metrics import AtEvent
from polhode.engine.model import Flight, Model, Task
from polhode.jit import branches, exact, value
from polhode.logs.legend import METRICS, OBSTACLES
from polhode.physics.effector import Instant, Output
from polhode.physics.obstacles import Obstacles


@value
class Proximity(Task):
    obstacles: Obstacles

    def update(self, model: Model, flight: Flight) -> Flight:
        position, t = exact(flight.motion.state.position), dynamics.clock(model, flight)
        lowest = flight.least_clearance
        now = self.obstacles.watched(flight.nearness, position, t, greatest(lowest, 0.0))
        return replace(flight, nearness=now, least_clearance=least(lowest, now.clearance))

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        position, t = exact(flight.motion.state.position), dynamics.clock(model, flight, extra_time)
        yield Output(
            OBSTACLES, "Clearance", "m", "clearance", self.obstacles.clearance(position, t)
        )


@value
class Collision(Event):
    obstacles: Obstacles

    IS_GENERAL = IS_A_CRASH = True

    @branches
    def measure(self, now: Instant) -> float:
        """Where that is plainly positive, it is only a bound on the clearance."""
        position = exact(now.state.position)
        bound: float = now.nearness.clearance - self.obstacles.lost(now.nearness, position, now.t)
        if bound > 0.0:
            return bound
        return self.obstacles.clearance(position, now.t)


class LeastClearance(AtEvent):
    """Over every step so far."""

    def output(self, model: Model, flight: Flight) -> Output:
        return Output(METRICS, self.name, "m", self.name, flight.least_clearance)
