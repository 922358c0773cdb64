"""What `compare` finds of one estimate."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polhode.comparison.alignment import Alignment
from polhode.comparison.diagnosis import Diagnosis
from polhode.comparison.drift import KITTI_LENGTHS, Drift, drift_of
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Trajectory
from polhode.result import Result

STATISTICS = ("rmse", "mean", "median", "std", "min", "max")


def _statistics(errors: Array) -> dict[str, float]:
    rmse = np.sqrt(errors @ errors / len(errors))
    figures = rmse, errors.mean(), np.median(errors), errors.std(), errors.min(), errors.max()
    return dict(zip(STATISTICS, map(float, figures), strict=True))


def _by_error(errors: dict[str, Array]) -> dict[str, dict[str, float]]:
    return {
        f"{name}_{'m' if name == 'position' else 'deg'}": _statistics(
            e if name == "position" else np.degrees(e)
        )
        for name, e in errors.items()
        if len(e)
    }


def label_of(estimate: str, sequence: str) -> str:
    """A comparison's name in messages. Either part may be empty."""
    return " on ".join(filter(None, (estimate, sequence)))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """The errors at each pair of rows, by name: "position" in metres, and "angle", "heading" and
    "inclination" in radians. One is absent if either log lacks what it needs.

    Attributes:
        estimate: Its paired rows, in the truth's frame and after the alignment.
        truth: Its paired rows.
        absolute: The error of each pair. That of position is the ATE, or evo's APE.
        relative: The error in the motion over each segment of `delta`: the RPE.
        diagnosis: Why the attitudes disagree, or None if nothing is amiss. It is never applied.
        vertical: The world axis that heading is about, such as "+z".
        notes: The warnings about frames and the alignment, which put the errors in doubt.
        delta: The size of a segment, such as "100 m".
        segments: (k, 2): the first and the last pair of each.
    """

    estimate: Trajectory
    truth: Trajectory
    alignment: Alignment
    absolute: dict[str, Array]
    relative: dict[str, Array]
    diagnosis: Diagnosis | None
    vertical: str = "+z"
    notes: tuple[str, ...] = ()
    delta: str = ""
    segments: np.ndarray | None = None
    _lengths: tuple[float, ...] = KITTI_LENGTHS

    def statistics(self) -> dict[str, dict[str, dict[str, float]]]:
        """RMSE, mean, median, std, min and max of each error, with angles in degrees."""
        return {"absolute": _by_error(self.absolute), "relative": _by_error(self.relative)}

    @cached_property
    def drift(self) -> Drift | None:
        """KITTI's figure. None without whole poses, or on a path shorter than all `lengths`."""
        return drift_of(self.estimate, self.truth, self._lengths)

    def figure(self, path: str | os.PathLike[str], kind: str = "paths") -> None:
        """Write a figure for a paper, as `ComparisonTable.figure` does."""
        from polhode.comparison.figures import write_figure

        write_figure({"": {"estimate": self}}, ["estimate"], path, kind)

    def _headline(self) -> str:
        return f"{len(self.truth)} pairs, alignment {self.alignment.kind}"

    def _error_facts(self, title: str) -> dict[str, str]:
        return {
            "{} ({})".format(*name.split("_")).capitalize(): ", ".join(
                f"{k} {v:.4g}" for k, v in figures.items()
            )
            for name, figures in _by_error(getattr(self, title)).items()
        }

    def _drift_facts(self) -> dict[str, str]:
        if not (drift := self.drift):
            return {}
        figures = (
            f"{drift.translation_percent:.4g}% and {drift.rotation_deg_per_100m:.4g} deg/100 m"
        )
        lengths = f"{min(drift.by_length):g} to {max(drift.by_length):g} m"
        return {"Drift": f"{figures}, over {drift.segments:,} segments of {lengths}"}

    def _warning_facts(self) -> dict[str, str]:
        return {f"Warning {number}": note for number, note in enumerate(self.notes, 1)}

    def _facts(self) -> dict[str, str]:
        facts = {
            f"{title.capitalize()} {name.lower()}": said
            for title in ("absolute", "relative")
            for name, said in self._error_facts(title).items()
        }
        facts |= self._drift_facts()
        facts |= {"The attitudes disagree": self.diagnosis.cause} if self.diagnosis else {}
        return facts | self._warning_facts()
