"""The section for how closely a mission was followed."""

import numpy as np

from polhode.jit.elementwise import Array
from polhode.logs.legend import TRACKING_RMS, WANTED_POSITION, WANTED_YAW
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Section
from polhode.report.plots import AXIS_COLOURS, level
from polhode.report.runs import featured, of_featured, plot_of_runs, rows_flown
from polhode.report.signals import is_aircraft, table_of


def tracking(log: Trajectory) -> Section | None:
    facts, plots = dict[str, str](), []
    if log.position is not None and (wanted := table_of(log, WANTED_POSITION, 3)) is not None:
        error = log.position - wanted
        distance = np.linalg.norm(error, axis=-1, keepdims=True)
        plots.append(plot_of_runs(log, "Tracking error", distance, ["distance"], "m", wide=True))
        plots.append(plot_of_runs(log, "Error by axis", error, "xyz", "m"))
        if found := _rms_and_peak(log, distance):
            rms, peak, when = found
            over = "the rows"
            if (running := table_of(log, TRACKING_RMS)) is not None:
                # It saw every update, where the rows may miss what happens between them.
                if np.isfinite(last := of_featured(log, running)[-1, 0]):
                    rms, over = last, "every update of the controller"
                facts |= _across_runs(log, running[..., -1, 0])
            level(plots[0].figure, log.time, rms, "RMS", AXIS_COLOURS[0])
            facts = {
                "RMS error": f"{rms:.4g} m, over {over}",
                "Peak error": f"{peak:.4g} m, at {when:g} s",
            } | facts
    wanted_yaw = None if is_aircraft(log) else table_of(log, WANTED_YAW)  # It crabs in wind.
    if log.attitude is not None and wanted_yaw is not None:
        yaw = log.attitude.as_euler("ZYX")[..., :1]
        turn = (np.degrees(yaw - wanted_yaw) + 180.0) % 360.0 - 180.0
        plots.append(plot_of_runs(log, "Yaw error", turn, ["yaw"], "deg"))
        if found := _rms_and_peak(log, turn):
            facts["Yaw error"] = "{:.3g}° RMS, and a peak of {:.3g}° at {:g} s".format(*found)
    text = "Flown minus reference, in world axes."
    if log.source is not None and log.source.convention.world != log.world:
        text += (
            f" The reference's columns are not converted, so they are taken to be in {log.world}."
        )
    return Section("Tracking", text, facts, plots) if plots else None


def _rms_and_peak(log: Trajectory, errors: Array) -> tuple[float, float, float] | None:
    """Of the featured run, with the time of the peak."""
    sizes = np.abs(of_featured(log, errors)[rows_flown(log), 0])
    if np.isnan(sizes).all():
        return None
    row = np.nanargmax(sizes)
    return np.sqrt(np.nanmean(sizes**2)), sizes[row], log.time[row]


def _across_runs(log: Trajectory, rms: Array) -> dict[str, str]:
    # A crashed run's figure covers only the part of the mission that it flew.
    runs = [r for r in range(log.runs or 0) if r not in log.crashed and np.isfinite(rms[r])]
    if not runs or runs == [featured(log)]:
        return {}
    least, median, most = np.quantile(rms[runs], [0.0, 0.5, 1.0])
    return {
        f"RMS of the {len(runs):,} that finished": f"{least:.4g} to {most:.4g} m, with a median of "
        f"{median:.4g} m. The worst is run {runs[rms[runs].argmax()]}."
    }
