"""Sets keys of a scenario from outside its file, to one value or to one for each run.

The tree is changed before it is checked. What a key takes is learnt by trying its reader, so a new
key needs nothing here.
"""

import difflib
import inspect
import re
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import Vec3
from polhode.errors import InputError, counted
from polhode.formats import toml
from polhode.formats.toml import Path, key_of
from polhode.formats.toml_tables import Reader, TomlTable, kind_of, read_name, tables_in
from polhode.formats.toml_values import SHARED
from polhode.scenario.quantities import Number, entries_of
from polhode.scenario.schema import Scenario
from polhode.scenario.sweeps import as_array, by_number, is_array, shape_of, sweeps_in

Overrides = Mapping[str, Any]

_KEY = re.compile(r"[^.\[\]]+(?:\.[^.\[\]]+|\[ *-?[0-9]{1,9} *\] *)*")
_STEP = re.compile(r"\[([^\]]+)\] *|([^.\[\]]+)")
_EMPTY = "it is empty.\nGive at least one value."
_LONGEST_TRIED = 64  # A reader that takes a list this long is assumed to take any.


def overridden(name: str, given: dict[str, Any], overrides: Any) -> tuple[dict[str, Any], Any]:
    """A changed copy of the tree, and the overrides by the paths that they were put at."""
    if not isinstance(overrides, Mapping):
        raise InputError(
            f'overrides is a dict such as {{"vehicle.mass": 1.4}}, not {reprlib.repr(overrides)}.'
        )
    tree, placed = _copied(given), dict[Path, Any]()
    changes = [_Override.of(name, key, value) for key, value in overrides.items()]
    # A whole is set before its parts, and what picks a kind of table before that table's keys.
    changes.sort(key=lambda each: (len(each.path), not _picks_a_kind(each.path[-1])))
    counts: dict[int, _Override] = {}
    for change in changes:
        change.in_table(tree, Scenario, {}, 0)
        if (path := tuple(change.path)) in placed:
            raise change.refusal("it is given twice, spelled two ways.\nKeep one.")
        placed[path] = change.value
        for _, values in sweeps_in(change.value):
            if (first := next(iter(counts), len(values))) != len(values):
                raise change.refusal(
                    f"it has {counted(len(values), 'value')}, and {counts[first].key} has "
                    f"{first:,}.\nGive each sweep one value for each run. For a grid, flatten "
                    "the arrays of np.meshgrid."
                )
            counts.setdefault(first, change)
    for change in changes:
        if change.unset - {path[-1] for path in placed if path[:-1] == tuple(change.path[:-1])}:
            raise change.refusal(
                "the scenario has no value for the other entries of this list.\n"
                "Set them too, or set the whole list beside this."
            )
    return tree, placed


def path_of(key: Any) -> list[Any] | None:
    """The steps of a key, or None if it is none."""
    if not (isinstance(key, str) and len(key) <= 200 and _KEY.fullmatch(key)):
        return None
    steps = _STEP.findall(key)
    return [int(index) if index else re.sub("[- ]", "_", word.strip()) for index, word in steps]


def attributed(refusal: str, placed: Mapping[Path, Any]) -> str:
    """A refusal that starts with its place, which is said to be an override if one is there."""
    place = refusal.partition(": ")[0]
    keys = [key_of(path) for path in placed]
    if any(f"{place}.".startswith((f"{key}.", f"{key}[")) for key in keys):
        return f"override {refusal}"
    table = place.rpartition(".")[0] or place
    near = [key for key in keys if key.startswith((f"{table}.", f"{table}["))]
    if f"{table}.type" in near and ": unknown key" in refusal:
        refusal += (
            f"\nThe old type's keys stay. To drop them, set all of {table} = {{ type = ... }}."
        )
    return f"override {near[0]}, {refusal}" if near else refusal


