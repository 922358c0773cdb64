"""What a battery does to the rest of a run: it sets the rotors' top speed, and it runs out."""

from dataclasses import replace

from polhode.engine import dynamics
from polhode.engine.events import Event
from polhode.engine.model import Flight, Model, Task
from polhode.engine.rates import Every
from polhode.physics.battery import Battery
from polhode.physics.effector import Instant

RATE = 50.0  # In Hz, as nearly as the step allows.


class Supply(Task):
    """It renews the battery's `Conditions`. The mixer is told of the top speed."""

    @property
    def changes(self) -> Every | None:
        every: Every = self.every
        return every

    def update(self, model: Model, flight: Flight) -> Flight:
        now = dynamics.present(model, flight)
        battery = next(each for each in model.effectors if isinstance(each, Battery))
        return replace(flight, battery=battery.conditions(now))


class RunsOut(Event):
    IS_GENERAL = IS_A_CRASH = True

    def measure(self, now: Instant) -> float:
        charge: float = now.signal("charge")
        return charge
