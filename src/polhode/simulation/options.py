"""The arguments that choose an ensemble."""

import operator
from dataclasses import dataclass
from typing import Any, cast

from polhode.errors import InputError
from polhode.jit import threads
from polhode.jit.devices import DEVICES, require_gpu
from polhode.jit.elementwise import Array

MAX_RUNS = 10**9


def whole_number(name: str, given: Any, least: int, most: int) -> int:
    try:
        number = None if isinstance(given, bool) else operator.index(given)
    except TypeError:
        number = None
    if number is None or not least <= number <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {given!r}.")
    return number


@dataclass(frozen=True)
class Options:
    """The arguments that choose an ensemble and how it is run, checked."""

    runs: int | None
    seed: int
    workers: int
    device: str = "cpu"
    first: int = 0  # The number of the first run.

    @staticmethod
    def of(
        runs: Any, seed: Any, workers: Any, device: Any = "cpu", replay: Any = None
    ) -> "Options":
        if workers is None:
            workers = threads.available()
        if (name := str(device).strip().lower()) not in DEVICES:
            raise InputError(f'There is no device {device!r}. Give "cpu", or "cuda" for a GPU.')
        if replay is not None:  # It is flown alone, whatever the size of its ensemble.
            most = MAX_RUNS if runs is None else whole_number("runs", runs, 1, MAX_RUNS)
            runs, replay = None, whole_number("replay", replay, 0, most - 1)
        return Options(
            None if runs is None else whole_number("runs", runs, 1, MAX_RUNS),
            whole_number("seed", seed, 0, 2**128 - 1),
            whole_number("workers", workers, 1, threads.MAX_WORKERS),
            name,
            replay or 0,
        )

    @property
    def bodies(self) -> int:
        return self.runs or 1

    def require_device(self) -> None:
        if self.device == "cuda":
            require_gpu()

    def shaped(self, by_run: Array) -> Array:
        """Drop the leading axis of runs, unless the caller asked for it."""
        return cast(Array, by_run[0]) if self.runs is None else by_run
