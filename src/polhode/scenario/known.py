"""What a controller needs to know of a vehicle."""

import functools
import math
from typing import Any

from polhode.algebra.elementary import clip, greatest
from polhode.control.mixer import Mixer
from polhode.jit import sqrt, value
from polhode.physics.body import Body
from polhode.physics.effector import Numbers
from polhode.scenario.checks import Checks


@value
class Known:
    body: Body
    gravity: float
    mixer: Mixer | None
    most_thrust: float  # With no torque.
    hover_speeds: Numbers

    @staticmethod
    def of(vehicle: Any, gravity: float, step: float, checks: Checks) -> "Known":
        """From that table."""
        body = vehicle.body(checks)
        if (mixer := vehicle.mixer(step, checks)) is None:
            return Known(body, gravity, None, math.inf, ())
        rotors, shares = mixer.rotors, [share.thrust for share in mixer.shares]
        most = rotors.fastest * rotors.fastest / functools.reduce(greatest, shares)
        speeds = (sqrt(share * (body.mass * gravity)) for share in shares)
        hover = tuple(clip(speed, rotors.slowest, rotors.fastest) for speed in speeds)
        return Known(body, gravity, mixer, most, hover)
