"""The kernels of a flight: what happens to one vehicle in one step.

A step moves the vehicle, and then runs each task that is due. So a command is always that of the
present state, and `begin` gives the first.
"""

import functools
import math
from dataclasses import replace
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.state import State
from polhode.engine import balance, dynamics, events
from polhode.engine.model import Flight, Jolt, Model, Peaks, Stage, Task
from polhode.engine.monitor import is_jolted, monitored, poisoned
from polhode.engine.motion import Motion
from polhode.jit import branches, exact, leaves, rarely, repeat, select, summed
from polhode.physics.ground import CRASHED, FLYING, RESTING, STOPPED


def _is_finite(model: Model, flight: Flight) -> bool:
    # Renormalising spreads a NaN in one component of the attitude to all four.
    state, own, controller = (
        flight.motion.state,
        model.watched(flight.motion),
        model.pilot.controller,
    )
    own += controller.watched(flight.memory) if controller else ()
    own += model.estimator.watched(flight) if model.estimator else ()
    vectors = leaves(state.position + state.velocity + state.angular_velocity)
    return abs(total([*vectors, state.attitude.w, *own])) < math.inf


@branches
def moved(model: Model, flight: Flight, dt: float) -> Flight:
    """After a step, or a part of one, with commands and gusts held."""
    if model.integrator.GLIDES and not (model.pad or model.ground or model.alarms):
        is_eventful, glided = _glided(model, flight, dt)
        if not rarely(is_eventful):
            return glided
    flight, done = _leg(model, flight, flight.steps * model.step, dt)
    return flight if done is None else _finished(model, flight, done, dt)


def _glided(model: Model, flight: Flight, dt: float) -> tuple[bool, Flight]:
    """The short way through a step that the integrator has passed, and whether it will not do."""
    t, held = flight.steps * model.step, dynamics.held(model, flight)
    is_known, motion = model.integrator.foreseen(
        t + dt, flight.carried, dynamics.horizon(model, flight)
    )
    now = dynamics.instant(model, held, t + dt, motion := summed(motion))
    is_quiet, measures = events.quiet(model.events, flight.occurred, flight.measures, now)
    return select(is_known & is_quiet, False, True), replace(
        flight, motion=motion, measures=measures
    )


@branches
def _finished(model: Model, flight: Flight, done: float, dt: float) -> Flight:
    """The rest of a step in which an event has set a flag."""

    def is_short(so_far: tuple[Flight, float]) -> bool:
        return (so_far[1] < dt) & (so_far[0].status < CRASHED)

    def onward(so_far: tuple[Flight, float]) -> tuple[Flight, float]:
        flight, done = so_far
        flight = balance.rebalanced(model, flight, done) if model.balance else flight
        flight, more = _leg(model, flight, flight.steps * model.step + done, dt - done)
        assert more is not None
        return flight, done + more

    if not rarely(is_short((flight, done))):
        return flight
    whole = repeat(is_short, onward, (replace(flight, monitor=None), done))[0]
    return replace(whole, monitor=flight.monitor)


def _leg(model: Model, flight: Flight, t: float, dt: float) -> tuple[Flight, float | None]:
    """Up to the first event that sets a flag, with the time to that or else infinity."""
    before, held = flight.motion, dynamics.held(model, flight)
    integrator = model.integrator.minding(functools.partial(dynamics.corner_after, model))
    derivative = functools.partial(dynamics.derivative, model, held)
    horizon, taken = dynamics.horizon(model, flight), list[Motion]()

    def noted(t: float, now: Motion) -> Motion:
        taken.append(slope := derivative(t, now))
        return slope

    def advance(part: float) -> tuple[Motion, Any]:
        motion, carried = integrator.advance(noted, t, before, part, exact(flight.carried), horizon)
        return summed(motion), carried

    (motion, carried), monitor = advance(dt), flight.monitor
    slopes, is_free = taken[: 4 if integrator.TAKES_RK4_SLOPES else 1], flight.status != RESTING
    if monitor:
        clock = flight.steps, dt, float(integrator.MONITOR_EVERY)
        monitor, motion = monitored(
            monitor, clock, (before, motion), slopes, derivative, model.channels, is_free
        )
    elif model.alarms:
        jolted = is_jolted(model.alarms, map(model.channels, slopes)) & is_free
        motion = poisoned(motion, select(jolted, math.nan, 1.0))
    after, done = replace(flight, motion=motion, carried=carried, monitor=monitor), None
    if model.pad:
        after = _met(model, after, *model.pad.meet(model.world, before.state, motion.state))
    if model.events:
        watch = events.Watch(
            model.events,
            model.flags,
            lambda part: _borne(model, flight, advance(part)[0]),
            lambda part, motion: dynamics.instant(model, held, t + part, motion),
            flight.status == FLYING,
            model.ground.height if model.ground else None,
            model.ground is not None
            and model.ground.meet(before.state, motion.state)[1] == CRASHED,
        )
        ends = before, _borne(model, flight, after.motion)
        found = events.search(watch, flight.occurred, flight.measures, (t, dt), ends)
        status = select(found.stopped > 0.0, STOPPED, after.status)
        for event, past in zip(model.events, found.occurred, strict=True):
            if event.IS_A_CRASH:
                status = select((event.stops > 0.0) & (past.time == past.time), CRASHED, status)
        after = replace(after, motion=found.motion, status=status)
        after = replace(after, occurred=found.occurred, measures=found.measures)
        if (done := found.flagged) is not None:
            afresh = integrator.restarted(found.motion, carried)
            after = replace(after, carried=select(done < math.inf, afresh, after.carried))
    return _grounded(model, before, after), done


