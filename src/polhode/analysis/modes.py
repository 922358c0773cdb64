"""The natural modes of a linear model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.jit.elementwise import Array

_MOST_LEADING, _LEAST_SHARE = 4, 0.25  # Of the greatest.


@dataclass(frozen=True)
class Mode:
    """A real eigenvalue, or the upper one of a complex pair.

    Attributes:
        eigenvalue: In 1/s.
        states: Those that take most part in it, the leading one first.
    """

    eigenvalue: complex
    states: tuple[str, ...]

    @property
    def frequency(self) -> float:
        """The natural frequency |λ|, in rad/s."""
        return abs(self.eigenvalue)

    @property
    def damping(self) -> float:
        """The damping ratio −Re λ / |λ|. It is below zero if unstable, and zero at the origin."""
        return 0.0 - self.eigenvalue.real / (self.frequency or 1.0)

    @property
    def time_constant(self) -> float:
        """The seconds in which it decays, or grows, by a factor of e."""
        return 1.0 / abs(self.eigenvalue.real) if self.eigenvalue.real else math.inf

    def __repr__(self) -> str:
        states = ", ".join(self.states)
        return f"<Mode: {self.frequency:.4g} rad/s, damping {self.damping:.3g}, in {states}>"


def blocks(links: Any) -> list[Any]:
    """The sets of states that all reach one another. Their eigenvalues are together the whole's."""
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(links, connection="strong") if len(links) else (0, ())
    return [np.flatnonzero(labels == label) for label in range(count)]


def modes_of(a: Array, names: Sequence[str]) -> list[Mode]:
    """From the slowest.

    A chain of n integrators would turn rounding into eigenvalues of its nth root, so each block is
    taken alone. States are ranked by their participation factors, which no unit changes
    (Pérez-Arriaga, Verghese and Schweppe, IEEE Trans. Power Apparatus and Systems 101, 1982).
    """
    sizes, found = np.abs(a), []
    a = np.where(sizes > 1e-13 * np.maximum(sizes.max(axis=1, keepdims=True), 1.0), a, 0.0)
    for block in blocks(a != 0.0):
        eigenvalues, right = np.linalg.eig(a[np.ix_(block, block)])
        shares = np.abs(right * np.linalg.pinv(right, 1e-30).T)
        noise = 1e-13 * np.abs(eigenvalues).max()
        for each, own in zip(eigenvalues.astype(complex), shares.T, strict=True):
            if each.imag >= 0.0:
                order = np.argsort(-np.round(own / own.max(), 9), kind="stable")[:_MOST_LEADING]
                leading = (names[block[at]] for at in order if own[at] >= _LEAST_SHARE * own.max())
                real = each.real if abs(each.real) > noise else 0.0
                found.append((block[order[0]], Mode(complex(real, each.imag), tuple(leading))))
    return [mode for _, mode in sorted(found, key=lambda x: (round(x[1].frequency, 9), x[0]))]
