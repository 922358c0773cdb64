"""Sets a table of numbers as plain text, Markdown, LaTeX or HTML. Its labels stay text."""

import html
import itertools
import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polhode.jit.elementwise import Array

_MISSING = "–"
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", _MISSING: "--"}
_LATEX |= {each: "\\" + each for each in "&%$#_{}"} | {each: f"{{{each}}}" for each in "[]*"}


class Cell(NamedTuple):
    text: str
    is_best: bool = False


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _in_latex(text: str) -> str:
    return _one_line(text).translate(str.maketrans(_LATEX))


def _in_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _one_line(text))


def cells(numbers: Array, digits: int) -> list[list[Cell]]:
    """Of (rows, rivals), with the decimals that give a typical one its digits.

    The least of a row is the best, and so is any that reads the same.
    """
    sizes = numbers[numbers > 0.0]
    decimals = max(0, digits - 1 - math.floor(math.log10(np.median(sizes)))) if len(sizes) else 0
    form = f".{decimals}f" if decimals < digits + 4 else f".{digits - 1}e"
    found = []
    for row in numbers:
        best = format(np.nanmin(row), form) if np.isfinite(row).sum() > 1 else None
        texts = [format(each, form) if math.isfinite(each) else _MISSING for each in row]
        found.append([Cell(text, text == best) for text in texts])
    return found


@dataclass(frozen=True)
class Grid:
    corner: str
    columns: list[tuple[str, str]]  # Each one's group, and its name within that, if any.
    rows: list[tuple[str, list[Cell]]]
    has_total: bool  # Whether the last row sums up the others.

    def _header(self) -> list[str]:
        return [self.corner, *(", ".join(filter(None, each)) for each in self.columns)]

    def _groups(self) -> list[tuple[str, int]]:
        """Each with its number of columns. Empty if the columns have no names of their own."""
        runs = itertools.groupby(group for group, name in self.columns if name)
        return [(group, len(list(each))) for group, each in runs]

    def _below_groups(self) -> list[str]:
        return [self.corner, *(name or group for group, name in self.columns)]

    def text(self) -> str:
        lines = [self._below_groups(), *([k, *(x.text for x in row)] for k, row in self.rows)]
        lines = [[*map(_one_line, line)] for line in lines]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        above, at = " " * widths[0], 1
        for group, count in self._groups():
            room = sum(widths[at : at + count]) + 2 * count - 2
            widths[at] += max(0, len(group) - room)
            above, at = f"{above}  {group:>{room}}", at + count
        set_out = (
            "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
            for first, *rest in lines
        )
        return "\n".join([*[above] * (at > 1), *set_out])

    def markdown(self) -> str:
        lines = [[*map(_in_markdown, self._header())], [":--", *["--:"] * len(self.columns)]]
        for name, row in self.rows:
            numbers = (f"**{x.text}**" if x.is_best else x.text for x in row)
            lines.append([_in_markdown(name), *numbers])
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        """A `tabular` with the rules of the package booktabs."""

        def line(entries: list[str]) -> str:
            return " & ".join(entries) + r" \\"

        lines = [rf"\begin{{tabular}}{{l{'r' * len(self.columns)}}}", r"\toprule"]
        if groups := self._groups():
            spans = (rf"\multicolumn{{{n}}}{{c}}{{{_in_latex(group)}}}" for group, n in groups)
            ends = itertools.pairwise(itertools.accumulate((n for _, n in groups), initial=1))
            rules = " ".join(rf"\cmidrule(lr){{{start + 1}-{end}}}" for start, end in ends)
            lines += [line(["", *spans]), rules]
        lines += [line([*map(_in_latex, self._below_groups())]), r"\midrule"]
        for name, row in self.rows:
            numbers = (rf"\textbf{{{x.text}}}" if x.is_best else _in_latex(x.text) for x in row)
            lines.append(line([_in_latex(name), *numbers]))
        lines[-1:-1] = [r"\midrule"] * self.has_total
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def html(self) -> str:
        def heads(names: list[str]) -> str:
            return "".join(f"<th>{html.escape(each)}</th>" for each in names)

        spans = "".join(f'<th colspan="{n}">{html.escape(x)}</th>' for x, n in self._groups())
        lines = [*[f"<th></th>{spans}"] * bool(spans), heads(self._below_groups())]
        for name, row in self.rows:
            numbers = (
                f"<td><b>{x.text}</b></td>" if x.is_best else f"<td>{x.text}</td>" for x in row
            )
            lines.append(heads([name]) + "".join(numbers))
        rows = "".join(f"<tr>{each}</tr>" for each in lines)
        return f'<table class="numbers tex2jax_ignore mathjax_ignore">{rows}</table>'
