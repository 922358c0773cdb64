import math

import mpmath as mp
import pytest
from exact_programs import POSITIVE, SMOOTH

from polhode.algebra import elementary, exponential
from polhode.algebra.vector import Vec3, norm
from polhode.jit import Lookup
from polhode.jit.primitives import PRIMITIVES, Composite, stepwise
from polhode.jit.program import Program
from polhode.jit.transforms import expanded


@pytest.mark.parametrize("name", SMOOTH)
def test_partials_are_the_derivatives_of_the_function(name, rng):
    truth, count = SMOOTH[name], SMOOTH[name].__code__.co_argcount
    partials = Program.of(lambda x: PRIMITIVES[name].partials(*x), 1 + count).as_python()
    points = rng.normal(size=(20, count)) * 10.0 ** rng.uniform(-3, 1.5, (20, count))
    with mp.workdps(60):
        for point in (abs(points) if name in POSITIVE else points).tolist():
            orders = [[int(i == j) for j in range(count)] for i in range(count)]
            wanted = [float(mp.diff(truth, point, order)) for order in orders]
            found = partials(float(truth(*map(mp.mpf, point))), *point)
            assert found == pytest.approx(wanted, rel=2e-15, abs=1e-50)  # A few roundings.


def test_every_other_primitive_is_stepwise_or_has_no_derivative():
    others = {name: row.partials for name, row in PRIMITIVES.items() if name not in SMOOTH}
    special = {name for name, rule in others.items() if rule is not stepwise}
    assert special == {"bits", "from_bits", "moving_as"}
    assert others["bits"] is others["from_bits"] is None


@pytest.mark.parametrize(
    ("name", "point", "wanted"),
    [
        ("norm", (0.0, 0.0, 0.0), (0, 0, 0)),
        ("abs", (0.0,), (1,)),
        ("abs", (-0.0,), (-1,)),
        ("atan2", (0.0, 0.0), (0, 0)),
        ("atan2", (0.0, -2.0), (-0.5, 0)),
        ("atan2", (2.0**-600, 0.0), (0, -(2.0**600))),
        ("atan2", (2.0**600, 2.0**600), (2.0**-601, -(2.0**-601))),
    ],
)
def test_partials_are_finite_at_corners_and_extremes(name, point, wanted):
    assert PRIMITIVES[name].partials(0.0, *point) == wanted


def test_range_reduction_and_bit_casts_appear_only_on_expansion():
    def kernel(x):
        functions = exponential.exp, exponential.expm1, exponential.log, exponential.log_of_normal
        functions += (elementary.sin_cos, elementary.nearest_integer)
        return *(f(x[0]) for f in functions), elementary.atan2(*x[:2]), norm(Vec3(*x))

    program = Program.of(kernel, 3)
    assert {node.operation for node in program.nodes} == {
        "input", "exp", "expm1", "log", "log_of_normal", "sin", "cos", "nearest_integer", "atan2",
        "norm",
    }  # fmt: skip
    rows = [PRIMITIVES.get(node.operation) for node in expanded(program).nodes]
    assert not any(isinstance(row, Composite) for row in rows)


def test_a_primitive_of_constants_is_worked_out_while_tracing():
    program = Program.of(lambda _: exponential.exp(Lookup([0.0, 1.0])[1]), 1)
    assert [node.number for node in program.nodes] == [pytest.approx(math.e, rel=3e-16)]
