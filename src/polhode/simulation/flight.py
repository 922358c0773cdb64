"""The kernels of a flight: what happens to one vehicle in one step.

A step moves the vehicle, and then lets each part that is due see where it now is. So a command is
always that of the present state, and `begin` gives the first.
"""

import functools
import math
from dataclasses import replace

from polhode.algebra.blocks import total
from polhode.algebra.vector import dot
from polhode.control.mission import wanted_at
from polhode.control.tracking import Situation
from polhode.jit import branches, leaves, select
from polhode.physics.ground import CRASHED, RESTING
from polhode.physics.wind import Lags
from polhode.simulation import dynamics
from polhode.simulation.model import GUSTS, IMU_WALK, Flight, Model, Motion, Score


def _is_finite(motion: Motion) -> bool:
    # Renormalising spreads a NaN in one component of the attitude to all four.
    state = motion.state
    vectors = leaves(state.position + state.velocity + state.angular_velocity)
    return abs(total([*vectors, state.attitude.w, *motion.own])) < math.inf


def moved(model: Model, flight: Flight, dt: float) -> Flight:
    """After a step, or a part of one, with commands and gusts held."""
    derivative = functools.partial(dynamics.derivative, model, dynamics.inputs(model, flight))
    motion = model.integrator(derivative, flight.steps * model.step, flight.motion, dt)
    state, contact = motion.state.renormalized(), None
    if model.ground:
        state, contact = model.ground.meet(flight.motion.state, state)
    return replace(flight, motion=motion.with_state(state), contact=contact)


@branches
def _piloted(model: Model, flight: Flight) -> Flight:
    pilot, state, t = model.pilot, flight.motion.state, flight.steps * model.step
    if pilot.mission is None or not pilot.every.is_due(flight.steps):
        return flight
    if pilot.timetable is None:
        wanted = wanted_at(pilot.mission, t)
    else:
        wanted = pilot.timetable[pilot.every.count(flight.steps)]
    error, score = wanted.position - state.position, flight.score
    flight = replace(
        flight, score=Score(score.updates + 1.0, score.squared_error + dot(error, error))
    )
    if pilot.order is not None or pilot.controller is None:
        return flight
    now = Situation(
        t,
        pilot.every.steps * model.step,
        state,
        wanted,
        dynamics.rotor_speeds(dynamics.inputs(model, flight), flight.motion),
        flight.motion.own,
        resting=flight.contact == RESTING,
        saturated=flight.actuation.saturated > 0.0,
    )
    order, memory = pilot.controller.update(now, flight.memory)
    return replace(flight, actuation=dynamics.actuated(pilot, order), memory=memory)


@branches
def _gusted(model: Model, flight: Flight) -> Flight:
    if not (model.gusts and model.noise and model.gusts[0].is_due(flight.steps)):
        return flight
    normals = model.noise.vectors(GUSTS, model.gusts[0].count(flight.steps), 2)
    return replace(flight, gusts=model.gusts[1].advanced(flight.gusts, *normals))


@branches
def _drifted(model: Model, flight: Flight) -> Flight:
    triads = model.imu[1].triads if model.imu else ()
    walks = any(triad.walk for triad in triads)
    if not (walks and model.imu and model.noise and model.imu[0].is_due(flight.steps)):
        return flight
    each = zip(
        triads, flight.biases, model.noise.vectors(IMU_WALK, flight.steps, len(triads)), strict=True
    )
    return replace(flight, biases=tuple(triad.walked(bias, normal) for triad, bias, normal in each))


def begin(model: Model, flight: Flight, _: float) -> Flight:
    if model.gusts and model.noise:
        flight = replace(flight, gusts=Lags.settled(*model.noise.vectors(GUSTS, 0.0, 2)))
    return _piloted(model, flight)


@branches
def step(model: Model, flight: Flight, _: float) -> Flight:
    if flight.contact == CRASHED:
        return flight
    flight = moved(model, flight, model.step)
    flight = replace(flight, steps=flight.steps + select(_is_finite(flight.motion), 1.0, 0.0))
    return _piloted(model, _drifted(model, _gusted(model, flight)))
