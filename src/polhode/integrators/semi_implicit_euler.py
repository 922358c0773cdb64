"""Euler's method on the velocities, and then on the pose with the new ones, as in MuJoCo."""

from polhode.algebra.quaternion import rate_of
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.state import State
from polhode.integrators.system import Derivative, Integrator, M


class SemiImplicitEuler(Integrator):
    ORDER = 1
    MONITOR_EVERY = 251
    SYMPLECTIC = True

    def step(self, derivative: Derivative[M], t: float, now: M, dt: float) -> M:
        slope, before = derivative(t, now), now.state
        later = now + slope * dt
        velocity, rate = later.state.velocity, later.state.angular_velocity
        # Against the world, which may itself turn.
        turning = rate_of(before.attitude, slope.state.attitude) + slope.state.angular_velocity * dt
        attitude = ROTATIONS.plus(before.attitude, turning * dt)
        return later.with_state(State(before.position + velocity * dt, velocity, attitude, rate))
