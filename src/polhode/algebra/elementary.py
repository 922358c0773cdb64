"""Elementary functions as polynomials.

The C library's versions would take a loop out of vector lanes, and would round differently from
one platform to the next. Those that round or reduce their argument are primitives, since their
arithmetic has the wrong derivative.
"""

import itertools
import math
from collections.abc import Callable, Sequence

from polhode.jit import branches, copysign, select, suited
from polhode.jit.operations import floor as floor
from polhode.jit.precision import Format, in_each_format
from polhode.jit.primitives import primitive, stepwise
from polhode.jit.tracing import Symbol


class Series(tuple[float, ...]):
    """Terms, such as a polynomial's coefficients, with the others that do for float32."""

    single: tuple[float, ...] = ()

    @staticmethod
    def of(double: Sequence[float], single: Sequence[float]) -> "Series":
        series = Series(double)
        series.single = tuple(single)
        return series

    def applied(self, like: float, formula: Callable[[Sequence[float]], float]) -> float:
        """A formula of the terms that suit a number like this."""
        double = formula(tuple(self))
        return suited(like, double, formula(self.single)) if isinstance(like, Symbol) else double


# Beyond this, neighbouring floats are a sixteenth of a radian apart and an angle means nothing.
MAX_ANGLE, _MAX_SINGLE_ANGLE = in_each_format(lambda f: 2.0 ** (f.fraction - 4))

# π/2 in parts, whose multiples are exact (Cody and Waite). For that all but the last have 26 bits
# in float64, and 8 in float32.
_QUARTER_TURN = Series.of(
    [*map(float.fromhex, ("0x1.921fb5p0", "0x1.110b46p-26", "0x1.1a62633145c07p-54"))],
    [*map(float.fromhex, ("0x1.92p0", "0x1.fcp-12", "-0x1.58p-21", "0x1.1p-30", "0x1.68c234p-39"))],
)
_ROUNDER = in_each_format(lambda f: 1.5 * 2.0**f.fraction)

# (atan t − t) / t³ as a polynomial in t² up to tan²(π/8): Chebyshev fits, good to 4e-17 and 2e-8.
_ATAN = Series.of(
    (-0.3333333333333333, 0.1999999999999548, -0.14285714284657894, 0.11111111014561013,
     -0.09090904549884611, 0.07692182535116648, -0.06664502215671447, 0.058580687568615106,
     -0.05085030492810941, 0.03921955253255129, -0.019162068915902577),
    (-0.33333332, 0.1999954, -0.14263956, 0.10743731, -0.064519282),
)  # fmt: skip
_TAN_EIGHTH = math.sqrt(2.0) - 1.0


def polynomial(coefficients: Sequence[float], x: float) -> float:
    """Σ cₙ xⁿ by Horner's rule."""
    if type(coefficients) is Series and isinstance(x, Symbol):
        return coefficients.applied(x, lambda terms: polynomial(terms, x))
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def series(coefficient: Callable[[int], float], limit: float) -> Series:
    """The coefficients of a power series, as far as they matter for arguments up to `limit`."""

    def that_matter(form: Format) -> list[float]:
        negligible = form.epsilon / 16.0 * abs(coefficient(0))
        count = next(n for n in itertools.count(1) if abs(coefficient(n)) * limit**n < negligible)
        return [*map(coefficient, range(count))]

    return Series.of(*in_each_format(that_matter))


def stumpff_coefficient(k: int, n: int) -> float:
    """Of xⁿ in c_k(x) = Σ (−x)ⁿ / (2n + k)!, where c₀(θ²) = cos θ and c₁(θ²) = sin θ / θ."""
    return (-1.0 if n % 2 else 1.0) / math.factorial(2 * n + k)


_COS = series(lambda n: stumpff_coefficient(0, n), (math.pi / 4) ** 2)
_SINC = series(lambda n: stumpff_coefficient(1, n), (math.pi / 4) ** 2)


