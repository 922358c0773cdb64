"""What an autopilot reads of its aircraft, against the flight that it works about."""

from dataclasses import replace
from typing import NamedTuple

from polhode.algebra.elementary import greatest, sin_cos
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3
from polhode.control.autopilot.lift_rotors import LiftRotors
from polhode.control.tracker import Situation
from polhode.jit import rough, sqrt, value
from polhode.physics.aircraft import axes
from polhode.physics.effector import Numbers
from polhode.physics.world import World

AIR = ("airspeed", "dynamic_pressure", "angle_of_attack", "sideslip")


@value
class Cruise:
    """The straight, steady flight that the loops work about."""

    airspeed: float
    dynamic_pressure: float
    angle_of_attack: float
    roll: float
    path_angle: float  # Below zero for a glider.
    throttle: float
    inputs: Numbers


class Sensed(NamedTuple):
    angles: Vec3  # Roll, pitch and heading.
    rates: Vec3
    place: Vec3  # East, north, and the altitude.
    velocity: Vec3
    airspeed: float
    pressure: float  # Against the cruise's.
    alpha: float
    beta: float
    gravity: float
    forward: float  # The airspeed that would give its wing as much, in the air of the cruise.
    on_the_wing: float  # 0 in a hover, and 1 with no help from rotors.

    @property
    def over_ground(self) -> tuple[float, float]:
        """The speed along its heading, and to the right of that."""
        (sin, cos), (east, north, _) = sin_cos(self.angles.z), self.velocity
        return east * sin + north * cos, east * cos - north * sin


def place_of(world: World, state: State) -> Vec3:
    return Vec3(state.position.x, state.position.y, world.altitude(state.position))


def sensed(now: Situation, cruise: Cruise, rotors: LiftRotors | None, has_legs: bool) -> Sensed:
    world, state = (instant := now.instant()).world, now.state
    speed, pressure, alpha, beta = map(instant.signal, AIR)
    # Waypoints are in the site's axes, and a course is against the north at the aircraft.
    velocity = world.to_local(state.position, state.velocity)
    velocity = replace(state.velocity, z=velocity.z) if has_legs else velocity
    motion = axes.euler_angles(world, state), axes.body_rates(world, state)
    air = speed, (pressure := pressure / cruise.dynamic_pressure), alpha, beta
    ahead = greatest(sin_cos(alpha)[1], 0.0) * sin_cos(beta)[1]
    forward = cruise.airspeed * sqrt(pressure) * ahead
    wing = forward, rotors.on_the_wing(forward) if rotors else 1.0
    return Sensed(*motion, rough(place_of(world, state)), velocity, *air, world.gravity, *wing)
