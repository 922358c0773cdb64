"""The text of one header and one source file, gathered piece by piece."""

import math
import re
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

import polhode
import polhode.math
from polhode import groups, jit, scenario
from polhode.algebra import blocks, elementary, matrix, vector
from polhode.algebra.quaternion import Quat
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3
from polhode.engine import user
from polhode.errors import InputError, choice
from polhode.export import identifiers
from polhode.export.body import Body, literal, operations
from polhode.export.identifiers import comment, commented
from polhode.jit import leaves
from polhode.jit.backends.c import BIT_CASTS
from polhode.jit.labels import labelling
from polhode.jit.precision import FLOAT32_RANGE
from polhode.jit.program import Program
from polhode.jit.standalone import BeyondFloat32, rounded, standalone
from polhode.scenario.user.layout import ParameterMatrix

_REALS = {"float": "float", "float32": "float", "double": "double", "float64": "double"}
# Their variables' names would say nothing of the flight.
_PLUMBING = (
    "<",
    *(each.__path__[0] for each in (jit, scenario, groups)),
    *(str(each.__file__) for each in (blocks, elementary, matrix, vector, polhode.math, user)),
)
_HELPERS = ("index_within", "word", *BIT_CASTS)
_OURS = ("in", "out", "state", "mission", "mission_last", *_HELPERS)
_ORDERS: dict[type, str] = {Vec3: "x, y, z", Quat: "w, x, y, z"}
_ORDERS[State] = "position[3], velocity[3], attitude[4] as w, x, y, z, angular_velocity[3]"

_GUARDS = """\
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || \\
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "This file relies on IEEE arithmetic. Compile it with -fno-fast-math."
#endif
#if defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD == 2
#error "This file needs each result rounded to its type. Compile it with -msse2 -mfpmath=sse."
#endif

/* With no product fused into a sum, every processor gives the same bits. */
#if defined(POLHODE_FUSE)
#elif defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#endif"""
_INDEX = """\
static inline int index_within({real} x, int last)
{{
    return x > 0 ? (x < ({real})last ? (int)x : last) : 0;
}}"""


class Field(NamedTuple):
    """A member of a struct, or an argument: one number, or an array."""

    name: str
    shape: tuple[int, ...] = ()
    about: str = ""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def declared(self, real: str) -> str:
        return f"{real} {self.name}{''.join(f'[{length}]' for length in self.shape)}"


def field_of(name: str, like: Any) -> Field:
    """For a number, a vector, a matrix or a list of them."""
    shape: tuple[int, ...] = (len(leaves(like)),)
    if isinstance(like, ParameterMatrix | tuple) and len({len(leaves(x)) for x in like}) == 1:
        shape = (len(like), *field_of(name, like[0]).shape)
    return Field(name, () if np.isscalar(like) else shape, _ORDERS.get(type(like), ""))


def accesses(fields: Iterable[Field], prefix: str = "") -> list[str]:
    """The expression for each of their numbers."""
    return [
        prefix + field.name + "".join(f"[{at}]" for at in index)
        for field in fields
        for index in np.ndindex(field.shape)
    ]


def labelled(*plumbing: str) -> Any:
    """While it lasts, what is traced keeps the names of its variables, but for these files'."""
    return labelling(lambda file: file.startswith(_PLUMBING + plumbing))


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


