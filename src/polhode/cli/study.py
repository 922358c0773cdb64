"""`polhode simulate --summary`, and what it says."""

from pathlib import Path
from typing import Any

from polhode.cli.terminal import print_json
from polhode.studies.digest import PERCENTS, digest, facts_of
from polhode.studies.result import Study

_MOST_RANKED = 5


def present(name: str, study: Study, report: Path | None, json: bool) -> None:
    figures = digest(study)
    if report:
        from polhode.report.study import study_page

        study_page(Path(name).name, study, figures).write(report)
    if json:
        print_json(
            {
                "scenario": name,
                **figures,
                "summary": str(study.folder),
                "report": report and str(report),
            }
        )
        return
    print(
        f"{name}: {study.runs:,} runs in {study.folder}"
        + ", in float32" * (study.precision == "float32")
    )
    for title, fact in facts_of(figures).items():
        print(f"{title + ':':<13}{fact}")
    print(f"\n{'Percentile, ± 95% confidence':<28}" + "".join(f"{f'{p}%':>18}" for p in PERCENTS))
    for key, unit in study._measures.items():
        found = figures["percentiles"][key]
        lacking = f"  (of {found['runs']:,} runs)" * (found["runs"] < study.runs)
        print(
            f"  {f'{key} ({unit})':<26}"
            + "".join(f" {_with_error(found[str(p)]):>17}" for p in PERCENTS)
            + lacking
        )
    for key, shares in figures["influence"].items():
        print(f"\nShare of the variance of {key}:")
        for parameter, share in list(shares.items())[:_MOST_RANKED]:
            print(f"  {share:>6.1%}  {parameter}")
    print("\nFly any run in full with --replay RUN." + f" Wrote {report}" * bool(report))


def _with_error(found: dict[str, Any]) -> str:
    if (estimate := found["estimate"]) != estimate:
        return "none"
    return f"{estimate + 0.0:.4g} ± {max(found['high'] - estimate, estimate - found['low']):.1g}"
