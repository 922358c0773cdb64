"""The numbers of a scenario that a derivative is taken in, from the keys that name them."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polhode.errors import InputError, suggestion
from polhode.formats.toml import Path, key_of
from polhode.formats.toml_tables import TomlTable
from polhode.jit.elementwise import Array
from polhode.scenario.dispersion import Normal, Sweep, Uniform
from polhode.scenario.overrides import path_of
from polhode.scenario.quantities import Number, Offset
from polhode.scenario.source import ScenarioSource, load
from polhode.scenario.tables.control import Defaulted

MAX_VARIABLES = 256
_GAINS = [("control", key) for key in ("position", "attitude", "gains")]
_PARTS = {Normal: ("mean", "std"), Uniform: ("min", "max")}


class Variable(NamedTuple):
    key: str  # As an override would set it.
    path: Path  # In the scenario's tables.
    number: Number | None  # None for a gain that is left to its default.
    part: str = ""  # Of a distribution.
    among: int = 0  # The length of the list that it is one of, where one number stands for all.

    @property
    def given(self) -> Any:
        return self.number and self.number.given

    @property
    def is_dispersed(self) -> bool:
        return type(self.given) in _PARTS and not self.part

    @property
    def is_gain(self) -> bool:
        """Of a built-in controller."""
        return self.path[:2] in _GAINS and not self.part

    def weights(self, drawn: Any) -> tuple[Any, float]:
        """The slopes, in this variable, of what the runs drew and of the nominal number."""
        given, part = self.given, self.part
        if part == "std":
            return (drawn - given.mean) / given.std, 0.0
        if part in _PARTS[Uniform]:
            share = (drawn - given.min) / (given.max - given.min)
            return share if part == "max" else 1.0 - share, 0.5
        return 1.0, 0.0 if self.is_dispersed else 1.0


class Variables:
    """`each` has a variable for every number under the keys. `source` has all their tables."""

    def __init__(self, source: ScenarioSource, keys: Any, argument: str) -> None:
        keys = [keys] if isinstance(keys, str) else keys
        keys = list(keys) if isinstance(keys, Iterable) else []
        if not keys or not all(isinstance(key, str) for key in keys):
            raise InputError(f'{argument} must be a list of keys, such as ["vehicle.mass"].')
        self.each, self._places = list[Variable](), dict[str, Any]()
        if source.scenario.wind is None and any(k.lower().startswith("wind.") for k in keys):
            source = load(source, {"wind": {}})  # Still air, which changes nothing.
        self.source = source
        for key in keys:
            self._places[key] = np.array(self._numbered(_Search(source, key).found()))
        if len(self.each) > MAX_VARIABLES:
            raise InputError(
                f"{argument} has {len(self.each):,} numbers, and the limit is {MAX_VARIABLES}. "
                "Take them a few at a time."
            )

    def _numbered(self, found: Any) -> Any:
        if isinstance(found, list):
            return [*map(self._numbered, found)]
        known = [(each.path, each.part) for each in self.each]
        if (found.path, found.part) in known:
            return known.index((found.path, found.part))
        self.each.append(found)
        return len(known)

    @property
    def given(self) -> list[str]:
        return [*self._places]

    @property
    def keys(self) -> list[str]:
        return [each.key for each in self.each]

    def under(self, key: str) -> list[int]:
        return sorted(set(self._places[key].ravel().tolist()))

    def by_key(self, numbers: Array) -> dict[str, Any]:
        """From a last axis with an entry for each variable, in the shape of each key's value."""
        return {key: numbers[..., places][()] for key, places in self._places.items()}

    def as_written(self, numbers: Array) -> dict[str, Any]:
        """As floats and lists, which can be overrides."""
        return {key: each.tolist() for key, each in self.by_key(numbers).items()}


def shifted(tree: Any, variables: Sequence[Variable], amounts: Iterable[Any]) -> Any:
    """Drawn tables, with these added to the variables."""
    for variable, amount in zip(variables, amounts, strict=True):
        tree = _added(tree, variable.path, variable.among, amount)
    return tree


def _added(node: Any, path: Path, among: int, amount: Any) -> Any:
    if not path:
        return Offset(amount) if node is None else node + amount
    step: Any = path[0]
    if isinstance(step, int):
        entries = list(node) if isinstance(node, tuple) else [node] * among
        entries[step] = _added(entries[step], path[1:], among, amount)
        return tuple(entries)
    if isinstance(node, dict):
        return node | {step: _added(node[step], path[1:], among, amount)}
    vars(copy := node.model_copy())[step] = _added(getattr(node, step), path[1:], among, amount)
    return copy


def drawn_at(tree: Any, path: Path) -> Any:
    step: Any
    for step in path:
        if isinstance(tree, tuple | dict):
            tree = tree[step]
        elif isinstance(tree, TomlTable):
            tree = getattr(tree, step)
    return tree


