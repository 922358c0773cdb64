"""Runs a kernel of a scenario's numbers for all runs at once."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from polhode.formats.toml_tables import TomlTable
from polhode.jit import leaves, rebuild
from polhode.jit.program import Program
from polhode.jit.tracing import Symbol
from polhode.jit.unfilled import Unfilled
from polhode.scenario.checks import Checks

T = TypeVar("T")


def replaced(item: T, new: Callable[[Any], Any]) -> T:
    """Drawn tables or kernel values, with `new(array)` for each array of runs in them."""
    changed: Any = item
    if type(item) in (float, str) or item is None:
        return item
    if isinstance(item, np.ndarray):
        changed = new(item)
    elif isinstance(item, tuple):
        changed = tuple([replaced(each, new) for each in item])
    elif isinstance(item, dict):
        changed = {key: replaced(each, new) for key, each in item.items()}
    elif isinstance(item, TomlTable):
        vars(changed := item.model_copy()).update(replaced(vars(item), new))
    elif hasattr(item, "__dataclass_fields__") and not callable(item):
        changed = rebuild(item, [new(x) if type(x) is np.ndarray else x for x in leaves(item)])
    found: T = changed
    return found


def by_run(kernel: Callable[..., T], checks: Checks, *arguments: Any) -> T:
    """`kernel(*arguments)`, with an array in the result wherever the runs differ.

    The numbers that differ are the inputs of a program. What the others alone determine is worked
    out as plain Python while that is traced.
    """
    arrays: dict[int, Any] = {}
    replaced(arguments, lambda array: arrays.setdefault(id(array), array))
    if not arrays:
        return kernel(*arguments)
    whole: Any = None
    computed: dict[int, Symbol] = {}  # Each once, and no input, so that no array is held twice.

    def traced(symbols: list[Any]) -> tuple[Any, ...]:
        nonlocal whole
        assert whole is None, "It has an `if` on a number, outside a kernel that `branches`."
        inputs = dict(zip(arrays, symbols, strict=True))
        result = kernel(*replaced(arguments, lambda array: inputs[id(array)]))
        whole, checks.postponed = (result, tuple(checks.postponed)), []
        numbers = (x for leaf in leaves(whole) for x in getattr(leaf, "numbers", (leaf,)))
        unknown = (x for x in numbers if type(x) is not float and isinstance(x, Symbol))
        computed.update((x.index, x) for x in unknown if x.index >= len(arrays))
        return tuple(computed.values())

    program, given = Program.of(traced, len(arrays)), list(arrays.values())
    found = dict(zip(computed, program.on_arrays(given) if computed else (), strict=True))
    found.update(enumerate(given))

    def known(leaf: Any) -> Any:
        if isinstance(leaf, Unfilled):
            return leaf.filled([known(each) for each in leaf.numbers])
        return found[leaf.index] if isinstance(leaf, Symbol) else leaf

    result, postponed = rebuild(whole, [x if type(x) is float else known(x) for x in leaves(whole)])
    for check, *numbers in postponed:
        check(*numbers)
    typed: T = result
    return typed
