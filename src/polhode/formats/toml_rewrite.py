"""Writes changed values into a TOML text, and keeps its comments and its layout."""

from typing import Any

import tomlkit
from tomlkit.items import AoT, Array, InlineTable

from polhode.formats import toml


def rewritten(name: str, text: str, tree: dict[str, Any]) -> str:
    """The text that `toml.plain` would give `tree` for."""
    old = toml.plain(name, toml.parse(name, text))
    document = tomlkit.parse(text.replace("\N{NO-BREAK SPACE}", " "))
    _update(document, old, tree, 0)
    return tomlkit.dumps(document)


def _update(node: Any, old: Any, new: Any, depth: int) -> None:
    if isinstance(new, list):
        spelled: dict[Any, Any] = {at: at for at in range(len(new))}
        old, new = dict(enumerate(old)), dict(enumerate(new))
    else:
        spelled = dict(zip(old, node, strict=True))
    for key, entry in new.items():
        if key in old and old[key] == entry:
            continue
        is_alike = key in old and type(old[key]) is type(entry)
        if is_alike and (
            type(entry) is dict or (type(entry) is list and len(entry) == len(old[key]))
        ):
            _update(node[spelled[key]], old[key], entry, depth + 1)
        else:
            is_inline = isinstance(node, InlineTable | Array) or (
                depth and not isinstance(node, AoT)
            )
            node[spelled.get(key, key)] = _inline(entry) if is_inline else entry
    for key in old.keys() - new.keys():
        del node[spelled[key]]


def _inline(entry: Any) -> Any:
    if isinstance(entry, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(each) for key, each in entry.items()})
        return table
    if isinstance(entry, list):
        array = tomlkit.array()
        array.extend(map(_inline, entry))
        return array
    return entry