@dataclass
class _Search:
    source: ScenarioSource
    key: str

    def _refusal(self, message: str) -> InputError:
        return InputError(self.source.about(self.key[:200], message))

    def _as_an_override(self) -> ScenarioSource:
        """Overrides know best what is wrong with a key, and how long its list is."""
        try:
            return load(self.source, {self.key: 1.0})
        except InputError as error:
            raise InputError(str(error).replace(", override ", ", ")) from None

    def found(self) -> Any:
        """A variable, or lists of them."""
        steps = path_of(self.key) or self._as_an_override()
        assert isinstance(steps, list)
        node: Any = self.source.scenario
        path, is_gain, axes = tuple[str | int, ...](), False, 0
        while steps and not (isinstance(node, Number) or (is_gain and node is None)):
            if isinstance(node, Defaulted):
                is_gain, axes = True, node.AXES
            if isinstance(node, tuple) and len(node) == 1 and isinstance(steps[0], str):
                steps.insert(0, 0)  # A list of one table needs no index.
            if isinstance(node, tuple) and len(steps) > 1 and self._is_mirrored(node, *steps[:2]):
                steps[:2] = steps[1::-1]
            step = self._spelled(node, steps.pop(0), path)
            node, path = drawn_at(node, (step,)), (*path, step)
        if not (is_gain or isinstance(node, Number | tuple)):
            raise self._refusal(self._no_number(node))
        if steps:
            return self._within(node, path, steps)
        if node is None and axes and isinstance(path[-1], str):
            return [
                Variable(key_of((*path, axis)), (*path, axis), None, "", 3) for axis in range(3)
            ]
        return self._all_of(node, path)

    @staticmethod
    def _is_mirrored(rows: tuple[Any, ...], i: Any, j: Any) -> bool:
        is_inside = (
            i in range(len(rows)) and isinstance(rows[i], tuple) and j in range(len(rows[i]))
        )
        return is_inside and rows[i][j] is None

    def _spelled(self, node: Any, step: Any, above: Path) -> Any:
        if isinstance(node, dict) and isinstance(step, str):
            alike = [name for name in node if name.lower() == step.lower()]
            if step in node or len(alike) == 1:
                return step if step in node else alike[0]
            remedy = suggestion(step, node) if node else f"Give it a value in {key_of(above)}."
            raise self._refusal(f"there is no such number.\n{remedy}")
        if isinstance(node, TomlTable) and str(step).lower() in type(node).model_fields:
            return step.lower()
        if isinstance(node, tuple) and step in range(len(node)):
            return step
        if node is not None:
            self._as_an_override()
        raise self._refusal(f"the scenario has no {key_of(above)}.\nAdd that first.")

    @staticmethod
    def _no_number(node: Any) -> str:
        if isinstance(node, TomlTable | dict):
            names = ", ".join(node if isinstance(node, dict) else type(node).model_fields)
            return f"this is a table, and not a number.\nName one of its keys: {names}."
        if node is None:
            return "it has no value in the scenario.\nGive it one there, or by an override."
        if isinstance(node, float):
            return (
                "this is a setting that all runs share, which has no derivative.\n"
                "Try values of it by an override, and compare the results."
            )
        return f"it holds {reprlib.repr(node)}, which is not a number with a derivative.\n{_OTHER}"

    def _all_of(self, node: Any, path: Path) -> Any:
        if not isinstance(node, tuple):
            if not isinstance(node, Number | None):
                raise self._refusal(self._no_number(node))
            if path[1:] == ("rotors", "time_constant") and node and node.given == 0.0:
                raise self._refusal(
                    "it is zero, which is a model with no lag.\nStart it at a guess, as 0.05."
                )
            return Variable(key_of(path), path, node)
        if node and isinstance(node[-1], tuple) and node[-1][0] is None:  # A symmetric tensor.
            pairs: Iterator[Any] = ([sorted((i, j)) for j in range(3)] for i in range(3))
            return [[self._all_of(node[i][j], (*path, i, j)) for i, j in row] for row in pairs]
        if not node:
            raise self._refusal(self._no_number(None))
        return [self._all_of(each, (*path, index)) for index, each in enumerate(node)]

    def _within(self, number: Number | None, path: Path, steps: list[Any]) -> Variable:
        """One axis of a number that stands for all, or a part of a distribution."""
        given: Any = number and number.given
        part = str(steps[-1]).lower()
        if len(steps) == 1 and part in _PARTS.get(type(given), ()):
            if given.std == 0.0 if part == "std" else part != "mean" and given.min == given.max:
                raise self._refusal("the distribution has no width.\nGive it some.")
            return Variable(key_of((*path, part)), path, number, part)
        entries = drawn_at(self._as_an_override().scenario, path)
        if len(steps) > 1 or not isinstance(entries, tuple):
            raise self._refusal(f"there is no such number.\nName {key_of(path)} itself.")
        path = (*path, steps[0])
        return Variable(key_of(path), path, number, "", len(entries))


_OTHER = "Choose a physical number, such as vehicle.mass."


def value_of(variable: Variable) -> float | None:
    """The nominal one, unless it is a default gain's."""
    if isinstance(given := variable.given, Normal | Uniform | Sweep):
        return float(getattr(given, variable.part or "middle"))
    number: float | None = given
    return number
