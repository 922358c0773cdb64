"""CCSDS attitude ephemeris messages (504.0-B-1 and B-2).

A rotation "from A to B" turns A's axes onto B's. So its numbers are the Hamilton quaternion, or the
intrinsic Euler angles, of what takes vectors in B to A.
"""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from polhode.algebra.quaternion import Quat
from polhode.errors import InputError, suggestion
from polhode.formats import aem_syntax, dates
from polhode.formats.aem_segments import SegmentRows, follow_on, joined
from polhode.formats.aem_syntax import AemSegment
from polhode.formats.stored import (
    GROUPS,
    TRAJECTORY,
    XYZW,
    Candidate,
    Column,
    File,
    Stored,
    roles_for,
)
from polhode.frames.convention import Convention
from polhode.groups.so3 import SO3, euler_axes
from polhode.jit.elementwise import Array
from polhode.logs.timing import DAY_NS

# The numbers in a row of each type.
_WIDTHS = {
    "QUATERNION": 4,
    "QUATERNION/DERIVATIVE": 8,
    "QUATERNION/RATE": 7,
    "QUATERNION/ANGVEL": 7,
    "EULER_ANGLE": 3,
    "EULER_ANGLE/DERIVATIVE": 6,
    "EULER_ANGLE/RATE": 6,
    "EULER_ANGLE/ANGVEL": 6,
}
_ONLY_IN_VERSION_1 = ("ATTITUDE_DIR", "QUATERNION_TYPE", "RATE_FRAME")
ELAPSED = ("MET", "MRT", "SCLK")  # The time systems that count from an event.
_IDENTITY = ("OBJECT_NAME", "OBJECT_ID", "TIME_SYSTEM")
ON_THE_SPACECRAFT = re.compile(
    r"(SC_BODY|ACC|ACTUATOR|AST|CSS|DSS|ESA|GYRO|IMU|INSTRUMENT|MTA|RW|SA|SENSOR|STARTRACKER|TAM)(_|\d|$)"
)


def candidates(file: File) -> list[Candidate]:
    is_xml = file.text.lstrip().startswith("<")
    header, *segments = (aem_syntax.from_xml if is_xml else aem_syntax.from_text)(file)
    version, line = header.keywords.get("CCSDS_AEM_VERS", ("", 1))
    if version not in ("1.0", "2.0") or not segments:
        raise file.refuse(
            "an AEM has CCSDS_AEM_VERS = 1.0 or 2.0, and then one or more segments.", line
        )
    each_alone: dict[int, Candidate] = {}
    by_identity: dict[tuple[object, ...], dict[int, SegmentRows]] = {}
    for number, segment in enumerate(segments, 1):
        reader = _Reader(file, segment, version)
        span = f", from {segment.rows[0][0][0][:40]}" if segment.rows and segment.rows[0][0] else ""
        description = f"{reader.type}, {len(segment.rows):,} rows{span}"
        name = str(number) * (len(segments) > 1)
        if not reader.supported:
            each_alone[number] = Candidate(
                name, (TRAJECTORY,), reader.refuse_spin, f"{description} (unsupported)"
            )
            continue
        part = reader.part()  # Any fault is named now, whichever segment is wanted.
        each_alone[number] = Candidate(name, (TRAJECTORY,), partial(joined, [part]), description)
        said = (
            segment.keywords.get(key, ("", 0))[0].upper().replace("_", " ") for key in _IDENTITY
        )
        frames = replace(part.stored.convention, order="xyzw")
        by_identity.setdefault((*said, frames), {})[number] = part
    together = []
    for parts in by_identity.values():
        if len(parts) > 1 and follow_on([*parts.values()]):
            name = "+".join(map(str, parts)) * (len(parts) < len(segments))
            load = partial(joined, [*parts.values()])
            together.append(Candidate(name, (TRAJECTORY,), load, "segments of one object"))
            each_alone |= {number: replace(each_alone[number], usual=False) for number in parts}
    return [*together, *each_alone.values()]


