"""The task that estimates the state for the controller, and how far that is from the truth."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from polhode.algebra.elementary import greatest
from polhode.algebra.quaternion import Quat, normalized
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, dot, norm
from polhode.engine import dynamics, sensors
from polhode.engine.model import Flight, Model, Task
from polhode.engine.user import Names, UserFunction, state_outputs, vehicle_offer
from polhode.jit import leaves, select, sqrt, value
from polhode.logs.legend import ESTIMATE, ESTIMATION_ERRORS, ESTIMATION_SCORES, error_of
from polhode.physics.body import Body
from polhode.physics.effector import Instant, Numbers, Output

PARTS = {"position": ZERO, "velocity": ZERO, "attitude": Quat(0.0, 0.0, 0.0, 0.0)}
PARTS |= {"angular_velocity": ZERO}
# The name, the letter in columns and the unit of each part of the error.
ERRORS = (("position", "p", "m"), ("velocity", "v", "m/s"), ("attitude", "r", "rad"))
SCORES = (*(f"{name}_error_rms" for name, _, _ in ERRORS), "nees_mean")

Errors = tuple[Vec3, Vec3, Vec3]


@value
class Estimate:
    """As of the estimator's last update."""

    state: State
    errors: Errors
    squares: Numbers  # The sum of each error's square, over the updates.
    updates: int
    memory: Any  # The estimator's own.

    @staticmethod
    def blank(state: State, memory: Any) -> "Estimate":
        return Estimate(state, (ZERO, ZERO, ZERO), (0.0, 0.0, 0.0), 0, memory)

    def followed_by(self, state: State, truth: State, memory: Any) -> "Estimate":
        """Errors are the estimate less the truth, in world axes: R̂ = Exp(r) R."""
        turn = ROTATIONS.log_map(state.attitude @ truth.attitude.conjugate())
        errors = state.position - truth.position, state.velocity - truth.velocity, turn
        squares = (past + dot(new, new) for past, new in zip(self.squares, errors, strict=True))
        return Estimate(state, errors, tuple(squares), self.updates + 1, memory)


class Estimator(Task):
    FOLLOWS_PILOT = False

    def shown(self, model: Model, flight: Flight) -> State:
        """To the controller."""
        state: State = flight.estimate.state
        return state

    @property
    def blank_memory(self) -> Any:
        """Of the right shape, before it has begun."""
        raise NotImplementedError

    def watched(self, flight: Flight) -> Numbers:
        """The numbers that end a run if they stop being finite."""
        return flight.estimate.squares

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        estimate, count = flight.estimate, greatest(flight.estimate.updates, 1)
        state, q = estimate.state, estimate.state.attitude
        yield Output(ESTIMATE, "Position", "m", "estimated_p", state.position, "")
        yield Output(ESTIMATE, "Velocity", "m/s", "estimated_v", state.velocity, "")
        yield Output(ESTIMATE, "Attitude quaternion", "", "estimated_q", q, "")
        yield Output(
            ESTIMATE, "Angular velocity", "rad/s", "estimated_w", state.angular_velocity, ""
        )
        for (name, letter, unit), error, squares in zip(
            ERRORS, estimate.errors, estimate.squares, strict=True
        ):
            (_, title), rms = error_of(name), sqrt(squares / count)
            yield Output(ESTIMATION_ERRORS, title, unit, f"error_{letter}", error, "")
            yield Output(ESTIMATION_ERRORS, f"{title}'s size", unit, f"{name}_error", norm(error))
            yield Output(ESTIMATION_SCORES, f"{title}'s RMS", unit, f"{name}_error_rms", rms)


@value
class UserEstimator(Estimator):
    """Its memory is its own states, and a 1 for each of `PARTS` that it has returned so far."""

    function: UserFunction
    state_names: Names
    first_states: Numbers
    reading_names: tuple[str, ...]
    body: Body  # As it believes it to be.
    gravity: float

    def states(self, numbers: Numbers) -> dict[str, Any]:
        named = self.state_names(numbers)
        return named | {"attitude": Quat(*named["attitude"])} if "attitude" in named else named

    def offer(self, t: float, dt: float, now: Instant, numbers: Numbers) -> dict[str, Any]:
        """It has no state of the vehicle, nor any air data."""
        known = {"t": t, "dt": dt, "command": now.command}
        known["rotor_speeds"] = now.named().get("rotor_speeds", ())
        return known | vehicle_offer(self.body, self.gravity) | self.states(numbers)

    @property
    def blank_memory(self) -> Any:
        return self.first_states, (0.0,) * len(PARTS)

    def begin(self, model: Model, flight: Flight) -> Flight:
        blank = Estimate.blank(flight.motion.state, self.blank_memory)
        return self.update(model, replace(flight, estimate=blank))

    def update(self, model: Model, flight: Flight) -> Flight:
        past, truth = flight.estimate, flight.motion.state
        t, dt = flight.steps * model.step, self.every.steps * model.step
        now = dynamics.instant(model, dynamics.lately_held(model, flight), t, flight.motion)
        now.readings = sensors.readings(model, flight, self.every)
        state, memory = self.estimated(dt, now, past.state, past.memory)
        return replace(flight, estimate=past.followed_by(state, truth, memory))

    def estimated(self, dt: float, now: Instant, past: State, memory: Any) -> tuple[State, Any]:
        """A part that the function has never returned is that of `now.state`."""
        numbers, given = memory
        offer = self.offer(now.t, dt, now, numbers)
        offer |= {name: now.readings[name] for name in self.reading_names}
        result = self.function.code(offer | self.function.parameter_names(self.function.parameters))
        kept = tuple(result.get(name, old) for name, old in self.states(numbers).items())
        parts = {
            name: select(was > 0.0, getattr(past, name), getattr(now.state, name))
            for name, was in zip(PARTS, given, strict=True)
        }
        parts |= {name: result[name] for name in PARTS if name in result}
        if "attitude" in result:
            parts["attitude"] = normalized(result["attitude"])
        given = tuple(
            1.0 if name in result else was for name, was in zip(PARTS, given, strict=True)
        )
        return State(**parts), (tuple(leaves(kept)), given)

    def watched(self, flight: Flight) -> Numbers:
        rate = flight.estimate.state.angular_velocity
        return *Estimator.watched(self, flight), *rate, *flight.estimate.memory[0]

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        yield from Estimator.outputs(self, model, flight, extra_time)
        yield from state_outputs("estimator", self.states(flight.estimate.memory[0]))
