"""One suite for all groups."""

import copy
import inspect
import pickle

import exact
import numpy as np
import pytest
from lane_code import faults
from scipy.linalg import expm
from support import same_bits

import polhode as ph
from polhode.groups import se23, so3
from polhode.groups.group import operation
from polhode.groups.operation import Operation
from polhode.groups.signatures import SIGNATURES
from polhode.jit.operations import run_plain

KERNEL_GROUPS = [ph.SO2, ph.SE2, ph.SO3, ph.SE3, ph.SE23, ph.Sim3]
GROUPS = [*KERNEL_GROUPS, ph.Rn[4], ph.DirectProduct[ph.SO3, ph.DirectProduct[ph.Rn[2], ph.SE2]]]
RADII = np.array([0, 1e-300, 1e-9, 1e-6, 1e-3, 0.0999, 0.1, 0.1001, 1, 2, 3.1])
BUILDING_BLOCKS = {"left_jacobian", "right_jacobian"}

every_group = pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.__name__)


def rules(group):
    return [
        name for name in dir(group) if name.endswith("_jacobian") and name not in BUILDING_BLOCKS
    ]


def inputs_at(group, rng, radii=RADII):
    """Arguments by the names of `exact.PRIMITIVES`, with tangents of each length."""

    def tangents():
        directions = rng.normal(size=(*radii.shape, group.dof))
        return directions * (radii / np.linalg.norm(directions, axis=-1))[..., None]

    x, tau = group.random(radii.shape, rng), tangents()
    a = rng.normal(size=(*radii.shape, 2))
    return {
        "tau": tau,
        "sigma": tangents(),
        "X": x,
        "E": group.exp_map(tau),
        "Y": x.plus(tau),
        "point": rng.normal(size=(*radii.shape, group._definition.sizes["point"])),
        "fraction": rng.uniform(-0.5, 1.5, radii.shape),
        "B": a[..., :, None] * (a[..., None, ::-1] * [1, -1]),
    }


def arguments_for(group, name, inputs):
    return [inputs[key] for key in exact.PRIMITIVES[exact.operations(group)[name][0]]]


def numbers(result):
    return result.as_matrix() if hasattr(result, "as_matrix") else result


def assert_close(a, b, tolerance=1e-13):
    a, b = numbers(a), numbers(b)
    assert a.shape == b.shape
    assert np.abs(a - b).max() <= tolerance * max(1, np.abs(b).max())


@every_group
def test_axioms(group, rng):
    x, y, z = group.random((3, 20), rng)
    one = group.identity(20)
    assert_close((x @ y) @ z, x @ (y @ z))
    assert_close(x @ one, x), assert_close(one @ x, x)
    assert_close(x @ x.inverse(), one), assert_close(x.inverse() @ x, one)
    assert_close(x @ y, x.as_matrix() @ y.as_matrix())
    assert_close(group.from_matrix(x.as_matrix()), x)
    assert_close(x.plus(y.minus(x)), y)
    assert_close(x.interpolate(y, 0), x), assert_close(x.interpolate(y, 1), y)


@every_group
def test_exp_is_the_matrix_exponential_and_log_undoes_it(group, rng):
    tau = inputs_at(group, rng)["tau"]
    assert_close(group.exp_map(tau), expm(group.wedge(tau)))
    assert_close(group.exp_map(3 * tau), expm(group.wedge(3 * tau)))
    floor = np.zeros(group.dof)
    floor[-1] = exact.EPS * (group is ph.Sim3)  # A scale near 1 holds its logarithm no better.
    assert np.allclose(group.exp_map(tau).log_map(), tau, rtol=1e-12, atol=floor)
    assert np.array_equal(group.vee(group.wedge(tau)), tau)


@every_group
def test_adjoints_and_jacobians_meet_their_definitions(group, rng):
    inputs = inputs_at(group, rng)
    x, a, b = inputs["X"], inputs["tau"], inputs["sigma"]
    ad, one = group.small_adjoint(a), np.tile(np.eye(group.dof), (len(a), 1, 1))
    assert_close(x @ group.exp_map(a), group.exp_map(np.matvec(x.adjoint(), a)) @ x)
    bracket = group.wedge(a) @ group.wedge(b) - group.wedge(b) @ group.wedge(a)
    assert_close(group.wedge(np.matvec(ad, b)), bracket)
    for side, sign in (("left", 1), ("right", -1)):
        series = expm(np.block([[sign * ad, one], [0 * one, 0 * one]]))[:, : group.dof, group.dof :]
        assert_close(getattr(group, f"{side}_jacobian")(a), series)
        assert_close(getattr(group, f"{side}_jacobian_inverse")(a) @ series, one)


