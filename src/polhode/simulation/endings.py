"""Names the runs that ended early."""

from collections.abc import Mapping

from polhode.errors import DivergenceWarning, warn
from polhode.simulation.source import Source

_NAMED = 5


def listed(times: Mapping[int, float]) -> str:
    named = [f"run {run} at t = {t:.9g} s" for run, t in list(times.items())[:_NAMED]]
    if len(times) > _NAMED:
        named.append(f"and {len(times) - _NAMED:,} more")
    return ", ".join(named)


def warn_diverged(source: Source, times: Mapping[int, float]) -> None:
    if not times:
        return
    count = "1 run" if len(times) == 1 else f"{len(times):,} runs"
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
