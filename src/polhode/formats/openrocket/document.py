"""The XML of an `.ork` file, which may be zipped, as elements that know their lines."""

import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from polhode.errors import InputError
from polhode.formats import xml
from polhode.formats.log_file import opened
from polhode.formats.stored import File

MAX_BYTES = 256 << 20


class Element(xml.Element):
    __slots__ = ()

    def word(self, tag: str, default: str = "") -> str:
        return child.text.lower() if (child := self.find(tag)) else default

    @property
    def name(self) -> str:
        given = self.find("name")
        return " ".join(given.text[:100].split()) if given and given.text else self.tag

    @property
    def parts(self) -> list["Element"]:
        return [part for each in self.all("subcomponents") for part in each.children]

    def walk(self) -> Iterator["Element"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def refuse(self, cause: str) -> InputError:
        remedy = "Mend it in OpenRocket, and save it again."
        return InputError(f"{self.file}, line {self.line}: <{self.tag}> {cause}. {remedy}")

    def parsed(self, text: str, least: float = -math.inf) -> float:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not (least <= number and abs(number) < 1e9):
            raise self.refuse(
                f"has '{text[:30]}', which is no {'size' if least >= 0.0 else 'number'}"
            )
        return number

    def number(self, tag: str, default: float | None = None, least: float = 0.0) -> float:
        """Of a child. Without a default it is required."""
        if child := self.find(tag):
            return child.parsed(child.text.removeprefix("auto "), least)
        if default is None:
            raise self.refuse(f"'{self.name}' has no <{tag}>")
        return default

    def signed(self, tag: str, default: float = 0.0) -> float:
        return self.number(tag, default, -math.inf)

    def count(self, *tags: str) -> int:
        child = self.find(*tags)
        if child and not (child.text.isdecimal() and 1 <= float(child.text) <= 1000):
            raise child.refuse(f"has '{child.text[:30]}', which is no count from 1 to 1,000")
        return int(child.text) if child else 1

    def unless_automatic(self, tag: str) -> float | None:
        return None if self.word(tag, "auto").startswith("auto") else self.number(tag)


def _too_large(file: File) -> InputError:
    cause = f"its design unpacks to over {MAX_BYTES >> 20} MB, the limit."
    return file.refuse(f"{cause} Save it with only the primary figures of its simulations.")


def _unzip(file: File, target: Path) -> None:
    """A member is never read past the size that the archive states for it."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            members = [
                each for each in archive.infolist() if each.filename.lower().endswith(".ork")
            ]
            if not members:
                raise file.refuse("this zip file holds no rocket.ork. Give an OpenRocket design.")
            if members[0].file_size > MAX_BYTES:
                raise _too_large(file)
            with archive.open(members[0]) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise file.refuse(f"its zip archive is damaged ({error}). Save it again.") from None


def _root(file: File) -> Element:
    if file.length > MAX_BYTES:
        raise _too_large(file)
    root = xml.root_of(file, Element)
    if root.tag != "openrocket" or not root.find("rocket"):
        raise file.refuse("it has no <openrocket> with a <rocket>. Give an OpenRocket design.")
    return root


def read(path: Path) -> Element:
    with opened(path) as file, tempfile.TemporaryDirectory() as folder:
        if file.path.is_dir():
            raise file.refuse("this is a folder. Name an .ork file.")
        if not file.start.startswith(b"PK"):
            return _root(file)
        _unzip(file, unpacked := Path(folder, "rocket.ork"))
        with opened(unpacked, file.name) as inner:
            return _root(inner)
