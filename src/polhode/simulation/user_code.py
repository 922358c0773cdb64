"""Finds a user's function, calls it with the arguments that it names, and explains its failures."""

import contextlib
import importlib
import inspect
import runpy
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from polhode.errors import InputError, suggestion
from polhode.jit import leaves, rebuild
from polhode.jit.operations import run_plain
from polhode.jit.stepping import first_body
from polhode.jit.tracing import Symbol, Trace, Untraceable

_PACKAGE = str(Path(__file__).parents[1])


def found(given: Any, folder: Path) -> Callable[..., Any]:
    """A function itself, or one named as "file.py:function" or "module:function"."""
    if callable(given):
        return given  # type: ignore[no-any-return]
    home, _, name = str(given).strip().rpartition(":")
    if not home or not name.isidentifier():
        raise ValueError(f'{str(given)[:80]!r} names no function.\nWrite "file.py:function".')
    is_file = home.lower().endswith(".py")
    if is_file and not (folder / home).is_file():
        raise ValueError(
            f"there is no file {folder / home}.\nPaths start from the scenario's folder."
        )
    try:
        if is_file:
            names = runpy.run_path(str(folder / home), run_name="polhode_scenario")
        else:
            names = vars(importlib.import_module(home))
    except Exception as error:
        raise ValueError(f"{home} could not be loaded.\n{_at_their_line(error)}") from None
    functions = [key for key, each in names.items() if inspect.isfunction(each)]
    if not callable(names.get(name)):
        raise ValueError(f"{home} has no function '{name}'.\n{suggestion(name, functions)}")
    return names[name]  # type: ignore[no-any-return]


def _at_their_line(error: BaseException, file: str | None = None) -> str:
    """The innermost line in `file` or outside all libraries, and the cause."""
    if isinstance(error, SyntaxError):
        return (
            f"{error.filename}, line {error.lineno}: {error.msg}.\n    {(error.text or '').strip()}"
        )
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == file
        or not (frame.filename.startswith((_PACKAGE, "<frozen")) or "-packages" in frame.filename)
    ]
    cause, _, remedy = _cause(error).partition("\n")
    if not frames:
        return f"{cause}\n{remedy}"
    where = frames[-1]
    shown = f"    {where.line}\n" if where.line else ""
    return f"{where.filename}, line {where.lineno}, in {where.name}: {cause}\n{shown}{remedy}"


def _cause(error: BaseException) -> str:
    text = str(error).replace("'Symbol'", "'float'")
    if isinstance(error, Untraceable):
        return text
    if isinstance(error.__cause__, Untraceable) or "ufunc" in text or "ndarray" in text:
        return "NumPy cannot be compiled.\nUse ph.math, and the methods of Vec3 and Quat."
    return f"{type(error).__name__}: {text}.\nCorrect that line."


class UserCode:
    """A function that takes named arguments and returns a dict.

    Two are equal if they compute the same, so a loop is traced again only when that changes.
    """

    def __init__(
        self, place: str, function: Callable[..., Any], offered: Mapping[str, Any]
    ) -> None:
        """`place` starts each message. `offered` has an example of each possible argument."""
        self._place, self._function = place, function
        self._name = getattr(function, "__name__", type(function).__name__)
        self._arguments: dict[str, str] = {}  # Its own spelling of each that it takes.
        self.identity: Any = object()
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                self._arguments = {key: key for key in offered} | self._arguments
            elif name.lower() in offered:
                self._arguments[name.lower()] = name
            elif parameter.default is parameter.empty:
                self.refuse(
                    f"takes '{name}', which is not one of its parameters, its state, or what a "
                    f"simulation supplies.\n{suggestion(name, offered)}"
                )

    def takes(self, name: str) -> bool:
        return name in self._arguments

    def refuse(self, message: str) -> NoReturn:
        raise InputError(f"{self._place}: {self._name} {message}")

    def __call__(self, offered: Mapping[str, Any], likes: Mapping[str, Any]) -> dict[str, Any]:
        """Whichever of `likes` it returns, each as a value of that structure."""
        result = self._function(**{name: offered[key] for key, name in self._arguments.items()})
        if not isinstance(result, Mapping):
            self.refuse(
                f"returns {'None' if result is None else 'a ' + type(result).__name__}.\n"
                f"Return a dict with any of: {', '.join(likes)}."
            )
        return {
            str(key).lower(): self._shaped(str(key).lower(), given, likes)
            for key, given in result.items()
        }

    def _shaped(self, key: str, given: Any, likes: Mapping[str, Any]) -> Any:
        if key not in likes:
            self.refuse(f"returns '{key}', which is not known.\n{suggestion(key, likes)}")
        given = given.tolist() if hasattr(given, "tolist") else given
        numbers, count = (
            leaves(tuple(given) if isinstance(given, list) else given),
            len(leaves(likes[key])),
        )
        if len(numbers) != count or not all(isinstance(n, Symbol | float | int) for n in numbers):
            kind = {1: "one number", 3: "a Vec3"}.get(count, f"{count} numbers")
            self.refuse(f"returns the wrong kind of thing as '{key}'.\nGive {kind}.")
        return rebuild(likes[key], [number * 1.0 for number in numbers])

    def check(self, kernel: Callable[..., Any], *examples: Any) -> None:
        """Trace a kernel that calls this, so that what cannot be compiled is named now."""

        def traced() -> Any:
            trace = Trace(
                lambda numbers: kernel(*rebuild(examples, numbers)), len(leaves(examples))
            )
            return tuple(trace.nodes), tuple(trace.outputs)

        def plain() -> bytes:
            """Tracing goes down every `if`, so it shows up anything that the function remembers."""
            with contextlib.suppress(ArithmeticError, ValueError):  # The examples are only zeros.
                return np.array(leaves(run_plain(kernel, *first_body(examples)))).tobytes()
            return b""

        try:
            before, first, second, after = plain(), traced(), traced(), plain()
        except InputError:
            raise
        except Exception as error:
            code = getattr(self._function, "__code__", None)
            raise InputError(
                f"{self._place}: {self._name} cannot be compiled.\n"
                f"{_at_their_line(error, code and code.co_filename)}"
            ) from None
        if first != second or before != after:
            self.refuse(
                "computes something different at each call, and compiling would freeze one of "
                "those.\nMake random numbers dispersed parameters, and what changes a state."
            )
        self.identity = first

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserCode) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)
