"""The page of a study."""

import math
from typing import Any

import numpy as np

from polhode.report.distributions import add_failures, ellipse, histogram
from polhode.report.page import Page, Plot, Section
from polhode.report.plots import bars, over_time
from polhode.report.scenario import scenario_section
from polhode.studies.digest import causes, facts_of
from polhode.studies.envelopes import Envelope
from polhode.studies.landing import FAILURE_COLUMNS, landing_columns, rim
from polhode.studies.result import Study

_ENVELOPES = {
    "px": ("East", "m"), "py": ("North", "m"), "pz": ("Up", "m"), "vz": ("Climb", "m/s"),
    "tilt": ("Tilt", "rad"), "tracking_error": ("Tracking error", "m"),
}  # fmt: skip
_MOST_POINTS, _MOST_RANKED = 4000, 10


def _envelopes(study: Study) -> Section:
    plots, end = [], study["t"].max()
    for name, (title, unit) in _ENVELOPES.items():
        is_meant = name != "tracking_error" or "tracking_rmse" in study._measures
        if is_meant and (each := study.envelopes.get(name)):
            flown = slice(2 + each.time.searchsorted(end))
            each = Envelope(*(column[flown] for column in vars(each).values()))
            low, high = (
                np.clip(each.mean + way * each.std, each.min, each.max) for way in (-1.0, 1.0)
            )
            figure = over_time(
                each.time,
                each.mean[:, None],
                ["mean"],
                unit,
                ensemble=np.stack([low, high])[..., None],
            )
            figure.add_trace(
                over_time(
                    each.time,
                    each.mean[:, None],
                    ["mean"],
                    unit,
                    ensemble=np.stack([each.min, each.max])[..., None],
                ).data[0]
            )
            plots.append(Plot(title, figure))
    text = (
        "The dark band is ±1 standard deviation, and the light one holds every run until it "
        "diverges."
    )
    return Section("Envelopes", text, plots=plots)


def _distributions(study: Study, figures: dict[str, Any]) -> Section:
    facts, plots = {}, []
    for name, unit in study._measures.items():
        found = figures["percentiles"][name]
        if not found["runs"]:
            continue
        three = ", ".join(
            "{estimate:.4g} ({low:.4g} to {high:.4g})".format(**found[p]) for p in ("5", "50", "95")
        )
        facts[name] = f"{three} {unit}".rstrip() + f", of {found['runs']:,} runs" * (
            found["runs"] < study.runs
        )
        low, high = (found[p]["estimate"] for p in ("1", "99"))
        if not math.isclose(low, high, rel_tol=1e-12, abs_tol=1e-12) and name != "t":
            plots.append(Plot(name, histogram(study[name], study["failed"], unit)))
    text = (
        "Percentiles 5, 50 and 95, each with its 95% confidence interval. Counts are on a log "
        "scale."
    )
    return Section("Distributions", text, facts, plots)


def _landing(study: Study, figures: dict[str, Any]) -> Section | None:
    if (landing := figures["landing"]) is None:
        return None
    count = min(study.runs, _MOST_POINTS)

    def points(columns: tuple[str, str]) -> Any:
        return np.stack([study._column(name, count) for name in columns], axis=1)

    figure = ellipse(points(landing_columns(study)), study._column("failed", count), rim(landing))
    if failure := figures["failure_landing"]:
        add_failures(figure, points(FAILURE_COLUMNS), rim(failure))
    text = (
        f"The first {count:,} runs, and the ellipse of all that would hold 95% of a normal spread."
    )
    return Section(
        "Landing" if figures["lands"] else "End position",
        text,
        plots=[Plot("From above", figure, wide=True)],
    )


def _influence(figures: dict[str, Any]) -> Section | None:
    plots = [
        Plot(
            f"On {name}",
            bars({name: shares}, "share of the variance").update_xaxes(tickformat=".1~%"),
        )
        for name, shares in causes(figures, _MOST_RANKED).items()
        if shares
    ]
    text = (
        "The share of the variance that each parameter explains alone. The rest is noise, or "
        "parameters together. A share that chance could give is left out."
    )
    return Section("Influence", text, plots=plots) if plots else None


def study_page(title: str, study: Study) -> Page:
    figures = study._digest
    with np.errstate(all="ignore"):
        sections = [
            Section(
                "Outcome",
                facts=facts_of(figures),
                alert=bool(figures["outcomes"]["diverged"] or figures["inaccurate"]),
            ),
            _landing(study, figures),
            _influence(figures),
            _envelopes(study),
            _distributions(study, figures),
            scenario_section(study.scenario, study.seed),
        ]
    return Page(title, f"A study of {study.runs:,} runs.", [each for each in sections if each])
