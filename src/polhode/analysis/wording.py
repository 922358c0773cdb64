"""Results in words, for the terminal and for pages alike."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from polhode.analysis.modes import Mode

if TYPE_CHECKING:
    from polhode.analysis.fit_result import Fit


def numbers(given: Any) -> str:
    if isinstance(given, list | tuple | np.ndarray):
        return f"[{', '.join(map(numbers, given))}]"
    return f"{round(given, 12) + 0.0:.6g}" if abs(given) > 1e-6 else f"{given + 0.0:.4g}"


def entries(key: str, *values: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(values[0], list):
        for at, each in enumerate(zip(*values, strict=True)):
            yield from entries(f"{key}[{at}]", *each)
    else:
        yield key, *values


def fitted_numbers(fit: "Fit") -> dict[str, str]:
    each = (
        x for k in fit.values for x in entries(k, fit.values[k], fit.sigmas[k], fit.original[k])
    )
    vague = tuple(key + end for key in fit.undetermined for end in ".[")
    return {
        key: f"{value:.5g} ± {sigma:.2g}, from {start:.5g}"
        + " (undetermined)" * f"{key}.".startswith(vague)
        for key, value, sigma, start in each
    }


def modes_in_words(modes: Sequence[Mode]) -> dict[str, str]:
    """By their leading states. Those at the origin share a line."""
    still = [mode.states[0] for mode in modes if not mode.frequency]
    found = {f"{len(still)} at the origin": ", ".join(still)} if still else {}
    for number, mode in enumerate((each for each in modes if each.frequency), 1):
        if mode.eigenvalue.imag:
            period = 2.0 * np.pi / abs(mode.eigenvalue.imag)
            kind = f"damping ratio {mode.damping:.3g}, period {period:.3g} s"
        else:
            kind = f"time constant {mode.time_constant:.3g} s"
        growth = mode.eigenvalue.real
        unstable = f", unstable, doubles in {np.log(2.0) / growth:.3g} s" if growth > 0.0 else ""
        found[f"{number}. {mode.frequency:.4g} rad/s"] = (
            f"{mode.name + ', ' * bool(mode.name)}{kind}{unstable}: {', '.join(mode.states)}"
        )
    return found
