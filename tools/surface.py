"""Lists what programs can rely on: names, arguments, flags and scenario keys, one a line."""

import dataclasses
import importlib
import inspect
from collections.abc import Iterator
from typing import Any

import typer

import polhode
from polhode.cli.app import app
from polhode.examples import COMMANDS, examples
from polhode.formats.toml_tables import tables_in
from polhode.scenario.schema import Scenario

PACKAGES = ("attitude", "conventions", "gym", "inertial", "math", "pointing")


def _arguments(name: str, function: Any) -> Iterator[str]:
    """One that can be given by position is listed with it, so that it cannot move."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return
    named = [each for each in parameters if each.name != "self" and not each.name.startswith("_")]
    for position, each in enumerate(named):
        yield f"{name}({each.name})"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name}({each.name} at {position})"
        if each.default is not each.empty:
            yield f"{name}({each.name} is optional)"


def _members(name: str, item: Any) -> Iterator[str]:
    yield name
    if callable(item):
        yield from _arguments(name, item)
    if not inspect.isclass(item):
        return
    ours = [base for base in item.__mro__ if base.__module__.startswith("polhode")]
    fields = [f.name for f in dataclasses.fields(item)] if dataclasses.is_dataclass(item) else []
    for key in {*fields, *(key for base in ours for key in vars(base))}:
        if not key.startswith("_") and (key in fields or hasattr(item, key)):
            yield f"{name}.{key}"
            if inspect.isroutine(member := getattr(item, key, None)):
                yield from _arguments(f"{name}.{key}", member)


def surface() -> set[str]:
    found = set()
    for module in (polhode, *(importlib.import_module(f"polhode.{each}") for each in PACKAGES)):
        for name in module.__all__:
            found.update(_members(f"{module.__name__}.{name}", getattr(module, name)))
    for name, command in typer.main.get_command(app).commands.items():
        flags = (flag for each in command.params for flag in (*each.opts, *each.secondary_opts))
        found.update(f"polhode {name} {flag}" for flag in flags if flag.startswith("-"))
    for path, kind, table in [((), "", Scenario), *tables_in(Scenario)]:
        where = ".".join(("scenario", *path)) + f"[{kind}]" * bool(kind)
        found.update(f"{where}.{key}" for key in table.model_fields)
    return found | {f"example {name}" for command in COMMANDS for name in examples(command)}


def grouped(lines: set[str]) -> str:
    """Arguments side by side, to keep the file short."""
    by_name: dict[str, list[str]] = {}
    for line in sorted(lines):
        name, _, argument = line.removesuffix(")").partition("(")
        by_name.setdefault(name, []).extend([argument] * bool(argument))
    return "".join(
        f"{name}: {', '.join(each)}".removesuffix(": ") + "\n" for name, each in by_name.items()
    )


def ungrouped(text: str) -> set[str]:
    lines = set()
    for name, _, arguments in (line.partition(": ") for line in text.splitlines()):
        lines |= {name, *(f"{name}({each})" for each in arguments.split(", ") if each)}
    return lines


if __name__ == "__main__":
    print(grouped(surface()), end="")
