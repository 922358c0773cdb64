"""Parts that run once in a whole number of steps."""

from polhode.jit import value


@value
class Every:
    steps: int

    def count(self, steps_done: int) -> int:
        """The number of the last update."""
        return steps_done // self.steps

    def next_after(self, steps_done: int) -> int:
        return (self.count(steps_done) + 1) * self.steps

    def is_due(self, steps_done: int) -> bool:
        return steps_done % self.steps == 0
