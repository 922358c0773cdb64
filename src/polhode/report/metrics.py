"""The section for the last values of a scenario's metrics."""

from itertools import islice

from polhode.logs.spread import Spread
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Section

_MOST_LISTED = 200


def metrics(log: Trajectory) -> Section | None:
    found = log.metrics
    facts = {name: str(Spread.of(last)) for name, last in islice(found.items(), _MOST_LISTED)}
    if unlisted := len(found) - len(facts):
        facts["…"] = f"{unlisted:,} more"
    text = "At the end." if log.runs is None else "At the end: the mean ± one standard deviation."
    return Section("Metrics", text, facts) if facts else None
