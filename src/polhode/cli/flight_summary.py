"""What `polhode simulate` says of a run or an ensemble."""

from typing import Any

import numpy as np

from polhode.errors import counted
from polhode.logs.legend import TRACKING_RMS, Legend
from polhode.logs.spread import Spread
from polhode.logs.trajectory import Event, Trajectory
from polhode.simulation.endings import runs_in_words

_LABELS = {
    "position": "position (m)",
    "velocity": "velocity (m/s)",
    "attitude_wxyz": "attitude (w, x, y, z)",
    "angular_velocity": "angular velocity (rad/s)",
    "geodetic": "lat, lon (deg), alt (m)",
}
_ERROR_UNITS = {"position": "m", "velocity": "m/s", "attitude": "rad", "angular_velocity": "rad/s"}


def summary_of(run: Trajectory) -> dict[str, Any]:
    legend, finished = run._legend or Legend(), np.ones(run.runs or 1, bool)
    finished[list(run.diverged)] = False
    ends = {
        "position": run.position[..., -1, :],
        "velocity": run.velocity[..., -1, :],
        "attitude_wxyz": run.attitude[..., -1].as_wxyz(),
        "angular_velocity": run.angular_velocity[..., -1, :],
    }
    if run.geodetic is not None:
        ends["geodetic"] = run.geodetic[..., -1, :]
    summary = {
        "vehicle": (run.scenario or {}).get("vehicle", {}).get("name"),
        "runs": len(finished),
        "seed": run.seed,
        "replay": run.replay,
        "precision": run.precision,
        "duration": run.time[-1],
        "rows": len(run.time),
        "diverged": [{"run": number, "time": time} for number, time in run.diverged.items()],
        "crashed": [{"run": number, "time": time} for number, time in run.crashed.items()],
        "tracking_rmse": None,
        "events": {name: _event(event) for name, event in run.events.items()},
        "metrics": {name: Spread.of(last)._asdict() for name, last in run.metrics.items()},
        "metric_units": legend.metric_units,
        "estimation": {
            name: Spread.of(run.extras[name][..., -1])._asdict() for name in legend.score_units
        },
        "estimation_units": legend.score_units,
        "final": ends if run.runs is None and finished.any() else None,
        "final_std": None,
    }
    tracks = any(signal[:2] == TRACKING_RMS for signal in legend.signals)
    if tracks and finished.any():
        summary["tracking_rmse"] = np.sqrt(np.mean(np.atleast_1d(run.tracking_rmse)[finished] ** 2))
    if run.runs is not None and finished.any():
        del ends["attitude_wxyz"]  # The mean of quaternions' components is no attitude.
        if (places := ends.get("geodetic")) is not None:  # They may straddle the date line.
            turns = np.round((places[:, 1] - places[finished.argmax(), 1]) / 360.0)
            ends["geodetic"] = places - np.outer(turns, [0.0, 360.0, 0.0])
        with np.errstate(all="ignore"):
            summary["final"] = {name: end[finished].mean(axis=0) for name, end in ends.items()}
            summary["final_std"] = {name: end[finished].std(axis=0) for name, end in ends.items()}
    return summary


def _event(event: Event) -> dict[str, Any]:
    """In how many runs it occurred, and the means over those."""
    occurred = np.atleast_1d(np.isfinite(event.time))
    means = {
        name: np.reshape(getattr(event, name), (len(occurred), -1))[occurred].mean(axis=0).squeeze()
        if occurred.any()
        else None
        for name in ("time", "position", "velocity")
    }
    return {"runs": occurred.sum(), **means}


def _print_error(error: dict[str, Any], occurred: list[str]) -> None:
    print(f"Estimated error, at most, from a second run with {error['against']}:")
    _print_differences(error, occurred)
    if error["from_float64"]:
        print("Distance from float64 at the same step, at most:")
        _print_differences(error["from_float64"], occurred)


def _print_differences(error: dict[str, Any], occurred: list[str]) -> None:
    sizes = {name.replace("_", " "): (error[name], unit) for name, unit in _ERROR_UNITS.items()}
    sizes |= {f"time of {name}": (error["event_times"][name], "s") for name in occurred}
    for name, (size, unit) in sizes.items():
        print(f"  {name:<25}" + (f"{size:>13.2g} {unit}" if size == size else f"{'unknown':>13}"))
    if count := error["outcomes_that_differ"]:
        runs = counted(count, "run")
        print(f"  Left out, as they crashed or diverged in only one of the two: {runs}")
    if count := error["diverged_in_both"]:
        print(f"  Left out, as they diverged in both: {counted(count, 'run')}")


def print_summary(summary: dict[str, Any]) -> None:
    runs, lost = summary["runs"], len(summary["diverged"])
    count = f"run {summary['replay']}" if summary["replay"] else counted(runs, "run")
    rows = f"{summary['rows']:,} rows" + ", in float32" * (summary["precision"] == "float32")
    print(f"{summary['scenario']}: {count} of {summary['duration']:g} s, {rows}")
    if summary["vehicle"]:
        print(f"Vehicle: {summary['vehicle']}")
    if lost:
        print(f"Diverged: {lost:,}")
    if crashes := {each["run"]: each["time"] for each in summary["crashed"]}:
        print(
            f"Crashed: {len(crashes):,} ({runs_in_words(crashes)}). "
            "The figures are up to the impact."
        )
    if summary["tracking_rmse"] is not None:
        print(f"tracking_rmse: {summary['tracking_rmse']:.4g} m")
    for name, event in summary["events"].items():
        if not event["runs"]:
            print(f"{name}: did not occur")
            continue
        share = f"in {event['runs']:,} runs, on average " if runs > 1 else ""
        where = ", ".join(f"{each + 0.0:.7g}" for each in event["position"])
        print(f"{name}: {share}at t = {event['time']:.10g} s and ({where}) m")
    for key, units in (("metrics", "metric_units"), ("estimation", "estimation_units")):
        if summary[key]:
            print(f"{key.capitalize()}:")
        for name, spread in summary[key].items():
            print(f"  {name:<24} {Spread(**spread).in_words(summary[units].get(name, ''))}")
    headings = {"final": "At the end", "final_std": "Standard deviation"}
    if summary["final_std"]:
        headings["final"] = f"Mean at the end, over {runs - lost:,}"
    for key, heading in headings.items():
        if summary[key]:
            print(f"{heading}:")
            for name, numbers in summary[key].items():
                print(f"  {_LABELS[name]:<25}" + "".join(f"{n + 0.0:>13.6g}" for n in numbers))
    if summary["estimated_error"]:
        occurred = [name for name, event in summary["events"].items() if event["runs"]]
        _print_error(summary["estimated_error"], occurred)
    written = [
        summary[key] for key in ("output", "imu", "fixes", "depth", "report") if summary.get(key)
    ]
    print(f"Wrote {', '.join(written)}" if written else "Keep it with -o FILE or --report PAGE.")
