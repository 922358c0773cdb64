"""ArduPilot's messages (libraries/*/LogStructure.h). Its frames are those of PX4."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from polhode.formats import aid_readings
from polhode.formats.aid_readings import AidColumns
from polhode.formats.fields import field, roles_present, with_fields
from polhode.formats.fixes import FIX_3D, as_fixes, with_course
from polhode.formats.messages.origins import in_force, measured_from
from polhode.formats.messages.topics import Topics, held, joined
from polhode.formats.stored import IMU, TRAJECTORY, Candidate, Column, Roles, Stored, roles_for
from polhode.frames.convention import NED_FRD
from polhode.jit.elementwise import Array
from polhode.logs.log import SEA_LEVEL
from polhode.logs.status import Reset

_ANGLES = roles_for("euler", ["Roll", "Pitch", "Yaw"], "deg")
_PLACE = roles_for("geodetic", ["Lat", "Lng", "Alt"])
_MOTION = [roles_for("position", ["PN", "PE", "PD"]), roles_for("velocity", ["VN", "VE", "VD"])]
_QUATERNION = roles_for("wxyz", ["Q1", "Q2", "Q3", "Q4"])
_ROLES = {
    "ATT": [_ANGLES],
    "POS": [_PLACE],
    "IMU": [
        roles_for("gyro", ["GyrX", "GyrY", "GyrZ"]),
        roles_for("accel", ["AccX", "AccY", "AccZ"]),
    ],
    "MAG": [roles_for("magnetometer", ["MagX", "MagY", "MagZ"], "mgauss")],
    "GPS": [_PLACE],
}
# The filters, the newest first, by the letter of their messages and by their number in ATT.AEKF.
_FILTERS = {"X": 3, "N": 2, "E": 1}
# Before messages had the field C, the second lane's had names of their own.
_SECOND_LANE = {"KF6": "KF1", "KF9": "KF4", "KQ2": "KQ"}
_AIDS = {
    "BARO": ("Press", "Health", "H"),
    "OF": ("Qual", "flowX", "flowY", "bodyX", "bodyY"),
    "RFND": ("Instance", "Dist", "Stat", "Orient"),
    "WENC": ("Dist0", "Dist1"),
}
_DOWNWARD, _GOOD = 25, 4  # A range finder's Orient and Stat.
_OLDEST_RANGE = 0.5e6  # In microseconds.
TYPES = {*_ROLES, *_AIDS, "BAR2", "BAR3", "ORGN", "GPA", "IMU2", "IMU3", "GPS2", "GPA2"} | {
    letter + name for letter in _FILTERS for name in (*_SECOND_LANE, *_SECOND_LANE.values(), "KQ1")
}
# A field that no earlier of those types has, for a table that does not give its type.
SIGNATURES = {"IMU": "GyrX", "MAG": "MagX", "XKF1": "PN", "GPS": "Status", "ATT": "DesRoll"}
SIGNATURES |= {"POS": "RelHomeAlt", "XKQ": "Q4"}
# An old GPS message has the time since boot in T, and the time of the week in TimeMS. In an IMU
# message T is the temperature, but those have TimeUS.
_CLOCKS = {"TimeUS": 1.0, "T": 1e3, "TimeMS": 1e3}
FIELDS = {
    column.name for each in (*_ROLES.values(), _MOTION) for r in each for column in r.values()
}
FIELDS |= {
    *_CLOCKS,
    *SIGNATURES.values(),
    *(name for names in _AIDS.values() for name in names),
    "Q1",
    "Q2",
    "Q3",
    "I",
    "C",
    "PI",
    "AEKF",
    "Spd",
    "GCrs",
    "VZ",
    "Type",
}


def is_tailsitter(parameters: Mapping[str, float]) -> bool:
    """As ArduPlane's tailsitter.cpp has it, now and before it had a parameter of its own."""
    if "Q_TAILSIT_ENABLE" in parameters:
        return parameters["Q_TAILSIT_ENABLE"] > 0 and parameters.get("Q_ENABLE") != 0
    return parameters.get("Q_FRAME_CLASS") == 10 or bool(parameters.get("Q_TAILSIT_MOTMX"))


HOVER_VIEW = (
    "it is a tailsitter, and in hover its attitude is that of axes pitched 90° from the IMU's"
)


def streams(
    topics: Topics, format: str, notes: Sequence[str], parameters: Mapping[str, float]
) -> list[Candidate]:
    log = _Log(topics, format, parameters)
    tables = log.tables
    filters = [letter + "KF1" for letter in _FILTERS if letter + "KF1" in tables]
    has_lanes = any(letter + "KQ" in tables for letter in _FILTERS)
    attitude, said = ["ATT"] * ("ATT" in tables), list(notes)
    if is_tailsitter(parameters) or not attitude:  # A tailsitter's ATT changes axes in flight.
        angled = filters and roles_present([_ANGLES], tables[filters[0]])
        if own := ["KQ"] if has_lanes else ["angles"] * bool(angled):
            attitude = own
        elif attitude:
            said.append(HOVER_VIEW)
    estimate = attitude + (["KF1"] * bool(filters) or ["POS"] * ("POS" in tables and not attitude))
    found = joined("estimate", TRAJECTORY, estimate, log.stream, said)
    for name in sorted(tables):
        if name.startswith("IMU"):
            parts = [name] + ["MAG"] * ("MAG" in tables)
            found += joined(name.lower(), IMU, parts, log.stream, notes, name == "IMU")
        if name.startswith("GPS"):
            found += joined(f"gnss{name[3:]}", TRAJECTORY, [name], log.stream, notes, False)
    if "MAG" in tables and "IMU" not in tables:
        found += joined("imu", IMU, ["MAG"], log.stream, notes)
    return found + log.aids()


