"""Rigid motions of space."""

from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike

from polhode.algebra.quaternion import Quat
from polhode.algebra.se3 import POSES, Pose, Twist
from polhode.algebra.vector import Vec3
from polhode.groups import scipy_names
from polhode.groups.actions import TransformGroup
from polhode.groups.arrays import Floats
from polhode.groups.forms import VEC3
from polhode.groups.signatures import kernel_group
from polhode.groups.so3 import SO3, require_scipy
from polhode.jit.elementwise import Form

if TYPE_CHECKING:
    from scipy.spatial.transform import RigidTransform

_POSE = Form(
    (7,),
    lambda numbers: Pose(Quat(*numbers[:4]), (Vec3(*numbers[4:]),)),
    lambda pose: (*pose.rotation, *pose.vectors[0]),
)
_TWIST = Form((6,), lambda numbers: Twist((Vec3(*numbers[:3]),), Vec3(*numbers[3:])), tuple)


@scipy_names.answering(scipy_names.RIGID_TRANSFORM)
class SE3(TransformGroup):
    """Poses, which take body points to the world. A tangent is translation, then rotation.

    >>> T = ph.SE3(rotation=ph.SO3.exp_map([0, 0, np.pi / 2]), translation=[1, 0, 0])
    >>> T.transform([2, 0, 0]).round(12)
    array([1., 2., 0.])
    """

    __slots__ = ()
    _definition = kernel_group(POSES, _POSE, _TWIST, VEC3, matrix_size=4)

    def __init__(
        self, *, rotation: SO3 | None = None, translation: ArrayLike | None = None
    ) -> None:
        self._assemble_pose(SO3, rotation, translation=translation)

    @property
    def rotation(self) -> SO3:
        return SO3._of(self._numbers[..., :4], self._dtype)

    @property
    def translation(self) -> Floats:
        """(..., 3): the body's origin, in the world."""
        return self._vector(4, 7)

    @classmethod
    def from_scipy(cls, transform: "RigidTransform") -> Self:
        """From SciPy's `RigidTransform`, of any shape."""
        from scipy.spatial.transform import RigidTransform

        return cls.from_matrix(require_scipy(transform, "SE3", RigidTransform).as_matrix())

    def as_scipy(self) -> "RigidTransform":
        """SciPy's `RigidTransform`, of the same shape."""
        from scipy.spatial.transform import RigidTransform

        return RigidTransform.from_components(
            self._numbers[..., 4:].copy(), self.rotation.as_scipy()
        )

    def __repr__(self) -> str:
        return self._describe("rotation", "translation")
