"""[vehicle]"""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.vector import Vec3
from polhode.control.mixer import Mixer
from polhode.formats.toml_tables import Optional, Refusal, default, read_name, within
from polhode.formats.toml_values import one_of, text
from polhode.jit import leaves
from polhode.physics.actuators import IdealActuators
from polhode.physics.aerodynamics import Drag
from polhode.physics.body import Body, Inertia
from polhode.physics.gravity import Gravity
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import inertia, is_constant, is_zero, number, stacked
from polhode.scenario.tables.aerodynamics import Aerodynamics
from polhode.scenario.tables.effector import EffectorTable, Fitted, Site, for_each
from polhode.scenario.tables.presets import PRESETS
from polhode.scenario.tables.rotors import Rotors, mixer_for
from polhode.scenario.tables.vehicle_table import VehicleTable
from polhode.scenario.tables.wheels import Wheels

# Whether each type turns commands into thrust and torque.
IS_DRIVEN = {"quadrotor": True, "multirotor": True, "rigid_body": False}


class Vehicle(VehicleTable):
    preset: Annotated[str | None, one_of(*PRESETS)] = None
    """A known vehicle. Other keys change it, and `rotors = false` gives it ideal actuators."""
    type: Annotated[str, one_of(*IS_DRIVEN, "rocket", "aircraft")]
    """A quadrotor or multirotor takes thrust and torque. A rigid body has only what is added."""
    name: Annotated[str | None, text()] = None
    """The vehicle's name: OBJECT_NAME in a CCSDS attitude ephemeris (AEM) of a run."""
    id: Annotated[str | None, text()] = None
    """OBJECT_ID in a CCSDS attitude ephemeris (AEM) of a run, such as "2030-001A"."""
    mass: Annotated[Any, number(units.MASS, "positive")]
    """The total mass, not counting any that a `[model]` adds."""
    inertia: Annotated[Any, inertia()]
    """Principal moments, or a symmetric positive definite tensor."""
    drag: Annotated[Any, number(units.DRAG, "zero or positive")] = default(0)
    """c_d in the force −c_d ‖v‖ v, where v is the velocity through the air."""
    aerodynamics: Annotated[Aerodynamics | Any, Optional(Aerodynamics)] = None
    """Drag and damping from coefficients, in the standard atmosphere or that of `[weather]`."""
    rotors: Annotated[Rotors | Any, Optional(Rotors)] = None
    """Without them, a quadrotor gets exactly the thrust and torque that are commanded."""
    wheels: Annotated[Wheels | Any, Optional(Wheels)] = None
    """Reaction wheels. On a rigid body they give the torque that is commanded."""

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "preset" not in given:
            return given
        preset = PRESETS[within("preset", read_name, given["preset"], PRESETS)]
        rotors = given.get("rotors", True)
        if rotors is True or isinstance(rotors, dict):
            changes = {} if rotors is True else rotors
            replaced = ("layout", "arm") if "positions" in changes else ()
            rotors = {k: v for k, v in preset["rotors"].items() if k not in replaced} | changes
        return preset | given | {"rotors": rotors}

    @model_validator(mode="after")
    def _rotors_need_a_quadrotor(self) -> Self:
        if self.rotors and not self.is_driven:
            raise Refusal(f'a {self.type} has no rotors.\nSet type = "quadrotor".', "rotors")
        return self

    @property
    def is_driven(self) -> bool:
        return IS_DRIVEN[self.type]

    @property
    def kind(self) -> str:
        return self.type

    @property
    def rotor_positions(self) -> tuple[tuple[float, ...], ...]:
        return tuple(tuple(each) for each in self.rotors.positions_in_body()) if self.rotors else ()

    @property
    def has_mixer(self) -> bool:
        return self.rotors is not None

    def mixer(self, step: float, checks: Checks) -> Mixer | None:
        return mixer_for(self.rotors.build(step, checks), checks) if self.rotors else None

    def effectors(self, site: Site, checks: Checks) -> tuple[list[Fitted], list[Fitted]]:
        tables = [each for each in vars(self).values() if isinstance(each, EffectorTable)]
        fitted = sorted((each.fit(site, checks) for each in tables), key=lambda f: not f.inputs)
        if not self.rotors and site.initial.rotor_speeds is not None:
            for_each("rotor", "initial.rotor_speeds", (), 0, checks)
        ideal = [Fitted(IdealActuators())] * (self.is_driven and not self.rotors)
        drag = [] if is_zero(self.drag) else [Fitted(Drag(self.drag))]
        return ideal + fitted, [Fitted(Gravity()), *drag]

    def body(self, checks: Checks) -> Body:
        return Body(self.mass, inertia_of(self.inertia, checks))


def inertia_of(given: Any, checks: Checks, key: str = "vehicle.inertia") -> Inertia:
    """From three moments or three rows, once drawn."""
    if isinstance(given[0], tuple) and is_zero((given[0][1:], given[1][2])):
        given = given[0][0], given[1][1], given[2][2]
    tensor: Mat3 | Diagonal = Diagonal(Vec3(*given))
    if isinstance(given[0], tuple):
        tensor = Mat3.of([[given[min(i, j)][max(i, j)] for j in range(3)] for i in range(3)])
    if not (isinstance(tensor, Diagonal) and is_constant(given) and _is_plainly_sound(given)):
        checks.on_numbers(_check_moments, key, tensor)
    return Inertia.of(tensor)


def _is_plainly_sound(moments: tuple[float, ...]) -> bool:
    """As most are, which spares them NumPy."""
    least, middle, most = sorted(moments)
    return least > 1e-6 * most and least + middle >= most


def _check_moments(checks: Checks, key: str, tensor: Mat3 | Diagonal) -> None:
    numbers: Any = stacked(leaves(tensor))
    if isinstance(tensor, Mat3):
        numbers = np.linalg.eigvalsh(numbers.reshape(*numbers.shape[:-1], 3, 3))
    least, middle, most = moments = np.sort(numbers).T
    named = "the principal moments{run} ({:.6g}, {:.6g}, {:.6g})"
    checks.refuse(
        key,
        ~(least > 1e-14 * most),  # Eigenvalues are known to a few eps of `most`.
        f"the tensor is not positive definite: {named} must all be above zero.\n"
        "Check the moments, and the size of the products of inertia.",
        *moments,
    )
    checks.doubt(
        key,
        least + middle < most * (1.0 - 1e-12),
        f"{named} break the triangle inequality: no real body has one above the sum of the other "
        "two. They are used as given.",
        *moments,
    )
