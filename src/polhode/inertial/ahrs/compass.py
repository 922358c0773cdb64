"""Judges a magnetometer against an estimate that used it, over the whole log.

Turned into the world's axes, its readings should all be the Earth's field. Where they are not, the
fault turns with the body, or it is a disturbance in part of the log, or no field holds for long.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from polhode.algebra.quaternion import Quat, as_matrix
from polhode.estimation.attitude.trust import BRISK, SLOW_WORTH
from polhode.inertial.ahrs.blocks import Columns
from polhode.inertial.ahrs.glance import EXPLAINED, FEW, GROSS, SLIGHT, glance, is_in_tesla, sample
from polhode.inertial.ahrs.samples import has_reading
from polhode.inertial.ahrs.turns import TurnFit, Turns
from polhode.inertial.verdict import HEADING_LIMIT
from polhode.jit import leaves
from polhode.jit.elementwise import Array

T = TypeVar("T")

_TOLERABLE = 0.15  # rad of error in heading.
_SAME_FIELD = 0.1  # Of its strength.
_MAJORITY = 0.6  # Of the readings.
_LEAST_SHARE, _LEAD = 0.25, 2.0  # Of a field with no majority, and its ratio to the next.
_CANDIDATES = 48
_FIRST_BLOCKS = 0.5  # s in which they are too short to judge by.

_CALIBRATE = "calibrate it for hard and soft iron, and check that its axes are the gyro's"


@dataclass(frozen=True)
class FieldEvidence:
    """Each has an entry for each block."""

    blocks: Columns
    ends: Any  # Their last rows.
    attitude: Array  # At those, as wxyz. It must not jump where the estimate takes another field.
    gyro_bias: Array
    heading_variance: Array  # Infinite where the field did not give the heading.


@dataclass(frozen=True)
class Review:
    """What is wrong with a magnetometer. By default, nothing."""

    fault: str = ""  # In words, unless it is only disturbed for a while.
    remedy: str = _CALIBRATE
    is_useless: bool = False
    iron: Array | None = None  # To be taken off, in the magnetometer's unit.
    north: float = 0.0  # To be added to the declination.
    misled: bool = False  # Whether the estimate believed another field than most of the log has.
    foreign: Any = False  # The blocks that have such a field, where they are to be left out.
    variance: float = 0.0  # To be added to the heading's.
    error: float = 0.0  # What that iron could do to the heading.

    def uncorrected(self) -> "Review":
        """Where its iron may not be taken off."""
        if self.iron is None:
            return self
        return Review(self.fault, is_useless=self.error > _TOLERABLE, variance=0.5 * self.error**2)

    @property
    def note(self) -> str:
        if self.is_useless:
            outcome = "so it was not used"
        elif self.iron is not None or self.north:
            outcome = "which was taken off"
        else:
            outcome = f"so the heading's sigma was widened by {np.degrees(self.variance**0.5):.0f}°"
        return f"the magnetometer {self.fault}, {outcome} ({self.remedy})"


def less_iron(field: Any, iron: Array | None) -> Any:
    return field if iron is None else np.where(has_reading(field)[:, None], field - iron, np.nan)


def disturbed_note(share: float) -> str:
    return f"the magnetic field was disturbed, and not used, for {share:.0%} of the time"


def with_sound_field(
    estimate: Callable[[Array | None], T],
    evidence: Callable[[T], FieldEvidence],
    field: Array,
    causal: bool,
) -> tuple[T, Review]:
    """An estimate from as much of the field as can be believed, and what was wrong with it.

    A `causal` one loses a faulty sensor altogether, but its readings are not mended or chosen.
    """
    found = estimate(field)
    review = _review(seen := evidence(found), causal)
    if causal:
        review = review.uncorrected()
    elif review.iron is not None:
        found = estimate(field := less_iron(field, review.iron))
        rest = _review(seen := evidence(found), causal).uncorrected()
        review = (
            rest
            if rest.is_useless
            else replace(review, foreign=rest.foreign, variance=rest.variance)
        )
    if review.is_useless:
        return estimate(None), review
    if np.any(review.foreign):
        foreign = review.foreign[seen.ends[:-1].searchsorted(np.arange(len(field)))]
        found = estimate(np.where(foreign[:, None], np.nan, field))
    return found, review


def _in_world(evidence: FieldEvidence, rows: Any) -> tuple[Array, Array, Array]:
    """The mean field of some blocks, and its derivatives in the iron and the delay."""
    blocks = Columns(evidence.blocks.rows[rows])
    attitudes = Quat(*evidence.attitude[rows - 1].T)
    axes = np.array(leaves(as_matrix(attitudes))).T.reshape(-1, 3, 3)
    parts = np.dstack([blocks["field"], blocks["per_iron"], blocks["per_delay"]])
    means = axes @ parts / blocks["readings"][:, None, None]
    return means[..., 0], means[..., 1:4], means[..., 4]


def _review(evidence: FieldEvidence, causal: bool) -> Review:
    is_late = evidence.blocks["duration"].cumsum() > _FIRST_BLOCKS
    read = np.flatnonzero((evidence.blocks["readings"] > 0.0) & is_late)
    if (some := sample(read)) is None:
        return Review()
    seen = glance(*_in_world(evidence, some), evidence.gyro_bias[some])
    strength, bias, is_earthly, is_sound = seen
    if is_sound:
        return Review()
    turns = Turns.of(evidence.blocks, strength)
    fit = turns.fitted(bias)
    if fit and (fault := _fault(turns, fit, bias, strength)):
        return fault
    poll = _Poll.of(evidence, read, strength)
    misfit, is_decided = fit.misfit if fit else 0.0, poll.share >= _MAJORITY
    if (misfit > SLIGHT or not is_decided) and poll.share > max(_LEAST_SHARE, _LEAD * poll.rival):
        # Iron may come and go. A field that holds through a wide turn is not the body's.
        part = turns.without(poll.foreign).fitted(bias)
        if part and part.is_wide and part.misfit < 0.5 * SLIGHT:
            misfit, is_decided = part.misfit, True
    if misfit > SLIGHT:
        is_useless = misfit > _TOLERABLE or not is_decided
        return Review("does not turn as the gyro does", is_useless=is_useless, variance=misfit**2)
    if not (is_earthly or (fit and fit.is_wide)):
        return Review(
            f"reads {strength * 1e6:.0f} µT, where the Earth has 22 to 67", is_useless=True
        )
    if is_decided:
        is_misled = bool(poll.misleading.sum() > FEW * len(read))
        return Review(misled=is_misled) if causal else Review(foreign=poll.foreign & is_misled)
    if causal:
        return Review(misled=poll.variance > GROSS**2)
    # A lasting acceleration tilts the estimate, which moves the field but keeps its strength.
    if poll.variance > HEADING_LIMIT**2 and not (fit and fit.is_steady and poll.keeps_its_strength):
        remedy = "keep it away from iron and currents, or calibrate it"
        return Review("finds no field that holds for most of the log", remedy, is_useless=True)
    return Review(variance=poll.variance)


def _fault(turns: Turns, plain: TurnFit, bias: Array, size: float) -> Review | None:
    """Hard iron or turned axes, if one explains how the field changes. Either spoils the bias."""
    fits = [
        (fault, fit)
        for fault, start in (("iron", bias), ("iron", 0.0 * bias), ("axes", bias))
        if (fit := turns.fitted(start, fault))  # type: ignore[arg-type]
        and fit.change < EXPLAINED * plain.change
    ]
    if not fits:
        return None
    fault, best = min(fits, key=lambda each: each[1].change)
    if max(best.effect, plain.misfit) < SLIGHT or not best.is_steady:
        return None
    if fault == "axes":
        angle = np.degrees(np.linalg.norm(best.fault))
        return Review(f"seems turned by {angle:.0f}° against the gyro", is_useless=True)
    if not best.is_wide:
        return Review("changes with the body's turns, as with hard iron", is_useless=True)
    iron = best.fault * size
    scale, unit = (1e6, " µT") if is_in_tesla(size) else (1.0, "")
    digits = 2 - int(np.floor(np.log10(np.abs(iron * scale).max())))
    words = ", ".join(f"{each + 0.0:g}" for each in (iron * scale).round(digits))
    error = max(best.effect, plain.misfit)
    return Review(f"has a hard-iron offset of about ({words}){unit}", iron=iron, error=error)


@dataclass(frozen=True)
class _Poll:
    """The Earth's field is the one that holds longest. Any holds at rest, which counts for less."""

    share: float  # Of the readings, which agree with it.
    rival: float  # The same of the next.
    foreign: Any  # For each block, whether it disagrees.
    misleading: Any  # And whether the estimate was sure of a wrong heading because of it.
    variance: float  # Of the heading, if no reading can be preferred.
    keeps_its_strength: bool

    @staticmethod
    def of(evidence: FieldEvidence, read: Any, strength: float) -> "_Poll":
        blocks = evidence.blocks
        field = _in_world(evidence, read)[0] / strength
        rate = blocks["angle_body"][read] / blocks["duration"][read, None]
        motion = np.linalg.norm(rate - evidence.gyro_bias[read], axis=1) / BRISK
        weight = SLOW_WORTH + (1.0 - SLOW_WORTH) * np.minimum(motion, 1.0)
        weight /= weight.sum()
        candidates = field[:: len(read) // _CANDIDATES + 1]
        near = np.stack([((field - each) ** 2).sum(axis=1) < _SAME_FIELD**2 for each in candidates])
        best = near[(near @ weight).argmax()]
        earth = np.average(field[best], axis=0, weights=weight[best])
        squared = ((field - earth) ** 2).sum(axis=1)
        bearing = np.angle((field[:, 0] + 1j * field[:, 1]) * (earth[0] - 1j * earth[1]))
        foreign, misleading = np.zeros((2, len(evidence.ends)), bool)
        foreign[read] = squared > _SAME_FIELD**2
        foreign[: read[0]] = foreign[read[0]] & (blocks["readings"][: read[0]] > 0.0)
        misleading[read] = foreign[read] & (
            bearing**2 > np.maximum(GROSS**2, 9.0 * evidence.heading_variance[read])
        )
        return _Poll(
            float(weight @ ~foreign[read]),
            float((near @ (weight * foreign[read])).max()),
            foreign,
            misleading,
            float(0.5 * (weight @ squared) / (earth[:2] @ earth[:2] + 1e-12)),
            np.ptp(np.quantile(np.linalg.norm(field, axis=1), [0.1, 0.9])) < 0.5 * _SAME_FIELD,
        )
