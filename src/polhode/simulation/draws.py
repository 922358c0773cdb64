"""Replaces the numbers of a scenario by what some runs draw, and says what is wrong with them."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

import numpy as np

from polhode.errors import InputError
from polhode.formats.toml import Path, key_of
from polhode.jit.elementwise import Array
from polhode.simulation.dispersion import probabilities, sobol_points
from polhode.simulation.parts.table import Table
from polhode.simulation.quantities import Number, violates
from polhode.simulation.user.names import folded

T = TypeVar("T")


class Checks:
    """Refusals and doubts about some runs, for a scenario of this name.

    `flags` are one for all runs or one for each. In a message, `{run}` names the first flagged run
    if they differ, and other fields are filled with that run's entries of `numbers`.
    """

    def __init__(self, name: str, runs: range) -> None:
        self._name, self.runs = name, runs
        self.doubts: list[str] = []

    def refuse(self, key: str, flags: Any, message: str, *numbers: Any) -> None:
        if np.any(flags):
            raise InputError(self.worded(key, flags, message, *numbers))

    def doubt(self, key: str, flags: Any, message: str, *numbers: Any) -> None:
        if np.any(flags):
            self.doubts.append(self.worded(key, flags, message, *numbers))

    def worded(self, key: str, flags: Any, message: str, *numbers: Any) -> str:
        first = int(np.argmax(flags))
        if numbers or "{run}" in message:
            run = f" in run {self.runs[first]}" if np.ndim(flags) else ""
            message = message.format(*(np.ravel(n)[first % np.size(n)] for n in numbers), run=run)
        return f"{self._name}, {key}: {message}"


class Draws:
    """With a seed of None, each distribution gives its middle: the nominal scenario."""

    def __init__(self, seed: int | None, checks: Checks, sobol_keys: Sequence[str] = ()) -> None:
        self._seed, self._checks, self.keys = seed, checks, list[str]()
        self._sobol = (
            sobol_points(seed, sobol_keys, checks.runs) if sobol_keys and seed is not None else {}
        )
        self.drawn: dict[str, Array] = {}

    def of(self, item: T, path: Path = ()) -> T:
        """Each `Number` becomes a float if all runs share it, or else an array."""
        drawn: Any = item
        if type(item) in (float, str, bool):
            return item
        if isinstance(item, Number):
            drawn = (
                item.given if isinstance(item.given, float) else self._number(key_of(path), item)
            )
        elif isinstance(item, tuple):
            drawn = tuple(self.of(each, (*path, index)) for index, each in enumerate(item))
        elif isinstance(item, dict):
            drawn = {key: self.of(each, (*path, folded(key, item))) for key, each in item.items()}
        elif isinstance(item, Table):
            drawn = item.model_copy()
            given = ((key, each) for key, each in vars(item).items() if each is not None)
            vars(drawn).update({key: self.of(each, (*path, key)) for key, each in given})
        return cast(T, drawn)

    def _number(self, key: str, number: Any) -> Any:
        self.keys.append(key)
        if self._seed is None:
            return number.given.middle
        checks = self._checks
        checks.doubt(key, bool(number.doubt), number.doubt)
        chances = self._sobol[key] if self._sobol else probabilities(self._seed, key, checks.runs)
        drawn = self.drawn[key] = number.given.quantile(chances)
        message = (
            f"the distribution draws {{:.4g}}{{run}}, which is not {number.sign}.\n"
            "Narrow it, or bound it with {{ min = ..., max = ... }}."
        )
        checks.refuse(key, violates(drawn, number.sign), message, drawn)
        return drawn
