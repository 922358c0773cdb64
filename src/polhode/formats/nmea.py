"""NMEA 0183, with the fields as gpsd's "NMEA Revealed" gives them. One epoch makes one row."""

import re

import numpy as np
import pyarrow as pa

from polhode.formats import dates, fixes
from polhode.formats.clock import Times, past_midnight, seconds_of_day
from polhode.formats.delimited import blocks
from polhode.formats.dialect import is_filler
from polhode.formats.headers import usual_names
from polhode.formats.nmea_sentences import Fields, Mask, sentences_in
from polhode.formats.places import from_ddmm
from polhode.formats.stored import (
    CUT_OFF,
    TRAJECTORY,
    Candidate,
    Column,
    File,
    Stored,
    cut_off_at,
    in_brackets,
    roles_for,
)
from polhode.jit.elementwise import Array
from polhode.logs.log import SEA_LEVEL
from polhode.logs.timing import DAY_NS
from polhode.units import FOOT, KNOT

_KINDS = (b"GGA", b"GNS", b"RMC", b"GLL", b"GST", b"GSA", b"VTG", b"ZDA", b"HDT")
_FIELDS = ["clock", "day", "latitude", "longitude", "altitude", "geoid_height", "fix_type", "hdop"]
_FIELDS += ["dimensions", "satellites", "north_sigma", "east_sigma", "epv", "speed", "course"]
_FIELDS += ["heading_deg"]
_AT = {name: index for index, name in enumerate(_FIELDS)}
# GGA's qualities and the others' modes. The rest are no fix, or dead reckoning, or made up.
_MODES = {fixes.FIX_3D: "13AP", fixes.DIFFERENTIAL: "29D"}
_MODES |= {fixes.RTK_FLOAT: "5F", fixes.RTK_FIXED: "4R"}


def recognises(file: File) -> bool:
    """Unless it is a table, which may keep the sentences in a column."""
    if not re.search(r"\$[A-Z]{2}(?:GGA|GNS|RMC|GLL|GSV|TXT),[\d.]*,", file.text):
        return False
    first = next((line for line in file.text.split("\n", 999)[:999] if not is_filler(line)), "")
    return usual_names(re.split(r"[,;\t]", first[:2000])) < 2


def _clock(f: Fields, index: int) -> Array:
    """Infinite where it is empty, since NaN marks a kind of sentence that has none."""
    return np.nan_to_num(f.number(index), nan=np.inf)


def _place(f: Fields, first: int) -> dict[str, Array]:
    """Still in degrees and minutes."""
    place = {}
    for name, index, (plus, minus) in (("latitude", first, "NS"), ("longitude", first + 2, "EW")):
        size, is_minus = f.number(index), f.fits(index + 1, minus)
        has_side = is_minus | f.fits(index + 1, plus)
        f.is_broken |= np.isfinite(size) & (~has_side | (size % 100.0 > 60.0))
        place[name] = np.where(is_minus, -size, size)
    return place


def _fix_type(f: Fields, index: int) -> Array:
    """The best of its letters, since GNS has one for each constellation."""
    best = np.full(len(f.is_broken), float(fixes.NO_FIX))
    for fix_type, letters in _MODES.items():
        best[f.fits(index, f".*[{letters}].*")] = fix_type
    return best


def _mode(f: Fields, index: int, is_valid: Mask) -> Array:
    """Before version 2.3 there is only the status."""
    stated = np.where(f.fits(index, ""), fixes.FIX_3D, _fix_type(f, index))
    return np.where(is_valid, stated, fixes.NO_FIX)


def _day(f: Fields, year: Array, month: Array, day: Array) -> Array:
    days = dates.days_since_1970(year, month, day)
    f.is_broken |= np.isfinite(year) & ~(days >= 0.0)
    return days


