"""[vehicle] with type = "aircraft"."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self

from pydantic import model_validator

from polhode import units
from polhode.algebra.elementary import clip
from polhode.algebra.vector import Vec3
from polhode.control.mixer import Mixer
from polhode.engine import daveml
from polhode.formats.toml_tables import Choice, Optional, Refusal, default
from polhode.formats.toml_values import text
from polhode.physics.aircraft import axes
from polhode.physics.aircraft.airframe import Airframe
from polhode.physics.aircraft.derivatives import KEY
from polhode.physics.aircraft.instruments import UNITS, Instruments
from polhode.physics.aircraft.servo import SETTING, SURFACE, THROTTLE, Servo
from polhode.physics.aircraft.terms import FLOW, plain
from polhode.physics.body import Body
from polhode.physics.gravity import Gravity
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, inertia, is_zero, number, vector
from polhode.scenario.tables.aircraft.aerodynamics import AERODYNAMICS
from polhode.scenario.tables.aircraft.mass import MassProperties
from polhode.scenario.tables.aircraft.propulsion import ENGINES, MAX_ENGINES
from polhode.scenario.tables.aircraft.surfaces import PRIMARY, SURFACES, USUAL_TRAVEL
from polhode.scenario.tables.effector import Fitted, Site, for_each, lag_of
from polhode.scenario.tables.initial import WHOLE_TURN
from polhode.scenario.tables.rotors import Rotors, mixer_for
from polhode.scenario.tables.trim import SPEEDS
from polhode.scenario.tables.vehicle import inertia_of
from polhode.scenario.tables.vehicle_table import VehicleTable

_AERODYNAMICS = Choice(AERODYNAMICS, implied={"daveml": "daveml", "": "derivatives"})
_ENGINES = Choice(
    ENGINES, MAX_ENGINES, {"daveml": "daveml", "thrust": "thrust", "diameter": "propeller"}
)
_INERTIA = inertia()
_OF_MASS = ("mass", "inertia", "product_of_inertia", "center_of_mass")


class Aircraft(VehicleTable):
    """Its vectors are forward, right and down, and its places are from any one datum."""

    name: Annotated[str | None, text()] = None
    """The vehicle's name in summaries, and OBJECT_NAME in a CCSDS attitude ephemeris (AEM)."""
    mass: Annotated[Any, number(units.MASS, "positive")] = None
    """The total mass, not counting any that a `[model]` adds."""
    inertia: Annotated[Any, _INERTIA] = None
    """Ixx, Iyy and Izz about the centre of mass, or the whole tensor."""
    product_of_inertia: Annotated[Any, number(units.INERTIA)] = default(0)
    """Ixz = ∫xz dm, as textbooks list it, when `inertia` is three moments."""
    center_of_mass: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """Its position from the datum. The position that is simulated is this point's."""
    mass_properties: Annotated[MassProperties | Any, Optional(MassProperties)] = None
    """A DAVE-ML file, in place of `mass`, `inertia`, `product_of_inertia` and `center_of_mass`."""
    aerodynamics: Annotated[Any, _AERODYNAMICS]
    """Stability derivatives and tables, or a DAVE-ML file."""
    surfaces: Annotated[Any, SURFACES] = default({})
    """By name, each one's `travel`, `time_constant`, `max_rate`, and whether it is `primary`."""
    propulsion: Annotated[Any, _ENGINES] = ()
    """An engine, or a list of them. With none it is a glider."""
    rotors: Annotated[Rotors | Any, Optional(Rotors)] = None
    """Lift rotors, as on a quadplane. Their positions too are forward, right and down."""

    HOW_TO_STEER: ClassVar[str] = 'Set control.type = "autopilot", or set its inputs by name.'
    IS_AIRCRAFT: ClassVar[bool] = True

    @model_validator(mode="after")
    def _weighed_once(self) -> Self:
        given = [key for key in _OF_MASS if key in self.model_fields_set]
        for key in given if self.mass_properties else ():
            raise Refusal("mass_properties gives it.\nKeep one.", key)
        for key in () if self.mass_properties else (x for x in _OF_MASS[:2] if x not in given):
            raise Refusal("this is required.\nAdd it: `polhode example uav` shows such keys.", key)
        if _OF_MASS[2] in given and isinstance(self.inertia[0], tuple):
            raise Refusal("the tensor has it already.\nRemove it.", _OF_MASS[2])
        for each in (each for each in self.propulsion if each.throttle in self.surfaces):
            raise Refusal("a throttle has this name.\nRename one.", "surfaces", each.throttle)
        return self

    @model_validator(mode="after")
    def _tables_in_radians(self) -> Self:
        angles = {*PRIMARY, *self.surfaces, *(k for k, x in (UNITS | FLOW).items() if x == "rad")}
        tables = {KEY: self.aerodynamics, **self._engines}
        terms = (each for key, x in tables.items() if hasattr(x, "terms") for each in x.terms(key))
        for key, term in (each for each in terms if each[1].table):
            for name, points in zip(term.over, term.table.axes, strict=True):
                most = WHOLE_TURN if name in ("heading", "course") else 0.51 * WHOLE_TURN
                if plain(name) in angles and max(map(abs, points)) > most:
                    remedy = f'For degrees, add units = {{ "{name}" = "deg" }}.'
                    raise Refusal(f"they pass a half turn.\n{remedy}", *key.split(".")[1:], name)
        return self

    @property
    def kind(self) -> str:
        return "fixed-wing aircraft"

    @property
    def is_driven(self) -> bool:
        return self.rotors is not None

    @property
    def has_mixer(self) -> bool:
        return self.rotors is not None

    @property
    def rotor_positions(self) -> tuple[tuple[float, ...], ...]:
        quiet = Checks("", range(1))
        return self._rotors(quiet).positions if self.rotors else ()

    @property
    def _engines(self) -> dict[str, Any]:
        """By their keys."""
        if len(self.propulsion) == 1:
            return {"vehicle.propulsion": self.propulsion[0]}
        return {f"vehicle.propulsion[{at}]": each for at, each in enumerate(self.propulsion)}

    @property
    def signals(self) -> dict[str, str]:
        tables = {
            KEY: self.aerodynamics,
            **self._engines,
            "vehicle.mass_properties": self.mass_properties,
        }
        return {k: x for key, each in tables.items() if each for k, x in each.signals(key).items()}

    def body(self, checks: Checks) -> Body:
        if self.mass_properties:
            found: Body = self.mass_properties.body(checks)
            return found
        moments, products = self.inertia, Vec3(0.0, 0.0, self.product_of_inertia)
        if isinstance(rows := self.inertia, tuple) and isinstance(rows[0], tuple):
            moments = rows[0][0], rows[1][1], rows[2][2]
            products = -Vec3(rows[0][1], rows[1][2], rows[0][2])
        return Body(
            self.mass, inertia_of(axes.inertia_tensor(Vec3(*moments), products).rows, checks)
        )

    def _centre(self, checks: Checks) -> Vec3:
        return (
            self.mass_properties.centre(checks)
            if self.mass_properties
            else Vec3(*self.center_of_mass)
        )

    def _arm(self, point: Any, checks: Checks) -> Any:
        if self.mass_properties and self.mass_properties.changes:
            return daveml.MovingArm(Vec3(*point), self.mass_properties.file(checks))
        return None if is_zero(arm := Vec3(*point) - self._centre(checks)) else arm

    def _rotors(self, checks: Checks) -> Any:
        """Placed from the centre of mass, in the house's axes."""
        places, centre = self.rotors.positions_in_body(), axes.flipped(self._centre(checks))
        places = map(axes.flipped, places) if self.rotors.positions else places
        return self.rotors.model_copy(update={"positions": tuple((*(x - centre),) for x in places)})

    def mixer(self, step: float, checks: Checks) -> Mixer | None:
        return mixer_for(self._rotors(checks).build(step, checks), checks) if self.rotors else None

    def _servos(self, step: float, checks: Checks) -> Iterator[Servo]:
        """An elevator, aileron or rudder that the data use need not be listed."""
        signals = self.signals.keys()
        names = {*self.surfaces, *(signals & PRIMARY)}
        for name in (*(x for x in PRIMARY if x in names), *sorted(names.difference(PRIMARY))):
            if (table := self.surfaces.get(name)) is None:
                yield Servo(name, SURFACE, -USUAL_TRAVEL, USUAL_TRAVEL, None, None)
                continue
            usual = name in PRIMARY or "elevator" not in names
            is_primary = usual if table.primary is None else table.primary
            yield table.build(name, SURFACE if is_primary else SETTING, step, checks)
        throttles = set[str]()
        for key, each in self._engines.items():
            is_later = each.throttle in throttles and "time_constant" in each.model_fields_set
            message = "the first engine on this throttle gives its lag.\nRemove this."
            checks.refuse(f"{key}.time_constant", is_later, message)
            if each.throttle in signals - throttles:
                throttles.add(each.throttle)
                lag = lag_of(key, each.time_constant, step, checks)
                yield Servo(each.throttle, THROTTLE, 0.0, 1.0, lag, None)

    def effectors(self, site: Site, checks: Checks) -> tuple[list[Fitted], list[Fitted]]:
        before = [self.rotors.fit(site, checks)] if self.rotors else []
        if not self.rotors and site.initial.rotor_speeds is not None:
            for_each("rotor", "initial.rotor_speeds", (), 0, checks)
        if (trim := site.initial.trim) and trim.has_speed:
            speed = next(x for key in SPEEDS if (x := getattr(trim, key)) is not None)
            message = "an aircraft in trim points into the air.\nGive initial.trim.heading."
            for key in site.initial.model_fields_set & {"heading", "attitude"}:
                checks.refuse(f"initial.{key}", speed > 0.0, message)
        for servo in self._servos(site.step, checks):
            start = clip(site.inputs.get(servo.name, 0.0), servo.low, servo.high)
            before.append(Fitted(servo, (start,) * len(servo.states())))
        after: list[Any] = [Instruments(), Gravity()]
        if self.mass_properties and self.mass_properties.changes:
            after.append(daveml.FileMass(self.mass_properties.file(checks)))
        for number_, (key, each) in enumerate(self._engines.items(), 1):
            label = f"engine_{number_}" if len(self.propulsion) > 1 else "engine"
            after.append(each.build(key, label, self._arm(each.position, checks), checks))
        arm = self._arm(self.aerodynamics.reference_point, checks)
        return before, [*map(Fitted, (*after, Airframe(self.aerodynamics.build(checks), arm)))]
