"""The natural modes of a linear model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.jit.elementwise import Array
from polhode.simulation.trimming.equilibrium import blocks

_MOST_LEADING, _LEAST_SHARE = 4, 0.25  # Of the greatest.
# The mode of an aircraft that each of its states belongs to.
_KINDS = {
    "angle_of_attack": "short period", "pitch_rate": "short period",
    "airspeed": "phugoid", "pitch": "phugoid",
    "sideslip": "Dutch roll", "yaw_rate": "Dutch roll",
    "roll_rate": "roll", "roll": "spiral",
}  # fmt: skip


@dataclass(frozen=True)
class Mode:
    """A real eigenvalue, or the upper one of a complex pair.

    Attributes:
        eigenvalue: In 1/s.
        states: Those that take most part in it, the leading one first.
        name: For an aircraft, "short period", "phugoid", "Dutch roll", "roll" or "spiral", or
            "roll-spiral" if those two have joined. It is empty for any other mode. Two real modes
            share the name of a pair that has split.
    """

    eigenvalue: complex
    states: tuple[str, ...]
    name: str = ""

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
        name = f"{self.name}, " * bool(self.name)
        return f"<Mode: {name}{self.frequency:.4g} rad/s, damping {self.damping:.3g}, in {states}>"


def _kinds(eigenvalues: Any, shares: Array, states: Sequence[str]) -> list[str]:
    """Each eigenvalue is matched with a state of its own, so that no name is given too often."""
    if _KINDS.keys().isdisjoint(states):
        return [""] * len(eigenvalues)
    from scipy.optimize import linear_sum_assignment

    shares = shares / shares.sum(axis=0)
    matched = linear_sum_assignment(shares.T, maximize=True)[1]
    kinds = [_KINDS.get(states[at], "") for at in matched]
    for at in np.flatnonzero(eigenvalues.imag > 0.0):  # Its conjugate is the next.
        leading = max(matched[at : at + 2], key=lambda state: shares[state, at])
        is_coupled = {*kinds[at : at + 2]} == {"roll", "spiral"}
        kinds[at] = "roll-spiral" if is_coupled else _KINDS.get(states[leading], "")
    return kinds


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
        kinds = _kinds(eigenvalues, shares, [names[at] for at in block])
        for each, own, kind in zip(eigenvalues.astype(complex), shares.T, kinds, strict=True):
            if each.imag >= 0.0:
                order = np.argsort(-np.round(own / own.max(), 9), kind="stable")[:_MOST_LEADING]
                leading = (names[block[at]] for at in order if own[at] >= _LEAST_SHARE * own.max())
                real = each.real if abs(each.real) > noise else 0.0
                found.append((block[order[0]], Mode(complex(real, each.imag), (*leading,), kind)))
    return [mode for _, mode in sorted(found, key=lambda x: (round(x[1].frequency, 9), x[0]))]
