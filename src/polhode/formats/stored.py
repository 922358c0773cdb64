"""What a format's reader gives: a file's columns as stored, and what it says that they mean."""

import importlib
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from polhode.errors import InputError
from polhode.frames.convention import HOUSE, Convention

# The roles that a column can have, by the quantity that they make up.
GROUPS = {
    "position": ("px", "py", "pz"),
    "velocity": ("vx", "vy", "vz"),
    "body_velocity": ("ux", "uy", "uz"),
    "wxyz": ("qw", "qx", "qy", "qz"),
    "euler": ("roll", "pitch", "yaw"),
    "matrix": tuple(f"r{row}{column}" for row in "123" for column in "123"),
    "angular_velocity": ("wx", "wy", "wz"),
    "geodetic": ("latitude", "longitude", "altitude"),
    "gyro": ("gx", "gy", "gz"),
    "accel": ("ax", "ay", "az"),
    "magnetometer": ("mx", "my", "mz"),
}
XYZW = ("qx", "qy", "qz", "qw")
TRAJECTORY, IMU = "trajectory", "imu"


class Column(NamedTuple):
    name: str
    unit: str = ""  # As the file or the user wrote it. Empty if neither did.


Roles = dict[str, Column]


def roles_for(group: str, names: Sequence[str], unit: str = "") -> Roles:
    parts = XYZW if group == "xyzw" else GROUPS[group]
    return {role: Column(name, unit) for role, name in zip(parts, names, strict=True)}


@dataclass
class Stored:
    """One stream of a file."""

    format: str
    columns: pa.Table
    roles: Roles  # Besides those of `GROUPS` there are "t" and "run".
    convention: Convention = HOUSE
    unordered: Sequence[str] = ()  # Four columns of a quaternion whose order the file does not say.
    extras: (
        Sequence[str] | None
    ) = ()  # Columns to keep in the log. None is all that it does not use.
    companions: Sequence["Stored"] = ()  # Further quantities, at times of their own.
    rate: float | None = None  # Of the rows, for a stream that has no times.
    time_system: str = ""
    about: Mapping[str, Any] = field(default_factory=dict)  # The metadata of a file of ours.
    faults: Mapping[str, str] = field(default_factory=dict)  # Why a column may not be used.
    notes: list[str] = field(default_factory=list)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of log that it could be, the likelier first."""
        has = {group for group, roles in GROUPS.items() if self.roles.keys() & set(roles)}
        sensors = has & {"gyro", "accel", "magnetometer"}
        motion = has - sensors - ({"angular_velocity"} if sensors else set()) or self.unordered
        return (TRAJECTORY,) * bool(motion) + (IMU,) * bool(sensors or has == {"angular_velocity"})


@dataclass(frozen=True)
class Candidate:
    """A stream that can be read. One that is not `usual` is read only when it is asked for."""

    name: str
    kinds: tuple[str, ...]
    load: Callable[[], Stored]
    description: str = ""
    usual: bool = True

    @property
    def is_gnss(self) -> bool:
        return self.name.startswith("gnss") or "NavSatFix" in self.description

    @staticmethod
    def of(stored: Stored, name: str = "", description: str = "") -> "Candidate":
        """A stream that has been read already."""
        kinds = (stored.about["kind"],) if stored.about else stored.kinds
        return Candidate(name, kinds, lambda: stored, description)


@dataclass(frozen=True)
class File:
    """A file that is open for reading, and what the user said of it."""

    name: str  # As the user gave it, for messages.
    path: Path  # Of its content, decompressed.
    start: bytes
    resources: ExitStack
    format: str | None = None
    columns: Any = None
    select: str | None = None
    cut_off: bool = False  # Its compression ended early.

    def refuse(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{f', line {line}' if line else ''}: {message}")

    def library(self, module: str, extra: str) -> Any:
        try:
            return importlib.import_module(module)
        except ImportError:
            raise self.refuse(
                f"reading this format needs {module.partition('.')[0]}, which is in the extra "
                f"'{extra}'.\nIn polhode's folder, run: pip install \".[{extra}]\""
            ) from None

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
            cause = str(error)[:200].rstrip(".") or type(error).__name__
            raise self.refuse(f"it cannot be read as {what} ({cause}). {remedy}") from error
