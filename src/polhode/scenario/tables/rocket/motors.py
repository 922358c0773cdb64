"""[[vehicle.motors]]"""

import math
from typing import Annotated, Any, NamedTuple, Self

from pydantic import model_validator

from polhode import units
from polhode.algebra.elementary import sin_cos
from polhode.algebra.vector import Vec3
from polhode.formats import thrust_curves
from polhode.formats.thrust_curves import MotorData
from polhode.formats.toml_tables import Optional, Reader, Refusal, TomlTable, default
from polhode.formats.toml_values import fixed, text, whole
from polhode.physics.rocket import motor
from polhode.physics.rocket.motor import Gyration, Place, ThrustCurve
from polhode.scenario import data_files
from polhode.scenario.checks import Checks
from polhode.scenario.data_files import Data
from polhode.scenario.quantities import is_zero, number, or_default, vector
from polhode.scenario.tables.rocket.axis import Axis

_DISAGREEMENT = 0.1  # A file's propellant may include liners and a delay grain.
_FASTEST_EXHAUST = 5000.0  # In m/s. No chemical rocket reaches it.


def _thrust(given: Any) -> Data[list[MotorData]]:
    if not isinstance(given, list):
        return data_files.from_file(given, thrust_curves.read_motors)
    points = data_files.pairs(given, units.TIME, units.FORCE)
    return Data([MotorData(thrust_curves.checked_points(points, Refusal))])


def _first(*choices: Any) -> Any:
    return next((each for each in choices if each is not None), None)


class Grains(TomlTable):
    """Hollow cylinders in a row, which burn on the bore and both ends."""

    count: Annotated[int, whole(1, 100)] = 1
    """How many."""
    density: Annotated[Any, number(units.DENSITY, "positive")]
    """The propellant's density."""
    diameter: Annotated[Any, number(units.LENGTH, "positive")]
    """The outer diameter of a grain."""
    bore: Annotated[Any, number(units.LENGTH, "zero or positive")]
    """The diameter of the hole."""
    length: Annotated[Any, number(units.LENGTH, "positive")]
    """The length of one grain."""
    gap: Annotated[Any, number(units.LENGTH, "zero or positive")] = default(0)
    """The gap between neighbouring grains."""

    @property
    def mass(self) -> Any:
        area = 0.25 * math.pi * (self.diameter * self.diameter - self.bore * self.bore)
        return self.count * self.density * area * self.length

    @property
    def stacked_length(self) -> Any:
        return self.count * (self.length + self.gap) - self.gap


class Mounting(NamedTuple):
    """Where and when a motor is put to work."""

    key: str
    name: str
    axis: Axis
    tail: Any  # The station of its stage's aft end.
    calibre: Any
    ignition: Any
    lit_by: str
    spent_at: str
    dropped_at: str


