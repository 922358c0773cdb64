"""Says that runs have left what their effectors' data cover."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polhode.physics.effector import Range
from polhode.scenario.checks import Checks

_SLIGHT = 1e-3  # Of a range, as rounding or a flight at sea level may leave it by.


def _in_words(each: Range, excess: float) -> str:
    scale, unit = (math.degrees(1.0), "deg") if each.unit == "rad" else (1.0, each.unit)
    end, unit = each.high if excess > 0.0 else each.low, f" {unit}".rstrip()
    said = f"{each.name} reaches {scale * (end + excess):.4g}{unit}, past {scale * end:.4g}{unit}"
    return said.replace("{", "{{").replace("}", "}}")


def doubt_ranges(ranges: Sequence[Range], excesses: Sequence[Any], checks: Checks) -> None:
    """Once for each table of the scenario. An excess is an array of runs."""
    left: dict[tuple[str, str], list[tuple[Range, Any]]] = {}
    for each, excess in zip(ranges, excesses, strict=True):
        size = min(
            each.high - each.low,
            max(abs(x) for x in (each.low, each.high, 1.0) if abs(x) < math.inf) * 2,
        )
        if (past := np.where(np.abs(excess) > _SLIGHT * size, excess, 0.0)).any():
            left.setdefault((each.key, each.beyond), []).append((each, np.atleast_1d(past)))
    for (key, beyond), found in left.items():
        if any(
            doubt.startswith(checks.worded(key, True, "the flight leaves"))
            for doubt in checks.doubts
        ):
            continue
        flags = np.any([excess for _, excess in found], axis=0)
        run, count = flags.argmax(), int(flags.sum())
        said = ", and ".join(_in_words(each, excess[run]) for each, excess in found if excess[run])
        others = f" So it does in {count:,} of {len(flags):,} runs." * (count > 1)
        message = (
            f"the flight leaves {found[0][0].within}{{run}}: {said}. There it {beyond}.{others}"
        )
        checks.doubt(key, flags if checks.runs != range(1) else True, message)
