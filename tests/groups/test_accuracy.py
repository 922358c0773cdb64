import exact
import numpy as np
import pytest
from exact import GROUPS, error, mp

import polhode as ph

EVERY_OPERATION = [(name, op) for name in GROUPS for op in exact.operations(GROUPS[name].group)]


@pytest.mark.parametrize("name", GROUPS)
@pytest.mark.parametrize("angle", [1e-12, 1.0, np.pi - 1e-12])
def test_the_reference_is_the_matrix_exponential(name, angle):
    space, inputs = GROUPS[name], exact.case(name, angle, 200)
    tangent, coupling = inputs["tau"][1], inputs["B"][1] if name == "SE23" else None
    generator = space.wedge(tangent)
    if name == "SE23":
        generator[3:, 3:] = coupling
    truth = np.array(mp.expm(mp.matrix(generator.tolist())).tolist(), object)
    assert np.abs(space.exp_map(tangent, coupling) - truth).max() < 1e-55
    assert np.abs(space.log_map(space.exp_map(tangent)) - tangent).max() < 1e-55


@pytest.mark.parametrize(("name", "operation"), EVERY_OPERATION)
def test_right_to_rounding(name, operation):
    assert exact.worst_error(name, operation) <= exact.allowed(name, operation)


@pytest.mark.parametrize("name", GROUPS)
def test_matrices_are_read_right_to_rounding(name):
    space = GROUPS[name]
    for inputs in exact.cases(name):
        matrix, tangent = inputs["E"][1], inputs["tau"]
        assert error(space.group.from_matrix(matrix.astype(float)), matrix) <= 8
        assert np.array_equal(space.group.vee(space.wedge(tangent[1]).astype(float)), tangent[0])


@pytest.mark.parametrize("name", GROUPS)
def test_mean_and_cumulative_product_are_right_to_rounding(name):
    space = GROUPS[name]
    for inputs in exact.cases(name):
        (x, exact_x), (y, exact_y), (e, exact_e) = (inputs[key] for key in "XYE")
        chain = space.group.stack([x, e, e]).cumulative_product()
        assert error(chain[2], exact_x @ exact_e @ exact_e) <= 16
        if np.linalg.norm(inputs["tau"][0][space.size * space.vectors :][:3]) < np.pi:
            truth = space.interpolate(exact_x, exact_y, np.array(mp.mpf(0.25)))
            assert error(space.group.stack([x, y]).mean([3, 1]), truth) <= 16


@pytest.mark.parametrize("name", GROUPS)
@pytest.mark.parametrize("angle", [4.0, 2 * np.pi, 2 * np.pi + 1e-9, 7.0, 4 * np.pi, 100.0, 1e6])
def test_exp_and_its_rule_hold_past_a_whole_turn(name, angle):
    """Rounding the angle moves a result by eps · angle, times the size of the translation."""
    inputs = exact.case(name, angle, 1)
    for operation in ("exp_map", "exp_map_jacobian"):
        found = exact.call(GROUPS[name].group, operation, [inputs["tau"][0]])
        assert error(found, *exact.truth(name, operation, inputs)) <= 8 + angle


def test_parameterisations_are_right_to_rounding():
    for inputs in exact.cases("SO3"):
        (rotation, matrix), (x, exact_x) = inputs["E"], inputs["X"]
        q = exact.quaternion_of(matrix)
        mrp, gibbs = q[1:] / (1 + q[0]), q[1:] / q[0]
        assert error(rotation.as_mrp(), mrp) <= 8
        assert error(rotation.as_gibbs(), gibbs) <= 8
        assert error(ph.SO3.from_mrp(mrp.astype(float)), matrix) <= 8
        assert error(ph.SO3.from_gibbs(gibbs.astype(float)), matrix) <= 8
        if mrp.any():
            shadow = -mrp / (mrp @ mrp)
            assert error(rotation.as_mrp(shadow=True), shadow) <= 8
            assert error(ph.SO3.from_mrp(shadow.astype(float)).as_mrp(), mrp) <= 8
        between = GROUPS["SO3"].minus(matrix, exact_x)
        assert error(x.angle_to(rotation), mp.sqrt(between @ between), size=np.pi) <= 8
