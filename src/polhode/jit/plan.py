"""Decides which operations of a program are needed, and inside which `if` each belongs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polhode.jit.program import Program

# The sides of the `if`s that enclose an operation, outermost first: (fork, outcome) each. A loop's
# condition is on its True side, and its body is inside that, on its False side.
Place = tuple[tuple[int, bool], ...]

_DEEPEST = 48  # Python and C limit nesting. Further in, both sides of an `if` are worked out.


class Plan:
    def __init__(self, program: "Program", fixed: Collection[int] = ()) -> None:
        """`fixed` has the positions of the inputs that stay the same from one call to the next."""
        self.program, self.nodes, self.outputs = program, program.nodes, program.outputs
        self.results: dict[int, list[int]] = defaultdict(list)  # The used results of each fork.
        self.work: dict[Place, list[int]] = defaultdict(list)  # In the order to do it.
        self.given: list[int] = []  # Inputs and constants.
        self._varying, self._hoists = set[int](), bool(fixed)
        for index, (operation, operands, detail, _) in enumerate(self.nodes):
            varies = detail not in fixed if operation == "input" else operation == "carried"
            if varies or not self._varying.isdisjoint(operands):
                self._varying.add(index)
        places = self._places(self.outputs)
        for index in sorted(places):
            operation = self.nodes[index].operation
            if operation in ("input", "constant", "constants"):
                self.given.append(index)
            elif operation not in ("result", "carried"):
                self.work[places[index]].append(index)
        given = map(self.nodes.__getitem__, self.given)
        self.used = {node.detail for node in given if node.operation == "input"}  # By position.
        self._sizes = Counter[Place]()
        for place, work in self.work.items():
            for depth in range(len(place) + 1):
                self._sizes[place[:depth]] += len(work)
        # The outermost work, as what can be done once ahead of all calls, and the rest.
        self.once = [index for index in self.work[()] if index not in self._varying]
        self.each_call = [index for index in self.work[()] if index in self._varying]

    def size(self, place: Place = ()) -> int:
        """The number of operations in a place, and in all places inside it."""
        return self._sizes[place]

    def usual_size(self) -> int:
        """The number of operations in a call that takes both sides of every `if` but the rare."""
        usual = (
            work for at, work in self.work.items() if not any(self.is_rare(*side) for side in at)
        )
        return sum(map(len, usual)) - len(self.once)

    def is_rare(self, fork: int, outcome: bool) -> bool:
        """Whether this side of an `if` was marked as seldom taken."""
        return outcome and self.nodes[self.nodes[fork].operands[0]].operation == "rarely"

    def _is_usual(self, place: Place) -> bool:
        """Whether what is fixed in a place is worth doing ahead of all calls."""
        return self._hoists and all(
            fork in self._varying and not self.is_rare(fork, outcome) for fork, outcome in place
        )

    def needs(self, index: int) -> Sequence[int]:
        """The operands of a node that its used results depend on."""
        operation, operands, _, _ = self.nodes[index]
        if operation == "fork":
            return [operands[0], *self.side(index, True), *self.side(index, False)]
        return operands

    def depth(self) -> int:
        """The length of the longest chain of operations."""
        depths: list[int] = []
        for node in self.nodes:
            depths.append(1 + max((depths[operand] for operand in node.operands), default=-1))
        return max(depths[output] for output in self.outputs)

    def _places(self, outputs: Sequence[int]) -> dict[int, Place]:
        """The innermost place that encloses every use of each node. Unused nodes have none."""
        places: dict[int, Place] = dict.fromkeys(outputs, ())

        def need(indices: Sequence[int], place: Place) -> None:
            for index in indices:
                shared = places.setdefault(index, place)
                while shared is not place and shared != place[: len(shared)]:
                    shared = places[index] = shared[:-1]

        for index in reversed(range(len(self.nodes))):
            if index not in places:
                continue
            (operation, operands, _, _), here = self.nodes[index], places[index]
            if operation == "result":
                self.results[operands[0]].append(index)
            elif index not in self._varying and (operation == "array" or self._is_usual(here)):
                here = places[index] = ()
            if operation == "loop":
                need(operands[:1], (*here, (index, True)))
                _, operands, following = self.loop(index)
                need(following, (*here, (index, True), (index, False)))
            elif operation == "fork":
                operands = operands[:1]
                for outcome in (True, False):
                    inner = (*here, (index, outcome)) if len(here) < _DEEPEST else here
                    need(self.side(index, outcome), inner)
            need(operands, here)
        return places

    def loop(self, index: int) -> list[tuple[int, ...]]:
        """The nodes of a loop's state, of its first values, and of its next."""
        operands = self.nodes[index].operands[1:]
        size = len(operands) // 3
        return [operands[start : start + size] for start in (0, size, 2 * size)]

    def side(self, fork: int, outcome: bool) -> list[int]:
        """The nodes that a fork's used results are when its condition has this outcome."""
        both = self.nodes[fork].operands[1:]
        start = 0 if outcome else len(both) // 2
        return [both[start + self.nodes[result].detail] for result in self.results[fork]]
