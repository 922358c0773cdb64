"""Parses a table of text, a block of lines at a time.

PyArrow parses a block if it can. One that it refuses is read here line by line, which copes with
what people do to files and knows the line of any fault.
"""

import codecs
import decimal
import io
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyarrow import csv

from polhode.formats.dialect import (
    GROUPED,
    MISSING,
    NUMBER,
    SPACE,
    Dialect,
    is_filler,
    sniff,
    split,
)
from polhode.formats.headers import meaning
from polhode.formats.log_file import check_memory
from polhode.formats.stored import CUT_OFF, File, cut_off_at, tells_of_cut
from polhode.formats.truncation import is_cut
from polhode.jit import threads

MAX_LINE = 1 << 20

_BLOCK = 1 << 19
_GATHERED = 16
_EXACT = pa.decimal128(38, 18)  # For stamps, which have more digits than a float.
_DIGITS = decimal.Context(prec=38, traps=[])
_NULLS = sorted({spelled for word in MISSING for spelled in (word, word.upper())} | {"NaN"})
_INFINITE = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE)


@dataclass
class Parsed:
    dialect: Dialect
    table: pa.Table = None
    faults: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def blocks(file: File, longest: int = MAX_LINE) -> Iterator[bytes]:
    """The text in UTF-8 with newlines, in blocks of whole lines, less any zero bytes at its end."""
    is_plain, rest = file.encoding == "utf_8", b""
    decoder = codecs.getincrementaldecoder(file.encoding)("replace")
    with file.path.open("rb") as stream:
        if is_plain and file.start.startswith(codecs.BOM_UTF8):
            stream.seek(len(codecs.BOM_UTF8))
        end_of_text = file.length + (0 if is_plain else -file.length % 4)
        while data := stream.read(max(0, min(_BLOCK, end_of_text - stream.tell()))):
            block = rest + (data if is_plain else decoder.decode(data).encode())
            if b"\r" in block:  # A last \r waits, since \n may follow it.
                block = (block[:-1].replace(b"\r\n", b"\n") + block[-1:]).replace(b"\r\n", b"\n")
                block = block[:-1].replace(b"\r", b"\n") + block[-1:]
            end = block.rfind(b"\n") + 1
            if len(rest := block[end:]) > longest:
                raise file.refuse(
                    f"a line is over {longest >> 20} MB long, the limit. Is it a log?"
                )
            if end:
                yield block[:end]
    if rest := rest.rstrip(b"\0"):
        yield rest.replace(b"\r", b"\n")


def lines_of(file: File, longest: int = MAX_LINE) -> Iterator[tuple[int, str]]:
    """Each with its number, and with its newline unless it is an unfinished last one."""
    texts = (block.decode(errors="replace") for block in blocks(file, longest))
    return enumerate((line for text in texts for line in io.StringIO(text, "\n")), 1)


def parse(
    file: File, as_text: bool = False, headers: Sequence[Sequence[str]] = (), is_whole: bool = False
) -> Parsed:
    """Unless it `is_whole`, a last line with no end may have been cut off, as a log's often is."""
    remaining = blocks(file)
    if is_whole:
        remaining = (block.removesuffix(b"\n") + b"\n" for block in remaining)
    head = next(remaining, b"")
    while len(head) < _BLOCK // 2 and (more := next(remaining, b"")):
        head += more
    lines = head.decode(errors="replace").split("\n", 10_000)[:10_000]
    dialect = sniff(file, lines, headers)
    reader = _Reader(file, dialect, as_text)
    sampled = "\n".join(lines[dialect.first_row :])
    check_memory(
        file.name,
        file.length / len(sampled) * (len(lines) - dialect.first_row) * len(dialect.names),
    )

    whole, newline, unfinished = head.split(b"\n", dialect.first_row)[-1].rpartition(b"\n")
    rows = itertools.chain(filter(None, [whole + newline, unfinished]), remaining)
    tables, gathered = reader.tables(rows), []
    # Many small arrays among the parser's scratch space would keep all of that in memory.
    while some := list(itertools.islice(tables, _GATHERED)):
        gathered.append(pa.concat_tables(some).combine_chunks(pa.system_memory_pool()))
    if reader.headers:
        reader.parsed.notes.append(f"repeats of the header skipped: {reader.headers}")
    if file.is_padded and not tells_of_cut(reader.parsed.notes):
        reader.parsed.notes.append(f"{CUT_OFF}, and is zero bytes")
    reader.parsed.table = pa.concat_tables(gathered)
    return reader.parsed


