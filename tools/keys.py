"""The reference of a scenario's keys, from the schema."""

import json
from collections.abc import Iterator
from pathlib import Path

from polhode.formats.toml_tables import TomlTable, tables_in
from polhode.scenario.schema import Scenario
from tools.fields import has_default, meanings, reader_of, unit_of
from tools.json_schema import json_schema

ROOT = Path(__file__).parents[1]

_INTRODUCTION = """\
<!-- Written from the schema by `python -m tools`. -->

# Scenario keys

[Scenarios](scenarios.md) says how a file is written. Each number may be a distribution, but for
those marked "fixed". A table may be given as `true` for its defaults, or `false` to leave it out.
"""


def _rows(table: type[TomlTable]) -> Iterator[str]:
    yield "| Key | Takes | Unit | Default | Meaning |\n| --- | --- | --- | --- | --- |"
    for key, field in table.model_fields.items():
        reader = reader_of(field)
        takes = getattr(reader, "takes", "tables" if getattr(reader, "most", 0) else "table")
        unit = unit_of(field)
        default = "required" if field.is_required() else ""
        if has_default(field):
            default = f"`{json.dumps(field.default)}`"
        yield f"| `{key}` | {takes} | {unit} | {default} | {meanings(table)[key]} |"


def reference() -> str:
    sections: dict[type[TomlTable], list[str]] = {Scenario: ["At the top"]}
    for path, kind, table in tables_in(Scenario):
        name = f"`{'.'.join(path)}`" + (f' with `type = "{kind}"`' if kind else "")
        if name not in sections.setdefault(table, []):
            sections[table].append(name)
    lines = [_INTRODUCTION]
    for table, names in sections.items():
        summary = f"{vars(table)['__doc__']}\n\n" if vars(table).get("__doc__") else ""
        lines += [f"## {' and '.join(names)}\n\n{summary}" + "\n".join(_rows(table)) + "\n"]
    return "\n".join(lines)


FILES = {ROOT / "docs/keys.md": reference, ROOT / "src/polhode/scenario.schema.json": json_schema}
