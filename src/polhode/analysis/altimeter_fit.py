"""Finds a rocket's numbers, such as its drag factor, from the heights that its altimeter logged.

It is an output-error fit: whole flights are compared with the log. The time of the launch and the
height of the pad on the log's scales are fitted too.
"""

import os
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import median_filter
from scipy.optimize import least_squares

from polhode.analysis.fit_result import Fit, HeldOut, undetermined
from polhode.analysis.search_space import SearchSpace
from polhode.errors import InputError, InputWarning, warn
from polhode.formats.altimeter import read_heights
from polhode.jit.elementwise import Array
from polhode.logs.imu import ImuLog
from polhode.logs.trajectory import Trajectory
from polhode.physics.atmosphere import indicated_altitude
from polhode.scenario.nominal import Nominal
from polhode.scenario.source import ScenarioSource, load
from polhode.simulation.job import Job
from polhode.simulation.options import Options
from polhode.simulation.setup import Setup

_ON_THE_PAD = 1.0  # Seconds before the launch that are fitted too.
_FEWEST = 10  # Readings.
_OUTLYING = 0.01  # Of the apogee. Beyond it, as in an ejection's pulse, a reading counts for less.
_MISFIT = 0.03  # Of the apogee, as an RMS.
_STEP = 1e-4  # Of the differences, in flights that are a thousand times as accurate.
_TIGHT = {"rtol": 1e-10, "atol": 1e-9, "sample_rate": None, "precision": "float64"}
_WHY_VAGUE = "Numbers such as the mass and the impulse act only together. Measure one of them."


def _logged(log: Any, reading: dict[str, Any]) -> tuple[str, Array, Array, bool]:
    """Its name, times and heights, and whether those come from the air's pressure."""
    log = log[0] if isinstance(log, list | tuple) and len(log) == 1 else log
    for key in (key for key, each in reading.items() if each is not None and key != "columns"):
        raise InputError(f"An altimeter's log takes no {key}. Leave it out.")
    if isinstance(log, str | os.PathLike):
        return os.fspath(log), *read_heights(log, reading.get("columns")), True
    heights: Any = None
    if isinstance(log, Trajectory) and log.position is not None:
        heights = log.position[..., 2]
    elif isinstance(log, ImuLog):
        heights = log.extras.get("pressure_altitude")
    if np.ndim(heights) != 1:
        raise InputError(
            "A rocket is fitted to one log of one flight: an altimeter's file, a trajectory, or "
            "an IMU's log with a barometer."
        )
    known = np.isfinite(heights)
    return "The log", log.time[known], heights[known].astype(float), isinstance(log, ImuLog)


class _Heights:
    """Of the nominal flight above its start, against the time from its launch."""

    def __init__(self, source: ScenarioSource, is_barometric: bool) -> None:
        source = load(source, _TIGHT)
        run = Job(source, replace(Options.of(None, 0, 1), seed=None)).run()  # type: ignore[arg-type]
        assert run.position is not None and run.velocity is not None  # noqa: PT018
        if run.diverged:
            raise InputError(
                source.about("fit", "a flight diverged.\nGive bounds, or start nearer.")
            )
        self.time, heights = run.time, run.position[:, 2] - run.position[0, 2]
        self._spline = CubicHermiteSpline(run.time, heights, run.velocity[:, 2])
        self._scale: Any = lambda heights: heights
        if is_barometric and source.scenario.weather:
            model = Setup(Nominal(source), None, range(1)).model
            true = np.linspace(heights.min(), heights.max(), 200)
            shown = [
                indicated_altitude(model.atmosphere, model.world.elevation + z)
                for z in [0.0, *true.tolist()]
            ]
            self._scale = lambda heights: np.interp(heights, true, shown[1:]) - shown[0]

    def __call__(self, time: Array) -> Array:
        return np.asarray(self._scale(self._spline(time.clip(0.0, self.time[-1]))))


def _when(share: float, time: Array, heights: Array) -> float:
    """The last time before the apogee at which a flight is below this share of it."""
    ascent = heights[: 1 + heights.argmax()]
    return float(time[np.flatnonzero(ascent <= share * ascent[-1])[-1]])


