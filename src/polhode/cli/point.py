"""polhode point"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polhode.cli.options import Columns, From, Report, Select
from polhode.cli.terminal import Json, check_page, print_json, require_distinct
from polhode.errors import InputError

if TYPE_CHECKING:
    from polhode.pointing.mount import Plan


def point(
    source: Annotated[
        str,
        typer.Argument(metavar="PATH", help="A FERS scenario, a log, a TOML file, or an example."),
    ],
    platform: Annotated[str | None, typer.Option(help="Which, where there are several.")] = None,
    target: Annotated[
        str | None, typer.Option(help="Look at this platform of a FERS scenario.")
    ] = None,
    site: Annotated[
        str | None, typer.Option(metavar="E,N,U", help="Look at a log from here, in metres.")
    ] = None,
    site_geodetic: Annotated[
        str | None, typer.Option(metavar="LAT,LON,ALT", help="Or from here, in degrees and metres.")
    ] = None,
    mount: Annotated[
        str | None, typer.Option(metavar="FILE", help="Plan within the limits in this TOML file.")
    ] = None,
    select: Select = None,
    columns: Columns = None,
    given: From = None,
    duration: Annotated[float | None, typer.Option(help="Seconds.  [default: the file's]")] = None,
    rate: Annotated[
        float | None, typer.Option(help="Rows a second.  [default: the file's, or 100]")
    ] = None,
    short_way: Annotated[
        bool, typer.Option("--short-way", help="Go the short way round between waypoints.")
    ] = False,
    fers_angles: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="compass, as in today's FERS, or legacy: radians, anticlockwise from east.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write a .csv or .parquet table, or a .fersxml."),
    ] = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Find where an antenna or a gimbal points, and plan that within a mount's limits."""
    from polhode.passes import point, result

    require_distinct(source, output, report, mount)
    if output:
        result.check_destination(output)
    if report:
        check_page(report)
    sites = {"site": site, "site_geodetic": site_geodetic}
    how: dict[str, Any] = {key: _three(key, x) for key, x in sites.items() if x is not None}
    how |= {"platform": platform, "target": target, "mount": mount, "duration": duration}
    how |= {"rate": rate, "short_way": short_way, "fers_angles": fers_angles}
    found = point.point(source, select=select, columns=columns, convention=given, **how)
    if output:
        found.write(output)
    if report:
        found.report(report, title=found.platform)
    rows, duration = len(found.time), found.duration
    if json:
        peaks = {name: math.degrees(peak) for name, peak in found.peak_rates.items()}
        figures = {"rows": rows, "duration": duration, "peak_rates_deg_s": peaks}
        files = {"output": output and str(output), "report": report and str(report)}
        print_json({"platform": found.platform, **figures, **_figures(found.plan), **files})
        return
    print(f"{found.platform}: {rows:,} rows over {duration:g} s")
    for name, fact in found._facts().items():
        print(f"{name}: {fact}")
    written = " and ".join(str(each) for each in (output, report) if each)
    print(f"Wrote {written}" if written else "Keep it with -o FILE or --report PAGE.")


def _three(key: str, given: str) -> list[float]:
    try:
        east, north, up = map(float, given.strip("[]() ").replace(",", " ").split())
    except ValueError:
        raise InputError(
            f"--{key.replace('_', '-')}: '{given[:80]}' is not three numbers. Write them as "
            "47.4,8.5,450, with a point for decimals."
        ) from None
    return [east, north, up]


def _figures(plan: "Plan | None") -> dict[str, Any]:
    if plan is None:
        return {}
    return {
        "worst_error_deg": math.degrees(plan.worst_error),
        "worst_time": plan.worst_time,
        "passes": plan.passes.tolist(),
        "out_of_beam": None if plan.out_of_beam is None else plan.out_of_beam.tolist(),
    }
