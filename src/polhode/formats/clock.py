"""Reads a column of times, in any unit or as dates."""

import math
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polhode import units
from polhode.formats import dates
from polhode.formats.column_units import scale
from polhode.formats.numbers import first_text, floats, is_numeric, present, raw
from polhode.formats.stored import Column
from polhode.jit.elementwise import Array
from polhode.logs.timing import DAY_NS, EXACT_SECONDS, Stamps

UNITS = units.sizes(units.TIME)
UNIX_YEARS = (6e8, 4.1e9)  # 1989 to 2099, in seconds.
_COUNTED_DAYS = ((32_000, 73_000), (726_000, 767_000))  # The same years, in Excel and MATLAB.
_DAY_COUNTS = {"excel": 25_569, "matlab": 719_529}  # The day that each counts 1970-01-01 as.
_MINUTES = r"^\s*(?P<minutes>\d{1,6}):(?P<seconds>[0-5]\d\.\d+)\s*$"
_ZONE = re.compile(r"(?:UTC|GMT)? ?[+-]\d\d?(?::?\d\d)?")  # In the place of a unit.


class Times(NamedTuple):
    """Integer nanoseconds, or where those are not needed, seconds."""

    values: Stamps | Array
    valid: NDArray[np.bool_]
    leaps: tuple[int, ...] = ()  # The leap seconds that the values count.

    @property
    def stamps(self) -> Stamps:
        if self.values.dtype.kind == "f":
            return np.asarray(np.rint(self.values * 1e9), np.int64)
        return np.asarray(self.values, np.int64)


class UnclearTimeError(ValueError):
    """`choices` has each unit that the column may be in, the likelier first, with its reason."""

    def __init__(self, cause: str, choices: dict[str, str]) -> None:
        super().__init__(cause)
        self.choices = choices


def likely_units(step: float, usual_rate: float) -> dict[str, str]:
    """For a clock that goes up by `step`: the units in which it has a rate that logs have."""
    rates = {name: 1.0 / (step * size) for name, size in UNITS.items()}
    ranked = sorted(rates, key=lambda name: abs(math.log(rates[name] / usual_rate)))
    return {
        name: f"{rates[name]:.4g} Hz"
        for name in ranked
        if name == ranked[0] or 1e-3 <= rates[name] <= 1e5
    }


def read_times(column: pa.ChunkedArray, said: Column, usual_rate: float = 10.0) -> Times:
    """Raises `ValueError` with the cause."""
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        return _exact(column.cast(pa.int64()), scale(column.type.unit, "t"))
    if not is_numeric(column):
        if re.fullmatch(_MINUTES, first_text(column)):
            return _minutes_and_seconds(column)
        times = _dates(column.cast(pa.string()), said.unit)
        if _ZONE.fullmatch(said.unit) and not re.search(r"Z|:.*[+-]", first_text(column)):
            return times._replace(values=times.values + dates.date_ns(f"0:00{said.unit}"))
        return times
    if (spelled := said.unit.lower()) in ("utc", "gmt", "gps", "gpst", "unix", "epoch"):
        spelled = ""  # It says whose time this is, and not its unit.
    if spelled.startswith("hhmmss") or (not spelled and said.name != "t" and _is_hhmmss(column)):
        return _hhmmss(floats(column))
    if spelled in _DAY_COUNTS:
        return _rounded(floats(column) - _DAY_COUNTS[spelled], 86_400.0)
    if spelled:
        unit = scale(said.unit, "t")
    else:
        unit = _unit(floats(column.slice(0, 1000)), said.name, usual_rate)
    if not pa.types.is_floating(column.type) and unit in UNITS.values():
        return _exact(column, unit)
    return _rounded(floats(column), unit)


def _rounded(numbers: Array, unit: float) -> Times:
    valid = np.isfinite(numbers)
    numbers[~valid] = 0.0
    largest = float(np.abs(numbers).max(initial=0.0)) * abs(unit)
    if unit == 1.0 and largest < EXACT_SECONDS // 2:
        return Times(numbers, valid)
    _check_range(largest)
    whole, factor = np.floor(numbers), unit * 1e9
    if not 0.0 < factor <= 1e15 or abs(factor - round(factor)) > 1e-6 * min(factor, 1.0):
        return Times(np.rint(numbers * factor).astype(np.int64), valid)
    parts = np.rint((numbers - whole) * factor).astype(np.int64)
    return Times(whole.astype(np.int64) * round(factor) + parts, valid)


def _check_range(seconds: float) -> None:
    if not seconds < 9.2e9:
        raise ValueError(f"a time of {seconds:.3g} s is out of range. State the column's unit")


