"""ROS 1 and 2 bags and MCAP, through rosbags."""

import dataclasses
import re
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polhode.formats.frame_tree import Edge, chained
from polhode.formats.messages import px4, px4_layouts, ros, ros_aids
from polhode.formats.stored import IMU, TRAJECTORY, Candidate, File, Stored

SUFFIXES = {b"#ROSBAG": ".bag", b"\x89MCAP": ".mcap", b"SQLite format 3": ".db3"}

_TF = ("tf2_msgs/TFMessage", "tf/tfMessage")
_REMEDY = "If its recording was cut off, repair it with `rosbag reindex` or `mcap recover`."


class _Rows:
    """Gathers the fields of messages of one type."""

    def __init__(self, kind: str) -> None:
        self.kind, self.stamps, self.numbers = kind, array("q"), array("d")
        self.frames: tuple[str, str | None] = "", None
        names = [*ros.fields_of(kind), *ros.QUALITY.get(kind, ())]
        plain = [name for name in names if not name.endswith("]")]
        entries = [name[:-1].split("[") for name in names if name.endswith("]")]
        self._read, self._entries = (
            attrgetter(*plain),
            [(attrgetter(n), int(i)) for n, i in entries],
        )
        self.names = plain + [f"{name}[{index}]" for name, index in entries]

    def add(self, message: Any, received: int) -> None:
        stamp = message.header.stamp
        self.stamps.extend((stamp.sec * 10**9 + stamp.nanosec, received))
        self.numbers.extend(self._read(message))
        self.numbers.extend([read(message)[index] for read, index in self._entries])
        self.frames = message.header.frame_id, getattr(message, "child_frame_id", None)

    def __len__(self) -> int:
        return len(self.stamps) // 2

    def stored(self) -> Stored:
        columns = dict(zip(("stamp", "received"), np.reshape(self.stamps, (-1, 2)).T, strict=True))
        columns |= zip(self.names, np.reshape(self.numbers, (len(self), -1)).T, strict=True)
        return ros.stream(self.kind, pa.table(columns), "rosbag", *self.frames)

    def edge(self, parent: str, is_static: bool) -> Edge:
        poses = np.reshape(self.numbers, (len(self), -1))
        if is_static:
            return Edge(parent, None, poses)
        stamps, timed = ros.measured_at(np.array(self.stamps[::2]), np.array(self.stamps[1::2]), [])
        return Edge(parent, stamps[timed], poses[timed])


class _Bag:
    def __init__(self, file: File) -> None:
        highlevel = file.library("rosbags.highlevel", "logs")
        typesys = file.library("rosbags.typesys", "logs")
        self._file, path = file, file.path
        suffix = next(
            (end for magic, end in SUFFIXES.items() if file.start.startswith(magic)), path.suffix
        )
        if suffix != path.suffix:  # rosbags goes by the name.
            path = Path(file.resources.enter_context(tempfile.TemporaryDirectory()), f"bag{suffix}")
            path.symlink_to(file.path.resolve())
        with self._reading():
            types = typesys.get_typestore(typesys.Stores.LATEST)
            self._reader = file.resources.enter_context(
                highlevel.AnyReader([path], default_typestore=types)
            )
            self.topics = {
                name: (topic.msgtype.replace("/msg/", "/"), topic.msgcount)
                for name, topic in self._reader.topics.items()
                if topic.msgtype and topic.msgcount
            }

    def _reading(self) -> Any:
        return self._file.through_library("a ROS bag", _REMEDY)

    def _raw(self, topic: str) -> Iterator[tuple[Any, int, bytes]]:
        yield from self._reader.messages(self._reader.topics[topic].connections)

    def messages(self, topic: str) -> Iterator[tuple[Any, int]]:
        for connection, received, data in self._raw(topic):
            yield self._reader.deserialize(data, connection.msgtype), received

    def of_type(self, *types: str) -> list[str]:
        return [name for name, (kind, _) in self.topics.items() if kind in types]

    def load(self, topic: str) -> Stored:
        rows = _Rows(self.topics[topic][0])
        with self._reading():
            for message, received in self.messages(topic):
                rows.add(message, received)
            fields = self.of_type(ros.FIELD) * (rows.kind == ros.IMU_TYPE)
            frames = {t: next(self.messages(t))[0].header.frame_id for t in (topic, *fields)}
        stored = rows.stored()
        stored.companions = list(map(self.load, ros.magnetometer_for(topic, frames, fields)))
        if fields and not stored.companions:
            stored.remarks[IMU] = [
                f"{', '.join(fields)} are left out: any could be its magnetometer"
            ]
        return stored

    def is_oriented(self, topic: str) -> bool:
        """Whether it is an IMU that reports an attitude, which it may only once it has settled."""
        with self._reading():
            for row, (connection, _, data) in enumerate(
                self._raw(topic) if self.topics[topic][0] == ros.IMU_TYPE else ()
            ):
                if row < 100 or row % 100 == 0:
                    message = self._reader.deserialize(data, connection.msgtype)
                    parts = attrgetter(*"xyzw")(message.orientation)
                    if message.orientation_covariance[0] != -1 and any(parts):
                        return True
        return False

    def transforms(self) -> dict[tuple[str, str, str], _Rows]:
        """By topic, parent and child."""
        edges: dict[tuple[str, str, str], _Rows] = defaultdict(lambda: _Rows(ros.TRANSFORM))
        with self._reading():
            for topic in self.of_type(*_TF):
                for message, received in self.messages(topic):
                    for each in message.transforms:
                        frames = each.header.frame_id.lstrip("/"), each.child_frame_id.lstrip("/")
                        edges[topic, *frames].add(each, received)
        return edges

    def px4_table(self, topic: str, own_name: str) -> pa.Table:
        kind = self._reader.topics[topic].msgtype
        if kind in self._reader.typestore.fielddefs:
            columns: dict[str, array[float]] = defaultdict(lambda: array("d"))
            with self._reading():
                for message, _ in self.messages(topic):
                    for name, number in _flattened(message, ""):
                        columns[name].append(number)
                return pa.table({name: np.asarray(column) for name, column in columns.items()})
        remedy = "Record it as MCAP, which stores the definitions: ros2 bag record -s mcap."
        with self._file.through_library(f"PX4's messages, since it does not define {kind}", remedy):
            if own_name not in px4_layouts.TOPICS:
                raise ValueError("whose fields vary from version to version")
            return px4_layouts.table_of(own_name, [data for *_, data in self._raw(topic)])


