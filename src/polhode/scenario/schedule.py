"""When a run's rows are written, in seconds and in steps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polhode.errors import InputError
from polhode.jit.elementwise import Array
from polhode.logs.timing import row_count, row_times, snapped
from polhode.scenario.source import ScenarioSource

MAX_STEPS = 10**12


@dataclass(frozen=True)
class Schedule:
    duration: float
    step: float
    physics_rate: float
    sample_rate: float

    @staticmethod
    def of(source: ScenarioSource, duration: float | None) -> "Schedule":
        step = source.scenario.step
        if duration is None:
            message = "this is required.\nAdd it at the top, such as duration = 10."
            raise InputError(source.about("duration", message))
        if max(duration, 1e-100) / step > MAX_STEPS:
            message = (
                f"{duration:g} s in steps of {step:g} s is over the limit of {MAX_STEPS:.0e} "
                "steps.\nLengthen the step or shorten the duration."
            )
            raise InputError(source.about("step", message))
        physics_rate = float(snapped(np.array(1.0 / step)))
        return Schedule(duration, step, physics_rate, source.scenario.sample_rate or physics_rate)

    @property
    def rows(self) -> int:
        return row_count(self.duration, self.sample_rate)

    def ticks(self, every: float) -> int:
        """How often a sensor reads: at the start, and then every so many steps."""
        return int(self.in_steps(np.array([self.duration]))[0][0] // every) + 1

    def times(self) -> Array:
        return row_times(self.duration, self.sample_rate)

    def in_steps(self, times: Array) -> tuple[NDArray[np.int64], Array]:
        """For each time, the whole steps before it and the seconds that are left over."""
        steps = snapped(times / self.step)
        whole = np.floor(steps)
        return whole.astype(np.int64), np.where(steps == whole, 0.0, times - whole * self.step)
