"""A DAVE-ML file as its variables, in an order in which they can be worked out."""

import graphlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from polhode import units
from polhode.errors import suggestion
from polhode.formats import xml
from polhode.formats.daveml import mathml, notation
from polhode.formats.daveml.element import Element
from polhode.formats.daveml.tables import Function, Tables, by_id, defined, limited
from polhode.formats.stored import File

MAX_BYTES, MAX_DEPTH, MAX_VARIABLES = 128 << 20, 200, 100_000
_FLAGS = (
    "isInput",
    "isControl",
    "isDisturbance",
    "isState",
    "isStateDeriv",
    "isOutput",
    "isStdAIAA",
)


@dataclass(frozen=True, eq=False)
class Variable:
    id: str
    name: str  # Or its ID again, if another has the same.
    unit: str  # As the file writes it.
    initial: float | None
    low: float
    high: float
    is_input: bool
    is_output: bool
    formula: mathml.Formula = None
    function: Function | None = None

    @property
    def is_computed(self) -> bool:
        return self.formula is not None or self.function is not None

    @property
    def needs(self) -> list[str]:
        axes = self.function.axes if self.function else ()
        return [*mathml.needs(self.formula), *(axis.variable for axis in axes)]

    @property
    def dimension(self) -> units.Dimension:
        """That whose bare numbers are in its unit."""
        is_mass = any(word in self.name.lower() for word in ("mass", "inertia", "fuel"))
        unit = notation.spelled(self.unit, is_mass) or ""
        return units.Dimension(f"a value in {self.unit or 'nd'}", unit, f"1 {unit}")

    def size(self, dimension: units.Dimension = units.ANY) -> float:
        """Of its unit, in SI. Raises `ValueError` if that is of another dimension."""
        unit = self.dimension.unit
        return 1.0 if unit == dimension.unit else units.scale(unit, dimension)


class Shot(NamedTuple):
    """A check case, by the variables' IDs."""

    name: str
    inputs: dict[str, float]
    outputs: dict[str, tuple[float, float]]  # With the tolerance.


