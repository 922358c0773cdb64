"""[vehicle] with `type = "rocket"`."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.algebra.elementary import least
from polhode.algebra.quaternion import rotate_z
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO
from polhode.engine import events
from polhode.engine.metrics import AtEvent, Metric
from polhode.formats.toml_tables import Optional, Refusal, default, kind_of, listed
from polhode.formats.toml_values import one_of, text
from polhode.physics.atmosphere import SEA_LEVEL_DENSITY
from polhode.physics.body import Body
from polhode.physics.rocket.motor import ThrustCurve
from polhode.physics.world import World, spin_in_body
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import number, one_or_each
from polhode.scenario.tables.effector import Fitted, Site
from polhode.scenario.tables.rocket.assembly import SEPARATION, Assembly
from polhode.scenario.tables.rocket.axis import Axis
from polhode.scenario.tables.rocket.motors import Motor, Mounting
from polhode.scenario.tables.rocket.outline import AirBrakes, Nose
from polhode.scenario.tables.rocket.rail import RAIL_EXIT, Rail
from polhode.scenario.tables.rocket.recovery import APOGEE, BURNOUT, Parachute
from polhode.scenario.tables.rocket.stages import Booster, Stage
from polhode.scenario.tables.vehicle import inertia_of
from polhode.scenario.tables.vehicle_table import VehicleTable

LANDING = "landing"
_BOOSTER_BURNOUT = f"booster_{BURNOUT}"
MAX_PARACHUTES = 6
_LONGEST_FLIGHT = 7200.0
_PAST_A_TABLE = 0.15  # In Mach number.
_STEPS, _STEPS_A_BURN = (0.1, 0.05, 0.02, 0.01), 25


class _Slot(NamedTuple):
    """A motor, with the names of the events that light, end and drop it. Any may be empty."""

    key: str
    name: str
    motor: Motor
    lit_by: str
    spent_at: str
    dropped_at: str


class Rocket(Stage, VehicleTable):
    """Body z points to the nose. The state is that of `center_of_mass`."""

    name: Annotated[str | None, text()] = None
    """The rocket's name: OBJECT_NAME in a CCSDS attitude ephemeris (AEM) of a run."""
    measured_from: Annotated[str, one_of("nose", "tail")] = "nose"
    """Positions run aft from the nose's tip, or forward from the aft end of the whole rocket."""
    diameter: Annotated[Any, number(units.LENGTH, "positive")]
    """The body's diameter, or calibre. Its circle is the reference area of the coefficients."""
    nose: Nose
    """The nose cone."""
    rail_buttons: Annotated[Any, one_or_each(units.LENGTH)] = None
    """The positions of the rail buttons. The rocket is free once the foremost leaves the rail, or
    with none, once its tail does."""
    rail: Annotated[Rail | Any, Optional(Rail)] = None
    """Without one, the rocket starts in free flight as `[initial]` says."""
    parachutes: Annotated[Any, Optional(Parachute, most=MAX_PARACHUTES)] = None
    """One, or a list. The rocket hangs from the largest that has opened."""
    landing_height: Annotated[Any, number(units.LENGTH)] = default(0)
    """The height of the ground where it lands, above the launch site."""
    air_brakes: Annotated[AirBrakes | Any, Optional(AirBrakes)] = None
    """Air brakes, for a controller of your own to command."""
    booster: Annotated[Booster | Any, Optional(Booster)] = None
    """A first stage. With one, the rest of this table describes the second stage."""

    HOW_TO_STEER: ClassVar[str] = (
        "Command its air_brakes or roll_fins, or add a [model] to take them."
    )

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
        watched = scenario.get("events")
        for index, event in enumerate(watched if isinstance(watched, list) else [watched]):
            if kind_of(event, ["impact"]) and "height" in (event or ()):
                cause = f"the flight ends at the event '{LANDING}'."
                raise Refusal(
                    f"{cause}\nGive vehicle.landing_height instead.", "events", index, "height"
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
    def holder(self) -> str | None:
        return "vehicle.rail" if self.rail else None

    @property
    def usual_step(self) -> float | None:
        burn = min((slot.motor.points[-1][0] for slot in self._slots()), default=0.0)
        return next((step for step in _STEPS if step * _STEPS_A_BURN <= burn), None)

    def _named_parachutes(self) -> Iterator[tuple[str, Parachute]]:
        for index, each in enumerate(listed("", self.parachutes).values()):
            yield each.name or _numbered("parachute", index), each

    @property
    def canopies(self) -> dict[str, Parachute]:
        """By the names of their events."""
        return dict(self._named_parachutes())

    @property
    def whole_length(self) -> Any:
        return self.length + self.booster.length if self.booster else self.length

    @property
    def axis(self) -> Axis:
        tip, forward = (0.0, -1.0) if self.measured_from == "nose" else (self.whole_length, 1.0)
        return Axis(tip, forward, self.center_of_mass, self.whole_length)

    @property
    def button_stations(self) -> list[Any]:
        buttons = () if self.rail_buttons is None else self.rail_buttons
        return [*map(self.axis.station, buttons if isinstance(buttons, tuple) else [buttons])]

    @property
    def travel(self) -> Any:
        """Along the rail, until it is free."""
        foremost = functools.reduce(least, self.button_stations, self.whole_length)
        return self.rail.length - (self.whole_length - foremost)

    @property
    def separation_time(self) -> Any:
        return self.booster.burn_time + self.booster.separation_delay if self.booster else 0.0

    def _slots(self) -> Iterator[_Slot]:
        """The first stage's come first."""
        stages = [("vehicle.booster", self.booster)] * bool(self.booster) + [("vehicle", self)]
        for place, stage in stages:
            prefix, every = "booster_" * (stage is not self), stage.parts(place, "motors")
            for index, (key, each) in enumerate(every.items()):
                name = _numbered(f"{prefix}motor", index)
                waits = "ignition_delay" in each.model_fields_set or (self.booster and not prefix)
                spent_at = f"{name}_{BURNOUT}" if len(every) > 1 else prefix + BURNOUT
                lit_by = f"{name}_ignition" if waits else ""
                yield _Slot(key, name, each, lit_by, spent_at, prefix and SEPARATION)

    @property
    def mountings(self) -> list[tuple[Motor, Mounting]]:
        """The first stage's come first."""
        found = []
        for key, name, each, lit_by, spent_at, dropped_at in self._slots():
            tail = self.whole_length if dropped_at else self.length
            ignition = each.ignition_delay + (0.0 if dropped_at else self.separation_time)
            place = key, name, self.axis, tail, self.diameter
            found.append((each, Mounting(*place, ignition, lit_by, spent_at, dropped_at)))
        return found

    @property
    def _timers(self) -> list[str]:
        """The events whose times are known before the flight, stage by stage."""
        names: list[str] = []
        for dropped_at, slots in itertools.groupby(self._slots(), lambda slot: slot.dropped_at):
            stage = list(slots)
            names += [slot.lit_by for slot in stage if slot.lit_by]
            names += [slot.spent_at for slot in stage]
            names += [_BOOSTER_BURNOUT, SEPARATION] if dropped_at else [BURNOUT]
        return list(dict.fromkeys(names))

    @property
    def event_names(self) -> tuple[str, ...]:
        names = [*[RAIL_EXIT] * bool(self.rail), *self._timers, APOGEE]
        for name, each in self._named_parachutes():
            names += each.event_names(name)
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
        times: dict[str, Any] = {}
        for motor, at in self.mountings:
            times |= {at.lit_by: at.ignition, at.spent_at: at.ignition + motor.duration}
        times |= {SEPARATION: self.separation_time, BURNOUT: self.separation_time + self.burn_time}
        times |= {_BOOSTER_BURNOUT: self.booster.burn_time} if self.booster else {}
        found += [events.Timer.of(name, "", times[name]) for name in self._timers]
        is_free = RAIL_EXIT * bool(self.rail)
        found.append(events.Armed.of(is_free, events.Apogee(APOGEE, -1.0, 0.0)))
        for name, each in self.canopies.items():
            found += each.events(name, elevation)
        ground = events.Crossing(LANDING, -1.0, 1.0, elevation + self.landing_height)
        return [*found, events.Armed.of(is_free, ground)]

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

    def start(self, given: State, world: World) -> State:
        if not self.rail:
            return given
        on_rail = replace(given, attitude=self.rail.attitude)
        return replace(on_rail, angular_velocity=spin_in_body(world, on_rail) or ZERO)

    def effectors(self, site: Site, checks: Checks) -> tuple[list[Fitted], list[Fitted]]:
        before, after = Assembly(self, site, checks).effectors()
        return [*map(Fitted, before)], [*map(Fitted, after)]

    def longest_flight(self, initial: Any, gravity: float) -> float | None:
        """Half as long again as a flight up in a vacuum, and down in the air of sea level."""
        if gravity <= 0.0:
            return None
        speed, mass = np.sqrt(sum(np.square(each) for each in initial.velocity)), 0.0
        for stage in filter(None, (self, self.booster)):
            mass = mass + stage.loaded_mass
            burnt = sum(m.count * m.propellant for m in stage.each_motor)
            for each in stage.each_motor:
                impulse = each.count * ThrustCurve.through(each.points).impulse
                speed = speed + each.impulse_factor * impulse / (mass - 0.5 * burnt)
        height = (
            np.maximum(initial.position[2] - self.landing_height, 0.0) + 0.5 * speed**2 / gravity
        )
        time = 3.0 * np.sqrt(2.0 * height / gravity)
        for stage in filter(None, (self, self.booster)):
            time = time + sum(each.ignition_delay + each.duration for each in stage.each_motor)
        for each in self.canopies.values():
            rate = np.sqrt(2.0 * self.mass * gravity / (SEA_LEVEL_DENSITY * each.drag_area))
            time = (
                time + (height if each.height is None else np.minimum(height, each.height)) / rate
            )
        return float(min(10.0 * math.ceil(0.15 * np.max(time) + 1.0), _LONGEST_FLIGHT))

    def doubt_flights(
        self, times: Mapping[str, Any], tallies: Mapping[str, Any], checks: Checks
    ) -> None:
        for name in self.canopies if self.motors else ():
            message = f"'{name}' opens at {{:.3g}} s{{run}}, before the last motor has burnt out."
            checks.doubt("vehicle.parachutes", times[name] < times[BURNOUT], message, times[name])
        message = (
            f"a table ends at Mach {self.drag.fastest:.3g}, and the flight reaches "
            "{:.3g}{run}. Past its end the drag coefficient stays as it is there."
        )
        mach = tallies.get("max_mach", 0.0)
        checks.doubt("vehicle.drag", mach > self.drag.fastest + _PAST_A_TABLE, message, mach)


def _numbered(name: str, index: int) -> str:
    return f"{name}_{index + 1}" if index else name
