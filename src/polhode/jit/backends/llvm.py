"""LLVM: a program as vector instructions, one body in each lane, inside a map or a scan."""

import itertools
import struct
from array import array as Words
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache, cached_property
from typing import Any

from polhode.jit import machine
from polhode.jit.backends import llvm_call
from polhode.jit.backends.base import OnThreads, Plans, Stretch, address
from polhode.jit.backends.llvm_function import LANES, SCALARS, Function
from polhode.jit.backends.order import interleaved
from polhode.jit.elementwise import Array, start_of
from polhode.jit.nodes import ARRAY, REAL, SINGLE, Node, is_narrow
from polhode.jit.plan import Place, Plan
from polhode.jit.primitives import NATIVE
from polhode.jit.program import Program

# One side of an `if` with more operations than this is jumped over when no lane takes it.
_WORTH_A_JUMP = 8
_WORTH_A_LOOP = 16
# A processor finds the order of a short program by itself, and a filter's waits for memory.
_WORTH_AN_ORDER, _TOO_LONG_TO_ORDER = 300, 8000
# Two blocks at once fill each other's waits, until their code outgrows the processor's cache of it.
_SHORT_STEP = 700
_WIDE_ROW = 32  # Numbers. So wide a row waits on memory, and is recorded in larger pieces.


