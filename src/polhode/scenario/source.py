"""Finds a scenario, reads it and checks it, naming the file and key of whatever is wrong."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from polhode.errors import InputError, counted
from polhode.formats import toml
from polhode.formats.toml_tables import FOLDER, UnknownKey, explained, tables_in
from polhode.scenario.overrides import Overrides, attributed, overridden, require_arguments
from polhode.scenario.schema import Scenario
from polhode.scenario.sweeps import sweeps_in, written
from polhode.scenario.user.code import Traced

ScenarioLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class ScenarioSource:
    name: str  # For messages.
    given: dict[str, Any]  # With its overrides, in the types of JSON, functions and sweeps.
    folder: Path
    scenario: Scenario
    # What the user's functions computed when they were first set up, by table and count of inputs.
    traced: dict[tuple[str, int], Traced] = field(default_factory=dict)
    overrides: dict[str, Any] = field(default_factory=dict)  # Those that `given` has, as written.

    def about(self, key: str, message: str) -> str:
        return f"{self.name}, {key}: {message}"

    @property
    def written(self) -> dict[str, Any]:
        """`given`, in the types of JSON alone."""
        return dict(written(self.given))

    @cached_property
    def sweeps(self) -> dict[str, int]:
        """The keys that have a value for each run, and how many that is."""
        return {toml.key_of(path): len(values) for path, values in sweeps_in(self.given)}

    def runs(self, asked: Any) -> Any:
        """The number of runs, which a sweep decides."""
        for key, count in self.sweeps.items():
            if asked is not None and not (isinstance(asked, Integral) and int(asked) == count):
                cause = f"it has {counted(count, 'value')}, but runs is {asked!r}"
                remedy = "Leave out runs. To fly each value several times, repeat it in the sweep."
                raise InputError(self.about(f"override {key}", f"{cause}.\n{remedy}"))
            return count
        return asked


def load(
    scenario: ScenarioLike | ScenarioSource,
    overrides: Overrides | None = None,
    precision: str | None = None,
) -> ScenarioSource:
    """A scenario from a dict, a TOML file, or the name of a bundled example."""
    if precision is not None:
        source = load(scenario, overrides)
        if precision == source.scenario.precision:
            return source
        changed = load(source, {"precision": precision})
        return replace(changed, overrides=source.overrides | changed.overrides)
    if isinstance(scenario, ScenarioSource):
        if overrides is None:
            return scenario
        return checked(scenario.name, scenario.given, scenario.folder, overrides)
    if isinstance(scenario, Mapping):
        return checked("scenario", toml.plain("scenario", scenario), Path(), overrides)
    if not isinstance(scenario, str | os.PathLike):
        raise InputError(
            f"A scenario is a path, an example's name or a dict, not {type(scenario).__name__}."
        )
    name = os.fspath(scenario)
    tree = toml.parse(name, toml.read(name, "simulate"))
    return checked(name, toml.plain(name, tree), Path(name).parent, overrides)


def checked(
    name: str, given: dict[str, Any], folder: Path, overrides: Overrides | None = None
) -> ScenarioSource:
    token, placed = FOLDER.set(folder), dict[toml.Path, Any]()
    try:
        if overrides is not None:
            given, placed = overridden(name, given, overrides)
        scenario = Scenario.model_validate(given)
    except ValidationError as error:
        faults = explained(error, _example, _where_it_belongs)
        plain = (f"{toml.key_of(path)[:200]}: {said}" for path, said in faults)
        lines = (f"{name}, {attributed(each, placed)}" for each in plain)
        raise InputError("\n".join(lines)) from None
    finally:
        FOLDER.reset(token)
    for path in placed:
        require_arguments(name, scenario, path)
    by_key = {toml.key_of(path): written(value) for path, value in placed.items()}
    return ScenarioSource(name, given, folder.absolute(), scenario, overrides=by_key)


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
