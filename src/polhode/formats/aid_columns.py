"""Finds the aids among a table's columns. A name with a word that is not known here is no aid's."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from polhode import units
from polhode.errors import InputError
from polhode.formats import aid_readings
from polhode.formats.aid_readings import BAROMETER, BODY_VELOCITY, RANGE, AidColumns, left_out
from polhode.formats.headers import Header, words_in
from polhode.frames.convention import HOUSE, NED_FRD, Convention
from polhode.frames.conversion import vectors_to_house
from polhode.jit.elementwise import Array

# Names are matched in lower case, with no separators, and without their unit and these words.
_FILLER = {"imu", "sensor", "sensors", "data", "raw", "field", "log", "meas", "measured", "cal"}
_BARO = r"(?:baro(?:meter|metric)?|bm[pe]\d{3}|ms56\d\d|dps3\d\d|lps2\d)"
_AIR = rf"(?:{_BARO}|air|static|atm(?:ospheric)?|ambient|abs(?:olute)?|fluid)"
_PRESSURE, _HEIGHT = r"press?(?:ure)?", r"(?:rel(?:ative)?)?(?:alt(?:itude)?|height|asl)"
_CORNER = r"(?:front|rear|back|left|right|[fr][lr]|[lr][fr]|[lr]|\d)"
_RATE = r"(?:speeds?|spd|vel(?:ocity)?)"
_WHEEL = r"(?:can)?(?:wheels?|whl)(?:odom(?:etry)?)?"
_BEACON = r"(?:uwb|beacon|anchor)"
_PATTERNS = {
    "altitude": rf"(?:{_BARO}|{_PRESSURE})+{_HEIGHT}\d?|{_HEIGHT}{_BARO}\d?",
    "pressure": rf"(?:{_AIR}|{_PRESSURE})*(?:{_PRESSURE}|{_BARO}){_AIR}?\d?",
    "speed": rf"(?:{_WHEEL}|odometer|can|obd|encoder)+{_RATE}+|{_RATE}{_WHEEL}|v{_WHEEL}",
    "wheel": rf"{_CORNER}*(?:{_WHEEL}{_CORNER}*{_RATE}|{_RATE}{_WHEEL})+{_CORNER}*",
    "velocity": rf"(?P<source>dvl|(?:opt(?:ical)?)?flow)+(?:body)?(?:v|{_RATE})?(?:body)?"
    r"(?P<axes>frd|flu)?(?P<part>[xyz])",
    "distance": rf"{_BEACON}*(?P<source>\d*)(?:range|dist(?:ance)?)(?:to)?{_BEACON}?(?P<more>\d*)",
    "beacon": r"(?:uwb)?(?:beacon|anchor)+(?P<source>\d*)(?:pos(?:ition)?|p)?"
    r"(?P<part>[xyzenud]|east|north|up|down)(?P<more>\d*)",
}
_SPREAD = re.compile(r"(?:(sigma|std(?:dev)?|sd)|var(?:iance)?)")
_HINT = re.compile(r"(?i)baro|pres|bm[pe]|wheel|whl|odom|can|obd|encod|dvl|flow|uwb|beacon|anchor")

_PRESSURE_UNIT = re.compile(rf"(?<=[^mhk])(?:{'|'.join(units.PASCALS)})$")
_LOWEST_BY_SIZE = 30e3  # In pascals. Under a tenth of the highest, units could not be told apart.
_FASTEST_WHEEL = 90.0  # In m/s.
_LONGEST_NAME = 80


class _Column(NamedTuple):
    quantity: str  # A key of `_PATTERNS`.
    text: str  # The name that matched.
    unit: str
    source: str = ""  # The instrument, or the beacon's number.
    part: str = ""
    axes: str = ""
    power: int = 0  # 1 for the standard deviation of that quantity, and 2 for its variance.


def _meaning(label: str) -> _Column | None:
    header = Header.of(label)
    words, unit = [word.text for word in header.words if word.text not in _FILLER], header.unit
    spreads = [match for word in words if (match := _SPREAD.fullmatch(word))]
    text = "".join(word for word in words if not _SPREAD.fullmatch(word) and word != "dev")
    if not unit and (found := _PRESSURE_UNIT.search(text)):
        text, unit = text[: found.start()], found[0]
    for quantity, pattern in _PATTERNS.items() if len(text) < _LONGEST_NAME else ():
        if match := re.fullmatch(pattern, text):
            said = {key: each or "" for key, each in match.groupdict().items()}
            source = said.get("source", "") + said.get("more", "")
            power = (1 if spreads[0][1] else 2) if spreads else 0
            return _Column(
                quantity, text, unit, source, said.get("part", "")[:1], said.get("axes", ""), power
            )
    return None


def aid_labels(labels: Mapping[str, str], file: str = "") -> dict[str, str]:
    """Those of the columns that are an aid's. The name of a sensor's own file may say so."""
    stem = " ".join(w for w in words_in(PurePath(file).name.partition(".")[0]) if w.isalpha())
    stem *= bool(_HINT.search(stem))
    if not stem and not _HINT.search(" ".join(labels.values())):
        return {}
    found = {}
    for name, label in labels.items():
        unit = Header.of(label).unit
        alone = [f"{stem} ({unit})"] * bool(
            re.fullmatch(r"(?i)(x|value)\b[^a-z]*([(\[].*)?", label)
        )
        spellings = [label, *[f"{stem} {label}", *alone] * bool(stem and label)]
        if spelling := next(filter(_meaning, spellings), None):
            found[name] = spelling
    # Our own reaction wheels have such names, and a torque beside each.
    if any(label.startswith("wheel_torque_") for label in labels.values()):
        found = {n: each for n, each in found.items() if not re.fullmatch(r"wheel_speed_\d+", each)}
    return {name: label for name, label in found.items() if with_unit(name, found) not in found}


def with_unit(name: str, labels: Mapping[str, str]) -> str | None:
    """A name that has the column's unit in it, if only another row of the header gave that."""
    unit = Header.of(labels[name]).unit
    if unit and unit != Header.of(name).unit:
        return f"{name} ({unit})"
    twins = (other for other in labels if re.fullmatch(rf"{re.escape(name)} \(.+\)", other))
    return None if unit else next(twins, None)


