"""What is particular to similarities. The tests of all groups cover the rest."""

import gtsam
import numpy as np
import pytest

import polhode as ph

ORDER = [3, 4, 5, 0, 1, 2, 6]


def test_the_exponential_is_gtsams_with_its_tangent_reordered(rng):
    tangent = rng.normal(size=7)
    theirs = gtsam.Similarity3.Expmap(tangent[ORDER])
    point = rng.normal(size=3)
    assert np.allclose(ph.Sim3.exp_map(tangent).transform(point), theirs.transformFrom(point))


@pytest.mark.parametrize("scale", [0, -2, [1, -1]])
def test_a_scale_that_is_not_positive_is_refused(scale):
    with pytest.raises(ph.InputError, match="must be positive"):
        ph.Sim3(scale=scale)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_scale_that_overflows_or_underflows_is_refused(sign):
    far = ph.Sim3(scale=1e200**sign)
    for call in (
        lambda: ph.Sim3.exp_map([0, 0, 0, 0, 0, 0, 800 * sign]),
        lambda: far @ far,
        lambda: far.minus(far.inverse()),
    ):
        with pytest.raises(ph.InputError, match="too large"):
            call()


@pytest.mark.parametrize("scale", [1e-9, 3.0, 1e9])
def test_a_matrix_keeps_an_even_scale_and_an_uneven_one_is_averaged_only_on_request(scale):
    pair = ph.DirectProduct[ph.SO2, ph.Sim3]
    even, uneven = (np.diag([1, 1, *(scale * np.array(x)), 1]) for x in ([1, 1, 1], [1, 2, 3]))
    assert pair.from_matrix(even).factors[1].scale == pytest.approx(scale, rel=1e-15)
    assert pair.nearest(uneven).factors[1].scale == pytest.approx(2 * scale, rel=1e-15)
    assert np.array_equal(pair.identity().as_matrix(), np.eye(6))
    with pytest.raises(ph.InputError, match="scaled unevenly"):
        pair.from_matrix(uneven)
