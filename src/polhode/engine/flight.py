"""The kernels of a flight: what happens to one vehicle in one step.

A step moves the vehicle, and then lets each part that is due see where it now is. So a command is
always that of the present state, and `begin` gives the first.
"""

import functools
import math
from dataclasses import replace
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.elementary import greatest
from polhode.algebra.state import State
from polhode.algebra.vector import dot
from polhode.control.mission import wanted_at
from polhode.control.tracking import Situation
from polhode.engine import dynamics, events, sensors
from polhode.engine.model import GUSTS, IMU_WALK, Flight, Model, Peaks, Score
from polhode.engine.monitor import is_jolted, monitored, poisoned
from polhode.engine.motion import Motion
from polhode.engine.user import UserController
from polhode.jit import branches, leaves, select
from polhode.physics.ground import CRASHED, FLYING, RESTING, STOPPED
from polhode.physics.wind import Lags


def _is_finite(model: Model, flight: Flight) -> bool:
    # Renormalising spreads a NaN in one component of the attitude to all four.
    state, own = flight.motion.state, flight.motion.own
    own += flight.memory if isinstance(model.pilot.controller, UserController) else ()
    vectors = leaves(state.position + state.velocity + state.angular_velocity)
    return abs(total([*vectors, state.attitude.w, *own])) < math.inf


def moved(model: Model, flight: Flight, dt: float) -> Flight:
    """After a step, or a part of one, with commands and gusts held."""
    t, before, integrator = flight.steps * model.step, flight.motion, model.integrator
    derivative = functools.partial(dynamics.derivative, model, dynamics.inputs(model, flight))
    horizon, taken = dynamics.horizon(model, flight), list[Motion]()

    def noted(t: float, now: Motion) -> Motion:
        taken.append(slope := derivative(t, now))
        return slope

    def advance(part: float) -> tuple[Motion, Any]:
        return integrator.advance(noted, t, before, part, flight.carried, horizon)

    (motion, carried), monitor = advance(dt), flight.monitor
    slopes = taken[: 4 if integrator.TAKES_RK4_SLOPES else 1]
    if monitor:
        clock = flight.steps, dt, float(integrator.MONITOR_EVERY)
        monitor, motion = monitored(
            monitor, clock, (before, motion), slopes, derivative, flight.status != RESTING
        )
    elif model.alarms:
        jolted = is_jolted(model.alarms, slopes) & (flight.status != RESTING)
        motion = poisoned(motion, select(jolted, math.nan, 1.0))
    after = replace(flight, motion=motion, carried=carried, monitor=monitor)
    if model.pad:
        after = _met(model, after, *model.pad.meet(model.world, before.state, motion.state))
    if model.events:
        found = events.watch(
            model.events,
            model.world,
            flight.occurred,
            lambda part: advance(part)[0],
            (t, dt),
            (before, after.motion),
            flight.status == FLYING,
            model.ground.height if model.ground else None,
        )
        status = select(found.stopped > 0.0, STOPPED, after.status)
        after = replace(after, motion=found.motion, occurred=found.occurred, status=status)
    return _grounded(model, before, after)


@branches
def _grounded(model: Model, before: Motion, flight: Flight) -> Flight:
    if model.ground is None or (model.pad and flight.status == RESTING):
        return flight
    state, status = model.ground.meet(before.state, flight.motion.state)
    if model.events and flight.status == STOPPED:  # An impact on the ground may be a crash too.
        return replace(flight, status=select(status == CRASHED, CRASHED, STOPPED))
    return _met(model, flight, state, status)


def _met(model: Model, flight: Flight, state: State, status: float) -> Flight:
    motion = flight.motion.with_state(state)
    carried = select(status == FLYING, flight.carried, model.integrator.carried(motion))
    return replace(flight, motion=motion, status=status, carried=carried)


@branches
def _piloted(model: Model, flight: Flight) -> Flight:
    pilot, state, t = model.pilot, flight.motion.state, flight.steps * model.step
    if pilot.mission is None or not pilot.every.is_due(flight.steps):
        return flight
    if pilot.timetable is None:
        wanted = wanted_at(pilot.mission, t)
    else:
        wanted = pilot.timetable[pilot.every.count(flight.steps)]
    squared, past = dot(error := wanted.position - state.position, error), flight.score
    score = Score(past.updates + 1.0, past.squared_error + squared, greatest(past.worst, squared))
    flight = replace(flight, score=score)
    if pilot.order is not None or pilot.controller is None:
        return flight
    now = Situation(
        t,
        pilot.every.steps * model.step,
        state,
        wanted,
        dynamics.rotor_speeds(dynamics.inputs(model, flight), flight.motion),
        flight.motion.own,
        resting=flight.status == RESTING,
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


@branches
def _sampled(model: Model, flight: Flight) -> Flight:
    if not (flight.reading and model.imu and model.imu[0].is_due(flight.steps)):
        return flight
    return replace(flight, reading=sensors.imu(model, flight, 0.0))


def begin(model: Model, flight: Flight, _: float) -> Flight:
    if model.gusts and model.noise:
        flight = replace(flight, gusts=Lags.settled(*model.noise.vectors(GUSTS, 0.0, 2)))
    return _sampled(model, _piloted(model, flight))


@branches
def step(model: Model, flight: Flight, _: float) -> Flight:
    if flight.has_ended:
        return flight
    earlier, flight = flight.motion.state, moved(model, flight, model.step)
    flight = replace(flight, steps=flight.steps + select(_is_finite(model, flight), 1.0, 0.0))
    if flight.peaks:
        reached = Peaks.at(model.world, flight.motion.state, earlier)
        flight = replace(flight, peaks=flight.peaks.raised(reached))
    return _sampled(model, _piloted(model, _drifted(model, _gusted(model, flight))))
