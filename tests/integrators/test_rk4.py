import numpy as np
from support import EPS, Coning, angle_between

from polhode.algebra import quaternion
from polhode.algebra.elementary import sin_cos
from polhode.algebra.vector import Vec3
from polhode.integrators.rk4 import rk4
from polhode.jit import sqrt
from polhode.jit.stepping import Stepper

STEADY, WITH_COS, WITH_SIN = (Vec3(*term.tolist()) for term in Coning.rate_terms())


def coning(t, q):
    sin, cos = sin_cos(Coning.beta * t)
    return quaternion.derivative(q, STEADY + WITH_COS * cos + WITH_SIN * sin)


def integrate(dt, steps):
    """The last attitude, and the furthest that a raw step took the norm from one."""

    def step(dt, state, number):
        q, worst = state
        raw = rk4(coning, number * dt, q, dt)
        return quaternion.unit(raw), max(worst, abs(sqrt(quaternion.squared_norm(raw)) - 1.0))

    stepper = Stepper(step, dt, (quaternion.Quat(1.0, 0.0, 0.0, 0.0), 0.0), 1)
    stepper.advance(steps, 1)
    return stepper.states[0, :4], stepper.states[0, 4]


def test_a_million_steps_of_coning_stay_unit_and_on_course():
    q, worst = integrate(1e-4, 10**6)
    assert abs(np.linalg.norm(q) - 1) < 1e-12
    assert 0 < worst <= 16 * EPS
    assert angle_between(q, Coning.attitude(100.0)) < 1e-9


def test_the_order_is_four():
    ends = [integrate(dt, round(20 / dt))[0] for dt in (0.04, 0.02, 0.01)]
    orders = -np.diff(np.log2([angle_between(q, Coning.attitude(20.0)) for q in ends]))
    assert np.all((orders > 3.7) & (orders < 4.3))
