"""[vehicle]"""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.vector import Vec3
from polhode.formats.toml_tables import Optional, Refusal, Table, default, read_name, within
from polhode.formats.toml_values import one_of, text
from polhode.physics import vehicles
from polhode.physics.body import Body, Inertia
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import inertia, is_zero, number, stacked
from polhode.scenario.tables.aerodynamics import Aerodynamics
from polhode.scenario.tables.presets import PRESETS
from polhode.scenario.tables.rotors import Rotors


class Vehicle(Table):
    preset: Annotated[str | None, one_of(*PRESETS)] = None
    """A known vehicle. Other keys change it, and `rotors = false` gives it ideal actuators."""
    type: Annotated[str, one_of(*vehicles.VEHICLES)]
    """A quadrotor takes thrust and torque, and a rigid body neither."""
    name: Annotated[str | None, text()] = None
    """The OBJECT_NAME of an AEM that is written from a run."""
    id: Annotated[str | None, text()] = None
    """Its OBJECT_ID, such as "2030-001A"."""
    mass: Annotated[Any, number(units.MASS, "positive")]
    """The whole mass."""
    inertia: Annotated[Any, inertia()]
    """Principal moments, or a symmetric positive definite tensor."""
    drag: Annotated[Any, number(units.DRAG, "zero or positive")] = default(0)
    """c_d in the force −c_d ‖v‖ v, where v is the velocity through the air."""
    aerodynamics: Annotated[Aerodynamics | Any, Optional(Aerodynamics)] = None
    """Drag and damping by coefficients, in the standard atmosphere."""
    rotors: Annotated[Rotors | Any, Optional(Rotors)] = None
    """Without them, a quadrotor gets exactly the thrust and torque that are commanded."""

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
        if self.rotors and self.type != "quadrotor":
            raise Refusal(f'a {self.type} has no rotors.\nSet type = "quadrotor".', "rotors")
        return self

    def build(self, step: float, checks: Checks) -> vehicles.Vehicle:
        body = self.body(checks)
        if self.rotors:
            return vehicles.Multirotor(body, self.rotors.build(step, checks))
        return vehicles.VEHICLES[self.type](body)

    def body(self, checks: Checks) -> Body:
        return Body(self.mass, self._inertia(checks), None if is_zero(self.drag) else self.drag)

    def _inertia(self, checks: Checks) -> Inertia:
        given = self.inertia
        if isinstance(given[0], tuple) and is_zero((given[0][1:], given[1][2])):
            given = given[0][0], given[1][1], given[2][2]
        if not isinstance(given[0], tuple):
            _check_moments(np.sort(stacked(given)), checks)
            return Inertia(Diagonal(Vec3(*given)), Diagonal(Vec3(*(1.0 / m for m in given))))
        rows = [[given[min(i, j)][max(i, j)] for j in range(3)] for i in range(3)]
        tensor = stacked([entry for row in rows for entry in row])
        tensor = tensor.reshape(*tensor.shape[:-1], 3, 3)
        _check_moments(np.linalg.eigvalsh(tensor), checks)
        inverse = np.moveaxis(np.linalg.inv(tensor), (-2, -1), (0, 1))
        return Inertia(Mat3(*(Vec3(*row) for row in rows)), Mat3(*(Vec3(*row) for row in inverse)))


def _check_moments(ascending: Any, checks: Checks) -> None:
    least, middle, most = moments = np.moveaxis(ascending, -1, 0)
    named = "the principal moments{run} ({:.6g}, {:.6g}, {:.6g})"
    checks.refuse(
        "vehicle.inertia",
        ~(least > 1e-14 * most),  # Eigenvalues are known to a few eps of `most`.
        f"the tensor is not positive definite: {named} must all be above zero.\n"
        "Check the moments, and the size of the products of inertia.",
        *moments,
    )
    checks.doubt(
        "vehicle.inertia",
        least + middle < most * (1.0 - 1e-12),
        f"{named} break the triangle inequality: no real body has one above the sum of the other "
        "two. They are used as given.",
        *moments,
    )
