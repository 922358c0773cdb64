"""What `point` gives."""

import os
import pathlib
from typing import Any

import numpy as np
import pyarrow as pa

from polhode.formats import writers
from polhode.formats.fers.writer import write_pointing
from polhode.formats.platforms import Pointing
from polhode.jit.elementwise import Array
from polhode.pointing.mount import Plan
from polhode.pointing.path import Path
from polhode.pointing.survey import survey
from polhode.pointing.tracking import Tracking
from polhode.pointing.wording import plan_facts, target_facts
from polhode.result import Result, Tabular

_COLUMNS = ("t", "azimuth_deg", "elevation_deg", "east", "north", "up", "qw", "qx", "qy", "qz")
_OF_A_PLAN = (
    *("mount_azimuth_deg", "mount_elevation_deg"),
    *("target_azimuth_deg", "target_elevation_deg", "error_deg"),
)


class Pass(Result, Tabular):
    """Where an antenna points over a stretch of time.

    Attributes:
        platform: The name of what points.
        time: (n,), in seconds.
        duration: From the first of those to the last.
        path: What it is asked to follow, with `angles(times)` and the other methods of a path.
        plan: What its mount does, or None if it has no limits.
        peak_rates: In rad/s, of "azimuth", "elevation" and the "total", also between the samples.
    """

    def __init__(self, found: Pointing, plan: Plan | None, time: Array) -> None:
        self.platform, self.time, self.path, self.plan = found.name, time, found.path, plan
        self.duration, self._write_back = found.duration, found.write_back
        self._target = found.target
        self._survey = survey(plan or found.path, time[0], time[-1])
        self.peak_rates = self._survey.peak_rates

    def _headline(self) -> str:
        return f"{self.platform}, {len(self.time):,} rows over {self.duration:g} s"

    def _facts(self) -> dict[str, str]:
        peaks = (f"{axis} {np.degrees(peak):.6g} deg/s" for axis, peak in self.peak_rates.items())
        facts = {"Peak rates": ", ".join(peaks)} | target_facts(self.path, self.time)
        return facts | (plan_facts(self.plan) if self.plan else {})

    def to_arrow(self) -> pa.Table:
        """The boresight's angles, direction and attitude, with any range and pointing error."""
        return pa.table(self._columns())

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the table as `.csv` or `.parquet`, or the motion as a FERS scenario, `.fersxml`."""
        if not check_destination(path := pathlib.Path(path)):
            writers.table_writer_for(path)(self._columns())
            return
        with writers.output(path) as file:
            if self._write_back:
                self._write_back(file, path=self.plan or self.path, time=self.time)
            else:
                motion = self.plan or self.path, self.time, self.path
                write_pointing(file, self.platform, *motion, self._target)

    def _columns(self) -> dict[str, Any]:
        followed, plan, times = self.path, self.plan, self.time

        def degrees(path: Path) -> Any:
            azimuth, elevation = np.degrees(path.angles(times)).T
            return azimuth % 360.0, elevation

        path = plan or followed
        parts = (path.direction(times), path.attitude(times).as_wxyz())
        numbers = [times, *degrees(path), *(column for part in parts for column in part.T)]
        table = dict(zip(_COLUMNS, numbers, strict=True))
        if isinstance(followed, Tracking):
            table |= {"range": followed.range(times), "range_rate": followed.range_rate(times)}
        if plan:
            axes = np.degrees(plan.mount_angles(times)).T
            table |= zip(
                _OF_A_PLAN, (*axes, *degrees(followed), np.degrees(plan.error)), strict=True
            )
        return table


def check_destination(path: pathlib.Path) -> bool:
    """Whether it is for FERS."""
    if is_fers := writers.format_by_suffix(path) == "fers":
        writers.format_for(path, None)
    else:
        writers.table_writer_for(path)
    return is_fers
