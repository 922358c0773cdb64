"""The figures of a study that the terminal and the page show."""

from typing import Any

import numpy as np

from polhode.errors import counted
from polhode.studies.landing import FAILURE_COLUMNS, ellipse, landing_columns
from polhode.studies.plan import OUTCOMES
from polhode.studies.result import Study
from polhode.studies.statistics import share_by_chance

PERCENTS = (1, 5, 50, 95, 99)

_ENOUGH_FAILURES = 10  # To rank the parameters by.
_MOST_LISTED, _MOST_RANKED = 1000, 4


def _exceeded(study: Study) -> dict[str, int]:
    """For each limit, how many of the runs that exceeded any are outside it."""
    limits, counts = study._folder.about.get("limits", {}), {}
    if not study.outcomes["exceeded"]:
        return {}
    exceeded = study._outcome_codes == OUTCOMES.index("exceeded")
    for name in (name for name in limits if name in study.columns):
        (least, most), values = np.array(limits[name], float), study[name][exceeded]
        counts[name] = int(((values < least) | (values > most) | np.isnan(values)).sum())
    return {name: count for name, count in counts.items() if count}


def digest(study: Study) -> dict[str, Any]:
    failed, percentiles = study.failed_runs, {}
    for name in study._measures:
        count, found = study._spread(name, PERCENTS)
        percentiles[name] = {"runs": count, **{str(p): each._asdict() for p, each in found.items()}}
    ranked = ["failed"] * (_ENOUGH_FAILURES <= len(failed) <= study.runs - _ENOUGH_FAILURES)
    own = [name for name in study._measures if name in study._folder.about.get("metrics", ())]
    ranked += own[:_MOST_RANKED] + ["tracking_rmse"] * ("tracking_rmse" in study._measures)
    ranked += landing_columns(study)
    ranked += ["pz"] * (len(ranked) == 2)
    with np.errstate(all="ignore"):
        return {
            "runs": study.runs,
            "seed": study.seed,
            "precision": study.precision,
            "outcomes": study.outcomes,
            "inaccurate": int(study["inaccurate"].sum()) if "inaccurate" in study else None,
            "exceeded": _exceeded(study),
            "failure_probability": study.failure_probability()._asdict(),
            "failed_runs": failed[:_MOST_LISTED],
            "percentiles": percentiles,
            "lands": landing_columns(study) != ("px", "py"),
            "landing": ellipse(study, landing_columns(study)),
            "failure_landing": ellipse(study, FAILURE_COLUMNS),
            "influence": {name: study.influence(name) for name in ranked if study.parameters},
            "influence_by_chance": share_by_chance(
                len(next(iter(study._bins.values()), ())), len(study.parameters)
            ),
        }


def causes(figures: dict[str, Any], most: int) -> dict[str, dict[str, float]]:
    """For each column, the greatest of the shares that chance would not give."""
    floor = figures["influence_by_chance"]
    return {
        name: dict([pair for pair in shares.items() if pair[1] > floor][:most])
        for name, shares in figures["influence"].items()
    }


def facts_of(figures: dict[str, Any]) -> dict[str, str]:
    chance, failed = figures["failure_probability"], figures["failed_runs"]
    facts = {
        "Outcomes": ", ".join(
            f"{count:,} {name}" for name, count in figures["outcomes"].items() if count
        ),
        "Failure": "{:.3g}%, with 95% confidence from {:.3g}% to {:.3g}%".format(
            *(100.0 * each for each in chance.values())
        ),
    }
    if over := figures["exceeded"]:
        facts["Exceeded"] = ", ".join(
            f"{k} in {counted(count, 'run')}" for k, count in over.items()
        )
    if count := figures["inaccurate"]:
        facts["Inaccurate"] = f"the step is too long for {counted(count, 'run')}. Shorten it"
    if len(failed):
        more = ", and more in the table's outcome column" * (len(failed) > 12)
        facts["Failed runs"] = ", ".join(map(str, failed[:12])) + more
    ending = "Landing" if figures["lands"] else "End position"
    for title, key in ((ending, "landing"), ("If parachutes fail", "failure_landing")):
        if landing := figures[key]:
            place = landing["latitude_longitude"]
            facts[title] = (
                "around ({:.4g}, {:.4g}) m, ".format(*landing["center"])
                + ("" if place is None else "at {:.5f}°, {:.5f}°, ".format(*place))
                + "{:.1%} within half-axes of {} and {} m".format(
                    landing["inside"], *(f"{float(f'{x:.3g}'):g}" for x in landing["half_axes"])
                )
            )
            if lacking := landing["left_out"]:
                facts[title] += f", leaving out {counted(lacking, 'run')} that did not land"
    return facts
