"""A JSON Schema of scenarios for editors, from the same source as the reference of keys.

It checks keys and shapes. Units, signs and how values fit together are left to the program.
"""

import json
import re
from typing import Any

from pydantic.fields import FieldInfo

from polhode.scenario.quantities import Reader
from polhode.scenario.schema import Scenario
from polhode.scenario.tables.table import Choice, Optional, Table
from polhode.scenario.tables.vehicle import Vehicle
from tools.fields import has_default, meanings, reader_of, unit_of

Schema = dict[str, Any]


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _any(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def _list(entry: Schema, least: int = 1, most: int = 0) -> Schema:
    bounds = {"minItems": least} | ({"maxItems": most} if most else {})
    return {"type": "array", "items": entry, **bounds}


def _closed(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _distribution(part: Schema) -> Schema:
    def form(**meaning: str) -> Schema:
        parts = {key: {"description": text, "allOf": [part]} for key, text in meaning.items()}
        return _closed(parts) | {"required": list(parts)}

    return _any(
        form(mean="The mean of a normal distribution.", std="Its standard deviation."),
        form(min="The least of a uniform distribution.", max="Its greatest."),
    )


def _numbers(least: int = 1, most: int = 0) -> Schema:
    """A list of numbers, each of which may be dispersed, or a distribution of such lists."""
    part = _any(_ref("fixed"), _list(_ref("fixed"), least, most))
    return _any(_list(_ref("number"), least, most), _distribution(part))


_DEFINITIONS = {
    "fixed": {"type": ["number", "string"], "pattern": r"^\s*[-+−]?[0-9.]"},
    "number": _any(_ref("fixed"), _distribution(_ref("fixed"))),
    "numbers": _numbers(),
    "three": _numbers(3, 3),
    "nested": _any(_ref("fixed"), _list(_ref("nested"))),
}

# By what a `Reader` says that it takes. A new kind is a KeyError until it is added here.
_VALUES = {
    "fixed": _any(_ref("fixed")),
    "number": _any(_ref("number")),
    "3 numbers": _any(_ref("three")),
    "4 numbers": _numbers(4, 4),
    "1 or 3 numbers": _any(_ref("number"), _ref("three")),
    "number or list": _any(_ref("number"), _ref("numbers")),
    "3 numbers or 3 × 3": _any(
        _ref("three"), _list(_ref("three"), 3, 3), _distribution(_ref("nested"))
    ),
    "list of vectors": _any(_list(_numbers(2, 3)), _distribution(_ref("nested"))),
    "named numbers": {
        "type": "object",
        "additionalProperties": _any(_ref("number"), _ref("numbers")),
    },
    'list of "cw" or "ccw"': _list({"enum": ["cw", "ccw"]}),
    "whole number": {"type": "integer"},
    "true or false": {"type": "boolean"},
    "text": {"type": "string"},
    "date": {"type": "string"},
    "path": {"type": "string"},
    "function": {"type": "string"},
}


def _choice(choice: Choice) -> Schema:
    kinds = []
    for name, table in choice.tables.items():
        kind = _table(table)
        kind["properties"] = {"type": {"enum": [name]}} | kind["properties"]
        if name not in (choice.implied or {}).values():
            kind["required"] = ["type", *kind.get("required", ())]
        kinds.append(kind)
    if not choice.most:
        return _any(*kinds)
    return _any(_list(_any(*kinds), 0, choice.most), *kinds)


def _value(field: FieldInfo) -> Schema:
    reader = reader_of(field)
    if isinstance(reader, Choice):
        return _choice(reader)
    if isinstance(reader, Reader):
        if reader.takes.startswith('"'):
            return {"enum": re.findall(r'"(.*?)"', reader.takes)}
        return _VALUES[reader.takes]
    for each in field.metadata:
        if isinstance(each, Optional):
            return _any(_table(each.table), {"type": "boolean"})
    return _table(field.annotation)


def _table(table: type[Table]) -> Schema:
    properties, texts = {}, meanings(table)
    for key, field in table.model_fields.items():
        unit = unit_of(field)
        about = {"description": texts[key] + (f" A bare number is in {unit}." if unit else "")}
        default = {"default": field.default} if has_default(field) else {}
        properties[key] = about | default | _value(field)
    required = [key for key, field in table.model_fields.items() if field.is_required()]
    schema = _closed(properties)
    if table is Vehicle:  # A preset supplies the required keys, its rotors' included.
        rotors = {"required": properties["rotors"]["anyOf"][0].pop("required")}
        in_full = {"required": required, "properties": {"rotors": rotors}}
        return schema | {"if": {"required": ["preset"]}, "else": in_full}
    if table is Scenario:  # dopri5 has a step by default.
        required.remove("step")
        adaptive = {"required": ["integrator"], "properties": {"integrator": {"const": "dopri5"}}}
        schema |= {"if": adaptive, "else": {"required": ["step"]}}
    return schema | ({"required": required} if required else {})


def json_schema() -> str:
    heading = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Written by `python -m tools`.",
        "title": "polhode scenario",
    }
    whole = heading | _table(Scenario) | {"definitions": _DEFINITIONS}
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"
