import numpy as np
import pytest

import polhode as ph

PAIR = ph.DirectProduct[ph.SO3, ph.Rn[2]]
GROUPS = [ph.SO2, ph.SE2, ph.SO3, ph.SE3, ph.SE23, ph.Sim3, PAIR]
every_group = pytest.mark.parametrize(
    "group", [*GROUPS, ph.Rn[3]], ids=lambda group: group.__name__
)


@every_group
@pytest.mark.parametrize("count", [4, 3000])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_first_number_that_is_not_finite_is_named(group, count, bad):
    tangent = np.zeros((2, count, group.dof))
    tangent[1, 2, 0] = tangent[1, 3, -1] = bad
    # The second of these does not even use its tangent's translation.
    for call in (group.exp_map, group.identity().plus_tangent_jacobian):
        with pytest.raises(ph.InputError, match=r"tangent at index \(1, 2\) is .*not finite"):
            call(tangent)


@every_group
def test_shapes_and_groups_that_do_not_fit_are_named(group):
    with pytest.raises(ph.InputError, match=rf"\(\.\.\., {group.dof}\), but has.*transpose"):
        group.exp_map(np.zeros((group.dof, 20)))
    with pytest.raises(ph.InputError, match=r"\(2,\) and \(3,\) do not broadcast"):
        group.identity(2) @ group.identity(3)
    with pytest.raises(ph.InputError, match="two groups cannot be mixed"):
        group.identity() @ ph.Rn[7].identity()
    with pytest.raises(ph.InputError, match=r"item 1 must be"):
        group.stack([group.identity(), ph.Rn[7].identity()])
    with pytest.raises(ph.InputError, match="rotate or transform"):
        group.identity() @ np.zeros(3)
    for wrong in (group.identity(), "abc", [[1], [1, 2]], np.zeros(group.dof, complex), None):
        with pytest.raises(ph.InputError, match="real numbers"):
            group.exp_map(wrong)


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.__name__)
@pytest.mark.parametrize("count", [4, 5000])
@pytest.mark.parametrize(
    ("entry", "number", "cause"),
    [
        ((0, 0), -1, "reflection"),
        ((0, 1), 0.01, r"sheared.* 0\.01,.*\.nearest\("),
        ((0, 0), 0, "singular"),
    ],
)
def test_a_matrix_that_is_no_rotation_is_refused_with_its_defect(
    group, count, entry, number, cause
):
    matrices = group.identity(count).as_matrix()
    matrices[(2, *entry)] = number
    with pytest.raises(ph.InputError, match=f"at index 2: .*{cause}"):
        group.from_matrix(matrices)


@pytest.mark.parametrize("group", [ph.SE2, ph.SE3, ph.SE23, ph.Sim3, ph.Rn[3], PAIR])
def test_a_transposed_pose_is_refused(group):
    with pytest.raises(ph.InputError, match="transposed"):
        group.from_matrix(group.random(rng=0).as_matrix().T)


@pytest.mark.parametrize("group", [ph.SO2, ph.SO3], ids=["SO2", "SO3"])
@pytest.mark.parametrize("count", [1, 5000])
def test_a_stretch_that_keeps_the_trace_is_refused(group, count):
    """The identity's own estimate is then exact, and only the matrix's size gives it away."""
    matrices = group.identity(count).as_matrix()
    matrices[-1, [0, 1], [0, 1]] = 1.001, 0.999
    with pytest.raises(ph.InputError, match=f"at index {count - 1}: .*sheared"):
        group.from_matrix(matrices)


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.__name__)
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_no_entry_of_a_matrix_goes_unchecked(group, bad):
    good = group.random(5000, rng=0).as_matrix()
    for row, column in np.argwhere(np.tri(good.shape[-1], dtype=bool) | np.isnan(bad * 0)):
        matrices = good.copy()
        matrices[77, row, column] = bad
        with pytest.raises(ph.InputError, match="at index 77"):
            group.from_matrix(matrices)


def with_missing(group, count, index):
    numbers = group.random(rng=0).plus(np.zeros((count, group.dof)))._numbers
    numbers[index] = np.nan
    return group._of(numbers, numbers.dtype)


@every_group
@pytest.mark.parametrize("count", [3, 5000])  # The second's sample does not have the element.
def test_a_missing_element_has_no_mean_and_ends_a_cumulative_product(group, count):
    x = with_missing(group, count, 1)
    for weights in (None, np.arange(count) != 1):
        with pytest.raises(ph.InputError, match="element at index 1 is missing"):
            x.mean(weights)
    missing = np.isnan(x.cumulative_product().log_map()).all(axis=-1)
    assert missing.tolist() == [False] + [True] * (count - 1)


@pytest.mark.parametrize("group", [ph.SE2, ph.SE3, ph.Rn[3], PAIR])
@pytest.mark.parametrize("rows", [[0, 1, 2], [0, 4000, 4001], [4000, 4001, 4002]])
def test_a_cumulative_product_that_overflows_on_the_way_is_refused(group, rows):
    matrices = group.identity(5000).as_matrix()
    matrices[rows, -2, -1] = 1e308, 1e308, -1e308
    with pytest.raises(ph.InputError, match=r"cumulative_product: .*too large"):
        group.from_matrix(matrices).cumulative_product()


def mixed(coupling):
    zeros = np.zeros(9)
    return ph.SE23.identity().exp_mixed(
        left_increment=zeros, right_increment=zeros, coupling=coupling
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ph.SO3.from_xyzw([[0, 0, 0, 1], [0, 0, 0, 0]]), "index 1.*zero"),
        (lambda: ph.SO3.nearest([np.eye(3), -np.eye(3)]), "index 1.*reflection"),
        (lambda: mixed([[[0, 1], [0, 0]], [[0, 1], [1e-9, 0]]]), "index 1.*B² = 0"),
        (lambda: ph.SO3.from_wxyz([0, 1, 0, 0]).as_gibbs(), "half turn"),
        (lambda: ph.SO3.identity(2).as_mrp(shadow=True), "index 0.*infinite"),
        (lambda: ph.SO3.exp_map([1e200, 0, 0]), "too large"),
        (lambda: ph.Rn(np.float32([3e38])).plus(np.float32([3e38])).log_map(), "float32"),
        (lambda: ph.SO3.identity().as_euler("zYx"), "not an Euler sequence"),
        (lambda: ph.SE3(rotation=np.eye(3)), "rotation must be SO3"),
        (lambda: ph.SE3(translation=[[0, 0, 0], [0, np.nan, 0]]), "translation at index 1"),
        (lambda: ph.SO3.identity(0).mean(), "no element"),
        (lambda: ph.SO3.identity(2).mean([1, -1]), "weights at index 1 is negative"),
        (lambda: ph.SO3.identity((2, 2)).cumulative_product(), "give the axis"),
        (lambda: ph.SO3.identity((2, 2)).mean([1, 0]), "one for each element"),
        (lambda: ph.SO3.identity(-1), "shape must be"),
        (lambda: ph.SO3.from_vector_pairs(world=np.eye(3), body=np.eye(3)[:2]), "Give pairs"),
        (
            lambda: ph.SO3.from_vector_pairs(world=[[np.nan] * 3], body=[[1, 0, 0]]),
            "world at index 0",
        ),
        (lambda: ph.Rn.identity(), r"Rn\[3\]"),
        (lambda: ph.Rn[0], "size from 1"),
        (lambda: ph.DirectProduct(ph.SO3, ph.SO2), "brackets"),
    ],
)
def test_other_bad_input_names_its_cause(call, message):
    with pytest.raises(ph.InputError, match=message):
        call()
