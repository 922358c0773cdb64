"""Reads wind, temperature and pressure against height: a table, or a Wyoming sounding's text."""

import re
from typing import Any, NamedTuple

import numpy as np

from polhode import units
from polhode.formats.labelled_columns import LabelledColumn, LabelledColumns, lines_of
from polhode.formats.stored import File
from polhode.jit.elementwise import Array
from polhode.physics.atmosphere import geometric_altitude, pressure_altitude

MAX_PROFILES, MAX_LEVELS = 10_000, 2_000_000  # The levels are those of all profiles together.
_NAMES = {
    "height": "hght|(geopotential |geometric )?(height|altitude|alt)|z|h|gph",
    "pressure": "(air )?pres(s|sure)?|p",
    "temperature": "(air )?temp(erature)?|t|tmp",
    "speed": "sknt|sped|wspd|(wind ?)?(speed|spd)|wind( velocity)?",
    "direction": "drct|wdir|(wind ?)?(direction|dir)( from)?|wind from",
    "east": "(wind )?(velocity )?(u|x|east(ward)?)(( component of)? wind)?|ugrd",
    "north": "(wind )?(velocity )?(v|y|north(ward)?)(( component of)? wind)?|vgrd",
}
_MEMBER = "(ensemble )?member|ensemble|profile|sounding|number"
_NOT_MEASURED = (-9999.0, -999.0, -999.9, -8888.0, 99999.0)
_SPEEDS = {"kt": units.KNOT, "m_s": 1.0, "m s-1": 1.0}
_WYOMING = re.compile(r"\s*PRES\s+HGHT\s")


class Sounding(NamedTuple):
    """Rising levels, in SI, with NaN for what was not measured."""

    heights: Array
    temperatures: Array
    pressures: Array
    east: Array  # Where the wind blows to.
    north: Array
    is_above_ground: bool  # Whether the file says so. Its heights are otherwise above the sea.

    @property
    def has_wind(self) -> bool:
        return not np.isnan(self.east + self.north).all()


def _wyoming(file: File) -> LabelledColumns:
    """Columns of fixed width, in which a blank is a gap. Each header starts another sounding."""
    names: list[re.Match[str]] = []
    rows, member, first = list[dict[str, float]](), 0.0, 0
    for number, line in lines_of(file):
        if _WYOMING.match(line):
            names, member = list(re.finditer(r"\s*\S+", line)), member + 1.0
        elif names and re.match(r"\s*\d+\.\d(\s|$)", line):
            texts = {
                each[0].strip(): line.rstrip().ljust(each.end())[slice(*each.span())]
                for each in names
            }
            if not all(re.fullmatch(r" *(-?\d+\.?\d*)?", text) for text in texts.values()):
                cause = "its numbers do not line up under the header, as if it were cut off."
                raise file.refuse(f"{cause} Mend the line.", number)
            cells = {name: float(text.strip() or "nan") for name, text in texts.items()}
            rows.append(cells | {"member": member})
            first = first or number
    said = {"PRES": "hPa", "HGHT": "m", "TEMP": "C", "DRCT": "deg", "SKNT": "knot", "SPED": "m/s"}
    columns = [
        LabelledColumn(f"{name} ({unit})", np.array([row.get(name, np.nan) for row in rows]))
        for name, unit in (said | {"member": ""}).items()
        if rows and name in rows[0]
    ]
    return LabelledColumns(file, columns, max(first - 1, 0))


def _require(table: LabelledColumns, column: LabelledColumn, is_odd: Any, what: str) -> None:
    for row in np.flatnonzero(is_odd)[:1]:
        cause = f"{column.values[row]:g} in '{column.label}' is no {what}."
        raise table.refuse(f"{cause} Correct it, or give the unit in the header.", row)


def _kelvins(table: LabelledColumns, column: LabelledColumn) -> Array:
    """Without a unit it is K or °C, since no air is as cold as 100 K or as hot as 100 °C."""
    scale = re.sub(r"deg(rees?)?|[\s°_]", "", column.unit)[:1].upper()
    scale = scale or ("K" if (column.values > 100.0).any() else "C")
    if scale not in units.THERMOMETERS:
        raise table.refuse(f"the unit of '{column.label}' is not known. Use K, C or F.")
    zero, size = units.THERMOMETERS[scale]
    kelvins = (column.values + zero) * size
    _require(table, column, (kelvins < 150.0) | (kelvins > 335.0), "temperature of the air")
    return kelvins


