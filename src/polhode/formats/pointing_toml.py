"""A pointing path in a small TOML file."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import ValidationError

from polhode import units
from polhode.errors import InputError
from polhode.formats import toml
from polhode.formats.platforms import Limited, Pointing, built, chosen
from polhode.formats.reader import read_trajectory
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default, explained, within
from polhode.formats.toml_values import fixed, flag, text
from polhode.pointing import FixedRate, Mount, Tracking, Waypoints

T = TypeVar("T", bound=TomlTable)


def _of_type(given: Any, kind: type, words: str) -> Any:
    if not isinstance(given, kind):
        raise Refusal(f"this must be {words}.")
    return given


def _list(dimension: units.Dimension) -> Reader:
    def read(given: Any) -> list[float]:
        entries = enumerate(_of_type(given, list, "a list in [ ]"))
        return [within(index, units.read, each, dimension) for index, each in entries]

    return Reader(read, "list", dimension.unit)


_PATH = Reader(lambda given: _of_type(given, str, "a log's path in quotes"), "path")
_NAMED = Reader(lambda given: _of_type(given, dict, "a table, such as [platforms.dish]"), "tables")


# A key that is left out is not passed on, so the defaults are those of the paths' own classes.
class _FixedRate(TomlTable):
    azimuth: Annotated[float, fixed(units.ANGLE, "finite")]
    elevation: Annotated[float, fixed(units.ANGLE, "finite")]
    azimuth_rate: Annotated[float | None, fixed(units.ANGULAR_RATE, "finite")] = None
    elevation_rate: Annotated[float | None, fixed(units.ANGULAR_RATE, "finite")] = None


class _Waypoints(TomlTable):
    time: Annotated[Any, _list(units.TIME)]
    azimuth: Annotated[Any, _list(units.ANGLE)]
    elevation: Annotated[Any, _list(units.ANGLE)]
    interpolation: Annotated[str | None, text()] = None
    short_way: Annotated[bool | None, flag()] = None


class _Tracking(TomlTable):
    target: Annotated[str, _PATH]
    site: Annotated[Any, _list(units.LENGTH)] = None
    site_geodetic: Annotated[Any, _list(units.RATIO)] = None
    platform: Annotated[str | None, _PATH] = None
    interpolation: Annotated[str | None, text()] = None
    max_gap: Annotated[float | None, fixed(units.TIME, "finite")] = None


class _Mount(TomlTable):
    azimuth: Annotated[Any, _list(units.ANGLE)] = None
    elevation: Annotated[Any, _list(units.ANGLE)] = None
    azimuth_rate: Annotated[float | None, fixed(units.ANGULAR_RATE)] = None
    elevation_rate: Annotated[float | None, fixed(units.ANGULAR_RATE)] = None
    azimuth_acceleration: Annotated[float | None, fixed(units.ANGULAR_ACCELERATION)] = None
    elevation_acceleration: Annotated[float | None, fixed(units.ANGULAR_ACCELERATION)] = None
    beamwidth: Annotated[float | None, fixed(units.ANGLE)] = None


class _Platform(TomlTable):
    mount: Any = None
    fixed_rate: _FixedRate | None = None
    waypoints: _Waypoints | None = None
    tracking: _Tracking | None = None


class _Top(TomlTable):
    """Of its platforms, only the chosen one is checked."""

    duration: Annotated[float | None, fixed(units.TIME, "finite")] = None
    sample_rate: Annotated[float | None, fixed(units.FREQUENCY, "finite")] = None
    azimuth_from: Annotated[str, text()] = "north"
    fixed_rate: Any = None
    waypoints: Any = None
    tracking: Any = None
    mount: Any = None
    platforms: Annotated[Any, _NAMED] = default({})


_MODES: dict[str, Any] = {"fixed_rate": FixedRate, "waypoints": Waypoints, "tracking": Tracking}


class _Document:
    """Gives the line of whatever is wrong."""

    def __init__(self, name: str, text: str) -> None:
        self._name, self.tree = name, toml.plain(name, toml.parse(name, text))
        self._lines = [
            re.sub(r"[- ]", "_", line.partition("#")[0].lower()) for line in text.split("\n")
        ]

    def line(self, *keys: str | int) -> int:
        """The parser keeps no lines, so each key is sought after the last."""
        line = 0
        for key in (each for each in keys if isinstance(each, str)):
            pattern = re.compile(rf"""(^|[\[.{{,])["'_\t]*{re.escape(key)}["'_\t]*[\].=]""")
            line = next(
                (n for n in range(line, len(self._lines)) if pattern.search(self._lines[n])), line
            )
        return line + 1

    def place(self, *keys: str | int) -> str:
        return f"{self._name}, line {self.line(*keys)}, {toml.key_of(keys)[:200]}"

    def checked(self, table: type[T], given: Any, *keys: str) -> T:
        try:
            return table.model_validate(given)
        except ValidationError as error:
            faults = explained(error, lambda _: "scanning-radar", above=keys)
            lines = (f"{self.place(*path)}: {said}" for path, said in faults)
            raise InputError("\n".join(lines)) from None

    def mount(self, given: Any, *keys: str) -> Limited:
        limits = self.checked(_Mount, given, *keys)
        return Limited(built(place := self.place(*keys), Mount, **dict(limits)), place)


def read_mount(file: str) -> Limited:
    """From a file's [mount], or from its keys alone."""
    document = _Document(file, toml.read(file, "point"))
    if "mount" in document.tree:
        return document.mount(document.tree["mount"], "mount")
    return Limited(built(file, Mount, **dict(document.checked(_Mount, document.tree))), file)


def read(file: str, wanted: str | None, short_way: bool) -> Pointing:
    document = _Document(file, toml.read(file, "point"))
    top = document.checked(_Top, document.tree)
    platforms: dict[str, tuple[Any, tuple[str, ...]]] = {
        name: (table, ("platforms", name)) for name, table in top.platforms.items()
    }
    if alone := {mode: table for mode, table in document.tree.items() if mode in _MODES}:
        platforms[Path(file).stem] = alone, ()
    wanted = wanted if wanted in platforms else wanted and re.sub(r"[- ]", "_", wanted)
    name, (table, keys) = chosen(file, platforms, wanted)
    given = document.checked(_Platform, table, *keys)
    if len(modes := [key for key in table if key in _MODES]) != 1:
        found = " and ".join(f"{mode} on line {document.line(*keys, mode)}" for mode in modes)
        raise InputError(
            f"{file}, line {document.line(*keys, *modes[:1])}, platform '{name}': it has "
            f"{found or 'no path'}. Give it one of {', '.join(_MODES)}."
        )
    (mode,) = modes
    arguments = {key: each for key, each in getattr(given, mode) if each is not None}
    if short_way and mode == "waypoints":
        arguments["short_way"] = True
    for key in arguments.keys() & {"target", "platform"}:  # Logs are found beside this file.
        arguments[key] = read_trajectory(Path(file).parent / arguments[key])
    place = document.place(*keys, mode)
    path = built(place, _MODES[mode], azimuth_from=top.azimuth_from, **arguments)
    start, end = (
        path._span if isinstance(path, Tracking) else (0.0, max(arguments.get("time", [0.0])))
    )
    span = end - start if 0.0 < end - start < math.inf else None
    duration = span if top.duration is None else top.duration
    limits, below = (top.mount, ()) if given.mount is None else (given.mount, keys)
    mount = None if limits is None else document.mount(limits, *below, "mount")
    return Pointing(name, path, start, duration, top.sample_rate, mount)
