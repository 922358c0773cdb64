"""The tables of a TOML file as pydantic models, and the wording of what they refuse."""

import functools
import pkgutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import core_schema

from polhode.errors import suggestion
from polhode.formats import toml
from polhode.recent import Recent, exact_key

T = TypeVar("T")


@dataclass
class Folder:
    """That which the files that a scenario names are relative to.

    A reader must `use` it to reach anything outside the scenario, so what has not is known to
    follow from the scenario alone.
    """

    path: Path
    uses: int = 0
    digests: list[str] = field(default_factory=list)  # Of the files of numbers that were read.

    def use(self) -> Path:
        self.uses += 1
        return self.path


FOLDER: ContextVar[Folder] = ContextVar("folder")  # While a scenario is read.

_TABLES = Recent[Any](64)


def default(given: Any) -> Any:
    """A default as it would be written in a scenario."""
    return Field(default=given, validate_default=True)


class Refusal(ValueError):
    """Why a value is refused, and where it is below the key that holds it."""

    def __init__(self, message: str, *below: str | int) -> None:
        super().__init__(message)
        self.below: toml.Path = below


class Nested(Refusal):
    """All that is wrong with a table in a list."""

    def __init__(self, step: str | int, error: ValidationError) -> None:
        super().__init__("", step)
        self.error = error


class UnknownKey(Refusal):
    def __init__(self, key: str, table: "type[TomlTable]") -> None:
        super().__init__("unknown key.", key)
        self.key, self.nearest = key, suggestion(key, table.model_fields)


def within(step: str | int, read: Callable[..., T], *arguments: Any) -> T:
    """Read a part of a value, adding its index or key to the place of any refusal."""
    try:
        return read(*arguments)
    except ValidationError as error:
        raise Nested(step, error) from None
    except ValueError as error:
        raise Refusal(str(error), step, *getattr(error, "below", ())) from None


def read_name(given: Any, names: Collection[str]) -> str:
    name = str(given).strip().lower().replace("-", "_").replace(" ", "_").replace("wgs_", "wgs")
    if name not in names:
        raise Refusal(f"'{str(given)[:80]}' is not known.\n{suggestion(name[:80], names)}")
    return name


def kind_of(given: Any, kinds: Collection[str]) -> str:
    """The `type` of a table as it was written, if it is one of these."""
    name = str(given.get("type")).strip().lower() if isinstance(given, dict) else ""
    return name if name in kinds else ""


class _Reads:
    """In the annotation of a key, it has pydantic call its `read`."""

    def __get_pydantic_core_schema__(self: Any, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self.read, metadata={"reader": self})


@dataclass(frozen=True)
class Reader(_Reads):
    """Reads a key's value, and says what it takes for the reference and the JSON Schema."""

    read: Callable[[Any], Any]
    takes: str
    unit: str = ""


