"""Finds the logs of several estimates and sequences, and names them."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from polhode.errors import InputError, listed, warn

PLACEHOLDER = "{sequence}"
MOST_COMPARISONS = 10_000


@dataclass(frozen=True)
class LogFile:
    """A log that is yet to be read, or a pattern of them, with the options of `reading`."""

    path: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    flags: str = ""

    def __fspath__(self) -> str:
        return str(os.fspath(self.path))

    def read(self) -> Any:
        from polhode.formats.reader import reading

        with reading(self.path, self.flags, **self.options) as reader:
            return reader.read("trajectory", last=True, repeats=True)


def _is_pattern(given: Any) -> bool:
    is_name = isinstance(given, str | os.PathLike)
    return is_name and PLACEHOLDER in os.fspath(given) and not os.path.exists(given)


def is_several(given: Any) -> bool:
    return isinstance(given, Mapping | list | tuple) or _is_pattern(given)


def _stem(name: str) -> str:
    return Path(name.removesuffix(".gz")).stem


def _matching(pattern: str) -> dict[str, Any]:
    """The paths that fit, by what stands for the placeholder. A `*` stands for any other part."""
    parts = [each.split("*") for each in os.path.normpath(pattern).split(PLACEHOLDER)]
    wildcard = "*".join("*".join(map(glob.escape, each)) for each in parts)
    first, *rest = (".*".join(map(re.escape, each)) for each in parts)
    shape = re.compile(first + "(?P<name>.+?)" + "(?P=name)".join(rest))
    found: dict[str, Any] = {}
    for path in sorted(glob.glob(wildcard)):
        if (match := shape.fullmatch(path)) and found.setdefault(match["name"], path) != path:
            raise InputError(
                f"{pattern}: both {found[match['name']]} and {path} are the sequence "
                f"'{match['name']}'. Write out more of the name."
            )
    if not found:
        raise InputError(f"{pattern}: no file has such a name. Check the folder and the ending.")
    return found


def paths_of(given: str) -> list[str]:
    return list(_matching(given).values()) if _is_pattern(given) else [given]


def _by_sequence(given: Any) -> dict[str, Any] | None:
    if isinstance(given, Mapping):
        return {str(name): each for name, each in given.items()}
    if not _is_pattern(given):
        return None
    file = given if isinstance(given, LogFile) else LogFile(given)
    return {name: replace(file, path=path) for name, path in _matching(os.fspath(given)).items()}


def names_of(estimates: Sequence[Any]) -> list[str]:
    """The parts of their paths that tell them apart."""
    sources = (getattr(getattr(each, "source", None), "path", each) for each in estimates)
    paths = [Path(each) if isinstance(each, str | os.PathLike) else None for each in sources]
    parts = [[*path.parent.parts, _stem(path.name)] if path else [] for path in paths]
    parts = [[x.replace(PLACEHOLDER, "").strip("_-.* ") for x in each] for each in parts]
    shared = set.intersection(*map(set, parts)) if len(parts) > 1 else set()
    own = [[x for x in each if x and x not in shared] for each in parts]
    for depth in range(1, max(map(len, own)) + 1):
        if len(set(names := ["/".join(each[-depth:]) for each in own]) - {""}) == len(own):
            return names
    return [f"estimate {number}" for number in range(1, len(own) + 1)]


def arranged(estimates: Any, truth: Any) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Each estimate's logs by sequence, and the truth's. A lone sequence has the name ""."""
    truths = _by_sequence(truth)
    if isinstance(estimates, Mapping):
        is_nested = any(isinstance(x, Mapping) or _is_pattern(x) for x in estimates.values())
        named = dict(estimates) if is_nested or truths is None else {"estimate": estimates}
    else:
        several = list(estimates) if isinstance(estimates, list | tuple) else [estimates]
        named = dict(zip(names_of(several), several, strict=True)) if several else {}
    if not named or truths == {}:
        raise InputError("compare: there is nothing to compare. Give an estimate and a truth.")
    logs = {}
    for name, given in named.items():
        if ((own := _by_sequence(given)) is None) != (truths is None):
            raise InputError(
                f"compare: only one of the estimate '{name}' and the truth has several sequences. "
                f"Put {PLACEHOLDER} in both paths, or give both by sequence."
            )
        logs[str(name)] = {"": given} if own is None else own
    return (logs, {"": truth}) if truths is None else _in_common(logs, truths)


def _in_common(
    logs: dict[str, dict[str, Any]], truths: dict[str, Any]
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    used = {key: log for key, log in truths.items() if any(key in each for each in logs.values())}
    if len(used) * len(logs) > MOST_COMPARISONS:
        raise InputError(f"compare: that is over {MOST_COMPARISONS:,} comparisons. Take fewer.")
    for name, own in logs.items():
        if not own.keys() & used:
            raise InputError(
                f"compare: '{name}' has the sequences {listed(own, 6) or 'none'}, and the truth "
                f"has {listed(truths, 6)}. Give them the same names."
            )
        if unknown := [key for key in own if key not in used]:
            warn(f"'{name}' has {listed(unknown, 6)}, with no truth of that name, so left out.")
        if lacking := [key for key in used if key not in own]:
            warn(
                f"'{name}' has no {listed(lacking, 6)}, so its cells there and its mean are empty."
            )
    return logs, used
