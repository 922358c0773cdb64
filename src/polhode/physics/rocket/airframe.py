"""The air's forces on a rocket: Barrowman's normal force on each part, roll, and drag.

Barrowman, "The practical calculation of the aerodynamic characteristics of slender finned
vehicles", 1967. Niskanen, "OpenRocket technical documentation", 2013, chapter 3.
"""

import functools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.elementary import atan2, greatest, smoothstep, tiny
from polhode.algebra.quaternion import rotate
from polhode.algebra.vector import ZERO, Vec3, norm
from polhode.jit import NIL, branches, rarely, select, sqrt, value
from polhode.logs.legend import AIRFLOW, STABILITY
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Numbers, Output, Own, Traits
from polhode.physics.rocket.drag import DragCoefficient
from polhode.physics.rocket.motor import is_powered
from polhode.physics.rocket.shapes import FinSet, Outline

# How many fins' worth of normal force a set gives. Those of a large set shade each other.
EFFECTIVE_FINS = {3: 1.5, 4: 2.0, 5: 2.37, 6: 2.74, 7: 2.99, 8: 3.24}
_CROSSFLOW_DRAG = 1.2  # Of a cylinder or a plate that is side on to the air.
_LEAST_BETA = 0.6  # Linear theory fails near Mach 1.


def beta_squared(mach: float) -> float:
    """Of the β in a section's lift slope 2π / β, by Prandtl and Glauert's rule or Ackeret's."""
    excess = mach * mach - 1.0
    return greatest(greatest(-excess, 0.25 * math.pi**2 * excess), _LEAST_BETA**2)


@value
class Part:
    """Whatever has a normal force of q̄ × `area` × α, at `z` along the axis."""

    z: float
    area: float

    def slope(self, mach: float) -> float:
        return self.area


@value
class Fins(Part):
    """`area` is that in Diederich's slope of 2π AR / (2 + √(4 + F² β²)), with 2π AR."""

    planform_squared: float  # F².
    forcing: float  # Of roll, in strip theory: Σ ∫ c y dy, with y from the axis, times 2π AR.
    damping: float  # The same of ∫ c y² dy.
    cant: float
    steering: float | None  # 1 if the input `roll_fins` adds to the cant.

    @staticmethod
    def of(fins: FinSet, origin: float, section_slope: float, cant: float, steers: bool) -> "Fins":
        fin, r = fins.planform, fins.body_radius
        slope = 4.0 * math.pi * fin.span * fin.span / fin.area
        interference = 1.0 + r / (r + fin.span)
        return Fins(
            origin - fins.station - fin.center_of_pressure,
            slope * fin.area * EFFECTIVE_FINS[fins.number] * interference,
            slope * slope / (section_slope * section_slope) * (1.0 + fin.mid_sweep * fin.mid_sweep),
            slope * fins.number * (fin.first_moment + r * fin.area),
            slope * fins.number * (fin.second_moment + r * (2.0 * fin.first_moment + r * fin.area)),
            cant,
            1.0 if steers else None,
        )

    def _falloff(self, mach: float) -> float:
        return 1.0 / (2.0 + sqrt(4.0 + self.planform_squared * beta_squared(mach)))

    def slope(self, mach: float) -> float:
        return self.area * self._falloff(mach)

    def roll(self, mach: float, along: float, speed: float, rate: float, turned: float) -> float:
        """The moment over ½ ρ. Each strip meets the air at the angle δ − p y / V."""
        cant = self.cant if self.steering is None else self.cant + turned
        return self._falloff(mach) * speed * (self.forcing * cant * along - self.damping * rate)


@value
class Shape:
    """The rocket with its booster, or without."""

    parts: tuple[Part, ...]
    sides: tuple[Part, ...]  # Their areas are those that the air meets side on, times their C_D.
    drag: DragCoefficient

    @staticmethod
    def of(outline: Outline, origin: float, fins: Sequence[Fins], drag: DragCoefficient) -> "Shape":
        """`origin` is the station of the body's origin."""
        nose, pieces = outline.nose, [*outline.nose.pieces, *outline.body]
        parts = [Part(origin - nose.center_of_pressure, 2.0 * math.pi * nose.radius * nose.radius)]
        parts += [
            Part(origin - p.center_of_pressure, 2.0 * p.widening) for p in outline.transitions
        ]
        # The crossflow acts about the same centre of pressure, so that a stable rocket always falls
        # nose first. That is the worst case for the range: a real one may settle side on.
        centre = Shape((*parts, *fins), (), drag).normal_force(0.0).z
        areas = [piece.side_area for piece in pieces]
        half = 0.5 * total(
            [*areas, *(0.5 * each.number * each.planform.area for each in outline.fins)]
        )
        apart = outline.length / math.sqrt(12.0)  # So that they damp a tumble as a tube does.
        sides = (Part(centre + way * apart, _CROSSFLOW_DRAG * half) for way in (-1.0, 1.0))
        return Shape((*parts, *fins), tuple(sides), drag)

    def normal_force(self, mach: float) -> Part:
        """Of all the parts as one, at the centre of pressure."""
        slopes = [part.slope(mach) for part in self.parts]
        moments = [slope * part.z for slope, part in zip(slopes, self.parts, strict=True)]
        whole = total(slopes)
        return Part(total(moments) / select(whole == 0.0, 1e-12, whole), whole)


def _sideways(parts: Sequence[Part], now: Instant, with_axial: bool) -> tuple[Vec3, Vec3]:
    """The force and moment over ½ ρ, of each part in its own airflow u: −slope × |u| u⊥."""
    (x, y, along), rate, forces, moments = now.air_velocity_body, now.state.angular_velocity, [], []
    for part in parts:
        u = Vec3(x + rate.y * part.z, y - rate.x * part.z, along if with_axial else 0.0)
        scale = -part.slope(now.mach) * norm(u)
        forces.append(force := Vec3(u.x * scale, u.y * scale, NIL))
        moments.append(Vec3(-part.z * force.y, part.z * force.x, NIL))
    return total(forces), total(moments)


