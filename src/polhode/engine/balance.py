"""What a changing mass needs between steps: momentum kept over a jump, and an end at zero."""

import functools
import math
import operator
from dataclasses import replace

from polhode.algebra.elementary import greatest, least
from polhode.engine import dynamics
from polhode.engine.model import Flight, Model, Task, Weighing
from polhode.engine.monitor import poisoned
from polhode.engine.motion import Motion
from polhode.jit import branches, rarely, select
from polhode.physics.effector import Jump
from polhode.physics.ground import RESTING
from polhode.physics.mass import after_jump

_NOTHING = 1e-9  # Of the body's own mass or inertia.


def _jumps(model: Model, flight: Flight, extra_time: float | None) -> list[Jump]:
    now = dynamics.present(model, flight, extra_time)
    return [e.caught_up(now, own) or Jump(False, own.states, own.states) for e, own in now.parts]


class Balance(Task):
    def update(self, model: Model, flight: Flight) -> Flight:
        return rebalanced(model, flight, None)


def settled(model: Model, flight: Flight) -> Flight:
    """Where the state is as it was given, and the shares are already under way."""
    own = tuple(jump.after for jump in _jumps(model, flight, None))
    return replace(flight, motion=Motion(flight.motion.state, own))


@branches
def rebalanced(model: Model, flight: Flight, extra_time: float | None) -> Flight:
    due, *sides = zip(*_jumps(model, flight, extra_time), strict=True)
    if not rarely(functools.reduce(operator.or_, due)):
        return flight
    state, held = flight.motion.state, dynamics.held(model, flight)
    t = dynamics.clock(model, flight, extra_time)
    before, after = (dynamics.unloaded(model, held, t, Motion(state, own))[1] for own in sides)
    moved = after_jump(model.body, model.world, state, before, after)
    motion = Motion(select(flight.status == RESTING, state, moved), sides[1])
    return replace(flight, motion=motion, carried=model.integrator.carried(motion))


def weighed(model: Model, before: Flight, after: Flight, is_finite: bool) -> Flight:
    """After a step. A run whose mass is gone diverges.

    The step in which that happens may not come out finite, so its first slope is asked too.
    """
    held, end = dynamics.held(model, after), dynamics.clock(model, after, model.step)
    own = model.body.inertia.tensor.full().diagonal

    def weight(motion: Motion) -> tuple[float, float]:
        """The least of the mass and the moments, against the body's own, and the added mass."""
        body = dynamics.instant(model, held, end, motion).body
        moments = map(operator.truediv, body.inertia.tensor.full().diagonal, own)
        return functools.reduce(
            least, moments, body.mass / model.body.mass
        ), body.mass - model.body.mass

    (left, added), past = weight(after.motion), after.weighing
    foreseen = weight(before.motion + dynamics.slope(model, before) * model.step)[0]
    left = least(least(past.least_left, left), select(is_finite, math.inf, foreseen))
    now = Weighing(left, least(past.least_added, added), greatest(past.most_added, added))
    was_sound = before.motion.state.position.x == before.motion.state.position.x
    motion = poisoned(after.motion, select(left <= _NOTHING, math.nan, 1.0))
    carried = select(left <= _NOTHING, model.integrator.carried(motion), after.carried)
    return replace(after, motion=motion, carried=carried, weighing=select(was_sound, now, past))
