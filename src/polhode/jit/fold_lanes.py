"""A `Fold` as vector instructions."""

import functools
import itertools
from collections.abc import Sequence

from polhode.jit import machine
from polhode.jit.backends.llvm import Evaluation
from polhode.jit.backends.llvm_function import LANES, Function
from polhode.jit.elementwise import Strides
from polhode.jit.plan import Plan
from polhode.jit.program import Program


def text(program: Program, sizes: list[int], by_run: int, strides: Strides, small: bool) -> str:
    """The loop for LLVM. Any threads may call it, and it returns once all runs are done.

    The words are those of an elementwise loop. Its tables are the runs' first rows, their ends and
    their last states, then the program's inputs, of which `by_run` have a row for each run, and
    then any record. A `small` program gets more lanes, and a second copy without masks.
    """
    function = Function(LANES if small else machine.register_lanes())
    let = function.let
    taken, done, _ = (function.word_address() for _ in range(3))
    words = [(function.word("ptr"), function.word(), known) for known in strides]
    firsts, ends, results, *tables = [(at, s if known is None else known) for at, s, known in words]
    offsets = [0, *itertools.accumulate(sizes)]
    varying = [i for i in range(by_run, len(sizes)) if tables[i][1] != 0]

    with function.claims(taken, done, LANES) as span, function.count(*span, function.lanes) as run:
        # Lanes past the end repeat the last run.
        final = let(f"sub i64 {span[1]}, 1")
        runs = [function.least(let(f"add i64 {run}, {n}"), final) for n in range(function.lanes)]
        first, end = (
            [let(f"load i64, ptr {at}") for at in function.rows(*table, runs)]
            for table in (firsts, ends)
        )
        last = [let(f"sub i64 {each}, 1") for each in end]
        lengths = [let(f"sub i64 {b}, {a}") for a, b in zip(first, end, strict=True)]

        def read(index: int, rows: Sequence[str]) -> dict[int, str]:
            return dict(enumerate(function.load(rows, sizes[index]), offsets[index]))

        fixed: dict[int, str] = {}
        for index in (i for i in range(len(sizes)) if i not in varying):
            fixed |= read(index, function.rows(*tables[index], runs))
        state = [function.variable(function.number, fixed.pop(at)) for at in range(sizes[0])]
        evaluate = Evaluation(function, Plan(program, fixed), fixed)

        def step(rows: list[str], by: str, going: str | None = None) -> None:
            """Take the row that is `by` further than each of `rows`."""

            def addresses(start: str, stride: str | int) -> list[str]:
                further = let(f"mul i64 {by}, {stride}")
                return [function.offset(at, further) for at in function.rows(start, stride, rows)]

            inputs = fixed | {at: each.get() for at, each in enumerate(state)}
            for index in varying:
                inputs |= read(index, addresses(*tables[index]))
            stepped = evaluate([inputs[at] for at in range(offsets[-1])])
            for at, (each, new) in enumerate(zip(state, stepped, strict=False)):
                each.set(function.choose(going, function.number, new, inputs[at]) if going else new)
            for record in tables[len(sizes) :]:
                function.store(addresses(*record), [each.get() for each in state])

        shortest = functools.reduce(function.least, lengths) if small else "0"
        if small:
            with function.count("0", shortest) as number:
                step(first, number)
        # A lane whose run has ended stays on its last row, and keeps its state.
        counter = function.variable("i64", shortest)
        with function.repeat() as leave_if:
            number = counter.get()
            going = _in_lanes(function, [let(f"icmp slt i64 {number}, {n}") for n in lengths])
            leave_if(let(f"xor i1 {function.any(going)}, true"))
            rows = [let(f"add i64 {each}, {number}") for each in first]
            step(list(map(function.least, rows, last)), "0", going)
            counter.set(let(f"add i64 {number}, 1"))
        function.store(function.rows(*results, runs), [each.get() for each in state])
    return function.text(compact=not small)


def _in_lanes(function: Function, flags: Sequence[str]) -> str:
    vector = "poison"
    for lane, flag in enumerate(flags):
        vector = function.let(f"insertelement {function.condition} {vector}, i1 {flag}, i64 {lane}")
    return vector
