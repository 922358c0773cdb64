"""Compares the program made from a user's function with the function itself."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

from polhode.algebra.quaternion import Quat, unit
from polhode.jit import leaves, rebuild
from polhode.jit.tracebacks import at_line
from polhode.jit.tracing import Trace
from polhode.scenario.user.code import UserCode
from polhode.scenario.user.side_effects import Snapshot

_SPREADS = (1e-3, 0.1, 1.0, 3.0, 30.0, 1000.0)  # In SI, of the states that are tried near a start.
_ROUNDS, _MOST_THRESHOLDS = 3, 32
_TOLERANCE = 1e-5  # Plain Python does some things in other ways: **, sum(), and NumPy's float32.

Result = dict[str, Any]
_STEADY = ("t", "dt", "mass", "inertia", "gravity")


def verify(
    code: UserCode, seen: list[Result], parameters: Collection[str], duration: float
) -> None:
    """On the arguments that were seen, and on others that a flight from there may come to."""
    _Witness(code, seen, code.arguments.keys() - {*parameters, *_STEADY}).verify(duration)


class _Witness:
    def __init__(self, code: UserCode, seen: list[Result], moving: Collection[str]) -> None:
        self._code, self._seen, self._moving = code, seen, moving

    def _compiled(self, numbers: Sequence[float]) -> Result:
        assert self._code.traced is not None
        return self._code.unpacked(self._code.traced.at(numbers))

    def verify(self, duration: float) -> None:
        code, start = self._code, Snapshot(self._code.function)
        real = [*{tuple(code.numbers_of(offered)): None for offered in self._seen}]
        tried: list[tuple[Any, ...]] = []
        for numbers in (*real, *self._others(duration), *real):
            compiled = self._compiled(numbers)
            # An error of its own, as outside a function's domain, is NaN in compiled code.
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                tried.append((numbers, compiled, code.call(numbers)))
        returned = {key for _, compiled, plain in tried for key in (*compiled, *plain)}
        for key in (key for key in code.results.likes if key in returned):
            nothing = code.results.likes[key]
            ours, theirs = (
                np.array([leaves(each[side].get(key, nothing)) for each in tried], np.float64)
                for side in (1, 2)
            )
            if (differs := _differ(ours, theirs)).any():
                start.restore()
                self._refuse(start, key, *tried[differs.argmax()])

    def _others(self, duration: float) -> Iterator[list[float]]:
        chance, starts = np.random.default_rng(0), itertools.cycle(self._seen)

        def near(spread: float) -> list[float]:
            offered = dict(next(starts))
            for key in (key for key in offered if key in self._moving):
                offered[key] = moved(offered[key], lambda: spread * chance.normal())
            if "t" in offered:
                offered["t"] = duration * chance.random()
            return self._code.numbers_of(offered)

        yield from map(near, _SPREADS * _ROUNDS)
        for position, level in self._thresholds()[:_MOST_THRESHOLDS]:
            for side in (-1e-3, 1e-3):
                numbers = near(1.0)
                numbers[position] = level + side * (abs(level) or 1.0)
                yield numbers

    def _thresholds(self) -> list[tuple[int, float]]:
        """Each input that is compared with a constant, and that constant.

        The program would not do: it lacks an `if` whose two sides were traced alike.
        """
        code, found = self._code, []
        nodes = Trace(lambda numbers: code.packed(code.call(numbers), {}), code.inputs).nodes
        for node in nodes:
            kinds = {nodes[each].operation: nodes[each].detail for each in node.operands}
            if node.is_condition and kinds.keys() == {"input", "constant"}:
                found.append((kinds["input"], float.fromhex(kinds["constant"])))
        return found

    def _refuse(
        self, start: Snapshot, key: str, numbers: list[float], compiled: Result, plain: Result
    ) -> None:
        given = ", ".join(f"{name}={each}" for name, each in self._code.named(numbers).items())
        message = (
            f"its '{key}' is {plain.get(key)} as plain Python, and {compiled.get(key)} when "
            f"compiled, for {given:.600}.\nLook for a try block, a test of a number's type, or "
            "something that it keeps between calls. Use `if` and ph.math in their place"
            f"{', or run it with compiled=False' * (not self._code.results.remedy)}."
        )
        for each in start.codes[:1]:
            message = at_line(each.co_filename, each.co_firstlineno, each.co_name, message)
        self._code.refuse(f"would not be the same when compiled.\n{message}")


def moved(item: Any, change: Callable[[], float]) -> Any:
    if not isinstance(item, Quat) and hasattr(item, "attitude"):
        return type(item)(*(moved(getattr(item, n), change) for n in item.__dataclass_fields__))
    changed = rebuild(item, [number + change() for number in leaves(item)])
    return unit(changed) if isinstance(item, Quat) else changed


@np.errstate(all="ignore")
def _differ(ours: Any, theirs: Any) -> Any:
    """For each row. Where terms cancel, what is left is held against the usual size."""
    sizes = np.where(np.isfinite(theirs), np.abs(theirs), 0.0).max(axis=1, initial=0.0)
    allowed = _TOLERANCE * (sizes + np.median(sizes))[:, None]
    alike = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    return ~(alike | (np.abs(ours - theirs) <= allowed)).all(axis=1)
