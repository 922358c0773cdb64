"""[obstacles]"""

import functools
import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.algebra.elementary import greatest
from polhode.algebra.vector import Vec3, inverse_length, norm
from polhode.control.route import Route
from polhode.engine.proximity import Collision, LeastClearance
from polhode.formats.toml_tables import Optional, Refusal, TomlTable, default, listed
from polhode.formats.toml_values import fixed, fixed_list, flag, whole
from polhode.jit import select
from polhode.jit.unfilled import table_of
from polhode.logs.scene import MOST_SPHERES
from polhode.physics import obstacles
from polhode.scenario.checks import Checks
from polhode.scenario.dispersion import Uniform
from polhode.scenario.quantities import ZEROS, Number, is_fixed, number, vec3, vector

MAX_SPHERES = MOST_SPHERES // 2  # Of each kind.
COLLISION = "collision"
CLEARANCE_FIGURES = (LeastClearance("least_clearance", COLLISION, ""),)


class Room(TomlTable):
    lower: Annotated[Any, vector(units.LENGTH)]
    """Its corner with the least east, north and up."""
    upper: Annotated[Any, vector(units.LENGTH)]
    """Its corner with the greatest east, north and up."""


class Sphere(TomlTable):
    center: Annotated[Any, vector(units.LENGTH)]
    """The position of its centre at the start."""
    radius: Annotated[Any, number(units.LENGTH, "positive")]
    """Its radius."""
    velocity: Annotated[Any, vector(units.SPEED)] = default(ZEROS)
    """Its velocity at the start. In a room it bounces off the walls."""


class RandomSpheres(TomlTable):
    count: Annotated[int, whole(0, MAX_SPHERES)]
    """How many. Each run draws its own, which are numbered after those in `spheres`."""
    radius: Annotated[Any, number(units.LENGTH, "positive")]
    """A number, or a distribution."""
    max_velocity: Annotated[Any, fixed_list(units.SPEED, 3, "zero or positive")] = default(ZEROS)
    """Each component of the velocity is uniform within ± this."""
    lower: Annotated[Any, fixed_list(units.LENGTH, 3)] = None
    """The lower corner of the box in which their centres are uniform. By default the room's."""
    upper: Annotated[Any, fixed_list(units.LENGTH, 3)] = None
    """The upper corner of that box. By default the room's."""
    start_clearance: Annotated[float, fixed(units.LENGTH)] = 0.1
    """A sphere that is drawn nearer than this to the vehicle at the start is moved away to this
    clearance."""

    def sphere(self, room: Room | None) -> Sphere:
        corners = []
        for key in ("lower", "upper"):
            if (corner := getattr(self, key)) is None and not (room and is_fixed(room)):
                raise Refusal("this is required.\nGive it, or a room of one size.", "random", key)
            corners.append(corner or [each.given for each in getattr(room, key)])
        if any(low > high for low, high in zip(*corners, strict=True)):
            raise Refusal("its lower corner is not below its upper.\nSwap them.", "random")

        def within(low: float, high: float) -> Number:
            return Number(Uniform(low, high) if low < high else high, "finite")

        velocity = tuple(within(-each, each) for each in self.max_velocity)
        center = tuple(map(within, *corners))
        return Sphere.model_construct(center=center, radius=self.radius, velocity=velocity)


