"""How the names of a user's parameters and state meet those of the function's arguments."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from polhode.errors import suggestion

RESERVED = ("t", "dt", "state", "command", "wanted", "rotor_speeds", "thrust", "torque")


def folded(name: str, names: Collection[str]) -> str:
    """A name as keys and columns have it: in lower case, unless its case sets it apart.

    So `Cd` is `cd`, but `CL` beside `Cl` stays as it is, and so does `T`, which is not the time.
    """
    lower = name.lower()
    if lower == name or lower in RESERVED:
        return name
    return lower if sum(other.lower() == lower for other in names) == 1 else name


def arguments_of(
    function: Callable[..., Any],
    offered: Collection[str],
    own: Mapping[str, str],
    on_request: Collection[str],
) -> dict[str, str]:
    """For each name on offer that the function takes, its argument's name.

    `own` has those that are the user's, as the scenario spells them. An argument takes the name
    that it is spelled as. Failing that it takes one that differs only in case, but one with a
    default is never given a value of the simulation's in that way, nor one of those `on_request`.
    """
    parameters = inspect.signature(function).parameters.values()
    bound = function.keywords if isinstance(function, functools.partial) else {}
    exact = {name: name for name in offered if name not in bound} | dict(own)
    named = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
    taken = {exact[each.name]: each.name for each in named if each.name in exact}
    spoken_for = set(taken)
    for each in (each for each in named if each.name not in exact):
        key, required = each.name.lower(), each.default is each.empty
        if key in offered and key not in spoken_for and (required or key in own.values()):
            if key in taken:
                raise ValueError(
                    f"takes both '{taken[key]}' and '{each.name}', and '{key}' could be either.\n"
                    "Spell it in the scenario as the function does."
                )
            taken[key] = each.name
        elif required and (asked := {each.name, key} & {*on_request} - taken.keys()):
            taken[min(asked)] = each.name
        elif required:
            raise ValueError(
                f"takes '{each.name}', which is not one of its parameters, its state, or what a "
                f"simulation supplies.\n{suggestion(each.name, (*offered, *on_request))}"
            )
    if len(named) < len(parameters):
        return {name: name for name in offered if name not in bound} | taken
    return taken
