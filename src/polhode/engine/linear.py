"""Jacobians of a run's motion in local coordinates, in which an attitude has three numbers.

A state is displaced as p + δp, v + δv, q ⊗ Exp(r) and ω + δω, and each effector's by addition.
"""

import operator
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from polhode.algebra.euler import ZYX, as_euler
from polhode.algebra.quaternion import derivative, rate_of
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3
from polhode.control.mission import Wanted
from polhode.engine import balance, dynamics, metrics
from polhode.engine.flight import step
from polhode.engine.model import Flight, Model
from polhode.engine.motion import Motion
from polhode.engine.rates import Every
from polhode.jit import leaves, rebuild, repeat
from polhode.jit.tangents import frozen, jacobian
from polhode.physics.effector import IDLE, Command, Effector, Numbers

BODY = ("px", "py", "pz", "vx", "vy", "vz", "rx", "ry", "rz", "wx", "wy", "wz")
COMMAND = ("thrust", "torque_x", "torque_y", "torque_z")
ANGLES = ("yaw", "pitch", "roll")


def state_names(model: Model) -> tuple[str, ...]:
    return *BODY, *(name for effector in model.effectors for name in effector.states())


def input_names(model: Model) -> tuple[str, ...]:
    """The parts of a command, and then the effectors' own, of which the mixer's are the first."""
    return *COMMAND, *(name for effector in model.effectors for name in effector.limits())


def named_states(model: Model, motion: Motion) -> Numbers:
    """Those of the effectors' that have names. The others follow from them."""
    pairs = zip(model.effectors, motion.own, strict=True)
    return tuple(x for effector, own in pairs for x in own[: len(effector.states())])


def with_named_states(
    effectors: Sequence[Effector], own: Sequence[Numbers], states: Sequence[float]
) -> tuple[Numbers, ...]:
    given, counts = iter(states), (len(effector.states()) for effector in effectors)
    return tuple((*islice(given, n), *old[n:]) for n, old in zip(counts, own, strict=True))


def placed(model: Model, flight: Flight, state: State, states: Sequence[float]) -> Flight:
    """With this state of the body, and these named ones of the effectors."""
    own = with_named_states(model.effectors, flight.motion.own, states)
    flight = replace(flight, motion=Motion(state, own))
    flight = balance.settled(model, flight) if model.balance else flight
    return replace(flight, carried=model.integrator.carried(flight.motion))


def _displaced(model: Model, flight: Flight, by: Numbers) -> Flight:
    """Exact in its value and its slope where `by` is zero, which is all that is asked of it."""
    state, (p, v, r, w) = flight.motion.state, (Vec3(*by[at : at + 3]) for at in range(0, 12, 3))
    moved = state + State(p, v, derivative(state.attitude, r), w)
    own = map(operator.add, named_states(model, flight.motion), by[12:])
    return placed(model, flight, moved, tuple(own))


def _local(model: Model, motion: Motion, turn: Vec3) -> Numbers:
    state = motion.state
    body = leaves((state.position, state.velocity, turn, state.angular_velocity))
    return *body, *named_states(model, motion)


def _coordinates(model: Model, motion: Motion) -> Numbers:
    q = motion.state.attitude
    return _local(model, motion, rate_of(frozen(q), q))  # 2 (q₀* ⊗ q)ᵛ


def driven(model: Model, order: Command | Numbers, others: Numbers) -> Model:
    """With these in place of all that its control would give."""
    return replace(model, pilot=replace(model.pilot, order=order, imposed=others, outside=Every(1)))


def held_at(model: Model, inputs: Numbers) -> Model:
    """With a value for each of `input_names`. Rotors take their speeds, and not the command."""
    mixed = len(model.pilot.mixer.shares) if model.pilot.mixer else 0
    return driven(model, inputs[4 : 4 + mixed] or rebuild(IDLE, inputs), inputs[4 + mixed :])


def _nudged(model: Model, inputs: Numbers, by: Numbers) -> Model:
    """A change of the command reaches rotors through the mixer."""
    moved = [*map(operator.add, inputs, by)]
    if mixer := model.pilot.mixer:
        for at, speed in enumerate(mixer.actuate(rebuild(IDLE, moved)).inputs, 4):
            moved[at] += speed - frozen(speed)
    return held_at(model, tuple(moved))


def observed(model: Model, flight: Flight) -> dict[str, float]:
    """All that can be an output, besides the states."""
    if model.supply:  # Its power is that of this flight, but it does not slow the rotors.
        renewed = model.supply.update(model, flight).battery
        flight = replace(flight, battery=replace(renewed, top_speed=flight.top_speed))
    angles = as_euler(ZYX, True, flight.motion.state.attitude)
    found = {k: x for o in metrics.measurable(model, flight, 0.0) for k, x in o.columns.items()}
    return dict(zip(ANGLES, angles, strict=True)) | found


def law(model: Model, flight: Flight, wanted: Wanted) -> tuple[Numbers, Numbers]:
    """What the controller asks of each of `input_names`, and its next memory."""
    pilot = replace(model.pilot, order=None, imposed=None)
    after = pilot.commanded(model, flight, wanted)
    return tuple(leaves(pilot.issued(after))), tuple(leaves(after.memory))


def linearized(
    model: Model,
    flight: Flight,
    inputs: Numbers,
    outputs: tuple[str, ...],
    wanted: Wanted | None,
    column: float,
) -> Any:
    """The states' rates and some outputs, and a column of their Jacobian in states and inputs.

    If a controller is told what is `wanted`, the `law` follows the outputs, and its memory is a
    last set of columns. The attitude error is against a motion that turns as this one does.
    """

    def rates(by: tuple[Numbers, Numbers, Numbers]) -> Any:
        nudged = _nudged(model, inputs, by[1])
        there = _displaced(nudged, flight, by[0])
        slope = dynamics.slope(nudged, there)
        q, turning = there.motion.state.attitude, slope.state.attitude
        found = _local(model, slope, rate_of(frozen(q), turning) - rate_of(q, frozen(turning)))
        seen = observed(nudged, there) if outputs else {}
        found += tuple(seen[name] for name in outputs)
        if wanted is None:
            return found
        memory = rebuild(flight.memory, map(operator.add, leaves(flight.memory), by[2]))
        return found, law(nudged, replace(there, memory=memory), wanted)

    sizes = state_names(model), inputs, leaves(flight.memory) if wanted else ()
    zeros: Any = tuple((0.0,) * len(each) for each in sizes)
    return jacobian(rates, zeros, column)


def stepped(model: Model, flight: Flight, steps: float | None, column: float | None = None) -> Any:
    """The Jacobian of the state after so many steps, or one, in the state, order and inputs."""
    pilot, count = model.pilot, len(state_names(model))
    assert pilot.order is not None
    given = pilot.order, pilot.other_inputs(flight)

    def after(point: Any) -> Numbers:
        moved = driven(model, *point[1])
        there = _displaced(moved, flight, point[0])
        if steps is None:
            return _coordinates(model, step(moved, there, 0.0).motion)
        _, there = repeat(
            lambda each: each[0] < steps,
            lambda each: (each[0] + 1, step(moved, each[1], 0.0)),
            (0, there),
        )
        return _coordinates(model, there.motion)

    return jacobian(after, ((0.0,) * count, given), column)[1]
