import math

import numpy as np
import pytest
from aeroplanes import uav
from scipy.interpolate import RegularGridInterpolator
from support import flight, same_bits, states

import polhode as ph


def variable(name, units="nd", inside="", more=""):
    names = f'name="{name}" varID="{name}_id"'
    return f'<variableDef {names} units="{units}" {more}>{inside}</variableDef>'


def formula(name, body, units="nd"):
    return variable(name, units, f"<calculation><math>{body}</math></calculation><isOutput/>")


def apply(operator, *operands):
    return f"<apply><{operator}/>{''.join(map(operand, operands))}</apply>"


def operand(given):
    if not isinstance(given, str):
        return f"<cn>{given}</cn>"
    return given if given.startswith("<") else f"<ci>{given}_id</ci>"


def table(result, axes, values, how=""):
    numbers = ", ".join(map(str, np.ravel(values).tolist()))
    points = "".join(
        f'<breakpointDef bpID="{result}_{k}">'
        f"<bpVals>{' '.join(map(str, x))}</bpVals></breakpointDef>"
        for k, x in axes.items()
    )
    inputs = "".join(f'<independentVarRef varID="{name}_id" {how}/>' for name in axes)
    refs = "".join(f'<bpRef bpID="{result}_{name}"/>' for name in axes)
    return (
        f'{variable(result, inside="<isOutput/>")}{points}<function name="f_{result}">{inputs}'
        f'<dependentVarRef varID="{result}_id"/><functionDefn><griddedTableDef name="t_{result}">'
        f"<breakpointRefs>{refs}</breakpointRefs><dataTable>{numbers}</dataTable>"
        "</griddedTableDef></functionDefn></function>"
    )


X, Y = variable("x"), variable("y")


@pytest.fixture
def written(tmp_path):
    def write(*parts, head="", name="model.dml"):
        (path := tmp_path / name).write_text(f"{head}<DAVEfunc>{''.join(parts)}</DAVEfunc>")
        return path

    return write


ATAN2 = '<csymbol definitionURL="http://daveml.org/function_spaces.html#atan2">atan2</csymbol>'
PIECES = (
    f"<piecewise><piece><cn>1</cn>{apply('lt', 'x', 0, 'y')}</piece>"
    f"<piece>{apply('divide', 1, 'x')}{apply('neq', 'x', 0)}</piece>"
    "<otherwise><pi/></otherwise></piecewise>"
)
FORMULAS = {
    apply("plus", "x", "y", 2): lambda x, y: x + y + 2,
    apply("minus", apply("minus", "x"), "y"): lambda x, y: -x - y,
    apply("times", "x", "y", "y"): lambda x, y: x * y * y,
    apply("power", "x", 3): lambda x, y: x**3,
    apply("power", apply("abs", "x"), "y"): lambda x, y: abs(x) ** y,
    apply("power", apply("minus", "y"), apply("minus", 3)): lambda x, y: -(y**-3),
    apply("root", "<degree><cn>3</cn></degree>", "x"): lambda x, y: math.cbrt(x),
    apply("root", "y"): lambda x, y: math.sqrt(y),
    apply("rem", "x", "y"): math.fmod,
    apply("quotient", "x", "y"): lambda x, y: math.trunc(x / y),
    apply("max", apply("min", "x", 1), apply("ceiling", "x")): lambda x, y: math.ceil(x),
    apply("floor", "x"): lambda x, y: math.floor(x),
    apply("log", "y"): lambda x, y: math.log10(y),
    apply("log", "<logbase><cn>2</cn></logbase>", "y"): lambda x, y: math.log2(y),
    apply("ln", apply("exp", "x")): lambda x, y: x,
    apply("plus", apply("sin", "x"), apply("sec", "y")): lambda x, y: math.sin(x) + 1 / math.cos(y),
    apply("plus", apply("cot", "y"), apply("csc", "y")): lambda x, y: 1 / math.tan(y / 2),
    apply("arctan", apply("tan", "x")): lambda x, y: math.atan(math.tan(x)),
    apply("arccos", apply("tanh", "x")): lambda x, y: math.acos(math.tanh(x)),
    f"<apply>{ATAN2}<ci>x_id</ci><ci>y_id</ci></apply>": math.atan2,
    apply("xor", apply("geq", "x", 0), apply("not", apply("gt", "y", 1))): lambda x, y: (
        (x >= 0) != (y <= 1)
    ),
    apply("times", 2, apply("or", "x", apply("and", "<false/>", "y"))): lambda x, y: 2 * (x != 0),
    f"<apply>{PIECES}</apply>": lambda x, y: 1 if x < 0 < y else 1 / x if x else math.pi,
}


