"""[initial]"""

from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from polhode import units
from polhode.algebra.euler import from_euler
from polhode.algebra.quaternion import Quat, normalized
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3
from polhode.errors import InputError
from polhode.formats.toml_tables import Optional, Reader, Refusal, TomlTable, default
from polhode.formats.toml_values import one_of
from polhode.groups.so3 import SO3, euler_axes
from polhode.physics.aircraft import axes
from polhode.physics.world import World, spin_in_body
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, is_constant, number, one_or_each, stacked, vector
from polhode.scenario.tables.orbit import Orbit
from polhode.scenario.tables.trim import Trim

IN_DEGREES = 'an angle is over a whole turn. Degrees are written as "90 deg".'
WHOLE_TURN = 2.0 * np.pi * (1.0 + 1e-9)


def _sequence(sequence: Any) -> Any:
    euler_axes(sequence)
    return sequence


class Attitude(TomlTable):
    wxyz: Annotated[Any, vector(units.RATIO, 4)] = None
    """A quaternion with the scalar first."""
    xyzw: Annotated[Any, vector(units.RATIO, 4)] = None
    """A quaternion with the scalar last."""
    euler: Annotated[Any, vector(units.ANGLE)] = None
    """Three Euler angles, in the order of `sequence`."""
    sequence: Annotated[str | None, Reader(_sequence, "text")] = None
    """The axes of the Euler angles as SciPy names them, such as "ZYX"."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.model_fields_set not in ({"wxyz"}, {"xyzw"}, {"euler", "sequence"}):
            raise Refusal(
                "the attitude must be given in exactly one form.\nWrite { wxyz = [...] }, "
                '{ xyzw = [...] } or { euler = [...], sequence = "ZYX" }.'
            )
        return self

    def build(self, key: str, checks: Checks) -> Quat:
        (form,) = self.model_fields_set - {"sequence"}
        numbers = getattr(self, form)
        if not (is_constant(numbers) and numbers == (1.0, 0.0, 0.0, 0.0)):  # As it mostly is.
            checks.on_numbers(self._check, f"{key}.{form}", numbers)
        if self.sequence:
            return from_euler(*euler_axes(self.sequence), Vec3(*numbers))
        return normalized(Quat(*numbers) if form == "wxyz" else Quat(numbers[3], *numbers[:3]))

    def _check(self, checks: Checks, key: str, given: tuple[Any, ...]) -> None:
        numbers = stacked(given)
        try:
            SO3.from_euler(self.sequence, numbers) if self.sequence else SO3.from_wxyz(numbers)
        except InputError as error:
            raise InputError(checks.worded(key, True, str(error).partition(": ")[2])) from None
        if numbers.ndim == 1 and self.sequence:
            checks.doubt(key, np.abs(numbers).max() > WHOLE_TURN, IN_DEGREES)
        elif numbers.ndim == 1:
            length = np.linalg.norm(numbers)
            message = "the quaternion's length is {:.4g}, and was scaled to one."
            checks.doubt(key, abs(length - 1.0) > 0.01, message, length)


def _says_its_form(given: Any) -> Any:
    if isinstance(given, list) and len(given) == 4:
        raise Refusal(
            "four bare numbers could be in either order.\n"
            f"Write {{ wxyz = {given} }} or {{ xyzw = {given} }}."
        )
    if isinstance(given, list) and len(given) == 3:
        raise Refusal(
            "three bare angles could be in any sequence.\n"
            f'For yaw, pitch and roll, write {{ euler = {given}, sequence = "ZYX" }}.'
        )
    return given


Rotation = Annotated[Attitude, BeforeValidator(_says_its_form)]
IDENTITY = {"wxyz": [1, 0, 0, 0]}


_FLOWN = ("roll", "pitch", "heading")


class Initial(TomlTable):
    position: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """East, north and up."""
    velocity: Annotated[Any, vector(units.SPEED)] = default(ZEROS)
    """In world axes."""
    attitude: Rotation = default(IDENTITY)
    """The rotation from body axes to the world."""
    roll: Annotated[Any, number(units.ANGLE)] = None
    """Positive with the right wing down. With `pitch` and `heading`, it replaces `attitude`."""
    pitch: Annotated[Any, number(units.ANGLE)] = None
    """Positive with the nose up."""
    heading: Annotated[Any, number(units.ANGLE)] = None
    """Clockwise from north. Any of `roll`, `pitch` and `heading` that is left out is zero."""
    angular_velocity: Annotated[Any, vector(units.ANGULAR_RATE)] = default(ZEROS)
    """In body axes."""
    angular_velocity_frame: Annotated[str, one_of("inertial", "earth", "orbit")] = "inertial"
    """What `angular_velocity` is relative to. In the output it is always inertial."""
    body_rates: Annotated[Any, vector(units.ANGULAR_RATE)] = None
    """In place of `angular_velocity`: p, q and r relative to the Earth, about forward, right and
    down."""
    trim: Annotated[Trim | Any, Optional(Trim)] = None
    """Start in steady flight."""
    orbit: Annotated[Orbit | Any, Optional(Orbit)] = None
    """Start in orbit, in place of `position` and `velocity`."""
    rotor_speeds: Annotated[Any, one_or_each(units.ANGULAR_RATE, "zero or positive")] = None
    """The starting speeds of rotors with a lag. By default those of a hover, or `min_speed` on the
    ground."""

    @model_validator(mode="after")
    def _said_once(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        turning = ("angular_velocity", "angular_velocity_frame", "body_rates")
        replaced = {
            "attitude": _FLOWN,
            "body_rates": turning[:2],
            "orbit": ("position", "velocity", "trim", "body_rates", *_FLOWN),
            "trim": (
                *turning,
                "rotor_speeds",
                *_FLOWN[:2],
                *["velocity"] * bool(self.trim and self.trim.has_speed),
            ),
        }
        for key, others in replaced.items():
            for other in sorted(given.intersection(others)) if key in given else ():
                raise Refusal(f"initial.{key} takes its place.\nKeep one.", other)
        if self.angular_velocity_frame == "orbit" and not self.orbit:
            raise Refusal("there is no orbit.\nAdd [initial.orbit].", "angular_velocity_frame")
        return self

    def level_attitude(self, checks: Checks) -> Quat:
        """Against east, north and up."""
        if self.model_fields_set.isdisjoint(_FLOWN):
            return checks.recalled(Attitude.build, self.attitude, "initial.attitude")
        angles = Vec3(*(0.0 if (x := getattr(self, key)) is None else x for key in _FLOWN))
        for key, angle in zip(_FLOWN, angles, strict=True):
            checks.doubt(f"initial.{key}", abs(angle) > WHOLE_TURN, IN_DEGREES)
        return axes.level_attitude(angles)

    def build(self, world: World, checks: Checks) -> State:
        attitude, position = self.level_attitude(checks), Vec3(*self.position)
        if not self.model_fields_set.isdisjoint(_FLOWN):
            attitude = world.attitude_from_local(position, attitude)
        rate, frame = Vec3(*self.angular_velocity), self.angular_velocity_frame
        if self.body_rates is not None:
            rate, frame = axes.flipped(Vec3(*self.body_rates)), "earth"
        state = State(position, Vec3(*self.velocity), attitude, rate)
        if self.orbit:
            state = self.orbit.start(world, attitude, checks)
            rate = rate + state.angular_velocity if frame == "orbit" else rate
        if frame == "earth" and (spin := spin_in_body(world, state)):
            rate += spin
        return replace(state, angular_velocity=rate)
