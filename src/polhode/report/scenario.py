"""The section for the scenario: a row for each table, as it was written, with long lists cut."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from polhode.logs.trajectory import Trajectory
from polhode.report.page import Section

_MOST_ROWS, _MOST_SEGMENTS, _MOST_ENTRIES, _MOST_CHARACTERS, _DEEPEST = 120, 40, 8, 600, 5


def scenario(log: Trajectory) -> Section | None:
    return scenario_section(log.scenario, log.seed)


def scenario_section(written: Any, seed: int | None) -> Section | None:
    if not isinstance(written, Mapping):
        return None
    rows = (row for key, entry in written.items() for row in _rows(key, entry, 0))
    facts = {_cut(key, 60): _cut(text, _MOST_CHARACTERS) for key, text in islice(rows, _MOST_ROWS)}
    if unlisted := sum(1 for _ in rows):
        facts["…"] = f"{unlisted:,} more"
    return Section("Scenario", facts=facts | ({} if seed is None else {"seed": str(seed)}))


def _rows(key: str, entry: Any, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(entry, Mapping) and depth < _DEEPEST:
        tables = {name: each for name, each in entry.items() if isinstance(each, Mapping)}
        if len(tables) < len(entry) or not entry:
            own = {name: each for name, each in entry.items() if name not in tables}
            yield key, _pairs(own, depth) or "the defaults"
        for name, table in tables.items():
            yield from _rows(f"{key}.{name}", table, depth + 1)
    elif isinstance(entry, list) and entry and all(isinstance(each, Mapping) for each in entry):
        for index, segment in enumerate(entry[:_MOST_SEGMENTS]):
            yield f"{key}[{index}]", _segment(segment)
        if len(entry) > _MOST_SEGMENTS:
            more = f"{len(entry) - _MOST_SEGMENTS:,} more" + " segments" * (key == "mission")
            yield f"{key}[…]", more
    else:
        yield key, _spelled(entry, depth)


def _segment(segment: Any) -> str:
    if not isinstance(segment, Mapping) or "type" not in segment:
        return _spelled(segment, 0)
    rest = _pairs({key: entry for key, entry in segment.items() if key != "type"}, 0)
    return f"{segment['type']}: {rest}".removesuffix(": ")


def _pairs(table: Mapping[str, Any], depth: int) -> str:
    return ", ".join(f"{key} = {_spelled(entry, depth + 1)}" for key, entry in table.items())


def _spelled(entry: Any, depth: int) -> str:
    if isinstance(entry, float):
        return f"{entry:.8g}"
    if not isinstance(entry, Mapping | list | tuple):
        return json.dumps(entry, ensure_ascii=False, default=str)
    if depth >= _DEEPEST:
        return "…"
    if isinstance(entry, Mapping):
        return f"{{ {_pairs(entry, depth)} }}"
    if len(entry) <= _MOST_ENTRIES:
        return f"[{', '.join(_spelled(each, depth + 1) for each in entry)}]"
    first, second, last = (_spelled(entry[index], depth + 1) for index in (0, 1, -1))
    return f"[{first}, {second}, … {len(entry) - 3:,} more …, {last}]"


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"
