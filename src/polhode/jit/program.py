"""A kernel as the operations that it was traced to, which no longer depend on the kernel."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from polhode.jit.nodes import ARRAY, EXACT, INTEGER, REAL, Kind, Node, node_of
from polhode.jit.plan import Plan
from polhode.jit.tracing import Trace, Untraceable
from polhode.jit.values import leaves, named, rebuild

_FORM = 2  # Of stored programs. It rises when a node or a primitive changes its meaning.


@dataclass(frozen=True)
class Program:
    """Typed operations from named inputs to named outputs. Two that compute alike are equal."""

    inputs: tuple[tuple[str, Kind], ...]
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]  # A node for each.
    output_names: tuple[str, ...] = ()
    carried: tuple[int, ...] = ()  # For each output of a scan's step, the input that it replaces.
    labels: Mapping[int, str] = field(default_factory=dict, compare=False)  # Of some nodes.

    @staticmethod
    def of(kernel: Callable[[list[Any]], Any], inputs: int) -> "Program":
        """Of a kernel that takes a list of real numbers, which are named "x[0]" and so on."""
        return Program.over(lambda x: kernel(list(x)), x=(0.0,) * inputs).pruned()

    @staticmethod
    def over(kernel: Callable[..., Any], /, carry: str = "", **examples: Any) -> "Program":
        """Of a kernel that takes values like these, in order. Their keywords start their names.

        `carry` is the keyword of the argument whose next value the kernel returns, if any.
        """
        arguments = tuple(examples.values())
        inputs = tuple(each for name, like in examples.items() for each in named(like, name))

        def call(symbols: list[Any]) -> Any:
            each = zip(inputs, leaves(arguments), symbols, strict=True)
            numbers = [like.traced(x) if kind == ARRAY else x for (_, kind), like, x in each]
            return kernel(*rebuild(arguments, numbers))

        trace = Trace(call, [REAL if kind == EXACT else kind for _, kind in inputs])
        names = tuple(name for name, _ in named(trace.returned, carry or "result"))
        program = Program(inputs, tuple(trace.nodes), tuple(trace.outputs), names, (), trace.labels)
        return program._carrying(program.positions(carry)) if carry else program

    def _carrying(self, carried: tuple[int, ...]) -> "Program":
        for position, output in zip(carried, self.outputs, strict=True):
            (name, kind), node = self.inputs[position], self.nodes[output]
            if (kind, node.kind) == (INTEGER, REAL):
                raise Untraceable(
                    f"{name} is a counter, and its next value is a real number.\n"
                    "Count with 1 and not 1.0, or use jit.to_integer."
                )
        return replace(self, carried=carried)

    def positions(self, name: str) -> tuple[int, ...]:
        """Of the input with this name, or of all that are parts of it."""
        starts = f"{name}.", f"{name}["
        found = enumerate(each for each, _ in self.inputs)
        return tuple(at for at, each in found if each == name or each.startswith(starts))

    @property
    def used(self) -> set[int]:
        """The positions of the inputs that any output depends on."""
        return Plan(self).used

    def pruned(self) -> "Program":
        """With only the operations that the outputs depend on."""
        nodes, used = self.nodes, set(self.outputs)
        for index in reversed(range(len(nodes))):
            if index in used:
                used.update(nodes[index].operands)
        # Constants go by value, since what is left out may have been the first to use one.
        constants = {old for old in used if nodes[old].operation in ("constant", "constants")}
        order = [*sorted(constants, key=nodes.__getitem__), *sorted(used - constants)]
        new = {old: index for index, old in enumerate(order)}.__getitem__
        kept = (nodes[old]._replace(operands=tuple(map(new, nodes[old].operands))) for old in order)
        labels = {new(old): name for old, name in self.labels.items() if old in used}
        outputs = tuple(map(new, self.outputs))
        return replace(self, nodes=tuple(kept), outputs=outputs, labels=labels)

    def inlined(self, trace: Trace, numbers: Sequence[Any]) -> list[Any]:
        """Its outputs as part of another trace. A constant comes back as a plain number."""
        placed = self.placed(trace, numbers)
        return [trace.result(placed[output]) for output in self.outputs]

    def placed(self, trace: Trace, numbers: Sequence[Any]) -> list[int]:
        """Where each of its nodes is in another trace, once it is put there."""
        placed, scope = list[int](), trace.passing("inlined")
        moved, place = placed.__getitem__, trace.place
        for operation, operands, detail, kind in self.nodes:
            if operation == "input":
                placed.append(trace.cast(numbers[detail], kind))
            else:
                detail = (scope, detail) if operation == "carried" else detail
                placed.append(place(node_of((operation, (*map(moved, operands),), detail, kind))))
        for index, name in self.labels.items():
            trace.labels.setdefault(placed[index], name)
        return placed

    def as_python(self) -> Callable[..., tuple[float, ...]]:
        """One flat function from the inputs to the outputs, as floats."""
        from polhode.jit.backends import python

        return python.function(self)

    def stored(self) -> Any:
        """In Python's own types."""
        nodes = tuple(map(tuple, self.nodes))
        return _FORM, self.inputs, nodes, self.outputs, self.output_names, self.carried

    @staticmethod
    def restored(stored: Any) -> "Program | None":
        """None if another version stored it in another form."""
        if stored[0] != _FORM:
            return None
        _, inputs, nodes, *rest = stored
        return Program(inputs, tuple(map(node_of, nodes)), *rest)

    @property
    def digest(self) -> str:
        """A hash of what it computes, which is the same in any process. Names do not enter."""
        computed = [len(self.inputs), self.nodes, self.outputs, self.carried]
        return hashlib.sha256(json.dumps(computed, default=bytes.hex).encode()).hexdigest()