class CFiles:
    """`place` starts each message, and `origin` says in the files what they were made from."""

    def __init__(self, place: str, name: Any, precision: Any, origin: str) -> None:
        self.place, self.name = place, identifiers.checked(f"{place}: name", name, is_global=True)
        if re.fullmatch(rf"{'|'.join(_HELPERS)}|constants\d+|selftest_\w+", self.name):
            raise InputError(f"{place}: name: the C uses '{name}' itself.\nChoose another name.")
        precision = getattr(precision, "__name__", precision)  # Such as `np.float32`.
        self.real = _REALS[choice(f"{place}: precision", precision, _REALS)]
        self._origin = f"Exported by polhode {polhode.__version__} from {origin}."
        self.about: list[str] = []  # Paragraphs for the top of the header.
        self.operations: dict[str, int] = {}  # By the name of each function.
        self._declared: list[Sequence[str]] = []
        self._defined: list[Sequence[str]] = []
        self._tables: dict[bytes, str] = {}

    @contextmanager
    def _in_range(self) -> Iterator[None]:
        try:
            yield
        except BeyondFloat32 as error:
            raise InputError(
                f"{self.place}: it uses the number {error.args[0]:g}, and float holds only sizes "
                f'from {FLOAT32_RANGE}.\nChange it, or export with the precision "double".'
            ) from None

    def lowered(self, program: Program) -> Program:
        """As it is written and tested."""
        with self._in_range():
            return standalone(program, self.real == "float")

    def rounded(self, numbers: Any) -> Any:
        with self._in_range():
            return rounded(numbers) if self.real == "float" else np.asarray(numbers, np.float64)

    def table(self, name: str, numbers: Any) -> list[str]:
        """The definition of an array of constants, of one axis or two."""
        rows = np.atleast_2d(self.rounded(numbers)).tolist()
        texts = (", ".join(literal(x, self.real) for x in row) for row in rows)
        each = (f"{{{text}}}," if np.ndim(numbers) > 1 else text for text in texts)
        lines = [x for text in each for x in textwrap.wrap(text, 96, break_on_hyphens=False)]
        declared = Field(name, np.shape(numbers)).declared(self.real)
        return [f"static const {declared} = {{", *indented(lines), "};"]

    def declare(self, *lines: str) -> None:
        self._declared.append(lines)

    def define(self, *lines: str) -> None:
        self._defined.append(lines)

    def struct(self, suffix: str, fields: Sequence[Field], about: str) -> None:
        members = [f"{field.declared(self.real)};" for field in fields]
        width = min(40, max(map(len, members), default=0))
        lines = [
            f"{member:{width}} /* {commented(field.about)} */" if field.about else member
            for member, field in zip(members, fields, strict=True)
        ]
        lines = lines or [f"{self.real} unused; /* C has no empty struct. */"]
        self.declare(
            *comment(about), "typedef struct {", *indented(lines), f"}} {self.name}_{suffix};"
        )

    def statements(
        self,
        lowered: Program,
        inputs: Sequence[str],
        targets: Sequence[str],
        in_use: Collection[str] = (),
        overwrite: bool = False,
    ) -> list[str]:
        """As for a `Body`."""
        body = Body(lowered, self.real, inputs, self._tables, {*_OURS, *in_use}, overwrite)
        return body.statements(targets)

    def function(
        self,
        name: str,
        arguments: Sequence[str],
        lines: Sequence[str],
        about: str,
        counted: Program | None = None,
        returns: str = "void",
    ) -> None:
        """With its prototype in the header, unless it `returns` something static."""
        if counted is not None:
            self.operations[name] = count = operations(counted)
            about += f" Operations: {count:,}."
        names, text = (re.findall(r"(\w+)(?:\[\w*\])*$", x)[0] for x in arguments), "\n".join(lines)
        unused = [f"(void){x};" for x in names if not re.search(rf"\b{x}\b", text)]
        if len(head := f"{returns} {name}({', '.join(arguments)})") >= 100:
            head = f"{returns} {name}(\n    {', '.join(arguments)})"
        if not returns.startswith("static"):
            self.declare(*comment(about), f"{head};")
        self.define(*comment(about), head, "{", *indented([*unused, *lines]), "}")

    def header(self) -> str:
        guard = f"POLHODE_{self.name}_H"
        return _joined(
            comment(self._origin, *(x for each in self.about for x in ("", *each.split("\n")))),
            [f"#ifndef {guard}", f"#define {guard}"],
            ["#include <stdint.h>"],
            ["#ifdef __cplusplus", 'extern "C" {', "#endif"],
            *self._declared,
            ["#ifdef __cplusplus", "}", "#endif"],
            ["#endif"],
        )

    def code(self) -> str:
        text = _joined(*self._defined)
        helpers = {name: f"static inline {each}" for name, each in BIT_CASTS.items()}
        helpers["index_within"] = _INDEX.format(real=self.real)
        used = [each for name, each in helpers.items() if re.search(rf"\b{name}\(", text)]
        if re.search(r"\bword\b", "\n".join(used)):
            used.insert(0, "typedef unsigned long long word;")
        count = f"Operations, on all sides of each if: {sum(self.operations.values()):,}."
        return _joined(
            comment(self._origin, count),
            [f'#include "{self.name}.h"'],
            [f"#include <{each}.h>" for each in ("float", "math", "stddef", "string")],
            [_GUARDS],
            used,
            *(self.table(name, np.frombuffer(data, "<f8")) for data, name in self._tables.items()),
            [text.rstrip()],
        )


def _joined(*parts: Sequence[str]) -> str:
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"
