"""What a format's reader gives: a file's columns as stored, and what it says that they mean."""

import functools
import hashlib
import io
import mmap
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from polhode.errors import InputError
from polhode.extras import optional_library
from polhode.formats.aid_readings import AidColumns
from polhode.formats.text import decode, encoding_of
from polhode.frames.convention import HOUSE, Convention
from polhode.jit.elementwise import Array
from polhode.logs.status import FlightStatus

if TYPE_CHECKING:
    import pyarrow as pa

# The roles that a column can have, by the quantity that they make up.
GROUPS = {
    "position": ("px", "py", "pz"),
    "velocity": ("vx", "vy", "vz"),
    "body_velocity": ("ux", "uy", "uz"),
    "wxyz": ("qw", "qx", "qy", "qz"),
    "euler": ("roll", "pitch", "yaw"),
    "matrix": tuple(f"r{row}{column}" for row in "123" for column in "123"),
    "rotation_vector": ("rx", "ry", "rz"),
    "angular_velocity": ("wx", "wy", "wz"),
    "geodetic": ("latitude", "longitude", "altitude"),
    "ecef": ("ecef_x", "ecef_y", "ecef_z"),
    "ecef_velocity": ("ecef_vx", "ecef_vy", "ecef_vz"),
    "gyro": ("gx", "gy", "gz"),
    "accel": ("ax", "ay", "az"),
    "free_accel": ("free_x", "free_y", "free_z"),  # Specific force less gravity's share.
    "gravity": ("gravity_x", "gravity_y", "gravity_z"),  # That share, which points up.
    "magnetometer": ("mx", "my", "mz"),
}
GROUP_OF = {role: group for group, roles in GROUPS.items() for role in roles}
XYZW = ("qx", "qy", "qz", "qw")
ATTITUDES = ("wxyz", "matrix", "rotation_vector", "euler")  # The better first.
SENSORS = ("gyro", "accel", "free_accel", "gravity", "magnetometer")
TRAJECTORY, IMU = "trajectory", "imu"
CUT_OFF = "the end is cut off"  # How every note of that starts.


class Column(NamedTuple):
    name: str
    unit: str = ""  # As the file or the user wrote it. Empty if neither did.


Roles = dict[str, Column]


def roles_for(group: str, names: Sequence[str], unit: str = "") -> Roles:
    parts = XYZW if group == "xyzw" else GROUPS[group]
    return {role: Column(name, unit) for role, name in zip(parts, names, strict=True)}


def kinds_with(groups: set[str]) -> tuple[str, ...]:
    """The kinds of log that those could make, the likelier first."""
    sensors = groups & set(SENSORS)
    motion = groups - sensors - ({"angular_velocity"} if sensors else set())
    return (TRAJECTORY,) * bool(motion) + (IMU,) * bool(sensors or groups == {"angular_velocity"})


@dataclass
class Stored:
    """One stream of a file."""

    format: str
    columns: "pa.Table"
    # Besides those of `GROUPS`: "run"; "t", and its parts, which `timestamps` lists; a fix's
    # "eph", "epv" and "fix"; and its hemispheres, "latitude_side" and "longitude_side".
    roles: Roles
    convention: Convention = HOUSE
    unordered: Sequence[str] = ()  # Four columns of a quaternion whose order the file does not say.
    # Columns to keep in the log. None, for a table, is all that it does not use.
    extras: Sequence[str] | None = ()
    also_extras: Collection[str] = ()  # Those of a table that are kept although they are used.
    stated: Collection[str] = ()  # The groups that the user named.
    frames: dict[str, Convention] = field(default_factory=dict)  # Of groups that name their own.
    sequence: str = "ZYX"  # In which the turns about x, y and z of the group "euler" are made.
    companions: Sequence["Stored"] = ()  # Further quantities, at times of their own.
    other_clocks: Sequence[Column] = ()  # Columns that could be "t" as well.
    rate: float | None = None  # Of the rows, for a stream that has no times.
    assumed: str = ""  # What to say when that rate is used, if the file does not state it.
    spanned: bool = False  # Its columns are told apart by the lines above their names.
    exporter: str = ""  # The program whose habits were taken for granted.
    provenance: dict[str, Any] = field(
        default_factory=dict
    )  # Further fields of the log's `Source`.
    origin: Array | None = None  # Of its positions, if the file states one.
    about: Mapping[str, Any] = field(default_factory=dict)  # The metadata of a file of ours.
    faults: Mapping[str, str] = field(default_factory=dict)  # Why a column may not be used.
    aids: Sequence[AidColumns] = ()  # Of a message.
    aid_labels: Mapping[str, str] = field(default_factory=dict)  # Of a table's columns that are.
    status: FlightStatus | None = None  # In seconds from the zero of its stamps.
    notes: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=dict)  # Notes for one kind of log.
    unless_told: dict[str, list[str]] = field(default_factory=dict)  # Those that --from settles.

    @property
    def groups(self) -> set[str]:
        return {GROUP_OF[role] for role in self.roles if role in GROUP_OF} | (
            {"wxyz"} if self.unordered else set()
        )

    @property
    def kinds(self) -> tuple[str, ...]:
        return kinds_with(self.groups)

    @property
    def has_header(self) -> bool:
        """Without one, a table's columns are called by their numbers."""
        return bool(self.columns.column_names[:1] != ["1"])

    def copy(self) -> "Stored":
        """One that can be read, which adds to its notes, without changing this."""
        return replace(
            self,
            roles=dict(self.roles),
            frames=dict(self.frames),
            provenance=dict(self.provenance),
            notes=list(self.notes),
            companions=[each.copy() for each in self.companions],
        )

    @property
    def has_aircraft_rates(self) -> bool:
        """Whether its angular velocity is named as roll, pitch and yaw rates, or p, q and r."""
        return bool(re.match(r"(?i).*roll|p\b", " ".join(self.names_of("angular_velocity"))))

    def frames_of(self, group: str) -> Convention:
        return self.frames.get(group, self.convention)

    def names_of(self, group: str) -> list[str]:
        return [self.roles[role].name for role in GROUPS[group] if role in self.roles]


