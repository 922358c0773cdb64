"""A page of plots and facts, as one file with everything in it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from polhode.formats.atomic import replacing


@dataclass(frozen=True)
class Plot:
    title: str
    figure: Figure
    wide: bool = False
    frames: Mapping[str, object] | None = None  # For `replay.js`, which adds a player.

    @property
    def specification(self) -> object:
        return json.loads(self.figure.to_json())


@dataclass(frozen=True)
class Section:
    """All its strings are shown as text, never as markup."""

    title: str
    text: str = ""
    facts: Mapping[str, str] = field(default_factory=dict)
    plots: Sequence[Plot] = ()
    alert: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]

    def write(self, path: Path) -> None:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."), autoescape=True
        )
        html = templates.get_template("page.html").render(page=self, plotly=get_plotlyjs())
        with replacing(path) as file:
            file.write(html.encode(errors="replace"))
