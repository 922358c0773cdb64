"""Ties a scenario's own functions to their arguments, and traces each of them once."""

import hashlib
import json
import threading
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from polhode.engine.user import NUMBER, UserFunction
from polhode.jit.program import Program
from polhode.recent import Recent, contents, exact_key
from polhode.scenario.checks import Checks
from polhode.scenario.user.code import Results, Traced, UserCode
from polhode.scenario.user.fingerprint import fingerprint
from polhode.scenario.user.layout import Layout, flat
from polhode.scenario.user.names import folded
from polhode.scenario.user.tracer import traced
from polhode.scenario.user.witness import verify

Programs = dict[tuple[str, int], Traced]  # By the key of the table, and the count of inputs.

CALLING = threading.RLock()  # Two threads that set up one function would see each other's calls.

_TRACED = Recent[Traced](32)  # By a function's fingerprint and signature.
_VERIFIED = Recent[bool](32)  # By those too, with its program and what that was tried on.


class Scope(NamedTuple):
    """What a function may take besides its parameters, with an example of each."""

    offered: Mapping[str, Any]
    own: Mapping[str, str]  # Those that the user named, by their spelling in the scenario.
    on_request: Mapping[str, Any]  # Given only to an argument with no default.
    inputs: Collection[str]
    flags: Collection[str]  # The names that stand for an event's flag or time.


class Binder:
    """A function that is not among the `known` programs is left `untried`, for `verify`."""

    def __init__(self, known: Programs, compiled: bool, checks: Checks) -> None:
        self._known, self.compiled, self.checks = known, compiled, checks
        self._untried: dict[str, UserCode] = {}
        self._offered: dict[str, Mapping[str, Any]] = {}

    def of_a_number(self, key: str, table: Any, scope: Scope, at: str = "function") -> UserFunction:
        """A metric may be of a condition, which counts as 1 where it holds."""
        bare = "number" if at == "function" else "number or condition"
        return self.bound(key, table, scope, Results({NUMBER: 0.0}, bare=bare), at)

    def bound(
        self, key: str, table: Any, scope: Scope, results: Results, at: str = "function"
    ) -> UserFunction:
        """Of a table with a `function` and its `parameters`."""
        checks, names, numbers = self.checks, Layout.of(table.parameters), flat(table.parameters)
        own = {name: folded(name, table.parameters) for name in table.parameters}
        place, offered = checks.worded(f"{key}.{at}", True, "")[:-2], names(numbers)
        examples, spelled = {**scope.offered, **offered}, {**scope.own, **own}
        code = UserCode(place, table.function, examples, spelled, scope.on_request, results)
        code.reads = (code.arguments.keys() & scope.flags) - offered.keys()
        for name in table.parameters:
            message = "the function has no argument of this name.\nAdd one, or remove this."
            checks.refuse(f"{key}.parameters.{name}", own[name] not in code.arguments, message)
        for name in code.arguments.keys() & {"mass", "gravity", "dt"} - {*spelled.values()}:
            if isinstance(given := code.default_of(name), int | float):
                message = (
                    f"its argument {name}={given:g} is given the simulation's {name}, {{:g}}. "
                    "To keep your own number, rename the argument."
                )
                checks.doubt(f"{key}.{at}", examples[name] != given, message, examples[name])
        if self.compiled:
            self._trace(key, code)
            self._check_tables(f"{key}.{at}", code, offered)
            self._offered[key] = offered
        return UserFunction(code, names, numbers)

    def _trace(self, key: str, code: UserCode) -> None:
        code.traced = self._known.get((key, code.inputs))
        if (earlier := self._untried.pop(key, None)) and earlier.traced:
            if earlier.inputs == code.inputs:
                code.traced, self._untried[key] = earlier.traced, code
            else:  # That was for a diagonal inertia, and will only ever show what is returned.
                self._known[key, earlier.inputs] = earlier.traced
        if code.traced is None:
            with CALLING:
                code.traced, self._untried[key] = _traced(code), code
        code.returns = code.traced.returns

    def _check_tables(self, key: str, code: UserCode, parameters: Mapping[str, Any]) -> None:
        """The breakpoints that follow from its parameters."""
        a, b = code.falling(parameters)
        message = "a table's breakpoints do not rise{run}: {:g} is followed by {:g}.\nSort them."
        self.checks.refuse(key, a >= b, message, a, b)

    def verify(self, fly: Callable[[], Any], duration: float) -> None:
        """Refuse a function that differs from its program, and keep the others' for later runs.

        `fly` calls each function at the runs' start, as plain Python.
        """
        if not self._untried:
            return
        for code in self._untried.values():
            code.seen = []
        fly()
        for key, code in self._untried.items():
            seen, code.seen = code.seen or [], None
            with CALLING:
                _verify(code, seen, tuple(self._offered[key]), duration)
            assert code.traced is not None
            self._known[key, code.inputs] = code.traced


def _traced(code: UserCode) -> Traced:
    """Anew, unless it is certain that nothing which the function can depend on has changed."""
    key = (before := fingerprint(code.function)) and (before, code.signature)
    if (found := _TRACED.get(key)) and not any(map(code.results.fault, found.key_sets)):
        return found
    found = traced(code)
    return _TRACED.put(key if before == fingerprint(code.function) else None, found)


def _verify(code: UserCode, seen: list[Any], parameters: tuple[str, ...], duration: float) -> None:
    """A function that agrees with its program from one start may not from another."""
    tried = exact_key(([*map(code.numbers_of, seen)], parameters, duration), contents)
    before = fingerprint(code.function)
    key = tried and before and (before, code.signature, code.traced, tried)
    if not _VERIFIED.get(key):
        verify(code, seen, parameters, duration)
        _VERIFIED.put(key if before == fingerprint(code.function) else None, True)


def stored(programs: Programs) -> Any:
    """In Python's own types."""
    return {key: (each.program.stored(), each.key_sets) for key, each in programs.items()}


def restored(saved: Any) -> Programs:
    """A function whose program was stored in another form is traced again."""
    entries = saved.items() if isinstance(saved, dict) else ()
    programs = ((key, Program.restored(program), keys) for key, (program, keys) in entries)
    return {key: Traced(program, keys) for key, program, keys in programs if program}


def digest(programs: Programs) -> str:
    """A function is known by what it computes, and not by its name."""
    computed = sorted((key, each.program.digest, each.key_sets) for key, each in programs.items())
    return hashlib.sha256(json.dumps(computed).encode()).hexdigest()
