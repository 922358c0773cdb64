"""[vehicle.aerodynamics] of an aircraft."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.engine import daveml
from polhode.formats.toml_tables import Optional, Refusal, TomlTable, default
from polhode.formats.toml_values import one_of
from polhode.physics.aircraft import derivatives
from polhode.physics.aircraft.airframe import BODY, STABILITY, WIND, Coefficients
from polhode.physics.aircraft.derivatives import KEY
from polhode.physics.aircraft.terms import FLOW, Term
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, number, vector
from polhode.scenario.tables.aircraft.daveml import DaveFile
from polhode.scenario.tables.aircraft.terms import named_terms, terms_in, terms_of

_IN_FLOW, _IN_BODY = ("drag", "side_force", "lift"), ("force_x", "force_y", "force_z")
_MOMENTS = ("rolling_moment", "pitching_moment", "yawing_moment")
_SYMBOLS = {
    "cl": "lift or rolling_moment", "cd": "drag", "cy": "side_force", "cm": "pitching_moment",
    "cn": "yawing_moment", "cx": "force_x", "cz": "force_z",
}  # fmt: skip
_COEFFICIENT = terms_in(units.RATIO)


class Stall(TomlTable):
    angle: Annotated[Any, number(units.ANGLE, "positive")]
    """The angle of attack up to which the data hold."""
    negative_angle: Annotated[Any, number(units.ANGLE)] = None
    """The negative angle of attack down to which the data hold. By default −`angle`."""
    width: Annotated[Any, number(units.ANGLE, "positive")] = default(0.1)
    """The range of angles past the stall over which lift and drag blend into a flat plate's."""
    plate_coefficient: Annotated[Any, number(units.RATIO, "zero or positive")] = default(1.2)
    """The flat plate's drag coefficient at 90°."""

    def build(self, checks: Checks) -> derivatives.Stall:
        lowest = -self.angle if self.negative_angle is None else self.negative_angle
        message = 'it is past a quarter turn{run}.\nDegrees are written as "15 deg".'
        for key, angle in (
            ("angle", self.angle),
            ("negative_angle", -lowest),
            ("width", self.width),
        ):
            checks.refuse(f"{KEY}.stall.{key}", angle > 0.5 * math.pi, message)
        message = "it is not below zero{run}.\nGive the angle of the inverted stall, with its sign."
        checks.refuse(f"{KEY}.stall.negative_angle", lowest >= 0.0, message)
        return derivatives.Stall(lowest, self.angle, self.width, self.plate_coefficient)


class Derivatives(TomlTable):
    """Each coefficient is a sum of [terms](aircraft.md#coefficients)."""

    area: Annotated[Any, number(units.AREA, "positive")]
    """The wing's reference area S."""
    span: Annotated[Any, number(units.LENGTH, "positive")]
    """The reference span b, for the rolling and yawing moments and for p b / 2V and r b / 2V."""
    chord: Annotated[Any, number(units.LENGTH, "positive")]
    """The reference chord c, for the pitching moment and for q c / 2V and α̇ c / 2V."""
    reference_point: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """The moment reference point, from the datum."""
    axes: Annotated[str | None, one_of(BODY, STABILITY, WIND)] = None
    """The axes of the forces. By default "stability" for lift and drag, and "body" for
    `force_x`."""
    moment_axes: Annotated[str, one_of(BODY, STABILITY, WIND)] = BODY
    """The axes of the moments, and of the rates p, q and r in any term."""
    lift: Annotated[Any, _COEFFICIENT] = None
    """C_L, upwards."""
    drag: Annotated[Any, _COEFFICIENT] = None
    """C_D, backwards. A polar has the term `"lift^2"`."""
    side_force: Annotated[Any, _COEFFICIENT] = None
    """C_Y, to the right."""
    force_x: Annotated[Any, _COEFFICIENT] = None
    """C_X, forwards. The three forces in body axes replace `lift`, `drag` and `side_force`."""
    force_y: Annotated[Any, _COEFFICIENT] = None
    """C_Y, to the right."""
    force_z: Annotated[Any, _COEFFICIENT] = None
    """C_Z, downwards."""
    rolling_moment: Annotated[Any, _COEFFICIENT] = None
    """C_l, right wing down."""
    pitching_moment: Annotated[Any, _COEFFICIENT] = None
    """C_m, nose up."""
    yawing_moment: Annotated[Any, _COEFFICIENT] = None
    """C_n, nose right."""
    stall: Annotated[Stall | Any, Optional(Stall)] = None
    """A stall model, for data that do not include the stall."""

    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in (
            (key for key in given if key not in cls.model_fields) if isinstance(given, dict) else ()
        ):
            if name := _SYMBOLS.get(key.replace("_", "")[:2]) if key[:1] == "c" else None:
                remedy = f"Write it under {name}, as in lift = {{ zero = 0.2, alpha = 5 }}."
                raise Refusal(f"unknown key.\n{remedy}", key)
        return super()._known_keys(given)

    @model_validator(mode="after")
    def _one_set_of_axes(self) -> Self:
        is_in_body = self._force_axes == BODY
        for key in sorted(self.model_fields_set.intersection(_IN_FLOW if is_in_body else _IN_BODY)):
            names = ", ".join(_IN_BODY if is_in_body else _IN_FLOW)
            raise Refusal(f"the forces are in {self._force_axes} axes.\nGive them as {names}.", key)
        for key, term in self.terms(""):
            if "lift" in term.variables and (is_in_body or key.startswith("lift")):
                raise Refusal(
                    "there is no lift for it to be of.\nWrite it in alpha.", *key.split(".", 1)
                )
            if "alpha_dot" in term.over:
                raise Refusal("a term must be linear in alpha_dot.\nMake it a factor.", key)
        return self

    @property
    def _force_axes(self) -> str:
        is_in_flow = self.model_fields_set.isdisjoint(_IN_BODY)
        return self.axes or (STABILITY if is_in_flow else BODY)

    def terms(self, above: str) -> Iterator[tuple[str, Term]]:
        for key in (*_IN_FLOW, *_IN_BODY, *_MOMENTS):
            yield from named_terms(f"{above}.{key}".lstrip("."), getattr(self, key))

    def signals(self, key: str) -> dict[str, str]:
        return {name: k for k, x in self.terms(key) for name in sorted(x.variables - FLOW.keys())}

    def build(self, checks: Checks) -> Coefficients:
        forces, moments = (
            tuple(terms_of(getattr(self, key)) for key in keys)
            for keys in (_IN_BODY if self._force_axes == BODY else _IN_FLOW, _MOMENTS)
        )
        for term in (x for x in forces[2] if x.factors == ("alpha",) and not x.table):
            message = (
                "{:.3g} for a radian is a tenth of any wing's. For a degree, write "
                '"0.1 /deg", and likewise for the other angles.'
            )
            key = f"{KEY}.{'force_z' if self._force_axes == BODY else 'lift'}.alpha"
            is_slight = (abs(term.derivative) < 0.15) & (abs(term.derivative) > 0.02)
            checks.doubt(key, is_slight, message, term.derivative)
        lengths, axes = (self.area, self.span, self.chord), (self._force_axes, self.moment_axes)
        return derivatives.Derivatives(
            *lengths, *axes, forces, moments, self.stall.build(checks) if self.stall else None
        )


