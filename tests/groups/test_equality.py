import pickle

import numpy as np
import pytest

import polhode as ph

NESTED = ph.DirectProduct[ph.SO3, ph.DirectProduct[ph.Rn[2], ph.SE2]]
GROUPS = [ph.SO2, ph.SE2, ph.SO3, ph.SE3, ph.SE23, ph.Sim3, ph.Rn[4], NESTED]

every_group = pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.__name__)


def one(a, b):
    return (a == b, a != b, len({a, b})) == (True, False, 1)


def two(a, b):
    return (a == b, a != b, len({a, b})) == (False, True, 2)


@every_group
def test_an_element_or_a_batch_equals_itself_and_nothing_else(group, rng):
    batch = group.random((3, 50), rng)
    assert one(batch[0, 0], batch[0, 0])
    assert one(batch[:, ::2], pickle.loads(pickle.dumps(batch[:, ::2])))
    assert one(batch[:0], batch[3:])
    assert two(batch[0, 0], batch[0, 1])
    assert two(batch[0, 0], batch[0, :1])
    assert two(batch[0], group.concatenate([batch[0, :-1], batch[1, :1]]))
    assert two(batch[0, 0], batch[0, 0].plus(np.full(group.dof, 1e-14)))
    assert all(two(batch[0, 0], other) for other in (None, 1.0, ph.Rn(np.zeros(9))))
    assert {batch[0, 0]: "a", batch: "b"}[batch[:]] == "b"


@every_group
def test_a_batch_contains_its_elements_and_rows(group, rng):
    batch, other = group.random((3, 4), rng), group.random((), rng)
    assert all(each in batch for each in (batch[1], batch[2, 3]))
    assert not any(each in batch for each in (other, batch[1, ::-1], batch[:, 0], batch, "a"))
    assert [other, *batch].index(batch[1]) == 2
    with pytest.raises(TypeError, match="=="):
        assert other in other


@pytest.mark.parametrize("q", [[1, 2, 3, 4], [0, 0, 1, 0], [0, -0.6, 0.0, 0.8]])
def test_q_and_minus_q_are_one_rotation_in_every_group(q):
    v, a, b = [1, 2, 3], ph.SO3.from_wxyz(q), ph.SO3.from_wxyz(np.negative(q))
    assert one(ph.SO3.stack([a, a]), ph.SO3.stack([a, b]))
    assert one(*(ph.SE3(rotation=r, translation=v) for r in (a, b)))
    assert one(*(ph.SE23(rotation=r, velocity=v, position=v) for r in (a, b)))
    assert one(ph.DirectProduct(a, ph.Rn(v), b), ph.DirectProduct(b, ph.Rn(v), b))
    assert two(ph.SE3(rotation=a, translation=v), ph.SE3(rotation=b, translation=np.negative(v)))


def test_other_signs_count_but_for_that_of_zero():
    assert two(ph.SO3.from_wxyz([1, 2, 3, 4]), ph.SO3.from_wxyz([-1, 2, 3, 4]))
    assert two(ph.SO2.identity(), ph.SO2.from_matrix(-np.eye(2)))
    assert two(ph.Rn([1, 0, 0, 0]), ph.Rn([-1, 0, 0, 0]))
    assert two(ph.Rn([1, 0, 0, 0]), ph.SO3.identity())
    assert one(ph.Rn([0.0]), ph.Rn([-0.0]))


def test_a_batch_with_missing_elements_equals_itself():
    gappy = ph.SO3._of(np.array([[1.0, 0, 0, 0], [np.nan] * 4]), np.dtype(float))
    assert one(gappy, ph.SO3._of(-gappy._numbers, gappy.dtype))
    assert two(gappy, ph.SO3.identity(2))
