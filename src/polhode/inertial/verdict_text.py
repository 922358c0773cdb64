"""An estimate's verdict in words, for the terminal and the page."""

import numpy as np

from polhode.inertial.result import AidUse, Navigation
from polhode.jit.elementwise import Array

_FITS = {
    "consistent": "they fit the covariance",
    "optimistic": "they are too large for the covariance, so the sigmas are too small",
    "cautious": "they are smaller than the covariance allows, so the noise is overstated",
    "unknown": "there are too few to judge",
}
_WANDERING = "they are small because the fixes' errors wander slowly, which the sigmas allow for"
_STEMS = {"position": "sigma_p", "velocity": "sigma_v", "attitude": "sigma_r"}


def typical_sigmas(found: Navigation) -> dict[str, Array]:
    """Medians, along and about east, north and up."""
    extras = found.trajectory.extras
    return {
        name: np.array([np.median(extras[stem + axis]) for axis in "xyz"])
        for name, stem in _STEMS.items()
        if stem + "x" in extras
    }


def _three(numbers: Array) -> str:
    return ", ".join(f"{each:.2g}" for each in numbers)


def _use(name: str, use: AidUse) -> str:
    return f"{name} ({use.used:,} used{f', {use.refused:,} refused' * bool(use.refused)})"


def facts_of(found: Navigation) -> dict[str, str]:
    time, seen, noise, sigmas = (
        found.trajectory.time,
        found.innovations,
        found.noise,
        typical_sigmas(found),
    )
    how = "causal" if found._causal else "smoothed"
    what = "with fixes" if seen else "by its aids, as there are no position fixes"
    what = "attitude alone, as there are no fixes" if noise is None else what
    facts = {"Estimate": f"{len(time):,} rows over {time[-1] - time[0]:.6g} s, {how}, {what}"}
    lacking = (
        "NOT found, with no sound magnetometer to give it"
        if noise is None
        else "NOT revealed by this motion and these aids"
    )
    facts["Heading"] = "found" if found.heading_found else lacking
    if seen:
        counts = ", ".join(
            f"{n:,} {k}" for k in ("used", "refused", "withheld") if (n := getattr(seen, k).sum())
        )
        facts["Fixes"] = f"{counts}, with sigmas of {_three(found.fix_sigma)} m"
        facts["Fixes"] += f", taken as {found.fix_delay:g} s late" * bool(found.fix_delay)
        if found.attitude_sigma:
            facts["Attitudes"] = f"used, with a sigma of {np.degrees(found.attitude_sigma):.2g} deg"
        low, high = seen.band
        words = _WANDERING if found.fit == "consistent" and seen.mean < low else _FITS[found.fit]
        facts["Innovations"] = f"{words} (mean {seen.mean:.2f}, where {low:.2f} to {high:.2f} fits)"
    if found.aids:
        facts["Aids"] = ", ".join(_use(name, use) for name, use in found.aids.items())
    if found.jumps:
        since = ", ".join(f"{t - found.trajectory.time[0]:.1f}" for t in found.jumps[:8])
        facts["Jumps"] = f"do not trust it around {since} s from the first sample"
    typical = [f"{_three(sigmas['position'])} m"] if "position" in sigmas else []
    typical.append(f"{_three(np.degrees(sigmas['attitude']))} deg")
    facts["Median sigma"] = f"{' and '.join(typical)}, for east, north and up"
    if noise:
        facts["IMU noise"] = (
            f"{noise.gyro_noise:.2g} rad/s/sqrt(Hz) and {noise.accel_noise:.2g} m/s^2/sqrt(Hz)"
        )
    for number, each in enumerate(found.outages, 1):
        smoothed = "" if found._causal else f", and the smoother is at most {each.worst:.3g} m off"
        facts[f"Outage {number}"] = (
            f"{each.start:g} to {each.end:g} s: the filter drifts {each.drift:.3g} m with a "
            f"sigma of {each.sigma:.3g} m{smoothed}"
        )
    return facts
