"""Writes a call to a C function from within the lanes: once for each lane that is active."""

from collections.abc import Iterator, Sequence

from polhode.jit.backends.llvm_function import Function
from polhode.jit.foreign import WIDTHS, Routine, Span

_WORTH_A_LOOP = 16
# By a span's letter: its type, and the conversions from a double and to one.
_TYPES = {
    "f": ("float", "fptrunc", "fpext"),
    "d": ("double", "bitcast", "bitcast"),
    "I": ("i32", "fptoui", "uitofp"),
}


def call(function: Function, routine: Routine, operands: Sequence[str], active: str) -> list[str]:
    """The results. In the other lanes they mean nothing."""
    address, *numbers = operands
    given, taken = function.array(max(1, len(numbers))), function.array(routine.results)
    for at, number in enumerate(numbers):
        function.put(given, str(at), number)
    for at in range(routine.results):
        function.put(taken, str(at), "zeroinitializer")
    structs = [function.array(size // (8 * function.lanes) + 1)[0] for size in routine.sizes]
    let = function.let

    def cells(
        spans: Sequence[Span], array: tuple[str, int], first: int, lane: str
    ) -> Iterator[tuple[str, str, str]]:
        """Each number's letter, its place in its struct, and its place in the lanes' array."""

        def cell(span: Span, at: str) -> tuple[str, str, str]:
            byte = let(f"add i64 {span.offset}, {let(f'mul i64 {at}, {WIDTHS[span.letter]}')}")
            row = function.rows(*array, [let(f"add i64 {first}, {at}")])[0]
            field = let(f"getelementptr i8, ptr {structs[span.struct]}, i64 {byte}")
            return span.letter, field, function.offset(row, lane)

        for span in spans:
            if span.length < _WORTH_A_LOOP:
                yield from (cell(span, str(at)) for at in range(span.length))
            else:
                with function.count("0", str(span.length)) as at:
                    yield cell(span, at)
            first += span.length

    with (
        function.count("0", str(function.lanes)) as lane,
        function.when(let(f"extractelement {function.condition} {active}, i64 {lane}")),
    ):
        for start, size in zip(structs, routine.sizes, strict=True):
            function.do(f"call void @llvm.memset.inline(ptr {start}, i8 0, i64 {size}, i1 false)")
        for letter, field, cell in cells(routine.given, given, 0, lane):
            kind, narrow, _ = _TYPES[letter]
            number = let(f"{narrow} double {let(f'load double, ptr {cell}')} to {kind}")
            function.do(f"store {kind} {number}, ptr {field}")
        whole = let(f"extractelement {function.number} {address}, i64 {lane}")
        target = let(f"inttoptr i64 {let(f'fptoui double {whole} to i64')} to ptr")
        status = let(f"call i32 {target}({', '.join(f'ptr {each}' for each in structs)})")
        status = let(f"sitofp i32 {status} to double")
        function.do(f"store double {status}, ptr {function.offset(taken[0], lane)}")
        for letter, field, cell in cells(routine.taken, taken, 1, lane):
            kind, _, widen = _TYPES[letter]
            number = let(f"{widen} {kind} {let(f'load {kind}, ptr {field}')} to double")
            function.do(f"store double {number}, ptr {cell}")
    return [function.got(taken, str(at)) for at in range(routine.results)]
