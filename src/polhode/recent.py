"""Keeps the last few things that were worked out, by the exact values that they follow from."""

import dataclasses
import functools
import marshal
import operator
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

T = TypeVar("T")
Parts = Callable[[Any], Sequence[Any] | None]

_MOST_PARTS = 10_000  # Of a key, and so of the numbers in what is kept under it.
_ATOMS = frozenset({float, int, str, bool, bytes, type(None)})
_ALL: list["Recent[Any]"] = []


class Recent(Generic[T]):
    """The `count` entries that were last used. Threads may share it. A key of None has none."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        self._entries = OrderedDict[Hashable, T]()
        _ALL.append(self)

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if (found := self._entries.get(key)) is not None:
                self._entries.move_to_end(key)
        return found

    def put(self, key: Hashable, entry: T) -> T:
        if key is not None:
            with self._lock:
                self._entries[key] = entry
                if len(self._entries) > self._count:
                    self._entries.popitem(last=False)
        return entry


def forget() -> None:
    """Empty every `Recent`, as is needed once a part of this package has been patched."""
    for each in _ALL:
        with each._lock:
            each._entries.clear()


def exact_key(item: Any, others: Parts = lambda _: None) -> bytes | None:
    """Equal only for items of the same types and bits, so 1 is not 1.0, and −0.0 is not 0.0.

    It knows numbers, text, lists, tuples, dicts and this package's records. `others` gives the
    parts of anything else. There is no key if that gives None, or if the item is large.
    """
    waiting, found = [item], []
    for each in waiting:
        if (kind := type(each)) in _ATOMS:
            found.append(each)
            continue
        name, parts_of = _opened(kind)  # type: ignore[arg-type]
        if (parts := (parts_of or others)(each)) is None or len(waiting) + len(parts) > _MOST_PARTS:
            return None
        found.append((name, len(parts)))
        waiting += parts
    return marshal.dumps(found, 2)  # Later versions write an object's identity too.


def contents(item: Any) -> Sequence[Any] | None:
    """For `exact_key`, the parts of one of NumPy's numbers or of a small array of them."""
    is_numpys = type(item) is np.ndarray or isinstance(item, np.generic)
    if not is_numpys or item.dtype.kind not in "biuf" or item.size > _MOST_PARTS:
        return None
    return [item.dtype.str, item.shape, *item.ravel().tolist()]


@functools.lru_cache(maxsize=512)
def _opened(kind: Any) -> tuple[str, Parts | None]:
    name = kind.__qualname__
    if kind in (list, tuple):
        return name, tuple
    if kind is dict:
        return name, lambda table: [*table, *table.values()]
    if not (name := f"{kind.__module__}.{name}").startswith("polhode."):
        return name, None
    if dataclasses.is_dataclass(kind) and (fields := [f.name for f in dataclasses.fields(kind)]):
        read = operator.attrgetter(*fields)
        return name, read if len(fields) > 1 else lambda record: [read(record)]
    return name, getattr(kind, "key_parts", None)
