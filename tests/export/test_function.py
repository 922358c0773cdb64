"""`ph.export_c`, against the functions themselves and closed forms."""

import functools
import math
import random
import re

import c_code
import numpy as np
import pytest
from support import python, same_bits

import polhode as ph
from polhode import Quat, Vec3
from polhode.physics.world import Earth

ARGUMENTS = {"x": 0.0, "v": Vec3(0, 0, 0), "q": Quat(1, 0, 0, 0)}


def aero(x, v, q, area=0.3):
    """Drag in the world's axes."""
    airspeed = v.norm()
    drag = v * (-area * airspeed) if airspeed > 1.0 else v * -area
    lift = ph.math.interp(x, [-1, 0, 2], [-3, 0, 4])
    return {"lift": lift, "force": q.rotate(drag), "turned": q @ q, "stalled": x > 1.5}


def cases(rng, count=50):
    for _ in range(count):
        x, v, q = rng.normal() * 2, rng.normal(size=3), rng.normal(size=4)
        yield {"x": x, "v": Vec3(*v.tolist()), "q": Quat(*(q / np.linalg.norm(q)).tolist())}


def numbers(named):
    return {key: [*each] if hasattr(each, "x") else each for key, each in named.items()}


def flat(entries):
    return np.hstack([*entries]).astype(float)


def loaded(function, folder, arguments, **options):
    ph.export_c(function, folder, "f", arguments, **options)
    return c_code.Loaded(folder, "f")


def test_in_double_it_gives_the_bits_of_python_in_structs_that_keep_their_order(tmp_path, rng):
    f = loaded(aero, tmp_path, ARGUMENTS, precision="double")
    assert f.types["in"].descr == [("x", "<f8"), ("v", "<f8", (3,)), ("q", "<f8", (4,))]
    assert f.types["out"].names == ("lift", "force", "turned", "stalled")
    assert "void f(const f_in *in, f_out *out);" in (tmp_path / "f.h").read_text()
    for case in cases(rng):
        assert same_bits(flat(f(**numbers(case)).tolist()), flat(numbers(aero(**case)).values()))


MATHS = {
    "sin": (-1e5, 1e5), "cos": (-10, 10), "tan": (-1.5, 1.5), "exp": (-80, 80),
    "log": (1e-30, 50), "sqrt": (0, 50), "asin": (-1, 1), "acos": (-1, 1), "tanh": (-9, 9),
    "floor": (-50, 50),
}  # fmt: skip


def test_in_float_the_elementary_functions_are_right_to_a_few_eps(tmp_path, rng):
    def every(**given):
        found = {name: getattr(ph.math, name)(given[name]) for name in MATHS}
        return found | {"atan2": ph.math.atan2(given["tan"], given["tanh"])}

    f = loaded(every, tmp_path, dict.fromkeys(MATHS, 0.5))
    for _ in range(500):
        given = {name: float(np.float32(rng.uniform(*ends))) for name, ends in MATHS.items()}
        true = [getattr(math, name)(x) for name, x in given.items()]
        true.append(math.atan2(given["tan"], given["tanh"]))
        assert flat(f(**given).tolist()) == pytest.approx(true, rel=4 * 2.0**-23, abs=0)
    c_code.check_everywhere(tmp_path, "f")
    assert not c_code.in_double(c_code.on_cortex_m4(tmp_path, "f", is_scenario=False).symbols)


@pytest.mark.parametrize("precision", ["float", "double"])
def test_it_builds_with_no_warning_and_passes_its_self_test(tmp_path, precision):
    ph.export_c(aero, tmp_path, arguments=ARGUMENTS, precision=precision, jacobian=True)
    c_code.check_everywhere(tmp_path, "aero")
    assert "passed" in c_code.selftest(tmp_path, "aero", "gcc", "-O3", "-march=native")


def test_the_self_test_fails_when_a_sign_flips(tmp_path):
    code, *_ = ph.export_c(aero, tmp_path, arguments=ARGUMENTS).files
    code.write_text(code.read_text().replace("-0.3f", "0.3f", 1))
    with pytest.raises(AssertionError, match=r"(?s)aero, call \d+: number [123] .*FAILED"):
        c_code.selftest(tmp_path, "aero")


def test_the_jacobian_is_the_closed_form(tmp_path, rng):
    def drag(k, unused, v):
        return {"force": v * (-k * v.norm()), "half": 0.5 * k}

    examples = {"k": 0.0, "unused": 0.0, "v": Vec3(0, 0, 0)}
    f = loaded(drag, tmp_path, examples, precision="double", jacobian=["v", "k"])
    for v in (rng.normal(size=3), np.zeros(3)):
        out, found, speed = f.new("out"), np.empty((4, 4)), np.linalg.norm(v)
        f.call("_jacobian", f.new("in", k=2.0, v=v), out, found)
        by_v = -2.0 * (speed * np.eye(3) + np.outer(v, v) / (speed or 1.0))
        assert found == pytest.approx(np.block([[-speed * v[:, None], by_v], [0.5, 0, 0, 0]]))
        assert out["force"] == pytest.approx(-2.0 * speed * v)


