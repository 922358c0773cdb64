"""What the numbers of an attitude and of its vectors mean."""

import functools
from dataclasses import dataclass

import numpy as np

from polhode.errors import InputError, choice
from polhode.jit.elementwise import Array

CHOICES = {
    "order": ("wxyz", "xyzw"),
    "product": ("hamilton", "jpl"),
    "direction": ("body_to_world", "world_to_body"),
}
# The letters for our own x, y and z, and then for their opposites.
_LETTERS = {"world": "ENUWSD", "body": "FLUBRD"}


@dataclass(frozen=True, kw_only=True)
class Convention:
    """A way to write attitudes and vectors. The defaults are polhode's own.

    Attributes:
        order: "wxyz" or "xyzw".
        product: "hamilton" (ij = k) or "jpl" (ij = −k, also called flipped).
        direction: "body_to_world" or "world_to_body". JPL world-to-body and Hamilton body-to-world
            are the same four numbers.
        world: Where x, y and z point, in the letters E, W, N, S, U and D, such as "NED". Any other
            name, such as "EME2000", is a frame that cannot be related to ours, and is kept.
        body: The same in the letters F, B, L, R, U and D, such as "FRD", or another name.
        rate_axes: Whether a file's angular velocity is in "body" or "world" axes.

    >>> print(ph.conventions.Convention(world="NED", body="FRD"))
    wxyz, hamilton, body_to_world, world NED, body FRD
    """

    order: str = "wxyz"
    product: str = "hamilton"
    direction: str = "body_to_world"
    world: str = "ENU"
    body: str = "FLU"
    rate_axes: str = "body"

    def __post_init__(self) -> None:
        for name, choices in (CHOICES | {"rate_axes": tuple(_LETTERS)}).items():
            given = choice(f"Convention: {name}", getattr(self, name), choices)
            object.__setattr__(self, name, given)
        for name in _LETTERS:
            frame = getattr(self, name)
            if not isinstance(frame, str) or not frame.strip():
                raise InputError(
                    f"Convention: {name} must be a name, such as {_LETTERS[name][:3]}."
                )
            if (axes := axes_of(name, frame)) is not None:
                if np.linalg.det(axes) < 0.5:
                    raise InputError(
                        f"Convention: {name} axes {frame} are not a right-handed frame. Check the "
                        "order of the letters and their directions."
                    )
                object.__setattr__(self, name, frame.upper())

    def __str__(self) -> str:
        return (
            f"{self.order}, {self.product}, {self.direction}, world {self.world}, body {self.body}"
            + ", world_rates" * (self.rate_axes == "world")
        )


@functools.cache
def axes_of(kind: str, frame: str) -> Array | None:
    """The matrix that takes our "world" or "body" vectors into a frame, if its name says."""
    places = [_LETTERS[kind].find(letter) for letter in frame.upper()]
    if len(places) != 3 or -1 in places:
        return None
    return np.vstack([np.eye(3), -np.eye(3)])[places] + 0.0


FIRST_CAMERA = "first camera"  # KITTI's world: x right, y down and z forward at the start.
HOUSE = Convention()
NED_FRD = Convention(world="NED", body="FRD")
