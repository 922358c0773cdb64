"""Works out how a table is written from its first lines."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from polhode.formats import dates
from polhode.formats.column_units import is_arbitrary, is_usual
from polhode.formats.headers import meaning, usual_names
from polhode.formats.log_file import MAX_COLUMNS
from polhode.formats.stored import File, NoRowsError

SPACE = " "
COMMENT_MARKS = ("#", "%", "//")
MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--")

NUMBER = re.compile(
    r"[+\-−]?(?:\d{1,3}(?:[.,]\d{3})+[.,]\d+|\d{1,3}(?:[ \xa0\u202f']\d{3})+(?:[.,]\d+)?"
    r"|\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:[eEdD][+\-]?\d+)?",
    re.ASCII,
)
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,3}(?:[-/.]\d{1,4})?[T _]\d\d?:[^\t;|]*"
    r"|\d{4}-\d\d-\d\d|(?:\d+ days? )?\d\d?:\d\d:\d\d[^\t;|]*"
)
_BEARING = re.compile(r"[NSEW] ?\d+[.°][\d.°'\" ]*|\d+[.°][\d.°'\" ]*[NSEW]")
_FLAGS = ("true", "false", "yes", "no")
GROUPED = re.compile(r"[+\-]?[1-9]\d{0,2}[.,]\d{3}")  # Decimals, or thousands.
_DELIMITERS = (",", ";", "\t", "|", SPACE)
_ROWS_TO_JUDGE = 200
_LONGEST_PREAMBLE = 600
_AXIS = re.compile(r"[RT]?[WXYZ](?: \(.*\))? *", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal: str | None  # None if the first rows have no decimals.
    names: Sequence[str]  # "1", "2", … if there is no header.
    first_row: int  # The number of lines before it.
    sample: Sequence[Sequence[str]]  # Each column's first entries.
    preamble: Sequence[str] = ()  # The other lines above the rows, with commas and decimal points.
    labels: Mapping[str, str] = field(default_factory=dict)  # Names with what other rows add.
    spanned: bool = False  # Those include the names of bodies, each over several columns.

    @property
    def has_header(self) -> bool:
        return self.names[0] != "1"


def split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        fields = line.split(None if delimiter == SPACE else delimiter)
        if delimiter == "," and "[" in line:  # As in covariance[4,4].
            fields = re.split(r",(?![^\[\]]{0,99}\])", line)
    else:
        try:
            fields = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            fields = [line]
    return [field.strip() for field in fields]


def is_filler(line: str) -> bool:
    """Whether a line is a comment, or is empty but for separators."""
    bare = line.strip(' \t,;|"\ufeff\x1a\0\xa0')
    return not bare or (bare.startswith(COMMENT_MARKS) and not bare.upper().startswith("#N/A"))


def _is_value(field: str) -> bool:
    if len(field) >= 99:
        return False
    if NUMBER.fullmatch(field) or _DATE.fullmatch(field) or _BEARING.fullmatch(field):
        return True
    return field[:1].isdigit() and bool(dates.parts_of(field))


def _filled(fields: Sequence[str]) -> list[str]:
    return [field for field in fields if field.lower() not in (*MISSING, *_FLAGS)]


def _is_row(fields: Sequence[str]) -> bool:
    filled = _filled(fields)
    return 3 * sum(map(_is_value, filled)) >= len(filled) and (len(filled) > 0 or len(fields) > 1)


def _is_wordy_row(fields: Sequence[str]) -> bool:
    """For a table in which most columns are text."""
    return sum(map(_is_value, fields)) >= 3


IsRow = Callable[[Sequence[str]], bool]


def _fitness(lines: Sequence[str], delimiter: str, is_row: IsRow) -> tuple[float, int]:
    """The share of the fields that are values, and the usual number of fields in a row."""
    rows = [fields for line in lines if is_row(fields := split(line, delimiter))]
    if not (filled := [field for row in rows for field in _filled(row)]):
        return 0.0, 0
    # A preamble of keys and values may have more lines than a short table.
    widths = Counter(len(row) for row in rows if len(row) != 2 or _is_value(row[0]))
    widths = widths or Counter(map(len, rows))
    width = max(widths, key=lambda each: (widths[each], each))
    share = sum(map(_is_value, filled)) / len(filled)
    return share * len(rows) * min(width, 2) * (0.9 if delimiter == SPACE else 1.0), width


def sniff(file: File, lines: Sequence[str], headers: Sequence[Sequence[str]] = ()) -> Dialect:
    """Where the format gives the names, `headers` has them for each width that it allows."""
    content = [(index, line) for index, line in enumerate(lines) if not is_filler(line)]
    content = content[: _LONGEST_PREAMBLE + _ROWS_TO_JUDGE]
    judged = [line for _, line in content[-_ROWS_TO_JUDGE:]]
    for is_row in (_is_row, _is_wordy_row):
        fitness = {each: _fitness(judged, each, is_row) for each in _DELIMITERS}
        delimiter = max(fitness, key=fitness.__getitem__)
        if width := fitness[delimiter][1]:
            break
    else:
        cause = "no rows of numbers were found. Give a log, or a table of its samples."
        raise NoRowsError(f"{file.name}: {cause}")
    if width > MAX_COLUMNS:
        raise file.refuse(f"it has over {MAX_COLUMNS} columns, the limit. Put each time in a row.")
    parted = [(index, split(line, delimiter)) for index, line in content]
    rows = (pair for pair in parted if len(pair[1]) == width and is_row(pair[1]))
    some = _below_header(list(itertools.islice(rows, _ROWS_TO_JUDGE)), parted, is_row)
    numbered = some[0][1] == list(map(str, range(width))) and some[0][0] == 0
    if numbered and len(some) > 1 and any("." in field for field in some[1][1]):
        return sniff(file, ["", *lines[1:]])  # pandas numbers the columns that have no names.
    # A title may hold a number or a date, but a row of numbers of another width is a broken row.
    above = itertools.takewhile(lambda pair: pair[0] < some[0][0], parted)
    broken = (i for i, fields in above if len(fields) > 2 and all(map(_is_value, fields)))
    first = next(broken, some[0][0])
    sample = list(zip(*(fields for _, fields in some), strict=True))
    if given := next((names for names in headers if len(names) == width), None):
        header = _Header(list(given), {}, False)
    else:
        header = _header(file, lines[:first], delimiter, sample)
    others = [line for number, line in enumerate(lines[:first], 1) if number != header.line]
    preamble = [_plainly(line[:4000], delimiter) for line in others if line.strip()]
    decimal = _decimal_mark(file, sample, first)
    return Dialect(
        delimiter, decimal, header.names, first, sample, preamble, header.labels, header.spanned
    )


Rows = list[tuple[int, list[str]]]  # Each with the index of its line.


def _below_header(rows: Rows, parted: Rows, is_row: IsRow) -> Rows:
    """A line of numbers, such as the IDs of markers, is no row if the names come after it."""
    numeric = [i for i, field in enumerate(rows[-1][1]) if _is_value(field)]
    for count, (index, fields) in enumerate(rows[:8]):
        if all(_is_value(fields[i]) or fields[i].lower() in MISSING for i in numeric):
            between = (f for i, f in parted if count and rows[count - 1][0] < i < index)
            return rows[count:] if any(not is_row(each) for each in between) else rows
    return rows


def _plainly(line: str, delimiter: str) -> str:
    fields = [line.strip()] if delimiter == SPACE else split(line, delimiter)
    numbers = (
        re.sub(r"^([+-]?\d+),(?=\d+([eE][+-]?\d+)?( ?Hz)?$)", r"\1.", each) for each in fields
    )
    return ",".join(numbers).rstrip(",")


def _decimal_mark(file: File, sample: Sequence[Sequence[str]], first: int) -> str | None:
    numbers = [
        field
        for column in sample
        for field in column
        if len(field) < 99 and NUMBER.fullmatch(field)
    ]
    marks = Counter(re.sub(r"[^.,]", "", number)[-1:] for number in numbers)
    if marks[","] <= marks["."]:
        return "." if marks["."] else None
    if all(GROUPED.fullmatch(number) for number in numbers if "," in number):
        example = next(number for number in numbers if "," in number)
        raise file.refuse(
            f"the comma in '{example}' could mark decimals or thousands. Save it with decimal "
            "points and no separators of thousands.",
            first + 1,
        )
    return ","


class _Header(NamedTuple):
    names: list[str]
    labels: dict[str, str]
    spanned: bool
    line: int = 0  # Its number, or 0 if there is none.


def _header_fields(line: str, delimiter: str, sample: Sequence[Sequence[str]]) -> list[str]:
    line = line.lstrip("#% \ufeff").removeprefix("//")
    ways = [split(line, delimiter)]
    if delimiter in (SPACE, "\t"):  # Names may hold spaces, or be listed with commas.
        ways += [
            re.findall(r"[^\s(\[]+(?: ?[(\[][^)\]]*[)\]])?", line),
            re.split(r"\s{2,}|\t", line.strip()),
        ]
        ways.append(split(line, ","))
    forms = [dates.parts_of(column[0]).keys() & {"year", "hour"} for column in sample[:8]]
    for at, pair in enumerate(itertools.pairwise(forms)):
        if delimiter == SPACE and pair == ({"year"}, {"hour"}):  # One name is over both.
            ways += [[*fields[:at], "date", *fields[at:]] for fields in ways]
    return next((fields for fields in ways if len(fields) == len(sample)), ways[0])


def _header(
    file: File, above: Sequence[str], delimiter: str, sample: Sequence[Sequence[str]]
) -> _Header:
    """The names in the nearest line above the rows that has them, with units from a line below."""
    width, below, further = len(sample), [""] * len(sample), [""] * len(sample)
    used = max(index for index, column in enumerate(sample, 1) if any(column))
    lines = [(number, line) for number, line in enumerate(above, 1) if re.search(r"\w|°", line)]
    for number, line in reversed(lines[-20:]):
        fields = _header_fields(line, delimiter, sample)
        while fields and not fields[-1]:
            fields.pop()
        if is_filler(line) and usual_names(fields[:width]) == width:
            del fields[width:]  # A comment may go on after the names.
        known = usual_names(fields[:MAX_COLUMNS])
        fits = used <= len(fields) <= width
        if known < 2 and (fits or delimiter != SPACE) and (units := _units_in(fields, width)):
            below, further = (units, further) if fits else (below, units)
        elif fits and (known >= 2 or not is_filler(line) or _are_names(fields)):
            names = _distinct(_with_units(fields, below) + [""] * (width - len(fields)))
            if number > 1 and delimiter != SPACE and not any(below + further):
                # Its units may be above it instead.
                upper = _header_fields(above[number - 2], delimiter, sample)
                further = (len(upper) >= used and _units_in(upper, width)) or further
            spans = _spans(above[: number - 1], delimiter, names)
            labels = [
                f"{span} {name.strip()}".strip() for span, name in zip(spans, names, strict=True)
            ]
            labels = _with_units(labels, further)
            fuller = {
                name: label for name, label in zip(names, labels, strict=True) if label != name
            }
            return _Header(names, fuller, any(spans), number)
        elif known >= 3 and not (is_filler(line) and 2 * known < len(fields)):
            commas = " If commas mark decimals too, save it with semicolons." * (delimiter == ",")
            raise file.refuse(
                f"the header has {len(fields)} columns, and the rows have {width}. Make them "
                f"match.{commas}",
                number,
            )
    return _Header([str(number) for number in range(1, width + 1)], {}, False)


def _units_in(fields: Sequence[str], width: int) -> list[str]:
    """One for each column, if they are a row of units."""
    units = [re.sub(r"^[(\[](.*)[)\]]$", r"\1", field).strip() for field in fields]
    known = sum(is_usual(unit) or is_arbitrary(unit) for unit in units)
    if any(units[width:]) or 2 * known <= sum(unit[:1].isalpha() for unit in units):
        return []
    return [unit * (unit not in ("-", "1")) for unit in units] + [""] * width


def _are_names(fields: Sequence[str]) -> bool:
    """Whether a comment's words are mostly the names of quantities."""
    return 2 * sum(bool(meaning(field)) for field in fields) > max(len(fields), 4)


