"""Chooses what gives the heading: the attitudes among the fixes, a magnetometer, or the motion."""

import functools
from dataclasses import replace

import numpy as np

from polhode.inertial import poses
from polhode.inertial.aided import LineUp, NavigateOptions, Solution, solved
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.events import SAME_TIME
from polhode.inertial.fixes import Fixes
from polhode.inertial.magnetic import with_magnetometer
from polhode.inertial.result import Navigation
from polhode.jit.elementwise import Array


def with_fixes(
    name: str, samples: BridgedLog, line_up: LineUp, options: NavigateOptions, notes: list[str]
) -> Navigation:
    without_field = replace(samples, field=None)

    @functools.cache
    def blind(causal: bool) -> Solution:
        return solved(name, without_field, line_up, replace(options, causal=causal))

    def solve(field: Array | None, options: NavigateOptions) -> Solution:
        if field is None:
            return blind(options.causal)
        return solved(name, replace(samples, field=field), line_up, options)

    found, has_field = None, samples.field is not None
    if options.is_odometry:  # Its frame has no north, and it drifts.
        unused = ["their attitudes"] * options.attitudes + ["the magnetometer"] * has_field
        notes += [f"with odometry as fixes, {' and '.join(unused)} went unused"] * bool(unused)
    elif options.attitudes:
        found = _with_attitudes(name, without_field, line_up, options, blind(False), notes)
    if not found and has_field and not options.is_odometry:
        found = with_magnetometer(solve, samples, options, notes).navigation
    found = found or blind(options.causal).navigation
    notes += found.notes
    return found


def _with_attitudes(
    name: str,
    samples: BridgedLog,
    line_up: LineUp,
    options: NavigateOptions,
    blind: Solution,
    notes: list[str],
) -> Navigation | None:
    judgement = poses.judged(blind, options.attitude_sigma)
    if judgement.fault:
        notes.append(judgement.fault)
        return None

    def with_sigma(delay: float, notes: list[str]) -> Fixes:
        fixes = line_up(delay, notes)
        times = judgement.outliers + (blind.navigation.fix_delay - delay)
        is_good = np.isfinite(fixes.attitude[:, 0])
        is_good[fixes.time[:-1].searchsorted(times - SAME_TIME)] = False
        return replace(fixes, attitude_sigma=judgement.sigma * is_good)

    delay = options.fix_delay if options.causal else blind.navigation.fix_delay
    options = replace(options, lasting=judgement.lasting, fix_delay=delay)
    found = solved(name, samples, with_sigma, options)
    if fault := poses.unfollowed(found):
        notes.append(fault)
        return None
    if len(times := judgement.outliers):
        notes.append(
            f"attitudes refused as outliers: {len(times):,}, the first at t = {times[0]:.3f} s"
        )
    return replace(found.navigation, attitude_sigma=judgement.sigma)
