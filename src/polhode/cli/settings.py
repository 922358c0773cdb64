"""Reads the values of options, such as --set KEY=VALUE."""

import json
import re
import tomllib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from polhode.errors import InputError

if TYPE_CHECKING:
    from polhode.units import Dimension

# A quoted string, or else all that stands between the punctuation of lists and tables.
_WORD = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|([^\s\[\]{},="'][^\[\]{},=]*+)(?!=)""")


def overrides_of(settings: Iterable[str], option: str = "--set") -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    for setting in settings:
        key, _, text = (part.strip() for part in setting.partition("="))
        place = f"{option} {setting[:80]}"
        if not (key and text):
            example = "vehicle.mass=1.4" if option == "--set" else "NAME=VALUE"
            raise InputError(f"{place}: it needs a key and a value.\nWrite {option} {example}.")
        if key in overrides:
            raise InputError(f"{place}: {key} is set twice.\nKeep one, or sweep it: [1, 2].")
        overrides[key] = _value(place, text)
    return overrides


def keys_of(first: list[str], more: list[str] | None) -> list[str]:
    """Those after --vary, with spaces or commas between them."""
    return [key.strip() for each in (*first, *(more or ())) for key in each.split(",") if key]


def quantity(option: str, text: str, dimension: "Dimension") -> float:
    from polhode import units

    try:
        return units.read(text if (value := _parsed(text)) is None else value, dimension)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def quantities(option: str, text: str, dimension: "Dimension", count: int) -> list[float]:
    if len(parts := text.strip("[]() ").split(",")) != count:
        raise InputError(
            f"{option} {text[:80]}: give {count} numbers with commas between, as 5,0,0."
        )
    return [quantity(option, part.strip(), dimension) for part in parts]


def _value(place: str, text: str) -> Any:
    """As in TOML, but that text needs no quotes, and that `none` takes a key out."""
    if text.lower() == "none":
        return None
    if (value := _parsed(text)) is not None:
        return value
    if re.match(r"[-+.\d].*,", text):
        raise InputError(
            f"{place}: the comma could mark decimals, or part a list.\n"
            f"Write decimals with a point, and a list as [{text[:80]}]."
        )
    if text[0] not in "[{":
        return text
    if (value := _parsed(_WORD.sub(_quoted, text))) is None:
        raise InputError(
            f"{place}: this is no list or table of TOML.\nWrite [1, 2, 3] or "
            "{mean=1, std=0.1}, with the whole of KEY=VALUE in quotes for the shell."
        )
    return value


def _quoted(word: re.Match[str]) -> str:
    is_bare = word[1] and _parsed(word[1]) is None
    return json.dumps(word[1].strip(), ensure_ascii=False) if is_bare else word[0]


def _parsed(text: str) -> Any:
    try:
        (value,) = tomllib.loads(f"value = {text}").values()
    except (ValueError, RecursionError):
        return None
    return value