def readings_named(
    labels: Mapping[str, str], numbers: Callable[[str], Array], convention: Convention
) -> list[AidColumns]:
    """`labels` are from `aid_labels`, and `numbers` gives a column as it is stored."""
    table = _Table(labels, numbers, convention)
    found = []
    for read in (table.barometer, table.speed, table.body_velocity, table.ranges):
        try:
            found += read()
        except _UnusableError as error:
            left_out(*error.args)
    return found


class _UnusableError(Exception):
    """With a column's name and the cause."""


class _Table:
    def __init__(
        self, labels: Mapping[str, str], numbers: Callable[[str], Array], convention: Convention
    ) -> None:
        meanings = ((name, _meaning(label)) for name, label in labels.items())
        self._columns = {name: each for name, each in meanings if each}
        self._numbers, self._convention = numbers, convention

    def _named(self, quantity: str) -> dict[str, _Column]:
        return {n: c for n, c in self._columns.items() if c.quantity == quantity and not c.power}

    def _stored(self, name: str) -> Array:
        try:
            return self._numbers(name)
        except InputError as error:
            raise _UnusableError(name, str(error).rstrip(".")) from None

    def _scale(self, name: str, dimension: units.Dimension) -> float:
        unit = self._columns[name].unit
        if not unit or (dimension is units.SPEED and unit == "ms"):  # As in wheel_speed_ms.
            return 1.0
        try:
            return units.header_scale(unit, dimension)
        except ValueError as error:
            raise _UnusableError(name, f"{error} Give it in {dimension.unit}") from None

    def _in_si(self, name: str, dimension: units.Dimension) -> Array:
        return self._stored(name) * self._scale(name, dimension)

    def _sigma(self, name: str, scale: float) -> Array | None:
        """From a column of the same name with sigma or variance in it, and in the same unit."""
        own = self._columns[name]
        for other, each in self._columns.items():
            if each.power and each.text == own.text and each.unit in ("", own.unit):
                return np.asarray(np.abs(self._stored(other)) ** (1 / each.power) * scale)
        return None

    def barometer(self) -> list[AidColumns]:
        """Our own column, or else a pressure, since others' altitudes may be reset or filtered."""
        altitudes, pressures = self._named("altitude"), self._named("pressure")
        ours = [name for name in altitudes if name == "pressure_altitude"]
        for name in (*ours, *pressures, *altitudes):
            found = self._of_pressure(name) if name in pressures else self._of_altitude(name)
            if found and (name in ours or np.nan_to_num(found[0].values).any()):
                return [_without_repeats(found[0])]
        return []

    def _of_altitude(self, name: str) -> list[AidColumns]:
        scale = self._scale(name, units.LENGTH)
        return [AidColumns(BAROMETER, name, self._stored(name) * scale, self._sigma(name, scale))]

    def _of_pressure(self, name: str) -> list[AidColumns]:
        numbers, (_, text, unit, *_) = self._stored(name), self._columns[name]
        if not len(positive := numbers[numbers > 0.0]):
            return []
        notes: tuple[str, ...] = ()
        if not unit:
            if not re.search(_PRESSURE, text):
                return []  # A bare "baro" may be an altitude.
            greatest = float(np.quantile(positive, 0.9))
            fits = {u: greatest * units.PASCALS[u.lower()] for u in ("Pa", "hPa", "kPa")}
            limits = _LOWEST_BY_SIZE, aid_readings.HIGHEST_PRESSURE
            if not (unit := next((u for u in fits if limits[0] <= fits[u] <= limits[1]), "")):
                return left_out(name, "it has no unit, and its size is not that of air's pressure")
            notes = (f"it has no unit, and by its size is in {unit}",) * (unit != "Pa")
        if (scale := units.PASCALS.get(unit.lower().replace(" ", ""))) is None:
            return left_out(name, f"'{unit}' is no unit of pressure that is known. Give it in Pa")
        found = aid_readings.from_pressure(name, numbers * scale, self._sigma(name, scale))
        return [each._replace(notes=notes) for each in found]

    def speed(self) -> list[AidColumns]:
        """With no unit, a wheel's "velocity" is as likely in rad/s, and an encoder's in counts."""
        for quantity, most in (("speed", 1), ("wheel", None)):
            named = self._named(quantity).items()
            names = [n for n, c in named if c.unit or not re.search("vel|encoder", c.text)][:most]
            if not names:
                continue
            speeds, name = [self._in_si(each, units.SPEED) for each in names], ", ".join(names)
            if (np.abs(speeds) > _FASTEST_WHEEL).mean() > 0.1:
                return left_out(name, "it is too fast for wheels. Put its unit in its name")
            sigma = None if names[1:] else self._sigma(name, self._scale(name, units.SPEED))
            return aid_readings.from_wheels(name, speeds, sigma)
        return []

    def body_velocity(self) -> list[AidColumns]:
        """A bare flow_x is a rate of turn or a count of pixels."""
        named = {
            name: each
            for name, each in self._named("velocity").items()
            if re.search("v|spe?e?d", each.text.replace("dvl", ""))
            or units.SPEED in units.dimensions_of(each.unit)
        }
        if not (first := next(iter(named.values()), None)):
            return []
        parts = {c.part: name for name, c in named.items() if c.source == first.source}
        if not parts.keys() >= {"x", "y"}:
            return []
        frames = {"frd": NED_FRD, "flu": HOUSE}.get(first.axes, self._convention)
        values = self._vector(parts, units.SPEED, frames, "body")
        sigmas = [self._sigma(n, self._scale(n, units.SPEED)) for n in parts.values()]
        stated = {p: each for p, each in zip(parts, sigmas, strict=True) if each is not None}
        sigma = np.abs(_in_house(stated, frames, "body")) if stated else None
        return [AidColumns(BODY_VELOCITY, ", ".join(parts.values()), values, sigma)]

    def _vector(
        self, parts: Mapping[str, str], dimension: units.Dimension, frames: Convention, axes: str
    ) -> Array:
        return _in_house({p: self._in_si(n, dimension) for p, n in parts.items()}, frames, axes)

    def ranges(self) -> list[AidColumns]:
        """One beacon's rows after another's."""
        if not (found := list(self._beacons())):
            return []
        names, rows, sigmas = zip(*found, strict=True)
        sigma = None if any(each is None for each in sigmas) else np.concatenate(sigmas)
        return [AidColumns(RANGE, ", ".join(names), np.concatenate(rows), sigma)]

    def _beacons(self) -> Iterator[tuple[str, Array, Array | None]]:
        distances = self._named("distance")
        sources = [each.source for each in distances.values()]
        for name, (_, _, _, source, *_) in distances.items():
            parts = {c.part: n for n, c in self._named("beacon").items() if c.source == source}
            if sources.count(source) > 1 or not (order := _order_of(parts)):
                continue
            frames = {"enu": HOUSE, "ned": NED_FRD}.get(order, self._convention)
            as_xyz = {axis: parts[part] for axis, part in zip("xyz", order, strict=True)}
            place = self._vector(as_xyz, units.LENGTH, frames, "world")
            distance = self._in_si(name, units.LENGTH)
            rows = np.c_[np.where(distance > 0.0, distance, np.nan), place]
            yield name, rows, self._sigma(name, self._scale(name, units.LENGTH))


def _order_of(parts: Mapping[str, str]) -> str:
    return next((order for order in ("xyz", "enu", "ned") if set(order) == set(parts)), "")


def _in_house(parts: Mapping[str, Array], frames: Convention, axes: str) -> Array:
    """A component that is absent or NaN makes only its own axis NaN."""
    absent = np.full(len(next(iter(parts.values()))), np.nan)
    vectors = np.stack([parts.get(axis, absent) for axis in "xyz"], axis=-1)
    unknown = vectors_to_house(frames, axes, 1.0 * ~np.isfinite(vectors)) != 0.0
    return np.where(unknown, np.nan, vectors_to_house(frames, axes, np.nan_to_num(vectors)))


def _without_repeats(barometer: AidColumns) -> AidColumns:
    """A logger that is faster than the sensor writes each reading again until the next one."""
    repeated = np.diff(barometer.values, prepend=np.nan) == 0.0
    if not len(repeated) < 2 * repeated.sum() < 2 * len(repeated) - 2:
        return barometer
    return barometer._replace(values=np.where(repeated, np.nan, barometer.values))
