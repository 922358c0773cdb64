"""The sections for a rocket's flight."""

import numpy as np

from polhode.logs.legend import AIRFLOW, MOTORS, STABILITY
from polhode.logs.trajectory import Trajectory
from polhode.report.metrics import facts_of
from polhode.report.page import Section
from polhode.report.runs import plot_of_runs
from polhode.report.signals import is_rocket, plotted

_TITLES = {
    "rail_exit_speed": "Speed off the rail",
    "apogee_height": "Apogee above the site",
    "descent_rate": "Descent rate at landing",
    "landing_speed": "Speed at landing, with the drift",
    "drift": "Landing's distance from the rail",
    "min_static_margin": "Least static margin",
    "max_static_margin": "Greatest static margin",
    "max_mach": "Top Mach number",
    "max_dynamic_pressure": "Top dynamic pressure",
}


def _title(name: str) -> str:
    if name.endswith("_opening_speed"):
        return f"Airspeed as {name.removesuffix('_opening_speed')} opens"
    return _TITLES.get(name, name)


def _ascent(log: Trajectory) -> Trajectory:
    """The rows up to the last apogee, which are a small part of a flight under parachutes."""
    times = log._numeric("apogee_time")
    if times is None or not np.isfinite(last := times[..., -1]).all():
        return log
    return log[: 1 + log.time.searchsorted(last.max())]


def rocket(log: Trajectory) -> list[Section]:
    if not is_rocket(log):
        return []
    facts, plots = facts_of(log, _title), []
    if log.position is not None and log.velocity is not None:
        speed = np.linalg.norm(log.velocity, axis=-1, keepdims=True)
        plots.append(plot_of_runs(log, "Height", log.position[..., 2:], ["height"], "m"))
        plots.append(plot_of_runs(log, "Speed", speed, ["speed"], "m/s"))
    text = "The margins, the Mach number and the dynamic pressure are those of the ascent."
    text += "" if log.runs is None else " Each is the mean ± one standard deviation."
    ascent = _ascent(log)
    sections = (plotted(ascent, name) for name in (STABILITY, AIRFLOW, MOTORS))
    of_ascent = [Section(each.title, "Up to the apogee.", plots=each.plots) for each in sections]
    return [
        Section("Range safety", text, facts, plots),
        *(each for each in of_ascent if each.plots),
    ]
