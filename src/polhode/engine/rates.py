"""Parts that run once in a whole number of steps."""

from polhode.algebra.elementary import nearest_integer
from polhode.jit import value


@value
class Every:
    steps: float

    def count(self, steps_done: float) -> float:
        """The number of the nearest update."""
        return nearest_integer(steps_done * (1.0 / self.steps))

    def next_after(self, steps_done: float) -> float:
        return nearest_integer((steps_done + 0.5) / self.steps + 0.5) * self.steps

    def is_due(self, steps_done: float) -> bool:
        return self.count(steps_done) * self.steps == steps_done
