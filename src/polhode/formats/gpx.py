"""The tracks of a GPX 1.0 or 1.1 file, or failing those its routes or waypoints."""

import math
from array import array
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from polhode.formats import fixes
from polhode.formats.dates import date_ns
from polhode.formats.stored import CUT_OFF, TRAJECTORY, Candidate, Column, File, Stored, roles_for
from polhode.formats.xml import Handler
from polhode.logs.log import SEA_LEVEL

_POINTS = ("trkpt", "rtept", "wpt")  # The likelier first.
_FIX_TYPES = {"none": fixes.NO_FIX, "2d": fixes.FIX_2D, "3d": fixes.FIX_3D, "pps": fixes.FIX_3D}
_FIX_TYPES |= {"dgps": fixes.DIFFERENTIAL}
# Each element's column. The last four are in extensions, or in version 1.0.
_COLUMNS = {"ele": "altitude", "geoidheight": "geoid_height", "sat": "satellites", "hdop": "hdop"}
_COLUMNS |= {"speed": "speed", "course": "course", "hacc": "eph", "vacc": "epv"}
_FIELDS = ("latitude", "longitude", "fix_type", *_COLUMNS.values())
_NO_TIME = -(2**63)


class _Track:
    def __init__(self, kind: str) -> None:
        self.kind, self.name, self.stamps, self.numbers = kind, "", array("q"), array("d")


class _Tracks(Handler):
    def __init__(self, file: File) -> None:
        super().__init__(file)
        self.tracks = [_Track("wpt")]
        self._point: dict[str, float] = {}
        self._stamp = _NO_TIME

    def _number(self, name: str, text: str, most: float = math.inf) -> float:
        try:
            if abs(number := float(text)) <= most or (math.isnan(number) and most == math.inf):
                return number
        except ValueError:
            pass
        what = "a number" if most == math.inf else f"a number of degrees up to {most:g}"
        raise self.file.refuse(
            f"{name} is '{text[:40]}', which is not {what}. Correct it.", self.line
        )

    def opened(self, name: str, attributes: Any) -> None:
        if name in ("trk", "rte"):
            self.tracks.append(_Track(f"{name}pt"))
        elif name in _POINTS:
            self._stamp = _NO_TIME
            self._point = {
                "latitude": self._number("lat", attributes.get("lat", ""), 90.0),
                "longitude": self._number("lon", attributes.get("lon", ""), 360.0),
            }

    def closed(self, name: str, text: str) -> None:
        if name in _POINTS:
            track = self.tracks[0 if name == "wpt" else -1]
            track.stamps.append(self._stamp)
            track.numbers.extend([self._point.get(each, math.nan) for each in _FIELDS])
            self._point = {}
        elif name == "name" and self.path[-1:] in (["trk"], ["rte"]):
            self.tracks[-1].name = text[:80]
        elif not (self._point and text):
            return
        elif name.lower() in _COLUMNS:
            self._point[_COLUMNS[name.lower()]] = self._number(f"<{name}>", text)
        elif name == "fix":
            self._point["fix_type"] = _FIX_TYPES.get(text.lower(), math.nan)
        elif name == "time" and self.path[-1] in _POINTS:
            try:
                self._stamp = date_ns(text)
            except ValueError as error:
                raise self.file.refuse(f"{error}.", self.line) from None


def candidates(file: File) -> list[Candidate]:
    handler = _Tracks(file)
    cut_off = handler.parse()
    filled = [track for track in handler.tracks if track.stamps]
    if not filled:
        raise cut_off or file.refuse("it has no track, route or waypoint. Export one with points.")
    kind = min((track.kind for track in filled), key=_POINTS.index)
    tracks = [track for track in filled if track.kind == kind]
    notes = [CUT_OFF] * bool(cut_off)

    def candidate(name: str, some: list[_Track], usual: bool) -> Candidate:
        points = f"{sum(len(track.stamps) for track in some):,} points"
        description = ", ".join(filter(None, (some[0].name, points)))
        return Candidate(name, (TRAJECTORY,), lambda: _stored(some, notes), description, usual)

    # Tracks that follow one another are one journey, and those of the same hours are not.
    spans = sorted((min(track.stamps), max(track.stamps)) for track in tracks)
    in_turn = all(a[1] <= b[0] != _NO_TIME for a, b in pairwise(spans))
    each = [candidate(str(n), [track], not in_turn) for n, track in enumerate(tracks, 1)]
    return [candidate("", tracks, True)] * in_turn + each * (len(tracks) > 1)


def _stored(tracks: list[_Track], notes: list[str]) -> Stored:
    stamps = np.concatenate([track.stamps for track in tracks])
    numbers = np.concatenate([track.numbers for track in tracks]).reshape(-1, len(_FIELDS))
    said = dict(zip(_FIELDS, numbers.T, strict=True))
    said["altitude"][said["fix_type"] == fixes.FIX_2D] = np.nan
    columns: dict[str, Any] = {
        name: said.pop(name) for name in ("latitude", "longitude", "altitude")
    }
    roles = roles_for("geodetic", [*columns])
    if (stamps != _NO_TIME).any():
        columns["time"], roles["t"] = (
            pa.array(stamps, mask=stamps == _NO_TIME),
            Column("time", "ns"),
        )
    stored = Stored(
        "gpx", pa.table(columns), roles, provenance={"time_system": "UTC"}, notes=[*notes]
    )
    fixes.with_course(stored, said["speed"], said.pop("course"))
    # The schema names no datum. Where it has the geoid's height, the elevation is above that.
    datum = SEA_LEVEL * bool(np.isfinite(said["geoid_height"]).any())
    return fixes.as_fixes(stored, said["fix_type"] != fixes.NO_FIX, datum, **said)
