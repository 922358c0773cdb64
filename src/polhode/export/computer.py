"""A scenario's estimator, mission, controller and allocation, as a flight computer runs them.

The kernels are the engine's own. What they would have asked of the simulation is an input here.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from polhode.algebra.elementary import greatest
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO
from polhode.control.mission import wanted_at
from polhode.control.mixer import Actuation
from polhode.control.tracker import Situation
from polhode.engine import dynamics
from polhode.engine.delay import Issued
from polhode.engine.estimator import UserEstimator
from polhode.engine.model import Flight, Model
from polhode.engine.onboard_filter import OnboardFilter
from polhode.engine.sensors import READINGS
from polhode.engine.signals import COMMAND, ESTIMATE, INPUTS, OF_A_FILTER, STATE, WANTED, wanted_of
from polhode.engine.user import UserController, observer_offer
from polhode.estimation import onboard
from polhode.estimation.leg import ImuSample
from polhode.jit import leaves, rebuild, select, value
from polhode.physics.effector import Command, Effector, Instant, Own, obeyed

_KNOWN_ABOARD = ("t", "dt", "state", "wanted", "command", "mass", "inertia", "gravity")


@value
class Unseen:
    """1 for a sensor that has been read since a task's last update."""

    imu_fresh: float = 0.0
    barometer_fresh: float = 0.0
    fix_fresh: float = 0.0


@value
class Retained:
    """All that is kept from one step to the next, besides the count of steps."""

    estimator: Any
    estimate: State | Any
    sigmas: Any
    actuation: Actuation | Any
    controller: Any
    pending: tuple[Issued, ...]
    unseen: tuple[Unseen, Unseen]  # By the estimator, and by the controller.


class Given(NamedTuple):
    """What a stage works on, in the house's axes."""

    model: Model  # With the gains as they are now.
    first_estimate: State
    steps: float  # How many have been taken.
    phase: int  # The same, but that it goes back by `Computer.cycle` on reaching twice that.
    memory: Retained
    inputs: Mapping[str, Any]


class Subroutine(NamedTuple):
    name: str
    about: str
    kernel: Callable[[Given], Retained]
    every: int = 1  # In steps.
    at_first: bool = True  # Whether it runs in the first step,
    later: bool = True  # and in any other.

    def is_due(self, steps: int) -> bool:
        return self.later and steps % self.every == 0 if steps else self.at_first


@value
class _Reported(Effector):
    """Stands for all the effectors, with what the vehicle reports of them."""

    values: Any

    def named(self, now: Instant, own: Own) -> Mapping[str, Any]:
        reported: Mapping[str, Any] = self.values
        return reported


