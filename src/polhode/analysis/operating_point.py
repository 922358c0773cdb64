"""Chooses the runs, and the state and the inputs, that a linear model is taken at."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polhode.algebra.state import State
from polhode.analysis.plants import plant_of
from polhode.analysis.trim import Trim, request_of_start, trim_of
from polhode.engine.linear import COMMAND
from polhode.errors import InputError, warn
from polhode.groups.so3 import SO3
from polhode.jit import leaves, rebuild
from polhode.jit.elementwise import Array
from polhode.physics.effector import IDLE
from polhode.scenario.source import ScenarioLike, ScenarioSource
from polhode.simulation.trimming.plant import Plant, Point
from polhode.simulation.trimming.request import Request

STEADY = 0.02  # In m/s², rad/s² and rad/s.
STRAIGHT = 1e-3  # In rad/s. A slower turn, as with the wings held level, counts as none.
_LEVEL_ENOUGH = 0.35  # In radians. A start is seldom given the tilt that a wind asks for.


def plant_for(
    at: Any,
    scenario: ScenarioLike | ScenarioSource,
    runs: Any,
    seed: Any,
    overrides: Any,
    controlled: bool = False,
) -> Plant:
    """A trim brings its time, and any runs that it was of."""
    time = at.time if isinstance(at, Trim) else 0.0
    if isinstance(at, Trim) and at.runs is not None:
        if runs not in (None, at.runs) or seed not in (None, at.seed):
            raise InputError(
                f"at is a trim of {at.runs:,} runs with the seed {at.seed}. "
                "Leave out runs and seed."
            )
        runs, seed = at.runs, at.seed
    seed = 0 if seed is None else seed
    return plant_of(scenario, runs, seed, overrides, time, controlled=controlled)


def trim_of_start(plant: Plant) -> Trim:
    if plant.trim:
        return trim_of(plant, request_of_start(plant))
    start = plant.at_the_start()
    try:
        found = trim_of(plant, Request(start.state[:, 3:6]))
    except InputError as error:
        remedy = "That is at the start's velocity. For another flight, pass ph.trim(...) as `at`."
        raise InputError(f"The start is not trimmed, and cannot be.\n{error}\n{remedy}") from None
    if cause := _untrimmed(plant, start, at_a_trim(plant, found)):
        message = (
            f"the start is not trimmed: {cause}. The trim at its velocity is used in its place. "
            "To choose the point, pass a result of ph.trim as `at`."
        )
        warn(plant.checks.worded("initial", True, message))
    return found


def _untrimmed(plant: Plant, start: Point, steady: Point) -> str:
    """Dispersed starts are meant to be off, so it is the typical one that is judged."""
    turning = np.median(np.linalg.norm(start.state[:, 10:] - steady.state[:, 10:], axis=-1))
    if turning > (STEADY if plant.bodies == 1 else 1.0):
        return f"it turns at {turning:.3g} rad/s"
    ours, theirs = (SO3.from_wxyz(each.state[:, 6:10]) for each in (start, steady))
    if (apart := np.median(ours.angle_to(theirs))) > _LEVEL_ENOUGH:
        return f"it is {apart:.3g} rad from the attitude of steady flight"
    if plant.model.pilot.order is None:
        return ""
    rates = plant.linearized(steady._replace(inputs=start.inputs))[0]
    left = np.median(np.abs(rates[:, [3, 4, 5, 9, 10, 11]]).max(axis=1))
    return f"its commands leave an acceleration of {left:.3g}" * bool(left > 1.0)


def at_a_trim(plant: Plant, at: Trim) -> Point:
    if (*at.inputs, *at.effector_states) != (*plant.own_inputs, *plant.states[12:]):
        message = "the trim has other inputs or states than this vehicle.\nTrim this scenario."
        raise InputError(plant.checks.worded("at", True, message))
    inputs = dict(zip(COMMAND, at.command.T, strict=True)) | at.inputs
    parts = leaves(at.state), at.effector_states.values(), map(inputs.get, plant.inputs)
    return Point(*(plant.table(tuple(each)) for each in parts))


def at_a_state(plant: Plant, at: Any, inputs: Mapping[str, Array]) -> Point:
    """Rotors that lag are at the speeds that they are asked for."""
    numbers = np.stack(np.broadcast_arrays(*leaves(at)), -1) if isinstance(at, State) else at
    state = plant.by_run(numbers, "at", 13).copy()
    state[:, 6:10] = SO3.from_wxyz(state[:, 6:10]).as_wxyz()
    point = with_inputs(plant, plant.at_the_start()._replace(state=state), inputs)
    if plant.lags:
        point.states[:, : len(plant.hover_speeds)] = point.inputs.clip(*plant.limits)[
            :, plant.rotors
        ]
    return point


def with_inputs(plant: Plant, point: Point, given: Mapping[str, Array]) -> Point:
    """The command and the rotors' speeds are made to agree with whichever was given."""
    for name, values in given.items():
        point.inputs[:, plant.inputs.index(name)] = values
    if plant.model.pilot.mixer and given:
        order: Any = tuple(point.inputs[:, plant.rotors].T)
        order = order if given.keys().isdisjoint(COMMAND) else rebuild(IDLE, point.inputs.T)
        point.inputs[:, : plant.rotors.stop] = plant.mapped(_mixed, plant.rotors.stop, order)
    return point


def _mixed(model: Any, start: Any, order: Any) -> Any:
    found = model.pilot.mixer.actuate(order)
    return found.command, found.inputs