@every_group
def test_moving_points_is_an_action(group, rng):
    inputs = inputs_at(group, rng)
    x, y, point = inputs["X"], inputs["Y"], inputs["point"]
    move = getattr(group, "rotate", None) or group.transform
    assert_close(move(x @ y, point), move(x, move(y, point)))
    assert np.abs(move(x, point) - point).min() > 0


@pytest.mark.parametrize(
    ("group", "rule"),
    [(group, rule) for group in GROUPS for rule in rules(group)],
    ids=lambda each: getattr(each, "__name__", each),
)
def test_every_rule_matches_central_differences(group, rule, rng):
    primitive, slot = exact.operations(group)[rule]
    parameters = [inspect.signature(getattr(group, n)).parameters for n in (rule, primitive)]
    assert parameters[0] == parameters[1]
    arguments = arguments_for(group, rule, inputs_at(group, rng))
    given, middle = arguments[slot], exact.call(group, primitive, arguments)

    def change(step):
        moved = given @ group.exp_map(step) if isinstance(given, group) else given + step.squeeze()
        result = exact.call(group, primitive, [*arguments[:slot], moved, *arguments[slot + 1 :]])
        return (
            (middle.inverse() @ result).log_map() if isinstance(result, group) else result - middle
        )

    size = group.dof if isinstance(given, group) else given[0].size
    columns = [(change(step) - change(-step)) / 2e-5 for step in 1e-5 * np.eye(size)]
    assert_close(exact.call(group, rule, arguments), np.stack(columns, axis=-1), 1e-8)


def test_the_mixed_exponential_is_its_definition(rng):
    inputs = inputs_at(ph.SE23, rng)
    body, world = ph.SE23.wedge(inputs["tau"]), ph.SE23.wedge(inputs["sigma"])
    body[:, 3:, 3:], world[:, 3:, 3:] = inputs["B"], -inputs["B"]
    found = exact.call(ph.SE23, "exp_mixed", arguments_for(ph.SE23, "exp_mixed", inputs))
    assert_close(found, expm(world) @ inputs["X"].as_matrix() @ expm(body))
    with pytest.raises(TypeError):
        inputs["X"].exp_mixed(inputs["tau"], inputs["sigma"], inputs["B"])


def kernel_operations():
    found = [operation(group, name) for group in KERNEL_GROUPS for name in SIGNATURES]
    for module in (so3, se23, ph.attitude.kinematics):
        found += [each for each in vars(module).values() if isinstance(each, Operation)]
    return found + [each for name in (None, "ZYX", "zxz") for each in so3._angles(name, True)]


@pytest.mark.parametrize("each", kernel_operations(), ids=lambda each: each.name)
def test_every_kernel_stays_in_lanes_and_gives_the_same_bits_there(each, rng):
    engine, count = each.engine, 27
    scales = rng.choice([0, 1e-200, 1e-3, 1, 1, 3, 30], (count, 1))
    tables = [rng.normal(size=(count, form.size)) * scales for form in engine.inputs]
    for table, slot in zip(tables, each._slots, strict=True):
        if slot.group:
            table[1:] = slot.group.random(count - 1, rng)._numbers
        elif slot.name.endswith("coupling"):
            table[1:, [0, 2, 3]] = 0
        elif "from_matrix" in slot.name:
            matrices = getattr(ph, slot.name.partition(".")[0]).random(count, rng).as_matrix()
            table[:] = matrices.reshape(count, -1) + 1e-4 * table
    direct = np.array(
        [np.array(run_plain(engine._checked, *row), float) for row in np.hstack(tables).tolist()]
    )
    flat = np.array([run_plain(engine._flattened, *row) for row in np.hstack(tables).tolist()])
    lanes = np.empty((count, engine.output.size))
    engine.compiled(tables, lanes)
    assert np.isfinite(lanes).all(axis=1).sum() > count / 2
    assert same_bits(lanes, direct[:, :-1])
    assert same_bits(lanes, flat[:, :-1])
    strides = tuple(table.shape[1] for table in (*tables, lanes))
    assert strides in engine._loops
    assert faults(engine.text(strides)) <= {"too little packed"}


