"""A flight's measured motion and its commands, from one or more logs, on one clock."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polhode.analysis.logged_commands import Commands, commands_in
from polhode.errors import InputError, warn
from polhode.formats.motors import Motors
from polhode.formats.reader import reading
from polhode.formats.stored import IMU, TRAJECTORY
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.imu import ImuLog
from polhode.logs.log import Log
from polhode.logs.timing import gaps, usual_step
from polhode.logs.trajectory import Trajectory
from polhode.simulation.trimming.plant import Plant
from polhode.units import STANDARD_GRAVITY

LogLike = str | os.PathLike[str] | Log

_SMOOTHED = 0.2  # Seconds.


@dataclass(frozen=True)
class Record:
    """Each array has a row for each time."""

    name: str
    time: Array
    rate: Array  # A gyro's, or else in body axes.
    force: Array | None  # An accelerometer's.
    pose: Array | None  # Position, velocity and attitude.
    has_gyro: bool
    commands: Commands
    holes: Array  # (k, 2): the times between which something was not logged.

    @staticmethod
    def of(given: LogLike | Sequence[LogLike], plant: Plant, options: dict[str, Any]) -> "Record":
        name, logs, channels = _opened(given, options)
        imu = next((x for x in logs if isinstance(x, ImuLog) and x.gyro is not None), None)
        track = next((x for x in logs if isinstance(x, Trajectory) and _has_pose(x)), None)
        if (main := imu if imu and (imu.accel is not None or track) else track) is None:
            raise InputError(
                f"{name}: it has no measured motion to fit.\nGive a log with a gyro and an "
                "accelerometer, or with an attitude and a position or a velocity."
            )
        timed = [(log, (log.epoch_ns - main.epoch_ns) * 1e-9) for log in logs]
        channels = channels and channels._replace(time=channels.time - main.epoch_ns * 1e-9)
        commands = commands_in(name, timed, channels, plant)
        clocks, pose = [commands.time], None
        if track:
            times, pose, rate = _posed(name, track, (track.epoch_ns - main.epoch_ns) * 1e-9)
            clocks.append(times)
        time, force = times if main is track else main.time, None
        if isinstance(main, ImuLog):
            readings = main.gyro if main.accel is None else np.c_[main.gyro, main.accel]
            kept = _sound_rows(name, time, readings)
            time, rate = time[kept], main.gyro[kept]
            force = None if main.accel is None else _in_si(name, main.accel[kept], plant)
            if track and pose is not None and track.velocity is None and force is not None:
                pose[:, 3:6] = _smoothed(times, pose[:, 3:6])
            pose = None if pose is None else interpolated(time, times, pose)
        holes: list[Any] = [gaps(clock) for clock in (time, *clocks)]
        holes += [[[-np.inf, clock[0]], [clock[-1], np.inf]] for clock in clocks]
        return Record(name, time, rate, force, pose, main is imu, commands, np.vstack(holes))

    def between(self, start: float, end: float) -> "Record":
        if end < self.time[0] or start > self.time[-1]:
            raise InputError(
                f"{self.name}: it runs from {self.time[0]:.9g} to {self.time[-1]:.9g} s. "
                "Give a start and an end within that."
            )
        kept = slice(*self.time.searchsorted([start, np.nextafter(end, np.inf)]))
        cut = {
            k: x[kept]
            for k in ("time", "rate", "force", "pose")
            if (x := getattr(self, k)) is not None
        }
        return replace(self, **cut)


def interpolated(time: Array, known: Array, rows: Array) -> Array:
    return np.stack([np.interp(time, known, column) for column in rows.T], axis=-1)


def _opened(given: Any, options: dict[str, Any]) -> tuple[str, list[Any], Motors | None]:
    names, logs, channels = [], list[Any](), None
    for each in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(each, Log):
            with reading(each, **options) as reader:
                kinds = [kind for kind in (IMU, TRAJECTORY) if len(reader.offered(kind)) == 1]
                logs += [columns] if (columns := reader.commands()) else []
                logs += [reader.read(kind) for kind in kinds or [IMU] * (not columns)]
                channels = channels or reader.motors()
            names.append(os.fspath(each))
            continue
        if getattr(each, "runs", None):
            raise InputError("The log is an ensemble. Give one run, as by simulate(..., replay=0).")
        logs += [each, *filter(None, [getattr(each, "imu", None)])]
        names.append(each.source.path if each.source else "The log")
        if not channels and each.source and each.source.format in ("ulog", "dataflash"):
            with reading(each.source.path) as reader:
                channels = reader.motors()
    if not logs:
        raise InputError("log is empty. Give a file, or a log that was read or simulated.")
    return " with ".join(dict.fromkeys(names)), logs, channels


def _has_pose(log: Trajectory) -> bool:
    """For most of its length."""
    given = [each for each in (log.position, log.velocity) if each is not None]
    if log.attitude is None or not given or log.world != "ENU":
        return False
    return bool(np.isfinite(np.hstack(given)).all(axis=1).mean() > 0.5)


def _sound_rows(name: str, time: Array, numbers: Array) -> Any:
    rows = np.flatnonzero(np.isfinite(numbers).all(axis=1))
    rows = rows[np.unique(time[rows], return_index=True)[1]]
    if len(rows) < 3:
        raise InputError(f"{name}: it has under three whole rows of motion. Give a longer log.")
    return rows


def _posed(name: str, log: Trajectory, offset: float) -> tuple[Array, Array, Array]:
    """The times, the poses and the rates. What the log lacks is from differences of the rest."""
    given = [x for x in (log.position, log.velocity) if x is not None]
    rows = _sound_rows(name, log.time, np.hstack([*given, wxyz := log.attitude.as_wxyz()]))
    time, wxyz = log.time[rows] + offset, wxyz[rows]
    wxyz *= np.cumprod(np.r_[1.0, np.where(np.vecdot(wxyz[1:], wxyz[:-1]) < 0.0, -1.0, 1.0)])[
        :, None
    ]
    position = np.zeros((len(rows), 3)) if log.position is None else log.position[rows]
    velocity = np.gradient(position, time, axis=0) if log.velocity is None else log.velocity[rows]
    if log.angular_velocity is not None and np.isfinite(log.angular_velocity[rows]).all():
        rate = log.angular_velocity[rows]
    else:
        attitude = SO3.from_wxyz(wxyz)
        turned = np.cumsum(np.r_[[[0.0] * 3], attitude[1:].minus(attitude[:-1])], axis=0)
        rate = np.gradient(turned, time, axis=0)
    return time, np.hstack([position, velocity, wxyz]), rate


def _smoothed(time: Array, velocity: Array) -> Array:
    """The noise of differences would dilute the drag that is fitted against them."""
    from scipy.signal import savgol_filter

    count = min(round(_SMOOTHED / usual_step(time)), len(time) - 1) | 1
    return np.asarray(savgol_filter(velocity, count, 2, axis=0)) if count > 3 else velocity


def _in_si(name: str, force: Array, plant: Plant) -> Array:
    """What is borne by its rotors reads about 9.8 m/s², so one that reads about 1 is in g."""
    is_borne = plant.model.world.gravity > 5.0 and (
        plant.hover_speeds or "thrust" in plant.own_inputs
    )
    if not (is_borne and 0.7 < np.median(np.linalg.norm(force, axis=1)) < 1.4):
        return force
    warn(f"{name}: the accelerometer reads about 1 in flight, so it is taken to be in g.")
    return force * STANDARD_GRAVITY
