"""polhode point"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polhode.cli.options import Columns, From, Report, Select
from polhode.cli.terminal import Json, check_page, print_json, require_distinct
from polhode.errors import InputError

if TYPE_CHECKING:
    from polhode.formats.platforms import Pointing
    from polhode.jit.elementwise import Array
    from polhode.pointing.mount import Plan
    from polhode.pointing.path import Path as PointingPath

_DEFAULT_RATE = 100.0
_BYTES_A_ROW = 400
_COLUMNS = ("t", "azimuth_deg", "elevation_deg", "east", "north", "up", "qw", "qx", "qy", "qz")
_OF_A_PLAN = (
    *("mount_azimuth_deg", "mount_elevation_deg"),
    *("target_azimuth_deg", "target_elevation_deg", "error_deg"),
)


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
    from polhode.formats.platforms import built
    from polhode.formats.pointing import Wanted, read_pointing
    from polhode.formats.writers import format_by_suffix
    from polhode.pointing.survey import survey

    require_distinct(source, output, report, mount)
    write = output and _writer_for(output)
    if report:
        check_page(report)
    sites = {"site": site, "site_geodetic": site_geodetic}
    places = {key: _three(key, each) for key, each in sites.items() if each is not None}
    reading = {"select": select or target, "columns": columns, "convention": given}
    as_fers = output is not None and format_by_suffix(output) == "fers"
    wanted = Wanted(platform, target, places, duration, short_way, fers_angles, as_fers, reading)
    with ExitStack() as resources:
        found = read_pointing(source, wanted, resources)
        duration = found.duration if duration is None else duration
        if duration is None:
            raise InputError(f"{source} does not say for how long. Give --duration S.")
        rate = next(r for r in (rate, found.sample_rate, _DEFAULT_RATE) if r is not None)
        times, limited = found.start + _times(duration, rate), found.mount
        if mount is not None:
            from polhode.formats.pointing_toml import read_mount

            limited = read_mount(mount)
        plan = limited and built(limited.place, limited.mount.plan, path=found.path, times=times)
        surveyed = survey(plan or found.path, times[0], times[-1])
        if write:
            write(found, plan, times)
    if report:
        from polhode.report.pointing import pointing_page

        pointing_page(found.name, found.path, plan, times, surveyed).write(report)
    peaks = {name: math.degrees(peak) for name, peak in surveyed.peak_rates.items()}
    if json:
        figures = {"rows": len(times), "duration": duration, "peak_rates_deg_s": peaks}
        files = {"output": output and str(output), "report": report and str(report)}
        print_json({"platform": found.name, **figures, **_figures(plan), **files})
        return
    from polhode.report.pass_facts import facts_of

    print(f"{found.name}: {len(times):,} rows over {duration:g} s")
    print("Peak rates: " + ", ".join(f"{axis} {peak:.6g} deg/s" for axis, peak in peaks.items()))
    for name, fact in facts_of(found.path, plan, times).items():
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


def _writer_for(output: Path) -> "Callable[[Pointing, Plan | None, Array], None]":
    from polhode.formats import writers
    from polhode.formats.fers.writer import write_pointing

    if writers.format_by_suffix(output) != "fers":
        write = writers.table_writer_for(output)
        return lambda found, plan, times: write(_table(found.path, plan, times))
    writers.format_for(output, None)

    def write_fers(found: "Pointing", plan: "Plan | None", times: "Array") -> None:
        with writers.output(output) as file:
            if found.write_back:
                found.write_back(file, path=plan or found.path, time=times)
            else:
                write_pointing(file, found.name, plan or found.path, times, found.path)

    return write_fers


def _table(followed: "PointingPath", plan: "Plan | None", times: "Array") -> dict[str, Any]:
    import numpy as np

    from polhode.pointing import Tracking

    def degrees(path: "PointingPath") -> Any:
        azimuth, elevation = np.degrees(path.angles(times)).T
        return azimuth % 360.0, elevation

    path = plan or followed
    parts = (path.direction(times), path.attitude(times).as_wxyz())
    numbers = [times, *degrees(path), *(column for part in parts for column in part.T)]
    table = dict(zip(_COLUMNS, numbers, strict=True))
    if isinstance(followed, Tracking):
        table |= {"range": followed.range(times), "range_rate": followed.range_rate(times)}
    if plan:
        more = *np.degrees(plan.mount_angles(times)).T, *degrees(followed), np.degrees(plan.error)
        table |= zip(_OF_A_PLAN, more, strict=True)
    return table


def _times(duration: float, rate: float) -> "Array":
    from polhode import memory
    from polhode.logs.timing import row_count, row_times

    if not (0.0 < duration < math.inf and 0.0 < rate < math.inf):
        raise InputError(f"The duration ({duration:g}) and the rate ({rate:g}) must be positive.")
    rows = row_count(duration, rate)
    memory.require(rows * _BYTES_A_ROW, f"{rows:,} rows", "Lower --rate or --duration.")
    return row_times(duration, rate)