class Motor(TomlTable):
    thrust: Annotated[Any, Reader(_thrust, "path, or pairs")]
    """An `.eng`, `.rse` or CSV file, or a list of times and thrusts."""
    designation: Annotated[str | None, text()] = None
    """Which motor, if the file has several."""
    burn_time: Annotated[float | None, fixed(units.TIME)] = None
    """The time at which to cut off the thrust curve. By default all of it is used."""
    impulse_factor: Annotated[Any, number(units.RATIO, "zero or positive")] = default(1)
    """It multiplies the thrust, with the same propellant. At 0 the motor never lights."""
    burn_time_factor: Annotated[Any, number(units.RATIO, "positive")] = default(1)
    """It stretches the curve in time, with the same impulse."""
    misalignment: Annotated[Any, vector(units.ANGLE, 2)] = default([0, 0])
    """How far the thrust leans from the axis, towards body x and y."""
    ignition_delay: Annotated[Any, number(units.TIME, "zero or positive")] = default(0)
    """The time to its ignition from the launch, or from the booster's separation."""
    count: Annotated[int, whole(1, 100)] = 1
    """The number of identical motors in a cluster. The masses and the thrust are those of one."""
    cluster_radius: Annotated[Any, number(units.LENGTH, "zero or positive")] = default(0)
    """The radius of the ring that a cluster's motors are on."""
    offset: Annotated[Any, vector(units.LENGTH, 2)] = default([0, 0])
    """From the rocket's axis, along body x and y."""
    nozzle_position: Annotated[Any, number(units.LENGTH)] = None
    """The position of the nozzle's exit. By default the aft end of its stage."""
    exit_diameter: Annotated[Any, number(units.LENGTH, "zero or positive")] = None
    """The diameter of the nozzle's exit. By default the file's, or zero."""
    length: Annotated[Any, number(units.LENGTH, "positive")] = None
    """By default the file's, or that of the grains."""
    diameter: Annotated[Any, number(units.LENGTH, "positive")] = None
    """By default the file's, or that of the grains."""
    propellant_mass: Annotated[Any, number(units.MASS, "positive")] = None
    """By default that of the grains, or else the file's."""
    propellant_center_of_mass: Annotated[Any, number(units.LENGTH)] = None
    """Its position. By default the file's, or the motor's middle."""
    grains: Annotated[Grains | Any, Optional(Grains)] = None
    """Without them, the propellant is a cylinder of the motor's size that thins evenly."""
    dry_mass: Annotated[Any, number(units.MASS, "zero or positive")] = None
    """The mass after burnout. By default the file's total mass less its propellant."""
    dry_center_of_mass: Annotated[Any, number(units.LENGTH)] = None
    """Its position. By default the file's, or the motor's middle."""
    dry_inertia: Annotated[Any, vector(units.INERTIA)] = None
    """The moments of inertia about `dry_center_of_mass`, with the axial one last. By default those
    of a cylinder."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        data, source = self.data, self.thrust.name or "a list of thrusts"
        known = {
            "propellant_mass": _first(self.propellant_mass, self.grains, data.propellant_mass),
            "dry_mass": _first(self.dry_mass, data.propellant_mass and data.total_mass),
            "length": _first(self.length, data.length or None, self.grains),
        }
        for key in (key for key, value in known.items() if value is None):
            raise Refusal(f"{source} does not give it.\nAdd it.", key)
        return self

    @property
    def data(self) -> MotorData:
        every: list[MotorData] = self.thrust.content
        wanted = (self.designation or "").strip().lower()
        fitting = [each for each in every if each.name.lower() == wanted]
        fitting = fitting or [
            each for each in every if wanted in each.name.lower() or not each.name
        ]
        if len(fitting) != 1:
            names = ", ".join(each.name[:40] for each in (fitting or every)[:20])
            raise Refusal(f"{self.thrust.name} holds {names}.\nName one.", "designation")
        return fitting[0]

    @property
    def points(self) -> tuple[tuple[float, float], ...]:
        return self.data.until(self.burn_time)

    @property
    def duration(self) -> Any:
        return self.points[-1][0] * self.burn_time_factor

    @property
    def propellant(self) -> Any:
        """Of one motor."""
        usual = self.grains.mass if self.grains else self.data.propellant_mass
        return or_default(self.propellant_mass, usual)

    @property
    def dry(self) -> Any:
        data = self.data
        return or_default(self.dry_mass, (data.total_mass or 0.0) - (data.propellant_mass or 0.0))

    @property
    def exit_radius(self) -> Any:
        return 0.5 * or_default(self.exit_diameter, self.data.exit_diameter or 0.0)

    def built(self, at: Mounting, checks: Checks) -> tuple[motor.Motor, motor.Structure]:
        data, grains, count, ring = self.data, self.grains, float(self.count), self.cluster_radius
        length = or_default(self.length, data.length or (grains and grains.stacked_length))
        radius = 0.5 * or_default(
            self.diameter, data.diameter or (grains.diameter if grains else 0.0)
        )
        nozzle = at.tail if self.nozzle_position is None else at.axis.station(self.nozzle_position)

        message = (
            "it is {:.3g} m wide{run}, and the rocket {:.3g} m.\nCheck the motor and its units."
        )
        checks.refuse(at.key, radius > 0.75 * at.calibre, message, 2.0 * radius, at.calibre)
        at.axis.require_along(f"{at.key}.nozzle_position", nozzle, checks)
        message = (
            "its front is {:.3g} m ahead of the nose{run}.\n"
            "Check its length, its nozzle_position and measured_from."
        )
        checks.refuse(at.key, nozzle < length, message, length - nozzle)
        message = "its default cannot be varied.\nWrite it in the scenario."
        checks.refuse(
            f"{at.key}.ignition_delay", not (at.lit_by or is_zero(self.ignition_delay)), message
        )
        behind_front = {"dry": 0.5 * length, "propellant": 0.5 * length}
        if data.centres and data.propellant_mass and data.total_mass:
            (full, empty), share = data.centres, data.total_mass / data.propellant_mass
            behind_front = {"dry": empty, "propellant": empty + (full - empty) * share}

        def place(what: str) -> Place:
            station = nozzle - length + behind_front[what]
            if (position := getattr(self, key := f"{what}_center_of_mass")) is not None:
                at.axis.require_along(
                    f"{at.key}.{key}", station := at.axis.station(position), checks
                )
            return at.axis.in_body(station, self.offset)

        curve = ThrustCurve.through(self.points)
        self._check(at.key, curve, checks)
        propellant = cylinder = Gyration.of_cylinder(radius, length)
        if grains:
            sizes = 0.5 * grains.diameter, 0.5 * grains.bore, grains.length, grains.gap
            propellant = Gyration.of_grains(grains.count, *sizes)
        inertia = (
            cylinder.at(1.0) * self.dry if self.dry_inertia is None else Vec3(*self.dry_inertia)
        )
        inertia += Gyration((0.0,), (0.0,)).in_a_ring(ring).at(1.0) * self.dry
        burning = motor.Motor(
            at.name,
            curve,
            at.ignition,
            1.0 / self.burn_time_factor,
            count * self.impulse_factor / self.burn_time_factor,
            self._direction(),
            at.axis.in_body(nozzle, self.offset),
            Gyration.of_cylinder(self.exit_radius, 0.0).in_a_ring(ring),
            count * self.propellant,
            place("propellant"),
            propellant.in_a_ring(ring),
            at.lit_by,
            at.spent_at,
            at.dropped_at,
        )
        case = count * self.dry, place("dry"), inertia * count
        return burning, motor.Structure(*case, at.dropped_at)

    def _direction(self) -> Place:
        if is_zero(self.misalignment):
            return Place(1.0)
        (sin_x, cos_x), (sin_y, cos_y) = map(sin_cos, self.misalignment)
        leaning = Vec3(sin_x * cos_y, cos_x * sin_y, cos_x * cos_y)
        x, y, z = leaning / leaning.norm()
        return Place(z, (x, y))

    def _check(self, key: str, curve: ThrustCurve, checks: Checks) -> None:
        data, name = self.data, self.thrust.name.replace("{", "{{").replace("}", "}}")
        if data.seems_cut_off and self.burn_time is None:
            message = f"{name} ends at {{:.4g}} N, and not at zero. Check that it is whole."
            checks.doubt(f"{key}.thrust", True, message, data.points[-1][1])
        if grains := self.grains:
            message = "it is no less than the grain's diameter{run}.\nCheck them both."
            checks.refuse(f"{key}.grains.bore", grains.bore >= grains.diameter, message)
        if grains and (listed := data.propellant_mass) and self.propellant_mass is None:
            message = (
                f"they hold {{:.3g}} kg{{run}}, where {name} says {listed:.3g} kg. The grains' "
                "mass is used. Check their sizes, or give propellant_mass."
            )
            is_off = abs(grains.mass - listed) > _DISAGREEMENT * listed
            checks.doubt(f"{key}.grains", is_off, message, grains.mass)
        for angle in self.misalignment:
            message = 'it is {:.3g} rad{run}. Degrees are written as "0.1 deg".'
            checks.doubt(f"{key}.misalignment", abs(angle) > 0.3, message, angle)
        speed = curve.impulse / self.propellant
        message = (
            "its impulse over its propellant is an exhaust speed of {:.3g} m/s{run}, which no "
            "chemical motor has. Check the units of both."
        )
        checks.doubt(key, (speed > _FASTEST_EXHAUST) | (speed < 10.0), message, speed)
