"""Writes a plan as statements, for the languages that take one body at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from polhode.jit.nodes import Node
from polhode.jit.plan import Place, Plan


class Statements(ABC):
    """`inputs` names the program's inputs, and the names of other nodes start with `prefix`."""

    IF: ClassVar[str]
    ELSE: ClassVar[str]
    FOREVER: ClassVar[str]
    LEAVE_UNLESS: ClassVar[str]
    ASSIGN: ClassVar[str]
    END: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        plan: Plan,
        inputs: Sequence[str],
        arrays: dict[bytes, str],
        prefix: str = "v",
        known: Mapping[int, str] | None = None,
    ) -> None:
        """`arrays` gains a name for each array of constants, which the caller must define.

        `known` names the nodes that are worked out elsewhere.
        """
        self.nodes, self._known = plan.nodes, known or {}
        self._plan, self._inputs, self._arrays, self._prefix = plan, inputs, arrays, prefix
        self.outputs = self._names(plan.outputs)

    @abstractmethod
    def literal(self, node: Node) -> str: ...

    @abstractmethod
    def define(self, name: str, node: Node, operands: Sequence[str]) -> str:
        """The statement that does an operation."""

    def declare(self, name: str, like: Node) -> Sequence[str]:
        """A variable that will be assigned."""
        return ()

    def loop_head(self, loop: Node) -> str:
        return self.FOREVER

    def lines(self, indices: Iterable[int], place: Place = ()) -> Iterator[str]:
        for index in indices:
            node = self._plan.nodes[index]
            if node.operation == "fork":
                yield from self._fork(index, place)
            elif node.operation == "loop":
                yield from self._loop(index, place)
            elif index not in self._known:
                yield self.define(self._name(index), node, self._names(node.operands))

    def assigned(self, targets: Iterable[str], sources: Iterable[str]) -> list[str]:
        return [self.ASSIGN.format(*pair) for pair in zip(targets, sources, strict=True)]

    def _inside(self, place: Place) -> list[str]:
        return list(self.lines(self._plan.work.get(place, ()), place))

    def _declared(self, indices: Sequence[int], suffix: str = "") -> Iterator[str]:
        for index in indices:
            yield from self.declare(self._name(index) + suffix, self._plan.nodes[index])

    def _fork(self, fork: int, place: Place) -> Iterator[str]:
        plan, condition = self._plan, self._name(self._plan.nodes[fork].operands[0])
        yield from self._declared(results := plan.results[fork])
        for outcome, head in ((True, self.IF.format(condition)), (False, self.ELSE)):
            handed = self.assigned(self._names(results), self._names(plan.side(fork, outcome)))
            yield head
            yield from indented(self._inside((*place, (fork, outcome))) + handed)
        yield from self.END

    def _loop(self, loop: int, place: Place) -> Iterator[str]:
        plan, state = self._plan, self._plan.loop(loop)[0]
        carried, first, following = map(self._names, plan.loop(loop))
        # Under names of their own at first, since one's next value may be another's present one.
        coming, results = [f"{name}_next" for name in carried], plan.results[loop]
        yield from (*self._declared([*state, *results]), *self._declared(state, "_next"))
        yield from self.assigned(coming, first)
        yield self.loop_head(plan.nodes[loop])
        yield from indented(self.assigned(carried, coming) + self._inside((*place, (loop, True))))
        yield " " + self.LEAVE_UNLESS.format(self._name(plan.nodes[loop].operands[0]))
        body = self._inside((*place, (loop, True), (loop, False)))
        yield from indented(body + self.assigned(coming, following))
        yield from self.END
        yield from self.assigned(
            self._names(results), (carried[plan.nodes[each].detail] for each in results)
        )

    def _names(self, indices: Sequence[int]) -> list[str]:
        return [self._name(index) for index in indices]

    def _name(self, index: int) -> str:
        if index in self._known:
            return self._known[index]
        node = self._plan.nodes[index]
        if node.operation == "input":
            return self._inputs[int(node.detail)]
        if node.operation == "constants":
            return self._arrays.setdefault(node.detail, f"constants{len(self._arrays)}")
        return self.literal(node) if node.operation == "constant" else f"{self._prefix}{index}"


def indented(lines: Iterable[str], levels: int = 1) -> list[str]:
    return [" " * levels + line for line in lines]
