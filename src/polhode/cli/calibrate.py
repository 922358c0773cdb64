"""polhode calibrate"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from polhode import units
from polhode.cli.options import Columns, From, Rate, Report, Select
from polhode.cli.terminal import FAILED, Json, check_page, print_json, require_distinct
from polhode.errors import InputError


def calibrate(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A log with an IMU's raw readings.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write Kalibr's .yaml, or add to one that exists."),
    ] = None,
    poses: Annotated[
        Path | None, typer.Option(help="Motion capture of the same motion. It may be LOG itself.")
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="PARTS", help="Any of noise,gyro,accelerometer,magnetometer,mocap."),
    ] = None,
    gravity: Annotated[
        str, typer.Option(metavar="M/S^2", help="Its size where the log was made.")
    ] = str(units.USUAL_GRAVITY),
    report: Report = None,
    format: Annotated[str | None, typer.Option(help="The format of LOG.")] = None,
    select: Select = None,
    columns: Columns = None,
    source: From = None,
    rate: Rate = None,
    poses_select: Select = None,
    poses_columns: Columns = None,
    poses_from: Annotated[str | None, typer.Option(metavar="CONVENTION")] = None,
    poses_rate: Rate = None,
    json: Json = False,
) -> None:
    """Find an IMU's noise, scale, bias and iron, and its place in motion capture.

    It does whichever the log determines, and says why not the others. With none, it exits with 1.
    --select, --columns, --from and --rate are for LOG, and their --poses- forms for the poses.
    """
    from polhode.formats import kalibr
    from polhode.formats.reader import read_imu, reading
    from polhode.inertial.calibration.survey import PARTS, parts_named, survey

    for path in (log, poses):
        require_distinct(path, output, report)
    if output:
        kalibr.check_updatable(output)
    if report:
        check_page(report)
    if not poses and (poses_columns or poses_from or poses_rate) and poses_select is None:
        raise InputError("The --poses- options describe a file of poses. Give it with --poses.")
    parts = PARTS if only is None else parts_named("--only", only)
    imu = read_imu(log, format=format, select=select, columns=columns, rate=rate, convention=source)
    tracked: Any = None
    if poses or poses_select is not None:
        how: dict[str, Any] = {"select": poses_select, "columns": poses_columns}
        with reading(poses or log, "poses-", convention=poses_from, rate=poses_rate, **how) as file:
            tracked = file.read("trajectory")

    found = survey(imu, tracked, gravity, parts)
    calibration = found.calibration
    known = calibration._known()
    kept = calibration.write(output) if output and known else ()
    if report:
        calibration.report(report, title=log.name)
    files = {"output": str(output) if output and known else None, "report": report and str(report)}
    if json:
        why = {"sigmas": calibration.sigmas, "undetermined": calibration.undetermined}
        print_json({"log": str(log), "values": known, **why, "kept": kept, **files})
    else:
        _print_findings(found.findings)
        if kept:
            keys = ", ".join(kalibr.ENTRIES[name].key for name in kept)
            print(f"{output} keeps its {keys} from a better log. To replace one, delete its line.")
        if written := [name for name in files.values() if name]:
            print(f"Wrote {', '.join(written)}")
        elif known:
            print("Keep it with -o imu.yaml or --report PAGE.")
    if not known:
        unwritten = f", so {output} is not written" if output else ""
        print(f"{log} determines nothing{unwritten}.", file=sys.stderr)
        raise typer.Exit(FAILED)


def _print_findings(findings: dict[str, Any]) -> None:
    from polhode.inertial.calibration.wording import facts_of
    from polhode.result import aligned

    for title, finding in findings.items():
        print(f"{title}, from {finding.basis}:" if finding.numbers else f"{title}:")
        print(aligned(facts_of(finding)))