def _unit(numbers: Array, name: str, usual_rate: float) -> float:
    """Seconds, unless the stamps are those of our own era in a finer unit."""
    numbers = numbers[np.isfinite(numbers)]
    with np.errstate(all="ignore"):
        first = float(np.median(numbers)) if len(numbers) else 0.0
        step = float(np.median(np.abs(np.diff(numbers)))) if len(numbers) > 1 else 0.0
    for unit in list(UNITS.values())[1:]:
        if UNIX_YEARS[0] < first * unit < UNIX_YEARS[1] and (step * unit <= 100.0 or name == "t"):
            return unit
    slowest = 1000.0 if UNIX_YEARS[0] < first < UNIX_YEARS[1] else 2.0
    if slowest <= step < 1e30 and name not in ("t", "1"):
        cause = f"it goes up in steps of {step:g}, and has no unit"
        raise UnclearTimeError(cause, likely_units(step, usual_rate))
    for count, (least, most) in zip(_DAY_COUNTS, _COUNTED_DAYS, strict=True):
        if name != "t" and least < first < most and 0.0 < step < 5e-5:
            choices = {count: f"{1.0 / (86_400.0 * step):.4g} Hz", "s": f"{1.0 / step:.4g} Hz"}
            raise UnclearTimeError("it could be a count of days", choices)
    return 1.0


def could_be_hhmmss(numbers: Array) -> bool:
    """After one in the morning. Before that, it is far likelier to be seconds."""
    numbers = numbers[np.isfinite(numbers)]
    if not (len(numbers) and numbers[0] >= 10_000.0 and np.abs(numbers).max() < 240_000.0):
        return False
    return not ((numbers % 100 >= 61).any() or (numbers // 100 % 100 >= 60).any())


def _is_hhmmss(column: pa.ChunkedArray) -> bool:
    """Such a clock goes from 59 to 100 at each minute, and never shows 60 to 99."""
    numbers = floats(column.slice(0, 20_000))
    if not could_be_hhmmss(numbers) or len(numbers := numbers[np.isfinite(numbers)]) < 4:
        return False
    steps, true_steps = np.diff(numbers), np.diff(seconds_of_day(numbers))
    leaps = steps > 40.0
    is_even = (true_steps[leaps] <= 2.0 * np.median(steps)).all()
    return bool(is_even and 0 < 2 * leaps.sum() < len(steps))


def seconds_of_day(hhmmss: Array) -> Array:
    minutes = hhmmss // 10_000 * 60 + hhmmss // 100 % 100
    return np.asarray(minutes * 60 + np.round(hhmmss % 100, 6))


def _hhmmss(numbers: Array) -> Times:
    return _on_a_dial(seconds_of_day(numbers), DAY_NS)


def _minutes_and_seconds(column: pa.ChunkedArray) -> Times:
    """As a stopwatch shows them, and as Excel saves any time with a fraction of a second."""
    from pyarrow import compute

    parts = compute.extract_regex(column, _MINUTES).flatten()
    minutes, seconds = (floats(part.cast(pa.float64())) for part in parts)
    return _on_a_dial(60.0 * minutes + seconds, DAY_NS // 24)


def _on_a_dial(seconds: Array, period: int) -> Times:
    times = _rounded(seconds, 1.0)
    return past_midnight(times._replace(values=times.stamps), period)


def past_midnight(times: Times, period: int = DAY_NS) -> Times:
    """Times of day start again at midnight, or at the end of a shorter period. In place."""
    values, valid = times.values, times.valid
    values[valid] += period * np.cumsum(np.diff(values[valid], prepend=0) < -period // 2)
    return times


def _exact(column: pa.ChunkedArray, unit: float) -> Times:
    """From integers or decimals, digit for digit."""
    places = 9 + round(math.log10(unit))
    stamps, valid, done = np.zeros(len(column), np.int64), np.zeros(len(column), bool), 0
    for chunk in column.chunks:
        part = slice(done, done := done + len(chunk))
        if pa.types.is_null(chunk.type):
            continue
        low, high = raw(chunk.cast(pa.decimal128(38, places), safe=False), (np.int64, 2)).T
        valid[part] = present(chunk)
        stamps[part] = np.where(valid[part], low, 0)
        if (valid[part] & (high != low >> 63)).any():
            _check_range(math.inf)
    return Times(stamps, valid)


def _dates(column: pa.ChunkedArray, order: str) -> Times:
    from pyarrow import compute

    iso = compute.replace_substring_regex(column, r"^\s*(\d{4})/(\d\d)/", r"\1-\2-")
    for zone in (None, "UTC"):
        try:
            return _exact(iso.cast(pa.timestamp("ns", zone)).cast(pa.int64()), 1e-9)
        except pa.ArrowInvalid:
            continue
    texts, stamps = [(text or "").strip() for text in column.to_pylist()], []
    valid = np.array([text.lower() not in ("", "nan", "nat", "null") for text in texts], bool)
    order = order.lower() if order.lower() in ("dmy", "mdy") else dates.order_in(texts)
    for row, (text, filled) in enumerate(zip(texts, valid, strict=True), 1):
        try:
            stamps.append(dates.date_ns(text, order) if filled else 0)
        except dates.AmbiguousDateError as error:
            choices = {"dmy": "the day first", "mdy": "the month first"}
            raise UnclearTimeError(f"in row {row}, {error}", choices) from None
        except ValueError as error:
            raise ValueError(f"in row {row}, {error}") from None
    values = np.array(stamps, np.int64)
    if values.max(initial=0) < DAY_NS:
        return past_midnight(Times(values, valid))
    if not (sixtieth := np.array(list(map(dates.is_sixtieth_second, texts)), bool)).any():
        return Times(values, valid)
    values[valid], leaps = dates.counting_leaps(values[valid], sixtieth[valid])
    return Times(values, valid, leaps)
