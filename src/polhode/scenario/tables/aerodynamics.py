"""[vehicle.aerodynamics]"""

from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.algebra.matrix import Diagonal
from polhode.algebra.vector import Vec3
from polhode.formats.toml_tables import Refusal, default
from polhode.physics import aerodynamics
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import number, one_or_each, vector
from polhode.scenario.tables.effector import EffectorTable, Fitted, Site
from polhode.scenario.tables.lists import polyline

_KEY = "vehicle.aerodynamics"


class Aerodynamics(EffectorTable):
    area: Annotated[Any, number(units.AREA, "positive")]
    """The reference area S."""
    drag_coefficient: Annotated[Any, one_or_each(units.RATIO, "zero or positive")] = default(0)
    """C_D: one number, or one for each of `mach`."""
    mach: Annotated[Any, one_or_each(units.RATIO, "zero or positive")] = None
    """Rising Mach numbers. C_D is linear between them, and constant outside."""
    damping: Annotated[Any, vector(units.RATIO)] = None
    """The damping derivatives C_lp, C_mq and C_nr about body x, y and z, per radian. Negative
    numbers damp."""
    span: Annotated[Any, number(units.LENGTH, "positive")] = None
    """The reference length b of C_lp and C_nr."""
    chord: Annotated[Any, number(units.LENGTH, "positive")] = None
    """The reference length c of C_mq. By default the span."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.damping and self.span is None:
            raise Refusal("with damping it is required.\nAdd the reference length.", "span")
        if isinstance(self.drag_coefficient, tuple) and self.mach is None:
            raise Refusal(
                "a list of drag coefficients needs it.\nAdd a Mach number for each.", "mach"
            )
        return self

    def fit(self, site: Site, checks: Checks) -> Fitted:
        drag, damping = self.drag_coefficient, None
        if self.mach is not None:
            drag = polyline(f"{_KEY}.mach", self.mach, drag, "drag coefficients", checks)
        if self.damping:
            lengths = self.span, self.span if self.chord is None else self.chord, self.span
            damping = Diagonal(
                Vec3(*(c * b * b for c, b in zip(self.damping, lengths, strict=True)))
            )
        return Fitted(aerodynamics.Aerodynamics(self.area, drag, damping))
