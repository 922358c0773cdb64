"""A table of numbers whose columns are found by their names: a curve, a profile or a short log."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from polhode import units
from polhode.errors import InputError
from polhode.formats.stored import File
from polhode.jit.elementwise import Array

_UNITS = (
    r"m|km|ft|feet|met(?:er|re)s|gpm|s|secs?|seconds|ms|n|lbf?|kgf|kn|k|c|f|deg_?[cfk]|°[cf]|[hk]?pa|"
    r"mb(?:ar)?|m/s|m_s|mps|km/?h|kph|mph|kts?|knots?|deg(?:rees?)?|rad"
)
_DATUM = re.compile(r"(?:[\s_-]+|(?<=[(\[]))(?:agl|a?msl|asl)(?![a-z])")
_LABEL = re.compile(rf"(.*?)(?:\s*[(\[](.*?)[)\]].*|[\s_/]+({_UNITS}))?")


def lines_of(file: File) -> Iterator[tuple[int, str]]:
    """Every scenario imports this module, and only one that names a file should wait for Arrow."""
    from polhode.formats import delimited

    return delimited.lines_of(file)


class LabelledColumn(NamedTuple):
    label: str  # As it is written.
    values: Array  # NaN where one is missing.
    fault: str = ""  # Why it cannot be used.

    def _parts(self) -> tuple[str | None, ...]:
        label = " ".join(normalize("NFKC", self.label[:200]).strip("#% ").lower().split())
        match = _LABEL.fullmatch(_DATUM.sub("", label))
        assert match is not None
        return match.groups()

    @property
    def name(self) -> str:
        """In lower case, with a space between words and without its unit."""
        return " ".join(re.findall(r"[^\W_]+", self._parts()[0] or ""))

    @property
    def unit(self) -> str:
        return (self._parts()[1] or self._parts()[2] or "").strip()


class LabelledColumns:
    def __init__(self, file: File, columns: Sequence[LabelledColumn], lines_above: int = 0) -> None:
        self.file, self.columns, self._lines_above = file, columns, lines_above

    @staticmethod
    def read(file: File, is_whole: bool = True) -> "LabelledColumns":
        """Columns of text are numbered by their distinct entries, and have a `fault`."""
        from polhode.formats import delimited
        from polhode.formats.numbers import first_text, floats, is_numeric

        parsed, columns = delimited.parse(file, is_whole=is_whole), []
        for name, column in zip(parsed.dialect.names, parsed.table.columns, strict=True):
            label = parsed.dialect.labels.get(name, name)
            if is_numeric(column):
                columns.append(LabelledColumn(label, floats(column), parsed.faults.get(name, "")))
            else:
                kinds = column.combine_chunks().dictionary_encode().indices.to_pylist()
                fault = f"'{first_text(column)[:20]}' in '{name}' is no number. Write plain numbers"
                columns.append(LabelledColumn(label, np.array(kinds, float), fault))
        filled = [each for each in columns if each.fault or not np.isnan(each.values).all()]
        return LabelledColumns(file, filled, parsed.dialect.first_row)

    @property
    def labels(self) -> str:
        return ", ".join(f"'{each.label[:40]}'" for each in self.columns[:20])

    def matching(self, pattern: str) -> list[LabelledColumn]:
        return [each for each in self.columns if re.fullmatch(pattern, each.name)]

    def find(self, *patterns: str) -> LabelledColumn | None:
        """The first column whose name fits the first pattern that any fits."""
        found = next((each for pattern in patterns for each in self.matching(pattern)), None)
        return found and self.sound(found)

    def sound(self, column: LabelledColumn) -> LabelledColumn:
        if column.fault:
            raise InputError(f"{self.file.name}, {column.fault}.")
        if len(rows := np.flatnonzero(np.isinf(column.values))):
            raise self.refuse(f"'{column.label}' is infinite. Correct it.", rows[0])
        return column

    def pair(self, first: Sequence[str], second: Sequence[str], what: str) -> list[LabelledColumn]:
        """Two columns by their names, or in their order if the table has no others."""
        found = [self.find(*first), self.find(*second)]
        if len(self.columns) == 2 and not all(found):
            is_swapped = found[0] is self.columns[1] or found[1] is self.columns[0]
            return [self.sound(each) for each in self.columns[:: -1 if is_swapped else 1]]
        if not all(found):
            raise self.refuse(f"its columns are {self.labels}. Give two, of {what}.")
        return [each for each in found if each]

    def whole_rows(self, *columns: LabelledColumn) -> Array:
        """The numbers of the rows that are not empty in these. One that is partly so is refused."""
        missing = np.isnan([each.values for each in columns])
        for row in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))[:1]:
            raise self.refuse("a number is missing. Add it, or remove the line.", row)
        rows: Array = np.flatnonzero(~missing[0])  # type: ignore[assignment]
        return rows

    def in_si(
        self, column: LabelledColumn, dimension: units.Dimension, sizes: Mapping[str, float] = {}
    ) -> Array:
        """`sizes` are those of further spellings of units."""
        unit = column.unit
        try:
            size = sizes.get(unit) or (units.header_scale(unit, dimension) if unit else 1.0)
        except ValueError as error:
            raise self.refuse(f"in the column '{column.label}', {error} Correct it.") from None
        return column.values * size

    def line_of(self, row: int) -> int | None:
        from polhode.formats.dialect import is_filler

        lines = islice(lines_of(self.file), self._lines_above, None)
        rows = (number for number, line in lines if not is_filler(line.rstrip("\n")))
        return next(islice(rows, int(row), None), None)

    def refuse(self, message: str, row: int | None = None) -> InputError:
        return self.file.refuse(message, None if row is None else self.line_of(row))
