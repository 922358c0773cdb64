"""[control]: one table a kind of controller."""

import functools
import math
from collections.abc import Callable, Collection, Iterable
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.algebra.blocks import total
from polhode.algebra.elementary import greatest, least
from polhode.algebra.exponential import expm1
from polhode.algebra.matrix import Diagonal
from polhode.algebra.vector import Vec3
from polhode.control import geometric, pid, tracker
from polhode.control.faults import FaultDetector
from polhode.control.mixer import Mixer
from polhode.control.recovery import FaultTolerant
from polhode.engine.delay import Delay
from polhode.engine.rates import Every
from polhode.engine.sensors import READINGS
from polhode.errors import InputError
from polhode.formats.toml_tables import Refusal, TomlTable, default
from polhode.formats.toml_values import fixed, flag
from polhode.jit import rebuild, sqrt
from polhode.logs.timing import snapped
from polhode.physics.effector import IDLE, Command, Effector, Instant, Numbers
from polhode.physics.rotors import Rotors
from polhode.scenario.checks import Checks
from polhode.scenario.inputs import Inputs
from polhode.scenario.known import Known
from polhode.scenario.quantities import (
    ZEROS,
    is_zero,
    number,
    one_or_each,
    or_default,
    some_axes,
    vec3,
    vector,
)
from polhode.scenario.rates import every
from polhode.scenario.steady import Steady
from polhode.scenario.tables.effector import for_each
from polhode.scenario.user.binder import Binder, Scope
from polhode.scenario.user.readers import VALUES

MAX_DELAYED = 500
_SETTINGS = {"rate", "delay", "knows_draws", "log_commands"}  # The keys that command nothing.
_DETECTOR_SECONDS = 0.025  # Over which a disturbance is averaged.


class Seat(NamedTuple):
    """Where a controller is put to work."""

    known: Known
    every: Every
    period: float
    obeys: Collection[str]  # The parts of a command that some effector takes.
    may_weaken: bool  # Whether a user's model or a draw could take a rotor's lift away.
    inputs: Inputs
    speeds: Numbers  # Those of the rotors, if they are given by name.
    binder: Binder
    now: Instant  # An example.
    scope: Callable[..., Scope]
    sensors: Collection[str]  # The tables and keys that the scenario has, of those in `READINGS`.
    vehicle: Any  # That table.
    initial: Any  # That table.
    steady: Steady

    def unread(self, names: Iterable[str]) -> str | None:
        """What is wrong with taking these of `READINGS`, if a sensor is missing."""
        for name in names:
            if (needed := READINGS[name][0]) not in self.sensors:
                remedy = f"Give {needed}" if "." in needed else f"Add [{needed}]"
                return f"takes '{name}', which no sensor reads.\n{remedy}."
        return None

    def require(self, part: str, checks: Checks) -> None:
        """That an effector takes "thrust" or "torque"."""
        refused = " or ".join(each for each in ("thrust", "torque") if each not in self.obeys)
        message = f"a {self.vehicle.kind} takes no {refused}.\n{self.vehicle.HOW_TO_STEER}"
        checks.refuse("control", part not in self.obeys, message)


class Built(NamedTuple):
    """An order that is held, or else a controller with its memory at the start."""

    order: Command | Numbers | None = None
    controller: tracker.Controller | None = None
    memory: Any = None


