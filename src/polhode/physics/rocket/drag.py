"""A rocket's drag coefficient at zero lift: from tables, or estimated from its outline.

The estimate is the sum of skin friction and of the pressure on the nose, shoulders, fins' edges and
base, as in Niskanen, "OpenRocket technical documentation", 2013, section 3.4 and appendix B. The
boundary layer is turbulent throughout.
"""

import math
from collections.abc import Callable

import numpy as np

from polhode.algebra.blocks import total
from polhode.algebra.elementary import clip, greatest, least
from polhode.algebra.exponential import exp, log
from polhode.algebra.interpolation import Polyline
from polhode.jit import branches, select, sqrt, value
from polhode.physics.effector import Instant
from polhode.physics.rocket.shapes import FinSet, Frustum, NoseCone, Outline

# At which the pressure drag is tabulated.
_MACH = (
    0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0, 1.05, 1.1, 1.15, 1.2,
    1.3, 1.4, 1.5, 1.6, 1.8, 2.0, 2.25, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 8.0,
)  # fmt: skip
# The pressure drag of noses with a fineness of 3, against Mach number: NASA TR R-100's, as
# OpenRocket tabulates it. The ellipse's starts at Mach 1.2 there, and its onset at 0.8 is assumed.
_STONEY = {
    "von_karman": {
        0.9: 0.0, 0.95: 0.010, 1.0: 0.027, 1.05: 0.055, 1.1: 0.070, 1.2: 0.081, 1.4: 0.095,
        1.6: 0.097, 2.0: 0.091, 3.0: 0.083,
    },
    "parabolic": {
        0.95: 0.0, 1.0: 0.041, 1.05: 0.092, 1.1: 0.109, 1.2: 0.119, 1.4: 0.113, 1.7: 0.108,
    },
    "power": {
        0.925: 0.0, 0.95: 0.014, 1.0: 0.050, 1.05: 0.060, 1.1: 0.059, 1.2: 0.081, 1.3: 0.084,
        1.7: 0.085, 2.0: 0.078,
    },
    "elliptical": {
        0.8: 0.0, 1.2: 0.110, 1.25: 0.128, 1.3: 0.140, 1.4: 0.148, 1.6: 0.152, 2.4: 0.162,
    },
}  # fmt: skip
_STONEY["haack"] = _STONEY["von_karman"]
# The share of the base pressure on a fin's trailing edge.
CROSS_SECTIONS = {"square": 1.0, "rounded": 0.5, "airfoil": 0.0}


@value
class Friction:
    area: float  # Wetted, with the form factors, over the reference area.
    length: float
    rough: float  # The coefficient that the surface's roughness holds it above.

    @staticmethod
    def of(outline: Outline, diameter: float, roughness: float) -> "Friction":
        body = total([piece.wetted_area for piece in (*outline.nose.pieces, *outline.body)])
        areas = [body * (1.0 + 0.5 * diameter / outline.length)]
        for each in outline.fins:
            fin = each.planform
            areas.append(
                2.0 * each.number * fin.area * (1.0 + 2.0 * each.thickness / fin.mean_chord)
            )
        rough = 0.032 * exp(0.2 * log(greatest(roughness, 1e-12) / outline.length))
        return Friction(
            total(areas) / (0.25 * math.pi * diameter * diameter), outline.length, rough
        )

    @branches
    def at(self, now: Instant) -> float:
        reynolds = greatest(now.density * now.airspeed * self.length / now.air.viscosity, 1e4)
        root, squared = 1.5 * log(reynolds) - 5.6, now.mach * now.mach
        smooth = 1.0 / (root * root)
        subsonic = greatest(smooth, self.rough) * (1.0 - 0.1 * squared)
        if now.mach <= 0.9:
            return self.area * subsonic
        supersonic = greatest(
            smooth * exp(-0.58 * log(1.0 + 0.15 * squared)), self.rough / (1.0 + 0.18 * squared)
        )
        return self.area * (subsonic + (supersonic - subsonic) * least(5.0 * (now.mach - 0.9), 1.0))


Curve = float | Polyline[float]


def _at(curve: Curve, mach: float) -> float:
    return curve.at(mach) if isinstance(curve, Polyline) else curve


