"""What the families of messages share."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from polhode.formats.fields import with_fields
from polhode.formats.headers import meaning
from polhode.formats.numbers import floats, is_numeric
from polhode.formats.stored import TRAJECTORY, Candidate, Stored
from polhode.jit.elementwise import Array

Topics = Mapping[str, pa.Table]
Fields = Mapping[str, str]  # The name in an exported table of each field of a topic.


def held(times: Array, values: Array, wanted: Array) -> Array:
    """The value last logged at each wanted time, and before any, the first."""
    order = np.argsort(times, kind="stable")
    return values[order][np.maximum(times[order].searchsorted(wanted, "right") - 1, 0)]


def joined(
    name: str,
    kind: str,
    topics: Sequence[str],
    stream: Callable[[str], Stored],
    notes: Sequence[str],
    usual: bool = True,
) -> list[Candidate]:
    """One candidate at the times of the first of some topics, or none if there are no topics."""

    def load() -> Stored:
        main, *others = map(stream, topics)
        main.companions = [*main.companions, *others]
        main.notes = [*notes, *main.notes]
        return main

    is_gnss = kind == TRAJECTORY and name.startswith("gnss")
    return [Candidate(name, (kind,), load, ", ".join(topics), usual, is_gnss)] * bool(topics)


def rows_of(
    table: pa.Table, fields: Fields, more: Mapping[str, ArrayLike] | None = None
) -> pa.Table:
    """One topic of an export. In a table of several, the others' rows leave its cells empty."""
    own = pa.table({name: table[column] for name, column in fields.items()})
    rows = np.zeros(len(table), bool)
    for column in filter(is_numeric, own.columns):
        rows |= ~np.isnan(floats(column))
    own = with_fields(own, more or {})
    return own if rows.all() else own.filter(rows)


def with_extras(found: list[Candidate], topics: Sequence[Fields]) -> list[Candidate]:
    """An export of one topic keeps its other columns, as any table does, under its own names."""
    if len(topics) != 1:
        return found
    return [each.then(partial(_as_exported, topics[0])) for each in found]


def _as_exported(fields: Fields, stored: Stored) -> Stored:
    kept = {name: fields[name] for name in stored.columns.column_names if name in fields}
    for name, exported in kept.items():
        if exported not in stored.columns.column_names:
            stored.columns = stored.columns.append_column(exported, stored.columns[name])
    stored.roles = {r: c._replace(name=kept.get(c.name, c.name)) for r, c in stored.roles.items()}
    stored.extras = list(dict.fromkeys([*kept.values(), *(stored.extras or ())]))
    stored.also_extras = {n for n in kept.values() if not ((said := meaning(n)) and said.usual)}
    return stored
