"""The platforms and the settings of a FERS scenario. Nothing else in it is looked at."""

import math
from typing import Any, NamedTuple

from polhode.errors import InputError
from polhode.formats.platforms import chosen
from polhode.formats.stored import File
from polhode.formats.xml import Element, Handler

_USED = (
    *("parameters", "platform", "motionpath", "positionwaypoint"),
    *("fixedrotation", "rotationpath", "rotationwaypoint"),
)


class _Tree(Handler):
    def __init__(self, file: File) -> None:
        super().__init__(file)
        self.open = [Element(file.name, "", 1, {})]

    def opened(self, name: str, attributes: Any) -> None:
        named = {key.lower(): each for key, each in attributes.items()}
        element = Element(self.file.name, name.lower(), self.line, named)
        if len(self.open) <= 2 or self.open[-1].tag in _USED:
            self.open[-1].children.append(element)
        self.open.append(element)

    def closed(self, name: str, text: str) -> None:
        self.open.pop().text = text


def children(parent: Element, *tags: str) -> list[Element]:
    return [each for each in parent.children if each.tag in tags]


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


class Platform(NamedTuple):
    name: str
    element: Element

    def place(self, element: Element) -> str:
        return f"{element.file}, line {element.line}, platform '{self.name}'"

    def number(self, parent: Element, key: str) -> float:
        if len(found := parent.all(key)) != 1:
            raise InputError(
                f"{self.place(parent)}: <{parent.tag}> has {len(found)} of <{key}>. Give it one."
            )
        if not math.isfinite(value := number_or_nan(found[0].text)):
            raise InputError(
                f"{self.place(found[0])}: <{key}> is '{found[0].text[:40]}', which is not a "
                "number. Write one, with a point for decimals."
            )
        return value

    def one(self, what: str, *tags: str) -> Element:
        if len(found := children(self.element, *tags)) != 1:
            has = " and ".join(f"<{each.tag}> on line {each.line}" for each in found)
            remedy = " or ".join(f"one <{tag}>" for tag in tags) + ", not both" * (len(tags) > 1)
            raise InputError(
                f"{self.place(self.element)}: it has {has or f'no {what}'}. Give it {remedy}."
            )
        return found[0]


class FersScenario:
    def __init__(self, file: File) -> None:
        self.file, tree = file, _Tree(file)
        if cut_off := tree.parse():
            raise cut_off
        (self.root,) = tree.open[0].children
        self.platforms: dict[str, Platform] = {}
        for each in self.root.all("platform"):
            label = each.attributes.get("name", "").strip()
            name = label if label and label not in self.platforms else f"{label}@{each.line}"
            self.platforms[name] = Platform(name, each)
        parameters = self.root.all("parameters")
        self.settings = {child.tag: child for each in parameters for child in each.children}
        start, end = (
            number_or_nan(self.settings[key].text) if key in self.settings else math.nan
            for key in ("starttime", "endtime")
        )
        self.start = start if math.isfinite(start) else 0.0
        self.duration = end - self.start if 0.0 < end - self.start < math.inf else None

    def platform(self, wanted: str | None) -> Platform:
        return chosen(self.file.name, self.platforms, wanted)[1]

    def in_degrees(self, angles: str | None) -> bool:
        """`angles` is what the user has said that they are."""
        if (unit := self.settings.get("rotationangleunit")) is None:
            return angles != "legacy"
        if unit.text.lower() not in ("deg", "rad"):
            raise self.file.refuse(
                f"<rotationangleunit> is '{unit.text[:40]}'. Write deg or rad.", unit.line
            )
        if angles == "legacy":
            raise self.file.refuse(
                "it has <rotationangleunit>, so its angles are today's. Leave out --fers-angles.",
                unit.line,
            )
        return unit.text.lower() == "deg"