def _pascals(table: LabelledColumns, column: LabelledColumn, heights: Array) -> Array:
    """Without a unit it is the one of Pa, hPa and kPa that suits the heights."""
    if column.unit and column.unit not in units.PASCALS:
        raise table.refuse(f"the unit of '{column.label}' is not known. Use Pa or hPa.")

    def are_odd(size: float) -> Any:
        is_far = ~(np.abs(pressure_altitude(size * column.values) - heights) < 5e3 + 0.1 * heights)
        return is_far & ~np.isnan(column.values + heights)

    size = units.PASCALS.get(column.unit) or min((1.0, 100.0, 1e3), key=lambda x: are_odd(x).sum())
    _require(table, column, are_odd(size), "pressure of the air at that height")
    return size * column.values


def _wind(table: LabelledColumns, found: dict[str, LabelledColumn]) -> list[Array]:
    for pair in (("east", "north"), ("speed", "direction")):
        if len(there := [found[name] for name in pair if name in found]) == 1:
            missing = next(name for name in pair if name not in found)
            raise table.refuse(f"it has '{there[0].label}' but not the wind's {missing}. Add it.")
        if not there:
            continue
        parts = [
            table.in_si(found[name], units.SPEED, _SPEEDS) for name in pair if name != "direction"
        ]
        for column, speeds in zip(there, parts, strict=False):
            _require(table, column, np.abs(speeds) > 200.0, "speed of the wind")
        if len(parts) == 2:
            return parts
        angle = there[1]
        source = table.in_si(angle, units.ANGLE) if angle.unit else np.radians(angle.values)
        _require(table, angle, np.abs(source) > 6.3, "direction")
        source = np.where(parts[0] == 0.0, 0.0, source)
        return [-parts[0] * np.sin(source), -parts[0] * np.cos(source)]
    for column in table.matching(".*(wind|speed|direction).*")[:1]:
        remedy = "Call them wind_speed and wind_direction, or wind_east and wind_north."
        raise table.refuse(f"'{column.label}' is not known as a column of the wind. {remedy}")
    return [np.full_like(found["height"].values, np.nan)] * 2


def read_soundings(file: File) -> list[Sounding]:
    """A wind's direction is where it comes from, clockwise from north."""
    lines = file.text.splitlines()
    is_fixed = any(map(_WYOMING.match, lines)) and any("-----" in line for line in lines)
    table = _wyoming(file) if is_fixed else LabelledColumns.read(file)
    found = {
        name: column._replace(
            values=np.where(np.isin(column.values, _NOT_MEASURED), np.nan, column.values)
        )
        for name, pattern in _NAMES.items()
        if (column := table.find(pattern))
    }
    if "height" not in found or len(found) < 2:
        raise table.refuse(
            f"its columns are {table.labels or 'empty'}. Name them: height, and any of "
            "temperature, pressure, wind_speed with wind_direction, or wind_east with wind_north."
        )
    height = found["height"]
    heights = table.in_si(height, units.LENGTH, {"gpm": 1.0})
    _require(table, height, (heights < -5e3) | (heights > 2e5), "height in the atmosphere")
    if re.match("hght|geopotential|gph", height.name):
        heights = geometric_altitude(heights)
    blank = np.full_like(heights, np.nan)
    temperatures = _kelvins(table, found["temperature"]) if "temperature" in found else blank
    pressures = _pascals(table, found["pressure"], heights) if "pressure" in found else blank
    levels = np.stack([heights, temperatures, pressures, *_wind(table, found)], axis=1)
    members = next((each.values for each in table.matching(_MEMBER)), np.zeros(len(levels)))
    if len(levels) > MAX_LEVELS or len(np.unique(members)) > MAX_PROFILES:
        limits = f"{MAX_PROFILES:,} profiles or {MAX_LEVELS:,} levels"
        raise table.refuse(f"it has over {limits}, the limit. Thin it out.")
    rows = np.flatnonzero(~np.isnan(heights + members) & ~np.isnan(levels[:, 1:]).all(axis=1))
    if not len(rows):
        raise table.refuse("no row has a height and a measurement. Check that it was saved whole.")
    rows = rows[np.lexsort((heights[rows], members[rows]))]
    each = np.split(levels[rows], 1 + np.flatnonzero(np.diff(members[rows])))
    return [_profile(table, one, "agl" in height.label.lower()) for one in each]


def _profile(table: LabelledColumns, levels: Array, is_above_ground: bool) -> Sounding:
    """Of levels at one height, the first is kept."""
    firsts = np.unique(levels[:, 0], return_index=True)[1]
    if 2 * len(firsts) <= len(levels):
        cause = "its heights come more than once, as if it held several profiles."
        raise table.refuse(f"{cause} Number them in a column called member.")
    heights, temperatures, pressures, east, north = levels[firsts].T
    return Sounding(heights, temperatures, pressures, east, north, is_above_ground)
