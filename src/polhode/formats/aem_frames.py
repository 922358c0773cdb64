"""Gives an attitude ephemeris one frame for both its attitudes and its rates.

A run on a turning Earth has its attitude against the launch site, and its rate against the stars.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from polhode.errors import warn
from polhode.frames.geodesy import local_axes
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.timing import DAY_NS
from polhode.physics.world import EARTH_RATE

_UNIX_JULIAN_DAY = 2440587.5


def in_one_frame(log: Any) -> Any:
    """A run on a round Earth goes into EME2000 if it has a date, and else stays in the site's."""
    if log.origin is None or log.world != "ENU":
        return log
    site = SO3.from_matrix(local_axes(log.origin))
    known = np.isfinite(log.attitude._numbers).all(axis=1)
    attitude, blank = log.attitude[np.where(known, np.arange(len(log)), known.argmax())], ~known
    turning = (site @ attitude).inverse().rotate([0.0, 0.0, EARTH_RATE])  # In body axes.
    if (turns := _earth_turns(log, attitude, turning)) is None:
        return log
    spin = np.array([0.0, 0.0, EARTH_RATE * turns])
    if log.epoch_ns:
        earth = SO3.from_matrix(_earth_in_eme2000(log.epoch_ns)) @ SO3.exp_map(
            np.outer(log.time, spin)
        )
        attitude = earth @ site @ attitude
        attitude._numbers[blank] = np.nan
        return replace(log, attitude=attitude, world="EME2000")
    warn(
        "The scenario has no epoch, so the AEM's dates count from 1970, and its attitudes and "
        "rates are against the launch site on the Earth. For the inertial frame EME2000, add "
        'epoch = "2030-01-01T12:00:00Z". To name the object, add vehicle.name and vehicle.id.'
    )
    if log.angular_velocity is None:
        return log
    return replace(log, angular_velocity=log.angular_velocity - turning * turns)


def _earth_turns(log: Any, attitude: SO3, turning: Array) -> bool | None:
    """None unless the log is a run on a round Earth, as its scenario or else its numbers show."""
    if log.scenario is not None:
        world = {
            key: str(each).strip().lower() for key, each in log.scenario.get("world", {}).items()
        }
        return None if world.get("type", "flat") == "flat" else world.get("rotating") != "false"
    if log.angular_velocity is None or len(log) < 2:
        return None
    seen = attitude[1:].minus(attitude[:-1]) / np.diff(log.time)[:, None]
    misfits = [
        np.median(np.linalg.norm(0.5 * (rate[1:] + rate[:-1]) - seen, axis=1))
        for rate in (log.angular_velocity, log.angular_velocity - turning)
    ]
    return True if misfits[1] < 0.5 * misfits[0] else None


def _earth_in_eme2000(stamp_ns: int) -> Array:
    """By IAU 2006/2000A. Taking UT1 as UTC, and no polar motion, leaves up to 14 arcseconds."""
    import erfa

    days, rest = divmod(stamp_ns, DAY_NS)
    utc = _UNIX_JULIAN_DAY + days, rest / DAY_NS
    atomic = erfa.ufunc.utctai(*utc)[:2]  # Its third result only doubts leap seconds yet to come.
    terrestrial = erfa.taitt(*atomic)
    bias = erfa.bp06(*terrestrial)[0]
    return np.asarray(bias @ erfa.c2t06a(*terrestrial, *utc, 0.0, 0.0).T)
