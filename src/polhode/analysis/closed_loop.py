"""A vehicle under its controller, as a linear system from one update to the next."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from polhode.algebra.vector import Vec3
from polhode.analysis.linear_model import held_for
from polhode.control.autopilot.guidance import SetPoint
from polhode.control.autopilot.law import Autopilot
from polhode.control.recovery import FaultTolerant
from polhode.engine.linear import COMMAND
from polhode.errors import InputError
from polhode.jit.elementwise import Array
from polhode.scenario.by_run import by_run
from polhode.simulation.trimming.equilibrium import Equilibrium
from polhode.simulation.trimming.plant import Plant, Point

_SOLVED = 1 << 22  # Numbers of matrices, at a time.
WITHOUT_ESTIMATOR = (
    "margins are those of the controller on the true state. They leave out the estimator, and any "
    "lag that it adds. To see its effect, fly the scenario with a longer control.delay."
)


def require_controller(plant: Plant) -> None:
    if plant.model.pilot.controller is None:
        message = 'there is no loop to break.\nSet type = "pid" or "geometric", or give a function.'
        raise InputError(plant.checks.worded("control", True, message))


def _without_detector(plant: Plant) -> Plant:
    """It does nothing until a rotor fails."""
    pilot, start = plant.model.pilot, plant.start
    if not isinstance(pilot.controller, FaultTolerant):
        return plant
    model = replace(plant.model, pilot=replace(pilot, controller=pilot.controller.tracker))
    return replace(plant, model=model, start=replace(start, memory=start.memory[0]))


def _holding(plant: Plant, point: Point) -> Plant:
    """An autopilot has set-points of its own, and is given this flight's in their place."""
    if not isinstance(autopilot := plant.model.pilot.controller, Autopilot):
        return plant
    seen = Equilibrium(plant, point).described().outputs
    course = np.where(seen["ground_speed"] > 1.0, seen["course"], seen["heading"])
    numbers: list[Any] = [*point.state[:, :2].T.copy(), seen["altitude"], seen["airspeed"], course]
    place, wanted = Vec3(*numbers[:3]), SetPoint(*numbers[2:])
    held, memory = by_run(
        Autopilot.holding, plant.checks, autopilot, place, wanted, plant.start.memory
    )
    model = replace(plant.model, pilot=replace(plant.model.pilot, controller=held))
    return replace(plant, model=model, start=replace(plant.start, memory=memory))


def _linearized(plant: Plant, point: Point) -> Array:
    """Where the controller really holds the vehicle, which may be off its mission."""
    problem = Equilibrium(plant, point)
    free = {*map(problem.names.index, ("roll", "pitch", "yaw", *problem.settling(), *plant.inputs))}
    read = problem.close_loop()
    free |= {axis if axis in read else axis + 3 for axis in range(3)}
    free |= {at for at in read if at >= len(problem.names)}
    failed, left, _ = problem.fault(problem.solve(free), free)
    message = (
        f"the controller has no steady state near the trim{{run}}. At best "
        f"{left}.\nMargins need one. Check that it can carry the weight, and hold the attitude."
    )
    plant.refuse("control", failed, message)
    slopes = plant.linearized(problem.described()[0], (), problem.wanted, problem.memory)[1]
    names = (*plant.states, *plant.inputs, *["the controller's state"] * problem.memory.shape[1])
    plant.require_finite(slopes, names, names)
    return slopes


def _reached(links: Any, sources: Any) -> Any:
    for _ in links:
        sources = sources | links[:, sources].any(axis=1)
    return sources


