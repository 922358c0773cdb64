"""A step in place, and as a built-in function."""

import sys

import numpy as np
import pytest

from polhode.jit import builtin
from polhode.jit.builtin import DECLINED, Argument
from polhode.jit.in_place import InPlace, Stage

PAIR = np.array([1.0, 2.0])


def weighted(state):
    gain, x, y, is_given, total = state
    return (*state[:4], total + gain * (x + 10 * y) + 100 * is_given)


@pytest.fixture
def made():
    """The function and its body's numbers. Nothing else holds the body."""
    body = InPlace(np.zeros((1, 5)))
    body.compile((0.0,) * 5, Stage(weighted))
    arguments = Argument(None, (0.0, 5.0)), Argument(2, optional=True)
    return builtin.stepping(body, arguments, outcome=4), body.table


def test_it_steps_with_its_arguments(made):
    call, _ = made
    outcomes = [call(1.0, None), call(2.0, PAIR), call(np.float64(1), PAIR[::-1]), call(1.0, None)]
    assert outcomes == [0, 142, 254, 254]


@pytest.mark.parametrize("bodies", [1, 2, 8, 11])
def test_a_stage_changes_only_the_bodies_that_are_due(bodies):
    rows = np.column_stack([np.arange(bodies) % 3 != 1, np.arange(bodies)]).astype(float)
    states = InPlace(rows)
    states.compile((0.0, 0.0), Stage(lambda x: (x[0], x[1] + 1)), Stage(lambda x: (0.0, -x[1]), 0))
    states.step()
    expected = (rows[:, 1] + 1) * np.where(rows[:, 0], -1, 1)
    assert states[:].tolist() == [[0, each] for each in expected]


@pytest.mark.parametrize(
    "given",
    [
        (),
        (1.0, PAIR, PAIR),
        *((gain, PAIR) for gain in (0.0, 5.0, np.nan, 1, None, "1", np.array(1.0))),
        *((1.0, PAIR.astype(kind)) for kind in (np.float32, np.int64, complex, object, ">f8")),
        *((1.0, pair) for pair in ([1.0, 2.0], 1.0, np.ones(3), np.ones((2, 1)), np.array(1.0))),
        (1.0, PAIR * np.inf),
        (1.0, np.ma.array(PAIR)),
    ],
)
def test_anything_else_is_declined_without_a_step(made, given):
    call, numbers = made
    assert call(*given) == DECLINED
    assert not numbers.any()


def test_it_keeps_no_reference_to_an_argument(made):
    before = sys.getrefcount(PAIR)
    made[0](1.0, PAIR)
    assert sys.getrefcount(PAIR) == before