def _borne(model: Model, flight: Flight, motion: Motion) -> Motion:
    """As events that are watched at rest see it: a resting body does not sink within a step."""
    if not any(event.IS_GENERAL for event in model.events):
        return motion
    before, state = flight.motion.state, motion.state
    if model.pad:
        state = model.pad.meet(model.world, before, state)[0]
    if model.ground:
        state = model.ground.meet(before, state)[0]
    return motion.with_state(select(flight.status == RESTING, state, motion.state))


@branches
def _grounded(model: Model, before: Motion, flight: Flight) -> Flight:
    if model.ground is None or (model.pad and flight.status == RESTING):
        return flight
    state, status = model.ground.meet(before.state, flight.motion.state)
    if model.events and flight.status >= CRASHED:  # An impact on the ground may be a crash too.
        return replace(flight, status=select(status == CRASHED, CRASHED, flight.status))
    return _met(model, flight, state, status)


def _met(model: Model, flight: Flight, state: State, status: float) -> Flight:
    motion = flight.motion.with_state(state)
    carried = select(status == FLYING, flight.carried, model.integrator.carried(motion))
    jolt = flight.jolt and _jolted(flight, state, status)
    return replace(flight, motion=motion, status=status, carried=carried, jolt=jolt)


@branches
def _jolted(flight: Flight, met: State, status: float) -> Jolt:
    past: Jolt = flight.jolt
    if not rarely((flight.status == FLYING) & (status == RESTING)):
        return past
    free = flight.motion.state
    turn = ROTATIONS.log_map(free.attitude.conjugate() @ met.attitude)
    return Jolt(past.velocity + (met.velocity - free.velocity), past.turn + turn)


def busy_tasks(model: Model, flight: Flight) -> list[Task]:
    return [task for task in model.tasks if not task.is_idle(flight)]


@branches
def _if_due(stage: Stage, model: Model, flight: Flight) -> Flight:
    is_due = stage.every is None or stage.every.is_due(flight.steps)
    if rarely(is_due) if stage.is_large else is_due:
        return stage.update(model, flight)
    return flight


@branches
def _begun(task: Task, model: Model, flight: Flight) -> Flight:
    return task.begin(model, flight)


def begin_sensing(model: Model, flight: Flight) -> Flight:
    """From a state that was set from outside."""
    for task in (task for task in model.sensing if not task.is_idle(flight)):
        flight = _begun(task, model, flight)
    return flight


def begin(model: Model, flight: Flight, _: float) -> Flight:
    flight = balance.settled(model, flight) if model.balance else flight
    for task in busy_tasks(model, flight):
        flight = _begun(task, model, flight)
    return flight


@branches
def step(model: Model, flight: Flight, _: float) -> Flight:
    if flight.has_ended:
        return flight
    earlier, flight = flight, moved(model, flight, model.step)
    if flight.excesses:
        pairs = zip(dynamics.excesses(model, earlier), flight.excesses, strict=True)
        flight = replace(flight, excesses=tuple(select(abs(x) > abs(y), x, y) for x, y in pairs))
    if flight.weighing:
        flight = balance.weighed(model, earlier, flight, _is_finite(model, flight))
    flight = replace(flight, steps=flight.steps + select(_is_finite(model, flight), 1, 0))
    if flight.peaks:
        reached = Peaks.at(model.world, flight.motion.state, earlier.motion.state)
        flight = replace(flight, peaks=flight.peaks.raised(reached))
    for stage in (stage for task in busy_tasks(model, flight) for stage in task.stages):
        flight = _if_due(stage, model, flight)
    return flight
