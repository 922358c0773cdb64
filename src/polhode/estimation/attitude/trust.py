"""Decides when the magnetometer is to be believed, and when another field takes over."""

from dataclasses import replace

from polhode.algebra.elementary import atan2, clip, greatest, least
from polhode.algebra.exponential import log_of_normal
from polhode.algebra.matrix import Mat3
from polhode.algebra.vector import ZERO, Vec3, cross, dot
from polhode.estimation.attitude.rival import NO_RIVAL, FieldFit, Rival
from polhode.estimation.attitude.tuning import share
from polhode.jit import select, value

_SAME_FIELD, _STEADY = 0.08, 0.06  # The most for one reading's error, and for their RMS.
_WARY = 1.0  # s after a disturbance in which the field is still not believed.
_LONG_SILENCE = 3.0  # s without a reading, in which anything may have changed.
BRISK = 0.5  # rad/s that count as full motion.
SLOW_WORTH = 0.15  # What a second of the slowest motion is worth.
_FIRST_REST, _REST_WORTH = 10.0, 2.0  # s: a rest of t is worth 2 log(1 + t / 10).
_LEAST_EVIDENCE, _FAIR_EVIDENCE, ENOUGH_EVIDENCE = 1.0, 3.0, 40.0
_RECENCY = 1 / 3  # The part of a field's motion that a rival need not match.
_LEAST_MISFIT, _MOST_MISFIT = 1e-3, 0.04  # The least is for a new field.


@value
class FieldHistory:
    """For a field. One that stays the same while the body moves is likely to be the Earth's.

    Any field stays the same at rest, so a rest counts for little, and for ever less as it goes on.
    """

    moving: float  # s of brisk motion.
    resting: float  # s

    @staticmethod
    def of(dt: float, motion: float, resting: bool) -> "FieldHistory":
        return select(
            resting,
            FieldHistory(0.0, dt),
            FieldHistory(dt * (SLOW_WORTH + (1.0 - SLOW_WORTH) * motion), 0.0),
        )

    def __add__(self, other: "FieldHistory") -> "FieldHistory":
        return FieldHistory(self.moving + other.moving, self.resting + other.resting)

    @property
    def total(self) -> float:
        return self.moving + _REST_WORTH * log_of_normal(1.0 + self.resting / _FIRST_REST)


_NONE = FieldHistory(0.0, 0.0)


def _is_same(field: Vec3, other: Vec3, variance: float) -> bool:
    change = field - other
    return dot(change, change) < (_SAME_FIELD**2 + 4.0 * variance) * dot(field, field)


def _differs(field: Vec3, other: Vec3, variance: float) -> bool:
    return select(_is_same(field, other, variance), False, True)


@value
class Trust:
    """How well the known field has held, and its rival: one that is steady but different."""

    evidence: FieldHistory  # Negative while no field is known.
    wary: float  # s until the field is believed again.
    misfit: float  # The recent peak of the squared residual, as a part of the field's square.
    silence: float  # s since the last reading.
    rival: Rival
    fit: FieldFit  # Of the rival.
    rival_evidence: FieldHistory
    former: Vec3  # The field that the known one took over from, which may come back.
    former_evidence: FieldHistory

    def surveyed(self, dt: float, reading: Vec3, axes: Mat3, variance: float) -> "Trust":
        """The rival takes a reading, or starts again from it if they differ beyond `variance`."""
        rival = self.rival.after(dt, reading, axes)
        holds = _is_same(reading, reading - rival.residual(reading, axes), variance)
        holds &= self.silence < _LONG_SILENCE
        rival = select(holds, rival, Rival.of(dt, reading, axes))
        evidence = select(holds, self.rival_evidence, _NONE)
        return replace(self, silence=0.0, rival=rival, fit=rival.fitted(), rival_evidence=evidence)

    def _claim(self) -> FieldHistory:
        """The rival's evidence, with what it had before if it is the former field."""
        is_back = _is_same(self.former, self.fit.field, 0.0) & (self.rival_evidence.total > 0.1)
        return self.rival_evidence + select(is_back, self.former_evidence, _NONE)

    def _is_confirmed(self, field: Vec3) -> bool:
        """Whether the rival is the known field, but for the iron."""
        agrees = _is_same(field, self.fit.field, self.fit.variance)
        return agrees & (self.evidence.total > _LEAST_EVIDENCE)

    def is_outdone(self, field: Vec3) -> bool:
        """With the heading confirmed, there is no haste to rely on a magnetometer with iron."""
        known, steady = self.evidence.total, self.rival_evidence.total
        patience = select(self.fit.variance > 0.0, ENOUGH_EVIDENCE, _FAIR_EVIDENCE)
        to_match = greatest(known - _RECENCY * self.evidence.moving, _LEAST_EVIDENCE)
        wins = (self._claim().total > to_match) | (steady > ENOUGH_EVIDENCE)
        return (known < 0.0) | select(self._is_confirmed(field), steady > patience, wins)

    def renewed(self, field: Vec3) -> "Trust":
        """Once the rival has taken over from this field."""
        known = select(self.evidence.total > 0.0, self.evidence, _NONE)
        evidence, former = select(self._is_confirmed(field), (known, _NONE), (self._claim(), known))
        misfit = clip(self.fit.misfit, _LEAST_MISFIT, _MOST_MISFIT)
        return Trust(evidence, 0.0, misfit, 0.0, self.rival, self.fit, _NONE, field, former)

    def judged(
        self, gained: FieldHistory, dt: float, field: Vec3, misfit: float, fits: bool
    ) -> "Trust":
        """After a reading was compared with the known field."""
        wary = select(fits, greatest(self.wary - dt, 0.0), _WARY)
        # The filter can follow a slow turn with iron, and so be wrong with no misfit.
        shows_iron = (self.fit.variance > 0.0) & _differs(field, self.fit.field, self.fit.variance)
        is_rival = ((wary > 0.0) | shows_iron) & (self.fit.misfit < _STEADY**2)
        is_borne_out = select(is_rival, _is_same(field, self.fit.field, 0.0), wary <= 0.0)
        return replace(
            self,
            evidence=self.evidence + select(is_borne_out, gained, _NONE),
            wary=wary,
            misfit=greatest(least(misfit, _MOST_MISFIT), self.misfit * (1.0 - share(dt, 1.0))),
            rival_evidence=select(is_rival, self.rival_evidence + gained, _NONE),
        )

    def contested(self, field: Vec3) -> float:
        """The squared angle between the bearings of the field and its rival, times the odds."""
        rival, claim = self.fit.field, self.rival_evidence.total
        angle = atan2(cross(field, rival).z, field.x * rival.x + field.y * rival.y)
        return angle * angle * claim / (claim + greatest(self.evidence.total, 1e-3))


NO_FIELD = Trust(
    FieldHistory(-1.0, 0.0),
    0.0,
    0.0,
    0.0,
    NO_RIVAL,
    FieldFit(ZERO, ZERO, 0.0, 0.0),
    _NONE,
    ZERO,
    _NONE,
)
