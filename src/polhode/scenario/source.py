"""Finds a scenario, reads it and checks it, naming the file and key of whatever is wrong."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from polhode.errors import InputError, counted
from polhode.formats import toml
from polhode.formats.toml_tables import FOLDER, Folder, Nested, UnknownKey, explained, tables_in
from polhode.recent import Recent, contents, exact_key
from polhode.scenario.overrides import Overrides, attributed, overridden, path_of, require_arguments
from polhode.scenario.schema import VEHICLES, Scenario
from polhode.scenario.sweeps import sweeps_in, written
from polhode.scenario.tables.design import expanded
from polhode.scenario.tables.library import Library
from polhode.scenario.tables.vehicle import Vehicle
from polhode.scenario.user.code import Traced

ScenarioLike = str | os.PathLike[str] | Mapping[str, Any]

_TREES = Recent[dict[str, Any]](8)  # Of files, by their text.
_SOURCES = Recent["ScenarioSource"](8)  # Those that name no function and no other file.
_LONGEST_KEPT = 100_000  # Characters of a file.


@dataclass(frozen=True)
class ScenarioSource:
    """Calls may share one, so nothing in it changes but `traced`."""

    name: str  # For messages.
    given: dict[str, Any]  # With its overrides, in the types of JSON, functions and sweeps.
    folder: Path
    scenario: Scenario
    # What the user's functions computed when they were first set up, by table and count of inputs.
    traced: dict[tuple[str, int], Traced] = field(default_factory=dict)
    overrides: dict[str, Any] = field(default_factory=dict)  # Those that `given` has, as written.
    stands_alone: bool = False  # Whether it names no function and no other file.
    data: str = ""  # The hashes of the files of numbers that it names.
    substeps: int = 1  # How many of its steps make one of the scenario that was written.

    def about(self, key: str, message: str) -> str:
        return f"{self.name}, {key}: {message}"

    @property
    def written(self) -> dict[str, Any]:
        """`given`, in the types of JSON alone."""
        return dict(written(self.given))

    @cached_property
    def key(self) -> bytes | None:
        """Of its name and all its values, but not of what its functions compute."""
        return exact_key(
            (self.name, self.scenario, self.substeps), lambda x: () if callable(x) else contents(x)
        )

    @property
    def library(self) -> str:
        """The hash of any compiled library that flies it."""
        control = self.scenario.control
        return control.library.digest if isinstance(control, Library) else ""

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
    """From a dict, a TOML file, a file of OpenRocket or Peng, or a bundled example's name."""
    if isinstance(scenario, ScenarioSource):
        if overrides is not None:
            scenario = checked(scenario.name, scenario.given, scenario.folder, overrides)
        return _in_precision(scenario, precision)
    name = os.fspath(scenario) if isinstance(scenario, str | os.PathLike) else "scenario"
    if not isinstance(scenario, str | os.PathLike | Mapping):
        raise InputError(
            f"A scenario is a path, an example's name or a dict, not {type(scenario).__name__}."
        )
    if is_design(name):
        tree: dict[str, Any] = {"design": {"file": name}}
        return _in_precision(checked(name, tree, Path(), overrides), precision)
    if is_plan(name):
        raise InputError(
            f"{name} is a mission, and has no vehicle.\nStart a scenario with: polhode example "
            f"--from {name} -o survey.toml"
        )
    given = scenario if isinstance(scenario, Mapping) else toml.read(name, "simulate")
    if is_peng(name) and isinstance(given, str):
        from polhode.formats.peng import scenario_of

        given = scenario_of(name, given)
    is_long = isinstance(given, str) and len(given) > _LONGEST_KEPT
    key = None if is_long else exact_key((os.getcwd(), name, given, overrides, precision), contents)
    if source := _SOURCES.get(key):
        return source
    if not isinstance(given, str):
        tree = toml.plain(name, given)
    elif not (tree := _TREES.get(given) or {}):
        tree = _TREES.put(None if is_long else given, toml.plain(name, toml.parse(name, given)))
    source = _in_precision(checked(name, tree, Path(name).parent, overrides), precision)
    return _SOURCES.put(key if source.stands_alone else None, source)


def _in_precision(source: ScenarioSource, precision: Any) -> ScenarioSource:
    if isinstance(precision, np.dtype | type):
        precision = np.dtype(precision).name
    if not isinstance(precision, str | None):
        raise InputError(f'precision must be "float64" or "float32", not {precision!r:.40}.')
    if precision in (None, source.scenario.precision):
        return source
    changed = load(source, {"precision": precision})
    return replace(changed, overrides=source.overrides | changed.overrides)


def checked(
    name: str, given: dict[str, Any], folder: Path, overrides: Overrides | None = None
) -> ScenarioSource:
    token, placed = FOLDER.set(outside := Folder(folder)), dict[toml.Path, Any]()
    try:
        given, overrides = _with_design(name, given, overrides)
        if overrides is not None:
            given, placed = overridden(name, given, overrides)
        scenario = Scenario.model_validate(given)
        scenario = scenario.with_usual_step() if given.get("step") is None else scenario
    except (ValidationError, Nested) as error:
        found, above = (error.error, error.below) if isinstance(error, Nested) else (error, ())
        faults = explained(found, _example, _where_it_belongs, above)
        plain = (f"{toml.key_of(path)[:200]}: {said}" for path, said in faults)
        lines = (f"{name}, {attributed(each, placed)}" for each in plain)
        raise InputError("\n".join(lines)) from None
    finally:
        FOLDER.reset(token)
    for path in placed:
        require_arguments(name, scenario, path)
    by_key = {toml.key_of(path): written(value) for path, value in placed.items()}
    is_alone, data = not outside.uses, "".join(outside.digests)
    return ScenarioSource(name, given, folder.absolute(), scenario, {}, by_key, is_alone, data)


def is_design(name: str) -> bool:
    return name.lower().endswith((".ork", ".ork.gz"))


def is_peng(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def is_plan(name: str) -> bool:
    return name.lower().endswith((".plan", ".waypoints"))


def _with_design(name: str, given: dict[str, Any], overrides: Any) -> tuple[dict[str, Any], Any]:
    """The tree with any design's keys in it, and the overrides that are not of `[design]`."""
    keys = overrides if isinstance(overrides, Mapping) else {}
    if own := {k: x for k, x in keys.items() if str((path_of(k) or [""])[0]).lower() == "design"}:
        given, overrides = (
            overridden(name, given, own)[0],
            {k: x for k, x in keys.items() if k not in own},
        )
    if "design" not in given:
        return given, overrides
    of_weather = {k: x for k, x in keys.items() if str(k).strip().lower().startswith("weather")}
    weather = overridden(name, given, of_weather)[0].get("weather")
    return expanded(given, isinstance(weather, dict) and "sounding" in weather), overrides


def _example(path: toml.Path) -> str:
    if path[:2] in (("vehicle", "propulsion"), ("vehicle", "aerodynamics")):
        return "uav"
    if path[:1] == ("vehicle",) and set(path[1:]) & set(VEHICLES["rocket"].model_fields).difference(
        Vehicle.model_fields
    ):
        return "rocket"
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