@primitive(stepwise)
def nearest_integer(x: float) -> float:
    """For |x| < 2⁵¹, or 2²² in float32: the sum has no bits left for a fraction."""
    rounder = suited(x, *_ROUNDER)
    return (x + rounder) - rounder


def tiny(like: float) -> float:
    """Next to nothing beside a number like this, but not zero."""
    return suited(like, 1e-300, 1e-37)


def least(a: float, b: float) -> float:
    """The smaller, and NaN if `a` is."""
    return select(b < a, b, a)


def greatest(a: float, b: float) -> float:
    """The larger, and NaN if `a` is."""
    return select(a < b, b, a)


def clip(x: float, low: float, high: float) -> float:
    """NaN stays NaN, so that a limit cannot hide divergence."""
    return least(greatest(x, low), high)


def small_sin_cos(angle: float) -> tuple[float, float]:
    """For |angle| ≤ π/4."""
    return angle * polynomial(_SINC, angle * angle), polynomial(_COS, angle * angle)


def sin_cos(angle: float) -> tuple[float, float]:
    """To rounding up to 2e8 rad (1e5 in float32), to the angle's own up to `MAX_ANGLE`, or NaN."""
    return (_sin(angle), _cos(angle)) if isinstance(angle, Symbol) else _sin_cos(angle)


@primitive(lambda _, angle: (sin_cos(angle)[1],))
def _sin(angle: float) -> float:
    return _sin_cos(angle)[0]


@primitive(lambda _, angle: (-sin_cos(angle)[0],))
def _cos(angle: float) -> float:
    return _sin_cos(angle)[1]


def _less(angle: float, multiple: float, parts: Sequence[float]) -> float:
    for part in parts:
        angle = angle - multiple * part
    return angle


def _sin_cos(angle: float) -> tuple[float, float]:
    quarters = nearest_integer(angle * (2.0 / math.pi))
    rest = select(abs(angle) <= suited(angle, MAX_ANGLE, _MAX_SINGLE_ANGLE), angle, math.nan)
    sin, cos = small_sin_cos(_QUARTER_TURN.applied(angle, lambda x: _less(rest, quarters, x)))
    quarters = quarters - 4.0 * nearest_integer(0.25 * quarters)  # From −2 to 2.
    sin_quarters, cos_quarters = quarters * (2.0 - abs(quarters)), 1.0 - abs(quarters)
    return sin * cos_quarters + cos * sin_quarters, cos * cos_quarters - sin * sin_quarters


@branches
def _octant(y: float, x: float) -> tuple[float, float, float]:
    """For x, y ≥ 0: a multiple of π/4, and a ratio whose arctangent is the rest of the angle."""
    if y <= _TAN_EIGHTH * x:
        return 0.0, y, select(x == 0.0, 1.0, x)
    if x <= _TAN_EIGHTH * y:
        return 0.5 * math.pi, -x, y
    return 0.25 * math.pi, y - x, y + x


def _atan2_partials(_angle: float, y: float, x: float) -> tuple[float, float]:
    """(x, −y) / (x² + y²), scaled so that no square overflows or vanishes. Zero at the origin."""
    size = greatest(abs(x), abs(y))
    size = select(size == 0.0, math.inf, size)
    x, y = x / size, y / size
    scale = greatest(x * x + y * y, 1.0) * size
    return x / scale, -y / scale


@primitive(_atan2_partials)
def atan2(y: float, x: float) -> float:
    """The angle of the point (x, y), in [−π, π]. It is zero at the origin."""
    base, rise, run = _octant(abs(y), abs(x))
    t = rise / run
    acute = base + (t + t * (t * t) * polynomial(_ATAN, t * t))
    return copysign(select(x < 0.0, math.pi - acute, acute), y)


def smoothstep(x: float) -> float:
    """From 0 at zero to 1 at one, and level at and past both."""
    x = clip(x, 0.0, 1.0)
    return x * x * (3.0 - 2.0 * x)


def has_come(time: float, t: float) -> bool:
    """A change at 5 s is not missed by a clock of steps that rounds to just under that."""
    return t >= time - 1e-9
