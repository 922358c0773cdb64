"""Finds which way is up at the start, and again when a gap or a failed gyro has lost it.

A Kalman filter needs a small error to begin with. So for a short time the attitude is only turned
until the mean force since the loss points upward.
"""

from polhode.algebra.elementary import greatest, least
from polhode.algebra.quaternion import Quat, unit
from polhode.algebra.vector import Vec3, dot, inverse_length, norm
from polhode.estimation.attitude.sums import SampleSums
from polhode.estimation.attitude.tuning import share
from polhode.jit import branches, select, value

_LOST = 0.25  # rad of doubt.
_WORST = 0.5  # rad of tilt after levelling.
_SETTLING = 2.0  # s
_GRAVITY = 9.8


@value
class Gap:
    """A stretch without rates."""

    blind: float  # s so far.
    doubt: float  # rad² that it has added.
    spin: float  # The recent mean of ω².

    def after(self, block: SampleSums) -> tuple["Gap", float]:
        """With the variance that the block adds to the attitude."""
        dt = block.duration
        weight = select(block.blind < dt, share(dt, 0.5), 0.0)
        spin = self.spin + (block.spin / (least(dt, 0.4) + 1e-9) - self.spin) * weight
        # The rate is taken to change by its own size in a quarter of a second.
        before, now = (
            least((0.01 + spin) * (time * share(time, 0.25)) ** 2, 3.0)
            for time in (self.blind, self.blind + block.blind)
        )
        going_on = self.blind + block.blind, self.doubt + now - before
        return Gap(*select(block.blind > 0.0, going_on, (0.0, 0.0)), spin), now - before


@value
class Level:
    age: float  # s of force since the attitude was lost.
    force: Vec3  # Its integral in the filter's frame, with a short memory once settled.
    shaking: float  # The integral of its squared difference from gravity.

    def settling(self) -> bool:
        return self.age < _SETTLING

    def tipped(self) -> bool:
        """A lasting force far from upward means that the gyro has failed, as by saturating."""
        return (self.age > 2.0 * _SETTLING) & (self.force.z < 0.5 * norm(self.force) - 3.0)

    def variance(self) -> float:
        """Of the tilt, while settling."""
        spread = (self.shaking + 0.3) / (_GRAVITY**2 * (self.age + 0.01))
        return least(0.03**2 + 0.3 * spread, _WORST**2)


UNLEVEL = Level(0.0, Vec3(0.0, 0.0, 0.0), 0.0)


def is_lost(level: Level, gap: Gap, block: SampleSums) -> bool:
    return ((gap.doubt > _LOST**2) & (block.blind > 0.0)) | level.tipped()


@branches
def levelled(level: Level, attitude: Quat, block: SampleSums) -> tuple[Level, Quat]:
    """With the attitude at the start of the block."""
    gained, age = attitude.rotate(block.velocity), level.age + block.pushing
    if not level.settling():
        return Level(age, level.force * (1.0 - share(block.pushing, 3.0)) + gained, 0.0), attitude
    force = level.force + gained
    up = force * inverse_length(force)
    turn = unit(Quat(1.0 + up.z, up.y + select(up.z < -0.999999, 1.0, 0.0), -up.x, 0.0))
    extra = turn.rotate(gained) - Vec3(0.0, 0.0, _GRAVITY * block.pushing)
    shaking = level.shaking + dot(extra, extra) / greatest(block.pushing, 1e-9)
    return Level(age, Vec3(0.0, 0.0, norm(force)), shaking), turn @ attitude
