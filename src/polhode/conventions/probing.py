"""Finds a library's convention by calling its functions.

The tests are those of Sommer et al., "Why and How to Avoid the Flipped Quaternion Multiplication",
arXiv:1801.07478, made on random quaternions so that a function that is neither kind is noticed.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.errors import InputError
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.result import Result

_TOLERANCE = 1e-5  # Libraries in float32 pass.


@dataclass(frozen=True, repr=False)
class Probe(Result):
    """What `probe` found. An attribute is None if no function that was given bears on it.

    Attributes:
        order: "wxyz" or "xyzw".
        product: "hamilton" (ij = k) or "flipped" (ij = −k).
        matrix_map: "hamilton" (C v = q v q*), or its transpose, "shuster".
        problems: Each way in which the functions do not fit together.
    """

    order: str | None
    product: str | None
    matrix_map: str | None
    problems: tuple[str, ...] = ()

    @property
    def consistent(self) -> bool:
        return not self.problems

    def _headline(self) -> str:
        found = {"order": self.order, "product": self.product, "matrix map": self.matrix_map}
        return ", ".join(f"{name} {answer}" for name, answer in found.items() if answer)

    def _facts(self) -> dict[str, str]:
        return {"Inconsistent": " ".join(self.problems)} if self.problems else {}

    def __str__(self) -> str:
        return "\n".join([self._headline(), *(f"Inconsistent: {x}" for x in self.problems)])


def probe(
    *,
    multiply: Callable[[Array, Array], Any] | None = None,
    to_matrix: Callable[[Array], Any] | None = None,
    rotate: Callable[[Array, Array], Any] | None = None,
) -> Probe:
    """Call any of `multiply(p, q)`, `to_matrix(q)` and `rotate(q, v)`, and say what they are.

    Each takes and returns plain arrays, with quaternions as four numbers in the library's order.

    >>> from scipy.spatial.transform import Rotation
    >>> print(ph.conventions.probe(to_matrix=lambda q: Rotation.from_quat(q).as_matrix()))
    order xyzw, matrix map hamilton
    """
    p, q = SO3.random((2, 4), rng=1801)
    v = q.log_map()
    cases: dict[str, tuple[Any, Callable[[str], Any], dict[str, Callable[[str], Array]]]] = {
        "multiply": (
            multiply,
            lambda order: (_in(order, p), _in(order, q)),
            {
                "hamilton": lambda order: _in(order, p @ q),
                "flipped": lambda order: _in(order, q @ p),
            },
        ),
        "to_matrix": (
            to_matrix,
            lambda order: (_in(order, p),),
            {"hamilton": lambda _: p.as_matrix(), "shuster": lambda _: p.inverse().as_matrix()},
        ),
        "rotate": (
            rotate,
            lambda order: (_in(order, p), v.copy()),
            {"hamilton": lambda _: p.rotate(v), "shuster": lambda _: p.inverse().rotate(v)},
        ),
    }
    found = {name: _identify(name, *case) for name, case in cases.items() if case[0] is not None}
    if not found:
        raise InputError("probe needs at least one of multiply=, to_matrix= and rotate=.")
    orders = {order for order, _ in found.values()}
    product = found["multiply"][1] if "multiply" in found else None
    maps = {kind for name, (_, kind) in found.items() if name != "multiply"}
    problems = []
    if len(orders) > 1:
        problems.append(
            ", ".join(f"{name} takes {order}" for name, (order, _) in found.items()) + "."
        )
    if len(maps) > 1:
        problems.append("rotate(q, v) is the transpose of to_matrix(q) applied to v.")
    matrix_map = maps.pop() if len(maps) == 1 else None
    if product and matrix_map and (product == "hamilton") != (matrix_map == "hamilton"):
        problems.append(
            f"the {product} product with the {matrix_map} matrix map gives C(pq) = C(q) C(p). "
            "Use Hamilton's for both, and conjugate the quaternion to go from world to body."
        )
    return Probe(orders.pop() if len(orders) == 1 else None, product, matrix_map, tuple(problems))


def _in(order: str, rotation: SO3) -> Array:
    return rotation.as_wxyz() if order == "wxyz" else rotation.as_xyzw()


def _identify(
    name: str, function: Any, inputs: Callable[[str], Any], kinds: dict[str, Callable[[str], Array]]
) -> tuple[str, str]:
    for order, kind in itertools.product(("wxyz", "xyzw"), kinds):
        wanted = kinds[kind](order)
        try:
            results = [function(*arguments) for arguments in zip(*inputs(order), strict=True)]
            found = np.asarray(results, float).reshape(wanted.shape)
        except Exception as error:
            raise InputError(
                f"probe: {name} failed ({type(error).__name__}: {error}). Wrap it in a lambda that "
                f"takes plain arrays and returns {wanted[0].size} numbers."
            ) from error
        if name == "multiply":  # Some libraries keep the scalar part positive.
            found *= np.sign(np.vecdot(found, wanted))[:, None]
        if np.allclose(found, wanted, rtol=0.0, atol=_TOLERANCE):
            return order, kind
    raise InputError(
        f"probe: {name} is neither {' nor '.join(kinds)}, in either order. Check its arguments, "
        "and that it takes and gives the parts in the same order."
    )
