"""The sections for a flight over the Earth, and for its events."""

import numpy as np

from polhode.logs.trajectory import Trajectory
from polhode.report.page import Plot, Section
from polhode.report.plots import mark, over_time
from polhode.report.runs import featured, of_featured
from polhode.report.signals import legend_of

_MOST_EVENTS = 200


def _times(log: Trajectory) -> dict[str, np.ndarray]:
    """For each run."""
    columns = {name: log._numeric(f"{name}_time") for name in legend_of(log).events[:_MOST_EVENTS]}
    return {name: np.ravel(each[..., -1]) for name, each in columns.items() if each is not None}


def events(log: Trajectory) -> Section | None:
    facts = {}
    for name, times in _times(log).items():
        occurred = times[np.isfinite(times)]
        if len(occurred) and len(times) > 1:
            facts[name] = (
                f"in {len(occurred):,} of {len(times):,} runs, from {occurred.min():.6g} to "
                f"{occurred.max():.6g} s"
            )
        else:
            facts[name] = f"at {occurred[0]:.10g} s" if len(occurred) else "did not occur"
    return Section("Events", facts=facts) if facts else None


def over_the_earth(log: Trajectory) -> Section | None:
    if log.geodetic is None or log.scenario is None:
        return None
    places = of_featured(log, log.geodetic)
    altitude = over_time(log.time, places[:, 2:], ["altitude"], "m")
    for name, times in _times(log).items():
        when = times[[featured(log)]]
        when = when[np.isfinite(when)]
        mark(altitude, when, np.interp(when, log.time, places[:, 2]), name)
    plots = [
        Plot("Altitude", altitude, wide=True),
        Plot("Latitude", over_time(log.time, places[:, :1], ["latitude"], "deg", least=1e-9)),
        Plot(
            "Longitude",
            over_time(log.time, places[:, 1:2], ["longitude"], "deg", period=360, least=1e-9),
        ),
    ]
    return Section(
        "Over the Earth", "The path above is in the axes of the launch site.", plots=plots
    )
