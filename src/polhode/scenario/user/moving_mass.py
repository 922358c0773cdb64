"""Works out, from a user's model, how the mass that it adds moves and changes its shape."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any

from polhode.algebra.matrix import Mat3
from polhode.algebra.vector import ZERO
from polhode.engine.user_model import SHARE, UserModel
from polhode.errors import InputError
from polhode.jit import leaves, rebuild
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

    def __call__(self, offer: Mapping[str, Any]) -> tuple[Share, Share]:
        if self.program is None:
            return _share(self.code.with_zeros(offer), ZERO, self.fields), self.like
        numbers = evaluated(self.program, [*self.code.numbers_of(offer), 0.0])
        return rebuild((self.like, self.like), numbers)


def _share(results: Mapping[str, Any], velocity: Any, fields: tuple[bool, bool]) -> Share:
    (mass, position, inertia), (moves, deforms) = map(results.__getitem__, SHARE), fields
    return Share(
        mass, position if moves else None, inertia if deforms else None, velocity if moves else None
    )


def with_motion(model: UserModel, key: str, binder: Binder) -> UserModel:
    code: UserCode = model.function.code
    program = code.traced.program if code.traced else _traced_if_needed(code, key, binder)
    if SHARE[1] in code.returns and SHARE[0] not in code.returns:
        code.refuse(f"returns '{SHARE[1]}' but no '{SHARE[0]}'.\nReturn the mass that is there.")
    steady = {*model.function.parameter_names(model.function.parameters), "gravity"}

    def varies(result: str) -> bool:
        if result not in code.returns or program is None:
            return result in code.returns
        flags = code.depends(program, [result])
        return any(leaves(tuple(each for name, each in flags.items() if name not in steady)))

    if not any(fields := (varies(SHARE[1]), varies(SHARE[2]))):
        return model
    states = [name for name, _ in model.state_names.shapes]  # type: ignore[attr-defined]
    motion = MassMotion(
        code, program and _differentiated(code, program, (*states,), fields), fields
    )
    return replace(model, moving=motion.like, motion=motion)


@functools.lru_cache(maxsize=32)
def _differentiated(
    code: UserCode, program: Program, states: Sequence[str], fields: tuple[bool, bool]
) -> Program:
    """Along the time and the model's own states. What else it changes with counts as a jump."""
    places, count = code.by_key(range(code.inputs)), code.inputs + 1

    def along(inner: Program, numbers: list[Any]) -> list[Any]:
        results, rates = code.all_of(evaluated(program, numbers)), list[Any]([None] * count)
        flows = {"t": 1.0} | {name: results[f"{name}_rate"] for name in states}
        for name in flows.keys() & places.keys():
            for place, rate in zip(leaves(places[name]), leaves(flows[name]), strict=True):
                rates[place] = rate
        return [0.0 if each is None else each for each in tangents(inner, numbers, rates)]

    def share(numbers: list[Any]) -> Share:
        velocity = code.all_of(along(program, numbers))[SHARE[1]]
        return _share(code.all_of(evaluated(program, numbers)), velocity, fields)

    first = Program.of(share, count)
    return Program.of(lambda numbers: (*evaluated(first, numbers), *along(first, numbers)), count)


def _traced_if_needed(code: UserCode, key: str, binder: Binder) -> Program | None:
    """With compiled=False, a function is traced only if its source shows a mass that may move."""
    words = _words(code.function)
    code.returns -= {*SHARE} - words
    if words.isdisjoint(SHARE[1:]):
        return None
    try:
        with CALLING:
            program, key_sets = traced(code)
    except InputError:
        message = (
            "it cannot be traced, so a move of its added mass is taken as a jump at each step. "
            "That keeps the momentum, but is accurate only to first order in the step."
        )
        binder.checks.doubt(f"{key}.function", True, message)
        return None
    code.returns = frozenset(name for keys in key_sets for name in keys)
    return program


def _words(function: Callable[..., Any]) -> set[str]:
    """The text constants in it, and in the user's functions that it can reach."""
    own: list[CodeType] = [function.__code__] if hasattr(function, "__code__") else []
    constants = (each for code in (*own, *Snapshot(function).codes) for each in code.co_consts)
    flat = (x for each in constants for x in (each if isinstance(each, tuple) else (each,)))
    return {each.lower() for each in flat if isinstance(each, str)}
