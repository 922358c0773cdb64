"""The logs of a Crazyflie's SD-card deck (crazyflie-firmware, tools/usdlog/cfusdlog.py).

After a header that lists each event's variables come records: an event's id, a stamp and those
variables, packed and little-endian. A CRC-32 of it all is added when logging stops.
"""

import re
import struct
import zlib
from array import array
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polhode.formats import exporters, members
from polhode.formats.columns import NamedTable
from polhode.formats.layout import TableLayout
from polhode.formats.log_file import MAX_COLUMNS, check_memory
from polhode.formats.signs import Appearance
from polhode.formats.stored import CUT_OFF, Candidate, File

MAGIC = (b"\xbc\x01\x00", b"\xbc\x02\x00")

_CLOCKS = {1: ("<u4", "ms"), 2: ("<u8", "us")}
_NAME = re.compile(rb"([^\0]{0,255})\0")
_VARIABLE = re.compile(rb"([^\0]{1,255})\(([BbHhIiQqefd])\)\0")
_MOST_EVENTS = 256


class _Event(NamedTuple):
    name: str
    layout: np.dtype[Any]


def _events(file: File, data: bytes) -> tuple[dict[int, _Event], int]:
    """By their ids, and where the records start."""
    events, place = {}, 5
    with file.through_library("a Crazyflie's log"):
        version, count = struct.unpack_from("<HH", data, 1)
        if version not in _CLOCKS or count > _MOST_EVENTS:
            raise ValueError("its header is not that of version 1 or 2")
        for _ in range(count):
            (number,) = struct.unpack_from("<H", data, place)
            if not (name := _NAME.match(data, place + 2)):
                raise ValueError("its header is broken")
            (variables,), place = struct.unpack_from("<H", data, name.end()), name.end() + 2
            fields = [("event id", "<u2"), ("timestamp", _CLOCKS[version][0])]
            for _ in range(min(variables, MAX_COLUMNS)):
                if not (variable := _VARIABLE.match(data, place)):
                    raise ValueError("its header is broken")
                fields.append((variable[1].decode(), "<" + variable[2].decode()))
                place = variable.end()
            events[number] = _Event(name[1].decode(errors="replace"), np.dtype(fields))
    return events, place


def _starts(
    data: bytes, place: int, end: int, events: dict[int, _Event]
) -> tuple[dict[int, Any], int]:
    """Where each event's records are, and where the last whole one ends."""
    sizes = {number: event.layout.itemsize for number, event in events.items()}
    if len(sizes) == 1:
        ((number, size),) = sizes.items()
        count = max(0, end - place) // size
        ids = (
            np.ndarray(count, "<u2", data, min(place, len(data)), (size,))
            if count
            else np.array([])
        )
        count = int(np.r_[ids != number, True].argmax())
        return {number: place + size * np.arange(count)}, place + size * count
    starts = {number: array("q") for number in sizes}
    while place + 2 <= end and (number := data[place] | data[place + 1] << 8) in sizes:
        if place + sizes[number] > end:
            break
        starts[number].append(place)
        place += sizes[number]
    return starts, place


def candidates(file: File) -> list[Candidate]:
    check_memory(file.name, file.length / 2)
    data = file.path.read_bytes()
    events, first = _events(file, data)
    is_sound = zlib.crc32(memoryview(data)[:-4]) == int.from_bytes(data[-4:], "little")
    # A last record may end in zeros of its own, but one that runs into a cut's zeros is not whole.
    end = len(data) - 4 if is_sound else len(data) if len(data) - file.length < 256 else file.length
    starts, end_of_records = _starts(data, first, end, events)
    notes = []
    if end - end_of_records > max((event.layout.itemsize for event in events.values()), default=0):
        notes.append(f"it is damaged at byte {end_of_records:,}, and the rest is left out")
    elif not is_sound and end - end_of_records == 4:
        notes.append("its checksum is wrong, so some of its numbers are too")
    elif not is_sound:
        notes.append(CUT_OFF)
    parts, content = {}, np.frombuffer(data, np.uint8)
    for number, (name, layout) in events.items():
        if not len(starts[number]):
            continue
        windows = np.lib.stride_tricks.sliding_window_view(content, layout.itemsize)
        rows = windows[np.asarray(starts[number])].view(layout)[:, 0]
        with np.errstate(all="ignore"):
            table = pa.table({each: rows[each].astype(float) for each in (layout.names or ())[1:]})
        known = exporters.CRAZYFLIE.layout(Appearance.of("", (), table), TableLayout())
        known = replace(known, units={**known.units, "t": _CLOCKS[data[1]][1]}, notes=notes)
        own = replace(file, is_member=len(events) > 1 and file.select != name)
        parts[name] = NamedTable(own, "crazyflie", table, known).candidates()
    if not parts:
        raise file.refuse("it has no whole record. Stop the logging before switching off.")
    return members.combined(parts) if len(parts) > 1 else next(iter(parts.values()))
