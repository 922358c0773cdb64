"""ROS's standard messages. By REP 103 their frames are ours, unless a frame's name says otherwise.

A table has a message's fields by their paths, with "stamp" and "received" in nanoseconds.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polhode.errors import counted
from polhode.formats.fields import field, roles_present, voided, with_fields
from polhode.formats.fixes import as_fixes
from polhode.formats.stored import (
    GROUPS,
    IMU,
    TRAJECTORY,
    Candidate,
    Column,
    Roles,
    Stored,
    roles_for,
)
from polhode.frames.convention import Convention
from polhode.logs.log import ELLIPSOID
from polhode.logs.timing import Stamps, longest_step

_POSE = {"position": "pose.position", "xyzw": "pose.orientation"}
_NESTED_POSE = {group: f"pose.{path}" for group, path in _POSE.items()}
_IMU = {
    "xyzw": "orientation",
    "angular_velocity": "angular_velocity",
    "accel": "linear_acceleration",
}

IMU_TYPE, FIX, FIELD = "sensor_msgs/Imu", "sensor_msgs/NavSatFix", "sensor_msgs/MagneticField"
TRANSFORM, ODOMETRY = "geometry_msgs/TransformStamped", "nav_msgs/Odometry"
PRESSURE = "sensor_msgs/FluidPressure"
TWISTS = {
    "geometry_msgs/TwistStamped": "twist.linear",
    "geometry_msgs/TwistWithCovarianceStamped": "twist.twist.linear",
}
TWIST_VARIANCES = [f"twist.covariance[{index}]" for index in (0, 7, 14)]
# The quantities of each type, the fuller types first. A twist is in the axes of the child frame.
_PATHS = {
    IMU_TYPE: _IMU,
    ODOMETRY: _NESTED_POSE
    | {"body_velocity": "twist.twist.linear", "angular_velocity": "twist.twist.angular"},
    "geometry_msgs/PoseStamped": _POSE,
    "geometry_msgs/PoseWithCovarianceStamped": _NESTED_POSE,
    TRANSFORM: {"position": "transform.translation", "xyzw": "transform.rotation"},
    FIX: {"geodetic": ""},
    FIELD: {"magnetometer": "magnetic_field"},
    "geometry_msgs/PointStamped": {"position": "point"},
    "geometry_msgs/QuaternionStamped": {"xyzw": "quaternion"},
}


def _roles(group: str, path: str) -> Roles:
    parts = GROUPS[group] if not path else "xyzw" if group == "xyzw" else "xyz"
    return roles_for(
        group, [f"{path}.{part}".lstrip(".") for part in parts], "T" * (path[:3] == "mag")
    )


ROLES = {kind: [_roles(*each) for each in paths.items()] for kind, paths in _PATHS.items()}
# With the types that are only aids.
_ALL_ROLES = ROLES | {kind: [_roles("body_velocity", path)] for kind, path in TWISTS.items()}
_ALL_ROLES[PRESSURE] = []
# The fields that say whether those hold, and how well.
QUALITY = {
    IMU_TYPE: [f"{path}_covariance[0]" for path in _IMU.values()],
    FIX: ["status.status", "position_covariance_type"]
    + [f"position_covariance[{index}]" for index in (0, 4, 8)],
    ODOMETRY: TWIST_VARIANCES,
    "geometry_msgs/TwistWithCovarianceStamped": TWIST_VARIANCES,
    PRESSURE: ["fluid_pressure", "variance"],
}

# REP 103's suffixes, and _frd, which MAVROS and PX4 add: the axes as a world's, and as a body's.
# A world that is a body's frame is taken as level and facing east.
_SUFFIXES = {"ned": ("NED", "FRD"), "frd": ("ESD", "FRD"), "optical": ("SDE", "RDF")}
_SUFFIX = re.compile(r"(?:^|[_/])(ned|frd|optical)(?:_frame)?$", re.IGNORECASE)
_DRIFTING = re.compile(r"(?:^|[_/])odom(?:etry)?(?:_[^/]*)?$", re.IGNORECASE)


def fields_of(kind: str) -> list[str]:
    return [column.name for roles in _ALL_ROLES[kind] for column in roles.values()]


def frames_named(world: str, body: str) -> Convention:
    suffixes = (_SUFFIX.search(name.strip()) for name in (world, body))
    outer, inner = (_SUFFIXES[found[1].lower()] if found else ("ENU", "FLU") for found in suffixes)
    return Convention(order="xyzw", world=outer[0], body=inner[1])


def optical_notes(*frames: str) -> list[str]:
    names = dict.fromkeys(name for name in frames if frames_named("", name).body == "RDF")
    return [f"{name} is an optical frame, and is given as forward-left-up" for name in names]


def measured_at(
    stamps: Stamps, received: Stamps, notes: list[str]
) -> tuple[Stamps, NDArray[np.bool_]]:
    """The messages' times, and which of them have one. A driver may leave its stamp at zero."""
    unset = stamps == 0
    if unset.all():
        notes += ["its messages have no stamps, so they are at the times of their recording"]
        return received, unset
    if not unset.any():
        return stamps, ~unset
    own = stamps[~unset]
    if np.median(np.abs(own - received[~unset])) < 1e9 < own[0]:  # The recorder has the same clock.
        return np.where(unset, received, stamps), np.ones(len(stamps), bool)
    # Simulated time starts at zero.
    starts = own[0] <= (longest_step(own) if len(own) > 1 else 5e9)
    timed = ~unset | (starts & (np.arange(len(stamps)) == (~unset).argmax() - 1))
    if lost := np.count_nonzero(~timed):
        notes.append(f"{counted(int(lost), 'message')} with a stamp of zero left out")
    return stamps, timed


