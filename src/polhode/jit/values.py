"""Small records of numbers, and how to take them apart and put them together again."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, dataclass_transform

from polhode.jit.nodes import ARRAY, EXACT, INTEGER, REAL, Kind

T = TypeVar("T")

Exact = Annotated[Any, EXACT]  # A field of a state that float32 must not round, such as a time.

_Reader = Callable[[Any], Sequence[Any]]
_READERS: dict[type, _Reader | None] = {float: None}


@dataclass_transform()
def value(cls: type[T]) -> type[T]:
    """Make a class of annotated fields a record that kernels can take and return.

    A field holds a float, a `Table`, another value, or a tuple of those. It may also hold None,
    text or a function. Those are part of the record's structure, and are settled while tracing.

    A field that is annotated `int`, or as a tuple of them, is a counter. A scan gives it to its
    kernels as an integer, though tables of states hold it as a float64 like any other number.

    Kernels never assign to a field. That is not enforced, because a frozen class takes three times
    as long to construct.
    """
    # `dataclass` would compile two methods and a docstring for each class, which slows the start.
    shared: dict[str, Any] = {"__eq__": _equal, "__hash__": None, "__repr__": _spelled}
    shared |= {"__doc__": cls.__doc__ or cls.__name__}
    shared |= {"__array_ufunc__": None}  # So `np.float64 * value` is ours.
    for name, each in shared.items():
        setattr(cls, name, each)
    return dataclass(slots=True, eq=False, repr=False)(cls)


def _equal(a: Any, b: Any) -> Any:
    return _members(a) == _members(b) if type(a) is type(b) else NotImplemented


def _spelled(record: Any) -> str:
    fields = (f"{name}={getattr(record, name)!r}" for name in record.__dataclass_fields__)
    return f"{type(record).__qualname__}({', '.join(fields)})"


def _members(item: Any) -> Sequence[Any] | None:
    if (kind := type(item)) not in _READERS:
        _READERS[kind] = _reader_for(item)
    return None if (read := _READERS[kind]) is None else read(item)


def _reader_for(item: Any) -> _Reader | None:
    """What gives the members of things of this type, unless they are leaves."""
    if isinstance(item, tuple):
        return tuple
    if _is_static(item):
        return lambda _: ()
    if (names := getattr(item, "__dataclass_fields__", None)) is None:
        return None
    if len(names) > 1:
        return operator.attrgetter(*names)
    return lambda record: [getattr(record, name) for name in names]


def _is_static(item: Any) -> bool:
    return item is None or callable(item) or isinstance(item, str)


def leaves(item: Any) -> list[Any]:
    """The numbers in a value, depth first."""
    found, waiting, reader = [], [item], _READERS.get
    while waiting:
        if (item := waiting.pop()) is None:
            continue
        if (read := reader(type(item), _members)) and (members := read(item)) is not None:
            waiting += members[::-1]
        else:
            found.append(item)
    return found


def named(item: Any, name: str) -> list[tuple[str, Kind]]:
    """The name and the kind of each of the `leaves`, as in "state.position.x"."""
    found: list[tuple[str, Kind]] = []

    def walk(item: Any, name: str, kind: Kind) -> None:
        if type(item) is float or (members := _members(item)) is None:
            found.append((name, ARRAY if hasattr(type(item), "layout") else kind))
        elif isinstance(item, tuple):
            for index, member in enumerate(members):
                walk(member, f"{name}[{index}]", kind)
        elif members:
            for field, member in zip(item.__dataclass_fields__.values(), members, strict=True):
                counts = field.type is int or int in getattr(field.type, "__args__", ())
                real: Kind = EXACT if kind == EXACT or field.type is Exact else REAL
                walk(member, f"{name}.{field.name}", INTEGER if counts else real)

    walk(item, name, REAL)
    return found


def _types(item: Any) -> Any:
    if (members := _members(item)) is None:
        return getattr(item, "layout", None)
    if not members and _is_static(item):
        return (item,)
    return type(item), *[
        None if type(x) is float else () if x is None else _types(x) for x in members
    ]


class Structure:
    """A value as a key: equal to another of the same types, whatever numbers they hold."""

    _hash: int | None = None

    def __init__(self, item: Any) -> None:
        self._item, self._types = item, _types(item)

    @functools.cached_property
    def example(self) -> Any:
        """With zeros for its numbers. It replaces the item, so a cache keeps no arrays alive."""
        blanks = [leaf.blank() if hasattr(leaf, "layout") else 0.0 for leaf in leaves(self._item)]
        self._item = rebuild(self._item, blanks)
        return self._item

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_hash": None}  # A type has another in another process.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self._types == other._types

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(self._types)
        return self._hash


def rebuild(like: T, numbers: Iterable[Any]) -> T:
    """A value of the same structure as `like`, holding `numbers` in the order of `leaves`."""

    result: T = _built(like, iter(numbers))
    return result


def layout(like: Any) -> Any:
    """A value of that structure whose numbers are their own columns."""
    return rebuild(like, range(len(leaves(like))))


def span(part: Any) -> slice:
    """The columns of a part of a `layout`."""
    columns = leaves(part)
    return slice(columns[0], columns[-1] + 1)


def _built(item: Any, remaining: Iterator[Any]) -> Any:
    if (members := _members(item)) is None:
        return next(remaining)
    if not members:
        return item
    built = []
    for each in members:
        if _READERS.get(type(each), _members) is None:
            built.append(next(remaining))
        else:
            built.append(each if each is None else _built(each, remaining))
    return tuple(built) if isinstance(item, tuple) else type(item)(*built)
