"""Reads TOML as people save it, within limits of size and nesting."""

import datetime
import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np

from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import Vec3
from polhode.errors import InputError, suggestion
from polhode.examples import COMMANDS, examples
from polhode.formats.text import decode

Path = tuple[str | int, ...]

MAX_BYTES = 4 << 20
MAX_DEPTH = 16
MAX_VALUES = 1 << 20

_MANY_DOTS = re.compile(rf"""(?:\.[ \t]*(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*){{{MAX_DEPTH}}}""")


def key_of(path: Path) -> str:
    """A place in a scenario as users write it, such as `initial.position[2]`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(
        "."
    )


def read(name: str, command: str) -> str:
    """The text of a file, or of one of a command's examples."""
    if not os.path.isfile(name) and name.lower() in examples(command):
        return examples(command)[name.lower()]
    for other in COMMANDS if not os.path.exists(name) else ():
        if name.lower() in examples(other):
            raise InputError(f"{name} is an example for another command: polhode {other} {name}")
    try:
        with open(name, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        known = [*examples(command), *(each for each in os.listdir() if each.endswith(".toml"))]
        message = f"{name}: there is no such file or example. {suggestion(name, known)}"
        raise InputError(message) from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{name}: cannot be read ({cause}). Give a TOML file.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is over {MAX_BYTES >> 20} MB, the limit. Is it a scenario?")
    return decode(data)


def parse(name: str, text: str) -> dict[str, Any]:
    too_deep = InputError(f"{name}: tables or lists are nested over {MAX_DEPTH} deep, the limit.")
    if _MANY_DOTS.search(text):  # The parser's memory grows with the square of a key's length.
        raise too_deep
    try:
        return tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(_syntax_message(name, text, str(error))) from None


def _syntax_message(name: str, text: str, error: str) -> str:
    match = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", error, re.DOTALL)
    if not match:
        return f"{name}: this is not valid TOML. {error}."
    line = text.split("\n")[int(match[2]) - 1].strip()[:120]
    hints = {
        r"=\s*[+-]?\d+,\d": "Write decimals with a point, not a comma.",
        r"[“”‘’]": 'Use straight quotes (").',
        r"[\d\"]\s*;": "Separate entries with commas, and start comments with #.",
        r"(?<![\w.\"])\.\d|\d\.(?!\d)": "Put a digit on each side of a decimal point.",
        r"^[^\"#]*[\s=\[,][+-]?[\d.]+ ?[A-DF-Za-df-z°]": 'Put it in quotes, as in "2 kg".',
        r"=\s*[A-Za-z]": "Put text in quotes.",
        r"^[^=\[]*$": "Write key = value, or start the line with # if it is a title or a comment.",
    }
    hint = next(
        (hint for sign, hint in hints.items() if re.search(sign, line)), "Correct the line."
    )
    return (
        f"{name}, line {match[2]}: this is not valid TOML ({match[1][:200]}).\n    {line}\n{hint}"
    )


def plain(name: str, tree: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with keys in lower case, and with lists and floats in place of NumPy's types.

    The names of a user's `parameters` and `state` keep their case, as Python's do.
    """
    count = 0

    def copy(item: Any, path: Path) -> Any:
        nonlocal count
        count += item.size if isinstance(item, np.ndarray) else 1
        if len(path) > MAX_DEPTH or count > MAX_VALUES:
            raise InputError(
                f"{name}, {key_of(path[:2])}: a scenario is limited to {MAX_VALUES:,} values, "
                f"nested {MAX_DEPTH} deep."
            )
        if type(item) in (float, int, str):
            return item
        if isinstance(item, np.datetime64):
            return str(item)
        if isinstance(item, np.ndarray | np.generic):
            item = item.tolist()
        if isinstance(item, datetime.date):
            return item.isoformat()
        if isinstance(item, os.PathLike):
            return os.fspath(item)
        if isinstance(item, list | tuple | Vec3 | Quat):
            return [copy(entry, (*path, index)) for index, entry in enumerate(item)]
        if not isinstance(item, Mapping):
            return item
        table = {}
        for written, entry in item.items():
            key = str(written).strip().replace("-", "_").replace(" ", "_")
            key = key if path[1:][-1:] in (("parameters",), ("state",)) else key.lower()
            if key in table:
                place = key_of((*path, key))
                raise InputError(f"{name}, {place}: it is given twice, spelled two ways. Keep one.")
            table[key] = copy(entry, (*path, key))
        return table

    copied: dict[str, Any] = copy(tree, ())
    return copied
