"""What surrounded a simulated flight, and the camera that looked at it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from polhode.jit.elementwise import Array

MOST_PIXELS, MOST_SPHERES = 4096, 2000  # The first is along a side.


class Pinhole(NamedTuple):
    width: int
    height: int
    focal_length: float  # In pixels.
    near: float
    far: float


@dataclass(frozen=True, eq=False)
class Scene:
    """Each array has a leading axis of runs, in which one entry stands for all."""

    room: Array | None  # (runs, 6): its lower corner, and then its upper.
    ground: Array | None  # (runs, 1): its height.
    spheres: Array  # (runs, n, 7): the centre at the start, the velocity and the radius.
    mounting: (
        Array | None
    )  # (runs, 7): a camera's place on the body, and its attitude's w, x, y, z.
    pinhole: Pinhole | None
    only_run: int | None = None  # The one that these are of, if the others' were not kept.

    @property
    def _arrays(self) -> dict[str, Array]:
        own = {key: getattr(self, key) for key in ("room", "ground", "spheres", "mounting")}
        return {key: each for key, each in own.items() if each is not None}

    @cached_property
    def outlook(self) -> Array:
        """Side by side: the camera's mounting and its pinhole, and any room and ground."""
        parts = self.mounting, np.array([self.pinhole], float), self.room, self.ground
        runs = max(len(each) for each in parts if each is not None)
        return np.hstack([np.broadcast_to(x, (runs, x.shape[1])) for x in parts if x is not None])

    def of_run(self, run: int) -> "Scene | None":
        if self.only_run not in (None, run):
            return None
        own: dict[str, Any] = {k: x[run % len(x), None] for k, x in self._arrays.items()}
        return replace(self, **own, only_run=None)

    def stored(self, run: int) -> dict[str, Any] | None:
        """In the types of JSON, with only this run's numbers."""
        if (one := self.of_run(run)) is None:
            return None
        is_shared = self.only_run is None and all(len(x) == 1 for x in self._arrays.values())
        numbers = {key: each[0].tolist() for key, each in one._arrays.items()}
        absent = dict.fromkeys(("room", "ground", "mounting"))
        return absent | numbers | {"pinhole": self.pinhole, "only_run": None if is_shared else run}
