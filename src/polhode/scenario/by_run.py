"""Runs a kernel of a scenario's numbers for all runs at once."""

import functools
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, TypeVar

import numpy as np

from polhode.formats.toml_tables import TomlTable
from polhode.jit import leaves, rebuild
from polhode.jit.program import Program
from polhode.jit.tracing import Symbol
from polhode.jit.unfilled import Unfilled
from polhode.scenario.checks import Checks

T = TypeVar("T")


_SETTLED = (float, str, bool, type(None))


def _opener(item: Any, arrays: dict[int, Any]) -> Callable[[dict[int, Any]], Any] | None:
    """What copies drawn tables or a kernel value with other things in place of its `arrays`.

    Those are gathered here, by their `id`. It is None if the item has none.
    """
    if (kind := type(item)) is np.ndarray:
        arrays[id(item)] = item
        return lambda inputs: inputs[id(item)]
    parts: dict[Any, Any]
    build: Callable[[dict[Any, Any]], Any]
    if kind is tuple:
        parts, build = dict(enumerate(item)), lambda new: tuple(new.values())
    elif kind is dict:
        parts, build = item, dict
    elif TomlTable in kind.__mro__:
        parts, build = vars(item), functools.partial(_with_fields, item)
    elif is_dataclass(kind) and not callable(item):
        parts, build = dict(enumerate(leaves(item))), lambda new: rebuild(item, new.values())
    else:
        return None
    inner = {
        k: f for k, x in parts.items() if type(x) not in _SETTLED and (f := _opener(x, arrays))
    }
    return (
        (lambda inputs: build(parts | {k: f(inputs) for k, f in inner.items()})) if inner else None
    )


def _with_fields(table: TomlTable, fields: dict[str, Any]) -> TomlTable:
    vars(copy := table.model_copy()).update(fields)
    return copy


def by_run(kernel: Callable[..., T], checks: Checks, *arguments: Any) -> T:
    """`kernel(*arguments)`, with an array in the result wherever the runs differ.

    The numbers that differ are the inputs of a program. What the others alone determine is worked
    out as plain Python while that is traced.
    """
    arrays: dict[int, Any] = {}
    if (opened := _opener(arguments, arrays)) is None:
        return kernel(*arguments)
    whole: Any = None
    flat: list[Any] = []
    computed: dict[int, Symbol] = {}  # Each once, and no input, so that no array is held twice.

    def traced(symbols: tuple[Any, ...]) -> tuple[Any, ...]:
        nonlocal whole
        assert whole is None, "It has an `if` on a number, outside a kernel that `branches`."
        result = kernel(*opened(dict(zip(arrays, symbols, strict=True))))
        whole, checks.postponed = (result, tuple(checks.postponed)), []
        flat.extend(leaves(whole))
        in_tables = (x for leaf in flat if type(leaf) is Unfilled for x in leaf.numbers)
        unknown = (x for x in (*flat, *in_tables) if issubclass(type(x), Symbol))
        computed.update((x.index, x) for x in unknown if x.index >= len(arrays))
        return tuple(computed.values())

    program, given = Program.over(traced, x=(0.0,) * len(arrays)), list(arrays.values())
    found = dict(zip(computed, program.on_arrays(given) if computed else (), strict=True))
    found.update(enumerate(given))

    def known(leaf: Any) -> Any:
        if isinstance(leaf, Unfilled):
            return leaf.filled([known(each) for each in leaf.numbers])
        return found[leaf.index] if isinstance(leaf, Symbol) else leaf

    result, postponed = rebuild(whole, [x if type(x) is float else known(x) for x in flat])
    for check, *numbers in postponed:
        check(*numbers)
    typed: T = result
    return typed
