"""Makes one log of several parts, such as the files of a folder, with one sensor in each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from polhode.formats.sources import LEADS, quantity_of
from polhode.formats.stored import IMU, TRAJECTORY, Candidate, Stored

_LESSER = re.compile(r"uncal|raw(?! data)", re.IGNORECASE)


def combined(
    parts: Mapping[str, Sequence[Candidate]], notes: Sequence[str] = ()
) -> list[Candidate]:
    """All together where no two have the same quantity, and each by its own name."""
    found = []
    named = [
        replace(each, name=f"{name}:{each.name}" if _is_one_of_several(each, own) else name)
        for name, own in parts.items()
        for each in own
        if each.kinds or each.has_aids
    ]
    for kind in (TRAJECTORY, IMU):
        loaded = {each.name: each.load() for each in named if each.usual and kind in each.kinds}
        gives = {
            name: {quantity for group in stored.groups if (quantity := quantity_of(group, kind))}
            for name, stored in loaded.items()
        }
        if chosen := _without_rivals(gives):
            streams = [loaded[name] for name in chosen]
            found.append(
                Candidate("", (kind,), partial(_joined, streams, notes), ", ".join(chosen))
            )
        for name in (
            name
            for name, given in gives.items()
            if given & {"geodetic"} and "attitude" not in given
        ):
            named = [replace(each, is_gnss=each.is_gnss or each.name == name) for each in named]
    return found + [
        replace(each, usual=False, description=each.description or ", ".join(each.kinds))
        for each in named
    ]


def _is_one_of_several(stream: Candidate, streams: Sequence[Candidate]) -> bool:
    logs = [each for each in streams if each.kinds or not each.name]
    return bool(stream.name) and (len(logs) > 1 or not stream.kinds)


def _without_rivals(gives: dict[str, set[str]]) -> list[str]:
    """The parts to take, with that first whose times the log is to have. None if two are rivals."""
    chosen: list[str] = []
    have: set[str] = set()

    def rank(name: str) -> int:
        """Calibrated readings come before the parts of one, and those before raw readings."""
        return 2 if _LESSER.search(name) else int(gives[name] <= {"free_accel", "gravity"})

    for tier in range(3):
        names = [name for name in gives if rank(name) == tier and not gives[name] & have]
        given = [quantity for name in names for quantity in gives[name]]
        if len(given) > len(set(given)):
            return []
        chosen, have = chosen + names, have | set(given)
        if "accel" in have or have >= {"free_accel", "gravity"}:
            have |= {"accel", "free_accel", "gravity"}
    leads = (*LEADS, "")
    return sorted(
        chosen, key=lambda name: min(i for i, q in enumerate(leads) if q in gives[name] or not q)
    )


def _joined(streams: Sequence[Stored], notes: Sequence[str]) -> Stored:
    main, *others = streams
    return replace(main, companions=[*main.companions, *others], notes=[*notes, *main.notes])
