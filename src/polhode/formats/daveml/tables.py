"""A <function>: a gridded table, and how each of its variables is looked up."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from polhode.algebra.elementary import greatest, least
from polhode.algebra.lookup import MOST_AXES, MOST_ENTRIES, Cell, Grid, located, on_grid
from polhode.formats.daveml import notation
from polhode.formats.daveml.element import Element
from polhode.jit import select

# What each way to interpolate makes of the share of an interval. "floor" and "ceiling" are as
# version 2.0.2 has them: earlier references have their descriptions swapped.
_SHARES: dict[str, Callable[[float], float]] = {
    "linear": lambda share: share,
    "discrete": lambda share: select(share >= 0.5, 1.0, 0.0),
    "floor": lambda share: select(share >= 1.0, 1.0, 0.0),
    "ceiling": lambda share: select(share > 0.0, 1.0, 0.0),
}


def limited(x: float, low: float, high: float) -> float:
    """An infinite limit costs nothing."""
    x = x if low == -math.inf else greatest(x, low)
    return x if high == math.inf else least(x, high)


@dataclass(frozen=True)
class Axis:
    variable: str  # Its ID.
    low: float  # Past these two, the table holds its value.
    high: float
    interpolation: str

    def cell(self, points: tuple[float, ...], x: float) -> Cell:
        locate = on_grid if self.interpolation == "linear" else located  # Whose edges are exact.
        index, share = locate(points, limited(x, self.low, self.high))
        return index, _SHARES[self.interpolation](share)


@dataclass(frozen=True)
class Function:
    axes: tuple[Axis, ...]
    grid: Grid

    def at(self, values: Mapping[str, Any]) -> float:
        if not self.axes:
            return float(self.grid.values[0])
        pairs = zip(self.axes, self.grid.axes, strict=True)
        return self.grid.within(
            [axis.cell(points, values[axis.variable]) for axis, points in pairs]
        )


def _breakpoints(owner: Element, listed: Element) -> list[float]:
    if not (points := listed.numbers().tolist()):
        raise owner.refuse("has no breakpoints", "List them.")
    for a, b in itertools.pairwise(points):
        if b <= a:
            raise owner.refuse(f"has breakpoints that do not rise: {a:g}, {b:g}", "Sort them.")
    return list(points)


def _axis(element: Element, points: list[float]) -> Axis:
    element.spelled_as("extrapolate", "interpolate", "min", "max")
    past = element.choice("extrapolate", ("neither", "min", "max", "both"))
    low, high = element.number("min", -math.inf), element.number("max", math.inf)
    if low > high:
        raise element.refuse("has a min above its max", "Swap them.")
    return Axis(
        element.attribute("varID"),
        low if past in ("min", "both") else min(max(low, points[0]), points[-1]),
        high if past in ("max", "both") else max(min(high, points[-1]), points[0]),
        element.choice("interpolate", _SHARES),
    )


class Tables:
    """Of one file."""

    def __init__(self, root: Element, variables: Mapping[str, Element]) -> None:
        self._variables, self._sets = variables, by_id(root.all("breakpointDef"), "bpID")
        self._points = {k: _breakpoints(x, x.child("bpVals")) for k, x in self._sets.items()}
        inner = (
            x for f in root.all("function") for each in f.all("functionDefn") for x in each.children
        )
        named = [x for x in (*root.children, *inner) if x.tag == "griddedTableDef"]
        for each in (x for x in named if x.attributes.get("name")):
            each.attributes.setdefault("gtID", each.attributes["name"])  # As before version 2.0.
        self._tables = {each.attributes.get("gtID", ""): each for each in named}
        self._tables |= by_id(root.all("griddedTableDef"), "gtID")
        self._read: dict[Element, tuple[list[list[float]], Grid]] = {}
        for each in named:
            self._table(each)

    def _table(self, table: Element) -> tuple[list[list[float]], Grid]:
        if table not in self._read:
            table.allow(("breakpointRefs", "dataTable", "uncertainty"))
            references = table.child("breakpointRefs").all("bpRef")
            axes = [defined(each, "bpID", self._points) for each in references]
            self._read[table] = axes, _grid(table, axes, table.child("dataTable"))
        return self._read[table]

    def _check_units(self, points: Element, reference: Element) -> None:
        variable = defined(reference, "varID", self._variables)
        own, other = (each.attributes.get("units", "") for each in (points, variable))
        known = {notation.spelled(own), notation.spelled(other)} - {None, notation.spelled("nd")}
        if len(known) > 1:
            cause = f"is in {own[:40]}, and {variable.label} in {other[:40]}"
            raise points.refuse(cause, "Give both the same units.")

    def function(self, element: Element) -> tuple[Element, Function]:
        """With the element that names its result."""
        if listed := element.all("independentVarPts"):
            element.allow(("independentVarPts", "dependentVarPts"))
            result, axes = element.child("dependentVarPts"), [_breakpoints(x, x) for x in listed]
            grid = _grid(element, axes, result)
        else:
            element.allow(("independentVarRef", "dependentVarRef", "functionDefn"))
            listed, result = element.all("independentVarRef"), element.child("dependentVarRef")
            kinds = ("griddedTableDef", "griddedTableRef", "griddedTable")
            (definition := element.child("functionDefn")).allow(kinds)
            if (table := definition.child(*kinds)).tag == "griddedTableRef":
                table = defined(table, "gtID", self._tables)
            axes, grid = self._table(table)
            if len(listed) != len(axes):
                cause = f"has {len(listed)} independent variables, for a table of {len(axes)}"
                raise element.refuse(cause, "Give one <independentVarRef> for each <bpRef>.")
            for x, reference in zip(
                listed, table.child("breakpointRefs").all("bpRef"), strict=True
            ):
                self._check_units(defined(reference, "bpID", self._sets), x)
        kept = (_axis(x, points) for x, points in zip(listed, axes, strict=True) if points[1:])
        return result, Function(tuple(kept), grid)


def _grid(owner: Element, axes: list[list[float]], listed: Element) -> Grid:
    if not 0 < len(axes) <= MOST_AXES or (size := math.prod(map(len, axes))) > MOST_ENTRIES:
        cause = f"must have 1 to {MOST_AXES} dimensions, and up to {MOST_ENTRIES:,} values"
        raise owner.refuse(cause, "Split it.")
    if len(values := listed.numbers()) != size:
        shape = " × ".join(str(len(points)) for points in axes)
        cause = f"has {len(values):,} values, for {shape} breakpoints"
        raise owner.refuse(cause, f"Give {size:,}, with the last variable changing fastest.")
    return Grid.of([points for points in axes if points[1:]], values)


def by_id(elements: list[Element], key: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for each in elements:
        if (first := found.setdefault(each.attribute(key), each)) is not each:
            raise each.refuse(f"has the same {key} as that on line {first.line}", "Change one.")
    return found


def defined(reference: Element, key: str, known: Mapping[str, Any]) -> Any:
    if reference.attribute(key) not in known:
        raise reference.refuse("refers to nothing in the file", f"Correct its {key}, or define it.")
    return known[reference.attribute(key)]
