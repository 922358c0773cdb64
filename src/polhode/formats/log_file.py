"""Opens a log, whether it is compressed or not, within the limits of size."""

import gzip
import os
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from polhode import memory
from polhode.errors import InputError
from polhode.formats.stored import File

MAX_BYTES = 8 << 30
MAX_COLUMNS = 4096

# Real logs shrink by 2 to 20 times. What expands by far more is refused without unpacking it all.
MAX_EXPANSION = 200
_ALWAYS_UNPACKED = 128 << 20

_START = 1 << 16


def check_size(name: str, size: float, packed: float | None = None) -> None:
    """Refuse data of `size` bytes past the limits. `packed` is its size in the file."""
    if size > MAX_BYTES:
        raise InputError(f"{name} holds over {MAX_BYTES >> 30} GiB, the limit. Split it.")
    if packed is not None and size > max(_ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise InputError(
            f"{name} expands to over {MAX_EXPANSION} times its size, the limit when compressed. "
            "If it is a real log, store it uncompressed."
        )


def check_memory(name: str, numbers: float) -> None:
    memory.require(3 * 8 * numbers, f"{name}: its {numbers:,.0f} numbers", "Split the file.")


@contextmanager
def opened(path: str | os.PathLike[str], name: str = "", **said: Any) -> Iterator[File]:
    """`name` is for messages, where the path is not one that the user knows."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A log is read from a path, not from {type(path).__name__}.")
    name, content, start, length, cut_off = name or os.fspath(path), Path(path), b"", 0, False
    with ExitStack() as resources:
        try:
            source = None if content.is_dir() else resources.enter_context(content.open("rb"))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{name}: cannot be opened ({cause}). Check the path.") from None
        if source:
            status = os.fstat(source.fileno())
            check_size(name, status.st_size)
            packed = source.peek(2)[:2] == b"\x1f\x8b"
            if packed or not stat.S_ISREG(
                status.st_mode
            ):  # Libraries need a file that they can map.
                content = Path(resources.enter_context(tempfile.TemporaryDirectory()), "content")
                stream: Any = gzip.GzipFile(fileobj=source) if packed else source
                cut_off = _copy(name, stream, content, status.st_size or None)
            with content.open("rb") as plain:
                start, length = _start(plain), _length(plain)
            if not length:
                raise InputError(f"{name} is empty. Check that it was exported whole.")
        yield File(name, content, start, length, resources, cut_off=cut_off, **said)


def _start(stream: BinaryIO) -> bytes:
    """It ends between two characters, if they are UTF-8."""
    start, end = stream.read(_START + 1), _START
    while end < len(start) and start[end] >> 6 == 2 and end > _START // 2:
        end -= 4
    return start[:end]


def _length(stream: BinaryIO) -> int:
    """Up to the last byte that is not zero."""
    end = stream.seek(0, os.SEEK_END)
    while end:
        first = stream.seek(max(0, end - _START))
        if kept := len(stream.read(end - first).rstrip(b"\0")):
            return first + kept
        end = first
    return 0


def _copy(name: str, stream: Any, target: Path, packed: int | None) -> bool:
    """Whether the stream ended early."""
    out: BinaryIO
    with target.open("wb") as out:
        try:
            while block := stream.read1(1 << 20):
                check_size(name, out.tell() + len(block), packed)
                out.write(block)
        except EOFError:
            return True
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(
                f"{name}: its gzip data is damaged ({error}). Copy it again."
            ) from None
    return False
