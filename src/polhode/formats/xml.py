"""Parses XML without expanding an entity or fetching anything."""

import re
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar
from xml.sax import SAXException
from xml.sax.handler import ContentHandler, feature_external_ges

from polhode.errors import InputError
from polhode.formats.stored import File

MAX_DEPTH, MAX_ELEMENTS = 32, 2_000_000


class Handler(ContentHandler):
    """Keeps the path to the open element and its text. A subclass has `opened` and `closed`."""

    def __init__(self, file: File, depth: int = MAX_DEPTH) -> None:
        super().__init__()
        self.file, self._depth = file, depth
        self.path: list[str] = []
        self._text: list[str] = []
        self._parser: Any = None

    @property
    def line(self) -> int:
        return int(self._parser.getLineNumber())

    def opened(self, name: str, attributes: Any) -> None:
        """`path` includes the element."""

    def closed(self, name: str, text: str) -> None:
        """`path` does not include the element."""

    def startElement(self, name: str, attrs: Any) -> None:
        self.path.append(name.rpartition(":")[2])
        self._text.clear()
        if len(self.path) > self._depth:
            raise self.file.refuse(
                f"its elements are nested over {self._depth} deep, the limit.", self.line
            )
        self.opened(self.path[-1], attrs)

    def characters(self, content: str) -> None:
        self._text.append(content)

    def skippedEntity(self, name: str) -> None:
        self._text.append(f"&{name};")

    def endElement(self, name: str) -> None:
        text = "".join(self._text).strip()
        self._text.clear()
        self.closed(self.path.pop(), text)

    def parse_whole(self) -> None:
        if self.parse():
            raise self.file.refuse("it is cut off here. Save or copy it again.", self.line)

    def parse(self) -> InputError | None:
        """If the file is sound but ends early, the error is returned for the caller to weigh."""
        from defusedxml import DefusedXmlException, sax

        # A DOCTYPE may name an outside file. The parser is told not to read it.
        parser = self._parser = sax.make_parser()
        parser.forbid_external = False
        parser.setFeature(feature_external_ges, False)
        parser.setContentHandler(self)
        try:
            with self.file.path.open("rb") as stream:
                left = self.file.length + ("16" in self.file.encoding) * (self.file.length % 2)
                while block := stream.read(min(left - stream.tell(), 1 << 16)):
                    parser.feed(block)
                parser.close()
        except InputError:
            raise
        except DefusedXmlException:
            raise self.file.refuse(
                "it declares XML entities, which are never expanded. Remove them."
            ) from None
        except (SAXException, LookupError, ValueError) as error:
            cause = re.sub(r"^.*?:\d+:\d+: ", "", str(error))
            line = getattr(error, "getLineNumber", lambda: None)()
            refusal = self.file.refuse(
                f"this is not well-formed XML ({cause[:80]}). Correct it.", line
            )
            if re.match("no element found|unclosed|partial char", cause):
                return refusal
            raise refusal from None
        return None


@dataclass(slots=True, eq=False)
class Element:
    """A format's subclass adds what it asks of one."""

    file: str
    tag: str
    line: int
    attributes: dict[str, str]
    text: str = ""
    children: list[Self] = field(default_factory=list)

    def all(self, tag: str) -> list[Self]:
        return [each for each in self.children if each.tag == tag]

    def find(self, *tags: str) -> Self | None:
        """The first child with the first of these tags that any has."""
        return next((each for tag in tags for each in self.all(tag)), None)


E = TypeVar("E", bound=Element)


class _Builder(Handler):
    def __init__(self, file: File, kind: type[Element], depth: int) -> None:
        super().__init__(file, depth)
        self.open, self._kind, self._count = [kind(file.name, "", 0, {})], kind, 0

    def opened(self, name: str, attributes: Any) -> None:
        self._count += 1
        if self._count > MAX_ELEMENTS:
            raise self.file.refuse(f"it has over {MAX_ELEMENTS:,} elements, the limit.", self.line)
        new = self._kind(self.file.name, name, self.line, dict(attributes))
        self.open[-1].children.append(new)
        self.open.append(new)

    def closed(self, name: str, text: str) -> None:
        self.open.pop().text = text


def root_of(file: File, kind: type[E], depth: int = MAX_DEPTH) -> E:
    """The whole of a file, as elements of this kind."""
    (builder := _Builder(file, kind, depth)).parse_whole()
    root: Any = builder.open[0].children[0]
    return root  # type: ignore[no-any-return]
