"""What every group's operations take and give, and how a group's sizes turn that into shapes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from polhode.algebra.lie import LieGroup
from polhode.groups.cumulative import RunningProducts
from polhode.groups.forms import SCALAR, matrix_form
from polhode.groups.operation import Engine
from polhode.jit.elementwise import Array, Elementwise, Form

# The last axes of an array, each named for what gives it its length. "one" has the length 1.
Axes = tuple[str, ...]

ELEMENT, TANGENT, POINT = ("element",), ("tangent",), ("point",)
MATRIX, LINEAR = ("matrix", "matrix"), ("tangent", "tangent")


class Signature(NamedTuple):
    inputs: Mapping[str, Axes]
    output: Axes


def _each(names: str, inputs: Mapping[str, Axes], output: Axes) -> dict[str, Signature]:
    return dict.fromkeys(names.split(), Signature(inputs, output))


_ONE, _TWO = {"self": ELEMENT}, {"self": ELEMENT, "other": ELEMENT}
_STEP, _MOVE = _ONE | {"tangent": TANGENT}, _ONE | {"point": POINT}
_PATH: Mapping[str, Axes] = {**_TWO, "fraction": ()}

SIGNATURES = {
    **_each("exp_map", {"tangent": TANGENT}, ELEMENT),
    **_each("wedge", {"tangent": TANGENT}, MATRIX),
    **_each("exp_map_jacobian small_adjoint", {"tangent": TANGENT}, LINEAR),
    **_each("left_jacobian left_jacobian_inverse", {"tangent": TANGENT}, LINEAR),
    **_each("right_jacobian right_jacobian_inverse", {"tangent": TANGENT}, LINEAR),
    **_each("vee", {"matrix": MATRIX}, TANGENT),
    **_each("from_matrix", {"matrix": MATRIX}, ELEMENT),
    **_each("as_matrix", _ONE, MATRIX),
    **_each("log_map", _ONE, TANGENT),
    **_each("inverse", _ONE, ELEMENT),
    **_each("adjoint log_map_jacobian inverse_jacobian", _ONE, LINEAR),
    **_each("product", _TWO, ELEMENT),
    **_each("product_left_factor_jacobian product_right_factor_jacobian", _TWO, LINEAR),
    **_each("plus", _STEP, ELEMENT),
    **_each("plus_element_jacobian plus_tangent_jacobian", _STEP, LINEAR),
    **_each("minus", _TWO, TANGENT),
    **_each("minus_minuend_jacobian minus_subtrahend_jacobian", _TWO, LINEAR),
    **_each("interpolate", _PATH, ELEMENT),
    **_each("interpolate_start_jacobian interpolate_end_jacobian", _PATH, LINEAR),
    **_each("interpolate_fraction_jacobian", _PATH, ("tangent", "one")),
    **_each("act", _MOVE, POINT),
    **_each("act_element_jacobian", _MOVE, ("point", "tangent")),
    **_each("act_point_jacobian", _MOVE, ("point", "point")),
}


@dataclass(frozen=True)
class Definition:
    """All that sets one group apart from the others."""

    sizes: Mapping[str, int]  # Of the axes "element", "tangent", "point" and "matrix".
    engine: Callable[[str], Engine]  # For each name in `SIGNATURES`.
    running_products: Callable[[Array], Array]  # As in `cumulative.py`.
    unit_parts: tuple[slice, ...] = ()  # Of an element: rotations, (1, 0, …) for the identity.
    rotation_blocks: tuple[slice, ...] = ()  # Of the matrix, along its diagonal.
    scales: tuple[slice, ...] = ()  # Of an element: positive factors, 1 for the identity.
    scaled_blocks: tuple[slice, ...] = ()  # Of the matrix: each a rotation times such a factor.

    def shape(self, axes: Axes) -> tuple[int, ...]:
        return tuple(1 if axis == "one" else self.sizes[axis] for axis in axes)


def kernel_group(
    kernels: LieGroup[Any, Any, Any], element: Form, tangent: Form, point: Form, matrix_size: int
) -> Definition:
    """A group of rigid motions, whose elements and matrices start with their rotation."""
    forms = {ELEMENT: element, TANGENT: tangent, POINT: point, (): SCALAR}
    only_rotations = matrix_size == point.size

    def form(axes: Axes) -> Form:
        return forms.get(axes) or matrix_form(*definition.shape(axes))

    def engine(name: str) -> Elementwise:
        inputs, output = SIGNATURES[name]
        arrays = [index for index, axes in enumerate(inputs.values()) if axes != ELEMENT]
        bounded = not arrays and only_rotations  # They cannot overflow.
        if name == "from_matrix" and only_rotations:
            arrays = []  # The kernel itself checks every entry.
        forms = list(map(form, inputs.values()))
        return Elementwise(getattr(kernels, name), forms, form(output), arrays, bounded)

    sizes = {"element": element.size, "tangent": tangent.size, "point": point.size}
    rotation = slice({2: 2, 3: 4}[point.size])
    running = RunningProducts(kernels.product, element)
    definition = Definition(
        sizes | {"matrix": matrix_size}, engine, running, (rotation,), (slice(point.size),)
    )
    return definition
