"""[[mission]]: one table a kind of segment."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polhode.control.each_run import Unplannable
from polhode.control.route import Route
from polhode.engine.metrics import Metric
from polhode.errors import InputError
from polhode.formats.toml_tables import Kinds
from polhode.scenario.by_run import by_run
from polhode.scenario.checks import Checks
from polhode.scenario.tables.initial import Initial
from polhode.scenario.tables.mission import curves
from polhode.scenario.tables.mission.segment import Segment, rows_of
from polhode.scenario.tables.surroundings import Ground

MAX_SEGMENTS = 1000
TRACK_FIGURES = (
    Metric("cross_track_rmse", "rms", "cross_track_error"),
    Metric("peak_cross_track_error", "max", "cross_track_error"),
)

SEGMENTS = Kinds(
    {
        "hover": curves.Hover,
        "line": curves.Line,
        "circle": curves.Circle,
        "lissajous": curves.Lissajous,
        "waypoints": curves.Waypoints,
        "polynomial": f"{__name__}.polynomial:Polynomial",
        "avoid": curves.Avoid,
        "legs": f"{__name__}.tracks:Legs",
        "survey": f"{__name__}.tracks:Survey",
        "plan": f"{__name__}.plan:Plan",
        "land": curves.Land,
    }
)


def start_yaw(initial: Initial, checks: Checks) -> Any:
    """The twist about the vertical."""
    try:
        attitude = by_run(lambda each: each.level_attitude(checks), checks, initial)
    except InputError:  # Quaternions that are drawn around zero have no middle.
        return 0.0
    yaw = 2.0 * np.arctan2(attitude.z, attitude.w)
    return yaw - math.tau * np.round(yaw / math.tau)


def planned(
    segments: Sequence[Segment],
    initial: Initial,
    ground: Ground | None,
    checks: Checks,
    yaw: Any = None,
) -> Route:
    """Without segments, the vehicle is to hold still where it starts. `yaw` is the start's."""
    route = Route(
        rows_of(initial.position),
        rows_of(initial.velocity if segments else (0.0, 0.0, 0.0)),
        rows_of(start_yaw(initial, checks) if yaw is None else yaw),
        rows_of(ground and ground.height),
    )
    begun = 0.0
    for index, segment in enumerate(segments):
        key = f"mission[{index}]" + f" ({segment.name})" * bool(segment.name)
        if segment.start is not None:
            message = "it is before that of an earlier segment.\nPut them in order."
            checks.refuse(f"{key}.start", segment.start < begun, message)
            for lost in route.go_on_at(begun := segment.start):
                checks.doubt(lost, True, f"it is never flown, since {key} starts at {begun:g} s.")
        try:
            segment.extend(route, key, checks)
        except Unplannable as error:
            run = "" if error.run is None else f"in run {checks.runs[error.run]}, "
            raise InputError(checks.worded(key, True, f"{run}{error}")) from None
        route.ends[key] = route.time
        checks.refuse(key, not route.legs, "it goes nowhere.\nAdd a point away from the start.")
    return route
