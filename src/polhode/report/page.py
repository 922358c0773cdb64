"""A page of plots and facts, as one file with everything in it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import jinja2
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from polhode.errors import InputError, suggestion
from polhode.formats.atomic import replacing
from polhode.report.stacking import facts_table, stacked

_OVERVIEW = 4  # Plots.


@dataclass(frozen=True)
class Plot:
    title: str
    figure: Figure
    wide: bool = False
    frames: Mapping[str, object] | None = None  # For `replay.js`, which adds a player.

    @property
    def specification(self) -> object:
        return json.loads(self.figure.to_json())


class Table(Protocol):
    def html(self) -> str:
        """With all its text escaped."""


@dataclass(frozen=True)
class Section:
    """All its strings are shown as text, never as markup."""

    title: str
    text: str = ""
    facts: Mapping[str, str] = field(default_factory=dict)
    plots: Sequence[Plot] = ()
    alert: bool = False
    table: Table | None = None


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]

    def figure(self, titles: Sequence[str]) -> Figure:
        """The plots and sections of these titles, or with none the first few plots."""
        every = [(s.title, plot) for s in self.sections for plot in s.plots if not plot.frames]
        if not every:
            return facts_table({k: x for s in self.sections for k, x in s.facts.items()})
        chosen = [] if titles else every[:_OVERVIEW]
        for title in (str(each).strip() for each in titles):
            named = [pair for pair in every if title.lower() == pair[1].title.lower()]
            if not (named := named or [pair for pair in every if title.lower() == pair[0].lower()]):
                known = dict.fromkeys(x for section, plot in every for x in (section, plot.title))
                raise InputError(f"plot: there is no '{title}'. {suggestion(title, known)}")
            chosen += named
        return stacked([(" · ".join(dict.fromkeys((s, p.title))), p.figure) for s, p in chosen])

    def write(self, path: Path) -> None:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."), autoescape=True
        )
        html = templates.get_template("page.html").render(page=self, plotly=get_plotlyjs())
        with replacing(path) as file:
            file.write(html.encode(errors="replace"))
