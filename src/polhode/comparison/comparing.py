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
from polhode.comparison.diagnosis import Diagnosis, diagnose, path_moments
from polhode.errors import InputError, suggestion, warn
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs import meeting
from polhode.logs.trajectory import Trajectory

DISAGREE_DEGREES = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The errors at each pair of rows, by name: "position" in metres, and "angle", "heading" and
    "inclination" in radians. One is absent if either log lacks what it needs.

    Attributes:
        estimate: Its paired rows, after the alignment.
        truth: Its paired rows.
        absolute: The error of each pair.
        relative: The error in the motion from each `delta`-th pair to the next.
        diagnosis: Why the attitudes disagree, or None if nothing is amiss. It is never applied.
    """

    estimate: Trajectory
    truth: Trajectory
    alignment: Alignment
    absolute: dict[str, Array]
    relative: dict[str, Array]
    diagnosis: Diagnosis | None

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
) -> Comparison:
    """Compare two trajectories, or two files. Nothing is repaired but by `align`.

    Args:
        align: "none", "yaw" (a turn about z and a shift), "rigid" or "similarity" (and a scale).
        max_difference: The most, in seconds, by which the stamps of a pair of rows may differ.
        delta: The number of pairs over which relative errors are taken.

    >>> run = ph.simulate("flip")
    >>> moved = ph.Trajectory(time=run.time, position=run.position + [3, 4, 0])
    >>> round(ph.compare(moved, run).statistics()["absolute"]["position_m"]["rmse"], 9)
    5.0
    """
    if (kind := str(align).lower()) not in ALIGNMENTS:
        raise InputError(f"There is no alignment '{align}'. {suggestion(kind, ALIGNMENTS)}")
    if not (isinstance(delta, numbers.Integral) and delta >= 1 and max_difference >= 0.0):
        raise InputError("delta must be a whole number from 1, and max_difference zero or more.")
    ours, true = (_usable(name, each) for name, each in (("estimate", estimate), ("truth", truth)))
    ours = meeting.in_frame_of(ours, true, ("estimate", "truth"), shifted_later=kind != "none")
    time = ours.time
    # KITTI's poses have no stamps of their own, and go row by row.
    by_row = len(ours) == len(true) and all(
        log.source and log.source.format == "kitti" for log in (ours, true)
    )
    time = true.time if by_row else time
    rows, true_rows = nearest_pairs(time, true.time, max_difference)
    if not len(rows):
        apart = time[0] > true.time[-1] or true.time[0] > time[-1]
        raise InputError(
            f"The estimate ({time[0]:.3f} to {time[-1]:.3f} s) and the truth ("
            f"{true.time[0]:.3f} to {true.time[-1]:.3f} s) "
            + (
                "do not overlap in time. Check their clocks."
                if apart
                else f"share no stamp to {max_difference:g} s. Raise --max-difference."
            )
        )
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

    alignment = Alignment(kind, SO3.identity(), np.zeros(3))
    if kind != "none":
        alignment = (by_positions if "position" in a else by_attitudes)(
            kind, a[shared[0]], b[shared[0]]
        )
        if "position" in a:
            a["position"] = (
                alignment.scale * alignment.rotation.rotate(a["position"]) + alignment.translation
            )
        if "attitude" in a:
            a["attitude"] = alignment.rotation @ a["attitude"]
    absolute = _errors(a, b)
    diagnosis = None
    if (
        "angle" in absolute
        and np.degrees(np.sqrt(np.mean(absolute["angle"] ** 2))) > DISAGREE_DEGREES
    ):
        paths = path_moments(a["position"], b["position"]) if "position" in a else np.zeros((3, 3))
        diagnosis = diagnose(
            time, alignment.rotation @ ours.attitude, true.time, true.attitude, not by_row, paths
        )
    clock: dict[str, Any] = {
        "time": true.time[true_rows],
        "epoch_ns": true.epoch_ns,
        "world": true.world,
        "origin": true.origin,
    }
    paired = Trajectory(**clock, **a), Trajectory(**clock, **b)
    return Comparison(*paired, alignment, absolute, _relative(a, b, delta), diagnosis)


def _rows(log: Trajectory, key: str, rows: Any) -> Any:
    numbers = np.take(dict(log._quantities())[key], rows, axis=0)
    return SO3._of(numbers, numbers.dtype) if key == "attitude" else numbers


def _usable(name: str, given: Any) -> Trajectory:
    if not isinstance(given, Trajectory):
        from polhode.formats.reading import reading

        with reading(given) as reader:
            given = reader.read("trajectory", last=True, repeats=True)
    if given.runs is not None or not len(given) or (np.diff(given.time) < 0.0).any():
        raise InputError(f"The {name} must be one run, with rows in order of time.")
    given = meeting.placed(given)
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


def _angles(error_in_world: SO3) -> dict[str, Array]:
    """Heading is the part about the vertical, and inclination is the rest."""
    w, x, y, z = np.abs(error_in_world._numbers.T)
    return {
        "angle": error_in_world.angle_to(SO3.identity()),
        "heading": 2.0 * np.arctan2(z, w),
        "inclination": 2.0 * np.arctan2(np.sqrt(x * x + y * y), np.sqrt(w * w + z * z)),
    }


def _errors(a: dict[str, Any], b: dict[str, Any]) -> dict[str, Array]:
    errors = {"position": _lengths(a["position"] - b["position"])} if "position" in a else {}
    return errors | (_angles(a["attitude"] @ b["attitude"].inverse()) if "attitude" in a else {})


def _relative(a: dict[str, Any], b: dict[str, Any], delta: int) -> dict[str, Array]:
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

    return _errors(motions(a), motions(b))
