"""What befell the runs: their events, and which diverged."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from polhode.engine.events import Occurrence
from polhode.engine.model import Model
from polhode.errors import DivergenceWarning, warn
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Event
from polhode.scenario.source import Source

_NAMED = 5


def listed(times: Mapping[int, float]) -> str:
    named = [f"run {run} at t = {t:.9g} s" for run, t in list(times.items())[:_NAMED]]
    if len(times) > _NAMED:
        named.append(f"and {len(times) - _NAMED:,} more")
    return ", ".join(named)


def events_of(
    model: Model, occurred: Sequence[Occurrence], shaped: Callable[[Array], Array]
) -> dict[str, Event]:
    """From occurrences whose numbers are arrays of runs."""
    pairs = zip(model.events, occurred, strict=True)
    return {event.name: Event._of(shaped(np.stack(leaves(past), -1))) for event, past in pairs}


def collapse_message(source: Source, times: Mapping[int, float]) -> str:
    return source.about(
        "integrator",
        f"dopri5's step size collapsed in {len(times):,} of the runs, within the step that ends "
        f"for {listed(times)}.\nLook for a force that is NaN, unbounded or stiff there, or loosen "
        "rtol and atol.",
    )


def warn_diverged(source: Source, times: Mapping[int, float]) -> None:
    if not times:
        return
    count = "1 run" if len(times) == 1 else f"{len(times):,} runs"
    if source.scenario.integrator == "dopri5":
        warn(collapse_message(source, times), DivergenceWarning)
        return
    own = source.scenario.model or hasattr(source.scenario.control, "function")
    warn(
        f"{source.name}: {count} diverged: {listed(times)}. The state is NaN from then on. "
        + ("Look for a NaN command or force from your function, with compiled=False. " * bool(own))
        + "Shorten the step, or check the size of the drag, torque and rates.",
        DivergenceWarning,
    )


def rounded_time(seconds: float) -> float:
    """A multiple of the step without the noise of binary fractions: 0.3 for 3 × 0.1."""
    return float(f"{seconds:.15g}")
