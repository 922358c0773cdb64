"""`export_c`: a user's function as C, and on request its Jacobian."""

import inspect
import itertools
import numbers
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import ZERO
from polhode.errors import InputError, suggestion, warn
from polhode.export import identifiers
from polhode.export.c_files import CFiles, Field, accesses, field_of, labelled
from polhode.export.folder import Destination, Exported
from polhode.export.selftest import SelfTest
from polhode.jit import leaves, rebuild, tangents
from polhode.jit.backends.python import as_it_stands
from polhode.jit.program import Program
from polhode.jit.tracebacks import at_their_line
from polhode.jit.tracing import Symbol, Trace
from polhode.scenario.user import witness
from polhode.scenario.user.code import Results, UserCode
from polhode.scenario.user.layout import ParameterMatrix
from polhode.scenario.user.side_effects import Snapshot
from polhode.scenario.user.tracer import traced

MOST_NUMBERS, MOST_SLOPES = 10_000, 100_000  # In a struct, and in a Jacobian.

_PLACE = "export_c"
_SPREADS = (1e-3, 0.1, 1.0, 3.0) * 4  # Of the self-test's inputs, about the examples.
_NO_MEMORY = "Pass what changes in as an argument, and return its next value."
_BY_TYPE: dict[str, Any] = {"Vec3": ZERO, "Quat": Quat(1.0, 0.0, 0.0, 0.0), "float": 0.0}


def export_c(
    function: Callable[..., Any],
    folder: str | os.PathLike[str],
    name: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    *,
    precision: str = "float",
    jacobian: bool | Sequence[str] = False,
) -> Exported:
    """Write a function as C99: `void NAME(const NAME_in *in, NAME_out *out)`.

    The structs hold the arguments and the returned dict's entries, in order. A `Vec3` is 3 numbers,
    and a `Quat` 4 with the scalar first. docs/flight-code.md has the rest.

    Args:
        function: Written on floats, `Vec3`, `Quat` and `ph.math`. It returns a dict.
        folder: It gets NAME.c, NAME.h, a self-test and a CMake file. A file there that polhode did
            not write, or that has been edited, is never replaced.
        name: By default the function's own.
        arguments: An example of each argument that C is to pass, which gives its shape. The others
            keep their defaults. Without this, all with no default are passed, as annotated.
        precision: "float" or "double".
        jacobian: True, or the names of some arguments, for `NAME_jacobian` too.

    >>> import tempfile
    >>> def drag(v, k):
    ...     return {"force": v * (-k * v.norm())}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ph.export_c(drag, folder, arguments={"v": ph.Vec3(0, 0, 0), "k": 0.1}).operations
    {'drag': 11}
    """
    if not callable(function):
        raise InputError(
            f"{_PLACE}: {function!r:.60} is no function.\nFor a scenario, run `polhode export`."
        )
    own_name = getattr(function, "__name__", type(function).__name__)
    if name is None and (why := identifiers.fault(own_name, is_global=True)):
        raise InputError(
            f"{_PLACE}: the function's name '{own_name}' {why}.\nGive one, as name=\"f\"."
        )
    source = CFiles(_PLACE, own_name if name is None else name, precision, _origin(function))
    destination, examples = Destination(folder, source), _examples(function, own_name, arguments)
    code = _compiled(function, own_name, examples)
    inputs = [field_of(key, like) for key, like in examples.items()]
    outputs = [field_of(key, like) for key, like in code.results.likes.items()]
    columns = _columns(jacobian, inputs, code.width)
    docstring = inspect.getdoc(function) if inspect.isroutine(function) else None
    source.about += [" ".join(docstring.split("\n\n")[0].split())] if docstring else []
    source.struct("in", inputs, "The arguments.")
    source.struct("out", outputs, "The results.")

    def results(numbers: Sequence[Any]) -> tuple[Any, ...]:
        assert code.traced is not None
        return tuple(code.traced.at(code.numbers_of(_arguments(examples, numbers)))[: code.width])

    def with_slopes(numbers: list[Any]) -> Any:
        def moved(some: tuple[Any, ...]) -> tuple[Any, ...]:
            new = dict(zip(columns, some, strict=True))
            return results([new.get(at, x) for at, x in enumerate(numbers)])

        return tangents.jacobian(moved, tuple(numbers[at] for at in columns))

    test, calls = SelfTest(source), _Calls(source, inputs, outputs, examples)
    calls.add(test, source.name, results, f"{own_name}.")
    if columns:
        shown = ", ".join(x.name for x in inputs if jacobian is True or x.name in _listed(jacobian))
        about = (
            f"The same with its Jacobian, {code.width} x {len(columns)} by rows: a row for each "
            f"number of the results, and a column for each of {shown}."
        )
        calls.add(test, f"{source.name}_jacobian", with_slopes, about, code.width * len(columns))
    return destination.write(test.text())


