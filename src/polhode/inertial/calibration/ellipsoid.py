"""A sensor's offset and matrix, from its readings of a vector whose length does not change.

Lengths cannot show a rotation, so the matrix is the symmetric one.
"""

from typing import NamedTuple

import numpy as np

from polhode.inertial.calibration.regression import Fit, fitted
from polhode.jit.elementwise import Array

# Where each of six numbers goes in a symmetric matrix.
SYMMETRIC = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
CROSS = slice(6, 9)  # Among the unknowns, which are the offset and then those six.


class Lengths(NamedTuple):
    """What a page shows of a fit."""

    time: Array
    raw: Array  # (n, 3)
    corrected: Array | None


class Ellipsoid(NamedTuple):
    """reading = matrix @ direction + offset, for unit directions."""

    fit: Fit

    @property
    def offset(self) -> Array:
        return self.fit.values[:3]

    @property
    def matrix(self) -> Array:
        return np.take(self.fit.values[3:], SYMMETRIC)

    @property
    def sigmas(self) -> tuple[Array, Array]:
        return self.fit.sigmas[:3], self.fit.sigmas[3:][SYMMETRIC]

    def directions(self, readings: Array) -> Array:
        return np.asarray(np.linalg.solve(self.matrix, (readings - self.offset).T).T)


def ellipsoid_through(readings: Array, noise: float, cross_axis: float) -> Ellipsoid:
    """For readings near the unit sphere, of at least that noise. `cross_axis` is a prior sigma."""

    def distances(numbers: Array) -> Array:
        """To first order, in the readings' own space, so that a larger ellipsoid gains nothing."""
        inverse = np.linalg.pinv(numbers[3:][SYMMETRIC])
        true = (readings - numbers[:3]) @ inverse
        length = np.linalg.norm(true, axis=1, keepdims=True)
        slope = np.linalg.norm(true @ inverse, axis=1, keepdims=True)
        return np.asarray((length - 1.0) * length / slope.clip(1e-100))

    start, priors = np.repeat([0.0, 1.0, 0.0], 3), np.repeat([0.5, 0.5, cross_axis], 3)
    return Ellipsoid(fitted(distances, start, priors, noise))


def dilution(directions: Array, unknowns: int = 9) -> float:
    """By how much an error in the lengths may grow in the fit. The first six have no cross terms.

    It is 1 for directions all around, and does not fall with more readings of the same ones. So
    noise cannot pass for coverage, as it does in the sigmas.
    """
    units = directions / np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-100)
    x, y, z = units[np.unique(np.rint(6.0 * units), axis=0, return_index=True)[1]].T
    slopes = np.stack(
        [x, y, z, x * x, y * y, z * z, *np.sqrt(2.0) * np.array([x * y, x * z, y * z])]
    )
    least = np.linalg.eigvalsh(slopes[:unknowns] @ slopes[:unknowns].T / len(x))[0]
    return float(np.sqrt(2.0 / 15.0 / max(least, 1e-12)))
