"""Drag by a constant, and drag and rate damping by their coefficients."""

from polhode.algebra.elementary import greatest
from polhode.algebra.interpolation import Polyline
from polhode.algebra.matrix import Diagonal
from polhode.algebra.state import State
from polhode.algebra.vector import norm
from polhode.jit import value
from polhode.physics.body import Body, Load
from polhode.physics.effector import Effector, Instant, Numbers, Own, Traits
from polhode.physics.world import rate_against_world
from polhode.units import FOOT

_SLOWEST = 0.5 * FOOT  # The least speed by which a rate is made dimensionless.


@value
class Drag(Effector):
    constant: float  # c_d in the force −c_d |v| v, in kg/m.

    def traits(self) -> Traits:
        return Traits(feels_air=True, irreversible="drag (vehicle.drag)")

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        braking = self.constant * now.body.inverse_mass * now.airspeed
        return Load(load.per_mass_world - now.air_velocity * braking, load.torque), ()

    def braking(self, body: Body, state: State) -> float:
        return self.constant * body.inverse_mass * norm(state.velocity)


@value
class Aerodynamics(Effector):
    """As in NASA/TM-2015-218675."""

    area: float
    drag_coefficient: float | Polyline[float]  # Against the Mach number.
    damping: Diagonal | None  # b² C_lp, c² C_mq and b² C_nr.

    def traits(self) -> Traits:
        return Traits(
            feels_air=True,
            twists=self.damping is not None,
            irreversible="drag (vehicle.aerodynamics)",
            pulses=isinstance(self.drag_coefficient, Polyline)
            and self.drag_coefficient.has_corners,
        )

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        """−q̄ S C_D along the velocity through the air, and q̄ S b C_lp (p b / 2V) and its like."""
        air, speed, coefficient = now.air, now.airspeed, self.drag_coefficient
        if isinstance(coefficient, Polyline):
            coefficient = coefficient.at(speed / air.speed_of_sound)
        per_speed = 0.5 * air.density * speed * self.area  # q̄ S / V.
        if self.damping:
            moments = self.damping @ rate_against_world(now.world, now.state)
            load = load.plus(
                torque=moments * (per_speed * speed / (2.0 * greatest(speed, _SLOWEST)))
            )
        drag = now.air_velocity * (per_speed * coefficient * now.body.inverse_mass)
        return Load(load.per_mass_world - drag, load.torque), ()
