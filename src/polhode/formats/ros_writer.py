"""Writes a log as a ROS 2 bag in one MCAP file, through rosbags. The frames are REP 105's."""

import functools
import heapq
import operator
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from polhode.errors import InputError, warn
from polhode.extras import optional_library
from polhode.frames.geodesy import earth_fixed, geodetic_of, local_axes
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.jit.threads import Progress
from polhode.logs.imu import ImuLog
from polhode.logs.log import SEA_LEVEL, Log
from polhode.logs.trajectory import Trajectory

BODY, SENSOR, CAMERA = "base_link", "imu_link", "camera_optical_frame"

_UNREPORTED = np.r_[-1.0, np.zeros(8)]  # As a covariance. Zeros are for one that is not known.
_LAST_STAMP = 2**31 * 10**9


class Topic(NamedTuple):
    name: str
    kind: str
    frame: str
    stamps: Any  # In nanoseconds.
    rows: Any  # Flags those that are written.
    fields: Callable[[Any, int], tuple[Any, ...]]  # Of a message, from its header and its row.


class _Types:
    """Each of ROS's message types as an attribute."""

    def __init__(self, store: Any) -> None:
        vars(self).update({name.rpartition("/")[2]: kind for name, kind in store.types.items()})

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def xyzw(self, wxyz: Array) -> Any:
        return self.Quaternion(*wxyz[1:], wxyz[0])


def _known(*quantities: Array) -> Any:
    return ~np.isnan(np.hstack(quantities)).any(axis=1)


def _of_motion(ros: _Types, log: Trajectory) -> Iterator[Topic]:
    position, velocity, rate = log.position, log.velocity, log.angular_velocity
    wxyz = None if log.attitude is None else log.attitude._numbers
    world, unknown = "map" if log.world == "ENU" else log.world, np.full((len(log), 3), np.nan)
    topic = functools.partial(Topic, frame=world, stamps=log.stamps_ns)

    def transform(header: Any, row: int) -> tuple[Any, ...]:
        shift = ros.Vector3(*((0.0, 0.0, 0.0) if position is None else position[row]))
        turn = ros.xyzw(np.eye(4)[0] if wxyz is None else wxyz[row])
        return ([ros.TransformStamped(header, BODY, ros.Transform(shift, turn))],)

    def pose(row: int) -> Any:
        assert wxyz is not None
        return ros.Pose(ros.Point(*position[row]), ros.xyzw(wxyz[row]))

    def twist(row: int) -> Any:
        return ros.Twist(ros.Vector3(*linear[row]), ros.Vector3(*angular[row]))

    def odometry(header: Any, row: int) -> tuple[Any, ...]:
        unsaid = np.zeros(36)
        motion = ros.TwistWithCovariance(twist(row), unsaid)
        return header, BODY, ros.PoseWithCovariance(pose(row), unsaid), motion

    linear, angular = (unknown if each is None else each for each in (velocity, rate))
    moves = velocity is not None or rate is not None
    if given := [each for each in (position, wxyz) if each is not None]:
        rows = _known(*given)
        yield topic("/tf", "tf2_msgs/TFMessage", rows=rows, fields=transform)
    if len(given) == 2 and moves:  # A twist is in the body's axes.
        linear, both = unknown.copy(), rows & _known(linear)
        linear[both] = log.attitude[both].inverse().rotate(velocity[both]) if both.any() else 0.0
        yield topic("/odom", "nav_msgs/Odometry", rows=rows, fields=odometry)
        return
    alone = {
        "Pose": pose,
        "Point": lambda row: ros.Point(*position[row]),
        "Quaternion": lambda row: ros.xyzw(given[0][row]),
    }
    if given:
        kind = "Pose" if len(given) == 2 else "Point" if wxyz is None else "Quaternion"
        name = {"Pose": "/pose", "Point": "/position", "Quaternion": "/attitude"}[kind]
        yield topic(name, f"geometry_msgs/{kind}Stamped", rows=rows, fields=_after(alone[kind]))
    for name, frame, vector in (("/velocity", world, velocity), ("/angular_velocity", BODY, rate)):
        if vector is not None:
            fields = _after(lambda row, vector=vector: ros.Vector3(*vector[row]))
            kind, rows = "geometry_msgs/Vector3Stamped", _known(vector)
            yield topic(name, kind, frame=frame, rows=rows, fields=fields)


