"""polhode simulate"""

from pathlib import Path
from typing import Annotated, Any

import typer

from polhode.cli.options import Report, Scenario, Seed
from polhode.cli.settings import overrides_of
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
    scenario: Scenario,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a .csv, .parquet or .mcap file.")
    ] = None,
    report: Report = None,
    imu: Annotated[Path | None, typer.Option(help="Write the log of the scenario's IMU.")] = None,
    fixes: Annotated[Path | None, typer.Option(help="Write its position fixes.")] = None,
    depth: Annotated[Path | None, typer.Option(help="Write its depth images, as .npz.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Override a key, as in vehicle.mass=1.4kg or 'wind.velocity=[3,0,0]'. It may be "
            "repeated. A list of values is a sweep, with one run for each: 'vehicle.mass=[1,2,3]', "
            "'wind.velocity=[[3,0,0],[6,0,0]]'. Where the key takes one number or a list, sweep "
            "it by a column: 'control.position.kp=[[4],[6],[8]]'.",
        ),
    ] = None,
    precision: Annotated[
        str | None,
        typer.Option(help="float64, or float32 for speed.  [default: the scenario's, or float64]"),
    ] = None,
    runs: Annotated[int | None, typer.Option(help="Fly an ensemble of this many runs.")] = None,
    seed: Seed = 0,
    workers: Annotated[int | None, typer.Option(help="Threads.  [default: all cores]")] = None,
    summary: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Make it a study: keep one row a run here, or resume one."
        ),
    ] = None,
    map_file: Annotated[
        Path | None,
        typer.Option("--map", help="For a study: write its landing ellipses as .kml or .geojson."),
    ] = None,
    motor: Annotated[
        list[Path] | None,
        typer.Option(help="For an OpenRocket design: a motor's file, in place of stored thrust."),
    ] = None,
    replay: Annotated[
        int | None,
        typer.Option(metavar="RUN", help="Fly only this run, in full, to the same bits."),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="For a study: a Dask scheduler, or 'local'."),
    ] = None,
    chunk: Annotated[int | None, typer.Option(help="For a study: the runs in each part.")] = None,
    device: Annotated[
        str, typer.Option(help="cpu, or cuda for a GPU. That path has not yet run on one.")
    ] = "cpu",
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Estimate the error, by half the step or a tighter tolerance. In float32, also "
            "say how far it is from float64.",
        ),
    ] = False,
    json: Json = False,
) -> None:
    """Simulate a scenario, once, as an ensemble, or as a study of any size."""
    from polhode.cli.flight_summary import print_summary, summary_of
    from polhode.scenario.source import load
    from polhode.simulation.job import Job
    from polhode.simulation.options import Options

    logs = {"output": output, "imu": imu, "fixes": fixes}
    require_distinct(scenario, report, map_file, depth, *logs.values())
    writers = {name: _writer_for(path) for name, path in logs.items() if path}
    if depth:
        from polhode.formats.writers import images_writer_for

        logs["depth"], writers["depth"] = depth, images_writer_for(depth)
    if report:
        check_page(report)
    overrides = overrides_of(settings or ())
    if motor:
        overrides["design.motor"] = [str(each.absolute()) for each in motor]
    source = load(scenario, overrides or None, precision)
    runs = source.runs(runs)
    options, error = Options.of(runs, seed, workers, device, replay), None
    if summary and replay is None:
        if runs is None:
            raise InputError(
                "--summary needs --runs or a sweep. To sweep a key that takes a list, give a "
                "column, as in --set 'KEY=[[1], [2], [3]]'."
            )
        if writers or check:
            raise InputError(
                "--summary keeps only a row for each run. For -o, --imu, --fixes or --check, fly "
                "one of them with --replay RUN."
            )
        _study(source, options, summary, cluster, chunk, report, map_file, json)
        return
    if replay is None and (cluster or chunk):  # A study's own command may have --replay added.
        raise InputError("--cluster and --chunk are for a study. Add --summary DIR.")
    if replay is None and map_file:
        raise InputError("--map draws a study's landing ellipses. Add --runs N --summary DIR.")
    if summary:
        from polhode.studies.folder import Folder
        from polhode.studies.plan import StudyPlan

        Folder(summary).require_same(StudyPlan(source, seed, options.device))
    options.require_device()
    for sensor in writers.keys() - {"output"}:
        if getattr(source.scenario, table := sensor.replace("depth", "camera")) is None:
            raise InputError(f"--{sensor}: {scenario} has no [{table}] table. Add one.")

    with progress_bar("Simulating") as progress:
        run = Job(source, options).run(progress)
    if check:
        from polhode.simulation.convergence import estimated_error

        with progress_bar("Checking") as progress:
            error = estimated_error(source, options, run, progress)
    for name, write in writers.items():
        with progress_bar("Writing") as progress:
            write(getattr(run, name, run), progress)
    if report:
        run.report(report, title=Path(scenario).name)

    files = {name: path and str(path) for name, path in (logs | {"report": report}).items()}
    said = {"scenario": scenario, **summary_of(run), "estimated_error": error, **files}
    if json:
        print_json(said)
    else:
        print_summary(said)
    if run.diverged:
        raise typer.Exit(FAILED)


def _study(
    source: Any,
    options: Any,
    folder: Path,
    cluster: Any,
    chunk: Any,
    report: Any,
    map_file: Any,
    json: bool,
) -> None:
    from polhode.cli.study import present
    from polhode.studies.driver import study

    if map_file:
        from polhode.formats.maps import check_destination
        from polhode.studies.landing import NO_SITE
        from polhode.studies.plan import StudyPlan

        check_destination(map_file)
        if StudyPlan(source, options.seed, options.device).site is None:
            raise InputError(f"--map: {NO_SITE}")
    how = {"workers": options.workers, "cluster": cluster, "device": options.device, "chunk": chunk}
    with progress_bar("Flying") as progress:
        found = study(source, options.runs, folder, options.seed, progress=progress, **how)
    present(source.name, found, report, map_file, json)


def _writer_for(path: Path) -> Any:
    from polhode.formats.writers import writer_for

    return writer_for(path)
