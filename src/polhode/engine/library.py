"""Compiled flight code as a controller, and as the estimator too if it has one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from polhode.algebra.blocks import sum_of_squares
from polhode.algebra.elementary import greatest
from polhode.algebra.state import State
from polhode.control.mixer import Actuation
from polhode.control.tracker import Controller, Situation
from polhode.engine import signals
from polhode.engine.estimator import ERRORS, Estimate, Estimator
from polhode.engine.model import Flight, Model
from polhode.engine.onboard_filter import OnboardFilter, filter_outputs
from polhode.engine.signals import FIRST_ESTIMATE, INPUTS, OTHER, OUTPUTS
from polhode.errors import InputError
from polhode.estimation.leg import ImuSample
from polhode.frames.convention import Convention
from polhode.jit import (
    Exact,
    branches,
    exact,
    foreign,
    leaves,
    rarely,
    rebuild,
    rough,
    select,
    value,
)
from polhode.physics.effector import Command, Numbers, Output


@dataclass(frozen=True)
class Binding:
    """The routine is given the state's words, the gains, the `first` estimate and the `inputs`.

    It gives back those words, and then the `outputs`, each of which has its length here.
    """

    routine: foreign.Routine
    axes: Convention
    first: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[tuple[str, int], ...]

    def __call__(
        self, address: float, words: Numbers, gains: Numbers, now: Situation
    ) -> tuple[Numbers, dict[str, Numbers]]:
        """The outputs are NaN if the step reports a fault, which ends the run as diverged."""
        given = [(FIRST_ESTIMATE[name], getattr(now.state, name)) for name in self.first]
        given += [(INPUTS.get(k, OTHER), x) for k, x in signals.sensed(now, self.inputs).items()]
        theirs = tuple(signals.exchanged(signal, x, self.axes) for signal, x in given)
        status, *rest = foreign.call(self.routine, address, leaves(exact((words, gains, theirs))))
        numbers = iter(rough(tuple(select(status == 0.0, x, math.nan) for x in rest[len(words) :])))
        outputs = {name: tuple(next(numbers) for _ in range(n)) for name, n in self.outputs}
        return tuple(rest[: len(words)]), outputs


@value
class LibraryMemory:
    words: Exact  # Of the library's state, 32 bits each.
    inputs: Numbers  # As it last set them.
    reported: tuple[Any, ...]  # Its last outputs of `LibraryController.reported_names`.


@value
class LibraryController(Controller):
    binding: Binding
    address: float
    gains: Numbers  # Those that the scenario gives.
    input_names: tuple[str, ...]
    reading_names: tuple[str, ...]
    reported_names: tuple[str, ...]  # Its outputs that are an estimator's.

    def update(self, now: Situation, memory: Any) -> tuple[Command | Numbers | Actuation, Any]:
        words, found = self.binding(self.address, memory.words, self.gains, now)
        held = zip(self.input_names, memory.inputs, strict=True)
        inputs = tuple(found.get(name, (old,))[0] for name, old in held)

        def output(name: str) -> Any:
            signal = OUTPUTS[name]
            numbers = found.get(name) or [0.0] * len(leaves(signal.like))
            return signals.exchanged(signal, rebuild(signal.like, numbers), self.binding.axes)

        memory = LibraryMemory(words, inputs, tuple(map(output, self.reported_names)))
        command = Command(output("thrust"), output("torque"))
        if "rotor_speeds" not in found:
            return command, memory
        return Actuation(command, found["rotor_speeds"], output("saturated")), memory

    @property
    def is_large(self) -> bool:
        return self.binding.routine.sizes[0] > 400

    def inputs(self, memory: Any) -> Numbers:
        held: Numbers = memory.inputs
        return held

    def watched(self, memory: Any) -> Numbers:
        return self.inputs(memory)


@value
class LibraryEstimator(Estimator):
    """It scores the estimate that the library has just reported, in the scenario's own's place.

    That may be a `filter`, which then only draws the first estimate.
    """

    filter: OnboardFilter | None

    FOLLOWS_PILOT = True

    @property
    def reading_names(self) -> tuple[str, ...]:
        return ("gyro",) if self.filter else ()

    @property
    def blank_memory(self) -> Any:
        return 0.0  # The sum of the NEES.

    @branches
    def shown(self, model: Model, flight: Flight) -> State:
        """The library takes of this only its first estimate, and what it does not estimate."""
        if self.filter and rarely(flight.steps == 0):
            return rough(self.filter.first_estimate(model, flight))
        return flight.motion.state

    def begin(self, model: Model, flight: Flight) -> Flight:
        return self.update(
            model, replace(flight, estimate=Estimate.blank(flight.motion.state, 0.0))
        )

    def update(self, model: Model, flight: Flight) -> Flight:
        if model.pilot.order is not None:
            raise InputError(
                "control.library: it is the estimator too, and does not run while commands come "
                "from outside.\nUse the scenario that it was exported from."
            )
        reported, past = _reported(model, flight), flight.estimate
        state = State(*(reported[f"estimated_{name}"] for name in signals.STATE))
        new = past.followed_by(state, flight.motion.state, past.memory)
        return replace(flight, estimate=replace(new, memory=new.memory + _nees(new, reported)))

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        yield from Estimator.outputs(self, model, flight, extra_time)
        if (reported := _reported(model, flight)).keys() >= set(signals.OF_A_FILTER):
            gyro, accel, *sigmas, rejected = map(reported.__getitem__, signals.OF_A_FILTER)
            mean = flight.estimate.memory / greatest(flight.estimate.updates, 1)
            nees = _nees(flight.estimate, reported), mean
            yield from filter_outputs(ImuSample(gyro, accel), sigmas, *nees, rejected)


def _reported(model: Model, flight: Flight) -> dict[str, Any]:
    controller: Any = model.pilot.controller
    return dict(zip(controller.reported_names, flight.memory.reported, strict=True))


def _nees(estimate: Estimate, reported: dict[str, Any]) -> float:
    """Σ (e / σ)², whose mean is 9 too. A library reports no correlations."""
    if not reported.keys() >= set(signals.OF_A_FILTER):
        return 0.0
    sigmas = leaves(tuple(reported[f"{name}_sigma"] for name, _, _ in ERRORS))
    return sum_of_squares(e / s for e, s in zip(leaves(estimate.errors), sigmas, strict=True))
