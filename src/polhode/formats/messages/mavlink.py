"""MAVLink's telemetry (common.xml). Its frames are those of PX4.

Each table also has "received", the ground station's stamp in nanoseconds.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from polhode.formats.aid_readings import AidColumns, from_pressure
from polhode.formats.fields import field, roles_present, voided, with_fields
from polhode.formats.fixes import FIX_3D, as_fixes, with_course
from polhode.formats.messages.origins import in_force, measured_from
from polhode.formats.messages.px4 import RATES
from polhode.formats.messages.topics import Topics, held, joined
from polhode.formats.stored import IMU, TRAJECTORY, Candidate, Column, Roles, Stored, roles_for
from polhode.frames.convention import NED_FRD
from polhode.jit.elementwise import Array
from polhode.logs.log import SEA_LEVEL

_UNKNOWN = 65_535
_ORIGIN = "GPS_GLOBAL_ORIGIN"
PRESSURE = "SCALED_PRESSURE"
_REBOOT = 5.0  # Seconds by which the clock must go back. Packets may overtake one another by less.


def _sensors(accel: str, gyro: str, field: str) -> list[Roles]:
    parts = (("accel", "acc", accel), ("gyro", "gyro", gyro), ("magnetometer", "mag", field))
    return [roles_for(group, [axis + name for axis in "xyz"], unit) for group, name, unit in parts]


_PLACE = roles_for("geodetic", ["lat", "lon", "alt"], "1e-7 × deg") | {
    "altitude": Column("alt", "mm")
}
_VELOCITY = ["vx", "vy", "vz"]
_SCALED = _sensors("mg", "1e-3 × rad/s", "mgauss")
ROLES = {
    "ATTITUDE_QUATERNION": [roles_for("wxyz", ["q1", "q2", "q3", "q4"]), RATES],
    "ATTITUDE": [roles_for("euler", ["roll", "pitch", "yaw"], "rad"), RATES],
    "LOCAL_POSITION_NED": [roles_for("position", "xyz"), roles_for("velocity", _VELOCITY)],
    "GLOBAL_POSITION_INT": [_PLACE, roles_for("velocity", _VELOCITY, "cm/s")],
    _ORIGIN: [roles_for("geodetic", ["latitude", "longitude", "altitude"])],
    "GPS_RAW_INT": [_PLACE],
    "GPS2_RAW": [_PLACE],
    "HIGHRES_IMU": _sensors("m/s^2", "rad/s", "gauss"),
    "SCALED_IMU": _SCALED,
    "RAW_IMU": _SCALED,  # As ArduPilot sends it. No other autopilot does.
    "SCALED_IMU2": _SCALED,
    PRESSURE: [],
}
FIELDS = {column.name for each in ROLES.values() for roles in each for column in roles.values()}
FIELDS |= {
    "time_boot_ms",
    "time_usec",
    "fix_type",
    "h_acc",
    "v_acc",
    "vel",
    "cog",
    "id",
    "press_abs",
}


def streams(topics: Topics, format: str, notes: Sequence[str]) -> list[Candidate]:
    clock = _Clock({name: table for name, table in topics.items() if name != PRESSURE})

    def stream(name: str) -> Stored:
        table = topics[name]
        if "id" in table.column_names:  # The first of several IMUs.
            table = table.filter(field(table, "id") == np.fmin.reduce(field(table, "id")))
        table = with_fields(table, {"stamp": clock.stamps(table)})
        if name.startswith("GPS"):
            return _fixes(table, format)
        if name == "GLOBAL_POSITION_INT":  # It is zero until there is an estimate.
            table = table.filter((field(table, "lat") != 0.0) | (field(table, "lon") != 0.0))
        roles = {"t": Column("stamp", "ns")} | roles_present(ROLES[name], table)
        stored = Stored(format, table, roles, NED_FRD)
        stored.provenance = {"height_datum": SEA_LEVEL} if "latitude" in roles else {}
        if name == "LOCAL_POSITION_NED" and _ORIGIN in topics:
            _origin(stored, topics[_ORIGIN])
        if "mx" in roles and not any(field(table, each).any() for each in ("xmag", "ymag", "zmag")):
            stored.roles = {role: column for role, column in roles.items() if role[0] != "m"}
        return stored

    def best(*names: str) -> list[str]:
        """The one that came most often."""
        sent = [name for name in names if name in topics]
        return sorted(sent, key=lambda name: -len(topics[name]))[:1]

    placed = [n for n in best("GLOBAL_POSITION_INT") if field(topics[n], "lat").any()]
    estimate = [*best("ATTITUDE_QUATERNION", "ATTITUDE"), *placed, *best("LOCAL_POSITION_NED")]
    notes = [*notes, *clock.notes]
    return [
        *joined("estimate", TRAJECTORY, estimate, stream, notes),
        *joined("imu", IMU, best("HIGHRES_IMU", "SCALED_IMU", "RAW_IMU"), stream, notes),
        *joined("imu2", IMU, best("SCALED_IMU2"), stream, notes, usual=False),
        *joined("gnss", TRAJECTORY, best("GPS_RAW_INT"), stream, notes, usual=False),
        *joined("gnss2", TRAJECTORY, best("GPS2_RAW"), stream, notes, usual=False),
        *(Candidate.of_aids(name, partial(stream, name), _barometer) for name in best(PRESSURE)),
    ]


def _barometer(stored: Stored) -> list[AidColumns]:
    return from_pressure(PRESSURE, 100.0 * field(stored.columns, "press_abs"))


def _origin(stored: Stored, table: pa.Table) -> None:
    scales = {"latitude": 1e7, "longitude": 1e7, "altitude": 1e3}
    stated = np.stack([field(table, name) / scale for name, scale in scales.items()], axis=1)
    origins = in_force(field(table, "received"), stated, field(stored.columns, "received"))
    measured_from(stored, origins, field(stored.columns, "stamp") / 1e9 % 86_400)


def _fixes(table: pa.Table, format: str) -> Stored:
    """The message's own eph and epv are dilutions of precision, and no lengths."""
    for name in ("vel", "cog"):
        table = voided(table, [name], field(table, name) == _UNKNOWN)
    roles = {"t": Column("stamp", "ns")} | roles_present([_PLACE], table)
    stored = Stored(format, table, roles, NED_FRD)
    with_course(stored, field(table, "vel") / 100.0, field(table, "cog") / 100.0)
    kind, accuracy = field(table, "fix_type"), {"eph": "h_acc", "epv": "v_acc"}
    stated = {key: field(table, name) / 1e3 for key, name in accuracy.items()}
    return as_fixes(stored, ~(kind < FIX_3D), SEA_LEVEL, **stated, fix_type=kind)


