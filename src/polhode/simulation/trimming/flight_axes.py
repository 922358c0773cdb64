"""An aircraft's linear model in the variables of flight mechanics."""

from collections.abc import Collection
from typing import Any

import numpy as np

from polhode.algebra.vector import Vec3
from polhode.control.autopilot.gains import Response
from polhode.jit.elementwise import Array
from polhode.physics.aircraft.servo import SURFACE, THROTTLE
from polhode.simulation.trimming.plant import Plant, Point

# They take the place of the velocity, the attitude error and the angular velocity.
VARIABLES = (
    "airspeed", "angle_of_attack", "sideslip", "roll", "pitch", "heading",
    "roll_rate", "pitch_rate", "yaw_rate",
)  # fmt: skip
_V, _ALPHA, _BETA, _P, _Q, _R = 3, 4, 5, 9, 10, 11
_YAW_WEIGHT = 0.05  # With no rudder, it is the yaw that is given up.


def change_of_states(rows: Array) -> Array:
    """T in z = T x, from the slopes of `VARIABLES` in the states."""
    found = np.tile(np.eye(rows.shape[2]), (len(rows), 1, 1))
    found[:, 3:12] = rows
    return found


def changed(a: Array, change: Array) -> Array:
    """T A T⁻¹"""
    return np.asarray(np.linalg.solve(change.mT, (change @ a).mT).mT)


def response_at(plant: Plant, point: Point, key: str, held: Collection[str]) -> Response:
    """Each number is an array of runs. The lags of the inputs are taken to have settled."""
    slopes, count = plant.linearized(point, VARIABLES)[1], len(plant.states)
    change = change_of_states(slopes[:, count:, :count])
    a, b = changed(slopes[:, :count, :count], change), change @ slopes[:, :count, count:]

    def effect(servo: Any) -> Array:
        lagging = [a[..., plant.states.index(name)] for name in servo.states()]
        return b[..., plant.inputs.index(servo.name)] + sum(lagging)

    surfaces, throttles = (
        [each for each in plant.servos(role) if each.name not in held]
        for role in (SURFACE, THROTTLE)
    )
    turning = np.zeros((plant.bodies, 3, len(surfaces)))
    for at, each in enumerate(surfaces):
        turning[..., at] = effect(each)[:, _P : _R + 1]
    travel = plant.table(tuple(0.5 * (each.high - each.low) for each in surfaces))
    authority, weights = (
        np.vecdot(np.abs(turning), travel[:, None]),
        np.array([1.0, 1.0, _YAW_WEIGHT]),
    )
    for axis, name in enumerate(("roll", "pitch")):
        message = f"no surface can {name} the aircraft{{run}}.\nAdd one, with its derivatives."
        plant.refuse(key, ~(authority[:, axis] > 1e-4 * authority.max(axis=1)), message)
    message = "the lift does not rise with the angle of attack{run}.\nCheck the signs of the data."
    plant.refuse(key, a[:, _ALPHA, _ALPHA] >= 0.0, message)
    shares = (
        np.linalg.pinv(turning * weights[:, None] * travel[:, None], 1e-6)
        * weights
        * travel[..., None]
    )
    power = sum((effect(each)[:, _V] for each in throttles), np.zeros(plant.bodies))
    message = "the throttle does not speed the aircraft up{run}.\nCheck the thrust at this speed."
    plant.refuse(key, bool(throttles) & (power <= 0.0), message)
    assert plant.airframe is not None
    lags = (
        plant.table((0.0, *(x.lag for x in each))).max(axis=1) for each in (surfaces, throttles)
    )
    numbers: list[Any] = [a[:, _V, _V], -a[:, _ALPHA, _ALPHA], a[:, _P, _P], a[:, _Q, _ALPHA]]
    numbers += [a[:, _Q, _Q], a[:, _R, _BETA], a[:, _R, _R], power, Vec3(*authority.T)]
    numbers += [tuple(Vec3(*each) for each in turning.T)]
    numbers += [tuple(Vec3(*each.T) for each in shares.swapaxes(0, 1)), *lags]
    numbers += [plant.table(plant.airframe.coefficients.steepest)[:, 0].clip(max=np.pi)]
    numbers += [(np.vecdot(turning[:, 2], shares[..., 2]) > 0.9) * 1.0]
    return Response(*numbers)