class Control(TomlTable):
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """How often the command is updated: by default every step."""
    delay: Annotated[float, fixed(units.TIME, "zero or positive")] = 0.0
    """The latency from the state that a controller sees to its command reaching the actuators."""
    knows_draws: Annotated[bool, flag()] = False
    """Whether the controller knows each run's dispersed vehicle and start. Otherwise it knows only
    the nominal ones."""
    log_commands: Annotated[bool, flag()] = False
    """Record the speeds that the rotors are asked for, as `command_rotor_1` and so on."""
    inputs: Annotated[Any, VALUES] = default({})
    """Values for the effectors' inputs by name, which hold unless a function sets others."""

    FOLLOWS_MISSION: ClassVar[bool] = True
    IS_AUTOPILOT: ClassVar[bool] = False  # One is designed from a trim and a linear model.

    @property
    def is_idle(self) -> bool:
        return not (self.FOLLOWS_MISSION or self.model_fields_set - _SETTINGS)

    def signals(self, key: str) -> dict[str, str]:
        """The names that it takes, each with a key that uses it, unless it is a function."""
        return {}

    def watchers(self) -> tuple[Effector, ...]:
        """Effectors that only tell how it fares."""
        return ()

    def only_inputs(self) -> "Control":
        """Once drawn, what holds its `inputs` and commands nothing."""
        return Constant.model_construct(thrust=0.0, torque=(0.0,) * 3, inputs=self.inputs)

    def updates(self, step: float, checks: Checks) -> Every:
        return every("control.rate", self.rate, step, checks)

    def held_inputs(self, inputs: Inputs, checks: Checks) -> tuple[Numbers, Inputs]:
        """The rotors' speeds if they are given by name, and the others with their values."""
        try:
            speeds, given = inputs.sorted(self.inputs)
        except ValueError as error:
            raise InputError(checks.worded("control.inputs", True, str(error))) from None
        commands = self.FOLLOWS_MISSION or self.model_fields_set & {
            "thrust",
            "torque",
            "rotor_speeds",
        }
        message = "the rotors are commanded in another way too.\nKeep one."
        checks.refuse("control.inputs", bool(speeds and commands), message)
        return speeds, inputs._replace(others=inputs.others | given)

    def delayed(self, every: Every, step: float, checks: Checks) -> tuple[Delay | None, int]:
        """With the number of commands that are on their way."""
        updates, rest = divmod(float(snapped(np.array(self.delay / step))), every.steps)
        checks.refuse(
            "control.delay",
            updates + bool(rest) > MAX_DELAYED,
            f"it is over {MAX_DELAYED} updates of the controller, the limit.\n"
            'Lower control.rate, or check the units: milliseconds are written as "20 ms".',
        )
        count = int(updates) + bool(rest)
        return Delay(rest or None) if count else None, count

    def build(self, seat: Seat, checks: Checks) -> Built:
        raise NotImplementedError


class Constant(Control):
    thrust: Annotated[Any, number(units.FORCE)] = default(0)
    """The thrust along body z."""
    torque: Annotated[Any, vector(units.TORQUE)] = default(ZEROS)
    """The torque in body axes."""
    rotor_speeds: Annotated[Any, one_or_each(units.ANGULAR_RATE, "zero or positive")] = None
    """The rotors' speeds, in place of `thrust` and `torque`. They bypass the mixer."""

    FOLLOWS_MISSION: ClassVar[bool] = False

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.rotor_speeds is not None and self.model_fields_set & {"thrust", "torque"}:
            raise Refusal("it takes the place of thrust and torque.\nKeep one.", "rotor_speeds")
        return self

    def build(self, seat: Seat, checks: Checks) -> Built:
        if not is_zero(self.thrust):
            seat.require("thrust", checks)
        if not is_zero(self.torque):
            seat.require("torque", checks)
        is_silent = self.model_fields_set.isdisjoint(("thrust", "torque", "rotor_speeds"))
        if (trimmed := seat.steady.start) and is_silent and not seat.speeds:
            return Built(trimmed.inputs[: len(seat.inputs.mixed)] or rebuild(IDLE, trimmed.command))
        if self.rotor_speeds is None:
            return Built(seat.speeds or Command(self.thrust, vec3(self.torque)))
        count = len(seat.known.hover_speeds)
        return Built(for_each("rotor", "control.rotor_speeds", self.rotor_speeds, count, checks))


class Defaulted(TomlTable):
    """Gains that follow from the vehicle unless they are given."""

    AXES: ClassVar[int] = 0  # How many numbers each is, if it is a list.


class PdGains(Defaulted):
    """With `type = "geometric"`. Those that are left out follow from the vehicle."""

    kp: Annotated[Any, some_axes(units.ANY)] = None
    """The proportional gain."""
    kd: Annotated[Any, some_axes(units.ANY)] = None
    """The derivative gain."""

    AXES: ClassVar[int] = 3

    def build(self, kp: Vec3, kd: Vec3, ki: Vec3, most: Vec3) -> tracker.Gains:
        """The arguments are the defaults."""
        usual = {"kp": kp, "kd": kd, "ki": ki, "max_integral": most}
        for key, given in vars(self).items():
            usual[key] = Vec3(*map(or_default, vec3(given), usual[key]))
        kp, kd, ki, most = usual.values()
        return tracker.Gains(Diagonal(kp), Diagonal(kd), Diagonal(ki), most)


class PidGains(PdGains):
    """With `type = "pid"`. Those that are left out follow from the vehicle."""

    ki: Annotated[Any, some_axes(units.ANY)] = None
    """The integral gain."""
    max_integral: Annotated[Any, some_axes(units.ANY)] = None
    """The anti-windup limit on the integral of the error, in m s or rad s."""


