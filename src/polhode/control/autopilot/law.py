"""The loops that hold altitude, airspeed and course."""

import math
import operator
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from polhode.algebra.blocks import total
from polhode.algebra.elementary import atan2, clip, greatest, least, nearest_integer, sin_cos
from polhode.algebra.matrix import Diagonal
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, along_z, dot
from polhode.control.autopilot.gains import Gains, Response
from polhode.control.autopilot.guidance import Change, Leg, SetPoint, legs_through
from polhode.control.autopilot.lift_rotors import LiftRotors
from polhode.control.autopilot.sensing import AIR, Cruise, Sensed, place_of, sensed
from polhode.control.autopilot.wing import Wing
from polhode.control.mission import ANYWHERE, Wanted
from polhode.control.tracker import Controller, Situation
from polhode.jit import Table, leaves, select, sqrt, value
from polhode.logs.legend import AUTOPILOT
from polhode.physics.aircraft import axes
from polhode.physics.aircraft.servo import SURFACE, THROTTLE
from polhode.physics.effector import IDLE, Command, Numbers, Output
from polhode.physics.world import World

T = TypeVar("T", float, Vec3)

_ROLL_RATE = 0.8  # The most that is asked for, in rad/s.
_STEEPEST_BANK = 1.3  # That a turn's rates and load are worked out for.
_SETTLED = 0.1  # In radians. A greater error of bank or course is not integrated.
_FEEBLEST = 0.2  # The share of the cruise's dynamic pressure below which the surfaces ask no more.
_FAR = 1e5  # In metres.
_SPARE = 0.8  # The share of the throttle's travel that is counted on.
_PULL = 0.5  # The most load, in g, that is spent on changing the path's angle.
_ASKEW = 0.2  # The most bank, in radians, that it holds in straight flight.


@value
class Integrals:
    roll: float = 0.0  # In rad/s².
    climb: float = 0.0  # In m/s.
    speed: float = 0.0  # In m/s².
    lift: float = 0.0  # Of any rotors, in m/s².
    yaw: float = 0.0  # In rad/s².
    bank: float = 0.0  # That of straight flight, against the cruise's.


@value
class Memory:
    wanted: SetPoint  # With its airspeed on the way to that which is asked for.
    path_angle: float  # Likewise.
    leg: float
    last_leg: float
    integrals: Integrals
    inputs: Numbers


class Attitude(NamedTuple):
    """What the outer loops ask of the inner ones."""

    errors: Vec3  # Of the roll and the pitch, and in a hover of the heading.
    turning: Vec3  # The body rates of the turn that it is in.
    alpha: float
    astray: float  # The error of the course.
    denied: float  # The pitch that it goes without, so as not to stall.


def _wrapped(angle: float) -> float:
    return angle - math.tau * nearest_integer(angle * (1.0 / math.tau))


def _blended(hovering: T, flying: T, on_the_wing: float) -> T:
    return hovering + (flying - hovering) * on_the_wing


