"""What a program is made of: operations on typed values."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final, Literal, NamedTuple

# An integer is exact up to 2⁵². A word is an integer held as 64 unsigned bits, for bit operations.
# An array is a table, a row of one, or what a `Lookup` holds.
# An input that is exact is a real that float32 does not round. A single and a short are a real and
# a word of 32 bits, which only `float32.py` and `standalone.py` make.
Kind = Literal["boolean", "integer", "word", "real", "array", "exact", "single", "short"]
BOOLEAN: Final = "boolean"
INTEGER: Final = "integer"
WORD: Final = "word"
REAL: Final = "real"
ARRAY: Final = "array"
EXACT: Final = "exact"
SINGLE: Final = "single"
SHORT: Final = "short"

NARROW: dict[Kind, Kind] = {REAL: SINGLE, WORD: SHORT}

_WIDTHS = (BOOLEAN, INTEGER, WORD, REAL, ARRAY)


def wider(a: Kind, b: Kind) -> Kind:
    """The kind in which two values meet."""
    return a if a == b else max(a, b, key=_WIDTHS.index)


class Node(NamedTuple):
    """One operation on earlier nodes, which are named by their index.

    It is a row of `PRIMITIVES`, or one of these, which give a program its structure:

    | Operation | Operands | Detail |
    | --- | --- | --- |
    | `input` | | Its position |
    | `constant` | | Its value in hexadecimal, so that 0.0 and -0.0 stay apart |
    | `fork`, an `if` | The condition, the results if it holds, and those if not | |
    | `loop`, a `while` | The condition, the `carried` nodes, their first and next values | Bound |
    | `carried` | | Its loop's name, and its position in that loop's state |
    | `result` | A fork or a loop | Which of the results |
    | `row` | A table and an index | The table's width, that of the part read, and `in_step` |
    | `call` | A C function's address, and what it is given | A `foreign.Routine` |
    | `entry` | A row or a call | The column |
    | `constants` | | The bytes of an array of float64 |
    | `array` | Its entries | |
    | `gather` | `constants` or an `array`, and an index | The last index |
    | `to_single`, `to_double` | A number of the other precision | |
    | `fused` | The singles a, b and c of a b + c, which is rounded once | |
    """

    operation: str
    operands: tuple[int, ...] = ()
    detail: Any = None
    kind: Kind = REAL

    @property
    def is_condition(self) -> bool:
        return self.kind == BOOLEAN

    @staticmethod
    def constant(number: Any, kind: Kind) -> "Node":
        digits = hex(int(number) % 2**64) if kind == WORD else float(number).hex()
        return node_of(("constant", (), digits, kind))

    @property
    def number(self) -> Any:
        """The value of a constant."""
        if self.kind in (WORD, SHORT):
            return int(self.detail, 16)
        number = float.fromhex(self.detail)
        if self.kind in (REAL, SINGLE):
            return number
        return int(number) if self.kind == INTEGER else bool(number)


def is_narrow(node: Node, nodes: Sequence[Node]) -> bool:
    """Whether an operation works in 32 bits."""
    kind = nodes[node.operands[0]].kind if node.kind == BOOLEAN else node.kind
    return kind in (SINGLE, SHORT)


# From all four fields, in a third of the time. A filter's trace makes tens of thousands.
node_of: Callable[[tuple[str, tuple[int, ...], Any, Kind]], Node] = partial(tuple.__new__, Node)
