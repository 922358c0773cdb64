"""The lift that an autopilot reckons its wing to have, from the linear model at the cruise."""

from typing import NamedTuple

from polhode.algebra.elementary import greatest, least
from polhode.control.autopilot.gains import Response
from polhode.control.autopilot.sensing import Cruise
from polhode.jit import sqrt

_USED = 0.8  # Of the way from the cruise's angle of attack to the stall.


class Wing(NamedTuple):
    """A `load` is a coefficient of lift over the cruise's."""

    cruise: Cruise
    response: Response
    gravity: float

    @property
    def alpha_for_a_g(self) -> float:
        return self.gravity / (self.cruise.airspeed * self.response.z_alpha)

    def load(self, alpha: float) -> float:
        return 1.0 + (alpha - self.cruise.angle_of_attack) / self.alpha_for_a_g

    def alpha(self, load: float) -> float:
        return self.cruise.angle_of_attack + (load - 1.0) * self.alpha_for_a_g

    def _towards_the_stall(self, share: float) -> float:
        usual = self.cruise.angle_of_attack
        return usual + share * greatest(least(self.response.steepest, 0.5) - usual, 0.02)

    @property
    def sustained(self) -> float:
        """The greatest angle of attack that is trimmed for."""
        return self._towards_the_stall(_USED)

    @property
    def steepest(self) -> float:
        """The greatest that is asked for."""
        return self._towards_the_stall(0.5 + 0.5 * _USED)

    def slowest(self, airspeed: float, load: float) -> float:
        """The speed to keep above, if it has this load at this one."""
        return airspeed * sqrt(greatest(load, 1e-3) / self.load(self.sustained))
