"""A finished study, read from its folder a column at a time."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from polhode import memory
from polhode.errors import InputError, suggestion
from polhode.logs.legend import with_unit
from polhode.logs.trajectory import precision_of
from polhode.result import Result, Tabular
from polhode.studies import envelopes, statistics
from polhode.studies.envelopes import Envelope
from polhode.studies.folder import Folder, runs_reached
from polhode.studies.landing import write_map
from polhode.studies.migration import measures_among
from polhode.studies.plan import FAILURES, OUTCOMES
from polhode.studies.statistics import Interval

_MOST_RANKED, _MOST_BINS = 250_000, 1 << 24  # Runs, and runs times parameters.


def read_study(folder: str | os.PathLike[str]) -> "Study":
    """Open the folder of a finished study. Nothing that its scenario names is run."""
    return Study(Folder(Path(folder)))


def _require_between(name: str, given: Any, most: float) -> None:
    if not isinstance(given, int | float | np.number) or not 0.0 < given < most:
        raise InputError(f"{name} must be strictly between 0 and {most:g}, not {given!r}.")


class Study(Result, Tabular):
    """One row for each run. `ph.study` and `ph.read_study` give one.

    `study["peak_tilt"]` is a column as an array. `study["failed"]` has a flag for each run.

    Attributes:
        folder: Where its parts are.
        runs, seed, scenario, precision: What was flown.
        columns: The names in its table.
        parameters: Those of them that were drawn or swept, which are their keys in the scenario.
    """

    def __init__(self, folder: Folder, keeps: Any = None) -> None:
        self._folder, self._keeps, self.folder = folder, keeps, folder.path
        self.runs: int = folder.about["runs"]
        self.seed: int = folder.about["seed"]
        self.scenario: dict[str, Any] = folder.about["scenario"]
        self.precision = precision_of(self.scenario)
        self._parts = folder.parts()
        if lacking := sum(map(len, folder.missing())):
            least = runs_reached(folder.path)
            raise InputError(
                f"{folder.path} lacks {lacking:,} of its {self.runs:,} runs. Run the study "
                f"again, which goes on from there. To end it early, ask for {least:,} runs."
            )
        self.columns: tuple[str, ...] = tuple(folder.read(self._parts[0]).column_names)
        self.parameters = self.columns[1 : self.columns.index("outcome")]
        listed = folder.about.get("measures") or measures_among(self.columns)
        # The columns worth showing, with their units. A study that began earlier may lack some.
        self._measures = {name: str(unit) for name, unit in listed.items() if name in self.columns}

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __contains__(self, name: object) -> bool:
        return name in (*self.columns, "failed")

    def _headline(self) -> str:
        return f"{self.runs:,} runs, {len(self.failed_runs):,} failed"

    def _facts(self) -> dict[str, str]:
        from polhode.studies.digest import facts_of

        facts = facts_of(self._digest)
        for name, unit in self._measures.items():
            found = self._digest["percentiles"][name]
            low, middle, high = (found[str(p)]["estimate"] + 0.0 for p in (5, 50, 95))
            said = f"median {middle:.4g}, and 90% from {low:.4g} to {high:.4g}"
            facts[with_unit(name, unit)] = said if found["runs"] else "none"
        return facts

    @functools.cached_property
    def _digest(self) -> dict[str, Any]:
        from polhode.studies.digest import digest

        return digest(self)

    def to_arrow(self) -> pa.Table:
        """The whole table, in memory."""
        memory.require(
            8 * self.runs * len(self.columns),
            f"The table of {self.folder}",
            "Take one column at a time.",
        )
        return pa.concat_tables(map(self._folder.read, self._parts))

    def map(self, path: str | os.PathLike[str]) -> None:
        """Write the ellipses that hold 50%, 95% and 99% of the landings, as `.kml` or `.geojson`.

        A rocket's has those with parachute failure too.
        """
        write_map(self, Path(path))

    def __getitem__(self, name: str) -> Any:
        return self._column(name, self.runs)

    def _column(self, name: str, count: int) -> Any:
        if name not in self:
            raise InputError(
                f"The study has no column {name!r}. {suggestion(str(name), self.columns)}"
            )
        if name in ("outcome", "failed"):
            codes = self._outcome_codes[:count]
            return (
                np.array(OUTCOMES, object)[codes]
                if name == "outcome"
                else codes >= OUTCOMES.index(FAILURES[0])
            )
        memory.require(
            8 * count, f"A column of {self.folder}", "Read its parts one at a time, with PyArrow."
        )
        column: Any = np.empty(
            count,
            {"run": np.int64, "inaccurate": np.bool_, "massless": np.bool_}.get(name, np.float64),
        )
        for runs in (each for each in self._parts if each.start < count):
            column[runs.start : runs.stop] = self._folder.read(runs, [name])[0].to_numpy()[
                : count - runs.start
            ]
        return column

    @functools.cached_property
    def _outcome_codes(self) -> Any:
        parts = (self._folder.read(runs, ["outcome"])[0] for runs in self._parts)
        return np.concatenate(
            [
                compute.index_in(each, pa.array(OUTCOMES)).to_numpy().astype(np.int8)
                for each in parts
            ]
        )

    @property
    def outcomes(self) -> dict[str, int]:
        """How many completed, were stopped by an event, exceeded a limit, crashed or diverged."""
        return {
            name: int((self._outcome_codes == code).sum()) for code, name in enumerate(OUTCOMES)
        }

    @property
    def failed_runs(self) -> Any:
        """The numbers of those that exceeded a limit, crashed or diverged."""
        return np.flatnonzero(self["failed"])

    def failure_probability(self, confidence: float = 0.95) -> Interval:
        """With its `estimate`, `low` and `high`."""
        _require_between("confidence", confidence, 1.0)
        return statistics.proportion(int(self["failed"].sum()), self.runs, confidence)

    def percentiles(
        self, name: str, percents: Any = (1, 5, 50, 95, 99), confidence: float = 0.95
    ) -> dict[float, Interval]:
        """Of a column, over the runs that have a number in it: a diverged one has not."""
        return self._spread(name, np.atleast_1d(percents).tolist(), confidence)[1]

    def _spread(
        self, name: str, percents: Any, confidence: float = 0.95
    ) -> tuple[int, dict[float, Interval]]:
        _require_between("confidence", confidence, 1.0)
        for percent in percents:
            _require_between("A percent", percent, 100.0)
        (ordered := self._numbers(name, self.runs)).sort()
        ordered = ordered[: ordered.searchsorted(np.nan)]
        return len(ordered), {p: statistics.percentile(ordered, p, confidence) for p in percents}

    def _numbers(self, name: str, count: int) -> Any:
        if name == "outcome":
            raise InputError('The column "outcome" is text. Use "failed", or `outcomes`.')
        return self._column(name, count).astype(np.float64, copy=False)

    @functools.cached_property
    def _bins(self) -> dict[str, Any]:
        count = min(self.runs, _MOST_RANKED, _MOST_BINS // max(len(self.parameters), 1))
        return {name: statistics.binned(self._column(name, count)) for name in self.parameters}

    def influence(self, name: str = "failed") -> dict[str, float]:
        """The share of a column's variance that each parameter explains alone, greatest first.

        What is left is due to noise, and to parameters acting together. It is taken from the first
        250,000 runs.
        """
        values = self._numbers(name, len(next(iter(self._bins.values()), ())))
        if not (known := np.isfinite(values)).any():
            return dict.fromkeys(self.parameters, 0.0)
        shares = {
            key: statistics.share_of_variance(bins[known], values[known])
            for key, bins in self._bins.items()
        }
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))

    @functools.cached_property
    def envelopes(self) -> dict[str, Envelope]:
        """Of `px` to `vz`, `tilt` and `tracking_error`: `time`, `min`, `max`, `mean`, `std`."""
        with np.errstate(all="ignore"):
            sums = functools.reduce(envelopes.merged, map(self._folder.envelopes, self._parts))
            time, names = np.array(self._folder.about["times"]), envelopes.NAMES[: sums.shape[-1]]
            return {name: envelopes.of_one(time, sums, index) for index, name in enumerate(names)}
