"""Drag and rate damping by their coefficients, as in NASA/TM-2015-218675."""

from polhode.algebra.elementary import greatest
from polhode.algebra.interpolation import Polyline
from polhode.algebra.matrix import Diagonal
from polhode.algebra.vector import Vec3, norm
from polhode.jit import value
from polhode.physics.atmosphere import Atmosphere, air_at
from polhode.physics.body import Body, Load

_SLOWEST = 0.5 * 0.3048  # The least speed by which a rate is made dimensionless.


@value
class Aerodynamics:
    atmosphere: Atmosphere
    area: float
    drag_coefficient: float | Polyline[float]  # Against the Mach number.
    damping: Diagonal | None  # b² C_lp, c² C_mq and b² C_nr.

    def added_to(self, load: Load, body: Body, altitude: float, air: Vec3, rate: Vec3) -> Load:
        """−q̄ S C_D along the velocity through the air, and q̄ S b C_lp (p b / 2V) and its like."""
        here, speed, coefficient = (
            air_at(self.atmosphere, altitude),
            norm(air),
            self.drag_coefficient,
        )
        if isinstance(coefficient, Polyline):
            coefficient = coefficient.at(speed / here.speed_of_sound)
        per_speed, torque = 0.5 * here.density * speed * self.area, load.torque  # q̄ S / V.
        if self.damping:
            torque += self.damping @ rate * (per_speed * speed / (2.0 * greatest(speed, _SLOWEST)))
        return Load(load.push_world - air * (per_speed * coefficient * body.inverse_mass), torque)
