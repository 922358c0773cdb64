"""polhode navigate"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polhode import units
from polhode.cli.options import Columns, From, Rate, Report, Select
from polhode.cli.terminal import Json, check_page, print_json, progress_bar, require_distinct
from polhode.errors import InputError, warn

if TYPE_CHECKING:
    from polhode.formats.reader import LogReader


_SIGMAS = dict.fromkeys(("barometer", "range"), units.LENGTH)
_SIGMAS |= dict.fromkeys(("wheel_speed", "body_velocity", "no_slip"), units.SPEED)


def _quantity(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


def navigate(
    source: Annotated[Path, typer.Argument(metavar="IMU", help="A log with an IMU in it.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a .csv or .parquet table.")
    ] = None,
    fixes: Annotated[
        Path | None, typer.Option(help="Position fixes.  [default: any GNSS in the log]")
    ] = None,
    no_fixes: Annotated[
        bool, typer.Option("--no-fixes", help="Estimate the attitude alone.")
    ] = False,
    fix_sigma: Annotated[
        str | None, _quantity("Of a fix: one length, or east,north,up.", "M")
    ] = None,
    velocity_sigma: Annotated[str | None, _quantity("Of a velocity fix, likewise.", "M/S")] = None,
    attitude_sigma: Annotated[
        str | None, _quantity('Of an attitude among the fixes: "0.5 deg".', "ANGLE")
    ] = None,
    fix_delay: Annotated[
        str | None, _quantity("By how much the fixes' stamps are late.", "S")
    ] = None,
    lever_arm: Annotated[
        str, _quantity("From the IMU to the antenna, in its axes.", "X,Y,Z")
    ] = "0,0,0",
    drop_fixes: Annotated[
        list[str] | None, _quantity("Withhold fixes, in seconds from the log's start.", "A:B")
    ] = None,
    causal: Annotated[bool, typer.Option("--causal", help="Filter, and do not smooth.")] = False,
    kalibr: Annotated[Path | None, typer.Option(help="A YAML file of the IMU's noise.")] = None,
    gyro_noise: Annotated[
        str | None, _quantity('Such as "0.005 deg/s/sqrt(Hz)".', "DENSITY")
    ] = None,
    accel_noise: Annotated[str | None, _quantity('Such as "100 ug/sqrt(Hz)".', "DENSITY")] = None,
    gyro_walk: Annotated[
        str | None, _quantity("Of its bias, in rad/s^2/sqrt(Hz).", "DENSITY")
    ] = None,
    accel_walk: Annotated[
        str | None, _quantity("Of its bias, in m/s^3/sqrt(Hz).", "DENSITY")
    ] = None,
    gyro_scale_sigma: Annotated[
        str | None, _quantity('Estimate its scale factors, from this sigma: "0.5 %".', "RATIO")
    ] = None,
    accel_scale_sigma: Annotated[str | None, _quantity("Likewise.", "RATIO")] = None,
    misalignment_sigma: Annotated[
        str | None, _quantity('Likewise for both sensors\' axes: "0.2 deg".', "ANGLE")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="A YAML file from `polhode calibrate`.")
    ] = None,
    aids: Annotated[
        list[Path] | None,
        typer.Option(help="A further log of a barometer, wheels, body velocities or ranges."),
    ] = None,
    no_aids: Annotated[
        bool, typer.Option("--no-aids", help="Ignore those in the IMU's and the fixes' logs.")
    ] = False,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="AID.KEY=VALUE",
            help="An aid's sigma, lever_arm, delay or gate, as in wheel_speed.lever_arm=-1.2,0,0.",
        ),
    ] = None,
    no_slip: Annotated[
        bool, typer.Option("--no-slip", help="It is a car, which moves along the IMU's x.")
    ] = False,
    magnetometer: Annotated[bool, typer.Option(help="Use it, if there is one.")] = True,
    attitudes: Annotated[bool, typer.Option(help="Use the fixes' own, if they fit.")] = True,
    declination: Annotated[str, _quantity('Magnetic north, east of true: "3 deg".', "ANGLE")] = "0",
    standstill: Annotated[
        bool, typer.Option("--standstill", help="Detect it, and use it.")
    ] = False,
    report: Report = None,
    gravity: Annotated[
        str | None, _quantity("[default: that of the fixes' place, or 9.81]", "M/S^2")
    ] = None,
    format: Annotated[str | None, typer.Option(help="The format of IMU.")] = None,
    select: Select = None,
    columns: Columns = None,
    given: From = None,
    rate: Rate = None,
    fixes_select: Select = None,
    fixes_columns: Columns = None,
    fixes_from: Annotated[str | None, typer.Option(metavar="CONVENTION")] = None,
    fixes_rate: Rate = None,
    json: Json = False,
) -> None:
    """Estimate a trajectory from an IMU and position fixes, or with none the attitude alone.

    --select, --columns, --from and --rate are for IMU, and their --fixes- forms for the fixes.
    Noise that is not given is fitted, within the range of MEMS parts. A barometer, wheel speeds,
    body velocities and ranges in those logs are used too, if they fit.
    """
    from dataclasses import replace

    import polhode as ph
    from polhode.cli.navigation_summary import print_summary, summary_of
    from polhode.formats.reader import reading
    from polhode.formats.writers import writer_for
    from polhode.inertial.logged_aids import as_aids

    for path in (source, fixes, kalibr, calibration, *(aids or ())):
        require_distinct(path, output, report)
    if fixes and no_fixes:
        raise InputError("--fixes and --no-fixes contradict each other. Give one.")
    write = output and writer_for(output)
    if report:
        check_page(report)
    densities = {
        "gyro_noise": gyro_noise,
        "accel_noise": accel_noise,
        "gyro_walk": gyro_walk,
        "accel_walk": accel_walk,
        "gyro_scale_sigma": gyro_scale_sigma,
        "accel_scale_sigma": accel_scale_sigma,
        "gyro_misalignment_sigma": misalignment_sigma,
        "accel_misalignment_sigma": misalignment_sigma,
    }
    noise = ph.inertial.ImuNoise.from_kalibr(kalibr) if kalibr else ph.inertial.ImuNoise()
    options = {
        "noise": replace(noise, **{key: each for key, each in densities.items() if each}),
        "calibration": calibration and ph.inertial.Calibration.read(calibration),
        "fix_sigma": _numbers("--fix-sigma", fix_sigma, units.LENGTH, (1, 3)),
        "velocity_sigma": _numbers("--velocity-sigma", velocity_sigma, units.SPEED, (1, 3)),
        "attitude_sigma": _numbers("--attitude-sigma", attitude_sigma, units.ANGLE, (1,)),
        "fix_delay": _numbers("--fix-delay", fix_delay, units.TIME, (1,)),
        "lever_arm": _numbers("--lever-arm", lever_arm, units.LENGTH, (3,)),
        "declination": _numbers("--declination", declination, units.ANGLE, (1,)),
        "gravity": _numbers("--gravity", gravity, units.ACCELERATION, (1,)),
        "drop_fixes": [
            _numbers("--drop-fixes", span, units.TIME, (2,), ":") for span in drop_fixes or ()
        ],
    }

    tuned, logged = _settings(settings or ()), list[Any]()
    for path in aids or ():
        with reading(path) as reader:
            if not (own := reader.aids()):
                raise InputError(
                    f"{path} has no barometer, wheel speed, body velocity or range. Name its "
                    "columns as in t,pressure_altitude,wheel_speed. A range needs its beacon's "
                    "position in each row, as in t,range,beacon_x,beacon_y,beacon_z."
                )
            logged += own
    aid: Any = None
    with reading(
        source, format=format, select=select, columns=columns, rate=rate, convention=given
    ) as reader:
        imu: Any = reader.read("imu")
        if not (fixes or no_fixes):
            try:
                aid = _own_fixes(reader, fixes_select)
            except InputError as error:
                if fixes_select is not None:
                    raise
                warn(f"Its GNSS cannot be used, so only the attitude is estimated. {error}")
        if not no_aids and (fixes or aid is not None or logged):
            logged += _own_aids(reader)
        advice = _heading_aids(reader) if fixes_select is None else ""
        onboard = _onboard(reader) if report else None
    if fixes:
        with reading(
            fixes,
            "fixes-",
            select=fixes_select,
            columns=fixes_columns,
            convention=fixes_from,
            rate=fixes_rate,
        ) as reader:
            aid = _own_fixes(reader, fixes_select) or reader.read("trajectory")
            logged += [] if no_aids else _own_aids(reader)

    others = as_aids(logged, {key: each for key, each in tuned.items() if key != "no_slip"})
    if no_slip or "no_slip" in tuned:
        others.append(ph.inertial.Aid.no_slip(**tuned.get("no_slip", {})))
    found = ph.inertial.navigate(
        imu,
        aid,
        causal=causal,
        magnetometer=magnetometer,
        attitudes=attitudes,
        standstill=standstill,
        aids=others,
        **options,
    )
    if aid is not None and advice and not found.heading_found:
        warn(f"{source} has more that bears on the heading.{advice}")
    if write:
        with progress_bar("Writing") as progress:
            write(found.trajectory, progress)
    if report:
        from polhode.report.navigation import navigation_page

        navigation_page(source.name, found, onboard).write(report)
    files = {"output": output and str(output), "report": report and str(report)}
    if json:
        print_json(summary_of(found) | files)
    else:
        print_summary(found, files)


def _numbers(
    flag: str,
    text: str | None,
    dimension: units.Dimension,
    counts: tuple[int, ...],
    between: str = ",",
) -> Any:
    if text is None:
        return None
    parts = text.split(between) if max(counts) > 1 else [text]
    if len(parts) not in counts:
        many = " or ".join(map(str, counts))
        raise InputError(
            f"{flag}: give {many} numbers with '{between}' between them, and decimal points."
        )
    try:
        numbers = [units.read(part, dimension) for part in parts]
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None
    return numbers if len(numbers) > 1 else numbers[0]


def _settings(given: Iterable[str]) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for text in given:
        path, _, value = text.partition("=")
        aid, _, key = re.sub(r"[- ]", "_", path.strip().lower()).partition(".")
        keys = {"sigma": _SIGMAS.get(aid), "lever_arm": units.LENGTH, "delay": units.TIME}
        if not (aid in _SIGMAS and (dimension := (keys | {"gate": units.RATIO}).get(key))):
            raise InputError(
                f"--set {text[:80]}: write AID.KEY=VALUE, with one of {', '.join(_SIGMAS)} and "
                "one of sigma, lever_arm, delay and gate."
            )
        counts = (3,) if key == "lever_arm" else (1,)
        found.setdefault(aid, {})[key] = _numbers(f"--set {path}", value, dimension, counts)
    return found


def _own_aids(reader: "LogReader") -> list[Any]:
    try:
        return reader.aids()
    except InputError as error:
        warn(f"Its other aids cannot be used. {error}")
        return []


def _own_fixes(reader: "LogReader", chosen: str | None) -> Any:
    """The fixes of the log's first receiver that can be used, or None if it has no receiver."""
    from polhode.inertial.fixes import require_a_fix

    if chosen is not None:
        return reader.selecting(chosen).read("trajectory")
    errors = []
    for name in (each.name for each in reader.candidates if each.is_gnss):
        try:
            fixes: Any = reader.selecting(name).read("trajectory")
            require_a_fix(fixes)
        except InputError as error:
            errors.append(error)
            continue
        if errors:
            warn(f"The fixes are those of {name}. {errors[0]}")
        return fixes
    if errors:
        raise errors[0]
    return None


def _heading_aids(reader: "LogReader") -> str:
    """What else the log has that knows of the heading, in words."""
    others = [each for each in reader.candidates if "trajectory" in each.kinds and each.name]
    oriented = [each.name for each in others if "imu" in each.kinds or each.name == "estimate"]
    return "".join(
        f" If the yaw of the orientation in {name} is from east or north, put it in the "
        "fixes' table, as qw, qx, qy and qz in east-north-up axes."
        for name in oriented[:1]
    )


def _onboard(reader: "LogReader") -> Any:
    """The estimate that the autopilot or the IMU itself logged."""
    names = [
        each.name
        for each in reader.candidates
        if "trajectory" in each.kinds and (each.name == "estimate" or "imu" in each.kinds)
    ]
    try:
        return reader.selecting(names[0] or None).read("trajectory") if names else None
    except InputError as error:
        warn(f"The page leaves out the onboard estimate. {error}")
        return None
