"""A depth camera: a ray through the middle of each pixel, to the nearest wall or sphere.

A ray is (1, a, b) in the camera's forward, left and up, so the distance along it is the depth.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.algebra.elementary import greatest, least
from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import Quat, as_matrix, rotate
from polhode.algebra.vector import ZERO, Vec3, dot
from polhode.jit import branches, select, sqrt, value
from polhode.jit.elementwise import Array
from polhode.jit.raster import Raster
from polhode.logs.scene import Scene
from polhode.physics.obstacles import Room, Sphere, centre_of

_FAR = 1e30  # Stands for a wall that is not there.
_OUTDOORS = Room(Vec3(-_FAR, -_FAR, -_FAR), Vec3(_FAR, _FAR, _FAR))


@value
class Camera:
    lever_arm: Vec3
    attitude: Quat
    width: float
    height: float
    focal_length: float
    near: float
    far: float


@value
class View:
    """From a body with a camera, at one time."""

    t: float
    position: Vec3
    attitude: Quat
    camera: Camera
    room: Room | None
    ground: float | None

    @property
    def eye(self) -> Vec3:
        return self.position + rotate(self.attitude, self.camera.lever_arm)

    @property
    def to_world(self) -> Mat3:
        return as_matrix(self.attitude @ self.camera.attitude)

    def ray(self, column: float, row: float) -> Vec3:
        camera = self.camera
        left, up = 0.5 * (camera.width - 1.0) - column, 0.5 * (camera.height - 1.0) - row
        return Vec3(1.0, left * (1.0 / camera.focal_length), up * (1.0 / camera.focal_length))

    def seen(self, sphere: Sphere) -> Vec3:
        """Its centre, in the camera's axes."""
        return self.to_world.T @ (centre_of(sphere, self.room, self.t) - self.eye)

    def in_range(self, depth: float) -> bool:
        return (depth >= self.camera.near) & (depth <= self.camera.far)


@branches
def _exit(ray: Vec3, lower: Vec3, upper: Vec3) -> float:
    """Where a ray from the origin leaves a box (Kay and Kajiya's slabs), or NaN if it misses."""
    axes = [*zip(ray, lower, upper, strict=True)]
    if functools.reduce(greatest, (*lower, *(-upper))) < 0.0:  # From inside, with one division.
        slopes = (greatest(d * (1.0 / low), d * (1.0 / high)) for d, low, high in axes)
        return 1.0 / functools.reduce(greatest, slopes)
    ends = [(low / (d + 1e-300), high / (d + 1e-300)) for d, low, high in axes]
    leaving = functools.reduce(least, (greatest(*each) for each in ends))
    entering = functools.reduce(greatest, (least(*each) for each in ends))
    return select(entering <= leaving, leaving, math.nan)


def wall_depth(view: View, column: float, row: float) -> float:
    """Of the room's inner faces and the ground. It is NaN from a body that has diverged."""
    walls, eye = view.room or _OUTDOORS, view.eye
    lower = walls.lower if view.ground is None else Vec3(walls.lower.x, walls.lower.y, view.ground)
    depth = _exit(view.to_world @ view.ray(column, row), lower - eye, walls.upper - eye)
    return select(view.in_range(depth), depth, math.inf + 0.0 * dot(eye, eye))


def with_sphere(view: View, sphere: Sphere, column: float, row: float, depth: float) -> float:
    """The lesser of that depth, and the nearer root of |s d − c|² = r²."""
    centre, ray = view.seen(sphere), view.ray(column, row)
    along, squared = dot(centre, ray), dot(ray, ray)
    outside = dot(centre, centre) - sphere.radius * sphere.radius
    hit = outside / (along + sqrt(along * along - squared * outside))
    return select(view.in_range(hit) & (hit < depth), hit, depth)


def sphere_box(view: View, sphere: Sphere) -> tuple[float, ...]:
    """The pixels between the planes through the eye that touch it."""
    camera, radius, (ahead, left, up) = view.camera, sphere.radius, view.seen(sphere)

    def first(aside: float, size: float) -> float:
        """The lesser edge in pixels, which count against `aside`."""
        clear = ahead * ahead - radius * radius
        tangent = (ahead * aside + radius * sqrt(clear + aside * aside)) / clear
        beside = select(aside < -radius, (aside + radius) / (ahead + radius), _FAR)
        return 0.5 * size - select(ahead > 1.001 * radius, tangent, beside) * camera.focal_length

    is_seen = (ahead + radius >= camera.near) & (ahead - radius <= camera.far)
    right, bottom = (
        size + 1.0 - first(-x, size) for x, size in ((left, camera.width), (up, camera.height))
    )
    return first(left, camera.width), first(up, camera.height), select(is_seen, right, 0.0), bottom


@functools.cache
def _raster(has_room: bool, has_ground: bool) -> Raster:
    turn, around = (
        Quat(1.0, 0.0, 0.0, 0.0),
        (_OUTDOORS if has_room else None, 0.0 if has_ground else None),
    )
    view = View(0.0, ZERO, turn, Camera(ZERO, turn, *[1.0] * 5), *around)
    return Raster(view, Sphere(ZERO, ZERO, 1.0), wall_depth, sphere_box, with_sphere)


def depth_images(scene: Scene, poses: Array, runs: Any, workers: int) -> NDArray[np.float32]:
    """(n, height, width), from (n, 8) times, positions and attitudes in those (n,) runs."""
    assert scene.pinhole is not None
    raster, shared = _raster(scene.room is not None, scene.ground is not None), scene.outlook
    views = np.concatenate([poses, shared.take(runs, axis=0, mode="wrap")], axis=1)
    return raster(*scene.pinhole[:2], views, scene.spheres, runs % len(scene.spheres), workers)
