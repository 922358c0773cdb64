"""What a fit found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.analysis.search_space import SearchSpace
from polhode.analysis.wording import fitted_numbers
from polhode.errors import listed, warn
from polhode.jit.elementwise import Array
from polhode.result import Result
from polhode.scenario.revision import Revision
from polhode.scenario.source import ScenarioSource
from polhode.scenario.variables import Variables

_VAGUE = 0.25  # A sigma of more than this share of a number leaves it undetermined.


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The model against the log, on the stretch that was not fitted.

    Attributes:
        time: (n,), on the log's clock.
        channels: The names and the units of what was measured, such as `ax` and `gx`.
        measured: (n, channels).
        fitted: What the model gives with the values that were found. A velocity or a rate starts
            from the log's in each segment of up to 0.25 s.
        original: What it gave as the scenario was.
        was_fitted: True of an altimeter's log, none of which is held out.
    """

    time: Array
    channels: dict[str, str]
    measured: Array
    fitted: Array
    original: Array
    was_fitted: bool = False

    @property
    def rms(self) -> dict[str, tuple[float, float]]:
        """By channel, the error as the scenario was and as it is fitted."""
        both = (
            np.sqrt(((x - self.measured) ** 2).mean(axis=0)).tolist()
            for x in (self.original, self.fitted)
        )
        return dict(zip(self.channels, zip(*both, strict=True), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Revision, Result):
    """What `fit` found.

    Attributes:
        values: By the keys that were varied, as floats and lists. They can be `overrides`.
        sigmas: Their standard deviations, in the same shapes. They allow for coloured residuals,
            but not for a model of the wrong form, or for errors in numbers that were not varied.
        original: The values as they were.
        undetermined: The keys that the log cannot tell, or tell apart. A sigma may be infinite.
        seconds: How much of the log was fitted.
        held_out: The model against the rest.
    """

    sigmas: dict[str, Any]
    original: dict[str, Any]
    undetermined: tuple[str, ...]
    seconds: float
    held_out: HeldOut

    def _headline(self) -> str:
        return f"{listed(self.values, 4)}, from {self.seconds:.3g} s of flight"

    def _errors(self) -> dict[str, str]:
        units, errors = self.held_out.channels, self.held_out.rms.items()
        return {name: f"{new:.3g} {units[name]}, from {old:.3g}" for name, (old, new) in errors}

    def _facts(self) -> dict[str, str]:
        return fitted_numbers(self) | {f"RMS error of {k}": x for k, x in self._errors().items()}

    @property
    def _remark(self) -> str:
        keys = " ".join(", ".join(self.undetermined).split())
        return keys and f"The log did not determine these, so do not rely on them: {keys}"


def undetermined(
    source: ScenarioSource, space: SearchSpace, x: Array, sigmas: Array, why: str
) -> tuple[str, ...]:
    """The keys whose sigmas are large at these coordinates. It warns of those, and of bounds."""
    numbers, variables = space.rounded(x, 7), space.variables
    sizes = np.where(space.is_logarithmic, numbers, np.maximum(np.abs(numbers), space.scale))
    vague = [key for key, each in zip(variables.keys, sigmas > _VAGUE * sizes, strict=True) if each]
    if vague:
        warn(source.about(", ".join(vague), f"the log does not determine this. {why}"))
    if bounded := space.on_a_bound(x):
        warn(
            source.about(", ".join(bounded), "it ends on a bound, so the best fit may lie beyond.")
        )
    return _by_given_key(variables, vague)


def _by_given_key(variables: Variables, keys: Sequence[str]) -> tuple[str, ...]:
    """A key whose entries are all among them stands for those."""
    found = []
    for given in variables.given:
        own = [variables.keys[at] for at in variables.under(given)]
        found += [given] if set(own) <= set(keys) else [key for key in own if key in keys]
    return tuple(dict.fromkeys(found))
