"""Converts the columns of a table that a convention bears on, and no others."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from polhode.conventions.converting import AXES
from polhode.errors import warn
from polhode.formats.attitudes import attitudes_in, far_from_unit, require_unit, turned
from polhode.formats.column_units import scale
from polhode.formats.headers import Header
from polhode.formats.numbers import floats
from polhode.formats.quantities import Quantities
from polhode.formats.stored import ATTITUDES, GROUP_OF, GROUPS, Column, File, Stored
from polhode.frames.convention import HOUSE, Convention
from polhode.frames.conversion import Change, axes, mapped, vectors_to_house
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.log import Log

_AXES = AXES | {"free_accel": "body", "gravity": "body"}
# The components that a covariance may be of. An attitude's error is rx, ry, rz.
_VECTORS = {group: GROUPS[group] for group in GROUPS if group in AXES} | {
    "attitude": ("rx", "ry", "rz")
}
_SPREAD = re.compile(r"(cov|var|sigma)_([a-z][xyz])(?:_([a-z][xyz]))?")
_SUSPECT = re.compile(r"cov|sigma|std|bias|heading|yaw|speed$|(^.|[._ ])[xyz]\b", re.IGNORECASE)


def converted_table(file: File, stored: Stored, target: Convention, text: pa.Table) -> pa.Table:
    """`text` is the table as it is to be written back: its other columns are passed through."""
    reader = Quantities(file, stored)
    new: dict[str, Array] = {}
    for group, roles in GROUPS.items():
        if group not in _AXES.keys() | ATTITUDES or not stored.roles.keys() & set(roles):
            continue
        change = Change(stored.frames_of(group), target)
        said = [stored.roles.get(role) for role in roles]
        columns = [column for column in said if column]
        if len(columns) < len(roles) or len({column.unit for column in columns}) > 1:
            raise file.refuse(
                f"to convert the {group}, all of {', '.join(roles)} are needed, in one unit."
            )
        numbers = np.stack([floats(reader.column(role)) for role in roles], axis=-1)
        if group == "angular_velocity" and "world" in (change.source.rate_axes, target.rate_axes):
            result = _rates(reader, change, numbers)
        else:
            result = _changed(change, group, numbers, _unit(file, group, columns, numbers))
        new |= zip((column.name for column in columns), result.T, strict=True)
    if not new:
        raise file.refuse("no column was recognised. Say which are which with --columns.")
    new |= _spreads(file, stored, target)
    if left := [name for name in text.column_names if name not in new and _SUSPECT.search(name)]:
        warn(
            f"{file.name}: {', '.join(left[:6])} may depend on the axes, but were not converted. "
            "Covariances are if they are named as cov_px_py, var_px or sigma_px."
        )
    names, stated = (
        text.column_names,
        {c.name for r, c in stored.roles.items() if GROUP_OF.get(r, r) in (*stored.stated, "t")},
    )
    if "qw" in stored.roles:
        names = _reorder(stored, target, names, new)
    # A name such as "north" would lie after the change, so such a column gets ours.
    ours = {
        name: role + f" ({unit})" * bool(unit)
        for role, (name, unit) in stored.roles.items()
        if GROUP_OF.get(role) in stored.frames
        or Header.of(name).name in ("east", "north", "up", "down")
    }
    # And one whose unit was in the preamble gets that.
    ours = {
        name: f"{name} ({unit})"
        for name, unit in stored.roles.values()
        if unit and not Header.of(name).unit and name not in stated and stored.has_header
    } | ours
    titles = [ours.get(name, name) for name in names]
    return pa.table([new[name] if name in new else text[name] for name in names], titles)


def _unit(file: File, group: str, columns: Sequence[Column], numbers: Array) -> str:
    """The columns' unit. Refuses numbers that cannot be an attitude, or could be two."""
    names, unit = ",".join(column.name for column in columns), columns[0].unit
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(numbers, axis=1)
    if group == "wxyz":
        require_unit(names, far_from_unit(lengths), len(lengths), file.refuse)
    if group == "euler" and not unit:
        raise file.refuse(
            f'the angles have no unit. State it: --columns "euler[deg]={names}", or rad.'
        )
    return unit


