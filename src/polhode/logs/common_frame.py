"""Where two logs meet: brings one onto the other's origin, axes and clock."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from polhode.errors import InputError, warn
from polhode.frames.convention import axes_of
from polhode.frames.geodesy import between_origins, first_fix, local_axes, local_positions
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.log import ELLIPSOID, Log
from polhode.logs.origins import SAME_PLACE, fitted

if TYPE_CHECKING:
    from polhode.logs.trajectory import Trajectory

Names = tuple[str, str]  # What messages call the log that is moved, and the other.
Say = Callable[[str], None]  # Takes a warning.

_SCATTERS = 3.0  # Origins that are only fitted must be this many times their scatter apart.
_PROJECTED = 0.01  # Of the distance: how far a map's or a sphere's positions may be from ours.
_DATED = 3e8  # In seconds since 1970. No device has been on for these ten years.
_ALIASES = {"J2000": "EME2000"}


def in_frame_of(log: "Trajectory", other: Log, names: Names) -> "Trajectory":
    """The log on the other's clock and, if that is a trajectory too, on its origin."""
    if "position" in other._QUANTITIES:
        log = on_origin_of(log, other, names)  # type: ignore[arg-type]
    return on_clock_of(log, other)


def met(
    log: "Trajectory", other: "Trajectory", names: Names, say: Say, *, shifted_later: bool
) -> tuple["Trajectory", "Trajectory"]:
    """Both in the other's frame, with each quantity against the same level in both."""
    moved = on_origin_of(log, other, names, say, shifted_later=shifted_later)
    if origins_apart(log, moved):
        other = in_origin_axes(other, _local_level(moved))
    return on_clock_of(moved, other), other


def on_clock_of(log: "Trajectory", other: Log) -> "Trajectory":
    """With times from the other's epoch, and in its time system."""
    ours, theirs = (each.source.time_system if each.source else "" for each in (log, other))
    if (log.epoch_ns, ours) == (other.epoch_ns, theirs):
        return log
    time, source = log._time_on(other), log.source
    if source and len(log):
        lead = round(time[0] - log.time[0] - (log.epoch_ns - other.epoch_ns) / 1e9, 3)
        spans = tuple(tuple(end + round(lead * 1e9) for end in span) for span in source.spans)
        source = replace(source, time_system=theirs if lead else ours, spans=spans)
    shift = float(time[0] - log.time[0]) if len(log) else 0.0
    moments: dict[str, Any] = {
        "events": {
            name: replace(each, time=each.time + shift) for name, each in log.events.items()
        },
        "crashed": {run: t + shift for run, t in log.crashed.items()},
        "diverged": {run: t + shift for run, t in log.diverged.items()},
        "status": log.status and log.status._shifted(shift),
    }
    return replace(log, time=time, epoch_ns=other.epoch_ns, source=source, _stamps=None, **moments)


def no_overlap(time: Array, other_time: Array, epoch_ns: int, names: Names) -> str | None:
    """Why two logs share no time, if they do not. Both count from that epoch."""
    if time[0] <= other_time[-1] and other_time[0] <= time[-1]:
        return None
    dated = [bool(each[0] + epoch_ns / 1e9 > _DATED) for each in (time, other_time)]

    def span(times: Array, has_dates: bool) -> str:
        first, last = times[[0, -1]] + epoch_ns / 1e9
        if has_dates and last < 9e9:
            return f"{np.datetime64(round(first * 1e3), 'ms')}, for {last - first:.3f} s"
        return f"{first:.3f} to {last:.3f} s"

    cause = (
        f" The {names[dated[1]]} has dates, and the {names[dated[0]]} counts from a start of its "
        "own, such as its boot, so nothing relates their clocks."
    )
    return (
        f"The {names[0]} ({span(time, dated[0])}) and the {names[1]} "
        f"({span(other_time, dated[1])}) do not overlap in time." + cause * (dated[0] != dated[1])
    )


def placed(log: "Trajectory") -> "Trajectory":
    """With positions, if it has only latitudes and longitudes: from its origin or its first fix."""
    if log.position is not None or log.geodetic is None or log.world != "ENU":
        return log
    if (origin := first_fix(log.geodetic) if log.origin is None else log.origin) is None:
        return log
    return replace(log, position=local_positions(log.geodetic, origin), origin=origin)


