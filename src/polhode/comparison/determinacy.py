"""Whether paired positions determine the alignment that is fitted to them."""

import math

import numpy as np

from polhode.errors import InputError
from polhode.jit.elementwise import Array
from polhode.logs.common_frame import Say

_LOOSE = math.radians(10.0)  # The standard error beyond which a fitted turn is not determined.
_FOLLOWS = 0.75  # The share of the truth's variance that a fit must explain to give a scale.
_STILL = 0.05  # In metres, RMS.
_SHRUNK = 0.1
_THIN = 0.1  # A path this much narrower than it is long is a line.
_PARAMETERS = {"yaw": 4, "rigid": 6, "similarity": 7}
_REMEDY = "Use a simpler --align, or a stretch with more motion."


def _persistence(rows: Array) -> float:
    """The correlation of each of some centred (n, 3) rows with the next. It is 0 for noise."""
    total = np.vdot(rows, rows)
    return float(max(0.0, 1.0 - 0.5 * np.sum(np.diff(rows, axis=0) ** 2) / total)) if total else 0.0


def independent_rows(first: Array, second: Array) -> float:
    """How many independent rows a sum of products of two centred series is worth.

    It is Bartlett's n / Σ ρ₁(k) ρ₂(k), summed over the lags before the product first turns
    negative.
    """
    count = len(first)
    spectra = (np.abs(np.fft.rfft(each, 2 * count, axis=0)) ** 2 for each in (first, second))
    own, other = (np.fft.irfft(each.sum(axis=1))[:count] for each in spectra)
    if not min(own[0], other[0]) > 0.0:
        return float(count)
    alike = np.maximum(own / own[0], 0.0) * np.maximum(other / other[0], 0.0)
    return count / float(2.0 * alike[: np.argmin(np.r_[alike, 0.0] > 0.0)].sum() - 1.0)


def _correlation(first: float, second: float, product: float) -> float:
    """From sums of squares and of products. It is kept above zero."""
    size = math.sqrt(max(first, 0.0)) * math.sqrt(max(second, 0.0))
    return min(max(product / size, 1e-9), 1.0) if size else 1e-9


def check_count(kind: str, pairs: int, has_positions: bool, say: Say) -> None:
    parameters = _PARAMETERS[kind] if has_positions else 1 if kind == "yaw" else 3
    if pairs <= parameters:
        say(
            f"There are too few pairs of rows ({pairs}) to determine a {kind} alignment and an "
            "error too, so it absorbs much of the error. Use a simpler --align, or more rows."
        )


def check_motion(
    kind: str, source: Array, target: Array, turn: Array, axis: Array, say: Say
) -> None:
    """Of the centred estimate and truth, the fitted turn, and the axis that it is least sure of.

    Where the paths' parts across that axis have a correlation ρ, the turn about it has a standard
    error of √(1 − ρ²) / (ρ √(2 n)), for n independent rows.
    """
    moments = turn @ (source.T @ source) @ turn.T, target.T @ target, turn @ (source.T @ target)
    across = np.eye(3) - np.outer(axis, axis)
    own, true, shared = (float(np.vdot(across, each)) for each in moments)
    rho = _correlation(own, true, shared)
    error = math.sqrt((1.0 - rho**2) / 2.0) / rho
    if error > _LOOSE:
        ours, theirs = source @ turn.T @ across, target @ across
        misses = ours - theirs * (shared / max(true, 1e-300))
        error /= math.sqrt(independent_rows(theirs, misses))
    estimate_size, size, product = (float(np.trace(each)) for each in moments)
    explained, spread = (
        _correlation(estimate_size, size, product) ** 2,
        math.sqrt(size / len(target)),
    )
    is_shrunk = kind == "similarity" and spread < _STILL and product < _SHRUNK * estimate_size
    if explained < _FOLLOWS and (is_shrunk or (error > _LOOSE and _persistence(target) < 0.5)):
        raise InputError(
            f"The truth stands still at one point, but for {spread:.2g} m RMS that the estimate "
            f"does not follow, which determines no {kind} alignment. Use --align none, or a "
            "stretch with motion."
        )
    if is_shrunk or (kind == "similarity" and explained < _FOLLOWS):
        cause = "stands nearly still" if is_shrunk else "is hardly followed by the estimate"
        say(
            f"The truth, which moves by {spread:.2g} m RMS, {cause}, so the scale is not "
            f"determined. The alignment scales the estimate by {product / estimate_size:.2g}, "
            f"which hides its error in position. {_REMEDY}"
        )
    elif error > _LOOSE:
        about = "the vertical" if kind == "yaw" else "its length"
        cause = (
            "keeps nearly to one line"
            if true < _THIN**2 * size
            else "stands nearly still, or is hardly followed by the estimate"
        )
        say(
            f"The truth's path {cause}, so the {kind} alignment's turn about {about} is not "
            f"determined (±{min(math.degrees(error), 180.0):.0f}°), and nor are the absolute "
            f"errors in attitude. {_REMEDY}"
        )
