"""The task that follows the mission and gives the commands."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from polhode.algebra.elementary import greatest
from polhode.algebra.vector import dot
from polhode.control.mission import Mission, Wanted, cross_track, wanted_at
from polhode.control.mixer import Actuation, Mixer
from polhode.control.potential_field import bent
from polhode.control.tracker import Controller, Situation
from polhode.engine import dynamics, sensors
from polhode.engine.delay import Delay, Issued
from polhode.engine.model import Flight, Model, Score, Stage, Task
from polhode.engine.rates import Every
from polhode.jit import Table, rough, select, value
from polhode.logs.legend import (
    COMMANDS,
    MISSION,
    ROTOR_COMMANDS,
    SATURATED,
    TRACKING_RMS,
    WANTED_POSITION,
    WANTED_YAW,
)
from polhode.physics.effector import Command, Instant, Numbers, Output, obeyed
from polhode.physics.ground import RESTING


@value
class Pilot(Task):
    """The command is an `order` that is held, or else the `controller`'s."""

    order: Command | Numbers | None  # Numbers are the mixer's own inputs.
    controller: Controller | None
    mixer: Mixer | None
    mission: Mission | None
    inputs: Numbers  # Those that the mixer does not set, unless the controller does.
    delay: Delay | None = None  # Of the controller's commands.
    logged_as: str = ""  # The name of the columns of the mixer's inputs, if they have any.
    imposed: Numbers | None = None  # In their place, from outside, where these are not NaN.
    outside: Every | None = None  # When an order or an input from outside may change.
    timetable: Table[Wanted] | None = None  # The mission at each update, where that saves time.
    off_track_as: str = ""  # The column of the cross-track error, if the mission has straight legs.

    def is_idle(self, flight: Flight) -> bool:
        return self.mission is None

    @property
    def stages(self) -> list[Stage]:
        return [Stage(self.every, self.update, bool(self.controller and self.controller.is_large))]

    @property
    def changes(self) -> Every | None:
        if self.delay and self.delay.rest is not None:
            return Every(1)
        return self.outside or (self.every if self.controller else None)

    def _actuated(self, order: Command | Numbers | Actuation, flight: Flight) -> Actuation:
        if self.mixer:
            return self.mixer.held_to(flight.top_speed).actuate(order)
        assert isinstance(order, Command)
        return Actuation(order, (), 0.0)

    def actuation(self, flight: Flight) -> Actuation:
        held: Actuation = (
            flight.actuation if self.order is None else self._actuated(self.order, flight)
        )
        return held

    def _imposed(self, inputs: Numbers) -> Numbers:
        if self.imposed is None:
            return inputs
        return tuple(
            select(x == x, x, usual) for x, usual in zip(self.imposed, inputs, strict=True)
        )

    def other_inputs(self, flight: Flight) -> Numbers:
        own = self.controller and self.controller.inputs(flight.memory)
        return self._imposed(own or self.inputs)

    def issued(self, flight: Flight) -> Issued:
        actuation = self.actuation(flight)
        return Issued(actuation.command, actuation.inputs + self.other_inputs(flight))

    def arrived(self, flight: Flight) -> Issued:
        """What the effectors are given. What comes from outside is not delayed."""
        if self.delay is None or self.order is not None:
            return self.issued(flight)
        late = self.delay.arrived((self.issued(flight), *flight.pending), self.every, flight.steps)
        mixed = len(late.inputs) - len(self.inputs)
        return Issued(late.command, late.inputs[:mixed] + self._imposed(late.inputs[mixed:]))

    def wanted(self, model: Model, flight: Flight, extra_time: float) -> Wanted:
        assert self.mission is not None
        t = flight.steps * model.step + extra_time
        planned = self._own_aim(model, flight) or wanted_at(self.mission, t)
        wanted: Wanted = flight.detour.added_to(planned) if flight.detour else planned
        return wanted

    def _own_aim(self, model: Model, flight: Flight) -> Wanted | None:
        state = flight.motion.state
        return self.controller.aim(model.world, state, flight.memory) if self.controller else None

    def begin(self, model: Model, flight: Flight) -> Flight:
        return self.as_first(self.update(model, flight))

    def as_first(self, flight: Flight) -> Flight:
        """The first command is taken to have stood since before the start."""
        if not flight.pending:
            return flight
        return replace(flight, pending=(self.issued(flight),) * len(flight.pending))

    def update(self, model: Model, flight: Flight) -> Flight:
        assert self.mission is not None
        state, t, past = flight.motion.state, flight.steps * model.step, flight.score
        if self.timetable is None:
            wanted = wanted_at(self.mission, t)
        else:
            wanted = self.timetable[self.every.count(flight.steps)]
        if flight.detour and model.proximity and (field := self.mission.find(t).field):
            dt = self.every.steps * model.step
            detour = bent(flight.detour, field, model.proximity.obstacles, wanted, t, dt)
            flight, wanted = replace(flight, detour=detour), detour.added_to(wanted)
        wanted = rough(self._own_aim(model, flight) or wanted)
        squared = dot(error := wanted.position - state.position, error)
        worst = greatest(past.worst, squared)
        flight = replace(flight, score=Score(past.updates + 1, past.squared_error + squared, worst))
        if self.order is not None or self.controller is None:
            return flight
        return self.commanded(model, flight, wanted)

    def commanded(self, model: Model, flight: Flight, wanted: Wanted) -> Flight:
        """After one update of the controller."""
        seen = as_seen(model, flight)
        now = Situation(
            flight.steps * model.step,
            self.every.steps * model.step,
            seen.motion.state,
            wanted,
            functools.partial(before_update, model, seen),
            resting=flight.status == RESTING,
            top_speed=flight.top_speed,
        )
        return self.decided(flight, now)

    def decided(self, flight: Flight, now: Situation) -> Flight:
        """All that a flight computer does too. Of the flight it takes only its own past."""
        assert self.controller is not None
        pending = flight.pending and (self.issued(flight), *flight.pending[:-1])
        arriving = tuple(each.inputs for each in pending[-2:])
        now = replace(now, saturated=flight.actuation.saturated > 0.0, arriving=arriving)
        order, memory = self.controller.update(now, flight.memory)
        return replace(
            flight, actuation=self._actuated(order, flight), memory=memory, pending=pending
        )

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        if self.mission is not None:
            wanted, score = self.wanted(model, flight, extra_time), flight.score
            yield Output(*WANTED_POSITION, "m", "wanted_p", wanted.position, "")
            yield Output(*WANTED_YAW, "rad", "wanted_yaw", wanted.yaw)
            yield Output(*TRACKING_RMS, "m", "tracking_rmse", score.rms)
            if self.off_track_as:
                across = cross_track(wanted, flight.motion.state.position)
                yield Output(MISSION, "Cross-track error", "m", self.off_track_as, across)
        has_only_inputs = self.inputs and not obeyed(model.traits)
        if self.mixer or (self.controller and not has_only_inputs):
            command = self.actuation(flight).command
            yield Output(COMMANDS, "Thrust", "N", "thrust", command.thrust)
            yield Output(COMMANDS, "Torque", "N m", "torque", command.torque)

    def later_outputs(self, flight: Flight) -> Iterable[Output]:
        """Those that follow the effectors' in a log."""
        if self.mixer:
            yield Output(*SATURATED, "", "saturated", self.actuation(flight).saturated)
        if self.controller:
            yield from self.controller.outputs(flight.memory)
        if self.mixer and self.logged_as:
            speeds = self.actuation(flight).inputs
            yield Output(ROTOR_COMMANDS, "Commanded speeds", "rad/s", self.logged_as, speeds)


def as_seen(model: Model, flight: Flight) -> Flight:
    """By the controller."""
    if model.estimator is None:
        return flight
    return replace(flight, motion=flight.motion.with_state(model.estimator.shown(model, flight)))


def before_update(model: Model, flight: Flight) -> Instant:
    """With the inputs of the step that has just ended."""
    delay = model.pilot.delay
    if delay and delay.rest is not None:
        model = replace(
            model, pilot=replace(model.pilot, delay=delay.at_the_end(model.pilot.every))
        )
    now = dynamics.present(model, flight)
    now.readings = sensors.readings(model, flight, model.pilot.every)
    return now
