"""Finds the columns of a table that say more of a fix: its accuracy, validity and hemispheres."""

from collections.abc import Mapping

import pyarrow as pa

from polhode.formats.blocks import is_aside
from polhode.formats.headers import Meaning, words_in
from polhode.formats.numbers import first_text, is_numeric
from polhode.formats.stored import Column, Roles

_SIDES = {"latitude": ("n", "s", "north", "south"), "longitude": ("e", "w", "east", "west")}
_OF_A_VELOCITY = {"speed", "bearing", "heading", "course"}


def fix_roles(table: pa.Table, meanings: Mapping[str, Meaning], roles: Roles) -> Roles:
    """`roles` are those that the table has so far."""
    found: Roles = {}
    if not roles.keys() & {"latitude", "ecef_x"}:
        return found
    for name, (group, _, source, unit, _) in meanings.items():
        is_its_own = not is_aside(source) and not _OF_A_VELOCITY & set(words_in(source))
        is_its_own &= group != "fix" or source.lower() in ("", "gps", "gnss")
        if group in ("eph", "epv", "fix") and is_its_own and is_numeric(table[name]):
            found.setdefault(group, Column(name, unit))
    names = table.column_names
    for role in _SIDES.keys() & roles.keys():
        # The letters are under a name that says so, or else beside the numbers.
        at = names.index(roles[role].name)
        named = [name for name, each in meanings.items() if each.group == f"{role}_side"]
        for name in (*named, *names[at + 1 : at + 2], *names[max(0, at - 1) : at]):
            if first_text(table[name]).lower() in _SIDES[role]:
                found.setdefault(f"{role}_side", Column(name))
    return found
