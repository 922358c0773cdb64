"""The classical fourth-order method of Runge and Kutta."""

from collections.abc import Sequence

from polhode.integrators.system import Derivative, Integrator, M, S, renormalized


def rk4_slopes(derivative: Derivative[S], t: float, state: S, dt: float) -> tuple[S, S, S, S]:
    half = 0.5 * dt
    k1 = derivative(t, state)
    k2 = derivative(t + half, state + k1 * half)
    k3 = derivative(t + half, state + k2 * half)
    return k1, k2, k3, derivative(t + dt, state + k3 * dt)


def rk4(derivative: Derivative[S], t: float, state: S, dt: float) -> S:
    return rk4_end(state, rk4_slopes(derivative, t, state, dt), dt)


def rk4_end(state: S, slopes: Sequence[S], dt: float) -> S:
    k1, k2, k3, k4 = slopes
    return state + (k1 + (k2 + k3) * 2.0 + k4) * (dt * (1.0 / 6.0))


class Rk4(Integrator):
    ORDER = 4
    MONITOR_EVERY = 127
    TAKES_RK4_SLOPES = ADDS_TO_QUATERNION = True

    def step(self, derivative: Derivative[M], t: float, now: M, dt: float) -> M:
        return renormalized(rk4(derivative, t, now, dt))