class Computer:
    """It takes a step whenever the estimator or the controller is due.

    Unless it has the `mission`, the set-point is among its inputs.
    """

    def __init__(self, model: Model, start: Flight, mission: bool) -> None:
        self.model, self._start, self.has_mission = model, start, mission
        estimator, controller = model.estimator, model.pilot.controller
        periods = [estimator and estimator.every.steps, controller and model.pilot.every.steps]
        self.stride = math.gcd(*(each or 0 for each in periods))  # In the simulation's steps.
        self.period = self.stride * model.step
        self._every = [(each or self.stride) // self.stride for each in periods]
        leg = estimator.setting.leg if isinstance(estimator, OnboardFilter) else 1
        self.keyframes = self._every[0] * leg
        self.cycle = 2 * math.lcm(self.keyframes, self._every[1])  # After which all repeats.
        self._events = [event.name for event in model.events]

    def phase(self, steps: int) -> int:
        return steps if steps < self.cycle else self.cycle + steps % self.cycle

    @property
    def stages(self) -> Iterator[Subroutine]:
        every, estimator = self._every[0], self.model.estimator
        if isinstance(estimator, OnboardFilter):
            yield Subroutine("start_filter", "From the first estimate.", self._started, later=False)
            about = "The IMU's sample moves the estimate on."
            yield Subroutine("sample", about, self._sampled, every, at_first=False)
            about = "The Kalman filter takes the readings that have arrived."
            yield Subroutine("fuse", about, self._fused, self.keyframes, at_first=False)
            yield Subroutine(
                "estimate", "From the IMU's pose to the body's state.", self._shown, every
            )
        elif estimator:
            yield Subroutine("estimate", "The estimator's function.", self._estimated, every)
        if self.model.pilot.controller:
            about = "The set-point, the controller and the allocation."
            yield Subroutine("control", about, self._controlled, self._every[1])
        yield Subroutine("latch", "Notes new readings for a task that was not due.", self._latched)

    @functools.cached_property
    def own_inputs(self) -> dict[str, Any]:
        """An example of each that a function may take from the effectors and the events."""
        offer = observer_offer(dynamics.present(self.model, self._start))
        found = {"rotor_speeds": offer["rotor_speeds"]} if self.model.pilot.mixer else {}
        if isinstance(own := self.model.pilot.controller, UserController):
            aboard = *own.function.parameter_names.names, *own.state_names.names, *own.reading_names
            for name in own.function.code.arguments:
                if name not in (*_KNOWN_ABOARD, *aboard) and leaves(offer[name]):
                    found[name] = rebuild(offer[name], [0.0] * len(leaves(offer[name])))
        found |= {name: 0.0 for name in (own.signals if own else ()) if name != "t"}
        return found | {name: 0.0 for name in self._events if f"{name}_time" in found}

    @functools.cached_property
    def inputs(self) -> dict[str, Any]:
        """An example of each that may be needed."""
        usual = (*STATE, "resting", *WANTED, *READINGS, "magnetometer_fresh", *COMMAND)
        return {name: INPUTS[name].like for name in usual} | self.own_inputs

    def memory_of(self, flight: Flight) -> Retained:
        """Once a simulation has run all that is due after a whole number of cycles."""
        estimate, unseen = flight.estimate, (Unseen(), Unseen())
        own, sigmas = estimate and estimate.memory, None
        if isinstance(self.model.estimator, OnboardFilter):
            own, sigmas = own.memory, own.consistency.sigmas
        controls = flight.actuation, flight.memory, flight.pending
        return Retained(own, estimate and estimate.state, sigmas, *controls, unseen)

    @property
    def own_states(self) -> dict[str, str]:
        """By the place of each of the users' numbers in the memory, what they call it."""
        found = dict[str, str]()
        owners = {"controller": self.model.pilot.controller, "estimator[0]": self.model.estimator}
        for place, owner in owners.items():
            if isinstance(owner, UserController | UserEstimator):
                states = owner.state_names(itertools.repeat(0.0))
                names = [name for name, like in states.items() for _ in leaves(like)]
                names += getattr(owner, "input_names", ())
                role = place.partition("[")[0]
                found |= {f".{place}[{at}]": f"{role}_{name}" for at, name in enumerate(names)}
        return found

    def outputs(self, memory: Retained) -> list[tuple[str, Any]]:
        found, controller = list[tuple[str, Any]](), self.model.pilot.controller
        if controller:
            command, speeds = memory.actuation.command, memory.actuation.inputs
            obeys = obeyed(self.model.traits)
            found += [(x, getattr(command, x)) for x in ("thrust", "torque") if x in obeys]
            if speeds:
                found += [("rotor_speeds", speeds), ("saturated", memory.actuation.saturated)]
            found += controller.commands(memory.controller).items()
        if self.model.estimator:
            found += zip(ESTIMATE, (getattr(memory.estimate, name) for name in STATE), strict=True)
        if memory.sigmas:
            bias, rejected = memory.estimator.belief.state.bias, memory.estimator.refused
            found += zip(
                OF_A_FILTER, (bias.gyro, bias.accel, *memory.sigmas, rejected), strict=True
            )
        return found

    def _readings(self, given: Given, task: int) -> dict[str, Any]:
        """Of the estimator, which is task 0, or the controller."""
        found = {name: given.inputs[name] for name in READINGS}
        if task == 0 and isinstance(self.model.estimator, OnboardFilter):
            found["imu_fresh"] = given.inputs["magnetometer_fresh"]  # Which is all that it is for.
        if self._every[task] == 1:
            return found
        unseen = given.memory.unseen[task]
        return found | {k: greatest(found[k], getattr(unseen, k)) for k in Unseen.__annotations__}

    def _latched(self, given: Given) -> Retained:
        def unseen(task: int) -> Unseen:
            flags = Unseen(*map(self._readings(given, task).__getitem__, Unseen.__annotations__))
            return select(given.phase % self._every[task] == 0, Unseen(), flags)

        return replace(given.memory, unseen=(unseen(0), unseen(1)))

    def _time(self, given: Given) -> float:
        return given.steps * float(self.stride) * self.model.step

    def _flight(self, given: Given) -> Flight:
        """With the pilot's past."""
        memory = given.memory
        return replace(
            self._start,
            actuation=memory.actuation,
            memory=memory.controller,
            pending=memory.pending,
        )

    def _instant(self, given: Given, state: State, command: Command, task: int) -> Instant:
        model, reported = given.model, {name: given.inputs[name] for name in self.own_inputs}
        for name in (name for name in self._events if f"{name}_time" in reported):
            time = select(reported[name] > 0.0, reported[f"{name}_time"], math.nan)
            reported[f"{name}_time"] = time
        surroundings = model.body, model.world, model.atmosphere
        parts: list[tuple[Effector, Own]] = [(_Reported(reported), Own((), ()))]
        readings = self._readings(given, task)
        return Instant(self._time(given), state, ZERO, *surroundings, command, parts, {}, readings)

    def _started(self, given: Given) -> Retained:
        estimator: Any = given.model.estimator
        imu = ImuSample(given.inputs["gyro"], given.inputs["accel"])
        new = onboard.started(estimator.setting, given.memory.estimator, given.first_estimate, imu)
        return replace(given.memory, estimator=new, sigmas=onboard.sigmas(new))

    def _sampled(self, given: Given) -> Retained:
        estimator: Any = given.model.estimator
        tick = given.phase // self._every[0] if self._every[0] > 1 else given.phase
        new = estimator.sampled(given.memory.estimator, tick, self._readings(given, 0))
        return replace(given.memory, estimator=new)

    def _fused(self, given: Given) -> Retained:
        estimator: Any = given.model.estimator
        tick: Any = given.steps / float(self._every[0])
        new = onboard.fused(estimator.setting, given.memory.estimator, tick)
        return replace(given.memory, estimator=new, sigmas=onboard.sigmas(new))

    def _shown(self, given: Given) -> Retained:
        estimator: Any = given.model.estimator
        state = onboard.estimate(estimator.setting, given.memory.estimator)
        return replace(given.memory, estimate=state)

    def _estimated(self, given: Given) -> Retained:
        estimator, memory = given.model.estimator, given.memory
        assert isinstance(estimator, UserEstimator)
        command = Command(*map(given.inputs.__getitem__, COMMAND))  # By code that is not ours.
        if (pilot := given.model.pilot).controller:
            ended = select(given.phase > 0, given.phase * self.stride - 1, 0)
            command = pilot.arrived(replace(self._flight(given), steps=ended)).command
        now = self._instant(given, State(*map(given.inputs.__getitem__, STATE)), command, 0)
        dt = estimator.every.steps * self.model.step
        state, own = estimator.estimated(dt, now, memory.estimate, memory.estimator)
        return replace(memory, estimate=state, estimator=own)

    def _controlled(self, given: Given) -> Retained:
        pilot, memory, t = given.model.pilot, given.memory, self._time(given)
        state = memory.estimate or State(*map(given.inputs.__getitem__, STATE))
        assert pilot.mission is not None
        wanted = wanted_at(pilot.mission, t) if self.has_mission else wanted_of(given.inputs)
        instant = self._instant(given, state, memory.actuation.command, 1)
        dt, resting = pilot.every.steps * self.model.step, given.inputs["resting"] > 0.0
        now = Situation(t, dt, state, wanted, lambda: instant, resting)
        flight = pilot.decided(self._flight(given), now)
        pending = select(given.phase == 0, pilot.as_first(flight).pending, flight.pending)
        return replace(
            memory, actuation=flight.actuation, controller=flight.memory, pending=pending
        )
