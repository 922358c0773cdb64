"""Some runs of a scenario as systems with named states and inputs, to be looked at anywhere."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from polhode.control.mission import Wanted
from polhode.engine import linear
from polhode.engine.model import Flight, Model
from polhode.engine.user_model import UserModel
from polhode.errors import InputError, suggestion
from polhode.groups.arrays import as_floats
from polhode.jit import Table, leaves, rebuild
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map, by_column
from polhode.jit.stepping import columns, first_body
from polhode.jit.tangents import STEEP
from polhode.physics.actuators import IdealActuators
from polhode.physics.aircraft.airframe import Airframe
from polhode.physics.aircraft.servo import Servo
from polhode.scenario.checks import Checks
from polhode.simulation.options import Options
from polhode.simulation.outputs import leniently

T = TypeVar("T")


def some_runs(item: T, runs: Any) -> T:
    """Of a value, by a list or a slice."""

    def chosen(leaf: Any) -> Any:
        if isinstance(leaf, Table):
            return leaf.moved(leaf.rows[runs]) if len(leaf.rows) > 1 else leaf
        return leaf[runs] if np.size(leaf) > 1 else leaf

    return rebuild(item, map(chosen, leaves(item)))


class Point(NamedTuple):
    """Each has a row for each run."""

    state: Array  # The 13 numbers.
    states: Array  # Of the effectors.
    inputs: Array  # For all of `Plant.inputs`.


@dataclass(frozen=True)
class Plant:
    model: Model
    start: Flight
    hover_speeds: tuple[Any, ...]
    checks: Checks
    options: Options
    lacks_estimator: bool = False  # Whether the scenario has one, which a plant leaves out.
    trim: Any = None  # The scenario's `[initial.trim]`, as drawn.

    def of_runs(self, runs: Sequence[int]) -> "Plant":
        model, start, speeds = some_runs((self.model, self.start, self.hover_speeds), list(runs))
        return Plant(model, start, speeds, Checks(self.checks.name, range(len(runs))), self.options)

    @staticmethod
    def joined(plants: Sequence["Plant"]) -> "Plant":
        """The runs of each in turn. They must be of one structure."""
        counts = [each.bodies for each in plants]

        def stacked(*own: Any) -> Any:
            if not any(isinstance(x, np.ndarray | Table) for x in own) and len(set(own)) == 1:
                return own[0]
            rows = [x.rows if isinstance(x, Table) else np.atleast_1d(x) for x in own]
            found = np.concatenate(
                [np.repeat(x, n // len(x), 0) for x, n in zip(rows, counts, strict=True)]
            )
            return own[0].moved(found) if isinstance(own[0], Table) else found

        wholes = [(each.model, each.start, each.hover_speeds) for each in plants]
        model, start, speeds = rebuild(wholes[0], map(stacked, *map(leaves, wholes)))
        checks = Checks(plants[0].checks.name, range(sum(counts)))
        return Plant(model, start, speeds, checks, plants[0].options)

    @property
    def bodies(self) -> int:
        return len(self.checks.runs)

    @functools.cached_property
    def states(self) -> tuple[str, ...]:
        return linear.state_names(self.model)

    @functools.cached_property
    def inputs(self) -> tuple[str, ...]:
        return linear.input_names(self.model)

    @functools.cached_property
    def own_inputs(self) -> tuple[str, ...]:
        """Those that are independent: a command's parts only if an effector takes them as such."""
        commanded = self.model.pilot.mixer is None and any(
            isinstance(each, IdealActuators)
            or (isinstance(each, UserModel) and "command" in each.function.code.arguments)
            for each in self.model.effectors
        )
        return self.inputs if commanded else self.inputs[len(linear.COMMAND) :]

    @property
    def airframe(self) -> Airframe | None:
        """If it is an aircraft."""
        return next((each for each in self.model.effectors if isinstance(each, Airframe)), None)

    def servos(self, role: str) -> list[Servo]:
        return [x for x in self.model.effectors if isinstance(x, Servo) and x.role == role]

    @property
    def rotors(self) -> slice:
        """Among the inputs, those that a mixer sets."""
        return slice(len(linear.COMMAND), len(linear.COMMAND) + len(self.hover_speeds))

    @property
    def lags(self) -> bool:
        """Whether those have states, which are then the first of the effectors'."""
        mixer = self.model.pilot.mixer
        return mixer is not None and mixer.rotors.time_constant is not None

    @functools.cached_property
    def outputs(self) -> tuple[str, ...]:
        model, start = first_body((self.model, replace(self.start, carried=None)))
        return tuple(leniently(linear.observed, model, start))

    def table(self, numbers: Any) -> Array:
        """A value's numbers as a row for each run."""
        return columns(numbers, self.bodies)

    @property
    def limits(self) -> tuple[Array, Array]:
        ends = [(-math.inf, math.inf)] * len(linear.COMMAND)
        ends += [each for effector in self.model.effectors for each in effector.limits().values()]
        low, high = zip(*ends, strict=True)
        return self.table(low), self.table(high)

    def at_the_start(self) -> Point:
        """With the inputs that `[control]` holds, or else those of a hover."""
        model, pilot, order = self.model, self.model.pilot, self.model.pilot.order
        if order is None or not any(np.any(x) for x in leaves(order)):
            lifts = "thrust" in self.own_inputs or pilot.mixer
            weight = model.body.mass * model.world.gravity if lifts else 0.0
            inputs = self.table((weight, 0.0, 0.0, 0.0, *self.hover_speeds, *pilot.inputs))
        else:
            inputs = self.mapped(_issued, len(self.inputs), compiled=None)
        own = linear.named_states(model, self.start.motion)
        return Point(
            self.table(self.start.motion.state), self.table(own), inputs.clip(*self.limits)
        )

    def mapped(
        self, kernel: Callable[..., Any], width: int, *more: Any, compiled: bool | None = True
    ) -> Array:
        """`kernel(model, start, *more)` in each run."""
        rows = Map(kernel, width, compiled)(self.model, self.start, *more)
        return np.array(np.broadcast_to(rows, (self.bodies, width)))

    def linearized(
        self,
        point: Point,
        outputs: tuple[str, ...] = (),
        wanted: Wanted | None = None,
        memory: Array | None = None,
    ) -> tuple[Array, Array]:
        """The values and the Jacobians of `linear.linearized`."""
        kept = () if memory is None else tuple(memory.T)
        count = len(self.states) + len(self.inputs) + len(kept)
        rows = len(outputs) + (count if wanted else len(self.states))
        numbers = (tuple(each.T) for each in point)
        arguments = self.model, self.start, *numbers, kept, outputs, wanted
        return by_column(_linearized, arguments, self.bodies, rows, count)

    def named(self, given: Any, known: Iterable[str], argument: str) -> list[str]:
        """Names as they are spelled among those that are known."""
        names = [given] if isinstance(given, str) else given
        if not isinstance(names, Iterable):
            raise InputError(f"{argument} must be a list of names, and not {given!r:.40}.")
        spellings, found = {name.lower(): name for name in known} | {k: k for k in known}, []
        for name in map(str, names):
            if not (spelled := spellings.get(name) or spellings.get(name.lower())):
                message = f"there is no '{name[:80]}'.\n{suggestion(name[:80], spellings.values())}"
                raise InputError(self.checks.worded(argument, True, message))
            if spelled in found:
                raise InputError(f"{argument}: '{spelled}' is named twice. Keep one.")
            found.append(spelled)
        return found

    def values(self, given: Any, known: Iterable[str], argument: str) -> dict[str, Array]:
        if not isinstance(given, Mapping):
            raise InputError(f"{argument} must be a dict of values by name, not {given!r:.40}.")
        pairs = zip(self.named(given, known, argument), given.values(), strict=True)
        return {name: self.by_run(each, f"{argument}['{name}']") for name, each in pairs}

    def by_run(self, given: Any, name: str, *shape: int) -> Array:
        """From one for all runs, or one for each."""
        numbers = as_floats(given, name).astype(float)
        if numbers.shape not in (shape, (self.bodies, *shape)):
            one = f"{shape[0]} numbers" if shape else "one number"
            each = f", or that for each of the {self.bodies:,} runs" if self.options.runs else ""
            raise InputError(f"{name} has the shape {numbers.shape}. Give {one}{each}.")
        if not np.isfinite(numbers).all():
            raise InputError(f"{name} is not finite. Replace the NaN or infinity.")
        return np.broadcast_to(numbers, (self.bodies, *shape))

    def refuse(self, key: str, flags: Any, message: str, *numbers: Any) -> None:
        """As `Checks` does, but the nominal vehicle is no run."""
        self.checks.refuse(key, self.options.shaped(flags), message, *numbers)

    def require_finite(self, slopes: Array, rows: Sequence[str], columns: Sequence[str]) -> None:
        is_bad = ~(np.abs(slopes) < STEEP)
        if (is_in := is_bad.any(axis=(1, 2))).any():
            row, column = np.argwhere(is_bad[is_in.argmax()])[0].tolist()
            message = (
                f"the derivative of {rows[row]} in {columns[column]} is not finite{{run}}, "
                "as at the root of zero.\nMove the point a little, or smooth the model there."
            )
            self.refuse("at", is_in, message)

    def shaped(self, by_run: Array) -> Any:
        """Without the axis of runs unless they were asked for, and then a float if it can be."""
        found = self.options.shaped(by_run)
        return found if found.ndim else found.item()


def _issued(model: Model, start: Flight) -> Any:
    return model.pilot.issued(start)


def _linearized(
    model: Model, start: Flight, state: Any, states: Any, inputs: Any, kept: Any, *more: Any
) -> Any:
    flight = linear.placed(model, start, rebuild(start.motion.state, state), states)
    flight = replace(flight, memory=rebuild(flight.memory, kept)) if kept else flight
    return linear.linearized(model, flight, inputs, *more)
