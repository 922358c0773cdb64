"""The scene of some runs, and their depth images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode import memory
from polhode.engine.model import Model
from polhode.jit import leaves, threads
from polhode.jit.elementwise import Array
from polhode.logs.scene import Pinhole, Scene
from polhode.physics.camera import depth_images
from polhode.scenario.quantities import stacked


def scene_of(model: Model) -> Scene | None:
    def rows(item: Any) -> Array | None:
        return None if item is None else np.atleast_2d(stacked(leaves(item)))

    obstacles, camera = model.proximity and model.proximity.obstacles, model.camera
    if not (obstacles or camera):
        return None
    spheres = obstacles.spheres if obstacles else None
    return Scene(
        rows(obstacles.room if obstacles else None),
        rows(model.ground.height if model.ground else None),
        np.empty((1, 0, 7)) if spheres is None else spheres.rows,
        rows(camera and (camera.lever_arm, camera.attitude)),
        Pinhole(int(camera.width), int(camera.height), *leaves(camera)[-3:]) if camera else None,
    )


def rendered(scene: Scene, poses: Array, runs: Any, workers: int | None = None) -> Any:
    """The images for poses of any shape, in the runs of that shape."""
    assert scene.pinhole is not None
    width, height = scene.pinhole[:2]
    memory.require(4 * runs.size * width * height, "The depth images", "Take fewer at a time.")
    images = depth_images(scene, poses.reshape(-1, 8), runs.ravel(), workers or threads.available())
    return images.reshape(*runs.shape, height, width)


class DepthImages:
    """A camera's images in a flight, as an array of (n, height, width), after any axis of runs.

    Each is rendered when it is indexed, and `np.asarray` renders them all. A pixel is the float32
    distance in metres along the optical axis, or infinity if nothing is in range.

    Attributes:
        time: (n,), in seconds. A run that has ended repeats its last view.
        intrinsics: The 3 × 3 camera matrix, with the middle of the top left pixel at (0, 0).
    """

    def __init__(self, scene: Scene, time: Array, poses: Array, runs: Any) -> None:
        self.time, self._scene, self._poses = time, scene, poses
        self._runs = np.broadcast_to(runs, poses.shape[:-1])
        assert scene.pinhole is not None
        width, height, focal, *_ = self._pinhole = scene.pinhole
        middle = 0.5 * (width - 1), 0.5 * (height - 1)
        self.intrinsics = np.array([[focal, 0.0, middle[0]], [0.0, focal, middle[1]], [0, 0, 1]])

    @property
    def shape(self) -> tuple[int, ...]:
        return *self._runs.shape, self._pinhole.height, self._pinhole.width

    @property
    def _mounting(self) -> Array:
        """Of a lone run's camera."""
        assert self._scene.mounting is not None
        return np.asarray(self._scene.mounting[self._runs[0] % len(self._scene.mounting)])

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, index: Any) -> Any:
        parts, axes = index if isinstance(index, tuple) else (index,), self._runs.ndim
        is_mixed = any(map(np.ndim, parts)) and not all(type(x) is slice for x in parts[axes:])
        if is_mixed or any(each is Ellipsis or each is None or np.ndim(each) > 1 for each in parts):
            return np.asarray(self)[index]
        images = rendered(self._scene, self._poses[parts[:axes]], self._runs[parts[:axes]])
        return np.asarray(images[(slice(None),) * (images.ndim - 2) + parts[axes:]])[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def of_run(self, run: int) -> "DepthImages":
        return DepthImages(self._scene, self.time, self._poses[run], self._runs[run])

    def __repr__(self) -> str:
        return f"<DepthImages: {' × '.join(map(str, self.shape))}>"
