"""The task that follows the mission and gives the commands."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from polhode.algebra.elementary import greatest
from polhode.algebra.vector import dot
from polhode.control.mission import Mission, Wanted, wanted_at
from polhode.control.mixer import Actuation, Mixer
from polhode.control.tracker import Controller, Situation
from polhode.engine import dynamics
from polhode.engine.model import Flight, Model, Score, Task
from polhode.engine.rates import Every
from polhode.jit import Table, rough, select, sqrt, value
from polhode.logs.legend import COMMANDS, SATURATED, TRACKING_RMS, WANTED_POSITION, WANTED_YAW
from polhode.physics.effector import Command, Numbers, Output
from polhode.physics.ground import RESTING


@value
class Pilot(Task):
    """The command is an `order` that is held, or else the `controller`'s."""

    order: Command | Numbers | None  # Numbers are the mixer's own inputs.
    controller: Controller | None
    mixer: Mixer | None
    mission: Mission | None
    inputs: Numbers  # Those that the mixer does not set, unless the controller does.
    imposed: Numbers | None = None  # In their place, from outside, where these are not NaN.
    outside: Every | None = None  # When an order or an input from outside may change.
    timetable: Table[Wanted] | None = None  # The mission at each update, where that saves time.

    def is_idle(self, flight: Flight) -> bool:
        return self.mission is None

    @property
    def changes(self) -> Every | None:
        return self.outside or (self.every if self.controller else None)

    def _actuated(self, order: Command | Numbers | Actuation) -> Actuation:
        if self.mixer:
            return self.mixer.actuate(order)
        assert isinstance(order, Command)
        return Actuation(order, (), 0.0)

    def actuation(self, flight: Flight) -> Actuation:
        held: Actuation = flight.actuation if self.order is None else self._actuated(self.order)
        return held

    def other_inputs(self, flight: Flight) -> Numbers:
        inputs = (self.controller and self.controller.inputs(flight.memory)) or self.inputs
        if self.imposed is None:
            return inputs
        return tuple(
            select(x == x, x, usual) for x, usual in zip(self.imposed, inputs, strict=True)
        )

    def wanted(self, model: Model, flight: Flight, extra_time: float) -> Wanted:
        assert self.mission is not None
        return wanted_at(self.mission, flight.steps * model.step + extra_time)

    def update(self, model: Model, flight: Flight) -> Flight:
        assert self.mission is not None
        state, t, past = flight.motion.state, flight.steps * model.step, flight.score
        if self.timetable is None:
            wanted = wanted_at(self.mission, t)
        else:
            wanted = self.timetable[self.every.count(flight.steps)]
        wanted = rough(wanted)
        squared = dot(error := wanted.position - state.position, error)
        worst = greatest(past.worst, squared)
        flight = replace(flight, score=Score(past.updates + 1, past.squared_error + squared, worst))
        if self.order is not None or self.controller is None:
            return flight
        now = Situation(
            t,
            self.every.steps * model.step,
            state,
            wanted,
            functools.partial(dynamics.present, model, flight),
            resting=flight.status == RESTING,
            saturated=flight.actuation.saturated > 0.0,
        )
        order, memory = self.controller.update(now, flight.memory)
        return replace(flight, actuation=self._actuated(order), memory=memory)

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        if self.mission is not None:
            wanted, score = self.wanted(model, flight, extra_time), flight.score
            yield Output(*WANTED_POSITION, "m", "wanted_p", wanted.position, "")
            yield Output(*WANTED_YAW, "rad", "wanted_yaw", wanted.yaw)
            rms = sqrt(score.squared_error / greatest(score.updates, 1))
            yield Output(*TRACKING_RMS, "m", "tracking_rmse", rms)
        if self.controller or self.mixer:
            command = self.actuation(flight).command
            yield Output(COMMANDS, "Thrust", "N", "thrust", command.thrust)
            yield Output(COMMANDS, "Torque", "N m", "torque", command.torque)

    def later_outputs(self, flight: Flight) -> Iterable[Output]:
        """Those that follow the effectors' in a log."""
        if self.mixer:
            yield Output(*SATURATED, "", "saturated", self.actuation(flight).saturated)
        if self.controller:
            yield from self.controller.outputs(flight.memory)
