"""What a file of pointing paths gives, whichever its format."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from polhode.errors import InputError, suggestion, warn
from polhode.pointing.mount import Mount
from polhode.pointing.path import Path

T = TypeVar("T")


class Limited(NamedTuple):
    mount: Mount
    place: str  # Where its limits are written.


class Pointing(NamedTuple):
    """One platform's path, and the times that the file suggests for it."""

    name: str
    path: Path
    start: float = 0.0
    duration: float | None = None
    sample_rate: float | None = None
    mount: Limited | None = None
    target: str = ""  # The name of a log that it looks at.
    write_back: Callable[..., None] | None = None  # Of a FERS scenario, with another path.


def chosen(file: str, platforms: Mapping[str, T], wanted: str | None) -> tuple[str, T]:
    if not platforms:
        raise InputError(f"{file} has no platform. `polhode example scanning-radar` shows one.")
    if wanted is None and len(platforms) > 1:
        listed = "".join(f"\n  {name}" for name in platforms)
        raise InputError(
            f"{file} has {len(platforms)} platforms:{listed}\nChoose one with --platform NAME."
        )
    names = [n for n in platforms if n == wanted] or [
        n for n in platforms if wanted is None or n.lower() == wanted.lower()
    ]
    if not names:
        raise InputError(f"{file} has no platform '{wanted}'. {suggestion(str(wanted), platforms)}")
    return names[0], platforms[names[0]]


def built(place: str, mode: Callable[..., T], **arguments: Any) -> T:
    """What `mode` makes, with its place in the file put before any error or warning."""
    try:
        with warnings.catch_warnings(record=True, action="always") as doubts:
            path = mode(**arguments)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    for doubt in doubts or ():
        warn(f"{place}: {doubt.message}")
    return path
