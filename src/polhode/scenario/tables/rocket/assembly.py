"""Makes a rocket's effectors from its tables, and checks that it can fly."""

import functools
from typing import TYPE_CHECKING, Any

from polhode.algebra.blocks import total
from polhode.algebra.elementary import least
from polhode.algebra.quaternion import rotate_z
from polhode.algebra.vector import ZERO
from polhode.physics.effector import Effector
from polhode.physics.gravity import Gravity
from polhode.physics.mass import Share, combined
from polhode.physics.rocket import restraints
from polhode.physics.rocket.airframe import Airframe, Fins, Shape
from polhode.physics.rocket.motor import Motor, Structure
from polhode.physics.rocket.shapes import Outline
from polhode.scenario.checks import Checks
from polhode.scenario.tables.effector import Site
from polhode.scenario.tables.rocket.outline import body_of
from polhode.scenario.tables.rocket.rail import RAIL_EXIT, check_departure

if TYPE_CHECKING:
    from polhode.scenario.tables.rocket.rocket import Rocket

SEPARATION = "separation"


class Assembly:
    def __init__(self, rocket: "Rocket", site: Site, checks: Checks) -> None:
        self._rocket, self._site, self._checks, self._axis = rocket, site, checks, rocket.axis
        self._stages: dict[str, Any] = {"vehicle": rocket}
        self._check_within("vehicle", rocket, 0.0)
        self._axis.require_smaller("vehicle.nose.length", rocket.nose.length, checks)
        self._axis.require_smaller("vehicle.diameter", rocket.diameter, checks)
        for station in rocket.button_stations:
            self._axis.require_along("vehicle.rail_buttons", station, checks)
        self._motors = [each.built(at, checks) for each, at in rocket.mountings]
        self._masses: list[Structure] = [case for _, case in self._motors]
        if booster := rocket.booster:
            self._stages["vehicle.booster"] = booster
            self._check_within("vehicle.booster", booster, rocket.length)
            place = self._axis.in_body(self._axis.station(booster.center_of_mass))
            moments = booster.moments(rocket.diameter)
            self._masses.append(Structure(booster.mass, place, moments, SEPARATION))

    def effectors(self) -> tuple[list[Effector], list[Effector]]:
        """Those before the users' models, and after."""
        rocket, after = self._rocket, list[Effector]([Gravity()])
        if canopies := tuple(each.canopy(name) for name, each in rocket.canopies.items()):
            after.append(restraints.Parachutes(canopies))
        if rocket.rail:
            after.append(self._rail())
        return [self._airframe(), *(motor for motor, _ in self._motors), *self._masses], after

    def _airframe(self) -> Airframe:
        rocket, every = self._rocket, self._parts(self._stages, "fins").values()
        steering = [each.max_deflection for each in every if each.max_deflection is not None]
        return Airframe(
            self._shape({"vehicle": rocket}),
            self._shape(self._stages) if rocket.booster else None,
            SEPARATION,
            tuple(rocket.canopies),
            rocket.diameter,
            rocket.air_brakes.drag_coefficient if rocket.air_brakes else None,
            functools.reduce(least, steering) if steering else None,
            rocket.center_of_mass,
            self._axis.forward,
        )

    @staticmethod
    def _parts(stages: dict[str, Any], kind: str) -> dict[str, Any]:
        return {k: x for key, stage in stages.items() for k, x in stage.parts(key, kind).items()}

    def _shape(self, stages: dict[str, Any]) -> Shape:
        rocket, axis, checks = self._rocket, self._axis, self._checks
        nose, origin = rocket.nose.built(rocket.diameter), axis.station(axis.origin)
        end = total([stage.length for stage in stages.values()])
        body = body_of(nose, self._parts(stages, "transitions"), axis, end, checks)
        tables = self._parts(stages, "fins")
        outline = Outline(
            nose, body, [t.built(key, body, axis, checks) for key, t in tables.items()]
        )
        fins = [
            Fins.of(each, origin, table.lift_slope, table.cant, table.max_deflection is not None)
            for each, table in zip(outline.fins, tables.values(), strict=True)
        ]
        key, last = [*stages.items()][-1]
        drag = last.drag.built(outline, rocket.diameter, last.exhaust_area)
        self._check_stability(key, shape := Shape.of(outline, origin, fins, drag))
        return shape

    def _rail(self) -> restraints.Rail:
        rocket, gravity = self._rocket, self._site.vehicle.gravity
        along, first = rotate_z(self._site.start.attitude, 1.0), rocket.booster or rocket
        rocket.rail.check(rocket.travel, self._checks)
        motors = tuple(motor for motor, _ in self._motors[: len(first.each_motor)])
        dry = total([s.loaded_mass for s in self._stages.values()]) - total(
            [m.propellant for m in motors]
        )
        self._checks.on_numbers(check_departure, motors, dry, gravity, along.z, rocket.travel)
        return restraints.Rail(along, RAIL_EXIT)

    def _check_within(self, key: str, stage: Any, front: Any) -> None:
        station, room = self._axis.station(stage.center_of_mass), (front, front + stage.length)
        self._axis.require_along(f"{key}.center_of_mass", station, self._checks, room)
        message = 'it is {:.3g} m{run}.\nGive its unit, as in "60 um".'
        roughness = stage.drag.roughness
        self._checks.refuse(f"{key}.drag.roughness", roughness > 0.01, message, roughness)

    def _check_stability(self, key: str, shape: Shape) -> None:
        """At low speed, with the motors full and with those of its lowest stage burnt out."""
        rocket, is_stack = self._rocket, key != "vehicle"
        kept = [each for each in self._masses if is_stack or not each.dropped_at]
        burning: list[Motor] = []
        waiting: list[Motor] = []
        for motor, case in self._motors:
            if bool(case.dropped_at) == is_stack:
                burning.append(motor)
            elif is_stack:
                waiting.append(motor)
        what = "the rocket" if is_stack or not rocket.booster else "the second stage"
        whole, was_unstable = shape.normal_force(0.0), False
        for when, full in (("ignition", burning + waiting), ("burnout", waiting)):
            shares = [Share(each.mass, each.position.vector) for each in kept]
            shares += [Share(each.propellant, each.position.vector) for each in full]
            cg = (combined(self._site.vehicle.body, shares).centre or ZERO).z
            margin = (cg - whole.z) / rocket.diameter
            message = (
                f"{what} is unstable{{run}}: its static margin at {when} is {{:.2f}} calibres. "
                "Move its centre of mass forward, or enlarge its fins."
            )
            is_unstable = margin * whole.area <= 0.0
            self._checks.doubt(key, is_unstable & (was_unstable == 0), message, margin)
            was_unstable = is_unstable
