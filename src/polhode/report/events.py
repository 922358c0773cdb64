"""The sections for a flight over the Earth, and for its events."""

import numpy as np

from polhode.logs.trajectory import Trajectory
from polhode.report.page import Plot, Section
from polhode.report.plots import mark, over_time
from polhode.report.runs import of_featured


def _times(log: Trajectory) -> dict[str, np.ndarray]:
    """For each run, from the columns that a simulation writes."""
    named = {
        key[: -len("_time")]: each for key, each in log.extras.items() if key.endswith("_time")
    }
    if not (log.scenario or {}).get("events"):
        return {}
    own = ("model_", "control_")
    return {key: np.ravel(each[..., -1]) for key, each in named.items() if not key.startswith(own)}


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
    for name in _times(log):
        when = of_featured(log, log.extras[f"{name}_time"])[-1:]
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
