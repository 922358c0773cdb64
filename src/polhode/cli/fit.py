"""polhode fit"""

from pathlib import Path
from typing import Annotated, Any

import typer

from polhode.cli.options import (
    Bounds,
    Columns,
    From,
    MoreKeys,
    Rate,
    Report,
    Revised,
    Scenario,
    Select,
    Settings,
    Vary,
)
from polhode.cli.settings import keys_of, overrides_of
from polhode.cli.terminal import Json, check_page, print_json, progress_bar, require_distinct


def fit(
    scenario: Scenario,
    log: Annotated[
        Path,
        typer.Argument(
            metavar="LOG", help="With commands, and an IMU or a pose. A rocket's is an altimeter's."
        ),
    ],
    vary: Vary,
    more: MoreKeys = None,
    output: Revised = None,
    report: Report = None,
    imu: Annotated[
        Path | None, typer.Option(help="The IMU's log, if it is a file of its own.")
    ] = None,
    start: Annotated[float | None, typer.Option(help="Seconds, on the log's clock.")] = None,
    end: Annotated[float | None, typer.Option(help="Seconds, on the log's clock.")] = None,
    bounds: Bounds = None,
    settings: Settings = None,
    select: Select = None,
    columns: Columns = None,
    source: From = None,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Find a scenario's numbers from a log's commands and measured motion, with their sigmas."""
    from polhode.analysis import fit
    from polhode.analysis.wording import fitted_numbers
    from polhode.result import aligned
    from polhode.scenario.revision import check_destination

    require_distinct(log, imu, output, report)
    if output:
        check_destination(output)
    if report:
        check_page(report)
    how: dict[str, Any] = {"select": select, "columns": columns, "convention": source, "rate": rate}
    how |= {
        "bounds": overrides_of(bounds or (), "--bounds"),
        "overrides": overrides_of(settings or ()),
    }
    with progress_bar("Fitting") as progress:
        logs, keys = [*filter(None, (log, imu))], keys_of(vary, more)
        found = fit.fit(scenario, logs, keys, start=start, end=end, progress=progress, **how)
    if output:
        found.write(output)
    if report:
        found.report(report, title=f"{Path(scenario).name}, fitted to {log.name}")
    held = found.held_out
    if json:
        said = {
            key: getattr(found, key)
            for key in ("values", "sigmas", "original", "undetermined", "seconds")
        }
        files = {"output": output and str(output), "report": report and str(report)}
        print_json(
            {"scenario": scenario, "log": str(log), **said, "held_out_rms": held.rms, **files}
        )
        return
    print(f"From {found.seconds:.3g} s of flight:\n{aligned(fitted_numbers(found))}")
    how_used = "fitted" if held.was_fitted else "not fitted"
    print(f"RMS error from {held.time[0]:.1f} to {held.time[-1]:.1f} s, which was {how_used}:")
    print(aligned(found._errors()))
    for path in filter(None, (output, report)):
        print(f"Wrote {path}")
