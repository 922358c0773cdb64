"""Traces a user's function to a program, and refuses one that remembers between calls."""

import functools
import math
from collections.abc import Callable
from typing import Any, NoReturn

from polhode.algebra.lookup import UNCHECKED
from polhode.errors import InputError
from polhode.jit import branches, select
from polhode.jit.program import Program
from polhode.jit.tracebacks import at_line, at_their_line
from polhode.jit.tracing import Symbol
from polhode.scenario.user.code import Keys, Traced, UserCode
from polhode.scenario.user.side_effects import Change, Snapshot

_REMEDY = (
    "Keep what changes in the scenario's `state` table, and make random numbers dispersed "
    "parameters. Or run it as plain Python, with compiled=False."
)


class _Count(Symbol):
    """Any count of calls at all. So is what a counter's usual arithmetic makes of it."""

    def _any(self, other: Any) -> Any:
        return Symbol.__add__(self, other) if isinstance(other, Symbol) else self

    __add__ = __sub__ = _any
    __mod__ = __floordiv__ = _any


def traced(code: UserCode) -> Traced:
    """If it is refused, whatever the attempt changed in the user's objects is put back."""
    start = Snapshot(code.function)
    try:
        return _steady(code, start)
    except Exception as error:
        start.restore()
        if isinstance(error, InputError):
            raise
        code.refuse(f"cannot be compiled.\n{at_their_line(error, start.file)}")


def _trace(code: UserCode, before: Callable[[Any], None] = lambda _: None) -> Traced:
    """`before` is called ahead of each call of the function, with one more unknown number."""
    key_sets: dict[Keys, float] = {}

    @branches
    def results(numbers: list[Any]) -> Any:
        before(numbers[-1])
        return code.packed(code.call(numbers[:-1]), key_sets)

    def kernel(numbers: list[Any]) -> Any:
        packed, falling = results(numbers), (math.nan, math.nan)
        for a, b in reversed(UNCHECKED.get()):
            falling = select(a >= b, (a, b), falling)
        return packed, falling if UNCHECKED.get() else ()

    token = UNCHECKED.set([])
    try:
        program = Program.of(kernel, code.inputs + 1)
    finally:
        UNCHECKED.reset(token)
    return Traced(program, tuple(key_sets))


def _steady(code: UserCode, start: Snapshot) -> Traced:
    """It may count its calls or keep a cache, so long as its results owe nothing to that."""
    first, second = _trace(code), _trace(code)
    changes = start.changes()
    if first != second or (changes and _trace(code, lambda _: start.restore()) != first):
        _refuse(code, start, changes)
    if changes:
        later = Snapshot(code.function)
        _trace(code)
        for change in later.changes():
            if not _is_harmless(code, change, first):
                _refuse(code, start, [change])
    return first


def _is_harmless(code: UserCode, change: Change, usual: Traced) -> bool:
    """Whether the program is the same however far this has gone."""
    present = Snapshot(code.function)

    def aged(age: Callable[[Any], None], unknown: Any) -> None:
        present.restore()
        age(_Count(unknown.trace, unknown.index))

    try:
        traces = (_trace(code, functools.partial(aged, age)) for age in change.ages)
        return bool(change.ages) and all(each == usual for each in traces)
    except Exception:
        return False
    finally:
        present.restore()


def _refuse(code: UserCode, start: Snapshot, changes: list[Change]) -> NoReturn:
    cause = "may compute something different at each call, and compiling would freeze one of those."
    remedy = code.results.remedy or _REMEDY
    for change in changes:
        if where := start.line_of(change.name):
            message = f"'{change.name}' changes between calls.\n{remedy}"
            code.refuse(f"{cause}\n{at_line(*where, message)}")
    code.refuse(f"{cause}\n{remedy}")
