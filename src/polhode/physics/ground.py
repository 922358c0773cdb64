"""Level ground, on which a vehicle sticks where it touches down until it is lifted off."""

from polhode.algebra.quaternion import Quat, rotate, rotate_z, unit
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, dot
from polhode.jit import branches, value

FLYING, RESTING, CRASHED, STOPPED = 0.0, 1.0, 2.0, 3.0  # The last is by an event.


@value
class Ground:
    height: float
    crash_speed: float
    cos_crash_tilt: float
    spin: Vec3 | None  # Of the world, which a vehicle at rest shares.

    @branches
    def meet(self, before: State, after: State) -> tuple[State, float]:
        """What becomes of a step of free flight, and the status at its end."""
        rises = (after.position.z == self.height) & (after.velocity.z > 0.0)  # By Euler's method.
        if after.position.z <= self.height and not rises:
            return self._touch(before, after)
        return after, FLYING

    @branches
    def _touch(self, before: State, after: State) -> tuple[State, float]:
        fast = dot(after.velocity, after.velocity) > self.crash_speed * self.crash_speed
        if fast | (rotate_z(before.attitude, 1.0).z < self.cos_crash_tilt):
            where = Vec3(after.position.x, after.position.y, self.height)
            return State(where, after.velocity, after.attitude, after.angular_velocity), CRASHED
        level = unit(Quat(before.attitude.w, 0.0, 0.0, before.attitude.z))
        where = Vec3(before.position.x, before.position.y, self.height)
        rate = ZERO if self.spin is None else rotate(level.conjugate(), self.spin)
        return State(where, ZERO, level, rate), RESTING
