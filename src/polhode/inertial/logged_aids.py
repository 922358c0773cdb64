"""The aids that logs have, and whether they fit."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from polhode.algebra.matrix import Mat3
from polhode.errors import InputError, warn
from polhode.estimation import aids
from polhode.inertial import events, forward_axis
from polhode.inertial.aid import Aid
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.events import Series
from polhode.inertial.keyframes import grid_of
from polhode.inertial.result import Navigation
from polhode.logs.log import Log

if TYPE_CHECKING:
    from polhode.formats.aids import LoggedAid

# For each kind, the least sigma that is believed, and the seconds between the readings that are
# used. Real sensors' errors are not white, so more of them would only seem to help.
USUAL = {
    "barometer": (0.5, 0.5),
    "wheel_speed": (0.1, 0.2),
    "body_velocity": (0.15, 0.2),
    "range": (0.15, 0.0),
}
_MOST_REFUSED, _MOST_MEAN = 0.25, 3.0
_FEW, _A_YEAR = 0.05, 3e7
_CHECK = "(check its sigma, axes and delay)"

Settings = Mapping[str, Mapping[str, Any]]


def read_aids(
    path: str | os.PathLike[str], settings: Settings | None = None, **options: Any
) -> list[Aid]:
    """The barometer, wheel speeds, body velocities and ranges that a log has, for `navigate`.

    They have the sigmas of usual sensors, and `navigate` leaves out any that does not fit.

    Args:
        path: A log in any format, or a table.
        settings: Arguments for the methods of `Aid`, by the name of the method, such as
            `{"wheel_speed": {"sigma": 0.05, "lever_arm": [-1.2, 0, -0.8]}}`.
        options: Those of `ph.read_imu`.
    """
    from polhode.formats.reader import reading

    with reading(path, **options) as reader:
        return as_aids(reader.aids(), settings)


def in_extras(logs: Iterable[Log | None]) -> list[Aid]:
    if not (fitting := [log for log in logs if log is not None and log.extras and not log.runs]):
        return []
    from polhode.formats.aids import aids_in

    return as_aids(each for log in fitting for each in aids_in(log))


def as_aids(logged: Iterable["LoggedAid"], settings: Settings | None = None) -> list[Aid]:
    """All ranges, and the first of each other kind. A stream that comes twice counts once."""
    found, settings, seen = dict[str, list[Aid]](), settings or {}, set[bytes]()
    for stored, name, epoch_ns, time, values, stated, notes in logged:
        kind = "wheel_speed" if stored == "speed" else stored
        if (content := values.tobytes()) in seen:
            continue
        seen.add(content)
        if kind in found and kind != "range":
            warn(f"There is a second {kind.replace('_', ' ')}, {name}, which is left out.")
            continue
        (least, period), rows = USUAL[kind], np.arange(len(time))
        if period:
            rows = np.unique((time - time[0] + events.SAME_TIME) // period, return_index=True)[1]
        sigma = least if stated is None else np.fmax(stated[rows], least * bool(period))
        parts = (values[:, 0], values[:, 1:]) if kind == "range" else (values[rows],)
        aid = getattr(Aid, kind)(time[rows], *parts, **{"sigma": sigma, **settings.get(kind, {})})
        said = tuple(f"{aid.name} ({name}): {note}" for note in notes)
        found.setdefault(kind, []).append(replace(aid, _found_at=epoch_ns, _notes=said))
    if idle := sorted(settings.keys() - found.keys()):
        raise InputError(
            f"There are settings for '{idle[0]}', but the aids that were found are: "
            f"{', '.join(found) or 'none'}. Leave those settings out, or check the log's columns."
        )
    return [aid for each in found.values() for aid in each]


def is_found_odometer(aid: Aid) -> bool:
    return aid._found_at is not None and isinstance(aid._parts[0].aid, aids.BodyVelocity)


def lined_up(
    given: Sequence[Aid], samples: BridgedLog, epoch_ns: int, taken: Iterable[str], notes: list[str]
) -> dict[str, tuple[Aid, list[Series]]]:
    """The readings of each that are within the IMU's log, by a name that is not `taken`."""
    if len(given) > events.MOST_AIDS:
        raise InputError(
            f"navigate: there are over {events.MOST_AIDS} aids, the limit. Join those of one kind."
        )
    found, names, (start, end) = {}, set(taken), samples.time[[0, -1]]
    for aid in given:
        shift = (_epoch_of(aid, epoch_ns) - epoch_ns) / 1e9
        name = next(
            x for x in (aid.name, *(f"{aid.name} {n}" for n in range(2, 99))) if x not in names
        )
        parts = []
        for each in aid._parts:
            time = each.time + shift if aid._is_timed else samples.time[grid_of(samples.time)]
            each = each if aid._is_timed else each.picked(np.zeros(len(time), int))
            usable = (start - events.SAME_TIME <= time) & (time <= end) & each.sigmas.any(axis=1)
            rows = np.flatnonzero(usable)[np.argsort(time[usable], kind="stable")]
            kept = replace(each, time=time, name=name).picked(rows)
            parts.append(kept.spaced(np.diff(kept.time, prepend=-np.inf)))
        try:
            if not any(len(each.time) for each in parts):
                raise ValueError(
                    f"it has no reading within the IMU's log ({start:.3f} to {end:.3f} s). Put "
                    "both on one clock"
                )
            parts = parts if aid._is_mounted else [_mounted(parts[0], samples)]
        except ValueError as error:
            if aid._found_at is None:
                raise InputError(f"navigate: {name}: {error}.") from None
            notes.append(f"the {name} was not used, as {error}")
            continue
        names.add(name)
        found[name] = aid, parts
    return found


