"""Munthe-Kaas, "High order Runge–Kutta methods on manifolds", Appl. Numer. Math. 29, 1999.

It is RK4 on the θ of q = q₀ exp(θ), whose derivative is J_r(θ)⁻¹ ω. The attitude never leaves the
group, so only float32 renormalises it, and a constant rate is followed exactly.
"""

from dataclasses import replace

from polhode.algebra.quaternion import Quat, rate_of, unit
from polhode.algebra.skew_functions import left_jacobian_inverse
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3
from polhode.integrators.rk4 import rk4
from polhode.integrators.system import Derivative, Integrator, M
from polhode.jit import suited


def _in_chart(moving: M, theta: Vec3) -> M:
    """With θ in the attitude's place."""
    return moving.with_state(replace(moving.state, attitude=Quat.of(0.0, theta)))


class Rkmk4(Integrator):
    ORDER = 4
    MONITOR_EVERY = 127
    TAKES_RK4_SLOPES = True

    def step(self, derivative: Derivative[M], t: float, now: M, dt: float) -> M:
        start = _in_chart(now, ZERO)

        def on_group(local: M) -> M:
            attitude = now.state.attitude @ ROTATIONS.exp_map(local.state.attitude.vector)
            return local.with_state(replace(local.state, attitude=attitude))

        def local_derivative(t: float, local: M) -> M:
            here = now if local is start else on_group(local)
            slope = derivative(t, here)
            rate = rate_of(here.state.attitude, slope.state.attitude)
            if local is not start:  # Where the Jacobian is the identity.
                rate = left_jacobian_inverse(-local.state.attitude.vector) @ rate
            return _in_chart(slope, rate)

        end = on_group(rk4(local_derivative, t, start, dt))
        q = end.state.attitude
        return end.with_state(replace(end.state, attitude=Quat(*map(suited, q, q, unit(q)))))
