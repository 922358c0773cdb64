"""The derivative of a scan: tangents are carried beside its state, so memory does not grow.

A body carries a few directions, and further ones go to further bodies. So the size of the code does
not depend on how many there are, and those of a lone run fill the lanes.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polhode.jit import reach, threads
from polhode.jit.elementwise import Array
from polhode.jit.program import Program
from polhode.jit.stepping import Kernel, Recording, Stepper, columns
from polhode.jit.tables import Table
from polhode.jit.tangents import differentiated, differentiating
from polhode.jit.tracing import current_trace
from polhode.jit.values import Structure, leaves, rebuild

_WIDEST = 2  # Directions in one body. With more, the code outgrows the processor's cache of it.
_WORTH_WIDTH = 1 << 20  # Steps times directions, which repay the compiling of that.


class Direction(NamedTuple):
    """The tangent of each of the `leaves` of the parameters and of the start, or None for zero."""

    parameters: Sequence[Any]
    start: Sequence[Any]


class TangentScan:
    """`begin` once, and then `step` again and again, with what `observe` sees and its slopes."""

    def __init__(
        self,
        kernels: tuple[Kernel, Kernel, Kernel],
        parameters: Any,
        start: Any,
        directions: Sequence[Direction],
        bodies: int,
    ) -> None:
        self._parameters, self._start, self._bodies = parameters, start, bodies
        self._programs = _programs(kernels, Structure(parameters), Structure(start))
        self._seeds = [[*each.parameters, *each.start] for each in directions]

    def _bits(self) -> tuple[int, ...]:
        """For each number of the parameters and the start, the directions in which it moves."""
        each = zip(*self._seeds, strict=True)
        return tuple(sum(1 << d for d, x in enumerate(rates) if x is not None) for rates in each)

    def reached(self) -> list[int]:
        """For each number that is seen, the bits of the directions in which it may have a slope."""
        return self._programs.reached(self._bits())[1]

    def smooth(self) -> list[bool]:
        """For each, whether it has a slope in any parameter at all."""
        seeds = (1,) * len(leaves(self._parameters)) + (0,) * len(leaves(self._start))
        return [*map(bool, self._programs.reached(seeds)[1])]

    def rows(
        self,
        after: ArrayLike,
        argument: float | Array = 0.0,
        workers: int | None = None,
        progress: threads.Progress | None = None,
    ) -> tuple[Array, Array]:
        """After these numbers of steps: (bodies, rows, width), and that by direction."""
        after, bodies, count = np.asarray(after, np.int64), self._bodies, len(self._seeds)
        is_long = bodies * count * int(after[-1]) >= _WORTH_WIDTH
        groups = -(-count // _WIDEST) if is_long and bodies >= 4 else count
        width = -(-count // groups)
        dual = _dual(self._programs, tuple(map(bool, self._bits())), width)
        numbers = leaves((self._parameters, self._start))

        def tangent(at: int, slot: int) -> Any:
            own = (
                self._seeds[d][at] if d < count else None
                for d in range(slot, groups * width, width)
            )
            return _side_by_side(list(own), numbers[at], bodies)

        def tangents(positions: Sequence[int]) -> tuple[tuple[Any, ...], ...]:
            return tuple(tuple(tangent(at, slot) for at in positions) for slot in range(width))

        repeated = [_side_by_side([x] * groups, x, bodies) for x in numbers]
        own, start = rebuild((self._parameters, self._start), repeated)
        parameters, state = (own, tangents(dual.parameters)), (start, tangents(dual.state))
        states, workers = columns(state, total := bodies * groups), workers or threads.available()
        Stepper(dual.begin, parameters, state, total, states=states).advance(1, workers)
        size = len(self._programs.observe.outputs)
        values, slopes = (np.empty((total, len(after), n * size)) for n in (1, width))
        seen = Recording(dual.observe, after, np.zeros(len(after)) + argument, [values, slopes])
        how: dict[str, Any] = {"states": states, "recordings": [seen], "weight": 4 * width}
        Stepper(dual.step, parameters, state, total, **how).advance(after[-1], workers, progress)
        slopes = slopes.reshape(groups, bodies, len(after), width, size).transpose(1, 2, 4, 0, 3)
        return values[:bodies], slopes.reshape(bodies, len(after), size, -1)[..., :count]


def _side_by_side(numbers: Sequence[Any], like: Any, bodies: int) -> Any:
    """For all the bodies of one group of directions, and then of the next. None is zero."""
    if isinstance(like, Table):
        rows = [np.zeros_like(like.rows[:1]) if x is None else x.rows for x in numbers]
        if all(x is like for x in numbers) and len(like.rows) == 1:
            return like
        joined = np.concatenate([np.broadcast_to(x, (bodies, *x.shape[1:])) for x in rows])
        return like.moved(np.ascontiguousarray(joined))
    if all(x is numbers[0] for x in numbers) and np.size(numbers[0]) == 1:
        return 0.0 if numbers[0] is None else numbers[0]
    return np.concatenate([np.broadcast_to(0.0 if x is None else x, bodies) for x in numbers])


@dataclass(frozen=True, eq=False)
class _Programs:
    begin: Program
    step: Program
    observe: Program

    @functools.lru_cache(maxsize=64)  # noqa: B019
    def reached(self, seeds: tuple[int, ...]) -> tuple[list[int], list[int]]:
        """The bits of the inputs once the scan is under way, and of what is seen."""
        bits = [*seeds, 0]  # The last input is the number of the step.
        for program in (self.begin, self.step):
            sources = reach.sources(program.nodes, program.outputs)
            pairs = zip(program.carried, program.outputs, strict=True)
            cycles = {at: [output] for at, output in pairs if program is self.step}
            found = reach.reach(sources | cycles, dict(enumerate(bits)))  # Inputs are the first.
            for at, output in zip(program.carried, program.outputs, strict=True):
                bits[at] |= found[output]
        outputs = self.observe.outputs
        found = reach.reach(reach.sources(self.observe.nodes, outputs), dict(enumerate(bits)))
        return bits[:-1], [found[each] for each in outputs]

    def felt(self) -> set[int]:
        """The inputs that what is seen has a slope in, now or after some steps."""
        found, waiting = set[int](), [(self.observe, self.observe.outputs)]
        for program, outputs in waiting:
            new = {
                x for x in reach.sources(program.nodes, outputs) if x < len(program.inputs)
            } - found
            found |= new
            for each in (self.begin, self.step) if new else ():
                pairs = zip(each.carried, each.outputs, strict=True)
                waiting.append((each, tuple(output for at, output in pairs if at in new)))
        return found


@functools.lru_cache(maxsize=16)
def _programs(kernels: tuple[Kernel, ...], parameters: Structure, state: Structure) -> _Programs:
    examples = {"parameters": parameters.example, "state": state.example, "number": 0.0}
    with differentiating():
        pairs = zip(kernels, ("state", "state", ""), strict=True)
        return _Programs(*(Program.over(kernel, carry, **examples) for kernel, carry in pairs))


class _Dual(NamedTuple):
    """Kernels of a value with its tangents: for each direction, those at these positions."""

    parameters: list[int]
    state: list[int]
    begin: Kernel
    step: Kernel
    observe: Kernel


@functools.lru_cache(maxsize=16)
def _dual(programs: _Programs, seeded: tuple[bool, ...], width: int) -> _Dual:
    carried, moves = programs.step.carried, programs.reached(tuple(map(int, seeded)))[0]
    kept = [at for at in sorted(programs.felt()) if at < len(moves) and moves[at]]
    fixed, moving = [at for at in kept if at < carried[0]], [at for at in kept if at >= carried[0]]

    def traced(program: Program, parameters: Any, state: Any, number: Any) -> Any:
        trace = current_trace()
        assert trace is not None

        def symbols(item: Any) -> list[Any]:
            return [x.symbol if isinstance(x, Table) else x for x in leaves(item)]

        inputs = symbols((parameters[0], state[0], number))
        by_direction = [symbols(each) for each in zip(parameters[1], state[1], strict=True)]
        rates = (dict(enumerate(each)) for each in zip(*by_direction, strict=True))
        seeds = [(inputs[at], each) for at, each in zip(fixed + moving, rates, strict=True)]
        return differentiated(program.inlined(trace, inputs), seeds)

    def stepping(program: Program) -> Kernel:
        def step(parameters: Any, state: Any, number: float) -> Any:
            values, rates = traced(program, parameters, state, number)
            own = [rates[at - carried[0]] for at in moving]
            return rebuild(state, [*values, *(x.get(d, 0.0) for d in range(width) for x in own)])

        return step

    def observe(parameters: Any, state: Any, number: float) -> Any:
        values, rates = traced(programs.observe, parameters, state, number)
        return (*values, *(x.get(d, 0.0) for d in range(width) for x in rates))

    return _Dual(fixed, moving, stepping(programs.begin), stepping(programs.step), observe)
