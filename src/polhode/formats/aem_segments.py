"""Joins the segments of an attitude ephemeris, between which nothing may be interpolated."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polhode.errors import counted
from polhode.formats import dates
from polhode.formats.fields import with_fields
from polhode.formats.stored import Stored
from polhode.logs.timing import Stamps


class SegmentRows(NamedTuple):
    """One segment. Its stamps are POSIX's, and are followed by the ends of its useable span."""

    stored: Stored
    stamps: Stamps
    sixtieth: NDArray[np.bool_]  # Those in a leap second.


def _timed(parts: Sequence[SegmentRows]) -> tuple[list[Stamps], tuple[int, ...]]:
    stamps = np.concatenate([part.stamps for part in parts])
    leaps: tuple[int, ...] = ()
    if parts[0].stored.provenance["time_system"] == "UTC":
        stamps, leaps = dates.counting_leaps(stamps, np.concatenate([p.sixtieth for p in parts]))
    return np.split(stamps, np.cumsum([len(part.stamps) for part in parts])[:-1]), leaps


def _span(stamps: Stamps) -> tuple[int, int]:
    rows, (first, last) = stamps[:-2], stamps[-2:]
    return int(max(first, rows.min(initial=last))), int(min(last, rows.max(initial=first)))


def follow_on(parts: Sequence[SegmentRows]) -> bool:
    """Whether no two are useable at the same time, but for an instant."""
    spans = sorted(map(_span, _timed(parts)[0]))
    return all(a[1] <= b[0] for a, b in pairwise(spans))


def joined(parts: Sequence[SegmentRows]) -> Stored:
    timed, leaps = _timed(parts)
    order = sorted(range(len(parts)), key=lambda index: _span(timed[index]))
    bounds = [_span(timed[index]) for index in order]
    tables, spans, outside = [], [], 0
    for place, index in enumerate(order):
        stamps, (first, last) = timed[index][:-2].copy(), bounds[place]
        # The rows that only support an interpolation go where they would be among a neighbour's.
        after = (bounds[place - 1][1] + first + 1) // 2 if place else -(2**63)
        until = (last + bounds[place + 1][0] + 1) // 2 if place + 1 < len(order) else 2**63 - 1
        stamps[(stamps == until) & (stamps == last)] -= 1  # So that both rows of an instant stay.
        kept = (after <= stamps) & (stamps < until)
        outside += int(((timed[index][:-2] < first) | (timed[index][:-2] > last)).sum())
        tables.append(with_fields(parts[index].stored.columns, {"epoch": stamps}).filter(kept))
        if kept.any():
            spans.append((max(first, int(stamps[kept].min())), min(last, int(stamps[kept].max()))))
    notes = [note for part in parts for note in part.stored.notes]
    if outside:
        notes.append(
            f"{counted(outside, 'row')} outside the useable times kept only to interpolate from"
        )
    first_stored = parts[0].stored
    provenance = first_stored.provenance | {"leap_seconds": leaps}
    return replace(
        first_stored,
        columns=pa.concat_tables(tables, promote_options="default"),
        roles={role: column for part in parts for role, column in part.stored.roles.items()},
        extras=list(dict.fromkeys(name for part in parts for name in part.stored.extras or ())),
        provenance=provenance | {"spans": tuple(spans) * bool(outside or parts[1:])},
        notes=notes,
    )
