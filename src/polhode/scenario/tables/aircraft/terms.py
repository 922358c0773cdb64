"""Reads a coefficient: its terms by their variables, each a number or a table."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from polhode import units
from polhode.algebra.lookup import MOST_ENTRIES, Grid
from polhode.errors import suggestion
from polhode.formats.toml_tables import Reader, Refusal, within
from polhode.formats.toml_values import read_fixed
from polhode.physics.aircraft.terms import Term, Terms
from polhode.scenario.data_files import Data
from polhode.scenario.quantities import number

MAX_TERMS, MAX_FACTORS, MAX_DIMENSIONS = 100, 8, 6
CONSTANT = "zero"
_FACTOR = re.compile(r"(abs\([a-z]\w*\)|[a-z]\w*)(?:\^([1-8]))?", re.ASCII)
_SETTINGS = ("over", "values", "units", "scale")


def factors_of(name: str) -> tuple[str, ...]:
    """Of a term's name, such as "alpha^2*elevator". A space there has become an underscore."""
    parts = [_FACTOR.fullmatch(each.strip("_")) for each in name.lower().split("*")]
    found = tuple(x[1] for x in parts if x for _ in range(int(x[2] or 1)))
    if name.lower() in (CONSTANT, "0"):
        return ()
    if not all(parts) or len(found) > MAX_FACTORS:
        raise Refusal(
            f"this is no product of up to {MAX_FACTORS} variables.\n"
            f'Write {CONSTANT}, alpha, "alpha^2", "alpha*elevator" or "abs(beta)".'
        )
    return found


def _size(unit: Any, dimension: units.Dimension) -> float:
    return units.to_si(f"1 {unit}", dimension) if unit else 1.0


def _breakpoints(given: Any, unit: Any) -> list[float]:
    if not isinstance(given, list) or len(given) < 2:
        raise Refusal("it must list two breakpoints or more.\nWrite [0, 5, 10].")
    sizes = [1.0 if isinstance(each, str) else _size(unit, units.ANY) for each in given]
    points = [within(i, read_fixed, x, units.ANY) * sizes[i] for i, x in enumerate(given)]
    for a, b in itertools.pairwise(points):
        if b <= a:
            raise Refusal(f"the breakpoints do not rise: {a:g} is followed by {b:g}.\nSort them.")
    return points


def _values(given: Any, over: list[str], shape: list[int], dimension: units.Dimension) -> Any:
    rows = [given]
    for name, size in zip(over, shape, strict=True):
        if wrong := [row for row in rows if not isinstance(row, list) or len(row) != size]:
            count = f"{len(wrong[0]):,} entries" if isinstance(wrong[0], list) else "no list"
            raise Refusal(
                f"it has {count} along {name}, for {size:,} breakpoints.\n"
                f"Give one for each. The outermost list is along {over[0]}."
            )
        rows = [entry for row in rows for entry in row]
    if any(isinstance(each, str) for each in rows):
        raise Refusal(
            'it holds text.\nGive bare numbers, and units = { values = "lbf" } beside it.'
        )
    return np.array([read_fixed(each, dimension) for each in rows])


def read_table(given: dict[str, Any], dimension: units.Dimension) -> dict[str, Any]:
    """As a grid that all runs share, and a scale that they need not."""
    listed = [key for key in given if key not in _SETTINGS]
    over = given.get("over", listed if len(listed) == 1 else None)
    over = [str(x).strip().lower() for x in ([over] if isinstance(over, str) else over or [])]
    if not listed or sorted(over) != sorted(listed) or len(over) > MAX_DIMENSIONS:
        order = ", ".join(f'"{key}"' for key in listed[:MAX_DIMENSIONS] or ["alpha"])
        raise Refusal(
            f"a table needs the breakpoints of 1 to {MAX_DIMENSIONS} variables, and their order.\n"
            f"Write over = [{order}], outermost first, and a list under each of those names."
        )
    for name in (name for name in over if len(within(name, factors_of, name)) != 1):
        raise Refusal("a table is against plain variables.\nName one, such as alpha.", name)
    if not isinstance(said := given.get("units", {}), dict):
        raise Refusal('this must be a table.\nWrite { alpha = "deg" }.', "units")
    for key in said.keys() - {*over, "values"}:
        raise Refusal(f"unknown key.\n{suggestion(key, (*over, 'values'))}", "units", key)
    axes = [within(name, _breakpoints, given[name], said.get(name)) for name in over]
    if math.prod(shape := [*map(len, axes)]) > MOST_ENTRIES:
        raise Refusal(f"a table may have {MOST_ENTRIES:,} values.\nUse fewer.")
    values = within("values", _values, given.get("values"), over, shape, dimension)
    grid = Grid.of(axes, values * within("units", _size, said.get("values"), dimension))
    scale = within("scale", number(units.RATIO).read, given.get("scale", 1.0))
    return {"table": Data((tuple(over), grid)), "scale": scale}


def is_table(given: Any) -> bool:
    return isinstance(given, dict) and ("values" in given or "over" in given)


def _term(given: Any, dimension: units.Dimension) -> Any:
    return read_table(given, dimension) if is_table(given) else number(dimension).read(given)


def _terms(given: Any, dimension: units.Dimension) -> Any:
    if not isinstance(given, dict) or is_table(given) or given.keys() & {"mean", "min"}:
        return _term(given, dimension)
    if len(given) > MAX_TERMS:
        raise Refusal(f"there are over {MAX_TERMS} terms, the limit.\nUse a table.")
    for name in given:
        factors = within(name, factors_of, name)
        if factors.count("alpha_dot") > 1 or "abs(alpha_dot)" in factors:
            raise Refusal("a term must be linear in alpha_dot.\nRemove this one.", name)
    return {name: within(name, _term, each, units.ANY) for name, each in given.items()}


def terms_in(dimension: units.Dimension) -> Reader:
    return Reader(lambda given: _terms(given, dimension), "number, table or terms", dimension.unit)


def _is_tabled(drawn: Any) -> bool:
    return isinstance(drawn, dict) and isinstance(drawn.get("table"), Data)


def term_of(drawn: Any, factors: tuple[str, ...] = ()) -> Term:
    if not _is_tabled(drawn):
        return Term(drawn, factors)
    over, grid = drawn["table"].content
    return Term(drawn["scale"], factors, grid, over)


def named_terms(key: str, drawn: Any) -> Iterator[tuple[str, Term]]:
    """Each by its own key."""
    if isinstance(drawn, dict) and not _is_tabled(drawn):
        yield from ((f"{key}.{k}", term_of(x, factors_of(k))) for k, x in sorted(drawn.items()))
    elif drawn is not None:
        yield key, term_of(drawn)


def terms_of(drawn: Any) -> Terms:
    return tuple(term for _, term in named_terms("", drawn))
