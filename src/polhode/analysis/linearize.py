"""The linear model of a vehicle about a trim, or about any state."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.state import State
from polhode.analysis.linear_model import LinearModel, held_for
from polhode.analysis.plant import Plant, Point
from polhode.analysis.trim import Trim, point_of, trim_of
from polhode.engine import linear
from polhode.errors import InputError, warn
from polhode.groups.so3 import SO3
from polhode.jit import leaves, rebuild
from polhode.jit.elementwise import Array
from polhode.jit.tangents import STEEP
from polhode.physics.effector import IDLE
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike

_STEADY = 0.02  # In m/s², rad/s² and rad/s.
_LEVEL_ENOUGH = 0.35  # In radians. A start is seldom given the tilt that a wind asks for.


def linearize(
    scenario: ScenarioLike,
    at: Trim | State | ArrayLike | None = None,
    *,
    inputs: Sequence[str] | Mapping[str, ArrayLike] | None = None,
    outputs: Sequence[str] | None = None,
    sample_time: float | None = None,
    runs: int | None = None,
    seed: int = 0,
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
        runs: Gives each of so many dispersed runs its own. By default it is the nominal vehicle's.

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
    plant, at = trimmed(scenario, at, runs, seed, overrides)
    point = point_of(plant, at) if isinstance(at, Trim) else _at_a_state(plant, at)
    if isinstance(inputs, Mapping):
        point = with_inputs(plant, point, plant.values(inputs, plant.inputs, "inputs"))
    if not isinstance(at, Trim):
        _spin_up(plant, point)
    chosen = plant.own_inputs if inputs is None else plant.named(inputs, plant.inputs, "inputs")
    known = (*plant.states, *plant.outputs)
    seen = plant.states if outputs is None else plant.named(outputs, known, "outputs")
    others = tuple(name for name in seen if name not in plant.states)
    values, slopes = plant.linearized(point, others)
    count = len(plant.states)
    slopes = slopes[..., [*range(count), *(count + plant.inputs.index(name) for name in chosen)]]
    require_finite(plant, slopes, (*plant.states, *others), (*plant.states, *chosen))
    rows = dict(zip(plant.states, np.eye(count, slopes.shape[2]), strict=True))
    rows |= zip(others, slopes[:, count:].swapaxes(0, 1), strict=True)
    read = np.empty((plant.bodies, len(seen), slopes.shape[2]))
    for row, name in enumerate(seen):
        read[:, row] = rows[name]
    a, b = slopes[:, :count, :count], slopes[:, :count, count:]
    turn = SO3.from_wxyz(point.state[:, 6:10]).rotate(point.state[:, 10:])
    expected = at._acceleration if isinstance(at, Trim) else np.cross(turn, point.state[:, 3:6])
    matrices = (
        *(held_for(a, b, sample_time) if sample_time else (a, b)),
        *np.split(read, [count], 2),
    )
    model: Any = LinearModel
    return model(  # type: ignore[no-any-return]
        *(plant.shaped(np.ascontiguousarray(each)) + 0.0 for each in matrices),
        plant.states,
        tuple(chosen),
        tuple(seen),
        sample_time and float(sample_time),
        plant.shaped(values[:, :count]),
        plant.shaped(_in_turning_axes(a, turn)),
        _doubt_of_modes(plant, values[:, 3:6] - expected, values[:, 9:12]),
    )


def trimmed(
    scenario: ScenarioLike,
    at: Any,
    runs: Any,
    seed: Any,
    overrides: Any,
    check: Callable[[Plant], None] = lambda _: None,
) -> tuple[Plant, Any]:
    """The runs that a trim was of, or with none the runs that are asked for and their trim."""
    if isinstance(at, Trim):
        runs, seed = (at.runs, at._seed) if runs is None else (runs, seed)
    check(plant := Plant.of(scenario, runs, seed, overrides, getattr(at, "_time", 0.0)))
    if at is not None:
        return plant, at
    start = plant.at_the_start()
    try:
        at = trim_of(plant, start.state[:, 3:6])
    except InputError as error:
        remedy = "That is at the start's velocity. For another flight, pass ph.trim(...) as `at`."
        raise InputError(f"The start is not trimmed, and cannot be.\n{error}\n{remedy}") from None
    _doubt_start(plant, start, point_of(plant, at))
    return plant, at


def _doubt_start(plant: Plant, start: Point, steady: Point) -> None:
    ours, theirs = (SO3.from_wxyz(each.state[:, 6:10]) for each in (start, steady))
    apart = ours.angle_to(theirs)
    turning = np.linalg.norm(start.state[:, 10:] - steady.state[:, 10:], axis=-1)
    pushing = np.zeros(plant.bodies)
    if plant.model.pilot.order is not None:
        pushed = plant.linearized(steady._replace(inputs=start.inputs))[0]
        pushing = np.abs(pushed[:, [3, 4, 5, 9, 10, 11]]).max(axis=1)
    # Dispersed starts are meant to be off, so it is the typical one that is judged.
    sizes = np.median([turning, apart, pushing], axis=1)
    for size, most, cause in zip(
        sizes,
        (_STEADY if plant.bodies == 1 else 1.0, _LEVEL_ENOUGH, 1.0),
        (
            "it turns at {:.3g} rad/s",
            "it is {:.3g} rad from the attitude of steady flight",
            "its commands leave an acceleration of {:.3g}",
        ),
        strict=True,
    ):
        if size > most:
            message = (
                f"the start is not trimmed: {cause.format(size)}. The trim at its velocity is used "
                "in its place. To choose the point, pass a result of ph.trim as `at`."
            )
            warn(plant.checks.worded("initial", True, message))
            return


def _at_a_state(plant: Plant, at: Any) -> Point:
    numbers = np.stack(np.broadcast_arrays(*leaves(at)), -1) if isinstance(at, State) else at
    state = plant.by_run(numbers, "at", 13).copy()
    state[:, 6:10] = SO3.from_wxyz(state[:, 6:10]).as_wxyz()
    return plant.at_the_start()._replace(state=state)


def _mixed(model: Any, start: Any, inputs: Any, by_command: str | None) -> Any:
    """A command and the rotors' speeds that agree."""
    mixer = model.pilot.mixer
    found = mixer.actuate(rebuild(IDLE, inputs) if by_command else inputs[4:][: len(mixer.shares)])
    return found.command, found.inputs


