"""What befell the runs: their events, and which diverged."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from polhode.engine.events import Occurrence
from polhode.engine.model import Flight, Model
from polhode.errors import DivergenceWarning, InputError, counted, listed, warn
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Event
from polhode.scenario.source import ScenarioSource

_NAMED = 5


def runs_in_words(times: Mapping[int, float]) -> str:
    return listed([f"run {run} at t = {t:.9g} s" for run, t in times.items()], _NAMED)


def events_of(
    model: Model, occurred: Sequence[Occurrence], shaped: Callable[[Array], Array]
) -> dict[str, Event]:
    """From occurrences whose numbers are arrays of runs."""
    pairs = zip(model.events, occurred, strict=True)
    return {event.name: Event._of(shaped(np.stack(leaves(past), -1))) for event, past in pairs}


def _collapse_message(source: ScenarioSource, times: Mapping[int, float]) -> str:
    return source.about(
        "integrator",
        f"{source.scenario.integrator}'s step size collapsed in {len(times):,} of the runs, "
        f"within the step that ends for {runs_in_words(times)}.\n"
        "Look for a force that is NaN, unbounded or stiff there, or loosen rtol and atol.",
    )


def refuse_collapse(source: ScenarioSource, times: Mapping[int, float], last: Flight) -> None:
    """If an adaptive integrator could fly none of the runs."""
    is_all = len(times) == np.size(last.steps) and not (
        last.weighing and np.any(last.weighing.is_massless)
    )
    if source.scenario.method.ADAPTIVE and is_all:
        raise InputError(_collapse_message(source, times))


def massless_message(times: Mapping[int, float]) -> str:
    return (
        f"the mass or a moment of inertia reaches zero in {counted(len(times), 'run')}, within the "
        f"step that ends for {runs_in_words(times)}. The state is NaN from then on. "
        "Stop taking mass "
        "away once it is used up."
    )


def warn_diverged(source: ScenarioSource, times: Mapping[int, float], last: Flight) -> None:
    if last.weighing and (gone := {r: t for r, t in times.items() if last.weighing.is_massless[r]}):
        warn(source.about("model", massless_message(gone)), DivergenceWarning)
        times = {run: time for run, time in times.items() if run not in gone}
    if not times:
        return
    if source.scenario.method.ADAPTIVE:
        warn(_collapse_message(source, times), DivergenceWarning)
        return
    count, own = counted(len(times), "run"), bool(source.scenario.functions)
    is_single = source.scenario.precision == "float32"
    warn(
        f"{source.name}: {count} diverged: {runs_in_words(times)}. The state is NaN from then on. "
        + "If float64 flies it, a number has outgrown float32. If not, go on in that. " * is_single
        + "Look for a NaN command or force from your function, with compiled=False. " * own
        + "See if the library's step returned a fault, or NaN. If not: " * bool(source.library)
        + "Shorten the step, or check the size of the drag, torque and rates.",
        DivergenceWarning,
    )


def rounded_time(seconds: float) -> float:
    """A multiple of the step without the noise of binary fractions: 0.3 for 3 × 0.1."""
    return float(f"{seconds:.15g}")
