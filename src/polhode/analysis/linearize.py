"""The linear model of a vehicle about a trim, or about any state."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.state import State
from polhode.analysis.linear_model import LinearModel, held_for
from polhode.analysis.operating_point import (
    STEADY,
    STRAIGHT,
    at_a_state,
    at_a_trim,
    plant_for,
    trim_of_start,
    with_inputs,
)
from polhode.analysis.trim import Trim
from polhode.errors import InputError, warn
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.physics.aircraft.airframe import STILL
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike
from polhode.simulation.trimming import flight_axes
from polhode.simulation.trimming.plant import Plant


def linearize(
    scenario: ScenarioLike,
    at: Trim | State | ArrayLike | None = None,
    *,
    inputs: Sequence[str] | Mapping[str, ArrayLike] | None = None,
    outputs: Sequence[str] | None = None,
    sample_time: float | None = None,
    runs: int | None = None,
    seed: int | None = None,
    overrides: Overrides | None = None,
) -> LinearModel:
    """The exact Jacobians of the vehicle's equations of motion, without its controller.

    Args:
        scenario: As for `simulate`, and so are `seed` and `overrides`.
        at: A result of `trim`, a `State`, or the 13 numbers of `Simulation.state`. By default the
            vehicle is trimmed at the velocity that it starts with.
        inputs: The names of the inputs, by default those of a trim. `thrust` and `torque_x` to
            `torque_z` reach rotors through the mixer. A dict also gives their values. At a state
            those are otherwise what a constant `[control]` holds, or else a hover's.
        outputs: States, `roll`, `pitch`, `yaw`, air data or a log's columns. By default states.
        sample_time: Gives a discrete model, with the inputs held for so many seconds.
        runs: Gives each of so many dispersed runs its own. By default it is the nominal vehicle's,
            unless `at` is a trim of runs, which brings those and their seed.

    >>> model = ph.linearize("hover")
    >>> model.inputs
    ('thrust', 'torque_x', 'torque_y', 'torque_z')
    >>> model.A[model.states.index("vx"), model.states.index("ry")].round(9)
    np.float64(9.81)
    """
    if sample_time is not None and not (
        isinstance(sample_time, Real) and 0 < sample_time < math.inf
    ):
        raise InputError(
            f"sample_time must be seconds above zero, or None, not {sample_time!r:.40}."
        )
    plant = plant_for(at, scenario, runs, seed, overrides)
    at = trim_of_start(plant) if at is None else at
    given = plant.values(inputs, plant.inputs, "inputs") if isinstance(inputs, Mapping) else {}
    if isinstance(at, Trim):
        point = with_inputs(plant, at_a_trim(plant, at), given)
    else:
        point = at_a_state(plant, at, given)
    chosen = plant.own_inputs if inputs is None else plant.named(inputs, plant.inputs, "inputs")
    known = (*plant.states, *plant.outputs)
    seen = plant.states if outputs is None else plant.named(outputs, known, "outputs")
    flown = flight_axes.VARIABLES if plant.airframe else ()
    others = tuple(dict.fromkeys((*flown, *(name for name in seen if name not in plant.states))))
    values, slopes = plant.linearized(point, others)
    count = len(plant.states)
    slopes = slopes[..., [*range(count), *(count + plant.inputs.index(name) for name in chosen)]]
    asked = [at for at, name in enumerate((*plant.states, *others)) if at < count or name in seen]
    names = np.array((*plant.states, *others))[asked].tolist()
    plant.require_finite(slopes[:, asked], names, (*plant.states, *chosen))
    rows = dict(zip(plant.states, np.eye(count, slopes.shape[2]), strict=True))
    rows |= zip(others, slopes[:, count:].swapaxes(0, 1), strict=True)
    read = np.empty((plant.bodies, len(seen), slopes.shape[2]))
    for row, name in enumerate(seen):
        read[:, row] = rows[name]
    a, b = slopes[:, :count, :count], slopes[:, :count, count:]
    turn = SO3.from_wxyz(point.state[:, 6:10]).rotate(point.state[:, 10:])
    expected = at.acceleration if isinstance(at, Trim) else np.cross(turn, point.state[:, 3:6])
    left = values[:, 3:6] - expected, values[:, 9:12]
    is_partial = plant.trim and plant.trim.longitudinal and isinstance(at, Trim) and not given
    doubt = "" if is_partial else _doubt_of_modes(plant, *left)
    if doubt and isinstance(at, Trim) and at.runs == plant.options.runs and not given:
        message = "this trim is not steady in this scenario. Give both the same overrides."
        warn(plant.checks.worded("at", True, message))
    matrices = (
        *(held_for(a, b, sample_time) if sample_time else (a, b)),
        *np.split(read, [count], 2),
    )
    turning, modal = _in_turning_axes(a, turn), plant.states
    if flown and (values[:, count] > STILL).all():
        change = flight_axes.change_of_states(slopes[:, count : count + len(flown), :count])
        if (np.linalg.cond(change) < 1e10).all():  # Not so with the nose straight up.
            turning, modal = flight_axes.changed(turning, change), (*modal[:3], *flown, *modal[12:])
    model: Any = LinearModel
    return model(  # type: ignore[no-any-return]
        *(plant.shaped(np.ascontiguousarray(each)) + 0.0 for each in matrices),
        plant.states,
        tuple(chosen),
        tuple(seen),
        sample_time and float(sample_time),
        plant.shaped(values[:, :count]),
        plant.shaped(turning),
        doubt,
        modal,
    )


def _in_turning_axes(a: Array, turn: Array) -> Array:
    """δṗ and δv̇ lose Ω × δp and Ω × δv. The Earth's own turning is left alone."""
    turn = turn * (np.linalg.norm(turn, axis=-1, keepdims=True) > STRAIGHT)
    turning, skew = a.copy(), np.cross(np.eye(3), turn[:, None])
    for at in (0, 3):
        turning[:, at : at + 3, at : at + 3] -= skew
    return turning


def _doubt_of_modes(plant: Plant, acceleration: Array, angular: Array) -> str:
    sizes = [np.linalg.norm(each, axis=-1).max() for each in (acceleration, angular)]
    message = (
        "the point is not trimmed: {:.3g} m/s² and {:.3g} rad/s² are left, so the model changes as "
        "the vehicle moves, and its modes do not say whether that is stable. Use ph.trim."
    )
    return plant.checks.worded("at", True, message.format(*sizes)) * bool(max(sizes) > STEADY)