class _Calls:
    """Adds functions of the two structs to a source, and their recorded calls to a self-test."""

    def __init__(
        self, source: CFiles, inputs: list[Field], outputs: list[Field], examples: dict[str, Any]
    ) -> None:
        self._source, self._reads = source, accesses(inputs, "in->")
        self._targets, chance = accesses(outputs, "out->"), np.random.default_rng(0)

        def near(spread: float) -> list[float]:
            each = (witness.moved(x, lambda: spread * chance.normal()) for x in examples.values())
            return leaves(tuple(each))

        self._cases = source.rounded([leaves(tuple(examples.values())), *map(near, _SPREADS)])

    def add(
        self, test: SelfTest, name: str, kernel: Callable[..., Any], about: str, slopes: int = 0
    ) -> None:
        source, width = self._source, len(self._targets)
        program = source.lowered(Program.of(kernel, len(self._reads)))
        more = [Field("jacobian", (slopes,))] * bool(slopes)
        lines = source.statements(
            program, self._reads, self._targets + accesses(more), ["jacobian"]
        )
        declared = [field.declared(source.real) for field in more]
        structs = [f"const {source.name}_in *in", f"{source.name}_out *out"]
        source.function(name, structs + declared, lines, about, program)

        evaluated, kind = as_it_stands(program), "jacobian_" * bool(slopes)
        found = [evaluated(*case) for case in self._cases.tolist()]
        checks = [test.compared(name, "out", test.table(f"{kind}out", [x[:width] for x in found]))]
        if slopes:
            table = test.table("jacobian", [x[width:] for x in found])
            checks.append(test.compared(name, "jacobian", table))
        test.each_call(
            len(found),
            f"{source.name}_in in;",
            f"{source.name}_out out;",
            *(f"{each};" for each in declared),
            f"memcpy(&in, {test.table(f'{kind}in', self._cases)}[call], sizeof in);",
            f"{test.alias(name, structs + declared)}(&in, &out{', jacobian' * bool(slopes)});",
            *checks,
        )


def _arguments(examples: dict[str, Any], numbers: Sequence[Any]) -> dict[str, Any]:
    """From the numbers of the struct."""
    return dict(zip(examples, rebuild(tuple(examples.values()), numbers), strict=True))


def _origin(function: Any) -> str:
    """With no folder's name, so that the text is the same on any machine."""
    inner = inspect.unwrap(getattr(function, "func", function))
    file = getattr(getattr(inner, "__code__", None), "co_filename", "<")
    name = getattr(inner, "__name__", type(inner).__name__)
    return f"the function {name}" + f" in {Path(file).name}" * (not file.startswith("<"))


def _examples(function: Any, name: str, arguments: Any) -> dict[str, Any]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise InputError(f"{_PLACE}: {name} is not written in Python.\nWrap it in a def.") from None
    named = {x.name: x for x in parameters if x.kind not in (x.VAR_KEYWORD, x.VAR_POSITIONAL)}
    required = [key for key, each in named.items() if each.default is each.empty]
    if arguments is None:
        kinds = {key: named[key].annotation for key in required}
        spelled = {k: str(getattr(x, "__name__", x)).rpartition(".")[2] for k, x in kinds.items()}
        arguments = {key: _BY_TYPE.get(kind, 0.0) for key, kind in spelled.items()}
    if not isinstance(arguments, Mapping):
        raise InputError(
            f'{_PLACE}: arguments is a dict such as {{"x": 0.0, "v": ph.Vec3(0, 0, 0)}}.'
        )
    for key in arguments:
        identifiers.checked(f"{_PLACE}: arguments", key)
        if key not in named and not any(each.kind is each.VAR_KEYWORD for each in parameters):
            raise InputError(f"{_PLACE}: {name} has no argument '{key}'.\n{suggestion(key, named)}")
    for key in (key for key in required if key not in arguments):
        raise InputError(f"{_PLACE}: {name} takes '{key}'.\nGive an example of it in arguments.")
    examples = {key: _value(each) for key, each in arguments.items()}
    for key in (key for key, like in examples.items() if like is None):
        raise InputError(
            f"{_PLACE}: arguments['{key}'] is {arguments[key]!r:.60}, which C cannot pass.\n"
            "Give a number, a Vec3, a Quat, a list of them or a matrix. Or make it a default."
        )
    _require_few("its arguments have", len(leaves(tuple(examples.values()))), MOST_NUMBERS)
    return examples


