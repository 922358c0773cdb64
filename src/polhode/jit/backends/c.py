"""C99: a scan as one text, which a host's compiler and NVIDIA's both take.

Only `fmaf` may fuse a product with a sum: compile it with `-ffp-contract=off`, or `--fmad=false`.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polhode.errors import InputError
from polhode.jit.backends.base import Plans
from polhode.jit.backends.constants import Constants
from polhode.jit.backends.statements import Statements, indented
from polhode.jit.nodes import ARRAY, BOOLEAN, REAL, SHORT, SINGLE, WORD, Node, is_narrow
from polhode.jit.plan import Plan
from polhode.jit.precision import FLOAT32, FLOAT64
from polhode.jit.primitives import NATIVE

TYPES: dict[str, str] = {
    REAL: "double", SINGLE: "float", BOOLEAN: "int", WORD: "word", SHORT: "unsigned",
    ARRAY: "double *const",
}  # fmt: skip
EXPRESSIONS = {name: row.c for name, row in NATIVE.items()} | {
    "row": "{0} + {detail[0]} * (-1.0 < {1} && {1} < {0}_last ? (whole){1} : {0}_last)",
    "entry": "{0}[{detail}]",
    "gather": "{0}[{1} > 0.0 ? ({1} < {detail} ? (whole){1} : {detail}) : 0]",
    "to_single": "(float){0}",
    "to_double": "(double){0}",
    "fused": "fmaf({0}, {1}, {2})",
}

# A number's bits as a word, and back. They follow the words `static inline`.
BIT_CASTS = {
    "bits": "word bits(double x) { word w; memcpy(&w, &x, sizeof w); return w; }",
    "from_bits": "double from_bits(word w) { double x; memcpy(&x, &w, sizeof x); return x; }",
    "bitsf": "unsigned bitsf(float x) { unsigned w; memcpy(&w, &x, sizeof w); return w; }",
    "from_bitsf": "float from_bitsf(unsigned w) { float x; memcpy(&x, &w, sizeof x); return x; }",
}

_HEAD = """\
typedef long long whole;
typedef unsigned long long word;

#ifdef __CUDACC__
#define ENTRY extern "C" __global__
#define LOCAL static __device__
#define THREAD (blockIdx.x * (whole)blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * (whole)blockDim.x)
#else
#include <math.h>
#include <string.h>
#define ENTRY
#define LOCAL static
#define THREAD 0
#define THREADS 1
#endif

#define OF_BODY(n) ((double *)arrays[4 * n] + body * arrays[4 * n + 1])
#define CELL(n, column) OF_BODY(n)[column * arrays[4 * n + 2]]
#define SEEN(n, column) OF_BODY(n)[row * arrays[4 * n + 2] + column * arrays[4 * n + 3]]

""" + "".join(f"LOCAL inline {each}\n" for each in BIT_CASTS.values())

_SCAN = """\
typedef struct {{ {members} }} Shared;

