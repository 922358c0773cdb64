"""Solves for the attitude and the inputs of steady flight, and says why not if there is none."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from polhode.engine.steady import MOTION
from polhode.jit.elementwise import Array
from polhode.physics.actuators import IdealActuators
from polhode.physics.aircraft.servo import SETTING
from polhode.simulation.trimming.equilibrium import Equilibrium
from polhode.simulation.trimming.plant import Plant, Point
from polhode.simulation.trimming.request import Request


class Solution(NamedTuple):
    problem: Equilibrium
    failed: Any  # A flag for each run.
    cause: str  # In the first of those.
    remedy: str

    @property
    def refusal(self) -> str:
        return f"there is no such steady flight{{run}}. {self.cause}\n{self.remedy}"


def _guess(plant: Plant) -> Point:
    """An input that is left at its least starts halfway, where it is sure to have an effect."""
    start, (low, high) = plant.at_the_start(), plant.limits
    is_idle = (start.inputs == low) & np.isfinite(high)
    is_idle &= ~np.isin(plant.inputs, [each.name for each in plant.servos(SETTING)])
    start.inputs[is_idle] = 0.5 * (low[is_idle] + high[is_idle])
    return start


def attempt(
    plant: Plant,
    request: Request,
    unknowns: Collection[str],
    first: Mapping[str, Any],
    targets: Mapping[str, Array],
    among: Any = True,
) -> Solution:
    """From these `first` values. What is held is set so, unless it is one of the `targets`."""
    problem = Equilibrium(plant, _guess(plant), targets, request.longitudinal)
    problem.numbers[:, 3:6], problem["turn_rate"][:] = request.velocity, request.turn_rate
    held = {name: each for name, each in request.hold.items() if name not in targets}
    for name, each in (*first.items(), *held.items()):
        problem[name][:] = each
    settling = [*map(problem.names.index, (x for x in problem.settling() if x not in held))]
    problem.solve(settling, states_only=True)
    solved = {*unknowns, *request.free} - held.keys()
    places, start = [*map(problem.names.index, solved), *settling], problem.numbers.copy()
    moves = np.isin(problem.names, [*solved & {"vx", "vy", "vz"}])
    failed, left, is_limited = problem.fault(problem.solve(places), places, among)
    # Drag and the airspeed have no slope at rest, so a free velocity is tried from both sides.
    for speed in (1.0, -1.0) if moves.any() else ():
        if failed.any():
            nudge = speed * np.reshape(request.hold.get("airspeed", 1.0), (-1, 1)) * moves
            found, problem.numbers = problem.numbers, start + nudge
            weighted = problem.solve(places)
            problem.numbers[~failed] = found[~failed]
            failed, left, is_limited = problem.fault(weighted, places, failed)
    if failed.any():  # What is left must not count on a rotor beyond its limit.
        found = problem.numbers.copy()
        problem.solve(settling, states_only=True)
        problem.numbers[~failed] = found[~failed]
        left = problem.fault(problem.solve([]), places, failed)[1]
    if is_limited:
        remedy = "Ask for a gentler flight, or give the vehicle more authority."
    elif plant.own_inputs or request.free:
        remedy = 'Hold less, or let more be solved for, as by free=["yaw"] or free=["vz"].'
    else:
        remedy = 'It has no inputs. Add some, set world.gravity = 0, or let it fall: free=["vz"].'
    return Solution(problem, failed, f"At best {left}.", remedy)


def outputs_held(plant: Plant, request: Request) -> dict[str, Array]:
    own = (*MOTION, *plant.states[12:], *plant.own_inputs)
    return {name: each for name, each in request.hold.items() if name not in own}


def at_its_yaw(plant: Plant, request: Request) -> Solution:
    """For any vehicle but an aircraft."""
    is_lifted = plant.model.pilot.mixer or isinstance(plant.model.effectors[0], IdealActuators)
    first = {"roll": 0.0, "pitch": 0.0} if is_lifted else {}
    unknowns = ("roll", "pitch", *plant.own_inputs)
    return attempt(plant, request, unknowns, first, outputs_held(plant, request))
