"""The time that a controller's commands take to reach the actuators."""

from polhode.algebra.elementary import clip
from polhode.engine.rates import Every
from polhode.jit import leaves, rebuild, value
from polhode.physics.effector import Command, Numbers


@value
class Issued:
    """What one update of a controller asks of the effectors."""

    command: Command
    inputs: Numbers  # Of them all.


@value
class Delay:
    """A whole number of updates, which is settled by the length of the queue, and a rest."""

    rest: float | None  # In steps.

    def at_the_end(self, every: Every) -> "Delay":
        """One that gives, when an update is due, what this gave in the step before."""
        return Delay(None if self.rest is None else self.rest - (every.steps - 1))

    def arrived(self, queue: tuple[Issued, ...], every: Every, steps_done: int) -> Issued:
        """From the latest first. The step in which one follows another has a share of each."""
        if self.rest is None:
            return queue[-1]
        late = clip(self.rest - steps_done % every.steps, 0.0, 1.0)
        pairs = zip(leaves(queue[-2]), leaves(queue[-1]), strict=True)
        return rebuild(queue[-1], [new * (1.0 - late) + old * late for new, old in pairs])
