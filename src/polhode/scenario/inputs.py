"""Sorts values that are given by name among the effectors' inputs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from polhode.errors import suggestion
from polhode.physics.effector import Effector


class Inputs(NamedTuple):
    mixed: tuple[str, ...]  # Those that a mixer sets, which can only be given all together.
    others: dict[str, Any]  # With their values.

    @staticmethod
    def of(effectors: Sequence[Effector], mixed: int, trimmed: Any = None) -> "Inputs":
        """Each of the others is a trim's, or zero, which its effector brings within its limits."""
        names = [name for effector in effectors for name in effector.limits()]
        values = list(zip(names, trimmed or [0.0] * len(names), strict=True))
        return Inputs(tuple(names[:mixed]), dict(values[mixed:]))

    def sorted(self, given: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The values of the mixed ones or none, and of some others. It may raise `ValueError`."""
        known = (*self.mixed, *self.others)
        for name in (name for name in given if name not in known):
            remedy = (
                "The vehicle has none. Add them to a [model], as inputs = { throttle = [0, 1] }."
            )
            raise ValueError(
                f"there is no input '{name}'.\n{suggestion(name, known) if known else remedy}"
            )
        mixed = tuple(given[name] for name in self.mixed if name in given)
        if mixed and (missing := [name for name in self.mixed if name not in given]):
            raise ValueError(f"'{missing[0]}' is missing.\nGive each rotor's speed, or none.")
        return mixed, {name: given[name] for name in self.others if name in given}
