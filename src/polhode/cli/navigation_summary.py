"""What `polhode navigate` says of its estimate."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from polhode.inertial.result import Navigation
from polhode.inertial.verdict_text import facts_of, typical_sigmas


def summary_of(found: Navigation) -> dict[str, Any]:
    time, seen = found.trajectory.time, found.innovations
    summary = {
        "rows": len(time),
        "duration": time[-1] - time[0],
        "causal": found._causal,
        "fit": found.fit,
        "heading_found": found.heading_found,
        "median_sigma": typical_sigmas(found),
        "fixes": None,
        "innovations": None,
        "noise": found.noise and asdict(found.noise),
        "aids": {
            name: {"used": use.used, "refused": use.refused, "mean_nis": use.mean_nis}
            for name, use in found.aids.items()
        },
        "scale_errors": found.scale_errors,
        "outages": list(map(asdict, found.outages)),
        "jumps": found.jumps,
        "notes": found.notes,
    }
    if seen:
        counts = {name: getattr(seen, name).sum() for name in ("used", "refused", "withheld")}
        summary["fixes"] = counts | {"sigma": found.fix_sigma, "delay": found.fix_delay}
        summary["fixes"]["attitude_sigma"] = found.attitude_sigma
        summary["innovations"] = {
            "mean": seen.mean,
            "band": seen.band,
            "correlation": seen.correlation,
        }
    return summary


def print_summary(found: Navigation, files: Mapping[str, Any]) -> None:
    for name, fact in facts_of(found).items():
        print(f"{name + ':':<15}{fact}")
    written = [name for name in files.values() if name]
    print(f"Wrote {', '.join(written)}" if written else "Keep it with -o FILE or --report PAGE.")
