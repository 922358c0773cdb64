"""What `polhode navigate` says of its estimate."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from polhode.inertial.result import Navigation
from polhode.inertial.wording import facts_of, typical_sigmas


def summary_of(found: Navigation, causal: bool) -> dict[str, Any]:
    time, seen = found.trajectory.time, found.innovations
    summary = {
        "rows": len(time),
        "duration": time[-1] - time[0],
        "causal": causal,
        "fit": found.fit,
        "heading_found": found.heading_found,
        "median_sigma": typical_sigmas(found),
        "fixes": None,
        "innovations": None,
        "noise": found.noise and asdict(found.noise),
        "outages": list(map(asdict, found.outages)),
        "notes": found.notes,
        "in_words": facts_of(found, causal),
    }
    if seen:
        counts = {name: getattr(seen, name).sum() for name in ("used", "refused", "withheld")}
        summary["fixes"] = counts | {"sigma": found.fix_sigma, "delay": found.fix_delay}
        summary["innovations"] = {
            "mean": seen.mean,
            "band": seen.band,
            "correlation": seen.correlation,
        }
    return summary


def print_summary(summary: Mapping[str, Any]) -> None:
    for name, fact in summary["in_words"].items():
        print(f"{name + ':':<15}{fact}")
    written = [summary[key] for key in ("output", "report") if summary[key]]
    print(f"Wrote {', '.join(written)}" if written else "Keep it with -o FILE or --report PAGE.")
