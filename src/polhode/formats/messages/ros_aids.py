"""The aids among ROS's topics. A type does not say what measured it, so a topic's name must."""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from polhode.formats import aid_readings
from polhode.formats.aid_readings import BODY_VELOCITY, SPEED, AidColumns
from polhode.formats.fields import field
from polhode.formats.headers import words_in
from polhode.formats.messages import ros
from polhode.formats.stored import Candidate, Stored
from polhode.frames.conversion import vectors_to_house
from polhode.jit.elementwise import Array

_WHEELS = re.compile(r"\b(wheels?|encoders?)\b|wheelod|diff ?drive")
_DOPPLER = re.compile(r"\bdvl\b")
# Commands, estimates, and what cameras, lasers and receivers give.
_NOT_MEASURED = re.compile(
    r"\b(cmd|command\w*|setpoint|target|desired|reference|filter\w*|fus(ed|ion)|combined|[eu]kf"
    r"|estimat\w+|truth|gt|mocap|vicon|gps|gnss|ins|global|local|mavros|[vl]i?o|visual|camera|zed"
    r"|laser|lidar|scan|icp|slam|reaction|steering)\b"
)
_NOT_AIR = re.compile(
    r"\b(diff\w*|dynamic|pitot|airspeed|water|depth|bar (30|02|100)|t[iy]re|tank)\b"
)


def candidates(kinds: Mapping[str, str], load: Callable[[str], Stored]) -> list[Candidate]:
    """`kinds` has each topic's type. One that is named for wheels comes before a bare /odom."""
    found: list[tuple[bool, Candidate]] = []
    for topic, kind in kinds.items():
        name = " ".join(words_in(topic))
        is_twist = kind in (ros.ODOMETRY, *ros.TWISTS) and not _NOT_MEASURED.search(name)
        if kind == ros.PRESSURE and not _NOT_AIR.search(name):
            read = _barometer
        elif is_twist and _DOPPLER.search(name):
            read = _doppler
        elif is_twist and _WHEELS.search(name):
            read = _wheels
        elif is_twist and kind == ros.ODOMETRY:
            read = _if_of_wheels
        else:
            continue
        stream = Candidate.of_aids(topic, partial(load, topic), partial(read, topic))
        found.append((read is _if_of_wheels, stream))
    return [stream for _, stream in sorted(found, key=lambda each: each[0])]


def _barometer(topic: str, stored: Stored) -> list[AidColumns]:
    pascals, variance = (field(stored.columns, name) for name in ros.QUALITY[ros.PRESSURE])
    return aid_readings.from_pressure(topic, pascals, np.sqrt(np.maximum(variance, 0.0)))


def _doppler(topic: str, stored: Stored) -> list[AidColumns]:
    """A twist that is left at zero while the pose moves was never filled in."""

    def vectors(names: list[str]) -> Array:
        return np.stack([field(stored.columns, name) for name in names], axis=-1)

    velocity = vectors(stored.names_of("body_velocity"))
    if not velocity.any() and "px" in stored.roles:
        return []
    variances = np.nan_to_num(vectors(ros.TWIST_VARIANCES)).clip(0.0)
    velocity, sigma = (
        vectors_to_house(stored.convention, "body", each) for each in (velocity, np.sqrt(variances))
    )
    return [AidColumns(BODY_VELOCITY, topic, velocity, np.abs(sigma))]


def _wheels(topic: str, stored: Stored) -> list[AidColumns]:
    return [
        AidColumns(SPEED, topic, each.values[:, 0], each.sigma[:, 0])
        for each in _doppler(topic, stored)
        if each.sigma is not None
    ]


def _if_of_wheels(topic: str, stored: Stored) -> list[AidColumns]:
    """Wheels give exactly no sideways or vertical speed, which an estimate never does."""
    slides = any(each.values[:, 1:].any() for each in _doppler(topic, stored))
    return [] if slides else _wheels(topic, stored)
