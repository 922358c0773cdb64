"""Finds the attitude and the inputs of steady flight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.state import State
from polhode.analysis.equilibrium import Equilibrium
from polhode.analysis.plant import Plant, Point
from polhode.engine.linear import COMMAND
from polhode.engine.steady import MOTION
from polhode.errors import InputError
from polhode.jit import rebuild
from polhode.jit.elementwise import Array
from polhode.physics.actuators import IdealActuators
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike


@dataclass(frozen=True)
class Trim:
    """Steady flight. With `runs`, each number is an array with an entry for each.

    Attributes:
        state: Position, velocity, attitude and angular velocity.
        inputs: By name, such as `rotor_1` in rad/s, or `thrust` for ideal actuators.
        residual: The greatest acceleration that is left, in m/s² or rad/s².
        effector_states: By name, such as `rotor_speed_1`.
        command: The thrust and the three torques that the inputs come to.
        outputs: `roll`, `pitch`, `yaw`, `tilt`, the air data, and every column of a log.
        turn_rate: About the vertical, in rad/s.
        acceleration: Of the steady flight itself, in world axes, as in a turn.
        time: As it was asked for, and so is `seed`.
    """

    state: State
    inputs: dict[str, Any]
    residual: Any
    effector_states: dict[str, Any]
    command: Array
    outputs: dict[str, Any] = field(repr=False)
    turn_rate: Any
    acceleration: Array = field(repr=False)
    time: float = field(repr=False)
    seed: int = field(repr=False)

    @property
    def runs(self) -> int | None:
        return len(self.residual) if np.ndim(self.residual) else None

    @property
    def initial(self) -> dict[str, Any]:
        """An `[initial]` table that starts a flight here, for `overrides={"initial": ...}`."""
        if self.runs:
            raise InputError("initial is for one vehicle. Leave out runs, or set Simulation.state.")
        state, lagging = self.state, self.effector_states.items()
        speeds = [x for name, x in lagging if name.startswith("rotor_speed_")]
        return {
            "position": [*state.position],
            "velocity": [*state.velocity],
            "attitude": {"wxyz": [*state.attitude]},
            "angular_velocity": [*state.angular_velocity],
        } | ({"rotor_speeds": speeds} if speeds else {})


def trim(
    scenario: ScenarioLike,
    velocity: ArrayLike | None = None,
    turn_rate: ArrayLike = 0.0,
    *,
    hold: Mapping[str, ArrayLike] | None = None,
    free: Sequence[str] = (),
    time: float = 0.0,
    runs: int | None = None,
    seed: int = 0,
    overrides: Overrides | None = None,
) -> Trim:
    """Find steady flight in the scenario's steady wind, within the limits of the inputs.

    Roll, pitch and the inputs are solved for, with those of the effectors' states that settle by
    themselves. Position, yaw and the other states are the start's. The controller plays no part.

    Args:
        scenario: As for `simulate`, and so are `seed` and `overrides`.
        velocity: East, north and up, over the ground. By default zero, which is a hover.
        turn_rate: About the vertical, in rad/s and anticlockwise from above. In wind the circle is
            flown in the air, and drifts with it.
        hold: Values by name, of what would be solved for or of any output, such as `sideslip`.
        free: More to solve for, of `px` to `vz`, `yaw`, `turn_rate` and the effectors' states.
        time: Into the flight, for what changes with it, such as a rotor that has failed.
        runs: Trim each of so many dispersed runs. By default it is the nominal vehicle.

    If there is no such flight, an `InputError` says what acceleration is left, and at which limit.

    >>> point = ph.trim("hover")
    >>> round(point.inputs["thrust"], 6)  # 1.3 kg
    12.753
    """
    plant = Plant.of(scenario, runs, seed, overrides, time)
    moving = plant.by_run([0.0] * 3 if velocity is None else velocity, "velocity", 3)
    return trim_of(plant, moving, plant.by_run(turn_rate, "turn_rate"), hold, free)


def trim_of(
    plant: Plant,
    velocity: Array,
    turn_rate: Any = 0.0,
    hold: Any = None,
    free: Any = (),
) -> Trim:
    own = (*MOTION, *plant.states[12:], *plant.own_inputs)
    held = plant.values({} if hold is None else hold, (*own, *plant.outputs), "hold")
    freed = plant.named(free, own, "free")
    for name in held.keys() & set(freed):
        raise InputError(f"'{name}' is both held and free. Keep one.")
    _require_within_limits(plant, held)
    problem = Equilibrium(plant, _guess(plant), {k: x for k, x in held.items() if k not in own})
    problem.numbers[:, 3:6], problem["turn_rate"][:] = velocity, turn_rate
    if plant.model.pilot.mixer or isinstance(plant.model.effectors[0], IdealActuators):
        problem["roll"][:] = problem["pitch"][:] = 0.0
    for name in held.keys() & set(own):
        problem[name][:] = held[name]
    settling = [name for name in problem.settling() if name not in held]
    problem.solve([*map(problem.names.index, settling)], states_only=True)
    solved = {"roll", "pitch", *plant.own_inputs, *settling, *freed} - held.keys()
    places = [*map(problem.names.index, solved)]
    first = problem.numbers.copy()
    moves = np.isin(problem.names, [*solved & {"vx", "vy", "vz"}])
    failed, left, is_limited = problem.fault(problem.solve(places), places)
    # Drag and the airspeed have no slope at rest, so a free velocity is tried from both sides.
    for speed in (1.0, -1.0) if failed.any() and moves.any() else ():
        nudge = speed * np.reshape(held.get("airspeed", 1.0), (-1, 1)) * moves
        problem.numbers[failed] = (first + nudge)[failed]
        failed, left, is_limited = problem.fault(problem.solve(places), places)
    if failed.any() and is_limited:  # What is left must not count on a rotor beyond its limit.
        problem.solve([*map(problem.names.index, settling)], states_only=True)
        left = problem.fault(problem.solve([]), places, failed)[1]
    if is_limited:
        remedy = "Ask for a gentler flight, or give the vehicle more authority."
    elif plant.own_inputs or freed:
        remedy = 'Hold less, or let more be solved for, as by free=["yaw"] or free=["vz"].'
    else:
        remedy = 'It has no inputs. Add some, set world.gravity = 0, or let it fall: free=["vz"].'
    message = f"there is no such steady flight{{run}}. At best {left}.\n{remedy}"
    plant.refuse("trim", failed, message)
    return _result(problem)


def _require_within_limits(plant: Plant, held: Mapping[str, Array]) -> None:
    for name, low, high in zip(plant.inputs, *(each.T for each in plant.limits), strict=True):
        if (given := held.get(name)) is not None:
            message = "{:.6g} is outside its limits, {:.6g} to {:.6g}.\nHold it within them."
            flags = (given < low) | (given > high)
            plant.checks.refuse(f"hold['{name}']", flags, message, given, low, high)


def _guess(plant: Plant) -> Point:
    """An input that is left at its least starts halfway, where it is sure to have an effect."""
    start, (low, high) = plant.at_the_start(), plant.limits
    is_idle = (start.inputs == low) & np.isfinite(high)
    start.inputs[is_idle] = 0.5 * (low[is_idle] + high[is_idle])
    return start


def _result(problem: Equilibrium) -> Trim:
    plant, (point, acceleration, outputs) = problem.plant, problem.described()

    def by_name(names: Sequence[str], table: Array) -> dict[str, Any]:
        return dict(zip(names, map(plant.shaped, table.T), strict=True))

    inputs = by_name(plant.inputs, point.inputs)
    return Trim(
        rebuild(plant.start.motion.state, map(plant.shaped, point.state.T)),
        {name: inputs[name] for name in plant.own_inputs},
        plant.shaped(problem.residual()),
        by_name(plant.states[12:], point.states),
        plant.shaped(point.inputs[:, : len(COMMAND)]),
        {name: plant.shaped(each) for name, each in outputs.items()},
        plant.shaped(problem["turn_rate"].copy()),
        plant.shaped(acceleration),
        plant.start.steps * plant.model.step,
        plant.options.seed,
    )
