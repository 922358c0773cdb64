"""A scenario with numbers that were found for it, as a dict or as its own file."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from polhode.errors import InputError
from polhode.formats import toml
from polhode.formats.atomic import check_writable, replacing
from polhode.formats.toml_tables import Reader, tables_in
from polhode.scenario.nominal import Nominal
from polhode.scenario.schema import Scenario
from polhode.scenario.source import (
    ScenarioLike,
    ScenarioSource,
    checked,
    is_design,
    is_peng,
    is_plan,
    load,
)


@dataclass(frozen=True, eq=False, repr=False)
class Revision:
    """
    Attributes:
        values: By the keys that were varied, as floats and lists. They can be `overrides`.
    """

    values: dict[str, Any]
    _source: ScenarioSource = field(repr=False)
    _text: str = field(repr=False)

    @property
    def _remark(self) -> str:
        """For the end of the file."""
        return ""

    @property
    def scenario(self) -> dict[str, Any]:
        """With the values and any overrides in it. Its files are named from any folder."""
        found: dict[str, Any] = _relocated(self._source.given, self._source.folder.joinpath)
        return found

    def write(self, path: str | os.PathLike[str]) -> None:
        """As TOML. A scenario that came from a file keeps its comments and its layout."""
        from polhode.formats.toml_rewrite import rewritten

        check_destination(path := Path(path))
        source, moved = self._source, _mover(self._source.folder, path.absolute().parent)
        text = rewritten(source.name, self._text, _relocated(source.given, moved, writes=True))
        text += f"\n# {self._remark}\n" if self._remark else ""
        with replacing(path) as file:
            file.write(text.encode())


def check_destination(path: Path) -> None:
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: a scenario is written as TOML. End its name in .toml.")
    check_writable(path)


def text_of(scenario: ScenarioLike) -> str:
    name = os.fspath(scenario) if isinstance(scenario, str | os.PathLike) else ""
    return toml.read(name, "simulate") if name and not (is_design(name) or is_peng(name)) else ""


@functools.cache
def _file_keys() -> set[tuple[str, str]]:
    """The keys whose text is a file's name, each after that of its table."""
    return {
        (place[-1], key)
        for place, _, table in tables_in(Scenario)
        for key, entry in table.model_fields.items()
        if any(isinstance(each, Reader) and "path" in each.takes for each in entry.metadata)
    }


def _relocated(
    item: Any, moved: Callable[[str], Any], writes: bool = False, keys: tuple[str, ...] = ()
) -> Any:
    """With each file that it names moved: that of a "file.py:name", and of `_file_keys`."""
    if isinstance(item, dict):
        kept = {key: each for key, each in item.items() if each is not None}
        return {key: _relocated(each, moved, writes, (*keys, key)) for key, each in kept.items()}
    if isinstance(item, list):
        return [_relocated(each, moved, writes, keys) for each in item]
    if isinstance(item, str) and keys[-2:] in _file_keys():
        return str(moved(item))
    if writes and (item is None or callable(item)):
        cause = "a function" if item else "a list of gains that is set only in part"
        raise InputError(
            f"The scenario holds {cause}, which TOML cannot.\n"
            'Name functions as "file.py:name", and give all three gains.'
        )
    file, _, name = item.strip().rpartition(":") if isinstance(item, str) else ("", "", "")
    return f"{moved(file)}:{name}" if file.lower().endswith(".py") else item


def imported(name: str, folder: Path) -> str:
    """As TOML in a folder: another program's scenario, or the survey with a mission file."""
    from polhode.formats.toml_rewrite import rewritten

    if is_plan(name) or name.lower().endswith(".txt"):  # As ArduPilot names a mission.
        text = toml.read("survey", "simulate").partition("[[mission]]")[0]
        tree = toml.plain(name, toml.parse(name, text)) | {
            "mission": [{"type": "plan", "file": name}]
        }
        text = (
            "# The vehicle and the wind are an example's: put in your own.\n\n"
            + text.split("\n\n", 1)[1]
        )
        source = checked(name, tree, Path())
    elif is_peng(name) or is_design(name):
        text, source = f"# From {Path(name).name!r}.\n", load(name)
    else:
        raise InputError(
            f"{name}: the name does not say what it is. Give Peng's .yaml, OpenRocket's .ork, or a "
            ".plan, .waypoints or .txt mission."
        )
    Nominal(source)  # Which checks the mission.
    return rewritten(name, text, _relocated(source.given, _mover(source.folder, folder), True))


def _mover(old: Path, new: Path) -> Callable[[str], str]:
    """What names a file from another folder."""

    def moved(file: str) -> str:
        is_kept = os.path.isabs(file) or new == old
        return file if is_kept else Path(os.path.relpath(old / file, new)).as_posix()

    return moved
