"""The figures of a study that the terminal and the page show."""

from typing import Any

import numpy as np

from polhode.errors import counted
from polhode.studies.plan import OUTCOMES
from polhode.studies.result import Study

PERCENTS = (1, 5, 50, 95, 99)

_ENOUGH_FAILURES = 10  # To rank the parameters by.
_MOST_LISTED, _MOST_RANKED = 1000, 4


def landing_columns(study: Study) -> tuple[str, str]:
    """Where the runs hit, if that is watched for, or else where they end."""
    name = study._folder.about.get("impact")
    return (f"{name}_px", f"{name}_py") if name else ("px", "py")


def _landing(study: Study) -> dict[str, Any] | None:
    """The ellipse that would hold 95% of a normal spread, and the share that it does hold."""
    east, north = (study[name] for name in landing_columns(study))
    if (known := np.isfinite(east) & np.isfinite(north)).sum() < 3:
        return None
    if not known.all():
        east, north = east[known], north[known]
    centre = np.array([east.mean(), north.mean()])
    east -= centre[0]
    north -= centre[1]
    covariance = np.array([[east @ east, east @ north], [east @ north, north @ north]]) / (
        len(east) - 1
    )
    if not np.isfinite(covariance).all():
        return None
    variances, axes = np.linalg.eigh(covariance)
    half_axes = np.sqrt(-2.0 * np.log(0.05) * variances.clip(0.0))
    scaled, inside = axes / np.maximum(half_axes, 1e-9), 0
    for start in range(0, len(east), 1 << 16):
        offsets = np.stack([east[start : start + (1 << 16)], north[start : start + (1 << 16)]], 1)
        inside += int((((offsets @ scaled) ** 2).sum(axis=1) <= 1.0).sum())
    return {
        "center": centre,
        "covariance": covariance,
        "half_axes": half_axes[::-1],
        "angle": float(np.arctan2(axes[1, 1], axes[0, 1]) % np.pi),
        "inside": inside / len(east),
    }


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
            "landing": _landing(study),
            "influence": {name: study.influence(name) for name in ranked if study.parameters},
        }


def facts_of(figures: dict[str, Any]) -> dict[str, str]:
    chance, failed, landing = (
        figures["failure_probability"],
        figures["failed_runs"],
        figures["landing"],
    )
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
    if landing:
        facts["Landing"] = "around ({:.4g}, {:.4g}) m, ".format(
            *landing["center"]
        ) + "{:.1%} within half-axes of {:.3g} and {:.3g} m".format(
            landing["inside"], *landing["half_axes"]
        )
    return facts
