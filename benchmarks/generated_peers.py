"""Group operations as CasADi and SymForce generate them, from the textbook's closed forms.

Jacobians are those of Barfoot, "State Estimation for Robotics", eq. 7.86, which take fewer
operations than either peer's automatic derivatives. Zero is avoided as SymForce does it, by a small
epsilon, so that there is no branch. Both peers share common subexpressions. A product is brought
back to unit length as ours is.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

EPSILON = 1e-15
Formula = Callable[..., Any]  # From a peer's functions and its arguments, as arrays of symbols.


def _skew(v: Any) -> Any:
    return np.array([[0, -v[2], v[1]], [v[2], 0, -v[0]], [-v[1], v[0], 0]], object)


def _cross(a: Any, b: Any) -> Any:
    return _skew(a) @ b


def _angle(m: Any, phi: Any) -> Any:
    return m.sqrt(phi @ phi + EPSILON**2)


def _coefficients(m: Any, phi: Any) -> tuple[Any, ...]:
    """θ, sin θ and cos θ, from the half angle that a quaternion needs anyway."""
    sin, cos = m.sin((theta := _angle(m, phi)) / 2), m.cos(theta / 2)
    return theta, 2 * sin * cos, 1 - 2 * sin * sin


def _matrix(q: Any) -> Any:
    return _EYE + _skew(2 * q[0] * q[1:]) + _skew(2 * q[1:]) @ _skew(q[1:])


def _rotate(m: Any, q: Any, v: Any) -> Any:
    twice = 2 * _cross(q[1:], v)
    return v + twice * q[0] + _cross(q[1:], twice)


def _exp(m: Any, phi: Any) -> Any:
    theta = _angle(m, phi)
    return _joined([m.cos(theta / 2)], phi * (m.sin(theta / 2) / theta))


def _log(m: Any, q: Any) -> Any:
    w = m.fmin(m.fabs(q[0]), 1 - EPSILON)
    return q[1:] * m.copysign(2 * m.acos(w) / m.sqrt(1 - w * w), q[0])


def _product(m: Any, p: Any, q: Any) -> Any:
    r = _joined([p[0] * q[0] - p[1:] @ q[1:]], q[1:] * p[0] + p[1:] * q[0] + _cross(p[1:], q[1:]))
    return r * (1.5 - 0.5 * (r @ r))


def _terms(m: Any, phi: Any) -> tuple[Any, Any]:
    """Of Ω and Ω² in the left Jacobian."""
    theta, sin, cos = _coefficients(m, phi)
    return (1 - cos) / theta**2, (theta - sin) / theta**3


def _inverse_terms(m: Any, phi: Any) -> tuple[Any, Any]:
    theta = _angle(m, phi)
    return -0.5, 1 / theta**2 - m.cos(theta / 2) / (2 * theta * m.sin(theta / 2))


def _as_matrix(terms: Any, phi: Any) -> Any:
    return _EYE + _skew(phi * terms[0]) + (_skew(phi) @ _skew(phi)) * terms[1]


def _applied(terms: Any, phi: Any, v: Any) -> Any:
    once = _cross(phi, v)
    return v + once * terms[0] + _cross(phi, once) * terms[1]


def _corner(m: Any, rho: Any, phi: Any) -> Any:
    """Barfoot's Q, with its products of three and four skew matrices reduced by φ · ρ."""
    (theta, sin, cos), p, r, along = _coefficients(m, phi), _skew(phi), _skew(rho), phi @ rho
    a, b = (theta - sin) / theta**3, (theta**2 + 2 * cos - 2) / (2 * theta**4)
    c = (2 * theta - 3 * sin + theta * cos) / (2 * theta**5)
    odd = rho * (0.5 - b * theta**2) + phi * (along * (2 * b - a))
    return _skew(odd) + (p @ r + r @ p) * a - (p @ p) * (2 * c * along)


def _triangular(diagonal: Any, corners: list[Any]) -> Any:
    size, none = len(corners), _EYE * 0
    rows = [[diagonal if i == j else none for j in range(size)] for i in range(size + 1)]
    return np.block([[*row, last] for row, last in zip(rows, [*corners, diagonal], strict=True)])


def _vectors(numbers: Any) -> Any:
    return numbers.reshape(-1, 3)


def _joined(*parts: Any) -> Any:
    return np.array([x for part in parts for x in part], object)


