"""The guesses of a streaming navigation filter, stepped one event at a time."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polhode import memory
from polhode.algebra.se3 import Pose
from polhode.estimation import inertial_scan
from polhode.estimation.inertial_filter import Prior
from polhode.inertial import events, guesses, passes
from polhode.inertial.events import Layout
from polhode.inertial.passes import Passes
from polhode.jit import threads
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Recording, Stepper
from polhode.physics.world import World

_COPIES = 8  # Of the states, as checkpoints and while they grow.


class Checkpoint(NamedTuple):
    sample: int
    time: float
    rows: Array
    leader: Any
    last_read: dict[Any, float]  # The time for each sensor.


class FilterBank:
    """`rows` is (vehicles, guesses, width), and `leader` is each vehicle's likeliest guess."""

    def __init__(
        self,
        world: World,
        layout: Layout,
        prior: Prior,
        pose: Pose,
        tried: Array,
        costs: Array,
        vehicles: int,
        is_placed: bool,
    ) -> None:
        """`pose` has a row for each guess of each vehicle."""
        self._given, self.tried, self._each = (world, prior, pose), tried, np.arange(vehicles)
        self.layout, self.leader, self._has_news = layout, np.zeros(vehicles, int), False
        self.passes = Passes(world, layout, prior, pose)
        first = replace(self.passes.first, cost=np.tile(costs, vehicles))  # type: ignore[arg-type]
        self.rows = self._rows(first, is_placed)
        self.sample, self.time = 0, 0.0  # Of the last keyframe.
        self.last_read: dict[Any, float] = {}
        self._bind()

    def _rows(self, belief: Any, is_placed: bool) -> Array:
        count, shape = len(self._each) * len(self.tried), self.passes.shape
        memory.require(
            8 * _COPIES * count * shape.width,
            f"Navigator: {len(self.tried)} guesses for each of {len(self._each):,} vehicles",
            "Give the noise and a start, which leaves fewer guesses, or take fewer vehicles.",
        )
        return shape.starts(belief, count, 0.0, is_placed).reshape(len(self._each), -1, shape.width)

    def _bind(self) -> None:
        vehicles, count = self.rows.shape[:2]
        bodies, width = vehicles * count, len(self.layout.table.rows[0, 0])
        each = count if vehicles > 1 else 1  # One vehicle's guesses all read the same row.
        self._leg, self._event = (
            np.zeros((vehicles, each, n)) for n in (len(events.EMPTY_LEG), width)
        )
        setting = replace(
            self.passes.setting(np.tile(self.tried, (vehicles, 1)), self._leg[0], self._event[0]),
            legs=events.LEGS.moved(self._leg.reshape(vehicles * each, 1, -1)),
            events=self.layout.table.moved(self._event.reshape(vehicles * each, 1, -1)),
        )
        # With the observer that `navigate` has, this is the same machine code.
        never = Recording(
            passes.brief,
            np.zeros(0, np.int64),
            np.zeros(0),
            [np.empty((bodies, 0, passes.BRIEF_WIDTH))],
        )
        self._stepper = Stepper(
            inertial_scan.step,
            setting,
            self.passes.shape.like,
            bodies,
            states=self.rows.reshape(bodies, -1),
            recordings=[never],
            weight=passes.WEIGHT,
        )
        self._workers = threads.available()

    def __getstate__(self) -> dict[str, Any]:
        return {key: each for key, each in vars(self).items() if key not in ("passes", "_stepper")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, rows=state["rows"].copy())
        world, prior, pose = self._given
        self.passes = Passes(world, self.layout, prior, pose)
        self._bind()

    def step(self, leg: Array, event: Array | None, sample: int, time: float) -> None:
        """An event of zeros has no reading."""
        self._leg[:], self._event[:] = leg[:, None], 0.0 if event is None else event[:, None]
        self._has_news |= event is not None
        self._stepper.advance(1, self._workers)
        self.sample, self.time = sample, time

    @property
    def leading(self) -> Array:
        return np.asarray(self.rows[self._each, self.leader])

    def _costs(self, rows: Array) -> Array:
        return np.fmin(rows[..., self.passes.shape.at.belief.cost], np.inf)  # Which NaN becomes.

    def choose(self) -> None:
        if self._has_news:
            self.leader, self._has_news = guesses.led(self.leader, self._costs(self.rows)), False

    def spread(self, then: Checkpoint) -> Array:
        return guesses.heading_spread(self._costs(then.rows), then.rows[..., :4], then.leader)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.sample, self.time, self.rows.copy(), self.leader, {**self.last_read})

    def restore(self, saved: Checkpoint) -> None:
        self.sample, self.time, self.rows[:], self.leader, _ = saved
        self.last_read = {**saved.last_read}

    def grow(self, layout: Layout, saved: list[Checkpoint]) -> list[Checkpoint]:
        """Add the states of a new aid, as if they had been there from the start."""
        (world, prior, pose), old, now = self._given, self.passes.shape, self.checkpoint()
        self.layout, self.passes = layout, Passes(world, layout, prior, pose)
        blank, new = self._rows(self.passes.first, False), self.passes.shape

        def grown(point: Checkpoint) -> Checkpoint:
            rows, cost = blank.copy(), old.at.belief.cost
            for ours, theirs in ((new.state, old.state), (new.covariance, old.covariance)):
                part = point.rows[..., theirs]
                rows[..., ours][..., : part.shape[-1]] = part
            rest = point.rows[..., cost : old.at.innovation.values[0]]
            rows[..., new.at.belief.cost : new.at.innovation.values[0]] = rest
            for at, drift in enumerate(layout.aids[-1].drifts(), old.size):
                rows[..., new.variance_of(at)] += drift.walk**2 * point.time
            return point._replace(rows=rows)

        self.rows = grown(now).rows
        self._bind()
        return [*map(grown, saved)]
