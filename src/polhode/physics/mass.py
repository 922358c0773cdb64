"""A body whose effectors carry mass, which may move within it or leave it.

Mass that leaves takes its own momentum along, so it exerts nothing but the thrust that its effector
states. Mass that moves pushes on the body, by d'Alembert's principle.
"""

from collections.abc import Sequence

from polhode.algebra.blocks import total
from polhode.algebra.matrix import Diagonal, Mat3, skew, skew_times
from polhode.algebra.quaternion import rotate
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, cross
from polhode.jit import NIL, value
from polhode.physics.body import Body, Inertia, Load
from polhode.physics.world import World, rate_against_world


@value
class Share:
    """What an effector adds to the body, in body axes. None is a zero that costs nothing."""

    mass: float | None = None
    position: Vec3 | None = None
    inertia: Mat3 | Diagonal | None = None  # About that position.
    velocity: Vec3 | None = None  # Within the body.


def _of_point(mass: float, r: Vec3) -> Mat3:
    """The parallel-axis term −m [r]×²."""
    return skew_times(r * -mass, skew(r, NIL))


def _sparse(tensor: Mat3 | Diagonal) -> Mat3:
    """With mass on one axis alone, the whole stays as cheap as a diagonal."""
    return tensor.full(NIL) if isinstance(tensor, Diagonal) else tensor


def combined(body: Body, shares: Sequence[Share]) -> Body:
    mass = total([body.mass, *(each.mass for each in shares if each.mass is not None)])
    tensors, centre = [_sparse(each.inertia) for each in shares if each.inertia], None
    if points := [(s.mass, s.position) for s in shares if s.position and s.mass is not None]:
        centre = total([r * m for m, r in points]) * (1.0 / mass)
        tensors += [*(_of_point(*point) for point in points), _of_point(-mass, centre)]
    if not tensors:
        return Body(mass, body.inertia)
    return Body(mass, Inertia.of(total([_sparse(body.inertia.tensor), *tensors])), centre)


def with_reaction(load: Load, body: Body, state: State, share: Share, change: Share) -> Load:
    """To a share that moves or changes its shape: −m (r̈ + 2 ω × ṙ) at r, and −İ ω.

    `change` is the share's derivative in time, with only what is due to motion in its inertia.
    """
    rate = state.angular_velocity
    if share.position and share.velocity and change.velocity and share.mass is not None:
        force = (change.velocity + cross(rate, share.velocity) * 2.0) * -share.mass
        per_mass = rotate(state.attitude, force) * body.inverse_mass
        load = load.plus(per_mass, cross(share.position, force))
    return load.plus(torque=-(change.inertia @ rate) if change.inertia else None)


def after_jump(
    body: Body, world: World, state: State, before: Sequence[Share], after: Sequence[Share]
) -> State:
    """The state that keeps the centre of mass and both momenta, when shares jump in the body."""
    (old, *was), (new, *now) = (_relative(body, shares) for shares in (before, after))
    momentum = old.inertia.tensor @ state.angular_velocity + was[1]
    q, rate = state.attitude, new.inertia.inverse @ (momentum - now[1])
    turned = State(state.position, state.velocity, q, rate)
    here, there = old.centre or ZERO, new.centre or ZERO
    slip = (cross(rate_against_world(world, state), here) + was[0]) - (
        cross(rate_against_world(world, turned), there) + now[0]
    )
    return State(
        state.position + rotate(q, here - there), state.velocity + rotate(q, slip), q, rate
    )


def _relative(body: Body, shares: Sequence[Share]) -> tuple[Body, Vec3, Vec3]:
    """The whole body, the velocity of its centre within it, and Σ m (r − c) × ṙ."""
    whole, velocity, momentum = combined(body, shares), ZERO, ZERO
    for each in shares:
        if each.velocity and each.position and each.mass is not None and whole.centre:
            velocity += each.velocity * (each.mass * whole.inverse_mass)
            momentum += cross(each.position - whole.centre, each.velocity) * each.mass
    return whole, velocity, momentum