def _with_units(names: Sequence[str], units: Sequence[str]) -> list[str]:
    return [
        f"{name} ({unit})" if unit and name[-1:] not in ")]" else name
        for name, unit in zip(names, units, strict=False)
    ]


def _latest(before: str, cell: str) -> str:
    return cell or before


def _spans(above: Sequence[str], delimiter: str, names: Sequence[str]) -> list[str]:
    """What the lines above a header add to bare axes and repeated names: whose they are."""
    counts = Counter(name.strip() for name in names)
    wanting = [counts[name.strip()] > 1 or bool(_AXIS.fullmatch(name)) for name in names]
    spans = [""] * len(names)
    for line in reversed(above[-6:]) if delimiter != SPACE and any(wanting) else ():
        cells = split(line, delimiter)
        is_over_all = max(counts.values()) > 1 and len(cells) == len(names) and all(cells[1:])
        if not any(cells) or any(cells[len(names) :]) or (cells[0] and not is_over_all):
            break
        if next(filter(None, cells)).lower() in ("id", "parent", "type"):
            continue
        cells = list(itertools.accumulate(cells + [""] * len(names), _latest))
        spans = [
            f"{c} {span}".strip() * w for c, span, w in zip(cells, spans, wanting, strict=False)
        ]
    return spans


def _distinct(names: Sequence[str]) -> list[str]:
    seen: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name if name and name != "1" else f"column {number}"
        while name in seen:
            name += " "  # Still the same name to the matcher, which will ask which is meant.
        seen[name] = None
    return list(seen)
