"""Finds the names that a kernel's source gives to its numbers, for code that people will read."""

import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from polhode.jit.tracing import Symbol, Trace, current_trace

_MOST_PARTS, _DEEPEST = 24, 3  # Of a variable. A larger one says little about each of its numbers.


@contextmanager
def labelling(is_plumbing: Callable[[str], bool]) -> Iterator[None]:
    """Meanwhile a traced function that returns puts its variables' names into `Trace.labels`.

    It names only what was computed during its call, and has the last word over its callees. The
    names in a file that `is_plumbing` are passed over.
    """
    entered: list[tuple[FrameType, Trace, int]] = []

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            if (trace := current_trace()) and not is_plumbing(frame.f_code.co_filename):
                entered.append((frame, trace, len(trace.nodes)))
        elif event == "return" and entered and entered[-1][0] is frame:
            _label(*entered.pop())

    earlier = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(earlier if callable(earlier) else None)


def _label(frame: FrameType, trace: Trace, first: int) -> None:
    if len(trace.nodes) == first or frame.f_code.co_name.startswith("<"):
        return
    # The variable with the fewest numbers is the most specific, so it comes last.
    each = (_parts(item, name, _DEEPEST) for name, item in frame.f_locals.items())
    variables = [[*itertools.islice(parts, _MOST_PARTS + 1)] for parts in each]
    for parts in sorted((x for x in variables if len(x) <= _MOST_PARTS), key=len, reverse=True):
        for name, item in parts:
            if issubclass(type(item), Symbol) and item.trace is trace and item.index >= first:
                trace.labels[item.index] = name


def _parts(item: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    members: Any = ()
    if type(item) in (tuple, list):
        members = enumerate(item)
    elif fields := getattr(type(item), "__dataclass_fields__", None):
        members = ((field, getattr(item, field, None)) for field in fields)
    if not (members and depth):
        yield name, item
        return
    for key, member in members:
        yield from _parts(member, f"{name}_{key}", depth - 1)