def test_lists_matrices_states_and_tables_that_are_arguments_keep_their_shapes(tmp_path):
    def law(state, gain, xs, at):
        rows = [[at, 1], [2, 3], [4, 5]]
        looked_up = ph.math.interp(at, xs, [0, 10, 40, 90])
        return {"u": gain @ state.position, "rows": rows, "y": looked_up, "q": state.attitude}

    rest = ph.State(*[Vec3(0, 0, 0)] * 2, Quat(1, 0, 0, 0), Vec3(0, 0, 0))
    f = loaded(law, tmp_path, {"state": rest, "gain": np.eye(2, 3), "xs": [0, 1, 2, 3], "at": 1})
    out = f(state=range(13), gain=[[1, 2, 3], [4, 5, 6]], xs=[0, 2, 4, 8], at=3)
    assert (out["u"].tolist(), out["y"], out["q"].tolist()) == ([8, 17], 25, [6, 7, 8, 9])
    assert out["rows"].tolist() == [[3, 1], [2, 3], [4, 5]]
    c_code.check_everywhere(tmp_path, "f")


def test_without_examples_the_annotations_give_the_shapes(tmp_path):
    def turn(q: Quat, v: "ph.Vec3", scale, offset=1.0):
        return {"w": q.rotate(v) * (scale + offset)}

    ph.export_c(turn, tmp_path)
    out = c_code.Loaded(tmp_path, "turn")(q=[0, 0, 0, 1], v=[1, 2, 3], scale=1)
    assert out["w"].tolist() == [-2, -4, 6]


def test_variables_keep_their_names_unless_c_has_a_use_for_them(tmp_path):
    def jacobian(x):
        airspeed, double, sqrtf, out = x * x, x + 1.0, x + 2.0, x + 3.0
        NAN, α, v1, bits, __x, linux = x + 4.0, x + 5.0, x + 6.0, x + 7.0, x + 8.0, x + 9.0
        total = airspeed + double + sqrtf + out + NAN + α + v1 + bits + __x + linux
        return {"y": ph.math.sqrt(total) + ph.math.exp(0.0 * total)}

    code, *_ = ph.export_c(jacobian, tmp_path).files
    assert "const float airspeed = in->x * in->x;" in code.read_text()
    assert c_code.Loaded(tmp_path, "jacobian")(x=1.0)["y"] == pytest.approx(55**0.5 + 1)
    assert "passed" in c_code.selftest(tmp_path, "jacobian", "gcc", "-std=gnu11")


def test_a_function_of_nothing_is_still_c(tmp_path):
    assert loaded(lambda: {"y": math.inf}, tmp_path, {})()["y"] == math.inf
    c_code.check_everywhere(tmp_path, "f")


def test_the_text_is_the_same_each_time_and_says_where_it_came_from(tmp_path):
    (tmp_path / "law.py").write_text(
        "def f(x, y):\n    z = x * y\n    return {'a': z + 1, 'b': -z}"
    )
    script = "import law, polhode; polhode.export_c(law.f, '{}', jacobian=True)"
    for folder in "ab":
        python(script.format(folder), cwd=tmp_path)
    a, b = ({x.name: x.read_text() for x in (tmp_path / k).rglob("*.*")} for k in "ab")
    assert a == b
    assert "from the function f in law.py" in a["f.c"]
    assert "/* f. Operations: 3. */" in a["f.h"]


def test_fast_math_is_refused_by_the_c_itself(tmp_path):
    ph.export_c(aero, tmp_path, arguments=ARGUMENTS)
    with pytest.raises(AssertionError, match="relies on IEEE arithmetic"):
        c_code.selftest(tmp_path, "aero", "gcc", "-Ofast")


@pytest.mark.parametrize(
    "text", ["*/ oops /*", "*\\\n/ oops", "??/\n oops", "*∕ ＊／ oops \u202e", "*\x00/ oops \ud800"]
)
def test_a_docstring_stays_in_its_comment(tmp_path, text):
    def f(x):
        return {"y": x}

    f.__doc__ = f"{text} {'x' * 80}{text}"
    _, header, *_ = ph.export_c(f, tmp_path).files
    assert "oops" in header.read_text()
    c_code.run("gcc", *c_code.STRICT, "-std=c99", "-fsyntax-only", tmp_path / "f.c")


def with_math(x):
    y = x + 1.0
    return {"y": math.sin(y)}


def looping(x):
    while x > 1.0:
        x = x / 2.0
    return {"y": x}


def counting(x, calls=[]):  # noqa: B006
    calls.append(1)
    return {"y": x * len(calls)}