def with_inputs(plant: Plant, point: Point, given: Mapping[str, Array]) -> Point:
    """The command and the rotors' speeds are made to agree with whichever was given."""
    for name, values in given.items():
        point.inputs[:, plant.inputs.index(name)] = values
    if plant.model.pilot.mixer:
        width = len(linear.COMMAND) + len(plant.hover_speeds)
        by_command = None if given.keys().isdisjoint(linear.COMMAND) else "by command"
        point.inputs[:, :width] = plant.mapped(_mixed, width, tuple(point.inputs.T), by_command)
    return point


def _spin_up(plant: Plant, point: Point) -> None:
    """Rotors that lag are at the speeds that they are asked for."""
    if "rotor_speed_1" in plant.states:
        count = len(plant.hover_speeds)
        point.states[:, :count] = point.inputs.clip(*plant.limits)[:, len(linear.COMMAND) :][
            :, :count
        ]


def require_finite(
    plant: Plant, slopes: Array, rows: Sequence[str], columns: Sequence[str]
) -> None:
    is_bad = ~(np.abs(slopes) < STEEP)
    if is_bad.any():
        is_in = is_bad.any(axis=(1, 2))
        row, column = np.argwhere(is_bad[is_in.argmax()])[0].tolist()
        message = (
            f"the slope of {rows[row]} in {columns[column]} is not finite{{run}}, as at the root "
            "of zero.\nMove the point a little, or smooth the model there."
        )
        plant.refuse("at", is_in, message)


def _in_turning_axes(a: Array, turn: Array) -> Array:
    """δṗ and δv̇ lose Ω × δp and Ω × δv. The Earth's own turning is left alone."""
    turn = turn * (np.linalg.norm(turn, axis=-1, keepdims=True) > 1e-3)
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
    return plant.checks.worded("at", True, message.format(*sizes)) * bool(max(sizes) > _STEADY)
