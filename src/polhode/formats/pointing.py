"""Reads a pointing path from a FERS scenario or from a small TOML file."""

import os

from polhode.errors import InputError, choice
from polhode.formats import fers
from polhode.formats.log_file import opened
from polhode.formats.platforms import Pointing


def read_pointing(name: str, platform: str | None, short_way: bool, angles: str | None) -> Pointing:
    """`angles` says what those of a FERS scenario are."""
    if angles is not None:
        angles = choice("--fers-angles:", angles, fers.ANGLES)
    if os.path.isfile(name):
        with opened(name) as file:
            if file.text.lstrip().startswith("<"):
                return fers.read(file, platform, short_way, angles)
    if angles:
        raise InputError(f"{name} is no FERS scenario. Leave out --fers-angles.")
    from polhode.formats import pointing_toml  # Only it needs pydantic.

    return pointing_toml.read(name, platform, short_way)
