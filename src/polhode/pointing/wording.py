"""What the terminal and the page say of a target, and of a mount's plan to follow it."""

import math

from polhode.jit.elementwise import Array
from polhode.pointing.mount import Plan
from polhode.pointing.path import Path
from polhode.pointing.tracking import Tracking

_MOST_LISTED = 8


def _listed(stretches: Array) -> str:
    named = [f"{start:.8g} to {end:.8g} s" for start, end in stretches[:_MOST_LISTED]]
    more = len(stretches) - _MOST_LISTED
    return ", ".join(named + [f"and {more:,} more"] * (more > 0))


def facts_of(followed: Path, plan: Plan | None, times: Array) -> dict[str, str]:
    facts = {}
    if isinstance(followed, Tracking):
        distance, rate = followed.range(times), followed.range_rate(times)
        nearest = f"nearest at t = {times[distance.argmin()]:.8g} s"
        facts["Range"] = f"{distance.min():,.1f} to {distance.max():,.1f} m, {nearest}"
        facts["Range rate"] = f"{rate.min():.6g} to {rate.max():.6g} m/s"
    if plan is None:
        return facts
    worst = round(math.degrees(plan.worst_error), 6)
    facts["Passes"] = _listed(plan.passes)
    facts["Worst pointing error"] = f"{worst:.4g} deg" + f" at t = {plan.worst_time:.8g} s" * bool(
        worst
    )
    if plan.out_of_beam is not None:
        facts["Out of the beam"] = _listed(plan.out_of_beam) or "never"
    return facts
