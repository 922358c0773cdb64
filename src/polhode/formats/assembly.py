"""Turns a stream into a log: puts its rows in order, and counts what is wrong with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.errors import InputError, counted, warn
from polhode.formats.clock import Times
from polhode.formats.dates import leap_note
from polhode.formats.extras import extras_of
from polhode.formats.omissions import why_not
from polhode.formats.quantities import Quantities
from polhode.formats.sources import LEADS, MAIN
from polhode.formats.stored import IMU, File, Stored, in_brackets
from polhode.formats.unit_checks import doubts
from polhode.frames.convention import axes_of
from polhode.frames.geodesy import first_fix, local_positions
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.imu import ImuLog
from polhode.logs.log import Log, Source
from polhode.logs.timing import EXACT_SECONDS, Bracket, from_stamps, gaps, longest_step
from polhode.logs.trajectory import Trajectory

Rows = NDArray[np.intp] | slice
Series = tuple[Times, Array]

_WITH_HEIGHT = ("position", "velocity", "geodetic")


def assemble(
    file: File, stream: str, stored: Stored, kind: str, times: Times | None, repeats: bool
) -> Log:
    """`times` are for a stream that has none of its own. Its columns are given up."""
    reader, notes = Quantities(file, stored), stored.notes
    group = ImuLog if kind == IMU else Trajectory
    if kind != IMU and not stored.columns.num_rows and any("no valid fix" in n for n in notes):
        raise _never_fixed(file, stream, notes)
    times, found = _read(reader, kind, times)
    if not found:
        raise why_not(file, stored, kind)
    if times is None:
        raise file.refuse(
            'it has no times. Give --rate HZ, or name the column: --columns "t=NAME".'
        )
    runs = reader.number("run") if "run" in stored.roles else None
    extras = extras_of(reader, group)
    stored.columns = None

    apart: dict[str, Series] = {}
    rows: Rows = slice(None)
    fields = _simulated(stored)
    if runs is not None and (count := _ensemble_size(file, runs, times)):
        rows, shape = slice(len(runs) // count), (count, len(runs) // count)
        found = {key: numbers.reshape(*shape, -1) for key, numbers in found.items()}
        extras = {key: column.reshape(shape) for key, column in extras.items()}
        if (
            blank := np.isnan(next(iter(found.values()))).any(axis=(1, 2)).sum()
        ) and not stored.about:
            notes.append(f"{blank:,} of the runs have rows of NaN")
    elif not stored.about:  # What we wrote ourselves comes back as it was.
        whole = {key: _whole(key, numbers) for key, numbers in found.items()}
        if "geodetic" in whole and len(times.valid) and not any(map(np.any, whole.values())):
            raise _never_fixed(file, stream, ["no row has a latitude and longitude"])
        lead = next((key for key in LEADS if key in found and whole[key].any()), None)
        for key in [
            k for k in found if lead and whole[k].any() and not (whole[k] & whole[lead]).any()
        ]:
            apart[key] = times._replace(valid=times.valid & whole.pop(key)), found.pop(key)
        rows = _usable_rows(file, times, whole, notes, repeats)
        for table in (found, extras):
            for key in table:
                table[key] = table[key][rows]
        notes += _holes(found)

    fields |= clock_of(times.values[rows], stored)
    if not stored.about:
        notes += _gaps(fields, stored.provenance.get("spans", ()))
    for companion in stored.companions:
        own, more = _read(Quantities(file, companion), kind, None)
        notes += companion.notes
        stored.origin = companion.origin if stored.origin is None else stored.origin
        stored.provenance = companion.provenance | stored.provenance
        apart = {key: (own, numbers) for key, numbers in more.items() if own} | apart
    for key in [key for key in apart if key not in found]:
        found[key] = _resampled(*apart[key], fields)
        is_whole = not np.isnan(apart[key][1][apart[key][0].valid]).any()
        notes += _holes({key: found[key]}, "is logged at other times, and " * is_whole + "is")
    _add_gravity(file, found, notes)
    has_places = "geodetic" in found and "position" not in found and not stored.about
    origin = first_fix(found["geodetic"]) if has_places else stored.origin
    if has_places and origin is not None:
        found["position"] = local_positions(found["geodetic"], origin)
        is_turned = "ecef_velocity" in stored.groups and "velocity" not in stored.groups
        level = ("attitude",) if is_turned else ("attitude", "velocity")
        stored.provenance["local_level"] = tuple(key for key in level if key in found)
    if group is Trajectory:
        fields |= {"origin": origin, "_legend": stored.about.get("legend")}
    if stored.status and "t" in stored.roles:  # Or the user has given it other times.
        fields["status"] = stored.status._shifted(-fields["epoch_ns"] / 1e9)
    quantities: dict[str, Any] = dict(found)
    if "attitude" in found:
        quantities["attitude"] = SO3._of(found["attitude"], np.dtype(np.float64))
    notes[:] = map(file.worded, dict.fromkeys(notes))
    if notes:
        warn(f"{file.name}{f', {stream}' * bool(stream)}: {'; '.join(notes)}.")
    world = stored.convention.world if axes_of("world", stored.convention.world) is None else "ENU"
    return group(
        **fields, **quantities, extras=extras, world=world, source=_source(file, stream, stored)
    )


@np.errstate(all="ignore")
def _read(
    reader: Quantities, kind: str, given: Times | None
) -> tuple[Times | None, dict[str, Array]]:
    stored = reader.stored
    times, found = reader.times() or given, reader.of(kind)
    if leaps := stored.provenance.get("leap_seconds"):
        stored.notes.append(leap_note(leaps))
    stored.notes += stored.remarks.get(kind, []) + stored.unless_told.get(kind, [])
    if times and not stored.about:
        stored.notes += doubts(reader.file, stored, kind, times, found)
    return times, found


def _never_fixed(file: File, stream: str, notes: list[str]) -> InputError:
    return file.refuse(
        f"the receiver{f' of {stream}' * bool(stream)} never had a fix{in_brackets(notes)}. "
        "Record again under open sky, once it has a lock."
    )


def _gaps(clock: dict[str, Any], spans: Any) -> list[str]:
    """The time between a file's segments is no gap."""
    holes = gaps(clock["time"])
    if spans:
        starts = (np.array(spans)[:, 0] - clock["epoch_ns"]) / 1e9
        holes = holes[np.equal(*starts.searchsorted(holes.T, "right"))]
    if not len(holes):
        return []
    start, end = holes[np.diff(holes).argmax()]
    return [
        f"{counted(len(holes), 'gap')}, the longest {end - start:.3g} s after t = {start:.3f} s"
    ]


