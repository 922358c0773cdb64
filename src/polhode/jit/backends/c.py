"""C99: a scan as one text, which a host's compiler and NVIDIA's both take.

Products must not be fused with sums: compile it with `-ffp-contract=off`, or `--fmad=false`.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from polhode.jit.backends.base import Plans
from polhode.jit.backends.statements import Statements, indented
from polhode.jit.nodes import ARRAY, BOOLEAN, REAL, WORD, Node
from polhode.jit.primitives import NATIVE
from polhode.jit.words import bits

_TYPES = {REAL: "double", BOOLEAN: "int", WORD: "word", ARRAY: "double *const"}
_EXPRESSIONS = {name: row.c for name, row in NATIVE.items()} | {
    "row": "{0} + {detail[0]} * (-1.0 < {1} && {1} < {0}_last ? (whole){1} : {0}_last)",
    "entry": "{0}[{detail}]",
    "gather": "{0}[{1} > 0.0 ? ({1} < {detail} ? (whole){1} : {detail}) : 0]",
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

LOCAL inline word bits(double x) { word w; memcpy(&w, &x, sizeof w); return w; }
LOCAL inline double from_bits(word w) { double x; memcpy(&x, &w, sizeof x); return x; }
"""

_SCAN = """\
ENTRY void advance(whole first, whole last, whole bodies, whole first_step, whole last_step,
  whole first_stop, whole last_stop, const double *numbers, const whole *layout,
  const whole *stops, const double *arguments, double *states, double *recorded) {{
 for (whole body = first + THREAD; body < last; body += THREADS) {{
{load}
  whole step = first_step;
  for (whole stop = first_stop; ; ++stop) {{
   for (const whole end = stop < last_stop ? stops[3 * stop] : last_step; step < end; ++step) {{
{step}
   }}
   if (stop == last_stop) break;
{record}
  }}
{store}
 }}
}}
"""


class _C(Statements):
    IF, ELSE, FOREVER, LEAVE_UNLESS = "if ({}) {{", "} else {", "for (;;) {", "if (!{}) break;"
    ASSIGN, END = "{} = {};", ("}",)

    def literal(self, node: Node) -> str:
        number = node.number
        if node.kind != REAL:
            return f"{number:#x}ULL" if node.kind == WORD else str(int(number))
        if not math.isfinite(number):
            return f"from_bits({bits(number):#x}ULL)"
        return f"({number!r})" if math.copysign(1.0, number) < 0 else repr(number)

    def declare(self, name: str, like: Node) -> Sequence[str]:
        return [f"{_TYPES[like.kind]} {name};"]

    def define(self, name: str, node: Node, operands: Sequence[str]) -> str:
        if node.operation == "array":
            return f"const double {name}[] = {{{', '.join(operands)}}};"
        expression = _EXPRESSIONS[node.operation].format(*operands, detail=node.detail)
        if node.operation == "gather" and operands[0].startswith("constants"):
            expression = f"from_bits({expression})"  # C has no literal for infinity or NaN.
        return f"const {_TYPES[node.kind]} {name} = {expression};"


def scan(plans: Plans) -> str:
    """The function `advance`, which takes the bodies from `first` up to `last` through a stretch.

    - `numbers` holds the parameters, and `recorded` the outputs, each as (bodies, rows, width).
    - `layout` has three numbers for each parameter and then for each output: its start, its stride
      from body to body, and its last row.
    - `stops` has three for each stop: the steps before it, its recording, and its row there.
    - `states` has a column for each body, so that neighbouring threads read neighbouring words.
    """
    program, arrays = plans.step.program, dict[bytes, str]()
    names = [f"x{position}" for position in range(len(program.inputs) - 1)]
    state = {names[at]: f"states[{row} * bodies + body]" for row, at in enumerate(program.carried)}
    places = (f"layout[{at}] + body * layout[{at + 1}]" for at in itertools.count(0, 3))

    used, load = plans.used(), list[str]()
    for at, (name, (label, kind)) in enumerate(zip(names, program.inputs, strict=False)):
        if name in state:
            load.append(f"double {name} = {state[name]}; /* {label} */")
        elif (place := next(places)) and at in used and kind == ARRAY:
            load.append(f"const double *const {name} = numbers + {place}; /* {label} */")
            load.append(f"const whole {name}_last = layout[{3 * at + 2}];")
        elif at in used:
            load.append(f"const double {name} = numbers[{place}]; /* {label} */")

    writer = _C(plans.step, [*names, "(double)step"], arrays)
    load += writer.lines(plans.step.once)
    step = [*writer.lines(plans.step.each_call)]
    step += (f"const double {x}_next = {y};" for x, y in zip(state, writer.outputs, strict=True))
    step += writer.assigned(state, (f"{name}_next" for name in state))

    record: list[str] = []
    for which, (plan, widths) in enumerate(plans.observers):
        writer = _C(plan, [*names, "arguments[stop]"], arrays, f"seen{which}_")
        load += writer.lines(plan.once)
        lines = [*writer.lines(plan.each_call)]
        seen = zip(writer.outputs, plan.program.output_names, strict=True)
        for output, width in enumerate(widths):
            row = f"recorded + {next(places)} + {width} * stops[3 * stop + 2]"
            lines.append(f"double *const row{output} = {row};")
            for column, (name, label) in enumerate(itertools.islice(seen, width)):
                lines.append(f"row{output}[{column}] = {name}; /* {label} */")
        record += [f"if (stops[3 * stop + 1] == {which}) {{", *indented(lines), "}"]

    store = writer.assigned(state.values(), state)
    parts = {"load": (load, 2), "step": (step, 4), "record": (record, 3), "store": (store, 2)}
    function = _SCAN.format(**{key: "\n".join(indented(*part)) for key, part in parts.items()})
    return "\n".join([_HEAD, *itertools.starmap(_constants, arrays.items()), function])


def _constants(data: bytes, name: str) -> str:
    words = ",\n".join(f"{word:#x}ULL" for word in np.frombuffer(data, "<u8").tolist())
    return f"LOCAL const word {name}[] = {{\n{words}\n}};"
