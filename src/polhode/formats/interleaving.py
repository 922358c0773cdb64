"""Tables in which several bodies or sensors take turns, with a column to say whose each row is."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from polhode.formats import members
from polhode.formats.columns import NamedTable
from polhode.formats.layout import TableLayout, sensor_in
from polhode.formats.stored import Candidate, File

_WHOSE = re.compile(
    r"(?P<plainly>(?:vehicle|device|sensor|body|object|imu|robot|drone)"
    r"[ _]?(?:name|id|type|tag)?\W*)"
    r"|id|name|type",
    re.IGNORECASE,
)
_MOST_PARTS, _SAMPLED = 64, 1000


def parted(
    file: File, table: pa.Table, layout: TableLayout, whole: list[Candidate]
) -> list[Candidate]:
    """Its parts, and then `whole` under the name "all". Or else `whole`, if it has no parts."""
    for name in table.column_names if "run" not in table.column_names else ():
        if not (match := _WHOSE.fullmatch(name)):
            continue
        labels = table[name].cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
        if not 1 < len(labels.dictionary) <= _MOST_PARTS:
            continue
        codes, texts = labels.indices.to_numpy(), labels.dictionary.to_pylist()
        takes_turns = np.count_nonzero(np.diff(codes)) >= 3 * len(texts)
        are_sensors = any(sensor_in(text)[1] for text in texts)
        if takes_turns and (match["plainly"] or are_sensors or _share_times(table, whole[0])):
            parts = {}
            for code, whose in enumerate(text or "unnamed" for text in texts):
                own = replace(file, is_member=file.select != whose)
                rows = table.filter(codes == code)
                parts[whose] = NamedTable(
                    own, "csv", rows, replace(layout, whose=whose)
                ).candidates()
            together = replace(whole[0], name="all", description="every row", usual=False)
            return [*members.combined(parts), together]
    return whole


def _share_times(table: pa.Table, whole: Candidate) -> bool:
    if not (clock := whole.load().roles.get("t")):
        return False
    stamps = table[clock.name].slice(0, _SAMPLED)
    return 4 * len(stamps.unique()) < 3 * len(stamps)
