"""The groups as a C library, against 60-digit arithmetic and against Python's own results."""

import ctypes
import re

import c_code
import exact
import numpy as np
import pytest
from support import cli, same_bits

import polhode as ph

EPS = float(np.finfo(np.float32).eps)
_BRANCHES = [np.sqrt(10.0), *(np.pi / 8 * np.array([1, 2, 3, 6]))]
ANGLES = [0.0, 1e-30, 1e-7, 1e-3, 0.1, 1.0, 2.0, 3.0, np.pi - 1e-3, np.pi - 1e-6, np.pi]
ANGLES += [angle * (1 + side * 2 * EPS) for angle in _BRANCHES for side in (-1, 1)]


class Library:
    def __init__(self, folder, precision):
        assert cli("export", "--groups", "-o", folder, "--precision", precision).exit_code == 0
        self.folder, self.dtype = folder, {"float": np.float32, "double": np.float64}[precision]
        self.library = ctypes.CDLL(str(c_code.shared(folder, "lie", "-O0")))
        each = re.findall(r"void lie_(\w+)\((.*?)\);", (folder / "lie.h").read_text(), re.DOTALL)
        self.sizes = {name: int(re.search(r"out\[(\d+)\]", rest)[1]) for name, rest in each}

    def __call__(self, name, *arguments, out=None):
        arrays = [np.require(each, self.dtype, "C") for each in arguments]
        number = ctypes.c_float if self.dtype is np.float32 else ctypes.c_double
        out = np.empty(self.sizes[name], self.dtype) if out is None else out
        passed = (c_code.pointer(x) if x.ndim else number(float(x)) for x in (*arrays, out))
        self.library[f"lie_{name}"](*passed)
        return out


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    return Library(tmp_path_factory.mktemp("float"), "float")


def matrix_of(space, numbers):
    """Of an element as the header lays it out, with its rotation made exactly one."""
    n, numbers = space.size, exact.exact(numbers)
    rotation, vectors = np.split(numbers, [2 * n - 2])
    matrix = exact.eye(n + space.vectors)
    if n == 2:
        cos, sin = rotation / exact.mp.sqrt(rotation @ rotation)
        matrix[:2, :2] = [[cos, -sin], [sin, cos]]
    else:
        matrix[:3, :3] = exact.matrix_of(rotation)
    matrix[:n, n:] = vectors.reshape(-1, n)[::-1].T
    return matrix


def numbers_of(element):
    rotation = getattr(element, "rotation", element)
    turn = rotation.as_matrix()[:, 0] if isinstance(rotation, ph.SO2) else rotation.as_wxyz()
    names = ("position", "velocity") if isinstance(element, ph.SE23) else ("translation",)
    return np.concatenate([turn, *(getattr(element, x) for x in names if rotation is not element)])


def in_float(name, angle, length, seed=0):
    """A case of `exact`, rounded to float, with the exact value of what is then given."""
    found = {}
    for key, (ours, _) in exact.case(name, angle, length, seed).items():
        is_element = key in "EXY"
        numbers = np.asarray(numbers_of(ours) if is_element else ours, np.float32)
        true = matrix_of(exact.RIGID[name], numbers) if is_element else exact.exact(numbers)
        found[key] = numbers, true
    return found


def error_of(library, name, operation, inputs):
    """In eps of float, by the measure of `exact.error`."""
    space = exact.RIGID[name]
    keys = exact.PRIMITIVES[exact.operations(space.group)[operation][0]]
    found = library(f"{name.lower()}_{operation}", *(inputs[key][0] for key in keys))
    true, size = exact.truth(name, operation, inputs)
    if operation in ("exp_map", "inverse", "product", "plus", "interpolate", "exp_mixed"):
        rotation = exact.exact(found[: 2 * space.size - 2])
        length = float(abs(exact.mp.sqrt(rotation @ rotation) - 1))
        return max(length, float(np.abs(matrix_of(space, found) - true).max() / size)) / EPS
    worst = np.abs(exact.exact(found).reshape(true.shape) - true).max()
    return float(worst / max(size, 1e-38)) / EPS


def takes_a_logarithm(operation):
    return operation.startswith(("log_map", "minus", "interpolate"))


