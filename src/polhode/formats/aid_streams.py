"""Chooses a file's aids, one of each kind, and gives them their times."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np

from polhode.errors import InputError, warn
from polhode.formats.aid_columns import readings_named
from polhode.formats.aids import LoggedAid, timed
from polhode.formats.assembly import clock_of
from polhode.formats.clock import Times
from polhode.formats.numbers import floats, is_numeric
from polhode.formats.quantities import Quantities
from polhode.formats.stored import IMU, Candidate, File, Stored
from polhode.jit.elementwise import Array


def of_vehicle(candidates: Sequence[Candidate], imu: str) -> list[Candidate]:
    """The streams with aids, the nearest in name to an IMU first, without those of other IMUs."""
    others = [each.name for each in candidates if IMU in each.kinds and imu]
    ours = [
        each
        for each in candidates
        if each.has_aids and all(_shared(each, name) <= _shared(each, imu) for name in others)
    ]
    return sorted(ours, key=lambda each: -_shared(each, imu))


def _shared(stream: Candidate, name: str) -> int:
    """How many steps their paths start with alike."""
    paths = [re.findall(r"[^/:]+", each) for each in (stream.name, name)]
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*paths, strict=False))))


def first_of_each(
    file: File,
    streams: Sequence[Candidate],
    load: Callable[[Candidate], Stored],
    given: Callable[[Stored], Times | None],
) -> list[LoggedAid]:
    """`given` has the times that come from outside a stream. A fault costs only its own aids."""
    found: dict[str, LoggedAid] = {}
    for stream in streams:
        try:
            with np.errstate(all="ignore"):
                stored = load(stream)
                aids = _aids_of(file, stored, given(stored))
        except InputError as error:
            warn(f"The aids{f' of {stream.name}' * bool(stream.name)} are not used. {error}")
            continue
        for aid in aids:
            if stream.name and not stored.aids:
                aid = aid._replace(name=f"{stream.name}: {aid.name}")
            found.setdefault(aid.kind, aid)
    return list(found.values())


def _aids_of(file: File, stored: Stored, given: Times | None) -> list[LoggedAid]:
    reader = Quantities(file, stored)

    def numbers(name: str) -> Array:
        if not is_numeric(column := reader.named(name)):
            raise InputError("it holds text, where there must be numbers")
        return floats(column)

    sensors = stored.aids or readings_named(stored.aid_labels, numbers, stored.convention)
    if not sensors or not (times := given or reader.times()):
        return []
    if "run" in stored.roles and len(np.unique(reader.number("run"))) > 1:
        raise file.refuse("it has several runs, and aids are of one. Pick a run.")
    clock, time = clock_of(times.values[times.valid], stored), np.full(len(times.valid), np.nan)
    time[times.valid] = clock["time"]
    return timed(sensors, clock["epoch_ns"], time)
