"""Puts a `Simulation`'s runs in states that its caller gives, and renews what follows from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.attitude.kinematics import renormalize
from polhode.engine import balance, sensors
from polhode.engine.flight import begin_sensing
from polhode.engine.model import Flight, Model
from polhode.jit import leaves
from polhode.jit.devices import on_host
from polhode.jit.elementwise import Array
from polhode.physics.ground import FLYING
from polhode.simulation.observer import Observer
from polhode.simulation.slots import Slots

_STATE, _WXYZ = slice(13), slice(6, 10)  # A run's row starts with its state.


def place(slots: Slots, given: Array, live: Any, revived: Mapping[int, int]) -> NDArray[np.bool_]:
    """From a row of 13 numbers for each run, on the host. It flags the runs that have moved.

    Only the `live` rows are taken. The runs that are `revived` had diverged, and each comes with
    the count of steps that its clock is to show.
    """
    model, rows, runs = slots.setup.model, given.copy(), [*revived]
    states = on_host(slots.states)
    changed = live & (rows[:, _WXYZ] != states[:, _WXYZ]).any(axis=1)
    rows[changed, _WXYZ] = renormalize(np.where(changed[:, None], rows[:, _WXYZ], 1.0))[changed]
    if runs:
        slots.restart(np.array(runs))  # Its rotors and its controller were NaN too.
        states = on_host(slots.states)
    flights = slots.flights_of(states)
    flights.steps[runs] = [*revived.values()]
    moved: NDArray[np.bool_] = live & (rows != states[:, _STATE]).any(axis=1)
    moved[runs] = True
    afresh = leaves((FLYING, model.integrator.carried(flights.motion)))
    status = np.empty(len(rows)) if flights.status is None else flights.status
    for column, new in zip(leaves((status, flights.carried)), afresh, strict=True):
        np.copyto(column, new, where=moved)
    for column in leaves(flights.measures):  # A move from outside is no event.
        column[moved] = np.nan
    for event, past, measure in zip(model.events, flights.occurred, flights.measures, strict=True):
        if event.IS_A_CRASH:  # But a move into an obstacle is, and one away lets it recur.
            measure[moved] = 1.0
            for column in leaves(past) if event.stops else ():
                column[moved] = np.nan
    states[live, _STATE] = rows[live]
    slots.states[:] = slots.placed(states)
    return moved


def renew(observer: Observer, model: Model, flights: Any, moved: Any, revived: list[int]) -> None:
    """The effectors' states, the readings and any first estimate of the runs that have moved."""
    if model.balance:
        observer.renew(flights.motion.own, _settled, moved)
    steps = on_host(flights.steps)
    if model.imu and model.imu.FOLLOWS_PILOT:
        observer.renew(flights.reading, sensors.imu, moved & model.imu.every.is_due(steps))
    begins = moved & (steps == 0)
    begins[revived] = True
    if any(not task.is_idle(flights) for task in model.sensing):
        observer.renew(_sensed(flights), _sensed_afresh, begins)


def _settled(model: Model, flight: Flight, _: float) -> Any:
    return balance.settled(model, flight).motion.own


def _sensed(flight: Flight) -> Any:
    return flight.reading, flight.fixes, flight.barometer, flight.estimate


def _sensed_afresh(model: Model, flight: Flight, _: float) -> Any:
    return _sensed(begin_sensing(model, flight))
