"""Says what is wrong with the numbers of some runs."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from polhode.errors import InputError
from polhode.jit import leaves
from polhode.jit.tracing import Symbol, current_trace
from polhode.recent import Recent, exact_key

T = TypeVar("T")

_RESULTS = Recent[tuple[Any, list[str]]](32)


class Checks:
    """Refusals and doubts about some runs, for a scenario of this name.

    `flags` are one for all runs or one for each. In a message, `{run}` names the first flagged run
    if they differ, and other fields are filled with that run's entries of `numbers`. A check of
    numbers that are being traced is `postponed` until they are known.
    """

    def __init__(self, name: str, runs: range) -> None:
        self.name, self.runs = name, runs
        self.doubts: list[str] = []
        self.postponed: list[tuple[Any, ...]] = []

    def _postpones(self, check: Callable[..., None], *arguments: Any) -> bool:
        if not (current_trace() and any(isinstance(x, Symbol) for x in leaves(arguments))):
            return False
        self.postponed.append((check, *arguments))
        return True

    def on_numbers(self, check: Callable[..., None], *arguments: Any) -> None:
        """For a check that needs NumPy. It gets these checks, then floats or arrays of runs."""
        if not self._postpones(check, *arguments):
            check(self, *arguments)

    def recalled(self, build: Callable[..., T], *arguments: Any) -> T:
        """`build(*arguments, self)`, or else what that lately gave and doubted for the same ones.

        Only arguments that all runs share are remembered. The result must not be changed.
        """
        key = (numbers := exact_key(arguments)) and (build, self.name, numbers)
        if known := _RESULTS.get(key):
            self.doubts += known[1]
            result: T = known[0]
            return result
        before, result = len(self.doubts), build(*arguments, self)
        _RESULTS.put(key, (result, self.doubts[before:]))
        return result

    def refuse(self, key: str, flags: Any, message: str, *numbers: Any) -> None:
        if flags is False or self._postpones(Checks.refuse, key, flags, message, *numbers):
            return
        if np.any(flags):
            raise InputError(self.worded(key, flags, message, *numbers))

    def doubt(self, key: str, flags: Any, message: str, *numbers: Any) -> None:
        if flags is False or self._postpones(Checks.doubt, key, flags, message, *numbers):
            return
        if np.any(flags):
            self.doubts.append(self.worded(key, flags, message, *numbers))

    def worded(self, key: str, flags: Any, message: str, *numbers: Any) -> str:
        first = int(np.argmax(flags))
        if numbers or "{run}" in message:
            run = f" in run {self.runs[first]}" if np.ndim(flags) else ""
            message = message.format(*(np.ravel(n)[first % np.size(n)] for n in numbers), run=run)
        return f"{self.name}, {key}: {message}"
