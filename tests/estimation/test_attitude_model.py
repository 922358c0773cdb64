"""The attitude filter's Jacobians, against central differences of its own step.

Two terms are left out of them on purpose. Each is written out here, so nothing else can hide.

- A heading error turns the velocity that a block gains, but cannot make one out of none.
- The gyro's errors turn the body during a block, which the velocity, the displacement and the mean
  field see only in part. The filter sees all of that turn in the field at once, and in the others
  from the next block on. It is a lag of half a block.
"""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import Vec3
from polhode.estimation.attitude import knot, model, sums
from polhode.estimation.attitude.clock import Step
from polhode.estimation.attitude.model import BIAS, FIELD, SIZE, SWAY, VELOCITY
from polhode.estimation.attitude.tuning import Tuning

START = Rotation.from_rotvec([0.4, -1.1, 2.0])
RATE, FORCE, EARTH = np.array([[1.0, -2.0, 0.7], [1.0, -2.0, 9.8], [0.1, 0.4, -0.9]])
STEP = 1e-6
ROUNDING = 1e-8  # Of a central difference with that step.


@pytest.fixture(scope="module")
def block():
    total, rate = sums.EMPTY, Vec3(*RATE)
    for time in np.arange(0.005, 0.2, 0.01):
        force, field = (START * Rotation.from_rotvec(RATE * time)).inv().apply([FORCE, EARTH])
        step = Step(rate, 0.01, 0.01, 0.01, 0.0, 0.0)
        total = sums.added(total, rate, step, Vec3(*force), Vec3(*field))
    return total


def stepped(block, error, settling=False):
    """The attitude, the other states, the slopes and the field's misfit, from a start so wrong."""
    x = np.array(error)
    x[:3] = 0.0
    x[FIELD : FIELD + 3] += EARTH
    x[VELOCITY : SWAY + 2] += [0.3, -0.2, 0.1, 0.2]
    start = Quat(*(Rotation.from_rotvec(error[:3]) * START).as_quat(scalar_first=True))
    moved = model.moved_through(start, block, tuple(x))
    x, slopes = model.predicted(Tuning(), tuple(x), moved, 0.7, settling, False)
    attitude = Rotation.from_quat([*moved.attitude], scalar_first=True)
    return attitude, np.array(x), slopes, np.array([*model.field_misfit(x, moved)])


def differences(function, size=SIZE):
    return np.transpose([(function(e) - function(-e)) / (2 * STEP) for e in STEP * np.eye(size)])


def dense(transition):
    return np.array([transition.get(i, row) for i, row in enumerate(np.eye(SIZE))], float)


def turning(vector):
    """The slope of a vector in a small rotation of it."""
    return np.cross(np.eye(3), vector).T


def drift(f):
    """The rows of the turn that the gyro's errors make during the block."""
    return f[:3] - np.eye(3, SIZE)


def test_the_transition_is_the_derivative_of_the_prediction(block):
    attitude, _, slopes, _ = stepped(block, np.zeros(SIZE))

    def error_after(error):
        turned, x, _, _ = stepped(block, error)
        return np.r_[(turned * attitude.inv()).as_rotvec(), x[3:]]

    f, left_out = dense(model.transition(slopes)), np.zeros((SIZE, SIZE))
    for at, gained, part in (VELOCITY, FORCE * 0.2, 1 / 2), (SWAY, FORCE * 0.2**2 / 2, 1 / 3):
        left_out[at : at + 2] = part * turning(gained)[:2] @ drift(f)
        left_out[at : at + 2, 2] = turning(gained)[:2, 2]
    assert f + left_out == pytest.approx(differences(error_after), abs=ROUNDING)


def test_while_levelling_the_transition_forgets_the_motion(block):
    f = dense(model.transition(stepped(block, np.zeros(SIZE), settling=True)[2]))
    slopes = differences(lambda error: stepped(block, error, settling=True)[1][3:])
    assert f[3:] == pytest.approx(slopes, abs=ROUNDING)
    assert not f[:3, :3].any()  # The levelling sets the attitude, whatever it was.


def test_the_measurement_rows_are_the_derivatives_of_what_is_expected(block):
    slopes = stepped(block, np.zeros(SIZE))[2]
    f, h = dense(model.transition(slopes)), np.array(model.measurement_rows(slopes, "magnetic"))
    left_out = 0.5 * turning(EARTH) @ drift(f)
    by_field = differences(lambda error: -stepped(block, error)[3])
    assert h[5:] @ f + left_out == pytest.approx(by_field, abs=ROUNDING)
    assert np.array_equal(h[:5], np.eye(SIZE)[[SWAY, SWAY + 1, BIAS, BIAS + 1, BIAS + 2]])
    assert np.array_equal(model.measurement_rows(slopes, "inertial"), h[:5])


def test_the_reported_heading_row_is_the_derivative_of_the_heading_from_north():
    def heading(error):
        field = EARTH + error[FIELD : FIELD + 3]
        return np.array([error[2] + np.arctan2(field[0], field[1])])

    row = knot.reported_rows(*EARTH[:2], evidence=1.0)[2]
    assert row == pytest.approx(differences(heading)[0, : model.REPORTED], abs=1e-7)
