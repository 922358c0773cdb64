"""How each run ended."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.engine.events import Occurrence
from polhode.jit.elementwise import Array
from polhode.simulation.endings import rounded_time

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Outcome:
    """Each array, and each number of `occurred` and `last`, has an entry for each run."""

    end: Array  # The time at which it ended, which for most is the duration.
    diverged: Flags
    crashed: Flags
    stopped: Flags  # By an event.
    inaccurate: Flags  # The step was too long for it.
    occurred: tuple[Occurrence, ...]
    last: Any  # The `Flight` after the last whole step, without what its integrator carries.

    @property
    def cut_short(self) -> Flags:
        return self.diverged | self.crashed | self.stopped

    def times(self, flags: Flags) -> dict[int, float]:
        return {run: rounded_time(self.end[run]) for run in np.flatnonzero(flags).tolist()}
