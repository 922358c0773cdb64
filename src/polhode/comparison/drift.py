"""The drift of KITTI's odometry benchmark.

From Geiger, Lenz and Urtasun, "Are we ready for autonomous driving? The KITTI vision benchmark
suite", CVPR 2012.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polhode.comparison import pose_errors, segments
from polhode.errors import InputError
from polhode.groups.arrays import as_floats
from polhode.logs.trajectory import Trajectory

KITTI_LENGTHS = tuple(100.0 * n for n in range(1, 9))
_MOST_LENGTHS = 1000


@dataclass(frozen=True)
class Drift:
    """The mean, over segments of several lengths, of the relative error over the length.

    Attributes:
        translation_percent: Of the distance travelled.
        rotation_deg_per_100m: KITTI's site gives a hundredth of this, in deg/m.
        segments: How many there were.
        by_length: The same for each length alone, in metres, if the path is long enough for it.
    """

    translation_percent: float
    rotation_deg_per_100m: float
    segments: int
    by_length: dict[float, "Drift"] = field(default_factory=dict, repr=False)


def checked_lengths(given: Any) -> tuple[float, ...]:
    lengths = np.unique(as_floats(given, "compare: lengths"))
    if not (0 < len(lengths) <= _MOST_LENGTHS and lengths[0] > 0.0 and lengths[-1] < np.inf):
        raise InputError(f"lengths must be 1 to {_MOST_LENGTHS:,} positive distances in metres.")
    return tuple(lengths.tolist())


def drift_of(ours: Trajectory, true: Trajectory, lengths: Sequence[float]) -> Drift | None:
    if true.position is None or true.attitude is None:
        return None
    along, each = segments.travelled(true.position), {}
    for length in lengths:
        errors = pose_errors.relative(ours, true, segments.of_kitti(along, length), 2)
        if len(errors["angle"]):
            each[length] = 100.0 / length * np.c_[errors["position"], np.degrees(errors["angle"])]

    def mean(errors: Any, **more: Any) -> Drift:
        translation, rotation = errors.mean(axis=0).tolist()
        return Drift(translation, rotation, len(errors), **more)

    by_length = {length: mean(errors) for length, errors in each.items()}
    return mean(np.concatenate([*each.values()]), by_length=by_length) if each else None
