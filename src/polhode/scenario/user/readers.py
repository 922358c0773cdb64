"""Reads what a scenario says of a user's function: where it is, and its own names."""

import math
import re
from typing import Any

from polhode import units
from polhode.formats.toml_tables import FOLDER, Reader, Refusal, within
from polhode.scenario.quantities import entries_of, number, one_or_each
from polhode.scenario.user.loader import found
from polhode.scenario.user.names import RESERVED

MAX_NUMBERS, MAX_NAMES = 1000, 100


def read_function(given: Any) -> Any:
    return found(given, FOLDER.get().use())


def read_word(given: Any) -> str:
    if not isinstance(given, str) or not re.fullmatch(r"[A-Za-z]\w{0,63}", given, re.ASCII):
        raise Refusal("it must be a word of letters, digits and underscores.\nRename it.")
    return given


def _named(given: Any, read: Any, example: str, most: int = MAX_NAMES) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise Refusal(f"this must be a table.\nWrite {example}.")
    if len(given) > most:
        raise Refusal(f"there are over {most} names, the limit.\nUse fewer.")
    for name in given:
        if not name.isidentifier() or name in RESERVED:
            raise Refusal("this cannot be the name of an argument of your own.\nRename it.", name)
    return {name: within(name, read, each) for name, each in given.items()}


def _array(given: Any) -> Any:
    """A number, a list, or lists of lists that are all alike."""
    lists = [p for p in (given.values() if isinstance(given, dict) else [given]) if type(p) is list]
    if not any(isinstance(entry, list) for each in lists for entry in each):
        return one_or_each(units.ANY).read(given)
    entries = entries_of(given, len(lists[0]))
    rows = tuple(within(index, _array, row) for index, row in enumerate(entries))
    if len({*map(shape_of, rows)}) > 1:
        raise Refusal("its rows differ in length.\nGive each the same number of entries.")
    return rows


def shape_of(numbers: Any) -> tuple[int, ...]:
    return (len(numbers), *shape_of(numbers[0])) if isinstance(numbers, tuple) else ()


def _numbers(given: Any, read: Any) -> dict[str, Any]:
    named = _named(given, read, "{ gain = 2.5, offset = [0, 0, 1] }", MAX_NUMBERS)
    if sum(math.prod(shape_of(each)) for each in named.values()) > MAX_NUMBERS:
        remedy = "Use fewer, or make a large table a constant beside the function."
        raise Refusal(f"there are over {MAX_NUMBERS} numbers, the limit.\n{remedy}")
    return named


def _limits(given: Any) -> tuple[Any, Any]:
    if not isinstance(given, list) or len(given) != 2:
        raise Refusal("an input needs its least and its greatest value.\nWrite [0, 1].")

    def end(given: Any) -> Any:
        is_open = isinstance(given, float) and math.isinf(given)
        return given if is_open else number(units.ANY).read(given)

    return within(0, end, given[0]), within(1, end, given[1])


def _unit(given: Any) -> str | tuple[str, ...]:
    parts = given if isinstance(given, list) and len(given) == 3 else [given]
    if not all(isinstance(part, str) and len(part) <= 40 for part in parts):
        raise Refusal('this is no unit.\nWrite "A", or for a vector ["N", "N", "N"].')
    return tuple(parts) if isinstance(given, list) else given


def _outputs(given: Any) -> dict[str, Any]:
    if isinstance(given, list):
        given = {within(at, read_word, name).lower(): "" for at, name in enumerate(given)}
    return _named(given, _unit, '["current"], or with units { current = "A" }')


FUNCTION = Reader(read_function, "function")
WORD = Reader(read_word, "text")
PARAMETERS = Reader(lambda given: _numbers(given, _array), "named numbers or matrices", "SI")
STATE = Reader(lambda given: _numbers(given, one_or_each(units.ANY).read), "named numbers", "SI")
INPUTS = Reader(lambda given: _named(given, _limits, "{ throttle = [0, 1] }"), "named limits", "SI")
VALUES = Reader(
    lambda given: _named(given, number(units.ANY).read, "{ throttle = 0.5 }"), "named values", "SI"
)
OUTPUTS = Reader(_outputs, "names, or named units")
