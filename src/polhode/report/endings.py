"""The alerts for runs that ended early."""

from collections.abc import Mapping

import numpy as np

from polhode.logs.trajectory import Trajectory
from polhode.report.page import Section

_MOST_LISTED = 20


def diverged(log: Trajectory) -> Section | None:
    if not log.diverged:
        return None
    facts = {f"Run {run}": f"at {t:g} s" for run, t in _listed(log.diverged)}
    return _alert(log, "diverged", log.diverged, "Shorten the step.", facts)


def crashed(log: Trajectory) -> Section | None:
    if not log.crashed:
        return None
    facts = {f"Run {run}": f"at {t:g} s{_impact(log, run, t)}" for run, t in _listed(log.crashed)}
    text = (
        "A crash is a touch-down past ground.crash_speed or ground.crash_tilt. "
        "Later rows hold the state at impact."
    )
    return _alert(log, "crashed", log.crashed, text, facts)


def _listed(times: Mapping[int, float]) -> list[tuple[int, float]]:
    return list(times.items())[:_MOST_LISTED]


def _alert(
    log: Trajectory, how: str, times: Mapping[int, float], text: str, facts: dict[str, str]
) -> Section:
    if unlisted := len(times) - len(facts):
        facts = facts | {"And": f"{unlisted:,} more"}
    count = f"{len(times):,} of {log.runs or 1:,} {how}."
    return Section(how.capitalize(), f"{count} {text}", facts, alert=True)


def _impact(log: Trajectory, run: int, time: float) -> str:
    """Its speed and tilt, if the log reaches that far."""
    known = log.velocity is not None and log.attitude is not None
    if not known or log.time[-1] < time or not 0 <= run < (log.runs or 1):
        return ""
    last = -1 if log.runs is None else (run, -1)
    east, north, up = log.attitude[last].rotate(np.array([0.0, 0.0, 1.0]))
    tilt = np.degrees(np.arctan2(np.hypot(east, north), up))
    return f", at {np.linalg.norm(log.velocity[last]):.3g} m/s and tilted by {tilt:.0f}°"
