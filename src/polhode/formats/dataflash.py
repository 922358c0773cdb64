"""ArduPilot's DataFlash, through pymavlink."""

from typing import Any

import pyarrow as pa

from polhode.formats import motors
from polhode.formats.messages import ardupilot, status
from polhode.formats.stored import Candidate, File, cut_off_at, with_status

MAGIC = b"\xa3\x95"

_KEPT = ardupilot.FIELDS | {"HAcc", "VAcc", "VV"}


def _opened(file: File) -> Any:
    module = file.library("pymavlink.DFReader", "logs")
    kind = module.DFReader_binary if file.start.startswith(MAGIC) else module.DFReader_text
    with file.through_library("a DataFlash log"):
        file.resources.callback((reader := kind(str(file.path))).close)
    return reader


def motors_in(file: File) -> motors.Motors | None:
    reader = _opened(file)
    with file.through_library("a DataFlash log"):
        topics, parameters, _ = _messages(reader, {"RCOU"})
    return motors.of_ardupilot(topics["RCOU"].to_pydict(), parameters) if topics else None


def candidates(file: File) -> list[Candidate]:
    reader = _opened(file)
    with file.through_library("a DataFlash log"):
        topics, parameters, end = _messages(reader, ardupilot.TYPES | status.ARDUPILOT_TYPES)
        notes = [cut_off_at("the last message")]
        notes *= file.cut_off or (file.start.startswith(MAGIC) and _ends_early(reader))
        motion = {name: table for name, table in topics.items() if name in ardupilot.TYPES}
        found = ardupilot.streams(motion, "dataflash", notes, parameters)
        return with_status(found, status.of_ardupilot(topics, parameters, end))


def _messages(reader: Any, types: set[str]) -> tuple[dict[str, pa.Table], dict[str, float], float]:
    """A table for each type of message, the parameters, and the last time in seconds.

    An old log's texts and events have no time, and get that of the last message with one.
    """
    messages: dict[str, dict[str, list[Any]]] = {}
    parameters, wanted, timed, untimed = {}, {*types, "PARM"}, None, set()
    while message := reader.recv_match(type=wanted):
        if (name := message.get_type()) == "PARM":
            parameters[message.Name] = message.Value
            continue
        if name not in messages:
            names = message.get_fieldnames()
            messages[name] = {x: [] for x in names if x in _KEPT or name not in ardupilot.TYPES}
            if {"TimeUS", "TimeMS"}.isdisjoint(names) and name not in ardupilot.TYPES:
                untimed.add(name)
                messages[name]["TimeUS"] = []
            messages[name] |= {"flightmode": []} if name == "MODE" else {}
        if name in untimed:
            message.TimeUS = _microseconds(timed)
        elif not name.startswith("GPS"):  # Whose TimeMS is of the week.
            timed = message
        if name == "MODE":
            message.flightmode = reader.flightmode
        for field, column in messages[name].items():
            column.append(getattr(message, field))
    tables = {name: pa.table(fields) for name, fields in messages.items() if fields}
    return tables, parameters, _microseconds(timed) / 1e6


def _microseconds(message: Any) -> float:
    return float(getattr(message, "TimeUS", None) or 1e3 * getattr(message, "TimeMS", 0.0))


def _ends_early(reader: Any) -> bool:
    """Whether a message starts after the last whole one. Flash pads a log with other bytes."""
    ends = [
        offset + form.len
        for kind, form in reader.formats.items()
        for offset in reader.offsets[kind][-2:]
        if offset + form.len <= reader.data_len
    ]
    rest = reader.data_map[max(ends, default=0) :][:2]
    return bool(rest) and MAGIC.startswith(rest)
