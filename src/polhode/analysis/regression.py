"""One linear step of a fit, and the covariance that coloured residuals leave in its result."""

from typing import NamedTuple

import numpy as np

from polhode.analysis.timeline import SEGMENTS_A_WINDOW
from polhode.jit.elementwise import Array
from polhode.simulation.outcome import Flags

_SINGULAR = 1e-7  # Of the greatest singular value, once the columns are of one length.
_LEAST_TRUST = 0.0025


class Linearization(NamedTuple):
    """Arrays start (segments, bins, channels). The slopes are the model's."""

    errors: Array  # What was measured, less the model.
    slopes: Array  # In what the whole log shares.
    local: Array  # In what each window has of its own.
    priors: Array  # (windows, those): how far each is from its first guess, in its own sigmas.


def as_changes(columns: Array, time: Array, channels: slice, fitted: Flags) -> Array:
    """Without an integrated channel's mean in each segment, or what a rate gains in them all.

    A centre of mass that is a little off gives such a steady angular acceleration.
    """
    found, since = columns.copy(), (time - time.mean(axis=1, keepdims=True))[..., None, None]
    found[:, :, channels] -= found[:, :, channels].mean(axis=1, keepdims=True)
    trend = (since * found[:, :, 3:])[fitted].sum(axis=(0, 1)) / (since[fitted] ** 2).sum()
    found[:, :, 3:] -= since * trend
    return found


class Channels(NamedTuple):
    """What the residuals say of each."""

    weight: Array  # The inverse of their long-run deviation.
    trust: Array  # A factor on that.
    misfit: Array  # The share of the signal that is left, and is not white noise.


def judged(errors: Array, measured: Array) -> Channels:
    """From the segments that are fitted.

    A channel with a large misfit is moved by something that the model lacks, and
    would bend the fit to that. So it counts only for numbers that no better one can tell.
    """
    size = (measured**2).mean(axis=(0, 1))
    variance = (errors**2).mean(axis=(0, 1)) + 1e-14 * size.max() + 1e-300
    colour = ((errors[:, 1:] * errors[:, :-1]).mean(axis=(0, 1)) / variance).clip(0.0, 0.98)
    misfit = (variance / (size + 1e-300)).clip(max=1.0) * colour
    weight = np.sqrt((1.0 - colour) / (1.0 + colour) / variance)
    return Channels(weight, ((1.0 - misfit) ** 4).clip(_LEAST_TRUST), misfit)


