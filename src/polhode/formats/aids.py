"""The aids to navigation that a log has beside its IMU and its fixes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from polhode.errors import InputError
from polhode.formats.aid_columns import aid_labels, readings_named
from polhode.formats.aid_readings import RANGE, AidColumns
from polhode.frames.convention import HOUSE
from polhode.jit.elementwise import Array
from polhode.logs.log import Log


class LoggedAid(NamedTuple):
    """One sensor's readings, in SI and the house convention, in order of time.

    | `kind` | `values` |
    | --- | --- |
    | "barometer" | (n,), the pressure altitude |
    | "speed" | (n,), the forward speed over the ground, from wheels |
    | "body_velocity" | (n, 3), with NaN for an axis that is not measured |
    | "range" | (n, 4): the distance, and the beacon's east, north and up |

    Attributes:
        name: Its topic or its columns, for messages.
        time: (n,), in seconds since `epoch_ns`. Only ranges to several beacons may share a time.
        sigma: (n,), or (n, 3) for a body velocity. None unless the log states it for every reading.
        notes: What had to be assumed.
    """

    kind: str
    name: str
    epoch_ns: int
    time: Array
    values: Array
    sigma: Array | None = None
    notes: tuple[str, ...] = ()


def aids_in(log: Log) -> list[LoggedAid]:
    """Those among a log's extras, by the names of their columns."""
    numeric = [name for name, column in log.extras.items() if column.dtype.kind in "fiu"]
    if not (labels := aid_labels({name: name for name in numeric})):
        return []
    if len(log._shape) > 1 and log._shape[0] > 1:
        raise InputError(f"The log has {log._shape[0]:,} runs, and aids are of one. Pick a run.")
    found = readings_named(
        labels,
        lambda name: log.extras[name].astype(float).ravel(),
        log.source.convention if log.source else HOUSE,
    )
    return timed(found, log.epoch_ns, log.time)


def timed(sensors: Iterable[AidColumns], epoch_ns: int, time: Array) -> list[LoggedAid]:
    """Without the rows that have no reading, or whose time is NaN or that of an earlier row."""
    found = []
    for kind, name, values, sigma, notes in sensors:
        values = np.where(np.isinf(values), np.nan, values)
        own = np.resize(time, len(values))  # The ranges to each beacon follow one another.
        known = ~np.isnan(values if values.ndim > 1 else values[:, None])
        rows = np.flatnonzero((known.all(1) if kind == RANGE else known.any(1)) & ~np.isnan(own))
        rows = rows[np.argsort(own[rows], kind="stable")]
        if kind != RANGE:
            rows = rows[np.diff(own[rows], prepend=-np.inf) > 0.0]
        if len(rows):
            stated = None if sigma is None else _stated(sigma[rows], values[rows])
            found.append(LoggedAid(kind, name, epoch_ns, own[rows], values[rows], stated, notes))
    return found


def _stated(sigma: Array, values: Array) -> Array | None:
    """Zero stands for "not known"."""
    unmeasured = np.isnan(values) if sigma.shape == values.shape else False
    is_whole = (((sigma > 0.0) & (sigma < np.inf)) | unmeasured).all()
    return np.where(unmeasured, np.nan, sigma) if is_whole else None
