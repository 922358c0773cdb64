"""Decides which operations of a trace are needed, and inside which `if` each belongs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from polhode.jit.tracing import Node

# The sides of the `if`s that enclose an operation, outermost first: (fork, outcome) each. A loop's
# condition is on its True side, and its body is inside that, on its False side.
Place = tuple[tuple[int, bool], ...]


class Operations(Protocol):
    @property
    def nodes(self) -> Sequence[Node]: ...
    @property
    def outputs(self) -> Sequence[int]: ...


class Plan:
    def __init__(self, trace: Operations) -> None:
        self.nodes, self.outputs = trace.nodes, trace.outputs
        self.results: dict[int, list[int]] = defaultdict(list)  # The used results of each fork.
        self.work: dict[Place, list[int]] = defaultdict(list)  # In the order to do it.
        self.given: list[int] = []  # Inputs and constants.
        for index, place in sorted(self._places(trace.outputs).items()):
            operation = self.nodes[index].operation
            if operation in ("input", "constant", "word"):
                self.given.append(index)
            elif operation not in ("result", "carried"):
                self.work[place].append(index)

    def size(self, place: Place = ()) -> int:
        """The number of operations in a place, and in all places inside it."""
        return sum(len(work) for inner, work in self.work.items() if inner[: len(place)] == place)

    def is_rare(self, fork: int, outcome: bool) -> bool:
        """Whether this side of an `if` was marked as seldom taken."""
        return outcome and self.nodes[self.nodes[fork].operands[0]].operation == "rarely"

    def depth(self) -> int:
        """The length of the longest chain of operations."""
        depths: list[int] = []
        for node in self.nodes:
            depths.append(1 + max((depths[operand] for operand in node.operands), default=-1))
        return max(depths[output] for output in self.outputs)

    def _places(self, outputs: Sequence[int]) -> dict[int, Place]:
        """The innermost place that encloses every use of each node. Unused nodes have none."""
        places: dict[int, Place] = dict.fromkeys(outputs, ())

        def need(index: int, place: Place) -> None:
            shared = places.get(index, place)
            while shared != place[: len(shared)]:
                shared = shared[:-1]
            places[index] = shared

        for index in reversed(range(len(self.nodes))):
            if index not in places:
                continue
            node, here = self.nodes[index], places[index]
            if node.operation == "result":
                self.results[node.operands[0]].append(index)
            if node.operation == "loop":
                _, first, following = self.loop(index)
                need(node.operands[0], (*here, (index, True)))
                for operand in following:
                    need(operand, (*here, (index, True), (index, False)))
                for operand in first:
                    need(operand, here)
                continue
            if node.operation != "fork":
                for operand in node.operands:
                    need(operand, here)
                continue
            need(node.operands[0], here)
            for outcome in (True, False):
                for operand in self.side(index, outcome):
                    need(operand, (*here, (index, outcome)))
        return places

    def loop(self, index: int) -> list[Sequence[int]]:
        """The nodes of a loop's state, of its first values, and of its next."""
        operands = self.nodes[index].operands[1:]
        size = len(operands) // 3
        return [operands[start : start + size] for start in (0, size, 2 * size)]

    def side(self, fork: int, outcome: bool) -> list[int]:
        """The nodes that a fork's used results are when its condition has this outcome."""
        both = self.nodes[fork].operands[1:]
        start = 0 if outcome else len(both) // 2
        return [both[start + self.nodes[result].detail] for result in self.results[fork]]