ENTRY void advance(whole first, whole last, whole first_step, whole last_step, whole first_stop,
  whole last_stop, const whole *arrays, const whole *stops, const double *arguments,
  const Shared shared) {{
 for (whole body = first + THREAD; body < last; body += THREADS) {{
{load}
  whole step = first_step;
  for (whole stop = first_stop; ; ++stop) {{
   for (const whole end = stop < last_stop ? stops[3 * stop] : last_step; step < end; ++step) {{
{step}
   }}
   if (stop == last_stop) break;
   const whole row = stops[3 * stop + 2];
{record}
  }}
{store}
 }}
}}
"""


class Source(NamedTuple):
    text: str
    constants: Constants  # Gives the last argument, from the parameters.


class C(Statements):
    IF, ELSE, FOREVER, LEAVE_UNLESS = "if ({}) {{", "} else {", "for (;;) {", "if (!{}) break;"
    ASSIGN, END = "{} = {};", ("}",)

    def literal(self, node: Node) -> str:
        number, f = node.number, "f" * (node.kind == SINGLE)
        if node.kind in (WORD, SHORT):
            return f"{number:#x}U" + "LL" * (node.kind == WORD)
        if node.kind == BOOLEAN:
            return str(int(number))
        if not math.isfinite(number):
            return f"from_bits{f}({(FLOAT32 if f else FLOAT64).bits(number):#x}U)"
        return f"({number!r}{f})" if math.copysign(1.0, number) < 0 else f"{number!r}{f}"

    def declare(self, name: str, like: Node) -> Sequence[str]:
        return [f"{TYPES[like.kind]} {name};"]

    def define(self, name: str, node: Node, operands: Sequence[str]) -> str:
        if node.operation == "call":
            raise InputError(f'{node.detail.place}: a GPU cannot call it.\nUse device="cpu".')
        if node.operation == "array":
            return f"const double {name}[] = {{{', '.join(operands)}}};"
        f = "f" * is_narrow(node, self.nodes)
        expression = EXPRESSIONS[node.operation].format(*operands, detail=node.detail, f=f)
        if node.operation == "gather" and operands[0].startswith("constants"):
            expression = f"from_bits({expression})"  # C has no literal for infinity or NaN.
        return f"const {TYPES[node.kind]} {name} = {expression};"


def scan(plans: Plans, scratch: int, shared: Collection[int]) -> Source:
    """The function `advance`, which takes the bodies from `first` up to `last` through a stretch.

    - `arrays` has four numbers for each parameter, the states, their last `scratch` numbers, and
      each output: its address, and its strides from body to body, row to row and column to column.
      A table has its last row in place of the second stride.
    - `stops` has three for each stop: the steps before it, its recording, and its row there.
    - `shared` has what follows from the parameters at those positions, which all bodies share.
    """
    program, arrays, constants = plans.step.program, dict[bytes, str](), Constants(shared)
    names = [f"x{position}" for position in range(len(program.inputs) - 1)]
    count, kept = len(names) - len(program.carried), len(program.carried) - scratch
    state = {
        names[at]: f"CELL({count}, {row})" if row < kept else f"CELL({count + 1}, {row - kept})"
        for row, at in enumerate(program.carried)
    }

    def writer_of(plan: Plan, inputs: Sequence[str], prefix: str) -> C:
        known = {index: f"shared.{kind}s[{at}]" for index, kind, at in constants.of(plan)}
        return C(plan, inputs, arrays, prefix, known)

    # An observer reads its parameters afresh, so that they hold no registers through the steps.
    afresh, used, load = names.copy(), plans.used(), list[str]()
    for at, (name, (label, kind)) in enumerate(zip(names, program.inputs, strict=False)):
        if name in state:
            load.append(f"{TYPES[kind]} {name} = {state[name]}; /* {label} */")
        elif at in used and kind == ARRAY:
            load.append(f"const double *const {name} = OF_BODY({at}); /* {label} */")
            load.append(f"const whole {name}_last = arrays[{4 * at + 2}];")
        elif at in used:
            afresh[at] = f"OF_BODY({at})[0]"
            load += [f"const double {name} = {afresh[at]}; /* {label} */"] * (at in plans.step.used)

    writer = writer_of(plans.step, [*names, "(double)step"], "v")
    load += writer.lines(plans.step.once)
    step = [*writer.lines(plans.step.each_call)]
    for at, new in zip(program.carried, writer.outputs, strict=True):
        step.append(f"const {TYPES[program.inputs[at][1]]} {names[at]}_next = {new};")
    step += writer.assigned(state, (f"{name}_next" for name in state))

    record, outputs = list[str](), itertools.count(count + 2)
    for which, (plan, widths) in enumerate(plans.observers):
        writer = writer_of(plan, [*afresh, "arguments[stop]"], f"seen{which}_")
        load += writer.lines(plan.once)
        lines = [*writer.lines(plan.each_call), *_recorded(writer, plan, widths, outputs)]
        record += [f"if (stops[3 * stop + 1] == {which}) {{", *indented(lines), "}"]

    store = writer.assigned(state.values(), state) if plans.changes_state else []
    parts = {"load": (load, 2), "step": (step, 4), "record": (record, 3), "store": (store, 2)}
    members = " ".join(f"{TYPES[k]} {k}s[{len(x) + 1}];" for k, x in constants.members.items())
    body = {key: "\n".join(indented(*part)) for key, part in parts.items()}
    function = _SCAN.format(members=members, **body)
    text = "\n".join([_HEAD, *itertools.starmap(_constants, arrays.items()), function])
    return Source(text, constants)


def _recorded(writer: C, plan: Plan, widths: Sequence[int], outputs: Iterator[int]) -> list[str]:
    cells = [f"SEEN({n}, {at})" for width in widths for n in [next(outputs)] for at in range(width)]
    each = zip(cells, writer.outputs, plan.program.output_names, strict=True)
    return [f"{cell} = {name}; /* {label} */" for cell, name, label in each]


def _constants(data: bytes, name: str) -> str:
    words = ",\n".join(f"{word:#x}ULL" for word in np.frombuffer(data, "<u8").tolist())
    return f"LOCAL const word {name}[] = {{\n{words}\n}};"
