"""Parts that run once in a whole number of steps."""

import math

from polhode.algebra.elementary import nearest_integer
from polhode.jit import value
from polhode.simulation.draws import Checks

_TYPED = 1e-5  # A rate such as 333.333 Hz is close enough to the one that it stands for.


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


def every(key: str, rate: float | None, step: float, checks: Checks, usual: float = 0.0) -> Every:
    """Without a rate, as near to the `usual` one as can be, or else at every step."""
    if rate is None:
        return Every(max(1.0, float(round(min(1.0 / usual / step, 1e15)))) if usual else 1.0)
    ratio = min(1.0 / rate / step, 1e15)
    if round(ratio) == 0 or abs(ratio - round(ratio)) > _TYPED * ratio:
        counts = sorted({max(1, math.floor(ratio)), max(1, math.ceil(ratio))})
        nearest = " or ".join(f"{1.0 / step / count:.6g} Hz" for count in counts)
        message = (
            f"{rate:g} Hz does not divide the physics rate, {1.0 / step:.6g} Hz.\n"
            f"Use the nearest that does, {nearest}, or change the step."
        )
        checks.refuse(key, True, message)
    return Every(float(round(ratio)))
