"""The room, the obstacles and the depth images of a replay."""

import base64
import itertools
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
import plotly.graph_objects as go

from polhode.algebra.vector import Vec3
from polhode.jit import threads
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map
from polhode.logs.scene import Scene
from polhode.physics.camera import depth_images
from polhode.physics.obstacles import Room, Sphere, centre_of
from polhode.report.plots import FAINT, curves

MOST_SPHERES = 100
_MOST_IMAGES, _WIDEST = 450, 128
_RINGS, _AROUND = 7, 10
_COLOUR = "#cc79a7"
_CENTRES = Map(centre_of, 3)


def room_edges(scene: Scene) -> list[Any]:
    if scene.room is None:
        return []
    corners = np.array([*itertools.product(*scene.room[0].reshape(2, 3).T)])
    pairs = ((a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1)
    return [curves([corners[[*pair]] for pair in pairs], "room", FAINT, 3)]


def _ball() -> tuple[Array, Any]:
    """The corners of a unit sphere, and its triangles."""
    down, around = np.mgrid[0 : np.pi : _RINGS * 1j, 0 : 2 * np.pi : _AROUND * 1j]
    corners = np.stack(
        [np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)], -1
    )
    first = np.arange(_RINGS * _AROUND).reshape(_RINGS, _AROUND)[:-1, :-1].reshape(-1, 1, 1)
    triangles = first + np.array([[0, _AROUND, 1], [1, _AROUND, _AROUND + 1]])
    return corners.reshape(-1, 3), triangles.reshape(-1, 3)


def spheres(scene: Scene, time: Array, position: Array) -> tuple[list[Any], dict[str, Any] | None]:
    """Their trace, and what moves it. Of very many, those that come nearest are shown."""
    if not len(rows := scene.spheres[0]):
        return [], None
    room = (
        None if scene.room is None else Room(*(Vec3(*x) for x in scene.room.reshape(2, 3).tolist()))
    )
    numbers = [*np.tile(rows, (len(time), 1)).T]
    sphere = Sphere(Vec3(*numbers[:3]), Vec3(*numbers[3:6]), numbers[6])
    centres = _CENTRES(sphere, room, time.repeat(len(rows))).reshape(len(time), -1, 3)
    gaps = np.linalg.norm(centres - position[:, None], axis=-1).min(axis=0) - rows[:, 6]
    shown = np.sort(gaps.argsort()[:MOST_SPHERES])
    centres, radii, (ball, triangles) = centres[:, shown], rows[shown, 6], _ball()
    x, y, z = (centres[0, :, None] + radii[:, None, None] * ball).reshape(-1, 3).T
    i, j, k = (triangles + len(ball) * np.arange(len(shown))[:, None, None]).reshape(-1, 3).T
    mesh = go.Mesh3d(x=x, y=y, z=z, i=i, j=j, k=k, name="obstacles", color=_COLOUR, showlegend=True)
    moving = {"centres": centres.round(3), "radii": radii, "ball": ball.round(3)}
    return [mesh], {k: each.tolist() for k, each in moving.items()} if rows[:, 3:6].any() else None


def depth_frames(scene: Scene, poses: Array) -> dict[str, Any] | None:
    """Small images for every so many of the frames, as deflated bytes from near to out of range."""
    if (pinhole := scene.pinhole) is None:
        return None
    scale = min(1.0, _WIDEST / max(pinhole[:2]))
    width, height = (max(1, round(side * scale)) for side in pinhole[:2])
    small = pinhole._replace(width=width, height=height, focal_length=pinhole.focal_length * scale)
    poses = poses[:: (stride := -(-len(poses) // _MOST_IMAGES))]
    runs = np.zeros(len(poses), int)
    depth = depth_images(replace(scene, pinhole=small), poses, runs, threads.available())
    farthest = float(depth[np.isfinite(depth)].max(initial=pinhole.near))
    levels = np.where(np.isfinite(depth), np.rint(depth * (62.0 / farthest)), 63).astype(np.uint8)
    packed = base64.b64encode(zlib.compress(levels.tobytes())).decode()
    return {"width": width, "height": height, "stride": stride, "far": farthest, "levels": packed}