def test_mathml_is_pythons_on_numbers_and_on_arrays(written):
    names = [f"f{at}" for at in range(len(FORMULAS))]
    model = ph.read_daveml(written(*map(formula, names, FORMULAS), X, Y))
    points = [(-2.7, 0.6), (0.0, 2.0), (3.3, 1.25)]
    whole = model(x=[x for x, _ in points], y=[y for _, y in points])
    for at, (x, y) in enumerate(points):
        found = model(x=x, y_id=y)
        expected = [float(each(x, y)) for each in FORMULAS.values()]
        assert [*found.values()] == pytest.approx(expected, rel=1e-13, abs=1e-15)
        assert [whole[name][at] for name in names] == [*found.values()]


@pytest.mark.parametrize("sizes", [(2,), (3, 5), (4, 2, 3, 2), (40, 30, 20)])
def test_a_table_is_scipys_inside_and_holds_outside(written, rng, sizes):
    axes = {f"v{at}": np.cumsum(rng.uniform(0.5, 1.5, n)).tolist() for at, n in enumerate(sizes)}
    axes["v0"] = [*range(sizes[0])]  # One is evenly spaced.
    values = rng.normal(size=sizes)
    model = ph.read_daveml(written(*map(variable, axes), table("z", axes, values)))
    places = {name: rng.uniform(x[0] - 1, x[-1] + 1, 50) for name, x in axes.items()}
    inside = np.stack([places[name].clip(x[0], x[-1]) for name, x in axes.items()], axis=1)
    expected = RegularGridInterpolator(tuple(axes.values()), values)(inside)
    np.testing.assert_allclose(model(places)["z"], expected, atol=1e-13)


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("", [10, 10, 15, 20, 35, 50, 50]),
        ('extrapolate="both"', [0, 10, 15, 20, 35, 50, 65]),
        ('extrapolate="max" max="3.5"', [10, 10, 15, 20, 35, 50, 57.5]),
        ('min="0.5" max="2"', [15, 15, 15, 20, 35, 35, 35]),
        ('interpolate="discrete"', [10, 10, 20, 20, 50, 50, 50]),
        ('interpolate="floor"', [10, 10, 10, 20, 20, 50, 50]),
        ('interpolate="ceiling"', [10, 10, 20, 20, 50, 50, 50]),
    ],
)
def test_a_table_interpolates_and_extrapolates_as_it_says(written, how, expected):
    model = ph.read_daveml(written(X, table("z", {"x": [0, 1, 3]}, [10, 20, 50], how)))
    assert model(x=[-1, 0, 0.5, 1, 2, 3, 4])["z"].tolist() == expected


def test_units_limits_and_constants(written):
    speed = variable("speed", "ft_s", "<isInput/>", 'minValue="1"')
    gain = variable("gain", "slug_s", more='initialValue="2"')
    path = written(formula("force", apply("times", "gain", "speed"), "lbf"), speed, gain)
    model = ph.read_daveml(path)
    assert (model.inputs, model.outputs) == ({"speed": "ft_s"}, {"force": "lbf"})
    assert [model(speed=x)["force"] for x in (-5, 10, "3.048 m/s")] == pytest.approx([2, 20, 20])
    assert model(speed=10, gain=3)["force_id"] == 30
    in_si = ph.read_daveml(path, units="si")
    assert in_si(speed=3.048)["force"] == pytest.approx(20 * 4.4482216152605, rel=1e-13)
    for given, said in (({}, "no value for speed"), ({"sped": 1}, "Did you mean 'speed'")):
        with pytest.raises(ph.InputError, match=said):
            model(given)
    with pytest.raises(ph.InputError, match="wrong unit"):
        model(speed="3 kg")


def shot(x, y):
    signal = "<signal><signalName>{}</signalName><signalValue>{}</signalValue>{}</signal>".format
    return (
        f'<checkData><staticShot name="at {x}"><checkInputs>{signal("x", x, "")}</checkInputs>'
        f"<checkOutputs>{signal('y', y, '<tol>0.01</tol>')}</checkOutputs></staticShot></checkData>"
    )


