"""polhode compare"""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polhode.cli.options import Columns, From, Rate, Report, Select
from polhode.cli.terminal import Json, check_page, print_json, require_distinct
from polhode.errors import InputError

if TYPE_CHECKING:
    from polhode.comparison.result import Comparison

_SHOWN = ("rmse", "mean", "median", "max")


def compare(
    estimates: Annotated[
        list[str], typer.Argument(metavar="[NAME=]ESTIMATE...", help="One log or more.")
    ],
    truth: Annotated[str, typer.Argument(metavar="TRUTH")],
    align: Annotated[str, typer.Option(help="none, yaw, rigid or similarity.")] = "none",
    max_difference: Annotated[
        float, typer.Option(help="The most seconds between the stamps of a pair of rows.")
    ] = 0.01,
    delta: Annotated[
        str, typer.Option(help="Relative errors are over so many pairs, or 100m, or 1s.")
    ] = "1",
    all_pairs: Annotated[
        bool, typer.Option("--all-pairs", help="Start a segment of --delta at every pair.")
    ] = False,
    pairs_from_truth: Annotated[
        bool, typer.Option("--pairs-from-truth", help="Measure a --delta in metres on the truth.")
    ] = False,
    lengths: Annotated[
        str | None, typer.Option(metavar="M,M,...", help="For the drift.  [default: KITTI's]")
    ] = None,
    time_offset: Annotated[
        float, typer.Option(help="Seconds to add to the estimate's stamps.")
    ] = 0.0,
    vertical: Annotated[
        str | None,
        typer.Option(metavar="AXIS", help="The truth's axis that points up, such as -y."),
    ] = None,
    outputs: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", help="Write the table as .md, .tex, .csv or .parquet."),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(help="The table's: ate, rpe, drift, and each with _rotation, as in ate,rpe."),
    ] = None,
    statistic: Annotated[
        str, typer.Option(help="The table's: rmse, mean, median, std, min or max.")
    ] = "rmse",
    digits: Annotated[int, typer.Option(help="Of a typical number in the table.")] = 3,
    figures: Annotated[
        list[str] | None,
        typer.Option(
            "--figure",
            metavar="[KIND=]FILE",
            help="Write a .pdf, .svg or .png of the paths, or of ate, rpe or drift.",
        ),
    ] = None,
    report: Report = None,
    select: Select = None,
    columns: Columns = None,
    source: From = None,
    rate: Rate = None,
    truth_select: Select = None,
    truth_columns: Columns = None,
    truth_from: Annotated[str | None, typer.Option(metavar="CONVENTION")] = None,
    truth_rate: Rate = None,
    json: Json = False,
) -> None:
    """Measure estimates against their truth, and explain attitudes that disagree.

    For several sequences, put {sequence} in each path, as in orb/{sequence}.txt gt/{sequence}.txt.
    --select, --columns, --from and --rate are for ESTIMATE, and their --truth- forms for TRUTH.
    """
    from polhode import units
    from polhode.cli.settings import quantity
    from polhode.comparison import comparing, result, table
    from polhode.comparison.figures import check_destination
    from polhode.comparison.sequences import LogFile, is_several, names_of, paths_of

    named, drawn = [*map(_split, estimates)], [*map(_split, figures or ())]
    files = [*(outputs or ()), *(Path(path) for _, path in drawn), *filter(None, [report])]
    for given in (*(path for _, path in named), truth):
        for path in paths_of(given):
            require_distinct(path, *files)
    for output in outputs or ():
        table.check_destination(output)
    for kind, path in drawn:
        check_destination(Path(path), kind or "paths")
    if report:
        check_page(report)
    ours = {"select": select, "columns": columns, "convention": source, "rate": rate}
    true = {"select": truth_select, "columns": truth_columns, "convention": truth_from}
    logs = [LogFile(path, ours) for _, path in named]
    names = [given or found for (given, _), found in zip(named, names_of(logs), strict=True)]
    if len(set(names)) < len(names):
        raise InputError("Two estimates have one name. Give each its own, as NAME=FILE.")
    how: dict[str, Any] = {"align": align, "max_difference": max_difference, "delta": delta}
    how |= {"time_offset": time_offset, "vertical": vertical, "all_pairs": all_pairs}
    how |= {"pairs_from_truth": pairs_from_truth}
    if lengths is not None:
        how["lengths"] = [quantity("--lengths", each, units.LENGTH) for each in lengths.split(",")]
    true_log = LogFile(truth, true | {"rate": truth_rate}, "truth-")

    one: Any = None
    found: Any
    if len(logs) == 1 and not (is_several(logs[0]) or is_several(true_log)):
        one = comparing.compare(logs[0], true_log, **how)
        found = table.ComparisonTable(names, {"": {names[0]: one}})
    else:
        found = comparing.compare(dict(zip(names, logs, strict=True)), true_log, **how)
    grid = found._grid(metrics, statistic, digits)
    for kind, path in drawn:
        found.figure(path, kind or "paths")
    for output in outputs or ():
        found.write(output, metrics, statistic, digits)
    if report:
        against = "" if is_several(true_log) else f" against {Path(truth).name}"
        shown = [named[0][0] or Path(named[0][1]).name] if one else names
        (one or found).report(report, title=", ".join(shown) + against)
    if json:
        every = ({"estimate": k[0], "sequence": k[1], **_summary(found[k])} for k in found)
        said = _summary(one) if one else {"comparisons": [*every]}
        print_json({**said, "report": report and str(report), "files": [*map(str, files)]})
        return
    if one:
        _print(one)
    else:
        print(f"{found._headline()}\n\n{grid.text()}")
        for key in (key for key in found if found[key].diagnosis):
            cause = found[key].diagnosis.cause
            print(f"\n{result.label_of(*key)}: the attitude disagrees: {cause}.")
    if files:
        print(f"Wrote {', '.join(map(str, files))}")


