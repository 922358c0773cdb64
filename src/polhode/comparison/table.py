"""What `compare` finds of several estimates or sequences."""

import math
import numbers
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polhode.comparison.result import STATISTICS, Comparison, label_of
from polhode.comparison.typesetting import Grid, cells
from polhode.errors import InputError, choice, choices, counted, suggestion
from polhode.formats import writers
from polhode.formats.atomic import check_writable, replacing
from polhode.result import Result, Tabular

# Each one's heading, its unit, and where a `Comparison` has it.
_METRICS = {
    "ate": ("ATE", "m", "absolute", "position_m"),
    "ate_rotation": ("ATE", "deg", "absolute", "angle_deg"),
    "rpe": ("RPE", "m", "relative", "position_m"),
    "rpe_rotation": ("RPE", "deg", "relative", "angle_deg"),
    "drift": ("Drift", "%", "drift", "translation_percent"),
    "drift_rotation": ("Drift", "deg/100 m", "drift", "rotation_deg_per_100m"),
}
_TYPESET = {".md": Grid.markdown, ".tex": Grid.latex}

Metrics = str | Sequence[str] | None


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (*_TYPESET, ".csv", ".parquet"):
        raise InputError(f"{path}: end a table's name in .md, .tex, .csv or .parquet.")
    check_writable(path)


def _figures(found: Comparison) -> dict[str, Any]:
    """By metric: its statistics, or a drift's one number for them all."""
    errors, figures = found.statistics(), dict[str, Any]()
    for metric, (_, _, part, key) in _METRICS.items():
        if part == "drift" and found.drift:
            figures[metric] = dict.fromkeys(STATISTICS, getattr(found.drift, key))
        elif key in errors.get(part, ()):
            figures[metric] = errors[part][key]
    return figures