def require_arguments(name: str, scenario: Scenario, path: Path) -> None:
    """Refuse a name under `parameters` that its function does not take."""
    if "parameters" not in path[:-1]:
        return
    table: Any = scenario
    for step in path[: (at := path.index("parameters"))]:
        if isinstance(step, str):
            table = table[step] if isinstance(table, dict) else getattr(table, step)
        elif isinstance(table, tuple):
            table = table[step]
    table = table[0] if isinstance(table, tuple) else table  # A list of one needs no index.
    if not callable(function := getattr(table, "function", None)):
        return
    arguments = inspect.signature(function).parameters.values()
    names, own = [each.name for each in arguments], str(path[at + 1])
    if own not in table.parameters:  # It was taken out.
        return
    if own.lower() not in map(str.lower, names) and all(a.kind != a.VAR_KEYWORD for a in arguments):
        others = [each for each in table.parameters if each != own] or names
        by_lower = {each.lower(): each for each in names}
        near = [by_lower[each] for each in difflib.get_close_matches(own.lower(), by_lower)]
        cause = f"the function has no argument '{own}'.\n{_offer(path[: at + 1], near, others)}"
        raise _Override(name, list(path), None).refusal(cause)


@dataclass
class _Override:
    name: str  # Of the scenario.
    path: list[Any]  # Its steps are respelled as they are found.
    value: Any
    unset: frozenset[int] = frozenset()  # The entries of a list that it began, with no default.

    @staticmethod
    def of(name: str, key: Any, value: Any) -> "_Override":
        if (path := path_of(key)) is None:
            raise InputError(
                f"{name}, override {reprlib.repr(key)}: this is no key.\n"
                "Write it as vehicle.mass, or as wind.velocity[0]."
            )
        return _Override(name, path, value)

    @property
    def key(self) -> str:
        return key_of(tuple(self.path))

    def refusal(self, message: str) -> InputError:
        return InputError(f"{self.name}, override {self.key}: {message}")

    def _bad_step(self, at: int, has: str) -> InputError:
        return self.refusal(f"{key_of(tuple(self.path[:at]))} {has}")

    def in_table(self, node: dict[str, Any], table: type[TomlTable], usual: Any, at: int) -> None:
        """`usual` is what a preset or a default has in the place of this table."""
        if isinstance(self.path[at], int):
            raise self._bad_step(at, "is one table, and no list.\nLeave out the index.")
        key = self.path[at] = self.path[at].lower()
        is_last = at == len(self.path) - 1
        if key not in table.model_fields and table.model_config.get("extra"):
            if not is_last and not isinstance(bound := node.get(key), dict):
                node[key] = {} if bound is None else {"max": bound}
            self._in_entry(node, None, at)
            return
        if key not in table.model_fields:
            raise self._unknown(table, at)
        field = table.model_fields[key]
        try:
            usual = table.completed(usual | {k: v for k, v in node.items() if v is not None})
        except ValueError:  # It is said when the whole is checked, unless an override mends it.
            usual = node
        usual = usual.get(key, None if field.is_required() else field.default)
        reader = next((each.read for each in field.metadata if isinstance(each, Reader)), None)
        if is_last and self.value is None:
            node.pop(key, None)
        elif reader:
            node[key] = self._in_value(_copied(usual), reader, at + 1)
        elif is_last:
            node[key] = self._plain()
        else:
            node[key] = self._in_tables(node.get(key), table, usual, at + 1)

    def _in_tables(self, given: Any, owner: type[TomlTable], usual: Any, at: int) -> Any:
        """Below a key that holds a table, or a list of them."""
        key = self.path[at - 1]
        marks, node = owner.model_fields[key].metadata, given
        is_listed = isinstance(given, list) or any(getattr(each, "most", 0) for each in marks)
        if is_listed:
            tables = given if isinstance(given, list) else [given] * isinstance(given, dict)
            index = self.path[at]
            if isinstance(index, int) and at == len(self.path) - 1:  # One past the end adds it.
                self._require_index(at, len(tables), 1)
                new = [] if self.value is None else [self._plain()]
                return [*tables[:index], *new, *tables[index + 1 :]]
            if isinstance(index, int):
                self._require_index(at, len(tables))
                node, at = tables[index], at + 1
            elif len(tables) > 1:
                example = key_of((*self.path[:at], 0, *self.path[at:]))
                raise self._bad_step(at, f"has {len(tables)} entries.\nPick one, as in {example}.")
            else:
                node = tables[0] if tables else None
        if not isinstance(node, dict):
            given = node = {}
        kinds = {kind: inner for place, kind, inner in tables_in(owner) if place == (key,)}
        is_type = [str(step).lower() for step in self.path[at:]] == ["type"]
        if is_type and ("" not in kinds or kind_of(node, kinds)):
            self.path[at] = "type"
            node["type"] = self._in_value(None, lambda kind: read_name(kind, kinds), at + 1)
            return given
        keys = (*node, str(self.path[at]).lower(), "")
        implied = (getattr(each, "implied", None) or {} for each in marks)
        kind = next((kind for each in implied for sign, kind in each.items() if sign in keys), "")
        try:
            table = (
                kinds.get(kind_of(node, kinds)) or kinds[read_name(node.get("type") or kind, kinds)]
            )
        except ValueError:
            raise self._bad_step(at, f"needs a type.\nSet it to {' or '.join(kinds)}.") from None
        self.in_table(node, table, usual if isinstance(usual, dict) else {}, at)
        return given

    def _in_value(self, held: Any, read: Callable[[Any], Any], at: int) -> Any:
        """What a key that holds `held` is to hold."""
        if at == len(self.path):
            if not self._is_sweep(held, read):
                return self._plain()
            each = shape_of(self.value)[1:]
            is_column = each == (1,) and bool(_tried(read, 1.0))
            example = _tried(read, 1.0 if is_column else _ones(each))
            while example and isinstance(example, tuple):
                example = example[0]
            if not isinstance(example, Number):
                raise self.refusal(SHARED)
            return self._swept(is_column)
        held = self._in_entry(held, read, at)
        rest = self.path[at:]
        is_matrix = len(rest) == 2 and shape_of(held) == (3, 3) and isinstance(rest[1], int)
        if is_matrix and (tensor := _tried(read, _ones((3, 3)))) and tensor[1][0] is None:
            held[rest[1]][rest[0]] = self.value  # It is symmetric, and keeps one triangle.
        return held

    def _in_entry(self, held: Any, read: Callable[[Any], Any] | None, at: int) -> Any:
        """Below a key: in a list, a distribution, or a table of the user's own names."""
        step = self.path[at]
        if isinstance(step, int):
            held = self._listed(held, read, at)
            self._require_index(at, len(held))
            entry = held[step]
        elif isinstance(held, dict):
            alike = [name for name in held if name.lower() == step.lower()]
            step = self.path[at] = alike[0] if len(alike) == 1 else step
            entry = held.get(step)
        else:
            how = "an index, such as [0]" if isinstance(held, list) else "the key above"
            raise self._bad_step(at, f"has no keys.\nUse {how}.")
        if at < len(self.path) - 1:
            held[step] = self._in_entry(entry, None, at + 1)
        elif self.value is None and isinstance(held, dict):
            held.pop(step, None)
        elif entry is None and read and isinstance(step, str):
            held[step] = self._in_value(None, lambda value: read({step: value})[step], at + 1)
        else:
            shape, rank = shape_of(self.value), len(shape_of(entry, as_held=True))
            is_column = not rank and shape[1:] == (1,)
            is_sweep = is_column or len(shape) == rank + 1
            held[step] = self._swept(is_column) if is_sweep else self._plain()
        return held

    def _listed(self, held: Any, read: Callable[[Any], Any] | None, at: int) -> list[Any]:
        """With an entry each, where one number or distribution stood for all."""
        if isinstance(held, list):
            return held
        if shape := shape_of(held, as_held=True):
            try:
                return entries_of(held, shape[0])
            except ValueError as error:
                raise self.refusal(str(error)) from None
        lengths = [n for n in (*range(1, 10), _LONGEST_TRIED) if read and _tried(read, _ones((n,)))]
        if len(lengths) != 1:
            how = "Set the whole list beside this" if lengths else "Leave out the index"
            raise self._bad_step(at, f"holds no list.\n{how}.")
        if held is None and read and not _tried(read, [None] * lengths[0]):
            self.unset, held = frozenset(range(lengths[0])), 0.0
        return [_copied(held) for _ in range(lengths[0])]

    def _require_index(self, at: int, count: int, spare: int = 0) -> None:
        if not 0 <= self.path[at] < count + spare:
            how = f"Give an index from 0 to {count - 1}" if count else "Add one at [0], as a table"
            raise self._bad_step(
                at, f"has {count:,} {'entry' if count == 1 else 'entries'}.\n{how}."
            )

    def _is_sweep(self, held: Any, read: Callable[[Any], Any]) -> bool:
        """Whether the value's first axis is that of the runs."""
        if not (shape := shape_of(self.value)):
            return False
        if not shape[0]:
            raise self.refusal(_EMPTY)
        first = next(iter(self.value))
        is_text = isinstance(self.value, list) and isinstance(first, str)
        if is_text and (whole := _tried(read, self.value)) and not isinstance(whole[0], Number):
            return False  # Such as the names of files.
        as_each = _tried(read, _ones(shape[1:])) or (not shape[1:] and _tried(read, first))
        if shape[1:] == (1,) and _tried(read, 1.0):
            return True
        if not (as_each and _tried(read, _ones(shape))):
            return bool(as_each)
        if len(shape) > 1 or isinstance(self.value, list | tuple | Vec3 | Quat):
            return False  # It means what it would in the file.
        if shape_of(held, as_held=True) == shape or not _tried(read, _ones((shape[0] + 1,))):
            raise self.refusal(
                f"these {shape[0]} numbers could be one list, or one for each of {shape[0]} runs.\n"
                "For one list give values.tolist(), and for a sweep a column, values[:, None]."
            )
        return True

    def _swept(self, is_column: bool) -> Any:
        """An array of runs in the place of each number."""
        shape = shape_of(self.value)
        if not all(shape):
            raise self.refusal(_EMPTY)
        values = as_array(self.value)
        if values is None or values.shape != shape:
            raise self.refusal(
                "a sweep holds numbers, or strings with units, in the same shape for each run.\n"
                "Check its entries."
            )
        self.value = by_number(values[:, 0] if is_column else values)
        return _copied(self.value)

    def _plain(self) -> Any:
        """The value as the scenario would hold it at this place."""
        value: Any = np.asarray(self.value) if is_array(self.value) else self.value
        for step in reversed(self.path):
            value = [value] if isinstance(step, int) else {step: value}
        value = toml.plain(self.name, value)
        for step in self.path:
            (value,) = value if isinstance(step, int) else value.values()
        self.value = value
        return _copied(value)

    def _unknown(self, table: type[TomlTable], at: int) -> InputError:
        key, above = self.path[at], tuple(self.path[:at])
        if not at and key in ("runs", "seed", "workers"):
            return self.refusal(f"it is no key.\nPass it as --{key} N, or as {key}=N in Python.")
        homes = [(place, kind) for place, kind, t in tables_in(Scenario) if key in t.model_fields]
        here = tuple(step for step in above if isinstance(step, str))
        near = difflib.get_close_matches(key, table.model_fields)
        offer = _offer(above, near, table.model_fields, tuple(self.path[at + 1 :]))
        if kinds := [f'"{kind}"' for place, kind in homes if place == here]:
            whole = f"To change the type, set all of {key_of(above)} = {{ {key} = ... }}."
            offer = f"It is a key of type = {' or '.join(kinds)}. {offer} {whole}"
        elif homes and not (near and at):
            offer = _offer((), [*dict.fromkeys(key_of((*place, key)) for place, _ in homes)][:3])
        elif key in Scenario.model_fields and not near:
            offer = _offer((), [key])
        return self.refusal(f"unknown key.\n{offer}")


def _copied(item: Any) -> Any:
    """Its tables and lists are new. Its functions and arrays are the same ones."""
    if isinstance(item, dict):
        return {key: _copied(entry) for key, entry in item.items()}
    return [_copied(entry) for entry in item] if isinstance(item, list) else item


def _picks_a_kind(step: Any) -> bool:
    return str(step).lower() in ("type", "function")


def _offer(above: Path, near: Any, others: Any = (), below: Path = ()) -> str:
    names = " or ".join(f"'{key_of((*above, each, *below))}'" for each in near)
    return f"Did you mean {names}?" if near else f"Choose from: {', '.join(others)}."


def _ones(shape: tuple[int, ...]) -> Any:
    return np.ones([min(length, _LONGEST_TRIED) for length in shape[:3]]).tolist()


def _tried(read: Callable[[Any], Any], value: Any) -> Any:
    """What it is read as, in a tuple, which is empty if it is refused."""
    try:
        found = read(value)
    except ValueError:
        return ()
    return found if isinstance(found, tuple) and found else (found,)
