"""Finds the attitude and the inputs of steady flight."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.state import State
from polhode.analysis.plants import plant_of
from polhode.analysis.wording import numbers
from polhode.engine.linear import COMMAND
from polhode.errors import InputError, warn
from polhode.jit import rebuild
from polhode.jit.elementwise import Array
from polhode.logs.spread import Spread
from polhode.result import Result
from polhode.scenario.checks import Checks
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike
from polhode.simulation.ranges import doubt_ranges
from polhode.simulation.trimming.aircraft import solved
from polhode.simulation.trimming.equilibrium import Equilibrium
from polhode.simulation.trimming.plant import Plant
from polhode.simulation.trimming.request import Path, Request, request_for

_ANGLES = {"roll", "pitch", "yaw", "heading", "angle_of_attack", "sideslip"}
_SHOWN = ("roll", "pitch", "yaw", "airspeed", "angle_of_attack", "sideslip")
_OF_AN_AIRCRAFT = (*_SHOWN[:2], "heading", *_SHOWN[3:], "mach", "climb_rate", "load_factor")
# A slight bank turns the nose off the path. Past this a heading is shown below zero, not near 2π.
_NEARLY_NORTH = math.tau - 0.01


@dataclass(frozen=True, repr=False)
class Trim(Result):
    """Steady flight. With `runs`, each number is an array with an entry for each.

    Attributes:
        state: Position, velocity, attitude and angular velocity.
        inputs: By name, such as `rotor_1` in rad/s, or `thrust` for ideal actuators.
        residual: The greatest acceleration that is left, in m/s² or rad/s².
        effector_states: By name, such as `rotor_speed_1`.
        command: The thrust and the three torques that the inputs come to.
        outputs: `roll`, `pitch`, `yaw`, `tilt`, the air data, and every column of a log. An
            aircraft's roll and pitch are as a pilot has them.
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

    def _summary(self) -> dict[str, Any]:
        shown: tuple[str, ...] = _SHOWN if np.any(self.outputs["airspeed"]) else _SHOWN[:3]
        shown = _OF_AN_AIRCRAFT if {"load_factor", "heading"} <= self.outputs.keys() else shown
        found = {"velocity": [*self.state.velocity], "turn_rate": self.turn_rate}
        found |= {name: self.outputs[name] for name in shown}
        found |= {"angular_velocity": [*self.state.angular_velocity]}
        found |= self.inputs | self.effector_states
        return {name: (np.round(each, 12) + 0.0).tolist() for name, each in found.items()}

    def _headline(self) -> str:
        speed = np.mean(np.linalg.norm(np.broadcast_arrays(*self.state.velocity), axis=0))
        return f"{speed:.4g} m/s" + f", {self.runs or 0:,} runs" * bool(self.runs)

    def _facts(self) -> dict[str, str]:
        found = self._summary()
        if "heading" in found:
            heading = np.array(found["heading"])
            found["heading"] = (heading - math.tau * (heading > _NEARLY_NORTH)).tolist()
        if not self.runs:
            in_degrees = {k: f" ({math.degrees(found[k]):.4g}°)" for k in found.keys() & _ANGLES}
            return {name: numbers(x) + in_degrees.get(name, "") for name, x in found.items()}
        return {name: str(Spread.of(x)) for name, x in found.items() if np.ndim(x) < 2}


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
    An aircraft points into the air with no sideslip, below its stall, and on its wing if it can.
    A battery does not limit the rotors here, but there is a warning if it would at the start.

    Args:
        scenario: As for `simulate`, and so are `seed` and `overrides`.
        velocity: East, north and up, over the ground. By default the flight is that of
            `[initial.trim]`, if there is one. Else an aircraft keeps its start's, and others hover.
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
    plant = plant_of(scenario, runs, seed, overrides, time, controlled=False)
    turning = plant.by_run(turn_rate, "turn_rate")
    request = Request(plant.by_run([0.0] * 3, "velocity", 3))
    if plant.trim or plant.airframe:
        request = request_of_start(plant, velocity is None, not turning.any())
    if velocity is not None:
        request = replace(request, velocity=plant.by_run(velocity, "velocity", 3))
    request = replace(request, turn_rate=turning) if turning.any() else request
    return trim_of(plant, request.including(plant, {} if hold is None else hold, free))


def request_of_start(plant: Plant, with_speed: bool = True, with_turn: bool = True) -> Request:
    """The scenario's `[initial.trim]`, or else straight flight at the start's velocity."""
    path = Path.of(plant.trim) if plant.trim else Path()
    if not with_speed:
        path = Path(hold=path.hold, free=path.free, plane=path.plane)
    if not with_turn:
        path = replace(path, heading_rate=None, bank=None, plane="")
    return request_for(plant, path)


def trim_of(plant: Plant, request: Request) -> Trim:
    solution = solved(plant, request)
    plant.refuse("trim", solution.failed, solution.refusal)
    return _result(solution.problem)


def _top_speed(model: Any, start: Any) -> Any:
    return model.supply.update(model, start).top_speed


def _result(problem: Equilibrium) -> Trim:
    plant, (point, acceleration, outputs, excesses) = problem.plant, problem.described()
    checks = Checks(plant.checks.name, plant.checks.runs)
    doubt_ranges(plant.model.ranges, list(excesses.T), checks)
    if plant.model.supply:
        needed = point.inputs[:, plant.rotors].max(axis=1)
        top = plant.mapped(_top_speed, 1, compiled=None)[:, 0]
        message = (
            "the trim takes {:.4g} rad/s of a rotor{run}, and the battery can turn it at only "
            "{:.4g}. A trim ignores that limit, so a simulation cannot hold this flight."
        )
        checks.doubt("battery", plant.options.shaped(needed > top), message, needed, top)
    for doubt in checks.doubts:
        warn(doubt)

    def by_name(names: Sequence[str], table: Array) -> dict[str, Any]:
        return dict(zip(names, map(plant.shaped, table.T), strict=True))

    inputs = by_name(plant.inputs, point.inputs)
    return Trim(
        rebuild(plant.start.motion.state, map(plant.shaped, point.state.T)),
        {name: inputs[name] for name in plant.own_inputs},
        plant.shaped(np.abs(problem.accelerations()).max(axis=1)),
        by_name(plant.states[12:], point.states),
        plant.shaped(point.inputs[:, : len(COMMAND)]),
        {name: plant.shaped(each) for name, each in outputs.items()},
        plant.shaped(problem["turn_rate"].copy()),
        plant.shaped(acceleration),
        plant.start.steps * plant.model.step,
        plant.options.seed,
    )
