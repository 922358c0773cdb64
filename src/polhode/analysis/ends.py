"""The columns of a study at the end of some runs, and their slopes in a scenario's numbers."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from polhode.analysis.varied_setup import VariedSetup
from polhode.engine import flight, readout, summary
from polhode.engine.model import Flight, Model
from polhode.errors import InputError, suggestion
from polhode.integrators.splitting import Splitting
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Kernel
from polhode.jit.tangent_scan import TangentScan
from polhode.jit.threads import Progress
from polhode.scenario.schedule import Schedule
from polhode.simulation.outcome import Outcome
from polhode.simulation.recorder import STATE_WIDTHS, Recorder
from polhode.simulation.setup import Setup

_COUNTS = ("outcome", "failed", "failures", "crashed", "crashes", "diverged", "inaccurate", "run")
NO_SLOPE = (
    "it changes only in steps, like a count, so its derivative is zero wherever it has one.\n"
    "Use a quantity that says how near a run comes, such as peak_tilt, or under [metrics] "
    'lowest = { min = "pz" }.'
)


def checked_columns(setup: Setup, given: Any, argument: str) -> tuple[str, ...]:
    """As a study spells them."""
    names = (
        [given] if isinstance(given, str) else list(given) if isinstance(given, Iterable) else []
    )
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f'{argument} must name columns of a study, such as "pz".')
    known = [*setup.look(summary.columns, 0.0)]
    spellings, about = (
        {k.lower(): k for k in known} | {k: k for k in known},
        setup.nominal.source.about,
    )
    for name in (name for name in names if name not in spellings and name.lower() not in spellings):
        place = f"{argument} '{name[:80]}'"
        if name.lower() in _COUNTS:
            raise InputError(about(place, NO_SLOPE))
        if name.lower() in ("tracking_rmse", "peak_tracking_error"):
            raise InputError(
                about(place, "there is no mission to track.\nAdd one, or a controller.")
            )
        remedy = f"{suggestion(name[:80], known)} Any column of a log can be made one in [metrics]."
        raise InputError(about(place, f"a study has no such column.\n{remedy}"))
    return tuple(spellings.get(name) or spellings[name.lower()] for name in names)


@functools.lru_cache(maxsize=32)
def _observer(names: tuple[str, ...], is_between: bool) -> Kernel:
    def observe(model: Model, last: Flight, extra_time: float) -> Any:
        now = readout.later(model, last, extra_time) if is_between else (last, extra_time)
        found = summary.columns(model, *now)
        return tuple(found[name] for name in names)

    return observe


def _state(model: Model, last: Flight, extra_time: float) -> Any:
    return last.motion.state


def _state_between(model: Model, last: Flight, extra_time: float) -> Any:
    return readout.later(model, last, extra_time)[0].motion.state


def _schedule(setup: Setup) -> Schedule:
    """With rows at the start and the end alone."""
    schedule = Schedule.of(setup.nominal.source, setup.nominal.duration)
    return replace(schedule, sample_rate=1.0 / schedule.duration)


def flown(setup: Setup, names: tuple[str, ...], workers: int) -> tuple[Array, Outcome]:
    """A row for each run, which is NaN if it diverged. The setup must keep its peaks."""
    recorder = Recorder(setup, _schedule(setup))
    recorder.rows(_state, _state_between, STATE_WIDTHS)
    ends = recorder.end(_observer(names, not recorder.ends_on_a_step), len(names)).outputs[0]
    outcome = recorder.fly(recorder.stepper(), workers)
    return np.where(outcome.diverged[:, None], np.nan, ends[:, 0]), outcome


def _require_principal_axes(setup: VariedSetup) -> None:
    """Where two moments are equal, those axes have no derivative, although the flight has."""
    tensors = [x.key for x in setup.variables.each if x.path[1] == "inertia" and x.path[3:]]
    if tensors and isinstance(method := setup.model.integrator, Splitting):
        x, y, z = method.per_moment
        is_round = np.minimum(np.minimum(abs(x - y), abs(y - z)), abs(z - x)) < 1e-6 * x
        message = 'two moments are equal{run}, where "splitting" has no derivative.\nUse "rkmk4".'
        setup.checks.refuse(tensors[0], is_round, message)


class Slopes:
    """Of these columns in the setup's variables."""

    def __init__(self, setup: VariedSetup, names: tuple[str, ...]) -> None:
        _require_principal_axes(setup)
        schedule = _schedule(setup)
        self._steps, self._rest = schedule.in_steps(np.array([schedule.duration]))
        model = setup.model if setup.moves_mission else Recorder(setup, schedule).model
        model = replace(model, integrator=model.integrator.for_derivatives(model.step))
        kernels = flight.begin, flight.step, _observer(names, bool(self._rest[0]))
        self._setup, self._names = setup, names
        self._scan = TangentScan(
            kernels, model, setup.start, setup.directions(model), len(setup.runs)
        )

    def require_smooth(self, argument: str, names: Iterable[str]) -> None:
        is_smooth = dict(zip(self._names, self._scan.smooth(), strict=True))
        for name in (name for name in names if not is_smooth[name]):
            raise InputError(self._setup.nominal.source.about(f"{argument} '{name}'", NO_SLOPE))

    def unreached(self) -> list[str]:
        """The keys of the variables in which no column can have a slope."""
        reached, keys = self._scan.reached(), self._setup.variables.keys
        return [key for at, key in enumerate(keys) if not any(bits >> at & 1 for bits in reached)]

    def __call__(self, workers: int, progress: Progress | None = None) -> Array:
        """(runs, columns, variables)."""
        return self._scan.rows(self._steps, self._rest, workers, progress)[1][:, 0]
