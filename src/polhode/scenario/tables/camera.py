"""[camera]"""

import math
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.engine.rates import Every
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default, within
from polhode.formats.toml_values import fixed, whole
from polhode.logs.scene import MOST_PIXELS
from polhode.physics import camera
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, entries_of, vec3, vector
from polhode.scenario.rates import every
from polhode.scenario.tables.initial import IDENTITY, Rotation

_USUAL_RATE = 20.0


def _resolution(given: Any) -> tuple[int, ...]:
    sides = enumerate(entries_of(given, 2))
    return tuple(within(index, whole(1, MOST_PIXELS).read, each) for index, each in sides)


class Camera(TomlTable):
    resolution: Annotated[Any, Reader(_resolution, "2 whole numbers")] = default([128, 96])
    """The width and the height, in square pixels."""
    fov: Annotated[float, fixed(units.ANGLE)] = default("90 deg")
    """The vertical field of view."""
    near: Annotated[float, fixed(units.LENGTH)] = 0.1
    """A surface at less than this depth is seen through."""
    far: Annotated[float, fixed(units.LENGTH)] = 10.0
    """A surface at more than this depth is not seen."""
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """How many images a second `simulate` records. By default about 20."""
    lever_arm: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """The camera's position in body axes."""
    mounting: Rotation = default(IDENTITY)
    """The rotation from the camera's axes to the body's. It looks along its x, with its z up in the
    image."""

    @model_validator(mode="after")
    def _sees(self) -> Self:
        if self.fov >= math.pi:
            raise Refusal('it is a half turn or more.\nDegrees are written as "90 deg".', "fov")
        if self.near >= self.far:
            raise Refusal("it is not below far.\nLower it.", "near")
        return self

    def updates(self, step: float, checks: Checks) -> Every:
        return every("camera.rate", self.rate, step, checks, usual=_USUAL_RATE)

    def build(self, checks: Checks) -> camera.Camera:
        width, height = map(float, self.resolution)
        mounting = vec3(self.lever_arm), self.mounting.build("camera.mounting", checks)
        focal_length = 0.5 * height / math.tan(0.5 * self.fov)
        return camera.Camera(*mounting, width, height, focal_length, self.near, self.far)
