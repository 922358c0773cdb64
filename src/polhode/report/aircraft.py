"""The sections for an aircraft's flight, in the aerospace convention and in degrees."""

from collections.abc import Sequence

import numpy as np

from polhode.logs.legend import AIR, AUTOPILOT, CONTROLS, FLIGHT_PATH, WANTED_POSITION
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Plot, Section
from polhode.report.plots import dashed, over_time
from polhode.report.runs import of_featured, plot_of_runs
from polhode.report.signals import is_aircraft, legend_of, table_of

_DEGREES = {"rad": "deg", "rad/s": "deg/s"}
_PLOTS = {
    FLIGHT_PATH: {
        "Roll and pitch": ("roll", "pitch"),
        "Climb rate": ("climb_rate",),
        "Body rates": ("roll_rate", "pitch_rate", "yaw_rate"),
    },
    AIR: {
        "Speed": ("airspeed", "equivalent_airspeed", "ground_speed"),
        "Angles of the flow": ("angle_of_attack", "sideslip"),
        "Load factor": ("load_factor",),
        "Mach number": ("mach",),
    },
}


def _plots(log: Trajectory, plots: dict[str, Sequence[str]]) -> list[Plot]:
    units, found = {k: x.unit for x in legend_of(log).signals for k in x.columns}, []
    for title, columns in plots.items():
        if names := [name for name in columns if log._numeric(name) is not None]:
            table, unit = (
                np.stack([log.extras[name] for name in names], -1),
                units.get(names[0], ""),
            )
            table = np.degrees(table) if unit in _DEGREES else table
            labels = [name.replace("_", " ") for name in names]
            found.append(plot_of_runs(log, title, table, labels, _DEGREES.get(unit, unit)))
    return found


def _wanted(log: Trajectory, plot: Plot, title: str, scale: float = 1.0) -> None:
    if (wanted := table_of(log, (AUTOPILOT, title))) is not None:
        dashed(plot.figure, log.time, scale * of_featured(log, wanted), "reference")


def _height(log: Trajectory) -> Plot:
    if log.geodetic is not None:
        _wanted(
            log,
            plot := plot_of_runs(log, "Altitude", log.geodetic[..., 2:], ["altitude"], "m"),
            "Wanted altitude",
        )
        return plot
    plot = plot_of_runs(log, "Height above the site", log.position[..., 2:], ["height"], "m")
    if (wanted := table_of(log, WANTED_POSITION, 3)) is not None:
        dashed(plot.figure, log.time, of_featured(log, wanted)[:, 2:], "reference")
    return plot


def _bearings(log: Trajectory) -> list[Plot]:
    """Unwrapped, so that a flight to the north does not leap across the plot."""
    if not (names := [name for name in ("heading", "course") if log._numeric(name) is not None]):
        return []
    angles = np.degrees(np.stack([of_featured(log, log.extras[name]) for name in names], -1))
    first = np.unwrap((angles[:, :1] + 90.0) % 360.0 - 90.0, period=360.0, axis=0)
    angles = first + (angles - first + 180.0) % 360.0 - 180.0
    return [Plot("Heading and course", over_time(log.time, angles, names, "deg", least=1e-6))]


def _controls(log: Trajectory) -> dict[str, Sequence[str]]:
    signals = [each for each in legend_of(log).signals if each.section == CONTROLS]
    shown = [each for each in signals if not each.title.endswith(" command")]
    kinds = {"Surfaces": "rad", "Throttle": "", "Thrust": "N"}
    return {
        k: [name for x in shown if x.unit == unit for name in x.columns]
        for k, unit in kinds.items()
    }


def aircraft(log: Trajectory) -> list[Section]:
    if not is_aircraft(log):
        return []
    path, air = (_plots(log, dict(_PLOTS[each])) for each in (FLIGHT_PATH, AIR))
    for plot in (each for each in air if each.title == "Speed"):
        _wanted(log, plot, "Wanted airspeed")
    height = [] if log.position is None else [_height(log)]
    text = "Right wing down, nose up, and clockwise from north are positive."
    sections = [
        Section(FLIGHT_PATH, text, plots=[*height, *_bearings(log), *path]),
        Section(AIR, plots=air),
        Section(
            CONTROLS, "Where they are, after any lag and limit.", plots=_plots(log, _controls(log))
        ),
    ]
    return [each for each in sections if each.plots]
