"""[design]"""

from typing import Annotated, Any

from polhode.errors import warn
from polhode.formats.thrust_curves import read_motors
from polhode.formats.toml_tables import FOLDER, Reader, TomlTable, within
from polhode.formats.toml_values import text
from polhode.scenario.data_files import from_file

_MOST_NAMED = 30


def _motor_files(given: Any) -> dict[str, Any]:
    names = given if isinstance(given, list) else [given]
    return {data.name: data.content for data in (from_file(name, read_motors) for name in names)}


class Design(TomlTable):
    """An OpenRocket design gives the scenario's other keys. Those that are written change them."""

    file: Annotated[str, Reader(str, "path")]
    """An `.ork` file."""
    simulation: Annotated[str | None, Reader(text().read, "whole number, or text")] = None
    """Which of the file's simulations gives the motors and the launch conditions: its number from
    1, or its name. By default the first."""
    motor: Annotated[Any, Reader(_motor_files, "path, or paths")] = None
    """The files of its motors. By default the thrust that the simulation has stored is used."""

    def scenario(self) -> dict[str, Any]:
        from polhode.formats.openrocket import design, document

        root = document.read(FOLDER.get().use() / self.file)
        found = design.Design(root, self.simulation, self.motor or {})
        tree: dict[str, Any] = _without_none(found.scenario())
        if left_out := found.left_out:
            more = f"; and {len(left_out) - _MOST_NAMED:,} more" * (len(left_out) > _MOST_NAMED)
            warn(f"{root.file}: not modelled: {'; '.join(left_out[:_MOST_NAMED])}{more}.")
        return tree


def _without_none(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: _without_none(each) for key, each in item.items() if each is not None}
    return [*map(_without_none, item)] if isinstance(item, list) else item


def _merged(designed: Any, written: Any) -> Any:
    """Tables are merged key by key, and lists of them entry by entry."""
    if isinstance(designed, dict) and isinstance(written, dict):
        return designed | {key: _merged(designed.get(key), each) for key, each in written.items()}
    tables = written if isinstance(written, list) else [written]
    if not (isinstance(designed, list) and designed and tables):
        return written
    if not all(isinstance(each, dict) for each in (*designed, *tables)):
        return written
    return [*map(_merged, designed, tables), *designed[len(tables) :], *tables[len(designed) :]]


def expanded(given: dict[str, Any], has_sounding: bool) -> dict[str, Any]:
    """A scenario's tree, with its design's keys in the place of `[design]`.

    A sounding takes the place of the design's own wind and air.
    """
    written = {key: each for key, each in given.items() if key != "design"}
    if given["design"] in (None, False):
        return written
    table = within("design", Design.model_validate, given["design"])
    replaced = ("wind", "weather") if has_sounding else ()
    designed = {key: each for key, each in table.scenario().items() if key not in replaced}
    whole: dict[str, Any] = _merged(designed, written)
    return whole
