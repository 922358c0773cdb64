"""All that is integrated."""

import operator

from polhode.algebra.state import State
from polhode.jit import value
from polhode.physics.effector import Numbers


@value
class Motion:
    state: State
    own: tuple[Numbers, ...]  # The states of each effector.

    def __add__(self, other: "Motion") -> "Motion":
        pairs = zip(self.own, other.own, strict=True)
        own = tuple([a and tuple(map(operator.add, a, b)) for a, b in pairs])
        return Motion(self.state + other.state, own)

    def __mul__(self, scale: float) -> "Motion":
        own = tuple([each and tuple([x * scale for x in each]) for each in self.own])
        return Motion(self.state * scale, own)

    def with_state(self, state: State) -> "Motion":
        return Motion(state, self.own)