class _Reader:
    def __init__(self, file: File, dialect: Dialect, as_text: bool) -> None:
        self._as_text = as_text
        self.file, self.dialect, self.parsed, self.headers = file, dialect, Parsed(dialect), 0
        meanings = {name: found for name in dialect.names if (found := meaning(name))}
        clocks = (name for name, each in meanings.items() if each.group == "t" and each.usual)
        stamps, self._previous = {dialect.names[0], *clocks}, b""
        pairs = zip(dialect.names, dialect.sample, strict=True)
        self.schema = pa.schema(
            [(name, self._type(column, name in stamps)) for name, column in pairs]
        )
        self._options = {
            "read_options": csv.ReadOptions(
                column_names=dialect.names, use_threads=False, block_size=8 * MAX_LINE
            ),
            "parse_options": csv.ParseOptions(delimiter=dialect.delimiter),
            "convert_options": csv.ConvertOptions(
                column_types=self.schema, null_values=_NULLS, decimal_point=dialect.decimal or "."
            ),
            "memory_pool": pa.system_memory_pool(),
        }

    def _type(self, sample: Any, is_stamp: bool) -> pa.DataType:
        filled = [entry for entry in sample if entry.lower() not in MISSING]
        numbers = [text for entry in filled if (text := self._plain(entry))]
        if self._as_text or 2 * len(numbers) < len(filled):
            return pa.string()
        size = abs(float(numbers[0])) if numbers else 0.0
        return _EXACT if (1e6 if is_stamp else 1e8) <= size < 1e19 else pa.float64()

    def _plain(self, entry: str) -> str | None:
        """A number as Python writes it, or None if the entry is no number of this file's."""
        if _INFINITE.fullmatch(entry):
            return entry
        if len(entry) > 99 or not NUMBER.fullmatch(entry):
            return None
        last = re.sub(r"[^.,]", "", entry)[-1:]
        stray = last != (self.dialect.decimal or last) and GROUPED.fullmatch(entry)
        if last and (entry.count(last) > 1 or stray):
            return None
        plain = entry.replace("." if last == "," else ",", "").replace(",", ".")
        return re.sub(r"[\s']", "", plain).replace("−", "-").lower().replace("d", "e")

    def tables(self, blocks: Iterator[bytes]) -> Iterator[pa.Table]:
        """One for each block, with a few more blocks under way on other threads."""
        workers, line = min(threads.available(), 8), self.dialect.first_row + 1
        with ThreadPoolExecutor(workers) as pool:
            started = ((block, pool.submit(self.quickly, block)) for block in blocks)
            waiting = deque(itertools.islice(started, 2 * workers))
            while waiting:
                block, attempt = waiting.popleft()
                waiting.extend(itertools.islice(started, 1))
                table, count = attempt.result()
                yield self.carefully(block, line) if table is None else table
                line, self._previous = line + count, block

    def quickly(self, block: bytes) -> tuple[pa.Table | None, int]:
        """The block's table, or None if it needs care, and its number of lines."""
        count = block.count(b"\n")
        if not block.endswith(b"\n"):
            return None, count
        table = self._arrow(block)
        if table is None and self.dialect.delimiter == SPACE and b'"' not in block:
            table = self._arrow(
                b"\n".join([b" ".join(line.split()) for line in block.split(b"\n")])
            )
        return table, count

    def _arrow(self, block: bytes) -> pa.Table | None:
        try:
            table = csv.read_csv(pa.py_buffer(block), **self._options)
        except pa.ArrowException:
            return None
        # A line of separators alone, or a comment that happens to fit, is not a row.
        first = table.column(0)
        doubtful = b"#" in block or b"%" in block if first.type == pa.string() else first.null_count
        return None if doubtful else table

    def carefully(self, block: bytes, first_line: int) -> pa.Table:
        names, rows = list(self.dialect.names), []
        lines = block.decode(errors="replace").split("\n")
        for number, line in enumerate(lines, first_line):
            if is_filler(line):
                continue
            fields = split(line, self.dialect.delimiter)
            while len(fields) > len(names) and not fields[-1]:
                fields.pop()
            if len(fields) == len(names) - 1 and not any(self.dialect.sample[-1]):
                fields.append("")
            unfinished = number == first_line + len(lines) - 1
            if unfinished and (
                self.file.cut_off or self.file.is_padded or self._is_cut(fields, line)
            ):
                self.parsed.notes.append(cut_off_at(f"line {number}"))
            elif fields == [name.strip() for name in names]:
                self.headers += 1
            elif len(fields) != len(names):
                raise self.file.refuse(
                    f"there are {len(fields)} fields, where other rows have {len(names)}:\n"
                    f"    {line[:120]}\nMend the line, or start it with # to leave it out.",
                    number,
                )
            else:
                rows.append(
                    [self._entry(*pair, number) for pair in zip(fields, self.schema, strict=True)]
                )
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        return pa.table(list(map(list, columns)), schema=self.schema)

    def _is_cut(self, fields: list[str], line: str) -> bool:
        if len(fields) != len(self.schema):
            return len(fields) < len(self.schema)
        lines = self._previous.decode(errors="replace").rsplit("\n", 51)[-51:]
        rows = [split(line, self.dialect.delimiter) for line in lines if not is_filler(line)]
        last = max(i for i, column in enumerate(self.dialect.sample) if any(column))
        if last < len(split(line, self.dialect.delimiter)) - 1 or line.endswith('"'):
            return False
        rows = [row for row in rows if len(row) > last]
        short = (
            is_cut(fields[at], [row[at] for row in rows])
            for at in range(last, max(-1, last - 4), -1)
        )
        return next(short) and not any(short)  # If others are short too, it was just written so.

    def _entry(self, entry: str, column: pa.Field, line: int) -> Any:
        if column.type == pa.string():
            return entry
        if entry.lower() in MISSING:
            return None
        if plain := self._plain(entry):
            if column.type != _EXACT:
                return float(plain)
            if abs(float(plain)) < 1e19:
                return _DIGITS.quantize(_DIGITS.create_decimal(plain), decimal.Decimal("1e-18"))
        mark = "comma" if self.dialect.decimal == "," else "point"
        self.parsed.faults.setdefault(
            column.name,
            f"line {line}: '{entry[:40]}' in the column '{column.name}' is not a number like the "
            f"others, which have a decimal {mark}. Correct it, or leave it empty",
        )
        return None
