"""Lets an environment that the first release pickled be opened.

That pickle holds the checked scenario, in classes that have since moved. They are read as plain
records, and `Task` checks the scenario again from the text among them.
"""

import sys
from types import ModuleType
from typing import Any

_PARTS = "aerodynamics control custom events initial limits mission rotors sensors surroundings"
_MODULES = ["source", "schema", "quantities", "dispersion", "parts"]
_MODULES += [f"parts.{name}" for name in (*_PARTS.split(), "vehicle", "world")]


class _Record:
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> type:
        if not name[0].isupper():
            raise AttributeError(name)
        return _Record


def admit() -> None:
    for name in (f"polhode.simulation.{each}" for each in _MODULES):
        sys.modules.setdefault(name, _Moved(name))