def _pose_exp(m: Any, tangent: Any) -> Any:
    *vectors, phi = _vectors(tangent)
    return _joined(_exp(m, phi), *(_applied(_terms(m, phi), phi, v) for v in vectors))


def _pose_log(m: Any, x: Any) -> Any:
    phi = _log(m, x[:4])
    return _joined(*(_applied(_terms_of_log(m, x), phi, v) for v in _vectors(x[4:])), phi)


def _terms_of_log(m: Any, x: Any) -> tuple[Any, Any]:
    """`_inverse_terms`, with the half angle's cotangent taken from the quaternion."""
    w = m.fmin(m.fabs(x[0]), 1 - EPSILON)
    theta = 2 * m.acos(w)
    return -0.5, 1 / theta**2 - w / (2 * theta * m.sqrt(1 - w * w))


def _pose_jacobian(m: Any, tangent: Any) -> Any:
    *vectors, phi = _vectors(tangent)
    return _triangular(_as_matrix(_terms(m, phi), phi), [_corner(m, v, phi) for v in vectors])


def _pose_log_jacobian(m: Any, x: Any) -> Any:
    *vectors, phi = _vectors(-_pose_log(m, x))
    inverse = _as_matrix(_terms_of_log(m, x), phi)
    return _triangular(inverse, [-inverse @ _corner(m, v, phi) @ inverse for v in vectors])


def _pose_product(m: Any, x: Any, y: Any) -> Any:
    return _joined(_product(m, x[:4], y[:4]), x[4:] + _rotate(m, x[:4], y[4:]))


def _planar_exp(m: Any, tangent: Any) -> Any:
    x, y, theta = tangent
    sin, cos, safe = m.sin(theta), m.cos(theta), theta + m.copysign(EPSILON, theta)
    return _joined([cos, sin, (sin * x - (1 - cos) * y) / safe, ((1 - cos) * x + sin * y) / safe])


def _planar_log(m: Any, pose: Any) -> Any:
    cos, sin, x, y = pose
    half = (theta := m.atan2(sin, cos)) / 2
    scale = half * sin / (1 - cos + EPSILON)
    return _joined([scale * x + half * y, scale * y - half * x, theta])


def _strapdown(m: Any, x: Any, gyro: Any, accel: Any, step: Any, gravity: Any) -> Any:
    (q, p, v), dt = (x[:4], x[4:7], x[7:]), step[0]
    phi, gained = gyro * dt, accel * dt
    theta, _, cos = _coefficients(m, phi)
    once = _terms(m, phi)
    twice = 2 * once[1], (theta**2 + 2 * cos - 2) / theta**4
    moved = _rotate(m, q, _applied(twice, phi, gained)) + gravity * dt
    faster = _rotate(m, q, _applied(once, phi, gained)) + gravity * dt
    return _joined(_product(m, q, _exp(m, phi)), p + (v + moved / 2) * dt, v + faster)


_EYE = np.eye(3, dtype=int).astype(object)

# By our name: the formula, and the kind and size of each argument.
FORMULAS: dict[str, tuple[Formula, list[tuple[str, int]]]] = {
    "so2_exp_map": (lambda m, a: _joined([m.cos(a[0]), m.sin(a[0])]), [("tangent", 1)]),
    "so2_log_map": (lambda m, z: _joined([m.atan2(z[1], z[0])]), [("planar", 2)]),
    "se2_exp_map": (_planar_exp, [("tangent", 3)]),
    "se2_log_map": (_planar_log, [("planar", 4)]),
    "so3_exp_map": (_exp, [("tangent", 3)]),
    "so3_log_map": (_log, [("spatial", 4)]),
    "so3_product": (_product, [("spatial", 4)] * 2),
    "so3_rotate": (_rotate, [("spatial", 4), ("tangent", 3)]),
    "so3_left_jacobian": (_pose_jacobian, [("tangent", 3)]),
    "so3_log_map_jacobian": (_pose_log_jacobian, [("spatial", 4)]),
    "se3_exp_map": (_pose_exp, [("tangent", 6)]),
    "se3_log_map": (_pose_log, [("spatial", 7)]),
    "se3_product": (_pose_product, [("spatial", 7)] * 2),
    "se3_adjoint": (
        lambda m, x: _triangular(r := _matrix(x[:4]), [_skew(x[4:]) @ r]),
        [("spatial", 7)],
    ),
    "se3_left_jacobian": (_pose_jacobian, [("tangent", 6)]),
    "se3_log_map_jacobian": (_pose_log_jacobian, [("spatial", 7)]),
    "se23_exp_map": (_pose_exp, [("tangent", 9)]),
    "se23_log_map": (_pose_log, [("spatial", 10)]),
    "se23_left_jacobian": (_pose_jacobian, [("tangent", 9)]),
    "se23_strapdown_step": (
        _strapdown,
        [("spatial", 10), ("tangent", 3), ("tangent", 3), ("number", 1), ("tangent", 3)],
    ),
}


