"""PX4's topics (PX4-Autopilot, msg/). Its frames are north-east-down and forward-right-down."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from polhode.formats import aid_readings
from polhode.formats.aid_readings import BAROMETER, AidColumns
from polhode.formats.fields import field, roles_present, voided, with_fields
from polhode.formats.fixes import FIX_3D, RTK_FIXED, as_fixes
from polhode.formats.messages.origins import measured_from
from polhode.formats.messages.topics import joined
from polhode.formats.stored import IMU, TRAJECTORY, Candidate, Column, Roles, Stored, roles_for
from polhode.frames.convention import NED_FRD
from polhode.jit.elementwise import Array
from polhode.logs.log import SEA_LEVEL
from polhode.logs.status import Reset

_NO_SAMPLE = 2**31 - 1  # In a time relative to sensor_combined's.
_TAILSITTERS = (19, 20, 23)  # Of MAV_TYPE.


def _array(group: str, name: str, unit: str = "") -> Roles:
    return roles_for(group, [f"{name}[{i}]" for i in range(4 if group == "wxyz" else 3)], unit)


def _geodetic(names: str, angle: str, height: str) -> Roles:
    places = roles_for("geodetic", names.split(), angle)
    return places | {"altitude": Column(names.split()[2], height)}


_XYZ = [roles_for("position", "xyz"), roles_for("velocity", ["vx", "vy", "vz"])]
RATES = roles_for("angular_velocity", ["rollspeed", "pitchspeed", "yawspeed"])
_FIELD = _array("magnetometer", "magnetometer_ga", "gauss")
_GNSS = [
    _geodetic("lat lon alt", "1e-7 × deg", "mm"),
    _geodetic("latitude_deg longitude_deg altitude_msl_m", "deg", "m"),
    _geodetic("latitude longitude altitude_msl", "deg", "m"),
    roles_for("velocity", ["vel_n_m_s", "vel_e_m_s", "vel_d_m_s"]),
    roles_for("velocity", ["vel_north", "vel_east", "vel_down"]),
]
_RECEIVERS = ("vehicle_gnss", "vehicle_gps_position", "sensor_gnss", "sensor_gps")
_ON_BOARD = ("sensor_gyro", "sensor_accel", "sensor_mag")
TOPICS = {
    "vehicle_attitude": [_array("wxyz", "q"), RATES],
    "vehicle_local_position": _XYZ,
    "vehicle_angular_velocity": [_array("angular_velocity", "xyz")],
    "vehicle_global_position": [_geodetic("lat lon alt", "deg", "m")],
    "vehicle_odometry": [
        *(*_XYZ, RATES, _array("wxyz", "q")),
        *(_array(name, name) for name in ("position", "velocity", "angular_velocity")),
    ],
    "sensor_combined": [_array("gyro", "gyro_rad"), _array("accel", "accelerometer_m_s2"), _FIELD],
    "vehicle_magnetometer": [_FIELD],
    "sensor_gyro": [roles_for("gyro", "xyz")],
    "sensor_accel": [roles_for("accel", "xyz")],
    "sensor_mag": [roles_for("magnetometer", "xyz", "gauss")],
    **dict.fromkeys(_RECEIVERS, _GNSS),
}
# The selected and calibrated barometer comes first.
_BAROMETERS, _FLOW = ("vehicle_air_data", "sensor_combined", "sensor_baro"), "vehicle_optical_flow"
ALL_TOPICS = (*TOPICS, "vehicle_air_data", "sensor_baro", _FLOW)
# A field that no other of those topics has, for a table whose name does not give its topic.
SIGNATURES = {
    "vehicle_odometry": ("pose_frame", "local_frame"),
    "vehicle_local_position": ("xy_valid", "z_deriv", "delta_xy[0]"),
    "vehicle_attitude": ("delta_q_reset[0]", "quat_reset_counter", "q[3]"),
    "vehicle_angular_velocity": ("xyz_derivative[0]",),
    "vehicle_global_position": ("lat_lon_reset_counter",),
    "sensor_combined": ("gyro_rad[0]",),
    "vehicle_magnetometer": ("magnetometer_ga[0]",),
    "vehicle_gnss": ("receiver.latitude",),
    "vehicle_gps_position": ("vel_n_m_s", "vel_north", "time_utc_usec"),
}
# Each counter of an estimator's resets: what jumped, the fields that say how far, and their unit.
_RESETS = {
    "xy_reset_counter": ("the horizontal position", ("delta_xy[0]", "delta_xy[1]"), "m"),
    "z_reset_counter": ("the height", ("delta_z",), "m"),
    "vxy_reset_counter": ("the horizontal velocity", ("delta_vxy[0]", "delta_vxy[1]"), "m/s"),
    "vz_reset_counter": ("the vertical velocity", ("delta_vz",), "m/s"),
    "quat_reset_counter": ("the attitude", tuple(f"delta_q_reset[{i}]" for i in (1, 2, 3)), "deg"),
    "lat_lon_reset_counter": ("the latitude and longitude", (), ""),
    "alt_reset_counter": ("the altitude", ("delta_alt",), "m"),
    "reset_counter": ("the state", (), ""),
}
_QUANTITIES = {"m": "position", "m/s": "velocity", "deg": "attitude"}


def tailsitter_notes(vehicle_type: int | None) -> list[str]:
    note = "it is a tailsitter, whose body axes are those of hover: on the wing its nose is body z"
    return [note] * (vehicle_type in _TAILSITTERS)


def streams(
    topics: Collection[str], table_of: Callable[[str], pa.Table], format: str, notes: Sequence[str]
) -> list[Candidate]:
    def candidate(
        name: str, kind: str, order: Sequence[str], usual: bool = True
    ) -> list[Candidate]:
        return joined(name, kind, order, lambda t: _stream(t, table_of(t), format), notes, usual)

    def logged(*names: str) -> list[str]:
        return [name for name in names if name in topics]

    estimate = logged("vehicle_attitude", "vehicle_local_position")
    odometry = logged("vehicle_odometry")
    if odometry and len(estimate) < 2:
        estimate = odometry
    else:
        estimate += logged("vehicle_angular_velocity")
    imu = logged("sensor_combined", "vehicle_magnetometer")
    return [
        *candidate("estimate", TRAJECTORY, estimate),
        *candidate("imu", IMU, imu or logged(*_ON_BOARD)),
        *candidate("gnss", TRAJECTORY, logged(*_RECEIVERS)[:1], usual=False),
        *candidate("global", TRAJECTORY, logged("vehicle_global_position"), usual=False),
        *(
            Candidate.of_aids(name, partial(_of_aids, name, table_of, format), partial(_aids, name))
            for name in logged(*_BAROMETERS, _FLOW)
        ),
    ]


def _sample_times(table: pa.Table) -> Array:
    """A driver that does not know when it sampled leaves zero there, or anything."""
    published, sampled = field(table, "timestamp"), field(table, "timestamp_sample")
    return np.where((sampled > 0.0) & (np.abs(published - sampled) < 1e6), sampled, published)


def _of_aids(topic: str, table_of: Callable[[str], pa.Table], format: str) -> Stored:
    """A flow is the mean over a span, which ends at its stamp."""
    table = table_of(topic)
    late = field(table, "baro_timestamp_relative", 0.0)
    late[late == _NO_SAMPLE] = np.nan
    times = _sample_times(table) + late - field(table, "integration_timespan_us", 0.0) / 2.0
    roles = {"t": Column("sample time", "us")}
    return Stored(format, with_fields(table, {"sample time": times}), roles, NED_FRD)


def _aids(topic: str, stored: Stored) -> list[AidColumns]:
    table = stored.columns
    if topic == _FLOW:
        span = field(table, "integration_timespan_us") / 1e6
        flow, gyro = (
            np.stack([field(table, f"{name}[{i}]") / span for i in (0, 1)], axis=-1)
            for name in ("pixel_flow", "delta_angle")
        )
        distance = np.where(field(table, "quality") > 0.0, field(table, "distance_m"), np.nan)
        return aid_readings.from_flow(topic, flow, gyro, distance)
    if topic == "sensor_baro":
        pressure = field(table, "pressure")
        is_old = not (pressure > 2e3).any()  # Then it is in millibars.
        return aid_readings.from_pressure(topic, pressure * (100.0 if is_old else 1.0))
    if "baro_pressure_pa" in table.column_names:  # The altitude beside it depends on a QNH.
        return aid_readings.from_pressure(topic, field(table, "baro_pressure_pa"))
    altitude = field(table, "baro_alt_meter")
    return [AidColumns(BAROMETER, topic, np.where(altitude == 0.0, np.nan, altitude))]


@np.errstate(all="ignore")
def _stream(topic: str, table: pa.Table, format: str) -> Stored:
    inner = {name: name.removeprefix("receiver.") for name in table.column_names}
    table = table.rename_columns(
        [n if new != n and new in inner else new for n, new in inner.items()]
    )
    times = _sample_times(table)
    roles = {"t": Column("sample time", "us")} | roles_present(TOPICS[topic], table)
    stored = Stored(format, with_fields(table, {"sample time": times}), roles, NED_FRD)
    stored.notes += _reset_notes(table)
    if topic in _RECEIVERS:
        return _fixes(stored)
    if topic == "sensor_combined":
        _own_times(stored, times)
    elif topic == "vehicle_odometry":
        _odometry_frames(stored)
    elif topic == "vehicle_local_position":
        _origin(stored, times / 1e6)
    elif topic in _ON_BOARD:
        stored.notes.append("it is in the board's axes, and before the vehicle's calibration")
    _heed_flags(stored)
    if "latitude" not in roles:
        return stored
    accuracy = {name: field(table, name) for name in ("eph", "epv")}
    return as_fixes(stored, field(table, "lat_lon_valid", 1.0) != 0.0, SEA_LEVEL, **accuracy)


def _origin(stored: Stored, seconds: Array) -> None:
    table = stored.columns
    origins = np.stack([field(table, f"ref_{part}") for part in ("lat", "lon", "alt")], axis=1)
    origins[(field(table, "xy_global") == 0.0) | (field(table, "z_global") == 0.0)] = np.nan
    measured_from(stored, origins, seconds)


def _heed_flags(stored: Stored) -> None:
    """A position that is not valid is still the best that was known, from dead reckoning."""
    table = stored.columns
    for flag, what, voids in (
        ("xy_valid", "horizontal position", ()),
        ("z_valid", "height", ()),
        ("v_xy_valid", "horizontal velocity", ("vx", "vy")),
        ("v_z_valid", "vertical velocity", ("vz",)),
        ("alt_valid", "altitude", ("alt",)),
    ):
        if count := np.count_nonzero(invalid := field(table, flag) == 0.0):
            stored.notes.append(
                f"PX4 marks its {what} invalid in {count:,} of {len(table):,} samples"
            )
            stored.columns = voided(stored.columns, voids, invalid)


def _fixes(stored: Stored) -> Stored:
    table = stored.columns
    invalid = field(table, "vel_ned_valid") == 0.0
    stored.columns = voided(table, stored.names_of("velocity"), invalid)
    kind = field(table, "fix_type")
    # Past RTK comes only a position that was extrapolated.
    valid = ~((kind < FIX_3D) | (kind > RTK_FIXED)) & (field(table, "usable") != 0.0)
    stated = {name: field(table, name) for name in ("eph", "epv", "fix_type")}
    return as_fixes(stored, valid, SEA_LEVEL, **stated)


def _own_times(stored: Stored, times: Array) -> None:
    """The accelerometer's and an old magnetometer's are relative to the gyro's."""
    table = stored.columns
    for group, sensor in (("accel", "accelerometer"), ("magnetometer", "magnetometer")):
        late = field(table, f"{sensor}_timestamp_relative", 0.0)
        stored.columns = voided(stored.columns, stored.names_of(group), late == _NO_SAMPLE)
    late = field(table, "accelerometer_timestamp_relative", 0.0)
    late[late == _NO_SAMPLE] = 0.0
    if (
        "ax" in stored.roles
        and len(times) > 1
        and np.abs(late).mean() > 0.1 * np.median(np.diff(times))
    ):
        roles = {role: stored.roles.pop(role) for role in ("ax", "ay", "az")}
        own = with_fields(stored.columns, {"sample time": times + late})
        stored.companions = [Stored(stored.format, own, roles | {"t": stored.roles["t"]}, NED_FRD)]


