"""The columns of a stream that a log keeps beside its quantities."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.errors import InputError
from polhode.formats.aid_columns import with_unit
from polhode.formats.numbers import as_stored, unescaped
from polhode.formats.stored import GROUP_OF
from polhode.formats.values import Values
from polhode.frames.convention import HOUSE
from polhode.logs.log import Log


def extras_of(values: Values, group: type[Log]) -> dict[str, NDArray[Any]]:
    """To be called when the quantities have been read."""
    stored, used = values.stored, values.used - set(values.stored.also_extras)
    table, is_text = stored.columns, stored.format == "csv"
    taken = {"run", "t", "t_ns", *(c for each in group._QUANTITIES.values() for c in each.columns)}
    others = [
        c.name for role, c in stored.roles.items() if role in GROUP_OF and c.name not in values.used
    ]
    is_foreign = replace(stored.convention, order="wxyz", rate_axes="body") != HOUSE
    if stored.extras is None and others and is_foreign:
        stored.notes.append(
            f"{', '.join(others)} are in extras, in the file's own axes"
            + ". To convert all, use --to polhode" * (not stored.exporter)
        )
    extras = {}
    for name in table.column_names if stored.extras is None else stored.extras:
        if name in used or (table[name].null_count == len(table) and not stored.about):
            continue
        if name in stored.faults:
            stored.notes.append(stored.faults[name].partition(" like the")[0] + ", and is NaN")
        key = unescaped(name) if is_text else name
        if not stored.about:
            key += "_as_stored" * (key in taken)
        elif key == "t":
            continue  # The file also has its stamps in nanoseconds, and those were read.
        extras[key] = as_stored(table[name], escaped=is_text)
        if name in stored.aid_labels and (fuller := with_unit(name, stored.aid_labels)):
            extras[fuller] = extras[key]
    for role in ("eph", "epv") if "geodetic" in group._QUANTITIES else ():
        if role in stored.roles and role not in extras:
            with contextlib.suppress(InputError):  # Then it is in extras under its own name.
                accuracy = values.number(role)
                extras[role] = np.where(accuracy > 0.0, accuracy, np.nan)
    return extras
