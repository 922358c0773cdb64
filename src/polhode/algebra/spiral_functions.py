"""Functions of M = σI + Ω, with Ω = [φ]×, whose exponential turns and scales at once.

Each is a `SkewFunction` whose coefficients also depend on σ. The two that are wanted follow from

    exp M = I + M W,    W = I + M N

Near M = 0 these are read from right to left, which is Horner's rule. Elsewhere they are solved from
left to right, dividing by σ² + θ² and never by σ or θ alone. So neither a pure turn nor a pure
scaling is special.
"""

import math

from polhode.algebra.elementary import polynomial, series
from polhode.algebra.exponential import exp
from polhode.algebra.skew_functions import SkewFunction
from polhode.algebra.stumpff import Stumpff
from polhode.algebra.vector import Vec3, dot
from polhode.jit import branches

SERIES_RADIUS = 2.5  # Of √(σ² + θ²).

_SECOND = series(lambda n: 1.0 / math.factorial(n + 2), SERIES_RADIUS)
_TURN = Stumpff("c1 c2 c1' c2'")


@branches
def integrals(phi: Vec3, sigma: float) -> tuple[SkewFunction, SkewFunction]:
    """W = Σ Mⁿ / (n + 1)! and N = Σ Mⁿ / (n + 2)!: exp(sM) integrated once and twice."""
    if sigma * sigma + dot(phi, phi) <= SERIES_RADIUS**2:
        twice = _series(phi, sigma)
        return _times_generator(twice, sigma, plus=1.0), twice
    scale, (c1, c2, slope1, slope2) = exp(sigma), _TURN(dot(phi, phi))
    spiral = SkewFunction(phi, scale, scale * c1, scale * c2, (scale * slope1, scale * slope2))
    along_axis = _scalar_integrals(sigma)
    once = _over_generator(spiral, sigma, along_axis[0])
    return once, _over_generator(once, sigma, along_axis[1])


@branches
def _scalar_integrals(sigma: float) -> tuple[float, float]:
    """W and N at φ = 0."""
    if abs(sigma) <= 1.5:
        twice = polynomial(_SECOND, sigma)
        return 1.0 + sigma * twice, twice
    once = (exp(sigma) - 1.0) / sigma
    return once, (once - 1.0) / sigma


def _series(phi: Vec3, sigma: float) -> SkewFunction:
    total = SkewFunction(phi, _SECOND[-1], 0.0, 0.0, (0.0, 0.0))
    for coefficient in _SECOND[-2::-1]:
        total = _times_generator(total, sigma, plus=coefficient)
    return total


def _times_generator(f: SkewFunction, sigma: float, plus: float) -> SkewFunction:
    """plus · I + M f, by Ω³ = −θ² Ω."""
    x, (slope1, slope2) = dot(f.phi, f.phi), f.slopes
    slopes = sigma * slope1 - (f.a2 + x * slope2), sigma * slope2 + slope1
    a1, a2 = f.a0 + (sigma * f.a1 - x * f.a2), f.a1 + sigma * f.a2
    return SkewFunction(f.phi, plus + sigma * f.a0, a1, a2, slopes)


def _over_generator(f: SkewFunction, sigma: float, a0: float) -> SkewFunction:
    """The g with f = I + M g, given its a₀."""
    x, (slope1, slope2) = dot(f.phi, f.phi), f.slopes
    size = sigma * sigma + x
    a1, a2 = (sigma * (f.a1 - a0) + x * f.a2) / size, (sigma * f.a2 - (f.a1 - a0)) / size
    slopes = (
        (sigma * slope1 + (f.a2 + x * slope2) - a1) / size,
        (sigma * slope2 - slope1 - a2) / size,
    )
    return SkewFunction(f.phi, a0, a1, a2, slopes)
