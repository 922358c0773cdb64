"""Finds a scenario, reads it and checks it, naming the file and key of whatever is wrong."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from polhode.errors import InputError
from polhode.formats import toml
from polhode.formats.toml_tables import FOLDER, UnknownKey, explained, tables_in
from polhode.scenario.schema import Scenario
from polhode.scenario.user.code import Traced

ScenarioLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Source:
    name: str  # For messages.
    given: dict[str, Any]  # As it was written, in the types of JSON and perhaps with functions.
    folder: Path
    scenario: Scenario
    # What the user's functions computed when they were first set up, by table and count of inputs.
    traced: dict[tuple[str, int], Traced] = field(default_factory=dict)

    def about(self, key: str, message: str) -> str:
        return f"{self.name}, {key}: {message}"

    @property
    def written(self) -> dict[str, Any]:
        """`given`, with the name of each function in its place."""
        written = dict(self.given)
        for key in ("model", "control"):
            table = written.get(key)
            if isinstance(table, dict) and callable(function := table.get("function")):
                name = getattr(function, "__qualname__", type(function).__name__)
                written[key] = table | {"function": f"{function.__module__}:{name}"}
        return written


def load(scenario: ScenarioLike | Source) -> Source:
    """A scenario from a dict, a TOML file, or the name of a bundled example."""
    if isinstance(scenario, Source):
        return scenario
    if isinstance(scenario, Mapping):
        return checked("scenario", toml.plain("scenario", scenario), Path())
    if not isinstance(scenario, str | os.PathLike):
        raise InputError(
            f"A scenario is a path, an example's name or a dict, not {type(scenario).__name__}."
        )
    name = os.fspath(scenario)
    tree = toml.parse(name, toml.read(name, "simulate"))
    return checked(name, toml.plain(name, tree), Path(name).parent)


def checked(name: str, given: dict[str, Any], folder: Path) -> Source:
    token = FOLDER.set(folder)
    try:
        return Source(name, given, folder.absolute(), Scenario.model_validate(given))
    except ValidationError as error:
        faults = explained(error, _example, _where_it_belongs)
        lines = (f"{name}, {toml.key_of(path)[:200]}: {said}" for path, said in faults)
        raise InputError("\n".join(lines)) from None
    finally:
        FOLDER.reset(token)


def _example(path: toml.Path) -> str:
    return "hover" if len(path) < 3 else "mission"


def _where_it_belongs(unknown: UnknownKey, path: toml.Path) -> str:
    key, near = unknown.key, unknown.nearest
    if key in Scenario.model_fields and path[:1] not in (("mission",), ("events",)):
        return f"'{key}' belongs at the top, above the first [table]."
    if key in ("runs", "seed", "workers"):
        return f"Pass it when you simulate: --{key} N, or {key}=N in Python."
    homes = [
        (place, kind) for place, kind, table in tables_in(Scenario) if key in table.model_fields
    ]
    if kinds := [f'"{kind}"' for place, kind in homes if kind and place == path[:1]]:
        return f"It is a key of type = {' or '.join(kinds)}. {near}"
    if homes and key != "type" and (len(path) < 2 or not near.startswith("Did")):
        return f"'{key}' belongs under [{toml.key_of(homes[0][0])}]."
    return near