def _split(given: str) -> tuple[str, str]:
    """NAME=FILE, unless a file or a folder has that in its own name."""
    name, _, path = given.partition("=")
    is_whole = (
        not path or "/" in name or os.path.exists(given) or os.path.isdir(Path(given).parts[0])
    )
    return ("", given) if is_whole else (name.strip(), path)


def _summary(found: "Comparison") -> dict[str, Any]:
    alignment, cause = found.alignment, found.diagnosis
    moved: dict[str, Any] = {"kind": alignment.kind, "wxyz": alignment.rotation.as_wxyz()}
    moved |= {"translation": alignment.translation, "scale": alignment.scale}
    about = {"pairs": len(found.truth), "alignment": moved, "diagnosis": cause and vars(cause)}
    about |= {"vertical": found.vertical, "origin": found.truth.origin, "notes": found.notes}
    return about | found.statistics() | {"drift": found.drift and asdict(found.drift)}


def _print(found: "Comparison") -> None:
    alignment = found.alignment
    scale = f", scale {alignment.scale:.6g}" * (alignment.scale != 1.0)
    print(f"{len(found.truth):,} pairs of rows. Alignment: {alignment.kind}{scale}")
    if found.vertical != "+z":
        print(f"The vertical is {found.vertical}.")
    for title, errors in found.statistics().items():
        heading = f"{title.capitalize()} error" + f" per {found.delta}" * (title == "relative")
        print(f"\n{heading:<26}" + "".join(f"{k:>12}" for k in _SHOWN))
        for name, figures in errors.items():
            row = "".join(f"{figures[k]:>12.5g}" for k in _SHOWN)
            print("  {:<24}".format("{} ({})".format(*name.split("_"))) + row)
    for name, fact in found._drift_facts().items():
        print(f"\n{name}: {fact}")
    if cause := found.diagnosis:
        print(f"\nThe estimate's attitude disagrees: {cause.cause}.")
        print(
            f"The best such fit leaves {cause.remaining_deg:.3g}° RMS. Nothing above is repaired."
        )
