"""[control] with type = "autopilot"."""

import functools
import itertools
import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import model_validator

from polhode import units
from polhode.algebra.blocks import total
from polhode.algebra.elementary import atan2, clip, greatest, least
from polhode.algebra.matrix import Diagonal
from polhode.algebra.quaternion import rotate
from polhode.algebra.vector import Vec3, along_z
from polhode.control.autopilot import guidance, law
from polhode.control.autopilot.envelope import Envelope
from polhode.control.autopilot.gains import Gains, default_gains
from polhode.control.autopilot.lift_rotors import LiftRotors
from polhode.control.autopilot.sensing import Cruise, Sensed
from polhode.formats.toml_tables import Optional, Refusal, TomlTable, default, listed
from polhode.formats.toml_values import flag
from polhode.jit import select
from polhode.physics.aircraft import axes
from polhode.physics.aircraft.servo import SETTING, THROTTLE, Servo
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import number, or_default, points
from polhode.scenario.tables.control import (
    Built,
    Control,
    Defaulted,
    Seat,
    attitude_gains,
    bandwidths,
)
from polhode.scenario.tables.initial import IN_DEGREES, WHOLE_TURN

MAX_CHANGES, MAX_WAYPOINTS = 64, 1000
_GAIN = number(units.ANY, "zero or positive")


class AutopilotGains(Defaulted):
    """Those that are left out follow from the linear model."""

    path: Annotated[Any, number(units.ANY, "positive")] = None
    """From the distance off a leg to the speed towards it, in 1/s."""
    course: Annotated[Any, _GAIN] = None
    """From the error in course to the rate of turn, in 1/s."""
    course_integral: Annotated[Any, _GAIN] = None
    """From the integral of the error in course to the rate of turn, in 1/s²."""
    roll: Annotated[Any, number(units.ANY, "positive")] = None
    """From the error in bank to the roll rate, in 1/s."""
    roll_integral: Annotated[Any, _GAIN] = None
    """From the integral of the error in bank to the acceleration in roll, in 1/s³."""
    roll_rate: Annotated[Any, _GAIN] = None
    """From the error in roll rate to the acceleration in roll, in 1/s."""
    altitude: Annotated[Any, _GAIN] = None
    """From the error in altitude to the climb rate, in 1/s."""
    altitude_integral: Annotated[Any, _GAIN] = None
    """From the integral of the error in altitude to the climb rate, in 1/s²."""
    pitch: Annotated[Any, _GAIN] = None
    """From the error in pitch to the acceleration in pitch, in 1/s²."""
    pitch_rate: Annotated[Any, _GAIN] = None
    """From the error in pitch rate to the acceleration in pitch, in 1/s."""
    sideslip: Annotated[Any, _GAIN] = None
    """From the sideslip to the acceleration in yaw, in 1/s²."""
    sideslip_integral: Annotated[Any, _GAIN] = None
    """From the integral of the sideslip to the acceleration in yaw, in 1/s³. It needs a rudder."""
    yaw_rate: Annotated[Any, _GAIN] = None
    """From the error in yaw rate to the acceleration in yaw, in 1/s."""
    airspeed: Annotated[Any, _GAIN] = None
    """From the error in airspeed to the acceleration along the path, in 1/s."""
    airspeed_integral: Annotated[Any, _GAIN] = None
    """From the integral of the error in airspeed to the acceleration along the path, in 1/s²."""


class Change(TomlTable):
    time: Annotated[Any, number(units.TIME, "zero or positive")]
    """When the set-points change. List the changes in order."""
    altitude: Annotated[Any, number(units.LENGTH)] = None
    """The new altitude to hold."""
    airspeed: Annotated[Any, number(units.SPEED, "zero or positive")] = None
    """The new airspeed to hold."""
    course: Annotated[Any, number(units.ANGLE)] = None
    """The new course to hold."""


