"""Lays a record out for the replay kernel, and judges which stretches of it are free flight.

Measurements are averaged in bins. The changes of rate and velocity are compared within segments of
bins, and a motion that was not measured starts afresh in each window of segments.
"""

from typing import Any

import numpy as np

from polhode import memory
from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import ZERO, Vec3
from polhode.analysis.record import Record, interpolated
from polhode.engine.replay import LogRow, Window
from polhode.errors import InputError
from polhode.groups.so3 import SO3
from polhode.jit import Table, leaves
from polhode.jit.elementwise import Array
from polhode.logs.timing import usual_step
from polhode.simulation.outcome import Flags
from polhode.simulation.trimming.plant import Plant

SEGMENTS_A_WINDOW, FEWEST_SEGMENTS = 8, 10
_BIN, _SEGMENT, _WARM_UP = 0.01, 0.25, 0.5  # In seconds.
_LONGEST_GAP = 0.25
_FEWEST_BINS, _USUAL_SEGMENTS = 5, 40
_LEVEL = Quat(1.0, 0.0, 0.0, 0.0)


class Timeline:
    """`time` is (segments, bins), and `measured` has six channels after that."""

    def __init__(self, record: Record, plant: Plant) -> None:
        period = usual_step(record.time) or 1.0
        in_bin = max(1, round(_BIN / period))
        most = len(record.time) // in_bin // _USUAL_SEGMENTS
        in_segment = max(_FEWEST_BINS, min(round(_SEGMENT / period / in_bin), most))
        self.shape = len(record.time) // (in_bin * in_segment), in_segment, in_bin
        if self.shape[0] < FEWEST_SEGMENTS:
            raise InputError(
                f"{record.name}: {len(record.time):,} rows are too few to fit and to judge."
                f"\nGive at least {FEWEST_SEGMENTS * in_segment * in_bin:,}."
            )
        self.record = record = record.between(-np.inf, record.time[np.prod(self.shape) - 1])
        self._plant, self.time = plant, self._binned(record.time)
        moving = record.pose[:, 3:6] if record.force is None else record.force  # type: ignore[index]
        self.measured = self._binned(np.c_[moving, record.rate])

    def _binned(self, rows: Array) -> Array:
        found: Array = rows.reshape(*self.shape, *rows.shape[1:]).mean(axis=2)
        return found

    def samples(self, delay: float) -> tuple[Table[LogRow], Any]:
        """With the number of steps at the end of each bin."""
        record, (_, bins, in_bin) = self.record, self.shape
        logged, commands = record.commands.time + delay, record.commands.values
        grid = self._grid(logged)
        memory.require(
            8 * len(grid) * (40 + 9 * commands.shape[1]), record.name, "Give start and end."
        )
        at = grid.searchsorted(record.time)
        dt, weight, begins = (
            np.diff(grid, append=grid[-1]),
            np.zeros(len(grid)),
            np.zeros(len(grid)),
        )
        weight[at] = 1.0 / in_bin
        for level, every in enumerate(np.cumprod([in_bin, bins, SEGMENTS_A_WINDOW]), 1):
            begins[at[::every]] = level
        held = commands[(logged.searchsorted(grid + 1e-9, "right") - 1).clip(0)]
        drifts = (interpolated(time, logged, commands) - held for time in (grid, grid + 0.5 * dt))
        rates = interpolated(grid, record.time, record.rate)
        pose = [] if record.pose is None else [interpolated(grid, record.time, record.pose)]
        columns = [
            grid,
            dt.clip(max=_LONGEST_GAP),
            rates,
            np.r_[rates[1:], rates[-1:]],
            *pose,
            held,
        ]
        columns += [*drifts, weight, begins, np.cumsum(begins == 3) - 1.0]
        zeros, posed = (0.0,) * commands.shape[1], (ZERO, ZERO, _LEVEL) if pose else None
        like = LogRow(0.0, 0.0, (ZERO, ZERO), posed, zeros, (zeros, zeros), 0.0, 0.0, 0.0)
        return Table(like, np.column_stack(columns)), at[in_bin - 1 :: in_bin] + 1

    def _grid(self, logged: Array) -> Array:
        """The times of the measurements and the commands, with more where a step would be long."""
        time, longest = self.record.time, self._plant.model.step
        within = logged[(logged > time[0]) & (logged < time[-1])]
        nearest = time[np.rint(np.interp(within, time, np.arange(len(time)))).astype(int)]
        known = np.union1d(time, within[np.abs(within - nearest) > 1e-9])
        steps = np.diff(known)
        parts = np.where(steps > _LONGEST_GAP + longest, 1, np.ceil(steps / longest - 1e-6).clip(1))
        numbers = np.r_[0.0, np.cumsum(parts)]
        grid: Array = np.interp(np.arange(numbers[-1] + 1.0), numbers, known)
        return grid

    def windows(self) -> Table[Window] | None:
        """The first guess is that the mean specific force in each is vertical."""
        if (record := self.record).force is None or record.pose is not None:
            return None
        model, start = self._plant.model, self._plant.start.motion.state
        assert model.imu is not None
        to_sensor = np.reshape(leaves(model.imu.sensor.to_sensor), (3, 3))
        dt = np.diff(record.time, prepend=record.time[0]).clip(max=_LONGEST_GAP)
        turned = SO3.exp_map(record.rate @ to_sensor * dt[:, None]).cumulative_product()
        firsts = np.arange(0, len(dt), SEGMENTS_A_WINDOW * self.shape[1] * self.shape[2])
        mean = np.add.reduceat(turned.rotate(record.force @ to_sensor), firsts)
        up = turned[firsts].inverse().rotate(mean)
        halfway = np.c_[np.linalg.norm(up, axis=1) + up[:, 2] + 1e-9, np.cross(up, [0, 0, 1])]
        attitude = SO3.from_wxyz(halfway / np.linalg.norm(halfway, axis=1, keepdims=True))
        velocity = attitude.rotate([*start.attitude.conjugate().rotate(start.velocity)])
        rows = np.c_[velocity, attitude.as_wxyz(), np.zeros((len(firsts), 2))]
        return Table(Window(Vec3(0.0, 0.0, 0.0), _LEVEL, (0.0, 0.0)), rows)

    def whole(self, start: float) -> Flags:
        """The segments that have no hole, and are not so soon after one that a rotor is behind."""
        first, last = self.record.time.reshape(len(self.time), -1)[:, [0, -1]].T
        settling = min(_WARM_UP, 0.1 * (last[-1] - first[0]))
        found: Flags = first >= max(start, first[0] + settling)
        for before, after in self.record.holes:
            found &= (last <= before) | (first >= after + min(settling, 10.0 * (after - before)))
        return found

    def grounded(self, among: Flags) -> Flags:
        """Where the weight is borne by something other than the thrust, and next to that."""
        record, plant = self.record, self._plant
        values, count = record.commands.values, len(plant.hover_speeds)
        if (
            not among.any()
            or not (count or "thrust" in plant.own_inputs)
            or plant.model.world.gravity <= 0
        ):
            return np.zeros(len(among), bool)
        effort = (values[:, plant.rotors] ** 2).sum(axis=1) if count else values[:, 0]
        effort = self._binned(np.interp(record.time, record.commands.time, effort)).mean(axis=1)
        gravity, moving = plant.model.world.gravity, self.measured[..., :3]
        felt = moving.mean(axis=1)
        if record.force is None:
            felt = (moving[:, -1] - moving[:, 0]) / np.ptp(self.time, axis=1)[:, None] + [
                0,
                0,
                gravity,
            ]
        felt = np.linalg.norm(felt, axis=1) / gravity
        is_working = among & (effort > 0.0) & (effort >= 0.5 * np.percentile(effort[among], 95))
        if not is_working.any():
            return np.asarray(np.abs(felt - 1.0) < 0.15)
        to_hover = np.median(effort[is_working] / felt[is_working].clip(0.1))
        is_borne = (felt > 0.85) & (effort < 0.65 * to_hover * felt)
        return np.convolve(is_borne, np.ones(3), "same") > 0
