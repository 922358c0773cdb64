"""The filters that run side by side while the heading and the noise are not known.

Eight start around the compass, each with several levels of whichever noise was not given. The
likelihood of the readings chooses among them.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polhode.algebra.quaternion import Quat
from polhode.algebra.se3 import Pose
from polhode.algebra.vector import ZERO, Vec3
from polhode.estimation.inertial_filter import Prior
from polhode.groups.so3 import SO3
from polhode.inertial.noise import ImuNoise
from polhode.jit.elementwise import Array

HEADINGS = 8
# What is tried for a noise that was not given: from a good MEMS part at rest to a cheap one that
# shakes. The filter tries three levels of them together, and the smoother then tries each alone.
LEVELS = {
    "gyro_noise": (2e-4, 6e-4, 3e-3),
    "accel_noise": (3e-3, 1e-2, 6e-2),
    "gyro_walk": (2e-5, 5e-5, 2e-4),
    "accel_walk": (1e-3, 3e-3, 6e-3),
}
FIX_LEVELS = (0.03, 0.1, 0.3, 1.0, 3.0)
# The columns of a guess: its heading, the fields of `Variances`, and the factor on the fixes'.
NOISE, SCALE, FIXES = slice(1, 6), 5, 6
USUAL_SCALE, USUAL_ALIGNMENT = 3e-3, 2e-3  # Of a calibrated MEMS part, and of it in its case.
NOT_IDEAL = 6.0  # The cost of doubting an IMU whose noise was given in full.
WORTH_A_CHANGE = 2.0  # In cost. It keeps the causal filter from flitting between guesses.
TILT_SIGMA, _SPEED_SIGMA, NEAR_SIGMA = 0.39, 100.0, 1e-3
_FLOOR = 1e-7  # Of any sigma, so that no covariance is singular.


def given(noise: ImuNoise) -> dict[str, float]:
    known = {name: getattr(noise, name) for name in LEVELS}
    return {name: max(each, _FLOOR) for name, each in known.items() if each is not None}


def scales(noise: ImuNoise) -> tuple[float, ...]:
    """The errors of scale that the process noise may have to allow for."""
    if noise._scale_sigmas is not None:
        return (0.0,)
    return (0.0, USUAL_SCALE) if len(given(noise)) == len(LEVELS) else (USUAL_SCALE,)


def guesses(
    noise: ImuNoise, causal: bool, fix_sigmas: Sequence[float] = (1.0,), headings: int = HEADINGS
) -> Array:
    """The smoother aligns with looser noise than was given too, as datasheets are hopeful."""
    known = given(noise)

    def density(name: str, level: int) -> float:
        if name in known and (causal or not level):
            return known[name]
        return max(known.get(name, 0.0), LEVELS[name][level])

    levels = range(1 if causal and len(known) == len(LEVELS) else 3)
    tried = scales(noise) if causal else (0.0,)
    each = itertools.product(levels, tried, fix_sigmas, range(headings))
    return np.array(
        [
            (heading * math.tau / HEADINGS, *(density(n, level) ** 2 for n in LEVELS), k * k, s * s)
            for level, k, s, heading in each
        ]
    )


def first_costs(noise: ImuNoise, tried: Array) -> Array:
    return np.asarray(NOT_IDEAL * (tried[:, SCALE] > 0.0) * (len(scales(noise)) > 1))


def levelled(accel: Any, heading: Any, position: Any = (0.0, 0.0, 0.0)) -> Pose:
    """At rest, with the specific force upwards. The arguments have a row for each guess."""
    x, y, z = np.transpose(accel)
    angles = np.broadcast_arrays(heading, np.arctan2(-x, np.hypot(y, z)), np.arctan2(y, z))
    attitude = SO3.from_euler("ZYX", np.stack(angles, axis=-1))
    return Pose(Quat(*attitude.as_wxyz().T), (Vec3(*position), ZERO))


def prior(
    noise: ImuNoise,
    position: float = NEAR_SIGMA,
    velocity: float = _SPEED_SIGMA,
    attitude: float = TILT_SIGMA,
) -> Prior:
    sigmas = position, velocity, attitude, noise.gyro_bias_sigma, noise.accel_bias_sigma
    p, v, r, gyro, accel = (max(sigma, _FLOOR) for sigma in sigmas)
    stated = [max(sigma, _FLOOR) for sigma in noise._scale_sigmas or ()]
    states = tuple(zip(stated[:2], stated[2:], strict=True)) * any(noise._scale_sigmas or ())
    return Prior(p, v, r, gyro, accel, states)


def led(leader: Any, costs: Array) -> Any:
    """The guess to follow next, of those along the last axis."""
    ours = costs[np.arange(len(costs)), leader] if costs.ndim > 1 else costs[leader]
    return np.where(costs.min(axis=-1) < ours - WORTH_A_CHANGE, costs.argmin(axis=-1), leader)


def heading_spread(costs: Array, wxyz: Array, leader: Any) -> Array:
    """For each row of costs, the variance among its guesses that are still alive."""
    # Half the usual weight, since fixes and readings are never quite independent.
    weights = np.exp(-0.25 * (costs - costs.min(axis=-1, keepdims=True)))
    leading = wxyz[np.arange(len(wxyz)), leader, None]
    cos = np.abs(np.nan_to_num(wxyz * leading).sum(axis=-1)).clip(0.0, 1.0)
    return np.asarray(np.average((2.0 * np.arccos(cos)) ** 2, axis=-1, weights=weights))
