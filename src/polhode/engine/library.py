"""A controller that is compiled flight code, called from the lanes once for each run."""

import math
from dataclasses import dataclass
from typing import Any

from polhode.algebra.vector import ZERO, Vec3
from polhode.control.mixer import Actuation
from polhode.control.tracker import Controller, Situation
from polhode.engine import signals
from polhode.engine.signals import FIRST_ESTIMATE, INPUTS, OTHER, OUTPUTS
from polhode.frames.convention import Convention
from polhode.jit import Exact, exact, foreign, leaves, rough, select, value
from polhode.physics.effector import Command, Numbers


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


@value
class LibraryController(Controller):
    binding: Binding
    address: float
    gains: Numbers  # Those that the scenario gives.
    input_names: tuple[str, ...]
    reading_names: tuple[str, ...]

    def update(self, now: Situation, memory: Any) -> tuple[Command | Numbers | Actuation, Any]:
        words, found = self.binding(self.address, memory.words, self.gains, now)
        held = zip(self.input_names, memory.inputs, strict=True)
        memory = LibraryMemory(words, tuple(found.get(name, (old,))[0] for name, old in held))
        torque = Vec3(*found.get("torque", ZERO))
        torque = signals.exchanged(OUTPUTS["torque"], torque, self.binding.axes)
        command = Command(found.get("thrust", (0.0,))[0], torque)
        if "rotor_speeds" not in found:
            return command, memory
        return Actuation(command, found["rotor_speeds"], found.get("saturated", (0.0,))[0]), memory

    @property
    def is_large(self) -> bool:
        return self.binding.routine.sizes[0] > 400

    def inputs(self, memory: Any) -> Numbers:
        held: Numbers = memory.inputs
        return held

    def watched(self, memory: Any) -> Numbers:
        return self.inputs(memory)
