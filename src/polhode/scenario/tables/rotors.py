"""[vehicle.rotors]"""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.algebra.matrix import Diagonal
from polhode.algebra.vector import Vec3
from polhode.control.mixer import Mixer
from polhode.formats.toml_tables import Optional, Reader, Refusal, Table, default, read_name, within
from polhode.formats.toml_values import one_of, whole
from polhode.jit import leaves
from polhode.physics import rotors as physics
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import is_zero, number, one_or_each, points, stacked

MAX_ROTORS = 32
_KEY = "vehicle.rotors"
_YAW_SIGNS = {"cw": 1.0, "ccw": -1.0}  # A rotor twists the body against its own spin.


def _spins(given: Any) -> tuple[str, ...]:
    if not isinstance(given, list):
        raise Refusal('this is not a list.\nWrite ["cw", "ccw", "cw", "ccw"].')
    return tuple(within(index, read_name, each, _YAW_SIGNS) for index, each in enumerate(given))


def for_each_rotor(key: str, given: Any, count: int, checks: Checks) -> physics.Speeds:
    checks.refuse(key, not count, "the vehicle has no rotors.\nAdd [vehicle.rotors].")
    if not isinstance(given, tuple):
        return (given,) * count
    message = f"there are {len(given)} entries for {count} rotors.\nGive {count}, or one for all."
    checks.refuse(key, len(given) != count, message)
    return given


class Failure(Table):
    rotor: Annotated[int, whole(1, MAX_ROTORS)]
    """Which one, counted from 1."""
    time: Annotated[Any, number(units.TIME)]
    """From then on it runs down to a stop. The controller is not told."""


class Rotors(Table):
    layout: Annotated[str | None, one_of("x", "plus")] = None
    """Rotors on a circle, numbered clockwise from above, from the front left or the front."""
    arm: Annotated[Any, number(units.LENGTH, "positive")] = None
    """The radius of that circle."""
    count: Annotated[int | None, whole(3, MAX_ROTORS)] = None
    """How many are on it: 4 by default."""
    positions: Annotated[Any, points(MAX_ROTORS, planar=True)] = None
    """In place of a layout: each rotor's place from the centre of mass, in body axes."""
    spins: Annotated[Any, Reader(_spins, 'list of "cw" or "ccw"')] = None
    """Seen from above. By default they alternate, starting clockwise."""
    thrust_coefficient: Annotated[Any, one_or_each(units.THRUST_COEFFICIENT, "positive")]
    """k_f in the thrust k_f Ω²."""
    moment_coefficient: Annotated[Any, one_or_each(units.MOMENT_COEFFICIENT, "zero or positive")]
    """k_m in the yaw moment k_m Ω²."""
    time_constant: Annotated[Any, number(units.TIME, "zero or positive")] = default(0)
    """Of the first-order lag in speed."""
    min_speed: Annotated[Any, number(units.ANGULAR_RATE, "zero or positive")] = default(0)
    """The least speed that can be commanded."""
    max_speed: Annotated[Any, number(units.ANGULAR_RATE, "positive")]
    """The greatest."""
    drag: Annotated[Any, number(units.ROTOR_DRAG, "zero or positive")] = default(0)
    """k_d in each rotor's force −k_d Ω v, for the part of its airspeed v in its own plane."""
    axial_drag: Annotated[Any, number(units.ROTOR_DRAG, "zero or positive")] = default(0)
    """The same along its axis."""
    failure: Annotated[Failure | Any, Optional(Failure)] = None
    """A rotor that fails."""

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        given = self.model_fields_set & {"layout", "arm", "count", "positions"}
        if given != {"positions"} and ("arm" not in given or "positions" in given):
            raise Refusal(
                "the rotors must be placed in exactly one way.\n"
                'Write layout = "x" and arm = 0.2, or positions = [[x, y, z], ...].'
            )
        return self

    def positions_in_body(self) -> list[Vec3]:
        if self.positions:
            return [Vec3(*position) for position in self.positions]
        count, first = self.count or 4, 0.0 if self.layout == "plus" else 0.5
        angles = [2.0 * math.pi * (first - index) / count for index in range(count)]
        return [Vec3(self.arm * math.cos(a), self.arm * math.sin(a), 0.0) for a in angles]

    def build(self, step: float, checks: Checks) -> physics.Rotors:
        count = len(positions := self.positions_in_body())
        spins = self.spins or (("cw", "ccw") * count)[:count]
        signs, thrusts, moments = (
            for_each_rotor(f"{_KEY}.{key}", given, count, checks)
            for key, given in (
                ("spins", tuple(_YAW_SIGNS[spin] for spin in spins)),
                ("thrust_coefficient", self.thrust_coefficient),
                ("moment_coefficient", self.moment_coefficient),
            )
        )
        fails: list[Any] = [None] * count
        if self.failure:
            message = f"there are {count} rotors.\nChoose one from 1 to {count}."
            checks.refuse(f"{_KEY}.failure.rotor", self.failure.rotor > count, message)
            fails[self.failure.rotor - 1] = self.failure.time
        message = "it is not below max_speed{run}.\nLower it."
        checks.refuse(f"{_KEY}.min_speed", self.min_speed >= self.max_speed, message)
        lag = None if is_zero(self.time_constant) else self.time_constant
        checks.refuse(
            f"{_KEY}.time_constant",
            lag is not None and lag < 0.5 * step,
            "{:.3g} s{run} is under half the step, and would not be stable.\n"
            "Shorten the step, or give 0 for rotors with no lag.",
            lag,
        )
        yaws = (sign * moment for sign, moment in zip(signs, moments, strict=True))
        drag = Diagonal(Vec3(self.drag, self.drag, self.axial_drag))
        each = tuple(map(physics.Rotor.of, positions, thrusts, yaws, fails))
        level = is_zero(tuple(position.z for position in positions))
        return (physics.LevelRotors if level else physics.Rotors)(
            each, self.min_speed, self.max_speed, lag, None if is_zero(drag) else drag
        )


def mixer_for(rotors: physics.Rotors, checks: Checks) -> Mixer:
    """The squared speeds of least norm that give a command: the allocation's pseudo-inverse."""
    allocation = stacked([leaf for rotor in rotors.each for leaf in leaves(rotor.effect)])
    allocation = allocation.reshape(*allocation.shape[:-1], -1, 4).mT
    scale = np.abs(allocation).max(axis=-1, keepdims=True)
    scale[..., 1:3, :] = scale[..., 1:3, :].max(axis=-2, keepdims=True)
    scaled = allocation / np.where(scale > 0.0, scale, 1.0)
    strengths, directions = np.linalg.eigh(gram := scaled @ scaled.mT)
    weakest = np.abs(directions[..., 1:, 0]).argmax(axis=-1)
    checks.refuse(
        _KEY,
        ~(strengths[..., 0] > 1e-10),
        "these rotors have no control of {0}{run} apart from the other axes and the thrust.\n"
        "It takes four rotors or more, not all in a line, a moment_coefficient above zero, and "
        "spins that alternate.",
        np.array(["roll", "pitch", "yaw"])[weakest],
    )
    shares = np.moveaxis(np.linalg.solve(gram, scaled) / scale, (-1, -2), (0, 1))
    checks.refuse(
        _KEY,
        (shares[:, 0] <= 0.0).any(axis=0),
        "the vehicle cannot hover{run}, since rotor {} would have to pull.\n"
        "Place the rotors around the centre of mass, and balance their spins.",
        shares[:, 0].argmin(axis=0) + 1,
    )
    return Mixer(rotors, tuple(physics.Command(row[0], Vec3(*row[1:])) for row in shares))
