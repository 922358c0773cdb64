"""PX4's ULog, through pyulog."""

import struct
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from polhode.formats import motors
from polhode.formats.messages import px4, status
from polhode.formats.stored import Candidate, File, cut_off_at
from polhode.logs.status import FlightStatus, Message, level_of

_TOPICS = [topic for topic in px4.ALL_TOPICS if topic != "vehicle_odometry"]


def _read(file: File, names: Sequence[str]) -> tuple[Any, dict[str, Any]]:
    """With the first instance of each of these topics."""
    pyulog = file.library("pyulog", "logs")
    with file.through_library("a ULog"), file.path.open("rb") as stream:
        log = pyulog.ULog(stream, list(names))
    return log, {each.name: each.data for each in reversed(log.data_list)}


def motors_in(file: File) -> motors.Motors | None:
    log, topics = _read(file, motors.PX4_TOPICS)
    return motors.of_px4(topics, log.initial_parameters)


def candidates(file: File) -> list[Candidate]:
    log, topics = _read(file, [*_TOPICS, *status.PX4_TOPICS])
    notes = px4.tailsitter_notes(log.initial_parameters.get("MAV_TYPE"))
    if log.dropouts:
        lost = sum(dropout.duration for dropout in log.dropouts)
        notes.append(f"dropouts that the logger reports: {len(log.dropouts)}, {lost} ms in all")
    if log.file_corruption:
        notes.append("parts of it are corrupt, and were skipped")
    elif file.cut_off or (not log.has_data_appended and _ends_early(file)):
        notes.append(cut_off_at("the last message"))
    found = px4.streams(topics, lambda topic: pa.table(topics[topic]), "ulog", notes)
    return status.added(found, lambda: _status(log, topics))


def _status(log: Any, topics: dict[str, Any]) -> FlightStatus:
    """A level is the ASCII digit of its number."""
    tagged = (each for own in log.logged_messages_tagged.values() for each in own)
    messages = [
        Message(each.timestamp / 1e6, level_of(each.log_level % 48), each.message.strip())
        for each in (*log.logged_messages, *tagged)
    ]
    batteries = [pa.table(each.data) for each in log.data_list if each.name == "battery_status"]
    tables = {name: pa.table(topics[name]) for name in topics.keys() & status.PX4_READ}
    commands = motors.of_px4(topics, log.initial_parameters)
    return status.of_px4(tables, batteries, commands, messages, log.last_timestamp / 1e6)


def _ends_early(file: File) -> bool:
    """After a header of 16 bytes, each message starts with its size and a byte for its type."""
    with file.mapped() as data:
        place, size_at = 16, struct.Struct("<H").unpack_from
        while place + 3 <= len(data):
            place += 3 + size_at(data, place)[0]
        return place != len(data)
