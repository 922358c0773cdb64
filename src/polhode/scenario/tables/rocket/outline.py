"""The tables of what the air meets: a rocket's nose, fins and transitions, and its drag."""

import math
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.algebra.interpolation import Polyline
from polhode.formats import drag_curves
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default
from polhode.formats.toml_values import fixed, one_of, whole
from polhode.jit import select
from polhode.physics.rocket import drag, shapes
from polhode.physics.rocket.airframe import EFFECTIVE_FINS
from polhode.physics.rocket.shapes import NOSE_SHAPES, FinSet, Frustum, Outline, Planform
from polhode.scenario import data_files
from polhode.scenario.checks import Checks
from polhode.scenario.data_files import Data
from polhode.scenario.quantities import number, or_default
from polhode.scenario.tables.rocket.axis import Axis

_SLACK = 0.005  # In metres, by which measured parts may overlap.


class Nose(TomlTable):
    shape: Annotated[str, one_of(*NOSE_SHAPES)]
    """Its outline. An ogive is tangent by default."""
    parameter: Annotated[float | None, fixed(units.RATIO, "zero or positive")] = None
    """The shape parameter, as in OpenRocket, up to 1. By default ogive 1, parabolic 1, power 0.5
    and haack 0."""
    length: Annotated[Any, number(units.LENGTH, "positive")]
    """Without its shoulder."""
    diameter: Annotated[Any, number(units.LENGTH, "positive")] = None
    """At its base. By default the rocket's."""

    @model_validator(mode="after")
    def _has_such_a_parameter(self) -> Self:
        if self.parameter is not None and NOSE_SHAPES[self.shape].parameter is None:
            raise Refusal(f"a {self.shape} nose has none.\nRemove it.", "parameter")
        least = 0.001 if self.shape in ("ogive", "power") else 0.0
        if self.parameter is not None and not least <= self.parameter <= 1.0:
            raise Refusal(f"it is out of range.\nGive from {least:g} to 1.", "parameter")
        return self

    def built(self, diameter: Any) -> shapes.NoseCone:
        usual = NOSE_SHAPES[self.shape].parameter
        parameter = or_default(self.parameter, 1.0 if usual is None else usual)
        radius = 0.5 * or_default(self.diameter, diameter)
        return shapes.NoseCone(self.shape, parameter, self.length, radius)


class Transition(TomlTable):
    """A conical shoulder or boat-tail. List them from the nose to the tail."""

    position: Annotated[Any, number(units.LENGTH)]
    """The position of its front end."""
    length: Annotated[Any, number(units.LENGTH, "zero or positive")]
    """Along the axis."""
    front_diameter: Annotated[Any, number(units.LENGTH, "positive")] = None
    """By default that of the body ahead of it."""
    rear_diameter: Annotated[Any, number(units.LENGTH, "zero or positive")]
    """The diameter at its rear end, which the body keeps from there on."""


def body_of(
    nose: shapes.NoseCone, transitions: dict[str, Transition], axis: Axis, end: Any, checks: Checks
) -> list[Frustum]:
    """From the nose's base to the station `end`."""
    pieces, station, radius = [], nose.length, nose.radius
    for key, each in transitions.items():
        front = axis.station(each.position)
        message = (
            "it reaches from {:.4g} to {:.4g} m behind the nose's tip{run}, but there is room only "
            "from {:.4g} to {:.4g} m.\nList transitions from nose to tail, and check measured_from."
        )
        is_out = (front < station - _SLACK) | (front + each.length > end + _SLACK)
        checks.refuse(f"{key}.position", is_out, message, front, front + each.length, station, end)
        pieces.append(Frustum(station, front - station, radius, radius))
        radii = 0.5 * or_default(each.front_diameter, 2.0 * radius), 0.5 * each.rear_diameter
        message = (
            "the body ahead of it is {:.4g} m wide{run}, and the air does not meet that step. Add "
            "a transition for it."
        )
        checks.doubt(
            f"{key}.front_diameter", abs(radii[0] - radius) > 0.05 * radius, message, 2.0 * radius
        )
        axis.require_smaller(f"{key}.rear_diameter", each.rear_diameter, checks)
        pieces.append(Frustum(front, each.length, *radii))
        station, radius = front + each.length, radii[1]
    return [*pieces, Frustum(station, end - station, radius, radius)]


