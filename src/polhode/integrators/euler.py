"""Euler's method, to match simulators that use it."""

from polhode.integrators.system import Derivative, Integrator, M, renormalized


class Euler(Integrator):
    ORDER = 1
    MONITOR_EVERY = 509
    ADDS_TO_QUATERNION = True

    def step(self, derivative: Derivative[M], t: float, now: M, dt: float) -> M:
        return renormalized(now + derivative(t, now) * dt)
