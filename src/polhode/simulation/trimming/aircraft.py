"""An aircraft's trim: it points into the air, below the stall, and on its wing if it can."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from polhode.algebra.elementary import atan2, sin_cos
from polhode.algebra.euler import ZYX, as_euler
from polhode.algebra.quaternion import Quat, rotate_z
from polhode.algebra.vector import Vec3
from polhode.engine import dynamics, linear
from polhode.engine.model import Flight, Model
from polhode.jit import select
from polhode.jit.elementwise import Array
from polhode.physics.aircraft import axes
from polhode.physics.aircraft.airframe import STILL
from polhode.physics.aircraft.servo import SETTING, SURFACE, THROTTLE
from polhode.simulation.trimming.plant import Plant
from polhode.simulation.trimming.request import Request
from polhode.simulation.trimming.solver import Solution, at_its_yaw, attempt, outputs_held

_USUAL_ALPHA = 0.04
_LATERAL = ("aileron", "rudder")


def _into_the_air(
    model: Model, start: Flight, velocity: Vec3, turn_rate: float, alpha: float
) -> tuple[Vec3, Vec3, float]:
    """In a coordinated turn at this angle of attack: the angles, the lift's axis, and the speed."""
    world, state = model.world, start.motion.state
    air = world.to_local(state.position, velocity - dynamics.wind(model, None, state.position))
    bank = atan2(-turn_rate * air.norm(), world.gravity)
    moving = Vec3(bank, axes.elevation(air), axes.bearing(air))
    angles = select(air.norm() > STILL, moving, Vec3(0.0, 0.0, axes.euler_angles(world, state).z))
    path = world.attitude_from_local(state.position, axes.level_attitude(angles))
    sin, cos = sin_cos(-0.5 * alpha)
    return (
        as_euler(ZYX, True, path @ Quat(cos, 0.0, sin, 0.0)),
        rotate_z(path, 1.0),
        air.norm(),
    )


def _pointed(plant: Plant, request: Request, alpha: Any) -> list[Array]:
    turn_rate = np.broadcast_to(request.turn_rate, plant.bodies).copy()
    motion = Vec3(*request.velocity.T.copy()), turn_rate, alpha
    return np.split(plant.mapped(_into_the_air, 7, *motion, compiled=None), [3, 6], axis=1)


def _targets(plant: Plant, request: Request) -> dict[str, Array]:
    """Its roll and pitch are outputs, against the local level and as a pilot has them."""
    held, zero = request.hold, np.zeros(plant.bodies)
    found = outputs_held(plant, request) | {k: held[k] for k in ("roll", "pitch") if k in held}
    if request.longitudinal:
        return {"roll": zero, "sideslip": zero} | found
    is_set = held.keys() & {
        "yaw",
        "heading",
        *_LATERAL,
        *["roll"] * ("turn_rate" not in request.free),
    }
    can_yaw = len(plant.servos(SURFACE)) > 2 or plant.model.pilot.mixer
    return found if is_set or not can_yaw else {"sideslip": zero} | found


def _attempt(plant: Plant, request: Request, on_rotors: bool, among: Any = True) -> Solution:
    first = dict(zip(linear.ANGLES, _pointed(plant, request, _USUAL_ALPHA)[0].T, strict=True))
    targets, rotors = _targets(plant, request), plant.inputs[plant.rotors]
    kept = [each.name for each in plant.servos(SETTING)]
    kept += [*_LATERAL * request.longitudinal, *["yaw"] * request.glides]
    if on_rotors and plant.servos(THROTTLE):  # Which pushes it along, so it need not lean.
        targets = {"pitch": np.zeros(plant.bodies)} | targets
    if not on_rotors:
        first |= dict(zip(rotors, plant.limits[0][:, plant.rotors].T, strict=True))
        kept += rotors
    unknowns = {*linear.ANGLES, *plant.own_inputs}.difference(kept)
    return attempt(plant, request, unknowns, first, targets, among)


def _unstalled(plant: Plant, request: Request, found: Solution) -> Solution:
    """A flight past the stall is no trim, unless its angle is asked for."""
    assert plant.airframe is not None
    steepest = plant.table(plant.airframe.coefficients.steepest)[:, 0]
    if request.hold.keys() & {"angle_of_attack", "pitch"} or np.isinf(steepest).all():
        return found
    problem = found.problem
    is_past = ~found.failed & (problem.described().outputs["angle_of_attack"] > steepest)
    if not (failed := found.failed | is_past).any():
        return found
    angles, lifting, speed = _pointed(plant, request, steepest.copy())
    solved, run = problem.numbers.copy(), failed.argmax()
    problem.numbers[:, 3:9] = np.hstack([request.velocity, angles])
    problem["turn_rate"][:] = request.turn_rate
    lacking = -np.vecdot(problem.accelerations()[:, :3], lifting)[run]
    problem.numbers = solved
    if not (is_past[run] or lacking > 0.0):
        return found._replace(failed=failed)
    cause = (
        f"At {speed[run, 0]:.4g} m/s the wing would stall: it needs more than its greatest "
        f"angle of attack, {math.degrees(steepest[run]):.3g}°"
    ) + (f", where it lacks {lacking:.3g} m/s² of lift." if lacking > 0.0 else ".")
    return Solution(problem, failed, cause, "Fly faster, lighter or lower, or turn less tightly.")


def solved(plant: Plant, request: Request) -> Solution:
    """For any vehicle."""
    if not plant.airframe:
        return at_its_yaw(plant, request)
    found = _unstalled(plant, request, _attempt(plant, request, False))
    if found.failed.any() and plant.model.pilot.mixer:
        lifted = _attempt(plant, replace(request, longitudinal=False), True, found.failed)
        lifted.problem.numbers[~found.failed] = found.problem.numbers[~found.failed]
        return lifted
    if any(f"{each.name} at the" in found.cause for each in plant.servos(THROTTLE)):
        remedy = (
            "The throttle does not allow it. Ask for another speed, or a gentler climb or descent."
        )
        return found._replace(remedy=remedy)
    if not (plant.servos(THROTTLE) or request.glides) and "limit" not in found.cause:
        return found._replace(remedy="It has no engine. Give a speed and no climb, for a glide.")
    return found
