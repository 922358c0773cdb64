"""Runs the filter through the keyframes, for one guess or for many in lanes."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from polhode.algebra.vector import ZERO
from polhode.estimation.imu_step import IDENTITY
from polhode.inertial import scan
from polhode.inertial.filter import SIZE, Belief, FilterState
from polhode.inertial.scan import Running, Setting
from polhode.jit import Table, leaves, rebuild
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan
from polhode.jit.stepping import stay

ANY_STATE = FilterState(IDENTITY, ZERO, ZERO, 0.0)
STATE_WIDTH = len(leaves(ANY_STATE))

WEIGHT = 16  # A step of the filter, in steps of a flight.


def _brief(_setting: Setting, now: Running, _: float) -> Any:
    return now.belief.cost, now.belief.state.pose.rotation, now.track


def _run(setting: Setting, belief: Belief, guesses: int, observe: Any, rows: Any) -> Any:
    start = Running(
        belief,
        scan.Track(0.0, 0.0, 0.0, setting.aids[0].time, 0.0, ZERO),
        scan.NO_INNOVATION,
        scan.NO_JUMP,
    )
    like = observe(setting, start, 0.0)
    filtered = Scan(scan.step, start, {observe: [len(leaves(like))]}, weight=WEIGHT, compiled=True)
    return like, filtered.rows(setting, np.add(rows, 1), bodies=guesses)[0]


class Forward:
    """One run of the filter. Each number of `running` is an array over the keyframes."""

    def __init__(self, setting: Setting, belief: Belief, count: int | None = None) -> None:
        rows = np.arange(count or len(setting.legs))
        self._like, output = _run(setting, belief, 1, stay, rows)
        self.rows: Array = output[0]
        ends = np.cumsum([STATE_WIDTH, SIZE, len(belief.covariance.lower)])
        self.states, _, self.covariances, _ = np.split(output[0], ends, axis=1)

    @cached_property
    def running(self) -> Any:
        return rebuild(self._like, self.rows.T)

    @cached_property
    def table(self) -> Table[Any]:
        return Table(self._like, self.rows)


def compare(setting: Setting, belief: Belief, guesses: int, rows: Any) -> Any:
    """The cost, the attitude and the `Track`, each of whose numbers is (guesses, rows)."""
    like, output = _run(setting, belief, guesses, _brief, rows)
    return rebuild(like, np.moveaxis(output, -1, 0))


def about(setting: Setting, states: Array) -> Setting:
    return replace(setting, about=Table(ANY_STATE, states))