class Geometric(Control):
    position: PdGains = default({})
    """The position loop's gains, from metres east, north and up to m/s²."""
    attitude: PdGains = default({})
    """The attitude loop's gains, from radians about body x, y and z to N m."""
    max_correction: Annotated[Any, number(units.ACCELERATION, "positive")] = default(8)
    """The most acceleration that feedback may add to the mission's."""

    LAW: ClassVar[type[tracker.Tracker]] = geometric.Geometric

    def build(self, seat: Seat, checks: Checks) -> Built:
        seat.require("thrust", checks)
        known, moments = seat.known, seat.known.body.inertia.tensor.full().diagonal
        position, attitude = bandwidths(known.mixer, seat.period, moments)
        drag: Any = (0.0, 0.0)
        if known.mixer and (each := known.mixer.rotors.drag):
            _, *drag = each.entries * (total(known.hover_speeds) / known.body.mass)
        tracker = self.LAW(
            known.body,
            known.gravity,
            tuple(drag),
            self.position.build(*_position_gains(position, self.max_correction)),
            self.attitude.build(*attitude_gains(attitude, Diagonal(moments))),
            self.max_correction,
            0.5 * least(self.max_correction, known.most_thrust / known.body.mass - known.gravity),
        )
        if known.mixer is None or not _needs_detector(known.mixer.rotors, seat):
            return Built(None, tracker, tracker.blank_memory())
        detector = _detector(known, known.mixer.rotors, seat.period)
        tolerant = FaultTolerant(tracker, known.mixer, detector)
        return Built(None, tolerant, tolerant.blank_memory())


class Pid(Geometric):
    position: PidGains = default({})
    """The position loop's gains, from metres east, north and up to m/s²."""
    attitude: PidGains = default({})
    """The attitude loop's gains, from radians about body x, y and z to N m."""

    LAW: ClassVar[type[tracker.Tracker]] = pid.Pid


def _needs_detector(rotors: Rotors, seat: Seat) -> bool:
    """It takes time, and changes nothing unless there can be a fault and a rotor to spare."""
    may_stop = any(rotor.fails_at is not None for rotor in rotors.each)
    return len(rotors.each) > 4 and (may_stop or seat.may_weaken)


def _detector(known: Known, rotors: Rotors, period: float) -> FaultDetector:
    effects = [rotor.effect for rotor in rotors.each]
    # With little or no gravity, a hover would give no scale.
    weight = greatest(known.body.mass * known.gravity, 0.05 * known.most_thrust)
    squared_speed = weight / total(effect.thrust for effect in effects)

    def typical(sizes: Iterable[Any]) -> Any:
        return total(map(abs, sizes)) / len(effects) * squared_speed

    moment = typical(Vec3(effect.torque.x, effect.torque.y, 0.0).norm() for effect in effects)
    yaw = typical(effect.torque.z for effect in effects)
    unit = Command(weight / len(effects), Vec3(moment, moment, yaw))
    lags = rotors.lag / period
    lateness = 0.0 if is_zero(lags) else lags - 1.0 / expm1(1.0 / lags)  # Exact for such a lag.
    smoothing = period / (period + max(period, _DETECTOR_SECONDS))
    return FaultDetector(known.body, rotors, known.gravity, unit, lateness, smoothing)


def bandwidths(mixer: Mixer | None, period: float, moments: Vec3) -> tuple[Vec3, Vec3]:
    """In rad/s, of the position and attitude loops: as high as delay and torque allow."""
    delay, room = period, [math.inf] * 3
    if mixer:
        delay = delay + mixer.rotors.lag
        # The angular acceleration at which a rotor first reaches a limit, with thrust given up.
        span = 0.5 * (
            mixer.rotors.fastest * mixer.rotors.fastest
            - mixer.rotors.slowest * mixer.rotors.slowest
        )
        shares = zip(*(share.torque for share in mixer.shares), strict=True)
        most = (functools.reduce(greatest, map(abs, each)) for each in shares)
        room = [span / share / moment for share, moment in zip(most, moments, strict=True)]
    fastest = least(20.0, 0.5 / delay)
    roll, pitch, yaw = (least(fastest, sqrt(each)) for each in room)
    level = least(roll, pitch) / 4.0
    position = Vec3(level, level, least(6.0, 0.25 / delay))
    return position, Vec3(roll, pitch, least(yaw, 0.5 * fastest))


def _position_gains(bandwidth: Vec3, most: Any) -> tuple[Vec3, ...]:
    """A damping ratio of 0.9, and an integral that can supply all of the correction."""
    kp = Diagonal(bandwidth) @ bandwidth
    ki = Diagonal(bandwidth) @ kp * 0.15
    return kp, bandwidth * 1.8, ki, Vec3(*(most / each for each in ki))


def attitude_gains(bandwidth: Vec3, inertia: Diagonal) -> tuple[Vec3, ...]:
    """A damping ratio of 1, and an integral that can make up for an error of half a radian."""
    kp = inertia @ (Diagonal(bandwidth) @ bandwidth)
    ki = Diagonal(bandwidth) @ kp * 0.05
    return kp, inertia @ bandwidth * 2.0, ki, Vec3(*(10.0 / each for each in bandwidth))