def _evaluated(name: str, m: Any, symbols: list[Any]) -> list[Any]:
    formula, arguments = FORMULAS[name]
    numbers = np.empty(len(symbols), object)
    for at, symbol in enumerate(symbols):
        numbers[at] = symbol
    return [*formula(m, *np.split(numbers, np.cumsum([n for _, n in arguments])[:-1])).ravel()]


def width(name: str) -> int:
    return sum(size for _, size in FORMULAS[name][1])


def by_casadi(folder: Path) -> list[str]:
    """The compiler's arguments for functions `void timed_NAME(const double *, double *)`."""
    import casadi

    generator, calls = casadi.CodeGenerator("by_casadi.c"), []
    for name in FORMULAS:
        x = casadi.SX.sym("x", width(name))
        found = _evaluated(name, _Boxed(casadi), [_Number(each) for each in casadi.vertsplit(x)])
        found = casadi.densify(casadi.vertcat(*(getattr(each, "sx", each) for each in found)))
        generator.add(casadi.Function(name, [x], [found], {"cse": True}))
        calls.append(
            f"__attribute__((flatten)) void timed_{name}(const double *in, double *out) "
            f"{{ casadi_f{len(calls)}(&in, &out, 0, 0, 0); }}"
        )
    (file := folder / "by_casadi.c").write_text("\n".join([generator.dump(), *calls]))
    return ["cc", str(file)]


class _Number:
    """One of CasADi's, which NumPy would otherwise take for a matrix."""

    def __init__(self, sx: Any) -> None:
        self.sx = sx

    def __neg__(self) -> "_Number":
        return _Number(-self.sx)


def _operator(name: str) -> Any:
    def method(self: _Number, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return _Number(getattr(self.sx, name)(getattr(other, "sx", other)))

    return method


for _each in ("add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "rtruediv", "pow"):
    setattr(_Number, f"__{_each}__", _operator(f"__{_each}__"))


class _Boxed:
    def __init__(self, casadi: Any) -> None:
        self._casadi = casadi

    def __getattr__(self, name: str) -> Any:
        function = getattr(self._casadi, name)
        return lambda *numbers: _Number(function(*(getattr(x, "sx", x) for x in numbers)))


def by_symforce(folder: Path) -> list[str]:
    """Likewise. It needs Eigen, whose headers come with CasADi."""
    import types

    import casadi
    import symforce

    symforce.set_epsilon_to_zero()
    symforce.set_log_level("error")
    import symforce.symbolic as sf
    from symforce import codegen
    from symforce.values import Values

    m = types.SimpleNamespace(**vars(sf), fmin=sf.Min, fabs=sf.Abs, copysign=sf.copysign_no_zero)
    lines, config = [], codegen.CppConfig(zero_initialization_sparsity_threshold=2.0)
    for name in FORMULAS:
        x = sf.Matrix(width(name), 1).symbolic("x")
        found = sf.Matrix(_evaluated(name, m, x.to_flat_list()))
        made = codegen.Codegen(Values(x=x), Values(out=found), config, name)
        header = made.generate_function(folder, skip_directory_nesting=True).generated_files[0]
        function = "".join(part.capitalize() for part in name.split("_"))
        lines += [
            f'#include "{header}"',
            'extern "C" __attribute__((flatten))',
            f"void timed_{name}(const double *in, double *out) {{",
            f"  sym::{function}<double>(*(const Eigen::Matrix<double, {x.shape[0]}, 1> *)in,",
            f"    (Eigen::Matrix<double, {found.shape[0]}, 1> *)out); }}",
        ]
    (file := folder / "by_symforce.cc").write_text("\n".join(lines))
    eigen = Path(casadi.__file__).with_name("include") / "eigen3"
    return ["c++", "-DNDEBUG", "-DEIGEN_MAX_STATIC_ALIGN_BYTES=0", f"-I{eigen}", str(file)]
