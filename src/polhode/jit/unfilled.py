"""Tables that a traced kernel makes, for a later one to look in."""

import copy
from collections.abc import Sequence
from typing import Any, TypeVar, cast

import numpy as np

from polhode.jit.tables import Table
from polhode.jit.tracing import Symbol
from polhode.jit.values import leaves

T = TypeVar("T")


class Unfilled:
    """Stands for a table until the traced numbers in its rows are known."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self._like, self._count, self.numbers = rows[0], len(rows), leaves(tuple(rows))

    def __len__(self) -> int:
        return self._count

    def holding(self, numbers: Sequence[Any]) -> "Unfilled":
        (other := copy.copy(self)).numbers = list(numbers)
        return other

    def filled(self, numbers: Sequence[Any]) -> Table[Any]:
        """Any of them may be an array with an entry for each body."""
        is_shared = all(type(number) is float for number in numbers)
        flat = np.array(numbers) if is_shared else np.stack(np.broadcast_arrays(*numbers), axis=-1)
        return Table(self._like, flat.reshape(-1, self._count, len(numbers) // self._count))


def table_of(rows: Sequence[T]) -> Table[T]:
    table = Unfilled(rows)
    is_traced = any(isinstance(number, Symbol) for number in table.numbers)
    return cast(Table[T], table) if is_traced else table.filled(table.numbers)
