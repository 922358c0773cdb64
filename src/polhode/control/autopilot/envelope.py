"""Tells that an autopilot has lost its aircraft."""

from collections.abc import Sequence

from polhode.algebra.elementary import clip
from polhode.jit import value
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Numbers, Own, Range

_MOST = {"roll": 1.45, "pitch": 1.2}  # In radians, and past any that it asks for.
_LOST = "has lost control. `polhode linearize` tells whether its loops are stable"


@value
class Envelope(Effector):
    """It exerts nothing."""

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        return load, ()

    def ranges(self) -> Sequence[Range]:
        within = "the autopilot's envelope"
        return [Range("control", name, "rad", -x, x, _LOST, within) for name, x in _MOST.items()]

    def excesses(self, now: Instant) -> Numbers:
        angles = ((now.signal(name), most) for name, most in _MOST.items())
        return tuple(angle - clip(angle, -most, most) for angle, most in angles)
