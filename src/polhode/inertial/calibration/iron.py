"""A magnetometer's hard and soft iron, from a log that turns every way in a steady field."""

import numpy as np

from polhode.groups.arrays import not_finite
from polhode.inertial.calibration.ellipsoid import Lengths, dilution, ellipsoid_through
from polhode.inertial.calibration.finding import Determination
from polhode.inertial.calibration.rests import Rests
from polhode.jit.elementwise import Array
from polhode.jit.fold import Indices

_NAMES = ("hard_iron", "soft_iron")
_LEAST_READINGS, _MOST_READINGS, _FROM_A_REST = 50, 6000, 10
_SPHERES = 200
_STRENGTHS = (10e-6, 150e-6)  # In tesla. The Earth's is 22 to 67 µT.
_MOST_STRETCH = 2.0  # The ellipsoid's longest axis over its shortest.
_MOST_DILUTION = 25.0
_MOST_MISFIT, _MOST_SIGMA = 0.04, 0.02  # Of the field's strength.
_LEAST_INLIERS = 0.7
_TURN = "Turn it slowly through every attitude, away from steel."


def iron_of(rests: Rests) -> Determination:
    imu = rests.imu
    if imu.magnetometer is None:
        return Determination.lacking(_NAMES, "The log has no magnetometer.")
    if len(rows := _telling_rows(rests)) < _LEAST_READINGS:
        return Determination.lacking(_NAMES, f"It has too few readings in motion. {_TURN}")
    field = imu.magnetometer[rows]
    evidence = Lengths(imu.time[rows], field, None)
    too_few_ways = Determination.lacking(_NAMES, f"It faces too few ways. {_TURN}", evidence)
    if (sphere := _likeliest_sphere(field)) is None:
        return too_few_ways
    centre, radius = sphere
    points = (field - centre) / radius
    found = ellipsoid_through(points, 1e-6, 0.5)
    axes, fit = np.linalg.eigvalsh(found.matrix), found.fit
    if not 0.0 < axes[-1] < _MOST_STRETCH * axes[0]:
        return too_few_ways
    scale = np.cbrt(axes.prod())  # The field's true strength is unknown, so the volume is kept.
    strength, directions = radius * scale, found.directions(points)
    if dilution(directions[fit.inliers]) > _MOST_DILUTION or not (
        _STRENGTHS[0] < strength < _STRENGTHS[1]
    ):
        return too_few_ways
    if fit.rms > _MOST_MISFIT * scale or fit.inliers.mean() < _LEAST_INLIERS:
        reason = (
            "No one ellipsoid fits the readings, so the field or the iron changes. "
            "Turn it in one place, away from steel, with any motors off."
        )
        return Determination.lacking(_NAMES, reason, evidence)
    if fit.sigmas.max() > _MOST_SIGMA * scale:
        reason = f"It leaves them uncertain by over {_MOST_SIGMA:.0%} of the field. {_TURN}"
        return Determination.lacking(_NAMES, reason, evidence)
    offset_sigma, matrix_sigma = found.sigmas
    numbers = {
        "hard_iron": (centre + radius * found.offset, radius * offset_sigma),
        "soft_iron": (found.matrix / scale, matrix_sigma / scale),
    }
    basis = (
        f"{fit.inliers.sum():,} of {len(rows):,} readings, which fit a field of "
        f"{1e6 * strength:.1f} µT to {1e6 * radius * fit.rms:.2g} µT"
    )
    return Determination(numbers, {}, basis, evidence._replace(corrected=strength * directions))


def _telling_rows(rests: Rests) -> Indices:
    """New readings, with few from each rest, where they are all alike."""
    field = rests.imu.magnetometer
    telling = ~not_finite(field, 1) & field.any(axis=1)  # A logger may write zeros for none.
    telling[1:] &= (field[1:] != field[:-1]).any(axis=1)
    for first, end in rests.rows:
        rows = first + np.flatnonzero(telling[first:end])
        telling[first:end] = False
        telling[rows[:: len(rows) // _FROM_A_REST + 1]] = True
    rows = np.flatnonzero(telling)
    return rows[:: len(rows) // _MOST_READINGS + 1]


def _likeliest_sphere(field: Array) -> tuple[Array, float] | None:
    """Of those through four readings and of a plausible radius, that with the least median miss."""
    fours = field[np.random.default_rng(0).integers(len(field), size=(_SPHERES, 4))]
    chords = fours[:, 1:] - fours[:, :1]
    to_centres = np.vecdot(np.linalg.pinv(chords), np.vecdot(chords, chords)[:, None] / 2.0)
    centres, radii = fours[:, 0] + to_centres, np.linalg.norm(to_centres, axis=1)
    if not (plausible := (_STRENGTHS[0] < radii) & (radii < _STRENGTHS[1])).any():
        return None
    centres, radii, some = centres[plausible], radii[plausible], field[:: len(field) // 500 + 1]
    misses = np.linalg.norm(some - centres[:, None], axis=2) - radii[:, None]
    best = np.median(np.abs(misses), axis=1).argmin()
    return centres[best], float(radii[best])
