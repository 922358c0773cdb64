"""What every result can do: print itself, show itself in a notebook, plot, and write a page."""

import html
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polhode.extras import optional_library

if TYPE_CHECKING:
    import pyarrow as pa

_CELL = 'style="text-align: left; vertical-align: top"'


def aligned(facts: Mapping[str, str]) -> str:
    width = max(map(len, facts), default=0)
    return "\n".join(f"  {key:<{width}}  {said}" for key, said in facts.items())


class Result(ABC):
    """Its page is named in `report.pages`. A dataclass must set `repr=False`."""

    @abstractmethod
    def _headline(self) -> str:
        """A few words, which cost nothing to find."""

    @abstractmethod
    def _facts(self) -> Mapping[str, str]:
        """What a user would look at first."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._headline()}>"

    def __str__(self) -> str:
        return f"{type(self).__name__}: {self._headline()}\n{aligned(self._facts())}".rstrip()

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th {_CELL}>{html.escape(name)}</th><td {_CELL}>{html.escape(fact)}</td></tr>"
            for name, fact in self._facts().items()
        )
        title = f"<b>{type(self).__name__}</b>: {html.escape(self._headline())}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}<table>{rows}</table></div>'

    def report(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write its page, as `--report` does: one `.html` file, which works offline."""
        from polhode.report import pages

        pages.check_destination(path := Path(path))
        pages.page_of(self, title).write(path)

    def plot(self, *titles: str) -> Any:
        """Plots from its page, as one Plotly figure. In a script, call `.show()` on that.

        Args:
            titles: Of plots or of whole sections, such as "attitude". By default the first few are
                drawn. A title that the page lacks is an error that lists those it has.
        """
        from polhode.report import pages

        return pages.page_of(self, None).figure(titles)


class Tabular(ABC):
    """A result that is one table."""

    @abstractmethod
    def to_arrow(self) -> "pa.Table": ...

    def to_pandas(self) -> Any:
        """`to_arrow` as a pandas DataFrame."""
        optional_library("pandas", "to_pandas")
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        """`to_arrow` as a Polars DataFrame."""
        return optional_library("polars", "to_polars").from_arrow(self.to_arrow())
