"""What keeps a run from steady flight: the equations that trim solves."""

import operator
from dataclasses import replace
from typing import Any

from polhode.algebra.euler import ZYX, from_euler
from polhode.algebra.quaternion import rotate
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, along_z, cross, dot
from polhode.control.mission import Wanted
from polhode.engine import dynamics, linear
from polhode.engine.model import Flight, Model
from polhode.jit import leaves, rebuild, value
from polhode.jit.tangents import jacobian
from polhode.physics.effector import Numbers
from polhode.physics.world import World

MOTION = (*linear.BODY[:6], *linear.ANGLES, "turn_rate")


@value
class Condition:
    """A flight condition. Its first numbers are those that `MOTION` names."""

    position: Vec3
    velocity: Vec3
    angles: Vec3
    turn_rate: float  # About the vertical, against the air.
    states: Numbers  # Of the effectors.
    inputs: Numbers
    memory: Numbers  # Of a controller that flies.


def _transport(world: World, position: Vec3, velocity: Vec3) -> tuple[Vec3, Vec3]:
    """The vertical, and the rate at which it turns under a body that moves over a round Earth."""
    up, rows = jacobian(lambda t: world.from_local(position + velocity * t, along_z(1.0)), 0.0)
    return up, cross(up, Vec3(*leaves(rows)))


def flying(model: Model, flight: Flight, at: Condition) -> tuple[Model, Flight, Vec3]:
    """In that condition, and with the acceleration that would keep it so."""
    world, model = model.world, linear.held_at(model, at.inputs)
    up, transport = _transport(world, at.position, at.velocity)
    attitude, turn = from_euler(ZYX, True, at.angles), up * at.turn_rate
    rate = turn + transport if world.spin is None else turn + transport + world.spin
    state = State(at.position, at.velocity, attitude, rotate(attitude.conjugate(), rate))
    flight = linear.placed(model, flight, state, at.states)
    air = dynamics.present(model, flight).air_velocity
    return model, flight, cross(turn, air) + cross(transport, at.velocity)


def unsteadiness(
    model: Model,
    flight: Flight,
    at: Condition,
    outputs: tuple[str, ...],
    wanted: Wanted | None,
    plane: str,
    column: float,
) -> Any:
    """Six accelerations, the effectors' rates and some outputs, and a column of their Jacobian.

    If a controller is told what is `wanted`, also how it would change its inputs and memory. With
    a `plane`, only the accelerations in the plane of symmetry count.
    """

    def left(at: Condition) -> Numbers:
        held, there, needed = flying(model, flight, at)
        slope, seen = dynamics.slope(held, there), linear.observed(held, there) if outputs else {}
        along, about = slope.state.velocity - needed, slope.state.angular_velocity
        if plane:
            across = rotate(there.motion.state.attitude, Vec3(0.0, 1.0, 0.0))
            along, about = along - across * dot(along, across), Vec3(0.0, about.y, 0.0)
        found = (*along, *about)
        found += (*linear.named_states(model, slope), *(seen[name] for name in outputs))
        if wanted is None:
            return found
        asked = linear.law(held, replace(there, memory=rebuild(flight.memory, at.memory)), wanted)
        return *found, *map(operator.sub, leaves(asked), (*at.inputs, *at.memory))

    return jacobian(left, at, column)


def described(model: Model, flight: Flight, at: Condition) -> Any:
    """The state, the acceleration, the command with all inputs, all outputs, and the excesses."""
    held, there, needed = flying(model, flight, at)
    seen = tuple(linear.observed(held, there).values())
    return (
        there.motion.state,
        needed,
        held.pilot.issued(there),
        seen,
        dynamics.excesses(held, there),
    )
