"""Absolute and relative errors of an estimate against a truth."""

import numbers
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from polhode.comparison import pose_errors, sequences
from polhode.comparison.alignment import (
    ALIGNMENTS,
    Alignment,
    by_attitudes,
    by_positions,
    nearest_pairs,
)
from polhode.comparison.determinacy import check_count
from polhode.comparison.diagnosis import diagnose
from polhode.comparison.drift import KITTI_LENGTHS, checked_lengths
from polhode.comparison.ordinary import Paths
from polhode.comparison.result import Comparison, label_of
from polhode.comparison.segments import ONE_PAIR, Delta
from polhode.comparison.sequences import LogFile
from polhode.comparison.table import ComparisonTable
from polhode.comparison.vertical import index_of, vertical_of
from polhode.errors import InputError, InputWarning, choice, warn
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs import common_frame
from polhode.logs.trajectory import Trajectory

DISAGREE_DEGREES = 0.1

_NAMES = "estimate", "truth"


LogLike = Trajectory | str | os.PathLike[str]


@dataclass(frozen=True)
class Method:
    """The arguments of `compare`, checked."""

    align: str
    max_difference: float
    delta: Delta
    time_offset: float
    vertical: str | None
    all_pairs: bool
    pairs_from_truth: bool
    lengths: tuple[float, ...]


def compare(
    estimate: LogLike | Sequence[Any] | Mapping[str, Any],
    truth: LogLike | Mapping[str, LogLike],
    *,
    align: str = "none",
    max_difference: float = 0.01,
    delta: int | str = 1,
    time_offset: float = 0.0,
    vertical: str | None = None,
    all_pairs: bool = False,
    pairs_from_truth: bool = False,
    lengths: Sequence[float] = KITTI_LENGTHS,
) -> Comparison | ComparisonTable | Any:
    """Compare trajectories, or files, with their truth, on its origin and clock.

    Nothing is repaired but by `align` and `time_offset`. An alignment that the motion does not
    determine is warned of, or refused.

    Args:
        estimate: One, which gives a `Comparison`. A list of them, or a dict by name, gives a
            `ComparisonTable`. Where the truth has several sequences, each is like the truth.
        truth: One, or several sequences: a dict by name, or a path with `{sequence}` in it.
        align: "none", "yaw" (a turn about the vertical and a shift), "rigid" or "similarity" (and
            a scale).
        max_difference: The most, in seconds, by which the stamps of a pair of rows may differ.
        delta: The segments of relative errors: a number of pairs, or a string such as "100 m" of
            distance travelled, or "1 s".
        time_offset: Seconds that are added to the estimate's stamps.
        vertical: The truth's world axis that points up, such as "-y". By default its world says.
        all_pairs: Start a segment at every pair, and not only where the last one ends.
        pairs_from_truth: Measure a distance in `delta` along the truth. By default it is along the
            estimate, as in evo.
        lengths: In metres, of the segments of `drift`. By default KITTI's: 100, 200, … 800.

    >>> run = ph.simulate("flip")
    >>> moved = ph.Trajectory(time=run.time, position=run.position + [3, 4, 0])
    >>> round(ph.compare(moved, run).statistics()["absolute"]["position_m"]["rmse"], 9)
    5.0
    >>> print(ph.compare({"moved": moved, "same": run}, run).to_markdown("ate"))
    | Estimate | ATE RMSE (m) |
    | :-- | --: |
    | moved | 5.00 |
    | same | **0.00** |
    """
    if not (isinstance(max_difference, numbers.Real) and max_difference >= 0.0):
        raise InputError(f"max_difference must be zero or more seconds, not {max_difference!r}.")
    if not (isinstance(time_offset, numbers.Real) and abs(time_offset) < 1e10):
        raise InputError(f"The time offset must be a number of seconds, not {time_offset!r}.")
    method = Method(
        choice("The alignment", align, ALIGNMENTS),
        max_difference,
        Delta.of(delta),
        time_offset,
        vertical,
        all_pairs,
        pairs_from_truth,
        checked_lengths(lengths),
    )
    if not any(map(sequences.is_several, (estimate, truth))):
        return _compared(_usable("estimate", estimate), _usable("truth", truth), method)
    logs, truths = sequences.arranged(estimate, truth)
    found: dict[str, dict[str, Comparison]] = {key: {} for key in truths}
    for key, row in found.items():
        with _about(key):
            true = _usable("truth", truths[key])
        for name in (name for name, own in logs.items() if key in own):
            with _about(label_of(name, key)):
                row[name] = _compared(_usable("estimate", logs[name][key]), true, method)
    return ComparisonTable(list(logs), found)


@contextmanager
def _about(place: str) -> Iterator[None]:
    """Puts a place in front of each warning and error."""
    prefix = f"{place}: " * bool(place)
    try:
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always", InputWarning)
            yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    for each in said:
        warn(f"{prefix}{each.message}", each.category)


