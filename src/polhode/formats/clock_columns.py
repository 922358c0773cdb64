"""Finds the columns of a table that are its clock. `timestamps` reads them."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa

from polhode.formats import dates
from polhode.formats.clock import could_be_hhmmss
from polhode.formats.headers import Meaning
from polhode.formats.layout import TableLayout
from polhode.formats.numbers import first_text, floats, is_numeric
from polhode.formats.stored import Column, Roles
from polhode.formats.timestamps import CALENDAR

_SAMPLED, _MOST_CLOCKS = 200, 8


class ClockColumns:
    def __init__(
        self, table: pa.Table, meanings: Mapping[str, Meaning], layout: TableLayout
    ) -> None:
        self._table, self._meanings, self._layout = table, meanings, layout

    def roles(self, sources: Collection[str], stated: Roles) -> tuple[Roles, list[Column]]:
        """The role "t" with its parts, and the other columns that could be "t".

        `sources` are those whose quantities the log has.
        """
        clocks = [each for each in self._named("t") if self._is_usual(each) or self._rises(each)]
        if not clocks and self._form(index := Column(self._table.column_names[0])):
            clocks = [index]  # As pandas writes one.
        days = [each for each in clocks if self._form(each) == "date"]
        days += [stated["date"]] if "date" in stated else []
        clocks = [each for each in clocks if each not in days] or days
        clocks = [stated["t"]] if "t" in stated else self._likeliest(clocks, sources)
        if not clocks:
            return self._counted(), []
        clocks = [
            each._replace(unit=each.unit or self._layout.units.get("t", "")) for each in clocks
        ]
        parts, clocks = (
            self._with_nanoseconds(clocks)
            or self._with_date(clocks, days)
            or self._with_week(clocks, stated)
            or self._with_calendar(clocks)
            or ({}, clocks)
        )
        return parts | {"t": clocks[0]}, clocks[1:_MOST_CLOCKS]

    def _named(self, group: str) -> list[Column]:
        """Those with usual names first."""
        found = [Column(name, m.unit) for name, m in self._meanings.items() if m.group == group]
        return sorted(found, key=lambda each: not self._is_usual(each))

    def _is_usual(self, column: Column) -> bool:
        return column.name not in self._meanings or self._meanings[column.name].usual

    def _greatest(self, column: Column) -> float:
        """NaN for text."""
        return float(np.fmax.reduce(floats(self._table[column.name]), initial=np.nan))

    def _form(self, column: Column) -> str:
        """What it holds: a "date", a "time" of day, "both", or "" for neither."""
        if pa.types.is_timestamp(self._table[column.name].type):
            return "both"
        if "date" in column.name.lower() and dates.is_yyyymmdd(self._greatest(column)):
            return "date"
        parts = dates.parts_of(first_text(self._table[column.name]))
        return ("", "date", "time", "both")[("year" in parts) + 2 * ("hour" in parts)]

    @np.errstate(all="ignore")
    def _rises(self, column: Column) -> bool:
        if not is_numeric(values := self._table[column.name]):
            return bool(self._form(column))
        steps = np.diff(floats(values.drop_null().slice(0, _SAMPLED)))
        return not len(steps) or bool((steps > 0.0).sum() > 10 * (steps < 0.0).sum())

    def _likeliest(self, clocks: list[Column], sources: Collection[str]) -> list[Column]:
        ours = [each for each in clocks if self._layout.labels.get(each.name, each.name) == "t"]
        whose = {name for name, m in self._meanings.items() if m.source and m.source in sources}
        own = [each for each in clocks if each.name in whose]
        # In ROS, a message's own stamp is when it was measured, and any other when it arrived.
        stamps = [each for each in clocks if re.search(r"(?i)header.stamp", each.name)]
        if ours or stamps:
            return ours or [each for each in stamps if each in own] or stamps
        return clocks if any(map(self._is_usual, clocks)) else own or clocks

    def _with_nanoseconds(self, clocks: list[Column]) -> tuple[Roles, list[Column]] | None:
        rest = [
            each
            for each in clocks[1:]
            if re.fullmatch("secs? nsecs?", f"{clocks[0].unit} {each.unit}")
        ]
        if not (rest := rest or list(filter(self._is_usual, self._named("nanoseconds")))):
            return None
        return {"nanoseconds": rest[0]._replace(unit="ns")}, [c for c in clocks if c != rest[0]]

    def _with_date(
        self, clocks: list[Column], days: list[Column]
    ) -> tuple[Roles, list[Column]] | None:
        of_day = [c for c in clocks if self._form(c) == "time" or c.unit.startswith("hhmmss")]
        if days and not of_day and not clocks[0].unit and clocks[0] not in days:
            numbers = floats(self._table[clocks[0].name].slice(0, _SAMPLED))
            of_day = clocks[:1] * could_be_hhmmss(numbers)
        return ({"date": days[0]}, _first(of_day[0], clocks)) if days and of_day else None

    def _with_week(self, clocks: list[Column], stated: Roles) -> tuple[Roles, list[Column]] | None:
        weeks = [each for each in self._named("week") if self._greatest(each) > 500.0]
        if not (weeks or "week" in stated) or clocks[0].name == "t":
            return None
        ticks = {"": 1e3, "ms": 1e3}  # A clock with no unit may be in ms.
        of_week = [c for c in clocks if self._greatest(c) <= 604_801.0 * ticks.get(c.unit, 1.0)]
        named = [each for each in of_week if re.search(r"(?i)[ts]ow|gps|week", each.name)]
        if not (seconds := named or [each for each in clocks[:1] if each in of_week]):
            return None
        return {"week": (weeks or [stated["week"]])[0]}, _first(seconds[0], clocks)

    def _with_calendar(self, clocks: list[Column]) -> tuple[Roles, list[Column]] | None:
        calendar = {part: found[0] for part in CALENDAR if (found := self._named(part))}
        if len(calendar) < len(CALENDAR) or "sec" not in clocks[0].name.lower():
            return None
        rest = [c for c in self._named("t") if c.unit == "ms" and self._greatest(c) < 1000.0]
        parts = calendar | ({"nanoseconds": rest[0]} if rest else {})
        return (parts, clocks[:1]) if self._greatest(clocks[0]) < 61.0 else None

    def _counted(self) -> Roles:
        """A count of frames at a known rate is a clock, which shows the frames that were lost."""
        if rate := self._layout.rate:
            for name, _ in self._named("counter"):
                counts = self._table[name].slice(0, _SAMPLED)
                if is_numeric(counts) and len(set(floats(counts))) == len(counts):
                    return {"t": Column(name, f"1/{rate!r} × s")}
        return {}


def _first(clock: Column, clocks: list[Column]) -> list[Column]:
    return [clock, *(each for each in clocks if each != clock)]
