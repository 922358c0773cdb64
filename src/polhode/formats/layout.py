"""What a table says of its columns besides their names: in its preamble, and by its file's name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from polhode.formats.column_units import DIMENSIONS
from polhode.formats.headers import group_named, words_in
from polhode.formats.stored import GROUPS, SENSORS
from polhode.frames.convention import Convention
from polhode.units import dimensions_of

_RATE = re.compile(
    r"(?i)(?:(?:sampl(?:e|ing)|update|output|data|export frame)[ _]?(?:rate|freq(?:uency)?)"
    r"|^[^\w\n]{0,9}(?:frame[ _]?rate|frequency|rate|fs))"
    r'(?: ?[(\[]hz[)\]])?[ :=,;\t"]{1,20}(\d+(?:\.\d+)?) ?(k?)(?:hz|$|[,;\t"])',
    re.MULTILINE,
)
_UNIT = r"(?:[^\s,;()\[\]\"]|\(s\^?2\)){1,20}"
# All of a line or a clause, as in "Gyro unit: deg/s", "Length Units,Meters" and "positions in mm".
_SAID_OF = re.compile(
    r"(?im)(?:^[^\w\n]{0,9}|[,;] ?|\bunits?: ?)(?:all )?"
    r"([a-z]{1,20}(?:[ _][a-z]{1,20})??)(?:[ _]units?)?"
    rf"(?: (?:is |are )?in | ?[(\[]| ?[:=,] ?,?| )({_UNIT})[)\]]? *(?=$|[,;](?! *\d))"
)
_LISTED = re.compile(r"(?im)^[^\w\n]{0,9}units?\b\W{0,3}(.{0,200})$")
_SUBJECTS = {"length": "position", "distance": "position", "coordinate": "position"}
_SUBJECTS |= {"time": "t", "timestamp": "t", "rotation": "euler", "orientation": "euler"}
_OF_ONE_DIMENSION = ("position", "velocity", "euler", "angular_velocity", "gyro", "accel")
# Words that a sensor's file may have in its name beside the sensor's own.
_FILLER = {"data", "log", "raw", "sensor", "sensors", "imu", "uncalibrated", "calibrated", "values"}

_INSTRUMENTS = ("gyro", "gyroscope", "accel", "accelerometer", "magnetometer")


@dataclass(frozen=True)
class TableLayout:
    labels: Mapping[str, str] = field(default_factory=dict)  # Fuller names. "" hides a column.
    units: Mapping[str, str] = field(default_factory=dict)  # Of groups and roles that state none.
    frames: Convention | None = None
    sequence: str = "ZYX"
    rate: float | None = None
    exporter: str = ""
    notes: Sequence[str] = ()
    whose: str = ""  # What a column calls these rows' sensor, which says as much as a file's name.
    spanned: bool = False  # Its sources are the names of bodies, whatever words those are.
    height_datum: str = ""


def rate_in(preamble: str) -> float | None:
    match = _RATE.search(preamble)
    return (float(match[1]) * (1000.0 if match[2] else 1.0) or None) if match else None


def units_in(preamble: str) -> dict[str, str]:
    """By group, or for "t"."""
    found: dict[str, str] = {}

    def fits(group: str, unit: str) -> bool:
        dimensions = dimensions_of(unit)[: 2 if group == "magnetometer" else 1]
        return DIMENSIONS.get(GROUPS.get(group, "t")[0]) in dimensions

    for line in _LISTED.findall(preamble):
        listed = [unit for unit in re.findall(_UNIT, line) if unit != "and"]
        if all(map(dimensions_of, listed)) and len(set(map(dimensions_of, listed))) == len(listed):
            for unit in listed:
                found |= {group: unit for group in ("t", *_OF_ONE_DIMENSION) if fits(group, unit)}
    for subject, unit in _SAID_OF.findall(preamble):
        text, unit = "".join(words_in(subject)), unit.rstrip(".")
        spellings = (text, text.removesuffix("s"))
        group = next(filter(None, (_SUBJECTS.get(s) or group_named(s) for s in spellings)), "")
        if group and fits(group, unit):
            rates = ("gyro", "angular_velocity")
            found |= dict.fromkeys(rates if group in rates else (group,), unit)
    return found


def sensor_in(path: str) -> tuple[str, bool]:
    """The words of a file's name that name a sensor, and whether it is plainly that sensor's."""
    words = words_in(PurePath(path).name.partition(".")[0])
    telling = [word for word in words if not word.isdigit() and word not in _FILLER]
    qualifiers = [word for word in telling if word in ("linear", "total", "user", "free")]
    telling = [word for word in telling if word not in qualifiers]
    for size, start in ((size, start) for size in (2, 1) for start in range(len(telling))):
        span = telling[start : start + size]
        if group_named(" ".join(span)) in (*SENSORS, "angular_velocity") and span != ["rate"]:
            is_last = telling[start:] == span and not {"no", "with", "without"} & set(telling)
            is_plain = telling == span or (is_last and span[0] in _INSTRUMENTS)
            return " ".join([*qualifiers, *span]), is_plain
    return "", False


def with_directions(labels: Mapping[str, str]) -> dict[str, str]:
    """N and E alone may be hemispheres, but with D or U beside them they are a position."""
    letters = {name: "".join(words_in(label)) for name, label in labels.items()}
    found = set(letters.values()) & set("nedu")
    if found not in (set("ned"), set("enu")):
        return dict(labels)
    return {name: "position " * (letters[name] in found) + labels[name] for name in labels}


def with_sensor(labels: Mapping[str, str], sensor: str) -> dict[str, str]:
    """Columns called x, y and z alone are that sensor's."""
    bare = re.compile(r"\s*[xyz](?:[ _-]?axis)?\s*(?:[(\[].*)?", re.IGNORECASE)
    return {
        name: f"{sensor} {re.sub('(?i)[ _-]?axis', '', label)}" if bare.fullmatch(label) else label
        for name, label in labels.items()
    }
