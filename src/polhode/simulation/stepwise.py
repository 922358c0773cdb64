"""A simulation that its caller steps, with commands from outside."""

from collections.abc import Callable
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode import memory
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3
from polhode.attitude.kinematics import renormalize
from polhode.control.recovery import FaultTolerant
from polhode.errors import InputError, warn
from polhode.groups.arrays import as_floats, first_index, not_finite
from polhode.groups.so3 import SO3
from polhode.jit import leaves, rebuild
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map
from polhode.jit.stepping import Kernel, Stepper
from polhode.logs.trajectory import Event
from polhode.physics.ground import CRASHED, FLYING
from polhode.physics.rotors import Command
from polhode.physics.vehicles import RigidBody
from polhode.simulation import dynamics, observing, own_functions, sensing
from polhode.simulation.endings import events_of, rounded_time, warn_diverged
from polhode.simulation.model import Flight, Model
from polhode.simulation.nominal import Nominal
from polhode.simulation.options import Options, whole_number
from polhode.simulation.rates import Every
from polhode.simulation.schedule import MAX_STEPS
from polhode.simulation.setup import bytes_a_run
from polhode.simulation.slots import Slots
from polhode.simulation.source import ScenarioLike, Source, checked, load
from polhode.simulation.spot_checks import SpotChecks

