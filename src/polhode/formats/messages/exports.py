"""Finds the topics in a table that was exported from a log, and has their family read them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePath

import pyarrow as pa

from polhode.formats.clock import read_times
from polhode.formats.messages import ardupilot, mavlink, px4, ros_exports
from polhode.formats.messages.topics import Fields, rows_of, with_extras
from polhode.formats.signs import squeezed
from polhode.formats.stored import Candidate, Column, File
from polhode.logs.timing import Stamps

_ULOG2CSV = re.compile(r"(.*?)_?((?:vehicle|sensor|estimator)_[a-z_]+)_(\d+)\.csv(?:\.gz)?")
_ARDUPILOT_FIELDS = {name.lower(): name for name in ardupilot.FIELDS}


def _ulog2csv_name(name: str) -> tuple[str, str, int] | None:
    """The log, the topic and its instance, from the name of one of that program's files."""
    match = _ULOG2CSV.fullmatch(PurePath(name).name.lower())
    return (match[1], match[2], int(match[3])) if match else None


def ulog2csv_topics(files: Mapping[str, PurePath]) -> dict[str, str]:
    """The key of each topic's file, if they are the export of one ULog."""
    names = {found: key for key, path in files.items() if (found := _ulog2csv_name(path.name))}
    known = {name: key for name, key in names.items() if name[1] in px4.ALL_TOPICS and name[2] == 0}
    is_one = len({(log, files[key].parent) for (log, *_), key in known.items()}) == 1
    return {topic: key for (_, topic, _), key in known.items()} if is_one else {}


def _received(table: pa.Table, unit: str) -> Stamps:
    """The exporter's own stamp of each row."""
    names = (name for name in table.column_names if squeezed(name) in ("time", "timestamp"))
    return read_times(table[next(names, 0)], Column("", unit)).stamps


def from_ulog2csv(file: File, table: pa.Table) -> list[Candidate]:
    fields = {name.lower().strip().replace(" ", "_"): name for name in table.column_names}
    by_fields = (topic for topic, signs in px4.SIGNATURES.items() if fields.keys() & set(signs))
    named = _ulog2csv_name(file.name)
    topic = named[1] if named and named[1] in px4.TOPICS else next(by_fields, "")
    if not topic or (named and named[1].endswith("setpoint")):
        return []
    found = px4.streams([topic], lambda _: rows_of(table, fields), "csv", ())
    return with_extras(found, [fields])


def from_mavlogdump(file: File, table: pa.Table) -> list[Candidate]:
    """Of a DataFlash log it has one type of message. Of a .tlog, its columns are TYPE.field."""
    names = table.column_names
    topics: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        kind, dot, own = name.strip().partition(".")
        if dot and kind.upper() in mavlink.ROLES:
            topics[kind.upper()][own.lower()] = name
    if topics:
        received = {"received": _received(table, "s")}
        tables = {kind: rows_of(table, fields, received) for kind, fields in topics.items()}
        found = mavlink.streams(
            {kind: each for kind, each in tables.items() if len(each)}, "csv", ()
        )
        return with_extras(found, [*topics.values()])
    fields = {_ARDUPILOT_FIELDS.get(squeezed(name), name): name for name in names}
    if not (kind := next((k for k, sign in ardupilot.SIGNATURES.items() if sign in fields), "")):
        return []
    found = ardupilot.streams({kind: rows_of(table, fields)}, "csv", (), {})
    return with_extras(found, [fields])


def from_rostopic(file: File, table: pa.Table) -> list[Candidate]:
    paths = {name: re.sub(r"(?i)^field\.", "", name.strip()) for name in table.column_names}
    return ros_exports.candidates(table, paths, _received(table, "ns"), "ns")


def from_plotjuggler(file: File, table: pa.Table) -> list[Candidate]:
    """Its columns are TOPIC/field, whether the log was a bag, a ULog or a DataFlash log."""
    received = _received(table, "s")
    of_px4: dict[str, dict[str, str]] = defaultdict(dict)
    of_ardupilot: dict[str, dict[str, str]] = defaultdict(dict)
    for name in table.column_names:
        path, _, own = re.sub(r"[./]0?(\d)$", r"[\1]", name.strip()).rpartition("/")
        kind = re.sub(r"^/|/#?0$", "", path).upper()
        if (topic := px4.topic_in_path(path.lower())[1]) in px4.ALL_TOPICS:
            of_px4[topic].setdefault(own.lower(), name)
        elif kind in ardupilot.TYPES and own.lower() in _ARDUPILOT_FIELDS:
            of_ardupilot[kind][_ARDUPILOT_FIELDS[own.lower()]] = name

    def tables(topics: Mapping[str, Fields], clock: str) -> dict[str, pa.Table]:
        return {
            topic: rows_of(table, fields, {} if clock in fields else {clock: received // 1000})
            for topic, fields in topics.items()
        }

    paths = {name: name.strip().replace("/", ".") for name in table.column_names}
    return [
        *px4.streams(of_px4, tables(of_px4, "timestamp").__getitem__, "csv", ()),
        *ardupilot.streams(tables(of_ardupilot, "TimeUS"), "csv", (), {}),
        *ros_exports.candidates(table, paths, received, "s"),
    ]