class _Clock:
    """The vehicle's clock, which a radio's delays do not shake, on the ground station's date."""

    def __init__(self, topics: Topics) -> None:
        timed = [table for table in topics.values() if "time_boot_ms" in table.column_names]
        pairs = [np.c_[field(t, "received") / 1e9, field(t, "time_boot_ms") / 1e3] for t in timed]
        rows = np.concatenate([np.empty((0, 2)), *pairs])
        rows = rows[np.isfinite(rows).all(axis=1)]
        self._received, self._since_boot = rows[np.argsort(rows[:, 0], kind="stable")].T
        starts = 1 + np.flatnonzero(np.diff(self._since_boot) < -_REBOOT)
        boots = np.split(self._received - self._since_boot, starts) if len(rows) else []
        self._booted = np.concatenate([[], *(np.full(len(b), np.median(b)) for b in boots)])
        self.notes = [f"restarts of the vehicle: {len(starts):,}"] * bool(len(starts))

    def stamps(self, table: pa.Table) -> Array:
        received = field(table, "received") / 1e9
        if not len(self._received):
            return np.asarray(table["received"].to_numpy())
        booted, latest, then = (
            held(self._received, each, received)
            for each in (self._booted, self._since_boot, self._received)
        )
        own = field(table, "time_boot_ms") / 1e3
        if np.isnan(own).all():  # Its time_usec may be since boot, or since 1970, or not set.
            own = field(table, "time_usec") / 1e6
            about = latest + (received - then)
            own = np.where(np.abs(own - about) < _REBOOT, own, about)
        microseconds = np.rint(booted * 1e6) + np.rint(np.nan_to_num(own) * 1e6)
        return np.asarray(np.clip(microseconds, -9e15, 9e15).astype(np.int64) * 1000)