def _add_gravity(file: File, found: dict[str, Array], notes: list[str]) -> None:
    """A phone parts the specific force into gravity's share and the rest."""
    parts = {key: found.pop(key) for key in ("free_accel", "gravity") if key in found}
    if len(parts) == 2:
        found.setdefault("accel", parts["free_accel"] + parts["gravity"])
    elif parts and "accel" not in found:
        held = "gravity alone" if "gravity" in parts else "acceleration with gravity taken out"
        problem = f"it has {held}, which is not the specific force that an accelerometer reads"
        if not found:
            raise file.refuse(
                f"{problem}. Export the acceleration with gravity, or give a folder that has the "
                "files of both parts."
            )
        notes.append(f"{problem}, and is left out")


def _whole(key: str, numbers: Array) -> NDArray[np.bool_]:
    """The rows that have the quantity. A fix may lack its height."""
    numbers = numbers[:, :2] if key == "geodetic" else numbers
    return np.asarray(~np.isnan(numbers @ np.zeros(numbers.shape[1])))


def _holes(found: dict[str, Array], verb: str = "is") -> list[str]:
    notes = []
    for key, numbers in found.items():
        if not np.isnan(numbers.min(initial=0.0)):
            continue
        missing = np.isnan(numbers)
        flat = missing[:, -1] & ~missing[:, :-1].any(axis=1) & (key in _WITH_HEIGHT)
        if count := int(flat.sum()):
            notes.append(f"{key} has no vertical part, which is NaN, in {counted(count, 'row')}")
        if count := int((missing.any(axis=1) & ~flat).sum()):
            notes.append(f"{key} {verb} NaN in {counted(count, 'row')}")
    return notes


