"""The autopilot's use of an aircraft's rotors, while it is too slow for its wing and surfaces."""

from polhode.algebra.elementary import clip, greatest, sin_cos
from polhode.algebra.matrix import Diagonal
from polhode.algebra.vector import Vec3
from polhode.jit import value
from polhode.physics.aircraft.axes import flipped
from polhode.physics.effector import Command

_CLIMB = 2.5  # The most, in m/s.
_LEAN = 0.2  # The most, in radians.
_YAW_ERROR = 0.3  # The most that is acted on, in radians, since rotors have little yaw to give.


@value
class LiftRotors:
    mass: float
    transition_speed: float  # From which the wing bears all.
    kp: Diagonal  # From radians to N m.
    kd: Diagonal
    bandwidth: float  # Of the climb rate.
    braking: float  # And of the level velocity.

    def on_the_wing(self, speed: float) -> float:
        """How far the attitude is that of wing-borne flight, rather than level."""
        return clip(2.0 * speed / self.transition_speed - 1.0, 0.0, 1.0)

    def running(self, speed: float) -> float:
        """They fade out over a tenth past the transition speed."""
        return clip(11.0 - 10.0 * speed / self.transition_speed, 0.0, 1.0)

    def climb_error(self, too_low: float, climb_rate: float) -> float:
        return clip(0.25 * self.bandwidth * too_low, -_CLIMB, _CLIMB) - climb_rate

    def leaning(self, too_fast: float, sideways: float, gravity: float) -> tuple[float, float]:
        """The roll and the pitch that take away these speeds, forwards and to the right."""
        roll, pitch = (
            clip(self.braking * x / gravity, -_LEAN, _LEAN) for x in (-sideways, too_fast)
        )
        return roll, pitch

    def command(self, lifting: float, angles: Vec3, errors: Vec3, rate_errors: Vec3) -> Command:
        """`lifting` is the upward acceleration that is left to them."""
        upright = greatest(sin_cos(angles.x)[1] * sin_cos(angles.y)[1], 0.5)
        errors = Vec3(errors.x, errors.y, clip(errors.z, -_YAW_ERROR, _YAW_ERROR))
        torque = flipped(self.kp @ errors + self.kd @ rate_errors)
        return Command(self.mass * greatest(lifting, 0.0) / upright, torque)
