import numpy as np
import pytest
from scipy.spatial.transform import RigidTransform, Rotation

import polhode as ph

both = pytest.mark.parametrize(("ours", "theirs"), [(ph.SO3, Rotation), (ph.SE3, RigidTransform)])


@both
def test_each_of_scipys_names_is_ours_too_or_is_answered(ours, theirs):
    for name in (n for n in dir(theirs) if not n.startswith("_") and not hasattr(ours, n)):
        for asked in (ours, ours.identity()):
            with pytest.raises(AttributeError, match=f"no '{name}', which is SciPy's name. Use"):
                getattr(asked, name)
        assert name not in dir(ours.identity())


@pytest.mark.parametrize(
    ("name", "answer"), [("as_quat", "as_xyzw"), ("inv", "inverse"), ("apply", "rotate")]
)
def test_the_first_answer_gives_scipys_result(name, answer):
    ours, arguments = ph.SO3.random(rng=1), [[1, 2, 3]] * (name == "apply")
    with pytest.raises(AttributeError, match=rf"Use {answer}\("):
        getattr(ours, name)
    results = getattr(ours, answer)(*arguments), getattr(ours.as_scipy(), name)(*arguments)
    assert np.allclose(*(each.as_matrix() if name == "inv" else each for each in results))


@both
def test_a_star_is_answered_with_the_product_that_equals_scipys(ours, theirs):
    x, y = ours.random(2, rng=0)
    for call in (lambda: x * y, lambda: np.ones(3) * x):
        with pytest.raises(TypeError, match="Compose with X @ Y"):
            call()
    with pytest.raises(TypeError, match=r"X.exp_map\(n \* X.log_map\(\)\)"):
        x**2
    assert np.allclose((x @ y).as_matrix(), (x.as_scipy() * y.as_scipy()).as_matrix())