def test_check_names_the_case_that_fails(written):
    parts = X, formula("y", apply("times", "x", "x")), shot(2, 4.005)
    (case,) = ph.read_daveml(written(*parts)).check()
    assert (case.name, case.error) == ("at 2", pytest.approx(0.5))
    with pytest.raises(ph.InputError, match=r"1 of its 2 check cases failed. 'at 3': y is 9, and"):
        ph.read_daveml(written(*parts, shot(3, 9.02))).check()


def test_a_model_is_traced_inside_a_users_function(written):
    axes, values = {"x": [0, 1, 2, 3], "y": [-1, 0, 5]}, np.arange(12).reshape(4, 3) ** 1.5
    model = ph.read_daveml(written(X, Y, table("z", axes, values)))

    def push(state):
        return {"force_world": ph.Vec3(model(x=state.position.z, y=state.velocity.x)["z"], 0, 0)}

    given = flight(model={"function": push}, duration=0.2, step=0.01)
    given["initial"]["position"] = {"min": [0, 0, 0], "max": [0, 0, 3]}
    lanes = ph.simulate(given, 9)
    assert same_bits(states(lanes), states(ph.simulate(given, 9, compiled=False)))
    assert np.ptp(lanes.velocity[:, -1, 0]) > 1


LINE = table("z", {"x": [0, 1]}, [0, 1])


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ([X, '<ungriddedTableDef name="cloud"/>'], "<ungriddedTableDef> 'cloud' is not supported"),
        ([X, formula("y", apply("factorial", "x"))], "<factorial> is not supported in .* 'y'"),
        ([variable("x", inside="<array/>")], "<array> is not supported in <variableDef> 'x'"),
        ([variable("x", inside="<calculation><python>1</python></calculation>")], "<python> is"),
        ([formula("y", '<cn type="e-notation">1<sep/>3</cn>')], "<sep> is not supported"),
        ([X, table("z", {"x": [0, 1]}, [0, 1], 'interpolate="cubicSpline"')], "cubicSpline"),
        ([formula("a", operand("b")), formula("b", operand("a"))], "cycle: ._id needs ._id needs"),
        ([formula("a", operand("a"))], "<variableDef> 'a' is in a cycle"),
        ([X, table("z", {"x": [0, 1]}, [1, 2, 3])], "'t_z' has 3 values, for 2 breakpoints"),
        ([X, table("z", {"x": [1, 1]}, [1, 2])], "'z_x' has breakpoints that do not rise"),
        ([X, table("z", {"x": [0, 1]}, ["nan", 2])], "<dataTable> has 'nan'"),
        ([variable("x", "furlong_s")], "<variableDef> 'x' has the unknown unit 'furlong_s'"),
        *(([variable("x", unit)], "unknown unit") for unit in ("parsec", "degF", "deg_F", "nm")),
        ([X, table("z", {"x": [0, 1]}, [0, 1], 'extrapolat="both"')], "attribute extrapolat"),
        ([variable("x", more='initialvalue="1"')], "attribute initialvalue.\nWrite initialValue"),
        (
            [variable("x", "rad"), LINE.replace('bpID="z_x">', 'bpID="z_x" units="deg">')],
            "'z_x' is in deg, and <variableDef> 'x' in rad",
        ),
        ([formula("y", operand("__import__('os')"))], "'y' needs '__import__"),
        ([X, X], "has the same varID"),
        ([X, LINE.replace('bpRef bpID="z_x"', 'bpRef bpID="w"')], "<bpRef> 'w' refers to nothing"),
        ([formula("y", apply("divide", 1))], "<divide> in <variableDef> 'y' has 1 operands"),
        ([formula("y", "<apply><abs/>" * 300 + "<cn>1</cn>" + "</apply>" * 300)], "over 200 deep"),
        ([X, "<function>"], "not well-formed"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(written, parts, said):
    with pytest.raises(ph.InputError, match=rf"model.dml, line 1: .*{said}"):
        ph.read_daveml(written(*parts))


def test_no_dtd_is_read_and_no_entity_expanded(written, tmp_path):
    (dtd := tmp_path / "own.dtd").write_text('<!ATTLIST variableDef initialValue CDATA "7">')
    model = ph.read_daveml(written(X, LINE, head=f'<!DOCTYPE DAVEfunc SYSTEM "{dtd.as_uri()}">'))
    assert model.inputs == {"x": "nd"}  # With that default it would be a constant.
    with pytest.raises(ph.InputError, match="entities"):
        ph.read_daveml(
            written(X, head=f'<!DOCTYPE DAVEfunc [<!ENTITY e SYSTEM "{dtd.as_uri()}">]>')
        )


def engine(written, *more, units="lbf"):
    thrust = formula("push", apply("times", "lever", "most"), units)
    return str(
        written(
            variable("lever", "pct"), variable("most", more='initialValue="0.1"'), thrust, *more
        )
    )


WIRED = {"parameters": {"lever": "throttle"}, "outputs": {"push": "thrustBodyForce_X"}}


def test_a_scenario_wires_a_file_by_its_own_names_and_may_disperse_its_constants(written):
    given = uav(vehicle__propulsion={"daveml": engine(written), **WIRED})
    point = ph.trim(given, overrides={"vehicle.propulsion.parameters.most": [0.1, 0.2]})
    pounds = point.outputs["engine_thrust"] / 4.4482216152605
    assert point.inputs["throttle"] == pytest.approx(pounds / [10, 20], rel=1e-12)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"parameters": {}}, "parameters: nothing gives these inputs .* lever"),
        ({"parameters": {"lever": "throtle"}}, "parameters.lever: there is no variable 'throtle'"),
        ({"parameters": {"lever": "mach", "push": 1}}, "parameters.push: .* computes 'push'"),
        ({"parameters": {"lever": "altitude"}}, "'lever' is in pct .* for a value in m"),
        ({"parameters": {"lever": "5 kg"}}, "parameters.lever: 'kg' is the wrong unit"),
        ({"outputs": {}}, "outputs: no output .* push"),
        ({"outputs": {"push": "thrustBodyMoment_Yaw"}}, "'push' is in lbf .* N m"),
    ],
)
def test_a_file_that_is_wired_wrongly_is_refused(written, changes, said):
    with pytest.raises(ph.InputError, match=said):
        ph.trim(uav(vehicle__propulsion={"daveml": engine(written), **WIRED, **changes}))


