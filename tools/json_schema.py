"""A JSON Schema of scenarios for editors, which pydantic writes from the tables that check them.

It checks keys and shapes. Units, signs and how values fit together are left to the program.
"""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, WithJsonSchema, conlist, with_config
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypeAliasType, TypedDict

from polhode.formats.toml_tables import Choice, Optional, TomlTable, tables_in
from polhode.scenario.schema import Scenario
from polhode.scenario.tables.aircraft.surfaces import Surface
from polhode.scenario.tables.metrics import Metric
from polhode.scenario.tables.rotors import Rotors
from polhode.scenario.tables.vehicle import Vehicle
from tools.fields import has_default, meanings, unit_of

Schema = dict[str, Any]


def _distribution(name: str, part: Any) -> Any:
    def form(kind: str, **meaning: str) -> Any:
        keys = {key: Annotated[part, Field(description=text)] for key, text in meaning.items()}
        return with_config(ConfigDict(extra="forbid"))(TypedDict(f"{kind}_{name}", keys))

    normal = form(
        "normal", mean="The mean of a normal distribution.", std="Its standard deviation."
    )
    return normal | form("uniform", min="The least of a uniform distribution.", max="Its greatest.")


def _list(entry: Any, least: int = 1, most: int | None = None) -> Any:
    return conlist(entry, min_length=least, max_length=most)


def _numbers(name: str, least: int = 1, most: int | None = None) -> Any:
    """A list of numbers, each of which may be dispersed, or a distribution of such lists."""
    of_lists = _distribution(name, Fixed | _list(Fixed, least, most))
    return TypeAliasType(name, _list(Number, least, most) | of_lists)


_WITH_UNIT = WithJsonSchema({"type": ["number", "string"], "pattern": r"^\s*[-+−]?[0-9.]"})
Fixed = TypeAliasType("Fixed", Annotated[Any, _WITH_UNIT])
Nested = TypeAliasType("Nested", Fixed | _list("Nested"))
_OF_NESTED = _distribution("nested", Nested)
Number = TypeAliasType("Number", Fixed | _distribution("number", Fixed))
Array = TypeAliasType("Array", _list(Number | _OF_NESTED | "Array"))
_NUMBERS, _THREE = _numbers("numbers"), _numbers("three", 3, 3)
_TABLE = Annotated[dict[str, Any], WithJsonSchema({"type": "object", "required": ["values"]})]
_PAIRS = _list(_list(Fixed, 2, 2))

# The type that a `Reader` takes, by its words for it. New words are a KeyError until added here.
_TAKES = {
    "fixed": Fixed,
    "number": Number,
    "2 numbers": _numbers("two", 2, 2),
    "3 numbers": _THREE,
    "4 numbers": _numbers("four", 4, 4),
    "6 numbers": _numbers("six", 6, 6),
    "3 × 3": _list(_THREE, 3, 3) | _OF_NESTED,
    "1 or 3 numbers": Number | _THREE,
    "number or list": Number | _NUMBERS,
    "3 numbers or 3 × 3": _THREE | _list(_THREE, 3, 3) | _OF_NESTED,
    "list of vectors": _list(_numbers("point", 2, 3)) | _OF_NESTED,
    "named numbers": dict[str, Number | _NUMBERS],
    "named numbers or matrices": dict[str, Number | Array | _OF_NESTED],
    "named limits": dict[str, _list(Number, 2, 2)],
    "named values": dict[str, Number],
    "names, or named units": list[str] | dict[str, str | _list(str, 3, 3)],
    "named metrics": dict[str, Metric],
    "named surfaces": dict[str, Surface | bool],
    "number, table or terms": Number | _TABLE | dict[str, Number | _TABLE],
    "polynomial or table": Number | _NUMBERS | _TABLE,
    "named numbers or signals": dict[str, Number | str | dict[str, Any]],
    "named names": dict[str, str],
    "names": str | list[str],
    "bounds": Fixed | dict[Literal["min", "max"], Fixed],
    'list of "cw" or "ccw"': _list(Literal["cw", "ccw"]),
    "whole number": int,
    "2 whole numbers": _list(int, 2, 2),
    "3 fixed numbers": _list(Fixed, 3, 3),
    "list of fixed lists": _list(_list(Fixed, 2, 3)),
    "whole number, or text": int | str,
    "path, or paths": str | _list(str),
    "path, or pairs": str | _PAIRS,
    "number, path, or pairs": Number | str | _PAIRS,
    "true or false": bool,
    **dict.fromkeys(("text", "date", "path", "function", "column or function"), str),
}


