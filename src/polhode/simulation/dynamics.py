"""The derivative of a run's motion, with all that acts on it."""

from polhode.algebra.vector import Vec3
from polhode.control.mixer import Actuation
from polhode.jit import value
from polhode.physics.body import motion
from polhode.physics.rotors import Command, Speeds
from polhode.physics.vehicles import Multirotor
from polhode.simulation.model import Flight, Model, Motion, Pilot
from polhode.simulation.user_kernels import Instant


@value
class Inputs:
    """What is held while a step is taken."""

    command: Command
    aims: Speeds
    wind: Vec3 | None


def actuated(pilot: Pilot, order: Command | Speeds) -> Actuation:
    if pilot.mixer:
        return pilot.mixer.actuate(order)
    assert isinstance(order, Command)
    return Actuation(order, (), 0.0)


def actuation(model: Model, flight: Flight) -> Actuation:
    pilot = model.pilot
    held: Actuation = flight.actuation if pilot.order is None else actuated(pilot, pilot.order)
    return held


def inputs(model: Model, flight: Flight) -> Inputs:
    held, vehicle, wind = actuation(model, flight), model.vehicle, model.wind
    if model.gusts and wind:
        wind += model.gusts[1].velocity(flight.gusts)
    middle = (flight.steps + 0.5) * model.step  # So that a rotor fails at the nearest step.
    aims = vehicle.rotors.aims(held.speeds, middle) if isinstance(vehicle, Multirotor) else ()
    return Inputs(held.command, aims, wind)


def rotor_speeds(held: Inputs, now: Motion) -> Speeds:
    return now.rotors or held.aims


def derivative(model: Model, held: Inputs, t: float, now: Motion) -> Motion:
    vehicle, state, speeds = model.vehicle, now.state, rotor_speeds(held, now)
    air = state.velocity if held.wind is None else state.velocity - held.wind
    load, own = vehicle.load(state, air, held.command, speeds), ()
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
