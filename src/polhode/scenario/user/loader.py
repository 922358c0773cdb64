"""Finds the function that a scenario names."""

import builtins
import contextlib
import importlib
import inspect
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from polhode.errors import suggestion
from polhode.jit.tracebacks import at_their_line, is_library
from polhode.recent import Recent

_IMPORTING = threading.RLock()
_RUN_NAME = "polhode_scenario"
_COMPILED = Recent[CodeType](8)  # By the path and the bytes of a file.
_LONGEST_KEPT = 100_000  # Bytes.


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
        names = _run(folder / home) if is_file else vars(importlib.import_module(home))
    except Exception as error:
        raise ValueError(f"{home} could not be loaded.\n{at_their_line(error)}") from None
    functions = [key for key, each in names.items() if inspect.isfunction(each)]
    if not callable(names.get(name)):
        raise ValueError(f"{home} has no function '{name}'.\n{suggestion(name, functions)}")
    return names[name]  # type: ignore[no-any-return]


def _run(file: Path) -> dict[str, Any]:
    """Afresh at each call, since it may read anything as it runs."""
    key = path, text = str(file), file.read_bytes()
    code = _COMPILED.get(key) or compile(text, path, "exec", dont_inherit=True)
    _COMPILED.put(key if len(text) <= _LONGEST_KEPT else None, code)
    importing = vars(builtins) | {"__import__": _Neighbours(file.resolve().parent)}
    names = vars(module := ModuleType(_RUN_NAME))
    names |= {"__file__": path, "__package__": "", "__builtins__": importing}
    with _IMPORTING:
        outer, sys.modules[_RUN_NAME] = sys.modules.get(_RUN_NAME), module  # For `dataclass`.
        try:
            exec(code, names)
        finally:
            del sys.modules[_RUN_NAME]
            sys.modules.update({_RUN_NAME: outer} if outer else {})
    return names


class _Neighbours:
    """`__import__` for a file, which finds the modules beside it first, as a script's does.

    They are kept out of `sys.modules`. So they are read afresh whenever the file is, and two
    scenarios may each have a `constants.py` of their own.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._modules = str(folder), dict[str, ModuleType]()
        listed = {each.name for each in pkgutil.iter_modules([self._folder])}
        listed |= {each.name for each in folder.iterdir() if each.is_dir()}
        self._names = {name for name in listed - {"polhode", "__main__"} if not _is_taken(name)}

    def __call__(self, name: str, *arguments: Any, **keywords: Any) -> ModuleType:
        if name.partition(".")[0] not in self._names:
            return builtins.__import__(name, *arguments, **keywords)
        with _IMPORTING, self._in_view():
            return builtins.__import__(name, *arguments, **keywords)

    def _taken_out(self) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self._names]
        return {
            name: sys.modules.pop(name) for name in names if not _is_taken(name.partition(".")[0])
        }

    @contextlib.contextmanager
    def _in_view(self) -> Iterator[None]:
        others, wrote = self._taken_out(), sys.dont_write_bytecode
        # One that the caller has imported from here is shared, with whatever was set in it.
        files = {
            name: Path(getattr(each, "__file__", None) or "/") for name, each in others.items()
        }
        shared = {
            n: others[n] for n, file in files.items() if file.resolve().is_relative_to(self._folder)
        }
        sys.modules.update(self._modules | shared)
        importlib.invalidate_caches()
        sys.path.insert(0, self._folder)
        sys.dont_write_bytecode = True  # Bytecode goes stale if a file is edited within a second.
        try:
            yield
        finally:
            sys.dont_write_bytecode = wrote
            sys.path.remove(self._folder)
            self._modules = self._taken_out()
            sys.modules.update(others)


def _is_taken(name: str) -> bool:
    """Whether a library of that name is in use, which must stay as it is."""
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None)
    return module is not None and (name in sys.stdlib_module_names or is_library(file or ""))
