"""[initial.orbit]"""

import math
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.algebra.quaternion import Quat, rotate
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, cross, dot, norm
from polhode.formats.toml_tables import Refusal, TomlTable, default
from polhode.formats.toml_values import one_of
from polhode.physics.orbit import Elements, inertial_axes, orbit_frame, perigee
from polhode.physics.world import Earth, World
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import Number, number, vector

_KEY = "initial.orbit"


class Orbit(TomlTable):
    """A state vector or the elements, in inertial axes with z to the pole and x to the equinox."""

    position: Annotated[Any, vector(units.LENGTH)] = None
    """The position from the Earth's centre."""
    velocity: Annotated[Any, vector(units.SPEED)] = None
    """The inertial velocity."""
    semi_major_axis: Annotated[Any, number(units.LENGTH, "positive")] = None
    """With the other osculating elements, it replaces `position` and `velocity`."""
    eccentricity: Annotated[Any, number(units.RATIO, "zero or positive")] = default(0)
    """Below 1."""
    inclination: Annotated[Any, number(units.ANGLE)] = default(0)
    """To the equator."""
    raan: Annotated[Any, number(units.ANGLE)] = default(0)
    """The right ascension of the ascending node."""
    argument_of_perigee: Annotated[Any, number(units.ANGLE)] = default(0)
    """The angle from the ascending node to the perigee."""
    true_anomaly: Annotated[Any, number(units.ANGLE)] = default(0)
    """The angle from the perigee to the start."""
    earth_angle: Annotated[Any, number(units.ANGLE)] = None
    """The Earth rotation angle at the start: from inertial x east to the prime meridian. By default
    that of `epoch`, or else 0."""
    attitude_frame: Annotated[str, one_of("orbit", "inertial")] = "orbit"
    """What `initial.attitude` is relative to. The orbit frame has x ahead and z down."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = self.model_fields_set - {"earth_angle", "attitude_frame"}
        if given != {"position", "velocity"} and not (
            "semi_major_axis" in given and given <= set(Elements._fields)
        ):
            raise Refusal(
                "the orbit must be given in exactly one form.\n"
                "Write position and velocity, or semi_major_axis and any other elements."
            )
        return self

    def at_epoch(self, epoch_ns: int | None) -> Self:
        """The Earth rotation angle, with UTC for UT1."""
        if self.earth_angle is not None:
            return self
        import erfa

        angle = 0.0 if epoch_ns is None else float(erfa.era00(2440587.5, epoch_ns / 86_400e9))
        return self.model_copy(update={"earth_angle": Number(angle, "finite")})

    def start(self, world: World, attitude: Quat, checks: Checks) -> State:
        """Turning with the orbit frame."""
        message = 'an orbit needs a round Earth.\nAdd [world] with type = "wgs84" or "round".'
        checks.refuse(_KEY, not isinstance(world, Earth), message)
        assert isinstance(world, Earth)
        message = "{:g}{run} is no ellipse.\nGive under 1, or give position and velocity."
        checks.refuse(f"{_KEY}.eccentricity", self.eccentricity >= 1.0, message, self.eccentricity)
        for key in Elements._fields[2:]:
            most = math.tau * (0.5 if key == "inclination" else 1.0) + 1e-9
            message = (
                f'it is over {math.degrees(most):.0f}°{{run}}.\nDegrees are written as "51.6 deg".'
            )
            checks.refuse(f"{_KEY}.{key}", abs(getattr(self, key)) > most, message)
        if self.position is None:
            r, v = Elements(*(getattr(self, key) for key in Elements._fields)).state(world.gm)
        else:
            r, v = Vec3(*self.position), Vec3(*self.velocity)
        to_site = inertial_axes(world, self.earth_angle).T
        r, v = to_site @ r, to_site @ v
        message = (
            "it starts {:.4g} m from the centre{run}, which is inside the Earth.\n"
            'Count from the centre, and write kilometres as "6778 km".'
        )
        checks.refuse(_KEY, norm(r) < 0.99 * world.radius, message, norm(r))
        message = "it is along the position{run}, so there is no orbit.\nGive it a level part."
        checks.refuse(f"{_KEY}.velocity", norm(cross(r, v)) == 0.0, message)
        message = (
            "its perigee is {:.4g} m from the centre{run}, which is inside the Earth. Unless it is "
            'to come down, check the units: write "7.7 km/s".'
        )
        checks.doubt(_KEY, (least := perigee(r, v, world.gm)) < 0.99 * world.radius, message, least)
        is_orbital = self.attitude_frame == "orbit"
        attitude = (
            orbit_frame(r, v) if is_orbital else ROTATIONS.from_matrix(to_site.rows)
        ) @ attitude
        rate = rotate(attitude.conjugate(), cross(r, v) / dot(r, r))
        return State(r - world.site, v - cross(world.spin, r) if world.spin else v, attitude, rate)
