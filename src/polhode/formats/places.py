"""Latitude, longitude and altitude, however a file writes them."""

import re

import numpy as np
import pyarrow as pa

from polhode.errors import counted
from polhode.formats.column_option import offer
from polhode.formats.numbers import floats, is_numeric
from polhode.formats.values import Values
from polhode.frames.geodesy import geodetic_of
from polhode.jit.elementwise import Array
from polhode.logs.log import ELLIPSOID

_NUMBER = r"(\d+(?:[.,]\d*)?)"
# As in 33.86S, S 33.86 and 33°51'36"S.
ANGLE = re.compile(
    rf"([NSEW+-]?) ?{_NUMBER} ?(?:[°º:d ]|deg)? ?"
    rf"(?:{_NUMBER} ?['′’: ]? ?(?:{_NUMBER} ?(?:[\"″”]|'')?)?)? ?([NSEW]?)",
    re.IGNORECASE | re.ASCII,
)
_DDMM = re.compile(r"d?ddmm[.m]*|nmea", re.IGNORECASE)
_LIMITS = np.array([90.0, 360.0])


def from_ddmm(numbers: Array) -> Array:
    """Degrees, from NMEA's hundreds of degrees plus minutes."""
    degrees, minutes = np.divmod(np.abs(numbers), 100.0)
    return np.asarray(np.copysign(degrees + minutes / 60.0, numbers))


def places_in(values: Values) -> Array | None:
    stored = values.stored
    if "ecef_x" in stored.roles and ("latitude" not in stored.roles or "ecef" in stored.stated):
        if (centred := values.numbers("ecef")) is None:
            return None
        centred[~(np.linalg.norm(centred, axis=1) > 1e6)] = np.nan  # Zeros stand for "none yet".
        stored.provenance["height_datum"] = ELLIPSOID
        return geodetic_of(centred)
    if (lacking := values.lacking("geodetic")) is None:
        return None
    places = np.zeros((stored.columns.num_rows, 3))
    lettered = [
        _angles(values, role, out)
        for role, out in zip(("latitude", "longitude"), places.T, strict=False)
    ]
    if not lacking:
        values.number("altitude", places[:, 2])
    if (np.abs(places[:, :2]) > _LIMITS).any():
        if not (all(lettered) and _is_ddmm(places[:, :2])):
            raise values.file.refuse(_out_of_range(values, places))
        places[:, :2] = from_ddmm(places[:, :2])
    if "fix" in stored.roles:
        _drop_invalid(values, places)
    if np.isnan(places[:, 2]).all() and len(places):
        stored.notes.append("it has no altitudes, so they are taken as zero")
        places[:, 2] = 0.0
    # Receivers write zeros until they have a fix.
    placeless = ~places[:, :2].any(axis=1)
    if not placeless.all() and np.fmax.reduce(np.abs(places[:, :2]), axis=None) > 1.0:
        places[placeless] = np.nan
    return places


def _drop_invalid(values: Values, places: Array) -> None:
    """0 is no fix, unless some are negative, as in ROS. So is 1 where 3 is a 3-D fix."""
    name = values.stored.roles["fix"].name
    kinds = floats(values.stored.columns[name])
    lost = kinds < (0.0 if (kinds < 0.0).any() else 2.0 if (kinds == 3.0).any() else 1.0)
    if lost.any():
        values.stored.notes.append(
            f"{name} says that there is no fix in {counted(int(lost.sum()), 'row')}"
        )
        places[lost & ~lost.all()] = np.nan


def _angles(values: Values, role: str, out: Array) -> bool:
    """Signed degrees, in place. Whether letters gave their signs."""
    stored, column = values.stored, values.column(role)
    lettered = False
    if _DDMM.fullmatch(stored.roles[role].unit):
        out[:] = from_ddmm(floats(column))
    elif is_numeric(column):
        values.number(role, out)
    else:
        for row, text in enumerate(column.cast(pa.string()).to_pylist()):
            if not (match := ANGLE.fullmatch((text or "").strip()[:60])):
                out[row] = np.nan
                if re.search(r"\d", text or ""):
                    raise values.file.refuse(
                        f"the column '{stored.roles[role].name}', row {row + 1}: '{text[:40]}' is "
                        "no angle. Write it as -33.86, 33.86S or 33°51'36\"S."
                    )
                continue
            before, *parts, after = match.groups("0")
            size = sum(float(part.replace(",", ".")) / 60**n for n, part in enumerate(parts))
            out[row] = -size if set((before + after).upper()) & set("SW-") else size
            lettered |= (before + after).isalpha()
    if f"{role}_side" in stored.roles:
        sides = values.column(f"{role}_side").cast(pa.string()).to_pylist()
        negative = np.array(
            [(side or "").strip()[:1].upper() in ("S", "W") for side in sides], bool
        )
        out[negative] = -np.abs(out[negative])
        return True
    return lettered


def _is_ddmm(angles: Array) -> bool:
    sizes = np.abs(angles)
    return not ((sizes % 100.0 > 60.0) | (sizes > 100.0 * _LIMITS)).any()


def _out_of_range(values: Values, places: Array) -> str:
    roles, sizes = values.stored.roles, np.fmax.reduce(np.abs(places), axis=0)
    problem = (
        f"latitude or longitude reaches {max(sizes[:2]):.7g}, which is out of range for degrees."
    )
    if 2 * (np.abs(places[:, :2]) > _LIMITS).any(axis=1).sum() < len(places):
        row = int((np.abs(places[:, :2]) > _LIMITS).any(axis=1).argmax()) + 1
        return f"{problem} Correct row {row}, or leave it out."
    if (np.abs(places[:, :2]) <= _LIMITS[::-1] * [0.5, 1.0]).all():
        swapped = {"latitude": [roles["longitude"].name], "longitude": [roles["latitude"].name]}
        return f"{problem} If they are swapped, give {offer(values.file, values.stored, swapped)}."
    readings = {"ddmm": ("degrees and minutes", from_ddmm(places[:, :2]))}
    if not _is_ddmm(places[:, :2]):
        scales = {power: places[:, :2] / 10.0**power for power in (7, 6, 5)}
        readings = {f"1e-{p} × deg": (f"scaled by 1e{p}", angles) for p, angles in scales.items()}
    heights = places[np.isfinite(places[:, 2]), 2]
    in_mm = sizes[2] > 9000.0 and (heights == np.rint(heights)).all() and not roles["altitude"].unit
    choices = []
    for unit, (what, angles) in readings.items():
        if not (np.abs(angles) > _LIMITS).any():
            wanted = {f"{role}[{unit}]": [roles[role].name] for role in ("latitude", "longitude")}
            wanted |= {"altitude[mm]": [roles["altitude"].name]} if in_mm and unit != "ddmm" else {}
            where = "{:.4f}°, {:.4f}°".format(*np.nanmedian(angles, axis=0))
            option = offer(values.file, values.stored, wanted)
            choices.append(f" If they are {what}, at {where}, give {option}.")
    return problem + ("".join(choices) or " Check which columns they are.")
