"""A simulation that its caller steps, with commands from outside."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode import memory
from polhode.algebra.state import State
from polhode.control.recovery import FaultTolerant
from polhode.engine import dynamics, readout, sensors, vision
from polhode.engine.model import Flight, Model
from polhode.errors import InputError, warn
from polhode.groups.arrays import first_index, not_finite
from polhode.groups.so3 import SO3
from polhode.jit import leaves, rebuild
from polhode.jit.devices import on_host, running_on
from polhode.jit.elementwise import Array
from polhode.jit.precision import MOST_FLOAT32
from polhode.jit.stepping import Stepper
from polhode.jit.values import layout, span
from polhode.logs.scene import Scene
from polhode.logs.trajectory import Event
from polhode.physics.ground import CRASHED
from polhode.scenario.nominal import Nominal
from polhode.scenario.overrides import Overrides
from polhode.scenario.schedule import MAX_STEPS
from polhode.scenario.source import ScenarioLike, ScenarioSource, checked, load
from polhode.scenario.user import binder
from polhode.simulation import outputs, placement
from polhode.simulation.depth import rendered, scene_of
from polhode.simulation.endings import events_of, rounded_time, warn_diverged
from polhode.simulation.observer import Observer
from polhode.simulation.options import Options, whole_number
from polhode.simulation.orders import Orders, floats_on
from polhode.simulation.ranges import doubt_ranges
from polhode.simulation.setup import bytes_a_run
from polhode.simulation.slots import Slots
from polhode.simulation.spot_checks import SpotChecks
from polhode.simulation.step_jacobians import StepJacobians

_FEW = 32  # Numbers, which Python adds up sooner than NumPy starts.


class Simulation:
    """One run or an ensemble, advanced by `step` under your own controller.

    The arguments are those of `simulate`, and so are the results, bit for bit. The scenario's
    `duration` and `sample_rate` play no part: nothing is recorded, and you decide when to stop.
    Arrays have a leading axis of runs if `runs` is an integer, and are copies. With
    `device="cuda"` the runs stay on the GPU. Commands may then be arrays of PyTorch, JAX or CuPy
    that are there too, and the state, `extras`, `wanted` and `imu` are CuPy's arrays.

    >>> sim = ph.Simulation("hover", runs=2)
    >>> sim.step([[12.753, 0, 0, 0], [0, 0, 0, 0]], steps=100)
    >>> sim.time, sim.position[:, 2].round(3)
    (0.1, array([1.   , 0.951]))
    """

    def __init__(
        self,
        scenario: ScenarioLike,
        runs: int | None = None,
        seed: int = 0,
        *,
        overrides: Overrides | None = None,
        precision: str | None = None,
        workers: int | None = None,
        compiled: bool = True,
        device: str = "cpu",
    ) -> None:
        source = load(scenario, overrides, precision)
        self._prepare(source, Options.of(source.runs(runs), seed, workers, device), compiled)
        self._slots.setup.warn()

    def _prepare(self, source: ScenarioSource, options: Options, compiled: bool) -> None:
        self._source, self._options, self._compiled = source, options, compiled
        options.require_device()
        nominal, bodies = Nominal(source), options.bodies
        memory.require(
            bodies * bytes_a_run(nominal, bodies, compiled), f"{bodies:,} runs", "Ask for fewer."
        )
        self._slots = slots = Slots(nominal, options, compiled)
        self._states, self._flights = slots.states, slots.flights_of(slots.states)
        self._model = self._slots.setup.model
        self._places: Any = layout(self._slots.setup.start)
        state = self._places.motion.state
        self._state_columns = span(state)
        spans = {name: span(getattr(state, name)) for name in state.__dataclass_fields__}
        spans["state"] = self._state_columns
        self._views = {name: options.shaped(self._states[:, at]) for name, at in spans.items()}
        self._orders, self._taken = Orders(slots), self._flights.steps
        self._greatest = MOST_FLOAT32 if source.scenario.precision == "float32" else math.inf
        self._steppers: dict[Hashable, Stepper] = {}
        self._jacobians: dict[Hashable, StepJacobians] = {}
        self._observer = Observer(slots, self._orders, options.workers)
        self._steps_done, self._reset_at = 0, np.zeros(bodies, np.int64)
        self._diverged: dict[int, float] = {}
        self._beyond = set[int]()
        self._spot_checks = SpotChecks(self._slots)

    # The kernels hold addresses, so a copy is set up afresh and given the state.
    def __getstate__(self) -> dict[str, Any]:
        return {
            "name": self._source.name,
            "scenario": self._source.given,
            "folder": self._source.folder,
            "options": astuple(self._options),
            "compiled": self._compiled,
            "states": on_host(self._states),
            "steps": self._steps_done,
            "diverged": self.diverged,
            "run_numbers": self._slots.run_numbers,
            "reset_at": self._reset_at,
            "orders": (self._orders.kind, {k: on_host(x) for k, x in self._orders.arrays.items()}),
            "imposes": self._orders.imposes,
            "functions": binder.stored(self._source.traced),
            "library": self._source.library,
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        source = checked(saved["name"], saved["scenario"], saved.get("folder", Path()))
        if source.library != saved.get("library", ""):
            message = "it has changed since this simulation was saved.\nPut the old build back."
            raise InputError(source.about("control.library", message))
        source.traced.update(binder.restored(saved.get("functions")))
        self._prepare(source, Options(*saved["options"]), saved["compiled"])
        runs = saved.get("run_numbers", self._slots.run_numbers)
        if len(slots := np.flatnonzero(runs >= len(runs))):
            slots = slots[runs[slots].argsort()]
            self._slots.load(slots, runs[slots])
        states, self._steps_done = saved["states"], saved["steps"]
        self._states[:, np.flatnonzero(self._stored_columns(states.shape[1]))] = self._slots.placed(
            states
        )
        self._diverged, self._reset_at[:] = saved["diverged"], saved.get("reset_at", 0)
        self._orders.imposes = saved.get("imposes", False)
        self._orders.kind, orders = saved.get("orders", (None, {}))
        for kind, order in orders.items():
            self._orders.arrays[kind][:] = self._slots.placed(order)
        if states.shape != self._states.shape:  # It may lack its IMU's last sample.
            self._observer.renew(self._flights.reading, sensors.imu, np.True_)

    def _stored_columns(self, count: int) -> NDArray[np.bool_]:
        """The first release held no sample of the IMU, and looked for no fault of a rotor."""
        kept = np.ones(self._states.shape[1], bool)
        if count < len(kept):
            places = self._places
            is_tolerant = isinstance(self._model.pilot.controller, FaultTolerant)
            kept[leaves((places.reading, places.memory[1:] if is_tolerant else ()))] = False
        return kept

    def step(
        self,
        commands: ArrayLike | None = None,
        steps: int = 1,
        *,
        rotor_speeds: ArrayLike | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        """Take `steps` of the scenario's step with the commands held.

        `commands` is thrust in N and three body torques in N m: (runs, 4), or one row for all. In
        its place `rotor_speeds`, in rad/s, go past the mixer. With neither, the scenario's
        `[control]` flies. `inputs` sets effectors' inputs by name for these steps, each to a number
        or to one for each run, and leaves the others to `[control]`. A run that has ended stays as
        it is until it is reset.
        """
        if type(steps) is not int or not 0 <= steps <= MAX_STEPS:
            steps = whole_number("steps", steps, 0, MAX_STEPS)
        orders, checks, states, taken = self._orders, self._spot_checks, self._states, self._taken
        saved = None
        try:
            orders.give(self._rows, commands, rotor_speeds, inputs)
            # Ctrl-C would leave some runs ahead of others, so it leaves them all where they were.
            saved, expected = states.copy("K"), _total(taken) + steps * len(taken)
            checks.steered |= orders.kind is not None or orders.imposes
            if not (is_checked := checks.is_due(self._steps_done, steps)):
                stepper = self._steppers.get(orders.key) or self._new_stepper()
                stepper.advance(steps, self._options.workers)
                if _total(taken) == expected:  # No run has stopped, and so no alarm went off.
                    self._steps_done += steps
                    if self._flights.excesses:
                        self._note_excesses()
                    return
                if is_checked := checks.was_alarmed(saved, self._steps_done + steps):
                    states[:] = saved
            if is_checked:
                checks.step(orders.key, orders.model, steps, self._options.workers)
        except BaseException:
            if saved is not None:
                states[:] = saved
            with running_on(self._options.device):  # Which explains a lack of memory there.
                raise
        self._steps_done += steps
        self._note_divergence(saved[:, self._places.steps] + steps)
        if self._flights.excesses:
            self._note_excesses()
        if is_checked:
            self._slots.setup.warn()

    def _note_excesses(self) -> None:
        """Of the effectors' ranges. Once those of a table have been said, they are not again."""
        excesses, setup = self._states[:, span(self._places.excesses)], self._slots.setup
        if (
            len(beyond := np.flatnonzero(on_host(excesses.any(axis=0))))
            and {*beyond} - self._beyond
        ):
            before = len(setup.checks.doubts)
            doubt_ranges(setup.model.ranges, list(on_host(excesses).T), setup.checks)
            self._beyond |= {*beyond} if len(setup.checks.doubts) > before else set()
            setup.warn()

    def _note_divergence(self, expected: Array) -> None:
        """Of the runs that have not ended, and yet have taken fewer steps than these."""
        flights = self._flights
        short = flights.steps < expected
        short = short if flights.status is None else short & ~flights.has_ended
        if not len(stopped := np.flatnonzero(on_host(short))):
            return
        self._states[stopped, self._state_columns] = np.nan
        if runs := [run for run in stopped.tolist() if run not in self._diverged]:
            taken = on_host(flights.steps)
            new = {run: rounded_time((taken[run] + 1) * self.step_size) for run in runs}
            self._diverged |= new
            weighing = rebuild(flights.weighing, map(on_host, leaves(flights.weighing)))
            warn_diverged(self._source, new, replace(flights, weighing=weighing))

    def reset(self, runs: ArrayLike | None = None, *, redraw: bool = False) -> None:
        """Put some runs, or all, back at their start. The others are not disturbed.

        `runs` is a list of indices, or a flag for each run. A run that is reset has its own clock,
        `elapsed`, and flies with the same draws and noise as before. With `redraw` its place goes
        to the next run that has not flown yet, whose number is then in `run_numbers`.

        >>> sim = ph.Simulation("flip", runs=3)
        >>> sim.step(steps=500)
        >>> sim.reset([1], redraw=True)
        >>> sim.elapsed, sim.run_numbers
        (array([0.5, 0. , 0.5]), array([0, 3, 2]))
        """
        chosen, bodies = (
            np.atleast_1d(True if runs is None else on_host(runs)),
            self._options.bodies,
        )
        flags = np.full(bodies, runs is None)
        if runs is not None and chosen.size:
            try:
                flags[chosen] = True
            except IndexError:
                raise InputError(
                    f"reset: {np.array2string(chosen, threshold=8)} chooses no runs. Give indices "
                    f"from 0 to {bodies - 1}, or {bodies} flags."
                ) from None
        (self._slots.replace if redraw else self._slots.restart)(np.flatnonzero(flags))
        self._spot_checks.forget(flags)
        vars(self).pop("_scene", None)
        self._reset_at[flags] = self._steps_done
        self._diverged = {run: time for run, time in self._diverged.items() if not flags[run]}

    def derivative(
        self,
        commands: ArrayLike | None = None,
        *,
        state: ArrayLike | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
    ) -> Array:
        """The derivative in time of the 13 numbers of `state`, for a solver of your own.

        It is taken at the present state, or at the one given: (runs, 13), or one row for all.
        Nothing is stepped. The attitude is taken to be of unit length, so keep it near that.
        The ground is left out. Rotors that lag keep their present speeds, so `commands` do not
        reach them, and a warning says so.

        >>> ph.Simulation("hover").derivative([0, 0, 0, 0])[3:6]
        array([ 0.  ,  0.  , -9.81])
        """
        present = self._states[:, self._state_columns].copy()
        states = present if state is None else self._rows("state", state, 13)
        self._orders.give(self._rows, commands, None, inputs)
        for key in (each.lags for each in self._model.traits if each.lags and self._orders.kind):
            warn(
                "derivative: the rotors lag, so thrust and torque come from their present speeds "
                f"and not from these commands. Set {key} = 0 for a derivative that answers them."
            )
        self._states[:, self._state_columns] = states
        try:
            slopes = self._observer.seen(_slope, 13)
        finally:
            self._states[:, self._state_columns] = present
        if (
            bad := on_host(np.isfinite(states).all(axis=-1) & ~np.isfinite(slopes).all(axis=-1))
        ).any():
            raise InputError(f"The derivative overflows in run {bad.argmax()}. Check the units.")
        return self._options.shaped(slopes)

    def step_jacobian(
        self,
        commands: ArrayLike | None = None,
        steps: int = 1,
        *,
        rotor_speeds: ArrayLike | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
    ) -> tuple[Array, Array]:
        """A and B: the exact Jacobians of what `step` would do with these arguments. It does not.

        A is (runs, n, n), of the next state in the present one. The states are those of
        `linearize`: position, velocity, the attitude error on the right, angular velocity, and
        then the effectors'. B has a column for each of `commands` or `rotor_speeds`, and then for
        each of `inputs`. They are worked out in float64, and are NaN for a run that has diverged.

        >>> A, B = ph.Simulation("hover").step_jacobian([12.753, 0, 0, 0], steps=100)
        >>> A.shape, round(float(B[5, 0]), 6)  # t / m
        ((12, 12), 0.076923)
        """
        steps, orders = whole_number("steps", steps, 1, MAX_STEPS), self._orders
        if not self._compiled:
            raise InputError(
                "step_jacobian differentiates compiled code. Leave out compiled=False."
            )
        orders.give(self._rows, commands, rotor_speeds, inputs)
        if (model := orders.model()).pilot.order is None:
            raise InputError(
                "step_jacobian is of the vehicle without its controller. Give commands or "
                "rotor_speeds. For the closed loop, use ph.margins or ph.sensitivity."
            )
        if orders.key not in self._jacobians:
            self._jacobians[orders.key] = StepJacobians(self._slots, model)
        a, b = self._jacobians[orders.key](steps, self._options.workers)
        if (columns := orders.jacobian_columns(inputs)) != [*range(b.shape[-1])]:
            b = b[..., columns]
        if lost := [*self._diverged]:
            a[lost] = b[lost] = np.nan
        return self._options.shaped(a), self._options.shaped(b)

    def _new_stepper(self) -> Stepper:
        """Under the present kind of order."""
        slots, model = self._slots, self._spot_checks.with_alarms(self._orders.model())
        made = slots.setup.stepper(model, self._states, (), slots.device)
        return self._steppers.setdefault(self._orders.key, made)

    def _rows(self, name: str, given: ArrayLike, width: int) -> Array:
        """A row for each run or one for all, which must be finite unless the run has diverged."""
        rows: Array = floats_on(self._options.device, given, name)
        bodies = len(self._states)
        if rows.shape not in ((width,), (1, width), (bodies, width)):
            raise InputError(
                f"{name} has the shape {rows.shape}. Give ({bodies}, {width}), a row for each run, "
                f"or ({width},) for all."
            )
        if not _magnitude(rows) < self._greatest:
            each = np.broadcast_to(on_host(rows), (bodies, width))
            bad = ~(np.abs(each) < self._greatest).all(axis=1)
            bad[list(self._diverged)] = False  # What was computed from their NaN is NaN.
            if bad.any():
                (run,) = first_index(bad)
                fault = "is not finite. Replace the NaN or infinity."
                if np.isfinite(each[run]).all():
                    fault = 'is too large for float32. Check the units, or use precision="float64".'
                place = f"{name} for run {run} at t = {self.time:g} s"
                raise InputError(f"{place}: {each[run].tolist()} {fault}")
        return rows

    @property
    def time(self) -> float:
        """Seconds since the start, whatever was reset."""
        return rounded_time(self._steps_done * self.step_size)

    @property
    def elapsed(self) -> Array:
        """For each run, the seconds from its own start to now, or to its end if it has ended."""
        return self._options.shaped(self._flights.steps * self.step_size)

    @property
    def run_numbers(self) -> NDArray[np.intp]:
        """Which run of the ensemble flies in each place."""
        numbers: Any = self._slots.run_numbers.copy()
        return self._options.shaped(numbers)  # type: ignore[return-value]

    @property
    def state(self) -> Array:
        """Position, velocity, attitude as w, x, y, z, and angular velocity: 13 numbers a run.

        To change it, assign the whole array: `sim.state = edited`. That renormalises the attitudes,
        and revives each diverged or crashed run that is given new, finite numbers. An estimator
        starts again from it only before a run's first step, or after it has diverged.
        """
        return self._views["state"].copy()

    @state.setter
    def state(self, state: ArrayLike) -> None:
        rows = np.broadcast_to(on_host(self._rows("state", state, 13)), (len(self._states), 13))
        clocks, live = self._steps_done - self._reset_at, ~not_finite(rows, 1)
        revived = {run: clocks[run] for run in self._diverged if live[run]}
        moved = placement.place(self._slots, rows, live, revived)
        self._diverged = {run: time for run, time in self._diverged.items() if run not in revived}
        self._spot_checks.forget(moved)
        placement.renew(self._observer, self._model, self._flights, moved, [*revived])

    @property
    def estimate(self) -> Array:
        """The 13 numbers of `state` as the `[estimator]` has them, or without one the true ones."""
        if self._model.estimator is None:
            return self.state
        rows = self._states[:, span(self._places.estimate.state)].copy()
        rows[np.array([*self._diverged], np.intp)] = np.nan
        return self._options.shaped(rows)

    @property
    def step_size(self) -> float:
        """The scenario's `step`, in seconds."""
        return self._model.step

    @property
    def precision(self) -> str:
        """Of its arithmetic, "float64" or "float32". Its arrays are float64 either way."""
        return self._source.scenario.precision

    @property
    def position(self) -> Array:
        """In metres east, north and up."""
        return self._views["position"].copy()

    @property
    def velocity(self) -> Array:
        """In m/s and world axes."""
        return self._views["velocity"].copy()

    @property
    def attitude(self) -> SO3:
        """Takes body vectors to the world."""
        return SO3._of(on_host(self._views["attitude"].copy()), np.dtype(np.float64))

    @property
    def angular_velocity(self) -> Array:
        """In rad/s and body axes."""
        return self._views["angular_velocity"].copy()

    @property
    def extras(self) -> dict[str, Array]:
        """What `simulate` records besides the state, such as `rotor_1`, as it is now."""
        names = self._extra_names
        seen = self._observer.seen(readout.extras, len(names)).T.copy() if names else ()
        return {name: self._options.shaped(each) for name, each in zip(names, seen, strict=True)}

    @cached_property
    def _extra_names(self) -> list[str]:
        return outputs.names(self._slots.setup.outputs)

    @property
    def wanted(self) -> Array:
        """The mission's position, velocity, acceleration and yaw now: 10 numbers a run."""
        if self._model.pilot.mission is None:
            raise InputError(f"{self._source.name} has no mission. Add a [[mission]] segment.")
        return self._options.shaped(self._observer.seen(readout.wanted, 10))

    @property
    def imu(self) -> Array:
        """What the gyro, the accelerometer and any magnetometer last read: 6 or 9 numbers a run."""
        if self._model.imu is None:
            raise InputError(f"{self._source.name} has no IMU. Add [imu].")
        if not (held := leaves(self._flights.reading)):  # It samples at every step.
            return self._options.shaped(
                self._observer.seen(sensors.imu, 3 * len(self._flights.biases))
            )
        readings = np.stack(held, axis=-1)
        readings[np.array([*self._diverged], np.intp)] = np.nan
        return self._options.shaped(readings)

    @property
    def depth(self) -> NDArray[np.float32]:
        """What the `[camera]` sees now: (height, width) for each run, as in a run's `depth`."""
        if (scene := self._scene) is None or (pinhole := scene.pinhole) is None:
            raise InputError(f"{self._source.name} has no camera. Add [camera].")
        if self._options.device == "cpu":
            poses = self._observer.seen(vision.pose, 8)
            images = rendered(scene, poses, np.arange(len(poses)), self._options.workers)
        else:
            pixels = self._observer.seen(vision.pixel, 1, pinhole.width * pinhole.height)
            images = pixels.astype(np.float32).reshape(-1, pinhole.height, pinhole.width)
        return self._options.shaped(images)  # type: ignore[return-value]

    @cached_property
    def _scene(self) -> Scene | None:
        return scene_of(self._model)

    @property
    def parameters(self) -> dict[str, Array]:
        """What each run drew for each dispersed number, by its key in the scenario."""
        return {
            key: self._options.shaped(each.copy()) for key, each in self._slots.setup.drawn.items()
        }

    @property
    def diverged(self) -> dict[int, float]:
        """For each run that has diverged, the time at which it did. Its state is NaN."""
        return dict(self._diverged)

    @property
    def crashed(self) -> dict[int, float]:
        """For each run that has crashed, the time at which it did. Its state is that at impact."""
        status, taken = on_host(self._flights.status), on_host(self._flights.steps)
        runs = np.flatnonzero(status == CRASHED).tolist()
        return {run: rounded_time(taken[run] * self.step_size) for run in runs}

    @property
    def events(self) -> dict[str, Event]:
        """The scenario's events by name, each with its `time` and the state then, or NaN so far."""
        flights = self._slots.flights_of(on_host(self._states))
        return events_of(self._model, flights.occurred, self._options.shaped)

    def __repr__(self) -> str:
        runs = "" if self._options.runs is None else f", {self._options.runs} runs"
        return f"<Simulation: {self._source.name}{runs}, t = {self.time:g} s>"


def _total(counts: Array) -> float:
    return sum(counts.tolist()) if len(counts) <= _FEW else float(counts.sum())


def _magnitude(array: Array) -> float:
    """At least that of its largest number, and NaN or infinity if any is."""
    if array.size <= _FEW:
        return math.hypot(*array.ravel().tolist())
    with np.errstate(over="ignore"):
        return float(np.abs(array).sum())


def _slope(model: Model, flight: Flight, _: float) -> State:
    return dynamics.slope(model, flight).state
