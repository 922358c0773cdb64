"""Writes a CCSDS attitude ephemeris message in text, by 504.0-B-2."""

import datetime
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from polhode.errors import InputError
from polhode.formats.aem import ELAPSED, ON_THE_SPACECRAFT
from polhode.formats.aem_frames import in_one_frame
from polhode.formats.dates import utc_dates
from polhode.formats.tabular import complete_rows
from polhode.jit.threads import Progress
from polhode.logs.timing import DAY_NS, Stamps

_ROWS = 1 << 16
_NUMBER = " %.15e"  # A mantissa has at most 16 digits (6.8.4.2).


def _value(text: str) -> str:
    """Printable ASCII in one case, on a line of at most 254 characters (6.6 and 6.8.6)."""
    return re.sub(r"[^!-~]", "_", text.upper())[:200]


def _object(log: Any, part: str) -> str:
    """Its "name" or its "id", from the file that it was read from or from its scenario."""
    vehicle = (log.scenario or {}).get("vehicle", {})
    given = getattr(log.source, f"object_{part}", "") or vehicle.get(part) or "UNKNOWN"
    return " ".join(map(_value, str(given).split()))[:200]


def _segments(log: Any, stamps: Stamps) -> Iterator[tuple[slice, tuple[int, int]]]:
    """The rows of each, and the span in which they are useable."""
    spans = [
        (first, last)
        for first, last in (log.source.spans if log.source else ())
        if stamps.searchsorted(first) < stamps.searchsorted(last, "right")
    ]
    between = [(a[1] + b[0]) // 2 for a, b in pairwise(spans)]
    edges = [0, *stamps.searchsorted(between, "right"), len(stamps)]
    for number, (first, last) in enumerate(spans or [(stamps[0], stamps[-1])]):
        rows = slice(edges[number], edges[number + 1])
        yield rows, (max(first, stamps[rows][0]), min(last, stamps[rows][-1]))


def _durations(stamps: Stamps) -> NDArray[np.str_]:
    days, rest = np.divmod(stamps, DAY_NS)
    clocks = np.datetime_as_string(rest.view("datetime64[ns]"))
    return np.array([f"0000-{d:03}{clock[10:]}" for d, clock in zip(days, clocks, strict=True)])


def write(log: Any, file: BinaryIO, progress: Progress | None) -> None:
    kept = np.flatnonzero(complete_rows(log, "AEM", ["attitude"], ["angular_velocity"]))
    if not len(kept):
        raise InputError("An AEM needs at least one attitude, and this log has none.")
    stamps, source = log.stamps_ns[kept], log.source
    if (np.diff(stamps) <= 0).any():
        raise InputError("An AEM's times must rise, and this log's do not. Sort it, or write CSV.")
    log = in_one_frame(log)
    system = _value((source and source.time_system) or "UTC")

    def dates(some: Any) -> NDArray[np.str_]:
        if system in ELAPSED and stamps[0] >= 0 and stamps[-1] < 1000 * DAY_NS:
            return _durations(np.array(some, np.int64))
        return utc_dates(np.array(some, np.int64), source.leap_seconds if source else ())

    body = source.convention.body if source else ""
    body = _value(body if ON_THE_SPACECRAFT.match(body) else "SC_BODY_1")
    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S")
    file.write(f"CCSDS_AEM_VERS = 2.0\nCREATION_DATE = {now}\nORIGINATOR = POLHODE\n".encode())
    for rows, useable in _segments(log, stamps):
        rates = None if log.angular_velocity is None else log.angular_velocity[kept[rows]]
        with_rates = rates is not None and bool(np.isfinite(rates).all())
        ends = stamps[rows][[0, -1]]
        times = dict(zip(("START_TIME", "STOP_TIME"), dates(ends), strict=True))
        bounds = dict(zip(("USEABLE_START_TIME", "USEABLE_STOP_TIME"), dates(useable), strict=True))
        metadata = {
            "OBJECT_NAME": _object(log, "name"),
            "OBJECT_ID": _object(log, "id"),
            "REF_FRAME_A": _value(log.world),
            "REF_FRAME_B": body,
            "TIME_SYSTEM": system,
            "START_TIME": times["START_TIME"],
            **(bounds if useable != tuple(ends) else {}),
            "STOP_TIME": times["STOP_TIME"],
            "ATTITUDE_TYPE": "QUATERNION" + "/ANGVEL" * with_rates,
        } | ({"ANGVEL_FRAME": body} if with_rates else {})
        keywords = "".join(f"{keyword} = {text}\n" for keyword, text in metadata.items())
        file.write(f"\nMETA_START\n{keywords}META_STOP\n\nDATA_START\n".encode())
        for start in range(rows.start, rows.stop, _ROWS):
            part = slice(start, min(start + _ROWS, rows.stop))
            numbers = log.attitude[kept[part]].as_xyzw()
            if with_rates:
                numbers = np.c_[numbers, np.degrees(log.angular_velocity[kept[part]])]
            line = "%s" + _NUMBER * numbers.shape[1] + "\n"
            pairs = zip(
                dates(stamps[part]), (numbers + 0.0).tolist(), strict=True
            )  # No -0 (6.8.5).
            file.write("".join(line % (date, *row) for date, row in pairs).encode())
            if progress:
                progress(part.stop / len(stamps))
        file.write(b"DATA_STOP\n")