@value
class DragCoefficient:
    power_off: Curve
    power_on: Curve | None  # Unless it is the same.
    friction: Friction | None  # Unless those include it.
    factor: float

    @branches
    def _listed(self, mach: float, is_powered: bool) -> float:
        if self.power_on is not None and is_powered:
            return _at(self.power_on, mach)
        return _at(self.power_off, mach)

    def at(self, now: Instant, is_powered: bool) -> float:
        listed = self._listed(now.mach, is_powered)
        return self.factor * (listed if self.friction is None else listed + self.friction.at(now))


def _stagnation(mach: float) -> float:
    """Of a flat face."""
    m = mach * mach
    ratio = (
        1.0 + m / 4.0 + m * m / 40.0 if m < 1.0 else 1.84 - 0.76 / m + 0.166 / m**2 + 0.035 / m**3
    )
    return 0.85 * ratio


def _base(mach: float) -> float:
    return 0.12 + 0.13 * mach * mach if mach <= 1.0 else 0.25 / mach


def _rounded_edge(mach: float) -> float:
    if mach < 0.9:
        return float((1.0 - mach * mach) ** -0.417 - 1.0)
    return 1.0 - 1.785 * (mach - 0.9) if mach < 1.0 else 1.214 - 0.502 / mach**2 + 0.1095 / mach**4


def _cone(sin: float, at_rest: float, mach: float) -> float:
    """`sin` is that of its half angle. Hoerner's values at Mach 1 and from 1.3 are joined."""

    def supersonic(mach: float) -> float:
        return 2.1 * sin * sin + 0.5 * sin / math.sqrt(mach * mach - 1.0)

    if mach >= 1.3:
        return least(supersonic(mach), _stagnation(mach))
    if mach >= 1.0:
        return sin + (least(supersonic(1.3), _stagnation(1.3)) - sin) * (mach - 1.0) / 0.3
    rise, slope = greatest(sin - at_rest, 1e-9), 4.0 / 2.4 * (1.0 - 0.5 * sin)  # At Mach 1.
    return at_rest + rise * exp(slope / rise * math.log(mach)) if mach else at_rest


def _nose(nose: NoseCone, mach: float) -> float:
    if measured := _STONEY.get(nose.shape):
        listed = float(np.interp(mach, list(measured), list(measured.values())))
        ratio = math.log(max(listed, 1e-3) / _stagnation(mach))
        return _stagnation(mach) * exp(ratio * log(nose.fineness + 1.0) / math.log(4.0))
    sin = 1.0 / sqrt(1.0 + 4.0 * nose.fineness * nose.fineness)
    bulge = 0.0 if nose.shape == "conical" else nose.parameter
    joint = sin * (1.0 - bulge)
    return _cone(sin, 0.8 * joint * joint, mach) * (0.72 * (bulge - 0.5) * (bulge - 0.5) + 0.82)


def _transition(piece: Frustum, mach: float) -> float:
    """Its drag area. A shoulder is a cone, and the air leaves a steep boat-tail as a base."""
    rise = piece.rear_radius - piece.front_radius
    sin = abs(rise) / greatest(piece.slant, 1e-12)
    fineness = piece.length / greatest(2.0 * abs(rise), 1e-12)
    boat_tail = _base(mach) * clip(0.5 * (3.0 - fineness), 0.0, 1.0)
    return abs(piece.widening) * select(rise > 0.0, _cone(sin, 0.8 * sin * sin, mach), boat_tail)


def _edges(fins: FinSet, mach: float) -> float:
    front: Callable[[float], float] = (
        _stagnation if fins.cross_section == "square" else _rounded_edge
    )
    pressure = front(mach) * fins.planform.edge_cos_squared
    pressure += CROSS_SECTIONS[fins.cross_section] * _base(mach)
    return pressure * fins.number * fins.planform.span * fins.thickness


def pressure_drag(
    outline: Outline, diameter: float, protruding: float, exhaust: float
) -> Polyline[float]:
    """Of an area `protruding` from the side too, with `exhaust` of the base filled by the jet."""
    nose, tail = outline.nose, outline.body[-1].rear_radius
    base = greatest(math.pi * tail * tail - exhaust, 0.0)

    def area(mach: float) -> float:
        areas = [_nose(nose, mach) * math.pi * nose.radius * nose.radius]
        areas += [_base(mach) * base, _stagnation(mach) * protruding]
        areas += [_transition(piece, mach) for piece in outline.transitions]
        whole: float = total([*areas, *(_edges(fins, mach) for fins in outline.fins)])
        return whole

    reference = 0.25 * math.pi * diameter * diameter
    return Polyline.through(_MACH, [area(mach) / reference for mach in _MACH])
