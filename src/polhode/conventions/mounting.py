"""The fitted rotation from a gyro's axes to a body's, and how far the data determine it."""

from dataclasses import dataclass

import numpy as np

from polhode.frames.turn_names import degrees_of, turn_in_words
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array

# In degrees. A gyro's own cross-axis errors look like a mounting of some tenths of one.
_LEAST, _MOST_UNCERTAIN, _NEARLY_SQUARE = 0.8, 2.0, 20.0
_SIGMAS = 4.0
_STRETCHES = 12  # Of the log, whose errors are taken as independent.


@dataclass(frozen=True)
class Mounting:
    matrix: Array
    axes: Array  # Rows, in body axes. The body turned most about the first.
    sigmas: Array  # Of the angles about those, in degrees.

    @staticmethod
    def of(matrix: Array, rates: Array, gyro: Array) -> "Mounting":
        """From the least-squares fit of rates ≈ matrix · gyro, with rows in the order of time.

        Its covariance is the sandwich H⁻¹ (Σ g gᵀ) H⁻¹, which assumes no model of the errors. The
        gradients g are summed over stretches too, since errors in nearby rows may be alike.
        """
        turned = gyro @ matrix.T
        strengths, axes = np.linalg.eigh(0.5 * (rates.T @ turned + turned.T @ rates))
        curvatures, axes = (strengths.sum() - strengths)[::-1], axes.T[::-1]
        gradients = np.cross(turned, rates) @ axes.T
        stretches = [each.sum(axis=0) for each in np.array_split(gradients, _STRETCHES)]
        spread = np.maximum(*(np.linalg.norm(each, axis=0) for each in (gradients, stretches)))
        # Rounding sets a floor, or exact turning about one axis would give 0 / 0.
        sigmas = (spread + 1e-9 * strengths[-1]) / np.maximum(curvatures, 1e-300)
        return Mounting(matrix, axes, np.minimum(np.degrees(sigmas), 180.0))

    @property
    def is_determined(self) -> bool:
        return bool(self.sigmas.max() < _MOST_UNCERTAIN)

    @property
    def swing(self) -> float:
        """In degrees, how far it moves the main axis of turning. Even one axis shows that."""
        return float(
            np.degrees(np.arccos(np.clip(self.axes[0] @ self.matrix @ self.axes[0], -1, 1)))
        )

    @property
    def is_turned(self) -> bool:
        """Whether it differs from the identity for certain, and by enough to matter."""
        if self.swing > max(_LEAST, _SIGMAS * self.sigmas[1:].max()):
            return True
        angles = np.degrees(self.axes @ SO3.from_matrix(self.matrix).log_map())
        certain = np.abs(angles) > _SIGMAS * self.sigmas
        return self.is_determined and bool(certain.any()) and degrees_of(self.matrix) > _LEAST


def mounting_in_words(matrix: Array) -> str:
    """As `turn_in_words`, and with what is left over from an exchange of axes."""
    square = np.rint(matrix) + 0.0
    is_exchange = np.array_equal(square @ square.T, np.eye(3)) and np.trace(square) < 3.0
    if not is_exchange or degrees_of(rest := matrix @ square.T) > _NEARLY_SQUARE:
        return turn_in_words(matrix)
    return turn_in_words(square) + f" and then {turn_in_words(rest)}" * (degrees_of(rest) > _LEAST)