def on_origin_of(
    log: "Trajectory",
    other: "Trajectory",
    names: Names,
    say: Say = warn,
    *,
    shifted_later: bool = False,
) -> "Trajectory":
    """With positions from the other's origin, and all in the other's axes.

    What cannot be related is taken as the same, with a warning. Where the log is to be
    `shifted_later`, as by an alignment, there is none about where the origins are.
    """
    log, other = placed(_in_axes_of(log, other, names, say)), placed(other)
    if log.world != other.world or axes_of("world", log.world) is None:
        return log
    if shifted_later or log.position is None or other.position is None:
        say = _unsaid
    (ours, our_scatter), (theirs, their_scatter) = _origin(log), _origin(other)
    if ours is None or theirs is None:
        if log.runs is not None and log.geodetic is not None and theirs is not None:
            raise InputError(f"The {names[0]}'s runs have no one origin. Take one, with of_run.")
        known, origin = (other, theirs) if ours is None else (log, ours)
        if origin is not None and known.scenario is None:  # A scenario's logs share its site.
            has, lacks = names[::-1] if ours is None else names
            say(
                f"The {has}'s origin is at {place_in_words(origin)}, and the {lacks} does not say "
                "where its own is, so it is taken as the same. If it is not, give it its latitudes "
                "and longitudes, or in Python dataclasses.replace(log, origin=[lat, lon, alt])."
            )
        return log
    rise, doubt = _rise(log, other, theirs[2] - ours[2], names)
    if doubt:
        say(doubt)
    ours = ours + np.array([0.0, 0.0, rise])
    apart, scatter = np.linalg.norm(between_origins(ours, theirs)[1]), our_scatter + their_scatter
    if apart <= SAME_PLACE + _SCATTERS * scatter:
        return log
    if scatter:
        say(
            f"The origins of the {names[0]} and the {names[1]} are about {apart:,.0f} m apart, "
            "which is allowed for. That is from their latitudes and longitudes, which follow "
            f"their positions only to {scatter:.2g} m."
        )
    log = replace(log, origin=ours)
    if rise and log.source and other.source:
        source = replace(log.source, height_datum=other.source.height_datum)
        geodetic = None if log.geodetic is None else log.geodetic + np.array([0.0, 0.0, rise])
        log = replace(log, source=source, geodetic=geodetic)
    return from_origin(log, theirs, _local_level(other))


def from_origin(log: "Trajectory", origin: Array, level: Collection[str] = ()) -> "Trajectory":
    """A log that has an origin, measured from another and in the east-north-up axes there.

    Of the quantities that it has against each row's own level, those in `level` stay so.
    """
    log = in_origin_axes(log, level)
    turn, shift = between_origins(log.origin, origin)
    axes: Any = axes_of("world", log.world)
    unturned = {key: getattr(log, key) for key in _local_level(log)}
    return replace(_moved(log, axes @ turn @ axes.T, axes @ shift), **unturned, origin=origin)


def in_origin_axes(log: "Trajectory", but: Collection[str] = ()) -> "Trajectory":
    """With what is against each row's own level turned to the origin's, by 0.009° a km."""
    level = _local_level(log)
    if not (keys := [key for key in level if key not in but]) or log.source is None:
        return log
    turns = level_in_world(log)
    changes: dict[str, Any] = {}
    if "attitude" in keys:
        changes["attitude"] = turns @ log.attitude
    if "velocity" in keys:
        missing = np.isnan(log.velocity)
        turned = turns.rotate(np.where(missing, 0.0, log.velocity))
        changes["velocity"] = np.where(missing, np.nan, turned)
    source = replace(log.source, local_level=tuple(key for key in level if key in but))
    return replace(log, source=source, **changes)


def level_in_world(log: "Trajectory") -> SO3:
    """East, north and up at each row's place, or at the last that is known, in the origin's."""
    known = np.isfinite(log.geodetic[:, :2]).all(axis=1)
    rows = np.maximum.accumulate(np.where(known, np.arange(len(log)), known.argmax()))
    places = log.geodetic[rows] if known.any() else np.tile(log.origin, (len(log), 1))
    return SO3.from_matrix(local_axes(log.origin).T @ local_axes(places))


def _local_level(log: "Trajectory") -> list[str]:
    is_placed = log.geodetic is not None and log.origin is not None and log.world == "ENU"
    stated = log.source.local_level if log.source and is_placed and log.runs is None else ()
    return [key for key in stated if getattr(log, key) is not None]