def _odometry_frames(stored: Stored) -> None:
    """Its frames are numbered from 0 in the message with `local_frame`, and else from 1."""
    table = stored.columns
    is_old = "local_frame" in table.column_names
    pose = field(table, "local_frame") + 1.0 if is_old else field(table, "pose_frame", 1.0)
    velocity = field(table, "velocity_frame", 1.0)
    if (velocity == 3.0).any() and "vx" in stored.roles:
        stored.columns = voided(table, stored.names_of("velocity"), velocity != 3.0)
        names = [stored.roles.pop(role).name for role in ("vx", "vy", "vz")]
        stored.roles |= roles_for("body_velocity", names)
    if (pose == 2.0).any():
        stored.notes.append("its world is level but has a heading of its own, taken as north")
    elif (pose != 1.0).any():
        stored.notes.append("it does not say that its world is north-east-down, as is assumed")


def _resets(table: pa.Table) -> Iterator[tuple[str, Array, Array, str]]:
    """For each counter that has moved: what jumped, when, how far, and in what unit."""
    for counter, (what, fields, unit) in _RESETS.items():
        if len(rows := 1 + np.flatnonzero(np.abs(np.diff(field(table, counter))) > 0.0)):
            squares = sum(field(table, f)[rows] ** 2 for f in fields) + 0.0 * rows
            sizes = np.nan_to_num(np.sqrt(squares))
            if unit == "deg":  # Those are the vector part of a quaternion.
                sizes = np.degrees(2.0 * np.arcsin(np.minimum(sizes, 1.0)))
            yield what, _sample_times(table)[rows] / 1e6, sizes, unit


