"""The page of a trajectory, of an IMU log, or of both."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from polhode.errors import InputError
from polhode.logs.common_frame import place_in_words
from polhode.logs.imu import ImuLog
from polhode.logs.log import Log
from polhode.logs.timing import gaps, usual_step
from polhode.logs.trajectory import Trajectory
from polhode.report import endings, events, motion, status
from polhode.report.aircraft import aircraft
from polhode.report.commands import commands
from polhode.report.estimation import estimation
from polhode.report.free_body import free_body
from polhode.report.metrics import metrics
from polhode.report.page import Page, Section
from polhode.report.replay import replay
from polhode.report.rocket import rocket
from polhode.report.runs import featured
from polhode.report.scenario import scenario
from polhode.report.sensors import sensors, simulated_imu
from polhode.report.signals import other_signals
from polhode.report.tracking import tracking

Builders = tuple[Callable[[Any], Section | list[Section] | None], ...]


def _reading(log: Log) -> Section | None:
    if (source := log.source) is None:
        return None
    facts = source._facts() | {"World shown": log.world}
    if log.epoch_ns:
        facts["Time zero"] = f"{np.datetime64(log.epoch_ns, 'ns')} {source.time_system}"
    if isinstance(log, Trajectory) and log.origin is not None:
        facts["Origin"] = place_in_words(log.origin)
    if source.height_datum:
        facts["Altitudes are above"] = source.height_datum
    facts["Rows"] = f"{len(log):,}"
    if step := usual_step(log.time):
        facts["Usual rate"] = f"{1.0 / step:.4g} Hz"
    holes = len(gaps(log.time))
    facts["Gaps"] = f"{holes:,}, shaded in the plots" if holes else "none"
    return Section(f"{'IMU' if isinstance(log, ImuLog) else 'Trajectory'} as read", facts=facts)


# For each kind of log, in the order of the page. Each gives None when it has nothing to show.
SECTIONS: dict[str, Builders] = {
    Trajectory._KIND: (
        _reading,
        endings.diverged,
        endings.crashed,
        rocket,
        events.events,
        metrics,
        motion.path,
        events.over_the_earth,
        aircraft,
        tracking,
        estimation,
        replay,
        motion.attitude,
        motion.rates,
        commands,
        other_signals,
        free_body,
        simulated_imu,
        scenario,
    ),
    ImuLog._KIND: (_reading, sensors),
}
_OF_THE_AUTOPILOT = (status.modes, status.batteries, status.motors)


def _with_legend(log: Log) -> Log:
    if not isinstance(log, Trajectory) or log._legend is not None:
        return log
    from polhode.simulation.migration import with_legend

    return with_legend(log)


def log_page(title: str, *logs: Log) -> Page:
    logs = tuple(map(_with_legend, logs))
    log = logs[0]
    if not len(log):
        raise InputError(f"{title} has no rows, so there is nothing to draw.")
    subtitle = f"{len(log):,} rows over {log.time[-1] - log.time[0]:g} s."
    if isinstance(log, Trajectory) and log.runs is not None:
        subtitle += (
            f" {log.runs:,} runs: lines show run {featured(log)}, and shading shows the "
            "range of all that did not diverge."
        )
    elif log.runs is not None:
        subtitle += f" {log.runs:,} runs: lines show run 0."
    with np.errstate(all="ignore"):  # A run may grow enormous before it diverges.
        own, *others = (_built(each, SECTIONS[each._KIND]) for each in logs)
        news = [status.messages(log), status.discontinuities(log, own)]
        own[bool(log.source) : bool(log.source)] = filter(None, news)  # After how it was read.
        own += _built(log, _OF_THE_AUTOPILOT)
    return Page(title, subtitle, [*own, *itertools.chain(*others)])


def _built(log: Log, builders: Builders) -> list[Section]:
    built = filter(None, (build(log) for build in builders))
    return [one for some in built for one in (some if isinstance(some, list) else [some])]
