"""The dimension of each role that a column can have."""

import re

from polhode import units
from polhode.formats.stored import GROUPS

_OF_GROUP = {
    "position": units.LENGTH,
    "velocity": units.SPEED,
    "body_velocity": units.SPEED,
    "ecef": units.LENGTH,
    "ecef_velocity": units.SPEED,
    "euler": units.ANGLE,
    "rotation_vector": units.ANGLE,
    "geodetic": units.ANGLE,
    "angular_velocity": units.ANGULAR_RATE,
    "gyro": units.ANGULAR_RATE,
    **dict.fromkeys(("accel", "free_accel", "gravity"), units.ACCELERATION),
    "magnetometer": units.FLUX_DENSITY,
}
DIMENSIONS = {role: dimension for group, dimension in _OF_GROUP.items() for role in GROUPS[group]}
DIMENSIONS |= {"t": units.TIME} | dict.fromkeys(("altitude", "eph", "epv"), units.LENGTH)

# What a sensor gives when it has not been told a scale.
_ARBITRARY = re.compile(r"a\.? ?u\.?|local.?flux|no units|lsb|counts?|raw", re.IGNORECASE)


def is_usual(unit: str) -> bool:
    return bool(units.dimensions_of(unit))


def is_arbitrary(unit: str) -> bool:
    return bool(_ARBITRARY.fullmatch(unit.rstrip("*")))


def scale(unit: str, role: str) -> float:
    """What takes a role's column to SI. Raises `ValueError` with the cause."""
    return units.header_scale(unit, DIMENSIONS[role]) if unit and role in DIMENSIONS else 1.0
