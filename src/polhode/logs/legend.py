"""What a simulation says of its own columns, so that a page need not guess."""

from dataclasses import dataclass
from typing import NamedTuple


class Signal(NamedTuple):
    """Columns of `extras` that belong in one plot."""

    section: str  # Such as "Commands" or "Reaction wheels".
    title: str
    unit: str
    columns: tuple[str, ...]
    labels: tuple[str, ...]  # Of each, in the plot.


@dataclass(frozen=True)
class Legend:
    signals: tuple[Signal, ...] = ()
    events: tuple[str, ...] = ()  # Each has its time in the column `NAME_time`.
    metrics: tuple[str, ...] = ()  # Each is a column, which holds its value so far.
