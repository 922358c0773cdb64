"""The steady flight that is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from polhode.algebra.elementary import greatest, sin_cos
from polhode.algebra.vector import Vec3
from polhode.engine import dynamics
from polhode.engine.model import Flight, Model
from polhode.engine.steady import MOTION
from polhode.errors import InputError
from polhode.jit import sqrt, value
from polhode.jit.elementwise import Array
from polhode.physics.aircraft.axes import bearing
from polhode.physics.aircraft.servo import SETTING, SURFACE
from polhode.physics.atmosphere import SEA_LEVEL_DENSITY, air_at
from polhode.scenario.tables.initial import WHOLE_TURN
from polhode.simulation.trimming.plant import Plant

KEY, OF_THE_START = "initial.trim", "the start's"


@dataclass(frozen=True)
class Request:
    """Each array has a row for each run."""

    velocity: Array
    turn_rate: Any = 0.0
    hold: Mapping[str, Array] = field(default_factory=dict)
    free: tuple[str, ...] = ()
    longitudinal: bool = False
    glides: bool = False  # Whether the velocity is solved for, at the airspeed that is held.

    def including(self, plant: Plant, hold: Any, free: Any, prefix: str = "") -> "Request":
        """With more of each, as a user has given them."""
        own = (*MOTION, *plant.states[12:], *plant.own_inputs)
        held = plant.values(hold, (*own, *plant.outputs), f"{prefix}hold")
        freed = plant.named(free, own, f"{prefix}free")
        for name in held.keys() & set(freed):
            raise InputError(f"'{name}' is both held and free. Keep one.")
        for name in held.keys() & {"sideslip", "angle_of_attack"} if plant.airframe else ():
            message = 'it is over a quarter turn.\nDegrees are written as "5 deg".'
            plant.checks.refuse(
                f"{prefix}hold.{name}", abs(held[name]) > 0.25 * WHOLE_TURN, message
            )
        for name, low, high in zip(plant.inputs, *(each.T for each in plant.limits), strict=True):
            if (given := held.get(name)) is not None:
                message = "{:.6g} is outside its limits, {:.6g} to {:.6g}.\nHold it within them."
                key = f"{prefix}hold.{name}" if prefix else f"hold['{name}']"
                plant.checks.refuse(key, (given < low) | (given > high), message, given, low, high)
        return replace(
            self,
            hold={k: x for k, x in self.hold.items() if k not in freed} | held,
            free=(*(name for name in self.free if name not in held), *freed),
        )


@value
class Path:
    """`[initial.trim]`, as a kernel takes it."""

    airspeed: Any = None
    equivalent_airspeed: Any = None
    mach: Any = None
    heading: Any = None  # By default that of the start's own motion through the air.
    climb_rate: Any = None
    flight_path_angle: Any = None
    heading_rate: Any = None
    bank: Any = None
    hold: tuple[tuple[str, Any], ...] = ()
    free: tuple[str, ...] = ()
    # Text, unlike a flag, is settled while tracing.
    plane: str = ""  # Of a longitudinal trim.
    speed: str = ""  # `OF_THE_START`, to be flown level unless another is given.

    @staticmethod
    def of(table: Any) -> "Path":
        given = {k: x for k, x in vars(table).items() if k not in ("hold", "longitudinal")}
        return Path(**given, hold=tuple(table.hold.items()), plane="symmetry" * table.longitudinal)

    @property
    def has_speed(self) -> bool:
        speeds = self.airspeed, self.equivalent_airspeed, self.mach
        return bool(self.speed) or any(each is not None for each in speeds)


def _motion(model: Model, start: Flight, path: Path) -> tuple[Vec3, float, float]:
    """The velocity, the airspeed and the rate of turn."""
    world, state = model.world, start.motion.state
    wind, air = (
        dynamics.wind(model, None, state.position),
        air_at(model.atmosphere, world.altitude(state.position)),
    )
    velocity, speed = (
        state.velocity,
        (own := world.to_local(state.position, state.velocity - wind)).norm(),
    )
    if path.mach is not None:
        speed = path.mach * air.speed_of_sound
    elif path.equivalent_airspeed is not None:
        speed = path.equivalent_airspeed * sqrt(SEA_LEVEL_DENSITY / air.density)
    elif path.airspeed is not None:
        speed = path.airspeed
    if path.has_speed:
        climb = 0.0 if path.climb_rate is None else path.climb_rate
        climb = (
            climb if path.flight_path_angle is None else speed * sin_cos(path.flight_path_angle)[0]
        )
        east, north = sin_cos(bearing(own) if path.heading is None else path.heading)
        level = sqrt(speed * speed - climb * climb)
        velocity = world.from_local(state.position, Vec3(east * level, north * level, climb)) + wind
    if path.bank is None:
        return velocity, speed, 0.0 if path.heading_rate is None else -path.heading_rate
    sin, cos = sin_cos(path.bank)
    return velocity, speed, -world.gravity * sin / (cos * greatest(speed, 1.0))


def airspeed_of(plant: Plant, path: Path) -> Array:
    return plant.mapped(_motion, 5, path, compiled=None)[:, 3]


def request_for(plant: Plant, path: Path) -> Request:
    for key, most in (("heading", WHOLE_TURN), ("bank", 1.57), ("flight_path_angle", 1.571)):
        angle = getattr(path, key)
        message = f'it must be under {np.degrees(most):.0f}°.\nDegrees are written as "30 deg".'
        plant.refuse(
            f"{KEY}.{key}", np.atleast_1d(angle is not None and abs(angle) > most), message
        )
    *velocity, speed, turn_rate = plant.mapped(_motion, 5, path, compiled=None).T
    message = "it is more than the airspeed{run}.\nLower it."
    plant.refuse(f"{KEY}.climb_rate", np.isnan(velocity[0]), message)
    request = Request(np.stack(velocity, 1), turn_rate, longitudinal=bool(path.plane))
    if path.bank is not None:
        request = replace(
            request, hold={"roll": plant.by_run(path.bank, "bank")}, free=("turn_rate",)
        )
    request = request.including(plant, dict(path.hold), path.free, f"{KEY}.")
    is_steered = (
        plant.model.pilot.mixer or path.climb_rate is not None or path.flight_path_angle is not None
    )
    surfaces = (each.name for role in (SURFACE, SETTING) for each in plant.servos(role))
    is_powered = {*plant.own_inputs} - {*surfaces, *request.hold}  # Perhaps by a user's model.
    if is_steered or is_powered or not (plant.airframe and path.has_speed):
        return request
    hold, free = {**request.hold, "airspeed": speed}, (*request.free, "vx", "vy", "vz")
    return replace(request, hold=hold, free=free, glides=True)
