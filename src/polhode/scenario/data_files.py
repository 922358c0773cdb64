"""The files of numbers that a scenario names, such as a motor's, and the same given in place."""

import hashlib
import reprlib
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from polhode import units
from polhode.formats.log_file import opened
from polhode.formats.toml_tables import FOLDER, Refusal, within
from polhode.formats.toml_values import read_fixed
from polhode.recent import Recent

T = TypeVar("T")

MAX_BYTES = 128 << 20
_READ = Recent["Data[Any]"](16)


class Data(Generic[T]):
    """What all runs share. Nothing that walks through a scenario's numbers looks inside."""

    def __init__(self, content: T, digest: str = "", name: str = "") -> None:
        self.content, self.name = content, name
        self.digest = digest or hashlib.sha256(repr(content).encode()).hexdigest()

    def key_parts(self) -> list[Any]:
        return [self.digest, self.name]


def from_file(given: Any, read: Callable[..., T], *arguments: Hashable) -> Data[T]:
    """A file that has not changed since it was lately read is not parsed again."""
    if not isinstance(given, str):
        raise Refusal(f"{reprlib.repr(given)} is no file's name.\nPut one in quotes.")
    folder = FOLDER.get()
    with opened(folder.use() / given.strip()) as file:
        if file.path.is_dir():
            raise file.refuse("this is a folder. Name a file.")
        if file.length > MAX_BYTES or file.cut_off:
            cause = "is cut off" if file.cut_off else f"holds over {MAX_BYTES >> 20} MB, the limit"
            raise file.refuse(f"it {cause}. Check that it is the right file.")
        digest = file.digest
        folder.digests.append(digest)
        key = digest, file.name, read, arguments
        return _READ.get(key) or _READ.put(key, Data(read(file, *arguments), digest, given))


def pairs(given: list[Any], *dimensions: units.Dimension) -> list[tuple[float, float]]:
    def pair(entry: Any) -> Any:
        if not (isinstance(entry, list) and len(entry) == 2):
            raise Refusal(f"{reprlib.repr(entry)} is no pair.\nWrite [[0, 0.5], [1, 0.6]].")
        return tuple(map(read_fixed, entry, dimensions))

    if not given:
        raise Refusal("the list is empty.\nGive pairs of numbers, or a file's name.")
    return [within(index, pair, entry) for index, entry in enumerate(given)]