def _changed(change: Change, group: str, numbers: Array, unit: str) -> Array:
    if group == "wxyz":
        return change.wxyz(numbers)
    if group == "matrix":
        return change.matrices(numbers.reshape(-1, 3, 3)).reshape(-1, 9)
    if group != "euler":
        return mapped(change.axes(_AXES[group]), numbers)
    missing = ~np.isfinite(numbers).all(axis=1, keepdims=True)
    angles = np.where(missing, 0.0, numbers)
    radians = scale(unit, "roll")
    matrices = change.matrices(SO3.from_euler("ZYX", angles[:, ::-1] * radians).as_matrix())
    return np.where(missing, np.nan, SO3.from_matrix(matrices).as_euler("ZYX")[:, ::-1] / radians)


def _rates(reader: Quantities, change: Change, numbers: Array) -> Array:
    """An angular velocity that is in world axes on one side or on both."""
    before, after = change.source.rate_axes, change.target.rate_axes
    rates = vectors_to_house(reader.stored.convention, before, numbers)
    if before != after:
        if (wxyz := attitudes_in(reader)) is None:
            raise reader.file.refuse(
                "its angular velocity cannot go between world and body axes without an attitude. "
                "If it is in body axes, add body_rates to the convention."
            )
        rates = turned(wxyz, rates, to_world=after == "world")
    return mapped(axes(change.target, after), rates)


def _reorder(
    stored: Stored, target: Convention, names: Sequence[str], new: dict[str, Array]
) -> list[str]:
    """Put the parts in the target's order. Names that tell their part move with their numbers."""
    by_part = [stored.roles[f"q{part}"].name for part in target.order]
    places = sorted(by_part, key=names.index)
    letters = [re.sub(r"[(\[].*|[^a-z]", "", name.lower())[-1:] for name in by_part]
    if sorted(letters) != sorted("wxyz"):
        new |= dict(zip(places, [new[name] for name in by_part], strict=True))
        return list(names)
    rightful = [by_part[letters.index(part)] for part in target.order]
    new |= dict(zip(rightful, [new[name] for name in by_part], strict=True))
    return [rightful[places.index(name)] if name in places else name for name in names]


def _spreads(file: File, stored: Stored, target: Convention) -> dict[str, Array]:
    """A change of axes takes each entry of a covariance from one other, perhaps negated."""
    change, table, origins = Change(stored.convention, target), stored.columns, {}
    kinds = AXES | {"angular_velocity": stored.frames_of("angular_velocity").rate_axes}
    for group, roles in _VECTORS.items():
        for role, row in zip(roles, change.axes(kinds[group]), strict=True):
            origins[role] = roles[np.abs(row).argmax()], row.sum()
    new = {}
    for name in table.column_names:
        match = _SPREAD.fullmatch(name)
        if (
            not match
            or not (parts := [p for p in match.groups()[1:] if p])
            or set(parts) - origins.keys()
        ):
            continue
        if kinds["angular_velocity"] != target.rate_axes and {*parts} & {
            *GROUPS["angular_velocity"]
        }:
            raise file.refuse(
                f"{name} cannot go between world and body axes. Leave it out, or add "
                f"{kinds['angular_velocity']}_rates to the convention of --to."
            )
        roles, signs = zip(*(origins[part] for part in parts), strict=True)
        choices = ["_".join([match[1], *order]) for order in (roles, roles[::-1])]
        if not (present := [each for each in choices if each in table.column_names]):
            raise file.refuse(f"to convert {name}, the column {choices[0]} is needed too. Add it.")
        new[name] = floats(table[present[0]]) * (signs[0] * signs[-1]) + 0.0
    return new


def in_frames_of(log: Log, target: Convention) -> Log:
    """A log's numbers in another convention, for a format that fixes the order of a quaternion."""
    change = Change(HOUSE, target)
    changes: dict[str, Any] = {}
    for key, numbers in log._quantities():
        if key == "attitude":
            changes[key] = SO3._of(change.wxyz(numbers), numbers.dtype)
        elif frame := log._QUANTITIES[key].axes:  # Those formats have rates in body axes alone.
            changes[key] = mapped(change.axes(frame), numbers)
    return replace(log, **changes, world=target.world if log.world == "ENU" else log.world)
