"""Finds a scenario's numbers from the commands and the measured motion in a log."""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Unpack

import numpy as np

from polhode.analysis.altimeter_fit import fit_heights
from polhode.analysis.fit_result import Fit, HeldOut, undetermined
from polhode.analysis.matching import Matching, Unknowns
from polhode.analysis.plants import plant_of
from polhode.analysis.record import LogLike, Record
from polhode.analysis.search_space import SearchSpace
from polhode.analysis.timeline import FEWEST_SEGMENTS, Timeline
from polhode.errors import InputError, warn
from polhode.formats.reader import ReadOptions
from polhode.jit.elementwise import Array
from polhode.jit.threads import Progress
from polhode.scenario.overrides import Overrides
from polhode.scenario.revision import text_of
from polhode.scenario.source import ScenarioLike, ScenarioSource, load
from polhode.scenario.variables import Variables, value_of
from polhode.simulation.outcome import Flags
from polhode.simulation.trimming.plant import Plant

_HELD_OUT = 0.2  # Of the flight, at its end.
_WHY_VAGUE = (
    "If numbers act only together, as the mass and the thrust coefficient do, measure one and vary "
    "the others. Otherwise fly a manoeuvre that excites it more, or model what else moves the "
    "vehicle."
)
_MISLEADING = 0.3  # Of a channel, if the model misses so much.
_WORSE = 1.5  # The residual over the signal, in a channel that the model has wrong.
_STILL = 0.005  # In rad/s. No real hover is so steady.
_LEAD = 2.0  # Seconds before the start, in which the effectors catch up.


def fit(
    scenario: ScenarioLike,
    log: LogLike | Sequence[LogLike],
    vary: Sequence[str] | Mapping[str, Any],
    *,
    start: float | None = None,
    end: float | None = None,
    bounds: Mapping[str, Any] | None = None,
    overrides: Overrides | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadOptions],
) -> Fit:
    """Find the numbers with which the vehicle answers a log's commands as the log says it did.

    It works on an unstable vehicle, and with an IMU alone. Time on the ground, gaps and knocks are
    left out, and the last fifth of the flight is kept to judge the result.

    A rocket is fitted to an altimeter's log instead: its heights up to the apogee, or up to `end`.

    Args:
        scenario: As for `simulate`, and so are `overrides` and `progress`. Its numbers are the
            first guesses, and its `[imu]` gives the sensor's mounting and biases.
        log: A file, a log that was read or simulated, or a list of them on one clock. It needs an
            IMU or a pose, and commands: an autopilot's motor channels, or columns such as
            `command_rotor_1`.
        vary: Keys of the scenario's numbers. Each entry of a list is fitted.
        start: In seconds on the log's clock, and so is `end`.
        bounds: (least, greatest) by key.
        reading: The options of `read_imu`, such as `columns`.
    """
    vary = list(vary) if isinstance(vary, Iterator) else vary
    source, text = _with_one_value(load(scenario, overrides), vary), text_of(scenario)
    span = _span(start, end)
    if source.scenario.vehicle.landing:
        return fit_heights(
            source, text, log, SearchSpace(source, vary, bounds), span, dict(reading)
        )
    sensed = _with_imu(source)
    space, plant = SearchSpace(sensed, vary, bounds), plant_of(sensed, None, 0, None)
    if plant.model.flags:
        message = f"a fit does not replay events, so '{plant.model.flags[0]}' never occurs in it."
        warn(source.about("events", f"{message} Give an end from before it."))
    if plant.model.gusts and any(each.feels_air for each in plant.model.traits):
        message = (
            "a fit cannot know the gusts of a log, so drag and wind may be several sigmas off."
        )
        warn(source.about("wind.gusts", f"{message} For those, fit a flight in calm air."))
    record = Record.of(log, plant, dict(reading)).between(span[0] - _LEAD, span[1])
    timeline = Timeline(record, plant)
    flying = timeline.whole(span[0])
    flying &= ~timeline.grounded(flying)
    if np.count_nonzero(flying) < FEWEST_SEGMENTS - 2:
        raise InputError(
            f"{record.name}: it has too little flight, since for most of it the motors are idle, "
            "or the commands or the motion are not logged.\n"
            "Give a log of a flight, or a wider start and end."
        )
    is_held_out = flying & (np.cumsum(flying) > (1.0 - _HELD_OUT) * np.count_nonzero(flying))
    matching, report = (
        Matching(space, timeline, flying & ~is_held_out),
        progress or (lambda _: None),
    )
    at, found, is_converged = matching.solved(matching.start, matching.fitted, report)
    if ((is_outlying := matching.outlying(found)) & matching.fitted).any():
        matching = Matching(space, timeline, matching.fitted & ~is_outlying)
        at, found, is_converged = matching.solved(at, matching.fitted, report)
    if (is_sound := is_held_out & ~matching.outlying(found)).sum() > 0.5 * is_held_out.sum():
        is_held_out = is_sound
    if not is_converged:
        warn(source.about("fit", "it has not converged. Start nearer, or vary fewer numbers."))
    covariance, is_null = matching.covariance(at, found)
    numbers = space.rounded(at.shared[:-1], 7)
    sigmas = np.where(is_null, np.inf, np.sqrt(np.diag(covariance)))
    is_misled = (misfit := matching.misfit(found)) > _MISLEADING
    sigmas = np.fmax(sigmas, is_misled * misfit * np.abs(numbers))
    variables, vague = (
        space.variables,
        undetermined(source, space, at.shared[:-1], sigmas, _WHY_VAGUE),
    )
    _doubt_model(record, plant, matching.fitted, matching.measured, found.errors)
    has_imu_keys = any(each.path[0] == "imu" for each in variables.each)
    revised = space.source(numbers)
    return Fit(
        variables.as_written(numbers),
        revised if source.scenario.imu or has_imu_keys else load(revised, {"imu": None}),
        text,
        variables.as_written(sigmas),
        variables.as_written(space.start),
        vague,
        float(np.count_nonzero(matching.fitted) * np.median(np.diff(timeline.time[:, 0]))),
        _held_out(matching, at, is_held_out),
    )