_POSITION, _VELOCITY, _ATTITUDE, _RATE = slice(0, 3), slice(3, 6), slice(6, 10), slice(10, 13)
_STATE = slice(0, 13)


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
        workers: int | None = None,
        compiled: bool = True,
    ) -> None:
        self._prepare(load(scenario), Options.of(runs, seed, workers), compiled)
        self._slots.setup.warn()

    def _prepare(self, source: Source, options: Options, compiled: bool) -> None:
        self._source, self._options, self._compiled = source, options, compiled
        nominal, bodies = Nominal(source), options.bodies
        memory.require(bodies * bytes_a_run(nominal, bodies), f"{bodies:,} runs", "Ask for fewer.")
        self._slots = Slots(nominal, options.seed, bodies, compiled)
        self._states, self._flights = self._slots.states, self._slots.flights
        self._model = model = self._slots.setup.model
        # The kernels read these in place. Each kind of order has a model and loops of its own.
        self._orders = {"commands": np.zeros((bodies, 4))}
        if model.pilot.mixer:
            self._orders["rotor_speeds"] = np.zeros((bodies, len(model.pilot.mixer.shares)))
        self._ordered_by: str | None = None
        self._steppers: dict[str | None, Stepper] = {}
        self._maps: dict[tuple[Kernel, str | None], Callable[[int], Array]] = {}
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
            "orders": (self._ordered_by, self._orders),
            "functions": own_functions.stored(self._source.traced),
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        source = checked(saved["name"], saved["scenario"], saved.get("folder", Path()))
        source.traced.update(own_functions.restored(saved.get("functions")))
        self._prepare(source, Options(*saved["options"]), saved["compiled"])
        runs = saved.get("run_numbers", self._slots.run_numbers)
        if len(slots := np.flatnonzero(runs >= len(runs))):
            slots = slots[runs[slots].argsort()]
            self._slots.load(slots, runs[slots])
        states, self._steps_done = saved["states"], saved["steps"]
        self._states[:, self._stored_columns(states.shape[1])] = states
        self._diverged, self._reset_at[:] = saved["diverged"], saved.get("reset_at", 0)
        self._ordered_by, orders = saved.get("orders", (None, {}))
        for kind, order in orders.items():
            self._orders[kind][:] = order
        if states.shape != self._states.shape:  # It may lack its IMU's last sample.
            self._sample_imu(np.True_)

    def _stored_columns(self, count: int) -> NDArray[np.bool_]:
        """The first release held no sample of the IMU, and looked for no fault of a rotor."""
        kept = np.ones(self._states.shape[1], bool)
        if count < len(kept):
            places: Any = rebuild(self._slots.setup.start, range(len(kept)))
            is_tolerant = isinstance(self._model.pilot.controller, FaultTolerant)
            kept[leaves((places.reading, places.memory[1:] if is_tolerant else ()))] = False
        return kept

    def step(
        self,
        commands: ArrayLike | None = None,
        steps: int = 1,
        *,
        rotor_speeds: ArrayLike | None = None,
    ) -> None:
        """Take `steps` of the scenario's step with the commands held.

        `commands` is thrust in N and three body torques in N m: (runs, 4), or one row for all. In
        its place `rotor_speeds`, in rad/s, go past the mixer. With neither, the scenario's
        `[control]` flies. A run that has ended stays as it is until it is reset.
        """
        steps = whole_number("steps", steps, 0, MAX_STEPS)
        self._set_order(commands, rotor_speeds)
        # Ctrl-C would leave some runs ahead of others, so it leaves them all where they were.
        saved = self._states.copy()
        checks, workers = self._spot_checks, self._options.workers
        checks.steered |= self._ordered_by is not None
        is_checked = checks.is_due(self._steps_done, steps)
        try:
            if not is_checked:
                self._stepper().advance(steps, workers)
                if is_checked := checks.was_alarmed(saved, self._steps_done + steps):
                    self._states[:] = saved
            if is_checked:
                checks.step(self._ordered_by, self._ordered_model, steps, workers)
        except BaseException:
            self._states[:] = saved
            raise
        self._steps_done += steps
        taken = self._flights.steps
        stopped = (taken < saved[:, -1] + steps) & np.logical_not(self._flights.has_ended)
        if stopped.any():
            self._states[stopped, _STATE] = np.nan
            runs = [run for run in np.flatnonzero(stopped).tolist() if run not in self._diverged]
            new = {run: rounded_time((taken[run] + 1) * self.step_size) for run in runs}
            self._diverged |= new
            warn_diverged(self._source, new)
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
        self, commands: ArrayLike | None = None, *, state: ArrayLike | None = None
    ) -> Array:
        """The derivative in time of the 13 numbers of `state`, for a solver of your own.

        It is taken at the present state, or at the one given: (runs, 13), or one row for all.
        Nothing is stepped. The attitude is taken to be of unit length, so keep it near that.
        The ground is left out. Rotors that lag keep their present speeds, so `commands` do not
        reach them, and a warning says so.

        >>> ph.Simulation("hover").derivative([0, 0, 0, 0])[3:6]
        array([ 0.  ,  0.  , -9.81])
        """
        present = self._states[:, _STATE].copy()
        states = present if state is None else self._rows("state", state, 13)
        self._set_order(commands, None)
        if commands is not None and self._flights.motion.rotors:
            warn(
                "derivative: the rotors lag, so thrust and torque come from their present speeds "
                "and not from these commands. Set vehicle.rotors.time_constant = 0 for a "
                "derivative that answers them."
            )
        self._states[:, _STATE] = states
        try:
            slopes = self._seen(_slope, 13)
        finally:
            self._states[:, _STATE] = present
        if (bad := not_finite(slopes, 1) & ~not_finite(states, 1)).any():
            raise InputError(f"The derivative overflows in run {bad.argmax()}. Check the units.")
        return self._options.shaped(slopes)

    def _ordered_model(self) -> Model:
        """Under the present kind of order."""
        model = self._model
        if not self._ordered_by:
            return model
        numbers: Any = tuple(self._orders[self._ordered_by].T)
        is_command = self._ordered_by == "commands"
        order = Command(numbers[0], Vec3(*numbers[1:])) if is_command else numbers
        return replace(model, pilot=replace(model.pilot, order=order, changes=Every(1.0)))

    def _stepper(self) -> Stepper:
        """Under the present kind of order."""
        if self._ordered_by not in self._steppers:
            model = self._spot_checks.with_alarms(self._ordered_model())
            self._steppers[self._ordered_by] = self._slots.setup.stepper(model, self._states)
        return self._steppers[self._ordered_by]

    def _seen(self, kernel: Kernel, width: int) -> Array:
        if (key := (kernel, self._ordered_by)) not in self._maps:
            now = rebuild(self._slots.setup.start, self._states.T)
            seen = Map(kernel, width, self._compiled)
            self._maps[key] = seen.bound(self._ordered_model(), now, 0.0)
        return self._maps[key](self._options.workers).copy()

    def _set_order(self, commands: ArrayLike | None, rotor_speeds: ArrayLike | None) -> None:
        kind, given = (
            ("commands", commands) if rotor_speeds is None else ("rotor_speeds", rotor_speeds)
        )
        if rotor_speeds is not None and (commands is not None or kind not in self._orders):
            raise InputError(
                "rotor_speeds takes the place of commands, and needs [vehicle.rotors]."
            )
        if given is not None:
            rows = self._rows(kind, given, self._orders[kind].shape[1])
            if isinstance(self._model.vehicle, RigidBody) and not self._model.forces and rows.any():
                raise InputError(
                    "commands: a rigid_body takes no thrust or torque. Leave them out, or set "
                    'vehicle.type = "quadrotor".'
                )
            self._orders[kind][:] = rows
        self._ordered_by = None if given is None else kind

    def _rows(self, name: str, given: ArrayLike, width: int) -> Array:
        """A row for each run, which must be finite unless the run has diverged."""
        rows, bodies = as_floats(given, name), self._options.bodies
        if rows.shape not in ((width,), (1, width), (bodies, width)):
            raise InputError(
                f"{name} has the shape {rows.shape}. Give ({bodies}, {width}), a row for each run, "
                f"or ({width},) for all."
            )
        rows = np.broadcast_to(rows.astype(np.float64, copy=False), (bodies, width))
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

    def _columns(self, columns: slice) -> Array:
        return self._options.shaped(self._states[:, columns].copy())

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
        return self._columns(_STATE)

    @state.setter
    def state(self, state: ArrayLike) -> None:
        rows = self._rows("state", state, 13).copy()
        states, live = self._states, ~not_finite(rows, 1)
        changed = live & (rows[:, _ATTITUDE] != states[:, _ATTITUDE]).any(axis=1)
        unit = renormalize(np.where(changed[:, None], rows[:, _ATTITUDE], 1.0))
        rows[changed, _ATTITUDE] = unit[changed]
        if len(revived := [run for run in self._diverged if live[run]]):
            since = self._steps_done - self._reset_at[revived]
            self._slots.restart(np.array(revived))  # Its rotors and its controller were NaN too.
            self._flights.steps[revived] = since
        moved = live & (rows != states[:, _STATE]).any(axis=1)
        afresh = leaves((FLYING, self._model.integrator.carried(self._flights.motion)))
        status = np.empty(len(rows)) if self._flights.status is None else self._flights.status
        for column, new in zip(leaves((status, self._flights.carried)), afresh, strict=True):
            np.copyto(column, new, where=moved)
        states[live, _STATE] = rows[live]
        self._diverged = {run: time for run, time in self._diverged.items() if not live[run]}
        self._spot_checks.forget(moved)
        if self._model.imu:
            self._sample_imu(moved & self._model.imu[0].is_due(self._flights.steps))

    def _sample_imu(self, runs: Any) -> None:
        if (held := leaves(self._flights.reading)) and runs.any():
            for column, new in zip(held, self._seen(sensing.imu, len(held)).T, strict=True):
                np.copyto(column, new, where=runs)

    @property
    def step_size(self) -> float:
        """The scenario's `step`, in seconds."""
        return self._model.step

    @property
    def position(self) -> Array:
        """In metres east, north and up."""
        return self._columns(_POSITION)

    @property
    def velocity(self) -> Array:
        """In m/s and world axes."""
        return self._columns(_VELOCITY)

    @property
    def attitude(self) -> SO3:
        """Takes body vectors to the world."""
        return SO3._of(self._columns(_ATTITUDE), np.dtype(np.float64))

    @property
    def angular_velocity(self) -> Array:
        """In rad/s and body axes."""
        return self._columns(_RATE)

    @property
    def extras(self) -> dict[str, Array]:
        """What `simulate` records besides the state, such as `rotor_1`, as it is now."""
        names = self._extra_names
        seen = self._seen(_extras, len(names)).T if names else ()
        return {name: self._options.shaped(each) for name, each in zip(names, seen, strict=True)}

    @cached_property
    def _extra_names(self) -> list[str]:
        return observing.extra_names(self._model, self._slots.setup.start)

    @property
    def wanted(self) -> Array:
        """The mission's position, velocity, acceleration and yaw now: 10 numbers a run."""
        if self._model.pilot.mission is None:
            raise InputError(f"{self._source.name} has no mission. Add a [[mission]] segment.")
        return self._options.shaped(self._seen(observing.wanted, 10))

    @property
    def imu(self) -> Array:
        """What the gyro, the accelerometer and any magnetometer last read: 6 or 9 numbers a run."""
        if self._model.imu is None:
            raise InputError(f"{self._source.name} has no IMU. Add [imu].")
        if not (held := leaves(self._flights.reading)):  # It samples at every step.
            return self._options.shaped(self._seen(sensing.imu, 3 * len(self._model.imu[1].triads)))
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


def _extras(model: Model, flight: Flight, _: float) -> tuple[float, ...]:
    return tuple(observing.extras(model, flight, 0.0).values())
