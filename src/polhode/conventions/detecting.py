"""Finds a log's convention from its numbers, and checks what its headers claim."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from polhode.conventions import verdict
from polhode.conventions.evidence import Series
from polhode.conventions.mounting import mounting_in_words
from polhode.errors import InputError
from polhode.formats.attitudes import require_unit
from polhode.frames import presets
from polhode.frames.convention import Convention, axes_of
from polhode.frames.conversion import is_conjugate
from polhode.frames.turn_names import axis_name
from polhode.groups.arrays import as_floats
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import UNIT_LENGTH
from polhode.result import Result

if TYPE_CHECKING:
    from polhode.formats.reader import ReadOptions

_WORLDS = {"+z": "ENU", "-z": "NED", "+y": "EUS", "-y": "EDN", "+x": "UEN", "-x": "DNE"}
_NEVER = (
    "No log can tell Hamilton body-to-world from JPL world-to-body, which are the same numbers, "
    "and no gyro or accelerometer can tell north, so ENU from NWU, or the vehicle's nose."
)


@dataclass(frozen=True, eq=False, repr=False)
class Detection(Result):
    """What `detect` found. Each answer is None if the data do not decide it. `str` tells all.

    Attributes:
        order: Of the four columns as stored: "wxyz" or "xyzw".
        direction: "body_to_world" or "world_to_body", with the numbers read as Hamilton's.
        up: The world's axis that points up, such as "+z" or "-z".
        rate_axes: Whether the rates are in "body" or "world" axes.
        gyro_unit: "rad/s" or "deg/s".
        accel_unit: "m/s^2" or "g".
        mounting: The matrix that takes the gyro's vectors to the attitude's body axes. It is the
            identity unless the fit is over 0.8° from that, and over four times its uncertainty.
        time_offset: How late the gyro's stamps are against the attitude's, in seconds.
        contradictions: What the file claims and its numbers deny.
        commands: What to run to get the log in our convention.
    """

    order: str | None = None
    direction: str | None = None
    up: str | None = None
    rate_axes: str | None = None
    gyro_unit: str | None = None
    accel_unit: str | None = None
    mounting: Array | None = None
    time_offset: float | None = None
    evidence: tuple[str, ...] = ()
    runner_up: str | None = None
    unsettled: tuple[str, ...] = ()
    contradictions: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    _has_order: bool = True

    def against(self, expected: Convention | str) -> list[str]:
        """Each way in which the data contradict a convention. What is undecided never does."""
        claims = _claims_of(presets.convention(expected)) | (
            {} if self._has_order else {"order": None}
        )
        return _denied(self, claims, "is expected to be")

    @property
    def answer(self) -> str:
        """One sentence."""
        names = {"body_to_world": "world-to-body", "world_to_body": "body-to-world"}
        direction = self.direction and (
            f"Hamilton {self.direction.replace('_', '-')} (or JPL {names[self.direction]})"
        )
        offset = self.time_offset
        plain = self.mounting is None or np.array_equal(self.mounting, np.eye(3))
        mounting = None if plain else mounting_in_words(np.asarray(self.mounting))
        late = (
            None
            if offset is None
            else f"{abs(offset) * 1e3:.1f} ms {'late' if offset >= 0 else 'early'}"
        )
        parts = {
            "the order is {}": self.order,
            "the quaternion is {}": direction,
            "up is {}": self.up,
            "the gyro is in {}": self.gyro_unit
            and f"{self.gyro_unit}, {self.rate_axes or 'body or world'} axes",
            "it is remounted, by {}": mounting,
            "its stamps are {}": late,
            "the accelerometer is in {}": self.accel_unit,
        }
        known = "; ".join(text.format(part) for text, part in parts.items() if part)
        if self.order and self.direction:
            return f"{known[0].upper()}{known[1:]}."
        return "The convention is undecided" + f", but {known}" * bool(known) + "."

    def _headline(self) -> str:
        return self.answer

    def _facts(self) -> dict[str, str]:
        return {title: " ".join(lines) for title, lines in self._lines().items()}

    def __str__(self) -> str:
        blocks = [f"{title}:\n  " + "\n  ".join(lines) for title, lines in self._lines().items()]
        return "\n\n".join([self.answer, *blocks])

    def _lines(self) -> dict[str, tuple[str, ...]]:
        parts = {
            "The file says otherwise": self.contradictions,
            "Evidence": self.evidence,
            "Runner-up": (self.runner_up,) if self.runner_up else (),
            "Not settled": self.unsettled,
            "To convert": self.commands,
        }
        return {title: lines for title, lines in parts.items() if lines}

    def _as_dict(self) -> dict[str, Any]:
        return {"answer": self.answer} | {
            each.name: getattr(self, each.name) for each in fields(self)[:-1]
        }


def _claims_of(convention: Convention) -> dict[str, str | None]:
    world = axes_of("world", convention.world)
    return {
        "order": convention.order,
        "direction": "world_to_body" if is_conjugate(convention) else "body_to_world",
        "rate_axes": convention.rate_axes,
        "up": None if world is None else axis_name(world[:, 2]),
    }


def _denied(found: Detection, claims: Mapping[str, str | None], verb: str) -> list[str]:
    return [
        f"The {name.replace('_', ' ')} {verb} {claim}, but the numbers say {answer}."
        for name, claim in claims.items()
        if claim and (answer := getattr(found, name)) and answer != claim
    ]


def detect(
    log: str | os.PathLike[str] | None = None,
    imu: str | os.PathLike[str] | None = None,
    *,
    time: ArrayLike | None = None,
    quaternion: ArrayLike | None = None,
    gyro: ArrayLike | None = None,
    accel: ArrayLike | None = None,
    position: ArrayLike | None = None,
    imu_time: ArrayLike | None = None,
    imu_options: "ReadOptions | None" = None,
    **options: "Unpack[ReadOptions]",
) -> Detection:
    """Which convention is this? It goes by the numbers as stored, and takes headers as claims.

    Give a file with an attitude, and one with an IMU if that is not the same. `options` and
    `imu_options` are those of `read_trajectory`, for each. Or give arrays: `time` (n,) in seconds,
    `quaternion` (n, 4) and perhaps `position`, with `gyro` and `accel` at `imu_time` or at `time`.

    >>> run = ph.simulate("flip")
    >>> found = ph.conventions.detect(
    ...     time=run.time, quaternion=run.attitude.as_xyzw(), gyro=np.degrees(run.angular_velocity)
    ... )
    >>> found.order, found.direction, found.gyro_unit
    ('xyzw', 'body_to_world', 'deg/s')
    """
    arrays = {"time": time, "quaternion": quaternion, "position": position}
    arrays |= {"imu_time": imu_time, "gyro": gyro, "accel": accel}
    if log is None and (time is None or quaternion is None):
        raise InputError("detect takes either a file, or the arrays time= and quaternion=.")
    others = {"imu": imu, "imu_options": imu_options, **options} if log is None else arrays
    if idle := [name for name, given in others.items() if given is not None]:
        raise InputError(
            f"detect takes files or arrays, and with {'arrays' if log is None else 'a file'} "
            f"has no use for {', '.join(idle)}. Leave that out."
        )
    if log is None:
        imu_time = time if imu_time is None else imu_time
        return _judge(
            "detect",
            {
                "quaternion": (time, quaternion),
                "position": (time, position),
                "gyro": (imu_time, gyro),
                "accel": (imu_time, accel),
            },
        )

    from polhode.conventions.as_stored import AsStored

    stored = AsStored(log, imu, options, imu_options or {})
    found = _judge(os.fspath(log), stored.series)
    claims = _claims_of(stored.convention) | stored.claims
    contradictions = tuple(_denied(found, claims, "is given or taken as"))
    commands = stored.commands(
        _source(found, stored.convention, claims), found.gyro_unit, found.accel_unit
    )
    caveat = "The commands mend no mounting, clock offset or rates in world axes."
    return replace(
        found,
        contradictions=contradictions,
        commands=tuple(map(shlex.join, commands)),
        unsettled=(*found.unsettled, *[caveat] * bool(commands)),
        _has_order=stored.has_order,
    )


def _source(found: Detection, claimed: Convention, claims: Mapping[str, str | None]) -> str | None:
    """What to give as --from: nothing if the file is right, and None if that is not known."""
    if not (found.order and found.direction):
        return None
    if all(getattr(found, name) in (None, claims[name]) for name in ("order", "direction", "up")):
        return ""
    world = claimed.world if found.up in (None, claims["up"]) else _WORLDS[found.up or ""]
    body = "FRD" if (world, claimed.world) == ("NED", "ENU") else claimed.body  # As is the custom.
    frames = [
        name for kind, name in (("world", world), ("body", body)) if axes_of(kind, name) is not None
    ]
    return ",".join([found.order, found.direction, *frames])


def _series(name: str, time: Any, values: Any, width: int) -> Series | None:
    """Its finite rows, in order of time."""
    if values is None:
        return None
    time, values = (
        as_floats(time, f"{name}'s time").astype(float),
        as_floats(values, name, (width,)),
    )
    if time.ndim != 1 or values.shape != (len(time), width):
        raise InputError(
            f"{name} has the shape {values.shape}, and its time {time.shape}. Give a row for each."
        )
    usable = np.isfinite(time + (values * 0.0) @ np.ones(width))
    if not (usable.all() and (np.diff(time) > 0.0).all()):
        time, rows = np.unique(time[usable], return_index=True)
        values = values[usable][rows]
    return Series(time, values.astype(float, copy=False)) if len(time) > 1 else None


def _judge(name: str, given: Mapping[str, tuple[Any, Any]]) -> Detection:
    with np.errstate(all="ignore"):
        attitude, position, gyro, accel = (
            _series(
                f"{name}: {key}", *given.get(key, (None, None)), 4 if key == "quaternion" else 3
            )
            for key in ("quaternion", "position", "gyro", "accel")
        )
        if attitude:
            lengths = np.sqrt(np.einsum("ij,ij->i", attitude.values, attitude.values))
            unit = np.abs(lengths - 1.0) < UNIT_LENGTH
            require_unit(f"{name}: the four columns", lengths[~unit], len(unit), InputError)
            attitude = (
                attitude if unit.all() else Series(attitude.time[unit], attitude.values[unit])
            )
        if not (attitude and gyro):
            result = verdict.from_positions(attitude, position)
        elif attitude.time[0] >= gyro.time[-1] or gyro.time[0] >= attitude.time[-1]:
            spans = [f"{each.time[0]:.3f} to {each.time[-1]:.3f} s" for each in (attitude, gyro)]
            raise InputError(
                f"{name}: the attitude ({spans[0]}) and the IMU ({spans[1]}) do not overlap in "
                "time. Check that they are of one run, on one clock and in one unit."
            )
        else:
            result = verdict.from_gyro(attitude, gyro, accel)
    return Detection(
        **result.found,
        evidence=tuple(result.evidence),
        runner_up=result.runner_up,
        unsettled=(*result.unsettled, _NEVER),
    )
