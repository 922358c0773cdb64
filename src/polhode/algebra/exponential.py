"""exp and log as polynomials, for the reasons given in `elementary.py`."""

import math

from polhode.algebra.elementary import clip, nearest_integer, polynomial, series
from polhode.jit import branches, select, suited
from polhode.jit.precision import in_each_format
from polhode.jit.primitives import primitive
from polhode.jit.words import MANTISSA, bits, from_bits, to_float, to_word

# ln 2 in two parts. The first has 32 bits, or 15, so its multiples are exact (Cody and Waite).
_LN2 = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.62e4p-1")
_LN2_REST = float.fromhex("0x1.a39ef35793c76p-33"), float.fromhex("0x1.7f7d1cp-20")

_BIAS, _EXPONENT = in_each_format(lambda f: float(f.bias)), in_each_format(lambda f: 2 * f.bias + 1)
_FRACTION, _LEAST = in_each_format(lambda f: f.fraction), in_each_format(lambda f: f.least)
_ROOT_HALF = in_each_format(lambda f: f.bits(math.sqrt(0.5)))
_FROM_ROOT_HALF = in_each_format(lambda f: f.bits(1.0) - f.bits(math.sqrt(0.5)))

_EXPM1 = series(lambda n: 1.0 / math.factorial(n + 1), 0.5 * math.log(2.0))
_ATANH = series(lambda n: 2.0 / (2 * n + 1), (3.0 - math.sqrt(8.0)) ** 2)
_TAIL = series(lambda n: 1.0 / math.factorial(n + 3), 2.0)


def _power_of_two(exponent: float) -> float:
    biased = to_word(exponent + suited(exponent, *_BIAS)) & suited(exponent, *_EXPONENT)
    return from_bits(biased << suited(exponent, *_FRACTION))


def _small_expm1(x: float) -> float:
    return x * polynomial(_EXPM1, x)


@primitive(lambda power, _: (power,))
def exp(x: float) -> float:
    """2ᵏ exp(x − k ln 2). The power of two comes in two halves, so that each is a normal float."""
    x = clip(x, suited(x, -800.0, -110.0), suited(x, 800.0, 110.0))
    k = nearest_integer(x * math.log2(math.e))
    half = nearest_integer(0.5 * k)
    rest = 1.0 + _small_expm1((x - k * suited(x, *_LN2)) - k * suited(x, *_LN2_REST))
    return rest * _power_of_two(half) * _power_of_two(k - half)


@primitive(lambda _, x: (exp(x),))
@branches
def expm1(x: float) -> float:
    """exp x − 1, without cancelling near zero."""
    return _small_expm1(x) if abs(x) < 0.5 * math.log(2.0) else exp(x) - 1.0


@primitive(lambda _, x: (0.5 * x * x * exp(-x),))
def gamma_p3(x: float) -> float:
    """The incomplete gamma function 1 − e⁻ˣ (1 + x + x²/2), by a series where that cancels."""
    fade = exp(-x)
    return select(
        x < 2.0, x * x * x * polynomial(_TAIL, x) * fade, 1.0 - (1.0 + x + 0.5 * x * x) * fade
    )


def twice_atanh_ratio(s: float) -> float:
    """2 atanh(s) / s = log((1 + s) / (1 − s)) / s, for |s| ≤ 0.17."""
    return polynomial(_ATANH, s * s)


@primitive(lambda _, x: (1.0 / x,))
def log_of_normal(x: float) -> float:
    """For a positive, finite, normal x = 2ᵏ m with √½ ≤ m < √2: k ln 2 + 2 atanh((m−1)/(m+1))."""
    shifted = bits(x) + suited(x, *_FROM_ROOT_HALF)
    k = to_float(shifted >> suited(x, *_FRACTION)) - suited(x, *_BIAS)
    m = from_bits((shifted & suited(x, *MANTISSA)) + suited(x, *_ROOT_HALF))
    s = (m - 1.0) / (m + 1.0)
    return k * suited(x, *_LN2) + (k * suited(x, *_LN2_REST) + s * twice_atanh_ratio(s))


@primitive(lambda _, x: (1.0 / x,))
@branches
def log(x: float) -> float:
    """−inf at zero, and NaN below."""
    if (x >= suited(x, *_LEAST)) & (x < math.inf):
        return log_of_normal(x)
    if (x > 0.0) & (x < 1.0):
        return log_of_normal(x * 2.0**64) - 64.0 * math.log(2.0)
    return select(x == 0.0, -math.inf, select(x > 0.0, x, math.nan))