def _by_window(columns: Array) -> Array:
    missing = -len(columns) % SEGMENTS_A_WINDOW
    padded = np.concatenate([columns, np.zeros((missing, *columns.shape[1:]))])
    return padded.reshape(len(padded) // SEGMENTS_A_WINDOW, -1, columns.shape[-1])


class Regression:
    """Weighted least squares, with each window's own unknowns eliminated.

    `weights` is (segments, 1, channels), and zero for what is not fitted.
    """

    def __init__(self, at: Linearization, weights: Array) -> None:
        whole = np.concatenate([at.slopes, at.errors[..., None]], axis=-1) * weights[..., None]
        self._shape, count = whole.shape, at.local.shape[-1]
        self._rows, self._gains = _by_window(whole), np.zeros((len(at.priors), 0, whole.shape[-1]))
        self._prior_rows = self._gains.copy()
        if count:
            local = _by_window(at.local * weights[..., None])
            self._prior_rows = np.zeros((len(at.priors), count, whole.shape[-1]))
            self._prior_rows[..., -1] = -at.priors
            normal = local.mT @ local + np.eye(count)
            self._gains = np.linalg.solve(normal, local.mT @ self._rows + self._prior_rows)
            self._rows, self._prior_rows = (
                self._rows - local @ self._gains,
                self._prior_rows - self._gains,
            )
        self._stacked = np.vstack(
            [x.reshape(-1, whole.shape[-1]) for x in (self._rows, self._prior_rows)]
        )

    @property
    def _by_segment(self) -> Array:
        return self._rows.reshape(-1, *self._shape[1:])[: self._shape[0]]

    @property
    def residuals(self) -> Array:
        """Weighted, once each window's own unknowns have taken their step."""
        return self._by_segment[..., -1]

    def step(self, precision: Array, offset: Array, free: Flags) -> tuple[Array, Array]:
        """Of the free shared unknowns, which are `offset` from a prior, and of the windows'."""
        rows = np.vstack([self._stacked, np.c_[np.diag(precision), -precision * offset]])
        scale = free / np.linalg.norm(rows[:, :-1], axis=0).clip(1e-300)
        shared = np.linalg.lstsq(rows[:, :-1] * scale, rows[:, -1], _SINGULAR)[0] * scale
        return shared, self._gains @ np.r_[-shared, 1.0]

    def covariance(self, weights: Array, precision: Array) -> tuple[Array, Array]:
        """With which unknowns the log says nothing of, alone or together.

        The priors have these `weights`, and errors of this `precision`.
        Each variance is the greater of two estimates. One takes the residuals' spectrum to be the
        same throughout (Morelli and Klein, J. Guidance, Control and Dynamics 20, 1997). The other
        lets it change with the manoeuvre (Newey and West, Econometrica 55, 1987). It is
        greater still where the channels pull different ways by more than those explain.
        """
        priors = np.vstack(
            [self._prior_rows.reshape(-1, self._shape[-1])[:, :-1], np.diag(weights)]
        )
        rows = self._by_segment
        design = np.vstack([rows.reshape(-1, self._shape[-1])[:, :-1], priors])
        scale = 1.0 / np.linalg.norm(design, axis=0).clip(1e-150)
        _, sizes, ways = np.linalg.svd(np.linalg.qr(design * scale, "r"))
        is_null = sizes <= _SINGULAR * sizes[0]
        root = ways[~is_null].T / sizes[~is_null] * scale[:, None]
        rows = rows[rows.any(axis=(1, 2, 3))]
        influence, errors = rows[..., :-1] @ root @ root.T, rows[..., -1]
        steady, changing = _steady(influence, errors), _changing(influence, errors)
        pulls = (np.einsum("sbcp,sbc->cp", influence, errors) ** 2).sum(axis=0)
        variance = np.diag(steady).clip(1e-300)
        larger = np.sqrt(
            np.max([variance, np.diag(changing), pulls - 3.0 * variance], 0) / variance
        )
        from_priors = priors @ root @ root.T
        from_priors[-len(weights) :] *= (weights / precision.clip(1e-300))[:, None]
        found = steady * np.outer(larger, larger) + from_priors.T @ from_priors
        return found, np.linalg.norm(ways[is_null], axis=0) > 1e-3


def _steady(influence: Array, errors: Array) -> Array:
    """Σ over lags of the residuals' and their influence's autocovariances, in Bartlett's window."""
    count = errors.shape[0] * errors.shape[1]
    lags = np.abs(np.fft.fftfreq(2 * count) * 2 * count)
    window = (1.0 - lags / min(count / 4, 16 * errors.shape[1])).clip(0.0)
    power = np.abs(np.fft.fft(errors.reshape(count, -1), 2 * count, axis=0)) ** 2
    smoothed = np.fft.fft(np.fft.ifft(power, axis=0) * window[:, None], axis=0).real / count
    spectra = np.fft.fft(influence.reshape(count, *influence.shape[2:]), 2 * count, axis=0)
    scaled = (spectra * np.sqrt(smoothed.clip(0.0))[..., None]).reshape(-1, spectra.shape[-1])
    found: Array = (scaled.conj().T @ scaled).real / (2 * count)
    return found


def _changing(influence: Array, errors: Array) -> Array:
    """From each segment's score, over as many as Andrews' rule asks (Econometrica 59, 1991)."""
    scores = np.einsum("sbcp,sbc->sp", influence, errors)
    count, found = len(scores), scores.T @ scores
    rho = (
        (np.vecdot(scores[1:].T, scores[:-1].T) / np.diag(found).clip(1e-300)).max().clip(0.0, 0.97)
    )
    width = min(1.0 + 1.1447 * (4.0 * count * rho**2 / (1.0 - rho**2) ** 2) ** (1 / 3), count / 4)
    for lag in range(1, int(width) + 1):
        both = scores[lag:].T @ scores[:-lag]
        found += (1.0 - lag / width) * (both + both.T)
    return found / (1.0 - width / count)  # type: ignore[no-any-return]
