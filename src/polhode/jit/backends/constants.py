"""Finds the numbers in a plan that are the same for all bodies, and works them out on the host.

A GPU's instruction reads an argument of its kernel as it does a register. A flight has hundreds
of such numbers, which would not fit in a thread's registers beside its state.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from polhode.jit.nodes import REAL, SINGLE, WORD, Node, is_narrow
from polhode.jit.plan import Plan
from polhode.jit.primitives import NATIVE

FIELDS = {REAL: np.float64, WORD: np.uint64, SINGLE: np.float32}

_MOST = 480  # The arguments of a kernel may take 4 kB.


class Constants:
    """The members of one struct, which has an array for each kind in `FIELDS`."""

    def __init__(self, shared: Collection[int]) -> None:
        """`shared` has the positions of the inputs that all bodies share."""
        self._shared = shared
        self._calls: dict[Node, int] = {}  # Of all plans, each once, with their own operands.
        self.members: dict[str, dict[int, int]] = {kind: {} for kind in FIELDS}

    def of(self, plan: Plan) -> Iterator[tuple[int, str, int]]:
        """Each node that is read from the struct, with its field and its index there."""
        nodes, known = plan.nodes, dict[int, int]()
        work = sorted(index for place in plan.work.values() for index in place)
        for index in (*plan.given, *work):
            if self._is_shared(node := nodes[index], nodes, known):
                call = node._replace(operands=tuple(known[each] for each in node.operands))
                known[index] = self._calls.setdefault(call, len(self._calls))
        rest = (x for x in work if x not in known or nodes[x].kind not in FIELDS)
        users = (plan.needs(x) for x in rest if nodes[x].operation != "array")
        for index in sorted(known.keys() & set(plan.outputs).union(*users)):
            operation, _, _, kind = nodes[index]
            has_room = sum(map(len, self.members.values())) < _MOST
            if has_room and kind in FIELDS and operation != "constant":
                field = self.members[kind]
                yield index, kind, field.setdefault(known[index], len(field))

    def _is_shared(self, node: Node, nodes: Sequence[Node], known: Collection[int]) -> bool:
        if node.operation in ("input", "constant"):
            return node.operation == "constant" or node.detail in self._shared
        is_plain = node.operation in NATIVE and not is_narrow(node, nodes)
        return (is_plain or node.operation == "to_single") and all(
            x in known for x in node.operands
        )

    @np.errstate(all="ignore")
    def __call__(self, inputs: Any) -> Any:
        """The struct, as an array of one."""
        found: list[Any] = []
        for node in self._calls:
            operands = [found[each] for each in node.operands]
            if node.operation in NATIVE:
                found.append(NATIVE[node.operation].numpy(*operands))
            elif node.operation == "constant":
                found.append(FIELDS.get(node.kind, np.bool_)(node.number))
            else:
                found.append(np.float32(*operands) if operands else np.float64(inputs[node.detail]))
        fields = [(kind, FIELDS[kind], (len(each) + 1,)) for kind, each in self.members.items()]
        struct = np.zeros(1, np.dtype(fields, align=True))
        for kind, members in self.members.items():
            struct[kind][0, :-1] = [found[each] for each in members]
        return struct
