"""What the commands that read logs share."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from polhode.errors import choice

if TYPE_CHECKING:
    from polhode.formats.reader import LogReader
    from polhode.logs.log import Log

_KINDS = ("trajectory", "imu")


def kinds_wanted(reader: "LogReader", kind: str | None) -> list[str]:
    """The kind that the user asked for, or those on offer with the likelier first."""
    if kind is None:
        return reader.kinds() or [_KINDS[0]]
    return [choice("--kind:", kind, _KINDS)]


def summary(log: "Log") -> dict[str, Any]:
    return {
        "kind": log._KIND,
        "rows": len(log),
        "duration": float(log.time[-1] - log.time[0]) if len(log) else 0.0,
        "epoch_ns": log.epoch_ns,
        "world": log.world,
        "origin": log._about().get("origin"),
        "quantities": [key for key, _ in log._quantities()],
        "extras": list(log.extras),
        "source": log.source and asdict(log.source),
    }


def describe(log: "Log") -> str:
    facts = summary(log)
    text = (
        f"{facts['rows']:,} rows over {facts['duration']:.6g} s: {', '.join(facts['quantities'])}"
    )
    if source := log.source:
        origin = f"{source.exporter or source.format} {source.stream}".rstrip()
        text += f"\n  from {origin}: {source.convention}"
    return text