class Evaluation:
    """Writes the operations of a plan into a function.

    What depends only on the plan's fixed inputs, given by position, is written at once. So make
    this before a loop, and call it inside.
    """

    def __init__(
        self,
        function: Function,
        plan: Plan,
        fixed: Mapping[int, Any],
        read: Callable[[int, str], str] | None = None,
    ) -> None:
        """`read(position, offset)` loads the fixed input at an offset that is known only later."""
        self.function, self.plan, self.nodes = function, plan, plan.nodes
        self._fixed, self._read = fixed, read
        self._reorders = function.lanes > 1 and _WORTH_AN_ORDER < plan.size() < _TOO_LONG_TO_ORDER
        self.names: dict[int, Any] = {}  # An array has several.
        self._name_given(fixed)
        self._active = "splat (i1 true)"  # The lanes that the present place is meant for.
        # For a rare fork's result, a place and what the result is in the lanes that are not there.
        self._elsewhere: dict[int, tuple[Place, str]] = {}
        self._write(plan.once, ())

    def __call__(self, inputs: Sequence[Any]) -> list[str]:
        """Write the rest, and name the outputs."""
        self._name_given(dict(enumerate(inputs)))
        self._write(self.plan.each_call, ())
        return [self.names[index] for index in self.plan.outputs]

    def _name_given(self, inputs: Mapping[int, Any]) -> None:
        for index in self.plan.given:
            node = self.nodes[index]
            if node.operation == "constant":
                self.names[index] = _constant(node)
            elif node.operation == "constants":
                self.names[index] = self.function.constants(node.detail)
            elif node.detail in inputs:
                self.names[index] = inputs[node.detail]

    def write(self, place: Place) -> None:
        self._write(self.plan.work.get(place, ()), place)

    def _write(self, indices: Sequence[int], place: Place) -> None:
        instructions, nodes = _instructions(self.function.lanes), self.nodes
        let, name = self.function.let, self.names.__getitem__
        rows = _rows_among(nodes, indices) if self.function.lanes > 1 else {}
        for index in interleaved(nodes, indices) if self._reorders else indices:
            if index in rows:
                self._write_row(rows[index])
            elif templates := instructions.get((node := nodes[index]).operation):
                template = templates[is_narrow(node, nodes)]
                self.names[index] = let(template.format(*map(name, node.operands)))
            elif node.operation == "fork":
                self._write_fork(index, place)
            elif node.operation == "loop":
                self._write_loop(index, place)
            else:
                self.names[index] = self._on_array(node)

    def _write_row(self, waiting: list[int]) -> None:
        """All at once, when the first of them is due."""
        if waiting:
            first = self.nodes[waiting[0]]
            arrays = [self.nodes[self.nodes[each].operands[0]].detail for each in waiting]
            found = self.function.gather_rows(arrays, self.names[first.operands[1]], first.detail)
            self.names.update(zip(waiting, found, strict=True))
            waiting.clear()

    def _on_array(self, node: Node) -> Any:
        function, operands = self.function, [self.names[each] for each in node.operands]
        if node.operation == "row":
            stride, width, in_step = node.detail
            if in_step:
                row = function.shared_row(operands[0], stride, operands[1])
                entries = (function.offset(row, column) for column in range(width))
                return [function.splat(function.let(f"load double, ptr {at}")) for at in entries]
            return function.load(function.table_rows(operands[0], stride, operands[1]), width)
        if node.operation == "entry":
            return operands[0][node.detail]
        if node.operation == "array":
            return self._array(node)
        if node.operation == "call":
            return llvm_call.call(function, node.detail, operands, self._active)
        return function.gather(operands[0], operands[1], node.detail)

    def _array(self, node: Node) -> Any:
        """A run of parameters is copied by a loop, as a thousand take seconds to compile."""
        function, array = self.function, self.function.array(len(node.operands))

        def shift(at: int) -> Any:
            entry = self.nodes[node.operands[at]]
            is_fixed = entry.operation == "input" and entry.detail in self._fixed
            return entry.detail - at if is_fixed else None

        for by, (*run,) in itertools.groupby(range(len(node.operands)), shift):
            if self._read and by is not None and len(run) > _WORTH_A_LOOP:
                with function.count("0", str(len(run))) as offset:
                    at = function.let(f"add i64 {offset}, {run[0]}")
                    function.put(array, at, self._read(run[0] + by, offset))
            else:
                for each in run:
                    function.put(array, str(each), self.names[node.operands[each]])
        return array

    def _write_fork(self, fork: int, place: Place) -> None:
        function, condition = self.function, self.names[self.nodes[fork].operands[0]]
        opposite = function.let(f"xor {function.condition} {condition}, splat (i1 true)")
        sides = [((*place, (fork, True)), condition), ((*place, (fork, False)), opposite)]
        (shorter, its_lanes), (longer, lanes) = sorted(sides, key=lambda s: self.plan.size(s[0]))
        others = self._write_side(shorter, its_lanes, None)
        names = self._write_side(longer, lanes, others)
        self.names.update(zip(self.plan.results[fork], names, strict=True))
        if self.plan.is_rare(*longer[-1]):
            pairs = zip(self.plan.results[fork], others, strict=True)
            self._elsewhere |= {result: (longer, other) for result, other in pairs}

    def _write_side(self, place: Place, taken: str, others: list[str] | None) -> list[str]:
        """Name the results of a side in the lanes that take it, and `others` in the rest."""
        function, side = self.function, self.plan.side(*place[-1])
        kinds, active = [self._type(index) for index in side], self._among_active(taken)
        is_rare = self.plan.is_rare(*place[-1])
        taken = active if is_rare else taken

        def chosen(kind: str, index: int, other: str) -> str:
            inner, elsewhere = self._elsewhere.get(index, ((), ""))
            if elsewhere == other and inner[: len(place)] == place:  # An inner `if` has chosen.
                return str(self.names[index])
            return function.choose(taken, kind, self.names[index], other)

        def written() -> list[str]:
            self._write_for(place, active)
            if others is None:
                return [self.names[index] for index in side]
            return list(map(chosen, kinds, side, others))

        if self.plan.size(place) <= _WORTH_A_JUMP:
            return written()
        kept = list(map(function.variable, kinds, others or ["zeroinitializer"] * len(side)))
        with function.when(function.any(active), is_rare):
            for variable, name in zip(kept, written(), strict=True):
                variable.set(name)
        return [variable.get() for variable in kept]

    def _write_for(self, place: Place, lanes: str) -> None:
        outer, self._active = self._active, lanes
        self.write(place)
        self._active = outer

    def _among_active(self, lanes: str) -> str:
        return self.function.let(f"and {self.function.condition} {self._active}, {lanes}")

    def _write_loop(self, loop: int, place: Place) -> None:
        """Lanes on another side of an `if` hold anything at all, and must not keep it going."""
        function, names = self.function, self.names
        carried, first, following = self.plan.loop(loop)
        state = [function.variable(self._type(index), names[index]) for index in first]
        with function.repeat() as leave_if:
            names.update(zip(carried, (variable.get() for variable in state), strict=True))
            self.write((*place, (loop, True)))
            going = self._among_active(names[self.nodes[loop].operands[0]])
            leave_if(function.let(f"xor i1 {function.any(going)}, true"))
            self._write_for((*place, (loop, True), (loop, False)), going)
            for variable, old, new in zip(state, carried, following, strict=True):
                variable.set(function.choose(going, self._type(old), names[new], names[old]))
        for result in self.plan.results[loop]:
            names[result] = state[self.nodes[result].detail].get()

    def _type(self, index: int) -> str:
        return self.function.types[self.nodes[index].kind]


