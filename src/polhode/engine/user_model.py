"""A user's model, as an effector."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import rotate
from polhode.engine.user import Names, Offer, UserFunction, effector_offer, state_outputs
from polhode.jit import branches, leaves, rebuild, select, suited, value
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Jump, Numbers, Output, Own, Traits
from polhode.physics.mass import Share, with_reaction

FORCES = ("force_world", "force_body", "torque_body")
SHARE = ("added_mass", "added_mass_position", "added_mass_inertia")

_fields = operator.attrgetter("mass", "position", "inertia", "velocity")
_IN_STEP, _MASS_JUMP = (1e-10, 1e-6), (1e-6, 1e-5)  # Of a quantity's size, in each precision.


@value
class ShareMotion:
    """A share's position and inertia also change as its mass drains, which is no motion."""

    actual: Share  # Its velocity is that of the motion alone.
    change: Share  # The derivative of each field.
    reshaping: Mat3 | None  # The part of the inertia's that is motion.


@value
class UserModel(Effector):
    """Its states are the user's, and then those of a share that moves or changes its shape.

    Such a share is integrated from its derivatives, which the function's own results then correct.
    So the body feels a kink or a jump in them, which no derivative shows, as an impulse.
    """

    function: UserFunction
    name: str  # Which goes before its names outside it, unless it is empty.
    state_names: Names
    input_names: tuple[str, ...]
    input_limits: tuple[tuple[float, float], ...]
    output_units: tuple[tuple[str, str], ...]
    irreversible: str = ""
    moving: Share | None = None  # Zeros in the fields that are integrated.
    motion: Callable[[Offer], ShareMotion] | Any = None

    def traits(self) -> Traits:
        returns = self.function.code.returns
        return Traits(
            obeys=("thrust", "torque"),
            feels_air=True,
            twists=not returns.isdisjoint(("torque_body", *SHARE[1:])),
            irreversible=self.irreversible,
            pulses=True,
            is_unchecked=True,
            reads=self.function.code.reads,
            changes_mass=not returns.isdisjoint(SHARE),
            jumps=self.moving is not None,
        )

    def outside(self, name: str) -> str:
        return f"{self.name}_{name}" if self.name else name

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return dict(zip(map(self.outside, self.input_names), self.input_limits, strict=True))

    def states(self) -> tuple[str, ...]:
        found = state_outputs(self.name or "model", self.state_names(itertools.repeat(0.0)))
        return tuple(name for each in found for name in each.columns)

    def _own_names(self, own: Own) -> dict[str, Any]:
        return self.state_names(own.states) | dict(zip(self.input_names, own.inputs, strict=True))

    def named(self, now: Instant, own: Own) -> Mapping[str, Any]:
        return {self.outside(name): each for name, each in self._own_names(own).items()}

    def offer(self, now: Instant, own: Own) -> Offer:
        return effector_offer(now).including(self._own_names(own))

    def _completed(self, now: Instant, own: Own) -> Offer:
        return self.function.completed(self.offer(now, own))

    def watched(self, states: Numbers) -> Numbers:
        return states[: len(states) - len(leaves(self.moving))]

    def _integrated(self, own: Own) -> Share:
        assert self.moving is not None
        return rebuild(self.moving, own.states[len(self.watched(own.states)) :])

    def share(self, now: Instant, own: Own) -> Share | None:
        code = self.function.code
        if code.returns.isdisjoint(SHARE):
            return None
        result = code.with_zeros(self._completed(now, own))
        found = Share(*(result[key] if key in code.returns else None for key in SHARE))
        if self.moving is None:
            return found
        moving = self._integrated(own)
        position, inertia = moving.position or found.position, moving.inertia or found.inertia
        return Share(found.mass, position, inertia, moving.velocity)

    @branches
    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        offer, per_mass = self._completed(now, own), now.body.inverse_mass
        result = self.function.code(offer)
        if "force_world" in result:
            load = load.plus(result["force_world"] * per_mass)
        if "force_body" in result:
            load = load.plus(rotate(now.state.attitude, result["force_body"]) * per_mass)
        load = load.plus(torque=result.get("torque_body"))
        rates = leaves(tuple(result[f"{name}_rate"] for name in self.state_names(own.states)))
        if self.moving is None:
            return load, tuple(rates)
        motion, share = self.motion(offer), self._integrated(own)
        felt = replace(change := motion.change, inertia=motion.reshaping)
        load = with_reaction(
            load, now.body, now.state, replace(share, mass=motion.actual.mass), felt
        )
        if share.velocity and change.position and motion.actual.velocity:
            draining = change.position - motion.actual.velocity
            change = replace(change, position=share.velocity + draining)
        return load, (*rates, *leaves(change))

    def caught_up(self, now: Instant, own: Own) -> Jump | None:
        if self.moving is None:
            return None
        motion, share = self.motion(self._completed(now, own)), self._integrated(own)
        actual, moment = motion.actual, total(now.body.inertia.tensor.full().diagonal)
        scales = now.body.mass, 1.0, moment, 1.0
        offs = map(_apart, _fields(share), _fields(actual), scales, [_IN_STEP] * 4)
        # What changes with a jump in the mass has been dropped or taken on, and has not moved.
        dropped = _apart(share.mass, actual.mass, 0.0, _MASS_JUMP)
        position = select(dropped, actual.position, share.position)
        inertia = select(dropped, actual.inertia, share.inertia)
        before, kept = (
            Share(actual.mass, position, inertia, share.velocity),
            self.watched(own.states),
        )
        return Jump(
            functools.reduce(operator.or_, offs), (*kept, *leaves(before)), (*kept, *leaves(actual))
        )

    def results(self, now: Instant, own: Own) -> Mapping[str, Any]:
        if not self.output_units:
            return {}
        result = self.function.code.with_zeros(self._completed(now, own))
        return {self.outside(name): result[name] for name, _ in self.output_units}

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        yield from state_outputs(self.name or "model", self.state_names(own.states))
        for name, held in zip(self.limits(), own.inputs, strict=True):
            yield Output("Inputs", name, "", name, held)
        results = self.results(now, own)
        for (name, result), (_, unit) in zip(results.items(), self.output_units, strict=True):
            yield Output("Outputs", name, unit, name, result)


def _apart(a: Any, b: Any, scale: float, tolerance: tuple[float, float]) -> bool:
    if a is None:
        return False
    distance = total(abs(x - y) for x, y in zip(leaves(a), leaves(b), strict=True))
    apart: bool = distance > suited(distance, *tolerance) * (total(map(abs, leaves(b))) + scale)
    return apart
