"""Finds what a user's function changes outside itself, which compiled code would not change."""

import dis
import functools
import inspect
import itertools
import operator
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

import numpy as np

from polhode.jit import leaves, rebuild

_MOST_OBJECTS, _LARGEST_ARRAY = 5000, 10_000
_LONG_RUN = 10**6  # Calls.
_LIBRARIES = sys.stdlib_module_names - {"__main__"} | {"numpy", "scipy", "polhode"}
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_ABSENT = object()


class Change(NamedTuple):
    name: str  # Of the variable or the attribute.
    # Each makes it what it might be after many more calls, given a number that could be any. There
    # are none where that cannot be done.
    ages: Sequence[Callable[[Any], None]]


def _moves_on(old: Any, new: Any) -> bool:
    """Whether it is a number, or a tuple or a vector of them, and has another value now."""
    before, after = leaves(old), leaves(new)
    return all(map(_is_number, before + after)) and before != after


def _any_like(item: Any, unknown: Any) -> Any:
    return rebuild(item, itertools.repeat(unknown))


class _Attributes:
    """The variables of an object, a class or a module, or the contents of a closure's cell."""

    def __init__(self, owner: Any, names: Callable[[], Any], label: str = "") -> None:
        self._owner, self._names, self._label = owner, names, label
        self._saved = self._now()

    def _now(self) -> dict[Any, Any]:
        found = {name: self._get(name) for name in self._names()}
        return {name: each for name, each in found.items() if each is not _ABSENT}

    def _get(self, name: Any) -> Any:
        if isinstance(owner := self._owner, dict | type):
            return (owner if isinstance(owner, dict) else vars(owner)).get(name, _ABSENT)
        try:
            return getattr(owner, name)
        except (AttributeError, ValueError):  # An empty slot or cell.
            return _ABSENT

    def _put(self, name: Any, new: Any) -> None:
        owner, is_dict = self._owner, isinstance(self._owner, dict)
        if new is _ABSENT:
            (operator.delitem if is_dict else delattr)(owner, name)
        else:
            (operator.setitem if is_dict else setattr)(owner, name, new)

    def _changed(self) -> list[tuple[Any, Any, Any]]:
        now, saved = self._now(), self._saved
        each = ((name, saved.get(name, _ABSENT), now.get(name, _ABSENT)) for name in saved | now)
        return [(name, old, new) for name, old, new in each if old is not new]

    def members(self) -> list[tuple[str, Any]]:
        return [(self._label or name, each) for name, each in self._saved.items()]

    def changes(self) -> Iterator[Change]:
        for name, old, new in self._changed():
            yield Change(self._label or name, [functools.partial(self._age, name, old, new)])

    def _age(self, name: Any, old: Any, new: Any, unknown: Any) -> None:
        if old is _ABSENT and isinstance(self._owner, dict):  # It gains an entry at each call.
            self._owner.update(dict.fromkeys(range(-_LONG_RUN // 10, 0), new))
        elif _moves_on(old, new):
            self._put(name, _any_like(new, unknown))
        elif _is_sequence(old) and _is_sequence(new) and len(new):  # Made anew at each call.
            self._put(
                name, type(new)([new[-1]]) * (len(new) if len(new) == len(old) else _LONG_RUN)
            )

    def restore(self) -> None:
        for name, old, _ in self._changed():
            self._put(name, old)


class _Items:
    """What a list, a deque or a set holds."""

    def __init__(self, owner: Any, label: str) -> None:
        self._owner, self._label, self._saved = owner, label, list(owner)

    def members(self) -> list[tuple[str, Any]]:
        return [(self._label, each) for each in self._saved]

    def changes(self) -> Iterator[Change]:
        owner, saved = self._owner, self._saved
        if len(owner) < len(saved) or (isinstance(owner, set) and len(owner) > len(saved)):
            yield Change(self._label, [])
        elif len(owner) > len(saved):
            yield Change(self._label, [lambda _: owner.extend([owner[-1]] * _LONG_RUN)])
        elif not isinstance(owner, set):
            for index in itertools.compress(itertools.count(), map(operator.is_not, owner, saved)):
                old, new = saved[index], owner[index]
                if isinstance(owner, deque) or not (_is_number(old) and _is_number(new)):
                    yield Change(self._label, [functools.partial(self._fill, new)])
                    return
                if old != new:
                    yield Change(self._label, [functools.partial(operator.setitem, owner, index)])

    def _fill(self, newest: Any, unknown: Any) -> None:
        """As a delay line fills with what is put into it."""
        count, entry = len(self._owner), newest
        if all(map(_is_number, leaves(newest))):
            entry = _any_like(newest, unknown)
        self._owner.clear()
        self._owner.extend([entry] * count)

    def restore(self) -> None:
        if len(self._owner) != len(self._saved) or any(
            map(operator.is_not, self._owner, self._saved)
        ):
            self._owner.clear()
            getattr(self._owner, "update" if isinstance(self._owner, set) else "extend")(
                self._saved
            )


class _Opaque:
    """An array, an iterator or a generator of random numbers. Only an array can be put back."""

    def __init__(self, owner: Any, label: str) -> None:
        self._owner, self._label = owner, label
        self._saved = self._now()
        self._copy: Any = isinstance(owner, np.ndarray) and owner.copy()

    def _now(self) -> Any:
        owner = self._owner
        if inspect.isgenerator(owner):
            frame = owner.gi_frame
            return frame and (frame.f_lasti, [id(each) for each in frame.f_locals.values()])
        if isinstance(owner, np.ndarray):
            return owner.tobytes()
        return pickle.dumps(owner) if isinstance(owner, _GENERATORS) else _position(owner)

    def members(self) -> list[tuple[str, Any]]:
        return []

    def changes(self) -> Iterator[Change]:
        if self._now() == self._saved:
            return
        if self._copy is False or self._copy.dtype.kind not in "if":
            yield Change(self._label, [])
            return
        pace = self._owner - self._copy

        def age(calls: int, _: Any) -> None:
            self._owner += pace * calls

        yield Change(self._label, [functools.partial(age, 3**power) for power in range(15)])

    def restore(self) -> None:
        if self._copy is not False and any(self.changes()):
            self._owner[...] = self._copy


def _position(iterator: Any) -> Any:
    return operator.length_hint(iterator), repr(iterator)


def _is_number(item: Any) -> bool:
    return issubclass(type(item), int | float | np.number)


def _is_sequence(item: Any) -> bool:
    return type(item) in (list, tuple)


def _is_theirs(item: Any) -> bool:
    module = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", "")
    return str(module).partition(".")[0] not in _LIBRARIES


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


class Snapshot:
    """All that a function can reach, as it is now: closures, globals, `self`, and their members."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.codes: list[CodeType] = []  # Of the user's functions among that, the nearest first.
        self._places: list[_Attributes | _Items | _Opaque] = []
        waiting, seen = deque[tuple[str, Any]]([("", function)]), dict[int, Any]()
        while waiting and len(seen) < _MOST_OBJECTS:
            label, item = waiting.popleft()
            if type(item) in (float, int, str) or id(item) in seen:
                continue
            seen[id(item)] = item
            for each in self._within(label, item):
                if isinstance(each, tuple):
                    waiting.append(each)
                else:
                    self._places.append(each)
                    waiting += each.members()

    @property
    def file(self) -> str | None:
        """That which the function is written in."""
        return self.codes[0].co_filename if self.codes else None

    def _within(self, label: str, item: Any) -> Iterator[Any]:
        """Places that can change, and pairs of a label and something else to look into."""
        kind = type(item)
        if kind is FunctionType:
            yield from self._within_function(item)
        elif kind in (MethodType, BuiltinFunctionType, staticmethod, classmethod, property):
            parts = ("__func__", "__self__", "fget")
            yield from ((label, getattr(item, part, None)) for part in parts)
        elif kind is functools.partial:
            yield from ((label, part) for part in (item.func, item.args, item.keywords))
        elif kind is ModuleType:
            used = {name for code in self.codes for name in code.co_names} & vars(item).keys()
            if _is_theirs(item):
                yield _Attributes(vars(item), lambda: used)
            else:
                yield from ((name, vars(item)[name]) for name in used)
        elif issubclass(kind, dict):
            yield _Attributes(item, item.keys, label)
        elif issubclass(kind, list | deque | set):
            yield _Items(item, label)
        elif issubclass(kind, tuple):
            yield from ((label, each) for each in item)
        elif kind is np.ndarray:
            yield from [_Opaque(item, label)] if item.size <= _LARGEST_ARRAY else []
        elif issubclass(kind, type):
            if _is_theirs(item):
                yield _Attributes(item, vars(item).keys)
                yield from ((label, base) for base in item.__bases__)
        elif _is_theirs(kind) or kind.__name__ in ("SimpleNamespace", "Namespace"):
            yield from self._within_object(label, item)
        elif kind is not random.SystemRandom and issubclass(kind, (*_GENERATORS, Iterator)):
            yield _Opaque(item, label)
        elif hasattr(kind, "__dataclass_fields__"):  # Such as a Vec3.
            yield from self._within_object(label, item)

    def _within_function(self, function: FunctionType) -> Iterator[Any]:
        if not _is_theirs(function):
            return
        self.codes += (codes := list(_codes(function.__code__)))
        names = [name for code in codes for name in code.co_names]
        cells: tuple[CellType, ...] = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            yield _Attributes(cell, lambda: ["cell_contents"], name)
        yield _Attributes(function.__globals__, lambda: names)
        yield _Attributes(vars(function), vars(function).keys)
        parameters = inspect.signature(function, follow_wrapped=False).parameters
        yield from ((name, each.default) for name, each in parameters.items())

    def _within_object(self, label: str, item: Any) -> Iterator[Any]:
        yield label, type(item)
        if hasattr(item, "__dict__"):
            yield _Attributes(vars(item), vars(item).keys)
        slots = [name for base in type(item).__mro__ for name in vars(base).get("__slots__", ())]
        yield _Attributes(item, lambda: [name for name in slots if not name.startswith("__")])

    def changes(self) -> list[Change]:
        return [change for place in self._places for change in place.changes()]

    def restore(self) -> None:
        for place in self._places:
            place.restore()

    def line_of(self, name: str) -> tuple[str, int, str] | None:
        """The file, line and function that assign to a name, or else the first that use it."""
        uses = [
            (not each.opname.startswith("STORE"), code.co_name == "__init__", code, each.positions)
            for code in self.codes
            for each in dis.get_instructions(code)
            if each.argval == name and each.positions and each.positions.lineno
        ]
        if not uses:
            return None
        *_, code, positions = min(uses, key=lambda use: (use[1], use[0]))
        return code.co_filename, positions.lineno or 0, code.co_name