def stream(kind: str, table: pa.Table, format: str, frame: str, child: str | None) -> Stored:
    """`frame` is the header's, and `child` the body's, if the message names it."""
    notes: list[str] = []
    stamps, timed = measured_at(table["stamp"].to_numpy(), table["received"].to_numpy(), notes)
    table = with_fields(table, {"stamp": stamps})
    table = table if timed.all() else table.filter(timed)
    is_ned = frames_named(frame, "").world == "NED"
    if kind in (
        IMU_TYPE,
        FIELD,
        *TWISTS,
    ):  # The frame is the sensor's, and hints at the world (REP 145).
        convention = frames_named(frame * is_ned, frame)
    else:
        is_z_down = frames_named("", frame).body == "FRD"  # Then an unnamed body is so too.
        convention = frames_named(frame, child or (frame if is_z_down else ""))
    notes += optical_notes(frame, child or "") if kind != FIX else []
    roles = {"t": Column("stamp", "ns")} | roles_present(_ALL_ROLES[kind], table)
    stored = Stored(format, table, roles, convention, notes=notes)
    if kind == IMU_TYPE:
        _drop_unreported(stored)
    if kind != FIX:
        return in_world(frame or "odom" * (kind == ODOMETRY), stored)
    known = field(table, "position_covariance_type", 1.0) != 0.0
    east, north, up = (np.sqrt(np.abs(field(table, name))) * known for name in QUALITY[FIX][2:])
    status = field(table, "status.status")
    # -2 is "not set", which a driver that fills in no status leaves.
    valid = ~(status < 0.0) | (status == -2.0).all()
    return as_fixes(stored, valid, ELLIPSOID, eph=np.fmax(east, north), epv=up, status=status)


def in_world(frame: str, stored: Stored) -> Stored:
    """By REP 105 a position in the frame odom drifts without bound. A column then says so."""
    if "px" in stored.roles and _DRIFTING.search(frame.strip()):
        flags = np.ones(stored.columns.num_rows)
        stored.columns = with_fields(stored.columns, {"dead_reckoned": flags})
        stored.extras = [*(stored.extras or ()), "dead_reckoned"]
    return stored


def _drop_unreported(stored: Stored) -> None:
    """A covariance that starts with -1 marks a field that the message does not report."""
    for roles, flag in zip(ROLES[IMU_TYPE], QUALITY[IMU_TYPE], strict=True):
        names = [column.name for column in roles.values()]
        unreported = field(stored.columns, flag) == -1.0
        if "qw" in roles:
            unreported |= ~np.any([field(stored.columns, name) for name in names], axis=0)
        stored.columns = voided(stored.columns, names, unreported)
        if unreported.all():
            stored.roles = {role: c for role, c in stored.roles.items() if role not in roles}


def candidate(
    topic: str, kind: str, is_oriented: bool, load: Callable[[], Stored], more: str = ""
) -> Candidate:
    """An IMU that `is_oriented` also gives a trajectory."""
    kinds = (IMU, *[TRAJECTORY] * is_oriented) if kind in (IMU_TYPE, FIELD) else (TRAJECTORY,)
    return Candidate(topic, kinds, load, kind.partition("/")[2] + more, kind != FIELD, kind == FIX)


def magnetometer_for(imu: str, frames: dict[str, str], fields: Sequence[str]) -> list[str]:
    """The one topic among `fields` that is an IMU's: by its frame, or else by its namespace."""
    space = imu.rpartition("/")[0]
    for some in (
        fields,
        [name for name in fields if frames[name] == frames[imu] != ""],
        [name for name in fields if name.rpartition("/")[0] == space],
    ):
        if len(some) == 1:
            return list(some)
    return []
