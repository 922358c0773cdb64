"""Turns the rate of a task into a whole number of steps."""

import math

from polhode.engine.rates import Every
from polhode.scenario.checks import Checks

_TYPED = 1e-5  # A rate such as 333.333 Hz is close enough to the one that it stands for.


def every(
    key: str, rate: float | None, step: float, checks: Checks, usual: float = 0.0, of: str = ""
) -> Every:
    """Without a rate, as near to the `usual` one as can be, or else at every step.

    `of` is the key of another task's rate, where the steps are its samples.
    """
    if rate is None:
        return Every(max(1, round(min(1.0 / usual / step, 1e15))) if usual else 1)
    ratio = min(1.0 / rate / step, 1e15)
    if round(ratio) == 0 or abs(ratio - round(ratio)) > _TYPED * ratio:
        counts = sorted({max(1, math.floor(ratio)), max(1, math.ceil(ratio))})
        nearest = " or ".join(f"{1.0 / step / count:.6g} Hz" for count in counts)
        message = (
            f"{rate:g} Hz does not divide {of or 'the physics rate'}, {1.0 / step:.6g} Hz.\n"
            f"Use the nearest that does, {nearest}, or change {of or 'the step'}."
        )
        checks.refuse(key, True, message)
    return Every(round(ratio))
