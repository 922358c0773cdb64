"""What a rocket and its booster both have, and [vehicle.booster]."""

import functools
import math
from typing import Annotated, Any

from polhode import units
from polhode.algebra.blocks import total
from polhode.algebra.elementary import greatest
from polhode.algebra.vector import Vec3
from polhode.formats.toml_tables import Optional, TomlTable, default, listed
from polhode.physics.rocket.motor import Gyration
from polhode.scenario.quantities import number, vector
from polhode.scenario.tables.rocket.motors import Motor
from polhode.scenario.tables.rocket.outline import Drag, Fins, Transition

MAX_PARTS = 16  # Of each kind, in a stage.


class Stage(TomlTable):
    mass: Annotated[Any, number(units.MASS, "positive")]
    """The mass of this stage as it flies, but without its motors."""
    center_of_mass: Annotated[Any, number(units.LENGTH)]
    """The position of this stage's centre of mass, without its motors."""
    inertia: Annotated[Any, vector(units.INERTIA)] = None
    """The moments of inertia about `center_of_mass`, with the axial one last. By default those of a
    uniform cylinder."""
    length: Annotated[Any, number(units.LENGTH, "positive")]
    """The length of this stage, with any nose cone."""
    fins: Annotated[Any, Optional(Fins, most=MAX_PARTS)] = None
    """One set, or a list of them."""
    transitions: Annotated[Any, Optional(Transition, most=MAX_PARTS)] = None
    """Where the body's diameter changes."""
    motors: Annotated[Any, Optional(Motor, most=MAX_PARTS)] = None
    """One, or a list. Those of a cluster that differ are listed each with its `offset`."""
    drag: Drag = default({})
    """The drag of the rocket. Under `booster`, that of the rocket and its booster together."""

    def parts(self, key: str, kind: str) -> dict[str, Any]:
        return listed(f"{key}.{kind}", getattr(self, kind))

    @property
    def each_motor(self) -> list[Motor]:
        return list(self.parts("", "motors").values())

    def moments(self, diameter: Any) -> Vec3:
        if self.inertia is not None:
            return Vec3(*self.inertia)
        return Gyration.of_cylinder(0.5 * diameter, self.length).at(1.0) * self.mass  # type: ignore[no-any-return]

    @property
    def burn_time(self) -> Any:
        ends = (each.ignition_delay + each.duration for each in self.each_motor)
        return functools.reduce(greatest, ends, 0.0)

    @property
    def exhaust_area(self) -> Any:
        areas = [m.count * math.pi * m.exit_radius * m.exit_radius for m in self.each_motor]
        return total(areas or [0.0])

    @property
    def loaded_mass(self) -> Any:
        return total([self.mass, *(m.count * (m.dry + m.propellant) for m in self.each_motor)])


class Booster(Stage):
    """A first stage, behind the rocket. It is not followed once it has been dropped."""

    separation_delay: Annotated[Any, number(units.TIME, "zero or positive")] = default(0)
    """The time from the burnout of its last motor to the separation."""