@np.errstate(all="ignore")
def resets(table: pa.Table) -> list[Reset]:
    return [
        Reset(
            time,
            _QUANTITIES.get(unit, ""),
            f"reset of {what}" + f" by {size:.3g} {unit}" * (size > 0),
        )
        for what, times, sizes, unit in _resets(table)
        for time, size in zip(times.tolist(), sizes.tolist(), strict=True)
    ]


def _reset_notes(table: pa.Table) -> list[str]:
    jumps = []
    for what, times, sizes, unit in _resets(table):
        often = f" {len(times):,} times, the most" * (len(times) > 1)
        size = f" by {sizes.max():.3g} {unit}" * bool(sizes.any())
        jumps.append(f"{what}{often}{size} at t = {times[sizes.argmax()]:.1f} s")
    return [f"the estimator reset {', and '.join(jumps)}"] * bool(jumps)


def topic_in_path(path: str) -> tuple[str, str]:
    """The vehicle's namespace and the topic, of a path like /px4_1/fmu/out/sensor_combined_v1."""
    match = re.fullmatch(r"(.*?)/?(?:fmu/)?(?:out/)?(\w+?)(?:_v\d+|\.0+)?(?:/out)?", path)
    return (match[1], match[2]) if match and "/in/" not in path else ("", "")
