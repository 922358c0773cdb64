"""Content MathML as formulas, which are evaluated as kernels. No text becomes code."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from polhode import math as real
from polhode.algebra.elementary import floor, greatest, least
from polhode.formats.daveml.element import Element
from polhode.jit import copysign, select, sqrt
from polhode.jit.tracing import Symbol

# A number, a variable's ID, or an operator's name followed by its operands.
Formula = Any

_MOST_MULTIPLIED = 16


def _divide(a: float, b: float) -> float:
    """Each piece of a formula is worked out, so one that does not apply must not raise."""
    return a / b if isinstance(b, Symbol) or b else a * copysign(math.inf, b)


def _power(base: float, power: float) -> float:
    general = real.exp(power * real.log(abs(base)))
    negative = select(floor(power) == power, select(_is_odd(power), -general, general), math.nan)
    return select(power == 0.0, 1.0, select(base < 0.0, negative, general))


def _root(x: float, degree: float) -> float:
    size = _power(abs(x), _divide(1.0, degree))
    return select(x < 0.0, select(_is_odd(degree), -size, math.nan), size)


def _is_odd(x: float) -> bool:
    return x - 2.0 * floor(0.5 * x) == 1.0


def _quotient(a: float, b: float) -> float:
    ratio = _divide(a, b)
    return copysign(floor(abs(ratio)), ratio)


def _not(x: bool) -> bool:
    return select(x, False, True)


def _piecewise(*parts: Any) -> Any:
    """Values, each followed by its condition, and last what holds otherwise."""
    found = parts[-1]
    for at in range(len(parts) - 3, -1, -2):
        found = select(parts[at + 1], parts[at], found)
    return found


def _folded(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: functools.reduce(combine, operands)


def _chained(compare: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *x: functools.reduce(
        operator.and_, itertools.starmap(compare, itertools.pairwise(x))
    )


class _Operator(NamedTuple):
    apply: Callable[..., Any]
    fewest: int = 1
    most: float = 1
    takes: type = float
    gives: type = float


_COMPARISONS = {"eq": "eq", "neq": "ne", "lt": "lt", "leq": "le", "gt": "gt", "geq": "ge"}
OPERATORS = {
    "plus": _Operator(_folded(operator.add), 1, math.inf),
    "minus": _Operator(lambda a, b=None: -a if b is None else a - b, 1, 2),
    "times": _Operator(_folded(operator.mul), 1, math.inf),
    "divide": _Operator(_divide, 2, 2),
    "power": _Operator(_power, 2, 2),
    "root": _Operator(lambda x, degree=None: sqrt(x) if degree is None else _root(x, degree)),
    "quotient": _Operator(_quotient, 2, 2),
    "rem": _Operator(lambda a, b: a - b * _quotient(a, b), 2, 2),
    "abs": _Operator(abs),
    "min": _Operator(_folded(least), 1, math.inf),
    "max": _Operator(_folded(greatest), 1, math.inf),
    "floor": _Operator(floor),
    "ceiling": _Operator(lambda x: -floor(-x)),
    "exp": _Operator(real.exp),
    "ln": _Operator(real.log),
    "log": _Operator(lambda x, base=10.0: _divide(real.log(x), real.log(base))),
    "sin": _Operator(real.sin),
    "cos": _Operator(real.cos),
    "tan": _Operator(real.tan),
    "sec": _Operator(lambda x: _divide(1.0, real.cos(x))),
    "csc": _Operator(lambda x: _divide(1.0, real.sin(x))),
    "cot": _Operator(lambda x: _divide(real.cos(x), real.sin(x))),
    "tanh": _Operator(real.tanh),
    "arcsin": _Operator(real.asin),
    "arccos": _Operator(real.acos),
    "arctan": _Operator(lambda x: real.atan2(x, 1.0)),
    "atan2": _Operator(real.atan2, 2, 2),  # DAVE-ML's own, as a <csymbol>.
    **{
        tag: _Operator(_chained(getattr(operator, name)), 2, math.inf, float, bool)
        for tag, name in _COMPARISONS.items()
    },
    "and": _Operator(_folded(operator.and_), 1, math.inf, bool, bool),
    "or": _Operator(_folded(operator.or_), 1, math.inf, bool, bool),
    "xor": _Operator(_folded(lambda a, b: select(a, _not(b), b)), 1, math.inf, bool, bool),
    "not": _Operator(_not, 1, 1, bool, bool),
}
_APPLY = {name: each.apply for name, each in OPERATORS.items()} | {"piecewise": _piecewise}
_CONSTANTS = {"pi": math.pi, "exponentiale": math.e, "true": 1.0, "false": 0.0}
_QUALIFIERS = {"root": "degree", "log": "logbase"}


class _Reader(NamedTuple):
    owner: Element  # The variable whose formula it is.

    def only(self, element: Element, kind: type = float) -> Formula:
        if len(element.children) != 1:
            cause = f"in {self.owner.label} holds {len(element.children)} expressions"
            raise element.refuse(cause, "Give it one.")
        return self.of(element.children[0], kind)

    def of(self, element: Element, kind: type) -> Formula:
        """A condition counts as 1 or 0, and a number is true unless it is 0."""
        found = self._any(element)
        is_applied = isinstance(found, tuple) and found[0] in OPERATORS
        if (OPERATORS[found[0]].gives if is_applied else float) is kind:
            return found
        return ("neq", found, 0.0) if kind is bool else ("piecewise", 1.0, found, 0.0)

    def _any(self, element: Element) -> Formula:
        if element.tag in ("ci", "cn"):
            element.allow(())
            element.choice("base", ("10",))
            return element.text if element.tag == "ci" else element.parsed(element.text)
        if element.tag in _CONSTANTS:
            return _CONSTANTS[element.tag]
        if element.tag == "piecewise":
            return "piecewise", *self._pieces(element)
        if element.tag != "apply":
            raise element.unsupported(self.owner)
        if len(element.children) < 2:  # DAVE-ML wraps a <piecewise> so.
            return self.only(element)
        return self._applied(*element.children)

    def _pieces(self, element: Element) -> Iterator[Formula]:
        element.allow(("piece", "otherwise"))
        for piece in element.all("piece"):
            if len(piece.children) != 2:
                cause = f"in {self.owner.label} holds {len(piece.children)} expressions"
                raise piece.refuse(cause, "Give it a value and then a condition.")
            yield from map(self.of, piece.children, (float, bool))
        yield self.only(rest) if (rest := element.find("otherwise")) else math.nan

    def _applied(self, head: Element, *rest: Element) -> Formula:
        name = head.tag
        if name == "csymbol":
            name = head.attributes.get("definitionURL", "").partition("#")[2] or head.text
            head.attributes["name"] = name
        if name not in OPERATORS or (head.tag == "csymbol" and name != "atan2"):
            raise head.unsupported(self.owner)
        known, qualifier = OPERATORS[name], _QUALIFIERS.get(name)
        operands = [self.of(each, known.takes) for each in rest if each.tag != qualifier]
        if not known.fewest <= len(operands) <= known.most:
            cause = f"in {self.owner.label} has {len(operands)} operands"
            raise head.refuse(
                cause, f"Give it {min(max(len(operands), known.fewest), known.most)}."
            )
        operands += [self.only(each) for each in rest if each.tag == qualifier][:1]
        if name == "power" and operands[1] == 0.5:
            return "root", operands[0]
        if name == "power" and operands[1] in range(1, _MOST_MULTIPLIED):
            return "raised", *operands
        return name, *operands


def formula_of(variable: Element) -> Formula:
    calculation = variable.child("calculation")
    if not (formula := calculation.find("math")):
        calculation.allow(())
    return _Reader(variable).only(formula or calculation.child("math"))


def needs(formula: Formula) -> Iterator[str]:
    if isinstance(formula, str):
        yield formula
    elif isinstance(formula, tuple):
        for operand in formula[1:]:
            yield from needs(operand)


def evaluated(formula: Formula, values: Mapping[str, Any]) -> Any:
    if isinstance(formula, str):
        return values[formula]
    if not isinstance(formula, tuple):
        return formula
    operands = [evaluated(each, values) for each in formula[1:]]
    if formula[0] == "raised":
        return _APPLY["times"](*[operands[0]] * int(operands[1]))
    return _APPLY[formula[0]](*operands)
