"""The section for the last values of a scenario's metrics."""

from collections.abc import Callable
from itertools import islice

from polhode.logs.legend import METRICS, with_unit
from polhode.logs.spread import Spread
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Section
from polhode.report.signals import is_rocket, legend_of, plotted

_MOST_LISTED = 200


def facts_of(log: Trajectory, title: Callable[[str], str] = str) -> dict[str, str]:
    found, units = log.metrics, legend_of(log).metric_units
    facts = {
        with_unit(title(name), units.get(name)): str(Spread.of(last))
        for name, last in islice(found.items(), _MOST_LISTED)
    }
    if unlisted := len(found) - len(facts):
        facts["…"] = f"{unlisted:,} more"
    return facts


def metrics(log: Trajectory) -> Section | None:
    if is_rocket(log):  # Its own section lists them.
        return None
    facts = facts_of(log)
    text = "At the end." if log.runs is None else "At the end: the mean ± one standard deviation."
    return Section(METRICS, text, facts, plotted(log, METRICS).plots) if facts else None
