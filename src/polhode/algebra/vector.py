"""Vectors in three dimensions."""

from collections.abc import Iterator

from polhode.algebra.elementary import clip
from polhode.jit import branches, select, sqrt, value
from polhode.jit.primitives import primitive

RESCALE = 2.0**600  # A power of two, so scaling by it is exact.


@value
class Vec3:
    """Three numbers, for your own models and controllers. It has + and −, and * and / by a number.

    >>> ph.Vec3(1.0, 0.0, 0.0).cross(ph.Vec3(0.0, 2.0, 0.0)) / 2
    Vec3(x=0.0, y=0.0, z=1.0)
    """

    x: float
    y: float
    z: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.x, self.y, self.z))

    def __add__(self, other: "Vec3") -> "Vec3":
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vec3") -> "Vec3":
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __neg__(self) -> "Vec3":
        return Vec3(-self.x, -self.y, -self.z)

    def __mul__(self, scale: float) -> "Vec3":
        if type(scale) is Vec3:  # type: ignore[comparison-overlap]
            raise TypeError("* scales a Vec3 by a number. For two, use a.dot(b) or a.cross(b).")
        return Vec3(self.x * scale, self.y * scale, self.z * scale)

    __rmul__ = __mul__

    def __truediv__(self, scale: float) -> "Vec3":
        return Vec3(self.x / scale, self.y / scale, self.z / scale)

    def dot(self, other: "Vec3") -> float:
        return dot(self, other)

    def cross(self, other: "Vec3") -> "Vec3":
        return cross(self, other)

    def norm(self) -> float:
        return norm(self)


ZERO = Vec3(0.0, 0.0, 0.0)


def dot(a: Vec3, b: Vec3) -> float:
    return a.x * b.x + a.y * b.y + a.z * b.z


def cross(a: Vec3, b: Vec3) -> Vec3:
    return Vec3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


def norm(a: Vec3) -> float:
    return _norm(a.x, a.y, a.z)


# At zero the partials are zero, so that |v| v and the like have their true derivatives there.
@primitive(lambda length, *a: tuple(x / select(length == 0.0, 1.0, length) for x in a))
def _norm(x: float, y: float, z: float) -> float:
    return sqrt(x * x + y * y + z * z)


def inverse_length(a: Vec3) -> float:
    """1 / |a|, but finite, so that a vector of no length has the direction zero and not NaN."""
    return 1.0 / sqrt(dot(a, a) + 1e-30)


@branches
def small_norm(a: Vec3) -> float:
    """`norm`, also of a vector so short that its square underflows."""
    return norm(a) if dot(a, a) > 1e-200 else norm(a * RESCALE) / RESCALE


def along_z(length: float) -> Vec3:
    return Vec3(0.0, 0.0, length)


def clipped(a: Vec3, limit: Vec3) -> Vec3:
    """Each component within ± its own limit."""
    return Vec3(*(clip(entry, -most, most) for entry, most in zip(a, limit, strict=True)))


@branches
def shortened(a: Vec3, length: float) -> Vec3:
    """In the same direction, and no longer than `length`."""
    return a * (length / norm(a)) if dot(a, a) > length * length else a
