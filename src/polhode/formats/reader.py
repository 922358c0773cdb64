"""Reads logs: finds the format, picks a stream, and gives it times if it has none."""

import math
import numbers
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

import numpy as np

from polhode.errors import InputError
from polhode.formats import aid_streams, delimited
from polhode.formats.aids import LoggedAid
from polhode.formats.assembly import assemble
from polhode.formats.clock import Times
from polhode.formats.log_file import opened
from polhode.formats.motors import CommandColumns, Motors
from polhode.formats.numbers import as_stored
from polhode.formats.omissions import why_not
from polhode.formats.quantities import Quantities
from polhode.formats.registry import FORMATS, format_named, format_of
from polhode.formats.stored import (
    ATTITUDES,
    CUT_OFF,
    IMU,
    TRAJECTORY,
    XYZW,
    Candidate,
    Column,
    File,
    Stored,
    tells_of_cut,
)
from polhode.frames import presets
from polhode.frames.convention import Convention
from polhode.logs.imu import ImuLog
from polhode.logs.log import Log
from polhode.logs.timing import from_stamps
from polhode.logs.trajectory import Trajectory

PathLike = str | os.PathLike[str]


class ReadOptions(TypedDict, total=False):
    format: str | None
    select: str | int | None
    columns: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None
    rate: float | None
    times: PathLike | None
    convention: Convention | str | None


def read_trajectory(path: PathLike, **options: Unpack[ReadOptions]) -> Trajectory:
    """Read poses, positions or attitudes from any format, converted to the house convention.

    The format is found from the content. What is wrong with the rows is counted in one
    `InputWarning`, and kept in the result's `source.notes`.

    Args:
        path: A file, gzipped or not; the folder of a ROS 2 bag; or a folder or a zip archive with
            a file for each sensor.
        format: Overrides the format that the content suggests.
        select: Which topic, segment or stream, where there are several. The error lists them.
        columns: What a table's columns are, where their names do not say: all in order, as in
            "t,px,py,pz,qx,qy,qz,qw", or some by name, as in "wxyz=q0,q1,q2,q3,t[ms]=stamp".
        rate: Rows a second, for a file with no times.
        times: A file with a time for each row, as KITTI's poses have.
        convention: The file's convention, by name or spelled out, such as "px4". It overrides
            what the format says. Columns named for their part, such as qw or north, stay that
            part, unless a quaternion's order is spelled out.
    """
    with reading(path, **options) as reader:
        return cast(Trajectory, reader.read(TRAJECTORY, last=True))


def read_imu(path: PathLike, **options: Unpack[ReadOptions]) -> ImuLog:
    """Read an IMU's gyro, accelerometer and magnetometer. The arguments are `read_trajectory`'s."""
    with reading(path, **options) as reader:
        return cast(ImuLog, reader.read(IMU, last=True))


@contextmanager
def reading(
    path: PathLike, flags: str = "", /, **options: Unpack[ReadOptions]
) -> Iterator["LogReader"]:
    """`flags` is what this file's options have in front of them, such as "truth-"."""
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument '{unknown.pop()}'")
    format, select = options.get("format"), options.get("select")
    format = None if format is None else format_named(format)
    said: dict[str, Any] = {"format": format, "select": None if select is None else str(select)}
    with opened(path, columns=options.get("columns"), flag_prefix=flags, **said) as file:
        if file.path.is_dir():
            format = format_of(file)
        yield LogReader(file, FORMATS[format or format_of(file)].candidates(file), options)


