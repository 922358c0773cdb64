"""Absolute and relative errors of an estimate against a truth."""

import numbers
import os
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from polhode.comparison.alignment import (
    ALIGNMENTS,
    Alignment,
    by_attitudes,
    by_positions,
    nearest_pairs,
)
from polhode.comparison.determinacy import check_count
from polhode.comparison.diagnosis import Diagnosis, diagnose
from polhode.comparison.ordinary import Paths
from polhode.comparison.vertical import index_of, vertical_of
from polhode.errors import InputError, choice, warn
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs import common_frame
from polhode.logs.trajectory import Trajectory

DISAGREE_DEGREES = 0.1

_NAMES = "estimate", "truth"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The errors at each pair of rows, by name: "position" in metres, and "angle", "heading" and
    "inclination" in radians. One is absent if either log lacks what it needs.

    Attributes:
        estimate: Its paired rows, in the truth's frame and after the alignment.
        truth: Its paired rows.
        absolute: The error of each pair.
        relative: The error in the motion from each `delta`-th pair to the next.
        diagnosis: Why the attitudes disagree, or None if nothing is amiss. It is never applied.
        vertical: The world axis that heading is about, such as "+z".
        notes: The warnings about frames and the alignment, which put the errors in doubt.
    """

    estimate: Trajectory
    truth: Trajectory
    alignment: Alignment
    absolute: dict[str, Array]
    relative: dict[str, Array]
    diagnosis: Diagnosis | None
    vertical: str = "+z"
    notes: tuple[str, ...] = ()

    def statistics(self) -> dict[str, dict[str, dict[str, float]]]:
        """RMSE, mean, median, std, min and max of each error, with angles in degrees."""

        def of(errors: Array) -> dict[str, float]:
            figures = {"rmse": np.sqrt(errors @ errors / len(errors)), "mean": errors.mean()}
            figures |= {"median": np.median(errors), "std": errors.std()}
            return {
                k: float(v)
                for k, v in (figures | {"min": errors.min(), "max": errors.max()}).items()
            }

        return {
            title: {
                f"{name}_{'m' if name == 'position' else 'deg'}": of(
                    e if name == "position" else np.degrees(e)
                )
                for name, e in errors.items()
                if len(e)
            }
            for title, errors in (("absolute", self.absolute), ("relative", self.relative))
        }

    def __repr__(self) -> str:
        return f"<Comparison: {len(self.truth)} pairs, alignment {self.alignment.kind}>"


def compare(
    estimate: Trajectory | str | os.PathLike[str],
    truth: Trajectory | str | os.PathLike[str],
    *,
    align: str = "none",
    max_difference: float = 0.01,
    delta: int = 1,
    time_offset: float = 0.0,
    vertical: str | None = None,
) -> Comparison:
    """Compare two trajectories, or two files, on the truth's origin and clock.

    Nothing is repaired but by `align` and `time_offset`. An alignment that the motion does not
    determine is warned of, or refused.

    Args:
        align: "none", "yaw" (a turn about the vertical and a shift), "rigid" or "similarity" (and
            a scale).
        max_difference: The most, in seconds, by which the stamps of a pair of rows may differ.
        delta: The number of pairs over which relative errors are taken.
        time_offset: Seconds that are added to the estimate's stamps.
        vertical: The truth's world axis that points up, such as "-y". By default its world says.

    >>> run = ph.simulate("flip")
    >>> moved = ph.Trajectory(time=run.time, position=run.position + [3, 4, 0])
    >>> round(ph.compare(moved, run).statistics()["absolute"]["position_m"]["rmse"], 9)
    5.0
    """
    kind = choice("The alignment", align, ALIGNMENTS)
    if not (isinstance(delta, numbers.Integral) and delta >= 1 and max_difference >= 0.0):
        raise InputError("delta must be a whole number from 1, and max_difference zero or more.")
    if not (isinstance(time_offset, numbers.Real) and abs(time_offset) < 1e10):
        raise InputError(f"The time offset must be a number of seconds, not {time_offset!r}.")
    notes: list[str] = []

    def say(doubt: str) -> None:
        notes.append(doubt)
        warn(doubt)

    ours, true = map(_usable, _NAMES, (estimate, truth))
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
    vertical = vertical_of(true, vertical, kind == "yaw" or "attitude" in shared, say)
    up = index_of(vertical)
    alignment, a = _aligned(kind, a, b, up, say)
    absolute = _errors(a, b, up)
    diagnosis = None
    if (
        "angle" in absolute
        and np.degrees(np.sqrt(np.mean(absolute["angle"] ** 2))) > DISAGREE_DEGREES
    ):
        paths = Paths.of(a["position"], b["position"], alignment, up) if "position" in a else None
        diagnosis = diagnose(
            time, alignment.rotation @ ours.attitude, true.time, true.attitude, not by_row, paths
        )
    frame: dict[str, Any] = {
        "time": true.time[true_rows],
        "epoch_ns": true.epoch_ns,
        "world": true.world,
        "origin": true.origin,
    }
    paired = Trajectory(**frame, **a), Trajectory(**frame, **b)
    relative = _relative(a, b, delta, up)
    return Comparison(*paired, alignment, absolute, relative, diagnosis, vertical, tuple(notes))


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
        from polhode.formats.reader import reading

        with reading(given) as reader:
            given = reader.read("trajectory", last=True, repeats=True)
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


def _lengths(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))


def _angles(error_in_world: SO3, up: int) -> dict[str, Array]:
    """Heading is the part about the vertical, and inclination is the rest."""
    w, *parts = np.abs(error_in_world._numbers.T)
    z, x, y = parts[up:] + parts[:up]
    return {
        "angle": error_in_world.angle_to(SO3.identity()),
        "heading": 2.0 * np.arctan2(z, w),
        "inclination": 2.0 * np.arctan2(np.sqrt(x * x + y * y), np.sqrt(w * w + z * z)),
    }


def _errors(a: dict[str, Any], b: dict[str, Any], up: int) -> dict[str, Array]:
    errors = {"position": _lengths(a["position"] - b["position"])} if "position" in a else {}
    return errors | (
        _angles(a["attitude"] @ b["attitude"].inverse(), up) if "attitude" in a else {}
    )


def _relative(a: dict[str, Any], b: dict[str, Any], delta: int, up: int) -> dict[str, Array]:
    """Of each motion, as seen from the pose where it starts."""

    def motions(log: dict[str, Any]) -> dict[str, Any]:
        moved = {"position": np.diff(log["position"][::delta], axis=0)} if "position" in log else {}
        if "attitude" not in log:
            return moved
        attitude = log["attitude"][::delta]
        back = attitude[:-1].inverse()
        # Turned into the truth's world, where heading and inclination mean something.
        to_world = b["attitude"][::delta][:-1]
        return {key: back.rotate(each) for key, each in moved.items()} | {
            "attitude": to_world @ back @ attitude[1:]
        }

    return _errors(motions(a), motions(b), up)