def _flattened(message: Any, prefix: str) -> Iterator[tuple[str, float]]:
    """Its numbers, by the names that a ULog gives them."""
    for name, entry in vars(message).items():
        if dataclasses.is_dataclass(entry):
            yield from _flattened(entry, f"{prefix}{name}.")
        elif isinstance(entry, np.ndarray):
            yield from ((f"{prefix}{name}[{i}]", each) for i, each in enumerate(entry[:4].tolist()))
        elif isinstance(entry, int | float) and not name.isupper():
            yield prefix + name, entry


def _px4_candidates(bag: _Bag) -> list[Candidate]:
    """A vehicle's own topics are NAMESPACE/fmu/out/TOPIC, perhaps with a version after it."""
    vehicles: dict[str, dict[str, str]] = defaultdict(dict)
    for topic, (kind, _) in bag.topics.items():
        space, name = px4.topic_in_path(topic)
        if kind.startswith("px4_msgs/") and name not in px4.ALL_TOPICS:
            name, space = re.sub(r"(?<!^)(?=[A-Z])", "_", kind.partition("/")[2]).lower(), topic
        if kind.startswith("px4_msgs/") and name in px4.ALL_TOPICS:
            vehicles[space][name] = topic
    found = []
    own = [s for s in vehicles if s not in bag.topics and vehicles[s].keys() & px4.TOPICS.keys()]
    for space, topics in vehicles.items():

        def table_of(name: str, topics: dict[str, str] = topics) -> pa.Table:
            return bag.px4_table(topics[name], name)

        if space in own:
            prefix = f"{space}:" * (len(own) > 1)
            streams = px4.streams(topics, table_of, "rosbag", ())
            found += [dataclasses.replace(each, name=prefix + each.name) for each in streams]
        for name, topic in topics.items():  # Each can also be asked for by itself.
            streams = px4.streams([name], table_of, "rosbag", ())
            found += [
                dataclasses.replace(each, name=topic, usual=not own)
                for each in streams
                if each.kinds
            ]
    return found


def candidates(file: File) -> list[Candidate]:
    bag, found = _Bag(file), []
    has_imu = bool(bag.of_type(ros.IMU_TYPE))
    for topic in bag.of_type(*ros.ROLES):
        kind, count = bag.topics[topic]
        if kind != ros.FIELD or not has_imu or file.select == topic:
            load, size = partial(bag.load, topic), f", {count:,} messages"
            found.append(ros.candidate(topic, kind, bag.is_oriented(topic), load, size))
    # A bag that has a standard topic of some kind is read by that, unless PX4's is asked for.
    standard = {kind for each in found for kind in each.kinds} | {
        TRAJECTORY for _ in bag.of_type(*_TF)
    }
    for each in _px4_candidates(bag):
        found.append(dataclasses.replace(each, usual=each.usual and each.kinds[0] not in standard))
    found += ros_aids.candidates({topic: kind for topic, (kind, _) in bag.topics.items()}, bag.load)
    if file.select in bag.topics and file.select not in bag.of_type(*_TF):
        return found
    return found + _tf_candidates(file, bag)


def _tf_candidates(file: File, bag: _Bag) -> list[Candidate]:
    edges = bag.transforms()
    found = [
        Candidate(
            f"{topic}:{parent}.{child}", (TRAJECTORY,), rows.stored, f"{len(rows):,} transforms"
        )
        for (topic, parent, child), rows in edges.items()
        if not topic.endswith("_static")
    ]
    topic, _, frames = (file.select or "").partition(":")
    if topic in bag.topics and "." in frames and all(each.name != file.select for each in found):
        # Each namespace has a tree of its own, and may use the same names in it.
        space = topic.rpartition("/")[0]
        own = [key for key in edges if key[0].rpartition("/")[0] == space]
        own.sort(key=lambda key: (key[0].removesuffix("_static") == topic, len(edges[key])))
        tree = {key[2]: edges[key].edge(key[1], key[0].endswith("_static")) for key in own}
        world, body = frames.split(".", 1)
        chain = Candidate(
            f"{topic}:{frames}", (TRAJECTORY,), partial(chained, file, tree, world, body)
        )
        found.append(chain.then(partial(ros.in_world, world)))
    return found
