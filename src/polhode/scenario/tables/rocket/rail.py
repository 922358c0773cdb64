"""[vehicle.rail]"""

import math
from typing import Annotated, Any

import numpy as np

from polhode import units
from polhode.algebra.euler import from_launch_angles
from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import Vec3
from polhode.formats.toml_tables import TomlTable, default
from polhode.physics.rocket.motor import Motor
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import number

RAIL_EXIT = "rail_exit"
_TIMES = 100  # At which the thrust is sampled, to see whether the rocket leaves.


class Rail(TomlTable):
    length: Annotated[Any, number(units.LENGTH, "positive")]
    """The rail's length, from the aft end of the rocket as it stands on it."""
    inclination: Annotated[Any, number(units.ANGLE, "positive")] = default("90 deg")
    """The rail's angle above the horizon."""
    heading: Annotated[Any, number(units.ANGLE)] = default(0)
    """The way that it leans, clockwise from north."""
    roll: Annotated[Any, number(units.ANGLE)] = default(0)
    """The rocket's roll on the rail. At zero, body x is level and to the right of the heading."""

    @property
    def attitude(self) -> Quat:
        return from_launch_angles(Vec3(self.heading, self.inclination, self.roll))

    def check(self, travel: Any, checks: Checks) -> None:
        degrees = 'Degrees are written as "85 deg".'
        message = f"{{:.4g}} rad{{run}} points into the ground.\n{degrees}"
        inclination = self.inclination
        checks.refuse("vehicle.rail.inclination", inclination >= math.pi, message, inclination)
        message = f"it is over a whole turn. {degrees}"
        checks.doubt("vehicle.rail.heading", abs(self.heading) > 3.0 * math.pi, message)
        message = (
            "the foremost rail button starts {:.3g} m beyond its end{run}.\nLengthen the rail."
        )
        checks.refuse("vehicle.rail.length", travel <= 0.0, message, -travel)


def check_departure(
    checks: Checks, motors: tuple[Motor, ...], dry: Any, gravity: Any, sin: Any, travel: Any
) -> None:
    """Of the first stage's motors, without drag. `dry` is all the mass but their propellant."""
    end = np.max([np.max(m.ignition + m.curve.duration / m.pace) for m in motors])
    times, thrust, mass = (np.arange(_TIMES)[:, None] + 0.5) * (end / _TIMES), 0.0, dry
    for each in motors:
        start, _, _, delivered = each.curve.pieces.rows[0].T
        before, after = (
            np.interp((times + half - each.ignition) * each.pace, start, delivered)
            for half in (-0.5 * end / _TIMES, 0.5 * end / _TIMES)
        )
        thrust = thrust + (after - before) * (each.gain / each.pace * _TIMES / end)
        mass = mass + each.propellant * (1.0 - before / each.curve.impulse)
    free = np.cumsum(thrust / mass - gravity * sin, axis=0) * (end / _TIMES)
    speed = free - np.minimum(np.minimum.accumulate(free), 0.0)  # It rests on a stop.
    coast = 0.5 * speed[-1] ** 2 / np.maximum(gravity * sin, 1e-30)
    stays: Any = (rise := speed.sum(axis=0) * (end / _TIMES) + coast) < travel
    ratio = (thrust / mass).max(axis=0) / np.maximum(gravity, 1e-30)
    message = (
        "the rocket cannot leave the rail{run}: its thrust-to-weight ratio is at most {:.3g}, and "
        "its {:.4g} kg rise {:.2g} m of {:.3g}.{}Check its mass and its motor."
    )
    numbers = ratio, np.max(mass, axis=0), rise, travel
    if len(stays) == 1 and not any(
        map(np.ndim, (dry, gravity, sin, travel, *(m.gain for m in motors)))
    ):
        checks.refuse("vehicle.motors", stays[0], message, *numbers, "\n")
    checks.doubt("vehicle.motors", stays, message, *numbers, " ")
