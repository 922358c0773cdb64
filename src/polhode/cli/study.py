"""`polhode simulate --summary`, and what it says."""

import math
from pathlib import Path
from typing import Any

from polhode.cli.terminal import print_json
from polhode.logs.legend import with_unit
from polhode.studies.digest import PERCENTS, causes, facts_of
from polhode.studies.result import Study

_MOST_RANKED = 5


def present(
    name: str, study: Study, report: Path | None, map_file: Path | None, json: bool
) -> None:
    figures = study._digest
    if map_file:
        study.map(map_file)
    if report:
        study.report(report, title=Path(name).name)
    if json:
        print_json(
            {
                "scenario": name,
                **figures,
                "summary": str(study.folder),
                "report": report and str(report),
                "map": map_file and str(map_file),
            }
        )
        return
    print(
        f"{name}: {study.runs:,} runs in {study.folder}"
        + ", in float32" * (study.precision == "float32")
    )
    facts = facts_of(figures)
    for title, fact in facts.items():
        print(f"{title + ':':<{max(11, *map(len, facts)) + 2}}{fact}")
    width = max(26, *(len(key + unit) + 3 for key, unit in study._measures.items()))
    print(
        f"\n{'Percentile, ± 95% confidence':<{width + 2}}"
        + "".join(f"{f'{p}%':>18}" for p in PERCENTS)
    )
    is_unbounded = False
    for key, unit in study._measures.items():
        found = figures["percentiles"][key]
        lacking = f"  (of {found['runs']:,} runs)" * (found["runs"] < study.runs)
        row = "".join(f" {_with_error(found[str(p)]):>17}" for p in PERCENTS)
        print(f"  {with_unit(key, unit):<{width}}{row}{lacking}")
        is_unbounded |= "?" in row
    if is_unbounded:
        print("  ± ?: there are too few runs to bound that percentile.")
    for key, shares in causes(figures, _MOST_RANKED).items():
        print(f"\nShare of the variance of {key}:")
        for parameter, share in shares.items():
            print(f"  {share:>6.1%}  {parameter}")
        if not shares:
            print("  No parameter explains more than chance would. More runs may show one.")
    written = ", ".join(str(each) for each in (report, map_file) if each)
    print("\nFly any run in full with --replay RUN." + f" Wrote {written}" * bool(written))


def _with_error(found: dict[str, Any]) -> str:
    if (estimate := found["estimate"]) != estimate:
        return "none"
    error = max(found["high"] - estimate, estimate - found["low"])
    size = "?" if math.isinf(error) else f"{float(f'{error:.1g}'):g}"
    return f"{estimate + 0.0:.4g} ± {size}"