def _epoch_of(aid: Aid, epoch_ns: int) -> int:
    """That of the IMU's log, unless it has its own or its times are whole Unix stamps."""
    if aid._found_at is not None:
        return aid._found_at
    is_unix = aid._is_timed and aid._parts[0].time.max(initial=0.0) > 0.5e-9 * epoch_ns > _A_YEAR
    return 0 if is_unix else epoch_ns


def _mounted(wheels: Series, samples: BridgedLog) -> Series:
    if (matrix := forward_axis.to_vehicle(samples, wheels.time, wheels.values[:, 0])) is None:
        raise ValueError(
            "the log does not show which way the vehicle points in the IMU's axes. Give "
            "Aid.wheel_speed its mounting"
        )
    return replace(wheels, aid=aids.BodyVelocity(Mat3.of(matrix.tolist())))


def with_those_that_fit(
    given: dict[str, tuple[Aid, list[Series]]],
    solve: Callable[[tuple[Series, ...], list[str]], Navigation],
    notes: list[str],
    has_fixes: bool,
) -> Navigation:
    """One that was found in a log is left out if it does not fit the fixes. Others are named.

    With no fixes, any ranges, positions and velocities take their place.
    """
    anchors = [n for n, (_, x) in given.items() if not has_fixes and any(y.is_anchor for y in x)]
    judged = [name for name in given if name not in anchors] if has_fixes or anchors else []
    truth = "fixes" if has_fixes else "other aids"

    def strain(found: Navigation) -> int:
        return _strain(found) if has_fixes else _strain_of(found, anchors)

    def without(names: Collection[str]) -> tuple[Navigation, list[str]]:
        series = (each for name, (_, parts) in given.items() if name not in names for each in parts)
        return solve(tuple(series), said := list[str]()), said

    found, said = without(())
    optional = [name for name in judged if given[name][0]._found_at is not None]
    if out := [name for name in optional if _fault(found, name)]:
        notes += [f"the {name} was not used, as {_fault(found, name)}" for name in out]
        found, said = without(out)
    left = [name for name in judged if name not in out]
    suspects = [[name] for name in left] + [left] * (len(left) > 1)
    if left and strain(found):
        names, other = min(((x, without(out + x)) for x in suspects), key=lambda x: strain(x[1][0]))
        is_better, which = 2 * strain(other[0]) <= strain(found), " and the ".join(names)
        if is_better and set(names) <= set(optional):
            notes.append(f"the {which} went unused, as the {truth} fit better without")
            (found, said), out = other, out + names
        elif is_better:
            notes.append(f"the {which} does not fit, as the {truth} fit better without {_CHECK}")
    for name in (name for name in given if name not in out):
        notes += given[name][0]._notes
        if fault := _fault(found, name):
            notes.append(f"the {name} does not fit, as {fault} {_CHECK}")
    notes += said
    return found


def _strain(found: Navigation) -> int:
    """How many fixes did not fit, if that is more than any receiver's few."""
    seen = found.innovations
    count = 1 + len(found.jumps) + (int(seen.refused.sum()) if seen else 0)
    return count * bool(seen and (found.fit == "optimistic" or count > 1 + _FEW * len(seen.time)))


def _strain_of(found: Navigation, names: Sequence[str]) -> int:
    """The same of some aids' readings."""
    refused = sum(found.aids[name].refused for name in names)
    is_many = refused > _FEW * sum(found.aids[name].used for name in names)
    return (1 + refused) * (is_many or any(_fault(found, name) for name in names))


def _fault(found: Navigation, name: str) -> str:
    use = found.aids[name]
    if use.refused > _MOST_REFUSED * (count := use.used + use.refused):
        return f"{use.refused:,} of its {count:,} readings were beyond the gate"
    if use.mean_nis > _MOST_MEAN and use.used > 9:
        return f"it is {use.mean_nis**0.5:.1f} times as far from the estimate as its sigma allows"
    return ""
