"""Turns a stream into a log: puts its rows in order, and counts what is wrong with them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.errors import warn
from polhode.formats.clock import Times
from polhode.formats.columns import why_not
from polhode.formats.numbers import as_stored, unescaped
from polhode.formats.quantities import Quantities
from polhode.formats.stored import IMU, File, Stored
from polhode.frames.convention import HOUSE, Convention, axes_of
from polhode.frames.geodesy import east_north_up
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.imu import ImuLog
from polhode.logs.log import Log, Source
from polhode.logs.timing import EXACT_SECONDS, Bracket, from_stamps, gaps, longest_step
from polhode.logs.trajectory import Trajectory

Rows = NDArray[np.intp] | slice

_MAIN = {"position", "attitude", "geodetic", "gyro", "accel"}


def assemble(
    file: File, stream: str, stored: Stored, kind: str, times: Times | None, repeats: bool
) -> Log:
    """`times` are for a stream that has none of its own. Its columns are given up."""
    reader, notes = Quantities(file, stored), stored.notes
    group = ImuLog if kind == IMU else Trajectory
    with np.errstate(all="ignore"):
        times, found = reader.times() or times, reader.of(kind)
        runs = reader.numbers("run", ("run",))
    if not found:
        raise why_not(file, stored, kind)
    if times is None:
        raise file.refuse(
            'it has no times. Give --rate HZ, or name the column: --columns "t=NAME".'
        )
    extras = _extras(stored, reader.used, group)
    stored.columns = None

    rows: Rows = slice(None)
    fields = _simulated(stored)
    if runs is not None and (count := _ensemble_size(file, runs[:, 0], times)):
        rows, shape = slice(len(runs) // count), (count, len(runs) // count)
        found = {key: numbers.reshape(*shape, -1) for key, numbers in found.items()}
        extras = {key: column.reshape(shape) for key, column in extras.items()}
        if (
            blank := np.isnan(next(iter(found.values()))).any(axis=(1, 2)).sum()
        ) and not stored.about:
            notes.append(f"{blank:,} of the runs have rows of NaN")
    elif not stored.about:  # What we wrote ourselves comes back as it was.
        rows = _usable_rows(file, times, found, notes, repeats)
        for table in (found, extras):
            for key in table:
                table[key] = table[key][rows]

    fields |= _clock(times.values[rows], stored)
    if not stored.about and len(holes := gaps(fields["time"])):
        start, end = holes[np.diff(holes).argmax()]
        notes.append(
            f"{_count(len(holes), 'gap')}, the longest {end - start:.3g} s after t = {start:.3f} s"
        )
    for companion in stored.companions:
        found = _resampled(file, companion, kind, fields, notes) | found
    if "geodetic" in found and "position" not in found and not stored.about:
        known = found["geodetic"][np.isfinite(found["geodetic"]).all(axis=-1)]
        if len(known):
            found["position"] = east_north_up(found["geodetic"], known[0])
    quantities: dict[str, Any] = dict(found)
    if "attitude" in found:
        quantities["attitude"] = SO3._of(found["attitude"], np.dtype(np.float64))
    if notes:
        warn(f"{file.name}{f', {stream}' * bool(stream)}: {'; '.join(notes)}.")
    world = stored.convention.world if axes_of("world", stored.convention.world) is None else "ENU"
    return group(
        **fields, **quantities, extras=extras, world=world, source=_source(file, stream, stored)
    )


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _extras(stored: Stored, used: set[str], group: type[Log]) -> dict[str, NDArray[Any]]:
    table, is_text = stored.columns, stored.format == "csv"
    taken = {"run", "t", "t_ns", *(c for each in group._QUANTITIES.values() for c in each.columns)}
    extras, others = {}, [name for name, _ in stored.roles.values() if name not in used]
    if stored.extras is None and others and replace(stored.convention, order="wxyz") != HOUSE:
        stored.notes.append(
            f"{', '.join(others)} are kept as stored. To convert all, use --to polhode"
        )
    for name in table.column_names if stored.extras is None else stored.extras:
        if name in used or (table[name].null_count == len(table) and not stored.about):
            continue
        if name in stored.faults:
            stored.notes.append(stored.faults[name].partition(" like the")[0] + ", and is NaN")
        key = unescaped(name) if is_text else name
        if not stored.about:
            key += "_as_stored" * (key in taken)
        elif key == "t":
            continue  # The file also has its stamps in nanoseconds, and those were read.
        extras[key] = as_stored(table[name], escaped=is_text)
    return extras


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
    file: File, times: Times, found: dict[str, Array], notes: list[str], keep_repeats: bool
) -> Rows:
    """Those that have a time of their own and the main quantities, in order of time."""
    whole = {key: ~np.isnan(numbers @ np.zeros(numbers.shape[1])) for key, numbers in found.items()}
    # A column that is mostly empty was logged more slowly, and its holes cost no rows.
    main = [whole[key] for key in _MAIN & whole.keys() if 2 * whole[key].sum() >= len(whole[key])]
    usable = times.valid & (np.all(main, axis=0) if main else np.any([*whole.values()], axis=0))
    if not usable.any():
        raise file.refuse("no row has both a time and numbers. Check that it was exported whole.")
    if blank := len(usable) - int(usable.sum()):
        notes.append(f"{_count(blank, 'row')} of NaN or with no time left out")
    for key in found:
        if partly := int((usable & ~whole[key]).sum()):
            notes.append(f"{key} is NaN in {_count(partly, 'row')}")
    if not blank and (times.values[1:] > times.values[:-1]).all():
        return slice(None)
    rows = np.flatnonzero(usable)
    values = times.values[rows]
    if backward := int((values[1:] < values[:-1]).sum()):
        notes.append(f"time goes backwards {_count(backward, 'time')}, so the rows were sorted")
        rows = rows[np.argsort(values, kind="stable")]
        values = times.values[rows]
    fresh = np.r_[True, values[1:] != values[:-1]] | keep_repeats
    if repeats := len(rows) - int(fresh.sum()):
        notes.append(f"{_count(repeats, 'row')} with a repeated stamp left out")
    return rows[np.flatnonzero(fresh)]


def _clock(values: NDArray[Any], stored: Stored) -> dict[str, Any]:
    if values.dtype.kind == "f":
        return {"time": values.copy(), "epoch_ns": stored.about.get("epoch_ns", 0)}
    epoch, time = from_stamps(values)
    if "epoch_ns" in stored.about:
        epoch, time = stored.about["epoch_ns"], (values - stored.about["epoch_ns"]) / 1e9
    too_long = np.abs(time).max(initial=0.0) > EXACT_SECONDS
    return {"time": time, "epoch_ns": epoch, "_stamps": values if too_long else None}


def _resampled(
    file: File, companion: Stored, kind: str, clock: dict[str, Any], notes: list[str]
) -> dict[str, Array]:
    """Another stream's quantities at the log's times: linear between samples, and NaN in gaps."""
    reader, wanted = Quantities(file, companion), clock["time"]
    times, found = reader.times(), reader.of(kind)
    notes += companion.notes
    if times is None or not times.valid.any():
        return {}
    stamps, rows = np.unique(times.values[times.valid], return_index=True)
    samples = (stamps - clock["epoch_ns"]) / 1e9
    longest = longest_step(samples)
    # At the ends and in a gap, a sample stands for the time just beyond it.
    around = Bracket.of(samples, wanted, longest)
    nearest = samples[np.where(around.fraction < 0.5, around.before, around.after)]
    held = ~around.covered & (np.abs(wanted - nearest) <= longest)
    around = Bracket.of(samples, np.where(held, nearest, wanted), longest)
    found = {key: around.linear(numbers[times.valid][rows]) for key, numbers in found.items()}
    for key, numbers in found.items():
        if missing := int(np.isnan(numbers).any(axis=1).sum()):
            notes.append(f"{key} is logged at other times, and is NaN in {_count(missing, 'row')}")
    return found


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
        convention = Convention(**first["convention"])
        return replace(Source(**first), convention=convention, notes=tuple(first["notes"]))
    return Source(
        path=file.name,
        format=stored.format,
        stream=stream,
        convention=stored.convention,
        time_system=stored.time_system,
        notes=tuple(stored.notes),
    )
