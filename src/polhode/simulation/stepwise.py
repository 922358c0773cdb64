"""A simulation that its caller steps, with commands from outside."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode import memory
from polhode.algebra.state import State
from polhode.attitude.kinematics import renormalize
from polhode.control.recovery import FaultTolerant
from polhode.engine import balance, dynamics, readout, sensors
from polhode.engine.model import Flight, Model
from polhode.errors import InputError, warn
from polhode.groups.arrays import as_floats, first_index, not_finite
from polhode.groups.so3 import SO3
from polhode.jit import leaves, rebuild
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map
from polhode.jit.stepping import Kernel, Stepper
from polhode.logs.trajectory import Event
from polhode.physics.ground import CRASHED, FLYING
from polhode.scenario.nominal import Nominal
from polhode.scenario.overrides import Overrides
from polhode.scenario.schedule import MAX_STEPS
from polhode.scenario.source import ScenarioLike, ScenarioSource, checked, load
from polhode.scenario.user import binder
from polhode.simulation import outputs
from polhode.simulation.endings import events_of, rounded_time, warn_diverged
from polhode.simulation.options import Options, whole_number
from polhode.simulation.orders import Orders
from polhode.simulation.setup import bytes_a_run
from polhode.simulation.slots import Slots
from polhode.simulation.spot_checks import SpotChecks


class Simulation:
    """One run or an ensemble, advanced by `step` under your own controller.

    The arguments are those of `simulate`, and so are the results, bit for bit. The scenario's
    `duration` and `sample_rate` play no part: nothing is recorded, and you decide when to stop.
    Arrays have a leading axis of runs if `runs` is an integer, and are copies.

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
        workers: int | None = None,
        compiled: bool = True,
    ) -> None:
        source = load(scenario, overrides)
        self._prepare(source, Options.of(source.runs(runs), seed, workers), compiled)
        self._slots.setup.warn()

    def _prepare(self, source: ScenarioSource, options: Options, compiled: bool) -> None:
        self._source, self._options, self._compiled = source, options, compiled
        nominal, bodies = Nominal(source), options.bodies
        memory.require(
            bodies * bytes_a_run(nominal, bodies, compiled), f"{bodies:,} runs", "Ask for fewer."
        )
        self._slots = Slots(nominal, options.seed, bodies, compiled)
        self._states, self._flights = self._slots.states, self._slots.flights
        self._model = model = self._slots.setup.model
        self._places: Any = rebuild(self._slots.setup.start, range(self._states.shape[1]))
        state = self._places.motion.state
        self._state_columns = _span(state)
        self._spans = {name: _span(getattr(state, name)) for name in state.__dataclass_fields__}
        self._orders = Orders(model, bodies)
        self._steppers: dict[Hashable, Stepper] = {}
        self._maps: dict[tuple[Kernel, Hashable], Callable[[int], Array]] = {}
        self._steps_done, self._reset_at = 0, np.zeros(bodies, np.int64)
        self._diverged: dict[int, float] = {}
        self._spot_checks = SpotChecks(self._slots)

    # The kernels hold addresses, so a copy is set up afresh and given the state.
    def __getstate__(self) -> dict[str, Any]:
        return {
            "name": self._source.name,
            "scenario": self._source.given,
            "folder": self._source.folder,
            "options": astuple(self._options),
            "compiled": self._compiled,
            "states": self._states,
            "steps": self._steps_done,
            "diverged": self.diverged,
            "run_numbers": self._slots.run_numbers,
            "reset_at": self._reset_at,
            "orders": (self._orders.kind, self._orders.arrays),
            "imposes": self._orders.imposes,
            "functions": binder.stored(self._source.traced),
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        source = checked(saved["name"], saved["scenario"], saved.get("folder", Path()))
        source.traced.update(binder.restored(saved.get("functions")))
        self._prepare(source, Options(*saved["options"]), saved["compiled"])
        runs = saved.get("run_numbers", self._slots.run_numbers)
        if len(slots := np.flatnonzero(runs >= len(runs))):
            slots = slots[runs[slots].argsort()]
            self._slots.load(slots, runs[slots])
        states, self._steps_done = saved["states"], saved["steps"]
        self._states[:, self._stored_columns(states.shape[1])] = states
        self._diverged, self._reset_at[:] = saved["diverged"], saved.get("reset_at", 0)
        self._orders.imposes = saved.get("imposes", False)
        self._orders.kind, orders = saved.get("orders", (None, {}))
        for kind, order in orders.items():
            self._orders.arrays[kind][:] = order
        if states.shape != self._states.shape:  # It may lack its IMU's last sample.
            self._sample_imu(np.True_)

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
        steps = whole_number("steps", steps, 0, MAX_STEPS)
        self._orders.give(self._rows, commands, rotor_speeds, inputs)
        # Ctrl-C would leave some runs ahead of others, so it leaves them all where they were.
        saved = self._states.copy()
        checks, workers = self._spot_checks, self._options.workers
        checks.steered |= self._orders.kind is not None or self._orders.imposes
        is_checked = checks.is_due(self._steps_done, steps)
        try:
            if not is_checked:
                self._stepper().advance(steps, workers)
                if is_checked := checks.was_alarmed(saved, self._steps_done + steps):
                    self._states[:] = saved
            if is_checked:
                checks.step(self._orders.key, self._orders.model, steps, workers)
        except BaseException:
            self._states[:] = saved
            raise
        self._steps_done += steps
        taken = self._flights.steps
        stopped = (taken < saved[:, self._places.steps] + steps) & np.logical_not(
            self._flights.has_ended
        )
        if stopped.any():
            self._states[stopped, self._state_columns] = np.nan
            runs = [run for run in np.flatnonzero(stopped).tolist() if run not in self._diverged]
            new = {run: rounded_time((taken[run] + 1) * self.step_size) for run in runs}
            self._diverged |= new
            warn_diverged(self._source, new, self._flights)
        if is_checked:
            self._slots.setup.warn()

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
        chosen, bodies = np.atleast_1d(True if runs is None else runs), self._options.bodies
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
            slopes = self._seen(_slope, 13)
        finally:
            self._states[:, self._state_columns] = present
        if (bad := not_finite(slopes, 1) & ~not_finite(states, 1)).any():
            raise InputError(f"The derivative overflows in run {bad.argmax()}. Check the units.")
        return self._options.shaped(slopes)

    def _stepper(self) -> Stepper:
        """Under the present kind of order."""
        if (key := self._orders.key) not in self._steppers:
            model = self._spot_checks.with_alarms(self._orders.model())
            self._steppers[key] = self._slots.setup.stepper(model, self._states)
        return self._steppers[key]

    def _seen(self, kernel: Kernel, width: int) -> Array:
        if (key := (kernel, self._orders.key)) not in self._maps:
            seen = Map(kernel, width, self._compiled)
            self._maps[key] = seen.bound(self._orders.model(), self._flights, 0.0)
        return self._maps[key](self._options.workers).copy()

    def _rows(self, name: str, given: ArrayLike, width: int) -> Array:
        """A row for each run, which must be finite unless the run has diverged."""
        rows, bodies = as_floats(given, name), self._options.bodies
        if rows.shape not in ((width,), (1, width), (bodies, width)):
            raise InputError(
                f"{name} has the shape {rows.shape}. Give ({bodies}, {width}), a row for each run, "
                f"or ({width},) for all."
            )
        rows = rows.astype(np.float64, copy=False)
        rows = rows if rows.shape == (bodies, width) else np.broadcast_to(rows, (bodies, width))
        if not np.isfinite(rows).all():
            bad = not_finite(rows, 1)
            bad[list(self._diverged)] = False  # What was computed from their NaN is NaN.
            if bad.any():
                (run,) = first_index(bad)
                raise InputError(
                    f"{name} for run {run} at t = {self.time:g} s: {rows[run].tolist()} is not "
                    "finite. Replace the NaN or infinity."
                )
        return rows

    def _columns(self, name: str) -> Array:
        return self._options.shaped(self._states[:, self._spans[name]].copy())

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
        and revives each diverged or crashed run that is given new, finite numbers.
        """
        return self._options.shaped(self._states[:, self._state_columns].copy())

    @state.setter
    def state(self, state: ArrayLike) -> None:
        rows = self._rows("state", state, 13).copy()
        states, live = self._states, ~not_finite(rows, 1)
        wxyz = self._spans["attitude"]
        changed = live & (rows[:, wxyz] != states[:, wxyz]).any(axis=1)
        rows[changed, wxyz] = renormalize(np.where(changed[:, None], rows[:, wxyz], 1.0))[changed]
        if len(revived := [run for run in self._diverged if live[run]]):
            since = self._steps_done - self._reset_at[revived]
            self._slots.restart(np.array(revived))  # Its rotors and its controller were NaN too.
            self._flights.steps[revived] = since
        moved = live & (rows != states[:, self._state_columns]).any(axis=1)
        moved[revived] = True
        afresh = leaves((FLYING, self._model.integrator.carried(self._flights.motion)))
        status = np.empty(len(rows)) if self._flights.status is None else self._flights.status
        for column, new in zip(leaves((status, self._flights.carried)), afresh, strict=True):
            np.copyto(column, new, where=moved)
        for column in leaves(self._flights.measures):  # A move from outside is no event.
            column[moved] = np.nan
        states[live, self._state_columns] = rows[live]
        self._diverged = {run: time for run, time in self._diverged.items() if not live[run]}
        self._spot_checks.forget(moved)
        if self._model.balance:
            self._renew(self._flights.motion.own, _settled, moved)
        if self._model.imu:
            self._sample_imu(moved & self._model.imu.every.is_due(self._flights.steps))

    def _sample_imu(self, runs: Any) -> None:
        self._renew(self._flights.reading, sensors.imu, runs)

    def _renew(self, columns: Any, kernel: Kernel, runs: Any) -> None:
        if (held := leaves(columns)) and runs.any():
            for column, new in zip(held, self._seen(kernel, len(held)).T, strict=True):
                np.copyto(column, new, where=runs)

    @property
    def step_size(self) -> float:
        """The scenario's `step`, in seconds."""
        return self._model.step

    @property
    def position(self) -> Array:
        """In metres east, north and up."""
        return self._columns("position")

    @property
    def velocity(self) -> Array:
        """In m/s and world axes."""
        return self._columns("velocity")

    @property
    def attitude(self) -> SO3:
        """Takes body vectors to the world."""
        return SO3._of(self._columns("attitude"), np.dtype(np.float64))

    @property
    def angular_velocity(self) -> Array:
        """In rad/s and body axes."""
        return self._columns("angular_velocity")

    @property
    def extras(self) -> dict[str, Array]:
        """What `simulate` records besides the state, such as `rotor_1`, as it is now."""
        names = self._extra_names
        seen = self._seen(readout.extras, len(names)).T if names else ()
        return {name: self._options.shaped(each) for name, each in zip(names, seen, strict=True)}

    @cached_property
    def _extra_names(self) -> list[str]:
        return outputs.names(self._slots.setup.outputs)

    @property
    def wanted(self) -> Array:
        """The mission's position, velocity, acceleration and yaw now: 10 numbers a run."""
        if self._model.pilot.mission is None:
            raise InputError(f"{self._source.name} has no mission. Add a [[mission]] segment.")
        return self._options.shaped(self._seen(readout.wanted, 10))

    @property
    def imu(self) -> Array:
        """What the gyro, the accelerometer and any magnetometer last read: 6 or 9 numbers a run."""
        if self._model.imu is None:
            raise InputError(f"{self._source.name} has no IMU. Add [imu].")
        if not (held := leaves(self._flights.reading)):  # It samples at every step.
            return self._options.shaped(self._seen(sensors.imu, 3 * len(self._flights.biases)))
        readings = np.stack(held, axis=-1)
        readings[list(self._diverged)] = np.nan
        return self._options.shaped(readings)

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
        runs = np.flatnonzero(self._flights.status == CRASHED).tolist()
        return {run: rounded_time(self._flights.steps[run] * self.step_size) for run in runs}

    @property
    def events(self) -> dict[str, Event]:
        """The scenario's events by name, each with its `time` and the state then, or NaN so far."""
        return events_of(self._model, self._flights.occurred, self._options.shaped)

    def __repr__(self) -> str:
        runs = "" if self._options.runs is None else f", {self._options.runs} runs"
        return f"<Simulation: {self._source.name}{runs}, t = {self.time:g} s>"


def _slope(model: Model, flight: Flight, _: float) -> State:
    return dynamics.slope(model, flight).state


def _settled(model: Model, flight: Flight, _: float) -> Any:
    return balance.settled(model, flight).motion.own


def _span(places: Any) -> slice:
    """Of a value whose numbers are those of its own columns."""
    numbers = leaves(places)
    return slice(numbers[0], numbers[-1] + 1)
