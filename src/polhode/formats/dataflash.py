"""ArduPilot's DataFlash, through pymavlink."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from polhode.formats import motors
from polhode.formats.messages import ardupilot, status
from polhode.formats.stored import Candidate, File, cut_off_at
from polhode.logs.status import FlightStatus

MAGIC = b"\xa3\x95"
_LONGEST_MESSAGE = 255  # In bytes.

_KEPT = ardupilot.FIELDS | {"HAcc", "VAcc", "VV"}
# A field is parsed only when it is asked for, by the format that the log gives for it.
_DAMAGE = (ValueError, TypeError, IndexError, AttributeError)


def _opened(file: File) -> Any:
    module = file.library("pymavlink.DFReader", "logs")

    class TextReader(module.DFReader_text):  # type: ignore[misc, name-defined]
        def _add_msg(self, message: Any) -> None:
            """As the binary reader does, it goes on past a message that it cannot parse."""
            with suppress(*_DAMAGE):
                super()._add_msg(message)

    kind = module.DFReader_binary if file.start.startswith(MAGIC) else TextReader
    with file.through_library("a DataFlash log"):
        file.resources.callback((reader := kind(str(file.path))).close)
    return reader


def motors_in(file: File) -> motors.Motors | None:
    reader = _opened(file)
    with file.through_library("a DataFlash log"):
        log = _Messages(reader, {"RCOU"})
    return motors.of_ardupilot(log.take_columns().get("RCOU", {}), log.parameters)


def candidates(file: File) -> list[Candidate]:
    reader = _opened(file)
    with file.through_library("a DataFlash log"):
        log = _Messages(reader, ardupilot.TYPES | status.ARDUPILOT_TYPES)
        notes = [cut_off_at("the last message")] * (file.cut_off or log.ends_early)
        notes += [f"damaged messages skipped: {log.damaged:,}"] * bool(log.damaged)
        columns = log.take_columns()
        motion = {name: pa.table(x) for name, x in columns.items() if name in ardupilot.TYPES}
        found = ardupilot.streams(motion, "dataflash", notes, log.parameters)

    def read_status() -> FlightStatus:
        own = {  # By way of NumPy, since Arrow takes no Python integer over 2⁶³.
            name: pa.table({field: np.array(column) for field, column in fields.items()})
            for name, fields in columns.items()
            if name not in motion
        }
        return status.of_ardupilot(motion | own, log.parameters, _microseconds(log.timed) / 1e6)

    return status.added(found, read_status)


class _Messages:
    """Those of some types, and the parameters.

    An old log's texts and events have no time, and get that of the last message with one.
    """

    def __init__(self, reader: Any, types: set[str]) -> None:
        self.parameters: dict[str, float] = {}
        self.timed: Any = None  # The last message with a time.
        self._rows: dict[str, tuple[list[str], list[Any]]] = {}  # Fields, and their rows in turn.
        self._untimed: set[str] = set()
        # pymavlink's index stops at a message of no known type. Without it, reading goes on.
        rest = _unindexed(reader)
        is_stopped = rest.find(MAGIC, _LONGEST_MESSAGE) >= 0
        self.ends_early = bool(rest) and MAGIC.startswith(rest[:2]) and not is_stopped
        self.damaged, wanted = int(is_stopped), {*types, "PARM"}
        while message := reader.recv_msg() if is_stopped else reader.recv_match(type=wanted):
            try:
                if message.get_type() in wanted:
                    self._add(message, reader.flightmode)
            except _DAMAGE:
                self.damaged += 1

    def _add(self, message: Any, mode: str) -> None:
        if (name := message.get_type()) == "PARM":
            self.parameters[message.Name] = message.Value
            return
        if name not in self._rows:
            self._rows[name] = self._fields(name, message.get_fieldnames()), []
        if name in self._untimed:
            message.TimeUS = _microseconds(self.timed)
        if name == "MODE":
            message.flightmode = mode
        fields, entries = self._rows[name]
        entries += [getattr(message, field) for field in fields]
        if name not in self._untimed and not name.startswith("GPS"):  # Its TimeMS is of the week.
            self.timed = message

    def _fields(self, name: str, logged: list[str]) -> list[str]:
        if name in ardupilot.TYPES:
            return [field for field in logged if field in _KEPT]
        if is_untimed := {"TimeUS", "TimeMS"}.isdisjoint(logged):
            self._untimed.add(name)
        return logged + ["TimeUS"] * is_untimed + ["flightmode"] * (name == "MODE")

    def take_columns(self) -> dict[str, dict[str, list[Any]]]:
        """By type and field. The rows are given up, so that they are not held twice."""
        found = {}
        for name in [*self._rows]:
            fields, entries = self._rows.pop(name)
            if entries:
                found[name] = {x: entries[at :: len(fields)] for at, x in enumerate(fields)}
        return found


def _microseconds(message: Any) -> float:
    return float(getattr(message, "TimeUS", None) or 1e3 * getattr(message, "TimeMS", 0.0))


def _unindexed(reader: Any) -> bytes:
    """The start of what follows a binary log's last whole message. Flash pads it with any bytes."""
    if reader.data_map[:2] != MAGIC:
        return b""
    ends = [
        offset + form.len
        for kind, form in reader.formats.items()
        for offset in reader.offsets[kind][-2:]
        if offset + form.len <= reader.data_len
    ]
    end = max(ends, default=0)
    return bytes(reader.data_map[end : end + (1 << 16)])
