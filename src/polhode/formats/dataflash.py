"""ArduPilot's DataFlash, through pymavlink."""

from typing import Any

import pyarrow as pa

from polhode.formats import motors
from polhode.formats.messages import ardupilot
from polhode.formats.stored import Candidate, File, cut_off_at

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
        topics, parameters = _messages(reader, {"RCOU"}, None)
    return motors.of_ardupilot(topics["RCOU"].to_pydict(), parameters) if topics else None


def candidates(file: File) -> list[Candidate]:
    reader = _opened(file)
    with file.through_library("a DataFlash log"):
        topics, parameters = _messages(reader, ardupilot.TYPES, _KEPT)
        notes = [cut_off_at("the last message")]
        notes *= file.cut_off or (file.start.startswith(MAGIC) and _ends_early(reader))
        return ardupilot.streams(topics, "dataflash", notes, parameters)


def _messages(
    reader: Any, types: set[str], kept: set[str] | None
) -> tuple[dict[str, pa.Table], dict[str, float]]:
    """A table for each type of message, and the parameters."""
    messages: dict[str, dict[str, list[Any]]] = {}
    parameters, wanted = {}, {*types, "PARM"}
    while message := reader.recv_match(type=wanted):
        if (name := message.get_type()) == "PARM":
            parameters[message.Name] = message.Value
            continue
        if name not in messages:
            names = message.get_fieldnames()
            messages[name] = {field: [] for field in names if kept is None or field in kept}
        for field, column in messages[name].items():
            column.append(getattr(message, field))
    return {name: pa.table(fields) for name, fields in messages.items() if fields}, parameters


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