def _aligned(name: str, time: Array, heights: Array, model: _Heights) -> tuple[float, ...]:
    """First guesses of the launch's time and the pad's height, and the apogee's time and height."""
    smooth = median_filter(heights, 5, mode="nearest") if len(heights) >= _FEWEST else heights[:0]
    if not len(smooth) or smooth.argmax() < _FEWEST // 2:
        raise InputError(
            f"{name}: it has too few readings of an ascent. Give a log from the pad up."
        )
    below = smooth[: smooth.argmax()]
    pad = float(np.median(below[below <= below.min() + 0.005 * np.ptp(smooth[: 1 + len(below)])]))
    flights = (time, smooth - pad), (model.time, model(model.time))
    (low, high), (our_low, our_high) = ([_when(x, *each) for x in (0.2, 0.9)] for each in flights)
    apogee, ours = (float(each.max()) for _, each in flights)
    if not (
        0.4 * ours < apogee < 2.5 * ours
        and 0.2 < (high - low) / max(our_high - our_low, 1e-9) < 5.0
    ):
        raise InputError(
            f"{name}: it climbs {apogee:.4g} m, most of it in {high - low:.3g} s, and the scenario "
            f"{ours:.4g} m in {our_high - our_low:.3g} s.\nCheck the scenario, or give the log's "
            'units, as in --columns "t[ms]=1,altitude[ft]=2".'
        )
    return low - our_low, pad, float(time[smooth.argmax()]), apogee


def _sigmas(jacobian: Array, errors: Array) -> Array:
    """Errors that follow each other count as fewer: n (1 − ρ) / (1 + ρ), for a correlation ρ."""
    variance = float(errors @ errors) / max(len(errors) - jacobian.shape[1], 1)
    rho = max(float(errors[1:] @ errors[:-1] / (errors @ errors + 1e-300)), 0.0)
    variance *= min((1.0 + rho) / max(1.0 - rho, 1e-9), len(errors))
    _, sizes, axes = np.linalg.svd(jacobian, full_matrices=False)
    is_null = sizes < 1e-6 * sizes[0]
    sigmas = np.sqrt(variance * ((axes[~is_null] / sizes[~is_null, None]) ** 2).sum(axis=0))
    return np.where((np.abs(axes[is_null]) > 0.01).any(axis=0), np.inf, sigmas)


def fit_heights(
    source: ScenarioSource,
    text: str,
    log: Any,
    space: SearchSpace,
    span: tuple[float, float],
    reading: dict[str, Any],
) -> Fit:
    name, time, heights, is_barometric = _logged(log, reading)
    flights = {(0.0,) * len(space.start): (first := _Heights(source, is_barometric))}
    within = (span[0] <= time) & (time <= span[1])
    launch, pad, top, apogee = _aligned(
        name, time := time[within], heights := heights[within], first
    )
    fitted = (launch - _ON_THE_PAD <= time) & (time <= (top if span[1] == np.inf else span[1]))
    time, heights = time[fitted], heights[fitted]

    def modelled(guess: Array) -> Array:
        if (key := tuple(guess[:-2])) not in flights:
            with warnings.catch_warnings(action="ignore", category=InputWarning):
                flights[key] = _Heights(space.source(space.numbers(guess[:-2])), is_barometric)
        return np.asarray(flights[key](time - launch - guess[-2]) + pad + guess[-1])

    def slopes(guess: Array) -> Array:
        steps = np.diag(np.where(guess + _STEP > high, -_STEP, _STEP))
        return np.stack(
            [(modelled(guess + step) - modelled(guess)) / step.sum() for step in steps], 1
        )

    low, high = (
        np.append(ends, [way * np.inf] * 2) for ends, way in zip(space.limits, (-1, 1), strict=True)
    )
    start = np.zeros(len(low))
    found = least_squares(
        lambda guess: modelled(guess) - heights,
        start,
        slopes,
        (low, high),
        method="dogbox",
        loss="soft_l1",
        f_scale=_OUTLYING * apogee,
        xtol=1e-6,
        max_nfev=60,
    )
    if not found.success:
        warn(source.about("fit", "it has not converged. Start nearer, or vary fewer numbers."))
    if (misfit := np.sqrt(np.mean(found.fun**2))) > _MISFIT * apogee:
        cause = f"the fitted flight is still {misfit:.3g} m from it, RMS."
        warn(f"{name}: {cause} Check the motor and the mass.")
    x, variables = found.x[:-2], space.variables
    numbers, sigmas = (
        space.rounded(x, 7),
        _sigmas(slopes(found.x), found.fun)[:-2] * space.slopes(x),
    )
    now, before = (modelled(np.append(each, found.x[-2:]))[:, None] for each in (x, start[:-2]))
    return Fit(
        variables.as_written(numbers),
        space.source(numbers),
        text,
        variables.as_written(sigmas),
        variables.as_written(space.start),
        undetermined(source, space, x, sigmas, _WHY_VAGUE),
        float(time[-1] - time[0]),
        HeldOut(time, {"height": "m"}, heights[:, None], now, before, was_fitted=True),
    )