def _require_few(what: str, count: int, most: int) -> None:
    if count > most:
        raise InputError(
            f"{_PLACE}: {what} {count:,} numbers, and the limit is {most:,}.\nUse fewer."
        )


def _value(given: Any, depth: int = 4) -> Any:
    """As a kernel takes it, with floats for its numbers. None if it is not made of numbers."""
    given = given.tolist() if isinstance(given, np.ndarray | np.generic) else given
    if isinstance(given, Symbol | numbers.Real):
        return 0.0 if isinstance(given, Symbol) else float(given)
    if not depth:
        return None
    if isinstance(given, list | tuple | ParameterMatrix):
        parts = tuple(_value(each, depth - 1) for each in given)
        if not parts or any(each is None for each in parts):
            return None
        is_matrix = all(type(x) is tuple and len(x) == len(parts[0]) for x in parts)
        return ParameterMatrix(parts) if is_matrix else parts
    if not hasattr(type(given), "__dataclass_fields__") or not (found := leaves(given)):
        return None
    flat = [_value(each, 0) for each in found]
    return None if any(each is None for each in flat) else rebuild(given, flat)


def _compiled(function: Any, name: str, examples: dict[str, Any]) -> UserCode:
    """Traced, and held against the function itself, as a scenario's functions are."""
    likes = _results(function, name, examples)
    for key in likes:
        identifiers.checked(f"{_PLACE}: what {name} returns", key)
    _require_few(f"what {name} returns has", len(leaves(tuple(likes.values()))), MOST_NUMBERS)
    results = Results(likes, remedy=_NO_MEMORY)
    code = UserCode(_PLACE, function, examples, {key: key for key in examples}, {}, results)
    with labelled():
        code.traced = traced(code)
    witness.verify(code, [examples], (), duration=10.0)
    a, b = code.falling(examples)
    if a >= b:
        warn(f"{_PLACE}: in the examples, a table's breakpoints do not rise. In C they must.")
    return code


def _results(function: Any, name: str, examples: dict[str, Any]) -> dict[str, Any]:
    """Zeros in the shape of what it returns, which must be the same on each side of an `if`."""
    results, start = list[Any](), Snapshot(function)

    def kernel(numbers: list[Any]) -> None:
        results.append(function(**_arguments(examples, numbers)))

    try:
        Trace(kernel, len(leaves(tuple(examples.values()))))
    except Exception as error:
        cause = at_their_line(error, start.file)
        hint = "\nSO3 and the other groups work on arrays, and cannot be traced. Use Quat and Vec3."
        cause += hint * bool(isinstance(error, InputError) and re.match(r"S[OE]\d", str(error)))
        raise InputError(f"{_PLACE}: {name} cannot be compiled.\n{cause}") from None
    finally:
        start.restore()
    for result in results:
        if fault := _fault(result, results[0]):
            raise InputError(f"{_PLACE}: {name} returns {fault}")
    return {key: rebuild(_value(x), itertools.repeat(0.0)) for key, x in results[0].items()}


def _fault(result: Any, first: Any) -> str | None:
    if not (isinstance(result, Mapping) and result):
        kind = "a float" if isinstance(result, Symbol) else f"{result!r:.60}"
        return f'{kind}.\nReturn a dict, such as {{"y": y}}.'
    for key in (key for key, each in result.items() if _value(each) is None):
        remedy = "Return numbers, Vec3, Quat, or lists of them."
        return f"{result[key]!r:.60} as '{key}', which C cannot hold.\n{remedy}"
    for key in sorted(first.keys() ^ result.keys(), key=str):
        return f"'{key}' on only one side of an `if`.\nReturn it from both."
    return None


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) else [*names]


def _columns(jacobian: Any, inputs: list[Field], rows: int) -> list[int]:
    """The positions of the numbers that the Jacobian is in."""
    names = [field.name for field in inputs]
    if not isinstance(jacobian, bool | str | list | tuple):
        raise InputError(f"{_PLACE}: jacobian is True or a list of names, not {jacobian!r:.40}.")
    chosen = names * jacobian if isinstance(jacobian, bool) else _listed(jacobian)
    for name in (name for name in chosen if name not in names):
        raise InputError(
            f"{_PLACE}: jacobian: {name!r:.40} is not in arguments.\n{suggestion(str(name), names)}"
        )
    owners = [field.name for field in inputs for _ in range(field.size)]
    columns = [at for at, owner in enumerate(owners) if owner in chosen]
    _require_few("the Jacobian has", rows * len(columns), MOST_SLOPES)
    return columns