class TomlTable(BaseModel):
    """A scenario's number is a `Number` as read, and a float or an array of runs once drawn."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _read_once(cls, given: Any, read: Callable[[Any], Self]) -> Self:
        """A table that is written as it lately was is not read again."""
        if (folder := FOLDER.get(None)) is None or not (text := exact_key(given)):
            return read(cls._known_keys(given))
        if (table := _TABLES.get((cls, text))) is None:
            uses, table = folder.uses, read(cls._known_keys(given))
            if folder.uses == uses:
                _TABLES.put((cls, text), table)
        return table

    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise Refusal(f"this must be a table.\nIts keys are: {', '.join(cls.model_fields)}.")
        for key in given:
            if key not in cls.model_fields and not cls.model_config.get("extra"):
                if given.get("type") and "type" in cls.model_fields:  # Which may be the cause.
                    within("type", cls.model_fields["type"].metadata[0].read, given["type"])
                raise UnknownKey(key, cls)
        return cls.completed({key: entry for key, entry in given.items() if entry is not None})

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        """With the keys that a preset or another file supplies."""
        return given

    def key_parts(self) -> list[Any]:
        """For `exact_key`."""
        written = " ".join(sorted(self.model_fields_set))
        return [written, self.model_extra, *vars(self).values()]


@dataclass(frozen=True)
class Optional(_Reads):
    """A table that may be left out. `true` stands for its defaults, and `false` for none.

    Its validator is built when it is first used, which keeps a plain scenario quick to start. With
    `most`, a list of up to so many may stand in its place.
    """

    table: type[TomlTable]
    most: int = 0

    def read(self, given: Any) -> Any:
        if self.most and isinstance(given, list):
            return _each(given, self.most, self.table.model_validate) or None
        return None if given is False else self.table.model_validate({} if given is True else given)


def listed(key: str, given: Any) -> dict[str, Any]:
    """By their keys, the tables of an `Optional` that takes one or a list."""
    if isinstance(given, tuple):
        return {f"{key}[{index}]": each for index, each in enumerate(given)}
    return {key: given} if given else {}


@dataclass(frozen=True)
class Choice(_Reads):
    """A table whose `type` says which of several it is. Up to `most` of them, if that is given.

    A table under "" takes any other type, and reads that key itself.
    """

    tables: Mapping[str, type[TomlTable]]
    most: int = 0
    implied: Mapping[str, str] | None = None  # The type that a key implies. "" is for no such key.

    def read(self, given: Any) -> Any:
        if not self.most:
            return self._one(given)
        return _each(given if isinstance(given, list) else [given], self.most, self._one)

    def _one(self, given: Any) -> TomlTable:
        if "" in self.tables and kind_of(given, self.tables) == "":
            return self.tables[""].model_validate(given)
        choices = f"Its type is one of: {', '.join(self.tables)}."
        if not isinstance(given, dict):
            raise Refusal(f"this must be a table.\n{choices}")
        implied = (name for key, name in (self.implied or {}).items() if key in (*given, ""))
        if (name := given.get("type") or next(implied, None)) is None:
            raise Refusal(f"this is required.\n{choices}", "type")
        table = self.tables[within("type", read_name, name, self.tables)]
        return table.model_validate({key: entry for key, entry in given.items() if key != "type"})


class Kinds(Mapping[str, type[TomlTable]]):
    """Tables by their type. One that is given as "module:Class" is imported when it is needed."""

    def __init__(self, tables: Mapping[str, type[TomlTable] | str]) -> None:
        self._tables = tables

    def __contains__(self, kind: object) -> bool:
        return kind in self._tables

    def __getitem__(self, kind: str) -> Any:
        table = self._tables[kind]
        return pkgutil.resolve_name(table) if isinstance(table, str) else table

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def _each(entries: list[Any], most: int, read: Callable[[Any], T]) -> tuple[T, ...]:
    if len(entries) > most:
        raise Refusal(f"there are over {most:,} entries, the limit.\nUse fewer.")
    return tuple(within(index, read, each) for index, each in enumerate(entries))


@functools.cache
def tables_in(
    table: type[TomlTable], path: tuple[str, ...] = ()
) -> tuple[tuple[tuple[str, ...], str, type[TomlTable]], ...]:
    """Every table below this one: its place, its `type` if it is one of several, and itself."""
    found = []
    for key, entry in table.model_fields.items():
        kinds: Mapping[str, type[TomlTable]] = {}
        if isinstance(entry.annotation, type) and issubclass(entry.annotation, TomlTable):
            kinds = {"": entry.annotation}
        for reader in entry.metadata:
            if isinstance(reader, Optional | Choice):
                kinds = reader.tables if isinstance(reader, Choice) else {"": reader.table}
        for kind, inner in kinds.items():
            found += [((*path, key), kind, inner), *tables_in(inner, (*path, key))]
    return tuple(found)


def explained(
    errors: ValidationError,
    example: Callable[[toml.Path], str],
    remedy: Callable[[UnknownKey, toml.Path], str] = lambda unknown, _: unknown.nearest,
    above: toml.Path = (),
) -> Iterator[tuple[toml.Path, str]]:
    """The place of each error, and its cause and remedy.

    `example` names one that has a missing key, and `remedy` is for a key unknown in its table.
    """
    for error in errors.errors():
        cause: Any = error.get("ctx", {}).get("error")
        path = (*above, *error["loc"], *getattr(cause, "below", ()))
        if isinstance(cause, Nested):
            yield from explained(cause.error, example, remedy, path)
            continue
        if isinstance(cause, UnknownKey):
            cause = f"{cause}\n{remedy(cause, path[:-1])}"
        elif error["type"] == "missing":
            cause = f"this is required.\nAdd it: `polhode example {example(path)}` shows such keys."
        yield path, str(cause or error["msg"])