def _elapsed_ns(text: str) -> int:
    """A duration is written as a date of the year 0, with its days from 0 (502.0-B-3, 3.2.3.2)."""
    if match := re.fullmatch(r"(?:0000-(?:00-)?)?(\d{1,3})T(.*)", text, re.ASCII):
        return int(match[1]) * DAY_NS + dates.date_ns(match[2])
    if match := re.fullmatch(r"([+-]?)(\d{1,9})(?:\.(\d*))?", text, re.ASCII):  # As Orekit has it.
        return int(match[1] + match[2] + (match[3] or "").ljust(9, "0")[:9])
    return dates.date_ns(text)


class _Reader:
    def __init__(self, file: File, segment: AemSegment, version: str) -> None:
        self._file, self._segment, self._old = file, segment, version == "1.0"
        for keyword in () if self._old else _ONLY_IN_VERSION_1:
            if keyword in segment.keywords:
                raise self._refuse(
                    keyword,
                    f"{keyword} is not allowed in version 2.0, where the direction is always A2B "
                    "and the scalar is last. Remove it, or set the version to 1.0.",
                )
        self.type = self._value("ATTITUDE_TYPE").replace(" ", "_")[:40]
        self.supported = not self.type.startswith("SPIN")
        if self.supported and self.type not in _WIDTHS:
            raise self._refuse(
                "ATTITUDE_TYPE",
                f"{self.type} is no attitude type. {suggestion(self.type, _WIDTHS)}",
            )

    def _refuse(self, keyword: str, message: str) -> InputError:
        return self._file.refuse(
            message, self._segment.keywords.get(keyword, ("", self._segment.line))[1]
        )

    def _value(self, keyword: str, *choices: str) -> str:
        text = self._segment.keywords.get(keyword, ("", 0))[0].upper()
        if not text:
            raise self._refuse(keyword, f"the segment has no {keyword}. Add it to the metadata.")
        if choices and text not in choices:
            raise self._refuse(
                keyword, f"{keyword} = {text[:40]} is unknown. {suggestion(text[:40], choices)}"
            )
        return text

    def _stamp(self, text: str) -> tuple[int, bool]:
        """Raises `ValueError` with the cause. With it comes whether it is in a leap second."""
        stamp = (_elapsed_ns if self._time_system in ELAPSED else dates.date_ns)(text)
        return stamp, dates.is_sixtieth_second(text)

    def _useable(self, keyword: str, otherwise: tuple[int, bool]) -> tuple[int, bool]:
        try:
            text = self._segment.keywords.get(keyword, ("", 0))[0]
            return self._stamp(text) if text else otherwise
        except ValueError as error:
            raise self._refuse(keyword, f"{keyword}: {error}.") from None

    def _rows(self) -> tuple[list[tuple[int, bool]], Array]:
        self._time_system = self._value("TIME_SYSTEM")
        stamps, numbers, width = [], [], _WIDTHS[self.type]
        for (date, *words), line in ((row or [""], line) for row, line in self._segment.rows):
            if len(words) != width:
                message = (
                    f"there are {len(words)} numbers, and {self.type} has {width}. Mend the line."
                )
                raise self._file.refuse(message, line)
            try:
                stamps.append(self._stamp(date))
                numbers.append([float(word) for word in words])
            except ValueError as error:
                cause = re.sub(
                    r"could not convert string to float: (.{,60}).*",
                    r"\1 is not a number. Correct it",
                    str(error),
                )
                raise self._file.refuse(f"{cause}.", line) from None
        return stamps, np.reshape(numbers, (-1, width))

    def refuse_spin(self) -> Stored:
        raise self._refuse(
            "ATTITUDE_TYPE",
            f"the spin type {self.type} is unsupported. Export quaternions or Euler angles.",
        )

    def part(self) -> SegmentRows:
        start, end = self._value("REF_FRAME_A"), self._value("REF_FRAME_B")
        if self._old and self._value("ATTITUDE_DIR", "A2B", "B2A") == "B2A":
            start, end = end, start
        backwards = bool(ON_THE_SPACECRAFT.match(start)) and not ON_THE_SPACECRAFT.match(end)
        stamps, numbers = self._rows()
        is_euler = self.type.startswith("EULER")
        first = self._old and not is_euler and not self._segment.scalar_last
        first = first and self._value("QUATERNION_TYPE", "FIRST", "LAST") == "FIRST"
        parts = GROUPS["wxyz"] if first else XYZW
        names = ["angle1", "angle2", "angle3"] if is_euler else list(parts)
        names += [f"rate{index}" for index in range(1, numbers.shape[1] - len(names) + 1)]
        columns = dict(zip(names, numbers.T, strict=True))

        usable = np.isfinite(numbers).all(axis=1) & (is_euler | (numbers[:, :4] != 0.0).any(axis=1))
        blank = np.where(usable, 0.0, np.nan)[:, None]
        try:
            with np.errstate(all="ignore"):
                rotation, rate = self._motion(np.where(usable[:, None], numbers, 1.0), first, start)
                if rate is not None and backwards:
                    rate = -rotation.rotate(rate)
            convention = Convention(
                order="wxyz" if first else "xyzw",
                direction="world_to_body" if backwards else "body_to_world",
                world=end if backwards else start,
                body=start if backwards else end,
            )
        except InputError as error:
            if str(error).startswith(self._file.name):
                raise
            raise self._file.refuse(str(error), self._segment.line) from None
        roles = {"t": Column("epoch", "ns")} | {part: Column(part) for part in parts}
        if is_euler:
            columns |= zip(XYZW, (rotation.as_xyzw() + blank).T, strict=True)
        if rate is not None:
            columns |= zip(GROUPS["angular_velocity"], (rate + blank).T, strict=True)
            roles |= roles_for("angular_velocity", GROUPS["angular_velocity"])
        notes, unread = list(self._segment.notes), names[-3:] * self.type.endswith("/RATE")
        if unread:
            notes.append(
                "programs disagree on whether version 1.0's rates are an angular velocity or the "
                "derivatives of Euler angles, so they are in extras, in deg/s as stored"
            )
        named = (self._segment.keywords.get(key, ("", 0))[0] for key in _IDENTITY[:2])
        provenance = dict(zip(("object_name", "object_id"), named, strict=True))
        provenance["time_system"] = self._time_system
        table = pa.table(columns)
        stored = Stored(
            "aem", table, roles, convention, extras=unread, provenance=provenance, notes=notes
        )
        in_order = sorted(stamps or [(0, False)], key=lambda each: each[0] - each[1] * 10**9)
        bounds = zip(
            ("USEABLE_START_TIME", "USEABLE_STOP_TIME"), (in_order[0], in_order[-1]), strict=True
        )
        times, sixtieth = zip(*stamps, *(self._useable(*each) for each in bounds), strict=True)
        return SegmentRows(stored, np.array(times, np.int64), np.array(sixtieth, bool))

    def _motion(self, numbers: Array, first: bool, start: str) -> tuple[SO3, Array | None]:
        """The end frame's attitude in the start frame, and its rate in its own axes."""
        form, _, rates = self.type.partition("/")
        if form == "QUATERNION":
            rotation = SO3.from_wxyz(numbers[:, :4]) if first else SO3.from_xyzw(numbers[:, :4])
        else:
            sequence = self._value("EULER_ROT_SEQ").translate(str.maketrans("123", "XYZ"))
            rotation = SO3.from_euler(sequence, numbers[:, :3], degrees=True)
        if rates == "ANGVEL":
            names = {self._value(key): key for key in ("REF_FRAME_A", "REF_FRAME_B")}
            frame = self._value("ANGVEL_FRAME", *names, *names.values())
            rate = np.radians(numbers[:, -3:])
            return rotation, rotation.inverse().rotate(rate) if frame in (
                start,
                names[start],
            ) else rate
        if rates != "DERIVATIVE":
            return rotation, None
        if form == "QUATERNION":  # ω = 2 q* ⊗ q̇
            slope = Quat(*np.roll(numbers[:, 4:], 0 if first else 1, axis=1).T)
            turning = Quat(*rotation.as_wxyz().T).conjugate() @ slope
            return rotation, np.transpose(tuple(2.0 * turning.vector))
        rate = np.zeros((len(numbers), 3))  # Each turn adds its rate, and carries the earlier ones.
        for index, axis in enumerate(np.eye(3)[list(euler_axes(sequence)[0])]):
            angle, speed = np.radians(numbers[:, index::3]).T[:, :, None]
            rate = SO3.exp_map(-angle * axis).rotate(rate) + speed * axis
        return rotation, rate
