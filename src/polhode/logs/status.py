"""What an autopilot logs of itself beside its motion."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from polhode.errors import counted, listed
from polhode.jit.elementwise import Array

LEVELS = ("error", "warning", "info")


class Message(NamedTuple):
    """Its `level` is "error", "warning" or "info"."""

    time: float
    level: str
    text: str


class Stretch(NamedTuple):
    start: float
    stop: float
    name: str


class Reset(NamedTuple):
    """Its `quantity` is "position", "velocity", "attitude", or "" for the whole state."""

    time: float
    quantity: str
    text: str


Channels = Mapping[str, Array]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FlightStatus:
    """Of a PX4, ArduPilot or MAVLink log. Times are those of the log, and what it lacks is empty.

    Attributes:
        messages: Each with its `time`, its `level` and its `text`.
        modes: Each flight mode's `start`, `stop` and `name`.
        armed: The `start` and `stop` of each stretch in which it was.
        batteries: For each, arrays of "time", "voltage" in V, "current" in A, and the charge that
            is "remaining" from 0 to 1. What was not measured is NaN.
        motors: An array of "time", and one for each motor or other output that was used: its
            command, from 0 to 1 of its range.
        resets: Of the estimator, each with its `time`, the `quantity` that jumped, and a `text`.
    """

    messages: tuple[Message, ...] = ()
    modes: tuple[Stretch, ...] = ()
    armed: tuple[Stretch, ...] = ()
    batteries: tuple[Channels, ...] = ()
    motors: Channels = field(default_factory=dict)
    resets: tuple[Reset, ...] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def _shifted(self, by: float) -> "FlightStatus":
        def stretches(given: tuple[Stretch, ...]) -> tuple[Stretch, ...]:
            return tuple(Stretch(start + by, stop + by, name) for start, stop, name in given)

        def channels(given: Channels) -> Channels:
            return {name: each + by if name == "time" else each for name, each in given.items()}

        return replace(
            self,
            messages=tuple(each._replace(time=each.time + by) for each in self.messages),
            modes=stretches(self.modes),
            armed=stretches(self.armed),
            batteries=tuple(map(channels, self.batteries)),
            motors=channels(self.motors),
            resets=tuple(each._replace(time=each.time + by) for each in self.resets),
        )

    def _words(self) -> str:
        counts = {"message": self.messages, "reset": self.resets}
        parts = [counted(len(each), thing) for thing, each in counts.items() if each]
        parts += [name for name in ("batteries", "motors") if getattr(self, name)]
        modes = listed(dict.fromkeys(each.name for each in self.modes), 6)
        return ", ".join(parts + [f"modes {modes}"] * bool(modes))

    def __repr__(self) -> str:
        return f"<FlightStatus: {self._words()}>"


def level_of(severity: int) -> str:
    """From syslog's, which PX4 and MAVLink use."""
    return LEVELS[int(np.clip(severity - 3, 0, 2))]


def stretches(time: Array, names: list[str], end: float) -> tuple[Stretch, ...]:
    """Each lasts from its first sample until the next name's. Those with no name are left out."""
    starts = [at for at, name in enumerate(names) if not at or name != names[at - 1]]
    edges = [*time[starts].tolist(), float(np.fmax.reduce(time, initial=end))]
    spans = zip(edges, edges[1:], starts, strict=False)
    return tuple(Stretch(start, stop, names[at]) for start, stop, at in spans if names[at])


def armed(time: Array, is_armed: np.ndarray, end: float) -> tuple[Stretch, ...]:
    return stretches(time, ["armed" * each for each in is_armed.tolist()], end)


def battery(time: Array, voltage: Array, current: Array, remaining: Array) -> list[Channels]:
    """One, unless no voltage was ever measured. A current or a charge of −1 is unknown."""
    channels = {
        "time": time,
        "voltage": np.where(voltage > 0.0, voltage, np.nan),
        "current": np.where(current == -1.0, np.nan, current),
        "remaining": np.where(remaining >= 0.0, remaining, np.nan),
    }
    return [channels] if (voltage > 0.0).any() else []
