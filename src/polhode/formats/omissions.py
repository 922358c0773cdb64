"""Names what a table has and its log has not, and how to get it."""

import shlex
from collections.abc import Sequence

from polhode.errors import InputError
from polhode.formats.blocks import ColumnGroup
from polhode.formats.column_option import offer
from polhode.formats.sources import MAIN, quantity_of
from polhode.formats.stored import GROUPS, IMU, File, Stored, in_brackets

_MOST_NOTES = 6


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"'{name[:40]}'" for name in names[:30]) + ", …" * (len(names) > 30)


def borrowed(kind: str, chosen: Sequence[ColumnGroup]) -> list[str]:
    """Those with unusual names, where the log is made of several sources."""
    is_mixed = len({block.source for block in chosen}) > 1
    return [
        f"its {quantity_of(block.group, kind)} is {', '.join(block.names)}"
        for block in chosen
        if is_mixed and block.source and not block.usual
    ]


def left_out(
    file: File, stored: Stored, kind: str, blocks: Sequence[ColumnGroup], is_guessed: bool
) -> list[str]:
    """If the source `is_guessed`, the others that could have been meant are named too."""
    have = {quantity_of(group, kind) for group in stored.groups}
    have |= {"position"} if "geodetic" in have else set()
    main = ("gyro", "accel") if kind == IMU else ("position", "attitude")
    lacking = " or ".join(each for each in main if each not in have)
    used, notes = {*stored.unordered, *(column.name for column in stored.roles.values())}, []
    for block in blocks:
        if not block.is_whole or used & set(block.names):
            continue
        names, quantity = ", ".join(block.names), quantity_of(block.group, kind)
        select = f"--select {shlex.quote(block.source)}"
        if block.doubt and quantity and quantity not in have:
            notes.append(f"{names} are left out, since {block.doubt}. See --columns and --from")
        elif not block.group and lacking:
            notes.append(f"it has no {lacking}, and {names} were not recognised. See --columns")
        elif quantity and _is_lacking(quantity, have):
            wanted = {role: [column.name] for role, column in block.roles.items()}
            if len(wanted) == len(GROUPS[block.group]):
                wanted = {block.group: block.names}
            # Naming the columns would lose the frame that their names give.
            remedy = select if block.frames or block.unordered else offer(file, stored, wanted)
            is_vague = block.group == "velocity" and not block.frames
            condition = "If they are east, north and up" if is_vague else f"For that {quantity}"
            notes.append(f"{names} are left out. {condition}, give {remedy}")
        elif is_guessed and quantity in MAIN and block.source:
            notes.append(f"{names} are left out. For that {quantity}, give {select}")
    more = len(notes) - _MOST_NOTES
    return notes[:_MOST_NOTES] + [f"{more} more quantities are left out"] * (more > 0)


def _is_lacking(quantity: str, have: set[str | None]) -> bool:
    if quantity in ("free_accel", "gravity"):  # They only serve to make a specific force.
        return not have & {"accel", quantity}
    return quantity not in have


def why_not(file: File, stored: Stored, wanted: str) -> InputError:
    """The error for a table in which no column is what the caller wants."""
    names = stored.columns.column_names
    if not stored.has_header:
        return file.refuse(
            f"its {len(names)} columns have no names, and their order is never guessed.\n"
            "Name them in order, as in --columns t,px,py,pz,qx,qy,qz,qw or --columns t,gyro,accel."
        )
    example = "gyro=A,B,C,accel=D,E,F" if wanted == IMU else "position=A,B,C,wxyz=D,E,F,G"
    notes = dict.fromkeys([*stored.notes, *stored.remarks.get(wanted, ())])
    return file.refuse(
        f"no {wanted} was recognised in the columns {listed(names)}{in_brackets(notes)}.\n"
        f'Say which are which, as in --columns "{example}".'
    )