def _rows_among(nodes: Sequence[Node], indices: Sequence[int]) -> dict[int, list[int]]:
    """For each look-up in constants that shares its index with others, all of those."""
    alike: dict[tuple[int, int], list[int]] = {}
    for index in indices:
        if (node := nodes[index]).operation == "gather" and nodes[
            node.operands[0]
        ].operation == "constants":
            alike.setdefault((node.operands[1], node.detail), []).append(index)
    return {index: row for row in alike.values() if len(row) > 1 for index in row}


@cache
def _instructions(lanes: int) -> dict[str, list[str]]:
    """Of each operation in 64 bits and in 32, with only the operands left to fill in."""
    wide = Function(lanes).types
    narrow = wide | {"real": wide["single"], "word": wide["short"], "double": wide["real"]}
    templates = {name: row.llvm for name, row in NATIVE.items()} | {
        "to_single": "fptrunc {double} {0} to {single}",
        "to_double": "fpext {single} {0} to {double}",
        "fused": "call {single} @llvm.fma({single} {0}, {single} {1}, {single} {2})",
    }
    return {
        name: [each.format("{0}", "{1}", "{2}", **types) for types in (narrow | wide, narrow)]
        for name, each in templates.items()
    }


def _constant(node: Node) -> str:
    if node.kind in (REAL, SINGLE):
        return f"splat ({SCALARS[node.kind]} 0x{struct.pack('>d', node.number).hex()})"
    return f"splat ({SCALARS[node.kind]} {str(node.number).lower()})"


def elementwise(
    program: Program, sizes: Sequence[int], strides: Sequence[int | None], chained: bool, claim: int
) -> str:
    """A map over rows of arrays. Any threads may call it, and it returns once all is done.

    The words are three counters (rows taken, rows done, and faults), and then the address and the
    stride of each input and of the result. A stride that is given here is compiled in. The
    program's last output is zero, or NaN for a fault. A thread claims `claim` rows at a time.
    """
    function, places = Function(LANES if chained else machine.register_lanes()), []
    taken, done, faults = (function.word_address() for _ in range(3))
    for known in strides:
        start, stride = function.word("ptr"), function.word()
        places.append((start, stride if known is None else known))

    def read(index: int, first: str) -> list[str]:
        return function.load(function.rows_from(*places[index], first), sizes[index])

    shared = {i: read(i, "0") for i in range(len(sizes)) if strides[i] == 0}
    starts = [0, *itertools.accumulate(sizes)]
    fixed = {at: name for i in shared for at, name in enumerate(shared[i], starts[i])}
    evaluate = Evaluation(function, Plan(program, fixed), fixed)
    with function.claims(taken, done, claim) as span:
        zeros = function.variable(function.number, "zeroinitializer")
        with function.whole_blocks(*span) as first:
            inputs = [n for i in range(len(sizes)) for n in shared.get(i) or read(i, first)]
            *results, zero_or_nan = evaluate(inputs)
            function.store(function.rows_from(*places[-1], first), results)
            zeros.set(function.let(f"fadd {function.number} {zeros.get()}, {zero_or_nan}"))
        faulty = function.let(f"fcmp uno {function.number} {zeros.get()}, zeroinitializer")
        with function.when(function.any(faulty)):
            function.let(f"atomicrmw or ptr {faults}, i64 1 monotonic")
    return function.text()


