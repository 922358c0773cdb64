"""A flight computer's stages as programs on the fields of C structs, less what is never used."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polhode.algebra.state import State
from polhode.algebra.vector import ZERO
from polhode.engine.signals import FIRST_ESTIMATE, INPUTS, OTHER, OUTPUTS, Signal, exchanged
from polhode.export.c_files import CFiles, labelled
from polhode.export.computer import Computer, Given, Retained, Subroutine
from polhode.export.gains import gains_of
from polhode.export.identifiers import Variables
from polhode.frames.convention import Convention
from polhode.jit import leaves, value
from polhode.jit.backends.python import as_it_stands
from polhode.jit.program import Program
from polhode.jit.values import named

# The arguments of every program, in order. The two counts and the mission's table follow.
PARTS = ("gains", "first_estimate", "inputs", "memory")


class Quantity(NamedTuple):
    name: str
    signal: Signal
    value: Any  # An example or a default, in the house's axes.


class Firmware:
    """`used` has the names that matter in each of `PARTS`. Programs still take all the numbers."""

    def __init__(
        self, computer: Computer, memory: Retained, source: CFiles, axes: Convention
    ) -> None:
        self.computer, self.axes, self._source = computer, axes, source
        self._gains = [x for x in gains_of(computer.model) if np.isfinite(leaves(x.default)).all()]
        self._like, first = memory, memory.estimate
        self.quantities: dict[str, list[Quantity]] = {
            "gains": [Quantity(*gain[:3]) for gain in self._gains],
            "first_estimate": [
                Quantity(name, signal, getattr(first, name))
                for name, signal in FIRST_ESTIMATE.items()
                if first
            ],
            "inputs": [Quantity(k, INPUTS.get(k, OTHER), x) for k, x in computer.inputs.items()],
            "memory": [*_arrays_of(memory, computer.own_states)],
        }
        self.outputs = [Quantity(k, OUTPUTS.get(k, OTHER), x) for k, x in computer.outputs(memory)]
        self._owners = [
            (part, each.name)
            for part in PARTS
            for each in self.quantities[part]
            for _ in leaves(each.value)
        ]
        self._first_kept = len(self._owners) - len(leaves(memory))
        self.results = self._program(lambda given: self.outside(given.memory))
        self.stages = self._needed([(x, self._program(x.kernel)) for x in computer.stages])

    def outside(self, memory: Retained) -> tuple[Any, ...]:
        """The outputs, in the interface's axes."""
        values = (each for _, each in self.computer.outputs(memory))
        return self.exchanged(self.outputs, values)

    def exchanged(self, quantities: Sequence[Quantity], values: Iterable[Any]) -> tuple[Any, ...]:
        pairs = zip(quantities, values, strict=True)
        return tuple(exchanged(each.signal, x, self.axes) for each, x in pairs)

    def _program(self, kernel: Callable[[Given], Any]) -> Program:
        model = self.computer.model

        def of_numbers(*arguments: Any) -> Any:
            *interface, memory, steps, phase, mission = arguments
            each = zip(PARTS, interface, strict=False)
            gains, first, inputs = (self.exchanged(self.quantities[k], x) for k, x in each)
            own = replace(model, pilot=replace(model.pilot, mission=mission))
            for gain, new in zip(self._gains, gains, strict=True):
                own = gain.put(own, new)
            by_name = {
                x.name: new for x, new in zip(self.quantities["inputs"], inputs, strict=True)
            }
            start: Any = first and State(first[0], first[1], first[2], ZERO)
            return kernel(Given(own, start, steps, phase.number, memory, by_name))

        examples: dict[str, Any] = {
            part: tuple(x.value for x in self.quantities[part]) for part in PARTS[:-1]
        }
        examples |= {"memory": self._like, "steps": 0.0, "phase": _Count(0)}
        with labelled(__file__):
            program = Program.over(of_numbers, **examples, mission=model.pilot.mission)
        return self._source.lowered(program)

    def _needed(
        self, stages: list[tuple[Subroutine, Program]]
    ) -> list[tuple[Subroutine, Program, list[int]]]:
        """Each that changes some memory that matters, with the positions of its outputs there."""
        live, count = set[tuple[str, str]](), -1

        def changes(program: Program) -> list[int]:
            each = enumerate(map(program.nodes.__getitem__, program.outputs), self._first_kept)
            changed = (at for at, node in each if (node.operation, node.detail) != ("input", at))
            return [at for at in changed if self._owners[at] in live]

        def only(program: Program) -> Program:
            outputs = (program.outputs[at - self._first_kept] for at in changes(program))
            return replace(program, outputs=tuple(outputs))

        while count < (count := len(live)):
            for program in (self.results, *(only(each) for _, each in stages)):
                live.update(self._owners[at] for at in program.used if at < len(self._owners))
        self.used = {
            part: [each for each in self.quantities[part] if (part, each.name) in live]
            for part in PARTS
        }
        self._kept = [at for at, owner in enumerate(self._owners) if owner in live]
        return [(stage, only(x).pruned(), changes(x)) for stage, x in stages if changes(x)]

    def numbers(self, part: str, values: Iterable[Any]) -> list[float]:
        """Of one of `PARTS`, from a value for each of its quantities in the house's axes."""
        return leaves(self.exchanged(self.quantities[part], values))

    def kept(self, part: str, numbers: Sequence[Any]) -> list[Any]:
        """Those of a part's numbers that are in its struct."""
        start = next((at for at, owner in enumerate(self._owners) if owner[0] == part), 0)
        return [numbers[at - start] for at in self._kept if self._owners[at][0] == part]

    def stepper(self) -> Callable[[list[Any], int], list[float]]:
        """The C's step in Python: from all the numbers of `PARTS`, which it changes, to outputs."""
        source, mission = self._source, self.computer.model.pilot.mission
        table = [] if mission is None else [mission.holding(source.rounded(mission.rows[0]))]
        stages = [(stage, as_it_stands(program), at) for stage, program, at in self.stages]
        results = as_it_stands(self.results)

        def step(numbers: list[Any], steps: int) -> list[float]:
            rest = float(source.rounded(steps)), float(self.computer.phase(steps)), *table
            for stage, evaluated, changed in stages:
                if stage.is_due(steps):
                    for at, new in zip(changed, evaluated(*numbers, *rest), strict=True):
                        numbers[at] = new
            return [*results(*numbers, *rest)]

        return step


@value
class _Count:
    number: int


def _arrays_of(memory: Retained, own: dict[str, str]) -> Iterable[Quantity]:
    """One for each vector or list of numbers in it, named for its place there."""
    places = [own.get(x) or re.sub(r"(\.[wxyz]|\[\d+\])$", "", x) for x, _ in named(memory, "")]
    taken = Variables(())
    for place, run in itertools.groupby(zip(places, leaves(memory), strict=True), lambda x: x[0]):
        numbers = tuple(float(number) for _, number in run)
        yield Quantity(taken.new(place), OTHER, numbers if numbers[1:] else numbers[0])
