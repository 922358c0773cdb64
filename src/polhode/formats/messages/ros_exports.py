"""Finds ROS's messages among the columns that rostopic and PlotJuggler write."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from polhode.formats.clock import read_times
from polhode.formats.fields import field, with_fields
from polhode.formats.messages import ros, ros_aids
from polhode.formats.messages.topics import Fields, rows_of, with_extras
from polhode.formats.stored import Candidate, Column, Stored
from polhode.logs.timing import Stamps


class _Topic(NamedTuple):
    kind: str
    fields: Fields
    table: pa.Table

    def text(self, name: str) -> str | None:
        return str(self.table[name][0].as_py() or "") if name in self.fields else None

    @property
    def frame(self) -> str:
        return self.text("header.frame_id") or ""

    @property
    def is_oriented(self) -> bool:
        return self.kind == ros.IMU_TYPE and "qw" in self.stored().roles

    def stored(self) -> Stored:
        return ros.stream(self.kind, self.table, "csv", self.frame, self.text("child_frame_id"))


def _plain(path: str) -> str:
    """One spelling of a field's path. PlotJuggler leaves out the second pose of pose.pose."""
    path = re.sub(r"\b(pose|twist)\.\1\b", r"\1", path.lower())
    if square := re.search(r"covariance\.?\[([012])[,;]\1\]$", path):
        return f"{path[: square.start()]}covariance[{4 * int(square[1])}]"
    return re.sub(r"covariance\.?\[?0?(\d)\]?$", r"covariance[\1]", path)


def _messages(paths: Mapping[str, str]) -> Iterator[tuple[str, str, Fields]]:
    """Where each message's paths start, its type, and its fields."""
    free = {_plain(path): name for name, path in paths.items()}
    for kind in ros.ROLES:
        spelled = {
            _plain(name): name for name in (*ros.fields_of(kind), *ros.QUALITY.get(kind, ()))
        }
        needed = list(map(_plain, ros.fields_of(kind)))
        for start in [p.removesuffix(needed[0]) for p in free if f".{p}".endswith(f".{needed[0]}")]:
            if all(start + path in free for path in needed):
                own = {
                    p.removeprefix(start): name for p, name in free.items() if p.startswith(start)
                }
                yield start, kind, {spelled.get(path, path): name for path, name in own.items()}
                for path in needed:
                    del free[start + path]


def candidates(
    table: pa.Table, paths: Mapping[str, str], received: Stamps, unit: str
) -> list[Candidate]:
    """`paths` has each column's path with dots, and `unit` is that of a stamp in one column."""
    topics: dict[str, _Topic] = {}
    for start, kind, fields in _messages(paths):
        if len(rows := rows_of(table, fields, {"received": received})):
            name = fields[ros.fields_of(kind)[0]].strip()[: len(start)].rstrip("/.")
            topics[name] = _Topic(kind, fields, with_fields(rows, {"stamp": _stamps(rows, unit)}))
    frames = {name: topic.frame for name, topic in topics.items()}
    magnetometers = [name for name, topic in topics.items() if topic.kind == ros.FIELD]

    def load(name: str) -> Stored:
        stored = topics[name].stored()
        if topics[name].kind == ros.IMU_TYPE:
            stored.companions = list(map(load, ros.magnetometer_for(name, frames, magnetometers)))
        return stored

    found = [
        ros.candidate(name, topic.kind, topic.is_oriented, partial(load, name))
        for name, topic in topics.items()
    ]
    found += ros_aids.candidates({name: topic.kind for name, topic in topics.items()}, load)
    return with_extras(found, [topic.fields for topic in topics.values()])


def _stamps(table: pa.Table, unit: str) -> Stamps:
    if "header.stamp" in table.column_names:
        return read_times(table["header.stamp"], Column("", unit)).stamps
    seconds, rest = (
        np.nansum([field(table, f"header.stamp.{name}") for name in names], axis=0).clip(0.0, most)
        for names, most in ((("sec", "secs"), 9e9), (("nanosec", "nsec", "nsecs"), 1e9))
    )
    return np.asarray(seconds.astype(np.int64) * 10**9 + rest.astype(np.int64))
