"""Reads a rocket motor from a RASP `.eng` file, a RockSim `.rse` file or a table of thrust."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from polhode import units
from polhode.formats import xml
from polhode.formats.labelled_columns import LabelledColumns, lines_of
from polhode.formats.stored import File

MAX_POINTS = 200_000
_NOISE = 0.05  # Of the peak. A load cell may read so far below zero.
_JUMP = 1e-7  # Seconds, between points that are given at one time.
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
# Name, diameter and length in mm, delays, propellant and total mass in kg, and maker.
_HEADER = re.compile(rf"(\S.*?) ({_NUMBER}) ({_NUMBER}) \S+ ({_NUMBER}) ({_NUMBER})(?: [^\d\s].*)?")
_POINT = re.compile(rf"({_NUMBER})(?: ?, | |,(?=[^,]*$))({_NUMBER}),?")
_FORCES = {"n": 1.0, "newtons": 1.0, "kn": 1e3}
_FORCES |= dict.fromkeys(("kg", "kgf"), units.STANDARD_GRAVITY)
_FORCES |= dict.fromkeys(("lb", "lbs", "lbf"), 4.4482216152605)

Point = tuple[float, float]
Refuse = Callable[[str, int], Exception]  # From the cause and the number of a point.


@dataclass(frozen=True)
class MotorData:
    """In SI. What the file does not say is None."""

    points: tuple[Point, ...]  # Of time and thrust, from a time of zero.
    name: str = ""
    diameter: float | None = None
    length: float | None = None
    propellant_mass: float | None = None
    total_mass: float | None = None
    exit_diameter: float | None = None
    centres: tuple[float, float] | None = None  # Of the whole mass from the front, full and empty.

    @property
    def seems_cut_off(self) -> bool:
        """A motor's file should end at no thrust. A table of it need not."""
        return bool(self.name) and self.points[-1][1] > 0.005 * max(f for _, f in self.points)

    def until(self, end: float | None) -> tuple[Point, ...]:
        if end is None or end >= self.points[-1][0]:
            return self.points
        kept = [point for point in self.points if point[0] < end]
        (t0, f0), (t1, f1) = kept[-1], self.points[len(kept)]
        return *kept, (end, f0 + (f1 - f0) * (end - t0) / (t1 - t0))


def checked_points(points: Sequence[Point], refuse: Refuse) -> tuple[Point, ...]:
    """From ignition to burnout. The thrust rises from zero to a first point that comes later."""
    if not 2 <= len(points) <= MAX_POINTS:
        cause = f"the thrust curve has {len(points):,} points. Give from 2 to {MAX_POINTS:,}."
        raise refuse(cause, 0)
    peak, last = max(thrust for _, thrust in points), 0.0
    for index, (time, thrust) in enumerate(points):
        if not (abs(time) < 1e6 and abs(thrust) < 1e12):
            raise refuse("this is no time and thrust of a motor. Correct it.", index)
        if time < last:
            cause = f"the time goes back from {last:g} s to {time:g} s."
            raise refuse(f"{cause} Times must rise from zero, at ignition.", index)
        if thrust < -_NOISE * peak:
            raise refuse(f"the thrust is {thrust:g} N, below zero. Correct it.", index)
        last = time
    if not (peak > 0.0 and last > 0.0):
        raise refuse("the curve has no impulse. Give thrust in N against time in s.", 0)
    if points[0][0] > 0.5 * last and points[0][1] > 0.0 and len(points) > 2:
        raise refuse(f"the curve starts at {points[0][0]:g} s. Count time from ignition.", 0)
    end = max(index for index, (_, thrust) in enumerate(points) if thrust > 0.0) + 2
    found = [(0.0, 0.0)] * (points[0][0] > 0.0)
    for time, thrust in points[:end]:
        found.append((max(time, found[-1][0] + _JUMP) if found else time, max(thrust, 0.0)))
    return tuple(found)


def _completed(file: File, header: MotorData, line: int, rows: list[Any]) -> MotorData:
    """`rows` have a line, a time and a thrust."""
    propellant, total = header.propellant_mass, header.total_mass
    if min(header.diameter or 0.0, header.length or 0.0, propellant or 0.0, total or 0.0) < 0.0:
        raise file.refuse("a size or a mass is below zero. Correct it.", line)
    if propellant and total is not None and propellant > total:
        cause = f"the propellant's mass, {propellant:g} kg, is above the motor's, {total:g} kg."
        raise file.refuse(f"{cause} Correct them.", line)
    lines = [row[0] for row in rows] or [line]
    points = checked_points([row[1:] for row in rows], lambda why, i: file.refuse(why, lines[i]))
    return replace(header, points=points)


