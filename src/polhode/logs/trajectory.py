"""Where a body was, and how it was turned, over time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError, counted, warn
from polhode.groups.arrays import as_floats, require_finite
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs import common_frame, origins
from polhode.logs.imu import ImuLog
from polhode.logs.legend import Legend
from polhode.logs.log import Log, Quantity
from polhode.logs.spread import Spread
from polhode.logs.timing import Bracket, longest_step

UNIT_LENGTH = 0.02  # How far from one a logged quaternion's length may be.


@dataclass(frozen=True, eq=False)
class Event:
    """When an event occurred in each run, and the state then. All is NaN where it did not."""

    time: Array
    position: Array
    velocity: Array
    attitude: SO3
    angular_velocity: Array

    @staticmethod
    def _of(numbers: Array) -> "Event":
        """From the time and the 13 numbers of a state, along the last axis."""
        time, position, velocity, wxyz, rate = np.split(numbers, [1, 4, 7, 11], axis=-1)
        return Event(time[..., 0][()], position, velocity, SO3._of(wxyz.copy(), wxyz.dtype), rate)


class _Origin:
    """A field that, where it is not given, is inferred when it is first asked for."""

    def __get__(self, log: "Trajectory | None", owner: type | None = None) -> Any:
        if log is None:
            return None
        if "origin" not in vars(log):
            has_both = log.position is not None and log.geodetic is not None and log.world == "ENU"
            vars(log)["origin"] = origins.inferred(log.position, log.geodetic) if has_both else None
        return vars(log)["origin"]

    def __set__(self, log: "Trajectory", given: Any) -> None:
        if given is not None:
            vars(log)["origin"] = origins.checked("Trajectory", given)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Trajectory(Log):
    """A body's states at n times. An ensemble has a leading axis of runs on all but `time`.

    It also has `time`, `epoch_ns`, `world`, `extras` and `source`, as every log does. A quantity
    that it lacks is None, and one that is missing from a row is NaN there.

    Attributes:
        position: (n, 3), in metres east, north and up.
        velocity: (n, 3), in m/s and world axes.
        attitude: An `SO3` of shape (n,) that takes body vectors to the world.
        angular_velocity: (n, 3), in rad/s and body axes.
        geodetic: (n, 3): latitude and longitude in degrees, and altitude in metres.
        origin: (3,): the same of position zero, whose east, north and up the axes are. Unless it is
            given, it is that on which `position` and `geodetic` agree, or None.
        parameters: What each run drew for each dispersed number, by its key in the scenario.
        diverged: For each run that diverged, the time at which it did. Its later rows are NaN.
        crashed: The same for each run that crashed. Its later rows hold the state at impact.
        events: The scenario's events by name, each with its `time` and the state then.
        imu: What the scenario's IMU and magnetometer read, at their own rate.
        fixes: What its source of position fixes gave.
        depth: Its camera's depth images, at their own `time`. They are indexed as an array is.
        scenario: The scenario that was simulated, as it was given and with any overrides.
        seed: The seed of its draws.
        replay: The number that a lone run has in its ensemble, unless it is run 0.
        estimated_error: What `simulate` found with `check=True`: the greatest error in `position`,
            `velocity`, `attitude`, `angular_velocity` and `event_times`, over all rows and runs.
    """

    # Any is for None, which a caller who knows the log should not have to rule out.
    position: Array | Any = None
    velocity: Array | Any = None
    attitude: SO3 | Any = None
    angular_velocity: Array | Any = None
    geodetic: Array | Any = None
    origin: Array | Any = _Origin()
    parameters: Mapping[str, Array] = field(default_factory=dict)
    diverged: Mapping[int, float] = field(default_factory=dict)
    crashed: Mapping[int, float] = field(default_factory=dict)
    events: Mapping[str, Event] = field(default_factory=dict)
    imu: ImuLog | Any = None
    fixes: "Trajectory | Any" = None
    depth: Any = None
    scenario: Mapping[str, Any] | None = None
    seed: int | None = None
    replay: int | None = None
    estimated_error: Mapping[str, Any] | None = None
    _legend: Legend | None = None

    _KIND: ClassVar = "trajectory"
    _QUANTITIES: ClassVar = {
        "position": Quantity.vector("p", "m", "world"),
        "velocity": Quantity.vector("v", "m/s", "world"),
        "attitude": Quantity(("qw", "qx", "qy", "qz"), ("1",) * 4, None),
        "angular_velocity": Quantity.vector("w", "rad/s", "body"),
        "geodetic": Quantity(
            ("latitude_deg", "longitude_deg", "altitude"), ("deg", "deg", "m"), None
        ),
    }

    @staticmethod
    def _of(origin: ArrayLike | None, **fields: Any) -> "Trajectory":
        """Adopt fields that are known to be sound, among them all that have a default factory."""
        log = object.__new__(Trajectory)
        vars(log).update(fields if origin is None else fields | {"origin": np.array(origin)})
        return log

    @property
    def precision(self) -> str | None:
        """That it was simulated in, "float64" or "float32". Its arrays are float64 either way."""
        return None if self.scenario is None else precision_of(self.scenario)

    @property
    def tracking_rmse(self) -> Array | Any:
        """The RMS distance in metres from a simulated mission, for each run. None without one.

        It is taken over every update of the controller, whatever the rate of the rows.
        """
        so_far = self.extras.get("tracking_rmse")
        return None if so_far is None or not len(self) else so_far[..., -1][()]

    @property
    def metrics(self) -> dict[str, Array]:
        """The last value of each of the scenario's metrics by name, for each run.

        That of a run that diverged is NaN.
        """
        names = self._legend.metrics if self._legend and len(self) else ()
        columns = ((name, self._numeric(name)) for name in names)
        return {name: so_far[..., -1][()] for name, so_far in columns if so_far is not None}

    def _numeric(self, name: str) -> Array | None:
        """A column of `extras`, if it is there and holds numbers."""
        column = self.extras.get(name)
        return column if column is not None and column.dtype.kind in "biuf" else None

    @property
    def _featured(self) -> int:
        """The first run that finished or, failing that, the first that did not diverge."""
        runs = range(min(self.runs or 1, 1 + len(self.diverged) + len(self.crashed)))
        return min(runs, key=lambda run: (run in self.diverged, run in self.crashed))

    def _of_run(self, run: int) -> dict[str, Any]:
        endings = {"diverged": self.diverged, "crashed": self.crashed}
        sensors = {"imu": self.imu, "fixes": self.fixes, "depth": self.depth}
        return {
            **super()._of_run(run),
            **{how: {0: times[run]} if run in times else {} for how, times in endings.items()},
            **{name: log.of_run(run) for name, log in sensors.items() if log is not None},
            "events": {
                name: Event(*(x[run] for x in vars(e).values())) for name, e in self.events.items()
            },
            "parameters": {key: drawn[run] for key, drawn in self.parameters.items()},
            "replay": run or None,
            "_legend": self._legend and self._legend.of_run(run),
        }

    def in_frame_of(self, other: Log) -> Self:
        """The same motion on another log's clock and, if that is a trajectory, from its origin.

        Positions, velocities and attitudes turn to the east, north and up there. What cannot be
        related, such as an origin that only one of them has, is taken as the same, with a warning.
        A simulation's `events` and `fixes` are left behind if the origin changes.

        >>> here = ph.Trajectory(time=[0], position=[[0, 0, 0]], origin=[47.0, 8.0, 500.0])
        >>> there = ph.Trajectory(time=[0], position=[[0, 0, 0]], origin=[47.1, 8.0, 500.0])
        >>> there.in_frame_of(here).position[0, 1:].round().tolist()
        [11118.0, -10.0]
        """
        if not isinstance(other, Log):
            raise InputError("Trajectory.in_frame_of takes a Trajectory or an ImuLog.")
        return cast(Self, common_frame.in_frame_of(self, other, ("log", "other log")))

    def at(self, times: ArrayLike | Log, *, max_gap: float | None = None) -> Self:
        """The trajectory at other times: attitude along the geodesic, and the rest linearly.

        `times` is in seconds since this log's epoch, or is another log, whatever its epoch. Nothing
        is made up outside the log or across a step longer than `max_gap`, which by default is five
        times the usual step, and never between the segments of a file. Such rows are NaN, with a
        warning. `extras` are left behind. The result keeps this log's clock and origin: for the
        other log's, use `in_frame_of` first.

        >>> ph.simulate("tumbling-brick").at([0.05, 0.15]).velocity[:, 2].round(3)
        array([-0.49 , -1.471])
        """
        if (
            isinstance(times, Trajectory)
            and (apart := common_frame.origins_apart(self, times)) > 1.0
        ):
            warn(
                f"Trajectory.at: the two logs' origins are {apart:,.3f} m apart, and the result "
                "keeps its own. To set their positions side by side, use "
                "log.in_frame_of(other).at(other)."
            )
        if isinstance(times, Log):
            times = times._time_on(self)
        wanted = np.atleast_1d(as_floats(times, "Trajectory.at: times")).astype(np.float64)
        require_finite(wanted, "Trajectory.at: times", 0)
        if wanted.ndim != 1 or not len(self) or (np.diff(self.time) < 0.0).any():
            raise InputError("Trajectory.at takes one axis of times, and a log in order of time.")
        longest = longest_step(self.time) if max_gap is None else max_gap
        around = self._bracket(wanted, longest)
        if not around.covered.all():
            segmented = bool(self.source and self.source.spans)
            warn(
                f"Trajectory.at: {(~around.covered).sum():,} of {len(wanted):,} times, the first "
                f"{wanted[around.covered.argmin()]:.9g} s, are outside the log ({self.time[0]:.9g} "
                f"to {self.time[-1]:.9g} s) or in a gap of over {longest:.3g} s, and give NaN. "
                + "So do those outside its file's useable segments. " * segmented
                + "To bridge gaps, raise max_gap."
            )
        changes = {key: self._interpolated(key, rows, around) for key, rows in self._quantities()}
        return replace(self, time=wanted, extras={}, _stamps=None, **changes)

    def _interpolated(self, key: str, rows: Array, around: Bracket) -> Any:
        if key == "attitude":
            start, end = self.attitude[..., around.before], self.attitude[..., around.after]
            between = start.interpolate(end, around.fraction)
            between._numbers[..., ~around.covered, :] = np.nan
            return between
        if key != "geodetic":
            return around.linear(rows)
        # Longitude goes the short way, across the date line too.
        start = rows[..., around.before, 1]
        turn = (rows[..., around.after, 1] - start + 180.0) % 360.0 - 180.0
        places = around.linear(rows)
        longitude = np.where(around.covered, start + turn * around.fraction, np.nan)
        places[..., 1] = longitude - 360.0 * np.round(longitude / 360.0)
        return places

    def _facts(self) -> dict[str, str]:
        facts = super()._facts()
        if self.origin is not None:
            facts["origin"] = common_frame.place_in_words(self.origin)
        sensors = {"imu": self.imu, "fixes": self.fixes}
        facts |= {name: log._headline() for name, log in sensors.items() if log is not None}
        endings = {"diverged": self.diverged, "crashed": self.crashed}
        facts |= {how: counted(len(runs), "run") for how, runs in endings.items() if runs}
        for name, event in self.events.items():
            spread = Spread.of(event.time)
            facts[name] = f"at {spread.in_words('s')}" if spread.runs else "did not occur"
        if self.tracking_rmse is not None:
            facts["tracking_rmse"] = Spread.of(self.tracking_rmse).in_words("m")
        units = self._legend.metric_units if self._legend else {}
        return facts | {k: Spread.of(x).in_words(units.get(k, "")) for k, x in self.metrics.items()}

    def _about(self) -> dict[str, Any]:
        simulated = {"scenario": self.scenario, "seed": self.seed, "replay": self.replay}
        arithmetic = {"precision": self.precision} if self.scenario else {}
        endings = {"diverged": dict(self.diverged), "crashed": dict(self.crashed)}
        origin = {"origin": None if self.origin is None else self.origin.tolist()}
        legend = {"legend": self._legend.stored(self._featured)} if self._legend else {}
        return super()._about() | origin | simulated | arithmetic | endings | legend


def precision_of(scenario: Mapping[str, Any]) -> str:
    """Of a scenario as it was written, in any letter case."""
    given = {str(key).lower(): each for key, each in scenario.items()}
    return str(given.get("precision", "float64")).strip().lower()
