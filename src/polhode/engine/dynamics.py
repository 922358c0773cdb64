"""The derivative of a run's motion, with all that acts on it."""

import functools
import math
from typing import Any

from polhode.algebra.elementary import floor, greatest, least
from polhode.algebra.interpolation import Polyline
from polhode.algebra.vector import Vec3
from polhode.control.mixer import Actuation
from polhode.engine.model import Flight, Model, Pilot
from polhode.engine.motion import Motion
from polhode.engine.user import Instant
from polhode.jit import select, value
from polhode.physics.body import motion
from polhode.physics.rotors import Command, Speeds
from polhode.physics.vehicles import Multirotor
from polhode.physics.world import rate_against_world


@value
class Inputs:
    """What is held while a step is taken."""

    command: Command
    aims: Speeds
    gust: Vec3 | None


def actuated(pilot: Pilot, order: Command | Speeds | Actuation) -> Actuation:
    if pilot.mixer:
        return pilot.mixer.actuate(order)
    assert isinstance(order, Command)
    return Actuation(order, (), 0.0)


def actuation(model: Model, flight: Flight) -> Actuation:
    pilot = model.pilot
    held: Actuation = flight.actuation if pilot.order is None else actuated(pilot, pilot.order)
    return held


def inputs(model: Model, flight: Flight) -> Inputs:
    held, vehicle = actuation(model, flight), model.vehicle
    middle = (flight.steps + 0.5) * model.step  # So that a rotor fails at the nearest step.
    aims = vehicle.rotors.aims(held.speeds, middle) if isinstance(vehicle, Multirotor) else ()
    return Inputs(held.command, aims, model.gusts and model.gusts[1].velocity(flight.gusts))


def horizon(model: Model, flight: Flight) -> float:
    """The time until which the inputs are sure to hold."""
    parts = (model.pilot.changes, model.gusts and model.gusts[0])
    steps = [every.next_after(flight.steps) for every in parts if every]
    for rotor in model.vehicle.rotors.each if isinstance(model.vehicle, Multirotor) else ():
        if rotor.fails_at is not None:
            near = floor(rotor.fails_at / model.step - 0.5)
            steps.append(
                select(near + 2.0 > flight.steps, greatest(near, flight.steps + 1.0), math.inf)
            )
    return functools.reduce(least, steps, math.inf) * model.step


def wind(model: Model, held: Inputs, position: Vec3) -> Vec3:
    local: Any = model.wind
    if isinstance(local, Polyline):
        local = local.at(model.world.altitude(position))
    return model.world.from_local(position, local if held.gust is None else local + held.gust)


def rotor_speeds(held: Inputs, now: Motion) -> Speeds:
    return now.rotors or held.aims


def derivative(model: Model, held: Inputs, t: float, now: Motion) -> Motion:
    vehicle, state, speeds = model.vehicle, now.state, rotor_speeds(held, now)
    air = state.velocity
    if model.wind:
        air -= wind(model, held, state.position)
    load, own = vehicle.load(state, air, held.command, speeds), ()
    if model.aerodynamics:
        altitude, rate = (
            model.world.altitude(state.position),
            rate_against_world(model.world, state),
        )
        load = model.aerodynamics.added_to(load, vehicle.body, altitude, air, rate)
    if model.forces:
        instant = Instant(t, state, air, held.command, speeds, vehicle.body, model.world.gravity)
        load, own = model.forces.added_to(load, instant, now.own)
    spin_up = (
        vehicle.rotors.accelerations(speeds, held.aims) if isinstance(vehicle, Multirotor) else ()
    )
    return Motion(motion(vehicle.body, model.world, state, air, load), spin_up, own)


def slope(model: Model, flight: Flight) -> Motion:
    """The derivative at the start of the next step."""
    return derivative(model, inputs(model, flight), flight.steps * model.step, flight.motion)
