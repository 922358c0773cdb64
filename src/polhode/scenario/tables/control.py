"""[control]: one table a kind of controller."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.algebra.blocks import total
from polhode.algebra.matrix import Diagonal
from polhode.algebra.vector import Vec3
from polhode.control import geometric, pid, tracking
from polhode.control.faults import FaultDetector
from polhode.control.mixer import Mixer
from polhode.control.recovery import FaultTolerant
from polhode.physics.body import Body
from polhode.physics.rotors import Command, Rotors, Speeds
from polhode.physics.vehicles import Multirotor, Vehicle
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import (
    Refusal,
    fixed,
    flag,
    number,
    one_or_each,
    some_axes,
    stacked,
    vec3,
    vector,
)
from polhode.scenario.tables.rotors import for_each_rotor, mixer_for
from polhode.scenario.tables.table import ZEROS, Table, default

_DETECTOR_SECONDS = 0.025  # Over which a disturbance is averaged.
_UNIT_AXES = Vec3(1.0, 0.0, 0.0), Vec3(0.0, 1.0, 0.0), Vec3(0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Known:
    """What a controller needs to know of a vehicle."""

    body: Body
    gravity: float
    mixer: Mixer | None

    @staticmethod
    def of(vehicle: Vehicle, gravity: float, checks: Checks) -> "Known":
        mixer = mixer_for(vehicle.rotors, checks) if isinstance(vehicle, Multirotor) else None
        return Known(vehicle.body, gravity, mixer)

    @property
    def rotor_count(self) -> int:
        return len(self.mixer.shares) if self.mixer else 0

    def most_thrust(self) -> Any:
        """With no torque."""
        if self.mixer is None:
            return np.inf
        shares = stacked(share.thrust for share in self.mixer.shares)
        return self.mixer.rotors.fastest**2 / shares.max(axis=-1)

    def hover_speeds(self) -> Speeds:
        if self.mixer is None:
            return ()
        rotors, weight = self.mixer.rotors, self.body.mass * self.gravity
        speeds = (np.sqrt(share.thrust * weight) for share in self.mixer.shares)
        return tuple(np.clip(speed, rotors.slowest, rotors.fastest) for speed in speeds)


class Seat(NamedTuple):
    """Where a controller is put to work."""

    known: Known
    period: float
    model_state: Mapping[str, Any]  # The names in the state of the user's model.
    may_weaken: bool  # Whether a user's model or a draw could take a rotor's lift away.


class Built(NamedTuple):
    """An order that is held, or else a controller with its memory at the start."""

    order: Command | Speeds | None = None
    controller: tracking.Controller | None = None
    memory: Any = None


class Control(Table):
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """How often the command is updated: by default every step."""
    knows_draws: Annotated[bool, flag()] = False
    """Whether it is told each run's vehicle and start. Otherwise it knows the nominal ones."""

    FOLLOWS_MISSION: ClassVar[bool] = True

    def build(self, seat: Seat, checks: Checks) -> Built:
        raise NotImplementedError


class Constant(Control):
    thrust: Annotated[Any, number(units.FORCE)] = default(0)
    """Along body z."""
    torque: Annotated[Any, vector(units.TORQUE)] = default(ZEROS)
    """In body axes."""
    rotor_speeds: Annotated[Any, one_or_each(units.ANGULAR_RATE, "zero or positive")] = None
    """In place of those two, past the mixer."""

    FOLLOWS_MISSION: ClassVar[bool] = False

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.rotor_speeds is not None and self.model_fields_set & {"thrust", "torque"}:
            raise Refusal("it takes the place of thrust and torque.\nKeep one.", "rotor_speeds")
        return self

    def build(self, seat: Seat, checks: Checks) -> Built:
        if self.rotor_speeds is None:
            return Built(Command(self.thrust, vec3(self.torque)))
        count = seat.known.rotor_count
        return Built(for_each_rotor("control.rotor_speeds", self.rotor_speeds, count, checks))


class PdGains(Table):
    """With `type = "geometric"`. Those that are left out follow from the vehicle."""

    kp: Annotated[Any, some_axes(units.ANY)] = None
    """On the error."""
    kd: Annotated[Any, some_axes(units.ANY)] = None
    """On its rate of change."""

    def build(self, kp: Vec3, kd: Vec3, ki: Vec3, most: Vec3) -> tracking.Gains:
        """The arguments are the defaults."""
        usual = {"kp": kp, "kd": kd, "ki": ki, "max_integral": most}
        for key, given in vars(self).items():
            pairs = zip(vec3(given), usual[key], strict=True)
            usual[key] = Vec3(*(other if each is None else each for each, other in pairs))
        kp, kd, ki, most = usual.values()
        return tracking.Gains(Diagonal(kp), Diagonal(kd), Diagonal(ki), most)


class PidGains(PdGains):
    """With `type = "pid"`. Those that are left out follow from the vehicle."""

    ki: Annotated[Any, some_axes(units.ANY)] = None
    """On its integral."""
    max_integral: Annotated[Any, some_axes(units.ANY)] = None
    """The limit of that integral, in m s or rad s."""