class Obstacles(TomlTable):
    room: Annotated[Room | Any, Optional(Room)] = None
    """A box that the vehicle must stay in. If there is `[ground]`, it replaces the box's floor."""
    spheres: Annotated[Any, Optional(Sphere, most=MAX_SPHERES)] = None
    """Spheres to keep clear of. One table, or a list of them."""
    random: Annotated[RandomSpheres | Any, Optional(RandomSpheres)] = None
    """More spheres, placed at random in each run."""
    vehicle_radius: Annotated[Any, number(units.LENGTH, "zero or positive")] = None
    """The vehicle is taken as a sphere. By default it reaches to the furthest rotor's hub."""
    stop: Annotated[bool, flag()] = True
    """Whether a collision ends the run, as a crash."""

    @model_validator(mode="after")
    def _with_random_spheres(self) -> Self:
        """Their radius is drawn with each of them, and not once for all."""
        spheres, random = (*listed("", self.spheres).values(),), self.random
        if random:
            spheres += (random.sphere(self.room),) * random.count
            random = random.model_copy(update={"radius": None})
        if not (spheres or self.room):
            raise Refusal("there are none.\nGive a room, spheres or random.")
        return self.model_copy(update={"spheres": spheres, "random": random})

    def radius_of(self, vehicle: Any) -> Any:
        hubs = (norm(Vec3(*each)) for each in vehicle.rotor_positions)
        usual = functools.reduce(greatest, hubs, 0.0)
        return usual if self.vehicle_radius is None else self.vehicle_radius

    def build(self, vehicle: Any, start: Vec3, ground: Any, checks: Checks) -> obstacles.Obstacles:
        radius, room = self.radius_of(vehicle), None
        height = ground.height if ground else None
        if self.room:
            room = obstacles.Room(vec3(self.room.lower), vec3(self.room.upper))
            message = "its lower corner is not below its upper{run}.\nSwap them."
            for size in room.upper - room.lower:
                checks.refuse("obstacles.room", size <= 0.0, message)
            gap = obstacles.Obstacles(room, None, 0.0, 0.0, radius, height).clearance(start, 0.0)
            message = (
                "the vehicle starts outside the room or against it{run}.\nMove it in, or add "
                "[ground] to start on the floor."
            )
            checks.refuse("initial.position", gap <= 0.0, message)
        spheres, own = [], len(self.spheres) - (self.random.count if self.random else 0)
        for index, each in enumerate(self.spheres):
            centre, touching = vec3(each.center), each.radius + radius
            distance = norm(away := centre - start)
            if index < own:
                message = "the vehicle starts inside it{run}.\nMove one of them."
                checks.refuse(f"obstacles.spheres[{index}]", distance <= touching, message)
            else:
                away = select(distance > 0.0, away, Vec3(0.0, 0.0, 1.0))
                short = greatest(touching + self.random.start_clearance - distance, 0.0)
                centre = centre + away * (short * inverse_length(away))
            spheres.append(obstacles.Sphere(centre, vec3(each.velocity), each.radius))
        fastest = functools.reduce(greatest, (norm(each.velocity) for each in spheres), 0.0)
        table = table_of(spheres) if spheres else None
        return obstacles.Obstacles(room, table, float(len(spheres)), fastest, radius, height)

    def event(self, built: obstacles.Obstacles) -> Collision:
        return Collision(COLLISION, -1.0, float(self.stop), built)

    def check_route(self, route: Route, radius: float, has_ground: bool, checks: Checks) -> None:
        """Of the nominal mission, against what stands still and is the same in all runs."""
        spheres = [
            (f"inside obstacles.spheres[{index}]", each)
            for index, each in enumerate(self.spheres)
            if is_fixed(each) and not any(x.given for x in each.velocity)
        ]

        def faults(places: Any, with_spheres: bool = True) -> Any:
            """In words, with the places that have each."""
            if self.room and is_fixed(self.room):
                lower, upper = (
                    [x.given for x in getattr(self.room, k)] for k in ("lower", "upper")
                )
                lower[2] = -math.inf if has_ground else lower[2]
                gaps = np.minimum(places - lower, upper - places).min(axis=1)
                yield "outside obstacles.room", gaps < radius
            for where, each in spheres if with_spheres else ():
                distances = np.linalg.norm(places - [x.given for x in each.center], axis=1)
                yield where, distances < each.radius.given + radius

        if route.waypoints:
            keys, places = [*route.waypoints], np.vstack([*route.waypoints.values()])
            for where, flags in faults(places):
                message = f"the vehicle would be {where} there.\nMove the point, or the obstacle."
                checks.refuse(keys[flags.argmax()], bool(flags.any()), message)
        for leg in (leg for leg in route.legs if leg.duration.any()):
            time, places, *_ = leg.samples(256)
            for where, flags in faults(places, not (leg.field and leg.field.is_on)):
                if flags.any():
                    message = f"at t = {time[flags.argmax()]:.3g} s its path is {where}."
                    checks.doubt(
                        route.key_at(time[flags.argmax()]), True, f"{message} Expect a collision."
                    )
                    return