def scan(plans: Plans, scratch: int, lanes: int, may_pair: bool) -> str:
    """`Plain`'s loop, with a block of bodies in place of one.

    The last `scratch` numbers of the state are in a table of their own.
    """
    busiest = [plans.step] if plans.changes_state else [plan for plan, _ in plans.observers]
    is_paired = may_pair and all(
        plan.usual_size() < _SHORT_STEP and plan.size() < _TOO_LONG_TO_ORDER for plan in busiest
    )
    function, program = Function(lanes * (1 + is_paired)), plans.step.program
    let, word = function.let, function.word
    first_step, last_step, first_stop, last_stop = (word() for _ in range(4))
    scratch_start, after_step, row_of, argument_of = (word("ptr") for _ in range(4))
    states = word("ptr"), word()
    kept = len(program.carried) - scratch
    kinds = [program.inputs[position][1] for position in program.positions("parameters")]
    sources = [(function.words_read, word("ptr"), word(), k == ARRAY and word()) for k in kinds]
    targets = [
        (word(), word(), [(word("ptr"), word(), word()) for _ in widths])
        for _, widths in plans.observers
    ]

    flushes = plans.precision == "float32" and machine.is_x86()
    with function.flushing() if flushes else nullcontext(), function.blocks() as bodies:
        parameters: list[Any] = [None] * len(sources)
        for at in sorted(plans.used().intersection(range(len(sources)))):
            _, start, stride, last_row = sources[at]
            rows = function.rows(start, stride, bodies)
            parameters[at] = (rows, last_row) if last_row else function.load(rows, 1)[0]
        state_rows = function.rows(*states, bodies)
        scratch_rows = function.rows(scratch_start, scratch, bodies)
        loaded = function.load(state_rows, kept) + function.load(scratch_rows, scratch)
        held = [program.inputs[position][1] for position in program.carried]
        state = [
            function.variable(function.types[kind], function.converted(number, REAL, kind))
            for kind, number in zip(held, loaded, strict=True)
        ]

        def read(position: int, offset: str) -> str:
            (at,) = function.rows(function.offset("%words", sources[position][0]), 2, [offset])
            start, stride = (
                let(f"load ptr, ptr {at}"),
                let(f"load i64, ptr {function.offset(at, 1)}"),
            )
            return function.load(function.rows(start, stride, bodies), 1)[0]

        def prepared(plan: Plan) -> Callable[[str], list[str]]:
            evaluate = Evaluation(function, plan, dict(enumerate(parameters)), read)
            return lambda scalar: evaluate(
                [*parameters, *(each.get() for each in state), function.splat(scalar)]
            )

        observers = [(prepared(plan), widths) for plan, widths in plans.observers]

        def record(stop: str) -> None:
            argument = let(f"load double, ptr {function.offset(argument_of, stop)}")
            among_all = let(f"load i64, ptr {function.offset(row_of, stop)}")
            for (observe, widths), (first_row, count, outputs) in zip(
                observers, targets, strict=True
            ):
                row = let(f"sub i64 {among_all}, {first_row}")
                with function.when(let(f"icmp ult i64 {row}, {count}")):
                    seen = iter(observe(argument))
                    for (start, by_body, by_row), width in zip(outputs, widths, strict=True):
                        rows = function.rows(
                            function.rows(start, by_row, [row])[0], by_body, bodies
                        )
                        size = 4 if width >= _WIDE_ROW else 2
                        function.store(rows, list(itertools.islice(seen, width)), size)

        begin, take_step = function.variable("i64", first_step), prepared(plans.step)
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
        if plans.changes_state:
            ends = [function.converted(x.get(), k, REAL) for x, k in zip(state, held, strict=True)]
            function.store(state_rows, ends[:kept])
            function.store(scratch_rows, ends[kept:])
    return function.text(compact=True)


class Lanes(OnThreads):
    SLICE = 1 << 19

    @property
    def text(self) -> str:
        lanes, bodies = machine.register_lanes(), len(self.states)
        if self.precision == "float32" or bodies == 1:  # Its running sums are pairs already.
            return self.written(scan, self.scratch_width, 2 * lanes if bodies > 1 else 1, False)
        return self.written(scan, self.scratch_width, lanes, bodies > 4 * lanes)

    def runner(self) -> Callable[[int, int, Stretch, Array], None]:
        loop, fixed, _ = self._loop

        def run(first: int, last: int, stretch: Stretch, scratch: Array) -> None:
            words = fixed[:]
            words[: len(stretch)] = Words("q", stretch)
            if self.scratch:  # Where its row for body 0 would be.
                words[len(stretch)] = scratch.ctypes.data - first * scratch.strides[0]
            loop(words.buffer_info()[0], first, last)

        return run

    def briefly(self, first_step: int, last_step: int) -> None:
        loop, words, arguments = self._loop
        words[0], words[1] = first_step, last_step
        loop(*arguments)

    @cached_property
    def _loop(self) -> tuple[Any, "Words[int]", tuple[int, int, int]]:
        """The machine code, its words in the order in which `scan` reads them, and a whole call."""
        stops, words = self.stops, Words("q", [0] * (len(Stretch._fields) + 1))
        words.extend(map(start_of, (stops.after_step, stops.row, stops.argument)))
        words.fromlist(address(self.states) + self.parameters.words)
        for first_row, recording in zip(stops.first_rows, self.recordings, strict=False):
            words.extend([first_row, len(recording.after_step)])
            words.extend([word for output in recording.outputs for word in address(output, 2)])
        return machine.load(self.text), words, (words.buffer_info()[0], 0, len(self.states))
