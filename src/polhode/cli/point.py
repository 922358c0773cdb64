"""polhode point"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polhode.cli.terminal import Json, check_page, print_json, require_distinct
from polhode.errors import InputError

if TYPE_CHECKING:
    from polhode.jit.elementwise import Array

_DEFAULT_RATE = 100.0
_BYTES_A_ROW = 250
_COLUMNS = ("t", "azimuth_deg", "elevation_deg", "east", "north", "up", "qw", "qx", "qy", "qz")


def point(
    source: Annotated[
        str, typer.Argument(metavar="PATH", help="A FERS scenario, a TOML file, or an example.")
    ],
    platform: Annotated[str | None, typer.Option(help="Which, where there are several.")] = None,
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
        Path | None, typer.Option("--output", "-o", help="Write a .csv or .parquet table.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page of plots.")] = None,
    json: Json = False,
) -> None:
    """Sample where an antenna or a gimbal points."""
    import numpy as np

    from polhode.formats.pointing import read_pointing
    from polhode.formats.writers import table_writer_for
    from polhode.pointing.survey import survey

    require_distinct(source, output, report)
    write = output and table_writer_for(output)
    if report:
        check_page(report)
    name, path, start, own_duration, own_rate = read_pointing(
        source, platform, short_way, fers_angles
    )
    duration = own_duration if duration is None else duration
    if duration is None:
        raise InputError(f"{source} does not say for how long. Give --duration S.")
    times = start + _times(
        duration, next(r for r in (rate, own_rate, _DEFAULT_RATE) if r is not None)
    )
    surveyed = survey(path, times[0], times[-1])
    peaks = {name: math.degrees(peak) for name, peak in surveyed.peak_rates.items()}
    if write:
        angles = np.degrees(path.angles(times))
        angles[:, 0] %= 360.0
        parts = (angles, path.direction(times), path.attitude(times).as_wxyz())
        write(dict(zip(_COLUMNS, [times, *(c for part in parts for c in part.T)], strict=True)))
    if report:
        from polhode.report.pointing import pointing_page

        pointing_page(name, path, times, surveyed).write(report)
    files = {"output": output and str(output), "report": report and str(report)}
    if json:
        print_json(
            {
                "platform": name,
                "rows": len(times),
                "duration": duration,
                "peak_rates_deg_s": peaks,
                **files,
            }
        )
        return
    print(f"{name}: {len(times):,} rows over {duration:g} s")
    print("Peak rates: " + ", ".join(f"{axis} {peak:.6g} deg/s" for axis, peak in peaks.items()))
    written = " and ".join(str(each) for each in (output, report) if each)
    print(f"Wrote {written}" if written else "Keep it with -o FILE or --report PAGE.")


def _times(duration: float, rate: float) -> "Array":
    from polhode import memory
    from polhode.logs.timing import row_count, row_times

    if not (0.0 < duration < math.inf and 0.0 < rate < math.inf):
        raise InputError(f"The duration ({duration:g}) and the rate ({rate:g}) must be positive.")
    rows = row_count(duration, rate)
    memory.require(rows * _BYTES_A_ROW, f"{rows:,} rows", "Lower --rate or --duration.")
    return row_times(duration, rate)