def catching(x):
    return {"y": x if type(x) is float else -x}


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (with_math, {}, r"(?s)test_function.py, line \d+, in with_math.*math.sin\(y\).*ph.math"),
        (looping, {}, r"(?s)loops must have a length.*while x > 1.0"),
        (counting, {}, r"(?s)something different at each call.*Pass what changes in"),
        (lambda x: {"y": x + random.random()}, {}, "something different at each call"),
        (catching, {}, "would not be the same when compiled"),
        (lambda x: {"y": ph.SO3.exp_map(Vec3(x, x, x))}, {}, r"(?s)line \d+.*Use Quat and Vec3"),
        (lambda x: {"y": x}, {"name": None}, "'<lambda>' is not a C identifier(?s:.*)name="),
        (lambda x: x, {}, "returns a float.\nReturn a dict"),
        (lambda x: {"y": "text"}, {}, "returns 'text' as 'y'"),
        (lambda x: {"y": x} if x > 0 else {"z": x}, {}, "'y' on only one side"),
        (lambda x: {"y": x if x > 0 else Vec3(x, x, x)}, {}, "wrong kind of thing as 'y'"),
        (lambda x: {"y": x * 1e60}, {}, 'number 1e\\+60, and float holds(?s:.*)"double"'),
        (lambda x: {"my key": x}, {}, "'my key' is not a C identifier"),
        (lambda x: {"float": x}, {}, "'float' is a keyword"),
        (lambda new: {"y": new}, {}, "'new' is a keyword of C or C\\+\\+"),
        (lambda θ: {"y": θ}, {}, "'θ' is not a C identifier"),
        (lambda x: {"NAN": x}, {}, "'NAN' is kept for"),
        *((aero, {"name": x}, "not a C identifier") for x in ("2f", "a-b", "", "../f", "f\n", 3)),
        *((aero, {"name": x}, "keyword") for x in ("int", "class", "restrict")),
        *(
            (aero, {"name": x}, "is kept for")
            for x in ("main", "sinf", "y1", "math", "_f", "sprintf", "cexp")
        ),
        (aero, {"name": "f" * 64}, "over 63 characters"),
        (aero, {"name": "bits"}, "the C uses 'bits' itself"),
        (aero, {"arguments": {"x": 0.0}}, "aero takes 'v'.\nGive an example"),
        (aero, {"arguments": ARGUMENTS | {"aera": 1}}, "no argument 'aera'.\nDid you mean 'area'"),
        (aero, {"arguments": ARGUMENTS | {"x": "one"}}, "'one', which C cannot pass"),
        (aero, {"arguments": ARGUMENTS | {"x": [0.0] * 10_001}}, "the limit is 10,000"),
        (aero, {"arguments": ARGUMENTS, "jacobian": ["w"]}, "'w' is not in arguments"),
        (aero, {"precision": "half"}, "precision 'half' is unknown"),
        ("figure-eight", {}, "is no function"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tmp_path, function, options, message):
    with pytest.raises(ph.InputError, match=message):
        ph.export_c(function, tmp_path / "out", **{"name": "f", **options})
    assert not (tmp_path / "out").exists()


def export(folder, scale=1.0, name="f"):
    return ph.export_c(functools.partial(lambda x, k: {"y": k * x}, k=scale), folder, name)


@pytest.mark.parametrize("file", ["f.c", "f.h", "CMakeLists.txt", "test/f_selftest.c"])
@pytest.mark.parametrize("how", ["was not written by polhode", "has been edited"])
def test_a_file_that_is_not_as_we_left_it_is_never_replaced(tmp_path, file, how):
    files, theirs = export(tmp_path).files, tmp_path / file
    theirs.write_text(theirs.read_text() * ("edited" in how) + "/* mine */\n")
    before = [each.read_bytes() for each in files]
    with pytest.raises(ph.InputError, match=f"{re.escape(str(theirs))} {how}"):
        export(tmp_path, 2.0)
    assert [each.read_bytes() for each in files] == before


def test_our_own_files_are_replaced_whatever_their_line_ends(tmp_path):
    for file in export(tmp_path).files:
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    export(tmp_path, 2.0)
    assert c_code.Loaded(tmp_path, "f")(x=3.0)["y"] == 6.0


def test_a_file_in_the_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(ph.InputError, match="out is a file, where a folder is needed"):
        export(tmp_path / "out")


def test_cmake_builds_and_tests_all_the_exports_in_a_folder(tmp_path):
    export(tmp_path), export(tmp_path, name="test")
    c_code.run("cmake", "-S", tmp_path, "-B", build := tmp_path / "build")
    c_code.run("cmake", "--build", build)
    assert "0 tests failed out of 2" in c_code.run("ctest", "--test-dir", build)
    assert (build / "libf.a").exists()


@pytest.mark.parametrize("latitude", [0, 45, -89])
def test_in_float_the_altitude_on_the_earth_keeps_its_digits_near_the_site(tmp_path, rng, latitude):
    earth = Earth.at_site(float(latitude), 10.0, 1500.0)
    f = loaded(lambda p: {"h": earth.altitude(p)}, tmp_path, {"p": Vec3(0, 0, 0)})
    for distance, allowed in ((10, 3e-4), (1e4, 2e-3), (1.9e5, 0.7), (1e6, 2.0)):
        for _ in range(20):
            place = np.float32(
                distance * (d := rng.normal(size=3) * [1, 1, 0.1]) / np.linalg.norm(d)
            )
            assert f(p=place)["h"] == pytest.approx(
                earth.altitude(Vec3(*place.tolist())), abs=allowed
            )
