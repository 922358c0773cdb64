"""A stream's attitudes, from quaternions, matrices, rotation vectors or Euler angles."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polhode.attitude.kinematics import continuous, renormalize
from polhode.errors import InputError
from polhode.formats.column_option import offer
from polhode.formats.stored import ATTITUDES
from polhode.formats.values import Values
from polhode.frames.conversion import quaternions_to_house
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import UNIT_LENGTH

_ROWS = 1 << 16


def attitudes_in(values: Values) -> Array | None:
    """As w, x, y, z in the house convention."""
    stored = values.stored
    for form in sorted(ATTITUDES, key=lambda form: form not in stored.stated):
        if form == "wxyz" and stored.unordered:
            raise values.file.refuse(_order_wanted(values))
        if (numbers := values.numbers(form)) is None:
            continue
        convention = stored.frames_of(form)
        if form == "wxyz":
            _make_unit(values, numbers)
            return quaternions_to_house(convention, numbers)
        # Only quaternions can be flipped.
        hamilton = replace(convention, product="hamilton")
        return quaternions_to_house(hamilton, _from_other_form(values, form, numbers))
    return None


def turned(wxyz: Array, vectors: Array, to_world: bool) -> Array:
    """From body axes to the world's, or back. Rows of NaN stay so."""
    matrices = SO3._of(wxyz, wxyz.dtype).as_matrix()
    return np.asarray(((matrices if to_world else matrices.mT) @ vectors[..., None])[..., 0])


def _order_wanted(values: Values) -> str:
    names = list(values.stored.unordered)
    if len(array := {re.sub(r"\[\d\]$", "", name) for name in names}) == 1:
        names = list(array)
    first, last = (offer(values.file, values.stored, {o: names}) for o in ("wxyz", "xyzw"))
    return (
        f"{','.join(names)} is a quaternion, but nothing says which column is its scalar part.\n"
        f"State the order: {first} if it is the first, or {last} if it is the last."
    )


def require_unit(names: str, far: Array, rows: int, refuse: Callable[[str], InputError]) -> None:
    """Most rows must be of unit length. `far` has the lengths of those that are not."""
    if 2 * len(far) > rows:
        raise refuse(
            f"{names} are not unit quaternions: their usual length is {np.median(far):.4g}. "
            "Choose the right ones with --columns."
        )


def far_from_unit(lengths: Array) -> Array:
    """Those of some quaternions' lengths that are far from one. A zero stands for "none yet"."""
    return np.asarray(lengths[(np.abs(lengths - 1.0) > UNIT_LENGTH) & (lengths > 0.0)])


def _make_unit(values: Values, wxyz: Array) -> None:
    """In place. Those of unit length to rounding keep their bits, and those far off are NaN."""
    far = np.empty(0)
    for start in range(0, len(wxyz), _ROWS):
        rows = wxyz[start : start + _ROWS]
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        off, far = np.abs(lengths - 1.0), np.append(far, far_from_unit(lengths))
        rows[~(off <= UNIT_LENGTH)] = np.nan
        if (rounded := (off > 1e-15) & (off <= UNIT_LENGTH)).any():
            unit = renormalize(np.where(rounded[:, None], rows, 1.0))
            np.copyto(rows, unit, where=rounded[:, None])
    names = ", ".join(values.stored.names_of("wxyz"))
    require_unit(f"the columns {names}", far, len(wxyz), values.file.refuse)
    if len(far):
        values.stored.notes.append(
            f"{len(far):,} quaternions are far from unit length, and count as missing"
        )


def _from_other_form(values: Values, form: str, numbers: Array) -> Array:
    missing = np.isnan(numbers).any(axis=1) | (~numbers.any(axis=1) & (form == "matrix"))
    numbers[missing] = np.eye(3).ravel() if form == "matrix" else 0.0
    try:
        if form == "matrix":
            rotation = SO3.from_matrix(numbers.reshape(-1, 3, 3))
        elif form == "rotation_vector":
            rotation = SO3.exp_map(_radians(values, form, numbers))
        else:
            sequence = values.stored.sequence
            in_turn = _radians(values, form, numbers)[:, ["XYZ".index(axis) for axis in sequence]]
            rotation = SO3.from_euler(sequence, in_turn)
    except InputError as error:
        raise values.file.refuse(f"counting rows from 0, {error}") from None
    wxyz = continuous(rotation.as_wxyz())  # These forms have no sign of their own.
    wxyz[missing] = np.nan
    return wxyz


def _radians(values: Values, form: str, angles: Array) -> Array:
    stored = values.stored
    if form == "euler" and stored.extras is None and not stored.exporter:
        frames = stored.frames_of(form)
        compass = (
            f", since {stored.roles['yaw'].name} is a compass heading"
            if form in stored.frames and "yaw" not in stored.roles["yaw"].name.lower()
            else ""
        )
        stored.notes.append(
            f"roll, pitch and yaw are taken as ZYX angles of {frames.body} against {frames.world}"
            + compass
        )
    if values.has_unit(form):
        return angles
    degrees = np.abs(angles).max(initial=0.0) > 6.3
    stored.notes.append(
        f"the angles have no unit, and are taken as {'degrees' if degrees else 'radians'}"
    )
    return np.radians(angles) if degrees else angles
