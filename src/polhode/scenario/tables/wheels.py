"""[vehicle.wheels]"""

from typing import Annotated, Any

from polhode import units
from polhode.algebra.blocks import total
from polhode.algebra.matrix import outer
from polhode.algebra.symmetric import principal_axes, right_inverse
from polhode.algebra.vector import Vec3, dot, norm
from polhode.formats.toml_tables import default
from polhode.physics import wheels
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import one_or_each, points
from polhode.scenario.tables.effector import EffectorTable, Fitted, Site, for_each

MAX_WHEELS = 16
_KEY = "vehicle.wheels"


class Wheels(EffectorTable):
    axes: Annotated[Any, points(MAX_WHEELS, dimension=units.RATIO)] = default(
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
    )
    """Each wheel's axis of spin, in body axes, of any length."""
    inertia: Annotated[Any, one_or_each(units.INERTIA, "positive")]
    """Each wheel's moment about its axis. `vehicle.inertia` includes the wheels, as if they were
    locked."""
    max_torque: Annotated[Any, one_or_each(units.TORQUE, "positive")]
    """The greatest torque of each wheel's motor."""
    max_speed: Annotated[Any, one_or_each(units.ANGULAR_RATE, "positive")]
    """The greatest speed. The motor's torque falls to zero over the last 2% of it."""
    friction: Annotated[Any, one_or_each(units.DAMPING, "zero or positive")] = default(0)
    """Viscous friction: the bearing's torque per rad/s."""
    initial_speed: Annotated[Any, one_or_each(units.ANGULAR_RATE)] = default(0)
    """Each wheel's speed at the start, relative to the body."""

    def fit(self, site: Site, checks: Checks) -> Fitted:
        given = [Vec3(*axis) for axis in self.axes]
        for index, axis in enumerate(given):
            message = "it has no length{run}.\nGive the direction of the wheel's axis."
            checks.refuse(f"{_KEY}.axes[{index}]", norm(axis) == 0.0, message)
        axes = [axis / norm(axis) for axis in given]
        *numbers, speeds = (
            for_each("wheel", f"{_KEY}.{key}", getattr(self, key), len(axes), checks)
            for key in ("inertia", "max_torque", "max_speed", "friction", "initial_speed")
        )
        spinning = total([outer(a, a * j) for a, j in zip(axes, numbers[0], strict=True)])
        checks.refuse(
            f"{_KEY}.inertia",
            principal_axes(site.vehicle.body.inertia.tensor.full() - spinning)[0].x <= 0.0,
            "the wheels have more inertia than the whole vehicle{run}.\nCheck the units.",
        )
        for speed, most in zip(speeds, numbers[2], strict=True):
            message = "{:.4g} rad/s{run} is over max_speed, {:.4g} rad/s. Check the units."
            checks.doubt(f"{_KEY}.initial_speed", abs(speed) > most, message, speed, most)
        shares = [None] * len(axes) if site.is_driven else _allocation(axes, checks)
        each = tuple(map(wheels.Wheel, axes, *numbers, shares))
        rate = site.start.angular_velocity
        momenta = (w.inertia * (s + dot(w.axis, rate)) for w, s in zip(each, speeds, strict=True))
        return Fitted(wheels.Wheels(each), tuple(momenta))


def _allocation(axes: list[Vec3], checks: Checks) -> list[Any]:
    """The least motor torques whose reaction is a command, or as much of it as they can give."""
    spread = principal_axes(total([outer(axis, axis) for axis in axes]))[0]
    checks.refuse(
        f"{_KEY}.axes",
        (spread.z, spread.y, spread.x)[min(len(axes), 3) - 1] < 1e-8,
        "the axes are parallel or lie in one plane{run}.\nSpread them out, or join such wheels.",
    )
    if len(axes) < 3:
        return [-Vec3(*row) for row in zip(*right_inverse([[*a] for a in axes]), strict=True)]
    return [-Vec3(*row) for row in right_inverse(list(zip(*axes, strict=True)))]
