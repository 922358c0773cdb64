"""Lines fixes of position, velocity and attitude up with an IMU's samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.algebra.vector import Vec3
from polhode.errors import InputError
from polhode.estimation import aids
from polhode.inertial.bridged_log import BridgedLog, name_of
from polhode.inertial.events import SAME_TIME, Series
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Trajectory

CLOSEST = 0.04  # In seconds. Of fixes that come faster, the first in each such span is used.

_RECEIVER_SIGMA, _VELOCITY_SIGMA = (1.5, 1.5, 3.0), (0.2, 0.2, 0.4)
_LEAST_SIGMA = 1e-4
_LASTS = 60.0  # The seconds for which a receiver's error persists.


@dataclass(frozen=True)
class Fixes:
    """Those that can be used. A sigma of zero marks what one lacks."""

    time: Array  # On the IMU's clock.
    rows: Any  # The first sample at or after each.
    position: Array
    position_sigma: Array
    velocity: Array
    velocity_sigma: Array
    attitude: Array  # As wxyz, and NaN where there is none.
    attitude_sigma: Array  # Zero until they have been found to fit.
    withheld: Any
    sigma_is_known: bool
    origin: Array | None  # The latitude, longitude and altitude of position zero, for a receiver.

    def series(self, lever_arm: Array, persist: bool = False) -> list[Series]:
        """If their errors `persist`, states of the filter hold a second error of the same sigma."""
        place, sigma = aids.Position(), self.position_sigma
        if persist and len(stated := sigma[sigma[:, 0] > 0.0]):
            place = aids.Position(Vec3(*np.median(stated, axis=0).tolist()), _LASTS)
        turn_sigma = np.repeat(self.attitude_sigma[:, None], 3, axis=1)
        parts = (
            ("position", place, sigma, self.position),
            ("velocity", aids.Velocity(), self.velocity_sigma, self.velocity),
            ("attitude", aids.Orientation(), turn_sigma, self.attitude),
        )
        return [
            Series(aid, self.time, sigmas, values, lever_arm, name=name, wanted=~self.withheld)
            .picked(sigmas[:, 0] > 0.0)
            .fitted(name == "position" and not self.sigma_is_known)
            for name, aid, sigmas, values in parts
        ]


def no_fixes() -> Fixes:
    none, rows = np.zeros(0), np.zeros((0, 3))
    wxyz, withheld = np.zeros((0, 4)), np.zeros(0, bool)
    return Fixes(none, none.astype(int), rows, rows, rows, rows, wxyz, none, withheld, True, None)


def _stated_sigma(log: Trajectory) -> Array | None:
    """From a receiver's own `eph` and `epv`, with a usual receiver's where it states none."""
    columns = [log.extras.get(name, np.zeros(len(log))) for name in ("eph", "eph", "epv")]
    if any(each.dtype.kind not in "fiu" for each in columns):
        return None
    sigma = np.stack(columns, axis=1).astype(np.float64)
    return np.where(sigma > 0.0, sigma, _RECEIVER_SIGMA) if (sigma > 0.0).any() else None


def require_a_fix(log: Trajectory) -> None:
    """Until it has a fix, a receiver may write zeros and nothing else to say so."""
    places = log.geodetic
    if places is None or log.source is None or log.scenario is not None or not places.size:
        return
    if not (np.abs(places[..., :2]) > 0.0).any() and not np.ptp(places[..., 2]) > 0.0:
        raise InputError(
            f"{log.source.path}: the receiver never had a fix, as its latitude and longitude are "
            "zero throughout. Record again under open sky."
        )


def _site(log: Trajectory) -> Array | None:
    if log.geodetic is None or not (known := np.isfinite(log.geodetic).all(axis=1)).any():
        return None
    first = int(known.argmax())
    return log.origin if np.any(log.position[first]) else log.geodetic[first]


def lined_up(
    log: Trajectory,
    delay: float,
    samples: BridgedLog,
    sigmas: tuple[Array | None, Array | None],
    outages: Sequence[tuple[float, float]],
    notes: list[str],
) -> Fixes:
    """The log is on the IMU's clock. `sigmas` are of position and velocity, if given."""
    name, position, time = name_of(log, "fixes"), log.position, log.time - delay
    if log.runs is not None or log.world != "ENU" or (position is None and log.velocity is None):
        raise InputError(
            f"{name} must be one run of positions or velocities, with a world whose up is known. "
            "Give the columns t, px, py, pz, or t, latitude, longitude, altitude."
        )
    sigma = _stated_sigma(log) if sigmas[0] is None else sigmas[0]
    if sigma is None and log.geodetic is not None:  # A receiver's scatter hides its real error.
        sigma = np.array(_RECEIVER_SIGMA)
    parts = []
    for values, spread in (
        (position, 1.0 if sigma is None else sigma),
        (log.velocity, _VELOCITY_SIGMA if sigmas[1] is None else sigmas[1]),
    ):
        values = np.full((len(time), 3), np.nan) if values is None else values
        spread = np.maximum(np.broadcast_to(spread, values.shape), _LEAST_SIGMA)
        usable = np.isfinite(values + spread).all(axis=1, keepdims=True)
        parts += [np.where(usable, values, 0.0), np.where(usable, spread, 0.0)]

    start, end = samples.time[[0, -1]]
    if not (filled := parts[1][:, 0] + parts[3][:, 0] > 0.0).any():
        raise InputError(f"{name}: no row has a finite position or velocity. Give some that do.")
    inside = (start - SAME_TIME <= time) & (time <= end) & filled
    kept = np.flatnonzero(inside)[np.argsort(time[inside], kind="stable")]
    kept = kept[np.unique((time[kept] - start + 1e-3) // CLOSEST, return_index=True)[1]]
    rows, firsts = np.unique(samples.time.searchsorted(time[kept] - SAME_TIME), return_index=True)
    kept = kept[firsts]
    if len(kept) < 2:
        span = f"{time.min():.3f} to {time.max():.3f} s" if len(time) else "none"
        raise InputError(
            f"{name}: the fixes ({span}) do not overlap the IMU's log ({start:.3f} to {end:.3f} s) "
            "in two usable rows. Put both on one clock, or shift the fixes with fix_delay "
            "(--fix-delay). Fixes that are made from another log's times need its epoch_ns too."
        )
    if len(kept) < 0.9 * inside.sum():
        notes.append(f"the fixes come very fast, so {len(kept):,} of {inside.sum():,} were taken")
    before, after = time[kept[0]] - start, end - time[kept[-1]]
    if max(before, after) > 5.0 + 2.0 * np.median(np.diff(time[kept])):
        notes.append(f"there are no fixes in the first {before:.3g} s or the last {after:.3g} s")
    withheld = np.zeros(len(kept), bool)
    for first_time, last_time in outages:
        if not (
            within := (first_time <= time[kept] - start) & (time[kept] - start <= last_time)
        ).any():
            raise InputError(
                f"drop_fixes: there is no fix from {first_time:g} to {last_time:g} s. Count from "
                f"the IMU's first sample, up to {end - start:.6g} s."
            )
        withheld |= within
    if (~withheld).sum() < 2:
        raise InputError("drop_fixes leaves fewer than two fixes. Drop a shorter span.")
    position, position_sigma, velocity, velocity_sigma = (part[kept] for part in parts)
    return Fixes(
        time[kept],
        rows,
        position,
        position_sigma,
        velocity,
        velocity_sigma,
        np.full((len(kept), 4), np.nan) if log.attitude is None else log.attitude._numbers[kept],
        np.zeros(len(kept)),
        withheld,
        sigma is not None,
        _site(log),
    )
