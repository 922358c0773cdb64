"""Polynomial waypoints within limits."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.control import polynomial
from polhode.control.each_run import Unplannable, for_each_run
from polhode.control.polynomial import Limit, Shape
from polhode.control.route import Route
from polhode.control.splines import DERIVATIVES
from polhode.formats.toml_tables import Refusal
from polhode.formats.toml_values import flag, one_of, whole
from polhode.jit.elementwise import Array
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import number
from polhode.scenario.tables.mission.curves import Timed, Waypoints
from polhode.scenario.tables.mission.segment import rows_of, side_by_side

MOST_DEGREE, MOST_POINTS = 13, 500
_LIMITS = "max_speed", "max_acceleration", "max_yaw_rate", "max_yaw_acceleration"
_YAW = slice(3, 4)


class Polynomial(Waypoints):
    """As `waypoints`, within limits. With none of its times, they follow from those limits."""

    max_speed: Annotated[Any, number(units.SPEED, "positive")] = None
    """The limit on the reference's speed."""
    max_acceleration: Annotated[Any, number(units.ACCELERATION, "positive")] = None
    """The limit on the reference's acceleration, not counting gravity."""
    max_yaw_rate: Annotated[Any, number(units.ANGULAR_RATE, "positive")] = None
    """The limit on the reference's yaw rate."""
    max_yaw_acceleration: Annotated[Any, number(units.ANGULAR_ACCELERATION, "positive")] = None
    """The limit on the reference's yaw acceleration."""
    per_axis: Annotated[bool, flag()] = False
    """Whether the limits apply to east, north and up separately, and not to a vector's length."""
    minimize: Annotated[str, one_of(*DERIVATIVES)] = "snap"
    """The derivative of position and yaw whose integrated square is minimised."""
    degree: Annotated[int, whole(1, MOST_DEGREE)] = 9
    """The degree of each leg's polynomial."""
    continuity: Annotated[int, whole(0, 4)] = 3
    """The highest derivative that is continuous, and zero at the end."""

    @property
    def _shape(self) -> Shape:
        return Shape(self.degree, DERIVATIVES.index(self.minimize) + 1, self.continuity)

    @property
    def _times_itself(self) -> bool:
        return self.max_speed is not None or self.max_acceleration is not None

    @model_validator(mode="after")
    def _is_determined(self) -> Self:
        if len(self.points) > MOST_POINTS:
            raise Refusal(f"there are over {MOST_POINTS}, the limit.\nSplit them up.", "points")
        if self._shape.minimized > min(self.continuity + 1, self.degree):
            message = "many paths have the least of it.\nRaise continuity or degree."
            raise Refusal(message, "minimize")
        return self

    def _pass(self, route: Route, key: str, legs: Timed, checks: Checks) -> None:
        message = "it is too low for that continuity.\nRaise it, or lower continuity."
        checks.refuse(
            f"{key}.degree", (shape := self._shape).freedom(len(legs.places)) < 0, message
        )
        vectors = [slice(n, n + 1) for n in range(3)] if self.per_axis else [slice(3)]
        kinds = [(order, axes) for axes in (vectors, [_YAW]) for order in (1, 2)]
        given = {
            n: rows_of(x) for n, k in enumerate(_LIMITS) if (x := getattr(self, k)) is not None
        }

        def plan(motion: Array, yaw: Array, ends: Array, turns: Array, *more: Array) -> Any:
            start, points = np.c_[motion, yaw * np.eye(4)[0]], np.c_[ends, turns]
            pairs = zip(given, more, strict=False)
            limits = [Limit(kinds[n][0], x, most[0]) for n, most in pairs for x in kinds[n][1]]
            is_timed = len(more) > len(given)
            if is_varied and not (
                is_timed and polynomial.is_slack(shape, limits, start, points, more[-1][:, 0])
            ):
                raise Unplannable(
                    "its limits shape it, so it has no exact derivative in this number.\nVary "
                    "another, or give it times within which no limit is reached."
                )
            times = (
                more[-1][:, 0] if is_timed else polynomial.allotted(shape, limits, start, points)
            )
            powers = polynomial.through(shape, limits, start, points, times)
            return times, powers[..., :3], powers[..., _YAW]

        yaws = [route.yaw if each is None else each for each in legs.yaws]
        numbers = side_by_side(route.motion), route.yaw, *map(side_by_side, (legs.places, yaws))
        times = [side_by_side(legs.durations)] if legs.durations else []
        everything = *numbers, *given.values(), *times
        is_varied = any(np.imag(each).any() for each in everything)
        route.along(for_each_run(plan, *everything), legs.places[-1])
