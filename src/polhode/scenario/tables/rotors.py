"""[vehicle.rotors]"""

import functools
import math
import operator
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.algebra.elementary import greatest
from polhode.algebra.matrix import Diagonal
from polhode.algebra.symmetric import right_inverse
from polhode.algebra.vector import Vec3
from polhode.control.mixer import Mixer
from polhode.formats.toml_tables import (
    Optional,
    Reader,
    Refusal,
    TomlTable,
    default,
    read_name,
    within,
)
from polhode.formats.toml_values import one_of, whole
from polhode.jit import leaves, select
from polhode.logs.legend import MOST_ROTORS
from polhode.physics import rotors as physics
from polhode.physics.effector import Command
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import is_constant, is_zero, number, one_or_each, points, stacked
from polhode.scenario.tables.effector import EffectorTable, Fitted, Site, for_each, lag_of

_KEY = "vehicle.rotors"
_YAW_SIGNS = {"cw": 1.0, "ccw": -1.0}  # A rotor twists the body against its own spin.


def _spins(given: Any) -> tuple[str, ...]:
    if not isinstance(given, list):
        raise Refusal('this is not a list.\nWrite ["cw", "ccw", "cw", "ccw"].')
    return tuple(within(index, read_name, each, _YAW_SIGNS) for index, each in enumerate(given))


class Failure(TomlTable):
    rotor: Annotated[int, whole(1, MOST_ROTORS)]
    """Which rotor fails, counted from 1."""
    time: Annotated[Any, number(units.TIME)]
    """When it fails. It then runs down to a stop, and the controller is not told."""


class Rotors(EffectorTable):
    layout: Annotated[str | None, one_of("x", "plus")] = None
    """Rotors on a circle, numbered clockwise from above, from the front left or the front."""
    arm: Annotated[Any, number(units.LENGTH, "positive")] = None
    """The distance of each rotor of a `layout` from the centre."""
    count: Annotated[int | None, whole(3, MOST_ROTORS)] = None
    """The number of rotors in a `layout`: 4 by default."""
    positions: Annotated[Any, points(MOST_ROTORS, planar=True)] = None
    """In place of a layout: each rotor's place from the centre of mass, in body axes."""
    spins: Annotated[Any, Reader(_spins, 'list of "cw" or "ccw"')] = None
    """Each rotor's direction, seen from above. By default they alternate, starting clockwise."""
    thrust_coefficient: Annotated[Any, one_or_each(units.THRUST_COEFFICIENT, "positive")]
    """k_f in the thrust k_f Ω²."""
    moment_coefficient: Annotated[Any, one_or_each(units.MOMENT_COEFFICIENT, "zero or positive")]
    """k_m in the yaw moment k_m Ω²."""
    time_constant: Annotated[Any, number(units.TIME, "zero or positive")] = default(0)
    """The time constant of the first-order lag in a rotor's speed. 0 is no lag."""
    min_speed: Annotated[Any, number(units.ANGULAR_RATE, "zero or positive")] = default(0)
    """The least speed that can be commanded."""
    max_speed: Annotated[Any, number(units.ANGULAR_RATE, "positive")]
    """The greatest speed that can be commanded."""
    drag: Annotated[Any, number(units.ROTOR_DRAG, "zero or positive")] = default(0)
    """k_d in each rotor's force −k_d Ω v, for the part of its airspeed v in its own plane."""
    axial_drag: Annotated[Any, number(units.ROTOR_DRAG, "zero or positive")] = default(0)
    """As `drag`, for the part of the airspeed along the rotor's axis."""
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

    def fit(self, site: Site, checks: Checks) -> Fitted:
        """They start at a hover's speeds, or at their slowest on the ground."""
        assert site.vehicle.mixer is not None
        rotors, speeds = site.vehicle.mixer.rotors, site.vehicle.hover_speeds
        speeds = select(site.is_resting, (rotors.slowest,) * len(speeds), speeds)
        if (given := site.initial.rotor_speeds) is not None:
            speeds = for_each("rotor", "initial.rotor_speeds", given, len(speeds), checks)
        states = () if rotors.time_constant is None else speeds
        return Fitted(rotors, states, speeds, not is_constant(self.thrust_coefficient))

    def build(self, step: float, checks: Checks) -> physics.Rotors:
        count = len(positions := self.positions_in_body())
        spins = self.spins or (("cw", "ccw") * count)[:count]
        signs, thrusts, moments = (
            for_each("rotor", f"{_KEY}.{key}", given, count, checks)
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
        lag = lag_of(_KEY, self.time_constant, step, checks)
        yaws = (sign * moment for sign, moment in zip(signs, moments, strict=True))
        drag = Diagonal(Vec3(self.drag, self.drag, self.axial_drag))
        each = tuple(map(physics.Rotor.of, positions, thrusts, yaws, fails))
        level = is_zero(tuple(position.z for position in positions))
        return (physics.LevelRotors if level else physics.Rotors)(
            each, self.min_speed, self.max_speed, lag, None if is_zero(drag) else drag
        )


def mixer_for(rotors: physics.Rotors, checks: Checks) -> Mixer:
    """The squared speeds of least norm that give a command: the allocation's pseudo-inverse."""
    rows = tuple(zip(*(leaves(rotor.effect) for rotor in rotors.each), strict=True))
    thrust, roll, pitch, yaw = (functools.reduce(greatest, map(abs, row)) for row in rows)
    scales = [select(x > 0.0, x, 1.0) for x in (thrust, *[greatest(roll, pitch)] * 2, yaw)]
    scaled = tuple(tuple(x / scale for x in row) for row, scale in zip(rows, scales, strict=True))
    checks.on_numbers(_require_control, scaled)
    shares = [[*map(operator.truediv, row, scales)] for row in right_inverse(scaled)]
    for rotor, share in enumerate(shares, 1):
        checks.refuse(
            _KEY,
            share[0] <= 0.0,
            f"the vehicle cannot hover{{run}}, since rotor {rotor} would have to pull.\n"
            "Place the rotors around the centre of mass, and balance their spins.",
        )
    return Mixer(rotors, tuple(Command(row[0], Vec3(*row[1:])) for row in shares))


def _require_control(checks: Checks, rows: tuple[tuple[Any, ...], ...]) -> None:
    allocation = stacked(leaves(rows))
    allocation = allocation.reshape(*allocation.shape[:-1], 4, -1)
    strengths, directions = np.linalg.eigh(allocation @ allocation.mT)
    checks.refuse(
        _KEY,
        ~(strengths[..., 0] > 1e-10),
        "these rotors have no control of {0}{run} apart from the other axes and the thrust.\n"
        "It takes four rotors or more, not all in a line, a moment_coefficient above zero, and "
        "spins that alternate.",
        np.array(["roll", "pitch", "yaw"])[np.abs(directions[..., 1:, 0]).argmax(axis=-1)],
    )
