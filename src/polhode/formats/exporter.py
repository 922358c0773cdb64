"""One row of the table in `exporters`, and the layout that it gives to a table."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from polhode.formats.layout import TableLayout
from polhode.formats.signs import Appearance, Sign, search
from polhode.formats.stored import Candidate, File
from polhode.frames.convention import HOUSE, Convention


@dataclass(frozen=True)
class Exporter:
    """Patterns ignore letter case. `settings` and `notes` seek theirs in `Appearance.text`."""

    name: str
    signs: Sequence[Sign]  # Any one will do.
    names: Mapping[str, str] = field(default_factory=dict)  # What each stands for, applied in turn.
    units: Mapping[str, str] = field(default_factory=dict)  # Of the groups that state none.
    frames: Convention = HOUSE
    # Patterns whose named groups fill in the {blanks} of `names` and `units`, with their defaults.
    # Those called rate, sequence and world are also the layout's own.
    settings: Mapping[str, str] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)  # What to say if a pattern is found.
    height_datum: str = ""
    messages: Callable[[File, pa.Table], list[Candidate]] | None = None  # For an export of a log.

    def layout(self, seen: Appearance, general: TableLayout) -> TableLayout:
        """What the table itself says, with what the exporter takes for granted."""
        text = seen.text
        said: dict[str, str] = {}
        for pattern, default in self.settings.items():
            found = search(pattern, text)
            said |= (
                found.groupdict()
                if found
                else dict.fromkeys(re.compile(pattern).groupindex, default)
            )
        labels = {}
        for name in seen.table.column_names:
            label = unicodedata.normalize("NFKC", general.labels.get(name, name)[:200]).strip()
            for pattern, meant in self.names.items():
                if match := re.fullmatch(pattern, label, re.IGNORECASE):
                    label = match.expand(meant.format(**said))
            labels[name] = label
        return replace(
            general,
            labels=labels,
            units={group: unit.format(**said) for group, unit in self.units.items()}
            | {**general.units},
            frames=replace(self.frames, world=said.get("world", self.frames.world)),
            sequence=said.get("sequence", "ZYX").upper(),
            rate=float(said.get("rate") or 0.0) or general.rate,
            exporter=self.name,
            notes=list(dict.fromkeys(n for p, n in self.notes.items() if search(p, text))),
            height_datum=self.height_datum,
        )
