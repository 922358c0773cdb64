"""Calls a user's function with the arguments that it names, or runs the program made from it."""

import functools
import inspect
import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.vector import Vec3
from polhode.engine.user import NUMBER
from polhode.errors import InputError, counted, suggestion
from polhode.jit import leaves, rebuild
from polhode.jit.program import Program
from polhode.jit.tracing import Symbol, current_trace
from polhode.jit.values import Structure
from polhode.scenario.user.names import arguments_of

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Traced:
    """What a function computed when its simulation was set up.

    The program gives the numbers of all that may be returned, and then which of `key_sets` was. If
    a table's breakpoints are not constants, the last two are a pair that does not rise, or NaN.
    """

    program: Program
    key_sets: tuple[Keys, ...]

    @property
    def returns(self) -> frozenset[str]:
        return frozenset(name for keys in self.key_sets for name in keys)

    def at(self, numbers: Sequence[Any]) -> Sequence[Any]:
        """The program has one input more than the function, which only the tracer uses."""
        inputs, trace = [*numbers, 0.0], current_trace()
        return self.program.inlined(trace, inputs) if trace else self._as_python(*inputs)

    @functools.cached_property
    def _as_python(self) -> Callable[..., Sequence[float]]:
        return _as_python(self.program)

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.program, self.key_sets))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Traced, (self.program, self.key_sets)  # Text has another hash in another process.


class Results(NamedTuple):
    """What a function may return."""

    likes: Mapping[str, Any]  # Of each, with zeros for its numbers.
    fault: Callable[[Keys], str | None] = lambda _: None  # What is wrong with returning just these.
    bare: str = ""  # "number" or "number or condition", for a function that returns no dict.
    remedy: str = ""  # For one that remembers between calls, if it is no part of a scenario.


@functools.lru_cache(maxsize=64)
def _as_python(program: Program) -> Callable[..., Sequence[float]]:
    return program.as_python()


def evaluated(program: Program, numbers: Sequence[Any]) -> Sequence[Any]:
    trace = current_trace()
    return program.inlined(trace, numbers) if trace else _as_python(program)(*numbers)


