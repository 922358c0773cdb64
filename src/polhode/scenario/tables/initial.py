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
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default
from polhode.formats.toml_values import one_of
from polhode.groups.so3 import SO3, euler_axes
from polhode.physics.world import World, spin_in_body
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, is_constant, one_or_each, stacked, vector


def _sequence(sequence: Any) -> Any:
    euler_axes(sequence)
    return sequence


class Attitude(TomlTable):
    wxyz: Annotated[Any, vector(units.RATIO, 4)] = None
    """A quaternion with the scalar first."""
    xyzw: Annotated[Any, vector(units.RATIO, 4)] = None
    """Or one with the scalar last."""
    euler: Annotated[Any, vector(units.ANGLE)] = None
    """Or three angles."""
    sequence: Annotated[str | None, Reader(_sequence, "text")] = None
    """The axes of those angles as SciPy names them, such as "ZYX"."""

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
            message = 'an angle is over a whole turn. Degrees are written as "90 deg".'
            checks.doubt(key, np.abs(numbers).max() > 2.0 * np.pi * (1.0 + 1e-9), message)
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


class Initial(TomlTable):
    position: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """East, north and up."""
    velocity: Annotated[Any, vector(units.SPEED)] = default(ZEROS)
    """In world axes."""
    attitude: Rotation = default(IDENTITY)
    """From body axes to the world."""
    angular_velocity: Annotated[Any, vector(units.ANGULAR_RATE)] = default(ZEROS)
    """In body axes."""
    angular_velocity_frame: Annotated[str, one_of("inertial", "earth")] = "inertial"
    """What that is against. In the output it is always inertial."""
    rotor_speeds: Annotated[Any, one_or_each(units.ANGULAR_RATE, "zero or positive")] = None
    """Of rotors with a lag. By default those of a hover, or `min_speed` on the ground."""

    def build(self, world: World, checks: Checks) -> State:
        attitude = checks.recalled(Attitude.build, self.attitude, "initial.attitude")
        state = State(
            Vec3(*self.position), Vec3(*self.velocity), attitude, Vec3(*self.angular_velocity)
        )
        if self.angular_velocity_frame == "earth" and (spin := spin_in_body(world, state)):
            return replace(state, angular_velocity=state.angular_velocity + spin)
        return state
