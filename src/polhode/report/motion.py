"""The sections that any trajectory has: its path, its attitude and its rates."""

from typing import Any

import numpy as np

from polhode.logs.legend import WANTED_POSITION
from polhode.logs.timing import gaps
from polhode.logs.trajectory import Trajectory
from polhode.report.decimation import kept_rows
from polhode.report.page import Plot, Section
from polhode.report.plots import (
    ALARM,
    AXIS_COLOURS,
    FAINT,
    INK,
    WANTED,
    curves,
    dashed,
    in_space,
    over_time,
    point,
)
from polhode.report.runs import featured, featured_attitude, of_featured, plot_of_runs, rows_flown
from polhode.report.signals import is_aircraft, table_of

_WORLD = ("east", "north", "up")
_OTHER_PATHS, _POINTS_A_PATH, _TRIADS = 50, 200, 16


def world_axes(log: Trajectory) -> tuple[str, ...]:
    return _WORLD if log.world == "ENU" else ("x", "y", "z")


def path(log: Trajectory) -> Section | None:
    names = world_axes(log)
    plots = [
        plot_of_runs(log, title, table, names, unit)
        for title, table, unit in (
            ("Position", log.position, "m"),
            ("Velocity", log.velocity, "m/s"),
        )
        if table is not None
    ]
    wanted = None if log.position is None else table_of(log, WANTED_POSITION, 3)
    if wanted is not None:
        wanted = of_featured(log, wanted)
        dashed(plots[0].figure, log.time, wanted, "reference")
    if (
        log.position is not None
        and np.isfinite(of_featured(log, log.position)[rows_flown(log)]).all(axis=1).any()
    ):
        title = "Path" if log.attitude is None else "Path and body axes"
        traces = _path_traces(log, "path" if wanted is None else "flown")
        if wanted is not None:
            title = "Flown and reference path"
            # Wide dashes leave the flown line in sight where the two coincide.
            line = curves([wanted[kept_rows(wanted)]], "reference", WANTED, 7)
            traces.insert(1, line.update(line_dash="dash"))
        plots.insert(0, Plot(title, in_space(traces, [f"{n} (m)" for n in names]), wide=True))
    return (
        Section("Path", "Drag to turn the view, and scroll to zoom.", plots=plots)
        if plots
        else None
    )


def _path_traces(log: Trajectory, label: str) -> list[Any]:
    position = of_featured(log, log.position)
    drawn = np.flatnonzero(np.isfinite(position[rows_flown(log)]).all(axis=1))
    rows = kept_rows(position)
    pieces = np.split(position[rows], np.unique(log.time[rows].searchsorted(gaps(log.time)[:, 1])))
    traces = [curves(pieces, label, INK, 4), point(position[drawn[0]], "start")]
    if log.crashed.get(featured(log), np.inf) <= log.time[-1]:
        traces.append(point(position[drawn[-1]], "crash", ALARM, 6))
    if log.runs is not None and log.runs > 1:
        rows = np.unique(np.linspace(0, len(log.time) - 1, _POINTS_A_PATH).astype(int))
        others = log.position[:_OTHER_PATHS, rows]
        others = others[np.isfinite(others).all(axis=(1, 2))]
        if len(others):
            traces.append(curves(others, f"{len(others)} of the runs", FAINT, 1.5))
    if log.attitude is None:
        return traces
    rows = drawn[np.unique(np.linspace(0, len(drawn) - 1, _TRIADS).astype(int))]
    extent = np.ptp(position[drawn], axis=0).max()
    length = 0.07 * (extent if extent > 1e-3 else 1.0)
    for name, axis, colour in zip("xyz", np.eye(3), AXIS_COLOURS, strict=True):
        tips = position[rows] + featured_attitude(log)[rows].rotate(length * axis)
        traces.append(curves(np.stack([position[rows], tips], axis=1), f"body {name}", colour, 5))
    return traces


def attitude(log: Trajectory) -> Section | None:
    if log.attitude is None or is_aircraft(log):  # Whose own section has its angles and rates.
        return None
    rotation = featured_attitude(log)
    angles = rotation.as_euler("ZYX", degrees=True)[:, ::-1]
    plots = [
        Plot(
            "Euler angles", over_time(log.time, angles, ("roll", "pitch", "yaw"), "deg", period=360)
        ),
        Plot("Quaternion", over_time(log.time, rotation.as_wxyz(), "wxyz", "")),
    ]
    text = (
        "Body to world. The angles turn about z, then the new y, then the new x, so yaw runs "
        f"anticlockwise from {'east' if log.world == 'ENU' else 'the x axis of ' + log.world}."
    )
    return Section("Attitude", text, plots=plots)


def rates(log: Trajectory) -> Section | None:
    if log.angular_velocity is None or is_aircraft(log):
        return None
    plot = plot_of_runs(log, "Angular velocity", log.angular_velocity, ("x", "y", "z"), "rad/s")
    return Section("Rates", "In body axes, as a gyro reads them.", plots=[plot])
