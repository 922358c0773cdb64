"""`point`: what is to be followed, at which times, and within which mount's limits."""

import inspect
import math
import os
import weakref
from contextlib import ExitStack
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from polhode import memory
from polhode.errors import InputError, suggestion
from polhode.formats.platforms import Pointing, built
from polhode.formats.pointing import PointingOptions, from_a_site, read_pointing
from polhode.formats.reader import ReadOptions
from polhode.jit.elementwise import Array
from polhode.logs.timing import row_count, row_times
from polhode.logs.trajectory import Trajectory
from polhode.passes.result import Pass
from polhode.pointing.mount import Mount, Plan
from polhode.pointing.path import Path

_DEFAULT_RATE = 100.0
_BYTES_A_ROW = 400


def point(
    source: str | os.PathLike[str] | Trajectory | Path,
    *,
    platform: str | None = None,
    target: str | None = None,
    site: ArrayLike | None = None,
    site_geodetic: ArrayLike | None = None,
    mount: Mount | str | os.PathLike[str] | None = None,
    duration: float | None = None,
    rate: float | None = None,
    short_way: bool = False,
    fers_angles: str | None = None,
    **reading: Any,
) -> Pass:
    """Find where an antenna points, and plan that within a mount's limits, as `polhode point` does.

    Args:
        source: A FERS scenario, a TOML file or an example; a log or a `Trajectory` to look at from
            a site; or a path from `ph.pointing`.
        platform: Which one points, where a file has several.
        target: The platform of a FERS scenario to look at.
        site: East, north and up in metres from a log's origin.
        site_geodetic: Or its latitude and longitude in degrees, and its altitude in metres.
        mount: A `Mount`, or the TOML file of one.
        duration: In seconds. By default it is the source's.
        rate: Samples a second. By default it is the file's, or 100.
        short_way: Go the short way round between waypoints.
        fers_angles: "compass", as in today's FERS, or "legacy": radians, anticlockwise from east.
        **reading: For a log, the options of `read_trajectory`.

    >>> plane = ph.Trajectory(time=[0, 10], position=[[0, 1000, 1000], [2000, 1000, 1000]])
    >>> ph.point(plane, site=[0, 0, 0], rate=1).to_arrow()["azimuth_deg"][5].as_py()
    45.0
    """
    for key in reading.keys() - ReadOptions.__annotations__:  # Only a log's reader would notice.
        known = [*inspect.getfullargspec(point).kwonlyargs, *ReadOptions.__annotations__]
        raise InputError(f"point takes no '{key}'. {suggestion(key, known)}")
    sites = {"site": site, "site_geodetic": site_geodetic}
    sites = {key: each for key, each in sites.items() if each is not None}
    reading["select"] = reading.get("select") or target
    for name, given in (("duration", duration), ("rate", rate)):
        if not isinstance(given, Real | None):
            raise InputError(f"point: {name} is {given!r:.80}. Give a number.")
    options = PointingOptions(platform, target, sites, duration, short_way, fers_angles, reading)
    with ExitStack() as resources:
        found = _followed(source, options, resources)
        if (duration := found.duration if duration is None else duration) is None:
            place = found.name if isinstance(source, Path) else source
            raise InputError(f"{place} does not say for how long. Give --duration S.")
        rate = next(r for r in (rate, found.sample_rate, _DEFAULT_RATE) if r is not None)
        times = found.start + _times(duration, rate)
        plan = _planned(found, mount, times)
        result = Pass(found._replace(duration=duration), plan, times)
        if found.write_back:  # It reads the scenario's files again.
            weakref.finalize(result, resources.pop_all().close)
    return result


def _followed(source: Any, options: PointingOptions, resources: ExitStack) -> Pointing:
    if isinstance(source, Trajectory):
        if not options.site:
            raise InputError("point: a Trajectory needs a site or a site_geodetic to look from.")
        return from_a_site("target", source, options)
    if isinstance(source, Path):
        if options.site:
            raise InputError("point: a path has its own place. Leave out the site.")
        name = options.platform or type(source).__name__
        start, end = source._span or (0.0, None)
        return Pointing(name, source, start, None if end is None else end - start)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"point takes a file, a Trajectory or a pointing path, not {type(source).__name__}."
        )
    return read_pointing(os.fspath(source), options, resources)


def _planned(found: Pointing, mount: Any, times: Array) -> Plan | None:
    if isinstance(mount, Mount):
        return mount.plan(found.path, times)
    limited = found.mount
    if isinstance(mount, str | os.PathLike):
        from polhode.formats.pointing_toml import read_mount

        limited = read_mount(os.fspath(mount))
    elif mount is not None:
        raise InputError(f"point: mount must be a Mount or a file, not {type(mount).__name__}.")
    return limited and built(limited.place, limited.mount.plan, path=found.path, times=times)


def _times(duration: float, rate: float) -> Array:
    if not (0.0 < duration < math.inf and 0.0 < rate < math.inf):
        raise InputError(f"The duration ({duration:g}) and the rate ({rate:g}) must be positive.")
    rows = row_count(duration, rate)
    memory.require(rows * _BYTES_A_ROW, f"{rows:,} rows", "Lower --rate or --duration.")
    return row_times(duration, rate)
