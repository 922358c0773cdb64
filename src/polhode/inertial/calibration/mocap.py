"""The time offset and the rotation between an IMU and motion capture, from the turns of both."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from polhode.errors import InputError, warn
from polhode.groups.so3 import SO3
from polhode.inertial.calibration.ellipsoid import SYMMETRIC
from polhode.inertial.calibration.regression import Fit, fitted
from polhode.jit.elementwise import Array
from polhode.jit.fold import Indices
from polhode.logs import offsets
from polhode.logs.imu import ImuLog
from polhode.logs.timing import Bracket, is_gap, usual_step
from polhode.logs.trajectory import Trajectory

_SPAN = 0.15  # Seconds between two poses that are compared: long against their noise.
_MARGIN = 0.1  # Seconds by which a fit may move the offset.
_LEAST_SPANS, _MOST_SPANS = 60, 4000
_LEAST_TURN = 0.1  # Of the turn that a twentieth of the spans exceed.
_MOST_MISFIT, _RIVAL = 0.5, 1.5
_IN_STEP = 0.05  # Seconds. Of offsets that fit alike, one as small as this is believed.
# Of the offset, the clocks' drift, the mounting, and the gyro's bias and symmetric scale error.
_PRIORS = np.repeat([0.1, 1e-3, 1.0, 0.3, 0.03], [1, 1, 3, 3, 6])
OFFSET, DRIFT, MOUNTING, BIAS, SCALE = 0, 1, slice(2, 5), slice(5, 8), slice(8, 14)


class UndeterminedError(InputError):
    """The logs do not determine what was asked. The message has the cause and the remedy."""


class GyroPath(NamedTuple):
    """The attitude that a gyro gives, from any start. Samples are of instants, as in `navigate`."""

    time: Array
    attitude: SO3

    @staticmethod
    def of(time: Array, rates: Array) -> "GyroPath":
        turns = (rates[1:] + rates[:-1]) * (np.diff(time)[:, None] / 2.0)
        return GyroPath(time, SO3.exp_map(np.r_[np.zeros((1, 3)), turns]).cumulative_product())

    def at(self, times: Array) -> SO3:
        around = Bracket.of(self.time, times, np.inf)
        return self.attitude[around.before].interpolate(
            self.attitude[around.after], around.fraction
        )


@dataclass(frozen=True)
class MocapFit:
    """How the two logs are related, for poses whose times are from the IMU's epoch."""

    imu: ImuLog
    poses: Trajectory
    offset: float = 0.0  # At the middle of the IMU's log.
    drift: float = 0.0  # Its rate of change.
    mounting: SO3 = SO3.identity()  # noqa: RUF009
    bias: Any = 0.0
    scale: Any = 0.0

    def moved(self, by: Array) -> "MocapFit":
        return replace(
            self,
            offset=self.offset + by[OFFSET],
            drift=self.drift + by[DRIFT],
            mounting=SO3.exp_map(by[MOUNTING]) @ self.mounting,
            bias=self.bias + by[BIAS],
            scale=self.scale + by[SCALE][SYMMETRIC],
        )

    def times(self, rows: Indices) -> Array:
        """Of some poses, on the IMU's clock."""
        time = self.poses.time[rows] - self.offset
        return np.asarray(time - self.drift * (time - self.imu.time[[0, -1]].mean()))

    def path(self) -> GyroPath:
        """Of the tracked body."""
        matrix = self.mounting.as_matrix() @ (np.eye(3) + self.scale)
        return GyroPath.of(self.imu.time, (self.imu.gyro - self.bias) @ matrix.T)

    def spans(self, count: int, poses: Any = True) -> Indices:
        """(n, count): rows of poses that follow one another, where the IMU has no gap.

        `poses` flags those that may be used. A span without a turn says nothing, and is left out.
        """
        rows = np.flatnonzero(np.broadcast_to(poses, len(self.poses)))
        time = self.poses.time[rows]
        step = max(_SPAN, 0.75 * usual_step(time))
        chains = time.searchsorted(time[:, None] + step * np.arange(count)).clip(max=len(time) - 1)
        steps = np.diff(time[chains])
        chains = rows[chains[((steps > 0.5 * step) & (steps < 2.5 * step)).all(axis=1)]]
        ends = self.times(chains[:, [0, -1]]) + np.array([-_MARGIN, _MARGIN])
        first, last = self.imu.time.searchsorted(ends).T
        gaps_before = np.cumsum(np.r_[False, is_gap(self.imu.time), True])
        chains = chains[(first > 0) & (gaps_before[first - 1] == gaps_before[last])]
        if len(chains):
            angles = self.poses.attitude[chains[:, 0]].angle_to(self.poses.attitude[chains[:, -1]])
            chains = chains[angles >= _LEAST_TURN * np.quantile(angles, 0.95)]
        return np.asarray(chains[:: len(chains) // _MOST_SPANS + 1])

    def turns(self, spans: Indices, path: GyroPath) -> tuple[SO3, SO3]:
        """Over each span, by the poses and by a gyro."""
        seen, felt = self.poses.attitude[spans], path.at(self.times(spans.ravel()))
        return seen[:, 0].inverse() @ seen[:, 1], felt[::2].inverse() @ felt[1::2]


class MocapTurns(NamedTuple):
    """The result of the fit, with each span's mean rate in the body's axes."""

    alignment: MocapFit
    fit: Fit
    time: Array
    seen: Array
    felt: Array
    has_two_axes: bool


def aligned(imu: ImuLog, poses: Trajectory) -> MocapTurns:
    """Both logs have rising times and no NaN. Raises `UndeterminedError`."""
    start = _first_guess(imu, poses)
    spans = start.spans(2)

    def errors(by: Array) -> Array:
        moved = start.moved(by)
        seen, felt = moved.turns(spans, moved.path())
        return seen.minus(felt)

    # Interpolation averages noise, so a narrower slope would favour the times between samples.
    widths = {OFFSET: 2.0 * usual_step(imu.time)}
    fit = fitted(errors, np.zeros(len(_PRIORS)), _PRIORS, 1e-7, widths)
    found = start.moved(fit.values)
    seen, felt = (each.log_map() for each in found.turns(spans, found.path()))
    spreads = np.sqrt(np.linalg.eigvalsh(np.cov(felt[fit.inliers].T)).clip(0.0))
    times = found.times(spans)
    seconds = np.diff(times)
    return MocapTurns(
        found, fit, times.mean(axis=1), seen / seconds, felt / seconds, spreads[1] > 2.0 * fit.rms
    )


def _first_guess(imu: ImuLog, poses: Trajectory) -> MocapFit:
    """Among the offsets at which the speeds of turning agree, that at which the axes do too."""
    path, time, attitude = GyroPath.of(imu.time, imu.gyro), poses.time, poses.attitude
    lag = max(1, round(_SPAN / 3.0 / usual_step(time))) if len(time) > _LEAST_SPANS else len(time)
    if lag >= len(time) - 1:
        raise UndeterminedError("There are too few poses. Log half a minute of turning or more.")
    middles, seconds = (time[lag:] + time[:-lag]) / 2.0, time[lag:] - time[:-lag]
    speeds = attitude[lag:].angle_to(attitude[:-lag]) / seconds
    own = imu.time, np.linalg.norm(imu.gyro, axis=1)
    rated: list[tuple[float, MocapFit]] = []
    # The clocks may be unrelated, and the logs still have begun or ended together.
    for shift in dict.fromkeys([0.0, time[0] - imu.time[0], time[-1] - imu.time[-1]]):
        for offset in (0.0, *offsets.likely_offsets(*own, middles - shift, speeds)):
            rated += _rated(MocapFit(imu, poses, shift + offset), path)
        if rated and min(misfit for misfit, _ in rated) < _MOST_MISFIT:
            break
    if not rated:
        raise UndeterminedError("The logs share too few turns. Log half a minute of them or more.")
    least, best = min(rated, key=lambda each: each[0])
    if least >= _MOST_MISFIT:
        raise UndeterminedError(
            "The poses' turns do not match the gyro's, at any offset of up to "
            f"{offsets.MAX_OFFSET:g} s. Turn it briskly back and forth about each axis, and check "
            "the poses' convention with polhode detect."
        )
    alike = [each for misfit, each in rated if misfit < _RIVAL * least + 1e-3]
    if (period := max(abs(each.offset - best.offset) for each in alike)) > _MARGIN:
        best = min(alike, key=lambda each: abs(each.offset))
        repeats = f"The motion repeats itself, so offsets {period:.2g} s apart fit alike."
        if abs(best.offset) > _IN_STEP:
            raise UndeterminedError(f"{repeats} Turn it without a steady rhythm.")
        warn(f"{repeats} The least is taken.")
    return best


def _rated(guess: MocapFit, path: GyroPath) -> list[tuple[float, MocapFit]]:
    """The best near a guess, with the share of the turns that it leaves. None if they are few."""
    if len(spans := guess.spans(2)) < _LEAST_SPANS:
        return []
    spans = spans[:: len(spans) // 500 + 1]

    def turned(offset: float) -> tuple[float, SO3]:
        both = (each.log_map() for each in replace(guess, offset=offset).turns(spans, path))
        seen, felt = (each - each.mean(axis=0) for each in both)  # A bias is no misfit.
        if not (seen.T @ felt).any():
            return np.inf, guess.mounting
        sizes = np.linalg.norm(seen, axis=1) + np.linalg.norm(felt, axis=1) + 1e-12
        weights = np.minimum(1.0, np.median(sizes) / sizes) ** 2  # Nor does a wild pose count much.
        mounting = SO3.from_vector_pairs(world=seen, body=felt, weights=weights)
        left = np.linalg.norm(seen - mounting.rotate(felt), axis=1) + 1e-12
        return float(np.median(left) / np.median(sizes / 2.0)), mounting

    misfit, offset = offsets.refined(lambda at: turned(at)[0], guess.offset, _MARGIN / 4.0)
    return [(misfit, replace(guess, offset=offset, mounting=turned(offset)[1]))]
