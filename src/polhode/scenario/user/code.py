"""Calls a user's function with the arguments that it names, or runs the program made from it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from polhode.engine.user import Keys, Results
from polhode.errors import InputError, suggestion
from polhode.jit import leaves, rebuild
from polhode.jit.program import Program
from polhode.jit.tracing import Symbol, current_trace
from polhode.jit.values import Structure
from polhode.scenario.user.names import arguments_of


class Traced(NamedTuple):
    """What a function computed when its simulation was set up.

    The program gives the numbers of all that may be returned, and then which of `key_sets` was.
    """

    program: Program
    key_sets: tuple[Keys, ...]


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
        results: Results,
    ) -> None:
        """`place` starts each message. `offered` has an example of each possible argument."""
        self.place, self.function, self.results = place, function, results
        self.name = getattr(function, "__name__", type(function).__name__)
        self.traced: Traced | None = None
        try:
            self.arguments = arguments_of(function, offered, own)
        except ValueError as error:
            self.refuse(str(error))
        self._example = Structure(tuple(offered[key] for key in self.arguments)).example
        self._identity = tuple(self.arguments), tuple(results.likes)
        self.inputs = len(leaves(self._example))

    def refuse(self, message: str) -> NoReturn:
        raise InputError(f"{self.place}: {self.name} {message}") from None

    def default_of(self, key: str) -> Any:
        """Of the argument that takes this. None if there is no such argument or default."""
        taker = inspect.signature(self.function).parameters.get(self.arguments.get(key, ""))
        return None if taker is None or taker.default is taker.empty else taker.default

    def may_return(self, key: str) -> bool:
        return self.traced is None or any(key in keys for keys in self.traced.key_sets)

    def numbers_of(self, offered: Mapping[str, Any]) -> list[Any]:
        return leaves(tuple(offered[key] for key in self.arguments))

    def named(self, numbers: Sequence[Any]) -> dict[str, Any]:
        """Its arguments. They are new each time, so it may assign to their fields."""
        return dict(zip(self.arguments.values(), rebuild(self._example, numbers), strict=True))

    def __call__(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        """Whichever results it returns. A kernel goes its own way for each set of them."""
        trace, numbers = current_trace(), self.numbers_of(offered)
        if trace is None or self.traced is None:
            return self.call(numbers)
        return self.unpacked(self.traced.program.inlined(trace, numbers))

    def call(self, numbers: Sequence[Any]) -> dict[str, Any]:
        """The function itself."""
        likes, result = self.results.likes, self.function(**self.named(numbers))
        if not isinstance(result, Mapping):
            self.refuse(
                f"returns {'None' if result is None else 'a ' + type(result).__name__}.\n"
                f"Return a dict with any of: {', '.join(likes)}."
            )
        shaped: dict[str, Any] = {}
        for written, given in result.items():
            if (key := written if written in likes else str(written).lower()) not in likes:
                self.refuse(f"returns '{written}', which is not known.\n{suggestion(key, likes)}")
            if key in shaped:
                self.refuse(f"returns '{key}' twice, spelled two ways.\nKeep one.")
            shaped[key] = self._shaped(key, given, likes[key])
        if fault := self.results.fault(tuple(shaped)):
            self.refuse(fault)
        return shaped

    def _shaped(self, key: str, given: Any, like: Any) -> Any:
        given = given.tolist() if isinstance(given, np.ndarray) else given
        numbers = [
            each.item() if isinstance(each, np.ndarray | np.generic) and each.size == 1 else each
            for each in leaves(tuple(given) if isinstance(given, list) else given)
        ]
        count = len(leaves(like))
        if len(numbers) != count or not all(isinstance(n, Symbol | float | int) for n in numbers):
            kind = {1: "one number", 3: "a Vec3"}.get(count, f"{count} numbers")
            self.refuse(f"returns the wrong kind of thing as '{key}': {given!r:.80}.\nGive {kind}.")
        return rebuild(like, [number * 1.0 for number in numbers])

    def packed(self, result: Mapping[str, Any], key_sets: dict[Keys, float]) -> tuple[Any, ...]:
        """A result as a program gives it. A new set of keys is added to `key_sets`."""
        likes = self.results.likes
        which = key_sets.setdefault(tuple(k for k in likes if k in result), float(len(key_sets)))
        return (*leaves(tuple(result.get(key, like) for key, like in likes.items())), which)

    def unpacked(self, numbers: Sequence[Any]) -> dict[str, Any]:
        assert self.traced is not None
        likes, key_sets = self.results.likes, self.traced.key_sets
        low, high = 0, len(key_sets)
        while (middle := (low + high) // 2) > low:
            low, high = (low, middle) if numbers[-1] < middle else (middle, high)
        values = dict(zip(likes, rebuild(tuple(likes.values()), numbers), strict=True))
        return {key: values[key] for key in key_sets[low]}

    def _key(self) -> Any:
        return id(self) if self.traced is None else (self._identity, self.traced)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserCode) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())
