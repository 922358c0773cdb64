"""The page of a pointing path."""

import numpy as np
import plotly.graph_objects as go

from polhode.jit.elementwise import Array
from polhode.passes.result import Pass
from polhode.pointing.mount import Plan
from polhode.pointing.path import Path
from polhode.pointing.survey import Survey, survey
from polhode.pointing.tracking import Tracking
from polhode.pointing.wording import plan_facts, target_facts
from polhode.report.page import Page, Plot, Section
from polhode.report.plots import over_time, sky

_WIDEST_STEP = np.radians(3.0)
_UNSEEN = 1e-3  # Of a plot's height.


def pass_page(title: str, found: Pass) -> Page:
    return _page(title, found.path, found.plan, found.time, found._survey)


def plan_page(title: str, plan: Plan) -> Page:
    return _page(title, plan._path, plan, plan.time, survey(plan, plan.time[0], plan.time[-1]))


def _page(title: str, followed: Path, plan: Plan | None, rows: Array, surveyed: Survey) -> Page:
    path = plan or followed
    times, peaks = rows if _show_all(rows, path, surveyed) else surveyed.times, surveyed.peak_rates
    facts = {f"Peak {name} rate": f"{np.degrees(rate):.6g} deg/s" for name, rate in peaks.items()}
    plots = [
        Plot("Angles", _unbroken(times, path.angles(times), "deg", period=360)),
        Plot("Rates of the mount", _unbroken(times, path.mount_rates(times), "deg/s")),
    ]
    view = Plot(
        "Sky plot",
        sky(path.direction(times), followed.direction(times) if plan else None),
        wide=True,
    )
    sections = [
        Section(
            "Sky", "The zenith is in the middle, and the rings are of elevation.", plots=[view]
        ),
        Section("Over time", facts=facts, plots=plots),
    ]
    facts, plots = target_facts(followed, rows) | (plan_facts(plan) if plan else {}), []
    if plan:
        error = np.where(plan._is_up, np.degrees(plan.error), np.nan)[:, None]
        plots.append(Plot("Pointing error", over_time(rows, error, ["error"], "deg", least=1e-3)))
        plots.append(Plot("Angles of the mount", _unbroken(rows, plan.mount_angles(rows), "deg")))
    if isinstance(followed, Tracking):
        ranges = ("Range", followed.range, "m"), ("Range rate", followed.range_rate, "m/s")
        plots += [
            Plot(name, over_time(rows, of(rows)[:, None], [name.lower()], unit))
            for name, of, unit in ranges
        ]
    sections[1:1] = [Section("The target", facts=facts, plots=plots)] * bool(plots)
    return Page(title, f"{len(rows):,} rows from {rows[0]:g} to {rows[-1]:g} s.", sections)


def _show_all(rows: Array, path: Path, surveyed: Survey) -> bool:
    """Whether lines through the rows look like the path, on the sky and in its rates."""
    if np.abs(np.diff(path.mount_angles(rows), axis=0)).max() > _WIDEST_STEP:
        return False
    pairs = zip(path.mount_rates(rows).T, path.mount_rates(surveyed.times).T, strict=True)
    return all(
        np.abs(np.interp(surveyed.times, rows, drawn) - true).max() <= _UNSEEN * np.abs(true).max()
        for drawn, true in pairs
    )


def _unbroken(times: Array, radians: Array, unit: str, period: float | None = None) -> go.Figure:
    """Drawn against the samples' numbers first, so that their uneven steps do not show as gaps."""
    numbers = np.arange(len(times), dtype=float)
    figure = over_time(numbers, np.degrees(radians), ("azimuth", "elevation"), unit, period=period)
    return figure.for_each_trace(lambda line: line.update(x=times[line.x.astype(int)]))
