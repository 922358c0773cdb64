"""Converts arrays from one convention to another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError, suggestion, warn
from polhode.frames.convention import Convention
from polhode.frames.conversion import Change, mapped
from polhode.frames.presets import convention
from polhode.groups.arrays import Floats, as_floats, require_finite

# The axes of each vector. An attitude's are those of its error.
AXES = dict.fromkeys(("position", "velocity", "world"), "world")
AXES |= dict.fromkeys(
    ("angular_velocity", "body_velocity", "gyro", "accel", "magnetometer"), "body"
)
AXES |= {"body": "body", "attitude": "body"}
KINDS = ("quaternion", "matrix", *AXES)


def convert(
    source: Convention | str,
    target: Convention | str,
    *,
    blocks: Sequence[str] = (),
    **quantities: ArrayLike,
) -> dict[str, Floats]:
    """Convert quantities together, and return them under the same names. Batches are welcome.

    - `attitude` is (..., 4) quaternions, in each convention's own order, and `matrix` (..., 3, 3).
    - `position` and `velocity` are in world axes.
    - `angular_velocity`, `body_velocity`, `gyro`, `accel` and `magnetometer` are in body axes.
    - `<name>_covariance` is (..., 3, 3). An attitude's is that of its error in body axes, which is
      Hamilton's error on the right and JPL's on the left.
    - `covariance` is a joint one, and `blocks` names its 3-vectors in order. "world" and "body"
      stand for any other vector in those axes.

    >>> ned = ph.conventions.convert(
    ...     "ros", "px4", attitude=[0, 0, 0, 1], position_covariance=np.diag([1, 4, 9])
    ... )
    >>> ned["attitude"].round(4), ned["position_covariance"].diagonal()
    (array([0.7071, 0.    , 0.    , 0.7071]), array([4., 1., 9.]))
    """
    change, converted = Change(convention(source), convention(target)), {}
    named = {name.removesuffix("_covariance") for name in quantities}
    has_rates = "angular_velocity" in named or "angular_velocity" in (blocks or ())
    if has_rates and "world" in (change.source.rate_axes, change.target.rate_axes):
        warn(
            "convert: angular_velocity is in body axes on both sides, but one of these conventions "
            "has it in world axes. Give such a rate as velocity=, or add body_rates to the "
            "convention."
        )
    for name, given in quantities.items():
        if not name.endswith("covariance"):
            converted[name] = changed(change, name, given, f"convert: {name}")
            continue
        parts = blocks if name == "covariance" else [name.removesuffix("_covariance")]
        if isinstance(parts, str) or not parts:
            raise InputError(
                'convert: name the covariance\'s parts: blocks=["position", "attitude"].'
            )
        matrix = np.zeros((3 * len(parts),) * 2)
        for at, part in enumerate(parts):
            matrix[3 * at : 3 * at + 3, 3 * at : 3 * at + 3] = change.axes(AXES[_known(part, AXES)])
        covariance = _checked(given, f"convert: {name}", matrix.shape)
        converted[name] = mapped(matrix, mapped(matrix, covariance).mT).mT.astype(covariance.dtype)
    return converted


def _known(kind: Any, choices: Any) -> str:
    if not isinstance(kind, str) or kind not in choices:
        raise InputError(f"{kind!r} is no kind of quantity. {suggestion(str(kind), choices)}")
    return kind


def _checked(given: Any, name: str, shape: tuple[int, ...]) -> Floats:
    array = as_floats(given, name, shape)
    require_finite(array, name, len(shape))
    return array


def shape_of(kind: str) -> tuple[int, ...]:
    return {"attitude": (4,), "quaternion": (4,), "matrix": (3, 3)}.get(_known(kind, KINDS), (3,))


def changed(change: Change, kind: str, given: Any, name: str) -> Floats:
    array = _checked(given, name, shape := shape_of(kind))
    if shape == (3,):
        return mapped(change.axes(AXES[kind]), array).astype(array.dtype)
    return (change.quaternions if shape == (4,) else change.matrices)(array).astype(array.dtype)
