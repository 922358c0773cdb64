"""Runs the navigation filter through events, for one guess or for many in lanes."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polhode.algebra.se3 import Pose
from polhode.estimation import inertial_scan
from polhode.estimation.inertial_filter import Belief, InertialFilter, Innovation, Prior, Variances
from polhode.estimation.inertial_scan import Running, Setting
from polhode.estimation.kalman import Update
from polhode.estimation.recovery import NO_JUMP, Track
from polhode.groups.so3 import SO3
from polhode.inertial import events, guesses
from polhode.inertial.events import Layout
from polhode.jit import Table, leaves, rebuild, values
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan
from polhode.jit.stepping import columns
from polhode.physics.world import World

WEIGHT = 16  # A step of the filter, in steps of a flight.


def brief(_setting: Setting, now: Running, _: float) -> Any:
    return now.belief.cost, now.belief.state.pose.rotation, now.track.misfit, now.track.accepted


BRIEF_WIDTH = 7


class Shape:
    """Where the numbers of the filter's state are in a row, and the scans that step such rows."""

    def __init__(self, belief: Belief, axes: int) -> None:
        none, self.size = (0.0,) * axes, len(belief.error)
        self.like = Running(
            belief, Track((0.0, 0.0), 0.0), Innovation(none, none, 0.0, 0.0), NO_JUMP, ()
        )
        self.at = values.layout(self.like)
        self.width, last = len(leaves(self.like)), self.at.belief.covariance.lower[-1]
        self.state = slice(self.at.belief.error[0])
        self.error = slice(self.state.stop, self.state.stop + self.size)
        self.covariance, self.belief = slice(self.error.stop, last + 1), slice(last + 2)

        trail = ((belief.error, Update(belief.error, 0.0, 0.0)),) * axes
        whole = replace(self.like, trail=trail)
        self.states, self.records = Table.empty(belief.state), Table.empty(whole)
        self.with_jumps = Table.empty((belief.state, NO_JUMP))
        self.with_rows = Table.empty((0.0, belief.state))
        self.whole_width = len(leaves(whole))
        how: dict[str, Any] = {"weight": WEIGHT, "compiled": True}
        self.many = Scan(inertial_scan.step, self.like, {brief: [BRIEF_WIDTH]}, **how)
        self.one = Scan(inertial_scan.step, whole, **how)
        seen: Any = {inertial_scan.smoothed: [self.state.stop, 3]}
        self.back = Scan(inertial_scan.step_back, (0.0, belief.error), seen, **how)

    def starts(self, belief: Belief, count: int, time: Any, is_placed: bool) -> Array:
        rows = np.zeros((count, self.width))
        rows[:, self.belief] = columns(belief, count)
        rows[:, self.at.track.last_good], rows[:, self.at.track.placed] = time, is_placed
        return rows

    def place(self, rows: Array, sigmas: Any) -> None:
        """Give the position in some rows these sigmas, of its level part and its height."""
        up = SO3.from_wxyz(rows[:, :4]).as_matrix()[:, 2, :, None]
        block = sigmas[0] ** 2 * np.eye(3) + (sigmas[1] ** 2 - sigmas[0] ** 2) * up * up.mT
        rows[:, self.covariance][:, :6] = block[:, *np.tril_indices(3)]

    def variance_of(self, error: int) -> int:
        return int(self.covariance.start) + error * (error + 3) // 2

    def innovations(self, rows: Array) -> Any:
        """An `Innovation` whose numbers are columns."""
        return rebuild(self.at.innovation, (rows[:, at] for at in leaves(self.at.innovation)))


@functools.lru_cache(maxsize=16)
def _shape(belief: values.Structure, axes: int) -> Shape:
    return Shape(belief.example, axes)


class Passes:
    """The filter in one world, with one set of aids and one prior."""

    def __init__(self, world: World, layout: Layout, prior: Prior, pose: Pose) -> None:
        self.world, self.layout = world, layout
        self.first = self.belief(pose, prior)
        self.shape = _shape(values.Structure(self.first), layout.widths[0])

    def filter(self, noise: Sequence[Any] = (0.0,) * 5) -> InertialFilter:
        return InertialFilter(self.world, Variances(*noise), self.layout.aids)

    def belief(self, pose: Pose, prior: Prior) -> Belief:
        return Belief.at_first(self.filter(), pose, prior)

    def setting(
        self, tried: Array, legs: Array, rows: Array, about: Array | None = None
    ) -> Setting:
        """For guesses in rows, or for one."""
        numbers: Any = tried.T if tried.ndim > 1 else tried.tolist()
        return Setting(
            self.filter(numbers[guesses.NOISE]),
            numbers[guesses.FIXES],
            events.LEGS.holding(legs),
            self.layout.table.holding(rows),
            float(about is None),
            self.shape.states if about is None else self.shape.states.holding(about),
        )

    def forward(self, setting: Setting, start: Array, count: int) -> Array:
        """One guess's row after each of so many events, with its trail."""
        starts = np.zeros((1, self.shape.whole_width))
        starts[0, : len(start)] = start
        return np.asarray(self.shape.one.rows(setting, np.arange(count) + 1, starts=starts)[0][0])

    def compare(self, setting: Setting, starts: Array, after: Any) -> tuple[Array, ...]:
        """Each guess's cost, attitude, misfit and count of accepted fixes, after some events."""
        rows = self.shape.many.rows(setting, np.add(after, 1), starts=starts)[0]
        return np.nan_to_num(rows[..., 0], nan=np.inf), rows[..., 1:5], rows[..., 5], rows[..., 6]
