"""The reference of a scenario's keys, from the schema."""

import ast
import inspect
import itertools
import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from polhode.simulation.parts.table import Choice, Table, tables_in
from polhode.simulation.quantities import Reader
from polhode.simulation.schema import Scenario

ROOT = Path(__file__).parents[1]

_INTRODUCTION = """\
<!-- Written from the schema by `python -m tools`. -->

# Scenario keys

[Scenarios](scenarios.md) says how a file is written. Each number may be a distribution, but for
those marked "fixed". A table may be given as `true` for its defaults, or `false` to leave it out.
"""


def meanings(table: type[Table]) -> dict[str, str]:
    """The text under each key in the class's source."""
    found = {}
    for base in reversed(table.__mro__[: table.__mro__.index(Table)]):
        body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body
        for key, text in itertools.pairwise(body):
            if isinstance(key, ast.AnnAssign) and isinstance(text, ast.Expr):
                found[key.target.id] = " ".join(text.value.value.split())
    return found


def reader_of(field: FieldInfo) -> Any:
    return next((each for each in field.metadata if isinstance(each, Reader | Choice)), None)


def _rows(table: type[Table]) -> Iterator[str]:
    yield "| Key | Takes | Unit | Default | Meaning |\n| --- | --- | --- | --- | --- |"
    for key, field in table.model_fields.items():
        reader = reader_of(field)
        takes = getattr(reader, "takes", "tables" if getattr(reader, "most", 0) else "table")
        unit = getattr(reader, "unit", "").replace("m/m", "")
        default = "required" if field.is_required() else ""
        if not default and field.default not in (None, (), {}) and takes != "table":
            default = f"`{json.dumps(field.default)}`"
        yield f"| `{key}` | {takes} | {unit} | {default} | {meanings(table)[key]} |"


def reference() -> str:
    sections: dict[type[Table], list[str]] = {Scenario: ["At the top"]}
    for path, kind, table in tables_in(Scenario):
        name = f"`{'.'.join(path)}`" + (f' with `type = "{kind}"`' if kind else "")
        if name not in sections.setdefault(table, []):
            sections[table].append(name)
    lines = [_INTRODUCTION]
    for table, names in sections.items():
        summary = f"{vars(table)['__doc__']}\n\n" if vars(table).get("__doc__") else ""
        lines += [f"## {' and '.join(names)}\n\n{summary}" + "\n".join(_rows(table)) + "\n"]
    return "\n".join(lines)


FILES = {ROOT / "docs/keys.md": reference}
