"""Tells that an autopilot has lost its aircraft."""

from collections.abc import Sequence

from polhode.jit import value
from polhode.physics.effector import Effector, Instant, Numbers, Range

_MOST = {"roll": 1.45, "pitch": 1.2}  # In radians, and past any that it asks for.
_LOST = "has lost control. `polhode linearize` tells whether its loops are stable"


@value
class Envelope(Effector):
    """It exerts nothing."""

    def ranges(self) -> Sequence[Range]:
        within = "the autopilot's envelope"
        return [Range("control", name, "rad", -x, x, _LOST, within) for name, x in _MOST.items()]

    def excesses(self, now: Instant) -> Numbers:
        return tuple(each.excess(now.signal(each.name)) for each in self.ranges())
