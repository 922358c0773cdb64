"""Runs a kernel of a scenario's numbers for all runs at once."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from typing import Any, TypeVar

import numpy as np

from polhode.formats.toml_tables import TomlTable
from polhode.jit import leaves, rebuild
from polhode.jit.backends import numpy
from polhode.jit.program import Program
from polhode.jit.tracing import Symbol
from polhode.jit.unfilled import Unfilled
from polhode.recent import Recent, exact_key
from polhode.scenario.checks import Checks

T = TypeVar("T")

_SETTLED = (float, str, bool, type(None))
_TRACES = Recent["_Trace"](8)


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


def varies(item: Any) -> bool:
    """Whether drawn tables or a kernel value have an array of runs, even of one."""
    return _opener(item, {}) is not None


def by_run(kernel: Callable[..., T], checks: Checks, *arguments: Any, name: Hashable = None) -> T:
    """`kernel(*arguments)`, with an array in the result wherever the runs differ.

    The numbers that differ are the inputs of a program. What the others alone determine is worked
    out as plain Python while that is traced. With a `name`, which must stand for the kernel and all
    else that it reads, the program serves again while those others stay the same.
    """
    arrays: dict[int, Any] = {}
    if (opened := _opener(arguments, arrays)) is None:
        return kernel(*arguments)
    places = {each: [place] for place, each in enumerate(arrays)}
    shared = name and exact_key(arguments, lambda item: places.get(id(item)))
    key = (name, checks.name, shared) if shared else None
    if trace := _TRACES.get(key):
        checks.doubts += trace.doubts
    else:

        def call(symbols: tuple[Any, ...]) -> T:
            return kernel(*opened(dict(zip(arrays, symbols, strict=True))))

        trace = _TRACES.put(key, _Trace(call, len(arrays), checks))
    result: T = trace.of(list(arrays.values()), checks)
    return result


class _Trace:
    """What a kernel gives and checks, with a symbol for each number that follows from an input."""

    def __init__(self, kernel: Callable[..., Any], inputs: int, checks: Checks) -> None:
        self._whole: Any = None
        self._flat: list[Any] = []
        # Each once, and no input, so that no array is held twice.
        self._computed: dict[int, Symbol] = {}

        def traced(symbols: tuple[Any, ...]) -> tuple[Any, ...]:
            assert self._whole is None, "It has an `if` on a number, outside one that `branches`."
            self._whole, checks.postponed = (kernel(symbols), tuple(checks.postponed)), []
            self._flat = flat = leaves(self._whole)
            in_tables = (x for leaf in flat if type(leaf) is Unfilled for x in leaf.numbers)
            unknown = (x for x in (*flat, *in_tables) if issubclass(type(x), Symbol))
            self._computed = {x.index: x for x in unknown if x.index >= inputs}
            return tuple(self._computed.values())

        before, program = len(checks.doubts), Program.over(traced, x=(0.0,) * inputs)
        self.doubts = checks.doubts[before:]  # Of the numbers that the runs share.
        self._evaluate = numpy.function(program) if self._computed else lambda *_: []

    def of(self, given: list[Any], checks: Checks) -> Any:
        found = dict(zip(self._computed, self._evaluate(*given), strict=True))
        found.update(enumerate(given))

        def known(leaf: Any) -> Any:
            if isinstance(leaf, Unfilled):
                return leaf.filled([known(each) for each in leaf.numbers])
            return found[leaf.index] if isinstance(leaf, Symbol) else leaf

        numbers = [x if type(x) is float else known(x) for x in self._flat]
        result, postponed = rebuild(self._whole, numbers)
        for check, *arguments in postponed:
            check(checks, *arguments)
        return result