def microseconds(table: pa.Table) -> Array:
    name = next((name for name in _CLOCKS if name in table.column_names), "TimeUS")
    return field(table, name) * _CLOCKS[name]


def _by_instance(topics: Topics) -> dict[str, pa.Table]:
    """A second sensor is named as old logs did, IMU2, and a lane is in C, as in new ones."""
    tables: dict[str, pa.Table] = {}
    for name, table in topics.items():
        if not len(table):
            continue
        if name[1:2] == "K":
            if "C" not in table.column_names:
                table = with_fields(
                    table, {"C": np.full(len(table), float(name[1:] in _SECOND_LANE))}
                )
            name = name[0] + _SECOND_LANE.get(name[1:], name[1:].replace("KQ1", "KQ"))
            both = [tables[name], table] if name in tables else [table]
            tables[name] = pa.concat_tables(both, promote_options="permissive")
            continue
        instances = field(table, "I", 0.0)
        for instance in range(8):
            if (rows := instances == instance).any():
                tables[name + str(instance + 1) * bool(instance)] = table.filter(rows)
    return tables


class _Log:
    def __init__(self, topics: Topics, format: str, parameters: Mapping[str, float]) -> None:
        self.tables, self._format, self._parameters = _by_instance(topics), format, parameters

    def _stored(self, table: pa.Table, choices: Sequence[Roles]) -> Stored:
        table = with_fields(table, {"time since boot": microseconds(table)})
        roles = {"t": Column("time since boot", "us")} | roles_present(choices, table)
        return Stored(self._format, table, roles, NED_FRD)

    def stream(self, name: str) -> Stored:
        """`name` is a type of message, or what the filter in use gives: KF1, KQ or angles."""
        if name in ("KF1", "KQ", "angles"):
            table, notes = self._in_use("KQ" if name == "KQ" else "KF1")
            stored = self._stored(
                table, {"KQ": [_QUATERNION], "angles": [_ANGLES]}.get(name, _MOTION)
            )
            stored.notes = notes
            if name == "KF1" and "ORGN" in self.tables:
                self._origin(stored)
            return stored
        if name.startswith("GPS"):
            return self._fixes(name)
        return self._stored(self.tables[name], _ROLES[name[:3]])

    def aids(self) -> list[Candidate]:
        primary = self._parameters.get("BARO_PRIMARY", self._parameters.get("GND_PRIMARY", 0))
        number = f"{1 + primary:g}"
        barometers = [
            name for name in (f"BARO{number}", f"BAR{number}", "BARO") if name in self.tables
        ]
        readers = dict.fromkeys(barometers[:1], _barometer) | {"OF": self._flow, "WENC": _wheels}
        return [
            Candidate.of_aids(name, partial(self._of_aids, name), partial(read, name))
            for name, read in readers.items()
            if name in self.tables
        ]

    def _of_aids(self, name: str) -> Stored:
        table = self.tables[name]
        if name == "WENC":  # A speed is the mean between two distances.
            times = microseconds(table)
            spans = np.diff(times, prepend=np.nan)
            table = with_fields(table, {"TimeUS": times - spans / 2.0, "span": spans / 1e6})
        return self._stored(table, ())

    def _flow(self, name: str, stored: Stored) -> list[AidColumns]:
        """With the last distance of the first range finder that looks down."""
        table, ranges = stored.columns, self.tables.get("RFND")
        if ranges is None or not (down := field(ranges, "Orient") == _DOWNWARD).any():
            return []
        instances = field(ranges, "Instance", 0.0)
        ranges = ranges.filter(down & (instances == instances[down].min()))
        measured, times = microseconds(ranges), microseconds(table)
        distance, status = (held(measured, field(ranges, n), times) for n in ("Dist", "Stat"))
        is_fresh = np.abs(times - held(measured, measured, times)) < _OLDEST_RANGE
        distance[~(is_fresh & (status == _GOOD) & (field(table, "Qual") > 0.0))] = np.nan
        flow, gyro = (np.c_[field(table, f"{n}X"), field(table, f"{n}Y")] for n in ("flow", "body"))
        return aid_readings.from_flow(name, flow, gyro, distance)

    def _origin(self, stored: Stored) -> None:
        """ORGN's type 0 is the filter's origin, and 1 is home."""
        table, times = self.tables["ORGN"], microseconds(stored.columns)
        table = table.filter(field(table, "Type", 0.0) == 0.0)
        stated = np.stack([field(table, column.name) for column in _PLACE.values()], axis=1)
        measured_from(stored, in_force(microseconds(table), stated, times), times / 1e6)

    def _fixes(self, name: str) -> Stored:
        table, times = self.tables[name], microseconds(self.tables[name])
        stated = {"fix_type": field(table, "Status")}
        if (more := self.tables.get(name.replace("GPS", "GPA"))) is not None:
            for key, own in (("eph", "HAcc"), ("epv", "VAcc")):
                stated[key] = held(microseconds(more), field(more, own), times)
            climbs = held(microseconds(more), field(more, "VV", 1.0), times) != 0.0
            table = with_fields(table, {"VZ": np.where(climbs, field(table, "VZ"), np.nan)})
        stored = self._stored(table, [_PLACE])
        with_course(stored, field(table, "Spd"), field(table, "GCrs"), field(table, "VZ"))
        return as_fixes(stored, ~(stated["fix_type"] < FIX_3D), SEA_LEVEL, **stated)

    def _in_use(self, message: str) -> tuple[pa.Table, list[str]]:
        """The rows of the filter and the lane that the vehicle flew on at each time."""
        logged = {n: letter for letter, n in _FILTERS.items() if letter + message in self.tables}
        wanted = self._parameters.get("AHRS_EKF_TYPE")
        default = wanted if wanted in logged else next(iter(logged))
        attitude, notes = self.tables.get("ATT"), []
        active = np.array([]) if attitude is None else field(attitude, "AEKF")
        if np.isfinite(active).any() and not np.isin(active, [*logged]).any():
            notes.append(f"the vehicle did not fly on EKF{default:.0f}, whose estimate this is")
        parts = []
        for number, letter in logged.items():
            table = self.tables[letter + message]
            times, lanes = microseconds(table), field(table, "C")
            used = np.full(len(table), number == default)
            if np.isin(active, [*logged]).any():
                used = held(microseconds(attitude), active, times) == number
            primary = self._primary(letter, times, lanes, notes if used.any() else [])
            table = with_fields(table, {"filter": np.full(len(table), number)})
            names = ["filter", *sorted((FIELDS - set(_CLOCKS)) & set(table.column_names))]
            fields = {"TimeUS": times} | {name: field(table, name) for name in names}
            parts.append(pa.table(fields).filter(used & (lanes == primary)))
        rows = pa.concat_tables(parts, promote_options="default").sort_by("TimeUS")
        return rows, notes + _switch_notes(rows)

    def _primary(self, letter: str, times: Array, lanes: Array, notes: list[str]) -> Array:
        """The lane in use at each time. A replay's are numbered from 100, and never were."""
        status, first = self.tables.get(f"{letter}KF4"), np.fmin.reduce(lanes)
        if status is not None and "PI" in status.column_names:
            flown = ~(field(status, "C") >= 100.0) | (first >= 100.0)
            primary = (
                held(microseconds(status)[flown], field(status, "PI")[flown], times)
                if flown.any()
                else times * np.nan
            )
            if (lanes == primary).any():
                return primary
            notes.append(f"the lane that was in use is not logged, so this is lane {first:.0f}")
        elif (lanes != first).any():
            notes.append(f"it does not say which lane was in use, so this is lane {first:.0f}")
        return np.full(len(times), first)