def _ensemble_size(file: File, run: Array, times: Times) -> int | None:
    """The number of runs, or None if the column is only one run's label."""
    if not len(run) or ((run == run[0]).all() and run[0] != 0):
        return None
    count = 1 + np.count_nonzero(np.diff(run))
    alike = len(run) % count == 0 and times.valid.all()
    if alike:
        by_run, labels = times.values.reshape(count, -1), run.reshape(count, -1)
        alike = (by_run == by_run[0]).all() and (labels == labels[:, :1]).all()
    if not alike:
        raise file.refuse(
            "its runs do not follow one another with the same times in each, so they are no "
            "ensemble. Sort it by run and time, or keep the rows of one run."
        )
    return int(count)


def _usable_rows(
    file: File, times: Times, whole: dict[str, Any], notes: list[str], keep_repeats: bool
) -> Rows:
    """Those that have a time of their own and the main quantities, in order of time."""
    # A column that is mostly empty was logged more slowly, and its holes cost no rows.
    main = [whole[key] for key in MAIN & whole.keys() if 2 * whole[key].sum() >= len(whole[key])]
    usable = times.valid & (np.all(main, axis=0) if main else np.any([*whole.values()], axis=0))
    if not usable.any():
        raise file.refuse(
            f"no row has both a time and numbers{in_brackets(notes)}. "
            "Check that it was exported whole."
        )
    if blank := len(usable) - int(usable.sum()):
        notes.append(f"{counted(blank, 'row')} of NaN or with no time left out")
    if not blank and (times.values[1:] > times.values[:-1]).all():
        return slice(None)
    rows = np.flatnonzero(usable)
    values = times.values[rows]
    if backward := int((values[1:] < values[:-1]).sum()):
        notes.append(f"time goes backwards {counted(backward, 'time')}, so the rows were sorted")
        rows = rows[np.argsort(values, kind="stable")]
        values = times.values[rows]
    fresh = np.r_[True, values[1:] != values[:-1]] | keep_repeats
    if repeats := len(rows) - int(fresh.sum()):
        notes.append(f"{counted(repeats, 'row')} with a repeated stamp left out")
    return rows[np.flatnonzero(fresh)]


def clock_of(values: NDArray[Any], stored: Stored) -> dict[str, Any]:
    if values.dtype.kind == "f":
        return {"time": values.copy(), "epoch_ns": stored.about.get("epoch_ns", 0)}
    epoch, time = from_stamps(values)
    if "epoch_ns" in stored.about:
        epoch, time = stored.about["epoch_ns"], (values - stored.about["epoch_ns"]) / 1e9
    too_long = np.abs(time).max(initial=0.0) > EXACT_SECONDS
    return {"time": time, "epoch_ns": epoch, "_stamps": values if too_long else None}


def _resampled(times: Times, numbers: Array, clock: dict[str, Any]) -> Array:
    """A quantity at the log's times: linear between its samples, and NaN in gaps."""
    wanted = clock["time"]
    if not times.valid.any():
        return np.full((len(wanted), numbers.shape[1]), np.nan)
    stamps, rows = np.unique(times.stamps[times.valid], return_index=True)
    samples = (stamps - clock["epoch_ns"]) / 1e9
    longest = longest_step(samples)
    # At the ends and in a gap, a sample stands for the time just beyond it.
    around = Bracket.of(samples, wanted, longest)
    nearest = samples[np.where(around.fraction < 0.5, around.before, around.after)]
    held = ~around.covered & (np.abs(wanted - nearest) <= longest)
    around = Bracket.of(samples, np.where(held, nearest, wanted), longest)
    return np.asarray(around.linear(numbers[times.valid][rows]))


def _simulated(stored: Stored) -> dict[str, Any]:
    if stored.about.get("scenario") is None:
        return {}
    endings = {
        how: {int(run): float(time) for run, time in stored.about.get(how, {}).items()}
        for how in ("diverged", "crashed")
    }
    return {key: stored.about.get(key) for key in ("scenario", "seed", "replay")} | endings


def _source(file: File, stream: str, stored: Stored) -> Source:
    if first := stored.about.get("source"):  # A log that we stored remembers where it came from.
        return Source._of(first)
    return Source(
        path=file.name,
        format=stored.format,
        stream=stream,
        exporter=stored.exporter,
        convention=stored.convention,
        notes=tuple(stored.notes),
        **stored.provenance,
    )