def _required(table: type[TomlTable]) -> list[str]:
    return [key for key, field in table.model_fields.items() if field.is_required()]


class _Writer(GenerateJsonSchema):
    """Adds what pydantic cannot see: what each reader takes, and the text under each key."""

    def _of(self, kind: Any) -> Schema:
        adapter = TypeAdapter(kind)
        adapter.rebuild()
        return self.generate_inner(adapter.core_schema)

    def function_plain_schema(self, schema: Any) -> Schema:
        reader = schema["metadata"]["reader"]
        if isinstance(reader, Optional):
            one = reader.table | bool
            return self._of(one | _list(reader.table, 0, reader.most) if reader.most else one)
        if isinstance(reader, Choice):
            implied = ("", *(reader.implied or {}).values())
            kinds = [
                self._of(table) | ({} if name in implied else {"required": ["type"]})
                for name, table in reader.tables.items()
            ]
            several = {"type": "array", "items": {"anyOf": kinds}, "maxItems": reader.most}
            return {"anyOf": [several, *kinds] if reader.most else kinds}
        if reader.takes.startswith('"'):
            return {"enum": re.findall(r'"(.*?)"', reader.takes)}
        return self._of(_TAKES[reader.takes])

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Schema:
        table, whole = schema["cls"], self.generate_inner(schema["schema"])
        keys, texts = whole["properties"], meanings(table)
        for key, field in table.model_fields.items():
            unit = f" A bare number is in {unit_of(field)}." if unit_of(field) else ""
            default = {"default": field.default} if has_default(field) else {}
            keys[key] = {"description": texts[key] + unit} | default | keys[key]
        if kinds := {kind for _, kind, each in tables_in(Scenario) if kind and each is table}:
            whole["properties"] = {"type": {"enum": sorted(kinds)}} | keys
        if table in (Vehicle, Rotors):  # A preset supplies the required keys.
            del whole["required"]
        if table is Vehicle:
            rotors = {"rotors": {"required": _required(Rotors)}}
            in_full = {"required": _required(Vehicle), "properties": rotors}
            whole |= {"if": {"required": ["preset"]}, "else": in_full}
        if table is Scenario:  # A design gives all else. dopri5 has a step, and is a rocket's.
            del whole["required"]
            dopri5 = {"required": ["integrator"], "properties": {"integrator": {"const": "dopri5"}}}
            rocket = {"required": ["type"], "properties": {"type": {"const": "rocket"}}}
            stepped = [dopri5, {"properties": {"vehicle": rocket}}, {"required": ["step"]}]
            whole |= {
                "if": {"required": ["design"]},
                "else": {"required": ["vehicle"], "anyOf": stepped},
            }
            # Beside a design, a vehicle has only the keys that it changes.
            whole["else"]["properties"] = {"vehicle": keys["vehicle"]}
            whole["properties"] = keys | {
                "vehicle": {"description": texts["vehicle"], "type": "object"}
            }
        return whole if table.model_config.get("extra") else whole | {"additionalProperties": False}

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value


def _for_draft_7(schema: Schema) -> Schema:
    """It is the draft that editors read, and it ignores whatever stands beside a `$ref`."""
    if "$ref" in schema and len(schema) > 1:
        schema["allOf"] = [{"$ref": schema.pop("$ref")}]
    return schema


def json_schema() -> str:
    heading = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Written by `python -m tools`.",
        "title": "polhode scenario",
    }
    whole = heading | Scenario.model_json_schema(schema_generator=_Writer)
    whole = json.loads(json.dumps(whole), object_hook=_for_draft_7)
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"
