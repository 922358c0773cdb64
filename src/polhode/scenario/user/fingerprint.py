"""A hash of all that a user's function can depend on, or none where that is not certain.

It goes by value, so a function that is defined anew as it was has the same one. Only kinds of
object whose whole state can be seen are followed. Any other, such as a file, a clock, an iterator
or a generator of random numbers, leaves the function without a fingerprint.
"""

import dis
import functools
import hashlib
import marshal
import sys
from collections import deque, namedtuple
from collections.abc import Iterable, Sequence
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

import numpy as np

from polhode.algebra.quaternion import Quat
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3

_MOST_OBJECTS, _MOST_BYTES = 100_000, 16 << 20

# The code of these is taken to stay as it is, and to compute from its arguments alone,
_PURE = (
    *("abc", "_bisect", "builtins", "collections", "copy", "dataclasses", "enum", "functools"),
    *("_functools", "itertools", "math", "_operator", "reprlib", "types", "typing", "numpy"),
    *("numpy.linalg", "polhode.math", "polhode.algebra.", "polhode.jit."),
)
# but for these, which reach outside or to what is not followed.
_IMPURE = frozenset(
    {"__import__", "breakpoint", "compile", "eval", "exec", "globals", "id", "input", "open"}
    | {"print", "datetime64", "empty", "empty_like", "fromfile", "fromregex", "genfromtxt"}
    | {"geterr", "load", "loadtxt", "memmap", "get_type_hints", "fields"}
)
_BACK_DOORS = frozenset(
    {"__annotations__", "__builtins__", "__dataclass_fields__", "__globals__", "__self__"}
    | {"__subclasses__", "__traceback__", "gi_frame"}
)
_BOOKKEEPING = frozenset(
    {"__annotations__", "__annotate_func__", "__dataclass_fields__", "__dataclass_params__"}
    | {"__dict__", "__orig_bases__", "__parameters__", "__slotnames__", "__weakref__", "_abc_impl"}
    | {"__annotations_cache__", "__classdictcell__"}
)

_ATOMS = frozenset({float, int, str, bool, bytes, complex, type(None), type(...)})
_HOLDERS = (tuple, list, deque, set, frozenset)
_NAMED = (BuiltinFunctionType, np.ufunc, type(np.dot))
_PARTS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    BuiltinFunctionType: ("__name__", "__self__"),
    MemberDescriptorType: ("__name__", "__objclass__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.partial: ("func", "args", "keywords", "__dict__"),
    range: ("start", "stop", "step"),
    slice: ("start", "stop", "step"),
}
_FIELD = type(namedtuple("_", "x").x)  # type: ignore[attr-defined]
_HEAP, _IMMUTABLE = 1 << 9, 1 << 8  # Among a type's flags.
_ABSENT = object()


class _Uncertain(Exception):
    pass


def fingerprint(functions: Any) -> bytes | None:
    """Of a function or a list of them, as they are now."""
    try:
        return _Walk(functions).digest
    except (_Uncertain, RuntimeError):  # Or another thread has changed a dict meanwhile.
        return None


class _Reads(NamedTuple):
    """What some code reads from outside, each as a variable and the attributes taken from it."""

    digest: bytes
    of_globals: list[tuple[str, ...]]
    of_cells: list[tuple[str, ...]]
    words: set[str]  # All its names and text constants.


@functools.lru_cache(maxsize=256)
def _reads(code: CodeType) -> _Reads:
    plain = code.replace(co_consts=_marshallable(code.co_consts))
    digest = hashlib.sha256(marshal.dumps(plain, 2)).digest()
    of_globals, of_cells, chain = list[list[str]](), list[list[str]](), list[str]()
    words = {*code.co_names, *(each for each in code.co_consts if isinstance(each, str))}
    for each in dis.get_instructions(code):
        if each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chain.append(each.argval)
        elif each.opname != "EXTENDED_ARG":
            chain = [each.argval]
            if each.opname == "IMPORT_NAME":
                words.add("__builtins__")
            elif each.opname.startswith("LOAD") and each.opname.endswith("DEREF"):
                of_cells.append(chain)
            elif each.opcode in dis.hasname and not each.opname.endswith("ATTR"):
                of_globals.append(chain)
    found = _Reads(digest, [*map(tuple, of_globals)], [*map(tuple, of_cells)], words)
    for inner in (_reads(each) for each in code.co_consts if isinstance(each, CodeType)):
        found.of_globals.extend(inner.of_globals)
        found.of_cells.extend(inner.of_cells)
        words |= inner.words
    return found


def _marshallable(constant: Any) -> Any:
    """From Python 3.14 a constant may be a slice, which marshal's repeatable format lacks."""
    if type(constant) is slice:
        return ..., "slice", *_marshallable((constant.start, constant.stop, constant.step))
    if type(constant) is tuple:
        return tuple(map(_marshallable, constant))
    return _reads(constant).digest if isinstance(constant, CodeType) else constant


