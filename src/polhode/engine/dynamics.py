"""The derivative of a run's motion, with all that acts on it."""

import functools
import math
from dataclasses import replace
from itertools import islice

from polhode.algebra.elementary import floor, greatest, least
from polhode.algebra.interpolation import Polyline
from polhode.algebra.vector import ZERO, Vec3
from polhode.engine.model import Flight, Model
from polhode.engine.motion import Motion
from polhode.jit import select, value
from polhode.physics.battery import Conditions
from polhode.physics.body import motion
from polhode.physics.effector import Command, Instant, Numbers, Own
from polhode.physics.mass import Share, combined
from polhode.physics.obstacles import Nearness


@value
class Held:
    """What stays the same while a step is taken."""

    command: Command
    inputs: tuple[Numbers, ...]  # Of each effector.
    gust: Vec3 | None
    event_times: Numbers
    nearness: Nearness | None = None
    battery: Conditions | None = None


def held(model: Model, flight: Flight) -> Held:
    arrived = model.pilot.arrived(flight)
    inputs = iter(arrived.inputs)
    middle = (flight.steps + 0.5) * model.step  # So that a jump comes at the nearest step.
    each = [e.held(tuple(islice(inputs, len(e.limits()))), middle) for e in model.effectors]
    if flight.battery:  # The rotors are the first.
        each[0] = tuple(least(speed, flight.battery.top_speed) for speed in each[0])
    return Held(
        arrived.command,
        tuple(each),
        model.gusts.velocity(flight.gusts) if model.gusts else None,
        tuple([past.time for past in flight.occurred]),
        flight.nearness,
        flight.battery,
    )


def lately_held(model: Model, flight: Flight) -> Held:
    """In the step that has ended, for a task that comes before the controller."""
    return held(model, replace(flight, steps=select(flight.steps > 0, flight.steps - 1, 0)))


def horizon(model: Model, flight: Flight) -> float:
    """The time until which all that is held is sure to stay."""
    steps: list[float] = [
        task.changes.next_after(flight.steps) for task in model.tasks if task.changes
    ]
    for time in (time for effector in model.effectors for time in effector.jump_times()):
        near = floor(time / model.step - 0.5)
        steps.append(
            select(near + 2.0 > flight.steps, greatest(near, flight.steps + 1.0), math.inf)
        )
    return functools.reduce(least, steps, math.inf) * model.step


def corner_after(model: Model, t: float) -> float:
    corners = (each.corner_after(t) for each in model.effectors)
    return functools.reduce(least, (each for each in corners if each is not None), math.inf)


def wind(model: Model, gust: Vec3 | None, position: Vec3) -> Vec3:
    if (local := model.wind) is None:
        return ZERO
    if isinstance(local, Polyline):
        local = local.at(model.world.altitude(position))
    return model.world.from_local(position, local if gust is None else local + gust)


def unloaded(model: Model, held: Held, t: float, at: Motion) -> tuple[Instant, list[Share]]:
    """An instant with the body alone, and the shares of mass that its effectors add."""
    state, air = at.state, at.state.velocity
    if model.wind:
        air -= wind(model, held.gust, state.position)
    parts = list(zip(model.effectors, map(Own, at.own, held.inputs), strict=True))
    times = {event.name: time for event, time in zip(model.events, held.event_times, strict=True)}
    now = Instant(
        t, state, air, model.body, model.world, model.atmosphere, held.command, parts, times
    )
    now.nearness, now.battery = held.nearness, held.battery
    return now, [share for effector, own in parts if (share := effector.share(now, own))]


def instant(model: Model, held: Held, t: float, at: Motion) -> Instant:
    now, shares = unloaded(model, held, t, at)
    if shares:
        now.body = combined(model.body, shares)
    return now


def derivative(model: Model, held: Held, t: float, at: Motion) -> Motion:
    load, rates = (now := instant(model, held, t, at)).acted()
    return Motion(motion(now.body, model.world, at.state, load), rates)


def clock(model: Model, flight: Flight, extra_time: float | None = None) -> float:
    """The time of the present state. An event may have stopped the run within its last step."""
    t = flight.steps * model.step
    t = t if extra_time is None else t + extra_time
    for event, past in zip(model.events, flight.occurred, strict=True):
        t = select((event.stops > 0.0) & (past.time == past.time), past.time, t)
    return t


def present(model: Model, flight: Flight, extra_time: float | None = None) -> Instant:
    return instant(model, held(model, flight), clock(model, flight, extra_time), flight.motion)


def slope(model: Model, flight: Flight) -> Motion:
    """The derivative at the start of the next step."""
    return derivative(model, held(model, flight), flight.steps * model.step, flight.motion)


def excesses(model: Model, flight: Flight) -> Numbers:
    """At the start of the next step, whose first stage has worked out all that they need."""
    now = instant(model, held(model, flight), flight.steps * model.step, flight.motion)
    return tuple(x for effector in model.effectors for x in effector.excesses(now))
