"""An element of a DAVE-ML file, which says where it is when it is refused."""

import difflib
import math
from collections.abc import Collection

import numpy as np

from polhode.errors import InputError
from polhode.formats import xml
from polhode.jit.elementwise import Array

# These describe a model, and change no number.
_NOTES = ("description", "provenance", "provenanceRef", "fileHeader", "confidenceBound")
_REMEDIES = {
    "ungriddedTable": "Resample its points to a <griddedTableDef>.",
    "dimension": "Write each entry of the array as a variable of its own.",
    "array": "Write each entry of the array as a variable of its own.",
    "python": "No code in a file is run. Write the formula in MathML.",
}


class Element(xml.Element):
    __slots__ = ()

    @property
    def label(self) -> str:
        keys = ("name", "varID", "bpID", "gtID", "utID")
        name = next((self.attributes[key] for key in keys if self.attributes.get(key)), "")
        return f"<{self.tag}>" + f" '{name[:80]}'" * bool(name)

    def refuse(self, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {self.label} {cause}.\n{remedy}")

    def unsupported(self, owner: "Element") -> InputError:
        remedy = next((x for start, x in _REMEDIES.items() if self.tag.startswith(start)), None)
        return self.refuse(
            f"is not supported in {owner.label}",
            remedy or "Write it with the elements that the manual lists under DAVE-ML.",
        )

    def allow(self, tags: Collection[str]) -> None:
        """Any other child might change the numbers."""
        for child in self.children:
            if child.tag not in tags and child.tag not in _NOTES:
                raise child.unsupported(self)

    def spelled_as(self, *keys: str) -> None:
        """Of the attributes that change the numbers. Others are passed over, unless near one."""
        for given in self.attributes.keys() - set(keys):
            for near in difflib.get_close_matches(given.lower(), map(str.lower, keys), 1, 0.85):
                meant = next(key for key in keys if key.lower() == near)
                raise self.refuse(f"has the unknown attribute {given[:40]}", f"Write {meant}.")

    def child(self, *tags: str) -> "Element":
        if (found := self.find(*tags)) is None:
            raise self.refuse(f"has no <{tags[0]}>", "Add one.")
        return found

    def attribute(self, key: str) -> str:
        if not (found := self.attributes.get(key, "").strip()):
            raise self.refuse(f"has no {key}", f'Add {key}="...".')
        return found

    def choice(self, key: str, choices: Collection[str]) -> str:
        """The first is the default."""
        if (found := self.attributes.get(key, next(iter(choices))).strip()) not in choices:
            cause = f'has {key}="{found[:40]}", which is not supported'
            raise self.refuse(cause, f"Use one of: {', '.join(choices)}.")
        return found

    def parsed(self, text: str) -> float:
        try:
            number = float(text.lower().replace("d", "e"))  # As Fortran writes an exponent.
        except ValueError:
            number = math.nan
        if "_" in text or not math.isfinite(number):
            raise self.refuse(f"has '{text[:30]}', which is no finite number", "Correct it.")
        return number

    def number(self, key: str, default: float) -> float:
        """Of an attribute."""
        return self.parsed(text) if (text := self.attributes.get(key, "").strip()) else default

    def numbers(self) -> Array:
        """Of its text, between commas or spaces."""
        self.allow(())
        return np.array([*map(self.parsed, self.text.replace(",", " ").split())])
