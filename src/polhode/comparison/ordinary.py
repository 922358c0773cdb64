"""Tells a fixed turn between frames from the share of an estimator's error that one would fit."""

import math
from typing import NamedTuple

import numpy as np

from polhode.comparison.alignment import Alignment
from polhode.comparison.determinacy import independent_rows
from polhode.frames.turn_names import degrees_of, turn_in_words
from polhode.groups.matrices import nearest_rotations
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array

ORDINARY_DEGREES = 10.0  # An estimator may be this far off with no slip of convention.
AS_CLOSE = 1.25  # A fit that leaves up to this many times the least error is as good.

_NOTICED_DEGREES = 0.5
_SIGMAS = 3.0
# A turn this many times the error that it leaves is plainly no part of that error. An estimator
# errs in the world's axes, so little of that fits as a turn of the body's.
_PLAIN = {"world": 4.0, "body": 2.0}
_DRIFT = 10.0  # Nor does drift fit as a turn that is this many times what it leaves.
_START = 0.01  # The share of the rows in which an estimator has not drifted yet.
AS_GOOD, _CONCEIVABLE = 2.0, 20.0  # Strains of an alignment.
_OR_ALIGNMENT = ", unless that is the error of the alignment"


class Paths(NamedTuple):
    """The second moments of paired positions about their centres, after an alignment."""

    estimate: float
    truth: float
    both: Array
    kind: str
    undoing: Array  # The alignment's turn, backwards.
    up: int

    @staticmethod
    def of(estimate: Array, truth: Array, alignment: Alignment, up: int) -> "Paths":
        mean = np.full(len(truth), 1.0 / len(truth))
        e, t = (path - mean @ path for path in (estimate, truth))
        sizes = float(np.vdot(e, e)), float(np.vdot(t, t))
        return Paths(*sizes, t.T @ e, alignment.kind, alignment.rotation.as_matrix().T, up)

    def suit(self, turn: Array) -> bool:
        """Whether it takes the estimate's path to the truth's."""
        size = math.sqrt(self.estimate) * math.sqrt(self.truth)
        return bool(np.vdot(turn, self.both) > 0.9 * size)

    def strain(self, turn: Array) -> float:
        """The factor by which turning the estimate's path would raise its squared error."""
        size = self.estimate + self.truth
        before, after = (size - 2.0 * float(np.vdot(each, self.both)) for each in (np.eye(3), turn))
        rounding = 1e-12 * size + 1e-300
        return (after + rounding) / (before + rounding)

    def leave_open(self, turn: Array, strain: float = _CONCEIVABLE) -> bool:
        """Whether the alignment might as well have had that turn too."""
        is_tilt = turn[self.up, self.up] < math.cos(math.radians(_NOTICED_DEGREES))
        is_free = self.kind != "none" and not (self.kind == "yaw" and is_tilt)
        return is_free and self.strain(turn) <= strain


def causes_of(estimate: Array, truth: Array, a: Array, b: Array, paths: Paths | None) -> list[str]:
    """In words, those of A and B in truth = A · estimate · B that may be faults, given matrices.

    An estimator's error wanders slowly, so its mean is not zero, and a fit takes that up. So does
    an alignment by positions, which then turns the attitudes.
    """
    left = _errors(a @ estimate @ b, truth)
    remaining, causes = _rms(left), []
    for name, turn in (("world", a), ("body", b.T)):
        if (angle := degrees_of(turn)) <= _NOTICED_DEGREES:
            continue
        cause, is_small = f"{name} axes differ: {turn_in_words(turn)}", angle < ORDINARY_DEGREES
        is_plain = angle > _PLAIN[name] * remaining
        if name == "world" and paths and paths.leave_open(turn):
            is_its_own = np.array_equal(turn, paths.undoing)
            if not (is_its_own or paths.leave_open(turn, AS_GOOD)):
                cause += _OR_ALIGNMENT * is_small
            elif is_small and (is_its_own or not is_plain):
                continue
            elif is_its_own:
                cause = f"the alignment by positions turns it away by {angle:.1f}°"
            else:
                cause += _OR_ALIGNMENT
        elif is_small and angle < _DRIFT * remaining:
            rows = independent_rows(left - left.mean(axis=0), np.ones((len(left), 1)))
            has_drifted = name == "world" and _starts_better(_errors(estimate @ b, truth), left)
            if has_drifted or angle < _SIGMAS * remaining / math.sqrt(rows):
                continue
            if not is_plain and rows < 0.25 * len(left):  # Noise alone would have averaged out.
                cause += ", unless that is the estimator's ordinary error"
            elif name == "body" and paths and angle < _PLAIN["world"] * remaining:
                # A body that hardly turns does not tell its own axes from the world's.
                world = nearest_rotations((truth @ estimate.mT).sum(axis=0))
                is_as_close = _rms(_errors(world @ estimate, truth)) < AS_CLOSE * remaining
                cause += _OR_ALIGNMENT * (is_as_close and paths.leave_open(world, AS_GOOD))
        causes.append(cause)
    return causes


def _starts_better(unturned: Array, turned: Array) -> bool:
    """A fault of frames is there from the first row, and drift is not."""
    start = math.ceil(_START * len(turned))
    return any(
        _rms(unturned[:rows]) < share * _rms(turned[:rows])
        for rows, share in ((1, 0.1), (start, 0.5))
    )


def _errors(estimate: Array, truth: Array) -> Array:
    """As rotation vectors in the world, in degrees."""
    return np.asarray(np.degrees(SO3.from_matrix(estimate @ truth.mT).log_map()))


def _rms(errors: Array) -> float:
    return math.sqrt(np.vdot(errors, errors) / len(errors))
