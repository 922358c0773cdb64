"""[vehicle.propulsion] or [[vehicle.propulsion]]: one table a kind of engine."""

from dataclasses import replace
from typing import Annotated, Any

from polhode import units
from polhode.algebra.vector import Vec3, norm
from polhode.engine import daveml
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default
from polhode.formats.toml_values import one_of
from polhode.physics.aircraft import engines
from polhode.physics.aircraft.terms import Term
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, number, one_or_each, vector
from polhode.scenario.tables.aircraft.daveml import DaveFile
from polhode.scenario.tables.aircraft.surfaces import read_input_name
from polhode.scenario.tables.aircraft.terms import (
    is_table,
    named_terms,
    read_table,
    term_of,
    terms_in,
)

MAX_ENGINES = 16


class Propulsion(TomlTable):
    throttle: Annotated[str, Reader(read_input_name, "text")] = "throttle"
    """The name of its input, which goes from 0 to 1. Engines may share one."""
    time_constant: Annotated[Any, number(units.TIME, "zero or positive")] = default(0)
    """The time constant of the throttle's first-order lag. 0 is no lag."""
    position: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """Where its thrust acts, from the datum."""

    def signals(self, key: str) -> dict[str, str]:
        return {self.throttle: key}

    def build(self, key: str, label: str, arm: Any, checks: Checks) -> engines.Engine:
        raise NotImplementedError


class _Directed(Propulsion):
    direction: Annotated[Any, vector(units.RATIO)] = default([1, 0, 0])
    """The direction of its thrust: forward, right and down."""

    def axis(self, key: str, checks: Checks) -> Vec3:
        length = norm(direction := Vec3(*self.direction))
        checks.refuse(
            f"{key}.direction", length == 0.0, "it is zero.\nFor forwards, give [1, 0, 0]."
        )
        return direction / length


class Thrust(_Directed):
    thrust: Annotated[Any, terms_in(units.FORCE)]
    """A number, a table or terms. It is multiplied by the throttle, unless a term or a table
    depends on the throttle already."""

    def terms(self, key: str) -> list[tuple[str, Term]]:
        found = list(named_terms(f"{key}.thrust", self.thrust))
        if any(self.throttle in term.variables for _, term in found):
            return found
        return [(k, replace(term, factors=(self.throttle, *term.factors))) for k, term in found]

    def signals(self, key: str) -> dict[str, str]:
        return {name: k for k, term in self.terms(key) for name in sorted(term.variables)}

    def build(self, key: str, label: str, arm: Any, checks: Checks) -> engines.Engine:
        own = tuple(term for _, term in self.terms(key))
        return engines.Jet(key, label, arm, self.axis(key, checks), own)


def _curve(given: Any) -> Any:
    if is_table(given):
        if term_of(table := read_table(given, units.RATIO)).over != ("advance_ratio",):
            raise Refusal("it must be against advance_ratio alone.\nGive that list, and values.")
        return table
    if isinstance(found := one_or_each(units.RATIO).read(given), tuple) and len(found) > 3:
        raise Refusal(
            "it has over three terms.\nGive a table: { advance_ratio = [], values = [] }."
        )
    return found


def _coefficient(drawn: Any) -> Any:
    if isinstance(drawn, dict):
        return term_of(drawn)
    return drawn if drawn is None or isinstance(drawn, tuple) else (drawn,)


_CURVE = Reader(_curve, "polynomial or table")


class Propeller(_Directed):
    diameter: Annotated[Any, number(units.LENGTH, "positive")]
    """The propeller's diameter D."""
    max_speed: Annotated[Any, number(units.ANGULAR_RATE, "positive")]
    """Its speed at full throttle. The speed is proportional to the throttle."""
    thrust_coefficient: Annotated[Any, _CURVE]
    """T / (ρ n² D⁴), with n in turns a second: the coefficients of 1, J and J², or a table in
    `advance_ratio`, J = V / (n D)."""
    torque_coefficient: Annotated[Any, _CURVE] = None
    """Q / (ρ n² D⁵), written as `thrust_coefficient` is. It is the power coefficient divided by
    2π."""
    spin: Annotated[str, one_of("cw", "ccw")] = "cw"
    """Seen from behind. Its torque rolls the aircraft the other way."""

    def build(self, key: str, label: str, arm: Any, checks: Checks) -> engines.Engine:
        thrust, torque = map(_coefficient, (self.thrust_coefficient, self.torque_coefficient))
        message = (
            'its tips would move at {:.4g} m/s{run}. Turns a minute are written as "2700 rpm".'
        )
        tips = 0.5 * self.diameter * self.max_speed
        checks.doubt(f"{key}.max_speed", tips > 500.0, message, tips)
        own = self.axis(key, checks), self.throttle, self.diameter, self.max_speed, thrust, torque
        return engines.Propeller(key, label, arm, *own, 1.0 if self.spin == "cw" else -1.0)


class FilePropulsion(DaveFile, Propulsion):
    def standard_signal(self, variable: Any) -> str | None:
        signal = super().standard_signal(variable)
        return self.throttle if signal == "throttle" else signal

    def build(self, key: str, label: str, arm: Any, checks: Checks) -> engines.Engine:
        roles = dict.fromkeys(daveml.THRUSTS, "N") | dict.fromkeys(daveml.THRUST_MOMENTS, "N m")
        return daveml.FileEngine(key, label, arm, self.wired(key, roles, checks))


ENGINES: dict[str, type[TomlTable]] = {
    "propeller": Propeller,
    "thrust": Thrust,
    "daveml": FilePropulsion,
}
