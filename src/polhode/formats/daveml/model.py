"""A DAVE-ML model as a function."""

import inspect
import keyword
import os
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polhode import units as si
from polhode.errors import InputError, choice, counted
from polhode.formats.daveml.document import Document, Shot, Variable, read_document
from polhode.formats.log_file import opened
from polhode.groups.arrays import as_floats
from polhode.jit.backends import numpy
from polhode.jit.program import Program
from polhode.jit.tracing import Symbol

_MOST_LISTED = 10


class CheckCase(NamedTuple):
    """`error` is the greatest of its outputs' errors, as a share of the tolerance."""

    name: str
    outputs: int
    error: float

    @property
    def passed(self) -> bool:
        return self.error <= 1.0


def _run(document: Document, shot: Shot) -> tuple[CheckCase, str]:
    """With its worst output in words."""
    found, worst, said = document(shot.inputs), 0.0, ""
    for key, (expected, tolerance) in shot.outputs.items():
        error = abs(found[key] - expected) / max(tolerance, 4.0 * np.spacing(abs(expected)))
        if (error := float(np.nan_to_num(error, nan=np.inf))) > worst:
            worst, name = error, document.variables[key].name
            said = f"{name} is {found[key]:.9g}, and not {expected:.9g} ± {tolerance:g}"
    return CheckCase(shot.name, len(shot.outputs), worst), said


def checked(document: Document) -> list[CheckCase]:
    results = [_run(document, shot) for shot in document.shots]
    if failed := [f"'{case.name}': {said}" for case, said in results if not case.passed]:
        raise InputError(
            f"{document.file}: {len(failed):,} of its {counted(len(results), 'check case')} "
            f"failed. {'; '.join(failed[:_MOST_LISTED])}.\nCompare the file with its source."
        )
    return [case for case, _ in results]


class _Outputs(dict[str, Any]):
    """By name. An ID, or any other variable of the model, can be asked for too."""

    def __init__(self, model: "DaveModel", values: Mapping[str, Any]) -> None:
        self._model, self._values = model, values
        super().__init__({each.name: self._of(each) for each in model._document.outputs})

    def _of(self, variable: Variable) -> Any:
        found, size = self._values[variable.id], self._model._sizes.get(variable.id)
        return found if size is None else found * size

    def __missing__(self, word: str) -> Any:
        try:
            return self._of(self._model._document.find(word))
        except ValueError as error:
            raise KeyError(str(error).replace("\n", " ")) from None


class DaveModel:
    """Call it with its inputs by name or by varID, for a dict of its outputs.

    It takes numbers, arrays or strings with units, and is traced inside your own functions. Any
    constant of the file can be passed too.

    Attributes:
        inputs: The unit of each, by name, as the file writes it.
        outputs: Likewise.
    """

    def __init__(self, document: Document, in_si: bool) -> None:
        self._document, self._in_si = document, in_si
        self._sizes = {k: each.size() for k, each in document.variables.items()} if in_si else {}
        self.inputs = {each.name: each.unit for each in document.inputs}
        self.outputs = {each.name: each.unit for each in document.outputs}
        self.__name__ = Path(document.file).stem

    @property
    def __signature__(self) -> inspect.Signature:
        kind, found = inspect.Parameter.KEYWORD_ONLY, []
        for each in self._document.inputs:
            words = (
                x for x in (each.name, each.id) if x.isidentifier() and not keyword.iskeyword(x)
            )
            usual: Any = inspect.Parameter.empty
            usual = usual if each.initial is None else each.initial * self._sizes.get(each.id, 1.0)
            found += [inspect.Parameter(word, kind, default=usual) for word in words][:1]
        return inspect.Signature(found)

    def _number(self, variable: Variable, given: Any) -> Any:
        if isinstance(given, str):
            return si.read(given, variable.dimension)
        if not isinstance(given, Symbol):
            given = float(given) if isinstance(given, Real) else as_floats(given, variable.name)
        return given / self._sizes[variable.id] if self._in_si else given

    def __call__(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
        document, given = self._document, dict[str, Any]()
        if not isinstance(values, Mapping | None):
            raise InputError(f"{document.file}: pass its inputs by name: {', '.join(self.inputs)}.")
        for word, each in (*(values or {}).items(), *named.items()):
            try:
                if (variable := document.settable(word)).id in given:
                    raise ValueError(f"'{variable.name}' is given twice.\nKeep one.")
                given[variable.id] = self._number(variable, each)
            except ValueError as error:
                raise InputError(f"{word[:80]}: {error}") from None
        if missing := [x.name for x in document.inputs if x.initial is None and x.id not in given]:
            raise InputError(f"{document.file} has no value for {', '.join(missing)}.\nPass each.")
        is_batch = any(isinstance(each, np.ndarray) for each in given.values())
        return _Outputs(self, _on_arrays(document, given) if is_batch else document(given))

    def check(self) -> list[CheckCase]:
        """Run the file's own check cases, and list them. If any fails, an `InputError` names it."""
        return checked(self._document)

    def __repr__(self) -> str:
        sizes = {"input": self.inputs, "output": self.outputs, "check case": self._document.shots}
        counts = ", ".join(counted(len(each), thing) for thing, each in sizes.items())
        return f"<DAVE-ML model {self.__name__}: {counts}{', in SI' * self._in_si}>"


def _on_arrays(document: Document, given: dict[str, Any]) -> dict[str, Any]:
    try:
        arrays = np.broadcast_arrays(*given.values())
    except ValueError:
        shapes = ", ".join(str(np.shape(each)) for each in given.values())
        raise InputError(f"{document.file}: the shapes {shapes} differ. Broadcast them.") from None

    def kernel(numbers: tuple[Any, ...]) -> Any:
        return tuple(document(dict(zip(given, numbers, strict=True))).values())

    program = Program.over(kernel, numbers=(0.0,) * len(given))
    found = numpy.function(program)(*(each.ravel() for each in arrays))
    shaped = (np.resize(each, arrays[0].shape) for each in found)
    return dict(zip(document.variables, shaped, strict=True))


def read_daveml(path: str | os.PathLike[str], units: str = "file") -> DaveModel:
    """Read a DAVE-ML model as a function of its inputs. Nothing is fetched, and no text is run.

    Args:
        path: A `.dml` or `.xml` file, which may be gzipped.
        units: Bare numbers in and out are in the file's own units, or with "si" in SI and radians.

    See docs/daveml.md for an example, and for the elements that are supported.
    """
    in_si = choice("units", units, ("file", "si")) == "si"
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A DAVE-ML model is read from a path, not from {type(path).__name__}.")
    with opened(path) as file:
        return DaveModel(read_document(file), in_si)
