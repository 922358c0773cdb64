"""Reads an altimeter's log: a table of heights, or of pressures, against time."""

from typing import Any

import numpy as np

from polhode import units
from polhode.formats.column_option import stated
from polhode.formats.labelled_columns import LabelledColumn, LabelledColumns
from polhode.formats.log_file import opened
from polhode.jit.elementwise import Array
from polhode.physics.atmosphere import pressure_altitude

_TIME = r"t|ts|(flight |elapsed )?time( ?stamp)?( .*)?|sec(ond)?s|millis"
_HEIGHTS = (
    r"(baro\w* |pressure )?(alt(itude)?|height)( ?(agl|a?msl|asl))?",
    r"p?z|h|agl|.*altitude.*",
)
_SAY = 'Say which, as in --columns "t[s]=1,altitude[ft]=2".'


def _said(table: LabelledColumns, *roles: str) -> LabelledColumn | None:
    """What `--columns` says, with any unit that it gives."""
    if table.file.columns is None:
        return None
    by_name = {each.label: each for each in table.columns}
    said = stated(table.file, {name: name for name in by_name})[0]
    if not (found := next((said[role] for role in roles if role in said), None)):
        return None
    column = table.sound(by_name[found.name])
    return column._replace(label=f"{column.name} ({found.unit})") if found.unit else column


def _clock(table: LabelledColumns, heights: LabelledColumn) -> LabelledColumn | None:
    """Of several, that which is nearest before the heights."""
    clocks = [
        each
        for each in table.matching(_TIME)
        if not each.unit or units.TIME in units.dimensions_of(each.unit)
    ]
    clocks = [each for each in clocks if not each.fault] or [*map(table.sound, clocks)]
    places = {id(each.values): at for at, each in enumerate(table.columns)}
    before = [each for each in clocks if places[id(each.values)] < places[id(heights.values)]]
    return before[-1] if before else next(iter(clocks), None)


def read_heights(path: Any, columns: Any = None) -> tuple[Array, Array]:
    """Rising times in seconds, and the heights in metres above any datum."""
    with opened(path, columns=columns) as file:
        table = LabelledColumns.read(file, is_whole=False)
        if file.start.startswith(b"PerfectFlite") and len(table.columns) > 1:
            named = zip(table.columns, ("time (s)", "altitude (ft)"), strict=False)
            table.columns = [each._replace(label=label) for each, label in named]
        height = _said(table, "altitude", "pz") or table.find(*_HEIGHTS)
        pressure = None if height else table.find(r"(baro\w* )?pres(s|sure)?")
        if not (measured := height or pressure):
            raise table.refuse(f"none of its columns is a height: {table.labels}. {_SAY}")
        if not (clock := _said(table, "t") or _clock(table, measured)):
            raise table.refuse(f"none of its columns is a time: {table.labels}. {_SAY}")
        time = table.in_si(clock, units.TIME) * (
            1e-3 if clock.name == "millis" and not clock.unit else 1.0
        )
        if pressure:
            pascals = table.in_si(pressure, units.PRESSURE, units.PASCALS)
            is_in_hpa = not pressure.unit and not (pascals > 2000.0).any()
            heights = pressure_altitude(pascals * (100.0 if is_in_hpa else 1.0))
        else:
            heights = table.in_si(measured, units.LENGTH)
        rows = np.flatnonzero(~np.isnan(time + heights))
        for row in rows[1:][np.diff(time[rows]) < -1.0][:1]:
            raise table.refuse("the time goes back. Keep one flight in the file.", row)
    time, firsts = np.unique(time[rows], return_index=True)
    return time, heights[rows][firsts]
