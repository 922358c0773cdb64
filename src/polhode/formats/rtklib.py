"""RTKLIB's solutions (src/solution.c): geodetic, Earth-centred, or a baseline from the base."""

import re

import numpy as np
import pyarrow as pa

from polhode.formats import delimited, fixes
from polhode.formats.fields import field, roles_present, with_fields
from polhode.formats.numbers import is_numeric
from polhode.formats.quantities import Quantities
from polhode.formats.stored import TRAJECTORY, Candidate, Column, File, Stored, roles_for
from polhode.frames.geodesy import first_fix, geodetic_of, local_axes
from polhode.jit.elementwise import Array
from polhode.logs.log import ELLIPSOID, SEA_LEVEL

HEADER = r"(?m)^%\s*(GPST|UTC|JST)\W+((?:latitude|x-ecef|e-baseline)\(.*)"

_FIX_TYPES = {1: fixes.RTK_FIXED, 2: fixes.RTK_FLOAT, 3: fixes.DIFFERENTIAL}
_FIX_TYPES |= {4: fixes.DIFFERENTIAL, 5: fixes.FIX_3D, 6: fixes.PRECISE_POINT}
_ECEF = ["x-ecef", "y-ecef", "z-ecef"]
_ROLES = [
    roles_for("geodetic", ["latitude", "longitude", "height"]),
    roles_for("ecef", _ECEF),
    roles_for("position", ["e-baseline", "n-baseline", "u-baseline"]),
    roles_for("velocity", ["ve", "vn", "vu"]),
    roles_for("ecef_velocity", ["vx", "vy", "vz"]),
]
_JST_NS = 9 * 3600 * 10**9


def candidates(file: File) -> list[Candidate]:
    if not (header := re.search(HEADER, file.text, re.IGNORECASE)):
        raise file.refuse(
            "it has no line of RTKLIB's column names. Write the solution with its header."
        )
    system, names = header[1].upper(), []
    for name, unit in re.findall(r"([a-z][-a-z]*)(?:\(([^)]*)\))?", header[2].lower()):
        names += [name, f"{name} minutes", f"{name} seconds"] if unit.startswith("d'") else [name]
    # One name stands over a date and a time, or a week and a second. A space parts the first two.
    parsed = delimited.parse(file, headers=[["day", "time", *names], ["time", *names]])
    table, names = parsed.table, parsed.table.column_names
    if "time" not in names:
        raise file.refuse(f"its rows have {len(names)} columns, unlike its header. Write it again.")
    for angle in ("latitude", "longitude") if "latitude minutes" in names else ():
        degrees, minutes, seconds = (
            field(table, angle + part) for part in ("", " minutes", " seconds")
        )
        size = np.abs(degrees) + minutes / 60.0 + seconds / 3600.0
        table = with_fields(table, {angle: np.copysign(size, degrees)})  # Also where that is -0.
    roles = {"t": Column("time")} | roles_present(_ROLES, table)
    if "day" in names:
        roles["week" if is_numeric(table["day"]) else "date"] = Column("day")
    stored = Stored("rtklib", table, roles, faults=parsed.faults, notes=parsed.notes)
    stored.extras = [name for name in names if re.fullmatch("q|ns|sd.*|age|ratio", name)]
    stored.provenance["time_system"] = "GPS" if system == "GPST" else "UTC"
    if system == "JST" and (times := Quantities(file, stored).times()):
        stamps = pa.array(times.stamps - _JST_NS, mask=~times.valid)
        stored.columns = table.append_column("utc", stamps)
        stored.roles = roles_present(_ROLES, table) | {"t": Column("utc", "ns")}
    if re.search(r"(?m)^% \(lat/lon/height=Tokyo", file.text):
        stored.notes.append("its header names the Tokyo datum, and it is taken as WGS-84")
    quality = field(table, "q")
    fix_type = np.select([quality == q for q in _FIX_TYPES], [*_FIX_TYPES.values()], np.nan)
    east, north, up = (
        _sigmas(table) if "x-ecef" in names else (field(table, f"sd{a}") for a in "enu")
    )
    datum = SEA_LEVEL if "/geodetic" in file.text else ELLIPSOID * ("e-baseline" not in names)
    if "e-baseline" in names and (base := _base(file.text)) is not None:
        stored.origin, datum = base, ELLIPSOID
    stated = {"eph": np.fmax(east, north), "epv": up, "satellites": field(table, "ns")}
    stored = fixes.as_fixes(stored, ~np.isnan(fix_type), datum, **stated, fix_type=fix_type)
    return [Candidate("", (TRAJECTORY,), lambda: stored)]


def _base(header: str) -> Array | None:
    """A baseline's header has where the base is, in degrees or with minutes and seconds."""
    line = re.search(r"(?m)^% ref pos\s*:(.*)", header)
    numbers = np.array(re.findall(r"-?\d+\.?\d*", line[1]) if line else [], float)
    if len(numbers) not in (3, 7):
        return None
    parts = numbers[:-1].reshape(2, -1)
    angles = np.copysign(np.abs(parts) @ 60.0 ** -np.arange(parts.shape[1]), parts[:, 0])
    return np.r_[angles, numbers[-1]] if (np.abs(angles) <= [90.0, 360.0]).all() else None


def _sigmas(table: pa.Table) -> Array:
    """East, north and up, from Earth-fixed axes. An entry is a covariance's root, with its sign."""
    names = ["x", "xy", "zx", "xy", "y", "yz", "zx", "yz", "z"]
    entries = np.array([field(table, f"sd{name}") for name in names])
    with np.errstate(all="ignore"):
        covariance = (entries * np.abs(entries)).reshape(3, 3, -1)
        origin = first_fix(geodetic_of(np.array([field(table, n)[:1000] for n in _ECEF]).T))
        axes = np.eye(3) if origin is None else local_axes(origin)
        return np.asarray(np.sqrt(np.einsum("ia,ijn,ja->an", axes, covariance, axes)))
