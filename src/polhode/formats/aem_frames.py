"""Gives an attitude ephemeris one frame for both its attitudes and its rates.

A run on a turning Earth has its attitude against the launch site, and its rate against the stars.
"""

import warnings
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
    if log.scenario is None or log.geodetic is None or log.origin is None or log.world != "ENU":
        return log
    turns = str(log.scenario.get("world", {}).get("rotating")).strip().lower() != "false"
    spin, site = np.array([0.0, 0.0, EARTH_RATE * turns]), SO3.from_matrix(local_axes(log.origin))
    known = np.isfinite(log.attitude._numbers).all(axis=1)
    attitude, blank = log.attitude[np.where(known, np.arange(len(log)), known.argmax())], ~known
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
    return replace(
        log, angular_velocity=log.angular_velocity - (site @ attitude).inverse().rotate(spin)
    )


def _earth_in_eme2000(stamp_ns: int) -> Array:
    """By IAU 2006/2000A. Taking UT1 as UTC, and no polar motion, leaves up to 14 arcseconds."""
    import erfa

    days, rest = divmod(stamp_ns, DAY_NS)
    utc = _UNIX_JULIAN_DAY + days, rest / DAY_NS
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", erfa.ErfaWarning)  # Of leap seconds that are yet to come.
        terrestrial = erfa.taitt(*erfa.utctai(*utc))
    bias = erfa.bp06(*terrestrial)[0]
    return np.asarray(bias @ erfa.c2t06a(*terrestrial, *utc, 0.0, 0.0).T)