def _barometer(name: str, stored: Stored) -> list[AidColumns]:
    """From its pressure, since its Alt is set to zero on arming."""
    table = stored.columns
    is_healthy = (field(table, "Health") != 0.0) & (field(table, "H") != 0.0)
    return aid_readings.from_pressure(name, np.where(is_healthy, field(table, "Press"), np.nan))


def _wheels(name: str, stored: Stored) -> list[AidColumns]:
    """An encoder that is not fitted stays at zero."""
    table = stored.columns
    distances = [each for n in "01" if np.nan_to_num(each := field(table, f"Dist{n}")).any()]
    speeds = [np.diff(each, prepend=np.nan) / field(table, "span") for each in distances]
    return aid_readings.from_wheels(name, speeds) if speeds else []


def _switches(rows: pa.Table) -> list[Reset]:
    number, lane, seconds = field(rows, "filter"), field(rows, "C"), field(rows, "TimeUS") / 1e6
    at = 1 + np.flatnonzero((np.diff(number) != 0.0) | (np.diff(lane) != 0.0))
    return [Reset(float(seconds[i]), "", f"to EKF{number[i]:.0f} lane {lane[i]:.0f}") for i in at]


def _switch_notes(rows: pa.Table) -> list[str]:
    each = [f"{text} at t = {time:.1f} s" for time, _, text in _switches(rows)]
    said = ", ".join(each[:5] + [f"{len(each) - 5:,} more times"] * (len(each) > 5))
    return [f"the estimate may jump where the vehicle switched {said}"] * bool(each)


def switches(topics: Topics, parameters: Mapping[str, float]) -> list[Reset]:
    """From one filter or lane to another."""
    log = _Log(topics, "", parameters)
    if not any(letter + "KF1" in log.tables for letter in _FILTERS):
        return []
    return [x._replace(text=f"switch {x.text}") for x in _switches(log._in_use("KF1")[0])]
