"""What a smooth motion does in each step of a log, with coning and sculling, to sixth order.

The readings are the polynomials through their neighbours. Magnus steps give the turn R(s) up to
each of Lobatto's nodes, and his rule gives Δv = ∫ R f ds and Δp = ∫ (Δt − s) R f ds.
"""

from collections.abc import Callable

import numpy as np

from polhode.algebra import magnus
from polhode.algebra.blocks import total
from polhode.algebra.local_polynomial import Sample, around, sample_table
from polhode.algebra.quaternion import rotate
from polhode.algebra.se3 import Pose
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3
from polhode.inertial.readings import Readings
from polhode.jit import Table, value
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map
from polhode.logs.timing import bridged_gaps

_WEIGHTS = (1.0 / 12.0, 5.0 / 12.0, 5.0 / 12.0, 1.0 / 12.0)  # At `magnus.NODES`.


@value
class _Log:
    dt: Table[float]
    gyro: Table[Sample]  # Rates, or sums of increments.
    accel: Table[Sample]
    increments: tuple[Table[Vec3], Table[Vec3]] | None


def _over_step(samples: Table[Sample], log: _Log, row: float) -> Callable[[float], Vec3]:
    """A reading times Δt, as a function of the fraction of the step."""
    polynomial, dt = around(samples, row), log.dt[row]
    if log.increments is None:
        return lambda fraction: polynomial.at(fraction)[0] * dt
    return lambda fraction: polynomial.at(fraction)[1]


def _delta(log: _Log, row: float) -> Pose:
    turn, push = _over_step(log.gyro, log, row), _over_step(log.accel, log, row)
    angle, speed = (None, None) if log.increments is None else (t[row] for t in log.increments)
    rotations = [
        ROTATIONS.exp_map(
            magnus.rotation_vector(
                [turn(end * node) * end for node in magnus.NODES], angle if end == 1.0 else None
            )
        )
        for end in magnus.NODES[1:]
    ]
    pushes = [push(node) * weight for node, weight in zip(magnus.NODES, _WEIGHTS, strict=True)]
    turned = [pushes[0], *map(rotate, rotations, pushes[1:])]
    # A measured increment is kept as it is, and the rule gives only what turning adds to it.
    velocity = total(turned) if speed is None else speed + (total(turned) - total(pushes))
    moment = total(each * (1.0 - node) for each, node in zip(turned, magnus.NODES, strict=True))
    return Pose(rotations[-1], (moment * log.dt[row], velocity))


_DELTAS = Map(_delta, 10)


def deltas(readings: Readings, kind: str) -> Array:
    """(steps, 10) increments in body axes, from "samples" or "increments"."""
    times, sensors = readings.edges(), (readings.gyro, readings.accel)
    gaps = bridged_gaps("strapdown", times)
    increments = None
    if kind == "increments":
        increments = Table(ZERO, readings.gyro), Table(ZERO, readings.accel)
    curves = [np.pad(s, [(1, 0), (0, 0)]).cumsum(axis=0) if increments else s for s in sensors]
    gyro, accel = (sample_table(ZERO, times, curve[None], gaps) for curve in curves)
    log = _Log(Table(0.0, readings.dt[:, None]), gyro, accel, increments)
    return _DELTAS(log, np.arange(float(readings.steps)))
