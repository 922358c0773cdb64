"""[vehicle.mass_properties]"""

from polhode.algebra.vector import Vec3
from polhode.engine import daveml
from polhode.physics.body import Body, Inertia
from polhode.scenario.checks import Checks
from polhode.scenario.tables.aircraft.daveml import DaveFile
from polhode.scenario.tables.vehicle import inertia_of

KEY = "vehicle.mass_properties"
_ROLES = dict.fromkeys((*daveml.MOMENTS, *daveml.PRODUCTS), "kg m^2")
_ROLES |= dict.fromkeys(daveml.CENTRE, "m") | {daveml.MASS: "kg"}


class MassProperties(DaveFile):
    """The datum is the file's moment reference centre. With a signal, they change in flight."""

    @property
    def changes(self) -> bool:
        return any(isinstance(each, dict) and each.keys() - {"value"} for _, each in self.given())

    def file(self, checks: Checks) -> daveml.Wired:
        file = self.wired(KEY, _ROLES, checks)
        for role in (
            x for x in (daveml.MASS, *daveml.MOMENTS) if all(x != y.role for y in file.taken)
        ):
            message = f"{self.daveml.name} has no {role}.\nSay which output stands for it."
            checks.refuse(f"{KEY}.outputs", True, message)
        return file

    def body(self, checks: Checks) -> Body:
        """With any signal at zero."""
        found = self.file(checks).results(None)
        mass, tensor = found[daveml.MASS], daveml.tensor_of(found)
        checks.refuse(KEY, mass <= 0.0, "the mass is {:.4g} kg{run}.\nCheck its parameters.", mass)
        inertia = inertia_of(tensor.rows, checks, KEY)
        return Body(mass, Inertia.of(tensor) if self.changes else inertia)

    def centre(self, checks: Checks) -> Vec3:
        return self.file(checks).results(None).vector(daveml.CENTRE)