@every_group
def test_batches_broadcast_and_equal_single_calls(group, rng):
    tall, wide = inputs_at(group, rng, np.ones((2, 1))), inputs_at(group, rng, np.ones(3))
    for name in exact.operations(group):
        first, *others = arguments_for(group, name, tall)[:1] + arguments_for(group, name, wide)[1:]
        batch = numbers(exact.call(group, name, [first, *others]))
        single = exact.call(group, name, [first[1, 0], *(each[2] for each in others)])
        assert batch.shape[:2] == (2, 3 if others else 1)
        assert same_bits(batch[1, -1], numbers(single))
        empty = numbers(exact.call(group, name, [first[:0], *others]))
        assert empty.shape == (0, *batch.shape[1:])


@every_group
def test_indexing_and_joining_follow_numpy(group, rng):
    x = group.random((4, 5), rng)
    labels, matrices = np.arange(20).reshape(4, 5), x.reshape(-1).as_matrix()
    for index in (1, (1, -2), np.s_[::-1, None], np.s_[..., 2], [0, 3], labels % 3 == 0, np.s_[:0]):
        assert np.array_equal(x[index].as_matrix(), matrices[labels[index]])
    for how, axis in (("stack", 0), ("stack", -1), ("concatenate", 0), ("concatenate", -1)):
        joined = getattr(np, how)([labels, labels[::-1]], axis)
        assert np.array_equal(getattr(group, how)([x, x[::-1]], axis).as_matrix(), matrices[joined])
    assert [each.shape for each in x] == [(5,)] * len(x)
    with pytest.raises(IndexError, match="2-dimensional"):
        x[0, 0, 0]


@every_group
def test_elements_are_immutable_picklable_and_readable(group, rng):
    tangent = rng.normal(size=(3, group.dof))
    x = group.exp_map(tangent)
    before = x.as_matrix()
    for array in (tangent, x.as_matrix(), x.log_map()):
        array[:] = 0
    with pytest.raises(AttributeError):
        x.shape = ()
    for twin in (x, pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert type(twin) is group
        assert same_bits(twin.as_matrix(), before)
    assert_close(
        eval(repr(x), {"array": np.array, **{n: getattr(ph, n) for n in ph.__all__}}), x, 1e-7
    )
    assert len(repr(group.identity(10**5))) < 2000


@every_group
def test_any_kind_of_array_works(group, rng):
    integers = rng.integers(-2, 3, (5000, group.dof))
    truth, frozen = group.exp_map(integers.astype(float)), integers.astype(float)
    frozen.flags.writeable = False
    spaced = np.repeat(np.repeat(frozen, 2, axis=0), 2, axis=1)
    kinds = (integers, integers.tolist(), frozen, np.asfortranarray(frozen), frozen.astype(">f8"))
    for tangent in (*kinds, spaced[::2, ::2], frozen[::-1].copy()[::-1]):
        assert same_bits(group.exp_map(tangent).as_matrix(), truth.as_matrix())
    narrow = group.exp_map(integers.astype(np.float32))
    assert same_bits(narrow.adjoint(), truth.adjoint().astype(np.float32))
    assert (narrow.interpolate(narrow, 0.5).dtype, (narrow @ truth).dtype) == (np.float32, float)
    assert group.exp_map([]).shape == (0,)


@every_group
@pytest.mark.parametrize("count", [0, 1, 2, 7, 64])
def test_the_cumulative_product_is_a_running_product(group, count, rng):
    x = group.random((2, count), rng)
    found, running = x.cumulative_product(axis=1), group.identity(2).as_matrix()
    assert found.shape == x.shape
    for index in range(count):
        running = running @ x[:, index].as_matrix()
        assert_close(found[:, index], running)


@every_group
@pytest.mark.parametrize("count", [5, 3000])
def test_the_weighted_differences_from_the_mean_cancel(group, count, rng):
    x = group.random((2, 1), rng).plus(rng.normal(size=(2, count, group.dof)) * 0.4)
    weights = rng.uniform(size=count)
    middle = x.mean(weights, axis=1)
    assert np.abs(np.average(x.minus(middle[:, None]), 1, weights)).max() < 1e-14
    assert_close(x[0].mean(weights), middle[0])
    assert_close(x[0].mean(np.eye(count)[3]), x[0, 3])


@pytest.mark.parametrize("group", [ph.SO2, ph.SO3], ids=["SO2", "SO3"])
def test_a_long_chain_of_products_stays_a_rotation(group, rng):
    x = step = group.random(20, rng)
    for _ in range(3000):
        x = x @ step
    assert_close(x.as_matrix() @ x.as_matrix().mT, group.identity(20), 8 * np.finfo(float).eps)