def _with_imu(source: ScenarioSource) -> ScenarioSource:
    return source if source.scenario.imu else load(source, {"imu": {}})


def _with_one_value(source: ScenarioSource, vary: Any) -> ScenarioSource:
    """The vehicle that flew had one of each, so a distribution gives way to its middle."""
    each = Variables(_with_imu(source), vary, "vary").each
    unseen = ("control", "initial", "mission", "estimator", "fixes", "barometer")
    for variable in (x for x in each if x.part or x.path[0] in unseen):
        message = (
            "a log of the commands cannot tell this.\nVary a number of the vehicle or the wind."
        )
        raise InputError(source.about(variable.key, message))
    return load(source, {x.key: value_of(x) for x in each if x.is_dispersed})


def _span(start: Any, end: Any) -> tuple[float, float]:
    span = -math.inf if start is None else start, math.inf if end is None else end
    if not (all(isinstance(each, Real) for each in span) and span[0] < span[1]):
        raise InputError(
            f"start and end must be seconds that rise, not {start!r:.40} and {end!r:.40}."
        )
    return span


def _channels(record: Record) -> dict[str, str]:
    moving = ("v", "m/s") if record.force is None else ("a", "m/s²")
    turning = "g" if record.has_gyro else "w", "rad/s"
    return {letter + axis: unit for letter, unit in (moving, turning) for axis in "xyz"}


def _doubt_model(
    record: Record, plant: Plant, fitted: Flags, measured: Array, errors: Array
) -> None:
    sizes, left = (np.sqrt((each[fitted] ** 2).mean(axis=(0, 1))) for each in (measured, errors))
    if worse := [
        k for k, each in zip(_channels(record), left > _WORSE * sizes + 1e-4, strict=True) if each
    ]:
        warn(
            f"{record.name}: in {', '.join(worse)} the fitted model is further from the log than "
            "no motion would be. Check the inertia, the order and the spins of the rotors, and "
            "the IMU's mounting."
        )
    if (
        plant.hover_speeds
        and sizes[3:].max() < _STILL
        and measured[fitted].std(axis=(0, 1)).max() < 0.1
    ):
        warn(
            f"{record.name}: the vehicle hardly moves. If it was not flying, the fit means nothing."
        )


def _held_out(matching: Matching, at: Unknowns, segments: Flags) -> HeldOut:
    """The motion at the start of each window is still fitted there, where it was not measured."""
    timeline, models = matching.timeline, []
    for shared in (at.shared, matching.start.shared):
        each = Unknowns(shared, at.local)
        if at.local.size:
            found = matching.solved(each, segments | matching.fitted, lambda _: None, False)[1]
        else:
            found = matching.linearized(each)
        models.append((timeline.measured - found.errors)[segments].reshape(-1, 6))
    channels = _channels(timeline.record)
    return HeldOut(
        timeline.time[segments].ravel(),
        channels,
        timeline.measured[segments].reshape(-1, 6),
        models[0],
        models[1],
    )