class Autopilot(Control):
    altitude: Annotated[Any, number(units.LENGTH)] = None
    """The altitude to hold, above sea level. By default that at the start."""
    airspeed: Annotated[Any, number(units.SPEED, "zero or positive")] = None
    """The true airspeed to hold. By default that at the start. With rotors, 0 is a hover."""
    course: Annotated[Any, number(units.ANGLE)] = None
    """The course to hold over the ground, clockwise from north. By default that at the start."""
    changes: Annotated[Any, Optional(Change, most=MAX_CHANGES)] = None
    """Changes of `altitude`, `airspeed` or `course` at given times. One table, or a list of
    them."""
    waypoints: Annotated[Any, points(MAX_WAYPOINTS)] = None
    """East, north and the height above the site, in place of the altitude and the course."""
    repeat: Annotated[bool, flag()] = False
    """Whether the first waypoint follows the last. Otherwise it flies straight on."""
    max_bank: Annotated[Any, number(units.ANGLE, "positive")] = default("30 deg")
    """The limit on the bank angle in a turn."""
    max_path_angle: Annotated[Any, number(units.ANGLE, "positive")] = default("15 deg")
    """The limit on the flight path angle in a climb or a descent. The throttle may allow less."""
    design_airspeed: Annotated[Any, number(units.SPEED, "positive")] = None
    """The airspeed of the linear model that the gains are designed for. By default that of
    `initial.trim`, or else the greatest set-point."""
    transition_speed: Annotated[Any, number(units.SPEED, "positive")] = None
    """Below this airspeed, any lift rotors help the wing. By default 1.25 times the least airspeed
    on the wing alone, and at most 0.85 of the design airspeed."""
    gains: AutopilotGains = default({})
    """The gains of its loops."""

    IS_AUTOPILOT: ClassVar[bool] = True

    @model_validator(mode="after")
    def _one_path(self) -> Self:
        for place, each in self._set_points.items() if self.waypoints else ():
            for key in sorted(each.model_fields_set & {"altitude", "course"}):
                raise Refusal("the waypoints give it.\nKeep one.", *filter(None, (place, key)))
        if self.repeat and len(self.waypoints or ()) < 2:
            raise Refusal("there is no circuit to repeat.\nGive two waypoints or more.", "repeat")
        return self

    @property
    def _changes(self) -> dict[str, Change]:
        return listed("changes", self.changes)

    @property
    def _set_points(self) -> dict[str, Any]:
        return {"": self, **self._changes}

    def watchers(self) -> tuple[Envelope]:
        return (Envelope(),)

    def cruise_speed(self) -> Any:
        """For the linear model. None is the start's."""
        if self.design_airspeed is not None:
            return self.design_airspeed
        speeds = [x.airspeed for x in self._set_points.values() if x.airspeed is not None]
        return functools.reduce(greatest, speeds) if speeds else None

    def _check(self, seat: Seat, checks: Checks) -> None:
        for key, most in (("max_bank", 1.3), ("max_path_angle", 1.0)):
            message = (
                f'it is over {math.degrees(most):.0f}°{{run}}.\nDegrees are written as "30 deg".'
            )
            checks.refuse(f"control.{key}", getattr(self, key) > most, message)
        for place, each in self._set_points.items():
            key = f"control.{place}{'.' * bool(place)}course"
            checks.doubt(key, each.course is not None and abs(each.course) > WHOLE_TURN, IN_DEGREES)
        for (_, a), (key, b) in itertools.pairwise(self._changes.items()):
            message = "it is before the last change's{run}.\nSort them."
            checks.refuse(f"control.{key}.time", b.time < a.time, message)
        is_idle = self.transition_speed is not None and not seat.known.mixer
        checks.refuse("control.transition_speed", is_idle, "there are no rotors.\nRemove it.")

    def _doubt_speeds(self, seat: Seat, pilot: law.Autopilot, checks: Checks) -> None:
        slowest = pilot.wing(seat.known.gravity).slowest(pilot.cruise.airspeed, 1.0)
        message = (
            "{:.4g} m/s{run} is too near the stall, or past it. The autopilot will keep above "
            "{:.4g} m/s, or more in a turn or in thinner air."
        )
        for place, each in () if seat.known.mixer else self._set_points.items():
            if (asked := each.airspeed) is not None:
                key = f"control.{place}{'.' * bool(place)}airspeed"
                checks.doubt(key, asked < slowest, message, asked, slowest)

    def _cruise(self, seat: Seat, roles: tuple[str, ...]) -> Cruise:
        at: Any = seat.steady.cruise
        speed, pressure, alpha, roll = map(
            at.reading, ("airspeed", "dynamic_pressure", "angle_of_attack", "roll")
        )
        solved = at.inputs[len(seat.inputs.mixed) :]
        triples = zip(roles, solved, seat.inputs.others.values(), strict=True)
        inputs = tuple(held if role == SETTING else x for role, x, held in triples)
        throttles = [x for x, role in zip(inputs, roles, strict=True) if role == THROTTLE]
        sinking = 0.0 if throttles else atan2(at.reading("climb_rate"), speed)
        throttle = total(throttles) / len(throttles) if throttles else 0.0
        return Cruise(speed, pressure, alpha, roll, sinking, throttle, inputs)

    def _start(self, seat: Seat) -> guidance.SetPoint:
        """With no speed over the ground, the heading stands for the course."""
        state, world = seat.now.state, seat.now.world
        nose = rotate(state.attitude, Vec3(1.0, 0.0, 0.0))
        ahead = select(axes.level_length(state.velocity) < 1.0, nose, state.velocity)
        course = axes.bearing(world.to_local(state.position, ahead))
        return guidance.SetPoint(world.altitude(state.position), seat.steady.airspeed, course)

    def _legs(self, seat: Seat, start: guidance.SetPoint, checks: Checks) -> Any:
        if not self.waypoints:
            return None
        places = [Vec3(*each) + along_z(seat.now.world.elevation) for each in self.waypoints]
        ahead = [*enumerate(places)][1:] + [(0, places[0])] * self.repeat
        for before, (index, place) in zip(places, ahead, strict=False):
            message = "it is at, above or below the waypoint before it{run}.\nRemove or move it."
            checks.refuse(
                f"control.waypoints[{index}]", axes.level_length(place - before) < 1e-3, message
            )
        first = replace(seat.now.state.position, z=start.altitude)
        return guidance.legs_through(first, places, self.repeat)

    def _rotors(self, seat: Seat, pilot: law.Autopilot) -> LiftRotors | None:
        if (known := seat.known).mixer is None:
            return None
        moments = known.body.inertia.tensor.full().diagonal
        position, attitude = bandwidths(known.mixer, seat.period + self.delay, moments)
        kp, kd, *_ = attitude_gains(attitude, Diagonal(moments))
        slowest = pilot.wing(known.gravity).slowest(1.0, 1.0)  # As a share of the cruise's speed.
        usual = pilot.cruise.airspeed * least(1.25 * slowest, 0.85)
        speed = usual if self.transition_speed is None else self.transition_speed
        return LiftRotors(
            known.body.mass, speed, Diagonal(kp), Diagonal(kd), position.z, 0.5 * position.x
        )

    def _integrals(self, seat: Seat, pilot: law.Autopilot) -> law.Integrals:
        """As they would be had it long been flying the run's own trim."""
        at, state, world = seat.steady.start, seat.now.state, seat.now.world
        if at is None or seat.known.mixer or not seat.initial.trim.is_straight:
            return law.Integrals()
        speed, pressure, alpha = map(
            at.reading, ("airspeed", "dynamic_pressure", "angle_of_attack")
        )
        motion = axes.euler_angles(world, state), axes.body_rates(world, state), state.position
        velocity = replace(
            world.to_local(state.position, state.velocity), z=at.reading("climb_rate")
        )
        air = speed, pressure / pilot.cruise.dynamic_pressure, alpha, 0.0
        return pilot.engaged(Sensed(*motion, velocity, *air, world.gravity, speed, 1.0), at.inputs)

    def build(self, seat: Seat, checks: Checks) -> Built:
        self._check(seat, checks)
        response: Any = seat.steady.response
        own = {each.name: each.role for each, _ in seat.now.parts if isinstance(each, Servo)}
        own |= dict.fromkeys(self.inputs, SETTING)
        roles = tuple(own.get(name, SETTING) for name in seat.inputs.others)
        cruise, start = self._cruise(seat, roles), self._start(seat)
        usual = default_gains(response, cruise.airspeed, seat.period + self.delay)
        gains = Gains(*(or_default(x, getattr(usual, key)) for key, x in vars(self.gains).items()))
        held = {
            key: x
            for key in ("altitude", "airspeed", "course")
            if (x := getattr(self, key)) is not None
        }
        first = replace(start, **held)
        changes = tuple(guidance.Change(**vars(each)) for each in self._changes.values())
        loops = cruise, response, gains, self.max_bank, self.max_path_angle
        legs = self._legs(seat, start, checks)
        pilot = law.Autopilot((*seat.inputs.others,), roles, *loops, first, changes, legs, None)
        wanted = replace(first, airspeed=start.airspeed)
        integrals = self._integrals(seat, pilot)
        climb = seat.now.world.to_local(seat.now.state.position, seat.now.state.velocity).z
        path = clip(atan2(climb, start.airspeed), -self.max_path_angle, self.max_path_angle)
        memory = law.Memory(wanted, path, 0.0, 0.0, integrals, (*seat.inputs.others.values(),))
        self._doubt_speeds(seat, pilot, checks)
        return Built(None, replace(pilot, rotors=self._rotors(seat, pilot)), memory)
