"""Replaces the numbers of a scenario by what some runs draw."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from polhode.formats.toml import Path, key_of
from polhode.formats.toml_tables import TomlTable
from polhode.formats.toml_values import violates
from polhode.jit.elementwise import Array
from polhode.scenario.checks import Checks
from polhode.scenario.dispersion import Sweep, probabilities, sobol_points
from polhode.scenario.quantities import Number
from polhode.scenario.user.names import folded

T = TypeVar("T")


class Draws:
    """With a seed of None, each distribution gives its middle: the nominal scenario.

    So does each sweep, unless the numbers are to be `swept`. `keys` lists the distributions.
    """

    def __init__(
        self, seed: int | None, checks: Checks, sobol_keys: Sequence[str] = (), swept: bool = False
    ) -> None:
        self._seed, self._checks, self.keys = seed, checks, list[str]()
        self._swept = swept or seed is not None
        self._sobol = (
            sobol_points(seed, sobol_keys, checks.runs) if sobol_keys and seed is not None else {}
        )
        self.drawn: dict[str, Array] = {}

    def of(self, item: T, path: Path = ()) -> T:
        """Each `Number` becomes a float if all runs share it, or else an array."""
        drawn: Any = item
        if isinstance(item, Number):
            drawn = item.given if type(item.given) is float else self._number(key_of(path), item)
        elif isinstance(item, tuple):
            drawn = tuple([self.of(each, (*path, index)) for index, each in enumerate(item)])
        elif isinstance(item, dict):
            drawn = {key: self.of(each, (*path, folded(key, item))) for key, each in item.items()}
        elif TomlTable in type(item).__mro__:  # Pydantic's `isinstance` is slow.
            fields = vars(drawn := drawn.model_copy())
            for key, each in fields.items():
                if each is not None and type(each) not in (float, str, bool):
                    fields[key] = self.of(each, (*path, key))
        return cast(T, drawn)

    def _number(self, key: str, number: Any) -> Any:
        if isinstance(number.given, Sweep):
            if not self._swept:
                return number.given.middle
            return self.drawn.setdefault(key, number.given.of(self._checks.runs))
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
