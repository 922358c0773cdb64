"""Reads --set KEY=VALUE."""

import json
import re
import tomllib
from collections.abc import Iterable
from typing import Any

from polhode.errors import InputError

# A quoted string, or else all that stands between the punctuation of lists and tables.
_WORD = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|([^\s\[\]{},="'][^\[\]{},=]*+)(?!=)""")


def overrides_of(settings: Iterable[str]) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    for setting in settings:
        key, _, text = (part.strip() for part in setting.partition("="))
        place = f"--set {setting[:80]}"
        if not (key and text):
            raise InputError(f"{place}: it needs a key and a value.\nWrite --set vehicle.mass=1.4.")
        if key in overrides:
            raise InputError(f"{place}: {key} is set twice.\nKeep one, or sweep it: [1, 2].")
        overrides[key] = _value(place, text)
    return overrides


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
