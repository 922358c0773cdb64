"""A symplectic method of order four, for long tumbles.

The energy is split into parts whose motions are exact rotations (McLachlan, "Explicit Lie–Poisson
integration and the Euler equations", PRL 71, 1993). With principal axes e₁, e₂, e₃ and momentum L,

    H = |L|² / 2I₂ + (1/I₁ − 1/I₂) (L·e₁)² / 2 + (1/I₃ − 1/I₂) (L·e₃)² / 2 + forces.

Their symmetric product is of order two, and Yoshida's triple jump (Phys. Lett. A 150, 1990) makes
it four. L is carried in world axes, where only a torque changes it. Working it out again from the
body rate at each step would let rounding build up.

Forces must depend on the time and the pose alone. Coriolis's is a rotation of its own.
"""

from typing import Any

from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.quaternion import Quat, rotate, squared_norm, unit
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.state import State
from polhode.algebra.symmetric import principal_axes
from polhode.algebra.vector import ZERO, Vec3, dot
from polhode.integrators.system import Derivative, Integrator, M, Problem
from polhode.jit import branches, exact, rough, select, value

_LOOSE = 2e-14
_OUTER = 1.0 / (2.0 - 2.0 ** (1.0 / 3.0))
_DRIFTS = (_OUTER, 1.0 - 2.0 * _OUTER, _OUTER)
_KICKS = (0.5 * _OUTER, 0.5 * (1.0 - _OUTER), 0.5 * (1.0 - _OUTER), 0.5 * _OUTER)


@value
class Splitting(Integrator):
    inertia: Mat3 | Diagonal
    inverse: Mat3 | Diagonal
    axes: Mat3  # e₁, e₂ and e₃ as rows.
    per_moment: Vec3  # 1/I₁, 1/I₂ and 1/I₃.
    spin: Vec3 | None  # Of the world's axes.

    ORDER = 4
    MONITOR_EVERY = 127
    SYMPLECTIC = STEPS_BACKWARDS = True

    @classmethod
    def of(cls, problem: Problem) -> "Splitting":
        moments, axes = principal_axes(inertia := problem.inertia)
        per_moment = Diagonal(moments).inverse().entries
        return cls(inertia, inertia.inverse(), axes, per_moment, problem.spin)

    def carried(self, now: Any) -> Vec3:
        return ZERO

    def _rate(self, attitude: Quat, momentum: Vec3) -> Vec3:
        return self.inverse @ rotate(attitude.conjugate(), momentum)

    @branches
    def _momentum(self, state: State, carried: Vec3) -> Vec3:
        """What was carried, unless the state has not come from it."""
        off = self._rate(state.attitude, carried) - state.angular_velocity
        is_set = dot(carried, carried) > 0.0  # The zero of a fresh start has no tangent.
        if (off.x == 0.0) & (off.y == 0.0) & (off.z == 0.0) & is_set:
            return carried
        return rotate(state.attitude, self.inertia @ state.angular_velocity)

    def _tumble(self, q: Quat, momentum: Vec3, dt: float) -> Quat:
        first = self.axes.x, (self.per_moment.x - self.per_moment.y) * (0.5 * dt)
        third = self.axes.z, (self.per_moment.z - self.per_moment.y) * dt
        for axis, gain in (first, third, first):
            q = q @ ROTATIONS.exp_map(axis * (gain * dot(momentum, rotate(q, axis))))
        return ROTATIONS.exp_map(momentum * (self.per_moment.y * dt)) @ q

    def advance(
        self, derivative: Derivative[M], t: float, now: M, dt: float, carried: Any, horizon: float
    ) -> tuple[M, Any]:
        """In float32 only the forces are rounded, or the energy would drift."""
        position, velocity, q = exact((now.state.position, now.state.velocity, now.state.attitude))
        momentum = self._momentum(exact(now.state), carried)
        for kick, drift in zip(_KICKS, (*_DRIFTS, None), strict=True):
            pose = now.with_state(rough(State(position, ZERO, q, ZERO)))
            slope = exact(derivative(t, pose).state)
            velocity += slope.velocity * (kick * dt)
            momentum += rotate(q, self.inertia @ slope.angular_velocity) * (kick * dt)
            if drift is None:
                break
            t, q = t + drift * dt, self._tumble(q, momentum, drift * dt)
            if self.spin is None:
                position += velocity * (drift * dt)
                continue
            back = ROTATIONS.exp_map(self.spin * (-drift * dt))
            position += (velocity := rotate(back, velocity)) * (drift * dt)
            velocity, momentum, q = rotate(back, velocity), rotate(back, momentum), back @ q
        # Scaling by one ulp at every step would round with a bias, and make the energy drift.
        q = select(abs(squared_norm(q) - 1.0) < _LOOSE, q, unit(q))
        return now.with_state(State(position, velocity, q, self._rate(q, momentum))), momentum