@dataclass(frozen=True)
class LogReader:
    """An open file's streams."""

    file: File
    candidates: list[Candidate]
    options: ReadOptions

    def offered(self, kind: str | None) -> list[Candidate]:
        """The streams that could be meant, given what the user selected."""
        fitting = [each for each in self.candidates if kind is None or kind in each.kinds]
        if (wanted := self.file.select) is None:
            return [each for each in fitting if each.usual] or fitting
        bare = wanted.lower().strip("/")
        named = [each for each in fitting if each.name.lower().strip("/") == bare]
        within = [e for e in fitting if e.name.lower().strip("/").partition(":")[0] == bare]
        exact = [each for each in named if each.name == wanted]
        return exact or named or [each for each in within if each.usual] or within

    def selecting(self, name: str | None) -> "LogReader":
        """The same file, for another of its streams, in that stream's own convention."""
        return LogReader(
            replace(self.file, select=name), self.candidates, {**self.options, "convention": None}
        )

    def kinds(self) -> list[str]:
        """The kinds of log on offer, the likelier first."""
        return list(dict.fromkeys(kind for each in self.offered(None) for kind in each.kinds))

    def motors(self) -> Motors | None:
        """Of a format that has them apart from its streams."""
        read = FORMATS[self.file.format or format_of(self.file)].motors
        with self.file.through_library("a log of motor commands"):
            return read(self.file) if read else None

    def aids(self) -> list[LoggedAid]:
        """At most one of each kind, of the vehicle whose IMU is meant, and on that IMU's clock."""
        imus = self.offered(IMU)
        streams = aid_streams.of_vehicle(self.candidates, imus[0].name if len(imus) == 1 else "")
        if self.options.get("rate") is not None or self.options.get("times") is not None:
            # Only the rows that are given times are then on that clock.
            streams = [each for each in streams if not each.name or each in imus]
        return aid_streams.first_of_each(self.file, streams, self._load, self.given_times)

    def commands(self) -> CommandColumns | None:
        """In every row that has a time, whatever else the row lacks."""
        for candidate in (each for each in self.candidates if not each.name):
            table = (stored := candidate.load().copy()).columns
            names = [
                name for name in table.column_names if name.strip().lower().startswith("command")
            ]
            if not names or stored.about:
                return None
            if times := self.given_times(stored) or Quantities(self.file, stored).times():
                columns = {name: as_stored(table[name], False)[times.valid] for name in names}
                return CommandColumns(*from_stamps(times.stamps[times.valid]), columns)
        return None

    def stored(self, kind: str) -> tuple[str, Stored]:
        """The name and the columns of the one stream that is meant."""
        offered = self.offered(kind)
        if len(offered) != 1:
            raise self._no_choice(kind, offered)
        return offered[0].name, self._load(offered[0])

    def _load(self, candidate: Candidate) -> Stored:
        stored = candidate.load().copy()
        if (given := self.options.get("convention")) is not None:
            self._impose(stored, given)
        return stored

    def _impose(self, stored: Stored, given: Convention | str) -> None:
        convention = presets.convention(given)
        for each in (stored, *stored.companions):
            each.convention = convention
            # An attitude gives way to it, but north and east are what they are called.
            for group in (*ATTITUDES, *["angular_velocity"] * each.has_aircraft_rates):
                each.frames.pop(group, None)
            if re.search(r"body|_b(?![a-z])", " ".join(each.names_of("angular_velocity")).lower()):
                each.frames["angular_velocity"] = replace(convention, rate_axes="body")
        stored.unless_told = {}
        places = stored.unordered
        spelled = isinstance(given, str) and convention.order in presets.words_of(given.lower())
        if spelled and stored.roles.keys() >= set(XYZW):
            places = sorted(
                (stored.roles[r].name for r in XYZW), key=stored.columns.column_names.index
            )
        if places:
            stored.roles |= {
                f"q{p}": Column(n) for p, n in zip(convention.order, places, strict=True)
            }
            stored.unordered = ()

    def read(self, kind: str, *, last: bool = False, repeats: bool = False) -> Log:
        """After the `last` read, the file's columns are let go as soon as they are used.

        `repeats` keeps rows with repeated stamps.
        """
        name, stored = self.stored(kind)
        if last:
            self.candidates.clear()
        if self.file.cut_off and not tells_of_cut(stored.notes):
            stored.notes.append(CUT_OFF)
        return assemble(self.file, name, stored, kind, self.given_times(stored), repeats)

    def _no_choice(self, kind: str, offered: Sequence[Candidate]) -> Exception:
        file, named = self.file, [each for each in self.candidates if each.name and each.kinds]
        unnamed = [each for each in self.candidates if not each.name]
        if (
            unnamed
            and not offered
            and file.select is None
            and (table := unnamed[0].load()).extras is None
            and not table.companions
        ):
            other = {IMU: "read_trajectory", TRAJECTORY: "read_imu"}[kind]
            error = why_not(file, table, kind)
            return (
                InputError(f"{error} For what it does hold, use {other}.")
                if self.kinds()
                else error
            )
        if not named:
            return file.refuse(
                f"it holds no {kind}"
                + " to select. Leave out --select." * bool(file.select)
                + "." * (not file.select)
            )
        shown = offered or [each for each in named if kind in each.kinds]
        listed = "".join(
            f"\n  {each.name}  ({each.description}{'' if shown else ': ' + ', '.join(each.kinds)})"
            for each in (shown or named)[:50]
        )
        if not shown:
            return file.refuse(f"it holds no {kind}, only:{listed}")
        problem = (
            f"it holds {len(offered)} candidates"
            if offered
            else f"there is no '{file.select}' among its candidates"
        )
        return file.refuse(
            f"{problem} for the {kind}:{listed}\n"
            f"Choose one with --select {shlex.quote(shown[0].name)}, or "
            f'select="{shown[0].name}" in Python.'
        )

    def given_times(self, stored: Stored) -> Times | None:
        """Times from outside the stream. Those that the user gives replace its own."""
        rate, path, rows = (
            self.options.get("rate"),
            self.options.get("times"),
            stored.columns.num_rows,
        )
        if rate is not None and not (isinstance(rate, numbers.Real) and 1e-9 < rate < math.inf):
            raise InputError(f"rate must be a positive number of rows a second, not {rate!r}.")
        if rate is not None or path is not None:
            stored.roles.pop("t", None)
            stored.about = {}
        elif "t" in stored.roles:
            return None
        elif stored.assumed and not (path := _times_beside(Path(self.file.name))):
            beside = _stem(Path(self.file.name)) + "_times.txt"
            stored.notes.append(f"{stored.assumed}. Give --rate HZ, or put its times in {beside}")
        if path is not None:
            return _times_in(path, rows)
        rate = rate or stored.rate
        return Times(np.arange(rows) / rate, np.ones(rows, bool)) if rate else None


def _stem(poses: Path) -> str:
    return re.sub(r"(\.txt|\.kitti|\.g2o|\.bin)?(\.gz)?$", "", poses.name)


def _times_beside(poses: Path) -> Path | None:
    stem = _stem(poses)
    beside = (poses.with_name(f"{stem}_times.txt{packed}") for packed in ("", ".gz"))
    return next((path for path in beside if path.is_file()), None)


def _times_in(path: PathLike, rows: int) -> Times | None:
    with opened(path) as file:
        parsed = delimited.parse(file)
        if len(parsed.table) != rows:
            raise file.refuse(
                f"it has {len(parsed.table):,} times for {rows:,} rows. Give the log's own."
            )
        roles = {"t": Column(parsed.table.column_names[0])}
        return Quantities(file, Stored("csv", parsed.table, roles, faults=parsed.faults)).times()
