"""polhode simulate"""

from pathlib import Path
from typing import Annotated, Any

import typer

from polhode.cli.terminal import (
    FAILED,
    Json,
    check_page,
    print_json,
    progress_bar,
    require_distinct,
)
from polhode.errors import InputError


def simulate(
    scenario: Annotated[
        str, typer.Argument(metavar="SCENARIO", help="A TOML file, or the name of an example.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a .csv or .parquet table.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page of plots.")] = None,
    imu: Annotated[Path | None, typer.Option(help="Write the log of the scenario's IMU.")] = None,
    fixes: Annotated[Path | None, typer.Option(help="Write its position fixes.")] = None,
    runs: Annotated[int | None, typer.Option(help="Fly an ensemble of this many runs.")] = None,
    seed: Annotated[int, typer.Option(help="The seed of dispersion and noise.")] = 0,
    workers: Annotated[int | None, typer.Option(help="Threads.  [default: all cores]")] = None,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Estimate the error, by half the step or a tighter tolerance."
        ),
    ] = False,
    json: Json = False,
) -> None:
    """Simulate a scenario, once or as an ensemble."""
    from polhode.cli.flight_summary import print_summary, summary_of
    from polhode.simulation.job import Job
    from polhode.simulation.options import Options
    from polhode.simulation.source import load

    logs = {"output": output, "imu": imu, "fixes": fixes}
    require_distinct(scenario, report, *logs.values())
    writers = {name: _writer_for(path) for name, path in logs.items() if path}
    if report:
        check_page(report)
    source = load(scenario)
    for sensor in writers.keys() - {"output"}:
        if getattr(source.scenario, sensor) is None:
            raise InputError(f"--{sensor}: {scenario} has no [{sensor}] table. Add one.")

    options, error = Options.of(runs, seed, workers), None
    with progress_bar("Simulating") as progress:
        run = Job(source, options).run(progress)
    if check:
        from polhode.simulation.checking import estimated_error

        with progress_bar("Checking") as progress:
            error = estimated_error(source, options, run, progress)
    for name, write in writers.items():
        with progress_bar("Writing") as progress:
            write(getattr(run, name, run), progress)
    if report:
        from polhode.report.logs import log_page

        log_page(Path(scenario).name, [run]).write(report)

    files = {name: path and str(path) for name, path in (logs | {"report": report}).items()}
    summary = {"scenario": scenario, **summary_of(run), "estimated_error": error, **files}
    if json:
        print_json(summary)
    else:
        print_summary(summary)
    if run.diverged:
        raise typer.Exit(FAILED)


def _writer_for(path: Path) -> Any:
    from polhode.formats.writing import writer_for

    return writer_for(path)