@dataclass(frozen=True)
class Document:
    """Kernels take it for a constant, which its digest tells from others."""

    digest: str
    file: str = field(compare=False)
    variables: dict[str, Variable] = field(compare=False, repr=False)  # By ID.
    inputs: tuple[Variable, ...] = field(compare=False, repr=False)  # In the file's order.
    outputs: tuple[Variable, ...] = field(compare=False, repr=False)
    last: tuple[Variable, ...] = field(compare=False, repr=False)  # Computed, and needed by none.
    shots: tuple[Shot, ...] = field(compare=False, repr=False)

    def __call__(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every variable, from the inputs and any constants that are to differ. All are by ID."""
        values: dict[str, Any] = {}
        for key, each in self.variables.items():
            if each.function:
                found = each.function.at(values)
            elif each.formula is not None:
                found = mathml.evaluated(each.formula, values)
            else:
                found = given.get(key, each.initial)
            values[key] = limited(found, each.low, each.high)
        return values

    def find(self, word: str) -> Variable:
        """By name or by ID, in any case if that is clear. Raises `ValueError`."""
        every = self.variables.values()
        found = [each for each in every if each.name == word] or [x for x in every if x.id == word]
        plain = word.replace("-", "_").replace(" ", "_").lower()
        found = found or [
            x for x in every if plain in (x.name.replace(" ", "_").lower(), x.id.lower())
        ]
        if len(found) != 1:
            near = suggestion(word[:80], [each.name for each in found or every][:200])
            raise ValueError(f"{self.file} has no variable '{word[:80]}'.\n{near}")
        return found[0]

    def settable(self, word: str) -> Variable:
        if (found := self.find(word)).is_computed:
            raise ValueError(f"{self.file} computes '{found.name}'.\nSet an input or a constant.")
        return found

    def breakpoints(self, key: str) -> list[float]:
        """Of a variable, in any table."""
        functions = (each.function for each in self.variables.values() if each.function)
        axes = (pair for each in functions for pair in zip(each.axes, each.grid.axes, strict=True))
        return sorted({x for axis, points in axes if axis.variable == key for x in points})

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Of each variable that a table is in, the values that all its tables cover."""
        found: dict[str, tuple[float, float]] = {}
        for axis in (
            x for each in self.variables.values() if each.function for x in each.function.axes
        ):
            low, high = found.get(axis.variable, (-math.inf, math.inf))
            found[axis.variable] = max(low, axis.low), min(high, axis.high)
        return {key: ends for key, ends in found.items() if ends != (-math.inf, math.inf)}


def _variable(element: Element, name: str) -> Variable:
    element.allow(("calculation", "uncertainty", *_FLAGS))
    element.spelled_as("units", "initialValue", "minValue", "maxValue")
    if notation.spelled(unit := element.attributes.get("units", "")) is None:
        remedy = 'Write it as S-119 does, such as "ft_s", "slugft2", "_deg" or "nd".'
        raise element.refuse(f"has the unknown unit '{unit[:40]}'", remedy)
    low, high = element.number("minValue", -math.inf), element.number("maxValue", math.inf)
    if low > high:
        raise element.refuse("has a minValue above its maxValue", "Swap them.")
    initial = element.number("initialValue", math.nan)
    return Variable(
        element.attribute("varID"),
        name,
        unit.strip(),
        None if math.isnan(initial) else initial,
        low,
        high,
        bool(element.find(*_FLAGS[:3])),
        bool(element.find("isOutput")),
        mathml.formula_of(element) if element.find("calculation") else None,
    )


def _variables(root: Element, elements: dict[str, Element]) -> dict[str, Variable]:
    names = {key: each.attributes.get("name", "").strip() or key for key, each in elements.items()}
    counts = Counter(names.values())
    found = {k: _variable(x, names[k] if counts[names[k]] == 1 else k) for k, x in elements.items()}
    tables = Tables(root, elements)
    for element in root.all("function"):
        result, function = tables.function(element)
        if (variable := defined(result, "varID", found)).is_computed:
            raise element.refuse(f"gives '{variable.id}', as something else does", "Keep one.")
        found[variable.id] = replace(variable, function=function)
    for key, variable in found.items():
        for other in (each for each in variable.needs if each not in found):
            cause = f"needs '{other[:80]}', which is the varID of no variable"
            raise elements[key].refuse(cause, suggestion(other[:80], [*found][:200]))
    return found


def _in_order(variables: dict[str, Variable], elements: dict[str, Element]) -> list[str]:
    try:
        graph = {key: each.needs for key, each in variables.items()}
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"is in a cycle: {' needs '.join(cycle[:20])}"
        raise elements[cycle[0]].refuse(cause, "Make one of them an input.") from None


def _signals(owner: Element, document: Document) -> Iterator[tuple[Variable, float, float]]:
    """Each with its value and its tolerance, in the variable's unit."""
    for signal in owner.all("signal"):
        word, value = signal.child("varID", "signalID", "signalName"), signal.child("signalValue")
        known = document.variables.get(word.text) if word.tag != "signalName" else None
        try:
            find = document.settable if owner.tag == "checkInputs" else document.find
            variable, size = known or find(word.text), 1.0
            if (unit := signal.find("signalUnits")) and unit.text != variable.unit:
                size = replace(variable, unit=unit.text).size(variable.dimension)
        except ValueError as error:
            cause = str(error).removeprefix(f"{document.file} ").partition(".\n")[0].rstrip(".")
            raise signal.refuse(
                f"'{word.text[:80]}' is not usable: {cause}", "Correct it."
            ) from None
        number = size * value.parsed(value.text)
        tolerance = size * each.parsed(each.text) if (each := signal.find("tol")) else None
        yield variable, number, 1e-6 * max(abs(number), 1.0) if tolerance is None else tolerance


def _shots(root: Element, document: Document) -> Iterator[Shot]:
    for data in root.all("checkData"):
        data.allow(("staticShot",))
        for shot in data.all("staticShot"):
            shot.allow(("checkInputs", "internalValues", "checkOutputs"))
            given = (x for each in shot.all("checkInputs") for x in _signals(each, document))
            inputs = {variable.id: number for variable, number, _ in given}
            for each in (x for x in document.inputs if x.initial is None and x.id not in inputs):
                raise shot.refuse(f"does not give the input '{each.name}'", "Add its <signal>.")
            expected = _signals(shot.child("checkOutputs"), document)
            outputs = {variable.id: (number, most) for variable, number, most in expected}
            yield Shot(shot.attributes.get("name", f"line {shot.line}"), inputs, outputs)


def read_document(file: File) -> Document:
    if file.path.is_dir():
        raise file.refuse("this is a folder. Name a DAVE-ML file.")
    if file.length > MAX_BYTES:
        raise file.refuse(f"it holds over {MAX_BYTES >> 20} MB, the limit. Split the model.")
    root = xml.root_of(file, Element, MAX_DEPTH)
    if root.tag != "DAVEfunc":
        raise root.refuse("is the outermost element, and not <DAVEfunc>", "Give a DAVE-ML file.")
    root.allow(("variableDef", "breakpointDef", "griddedTableDef", "function", "checkData"))
    if not 0 < len(elements := by_id(root.all("variableDef"), "varID")) <= MAX_VARIABLES:
        raise root.refuse(f"has {len(elements):,} variables", f"Give 1 to {MAX_VARIABLES:,}.")
    found = _variables(root, elements)
    free = [each for each in found.values() if not each.is_computed]
    needed = {key for each in found.values() for key in each.needs}
    last = [each for each in found.values() if each.is_computed and each.id not in needed]
    document = Document(
        file.digest,
        file.name,
        {key: found[key] for key in _in_order(found, elements)},
        tuple(each for each in free if each.is_input or each.initial is None),
        tuple([each for each in found.values() if each.is_output] or last),
        tuple(last),
        (),
    )
    return replace(document, shots=tuple(_shots(root, document)))
