"""Writes the loop over bodies, steps and recorded rows."""

import itertools
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from polhode.jit.function import Function
from polhode.jit.lanes import Evaluation
from polhode.jit.plan import Plan
from polhode.jit.tables import Table
from polhode.jit.tracing import Trace
from polhode.jit.values import Structure, leaves, rebuild

Kernel = Callable[[Any, Any, float], Any]
Observer = tuple[Kernel, tuple[int, ...]]  # With the width of each of its outputs.


def planned(kernel: Kernel, like: tuple[Any, Any]) -> Plan:
    """Its inputs are the leaves of the parameters, those of the state, and one number."""
    examples = leaves(arguments := (*like, 0.0))

    def call(symbols: list[Any]) -> Any:
        pairs = zip(examples, symbols, strict=True)
        inputs = [each.traced(at) if isinstance(each, Table) else at for each, at in pairs]
        return kernel(*rebuild(arguments, inputs))

    return Plan(Trace(call, len(examples)))


@lru_cache(maxsize=64)
def write_loop(
    step: Kernel, observers: tuple[Observer, ...], structure: Structure, scratch: int, lanes: int
) -> str:
    """`Stepper._run_plain`, with a block of bodies in place of one.

    The last `scratch` numbers of the state are in a table of their own.
    """
    function, like = Function(lanes), structure.example
    let, word = function.let, function.word
    first_step, last_step, first_stop, last_stop = (word() for _ in range(4))
    scratch_start, after_step, row_of, argument_of = (word("ptr") for _ in range(4))
    states = word("ptr"), word()
    kept = len(leaves(like[1])) - scratch
    sources = [
        (word("ptr"), word(), isinstance(each, Table) and word()) for each in leaves(like[0])
    ]
    targets = [
        (word(), word(), [(word("ptr"), word(), word()) for _ in widths]) for _, widths in observers
    ]

    with function.blocks() as bodies:
        parameters: list[Any] = []
        for start, stride, last_row in sources:
            rows = function.rows(start, stride, bodies)
            parameters.append((rows, last_row) if last_row else function.load(rows, 1)[0])
        state_rows = function.rows(*states, bodies)
        scratch_rows = function.rows(scratch_start, scratch, bodies)
        loaded = function.load(state_rows, kept) + function.load(scratch_rows, scratch)
        state = [function.variable(function.number, number) for number in loaded]

        def prepared(kernel: Kernel) -> Callable[[str], list[str]]:
            evaluate = Evaluation(function, planned(kernel, like), dict(enumerate(parameters)))
            return lambda scalar: evaluate(
                [*parameters, *(each.get() for each in state), function.splat(scalar)]
            )

        def record(stop: str) -> None:
            argument = let(f"load double, ptr {function.offset(argument_of, stop)}")
            among_all = let(f"load i64, ptr {function.offset(row_of, stop)}")
            for (observe, widths), (first_row, count, outputs) in zip(
                observers, targets, strict=True
            ):
                row = let(f"sub i64 {among_all}, {first_row}")
                with function.when(let(f"icmp ult i64 {row}, {count}")):
                    seen = iter(prepared(observe)(argument))
                    for (start, by_body, by_row), width in zip(outputs, widths, strict=True):
                        rows = function.rows(
                            function.rows(start, by_row, [row])[0], by_body, bodies
                        )
                        function.store(rows, list(itertools.islice(seen, width)))

        begin, take_step = function.variable("i64", first_step), prepared(step)
        with function.count(first_stop, let(f"add i64 {last_stop}, 1")) as stop:
            records = let(f"icmp slt i64 {stop}, {last_stop}")
            end = function.variable("i64", last_step)
            with function.when(records):
                end.set(let(f"load i64, ptr {function.offset(after_step, stop)}"))
            with function.count(begin.get(), end.get()) as number:
                stepped = take_step(let(f"sitofp i64 {number} to double"))
                for variable, new in zip(state, stepped, strict=True):
                    variable.set(new)
            begin.set(end.get())
            with function.when(records):
                record(stop)
        function.store(state_rows, [variable.get() for variable in state[:kept]])
        function.store(scratch_rows, [variable.get() for variable in state[kept:]])
    return function.text(compact=True)
