"""Sweeps as a scenario's tree holds them: a flat array in the place of a number.

No file or dict can put one there, since their arrays become lists when they are read.
"""

import hashlib
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import Vec3
from polhode.formats.toml import Path

_MOST_WRITTEN = 10_000  # Of a sweep's values, in a stored scenario.


def sweeps_in(item: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(item, np.ndarray):
        yield path, item
    elif isinstance(item, dict | list):
        for step, entry in item.items() if isinstance(item, dict) else enumerate(item):
            if not isinstance(entry, float | int | str):
                yield from sweeps_in(entry, (*path, step))


def written(item: Any) -> Any:
    """In the types of JSON. A function is known by its name, and a long sweep by its hash."""
    if type(item) in (float, int, str):
        return item
    if isinstance(item, dict):
        return {key: written(entry) for key, entry in item.items()}
    if isinstance(item, list):
        return [written(entry) for entry in item]
    if callable(item):
        return f"{item.__module__}:{getattr(item, '__qualname__', type(item).__name__)}"
    if not isinstance(item, np.ndarray):
        return item
    if len(item) <= _MOST_WRITTEN:
        return {"sweep": item.tolist()}
    data = repr(item.tolist()).encode() if item.dtype == object else item.astype("<f8").data
    first, last = item[[0, -1]].tolist()
    summary = {"count": len(item), "first": first, "last": last}
    return {"sweep": summary | {"sha256": hashlib.sha256(data).hexdigest()}}


def is_array(value: Any) -> bool:
    """NumPy's or another library's. Not one with a unit, which NumPy would drop."""

    def has(*names: str) -> bool:
        return any(hasattr(value, name) for name in names)

    is_plain = has("__array__") and has("tolist", "to_numpy") and not has("unit", "units")
    return (is_plain and not isinstance(value, type)) or isinstance(value, range)


def shape_of(value: Any, as_held: bool = False) -> tuple[int, ...]:
    """By its first entries. What a tree holds has no axis of runs, and may be a distribution."""
    if isinstance(value, list | tuple | Vec3 | Quat):
        entries = value if isinstance(value, list | tuple) else [*value]
        return (len(entries), *(shape_of(entries[0], as_held) if entries else ()))
    if as_held:
        parts = value.values() if isinstance(value, dict) else ()
        return max((shape_of(part, as_held) for part in parts), key=len, default=())
    return np.shape(value) if is_array(value) else ()


def as_array(value: Any) -> Any:
    """A copy, of floats or of floats and strings. None if it holds anything else."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(np.ma.getmaskarray(value), np.nan, value.data)
    try:
        values = np.asarray(value) if is_array(value) else np.array(value, object)
        if values.dtype.kind in "iuf":
            return values.astype(np.float64)
        kinds = set(map(type, values.flat))
        if bool in kinds or not all(issubclass(kind, Real | str) for kind in kinds):
            return None
        if not any(issubclass(kind, str) for kind in kinds):
            return values.astype(np.float64)
        plain = [str(each) if isinstance(each, str) else float(each) for each in values.flat]
    except (ValueError, OverflowError):
        return None
    return np.array(plain, object).reshape(values.shape)


def by_number(values: Any) -> Any:
    if values.ndim == 1:
        return np.ascontiguousarray(values)
    return [by_number(values[:, index]) for index in range(values.shape[1])]
