"""What trajectories and IMU logs share: times, quantities at those times, and a past."""

import json
import math
import operator
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from polhode.errors import InputError, counted, listed, warn
from polhode.frames.convention import Convention
from polhode.groups.arrays import as_floats, require_finite
from polhode.groups.operation import require_member
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.status import FlightStatus
from polhode.logs.timing import Bracket, Stamps, ahead_of_utc, gaps, usual_step
from polhode.result import Result, Tabular

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 1

_MOST_EXTRAS = 24  # That a summary names.

SEA_LEVEL, ELLIPSOID = "sea level", "ellipsoid"  # What a fix's altitude may be above.


class Quantity(NamedTuple):
    """An attribute of a log, and its columns in a table."""

    columns: tuple[str, ...]
    units: tuple[str, ...]
    axes: str | None  # "world" or "body", for a vector.

    @staticmethod
    def vector(letter: str, unit: str, axes: str) -> "Quantity":
        return Quantity(tuple(letter + axis for axis in "xyz"), (unit,) * 3, axes)


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where a log came from.

    Attributes:
        path: The file.
        format: Its format, such as "ulog".
        stream: The topic, segment or message that was read, if the file names them.
        exporter: The program that a table was known for, whose units and axes were assumed.
        convention: The file's own convention, from which the log was converted.
        time_system: The scale of its dates, such as "TAI", if it names one.
        height_datum: What a fix's altitude is above: "ellipsoid" (WGS-84), "sea level", or "" if
            the file does not say.
        local_level: The quantities that are against east, north and up at each row's own place,
            as a receiver gives them, and not at the log's origin.
        object_name: What the file calls the body, if it names it.
        object_id: The body's identifier, such as a spacecraft's international designator.
        spans: The first and last stamp, in nanoseconds, of each stretch within which the file
            allows interpolation. Empty if it sets no bounds.
        leap_seconds: The POSIX stamps of the midnights whose leap seconds the log's time counts.
        notes: What was wrong with it, and what was done about that.
    """

    path: str
    format: str
    stream: str = ""
    exporter: str = ""
    convention: Convention
    time_system: str = ""
    height_datum: str = ""
    local_level: tuple[str, ...] = ()
    object_name: str = ""
    object_id: str = ""
    spans: tuple[tuple[int, int], ...] = ()
    leap_seconds: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    @staticmethod
    def _of(stored: Mapping[str, Any]) -> "Source":
        """From what `asdict` and JSON made of one."""
        lists = {key: tuple(each) for key, each in stored.items() if isinstance(each, list)}
        spans = tuple(map(tuple, stored.get("spans", ())))
        rebuilt: dict[str, Any] = {"spans": spans, "convention": Convention(**stored["convention"])}
        return Source(**{**stored, **lists, **rebuilt})

    def _facts(self) -> dict[str, str]:
        read = f"{self.path} ({self.exporter or self.format}) {self.stream}".strip()
        notes = {f"Note {number}": note for number, note in enumerate(self.notes, 1)}
        return {"Read from": read, "Its convention": str(self.convention)} | notes


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Log(Result, Tabular):
    """Quantities at n times, in the house convention. One that the log lacks is None.

    Attributes:
        time: (n,), in seconds since the epoch.
        epoch_ns: The stamp of time zero, in integer nanoseconds.
        world: "ENU", or the name of a frame that cannot be related to it, such as "EME2000".
        extras: Other columns by name, as they were stored.
        source: Where it was read from, and what convention that had.
        status: An autopilot's messages, modes, batteries, motors and resets, or None. Tables that
            are written from the log do not keep it.
    """

    time: Array
    epoch_ns: int = 0
    world: str = "ENU"
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    source: Source | None = None
    status: FlightStatus | None = None
    _stamps: Stamps | None = None  # Only for a log too long for `time` to hold every nanosecond.

    _KIND: ClassVar[str]
    _QUANTITIES: ClassVar[Mapping[str, Quantity]]

    def __post_init__(self) -> None:
        name = type(self).__name__
        time = np.atleast_1d(as_floats(self.time, f"{name}: time")).astype(np.float64, copy=False)
        require_finite(time, f"{name}: time", 0)
        object.__setattr__(self, "time", time)
        object.__setattr__(self, "epoch_ns", operator.index(self.epoch_ns))
        object.__setattr__(self, "extras", {str(k): np.asarray(v) for k, v in self.extras.items()})
        shapes = {key: column.shape for key, column in self.extras.items()}
        for key in self._QUANTITIES:
            if (given := getattr(self, key)) is None:
                continue
            if key == "attitude":
                shapes[key] = require_member(given, f"{name}: attitude", SO3).shape
            else:
                array = as_floats(given, f"{name}: {key}", (3,)).astype(np.float64, copy=False)
                object.__setattr__(self, key, array)
                shapes[key] = array.shape[:-1]
        if not any(self._quantities()):
            raise InputError(f"{name}: give at least one of {', '.join(self._QUANTITIES)}.")
        usual = (*self._shape[:-1][-1:], len(time))
        for key, shape in shapes.items():
            if time.ndim != 1 or shape != usual:
                raise InputError(
                    f"{name}: {key} has rows of the shape {shape}, and time has {time.shape}. "
                    "Give each quantity one row for each time, and all the same runs."
                )
        if self.extras and (taken := self.extras.keys() & {"run", "t", "t_ns", *self._units()}):
            raise InputError(
                f"{name}: extras has a column '{taken.pop()}', as the log does. Rename it."
            )

    def _quantities(self) -> Iterator[tuple[str, Array]]:
        """Those that the log has, with an attitude as its w, x, y, z."""
        for key in self._QUANTITIES:
            if (present := getattr(self, key)) is not None:
                yield key, getattr(present, "_numbers", present)

    @property
    def _shape(self) -> tuple[int, ...]:
        """(n,), or (runs, n)."""
        return next(self._quantities())[1].shape[:-1]

    @property
    def runs(self) -> int | None:
        """The number of runs, or None if there is no axis for them."""
        return self._shape[0] if len(self._shape) == 2 else None

    def of_run(self, run: int) -> Self:
        """One run of an ensemble.

        >>> ph.simulate("flip", runs=8).of_run(3)
        <Trajectory: 801 rows, 0 to 4 s>
        """
        if not isinstance(run, int | np.integer) or not 0 <= run < (self.runs or 0):
            has = f"runs 0 to {self.runs - 1}" if self.runs else "no axis of runs"
            raise InputError(f"of_run: there is no run {run!r}. This log has {has}.")
        return replace(self, **self._of_run(int(run)))

    def _of_run(self, run: int) -> dict[str, Any]:
        quantities = {key: getattr(self, key)[run] for key, _ in self._quantities()}
        return quantities | {"extras": {key: column[run] for key, column in self.extras.items()}}

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> Self:
        """Some rows, of every run: by a slice, an index, an array of indices, or a flag for each.

        The result is always a log, so one index gives a log of one row.

        >>> ph.simulate("hover")[::10]
        <Trajectory: 101 rows, 0 to 10 s>
        """
        name = type(self).__name__
        if isinstance(rows, str):
            raise TypeError(
                f"{name} is indexed by row. For a column use an attribute such as .time, "
                f".extras[{rows!r}], or .to_pandas()[{rows!r}]."
            )
        if isinstance(rows, tuple) or np.ndim(rows) > 1:
            raise IndexError(f"{name} takes one index, of rows. For one run, use of_run first.")
        try:
            return self._picked(np.atleast_1d(np.arange(len(self))[rows]))
        except (IndexError, TypeError) as error:
            raise IndexError(
                f"{name} has {counted(len(self), 'row')}: {error}. For times, use between or at."
            ) from None

    __iter__: ClassVar[None] = None  # Or NumPy and pandas would take a log for a list of logs.

    @property
    def stamps_ns(self) -> Stamps:
        """(n,) integer nanoseconds: exactly the file's stamps, if it had such."""
        if self._stamps is not None and np.array_equal(
            (self._stamps - self.epoch_ns) / 1e9, self.time
        ):
            return self._stamps
        if np.abs(self.time + self.epoch_ns / 1e9).max(initial=0.0) > 9.2e9:
            raise InputError("The times are too large for 64-bit nanoseconds. Check their unit.")
        return np.rint(self.time * 1e9).astype(np.int64) + self.epoch_ns

    def _time_on(self, other: "Log") -> Array:
        """`time` on another log's clock: from its epoch, and in its time system."""
        shift = (self.epoch_ns - other.epoch_ns) / 1e9
        ours, theirs = (each.source.time_system if each.source else "" for each in (self, other))
        if ours == theirs or not (self.epoch_ns and other.epoch_ns):
            return self.time + shift
        leads = [ahead_of_utc(each, self.epoch_ns) for each in (ours, theirs)]
        if leads[0] is not None and leads[1] is not None:
            return self.time + (shift + leads[1] - leads[0])
        if lead := leads[0] or leads[1]:
            warn(
                f"One log is in {ours or theirs} time, and the other does not name its time "
                "system, so it is taken as the same. If it is in UTC, as Unix time is, they are "
                f"{lead:g} s apart."
            )
        return self.time + shift

    def _bracket(self, times: Array, longest: float) -> Bracket:
        """The rows around some times. None outside the file's spans is covered."""
        around = Bracket.of(self.time, times, longest)
        if not (self.source and self.source.spans):
            return around
        first, last = (np.array(self.source.spans) - self.epoch_ns).T / 1e9
        span = first.searchsorted(times, "right") - 1
        return around._replace(covered=around.covered & (span >= 0) & (times <= last[span]))

    def between(self, start: float = -math.inf, stop: float = math.inf) -> Self:
        """The rows with start ≤ time ≤ stop.

        >>> ph.simulate("hover").between(2, 2.5)
        <Trajectory: 51 rows, 2 to 2.5 s>
        """
        return self._picked(np.flatnonzero((start <= self.time) & (self.time <= stop)))

    def _picked(self, rows: NDArray[np.intp]) -> Self:
        changes: dict[str, Any] = {"extras": {k: v[..., rows] for k, v in self.extras.items()}}
        for key, _ in self._quantities():
            whole = getattr(self, key)
            changes[key] = whole[..., rows] if key == "attitude" else whole[..., rows, :]
        stamps = None if self._stamps is None else self.stamps_ns[rows]
        return replace(self, time=self.time[rows], _stamps=stamps, **changes)

    def _units(self) -> dict[str, str]:
        """Of the table's columns."""
        present = (self._QUANTITIES[key] for key, _ in self._quantities())
        return {"t": "s"} | {c: u for q in present for c, u in zip(q.columns, q.units, strict=True)}

    def _about(self) -> dict[str, Any]:
        """All that the table's columns do not say."""
        return {
            "format_version": FORMAT_VERSION,
            "kind": self._KIND,
            "convention": asdict(Convention(world=self.world)),
            "units": self._units(),
            "epoch_ns": self.epoch_ns,
            "source": self.source and asdict(self.source),
        }

    def _table(self, start: int, stop: int) -> "pa.Table":
        """Some rows of the table, in which an ensemble's runs follow one another."""
        import pyarrow as pa

        run, row = np.divmod(np.arange(start, stop), max(1, len(self)))
        index = (run, row)[-len(self._shape) :]
        columns: dict[str, Any] = {"run": run} if len(index) == 2 else {}
        columns["t"] = self.time[row]
        for key, numbers in self._quantities():
            columns |= zip(self._QUANTITIES[key].columns, numbers[index].T, strict=True)
        columns |= {key: column[index] for key, column in self.extras.items()}
        return pa.table(columns, metadata={"polhode": json.dumps(self._about())})

    def to_arrow(self) -> "pa.Table":
        """A PyArrow table, with `t` in seconds since the epoch. An ensemble's starts with `run`.

        >>> ph.simulate("hover").to_arrow().column_names[:4]
        ['t', 'px', 'py', 'pz']
        """
        return self._table(0, math.prod(self._shape))

    def to_pandas(self) -> Any:
        """`to_arrow` as a pandas DataFrame. Its `attrs` have the `units` and `epoch_ns`.

        >>> ph.simulate("hover").to_pandas().attrs["units"]["vz"]
        'm/s'
        """
        frame = super().to_pandas()
        frame.attrs.update(units=self._units(), epoch_ns=self.epoch_ns)
        return frame

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _headline(self) -> str:
        runs = "".join(f"{count} runs, " for count in self._shape[:-1])
        span = f", {self.time[0]:.7g} to {self.time[-1]:.7g} s" if len(self) else ""
        return f"{runs}{len(self)} row{'s' * (len(self) != 1)}{span}"

    def _facts(self) -> dict[str, str]:
        facts = self.source._facts() if self.source else {}
        if step := usual_step(self.time):
            holes = len(gaps(self.time))
            facts["Rate"] = f"{1.0 / step:.4g} Hz" + f", with {counted(holes, 'gap')}" * bool(holes)
        for key, numbers in self._quantities():
            units = ", ".join(dict.fromkeys(self._QUANTITIES[key].units))
            facts[key] = (
                f"SO3 of shape {self._shape}"
                if key == "attitude"
                else f"{numbers.shape} in {units}"
            )
        facts |= {"status": self.status._words()} if self.status else {}
        return facts | ({"extras": listed(self.extras, _MOST_EXTRAS)} if self.extras else {})