def _said(kind: bytes, f: Fields) -> dict[str, Array]:
    """What the sentences of one kind say."""
    if kind in (b"GGA", b"GNS"):  # GNS has no units.
        return _place(f, 2) | {
            "clock": _clock(f, 1),
            "fix_type": _fix_type(f, 6),
            "satellites": f.number(7),
            "hdop": f.number(8),
            "altitude": f.number(9) * np.where(f.fits(10, "[Ff]"), FOOT, 1.0),
            "geoid_height": f.number(11 if kind == b"GGA" else 10),
        }
    if kind == b"RMC":
        is_valid = f.fits(2, "A")
        ddmmyy = np.where(is_valid, f.number(9), np.nan)
        year = 1980 + (ddmmyy - 80) % 100
        return _place(f, 3) | {
            "clock": _clock(f, 1),
            "fix_type": _mode(f, 12, is_valid),
            "day": _day(f, year, ddmmyy // 100 % 100, ddmmyy // 10_000),
            "speed": f.number(7) * KNOT,
            "course": f.number(8),
        }
    if kind == b"GLL":
        return _place(f, 1) | {"clock": _clock(f, 5), "fix_type": _mode(f, 7, f.fits(6, "A?"))}
    if kind == b"GST":
        sigmas = {"north_sigma": f.number(6), "east_sigma": f.number(7), "epv": f.number(8)}
        return sigmas | {"clock": _clock(f, 1)}
    if kind == b"VTG":  # Its oldest form has no letters between the numbers.
        knots = np.where(f.fits(2, "T?"), f.number(5), f.number(3))
        return {"course": f.number(1), "speed": knots * KNOT}
    if kind == b"ZDA":
        return {"clock": _clock(f, 1), "day": _day(f, f.number(4), f.number(3), f.number(2))}
    return {"dimensions": f.number(2)} if kind == b"GSA" else {"heading_deg": f.number(1)}


def _sentences(block: bytes, is_summed: bool) -> tuple[Array, int]:
    """The `_FIELDS` of each good sentence as a column, and the number of damaged ones."""
    texts, is_whole, kinds = sentences_in(block, is_summed)
    said, is_good = np.full((len(_FIELDS), len(texts)), np.nan), np.zeros(len(texts), bool)
    for kind in _KINDS:
        if len(own := np.flatnonzero(is_whole & (kinds == kind))):
            fields = Fields(texts.take(own))
            for name, column in _said(kind, fields).items():
                said[_AT[name], own] = column
            is_good[own] = ~fields.is_broken
    return said[:, is_good], int(np.isin(kinds, _KINDS).sum() - is_good.sum())


def _merged(said: Array) -> Array:
    """The sentences of one time make an epoch. One with no time belongs to the last."""
    clock, fix_type = said[_AT["clock"]], said[_AT["fix_type"]]
    timed, begins = np.flatnonzero(~np.isnan(clock)), np.arange(len(clock)) == 0
    begins[timed] = np.diff(clock[timed], prepend=np.nan) != 0.0
    firsts = np.flatnonzero(begins)
    stated = np.where(np.isnan(said), -1, np.arange(len(clock)))
    latest = np.maximum(np.maximum.reduceat(stated, firsts, axis=1), firsts)
    epochs = np.take_along_axis(said, latest, axis=1)
    # One sentence may doubt the fix, and one may know more of it.
    worst, best = (each.reduceat(fix_type, firsts) for each in (np.fmin, np.fmax))
    epochs[_AT["fix_type"]] = np.where(worst == fixes.NO_FIX, worst, best)
    return epochs


@np.errstate(all="ignore")
def _epochs(file: File, notes: list[str]) -> dict[str, Array]:
    """Those with a sentence that could give a fix."""
    is_summed = bool(re.search(r"\$[A-Z]{5},.*\*[0-9A-Fa-f]{2}", file.text))
    parts, last, damaged, is_cut = [], np.full((len(_FIELDS), 1), np.nan), 0, False
    for block in blocks(file):
        said, lost = _sentences(block, is_summed)
        if block.endswith(b"\n"):
            damaged += lost
        else:
            is_cut = bool(lost) or not re.search(rb"\*[0-9A-Fa-f]{2}[^$]*$", block[-200:])
        epochs, last = np.split(_merged(np.hstack([last, said])), [-1], axis=1)
        parts.append(epochs)
    if damaged:
        notes.append(f"sentences left out for a wrong checksum or field: {damaged:,}")
    if is_cut or file.is_padded:
        notes.append(cut_off_at("the last sentence") if is_cut else CUT_OFF)
    parts.append(last)
    for index, part in enumerate(parts):
        parts[index] = part[:, ~np.isnan(part[_AT["fix_type"]])]
    return dict(zip(_FIELDS, np.hstack(parts), strict=True))


def candidates(file: File) -> list[Candidate]:
    notes: list[str] = []
    said = _epochs(file, notes)
    with np.errstate(all="ignore"):
        latitude, longitude = from_ddmm(said["latitude"]), from_ddmm(said["longitude"])
        valid = (
            (said["fix_type"] > fixes.NO_FIX)
            & (np.abs(latitude) <= 90.0)
            & (np.abs(longitude) <= 180.0)
        )
        valid &= (said["clock"] >= 0.0) & (said["clock"] < 240_000.0)
    if not valid.any():
        raise file.refuse(
            f"none of its {len(valid):,} epochs of GGA, GNS, RMC or GLL has a valid fix"
            f"{in_brackets(notes)}. Record again with the receiver under open sky."
        )
    stamps, provenance = _stamps(said, valid, notes)
    is_flat = said["dimensions"] == 2.0
    columns = {"time": stamps, "latitude": latitude, "longitude": longitude}
    columns["altitude"] = np.where(is_flat, np.nan, said["altitude"])
    roles = {"t": Column("time", "ns")} | roles_for("geodetic", [*columns][1:])
    stored = Stored("nmea", pa.table(columns), roles, provenance=provenance, notes=notes)
    fixes.with_course(stored, said["speed"], said["course"])
    stated = {
        name: said[name] for name in ("epv", "satellites", "hdop", "geoid_height", "heading_deg")
    }
    stored = fixes.as_fixes(
        stored,
        valid,
        SEA_LEVEL,
        eph=np.fmax(said["east_sigma"], said["north_sigma"]),
        fix_type=np.where(is_flat, fixes.FIX_2D, said["fix_type"]),
        **stated,
    )
    return [Candidate("", (TRAJECTORY,), lambda: stored)]


def _stamps(
    said: dict[str, Array], valid: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, dict[str, object]]:
    """Each time of day is on the day that was last stated, or is first stated."""
    clock = np.where(valid, said["clock"], 0.0)
    of_day = seconds_of_day(clock)
    stamps = past_midnight(Times(np.rint(of_day * 1e6).astype(np.int64) * 1000, valid)).stamps
    provenance: dict[str, object] = {"time_system": "UTC"}
    if not len(dated := np.flatnonzero(valid & np.isfinite(said["day"]))):
        notes.append("it has no RMC or ZDA to give the date, so its times are from midnight")
        return stamps, provenance
    days_passed = (
        stamps[dated] - np.rint(of_day[dated] * 1e9).astype(np.int64) + DAY_NS // 2
    ) // DAY_NS
    latest = np.maximum(dated.searchsorted(np.arange(len(stamps)), "right") - 1, 0)
    stamps += (said["day"][dated].astype(np.int64) - days_passed)[latest] * DAY_NS
    stamps[valid], leaps = dates.counting_leaps(stamps[valid], of_day[valid] >= 86_400.0)
    return stamps, provenance | {"leap_seconds": leaps}
