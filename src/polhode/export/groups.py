"""The Lie groups as a C library: each operation and Jacobian, from the kernels that Python uses."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from polhode.export.c_files import CFiles, Field, accesses, labelled
from polhode.export.folder import Destination, Exported
from polhode.export.identifiers import comment
from polhode.export.selftest import SelfTest
from polhode.groups import se23
from polhode.groups.planar import SE2, SO2
from polhode.groups.se3 import SE3
from polhode.groups.signatures import ELEMENT, MATRIX, SIGNATURES, TANGENT, Axes
from polhode.groups.so3 import SO3
from polhode.inertial.strapdown import STEP
from polhode.jit.backends.python import as_it_stands
from polhode.jit.elementwise import Elementwise
from polhode.jit.program import Program

# The numbers of an element, and of a tangent.
_LAYOUTS: dict[Any, tuple[str, str]] = {
    SO2: ("cos, sin", "angle"),
    SO3: ("w, x, y, z", "rotation[3]"),
    SE2: ("cos, sin, translation[2]", "translation[2], angle"),
    SE3: ("w, x, y, z, translation[3]", "translation[3], rotation[3]"),
    se23.SE23: ("w, x, y, z, position[3], velocity[3]", "position[3], velocity[3], rotation[3]"),
}
_ABOUT = (
    "Each function is the Python method of the same name, with x for self and the result last. "
    "The result may be one of the inputs. Angles are in radians, and matrices are stored by rows.",
    "A quaternion is Hamilton's, and takes body vectors to the world. An element's rotation must "
    "have unit length. A Jacobian J of f is on the right: f(x exp(d)) = f(x) exp(J d), "
    "to first order.",
    "from_matrix gives NaN for a matrix that is not rigid, and exp_mixed for a coupling whose "
    "square is not zero.",
)
_ANGLES = (0.0, 0.7, math.pi - 1e-3, 5.0)  # Of the self-test. The last is beyond the series.
_MIXED = {"self": ELEMENT, "left_increment": TANGENT, "right_increment": TANGENT}


class _Operation(NamedTuple):
    name: str
    engine: Any  # An `Elementwise`.
    inputs: dict[str, Axes]  # Axes that the group does not know are left empty.


def _operations(group: Any) -> Iterator[_Operation]:
    for name, signature in SIGNATURES.items():
        public = group._public_names.get(name, name)
        yield _Operation(public, group._definition.engine(name), {**signature.inputs})
    if group is se23.SE23:
        for each in se23.MIXED_OPERATIONS:
            yield _Operation(
                each.name.removeprefix("SE23."), each.engine, _MIXED | {"coupling": ()}
            )
        readings = dict.fromkeys(("gyro", "accel", "dt", "gravity"), ())
        yield _Operation("strapdown_step", STEP.engine, {"self": ELEMENT, **readings})


def export_groups(
    folder: str | os.PathLike[str], name: str = "lie", *, precision: str = "float"
) -> Exported:
    """Write SO2, SO3, SE2, SE3 and SE23 with their Jacobians as C99, in "float" or "double"."""
    source = CFiles("export", name, precision, "its Lie groups")
    destination, test = Destination(folder, source), SelfTest(source)
    source.about += _ABOUT
    for group, (element, tangent) in _LAYOUTS.items():
        title = f"{group.__name__}. An element is {element}. A tangent is {tangent}."
        source.declare(*comment(title))
        for operation in _operations(group):
            _add(source, test, group, operation)
    return destination.write(test.text())


def _add(source: CFiles, test: SelfTest, group: Any, operation: _Operation) -> None:
    engine: Elementwise = operation.engine
    short = f"{group.__name__.lower()}_{operation.name}"
    function, shape = f"{source.name}_{short}", engine.output.shape
    fields = [
        Field("x" if name == "self" else name, (form.size,) * bool(form.shape))
        for name, form in zip(operation.inputs, engine.inputs, strict=True)
    ]
    starts = [0, *itertools.accumulate(field.size for field in fields)]

    def kernel(numbers: Sequence[Any]) -> tuple[Any, ...]:
        each = zip(engine.inputs, itertools.pairwise(starts), strict=True)
        values = (form.from_flat(numbers[start:end]) for form, (start, end) in each)
        return tuple(engine.output.flatten(engine.kernel(*values)))

    with labelled(__file__):
        program = Program.of(kernel, starts[-1])
    program, result = source.lowered(program), Field("out", (engine.output.size,))
    # All is read before anything is written, so that the result may be an input.
    reads = accesses(fields)
    copies = [read.replace("[", "").rstrip("]") for read in reads]
    lines = [f"const {source.real} {copies[x]} = {reads[x]};" for x in sorted(program.used)]
    lines = [line for line in lines if "[" in line]
    in_use = [*copies, *(field.name for field in fields)]
    lines += source.statements(program, copies, accesses([result]), in_use)
    arguments = ["const " * bool(x.shape) + x.declared(source.real) for x in fields]
    about = f"{group.__name__}.{operation.name}" + f", {shape[0]} x {shape[-1]}" * (len(shape) > 1)
    source.function(
        function, [*arguments, result.declared(source.real)], lines, f"{about}.", program
    )

    chance = np.random.default_rng(0)
    cases = source.rounded([_case(group, operation, angle, chance) for angle in _ANGLES])
    evaluated, inputs = as_it_stands(program), test.table(f"{short}_in", cases)
    outputs = test.table(f"{short}_out", [evaluated(*case) for case in cases.tolist()])
    given = (
        f"{'&' * bool(x.shape)}{inputs}[call][{at}]" for x, at in zip(fields, starts, strict=False)
    )
    test.each_call(
        len(cases),
        f"{result.declared(source.real)};",
        f"{function}({', '.join(given)}, out);",
        test.compared(function, "out", outputs),
    )


def _case(group: Any, operation: _Operation, angle: float, chance: Any) -> list[float]:
    """Inputs that turn by an angle."""

    def numbers(name: str, axes: Axes, size: int) -> Any:
        tangent = np.round(chance.uniform(-1.0, 1.0, group.dof), 3)
        turn = tangent[-1:] if group in (SO2, SE2) else tangent[-3:]
        turn *= angle / math.hypot(*turn) * (0.3 if name == "other" else 1.0)
        if name == "coupling":
            return [0.0, 0.25, 0.0, 0.0]
        if axes == MATRIX:
            return (
                group.exp_map(tangent).as_matrix()
                if operation.name == "from_matrix"
                else group.wedge(tangent)
            ).ravel()
        if axes in (ELEMENT, TANGENT):
            return group.exp_map(tangent)._numbers if axes == ELEMENT else tangent
        return np.round(chance.uniform(0.0, 1.0, size), 3)

    each = zip(operation.inputs.items(), operation.engine.inputs, strict=True)
    return [float(x) for (name, axes), form in each for x in numbers(name, axes, form.size)]
