"""What the schema's source says about each key."""

import ast
import inspect
import itertools
import textwrap
from typing import Any

from pydantic.fields import FieldInfo

from polhode.formats.toml_tables import Choice, Reader, TomlTable


def meanings(table: type[TomlTable]) -> dict[str, str]:
    """The text under each key in the class's source."""
    found = {}
    for base in reversed(table.__mro__[: table.__mro__.index(TomlTable)]):
        body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body
        for key, text in itertools.pairwise(body):
            if isinstance(key, ast.AnnAssign) and isinstance(text, ast.Expr):
                found[key.target.id] = " ".join(text.value.value.split())
    return found


def reader_of(field: FieldInfo) -> Any:
    return next((each for each in field.metadata if isinstance(each, Reader | Choice)), None)


def unit_of(field: FieldInfo) -> str:
    return getattr(reader_of(field), "unit", "").replace("m/m", "")


def has_default(field: FieldInfo) -> bool:
    """Whether it has a default that is worth showing."""
    shown = isinstance(reader_of(field), Reader) and not field.is_required()
    return shown and field.default not in (None, (), {})