def _after(part: Callable[..., Any]) -> Callable[[Any, int], tuple[Any, ...]]:
    """The fields of a message that has one besides its header."""
    return lambda header, row: (header, part(row))


def _of_fixes(ros: _Types, log: Trajectory, is_sensor: bool) -> Iterator[Topic]:
    places = log.geodetic
    if places is None and is_sensor and log.origin is not None:
        places = geodetic_of(earth_fixed(log.origin) + log.position @ local_axes(log.origin).T)
    if places is None and is_sensor:
        fields = _after(lambda row: ros.Point(*log.position[row]))
        kind, rows = "geometry_msgs/PointStamped", _known(log.position)
        yield Topic("/fix", kind, "map", log.stamps_ns, rows, fields)
    if places is None:
        return
    if log.source and log.source.height_datum == SEA_LEVEL:
        warn("The fixes' altitudes are above sea level, though ROS takes them as above WGS-84.")
    sigmas = [log._numeric(name) for name in ("eph", "eph", "epv")]

    def fix(header: Any, row: int) -> tuple[Any, ...]:
        variances = np.square([np.nan if each is None else each[row] for each in sigmas])
        is_known = bool(np.isfinite(variances).all())
        covariance = np.diag(variances).ravel() if is_known else np.zeros(9)
        return header, ros.NavSatStatus(0, 1), *places[row], covariance, 2 * is_known

    yield Topic("/fix", "sensor_msgs/NavSatFix", BODY, log.stamps_ns, _known(places[:, :2]), fix)


def _of_imu(ros: _Types, log: ImuLog, frame: str) -> Iterator[Topic]:
    def reading(of: Array | None, row: int) -> tuple[Any, Array]:
        if of is None or np.isnan(of[row]).any():
            return ros.Vector3(0.0, 0.0, 0.0), _UNREPORTED
        return ros.Vector3(*of[row]), np.zeros(9)

    def sample(header: Any, row: int) -> tuple[Any, ...]:
        level = ros.Quaternion(0.0, 0.0, 0.0, 1.0), _UNREPORTED
        return header, *level, *reading(log.gyro, row), *reading(log.accel, row)

    if given := [_known(each) for each in (log.gyro, log.accel) if each is not None]:
        yield Topic("/imu", "sensor_msgs/Imu", frame, log.stamps_ns, np.any(given, 0), sample)
    if (field := log.magnetometer) is not None:
        yield Topic(
            "/mag",
            "sensor_msgs/MagneticField",
            frame,
            log.stamps_ns,
            _known(field),
            lambda header, row: (header, *reading(field, row)),
        )


def _of_camera(ros: _Types, images: Any, epoch_ns: int) -> Iterator[Topic]:
    """Depth as in REP 118, in an optical frame."""
    (height, width), matrix = images.shape[-2:], images.intrinsics
    place, wxyz = np.split(images._mounting, [3])
    turn = (SO3.from_wxyz(wxyz) @ SO3.from_wxyz([0.5, -0.5, 0.5, -0.5])).as_wxyz()
    stamps, rows = (
        epoch_ns + np.rint(images.time * 1e9).astype(np.int64),
        np.ones(len(images), bool),
    )

    def mounting(header: Any, _: int) -> tuple[Any, ...]:
        return (
            [
                ros.TransformStamped(
                    header, CAMERA, ros.Transform(ros.Vector3(*place), ros.xyzw(turn))
                )
            ],
        )

    def image(header: Any, row: int) -> tuple[Any, ...]:
        data = np.frombuffer(images[row].astype("<f4").tobytes(), np.uint8)
        return header, height, width, "32FC1", 0, 4 * width, data

    def info(header: Any, _: int) -> tuple[Any, ...]:
        matrices = (
            np.zeros(5),
            matrix.ravel(),
            np.eye(3).ravel(),
            np.c_[matrix, np.zeros(3)].ravel(),
        )
        return (
            header,
            height,
            width,
            "plumb_bob",
            *matrices,
            0,
            0,
            ros.RegionOfInterest(0, 0, 0, 0, False),
        )

    yield Topic("/tf", "tf2_msgs/TFMessage", BODY, stamps, rows, mounting)
    yield Topic("/depth/image", "sensor_msgs/Image", CAMERA, stamps, rows, image)
    yield Topic("/depth/camera_info", "sensor_msgs/CameraInfo", CAMERA, stamps, rows, info)


