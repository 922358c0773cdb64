"""Writes one LLVM function: its arguments, loops, and the moves between arrays and lanes."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

LANES = 8  # The most elements in a block of a map: one register of AVX-512, or two of AVX2.

SCALARS = {"real": "double", "boolean": "i1", "word": "i64", "single": "float", "short": "i32"}

_CHUNK = 2  # Adjacent columns that are moved between a row and the lanes as one vector.
_CONSTANT_CHUNK = 4  # The same for a table of constants, which no recent store can hold up.
_WIDE = 128  # So many columns are moved in a loop, as LLVM would take seconds to order their moves.


class Function:
    """The text of `void loop(ptr words, i64 first, i64 last)`, for `lanes` bodies at a time.

    `words` points to 64-bit words, which are addresses, strides and counts. The function works on
    the bodies from `first` up to `last`.
    """

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.number, self.condition = f"<{lanes} x double>", f"<{lanes} x i1>"
        self.types = {kind: f"<{lanes} x {scalar}>" for kind, scalar in SCALARS.items()}
        self._names = map("%v{}".format, itertools.count())
        self.words_read = 0
        self._constants: dict[bytes, str] = {}
        self._entry: list[str] = []
        self._body: list[str] = []

    def text(self, compact: bool = False) -> str:
        """A loop of some thousands of instructions is `compact`, or it outgrows the processor's
        cache of decoded ones, which costs a third of its speed."""
        attributes = "nounwind" + " optsize" * compact + " alignstack(64)"
        head = f"define void @loop(ptr %words, i64 %first, i64 %last) {attributes} {{"
        constants = [
            f'{name} = private constant [{len(data)} x i8] c"\\{digits}", align 8'
            for data, name in self._constants.items()
            for digits in [data.hex("\\")]
        ]
        return "\n".join([*constants, head, *self._entry, *self._body, "ret void", "}"])

    def do(self, instruction: str) -> None:
        self._body.append(instruction)

    def let(self, instruction: str) -> str:
        name = next(self._names)
        self._body.append(f"{name} = {instruction}")
        return name

    def word(self, kind: str = "i64") -> str:
        """The next of the words that the caller passes."""
        return self.let(f"load {kind}, ptr {self.word_address()}")

    def word_address(self) -> str:
        self.words_read += 1
        return self.offset("%words", self.words_read - 1)

    def offset(self, address: str, words: str | int) -> str:
        return self.let(f"getelementptr i64, ptr {address}, i64 {words}") if words else address

    def variable(self, kind: str, initial: str) -> "Variable":
        variable = Variable(self, kind, next(self._names))
        self._entry.append(f"{variable.address} = alloca {kind}")
        variable.set(initial)
        return variable

    @contextmanager
    def when(self, condition: str, rarely: bool = False) -> Iterator[None]:
        then, after = next(self._names), next(self._names)
        weights = ', !prof !{!"branch_weights", i32 1, i32 1000}' * rarely
        self.do(f"br i1 {condition}, label {then}, label {after}{weights}\n{then[1:]}:")
        yield
        self.do(f"br label {after}\n{after[1:]}:")

    @contextmanager
    def flushing(self) -> Iterator[None]:
        """Meanwhile an x86 takes subnormal numbers for zero. Each would cost some a hundred cycles,
        and in float32 any error that dies away soon makes them."""
        mode = self.variable("i32", "0")
        self.do(f"call void @llvm.x86.sse.stmxcsr(ptr {mode.address})")
        before = mode.get()
        mode.set(self.let(f"or i32 {before}, {0x8040}"))
        self.do(load := f"call void @llvm.x86.sse.ldmxcsr(ptr {mode.address})")
        yield
        mode.set(before)
        self.do(load)

    @contextmanager
    def repeat(self) -> Iterator[Callable[[str], None]]:
        """`while True`. It gives a function that leaves the loop if a condition holds."""
        top, after = next(self._names), next(self._names)

        def leave_if(condition: str) -> None:
            onward = next(self._names)
            self.do(f"br i1 {condition}, label {after}, label {onward}\n{onward[1:]}:")

        self.do(f"br label {top}\n{top[1:]}:")
        yield leave_if
        self.do(f"br label {top}\n{after[1:]}:")

    @contextmanager
    def count(self, start: str, stop: str, stride: int = 1) -> Iterator[str]:
        """`for index in range(start, stop, stride)`."""
        counter = self.variable("i64", start)
        with self.repeat() as leave_if:
            index = counter.get()
            leave_if(self.let(f"icmp sge i64 {index}, {stop}"))
            yield index
            counter.set(self.let(f"add i64 {index}, {stride}"))

    @contextmanager
    def blocks(self) -> Iterator[list[str]]:
        """Loop over the bodies a block at a time, giving the body in each lane.

        Lanes past the end repeat the last body, so a short block needs no code of its own.
        """
        final = self.let("sub i64 %last, 1")
        with self.count("%first", "%last", self.lanes) as first:
            bodies = [self.let(f"add i64 {first}, {lane}") for lane in range(self.lanes)]
            yield [self.least(body, final) for body in bodies]

    @contextmanager
    def whole_blocks(self, start: str, stop: str) -> Iterator[str]:
        """Loop over the first body of each block. The last block overlaps the one before it.

        That takes less arithmetic than `blocks`, but needs a block's worth of bodies before `stop`,
        and work that can be done twice.
        """
        final = self.let(f"sub i64 {stop}, {self.lanes}")
        with self.count(start, stop, self.lanes) as first:
            yield self.least(first, final)

    @contextmanager
    def claims(self, taken: str, done: str, size: int) -> Iterator[tuple[str, str]]:
        """Loop over spans of bodies that no other thread has claimed, then wait for all spans.

        Jobs last tenths of a millisecond, and waking a thread takes a good part of that. So none is
        promised a share, and the wait for another's last span is a spin and not a sleep.
        """
        with self.repeat() as leave_if:
            start = self.let(f"atomicrmw add ptr {taken}, i64 {size} monotonic")
            leave_if(self.let(f"icmp sge i64 {start}, %last"))
            yield start, self.least(self.let(f"add i64 {start}, {size}"), "%last")
            self.let(f"atomicrmw add ptr {done}, i64 {size} release")
        with self.repeat() as leave_if:
            finished = self.let(f"load atomic i64, ptr {done} acquire, align 8")
            leave_if(self.let(f"icmp sge i64 {finished}, %last"))

    def least(self, a: str, b: str) -> str:
        return self.let(f"call i64 @llvm.smin.i64(i64 {a}, i64 {b})")

    def choose(self, condition: str, kind: str, when_true: str, when_false: str) -> str:
        return self.let(
            f"select {self.condition} {condition}, {kind} {when_true}, {kind} {when_false}"
        )

    def any(self, condition: str) -> str:
        bits = self.let(f"bitcast {self.condition} {condition} to i{self.lanes}")
        return self.let(f"icmp ne i{self.lanes} {bits}, 0")

    def splat(self, scalar: str) -> str:
        single = self.let(f"insertelement <1 x double> poison, double {scalar}, i64 0")
        return self._shuffle(single, "poison", 1, [0] * self.lanes)

    def converted(self, number: str, source: str, target: str) -> str:
        """From a real to a single, or back. They may be the same kind."""
        if source == target:
            return number
        how = "fpext" if target == "real" else "fptrunc"
        return self.let(f"{how} {self.types[source]} {number} to {self.types[target]}")

    def rows(self, address: str, stride: str | int, bodies: Sequence[str]) -> list[str]:
        """The address of each body's row in an array."""
        return [self.offset(address, self.let(f"mul i64 {body}, {stride}")) for body in bodies]

    def rows_from(self, address: str, stride: str | int, first: str) -> list[str]:
        """`rows` of consecutive bodies."""
        start = self.offset(address, self.let(f"mul i64 {first}, {stride}"))
        return self.rows(start, stride, [str(lane) for lane in range(self.lanes)])

    def table_rows(self, table: tuple[Sequence[str], str], stride: int, index: str) -> list[str]:
        """The address of a row in each lane's table, which is its starts and its last row."""
        (starts, last), rows = table, self._whole(index)
        return [self.rows(start, stride, [self.least(next(rows), last)])[0] for start in starts]

    def shared_row(self, table: tuple[Sequence[str], str], stride: int, index: str) -> str:
        """The address of the last row that any lane asks for, in a table that they share."""
        (starts, last), kind = table, f"<{self.lanes} x i32>"
        row = self.let(f"call i32 @llvm.vector.reduce.umax({kind} {self._truncated(index)})")
        return self.rows(starts[0], stride, [self.least(self.let(f"zext i32 {row} to i64"), last)])[
            0
        ]

    def constants(self, data: bytes) -> tuple[str, int]:
        """An array for `gather` that all lanes share: its address, and the words in an entry."""
        return self._constants.setdefault(data, f"@constants{len(self._constants)}"), 1

    def array(self, length: int) -> tuple[str, int]:
        """The same for an array of vectors on the stack, which `put` fills."""
        address = next(self._names)
        self._entry.append(f"{address} = alloca [{length} x {self.number}]")
        return address, self.lanes

    def put(self, array: tuple[str, int], index: str, entry: str) -> None:
        self.do(f"store {self.number} {entry}, ptr {self.rows(*array, [index])[0]}")

    def gather(self, array: tuple[str, int], index: str, last: int) -> str:
        """One load a lane, which is no slower than the gather instructions of most processors."""
        (address, stride), found = array, "poison"
        for lane, row in enumerate(self._whole(self._clamped(index, last))):
            start = self.offset(address, lane % stride)
            number = self.let(f"load double, ptr {self.rows(start, stride, [row])[0]}")
            found = self.let(f"insertelement {self.number} {found}, double {number}, i64 {lane}")
        return found

    def gather_rows(self, arrays: Sequence[bytes], index: str, last: int) -> list[str]:
        """From each of some constant arrays. Side by side, they take a third of the shuffles."""
        side_by_side = np.stack([np.frombuffer(each, "<f8") for each in arrays], axis=1)
        address, width = self.constants(side_by_side.tobytes())[0], len(arrays)
        rows = self.rows(address, width, list(self._whole(self._clamped(index, last))))
        return self._load_narrow(rows, width, _CONSTANT_CHUNK)

    def _clamped(self, index: str, last: int) -> str:
        for test, limit in (("ogt", "zeroinitializer"), ("olt", f"splat (double {last}.0)")):
            within = self.let(f"fcmp {test} {self.number} {index}, {limit}")
            index = self.choose(within, self.number, index, limit)
        return index

    def _truncated(self, index: str) -> str:
        kind = f"<{self.lanes} x i32>"
        return self.let(f"freeze {kind} {self.let(f'fptosi {self.number} {index} to {kind}')}")

    def _whole(self, index: str) -> Iterator[str]:
        """Each lane's index as an unsigned integer."""
        kind, whole = f"<{self.lanes} x i32>", self._truncated(index)
        for lane in range(self.lanes):
            entry = self.let(f"extractelement {kind} {whole}, i64 {lane}")
            yield self.let(f"zext i32 {entry} to i64")

    def load(self, rows: Sequence[str], width: int) -> list[str]:
        """One vector for each of the first `width` columns of `rows`."""
        return self._load_wide(rows, width) if width >= _WIDE else self._load_narrow(rows, width)

    def _load_narrow(self, rows: Sequence[str], width: int, chunk: int = _CHUNK) -> list[str]:
        columns = []
        for start in range(0, width, chunk):
            size = min(chunk, width - start)
            addresses = [self.offset(row, start) for row in rows]
            pieces = [self.let(f"load <{size} x double>, ptr {at}, align 8") for at in addresses]
            columns += self._transpose(pieces, size)
        return columns

    def store(self, rows: Sequence[str], columns: Sequence[str], size: int = _CHUNK) -> None:
        if len(columns) >= _WIDE:
            self._store_wide(rows, columns)
            return
        for start in range(0, len(columns), size):
            chunk = columns[start : start + size]
            for row, piece in zip(rows, self._transpose(chunk, self.lanes), strict=True):
                address = self.offset(row, start)
                self.do(f"store <{len(chunk)} x double> {piece}, ptr {address}, align 8")

    def _load_wide(self, rows: Sequence[str], width: int) -> list[str]:
        """By way of an array on the stack."""
        array, whole = self.array(width), width - width % _CHUNK
        with self.count("0", str(whole), _CHUNK) as at:
            for more, column in enumerate(self.load(self._from(rows, at), _CHUNK)):
                self.put(array, self.let(f"add i64 {at}, {more}"), column)
        columns = [self.got(array, str(at)) for at in range(whole)]
        return columns + self.load(self._from(rows, whole), width - whole)

    def _store_wide(self, rows: Sequence[str], columns: Sequence[str]) -> None:
        array, whole = self.array(len(columns)), len(columns) - len(columns) % _CHUNK
        for index, column in enumerate(columns[:whole]):
            self.put(array, str(index), column)
        with self.count("0", str(whole), _CHUNK) as at:
            places = [self.let(f"add i64 {at}, {more}") for more in range(_CHUNK)]
            self.store(self._from(rows, at), [self.got(array, each) for each in places])
        self.store(self._from(rows, whole), columns[whole:])

    def _from(self, rows: Sequence[str], column: str | int) -> list[str]:
        return [self.offset(row, column) for row in rows]

    def got(self, array: tuple[str, int], index: str) -> str:
        return self.let(f"load {self.number}, ptr {self.rows(*array, [index])[0]}")

    def _transpose(self, vectors: Sequence[str], length: int) -> list[str]:
        joined, size = list(vectors), length
        while len(joined) > 1:
            pairs = itertools.zip_longest(joined[::2], joined[1::2], fillvalue="poison")
            joined, size = [self._shuffle(a, b, size, range(2 * size)) for a, b in pairs], 2 * size
        total = len(vectors) * length
        return [
            self._shuffle(joined[0], "poison", size, range(entry, total, length))
            for entry in range(length)
        ]

    def _shuffle(self, a: str, b: str, size: int, picks: Sequence[int]) -> str:
        kind, mask = f"<{size} x double>", ", ".join(f"i32 {pick}" for pick in picks)
        return self.let(f"shufflevector {kind} {a}, {kind} {b}, <{len(picks)} x i32> <{mask}>")


class Variable:
    """A name that can be assigned again. LLVM turns it into registers."""

    def __init__(self, function: Function, kind: str, address: str) -> None:
        self._function, self._kind, self.address = function, kind, address

    def get(self) -> str:
        return self._function.let(f"load {self._kind}, ptr {self.address}")

    def set(self, new: str) -> None:
        self._function.do(f"store {self._kind} {new}, ptr {self.address}")
