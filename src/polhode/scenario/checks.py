"""Says what is wrong with the numbers of some runs."""

from typing import Any

import numpy as np

from polhode.errors import InputError


class Checks:
    """Refusals and doubts about some runs, for a scenario of this name.

    `flags` are one for all runs or one for each. In a message, `{run}` names the first flagged run
    if they differ, and other fields are filled with that run's entries of `numbers`.
    """

    def __init__(self, name: str, runs: range) -> None:
        self._name, self.runs = name, runs
        self.doubts: list[str] = []

    def refuse(self, key: str, flags: Any, message: str, *numbers: Any) -> None:
        if np.any(flags):
            raise InputError(self.worded(key, flags, message, *numbers))

    def doubt(self, key: str, flags: Any, message: str, *numbers: Any) -> None:
        if np.any(flags):
            self.doubts.append(self.worded(key, flags, message, *numbers))

    def worded(self, key: str, flags: Any, message: str, *numbers: Any) -> str:
        first = int(np.argmax(flags))
        if numbers or "{run}" in message:
            run = f" in run {self.runs[first]}" if np.ndim(flags) else ""
            message = message.format(*(np.ravel(n)[first % np.size(n)] for n in numbers), run=run)
        return f"{self._name}, {key}: {message}"