class ComparisonTable(Result, Tabular):
    """A `Comparison` for each estimate on each sequence: `table["ORB", "00"]`.

    With one sequence, `table["ORB"]` will do.

    Attributes:
        estimates: Their names.
        sequences: Theirs. A lone truth is the sequence "".
    """

    def __init__(self, estimates: Sequence[str], found: dict[str, dict[str, Comparison]]) -> None:
        self.estimates, self.sequences, self._found = tuple(estimates), tuple(found), found

    def __getitem__(self, key: str | tuple[str, str]) -> Comparison:
        if not isinstance(key, tuple) and len(self.sequences) > 1:
            raise KeyError(f"Name the sequence too: table[{key!r}, {self.sequences[0]!r}].")
        estimate, sequence = key if isinstance(key, tuple) else (key, self.sequences[0])
        if sequence not in self._found:
            raise KeyError(f"There is no {sequence!r}. {suggestion(str(sequence), self._found)}")
        if estimate not in (row := self._found[sequence]):
            raise KeyError(f"There is no {estimate!r} there. {suggestion(str(estimate), row)}")
        return row[estimate]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """The estimate and the sequence of each comparison."""
        return ((name, sequence) for sequence, row in self._found.items() for name in row)

    @cached_property
    def _numbers(self) -> dict[tuple[str, str], dict[str, Any]]:
        return {key: _figures(self[key]) for key in self}

    def to_arrow(self) -> pa.Table:
        """A row for each comparison, with every statistic of every metric, unrounded."""
        columns: dict[str, Any] = {
            "estimate": [k[0] for k in self],
            "sequence": [k[1] for k in self],
        }
        columns["pairs"] = [len(self[key].truth) for key in self]
        columns["scale"] = [self[key].alignment.scale for key in self]
        for metric, (heading, _, part, key) in _METRICS.items():
            each = [figures.get(metric) for figures in self._numbers.values()]
            for statistic in ("mean",) if part == "drift" else STATISTICS:
                name = f"{heading.lower()}_{key}" + f"_{statistic}" * (part != "drift")
                columns[name] = pa.array([x and x[statistic] for x in each], pa.float64())
        return pa.table(columns)

    def to_markdown(self, metrics: Metrics = None, statistic: str = "rmse", digits: int = 3) -> str:
        """A row for each sequence and one for their mean, with the best of each row in bold.

        With one sequence there is a row for each estimate.

        Args:
            metrics: Any of "ate", "ate_rotation", "rpe", "rpe_rotation", "drift" and
                "drift_rotation". By default the ATE, the RPE and, if every path has it, the drift.
            statistic: Of the ATE and the RPE: "rmse", "mean", "median", "std", "min" or "max".
            digits: The significant digits of a typical number. A metric's all have its decimals.
        """
        return self._grid(metrics, statistic, digits).markdown()

    def to_latex(self, metrics: Metrics = None, statistic: str = "rmse", digits: int = 3) -> str:
        """The same as a `tabular`, which needs the package booktabs."""
        return self._grid(metrics, statistic, digits).latex()

    def write(
        self,
        path: str | os.PathLike[str],
        metrics: Metrics = None,
        statistic: str = "rmse",
        digits: int = 3,
    ) -> None:
        """Write the table as `.md` or `.tex`, or all of `to_arrow` as `.csv` or `.parquet`."""
        check_destination(path := Path(path))
        if (typeset := _TYPESET.get(path.suffix.lower())) is None:
            table = self.to_arrow()
            writers.table_writer_for(path)(
                dict(zip(table.column_names, table.columns, strict=True))
            )
            return
        text = typeset(self._grid(metrics, statistic, digits))
        with replacing(path) as file:
            file.write(text.encode(errors="replace"))

    def figure(self, path: str | os.PathLike[str], kind: str = "paths") -> None:
        """Write a figure for a paper as `.pdf`, `.svg` or `.png`, with a panel for each sequence.

        It needs Matplotlib, which is in the extra `figures`.

        Args:
            kind: "paths" from above, the "ate" over time, box plots of the "rpe", or the "drift"
                against the length of a segment.
        """
        from polhode.comparison.figures import write_figure

        write_figure(self._found, self.estimates, path, kind)

    def _usual_metrics(self) -> list[str]:
        some = {metric for figures in self._numbers.values() for metric in figures}
        errors = ["ate", "rpe"] if "ate" in some else ["ate_rotation", "rpe_rotation"]
        is_long = all("drift" in figures for figures in self._numbers.values())
        return [each for each in errors if each in some] + ["drift", "drift_rotation"] * is_long

    def _heading(self, metric: str, statistic: str) -> str:
        heading, unit, part, _ = _METRICS[metric]
        if not any(metric in figures for figures in self._numbers.values()):
            raise InputError(
                f"No comparison has the metric '{metric}'. It needs positions or attitudes that "
                "the logs lack, or a longer path: lower --delta or --lengths."
            )
        words = [heading, *[statistic.replace("rmse", "RMSE")] * (part != "drift")]
        words += [f"per {self[next(iter(self))].delta}"] * (part == "relative")
        return f"{' '.join(words)} ({unit})"

    def _grid(self, metrics: Metrics = None, statistic: str = "rmse", digits: int = 3) -> Grid:
        chosen = choices("The metric", metrics, _METRICS) if metrics else self._usual_metrics()
        statistic = choice("The statistic", statistic, STATISTICS)
        if not (isinstance(digits, numbers.Integral) and 1 <= digits <= 17):
            raise InputError(f"digits is {digits!r}. Give a whole number from 1 to 17.")
        is_lone, blocks = len(self.sequences) == 1, []
        for metric in chosen:
            table = np.full((len(self.sequences), len(self.estimates)), math.nan)
            for (estimate, sequence), figures in self._numbers.items():
                if metric in figures:
                    at = self.sequences.index(sequence), self.estimates.index(estimate)
                    table[at] = figures[metric][statistic]
            blocks.append(cells(table if is_lone else np.r_[table, [table.mean(axis=0)]], digits))
        headings = [self._heading(metric, statistic) for metric in chosen]
        if is_lone:
            rows = [(k, [each[0][at] for each in blocks]) for at, k in enumerate(self.estimates)]
            return Grid("Estimate", [(each, "") for each in headings], rows, False)
        names = self.estimates if len(self.estimates) > 1 else ("",)
        labels = enumerate((*self.sequences, "Mean"))
        rows = [(label, [cell for each in blocks for cell in each[at]]) for at, label in labels]
        return Grid("Sequence", [(each, name) for each in headings for name in names], rows, True)

    def _headline(self) -> str:
        sizes = counted(len(self.estimates), "estimate"), counted(len(self.sequences), "sequence")
        return "{} on {}, alignment {}".format(*sizes, self[next(iter(self))].alignment.kind)

    def _facts(self) -> dict[str, str]:
        """What puts its numbers in doubt."""
        doubts = {}
        for key in self:
            cause = self[key].diagnosis
            disagree = [f"The attitudes disagree: {cause.cause}."] if cause else []
            doubts[label_of(*key)] = " ".join([*self[key].notes, *disagree])
        return {name: said for name, said in doubts.items() if said}

    def __str__(self) -> str:
        return "\n\n".join([self._grid().text(), super().__str__()])

    def _repr_html_(self) -> str:
        return self._grid().html() + super()._repr_html_()
