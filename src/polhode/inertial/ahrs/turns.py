"""Whether a magnetometer turns as the gyro does, and what fault would explain it if not.

In axes that the gyro holds still, the Earth's field is the same before and after a turn by θ. An
offset h that turns with the body changes it by 2 sin(θ/2) |h|, and can put the heading out by
|h| / H, where H is the level part of the field. Soft iron and wrong axes show in the same way.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from polhode.groups.so3 import SO3
from polhode.inertial.ahrs.blocks import Columns
from polhode.inertial.ahrs.glance import MOST_BIAS
from polhode.jit.elementwise import Array

_LAGS = 3 * 2 ** np.arange(6)  # In blocks, from 0.6 to 19 s.
_LEAST_CHORD, _AMPLE_CHORD, _LEAST_PAIRS = 0.15, 0.7, 8
_WIDE_TURN = 1.2  # rad about the vertical, which determines the level part of the iron.
_USUAL_CHANGE = 0.025  # Of the field's strength, from place to place.
_SUDDEN = 0.1  # Of that too, from one block to the next.

# The unknowns are the gyro's bias, the magnetometer's delay, and its offset or its rotation.
_PRIOR = np.array([0.05] * 3 + [0.02] + [0.5] * 3)
_MOST_ROUNDS, _CONVERGED = 8, 2e-3

Fault = Literal["iron", "axes"]


def _times(matrices: Array, vectors: Array) -> Array:
    return np.asarray(np.einsum("nij,nj->ni", matrices, vectors))


class TurnFit(NamedTuple):
    change: float  # The median, over a turn.
    is_steady: bool  # Whether that is no more than noise and the surroundings give.
    misfit: float  # The error in heading that three turns in four show, in radians.
    fault: Array  # The offset, or the rotation vector.
    effect: float  # The error in heading that it can make.
    is_wide: bool  # Whether the body turned far enough to determine it.


@dataclass(frozen=True)
class Turns:
    """A log's blocks, with the field in units of its usual strength."""

    duration: Array
    turn: SO3
    field: Array
    per_iron: Array
    per_delay: Array
    force: Array
    is_read: Any
    breaks: Any  # How often so far the gyro has lost track, or the field has leapt by itself.

    @staticmethod
    def of(blocks: Columns, strength: float) -> "Turns":
        readings = blocks["readings"]
        count, turn = np.maximum(readings, 1.0)[:, None], SO3.from_wxyz(blocks["turn"])
        field, read = blocks["field"] / (count * strength), np.flatnonzero(readings)
        lost = blocks["blind"] + blocks["missed"] > 0.0
        turned = np.diff(np.cumsum(np.sqrt(blocks["spin"] * blocks["duration"]))[read])
        leap = np.linalg.norm(np.diff(field[read], axis=0), axis=1)
        lost[read[1:]] |= leap > _SUDDEN + 4.0 * np.maximum(turned, np.r_[0.0, turned[:-1]])
        return Turns(
            blocks["duration"],
            turn,
            field,
            blocks["per_iron"] / count[..., None],
            blocks["per_delay"] / (count * strength),
            blocks["velocity"],
            readings > 0.0,
            np.cumsum(lost),
        )

    def without(self, blocks: Any) -> "Turns":
        """No turn passes through those that are flagged."""
        return replace(self, is_read=self.is_read & ~blocks, breaks=self.breaks + blocks.cumsum())

    def _axes(self, bias: Array) -> Array:
        """Of the body at the start of each block, by the gyro alone."""
        half = SO3.exp_map(-0.5 * self.duration[:, None] * bias)
        ends = (half @ self.turn @ half).cumulative_product().as_matrix()
        return np.concatenate([np.eye(3)[None], ends[:-1]])

    def _pairs(self, axes: Array) -> tuple[Any, Any, Array]:
        """Each block with the nearest later one that is turned well away, and 2 sin(θ/2)."""
        rows = np.arange(len(axes))
        later = np.minimum(rows + _LAGS[:, None], rows[-1])
        chords = np.sqrt(np.maximum(3.0 - np.einsum("nij,lnij->ln", axes, axes[later]), 0.0))
        chords *= self.is_read & self.is_read[later] & (self.breaks == self.breaks[later])
        widest = np.sort(chords.max(axis=0))[-_LEAST_PAIRS:][0]
        enough = chords >= np.clip(0.6 * widest, _LEAST_CHORD, _AMPLE_CHORD)
        first = np.flatnonzero(enough.any(axis=0))
        lag = enough.argmax(axis=0)[first]
        return first, later[lag, first], chords[lag, first]

    def _mended(self, axes: Array, fault: Fault | None, size: Array) -> tuple[Array, Array]:
        """The field in the gyro's axes without the fault, and its derivative in the fault."""
        per_iron = axes @ self.per_iron
        if fault == "axes":
            in_body = SO3.exp_map(size).rotate(_times(self.per_iron.mT, self.field))
            return _times(per_iron, in_body), np.cross(in_body[:, None], per_iron)
        return _times(axes, self.field) - per_iron @ size, -per_iron * (fault == "iron")

    def fitted(self, bias: Array, fault: Fault | None = None) -> TurnFit | None:
        """By Gauss and Newton from this gyro bias, with Cauchy's weights. None without turns."""
        x = np.r_[bias, np.zeros(4)]
        for _ in range(_MOST_ROUNDS):
            x[:3] *= min(1.0, MOST_BIAS / (np.linalg.norm(x[:3]) + 1e-30))
            axes = self._axes(x[:3])
            first, last, chord = self._pairs(axes)
            if len(first) < _LEAST_PAIRS:
                return None
            field, by_fault = self._mended(axes, fault, x[4:])
            by_delay = -_times(axes, self.per_delay)
            field += by_delay * x[3]
            change = field[last] - field[first]
            swept = np.cumsum(axes * self.duration[:, None, None], axis=0)
            by_bias = np.cross(field[last, :, None], swept[last] - swept[first], axis=1)
            by_rest = (each[last] - each[first] for each in (by_delay[..., None], by_fault))
            jacobian = np.concatenate([by_bias, *by_rest], axis=2).reshape(-1, len(x))
            size = np.linalg.norm(change, axis=1)
            # The pairs overlap, so that about one in ten is independent.
            weight = 0.1 / (size**2 + np.median(size) ** 2 + 1e-8)
            weighted, prior = jacobian.T * np.repeat(weight, 3), _PRIOR**-2.0
            step = np.linalg.solve(
                weighted @ jacobian + np.diag(prior), weighted @ change.ravel() + prior * x
            )
            x -= step
            if np.abs(step).max() < _CONVERGED:
                break

        later = np.minimum(first + _LAGS[:, None], len(axes) - 1)
        force = np.cumsum(_times(axes, self.force), axis=0)
        up = force[later[-1]] - force[first]
        up /= np.linalg.norm(up, axis=1, keepdims=True) + 1e-30
        level = np.median(np.linalg.norm(np.cross(field[first], up), axis=1)) + 1e-9
        bends = np.linalg.norm(np.diff(field[self.is_read], 2, axis=0), axis=1)
        usual = np.hypot(_USUAL_CHANGE, np.quantile(bends, 0.25) / np.sqrt(3.0))
        beyond = np.sqrt(np.maximum(size**2 - usual**2, 0.0)) / chord
        yaw = (SO3.from_matrix(axes[later] @ axes[first].mT).log_map() * up).sum(axis=-1)
        yaw *= self.breaks[later] == self.breaks[first]
        moved = np.linalg.norm(np.cross(by_fault[first] @ x[4:], up), axis=1)
        return TurnFit(
            float(np.median(size)),
            bool(np.median(size) < usual),
            float(np.quantile(beyond, 0.25) / level),
            x[4:],
            float(np.quantile(moved, 0.9) / level),
            bool(np.abs(yaw).max() > _WIDE_TURN and level > 2.0 * _USUAL_CHANGE),
        )
