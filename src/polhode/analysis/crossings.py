"""Reads margins off the frequency response of a closed loop, broken at each input.

With L = −T / (1 + T), the loop gain is real where T is, and has a size of one where Re T = −½. The
disc margin is 1 / max |T + ½| (Seiler, Packard and Gahinet, "An introduction to disk margins", IEEE
Control Systems 40, 2020). T stays bounded, so all three are found in it.
"""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from polhode.analysis.closed_loop import ClosedLoop
from polhode.jit.elementwise import Array

_A_DECADE, _RESONANCES = 24, 3
_FARTHEST = 1e7  # A gain margin beyond this factor, either way, is none.
_ON_THE_CIRCLE = 1e-9


def is_stable(loop: ClosedLoop) -> Any:
    return np.abs(loop.poles[:, 0]) < 1.0 + _ON_THE_CIRCLE


@np.errstate(all="ignore")
def frequencies(loop: ClosedLoop) -> Array:
    """For each run, from far below its poles up to Nyquist's, and across each resonance."""
    poles, highest = np.log(loop.poles) / loop.period, math.pi / loop.period
    sizes = np.abs(poles)
    lowest = 0.01 * sizes[sizes > 1e-4].min(initial=0.01 * highest)
    grid = np.geomspace(lowest, highest, round(_A_DECADE * math.log10(highest / lowest)))
    damping = np.where(poles.imag > lowest, np.abs(poles.real) / sizes, np.inf)
    sharp = np.take_along_axis(poles, damping.argsort(axis=1)[:, :_RESONANCES], axis=1)
    across = sharp.imag[..., None] + np.abs(sharp.real)[..., None] * [-1.0, 0.0, 1.0]
    across = np.nan_to_num(across.reshape(loop.runs, -1)).clip(lowest, highest)
    usual = np.tile(np.r_[1e-4 * lowest, grid], (loop.runs, 1))
    # Points that coincide would be no bracket.
    return np.sort(np.hstack([usual, across * (1.0 - 1e-9 * np.arange(1, across.shape[1] + 1))]))


class Crossings:
    """Each figure is (runs, inputs)."""

    def __init__(self, loop: ClosedLoop) -> None:
        self._loop, self._grid = loop, frequencies(loop)
        runs = np.repeat(np.arange(loop.runs), self._grid.shape[1])
        found = loop.responses(runs, self._grid.ravel()).reshape(*self._grid.shape, -1)
        self._t = found.swapaxes(1, 2)

    def _at(self, frequency: Array, run: Any, broken: Any) -> Any:
        found = self._loop.responses(run.astype(int), frequency)
        return found[np.arange(len(found)), broken.astype(int)]

    def _roots(self, part: Callable[[Any], Array], matters: Any) -> tuple[Any, Array, Any]:
        """The runs and inputs, the frequencies and T, where a part of T passes through zero."""
        from scipy.optimize.elementwise import find_root

        signs = part(self._t) > 0.0
        run, broken, at = np.nonzero((signs[..., 1:] != signs[..., :-1]) & matters)
        ends = self._grid[run, at], self._grid[run, at + 1]
        if not len(run):
            return (run, broken), ends[0], ends[0] + 0j
        found = find_root(
            lambda *each: part(self._at(*each)),
            ends,
            args=(run, broken),
            tolerances={"xrtol": 1e-11},
        ).x
        found = np.where(np.isfinite(found), found, ends[0])
        return (run, broken), found, self._at(found, run, broken)

    def _nearest(self, places: Any, distance: Array, *figures: Array) -> list[Array]:
        """For each run and input, the figures of the crossing at the least distance, or NaN."""
        order = np.argsort(-distance, kind="stable")
        order = order[np.isfinite(distance[order])]
        found = np.full((len(figures), *self._t.shape[:2]), np.nan)
        found[:, places[0][order], places[1][order]] = np.array(figures)[:, order]
        return list(found)

    @np.errstate(all="ignore")
    def gain(self) -> dict[str, Array]:
        """The loop is at its edge when the gain is multiplied by 1 + 1 / T, if that is real."""
        factors = 1.0 + 1.0 / self._t
        is_near = (factors.real > 0.0) & (np.abs(np.log(np.abs(factors))) < math.log(_FARTHEST))
        matters = is_near[..., 1:] | is_near[..., :-1]
        matters[..., -1] = False  # T is real at both ends.
        (run, broken), frequency, t = self._roots(np.imag, matters)
        all_runs, all_inputs = (each.ravel() for each in np.indices(self._t.shape[:2]))
        places = np.r_[run, all_runs, all_runs], np.r_[broken, all_inputs, all_inputs]
        frequency = np.r_[frequency, 0.0 * all_runs, self._grid[all_runs, -1]]
        factor = 1.0 + 1.0 / np.r_[t, self._t[..., 0].ravel(), self._t[..., -1].ravel()]
        db = 20.0 * np.log10(
            np.where(np.abs(factor.imag) < 1e-3 * factor.real, factor.real, np.nan)
        )
        db[np.abs(db) > 20.0 * math.log10(_FARTHEST)] = np.nan
        nearest, crossover = self._nearest(places, np.abs(db), db, frequency)
        down, up = (
            self._nearest(places, np.where(s * db > 0, s * db, np.inf), db)[0] for s in (-1, 1)
        )
        return {
            "gain_db": _or(nearest, np.inf),
            "gain_range_db": np.stack([_or(down, -np.inf), _or(up, np.inf)], axis=-1),
            "phase_crossover": crossover,
        }

    def phase(self) -> dict[str, Array]:
        places, frequency, t = self._roots(lambda t: t.real + 0.5, True)
        margin = np.angle(t / (1.0 + t))  # Of −L.
        delay = margin % math.tau / frequency
        nearest, crossover = self._nearest(places, np.abs(margin), margin, frequency)
        (least,) = self._nearest(places, delay, delay)
        return {
            "phase_deg": _or(np.degrees(nearest), np.inf),
            "delay": _or(least, np.inf),
            "gain_crossover": crossover,
        }

    def disc(self) -> dict[str, Array]:
        from scipy.optimize.elementwise import find_minimum

        sizes = np.abs(self._t + 0.5)
        peak, top = sizes.max(axis=-1), sizes.argmax(axis=-1)
        run, broken = np.nonzero((top > 0) & (top < sizes.shape[-1] - 1))
        if len(run):
            around = tuple(self._grid[run, top[run, broken] + side] for side in (-1, 0, 1))
            found = find_minimum(
                lambda *each: -np.abs(self._at(*each) + 0.5),
                around,
                args=(run, broken),
                tolerances={"frtol": 1e-11},
            )
            peak[run, broken] = np.fmax(peak[run, broken], -found.f_x)
        return {"disc": 1.0 / peak}

    def figures(self, kinds: Collection[str]) -> dict[str, Array]:
        """With these among them. An unstable loop has no delay or disc to spare."""
        ways = {
            "gain_db": self.gain,
            "phase_deg": self.phase,
            "delay": self.phase,
            "disc": self.disc,
        }
        found = {
            k: x for way in dict.fromkeys(map(ways.__getitem__, kinds)) for k, x in way().items()
        }
        stable = is_stable(self._loop)[:, None]
        return found | {
            k: np.where(stable, found[k], 0.0) for k in found.keys() & {"delay", "disc"}
        }


def _or(numbers: Array, otherwise: float) -> Array:
    return np.where(np.isnan(numbers), otherwise, numbers)
