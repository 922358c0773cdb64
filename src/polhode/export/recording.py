"""Stretches of a simulated flight, as its flight computer saw them and answered."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from polhode.algebra.state import State
from polhode.control.mission import ANYWHERE
from polhode.control.tracker import Situation
from polhode.engine import pilot, sensors, signals
from polhode.engine.model import Flight
from polhode.engine.onboard_filter import OnboardFilter
from polhode.engine.rates import Every
from polhode.export.computer import Computer, Retained
from polhode.jit import leaves, rebuild
from polhode.jit.operations import run_plain
from polhode.jit.stepping import first_body
from polhode.physics.ground import RESTING
from polhode.simulation.setup import Setup

_CALLS, _SHORTEST, _LONGEST = 400, 50, 1000  # In all, and in one stretch.
_OPEN_ENDED = 10.0  # Seconds, for a scenario with no duration.
_MOST_FLOWN = 2_000_000  # Steps of the simulation.


class Call(NamedTuple):
    inputs: dict[str, Any]
    memory: Retained  # After it.


class Stretch(NamedTuple):
    steps: int  # Of the computer, before it.
    memory: Retained  # Then.
    calls: list[Call]


class Recording:
    """The nominal flight: its start, and other stretches that are spread evenly over the rest."""

    def __init__(self, setup: Setup, computer: Computer) -> None:
        self._computer, self._start = computer, setup.start
        self._model = model = first_body(setup.model)
        self._stepper = setup.stepper(setup.model, setup.begun())
        self.first_estimate: State | None = None
        if isinstance(model.estimator, OnboardFilter):
            self.first_estimate = model.estimator.first_estimate(model, self._after(0))
        duration = setup.nominal.duration or _OPEN_ENDED
        whole = min(round(duration / model.step), _MOST_FLOWN) // computer.stride + 1
        length = min(max(_SHORTEST, 2 * computer.keyframes + 1), _LONGEST, whole)
        count = max(2, _CALLS // length)
        cycles = {(whole - length - 1) * at // (count - 1) // computer.cycle for at in range(count)}
        self.stretches = [*self._stretches(sorted(x * computer.cycle + 1 for x in cycles), length)]

    def _after(self, steps: int) -> Flight:
        """So many of the simulation's steps."""
        self._stepper.advance(steps - self._stepper.steps_done, workers=1)
        return rebuild(self._start, self._stepper.states[0].tolist())

    def _stretches(self, starts: list[int], length: int) -> Iterator[Stretch]:
        """They stop short where the flight ends or diverges."""
        computer, end = self._computer, 0
        for start in (0, *starts):
            if start < end:
                continue
            before = self._after((start - 1) * computer.stride) if start else self._start
            stretch, end = Stretch(start, computer.memory_of(before), []), start + length
            for steps in range(start * computer.stride, end * computer.stride, computer.stride):
                flight = self._after(steps)
                inputs = run_plain(self._inputs, before, flight)
                is_sound = all(map(math.isfinite, leaves(inputs)))
                if flight.steps != steps or not is_sound:
                    yield from [stretch] * bool(stretch.calls)
                    return
                named = dict(zip(computer.inputs, inputs, strict=True))
                stretch.calls.append(Call(named, computer.memory_of(before := flight)))
            yield stretch

    def _inputs(self, before: Flight, after: Flight) -> tuple[Any, ...]:
        """As they were ahead of the controller's update."""
        model, examples = self._model, self._computer.inputs
        flight = replace(
            after, actuation=before.actuation, memory=before.memory, pending=before.pending
        )
        instant = pilot.before_update(model, pilot.as_seen(model, flight))
        instant.readings = examples | sensors.readings(model, flight, Every(self._computer.stride))
        instant.readings = {name: instant.readings[name] for name in sensors.READINGS}
        wanted = model.pilot.wanted(model, flight, 0.0) if model.pilot.mission else ANYWHERE
        now = Situation(
            0.0, 0.0, flight.motion.state, wanted, lambda: instant, flight.status == RESTING
        )
        return tuple(signals.sensed(now, examples).values())
