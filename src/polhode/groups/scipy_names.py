"""Answers the names of SciPy's `Rotation` and `RigidTransform` with ours.

They are descriptors, since `__getattr__` would slow every other attribute of a group.
"""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

G = TypeVar("G", bound=type)

_COMMON = {"inv": "inverse()", "single": "shape == ()"}
ROTATION = _COMMON | {
    "as_quat": "as_xyzw() for SciPy's default order, or as_wxyz() for the scalar first",
    "from_quat": "from_xyzw(q) for SciPy's default order, or from_wxyz(q) for the scalar first",
    "as_rotvec": "log_map()",
    "from_rotvec": "exp_map(v)",
    "apply": "rotate(v), or inverse().rotate(v)",
    "magnitude": "angle_to(SO3.identity())",
    "approx_equal": "angle_to(other) <= tolerance",
    "align_vectors": "from_vector_pairs(world=a, body=b)",
    "as_davenport": "as_scipy().as_davenport(axes, order)",
    "from_davenport": "from_scipy(Rotation.from_davenport(axes, order, angles))",
    "create_group": "from_scipy(Rotation.create_group(name))",
    "reduce": "as_scipy().reduce(left, right)",
}
_SWAPPED = "whose tangent has the translation first, where SciPy's has the rotation first"
RIGID_TRANSFORM = _COMMON | {
    "apply": "transform(x), or inverse().transform(x)",
    "as_exp_coords": f"log_map(), {_SWAPPED}",
    "from_exp_coords": f"exp_map(tangent), {_SWAPPED}",
    "as_components": "the attributes translation and rotation",
    "from_components": "SE3(rotation=R, translation=p)",
    "from_rotation": "SE3(rotation=R)",
    "from_translation": "SE3(translation=p)",
    "as_dual_quat": "as_scipy().as_dual_quat()",
    "from_dual_quat": "from_scipy(RigidTransform.from_dual_quat(q))",
}


class _Absent:
    def __init__(self, group: str, name: str, ours: str) -> None:
        self._name = name
        self.__doc__ = f"{group} has no '{name}', which is SciPy's name. Use {ours}."

    def __get__(self, instance: Any, owner: type) -> NoReturn:
        raise AttributeError(self.__doc__, name=self._name, obj=None)  # Or Python guesses too.


def _refusing(message: str) -> Callable[[Any, Any], NoReturn]:
    def operator(self: Any, other: Any) -> NoReturn:
        raise TypeError(f"{type(self).__name__} has no {message}")

    return operator


def answering(names: Mapping[str, str]) -> Callable[[G], G]:
    """A class decorator, from SciPy's names to what stands in the place of each."""
    product = _refusing("'*'. Compose with X @ Y, which applies Y first, as SciPy's X * Y does.")
    operators = {
        "__mul__": product,
        "__rmul__": product,
        "__pow__": _refusing("'**'. For X ** n, use X.exp_map(n * X.log_map())."),
        "__dir__": lambda self: [each for each in object.__dir__(self) if each not in names],
    }

    def decorate(group: G) -> G:
        absent = {name: _Absent(group.__name__, name, ours) for name, ours in names.items()}
        for name, member in (absent | operators).items():
            setattr(group, name, member)
        return group

    return decorate