def test_an_input_that_is_left_at_its_initial_value_is_doubted(written):
    idle = variable("spare", inside="<isInput/>", more='initialValue="35"')
    with pytest.warns(ph.InputWarning, match="keep their initial values: spare = 35"):
        ph.trim(uav(vehicle__propulsion={"daveml": engine(written, idle), **WIRED}))


@pytest.mark.parametrize(
    ("unit", "size"), [("degR", 5 / 9), ("deg_K", 1), ("mph", 0.44704), ("Nm", 1), ("kgm2", 1)]
)
def test_other_spellings_of_units(written, unit, size):
    model = ph.read_daveml(written(variable("x", unit), formula("y", operand("x"))), units="si")
    assert model(x=size)["y"] == pytest.approx(1, rel=1e-15)


def test_a_force_counts_once_whether_or_not_it_is_marked_as_an_output(written):
    def slowing(*parts):
        aerodynamics = {"daveml": str(written(*parts)), "area": 2}
        vehicle = {
            "type": "aircraft",
            "mass": 1,
            "inertia": [1, 1, 1],
            "aerodynamics": aerodynamics,
        }
        given = uav(vehicle=vehicle, initial={"velocity": [10, 0, 0]}, world={"gravity": 0})
        return 10 - ph.simulate(given | {"duration": 0.01}, compiled=False).velocity[-1, 0]

    drag, lift = (
        formula(f"totalCoefficientOf{k}", operand(x)) for k, x in (("Drag", 1), ("Lift", 0))
    )
    x, z = (formula(f"aeroBodyForceCoefficient_{k}", operand(x)) for k, x in (("X", -1), ("Z", 0)))
    expected = pytest.approx(10 - 10 / (1 + 1.2 * 10 * 0.01), rel=1e-4)
    assert slowing(lift, drag.replace("<isOutput/>", "")) == expected
    with pytest.warns(ph.InputWarning, match="not used: totalCoefficientOfLift"):
        assert slowing(lift, drag, x, z) == expected
    with pytest.raises(ph.InputError, match="would count twice"):
        slowing(drag, x)
