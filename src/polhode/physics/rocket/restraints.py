"""What holds a rocket: its rail, and its parachutes. They act last, on the sum of all else."""

import functools
import operator

from polhode.algebra.quaternion import rotate
from polhode.algebra.vector import ZERO, Vec3, cross, dot
from polhode.jit import branches, select, value
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Numbers, Own, Traits
from polhode.physics.world import rate_against_world

_SETTLING = 1.0  # In seconds, of the turning under a parachute.


def _forcing(now: Instant, acceleration: Vec3, rate_change: Vec3) -> Load:
    """The load that gives the centre of mass this acceleration, and the rate this derivative."""
    body, rate = now.body, now.state.angular_velocity
    force = rotate(now.state.attitude.conjugate(), acceleration) * body.mass
    about_centre = body.inertia.tensor @ rate_change + cross(rate, body.inertia.tensor @ rate)
    return Load(acceleration, about_centre + cross(body.centre or ZERO, force))


@value
class Rail(Effector):
    """Without friction. The rocket rests on a stop until its thrust lifts it."""

    direction: Vec3
    exit: str  # The event.

    def traits(self) -> Traits:
        return Traits(twists=True, irreversible="a rail", reads=(self.exit,))

    @branches
    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        if now.has_passed(self.exit):
            return load, ()
        along = dot(load.per_mass_world, self.direction)
        rests = (along < 0.0) & (dot(now.state.velocity, self.direction) <= 0.0)
        return _forcing(now, self.direction * select(rests, 0.0, along), ZERO), ()


@value
class Canopy:
    opening: str  # The event.
    drag_area: float
    volume: float  # Of the air that moves with it.


@value
class Parachutes(Effector):
    """The rocket hangs from the largest that has opened, as a point whose turning dies away."""

    canopies: tuple[Canopy, ...]

    def traits(self) -> Traits:
        opening = tuple(each.opening for each in self.canopies)
        return Traits(feels_air=True, twists=True, irreversible="a parachute", reads=opening)

    @branches
    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        """(m + ρ V) a = F − ½ ρ C_D S |v| v."""
        are_open, area, volume = [now.has_passed(each.opening) for each in self.canopies], 0.0, 0.0
        if not functools.reduce(operator.or_, are_open):
            return load, ()
        for each, is_open in zip(self.canopies, are_open, strict=True):
            takes_over = is_open & (each.drag_area > area)
            area, volume = select(takes_over, (each.drag_area, each.volume), (area, volume))
        drag = now.air_velocity * (0.5 * now.density * area * now.airspeed)
        force = load.per_mass_world * now.body.mass - drag
        acceleration = force * (1.0 / (now.body.mass + now.density * volume))
        settling = rate_against_world(now.world, now.state) * (-1.0 / _SETTLING)
        return _forcing(now, acceleration, settling), ()
