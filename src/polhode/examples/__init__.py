"""The bundled examples. Each is a TOML file in its command's folder, whose first line says what."""

import functools
import re
from importlib import resources
from importlib.resources.abc import Traversable

COMMANDS = ("simulate", "point")


def _in_counting_order(file: Traversable) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(9), file.name)


def examples(command: str = "simulate") -> dict[str, str]:
    """The text of each example, by name."""
    return dict(_texts(command))


@functools.cache
def _texts(command: str) -> dict[str, str]:
    files = sorted(resources.files(__name__).joinpath(command).iterdir(), key=_in_counting_order)
    return {file.name.removesuffix(".toml"): file.read_text(encoding="utf-8") for file in files}