def errors(library, name, angles=ANGLES, seed=0):
    """The worst of each operation. At a half turn to rounding, a logarithm has two values."""
    worst = dict.fromkeys(exact.operations(exact.RIGID[name].group), 0.0)
    for at, angle in enumerate(angles):
        inputs = in_float(name, angle, (1, 200)[at % 2], seed)
        for operation in worst:
            if not (abs(angle - np.pi) < 4 * EPS and operation.startswith(("minus", "interp"))):
                error = error_of(library, name, operation, inputs)
                worst[operation] = max(worst[operation], error)
    return worst


@pytest.mark.parametrize("name", exact.RIGID)
def test_in_float_every_operation_is_within_8_eps_at_every_angle(single, name):
    assert {k: x for k, x in errors(single, name).items() if not x <= 8} == {}


@pytest.mark.parametrize("name", exact.RIGID)
def test_at_a_half_turn_a_difference_is_one_of_its_two_values(single, name):
    space, inputs = exact.RIGID[name], in_float(name, np.pi, 1)
    (x, true_x), (y, true_y) = inputs["X"], inputs["Y"]
    back = space.plus(true_x, exact.exact(single(f"{name.lower()}_minus", y, x)))
    assert float(np.abs(back - true_y).max()) < 8 * EPS * np.pi


@pytest.mark.parametrize("name", exact.RIGID)
def test_a_matrix_gives_back_its_element_and_its_tangent(single, name):
    space, prefix = exact.RIGID[name], name.lower()
    for angle in ANGLES:
        inputs = in_float(name, angle, 1)
        found = single(f"{prefix}_from_matrix", matrix := inputs["E"][1].astype(np.float32))
        assert float(np.abs(matrix_of(space, found) - inputs["E"][1]).max()) < 8 * EPS
        wedge = space.wedge(inputs["tau"][1]).astype(np.float32)
        assert single(f"{prefix}_vee", wedge) == pytest.approx(inputs["tau"][0], rel=EPS, abs=0)
    assert np.isnan(single(f"{prefix}_from_matrix", 1.1 * matrix)).any()


def test_the_strapdown_step_is_the_mixed_exponential_of_its_readings(single, rng):
    space, gravity, dt = exact.RIGID["SE23"], np.float32([0, 0, -9.81]), np.float32(0.5)
    for angle in ANGLES:
        inputs = in_float("SE23", angle, 1)
        gyro, accel = inputs["tau"][0][6:] / dt, np.float32(rng.normal(size=3) * 10)
        found = single("se23_strapdown_step", inputs["X"][0], gyro, accel, dt, gravity)
        body, world = np.r_[0, 0, 0, accel, gyro], np.r_[0, 0, 0, gravity, 0, 0, 0]
        increments = (exact.exact(x) / 2 for x in (body, world, [[0, 1], [0, 0]]))
        true = space.exp_mixed(inputs["X"][1], *increments)
        assert float(np.abs(matrix_of(space, found) - true).max() / np.abs(true).max()) < 8 * EPS


def test_in_double_it_has_every_operation_with_the_bits_of_python(tmp_path):
    library = Library(tmp_path, "double")
    for name, space in exact.RIGID.items():
        for operation, (primitive, _) in exact.operations(space.group).items():
            for angle in (0.0, 1.0, 4.0):
                given = [exact.case(name, angle, 1)[x][0] for x in exact.PRIMITIVES[primitive]]
                numbers = [numbers_of(x) if hasattr(x, "log_map") else x for x in given]
                ours = exact.call(space.group, operation, given)
                ours = numbers_of(ours) if hasattr(ours, "log_map") else ours
                found = library(f"{name.lower()}_{operation}", *numbers)
                assert same_bits(found, np.ravel(ours)), (name, operation)


def test_the_result_may_be_an_input(single):
    x, y = (in_float("SE3", 1.0, 1)[key][0] for key in "XY")
    expected = single("se3_product", x, y)
    assert single("se3_product", x, y, out=x).tolist() == expected.tolist()


def test_it_builds_with_no_warning_and_passes_its_self_test(single):
    c_code.check_everywhere(single.folder, "lie")


def test_with_products_fused_it_passes_within_a_tolerance(single):
    fused = "-O1", "-march=native", "-ffp-contract=fast", "-DPOLHODE_FUSE"
    assert "passed" in c_code.selftest(
        single.folder, "lie", "clang", *fused, "-DPOLHODE_TOLERANCE=1e-3"
    )


def test_it_passes_on_a_cortex_m4_with_no_double_arithmetic(single):
    target = c_code.on_cortex_m4(single.folder, "lie", is_scenario=False)
    assert "lie: self-test passed" in target.printed
    assert not c_code.in_double(target.symbols)
