"""All that is integrated."""

from polhode.algebra.state import State
from polhode.jit import value
from polhode.physics.rotors import Speeds


@value
class Motion:
    state: State
    rotors: Speeds  # Of rotors that lag.
    own: tuple[float, ...]  # The state of the user's model.

    def __add__(self, other: "Motion") -> "Motion":
        rotors = tuple([a + b for a, b in zip(self.rotors, other.rotors, strict=True)])
        own = tuple([a + b for a, b in zip(self.own, other.own, strict=True)])
        return Motion(self.state + other.state, rotors, own)

    def __mul__(self, scale: float) -> "Motion":
        rotors, own = (tuple([x * scale for x in each]) for each in (self.rotors, self.own))
        return Motion(self.state * scale, rotors, own)

    def with_state(self, state: State) -> "Motion":
        return Motion(state, self.rotors, self.own)
