"""What the terminal and the page say of a target, and of a mount's plan to follow it."""

import math
from typing import TYPE_CHECKING

from polhode.errors import listed
from polhode.jit.elementwise import Array
from polhode.pointing.path import Path
from polhode.pointing.tracking import Tracking

if TYPE_CHECKING:
    from polhode.pointing.mount import Plan


def _stretches(times: Array) -> str:
    return listed([f"{start:.8g} to {end:.8g} s" for start, end in times], 8)


def target_facts(followed: Path, times: Array) -> dict[str, str]:
    if not isinstance(followed, Tracking):
        return {}
    distance, rate = followed.range(times), followed.range_rate(times)
    nearest = f"nearest at t = {times[distance.argmin()]:.8g} s"
    return {
        "Range": f"{distance.min():,.1f} to {distance.max():,.1f} m, {nearest}",
        "Range rate": f"{rate.min():.6g} to {rate.max():.6g} m/s",
    }


def plan_facts(plan: "Plan") -> dict[str, str]:
    worst = round(math.degrees(plan.worst_error), 6)
    when = f" at t = {plan.worst_time:.8g} s" * bool(worst)
    facts = {"Passes": _stretches(plan.passes), "Worst pointing error": f"{worst:.4g} deg{when}"}
    if plan.out_of_beam is not None:
        facts["Out of the beam"] = _stretches(plan.out_of_beam) or "never"
    return facts
