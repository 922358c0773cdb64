"""A ground station's record of MAVLink: each packet after its stamp, in µs since 1970."""

import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from polhode.formats.messages import ardupilot, mavlink, px4, status
from polhode.formats.stored import Candidate, File, cut_off_at
from polhode.logs.status import FlightStatus, Message, level_of

# A stamp from before 2112, and the first byte of version 2 or 1.
_START = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe]", re.DOTALL)
_ARDUPILOT = 3  # Of MAV_AUTOPILOT.
_SUBMARINE = 12  # Of MAV_TYPE. Its barometer is inside its hull.
_ARMED = 128  # Of MAV_MODE_FLAG.
_AUTOPILOT = 1  # Of MAV_COMPONENT.


def recognises(file: File) -> bool:
    """One packet follows another, perhaps after a broken first one."""
    first = _START.search(file.start, 0, 600)
    end = _packet(file.start, first.start())[1] if first else 0
    return bool(
        first and (_START.match(file.start, end) or (end == len(file.start) and not first.start()))
    )


def _packet(data: Any, place: int) -> tuple[int, int]:
    """The id of the packet whose stamp is there, and where it ends."""
    header = data[place + 8 : place + 18].ljust(10, b"\0")
    if header[0] == 0xFE:
        return header[5], place + 16 + header[1]
    signature = 13 * (header[2] & 1)
    return int.from_bytes(header[7:10], "little"), place + 20 + header[1] + signature


class _Vehicle:
    """What one component of one system sent."""

    def __init__(self) -> None:
        self.rows: dict[str, tuple[list[str], array[float]]] = {}
        self.parameters: dict[str, float] = {}
        self.heartbeats: list[tuple[float, Any]] = []
        self.texts: list[Message] = []
        self._text_id = 0  # Of the last text. The parts of a long one share theirs.

    def add(self, message: Any, stamp: int) -> None:
        if (name := message.get_type()) == "HEARTBEAT":
            self.heartbeats.append((stamp / 1e6, message))
        elif name == "STATUSTEXT":
            if message.chunk_seq and self.texts and message.id == self._text_id:
                self.texts[-1] = self.texts[-1]._replace(text=self.texts[-1].text + message.text)
            else:
                self.texts.append(Message(stamp / 1e6, level_of(message.severity), message.text))
            self._text_id = message.id
        elif name == "PARAM_VALUE":
            self.parameters[message.param_id] = message.param_value
        else:
            if name not in self.rows:
                kept = status.MAVLINK_FIELDS.get(name, mavlink.FIELDS)
                fields = [each for each in message.get_fieldnames() if each in kept]
                self.rows[name] = fields, array("d")
            fields, numbers = self.rows[name]
            numbers.extend([stamp, *(getattr(message, each) for each in fields)])

    def streams(self, notes: list[str]) -> list[Candidate]:
        topics = {}
        for name, (fields, numbers) in self.rows.items():
            stamps, *columns = np.reshape(numbers, (-1, len(fields) + 1)).T
            received = {"received": stamps.astype(np.int64) * 1000}
            topics[name] = pa.table(received | dict(zip(fields, columns, strict=True)))
        heartbeat = self.heartbeats[-1][1] if self.heartbeats else None
        if heartbeat and heartbeat.type == _SUBMARINE:
            topics.pop(mavlink.PRESSURE, None)
        tailsitter = px4.tailsitter_notes(heartbeat and heartbeat.type)
        if heartbeat and heartbeat.autopilot == _ARDUPILOT:
            is_one = bool(tailsitter) or ardupilot.is_tailsitter(self.parameters)
            tailsitter = [ardupilot.HOVER_VIEW] * is_one
        own = {name: topics.pop(name) for name in topics.keys() & status.MAVLINK_FIELDS.keys()}
        found = mavlink.streams(topics, "tlog", notes + tailsitter)
        return status.added(found, lambda: self._status(own))

    def _status(self, topics: dict[str, pa.Table]) -> FlightStatus:
        from pymavlink.mavutil import mode_string_v10

        states = [(t, mode_string_v10(x), bool(x.base_mode & _ARMED)) for t, x in self.heartbeats]
        return status.of_mavlink(topics, self.parameters, states, self.texts)


def candidates(file: File) -> list[Candidate]:
    notes: list[str] = []
    senders: dict[tuple[int, int], _Vehicle] = defaultdict(_Vehicle)
    for message, stamp in _messages(file, notes):
        senders[message.get_srcSystem(), message.get_srcComponent()].add(message, stamp)
    # A gimbal or a companion computer sends attitudes too.
    order = sorted(
        (
            key
            for key in senders
            if senders[key].rows.keys() & mavlink.ROLES.keys() - {mavlink.PRESSURE}
        ),
        key=lambda key: key[1] == _AUTOPILOT,
    )
    systems = {key[0]: senders[key].streams(notes) for key in order}
    return [
        replace(each, name=f"{system}:" * (len(systems) > 1) + each.name)
        for system in sorted(systems)
        for each in systems[system]
    ]


def _messages(file: File, notes: list[str]) -> Iterator[tuple[Any, int]]:
    dialect = file.library("pymavlink.dialects.v20.common", "logs")
    names = (*mavlink.ROLES, *status.MAVLINK_FIELDS, "HEARTBEAT", "PARAM_VALUE", "STATUSTEXT")
    wanted = {getattr(dialect, f"MAVLINK_MSG_ID_{name}") for name in names}
    decode, stamp_at = dialect.MAVLink(None).decode, struct.Struct(">Q").unpack_from
    place = damaged = 0
    with file.mapped() as data:
        while start := _START.search(data, place):
            damaged += start.start() > place
            number, end = _packet(data, place := start.start())
            message = None
            if number in wanted and end <= len(data):
                try:
                    message = decode(bytearray(data[place + 8 : end]))
                except (dialect.MAVError, ValueError, TypeError, struct.error):
                    end = len(data) + 1
            if message:
                yield message, stamp_at(data, place)[0]
            # The length of a packet that was not checked holds if another one follows it.
            place = end if message or end == len(data) or _START.match(data, end) else place + 1
        if damaged:
            notes.append(f"damaged stretches skipped: {damaged:,}")
        if place != len(data) or file.cut_off:
            notes.append(cut_off_at("the last packet"))