def _sin_squared(now: Instant) -> float:
    """Of the angle of attack."""
    x, y, along = now.air_velocity_body
    across = x * x + y * y
    return across / (across + along * along + tiny(across))


@branches
def _normal(shape: Shape, now: Instant) -> tuple[Vec3, Vec3]:
    """Linear in the angle of attack up to 30°. From 60° on, it is the drag of the crossflow."""
    sin_squared = _sin_squared(now)
    force, moment = _sideways(shape.parts, now, True)
    linear = 1.0 + sin_squared * (1.0 / 6.0 + 0.075 * sin_squared)  # α / sin α.
    if not rarely(sin_squared > 0.25):
        return force * linear, moment * linear
    stalled = smoothstep(2.0 * sin_squared - 0.5)
    side_force, side_moment = _sideways(shape.sides, now, False)
    linear *= 1.0 - stalled
    return force * linear + side_force * stalled, moment * linear + side_moment * stalled


@value
class Airframe(Effector):
    """Its inputs are `air_brakes`, from 0 to 1, and `roll_fins`, where it has those."""

    shape: Shape
    stack: Shape | None  # Until the event `separation`.
    separation: str
    openings: tuple[str, ...]  # The events from which a parachute's drag replaces all of this.
    diameter: float
    air_brakes: float | None  # The drag coefficient that they add when they are fully out.
    most_deflection: float | None  # Of the fins that steer.
    datum: float  # The position that the builders give the body's origin.
    forward: float  # 1 if their positions grow towards the nose, or else −1.

    def traits(self) -> Traits:
        return Traits(
            feels_air=True,
            twists=True,
            irreversible="a rocket's drag",
            reads=(self.separation, *self.openings),
            is_large=True,
        )

    def limits(self) -> Mapping[str, tuple[float, float]]:
        found = {} if self.air_brakes is None else {"air_brakes": (0.0, 1.0)}
        most = self.most_deflection
        return found if most is None else found | {"roll_fins": (-most, most)}

    def _input(self, name: str, own: Own) -> float:
        return dict(zip(self.limits(), own.inputs, strict=True)).get(name, 0.0)

    def _is_hanging(self, now: Instant) -> bool:
        return functools.reduce(operator.or_, map(now.has_passed, self.openings), False)

    def _drag_coefficient(self, shape: Shape, now: Instant, own: Own) -> float:
        plain = shape.drag.at(now, is_powered(now))
        if self.air_brakes is None:
            return plain
        return plain + self.air_brakes * self._input("air_brakes", own)

    def _loaded(self, load: Load, shape: Shape, now: Instant, own: Own) -> Load:
        along, speed, rate = now.air_velocity_body.z, now.airspeed, now.state.angular_velocity.z
        force, moment = _normal(shape, now)
        area = 0.25 * math.pi * self.diameter * self.diameter
        # The axial force is that of the whole airspeed at small angles, and none side on.
        squared = speed * along * (1.0 + 0.5 * _sin_squared(now))
        drag = self._drag_coefficient(shape, now, own) * area * squared
        turned = self._input("roll_fins", own)
        fins = (part for part in shape.parts if isinstance(part, Fins))
        roll = total([each.roll(now.mach, along, speed, rate, turned) for each in fins] or [0.0])
        half = 0.5 * now.density
        force = Vec3(force.x, force.y, -drag) * (half * now.body.inverse_mass)
        return load.plus(rotate(now.state.attitude, force), Vec3(moment.x, moment.y, roll) * half)

    @branches
    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        if self._is_hanging(now):
            return load, ()
        if self.stack is not None and not now.has_passed(self.separation):
            return self._loaded(load, self.stack, now, own), ()
        return self._loaded(load, self.shape, now, own), ()

    def named(self, now: Instant, own: Own) -> Mapping[str, Any]:
        """A rocket's angle of attack is from its axis, whichever side the air comes from."""
        x, y, along = now.air_velocity_body
        return {"angle_of_attack": atan2(norm(Vec3(x, y, 0.0)), along)}

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        def of(shape: Shape) -> tuple[float, float]:
            return shape.normal_force(now.mach).z, self._drag_coefficient(shape, now, own)

        found, cg = of(self.shape), (now.body.centre or ZERO).z
        if self.stack is not None:
            found = select(now.has_passed(self.separation), found, of(self.stack))
        cp, drag = found
        margin, angle = (cg - cp) / self.diameter, self.named(now, own)["angle_of_attack"]
        yield Output(STABILITY, "Static margin", "calibres", "static_margin", margin)
        for title, name, z in (("Centre of gravity", "cg", cg), ("Centre of pressure", "cp", cp)):
            yield Output(STABILITY, title, "m", f"{name}_position", self.datum + self.forward * z)
        yield Output(STABILITY, "Angle of attack", "rad", "angle_of_attack", angle)
        yield Output(AIRFLOW, "Mach number", "", "mach", now.mach)
        yield Output(AIRFLOW, "Dynamic pressure", "Pa", "dynamic_pressure", now.dynamic_pressure)
        yield Output(AIRFLOW, "Drag coefficient", "", "drag_coefficient", drag)
        for name, unit in {"air_brakes": "", "roll_fins": "rad"}.items():
            if name in self.limits():
                title = name.replace("_", " ").capitalize()
                yield Output(AIRFLOW, title, unit, name, self._input(name, own))
