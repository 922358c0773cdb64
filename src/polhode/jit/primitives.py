"""The table of operations: what each means, its derivative, and how each back end writes it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from polhode.jit.operations import copysign, floor
from polhode.jit.tracing import Symbol
from polhode.jit.words import mantissa_of_whole, whole_of_mantissa

F = TypeVar("F", bound=Callable[..., Any])

# `partials(result, *operands)` is a kernel that gives the result's derivative in each operand.
Partials = Callable[..., tuple[float, ...]]


class Primitive(NamedTuple):
    """An operation that every back end has. Its meaning is the expression in Python.

    None that a kernel can write may be fused or approximated, so that all round alike.
    """

    python: str
    numpy: Callable[..., Any]
    c: str  # In which {f} is "f" for a single.
    llvm: str
    partials: Partials | None  # None where it would be wrong to differentiate through it.


class Composite(NamedTuple):
    """An operation that stays whole until `transforms.expanded` puts its meaning in its place."""

    meaning: Callable[..., Any]  # A kernel, in which integers are floats.
    partials: Partials


def stepwise(_result: float, *operands: float) -> tuple[float, ...]:
    """The partials of what changes only in jumps."""
    return (0.0,) * len(operands)


def _infix(sign: str, numpy: Any, llvm: str, partials: Partials = stepwise) -> Primitive:
    return Primitive(
        f"{{0}} {sign} {{1}}", numpy, f"{{0}} {sign} {{1}}", llvm + " {0}, {1}", partials
    )


def _call(name: str, numpy: Any, partials: Partials) -> Primitive:
    operands = ["{0}", "{1}"][: numpy.nin]
    listed, typed = f"({', '.join(operands)})", ", ".join("{real} " + each for each in operands)
    llvm = f"call {{real}} @llvm.{name}({typed})"
    return Primitive(name + listed, numpy, name + "{f}" + listed, llvm, partials)


def _view(dtype: type) -> Callable[[Any], Any]:
    return lambda x: np.asarray(x).view(dtype)


def _sign(x: float) -> float:
    """A zero counts for the side of its sign, so that copysign(f(|x|), x) has its slope there."""
    return copysign(1.0, x)


PRIMITIVES: dict[str, Primitive | Composite] = {
    "add": _infix("+", np.add, "fadd {real}", lambda _, a, b: (1.0, 1.0)),
    "subtract": _infix("-", np.subtract, "fsub {real}", lambda _, a, b: (1.0, -1.0)),
    "multiply": _infix("*", np.multiply, "fmul {real}", lambda _, a, b: (b, a)),
    "divide": Primitive(
        "{0} / {1} if {1} else {0} * copysign(inf, {1})", np.divide, "{0} / {1}",
        "fdiv {real} {0}, {1}", lambda ratio, a, b: (1.0 / b, -ratio / b),
    ),
    "negate": Primitive("-{0}", np.negative, "-{0}", "fneg {real} {0}", lambda _, x: (-1.0,)),
    "abs": _call("fabs", np.fabs, lambda _, x: (_sign(x),)),
    "sqrt": _call("sqrt", np.sqrt, lambda root, x: (0.5 / root,)),
    "floor": _call("floor", np.floor, stepwise),
    "copysign": _call("copysign", np.copysign, lambda _, x, s: (_sign(x) * _sign(s), 0.0)),
    # Only tangents have it, since it is rounded once or twice as a back end finds quicker.
    "multiply_add": Primitive(
        "{0} * {1} + {2}", lambda a, b, c: a * b + c, "fma{f}({0}, {1}, {2})",
        "call {real} @llvm.fmuladd({real} {0}, {real} {1}, {real} {2})",
        lambda _, a, b, c: (b, a, 1.0),
    ),

    "less": _infix("<", np.less, "fcmp olt {real}"),
    "less_equal": _infix("<=", np.less_equal, "fcmp ole {real}"),
    "equal": _infix("==", np.equal, "fcmp oeq {real}"),
    "not_equal": _infix("!=", np.not_equal, "fcmp une {real}"),
    "and": _infix("&", np.logical_and, "and {boolean}"),
    "or": _infix("|", np.logical_or, "or {boolean}"),
    "rarely": Primitive("{0}", np.asarray, "{0}", "or {boolean} {0}, zeroinitializer", stepwise),
    "number": Primitive("1.0 * {0}", np.float64, "{0}", "uitofp {boolean} {0} to {real}", stepwise),

    # Adding zero turns -0.0 into 0.0, since an integer has only the one.
    "times": Composite(lambda a, b: a * b + 0.0, stepwise),
    "quotient": Composite(lambda a, b: floor(a / b) + 0.0, stepwise),
    "remainder": Composite(lambda a, b: a - floor(a / b) * b, stepwise),
    # `a % b == 0`, which steps ask of a `b` whose reciprocal can be worked out ahead.
    "is_multiple": Composite(lambda a, b: floor(a * (1.0 / b) + 0.5) * b == a, stepwise),
    "to_integer": Composite(lambda x: floor(x) + 0.0, stepwise),
    "to_real": Composite(lambda n: n, stepwise),
    "to_word": Composite(mantissa_of_whole, stepwise),
    "to_float": Composite(whole_of_mantissa, stepwise),

    "exact": Composite(lambda x: x, lambda _, x: (1.0,)),
    "rough": Composite(lambda x: x, lambda _, x: (1.0,)),
    "summed": Composite(lambda x: x, lambda _, x: (1.0,)),
    "suited": Composite(lambda like, double, single: double, lambda *_: (0.0, 1.0, 0.0)),

    # For `tangents.py`. The last has the value of one number and the tangent of another.
    "varied": Composite(lambda x: x, lambda _, x: (1.0,)),
    "frozen": Composite(lambda x: x, stepwise),
    "moving_as": Composite(lambda x, like: x, lambda *_: (0.0, 1.0)),

    "word_add": _infix("+", np.add, "add {word}"),
    "word_multiply": _infix("*", np.multiply, "mul {word}"),
    "word_and": _infix("&", np.bitwise_and, "and {word}"),
    "word_xor": _infix("^", np.bitwise_xor, "xor {word}"),
    "shift_left": _infix("<<", np.left_shift, "shl {word}"),
    "shift_right": _infix(">>", np.right_shift, "lshr {word}"),
    "bits": Primitive(
        "bits({0})", _view(np.uint64), "bits{f}({0})", "bitcast {real} {0} to {word}", None
    ),
    "from_bits": Primitive(
        "from_bits({0})", _view(np.float64), "from_bits{f}({0})",
        "bitcast {word} {0} to {real}", None
    ),
}  # fmt: skip

NATIVE = {name: row for name, row in PRIMITIVES.items() if isinstance(row, Primitive)}


def primitive(partials: Partials) -> Callable[[F], F]:
    """Add a kernel from floats to a float to the table, under its own name.

    A program then holds it as one operation. That is for a kernel whose own arithmetic has the
    wrong derivative, or suits only one precision.
    """

    def listed(meaning: F) -> F:
        name = meaning.__name__.lstrip("_")
        PRIMITIVES[name] = Composite(meaning, partials)

        @functools.wraps(meaning)
        def call(*operands: Any) -> Any:
            for operand in operands:
                if type(operand) is not float and isinstance(operand, Symbol):
                    return operand.trace.apply(name, *operands)
            return meaning(*operands)

        return cast(F, call)

    return listed