def _compared(ours: Trajectory, true: Trajectory, method: Method) -> Comparison:
    kind, max_difference, time_offset = method.align, method.max_difference, method.time_offset
    notes: list[str] = []

    def say(doubt: str) -> None:
        notes.append(doubt)
        warn(doubt)

    ours, true = common_frame.met(ours, true, _NAMES, say, shifted_later=kind != "none")
    # KITTI's poses have no stamps of their own, and go row by row.
    by_row = (
        len(ours) == len(true)
        and not time_offset
        and all(log.source and log.source.format == "kitti" for log in (ours, true))
    )
    time = true.time if by_row else ours.time + time_offset
    rows, true_rows = nearest_pairs(time, true.time, max_difference)
    if not len(rows):
        raise InputError(_unpaired(time, true, max_difference, time_offset))
    shared = [
        key
        for key in ("position", "attitude")
        if getattr(ours, key) is not None and getattr(true, key) is not None
    ]
    if not shared:
        raise InputError("The estimate and the truth have neither position nor attitude in common.")
    a, b = (
        {key: _rows(log, key, picked) for key in shared}
        for log, picked in ((ours, rows), (true, true_rows))
    )
    vertical = vertical_of(true, method.vertical, kind == "yaw" or "attitude" in shared, say)
    up = index_of(vertical)
    alignment, a = _aligned(kind, a, b, up, say)
    frame: dict[str, Any] = {"time": true.time[true_rows], "epoch_ns": true.epoch_ns}
    frame |= {"world": true.world, "origin": true.origin}
    estimate, truth = Trajectory(**frame, **a), Trajectory(**frame, **b)
    absolute = pose_errors.absolute(estimate, truth, up)
    diagnosis = None
    if (
        "angle" in absolute
        and np.degrees(np.sqrt(np.mean(absolute["angle"] ** 2))) > DISAGREE_DEGREES
    ):
        paths = Paths.of(a["position"], b["position"], alignment, up) if "position" in a else None
        diagnosis = diagnose(
            time, alignment.rotation @ ours.attitude, true.time, true.attitude, not by_row, paths
        )
    along = (truth if method.pairs_from_truth else estimate).position
    segments = method.delta.segments(truth.time, along, method.all_pairs)
    if not len(segments[0]) and method.delta != ONE_PAIR:
        warn(f"No segment of {method.delta} was found, so there is no relative error. Lower delta.")
    return Comparison(
        estimate,
        truth,
        alignment,
        absolute,
        pose_errors.relative(estimate, truth, segments, up),
        diagnosis,
        vertical,
        tuple(notes),
        str(method.delta),
        np.stack(segments, axis=1),
        method.lengths,
    )


def _unpaired(time: Array, truth: Trajectory, max_difference: float, time_offset: float) -> str:
    if cause := common_frame.no_overlap(time, truth.time, truth.epoch_ns, _NAMES):
        return (
            f"{cause} Give the seconds to add to the estimate's stamps: --time-offset "
            f"{truth.time[0] - time[0] + time_offset:.6f} starts them together."
        )
    return (
        f"The estimate ({time[0]:.3f} to {time[-1]:.3f} s) and the truth ({truth.time[0]:.3f} to "
        f"{truth.time[-1]:.3f} s) share no stamp to {max_difference:g} s. Raise --max-difference."
    )


def _aligned(
    kind: str, a: dict[str, Any], b: dict[str, Any], up: int, say: common_frame.Say
) -> tuple[Alignment, dict[str, Any]]:
    if kind == "none":
        return Alignment(kind, SO3.identity(), np.zeros(3)), a
    if "position" in a:
        found = by_positions(kind, a["position"], b["position"], up, say)
        moved = {"position": found.scale * found.rotation.rotate(a["position"]) + found.translation}
    else:
        found, moved = by_attitudes(kind, a["attitude"], b["attitude"], up), {}
    check_count(kind, len(next(iter(a.values()))), "position" in a, say)
    return found, moved | ({"attitude": found.rotation @ a["attitude"]} if "attitude" in a else {})


def _rows(log: Trajectory, key: str, rows: Any) -> Any:
    numbers = np.take(dict(log._quantities())[key], rows, axis=0)
    return SO3._of(numbers, numbers.dtype) if key == "attitude" else numbers


def _usable(name: str, given: Any) -> Trajectory:
    if not isinstance(given, Trajectory):
        given = (given if isinstance(given, LogFile) else LogFile(given)).read()
    if given.runs is not None or not len(given) or (np.diff(given.time) < 0.0).any():
        raise InputError(f"The {name} must be one run, with rows in order of time.")
    given = common_frame.placed(given)
    poses = {key: rows for key, rows in given._quantities() if key in ("position", "attitude")}
    whole = np.all([np.isfinite(rows @ np.zeros(rows.shape[1])) for rows in poses.values()], axis=0)
    if whole.all():
        return cast(Trajectory, given)
    if not whole.any():
        raise InputError(f"The {name} has no row without NaN.")
    warn(f"The {name} has {(~whole).sum():,} rows with NaN, which are left out of the comparison.")
    return cast(Trajectory, given._picked(np.flatnonzero(whole)))
