"""A coefficient as a sum of products of a derivative, some variables, and perhaps a table."""

import math
from collections.abc import Callable, Iterable, Sequence

from polhode.algebra.blocks import total
from polhode.algebra.lookup import Grid
from polhode.jit import value
from polhode.physics.aircraft.instruments import UNITS
from polhode.physics.effector import Numbers, Range

Variables = Callable[[str], float]

# The variables that have a name of their own here. The rates are made dimensionless.
FLOW = {"alpha": "rad", "beta": "rad", "p": "", "q": "", "r": "", "alpha_dot": "", "lift": ""}


def plain(variable: str) -> str:
    """Its name, without any abs( ) around it."""
    return variable.removeprefix("abs(").removesuffix(")")


def _of(variables: Variables, name: str) -> float:
    return variables(name) if name == plain(name) else abs(variables(plain(name)))


@value
class Term:
    derivative: float
    factors: tuple[str, ...]
    table: Grid | None = None
    over: tuple[str, ...] = ()  # The table's variables.

    @property
    def variables(self) -> set[str]:
        return {*map(plain, (*self.factors, *self.over))}

    def at(self, variables: Variables, in_tables: Variables | None = None) -> float:
        found = math.prod((_of(variables, name) for name in self.factors), start=self.derivative)
        if self.table is None:
            return found
        return found * self.table(*(_of(in_tables or variables, name) for name in self.over))


Terms = tuple[Term, ...]


def summed(terms: Terms, variables: Variables, in_tables: Variables | None = None) -> float:
    return total([term.at(variables, in_tables) for term in terms] or [0.0])


def ranges_of(key: str, terms: Iterable[Term]) -> list[Range]:
    """What all the tables in each variable cover."""
    ends: dict[str, tuple[float, float]] = {}
    for term in terms:
        for name, points in zip(term.over, term.table.axes if term.table else (), strict=True):
            low, high = ends.get(name, (-math.inf, math.inf))
            ends[name] = max(low, points[0]), min(high, points[-1])
    units = UNITS | FLOW
    return [Range(key, name, units.get(plain(name), ""), *each) for name, each in ends.items()]


def excesses_of(ranges: Sequence[Range], variables: Variables) -> Numbers:
    return tuple(each.excess(_of(variables, each.name)) for each in ranges)
