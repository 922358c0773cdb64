"""Works out, from a user's model, how the mass that it adds moves and changes its shape."""

import functools
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any

from polhode.algebra.matrix import Mat3
from polhode.algebra.vector import ZERO
from polhode.engine.user_model import SHARE, ShareMotion, UserModel
from polhode.errors import InputError
from polhode.jit import leaves, rebuild, select
from polhode.jit.program import Program
from polhode.jit.tangents import tangents
from polhode.physics.mass import Share
from polhode.scenario.user.binder import CALLING, Binder
from polhode.scenario.user.code import UserCode, evaluated
from polhode.scenario.user.side_effects import Snapshot
from polhode.scenario.user.tracer import traced

SHARE_LIKES = dict(zip(SHARE, (0.0, ZERO, Mat3(ZERO, ZERO, ZERO)), strict=True))


@dataclass(frozen=True)
class MassMotion:
    """Gives the fields of a share that `like` has, and their derivatives in time."""

    code: UserCode
    program: Program | None  # None for a function that cannot be traced.
    fields: tuple[bool, bool]  # Whether the position varies, and the inertia.

    @property
    def like(self) -> Share:
        return _share(SHARE_LIKES, ZERO, self.fields)

    def __call__(self, offer: Mapping[str, Any]) -> ShareMotion:
        like = self.like
        still = ShareMotion(like, like, like.inertia.full() if like.inertia else None)
        if self.program is None:
            return replace(still, actual=_share(self.code.with_zeros(offer), ZERO, self.fields))
        return rebuild(still, evaluated(self.program, [*self.code.numbers_of(offer), 0.0]))


def _share(results: Mapping[str, Any], velocity: Any, fields: tuple[bool, bool]) -> Share:
    (mass, position, inertia), (moves, deforms) = map(results.__getitem__, SHARE), fields
    return Share(
        mass, position if moves else None, inertia if deforms else None, velocity if moves else None
    )


def with_motion(model: UserModel, key: str, binder: Binder, held: Collection[str]) -> UserModel:
    """`held` are the names that change only in jumps: inputs and flags."""
    code: UserCode = model.function.code
    program = code.traced.program if code.traced else _traced_if_needed(code, key, binder)
    if SHARE[1] in code.returns and SHARE[0] not in code.returns:
        code.refuse(f"returns '{SHARE[1]}' but no '{SHARE[0]}'.\nReturn the mass that is there.")
    steady = {*model.function.parameter_names.names, "gravity"}

    def causes(result: str) -> set[str]:
        """The arguments that it depends on and that change in flight."""
        if result not in code.returns or program is None:
            return {"t"} if result in code.returns else set()
        return {
            k for k, flags in code.depends(program, [result]).items() if any(leaves(flags))
        } - steady

    draining, moving, reshaping = map(causes, SHARE)
    if not any(fields := (bool(moving), bool(reshaping))):
        return model
    states = model.state_names.names
    for name in sorted(moving - draining - {"t", "command", *states, *held})[:1]:
        message = (
            f"its added_mass_position depends on '{name}', which is not its own state, so the move "
            "is taken as a jump at each step. The velocity and an IMU will not show it. Give this "
            "model that state."
        )
        binder.checks.doubt(f"{key}.function", True, message)
    motion = MassMotion(code, program and _differentiated(code, program, states, fields), fields)
    return replace(model, moving=motion.like, motion=motion)


@functools.lru_cache(maxsize=32)
def _differentiated(
    code: UserCode, program: Program, states: Sequence[str], fields: tuple[bool, bool]
) -> Program:
    """Along the time and the model's own states. What else it changes with counts as a jump.

    While one of those changes the mass, what it does to the position and the inertia is no motion.
    """
    places, count = code.by_key(range(code.inputs)), code.inputs + 1
    weighty = leaves(tuple(code.depends(program, SHARE[:1]).values()))

    def flow(numbers: list[Any]) -> dict[int, Any]:
        results = code.all_of(evaluated(program, numbers))
        rates = {"t": 1.0} | {name: results[f"{name}_rate"] for name in states}
        pairs = (
            zip(leaves(places[k]), leaves(rates[k]), strict=True) for k in rates if k in places
        )
        return dict(itertools.chain(*pairs))

    def along(inner: Program, numbers: list[Any], rates: Mapping[int, Any]) -> list[Any]:
        found = tangents(inner, numbers, [*map(rates.get, range(count))])
        return [0.0 if each is None else each for each in found]

    def moving(numbers: list[Any]) -> dict[str, Any]:
        rates = flow(numbers)
        for place in (place for place in rates if weighty[place]):
            drain = code.all_of(along(program, numbers, {place: rates[place]}))[SHARE[0]]
            rates[place] = select(drain == 0.0, rates[place], 0.0)
        return code.all_of(along(program, numbers, rates))

    def actual(numbers: list[Any]) -> Share:
        return _share(code.all_of(evaluated(program, numbers)), moving(numbers)[SHARE[1]], fields)

    def motion(numbers: list[Any]) -> tuple[Any, ...]:
        reshaping = moving(numbers)[SHARE[2]] if fields[1] else None
        return (*evaluated(first, numbers), *along(first, numbers, flow(numbers)), reshaping)

    first = Program.of(actual, count)
    return Program.of(motion, count)


def _traced_if_needed(code: UserCode, key: str, binder: Binder) -> Program | None:
    """With compiled=False, a function is traced only if its source shows a mass that may move."""
    words = _words(code.function)
    code.returns -= {*SHARE} - words
    if words.isdisjoint(SHARE[1:]):
        return None
    try:
        with CALLING:
            found = traced(code)
    except InputError:
        message = (
            "it cannot be traced, so a move of its added mass is taken as a jump at each step. "
            "That keeps the momentum, but is accurate only to first order in the step."
        )
        binder.checks.doubt(f"{key}.function", True, message)
        return None
    code.returns = found.returns
    return found.program


def _words(function: Callable[..., Any]) -> set[str]:
    """The text constants in it, and in the user's functions that it can reach."""
    own: list[CodeType] = [function.__code__] if hasattr(function, "__code__") else []
    constants = (each for code in (*own, *Snapshot(function).codes) for each in code.co_consts)
    flat = (x for each in constants for x in (each if isinstance(each, tuple) else (each,)))
    return {each.lower() for each in flat if isinstance(each, str)}
