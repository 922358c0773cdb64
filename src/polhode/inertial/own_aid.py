"""Traces a user's measurement function."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from polhode.algebra.quaternion import Quat
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO
from polhode.errors import InputError
from polhode.groups.so3 import SO3
from polhode.jit import leaves, rebuild
from polhode.jit.operations import run_plain
from polhode.jit.program import Program
from polhode.jit.tracebacks import at_their_line
from polhode.jit.tracing import Symbol, current_trace

MOST_OUTPUTS, MOST_PARAMETERS = 6, 32
_STATE = State(ZERO, ZERO, Quat(1.0, 0.0, 0.0, 0.0), ZERO)


class TracedAid:
    """Two that compute alike are equal, so a function is never known by what it did earlier."""

    def __init__(self, name: str, function: Callable[..., Any], widths: Mapping[str, int]) -> None:
        """`widths` has the count of numbers in each parameter, or zero for a bare one."""
        likes = tuple({0: 0.0, 3: ZERO}.get(n, (0.0,) * n) for n in widths.values())
        if not callable(function) or (count := len(leaves(likes))) > MOST_PARAMETERS:
            raise InputError(
                f"{name}: give a function of a state, with up to {MOST_PARAMETERS} numbers in its "
                "parameters."
            )

        def called(numbers: list[Any]) -> tuple[float, ...]:
            state, values = rebuild((_STATE, likes), numbers)
            result = function(state, **dict(zip(widths, values, strict=True)))
            found = leaves(tuple(result) if isinstance(result, list | np.ndarray) else result)
            if not 0 < len(found) <= MOST_OUTPUTS or not all(
                isinstance(each, Symbol | float | int) for each in found
            ):
                raise InputError(
                    f"{name}: the function must return a number, a Vec3, or a tuple of up to "
                    f"{MOST_OUTPUTS} numbers."
                )
            return tuple(each * 1.0 for each in found)

        try:
            self._program = Program.of(called, len(leaves(_STATE)) + count)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{name}: {at_their_line(error)}") from None
        if not (used := self._program.used) & set(range(len(leaves(_STATE)))):
            raise InputError(f"{name}: the function does not depend on the state. Use `state`.")
        self.widths = len(self._program.outputs), len(self._program.outputs) + count
        self.needs = bool(used & {0, 1}), 2 in used

    @cached_property
    def feels_heading(self) -> bool:
        """Whether its result changes when the body alone is turned about the vertical."""
        function, rng = self._program.as_python(), np.random.default_rng(0)
        numbers = rng.uniform(1.0, 2.0, len(self._program.inputs))
        results = []
        for turn in SO3.exp_map([[0.0, 0.0, 0.0], [0.0, 0.0, 0.5]]) @ SO3.exp_map([0.1, 0.2, 0.3]):
            numbers[6:10] = turn.as_wxyz()
            results.append(run_plain(function, *numbers.tolist()))
        return not np.allclose(results[0], results[1], equal_nan=True)

    def __call__(self, state: State, parameters: Sequence[float]) -> tuple[float, ...]:
        trace = current_trace()
        assert trace is not None
        return tuple(self._program.inlined(trace, [*leaves(state), *parameters]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TracedAid) and self._program == other._program

    def __hash__(self) -> int:
        return hash(self._program)