def _plain(line: str) -> str:
    return " ".join(line.partition(";")[0].split())[:300]


def _float(text: str) -> float:
    return float(text.replace(",", "."))


def _rasp(file: File) -> list[MotorData]:
    """https://www.thrustcurve.org/info/raspformat.html"""
    found: list[tuple[MotorData, int, list[Any]]] = []
    for number, line in lines_of(file):
        if not (line := _plain(line).strip("\ufeff\x1a")) or line[0] == "#":
            continue
        if point := _POINT.fullmatch(line):
            found = found or [(MotorData(()), number, [])]
            found[-1][2].append((number, *map(_float, point.groups())))
        elif header := _HEADER.fullmatch(line):
            diameter, length, propellant, total = map(_float, header.groups()[1:])
            sizes = 1e-3 * diameter, 1e-3 * length, propellant or None, total
            found.append((MotorData((), header[1], *sizes), number, []))
        else:
            wanted = "a time and a thrust, as in '0.25 1500'"
            if not found:
                wanted = "a header, as in 'M1670 75 757 P 3.101 5.231 CTI', or " + wanted
            remedy = "Mend it, or start it with ; if it is a comment."
            raise file.refuse(f"'{line[:60]}' is not {wanted}. {remedy}", number)
    if not found:
        raise file.refuse("it has no thrust curve. Check that it was saved whole.")
    return [_completed(file, *each) for each in found]


class _RockSim(xml.Handler):
    """Its sizes are in mm, and its masses in grams."""

    def __init__(self, file: File) -> None:
        super().__init__(file)
        self.found: list[tuple[MotorData, int, list[Any]]] = []
        self._has_centres = False

    def _number(self, attributes: dict[str, str], key: str) -> float:
        text = attributes.get(key.lower(), "").strip()
        if not (re.fullmatch(_NUMBER, text) and math.isfinite(_float(text))):
            cause = f"<{self.path[-1]}> has {key}='{text[:20]}', which is no number."
            raise self.file.refuse(f"{cause} Correct it.", self.line)
        return _float(text)

    def opened(self, name: str, attributes: Any) -> None:
        given = {key.lower(): text for key, text in attributes.items()}
        if name.lower() == "engine":
            self._has_centres = given.get("auto-calc-cg") == "0"
            keys = "dia", "len", "propWt", "initWt", "exitDia"
            sizes: Any = (
                1e-3 * self._number(given, k) or None if k.lower() in given else None for k in keys
            )
            self.found.append((MotorData((), given.get("code") or "motor", *sizes), self.line, []))
        elif name.lower() == "eng-data" and self.found:
            header, line, rows = self.found[-1]
            rows.append((self.line, *(self._number(given, key) for key in "tf")))
            if self._has_centres and "cg" in given:
                centre = 1e-3 * self._number(given, "cg")
                centres = header.centres[0] if header.centres else centre, centre
                self.found[-1] = replace(header, centres=centres), line, rows


def _rocksim(file: File) -> list[MotorData]:
    (handler := _RockSim(file)).parse_whole()
    if not handler.found:
        raise file.refuse("it has no <engine> element. Give a RockSim .rse file.")
    return [_completed(file, *each) for each in handler.found]


def _table(file: File) -> list[MotorData]:
    table = LabelledColumns.read(file)
    time, thrust = table.pair(["t|time|seconds"], [".*(thrust|force)|f"], "time and thrust")
    rows: Any = table.whole_rows(time, thrust)
    columns = table.in_si(time, units.TIME)[rows], table.in_si(thrust, units.FORCE, _FORCES)[rows]
    points = list(zip(*(each.tolist() for each in columns), strict=True))
    return [MotorData(checked_points(points, lambda why, index: table.refuse(why, rows[index])))]


def read_motors(file: File) -> list[MotorData]:
    """One file may hold several."""
    lines = file.text.lstrip("\ufeff \t\r\n").splitlines()
    if lines[:1] and lines[0].startswith("<"):
        return _rocksim(file)
    first = next(filter(None, map(_plain, lines)), "")
    is_rasp = file.name.lower().endswith(".eng") or _HEADER.fullmatch(first)
    return _rasp(file) if is_rasp else _table(file)
