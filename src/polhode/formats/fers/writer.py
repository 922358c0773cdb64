"""Writes FERS scenarios: of trajectories or pointing paths, or a copy with a new rotation."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO
from xml.sax.saxutils import quoteattr

import numpy as np

from polhode.errors import InputError, warn
from polhode.formats.fers.document import FersScenario, Platform
from polhode.formats.fers.motion import COORDINATES
from polhode.formats.tabular import complete_rows
from polhode.jit.elementwise import Array
from polhode.jit.threads import Progress
from polhode.pointing.path import Path

_STILL = ("startazimuth", "startelevation", "azimuthrate", "elevationrate")
_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _elements(tags: Sequence[str]) -> str:
    """A template for their numbers."""
    return "".join(f"<{tag}>{{!r}}</{tag}>" for tag in tags)


def _path(tag: str, point: str, tags: Sequence[str], time: Array, rows: Array) -> Iterator[str]:
    is_still = (rows == rows[0]).all()
    yield f'<{tag} interpolation="{"static" if is_still else "linear"}">\n'
    line = f"      <{point}>{_elements((*tags, 'time'))}</{point}>\n"
    for row in np.column_stack([rows, time])[: 1 if is_still else None]:
        yield line.format(*row.tolist())
    yield f"    </{tag}>"


def _rotation(time: Array, angles: Array | None) -> Iterable[str]:
    if angles is None:
        return [f"<fixedrotation>{_elements(_STILL).format(0, 0, 0, 0)}</fixedrotation>"]
    return _path("rotationpath", "rotationwaypoint", ("azimuth", "elevation"), time, angles)


def _platform(name: str, time: Array, position: Array, angles: Array | None) -> Iterator[str]:
    yield f"  <platform name={quoteattr(_NOT_XML.sub('?', name))}>\n    "
    yield from _path("motionpath", "positionwaypoint", COORDINATES, time, position)
    yield "\n    "
    yield from _rotation(time, None if angles is None else np.degrees(angles))
    yield "\n  </platform>\n"


def _write(file: BinaryIO, time: Array, origin: Any, *platforms: Iterable[str]) -> None:
    times = _elements(("starttime", "endtime")).format(*time[[0, -1]].tolist())
    place = '    <origin latitude="{!r}" longitude="{!r}" altitude="{!r}"/>\n'
    head = (
        '<?xml version="1.0" encoding="UTF-8"?>\n<simulation name="polhode">\n  <parameters>\n'
        f"    {times}\n    <!-- Set the sample rate, and add the radars and their signals. -->\n"
        f"    <rate>1e6</rate>\n{'' if origin is None else place.format(*origin.tolist())}"
        "  </parameters>\n"
    )
    for part in ([head], *platforms, ["</simulation>\n"]):
        file.writelines(line.encode() for line in part)


def _look_angles(direction: Array) -> Array:
    """FERS interpolates them as they are written, so the azimuth is not wrapped."""
    east, north, up = direction.T
    azimuth = np.unwrap(np.arctan2(east, north) % math.tau)
    return np.column_stack([azimuth, np.arctan2(up, np.hypot(east, north))])


def _compass_angles(path: Path, time: Array) -> Array:
    """Against the world, as FERS has them."""
    if path._base(time[:1]) is not None:
        return _look_angles(np.asarray(path.direction(time)))
    azimuth, elevation = path.mount_angles(time).T
    return np.column_stack([azimuth if path._sense < 0.0 else 0.5 * math.pi - azimuth, elevation])


def write(log: Any, file: BinaryIO, progress: Progress | None) -> None:
    """A trajectory as a platform, which looks along body x if it has an attitude."""
    kept = ("velocity", "attitude", "geodetic")  # The first and the last follow from the rest.
    whole = complete_rows(log, "FERS", ["position"], kept, keeps_origin=True)
    time, angles = log.time[whole], None
    if not len(time) or (np.diff(time) <= 0.0).any():
        raise InputError("A FERS path needs positions at rising times. Write CSV or Parquet.")
    if log.attitude is not None and np.isfinite(log.attitude._numbers[whole]).all():
        forward, left, _ = np.moveaxis(log.attitude[whole].as_matrix(), -1, 0)
        angles = _look_angles(forward)
        if np.abs(left[:, 2]).max() > 1e-9:
            warn("Left out, since the FERS format has no place for it: the roll.")
    elif log.attitude is not None:
        warn("Left out, since FERS cannot do without it in any row: the attitude.")
    name = log.source and (log.source.object_name or log.source.stream)
    _write(file, time, log.origin, _platform(name or "body", time, log.position[whole], angles))


def write_pointing(
    file: BinaryIO, name: str, path: Path, time: Array, followed: Path, called: str
) -> None:
    """A platform that points along a path. If it has `followed` a target, that is another."""
    own, *target = followed._places(time)
    called = f"{name} target" if called in ("", name) else called
    platforms = [_platform(name, time, own, _compass_angles(path, time))]
    platforms += [_platform(called, time, each, None) for each in target]
    _write(file, time, None, *platforms)


def write_back(
    file: BinaryIO, scenario: FersScenario, platform: Platform, path: Path, time: Array, kind: Any
) -> None:
    """The scenario with that platform's rotation replaced, in angles of the `kind` that it has."""
    from defusedxml import minidom

    def among(parent: Any, *tags: str) -> list[Any]:
        return [each for each in parent.childNodes if str(each.localName).lower() in tags]

    angles = _compass_angles(path, time)
    if kind == "legacy":
        angles[:, 0] = 0.5 * math.pi - angles[:, 0]
    document = minidom.parse(str(scenario.file.path), forbid_external=False)
    index = scenario.root.all("platform").index(platform.element)
    node = among(document.documentElement, "platform")[index]
    old, mark = among(node, "fixedrotation", "rotationpath"), document.createComment("\0")
    node.insertBefore(mark, old[0] if old else among(node, "motionpath")[0].nextSibling)
    for each in old:
        node.removeChild(each)
    before, after = document.toxml("UTF-8").split(b"<!--\0-->")
    lines = _rotation(time, np.degrees(angles) if scenario.in_degrees(kind) else angles)
    file.writelines([before, *(line.encode() for line in lines), after, b"\n"])
