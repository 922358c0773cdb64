"""Writes the loop over steps and recorded rows as a CUDA kernel in Python, one body a thread."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import ClassVar

from polhode.jit.flat import Writer, indented
from polhode.jit.plan import Place
from polhode.jit.step_loop import Kernel, Observer, planned
from polhode.jit.tables import Table
from polhode.jit.values import Structure, leaves

_LONGEST_TUPLE = 30  # Python builds a longer one entry by entry.
_MOST_UNBRANCHED = 150  # Operations of a fork whose two sides are both worked out.


class _DeviceWriter(Writer):
    # Products and quotients are calls that the compiler may not fuse with a sum. Words are cast,
    # because Numba makes a float of a signed and an unsigned integer.
    EXPRESSIONS: ClassVar[Mapping[str, str]] = {
        **Writer.EXPRESSIONS,
        "multiply": "multiply({}, {})",
        "divide": "divide({}, {})",
        "word": "word({})",
        "bits": "word(bits({}))",
        "row": "{0} + {detail[0]} * int(cuda.selp((-1.0 < {1}) & ({1} < {0}_last), {1}, {0}_last))",
    }

    def _fork(self, fork: int, place: Place) -> Iterator[str]:
        """Numba's time grows steeply with the number of branches, so a small fork has none."""
        plan, sides = self._plan, [(*place, (fork, outcome)) for outcome in (True, False)]
        lines = [line for side in sides for line in self.lines(side)]
        if len(lines) > _MOST_UNBRANCHED or any(line.endswith(":") for line in lines):
            yield from super()._fork(fork, place)
            return
        yield from lines
        condition = self._name(plan.nodes[fork].operands[0])
        values = (self._names(plan.side(fork, outcome)) for outcome in (True, False))
        for result, yes, no in zip(plan.results[fork], *values, strict=True):
            chosen = f"cuda.selp({condition}, {yes}, {no})"
            if plan.nodes[result].is_condition:
                chosen = f"({condition} & {yes}) | ((not {condition}) & {no})"
            yield f"{self._name(result)} = {chosen}"

    # Numba goes through the whole function for each name that is assigned twice. So values cross
    # from one way to another in a few tuples, which the compiler takes apart again.
    def hand_over(self, via: str, targets: Sequence[str], sources: Sequence[str]) -> list[str]:
        return [f"{name} = {members}" for name, members in _tuples(via, sources)]

    def take_over(self, via: str, targets: Sequence[str]) -> list[str]:
        return [f"{members} = {name}" for name, members in _tuples(via, targets)]


def _tuples(via: str, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    for start in range(0, len(names), _LONGEST_TUPLE):
        yield f"{via}_{start}", f"({', '.join(names[start : start + _LONGEST_TUPLE])},)"


@lru_cache(maxsize=64)
def write_kernel(step: Kernel, observers: tuple[Observer, ...], structure: Structure) -> str:
    """`Stepper._run_plain` as the source of a function `advance`. Its arguments are:

    - the first and last body, and the four numbers of a `Leg`;
    - `numbers`, which holds all parameters, and `layout`, which has for each its start, its stride
      from body to body and, for a table, its last row;
    - `stops`, which has for each the steps before it, its recording and its row there, and
      `arguments`, which has its argument;
    - `states`, with a column for each body, so that neighbouring threads read neighbouring words;
    - each output that has any width.
    """
    like = structure.example
    is_table = [isinstance(each, Table) for each in leaves(like[0])]
    parameters = [f"p{at}" for at in range(len(is_table))]
    width = len(leaves(like[1]))
    plans = [planned(kernel, like) for kernel in (step, *(observe for observe, _ in observers))]
    used = {index for plan in plans for index in plan.given if index < len(parameters)}

    def names(prefix: str) -> list[str]:
        return [f"{prefix}{column}" for column in range(width)]

    loads = []
    for at in sorted(used):
        start = f"layout[{at}, 0] + body * layout[{at}, 1]"
        if is_table[at]:
            loads += [f"p{at} = {start}", f"p{at}_last = float(layout[{at}, 2])"]
        else:
            loads.append(f"p{at} = float(numbers[{start}])")

    outputs, records = list[str](), list[str]()
    for which, ((_, widths), plan) in enumerate(zip(observers, plans[1:], strict=True)):
        observer = _DeviceWriter(plan, [*parameters, *names("now"), "argument"], f"r{which}_")
        seen, lines = iter(observer.outputs), list(observer.lines())
        for size in filter(None, widths):
            outputs.append(output := f"output{len(outputs)}")
            for column, name in enumerate(itertools.islice(seen, size)):
                lines.append(f"{output}[body, at, {column}] = {name}")
        records += [f"if which == {which}:", *indented(lines or ["pass"])]

    stepper = _DeviceWriter(plans[0], [*parameters, *names("old"), "count"])
    head = "first, last, first_step, last_step, first_stop, last_stop, numbers, layout, stops"
    body = [
        "body = first + cuda.grid(1)",
        "if body >= last: return",
        *loads,
        *stepper.hand_over("state", (), [f"float(states[{at}, body])" for at in range(width)]),
        "begin = first_step",
        "for stop in range(first_stop, last_stop + 1):",
        " end = stops[stop, 0] if stop < last_stop else last_step",
        " for number in range(begin, end):",
        "  count = float(number)",
        *indented(stepper.take_over("state", names("old")), 2),
        *indented(stepper.lines(), 2),
        *indented(stepper.hand_over("state", (), stepper.outputs), 2),
        " begin = end",
        " if stop < last_stop:",
        "  which, at, argument = stops[stop, 1], stops[stop, 2], float(arguments[stop])",
        *indented([*stepper.take_over("state", names("now")), *records], 2),
        *stepper.take_over("state", names("new")),
        *(f"states[{at}, body] = new{at}" for at in range(width)),
    ]
    arguments = ", ".join([head, "arguments", "states", *outputs])
    return "\n".join([f"def advance({arguments}):", *indented(body)])
