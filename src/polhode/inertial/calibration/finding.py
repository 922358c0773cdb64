"""What one calibration makes of a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Determination:
    """The mappings are by the names of `Calibration`."""

    numbers: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)  # With their sigmas.
    undetermined: Mapping[str, str] = field(default_factory=dict)  # With the cause and remedy.
    basis: str = ""  # What it rests on, in words.
    evidence: Any = None  # For a page to draw.

    @staticmethod
    def lacking(names: tuple[str, ...], reason: str, evidence: Any = None) -> "Determination":
        return Determination(undetermined=dict.fromkeys(names, reason), evidence=evidence)