class UserCode:
    """A function that takes named arguments and returns a dict.

    Once it has been `traced`, kernels get the program and never call the function again. Two are
    then equal if they compute the same, so that a loop is compiled only when that changes.
    """

    def __init__(
        self,
        place: str,
        function: Callable[..., Any],
        offered: Mapping[str, Any],
        own: Mapping[str, str],
        on_request: Mapping[str, Any],
        results: Results,
    ) -> None:
        """`place` starts each message. The two mappings have an example of each argument."""
        self.place, self.function, self.results = place, function, results
        self.name = getattr(function, "__name__", type(function).__name__)
        self.traced: Traced | None = None
        self.returns = frozenset(results.likes)  # The keys that it may return.
        self.reads: Collection[str] = ()  # The flags and times of events that it takes.
        self.seen: list[dict[str, Any]] | None = None  # Its arguments, while it is verified.
        try:
            self.arguments = arguments_of(function, offered, own, on_request)
        except ValueError as error:
            self.refuse(str(error))
        examples = {**on_request, **offered}
        self._example = Structure(tuple(examples[key] for key in self.arguments)).example
        self._identity = tuple(self.arguments), tuple(results.likes)
        self.inputs = len(leaves(self._example))
        self.width = len(leaves(tuple(results.likes.values())))

    @property
    def signature(self) -> Hashable:
        """All that its trace depends on, besides the function."""
        likes = Structure((self._example, *self.results.likes.values()))
        return (*self.arguments.items(),), (*self.results.likes,), self.results.bare, likes

    def refuse(self, message: str) -> NoReturn:
        raise InputError(f"{self.place}: {self.name} {message}") from None

    def default_of(self, key: str) -> Any:
        """Of the argument that takes this. None if there is no such argument or default."""
        taker = inspect.signature(self.function).parameters.get(self.arguments.get(key, ""))
        return None if taker is None or taker.default is taker.empty else taker.default

    def numbers_of(self, offered: Mapping[str, Any]) -> list[Any]:
        """A diagonal inertia is filled in, if a share of mass may make it full."""
        pairs = zip(map(offered.__getitem__, self.arguments), self._example, strict=True)
        return leaves(tuple(x.full() if type(like) is Mat3 else x for x, like in pairs))

    def falling(self, known: Mapping[str, Any]) -> tuple[Any, Any]:
        """Two of a table's breakpoints that do not rise given these arguments, or NaN."""
        assert self.traced is not None
        if len(self.traced.program.outputs) <= self.width + 1:
            return math.nan, math.nan
        offered = self.by_key([math.nan] * self.inputs) | dict(known)
        *_, a, b = self.traced.at(self.numbers_of(offered))
        return a, b

    def by_key(self, numbers: Sequence[Any]) -> dict[str, Any]:
        """Its arguments. They are new each time, so it may assign to their fields."""
        return dict(zip(self.arguments, rebuild(self._example, numbers), strict=True))

    def named(self, numbers: Sequence[Any]) -> dict[str, Any]:
        return {self.arguments[key]: each for key, each in self.by_key(numbers).items()}

    def __call__(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        """Whichever results it returns. A kernel goes its own way for each set of them."""
        if self.traced is None:
            return self.call(self.numbers_of(offered))
        return self.unpacked(self._by_program(offered))

    def with_zeros(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        """All that it may return, with zeros for what it does not."""
        if self.traced is None:
            return {**self.results.likes, **self(offered)}
        return self.all_of(self._by_program(offered))

    def _by_program(self, offered: Mapping[str, Any]) -> Sequence[Any]:
        assert self.traced is not None
        numbers = self.numbers_of(offered)
        if self.seen is not None:
            self.seen.append(self.by_key(numbers))
        return self.traced.at(numbers)

    def call(self, numbers: Sequence[Any]) -> dict[str, Any]:
        """The function itself."""
        likes, result = self.results.likes, self.function(**self.named(numbers))
        if self.results.bare:
            if isinstance(result, bool | np.bool_) and self.results.bare == "number":
                remedy = "Return a number that passes through zero there: a - b for a > b."
                self.refuse(f"returns a comparison, which does not say how near it is.\n{remedy}")
            return {NUMBER: self._shaped("its result", result, 0.0)}
        if not isinstance(result, Mapping):
            self.refuse(
                f"returns {'None' if result is None else 'a ' + type(result).__name__}.\n"
                f"Return a dict with any of: {', '.join(likes)}."
            )
        shaped: dict[str, Any] = {}
        for written, given in result.items():
            if (key := written if written in likes else str(written).lower()) not in likes:
                self.refuse(f"returns '{written}', which is not known.\n{self._offer(key)}")
            if key in shaped:
                self.refuse(f"returns '{key}' twice, spelled two ways.\nKeep one.")
            if key not in self.returns:
                remedy = f'Write "{key}" out in the function, so that it can be seen beforehand.'
                self.refuse(f"returns '{key}', which its source does not show.\n{remedy}")
            shaped[key] = self._shaped(f"'{key}'", given, likes[key])
        if fault := self.results.fault(tuple(shaped)):
            self.refuse(fault)
        return shaped

    def _offer(self, key: str) -> str:
        is_model = "force_body" in self.results.likes
        remedy = " To make it a column, list it under `outputs`." * is_model
        return suggestion(key, self.results.likes) + remedy

    def _shaped(self, key: str, given: Any, like: Any) -> Any:
        numbers, count = _numbers(given), len(leaves(like))
        if isinstance(like, Mat3) and len(numbers) == 3:
            numbers = leaves(Diagonal(Vec3(*numbers)).full())
        is_numeric = all(isinstance(each, Symbol | float | int) for each in numbers)
        if len(numbers) != count or not is_numeric:
            kinds = {1: "one number", 3: "a Vec3", 9: "3 moments or a 3 × 3 tensor"}
            kind = kinds.get(count, f"{count} numbers")
            if count == 1 and len(numbers) == 3 and "force_body" in self.results.likes:
                kind += (
                    ', or declare a vector with three units, as in outputs.lift = ["N", "N", "N"]'
                )
            what = counted(len(numbers), "number") if is_numeric else f"{given!r:.80}"
            self.refuse(f"returns the wrong kind of thing as {key}: {what}.\nGive {kind}.")
        return rebuild(like, [number * 1.0 for number in numbers])

    def packed(self, result: Mapping[str, Any], key_sets: dict[Keys, float]) -> tuple[Any, ...]:
        """A result as a program gives it. A new set of keys is added to `key_sets`."""
        likes = self.results.likes
        which = key_sets.setdefault(tuple(k for k in likes if k in result), float(len(key_sets)))
        return (*leaves(tuple(result.get(key, like) for key, like in likes.items())), which)

    def all_of(self, numbers: Sequence[Any]) -> dict[str, Any]:
        likes = self.results.likes
        return dict(zip(likes, rebuild(tuple(likes.values()), numbers), strict=True))

    def unpacked(self, numbers: Sequence[Any]) -> dict[str, Any]:
        assert self.traced is not None
        key_sets, values = self.traced.key_sets, self.all_of(numbers)
        low, high = 0, len(key_sets)
        while (middle := (low + high) // 2) > low:
            low, high = (low, middle) if numbers[self.width] < middle else (middle, high)
        return {key: values[key] for key in key_sets[low]}

    def depends(self, program: Program, keys: Collection[str]) -> dict[str, Any]:
        """For each argument, a flag for each of its numbers: whether these results depend on it."""

        def some(numbers: list[Any]) -> tuple[Any, ...]:
            return tuple(map(self.all_of(evaluated(program, numbers)).__getitem__, keys))

        used = Program.of(some, self.inputs + 1).used
        return self.by_key([position in used for position in range(self.inputs)])

    def _key(self) -> Any:
        return id(self) if self.traced is None else (self._identity, self.traced)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserCode) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def _numbers(given: Any) -> list[Any]:
    if isinstance(given, np.ndarray | np.generic):
        given = given.tolist()
    if isinstance(given, list | tuple):
        return [number for each in given for number in _numbers(each)]
    numbers = leaves(given)
    return [
        x.item() if isinstance(x, np.ndarray | np.generic) and x.size == 1 else x for x in numbers
    ]
