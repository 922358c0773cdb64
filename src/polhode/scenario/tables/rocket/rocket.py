"""[vehicle] with `type = "rocket"`."""

import functools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.algebra.elementary import least
from polhode.algebra.quaternion import rotate, rotate_z
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO
from polhode.engine import events
from polhode.engine.metrics import AtEvent, Metric
from polhode.formats.toml_tables import Optional, Refusal
from polhode.formats.toml_values import one_of, text
from polhode.physics.body import Body
from polhode.physics.rocket.motor import ThrustCurve
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import number, one_or_each
from polhode.scenario.tables.effector import Fitted, Site
from polhode.scenario.tables.rocket.assembly import SEPARATION, Assembly
from polhode.scenario.tables.rocket.axis import Axis, listed
from polhode.scenario.tables.rocket.motors import Motor, Mounting
from polhode.scenario.tables.rocket.outline import AirBrakes, Nose
from polhode.scenario.tables.rocket.rail import RAIL_EXIT, Rail
from polhode.scenario.tables.rocket.recovery import APOGEE, BURNOUT, Parachute
from polhode.scenario.tables.rocket.stages import Booster, Stage
from polhode.scenario.tables.vehicle import inertia_of
from polhode.scenario.tables.vehicle_table import VehicleTable

LANDING = "landing"
MAX_PARACHUTES = 6
_LONGEST_FLIGHT = 7200.0
_STEPS, _STEPS_A_BURN = (0.1, 0.05, 0.02, 0.01), 25