def _of_extras(log: Log, name: str) -> Iterator[Topic]:
    """Viewers plot a JointState's numbers by their names."""
    names = [key for key, column in log.extras.items() if column.dtype.kind in "biuf"]
    if lost := [key for key in log.extras if key not in names]:
        warn(f"Left out of the bag, since they are not numbers: {', '.join(lost[:8])}.")
    if names:
        table, none = np.column_stack([log.extras[key] for key in names]).astype(float), np.empty(0)
        yield Topic(
            name,
            "sensor_msgs/JointState",
            "",
            log.stamps_ns,
            np.ones(len(log), bool),
            lambda header, row: (header, names, table[row], none, none),
        )


def _topics(ros: _Types, log: Any, imu_frame: str = BODY) -> Iterator[Topic]:
    if isinstance(log, ImuLog):
        yield from (*_of_imu(ros, log, imu_frame), *_of_extras(log, "/imu/signals"))
        return
    has_fixes = log.fixes is not None
    yield from _of_motion(ros, log)
    yield from _of_fixes(ros, log.fixes if has_fixes else log, has_fixes)
    yield from _of_extras(log, "/signals")
    yield from () if log.depth is None else _of_camera(ros, log.depth, log.epoch_ns)
    if log.imu is not None:
        table = (log.scenario or {}).get("imu")
        is_apart = isinstance(table, dict) and bool({"mounting", "lever_arm"} & table.keys())
        yield from _topics(ros, log.imu, SENSOR if is_apart else BODY)


def write(log: Log, file: BinaryIO, progress: Progress | None) -> None:
    if log.runs is not None:
        raise InputError("A ROS bag holds one run, not an ensemble. Write one, or write Parquet.")
    typesys, bags = (
        optional_library(f"rosbags.{x}", "Writing this format", "logs")
        for x in ("typesys", "rosbag2")
    )
    store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    ros = _Types(store)
    topics = [each for each in _topics(ros, log) if each.rows.any()]
    if not topics:
        raise InputError("The log has no row without NaN, so a ROS bag would be empty.")
    stamps = np.concatenate([each.stamps[each.rows] for each in topics])
    if (early := max(0, -int(stamps.min()))) > 0:
        warn(f"ROS has no times before zero, so {early / 1e9:g} s is added to each.")
    if int(stamps.max()) + early >= _LAST_STAMP:
        raise InputError("ROS has no times after January 2038. Write CSV or Parquet.")

    def messages(topic: Topic, connection: Any) -> Iterator[tuple[int, Any, Any]]:
        rows = np.flatnonzero(topic.rows)
        for row in rows[topic.stamps[rows].argsort(kind="stable")].tolist():
            stamp = int(topic.stamps[row]) + early
            header = ros.Header(ros.Time(*divmod(stamp, 10**9)), topic.frame)
            yield stamp, connection, store.types[connection.msgtype](*topic.fields(header, row))

    with tempfile.TemporaryDirectory() as folder:
        how = {"version": 8, "storage_plugin": bags.StoragePlugin.MCAP}
        with bags.Writer(Path(folder, "bag"), **how) as bag:
            kinds = {each.name: each.kind.replace("/", "/msg/") for each in topics}
            added = {
                name: bag.add_connection(name, x, typestore=store) for name, x in kinds.items()
            }
            streams = (messages(each, added[each.name]) for each in topics)
            merged = heapq.merge(*streams, key=operator.itemgetter(0))
            for count, (stamp, connection, message) in enumerate(merged):
                bag.write(connection, stamp, store.serialize_cdr(message, connection.msgtype))
                if progress and count % 4096 == 0:
                    progress(count / len(stamps))
        with next(Path(folder, "bag").glob("*.mcap")).open("rb") as written:
            shutil.copyfileobj(written, file)
