"""polhode simulate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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

if TYPE_CHECKING:
    from polhode.logs.trajectory import Trajectory

_LABELS = {
    "position": "position (m)",
    "velocity": "velocity (m/s)",
    "attitude_wxyz": "attitude (w, x, y, z)",
    "angular_velocity": "angular velocity (rad/s)",
}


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
    json: Json = False,
) -> None:
    """Simulate a scenario, once or as an ensemble."""
    from polhode.simulation.options import Options
    from polhode.simulation.simulate import Job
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

    with progress_bar("Simulating") as progress:
        run = Job(source, Options.of(runs, seed, workers)).run(progress)
    for name, write in writers.items():
        with progress_bar("Writing") as progress:
            write(getattr(run, name, run), progress)
    if report:
        from polhode.report.logs import log_page

        log_page(Path(scenario).name, [run]).write(report)

    files = {name: path and str(path) for name, path in (logs | {"report": report}).items()}
    summary = {"scenario": scenario, **_summary(run), **files}
    if json:
        print_json(summary)
    else:
        _print(summary)
    if run.diverged:
        raise typer.Exit(FAILED)


def _writer_for(path: Path) -> Any:
    from polhode.formats.writing import writer_for

    return writer_for(path)


def _summary(run: "Trajectory") -> dict[str, Any]:
    import numpy as np

    finished = np.ones(run.runs or 1, bool)
    finished[list(run.diverged)] = False
    ends = {
        "position": run.position[..., -1, :],
        "velocity": run.velocity[..., -1, :],
        "attitude_wxyz": run.attitude[..., -1].as_wxyz(),
        "angular_velocity": run.angular_velocity[..., -1, :],
    }
    summary = {
        "runs": len(finished),
        "seed": run.seed,
        "duration": run.time[-1],
        "rows": len(run.time),
        "diverged": [{"run": number, "time": time} for number, time in run.diverged.items()],
        "crashed": [{"run": number, "time": time} for number, time in run.crashed.items()],
        "tracking_rmse": None,
        "final": ends if run.runs is None and finished.any() else None,
        "final_std": None,
    }
    if run.tracking_rmse is not None and finished.any():
        summary["tracking_rmse"] = np.sqrt(np.mean(np.atleast_1d(run.tracking_rmse)[finished] ** 2))
    if run.runs is not None and finished.any():
        del ends["attitude_wxyz"]  # The mean of quaternions' components is no attitude.
        with np.errstate(all="ignore"):
            summary["final"] = {name: end[finished].mean(axis=0) for name, end in ends.items()}
            summary["final_std"] = {name: end[finished].std(axis=0) for name, end in ends.items()}
    return summary


def _print(summary: dict[str, Any]) -> None:
    from polhode.simulation.endings import listed

    runs, lost = summary["runs"], len(summary["diverged"])
    count = "1 run" if runs == 1 else f"{runs:,} runs"
    print(f"{summary['scenario']}: {count} of {summary['duration']:g} s, {summary['rows']:,} rows")
    if lost:
        print(f"Diverged: {lost:,}")
    if crashes := {each["run"]: each["time"] for each in summary["crashed"]}:
        print(f"Crashed: {len(crashes):,} ({listed(crashes)}). The figures are up to the impact.")
    if summary["tracking_rmse"] is not None:
        print(f"tracking_rmse: {summary['tracking_rmse']:.4g} m")
    headings = {"final": "At the end", "final_std": "Standard deviation"}
    if summary["final_std"]:
        headings["final"] = f"Mean at the end, over {runs - lost:,}"
    for key, heading in headings.items():
        if summary[key]:
            print(f"{heading}:")
            for name, numbers in summary[key].items():
                print(f"  {_LABELS[name]:<25}" + "".join(f"{n + 0.0:>13.6g}" for n in numbers))
    written = [summary[key] for key in ("output", "imu", "fixes", "report") if summary[key]]
    print(f"Wrote {', '.join(written)}" if written else "Keep it with -o FILE or --report PAGE.")
