"""Level ground, on which a vehicle sticks where it touches down until it is lifted off; a pad."""

import math

from polhode.algebra.quaternion import Quat, rotate, rotate_z, unit
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, dot
from polhode.jit import branches, exact, select, value
from polhode.physics.world import World

FLYING, RESTING, CRASHED, STOPPED = 0.0, 1.0, 2.0, 3.0  # The last is by an event.
ON_THE_PAD = 1e-3  # In metres.


def _at_rest(position: Vec3, attitude: Quat, spin: Vec3 | None) -> State:
    """`spin` is the world's, which a body at rest shares."""
    rate = ZERO if spin is None else rotate(attitude.conjugate(), spin)
    return State(position, ZERO, attitude, rate)


def is_still(state: State) -> bool:
    return dot(state.velocity, state.velocity) == 0.0


@value
class Pad:
    """The surface of an impact event, which bears a body that starts at rest on it."""

    altitude: float

    def is_under(self, world: World, state: State) -> bool:
        return abs(world.altitude(exact(state.position)) - self.altitude) <= ON_THE_PAD

    @branches
    def meet(self, world: World, before: State, after: State) -> tuple[State, float]:
        """What becomes of a step of free flight, and the status at its end."""
        if not is_still(before):
            return after, FLYING
        rise = world.altitude(exact(after.position)) - world.altitude(exact(before.position))
        sinks = (rise < 0.0) | ((rise == 0.0) & (world.climb(after) < 0.0))  # By Euler's method.
        if sinks & self.is_under(world, before):
            return _at_rest(before.position, before.attitude, world.spin), RESTING
        return after, FLYING


@value
class Ground:
    height: float
    crash_speed: float
    cos_crash_tilt: float
    cos_launch_tilt: float  # The most that a body which has not yet left may stand at.
    spin: Vec3 | None  # Of the world.

    @branches
    def meet(self, before: State, after: State) -> tuple[State, float]:
        """What becomes of a step of free flight, and the status at its end."""
        height = exact(after.position.z)
        rises = (height == self.height) & (after.velocity.z > 0.0)  # By Euler's method.
        if height <= self.height and not rises:
            return self._touch(before, after)
        return after, FLYING

    @branches
    def _touch(self, before: State, after: State) -> tuple[State, float]:
        """One that lands is set level. One that has not yet left stays as it was put there."""
        q, upright = before.attitude, rotate_z(before.attitude, 1.0).z
        stood = (
            is_still(before)
            & (exact(before.position.z) == self.height)
            & (upright >= self.cos_launch_tilt)
        )
        if not (squared := dot(after.velocity, after.velocity)) < math.inf:
            return after, FLYING  # It has diverged, which rest would hide.
        fast = squared > self.crash_speed * self.crash_speed
        if select(stood, False, fast | (upright < self.cos_crash_tilt)):
            where = Vec3(after.position.x, after.position.y, self.height)
            return State(where, after.velocity, after.attitude, after.angular_velocity), CRASHED
        attitude = select(stood & ((q.x != 0.0) | (q.y != 0.0)), q, unit(Quat(q.w, 0.0, 0.0, q.z)))
        where = Vec3(before.position.x, before.position.y, self.height)
        return _at_rest(where, attitude, self.spin), RESTING
