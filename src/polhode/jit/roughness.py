"""Finds which numbers of an expanded program float32 may round, and which are running sums."""

from collections.abc import Collection, Iterator, Sequence

from polhode.jit.nodes import BOOLEAN, Node
from polhode.jit.program import Program
from polhode.jit.reach import turns

_PASSING = ("result", "suited", "summed")  # They hand an operand on as it is.
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "negate", "abs")
_TOO_LONG = 12  # Operations, for a way by which a number is updated.


def _sources(nodes: Sequence[Node], index: int) -> Sequence[int]:
    """The operands that a node's value is made of, and not just chosen by."""
    operation, operands, detail, _ = nodes[index]
    if operation == "result":
        parent, (_, *values), _, _ = nodes[operands[0]]
        return values[detail :: len(values) // (2 if parent == "fork" else 3)]
    if operation in ("gather", "suited"):
        return operands[:1] if operation == "gather" else operands[1:]
    return () if operation in ("exact", "row", "fork", "loop", "number") else operands


def rough_nodes(program: Program, inputs: Collection[int]) -> set[int]:
    """Those that depend on the inputs at these positions, or are marked as if they did."""
    nodes, rough, count = program.nodes, set[int](), -1
    while count < (count := len(rough)):  # A loop's state may turn rough in a later turn.
        for index, (operation, operands, detail, kind) in enumerate(nodes):
            if operation == "loop":
                each = turns(nodes[index])
                rough.update(state for state, *values in each if not rough.isdisjoint(values))
            elif operation == "suited":
                rough.update([index] * (operands[1 + (operands[0] in rough)] in rough))
            elif kind != BOOLEAN and (
                operation in ("rough", "summed")
                or (operation == "input" and detail in inputs)
                or not rough.isdisjoint(_sources(nodes, index))
            ):
                rough.add(index)
    return rough


def running_sums(program: Program, state: Collection[int]) -> set[int]:
    """The nodes that take a number of the state, which is at these positions, to a later value.

    That is its next value in a scan's step, or one that is marked as `summed`. Of all the ways
    there through arithmetic and choices, it is the one with the least arithmetic.
    """
    nodes, lengths = program.nodes, list[dict[int, int]]()  # Of the way from each start.

    def ways(index: int) -> Sequence[int]:
        is_way = (operation := nodes[index].operation) in (*_PASSING, *_ARITHMETIC)
        return _sources(nodes, index)[: 1 if operation == "divide" else None] if is_way else ()

    for index, (operation, _, detail, _) in enumerate(nodes):
        is_start = operation in ("carried", "summed") or (operation == "input" and detail in state)
        lengths.append(found := {index: 0} if is_start else {})
        added = operation in _ARITHMETIC
        for operand in ways(index):
            for start, length in lengths[operand].items():
                if length + added < found.get(start, _TOO_LONG):
                    found[start] = length + added

    def along(start: int, end: int) -> Iterator[int]:
        waiting, seen = [end] * (start in lengths[end]), set[int]()
        while waiting:
            if (index := waiting.pop()) not in seen:
                seen.add(index)
                yield index
                onward = [each for each in ways(index) if start in lengths[each]]
                onward.sort(key=lambda each: lengths[each][start])
                waiting += onward[:1] if nodes[index].operation in _ARITHMETIC else onward

    # A program's first nodes are its inputs, in order.
    ends = [*zip(program.carried, program.outputs, strict=False)]
    marked = {at for at, node in enumerate(nodes) if node.operation == "summed"}
    for end in (nodes[at].operands[0] for at in marked):
        ends += [(min(lengths[end], key=lengths[end].__getitem__), end)] if lengths[end] else []
    paths = ({*along(*pair)} for pair in ends)
    return marked.union(*(p for p in paths if any(nodes[x][0] in _ARITHMETIC for x in p)))


def stamps(step: Program, rough: Collection[int]) -> Iterator[int]:
    """The positions of the state's numbers that only ever note one that is not rough, as a time."""
    nodes = step.nodes
    for at, output in zip(step.carried, step.outputs, strict=True):
        waiting, seen = [output], {at}
        while waiting:
            if (index := waiting.pop()) not in seen:
                seen.add(index)
                waiting += _sources(nodes, index) if nodes[index].operation == "result" else ()
        noted = [x for x in seen - {at} if nodes[x].operation not in ("result", "constant")]
        if noted and not any(each in rough for each in noted):
            yield at


def copies(nodes: Sequence[Node], originals: Collection[int]) -> set[int]:
    """These, and the nodes that may be one of them, as `if`s and loops choose."""
    found = set(originals)
    for index, node in enumerate(nodes):
        if node.operation in _PASSING and not found.isdisjoint(_sources(nodes, index)):
            found.add(index)
    return found