class ClosedLoop:
    """s⁺ and y are S s + z⁻ᵃ (W₀ + W₁ z⁻¹ + W₂ z⁻²) u, with a leading axis of runs in each matrix.

    s holds the states of the vehicle and the controller that are in the loop. y is what the
    controller asks of each input, and u what is sent: y at the inputs that feed the effectors,
    and besides that a disturbance at any input. The delay is a whole updates and a part of one.
    """

    def __init__(self, plant: Plant, point: Point) -> None:
        plant, pilot = _holding(_without_detector(plant), point), plant.model.pilot
        for name in plant.model.reading_names:
            message = (
                f"it takes '{name}', and sensors have no linear model here, so it has no margins.\n"
                "For those of its law, have it take `state`. For the vehicle's linear model alone, "
                "leave out [control]."
            )
            plant.checks.refuse("control.function", True, message)
        slopes, count, step = _linearized(plant, point), len(plant.states), plant.model.step
        self.period = float(pilot.every.steps * step)
        rest = (pilot.delay and pilot.delay.rest) or 0.0
        is_input = np.zeros(slopes.shape[1], bool)
        is_input[count : count + len(plant.inputs)] = True
        links: Any = slopes.any(axis=0)
        in_loop = _reached(links, is_input) & _reached(links.T, is_input)
        states = np.flatnonzero(in_loop & ~is_input)
        inputs = np.flatnonzero(is_input & links.any(axis=0) & links.any(axis=1))
        self.inputs = tuple(plant.inputs[at - count] for at in inputs)
        message = "its commands do not answer the motion, so there is no loop.\nAdd feedback."
        plant.checks.refuse("control", not (len(states) and len(inputs)), message)
        self._feeds = np.flatnonzero([not (pilot.mixer and k in COMMAND) for k in self.inputs])
        rows = slopes[:, [*states, *inputs]]
        self._s, b, own = rows[..., states], rows[..., inputs], np.count_nonzero(states < count)
        a = self._s[:, :own, :own].copy()
        early, late = (held_for(a, b[:, :own], t) for t in (rest * step, self.period - rest * step))
        self._s[:, :own, :own] = late[0] @ early[0]
        # A controller sees the inputs of the step before its update.
        older = max(rest - (pilot.every.steps - 1), 0.0)
        w = np.array([0.0 * b, (1.0 - older) * b, older * b])
        w[:, :, :own] = late[1], late[0] @ early[1], 0.0 * late[1]
        whole = len(plant.start.pending) - bool(rest)
        self._w = {lag: each for lag, each in enumerate(w, whole) if each.any()}

    @property
    def runs(self) -> int:
        return len(self._s)

    def responses(self, runs: Any, frequencies: Array) -> Any:
        """T = y / d at each input, for pairs of a run and a frequency in rad/s.

        The loop stays closed, so integrators cost no digits. Broken there, it is L = −T / (1 + T).
        """
        count, feeds = self._s.shape[2], self._feeds
        found = np.empty((len(frequencies), len(self.inputs)), complex)
        unknowns, each = np.r_[:count, count + feeds], _SOLVED // self._s.shape[1] ** 2 + 1
        for first in range(0, len(found), each):
            some = slice(first, first + each)
            z = np.exp(1j * self.period * frequencies[some])[:, None]
            w: Any = sum(x[runs[some]] * z[..., None] ** -lag for lag, x in self._w.items())
            whole = np.concatenate([self._s[runs[some]], w[..., feeds]], axis=2)
            system = -whole[:, unknowns]
            np.einsum("pii->pi", system)[:] += np.where(unknowns < count, z, 1.0)
            solved = np.linalg.solve(system, w[:, unknowns])
            found[some] = np.einsum("pjk,pkj->pj", whole[:, count:], solved)
            found[some] += np.einsum("pjj->pj", w[:, count:])
        return found

    def state_space(self, run: int, broken: int | None = None) -> tuple[Array, Array, Array]:
        """A, and B and C from d to y at one input, with what was sent lately as further states."""
        (_, count), feeds = self._s[run].shape, self._feeds
        sent = [*feeds] if broken is None else [*feeds, broken]
        w = [(lag, each[run][:, sent]) for lag, each in self._w.items()]
        width, depth = len(sent), max(lag for lag, _ in w)
        rows, now = np.zeros((len(self._s[run]), count + depth * width)), np.zeros((count, width))
        rows[:, :count] = self._s[run]
        for lag, each in w:
            if lag:
                rows[:, count + (lag - 1) * width :][:, :width] = each
            else:
                now = each[:count]
        b = np.vstack([now, np.eye(depth * width, width)])
        a = np.vstack([rows[:count], np.eye(depth * width, rows.shape[1], count - width)])
        a[count : count + width] = 0.0
        a += b[:, : len(feeds)] @ rows[count + feeds]
        return a, b[:, len(feeds) :], rows[count:][sent[len(feeds) :]]

    @functools.cached_property
    def poles(self) -> Any:
        """In the z plane, as a row for each run."""
        found = np.array([np.linalg.eigvals(self.state_space(run)[0]) for run in range(self.runs)])
        return np.take_along_axis(found + 0j, np.argsort(-np.abs(found), kind="stable"), axis=1)