def origins_apart(log: "Trajectory", other: "Trajectory") -> float:
    """In metres, or zero if either has no positions or no origin."""
    if any(each.position is None or each.origin is None for each in (log, other)):
        return 0.0
    apart = float(np.linalg.norm(between_origins(log.origin, other.origin)[1]))
    return apart * (apart > SAME_PLACE)


def place_in_words(place: Array) -> str:
    return "{:.7f}°, {:.7f}°, {:.2f} m".format(*place)


def _unsaid(_: str) -> None:
    pass


def _origin(log: "Trajectory") -> tuple[Array | None, float]:
    """And how far off it may be. Noisy fixes beside the positions give it roughly."""
    if log.position is None or log.geodetic is None or log.runs or _suits_its_rows(log):
        return log.origin, 0.0
    fit = fitted(log.position, log.geodetic) if log.world == "ENU" else None
    return (log.origin, 0.0) if fit is None else (fit.origin, fit.scatter)


def _suits_its_rows(log: "Trajectory") -> bool:
    """An origin stays with a log whose positions are replaced, and may then be stale."""
    if log.origin is None or log.world != "ENU":
        return log.origin is not None
    rows = slice(None, None, len(log) // 16 + 1)
    position, expected = log.position[rows], local_positions(log.geodetic[rows], log.origin)
    off = np.linalg.norm(position - expected, axis=1) - _PROJECTED * np.linalg.norm(
        expected, axis=1
    )
    return bool(np.fmin.reduce(off, initial=np.inf) <= SAME_PLACE or np.isnan(off).all())


def _in_axes_of(log: "Trajectory", other: "Trajectory", names: Names, say: Say) -> "Trajectory":
    ours, theirs = (_ALIASES.get(name := each.world.upper(), name) for each in (log, other))
    if ours == theirs:
        return log
    own, wanted = axes_of("world", ours), axes_of("world", theirs)
    if own is not None and wanted is not None:
        return replace(_moved(placed(log), wanted @ own.T, np.zeros(3)), world=other.world)
    say(
        f"The {names[0]}'s world frame is {log.world} and the {names[1]}'s is {other.world}. "
        "Nothing relates them, so they are taken as the same. If they are not, read both in one "
        "frame, with --from or convention=."
    )
    return log


def _rise(
    log: "Trajectory", other: "Trajectory", to_other: float, names: Names
) -> tuple[float, str]:
    """What takes the log's altitudes to the other's datum, and any doubt that remains."""
    flat = [_lacks_altitudes(each) for each in (log, other)]
    if flat[0] != flat[1]:
        return to_other, (
            f"The {names[flat[1]]} has no altitudes, so its origin is taken as level with the "
            f"{names[flat[0]]}'s. Give it a column of altitudes."
        )
    ours, theirs = (each.source.height_datum if each.source else "" for each in (log, other))
    if not (ours and theirs) or ours == theirs:
        return 0.0, ""
    for each in (log, other):
        geoid = each.extras.get("geoid_height", np.empty(0))
        if geoid.dtype.kind == "f" and len(geoid := geoid[np.abs(geoid) > 0.0]):
            return float(geoid[0] if theirs == ELLIPSOID else -geoid[0]), ""
    return 0.0, (
        f"The height datums differ: the {names[0]}'s altitudes are above {ours}, and the "
        f"{names[1]}'s above {theirs}. They are taken as alike, so heights are off by the geoid's, "
        "which is up to 106 m. Add that to the altitudes above sea level."
    ).replace(f"above {ELLIPSOID}", f"above the {ELLIPSOID}")


def _lacks_altitudes(log: "Trajectory") -> bool:
    """Its reader notes that, and makes them zero."""
    notes = log.source.notes if log.source and log.geodetic is not None else ()
    return any("altitude" in note and "taken as zero" in note for note in notes)


def _moved(log: "Trajectory", turn: Array, shift: Array) -> "Trajectory":
    """What a simulation recorded beside its rows would be in the old frame, and is left behind."""
    changes: dict[str, Any] = {"events": {}, "fixes": None}
    for key, offset in (("position", shift), ("velocity", 0.0)):
        if (rows := getattr(log, key)) is not None:
            missing = np.isnan(rows)  # A receiver may give no vertical part.
            moved = np.where(missing, 0.0, rows) @ turn.T + offset
            changes[key] = np.where(missing @ (np.abs(turn.T) > 0.1), np.nan, moved)
    if log.attitude is not None:
        changes["attitude"] = SO3.from_matrix(turn) @ log.attitude
    return replace(log, **changes)