class Fins(TomlTable):
    """A set of fins alike, evenly spaced."""

    count: Annotated[int, whole(min(EFFECTIVE_FINS), max(EFFECTIVE_FINS))]
    """From 3 to 8."""
    shape: Annotated[str, one_of("trapezoidal", "elliptical")] = "trapezoidal"
    """The planform of one fin."""
    position: Annotated[Any, number(units.LENGTH)]
    """The position of the root's leading edge."""
    root_chord: Annotated[Any, number(units.LENGTH, "positive")]
    """Along the body."""
    tip_chord: Annotated[Any, number(units.LENGTH, "zero or positive")] = None
    """The chord at the tip of a trapezoidal fin."""
    span: Annotated[Any, number(units.LENGTH, "positive")]
    """From the root to the tip."""
    sweep_length: Annotated[Any, number(units.LENGTH)] = None
    """From the root's leading edge aft to the tip's. By default the trailing edge is square."""
    cant: Annotated[Any, number(units.ANGLE)] = default(0)
    """The cant angle. A positive one rolls the rocket clockwise, seen from behind."""
    max_deflection: Annotated[Any, number(units.ANGLE, "positive")] = None
    """It makes the fins steerable: the input `roll_fins` adds up to this angle to their cant."""
    body_diameter: Annotated[Any, number(units.LENGTH, "positive")] = None
    """The body's diameter at the fins. By default that at the root's leading edge."""
    lift_slope: Annotated[Any, number(units.RATIO, "positive")] = default(2.0 * math.pi)
    """The lift-curve slope of the fin's section, per radian."""
    thickness: Annotated[Any, number(units.LENGTH, "zero or positive")] = None
    """For the estimate of drag. By default 3% of the root chord."""
    cross_section: Annotated[str, one_of(*drag.CROSS_SECTIONS)] = "rounded"
    """The shape of the edges, for the estimate of drag."""

    @model_validator(mode="after")
    def _has_its_sizes(self) -> Self:
        if self.shape == "trapezoidal" and self.tip_chord is None:
            raise Refusal("a trapezoid needs it.\nAdd it: a triangle's is 0.", "tip_chord")
        for key in self.model_fields_set & {"tip_chord", "sweep_length"}:
            if self.shape == "elliptical":
                raise Refusal("an elliptical fin has none.\nRemove it.", key)
        return self

    def built(self, key: str, body: list[Frustum], axis: Axis, checks: Checks) -> FinSet:
        axis.require_along(f"{key}.position", station := axis.station(self.position), checks)
        for size in (
            "root_chord",
            "tip_chord",
            "span",
            "sweep_length",
            "thickness",
            "body_diameter",
        ):
            if (given := getattr(self, size)) is not None:
                axis.require_smaller(f"{key}.{size}", given, checks)
        message = 'it is {:.3g} rad{run}, at which a fin stalls. Degrees are written as "0.5 deg".'
        checks.doubt(f"{key}.cant", abs(self.cant) > 0.3, message, self.cant)
        planform = Planform.elliptical(self.root_chord, self.span)
        if self.shape == "trapezoidal":
            sweep = or_default(self.sweep_length, self.root_chord - self.tip_chord)
            planform = Planform.trapezoidal(self.root_chord, self.tip_chord, self.span, sweep)
        radius = body[0].front_radius
        for piece in body:
            share = (station - piece.station) / (piece.length + 1e-12)
            there = piece.front_radius + (piece.rear_radius - piece.front_radius) * share
            radius = select((share >= 0.0) & (share <= 1.0), there, radius)
        radius = 0.5 * or_default(self.body_diameter, 2.0 * radius)
        thickness = or_default(self.thickness, 0.03 * self.root_chord)
        return FinSet(self.count, station, planform, radius, thickness, self.cross_section)


def _curve(power: str) -> Reader:
    constant = number(units.RATIO, "zero or positive")

    def read(given: Any) -> Any:
        if isinstance(given, list):
            points = data_files.pairs(given, units.RATIO, units.RATIO)
            return Data(drag_curves.ordered(points, Refusal))
        if isinstance(given, str):
            return data_files.from_file(given, drag_curves.read_drag, power)
        return constant.read(given)

    return Reader(read, "number, path, or pairs")


def _against_mach(given: Any) -> drag.Curve:
    curve: drag.Curve = given
    return Polyline.through(*zip(*given.content, strict=True)) if isinstance(given, Data) else curve


class Drag(TomlTable):
    power_off: Annotated[Any, _curve("off")] = None
    """C_D: a number, a CSV file against Mach number, or such pairs. By default it is estimated."""
    power_on: Annotated[Any, _curve("on")] = None
    """C_D while a motor burns, written as `power_off` is. By default the same."""
    factor: Annotated[Any, number(units.RATIO, "zero or positive")] = default(1)
    """It multiplies the drag coefficient, whether that is given or estimated."""
    roughness: Annotated[Any, number(units.LENGTH, "zero or positive")] = default(6e-5)
    """The surface roughness, for the estimate. The default is that of ordinary paint."""
    protuberances: Annotated[Any, number(units.AREA, "zero or positive")] = default(0)
    """The frontal area of lugs, buttons and the like, for the estimate."""

    @model_validator(mode="after")
    def _tables_or_an_estimate(self) -> Self:
        if self.power_on is not None and self.power_off is None:
            raise Refusal("with power_on it is required.\nAdd it.", "power_off")
        return self

    @property
    def fastest(self) -> float:
        """The Mach number at which its tables end."""
        tables = (each for each in (self.power_off, self.power_on) if isinstance(each, Data))
        return float(
            min((each.content[-1][0] for each in tables if len(each.content) > 1), default=math.inf)
        )

    def built(self, outline: Outline, diameter: Any, exhaust: Any) -> drag.DragCoefficient:
        """`exhaust` is the area of the nozzles' exits."""
        if self.power_off is not None:
            off, on = map(_against_mach, (self.power_off, self.power_on))
            return drag.DragCoefficient(off, on, None, self.factor)
        off, on = (
            drag.pressure_drag(outline, diameter, self.protuberances, jet) for jet in (0.0, exhaust)
        )
        friction = drag.Friction.of(outline, diameter, self.roughness)
        return drag.DragCoefficient(off, on, friction, self.factor)


class AirBrakes(TomlTable):
    drag_coefficient: Annotated[Any, number(units.RATIO, "positive")]
    """What they add when the input `air_brakes` is 1, on the rocket's reference area."""