class FileAerodynamics(DaveFile):
    area: Annotated[Any, number(units.AREA, "positive")] = None
    """The reference area, by default the file's."""
    span: Annotated[Any, number(units.LENGTH, "positive")] = None
    """The reference span, by default the file's."""
    chord: Annotated[Any, number(units.LENGTH, "positive")] = None
    """The reference chord, by default the file's."""
    reference_point: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """The moment reference point, from the datum."""
    axes: Annotated[str, one_of(STABILITY, WIND)] = WIND
    """The axes of lift and drag, if the file gives those."""

    def _forces_once(self, file: daveml.Wired, checks: Checks) -> daveml.Wired:
        """Lift and drag say the same as the forces along x and z."""
        given, in_flow = {each.role for each in file.taken}, {daveml.LIFT, daveml.DRAG}
        in_body = given.intersection(daveml.FORCE_COEFFICIENTS[::2])
        if len(in_body) == 2:
            return replace(file, taken=tuple(x for x in file.taken if x.role not in in_flow))
        message = (
            f"{self.daveml.name} gives {' and '.join(sorted(in_body | given & in_flow))}, so a "
            "force would count twice.\nGive lift and drag, or else the forces along x and z."
        )
        checks.refuse(f"{KEY}.daveml", bool(in_body and given & in_flow), message)
        return file

    def build(self, checks: Checks) -> Coefficients:
        moments, sizes = daveml.MOMENT_COEFFICIENTS, (daveml.AREA, daveml.SPAN, daveml.CHORD)
        roles = dict.fromkeys((*daveml.FORCE_COEFFICIENTS, daveml.LIFT, daveml.DRAG, *moments), "")
        file = self.wired(KEY, roles | dict(zip(sizes, ("m^2", "m", "m"), strict=True)), checks)
        file = self._forces_once(file, checks)
        self.doubt_unused(KEY, file, checks)
        given = {each.role for each in file.taken}
        users = {"area": given, "span": given & {*moments[::2]}, "chord": given & {moments[1]}}
        for (key, needed), role in zip(users.items(), sizes, strict=True):
            is_missing = bool(needed) and getattr(self, key) is None and role not in given
            checks.refuse(
                f"{KEY}.{key}", is_missing, f"{self.daveml.name} has no {role}.\nGive it here."
            )
        lengths = self.area, self.span, self.chord
        return daveml.FileCoefficients(file, self.axes, lengths, daveml.steepest_in(file))


AERODYNAMICS: dict[str, type[TomlTable]] = {"derivatives": Derivatives, "daveml": FileAerodynamics}