class Rocket(Stage, VehicleTable):
    """Body z points to the nose. The state is that of `center_of_mass`."""

    name: Annotated[str | None, text()] = None
    """The OBJECT_NAME of an AEM that is written from a run."""
    measured_from: Annotated[str, one_of("nose", "tail")] = "nose"
    """Positions run aft from the nose's tip, or forward from the aft end of the whole rocket."""
    diameter: Annotated[Any, number(units.LENGTH, "positive")]
    """The calibre. Coefficients are on the area of its circle."""
    nose: Nose
    """The nose cone."""
    rail_buttons: Annotated[Any, one_or_each(units.LENGTH)] = None
    """Their positions. The rocket is free once the foremost leaves the rail, or else its tail."""
    rail: Annotated[Rail | Any, Optional(Rail)] = None
    """Without one, the rocket starts in free flight as `[initial]` says."""
    parachutes: Annotated[Any, Optional(Parachute, most=MAX_PARACHUTES)] = None
    """One, or a list. The rocket hangs from the largest that has opened."""
    air_brakes: Annotated[AirBrakes | Any, Optional(AirBrakes)] = None
    """For a controller of your own."""
    booster: Annotated[Booster | Any, Optional(Booster)] = None
    """With one, the rest of this table is the second stage."""

    @classmethod
    def with_defaults(cls, scenario: dict[str, Any]) -> dict[str, Any]:
        initial = scenario.get("initial")
        given = (
            {key for key, each in initial.items() if each} if isinstance(initial, dict) else set()
        )
        if scenario["vehicle"].get("rail") not in (None, False):
            for key in given - {"position"}:
                raise Refusal("the rail sets it.\nRemove this, or [vehicle.rail].", "initial", key)
        elif not given:
            remedy = "Add it, with a length. Or start the rocket in flight, with [initial]."
            raise Refusal(f"this is required.\n{remedy}", "vehicle", "rail")
        if scenario.get("ground", False) is not False:
            raise Refusal(
                f"a rocket's flight ends at the event '{LANDING}'.\nRemove this.", "ground"
            )
        return {"integrator": "dopri5", "rtol": 1e-6, "atol": 3e-5, "max_step": 2.0} | scenario

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, count in Counter(self.event_names).items():
            if count > 1:
                raise Refusal(f"two events would be called '{name}'.\nRename one.", "parachutes")
        if self.booster and not self.booster.motors:
            raise Refusal("this is required.\nAdd the booster's motor.", "booster", "motors")
        if self.rail and not (self.booster or self).motors:
            raise Refusal("a rocket on a rail needs one.\nAdd [[vehicle.motors]].", "motors")
        if not self.motors and any(p.trigger == BURNOUT for p in self.canopies.values()):
            raise Refusal(
                "no motor burns out to trigger it.\nChoose another trigger.", "parachutes"
            )
        return self

    @property
    def kind(self) -> str:
        return "rocket"

    @property
    def usual_step(self) -> float | None:
        burn = min((each.points[-1][0] for _, _, each, _, _ in self._motors()), default=0.0)
        return next((step for step in _STEPS if step * _STEPS_A_BURN <= burn), None)

    @property
    def canopies(self) -> dict[str, Parachute]:
        """By the names of their events."""
        each = listed("", self.parachutes).values()
        return {p.name or _numbered("parachute", index): p for index, p in enumerate(each)}

    @property
    def whole_length(self) -> Any:
        return self.length + self.booster.length if self.booster else self.length

    @property
    def axis(self) -> Axis:
        tip, forward = (0.0, -1.0) if self.measured_from == "nose" else (self.whole_length, 1.0)
        return Axis(tip, forward, self.center_of_mass)

    @property
    def travel(self) -> Any:
        """Along the rail, until it is free."""
        if (buttons := self.rail_buttons) is None:
            return self.rail.length
        stations = map(self.axis.station, buttons if isinstance(buttons, tuple) else [buttons])
        return self.rail.length - (self.whole_length - functools.reduce(least, stations))

    @property
    def separation_time(self) -> Any:
        return self.booster.burn_time + self.booster.separation_delay if self.booster else 0.0

    def _motors(self) -> Iterator[tuple[str, str, Motor, bool, str]]:
        """The key and name of each, itself, whether it is the booster's, and any ignition event."""
        stages = [("vehicle.booster", self.booster)] * bool(self.booster) + [("vehicle", self)]
        for place, stage in stages:
            boosts = stage is not self
            for index, (key, each) in enumerate(stage.parts(place, "motors").items()):
                name = _numbered("booster_motor" if boosts else "motor", index)
                waits = "ignition_delay" in each.model_fields_set or (self.booster and not boosts)
                yield key, name, each, boosts, f"{name}_ignition" if waits else ""

    @property
    def mountings(self) -> list[tuple[Motor, Mounting]]:
        """The first stage's come first."""
        found = []
        for key, name, each, boosts, lit_by in self._motors():
            tail, start = (
                (self.whole_length, 0.0) if boosts else (self.length, self.separation_time)
            )
            at = (
                key,
                name,
                self.axis,
                tail,
                start + each.ignition_delay,
                lit_by,
                SEPARATION * boosts,
            )
            found.append((each, Mounting(*at)))
        return found

    @property
    def event_names(self) -> tuple[str, ...]:
        names = [RAIL_EXIT] * bool(self.rail) + ["booster_burnout", SEPARATION] * bool(self.booster)
        names += [lit_by for *_, lit_by in self._motors() if lit_by]
        names += [BURNOUT] * bool(self.motors) + [APOGEE]
        for index, each in enumerate(listed("", self.parachutes).values()):
            names += each.event_names(each.name or _numbered("parachute", index))
        return *names, LANDING

    @property
    def landing(self) -> str | None:
        return LANDING

    @property
    def fallible(self) -> tuple[str, ...]:
        return tuple(name for name, each in self.canopies.items() if each.may_fail)

    def events(self, start: State, elevation: float) -> list[events.Event]:
        found: list[events.Event] = []
        if self.rail:
            along = rotate_z(start.attitude, 1.0)
            found.append(events.Travel(RAIL_EXIT, -1.0, 0.0, start.position, along, self.travel))
        times = {}
        if self.booster:
            times = {"booster_burnout": self.booster.burn_time, SEPARATION: self.separation_time}
        times |= {at.lit_by: at.ignition for _, at in self.mountings if at.lit_by}
        times |= {BURNOUT: self.separation_time + self.burn_time} if self.motors else {}
        found += [events.Timer.of(name, "", time) for name, time in times.items()]
        is_free = RAIL_EXIT * bool(self.rail)
        found.append(events.Armed.of(is_free, events.Apogee(APOGEE, -1.0, 0.0)))
        for name, each in self.canopies.items():
            found += each.events(name, elevation)
        return [*found, events.Armed.of(is_free, events.Crossing(LANDING, -1.0, 1.0, elevation))]

    @property
    def figures(self) -> tuple[Metric | AtEvent, ...]:
        """What a range safety officer asks for."""
        return (
            *[AtEvent("rail_exit_speed", RAIL_EXIT, "speed")] * bool(self.rail),
            AtEvent("apogee_height", APOGEE, "height"),
            *(AtEvent(f"{name}_opening_speed", name, "airspeed") for name in self.canopies),
            AtEvent("descent_rate", LANDING, "descent_rate"),
            AtEvent("landing_speed", LANDING, "speed"),
            AtEvent("drift", LANDING, "distance"),
            Metric("min_static_margin", "min", "static_margin", until=APOGEE),
            Metric("max_static_margin", "max", "static_margin", until=APOGEE),
            Metric("max_mach", "max", "mach", until=APOGEE),
            Metric("max_dynamic_pressure", "max", "dynamic_pressure", until=APOGEE),
        )

    def body(self, checks: Checks) -> Body:
        moments = self.moments(self.diameter)
        message = (
            "the last moment is the axial one, yet it is the greatest{run}. Check their order."
        )
        checks.doubt("vehicle.inertia", (moments.z > moments.x) | (moments.z > moments.y), message)
        return Body(self.mass, inertia_of(tuple(moments), checks))

    def start(self, given: State, spin: Any) -> State:
        if not self.rail:
            return given
        attitude = self.rail.attitude
        rate = ZERO if spin is None else rotate(attitude.conjugate(), spin)
        return replace(given, attitude=attitude, angular_velocity=rate)

    def effectors(self, site: Site, checks: Checks) -> tuple[list[Fitted], list[Fitted]]:
        before, after = Assembly(self, site, checks).effectors()
        return [*map(Fitted, before)], [*map(Fitted, after)]

    def longest_flight(self, initial: Any, gravity: float) -> float | None:
        """Half as long again as a flight up in a vacuum, and down in the air of sea level."""
        if gravity <= 0.0:
            return None
        speed, mass = math.hypot(*initial.velocity), 0.0
        for stage in filter(None, (self, self.booster)):
            mass += stage.loaded_mass
            burnt = sum(m.count * m.propellant for m in stage.each_motor)
            for each in stage.each_motor:
                impulse = (
                    each.count * each.impulse_factor * ThrustCurve.through(each.points).impulse
                )
                speed += impulse / (mass - 0.5 * burnt)
        height = max(initial.position[2], 0.0) + 0.5 * speed * speed / gravity
        time = self.separation_time + self.burn_time + 3.0 * math.sqrt(2.0 * height / gravity)
        for each in self.canopies.values():
            rate = math.sqrt(2.0 * self.mass * gravity / (1.225 * each.drag_area))
            time += min(height, each.height or height) / rate
        return float(min(10.0 * math.ceil(0.15 * time + 1.0), _LONGEST_FLIGHT))


def _numbered(name: str, index: int) -> str:
    return f"{name}_{index + 1}" if index else name