class Geometric(Control):
    position: PdGains = default({})
    """From metres east, north and up to m/s²."""
    attitude: PdGains = default({})
    """From radians about body x, y and z to N m."""
    max_correction: Annotated[Any, number(units.ACCELERATION, "positive")] = default(8)
    """The most acceleration that feedback may add to the mission's."""

    LAW: ClassVar[type[tracking.Tracker]] = geometric.Geometric

    def build(self, seat: Seat, checks: Checks) -> Built:
        known = seat.known
        moments = Vec3(*(axis.dot(known.body.inertia.tensor @ axis) for axis in _UNIT_AXES))
        position, attitude = _bandwidths(known.mixer, seat.period, moments)
        drag: Any = (0.0, 0.0)
        if known.mixer and (each := known.mixer.rotors.drag):
            _, *drag = each.entries * (total(known.hover_speeds()) / known.body.mass)
        tracker = self.LAW(
            known.body,
            known.gravity,
            tuple(drag),
            self.position.build(*_position_gains(position, self.max_correction)),
            self.attitude.build(*_attitude_gains(attitude, Diagonal(moments))),
            self.max_correction,
            0.5
            * np.minimum(
                self.max_correction, known.most_thrust() / known.body.mass - known.gravity
            ),
        )
        if known.mixer is None or not _needs_detector(known.mixer.rotors, seat):
            return Built(None, tracker, tracker.blank_memory())
        detector = _detector(known, known.mixer.rotors, seat.period)
        tolerant = FaultTolerant(tracker, known.mixer, detector)
        return Built(None, tolerant, tolerant.blank_memory())


class Pid(Geometric):
    position: PidGains = default({})
    """From metres east, north and up to m/s²."""
    attitude: PidGains = default({})
    """From radians about body x, y and z to N m."""

    LAW: ClassVar[type[tracking.Tracker]] = pid.Pid


def _needs_detector(rotors: Rotors, seat: Seat) -> bool:
    """It takes time, and changes nothing unless there can be a fault and a rotor to spare."""
    may_stop = any(rotor.fails_at is not None for rotor in rotors.each)
    return len(rotors.each) > 4 and (may_stop or seat.may_weaken)


def _detector(known: Known, rotors: Rotors, period: float) -> FaultDetector:
    effects = [rotor.effect for rotor in rotors.each]
    # With little or no gravity, a hover would give no scale.
    weight = np.maximum(known.body.mass * known.gravity, 0.05 * known.most_thrust())
    squared_speed = weight / total(effect.thrust for effect in effects)

    def typical(sizes: Iterable[Any]) -> Any:
        return np.abs(stacked(sizes)).mean(axis=-1) * squared_speed

    moment = typical(np.hypot(effect.torque.x, effect.torque.y) for effect in effects)
    yaw = typical(effect.torque.z for effect in effects)
    unit = Command(weight / len(effects), Vec3(moment, moment, yaw))
    lags = np.divide(rotors.lag, period)
    with np.errstate(divide="ignore", over="ignore"):
        lateness = lags - 1.0 / np.expm1(1.0 / lags)  # Exact for a first-order lag, or for none.
    smoothing = period / (period + max(period, _DETECTOR_SECONDS))
    return FaultDetector(known.body, rotors, known.gravity, unit, lateness, smoothing)


def _bandwidths(mixer: Mixer | None, period: float, moments: Vec3) -> tuple[Vec3, Vec3]:
    """In rad/s, of the position and attitude loops: as high as delay and torque allow."""
    delay, room = period, [np.inf] * 3
    if mixer:
        delay = delay + mixer.rotors.lag
        # The angular acceleration at which a rotor first reaches a limit, with thrust given up.
        span = 0.5 * (mixer.rotors.fastest**2 - mixer.rotors.slowest**2)
        shares = zip(*(share.torque for share in mixer.shares), strict=True)
        room = [
            span / np.abs(stacked(s)).max(axis=-1) / m for s, m in zip(shares, moments, strict=True)
        ]
    fastest = np.minimum(20.0, 0.5 / delay)
    roll, pitch, yaw = (np.minimum(fastest, np.sqrt(each)) for each in room)
    level = np.minimum(roll, pitch) / 4.0
    return Vec3(level, level, np.minimum(6.0, 0.25 / delay)), Vec3(
        roll, pitch, np.minimum(yaw, 0.5 * fastest)
    )


def _position_gains(bandwidth: Vec3, most: Any) -> tuple[Vec3, ...]:
    """A damping ratio of 0.9, and an integral that can supply all of the correction."""
    kp = Diagonal(bandwidth) @ bandwidth
    ki = Diagonal(bandwidth) @ kp * 0.15
    return kp, bandwidth * 1.8, ki, Vec3(*(most / each for each in ki))


def _attitude_gains(bandwidth: Vec3, inertia: Diagonal) -> tuple[Vec3, ...]:
    """A damping ratio of 1, and an integral that can make up for an error of half a radian."""
    kp = inertia @ (Diagonal(bandwidth) @ bandwidth)
    ki = Diagonal(bandwidth) @ kp * 0.05
    return kp, inertia @ bandwidth * 2.0, ki, Vec3(*(10.0 / each for each in bandwidth))