@value
class Autopilot(Controller):
    input_names: tuple[str, ...]
    roles: tuple[str, ...]  # Of each of those.
    cruise: Cruise
    response: Response
    gains: Gains
    max_bank: float
    max_path_angle: float
    first: SetPoint
    changes: tuple[Change, ...]
    legs: Table[Leg] | None
    rotors: LiftRotors | None

    @property
    def damps_every_axis(self) -> bool:
        return True

    @property
    def signals(self) -> Collection[str]:
        return AIR

    def commands(self, memory: Memory) -> dict[str, float]:
        each = zip(self.input_names, self.roles, memory.inputs, strict=True)
        return {name: x for name, role, x in each if role in (SURFACE, THROTTLE)}

    def wing(self, gravity: float) -> Wing:
        return Wing(self.cruise, self.response, gravity)

    def _guided(self, t: float, now: Sensed, memory: Memory) -> tuple[SetPoint, float, Memory]:
        """The set-point and the climb rate that goes with it, after any change of leg."""
        wanted = self.first
        for change in self.changes:
            wanted = change.of(wanted, t)
        if self.legs is None:
            return wanted, 0.0, memory
        speed, (sin, cos) = axes.level_length(now.velocity), sin_cos(self.max_bank)
        radius, leg = speed * speed * cos / (now.gravity * sin), self.legs[memory.leg]
        is_done = leg.is_done(now.place, radius, speed / self.gains.roll)
        numbers = select(is_done, (leg.following, memory.leg), (memory.leg, memory.last_leg))
        leg, reach = self.legs[numbers[0]], greatest(speed, 1.0) / self.gains.path
        course = leg.course(now.place, greatest(reach, radius))
        wanted = SetPoint(leg.nearest(now.place).z, wanted.airspeed, course)
        slope = select(leg.flown(now.place) > 0.0, leg.slope, 0.0)
        climb = slope * dot(now.velocity, leg.along)
        return wanted, climb, replace(memory, leg=numbers[0], last_leg=numbers[1])

    def _spare_thrust(self) -> tuple[float, float]:
        """What the throttle can take from the acceleration along the path, and add to it."""
        each, throttle = _SPARE * self.response.power, self.cruise.throttle
        return each * throttle, each * (1.0 - throttle)

    def _airspeed(self, now: Sensed, asked: float, last: float, dt: float) -> float:
        """The next on the way to that which is asked for, if the wing can bear it there."""
        if self.rotors is None:
            load = 1.0 / greatest(now.pressure, 1e-3)
            asked = greatest(asked, self.wing(now.gravity).slowest(now.airspeed, load))
        less, more = (clip(0.6 * each, 0.2, 3.0) for each in self._spare_thrust())
        return last + clip(asked - last, -less * dt, more * dt)

    def _climb(self, now: Sensed, too_low: float) -> float:
        """No faster than it could level off from."""
        most = sqrt(_PULL * now.gravity * greatest(abs(too_low), 1.0))
        return clip(self.gains.altitude * too_low, -most, most)

    def _path_angle(
        self, now: Sensed, climb: float, too_fast: float, last: float, dt: float
    ) -> tuple[float, bool]:
        """Within what the throttle can sustain, and whether it is. Speed comes before height."""
        asked, (less, more) = climb / (speed := greatest(now.airspeed, 1.0)), self._spare_thrust()
        middle = self.cruise.path_angle + self.gains.altitude * too_fast / now.gravity
        low, high = (least(each / now.gravity, self.max_path_angle) for each in (less, more))
        high += middle
        if THROTTLE in self.roles:  # It does not dive for more speed than the cruise's.
            spare = self.gains.altitude * (now.airspeed - self.cruise.airspeed) / now.gravity
            high = greatest(high, least(spare, 0.0))
        angle = clip(clip(asked, middle - low, high), -self.max_path_angle, self.max_path_angle)
        change = _PULL * now.gravity * dt / speed
        angle = clip(angle, last - change, last + change)
        return angle, angle == asked

    def _too_fast(self, now: Sensed, speed: float) -> float:
        """In a hover the speed is over the ground. Near the stall it is always too slow."""
        if self.rotors:
            return _blended(now.over_ground[0], now.airspeed, now.on_the_wing) - speed
        wing = self.wing(now.gravity)
        return now.airspeed - greatest(speed, wing.slowest(now.airspeed, wing.load(now.alpha)))

    def _bank(self, now: Sensed, course: float) -> tuple[float, float]:
        """For a turn towards the course, and the error in that. In a hover it is the heading's."""
        velocity = now.velocity
        if self.rotors:
            nose = Vec3(*sin_cos(now.angles.z), 0.0) * self.cruise.airspeed
            velocity = _blended(nose, velocity, now.on_the_wing)
        error = _wrapped(course - atan2(velocity.x, velocity.y))
        bank = atan2(axes.level_length(now.velocity) * self.gains.course * error, now.gravity)
        return clip(bank, -self.max_bank, self.max_bank), error

    def _room(self, now: Sensed, alpha: float) -> float:
        """The most error in pitch that is acted on, if it is trimmed for this angle of attack."""
        stiffness = greatest(-self.response.m_alpha, 0.0) * now.pressure
        spare = (wing := self.wing(now.gravity)).sustained - alpha
        return wing.steepest - now.alpha + spare * stiffness / greatest(self.gains.pitch, 1e-9)

    def _attitude(
        self, now: Sensed, course: float, path: float, too_fast: float, askew: float
    ) -> Attitude:
        """The angle of attack is that of a level turn at the present bank, short of the stall."""
        (roll, pitch, _), usual = now.angles, self.cruise
        sin, cos = sin_cos(clip(roll - usual.roll - askew, -_STEEPEST_BANK, _STEEPEST_BANK))
        turn = now.gravity * sin / (cos * greatest(now.airspeed, 0.5 * usual.airspeed))
        sin_pitch, cos_pitch = sin_cos(pitch)
        turning = Vec3(-sin_pitch, sin * cos_pitch, cos * cos_pitch) * (turn * now.on_the_wing)
        wing, load = self.wing(now.gravity), 1.0 / (cos * greatest(now.pressure, _FEEBLEST))
        alpha, (bank, astray) = least(wing.alpha(load), wing.sustained), self._bank(now, course)
        asked = clip(path + alpha * cos, -1.0, 1.0)
        nose = greatest(least(asked, pitch + self._room(now, alpha)), -1.0)
        wanted = Vec3(bank + usual.roll + askew, nose, 0.0)
        if self.rotors:
            hovering = Vec3(*self.rotors.leaning(too_fast, now.over_ground[1], now.gravity), astray)
            wanted = _blended(hovering, wanted, now.on_the_wing)
            alpha = _blended(usual.angle_of_attack, alpha, now.on_the_wing)
        errors = Vec3(wanted.x - roll, (wanted.y - pitch) / cos, wanted.z)
        return Attitude(errors, turning, alpha, astray, asked - nose)

    def _surfaces(self, now: Sensed, wanted: Attitude, past: Integrals) -> Numbers:
        """Their deflections from the cruise's: feedback, and what the motion itself will cost."""
        k, of, usual = self.gains, self.response, self.cruise
        rolling = clip(k.roll * wanted.errors.x, -_ROLL_RATE, _ROLL_RATE)
        rates = wanted.turning + Vec3(rolling, 0.0, 0.0)
        feedback = Diagonal(Vec3(k.roll_rate, k.pitch_rate, k.yaw_rate)) @ (rates - now.rates)
        feedback += Vec3(0.0, k.pitch * wanted.errors.y, k.sideslip * now.beta * now.on_the_wing)
        damping = Diagonal(Vec3(of.l_p, of.m_q, of.n_r)) @ rates
        pitching = -of.m_alpha * (wanted.alpha - usual.angle_of_attack)
        stiffness = Vec3(past.roll, pitching, past.yaw * of.yaws)
        holding = stiffness - damping * (usual.airspeed / greatest(now.airspeed, 1.0))
        accelerations = (feedback + holding * now.pressure) / greatest(now.pressure, _FEEBLEST)
        return tuple(dot(share, accelerations) for share in of.shares)

    def _throttle(self, speed: float, too_fast: float, gaining: float) -> tuple[float, float]:
        """Its change from the cruise's, and the rate of its integral."""
        if THROTTLE not in self.roles:
            return 0.0, 0.0
        of, usual = self.response, self.cruise
        holding = -of.x_speed * (speed - usual.airspeed)
        change = (gaining + holding - self.gains.airspeed * too_fast) / of.power
        throttle = usual.throttle + change
        is_spent = select(too_fast < 0.0, throttle >= 1.0, throttle <= 0.0)
        return change, select(is_spent, 0.0, -self.gains.airspeed_integral * too_fast)

    def _lifted(
        self, now: Sensed, too_low: float, wanted: Attitude, integral: float
    ) -> tuple[Command, float, float]:
        """Any rotors make up what the wing is reckoned to lack.

        With the rate of their integral, and how far they are running.
        """
        if (rotors := self.rotors) is None:
            return IDLE, 0.0, 0.0
        wing = self.wing(now.gravity)
        share, running = now.forward / self.cruise.airspeed, rotors.running(now.forward)
        borne = share * share * wing.load(clip(now.alpha, -wing.steepest, wing.steepest))
        error, gain = rotors.climb_error(too_low, now.velocity.z), rotors.bandwidth
        lifting = now.gravity * (1.0 - borne * sin_cos(now.angles.x)[1]) + gain * error + integral
        rate = select((lifting > 0.0) & (abs(error) < 1.0), 0.1 * gain * gain * error, 0.0)
        order = rotors.command(lifting, now.angles, wanted.errors, wanted.turning - now.rates)
        return order * running, rate * running, running

    def _sag(self, now: Sensed, path: float) -> float:
        """The error of altitude that would ask for the climb that it lacks of this path's."""
        flown = now.angles.y - now.alpha * sin_cos(now.angles.x)[1]
        return now.airspeed * (path - flown) / greatest(self.gains.altitude, 1e-3)

    def _steered(
        self, now: Sensed, wanted: Attitude, too_low: float, past: Integrals, dt: float
    ) -> Integrals:
        """With those that act through the surfaces moved on."""
        k, most = self.gains, self.response.authority.z
        roll, course = (select(abs(x) < _SETTLED, x, 0.0) for x in (wanted.errors.x, wanted.astray))
        too_low = select(wanted.denied > 0.0, least(too_low, 0.0), too_low)
        banking = k.course_integral * course * now.airspeed / now.gravity
        return replace(
            past,
            roll=past.roll + k.roll_integral * roll * dt,
            climb=past.climb + k.altitude_integral * too_low * dt,
            yaw=clip(past.yaw + k.sideslip_integral * now.beta * dt, -most, most),
            bank=clip(past.bank + banking * dt, -_ASKEW, _ASKEW),
        )

    def update(self, now: Situation, memory: Memory) -> tuple[Command, Memory]:
        at = sensed(now, self.cruise, self.rotors, self.legs is not None)
        dt, k, past = now.dt, self.gains, memory.integrals
        wanted, climb, memory = self._guided(now.t, at, memory)

        speed = self._airspeed(at, wanted.airspeed, memory.wanted.airspeed, dt)
        gaining, wanted = (speed - memory.wanted.airspeed) / dt, replace(wanted, airspeed=speed)
        too_fast, too_low = self._too_fast(at, speed), wanted.altitude - at.place.z
        closing = self._climb(at, too_low)
        path, is_free = self._path_angle(at, climb + closing, too_fast, memory.path_angle, dt)
        gaining += past.speed + at.gravity * (path - self.cruise.path_angle) * at.on_the_wing

        steeper = path + past.climb / greatest(at.airspeed, 1.0)
        attitude = self._attitude(at, wanted.course, steeper, too_fast, past.bank)
        order, lifting, running = self._lifted(at, too_low, attitude, past.lift)
        too_fast -= at.airspeed * attitude.denied * (1.0 - running)  # Speed must make it up.
        throttle, speeding = self._throttle(speed, too_fast, gaining)
        inputs = self._inputs(self._surfaces(at, attitude, past), throttle)

        is_free &= closing == k.altitude * too_low
        sinking = select(is_free, too_low, self._sag(at, path))
        integrals = self._steered(at, attitude, sinking, past, (1.0 - running) * dt)
        speeding, lifting = past.speed + speeding * dt, past.lift + lifting * dt
        integrals = replace(integrals, speed=speeding, lift=lifting)
        return order, Memory(wanted, path, memory.leg, memory.last_leg, integrals, inputs)

    def engaged(self, now: Sensed, inputs: Numbers) -> Integrals:
        """Those with which it would keep the inputs of this straight, steady flight."""
        path, usual = atan2(now.velocity.z, now.airspeed), self.cruise
        askew = now.angles.x - usual.roll
        attitude = self._attitude(now, atan2(now.velocity.x, now.velocity.y), path, 0.0, askew)
        throttle = self._throttle(now.airspeed, 0.0, now.gravity * (path - usual.path_angle))[0]
        asked = self._inputs(self._surfaces(now, attitude, Integrals()), throttle)
        lacking = list(zip(self.roles, map(operator.sub, inputs, asked), strict=True))
        surfaces = (x for role, x in lacking if role == SURFACE)
        roll, pitch, yaw = total([*map(operator.mul, self.response.effects, surfaces)])
        throttles = [x for role, x in lacking if role == THROTTLE] or [0.0]
        stiffness = greatest(self.gains.pitch, 1e-9) / greatest(now.pressure, _FEEBLEST)
        speed = self.response.power * total(throttles) / len(throttles)
        return Integrals(roll, now.airspeed * pitch / stiffness, speed, 0.0, yaw, askew)

    def holding(self, place: Vec3, wanted: SetPoint, memory: Memory) -> tuple["Autopilot", Memory]:
        """One that keeps to this set-point, along a leg through this place if it has legs."""
        ahead = place + Vec3(*sin_cos(wanted.course), 0.0) * _FAR
        legs = None if self.legs is None else legs_through(place + (place - ahead), [ahead], False)
        memory = replace(memory, wanted=wanted, path_angle=self.cruise.path_angle)
        return replace(self, first=wanted, changes=(), legs=legs), memory

    def _inputs(self, surfaces: Numbers, throttle: float) -> Numbers:
        deflections = iter(surfaces)
        return tuple(
            usual + next(deflections)
            if role == SURFACE
            else usual + throttle
            if role == THROTTLE
            else usual
            for usual, role in zip(self.cruise.inputs, self.roles, strict=True)
        )

    def aim(self, world: World, state: State, memory: Memory) -> Wanted:
        """The nearest point of this leg or the last, or else straight above or below."""
        place = place_of(world, state)
        offset = along_z(memory.wanted.altitude - place.z)
        if self.legs is not None:
            this, last = (
                self.legs[x].nearest(place) - place for x in (memory.leg, memory.last_leg)
            )
            offset = select(dot(last, last) < dot(this, this), last, this)
        yaw = _wrapped(0.5 * math.pi - memory.wanted.course)
        return replace(ANYWHERE, position=state.position + offset, yaw=yaw)

    def inputs(self, memory: Memory) -> Numbers:
        return memory.inputs

    def watched(self, memory: Memory) -> Numbers:
        return tuple(leaves(memory.integrals))

    def outputs(self, memory: Any) -> Iterable[Output]:
        wanted, course = memory.wanted, axes.bearing(Vec3(*sin_cos(memory.wanted.course), 0.0))
        yield Output(AUTOPILOT, "Wanted altitude", "m", "wanted_altitude", wanted.altitude)
        yield Output(AUTOPILOT, "Wanted airspeed", "m/s", "wanted_airspeed", wanted.airspeed)
        yield Output(AUTOPILOT, "Wanted course", "rad", "wanted_course", course)
        if self.legs is not None:
            yield Output(
                AUTOPILOT, "Waypoint ahead", "", "waypoint", self.legs[memory.leg].waypoint
            )
