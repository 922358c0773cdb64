"""Bends a mission's reference around obstacles.

The reference is drawn to its planned place and pushed from each obstacle by the repulsive field of
Khatib, "Real-time obstacle avoidance for manipulators and mobile robots", IJRR 5, 1986. A vortex
field (De Medio and Oriolo, ARK 1991) carries it round one that is in the way.
"""

from dataclasses import replace

from polhode.algebra.elementary import clip, greatest, least
from polhode.algebra.vector import ZERO, Vec3, along_z, cross, dot, inverse_length, norm, shortened
from polhode.control.mission import Field, Wanted
from polhode.jit import branches, value
from polhode.physics.obstacles import Obstacles, Sphere

_LAG = 0.15  # In seconds, of the velocity behind the field's, so that it has an acceleration.
_ASIDE = Vec3(0.0, 0.01, 1.0)  # To pass on the left of an obstacle that is dead ahead.
_NEAREST, _FROM_A_WALL = 1e-3, 0.1  # As shares of the distance of influence.


@value
class Detour:
    """From the planned reference."""

    position: Vec3
    velocity: Vec3
    acceleration: Vec3

    def added_to(self, planned: Wanted) -> Wanted:
        return replace(
            planned,
            position=planned.position + self.position,
            velocity=planned.velocity + self.velocity,
            acceleration=planned.acceleration + self.acceleration,
        )


NO_DETOUR = Detour(ZERO, ZERO, ZERO)


@branches
def _pushes(field: Field, obstacles: Obstacles, t: float, place: Vec3, onward: Vec3) -> Vec3:
    """The velocity that all the spheres add, for a reference that is going `onward`."""

    def with_push(total: Vec3, sphere: Sphere) -> Vec3:
        away = place - obstacles.centre(sphere, t)
        gap = norm(away) - sphere.radius - obstacles.vehicle_radius
        nearness = field.influence / clip(gap, _NEAREST * field.influence, field.influence)
        out, ahead = away * inverse_length(away), onward * inverse_length(onward)
        around = ahead - out * dot(ahead, out) + cross(out, _ASIDE) * -0.05
        swirl = field.vortex * greatest(-dot(ahead, out), 0.0) * inverse_length(around)
        push = out * (field.repulsion * nearness) + around * swirl
        return total + push * ((nearness - 1.0) * nearness)

    return obstacles.folded(with_push, ZERO) if field.is_on > 0.0 else ZERO


def _indoors(field: Field, obstacles: Obstacles, planned: Vec3, offset: Vec3) -> Vec3:
    """No detour goes nearer to a wall or the ground than a margin, or than the plan does."""
    margin = obstacles.vehicle_radius + _FROM_A_WALL * field.influence
    if room := obstacles.room:
        low = (least(x + margin, 0.0) for x in room.lower - planned)
        high = (greatest(x - margin, 0.0) for x in room.upper - planned)
        offset = Vec3(*map(clip, offset, low, high))
    if obstacles.ground is not None:
        lowest = least(obstacles.ground + margin - planned.z, 0.0)
        offset += along_z(greatest(lowest - offset.z, 0.0))
    return offset


def bent(
    past: Detour, field: Field, obstacles: Obstacles, planned: Wanted, t: float, dt: float
) -> Detour:
    """`dt` later."""
    free = past.position + past.velocity * dt + past.acceleration * (0.5 * dt * dt)
    offset, velocity = _indoors(field, obstacles, planned.position, free), past.velocity
    velocity += past.acceleration * dt + (offset - free) * (1.0 / dt)
    onward = planned.velocity - shortened(offset, field.attraction_range) * field.attraction
    flow = onward + _pushes(field, obstacles, t, planned.position + offset, onward)
    change = shortened(flow, greatest(field.max_speed, norm(planned.velocity))) - planned.velocity
    return Detour(offset, velocity, (change - velocity) * (1.0 / (_LAG + dt)))