class _Walk:
    def __init__(self, root: Any) -> None:
        self._words, self._bytes = set[str](), 0
        self._found: list[Any] = []
        self._seen: dict[int, tuple[int, Any]] = {}  # Each is held, so that its id stays its own.
        self._follow([root])
        # The classes of its arguments are ours, but a user may have given them a method.
        members = (vars(kind).items() for kind in (Vec3, Quat, State))
        self._follow([x for each in members for x in each if x[0] in self._words])
        if not self._words.isdisjoint(_BACK_DOORS):
            raise _Uncertain
        self.digest = hashlib.sha256(marshal.dumps(self._found, 2)).digest()

    def _follow(self, waiting: list[Any]) -> None:
        for item in waiting:
            if type(item) in _ATOMS:
                self._found.append(item)
            elif id(item) in self._seen:
                self._found.append([self._seen[id(item)][0]])
            else:
                self._seen[id(item)] = len(self._seen), item
                parts = self._parts(item)
                self._found.append((type(item).__name__, len(parts)))
                waiting += parts
                if len(waiting) > _MOST_OBJECTS:
                    raise _Uncertain

    def _parts(self, item: Any) -> Sequence[Any]:
        if item is _ABSENT or item is NotImplemented:
            return ()
        if (kind := type(item)) is FunctionType:
            return self._of_function(item)
        if kind is np.ndarray or (issubclass(kind, np.generic) and kind.__module__ == "numpy"):
            return self._of_array(item)
        if (kind in _NAMED or issubclass(kind, type)) and (name := _name_if_pure(item)):
            return name
        if issubclass(kind, type):
            return _of_class(item)
        if kind in _PARTS and getattr(item, "__self__", True) is not None:
            return [getattr(item, name) for name in _PARTS[kind]]
        return item.__reduce__()[1] if kind is _FIELD else _of_object(item)

    def _of_function(self, function: Any) -> list[Any]:
        code, names = function.__code__, function.__globals__
        cells = dict(zip(code.co_freevars, map(_held, function.__closure__ or ()), strict=True))
        # `functools.wraps` passes `__module__` on. NumPy sets it to where a function is public.
        module = str(names.get("__name__"))
        module = function.__module__ if module.startswith("numpy.") else module
        is_own = getattr(sys.modules.get(str(names.get("__name__"))), "__dict__", None) is names
        if is_own and _is_pure(module, code.co_name):  # It may wrap a function of the user's.
            added = {k: x for k, x in vars(function).items() if not k.startswith("__")}
            return [module, code.co_qualname, code.co_firstlineno, added, *cells.values()]
        reads = _reads(code)
        self._words |= reads.words
        parts = [reads.digest, function.__name__, function.__doc__, vars(function)]
        parts += [function.__defaults__, function.__kwdefaults__]
        parts += [each for each in cells.values() if type(each) is not ModuleType]
        for name, *attributes in reads.of_cells:
            if type(cells.get(name)) is ModuleType:
                parts.append(_reached(cells[name], attributes))
        for name, *attributes in dict.fromkeys(reads.of_globals):
            first = names[name] if name in names else function.__builtins__.get(name, _ABSENT)
            parts.append(_reached(first, attributes))
        return parts

    def _of_array(self, array: Any) -> list[Any]:
        self._bytes += array.nbytes
        if array.dtype.kind not in "biufcSU" or self._bytes > _MOST_BYTES:
            raise _Uncertain
        return [array.dtype.str, str(array.shape), hashlib.sha256(array.tobytes()).digest()]


def _held(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _reached(item: Any, attributes: Iterable[str]) -> Any:
    """The first thing along these that is no module. A module that is passed on is uncertain."""
    for name in attributes:
        if type(item) is not ModuleType:
            break
        if name not in vars(item) and "__getattr__" in vars(item) and item.__name__ != "polhode":
            raise _Uncertain
        item = getattr(item, name, _ABSENT)
    return item


@functools.lru_cache(maxsize=1024)
def _is_pure(module: Any, name: str) -> bool:
    is_within = any(each.endswith(".") and str(module).startswith(each) for each in _PURE)
    return (module in _PURE or is_within) and name not in _IMPURE


def _name_if_pure(item: Any) -> list[str] | None:
    """Of a class or a compiled function, if it is the one that a pure module has by that name."""
    module, name = getattr(item, "__module__", "numpy"), item.__name__
    is_theirs = _is_pure(module, name) and getattr(sys.modules.get(module), name, None) is item
    return [module, name] if is_theirs else None


def _is_pythons(kind: type) -> bool:
    return kind.__flags__ & (_HEAP | _IMMUTABLE) == _HEAP


def _of_class(kind: type) -> list[Any]:
    if not _is_pythons(kind):
        raise _Uncertain
    members = (x for each in vars(kind).items() if each[0] not in _BOOKKEEPING for x in each)
    return [type(kind), kind.__name__, len(kind.__bases__), *kind.__bases__, *members]


def _of_object(item: Any) -> list[Any]:
    """Its class, and what each of its bases holds."""
    parts: list[Any] = [kind := type(item)]
    for base in kind.__mro__[:-1]:
        if base in _HOLDERS:
            parts += [base.__len__(item), *base.__iter__(item)]
            parts += [item.maxlen] if base is deque else []
        elif base is dict:
            parts += [dict.__len__(item), *dict.keys(item), *dict.values(item)]
        elif base in (int, float, str):
            parts.append(base.__repr__(item))
        elif _is_pythons(base):
            slots = (each for each in vars(base).values() if type(each) is MemberDescriptorType)
            parts += [_in_slot(slot, item) for slot in slots]
        elif base is not SimpleNamespace:
            raise _Uncertain
    if kind.__dictoffset__:
        parts.append(object.__getattribute__(item, "__dict__"))
    return parts


def _in_slot(slot: Any, item: Any) -> Any:
    try:
        return slot.__get__(item)
    except AttributeError:
        return _ABSENT
