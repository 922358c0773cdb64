"""polhode compare"""

from pathlib import Path
from typing import Annotated, Any

import typer

from polhode.cli.options import Columns, From, Rate, Select
from polhode.cli.terminal import Json, check_page, print_json, require_distinct


def compare(
    estimate: Annotated[Path, typer.Argument(metavar="ESTIMATE")],
    truth: Annotated[Path, typer.Argument(metavar="TRUTH")],
    align: Annotated[str, typer.Option(help="none, yaw, rigid or similarity.")] = "none",
    max_difference: Annotated[
        float, typer.Option(help="The most seconds between the stamps of a pair of rows.")
    ] = 0.01,
    delta: Annotated[int, typer.Option(help="Relative errors are over this many pairs.")] = 1,
    time_offset: Annotated[
        float, typer.Option(help="Seconds to add to the estimate's stamps.")
    ] = 0.0,
    vertical: Annotated[
        str | None,
        typer.Option(metavar="AXIS", help="The truth's axis that points up, such as -y."),
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page of plots.")] = None,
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
    """Measure an estimate against its truth, and explain attitudes that disagree.

    --select, --columns, --from and --rate are for ESTIMATE, and their --truth- forms for TRUTH.
    """
    from polhode.comparison import comparing
    from polhode.formats.reader import reading

    if report:
        check_page(report)
        for path in (estimate, truth):
            require_distinct(path, report)
    logs: list[Any] = []
    for path, flags, chosen, named, given, hertz in (
        (estimate, "", select, columns, source, rate),
        (truth, "truth-", truth_select, truth_columns, truth_from, truth_rate),
    ):
        with reading(
            path, flags, select=chosen, columns=named, convention=given, rate=hertz
        ) as reader:
            logs.append(reader.read("trajectory", last=True, repeats=True))
    result = comparing.compare(
        *logs,
        align=align,
        max_difference=max_difference,
        delta=delta,
        time_offset=time_offset,
        vertical=vertical,
    )
    if report:
        from polhode.report.comparison import comparison_page

        comparison_page(estimate.name, truth.name, result).write(report)
    alignment, found, statistics = result.alignment, result.diagnosis, result.statistics()
    if json:
        moved = {
            "kind": alignment.kind,
            "wxyz": alignment.rotation.as_wxyz(),
            "translation": alignment.translation,
            "scale": alignment.scale,
        }
        about = {"pairs": len(result.truth), "alignment": moved, "diagnosis": found and vars(found)}
        about |= {"vertical": result.vertical, "origin": result.truth.origin, "notes": result.notes}
        print_json({**about, **statistics, "report": report and str(report)})
        return
    scale = f", scale {alignment.scale:.6g}" * (alignment.scale != 1.0)
    print(f"{len(result.truth):,} pairs of rows. Alignment: {alignment.kind}{scale}")
    if result.vertical != "+z":
        print(f"The vertical is {result.vertical}.")
    for title, errors in statistics.items():
        print(
            f"\n{title.capitalize() + ' error':<22}"
            + "".join(f"{k:>12}" for k in ("rmse", "mean", "median", "max"))
        )
        for name, figures in errors.items():
            row = "".join(f"{figures[k]:>12.5g}" for k in ("rmse", "mean", "median", "max"))
            print("  {:<20}".format("{} ({})".format(*name.split("_"))) + row)
    if found:
        print(f"\nThe estimate's attitude disagrees: {found.cause}.")
        print(
            f"The best such fit leaves {found.remaining_deg:.3g}° RMS. Nothing above is repaired."
        )
    if report:
        print(f"Wrote {report}")
