"""How the values of `algebra` are laid out in the last axes of an array."""

from functools import partial
from operator import attrgetter

from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import Vec3
from polhode.jit import leaves, rebuild
from polhode.jit.elementwise import Form

SCALAR = Form((), lambda number: number, lambda number: (number,))
VEC3 = Form((3,), lambda numbers: Vec3(*numbers), attrgetter(*"xyz"))
WXYZ = Form((4,), lambda numbers: Quat(*numbers), attrgetter(*"wxyz"))
XYZW = Form((4,), lambda numbers: Quat(numbers[3], *numbers[:3]), attrgetter(*"xyzw"))


def value_form(like: object) -> Form:
    """The numbers of any value, in the order of its fields."""
    return Form((len(leaves(like)),), partial(rebuild, like), leaves)


def matrix_form(*shape: int) -> Form:
    """A kernel takes a matrix as a tuple of rows, and returns anything that has `rows`."""
    return Form(
        shape,
        lambda rows: tuple(map(tuple, rows)),
        lambda matrix: [entry for row in matrix.rows for entry in row],
    )