@dataclass(frozen=True)
class Candidate:
    """A stream that can be read. One that is not `usual` is read only when it is asked for."""

    name: str
    kinds: tuple[str, ...]
    load: Callable[[], Stored]
    description: str = ""
    usual: bool = True
    is_gnss: bool = False  # It holds a receiver's fixes.
    has_aids: bool = False  # With no `kinds`, it has nothing else.

    @staticmethod
    def of(stored: Stored, name: str = "", description: str = "") -> "Candidate":
        """A stream that has been read already."""
        kinds = (stored.about["kind"],) if stored.about else stored.kinds
        return Candidate(name, kinds, lambda: stored, description, has_aids=bool(stored.aid_labels))

    @staticmethod
    def of_aids(
        name: str, load: Callable[[], Stored], read: Callable[[Stored], list[AidColumns]]
    ) -> "Candidate":
        """`read` finds the readings in what is loaded."""
        stream = Candidate(name, (), load, usual=False, has_aids=True)
        return stream.then(lambda stored: replace(stored, aids=read(stored)))

    def then(self, change: Callable[[Stored], Stored]) -> "Candidate":
        """The same, with a change to what it loads."""
        return replace(self, load=lambda: change(self.load()))


def cut_off_at(what: str) -> str:
    return f"{CUT_OFF}, and {what} was left out"


def cause_of(error: Exception) -> str:
    """In short, of an error that was not worded for users."""
    return str(error)[:200].rstrip(".") or type(error).__name__


def in_brackets(notes: Collection[str]) -> str:
    """For an error that they may explain."""
    return f" ({'; '.join(notes)})" * bool(notes)


def tells_of_cut(notes: Sequence[str]) -> bool:
    return any(note.startswith(CUT_OFF) for note in notes)


class NoRowsError(InputError):
    """The file is text, but no table of numbers."""


@dataclass(frozen=True)
class File:
    """A file that is open for reading, and what the user said of it."""

    name: str  # As the user gave it, for messages.
    path: Path  # Of its content, decompressed.
    start: bytes
    length: int  # Of its content, less the zero bytes that a power cut leaves at the end of text.
    resources: ExitStack
    format: str | None = None
    columns: Any = None
    select: str | None = None
    cut_off: bool = False  # Its compression ended early.
    flag_prefix: str = ""  # Such as "truth-", where a command reads two files.
    folder: Path | None = None  # Where the files beside it are, if its name does not say.
    is_member: bool = False  # Of a folder, for all of whose files `columns` is meant.

    @property
    def encoding(self) -> str:
        return encoding_of(self.start[: self.length + -self.length % 4])

    @functools.cached_property
    def text(self) -> str:
        """Its start, if it is text."""
        return decode(self.start, self.encoding).rstrip("\0")

    @functools.cached_property
    def digest(self) -> str:
        """The SHA-256 of its content."""
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @property
    def is_padded(self) -> bool:
        """Whether its text ends in zero bytes, beyond those of a last wide character."""
        spare = self.path.stat().st_size - self.length
        return spare > (-self.length % 4 if re.search("16|32", self.encoding) else 0)

    def mapped(self) -> mmap.mmap:
        with self.path.open("rb") as stream:
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)

    def worded(self, message: str) -> str:
        """With the flags that are this file's."""
        flags = r"--(?=(?:columns|select|from|rate)\b)"
        return re.sub(flags, f"--{self.flag_prefix}", message)

    def refuse(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{f', line {line}' if line else ''}: {self.worded(message)}")

    def library(self, module: str, extra: str) -> Any:
        return optional_library(module, f"{self.name}: reading this format", extra)

    @contextmanager
    def through_library(
        self, what: str, remedy: str = "Check that it was copied whole."
    ) -> Iterator[None]:
        """Others' parsers print, and raise errors of any type, when a file is damaged."""
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            cause = cause_of(error)
            raise self.refuse(f"it cannot be read as {what} ({cause}). {remedy}") from error
