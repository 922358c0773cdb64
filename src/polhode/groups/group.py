"""The operations that all groups share, each beside its Jacobians.

Each is named `<operation>_<input>_jacobian` and takes the operation's own inputs. It is the J in
log_map(f(X)⁻¹ f(X exp_map(d))) = J d + O(|d|²); vectors, as inputs or results, are additive. Its
shape is (..., size of the result's tangent, size of the input's tangent).
"""

import functools
import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError
from polhode.groups import matrices
from polhode.groups.arrays import (
    Floats,
    as_floats,
    at,
    first_index,
    is_finite,
    not_finite,
    require_finite,
)
from polhode.groups.batch import Batch, batch_axis
from polhode.groups.mean import checked_weights, mean
from polhode.groups.operation import Operation, Slot, too_large
from polhode.groups.signatures import ELEMENT, SIGNATURES, Definition
from polhode.jit.elementwise import Array

Shape = int | tuple[int, ...]

_MOST_HASHED = 64  # Elements.

_operations: dict[tuple[type, str], Operation] = {}


def operation(group: "type[Group]", name: str) -> Operation:
    """A group's operation of a name in `SIGNATURES`, made when it is first asked for."""
    return _operations.get((group, name)) or _operations.setdefault(
        (group, name), _make(group, name)
    )


def _make(group: "type[Group]", name: str) -> Operation:
    definition, public = group._definition, group._public_names
    slots = [
        Slot(public.get(slot, slot), definition.shape(axes), group if axes == ELEMENT else None)
        for slot, axes in SIGNATURES[name].inputs.items()
    ]
    why = functools.partial(matrices.why_refused, group.__name__, definition)
    refusal = why if name == "from_matrix" else too_large
    title = f"{group.__name__}.{public.get(name, name)}"
    return Operation(title, definition.engine(name), slots, refusal)


class Group(Batch):
    """An immutable batch of elements of a Lie group. Batch shapes broadcast as NumPy's do.

    A tangent is an array of shape (..., dof).
    """

    __slots__ = ()

    dof: ClassVar[int]
    _definition: ClassVar[Definition]
    _public_names: ClassVar[dict[str, str]] = {}  # Where they differ from those of `SIGNATURES`.

    def __init_subclass__(cls) -> None:
        if isinstance(vars(cls).get("_definition"), Definition):
            cls.dof = cls._definition.sizes["tangent"]

    def __eq__(self, other: object) -> bool:
        """Whether both have one shape and exactly the same elements. q and −q are one rotation."""
        if not (isinstance(other, Group) and other._definition is self._definition):
            return NotImplemented
        return self.shape == other.shape and bool(self._matches(other).all())

    def __hash__(self) -> int:
        """Of only a sample of a large batch."""
        count, width = math.prod(self.shape), self._numbers.shape[-1]
        rows = np.arange(0, count, count // _MOST_HASHED + 1)
        sample = self._numbers.flat[rows[:, None] * width + np.arange(width)]
        for part in self._quaternions():
            sample[:, part] = np.abs(sample[:, part])
        return hash((self.shape, np.where(np.isnan(sample), 0.0, sample + 0.0).tobytes()))

    def __contains__(self, item: object) -> bool:
        """Whether an element, or a batch of the shape of the last axes, is among these."""
        if not self.shape:
            raise TypeError(f"a single {type(self).__name__} contains nothing. Compare with ==.")
        if not (isinstance(item, Group) and item._definition is self._definition):
            return False
        leading = self.ndim - item.ndim
        if leading < 1 or self.shape[leading:] != item.shape:
            return False
        return bool(self._matches(item).all(axis=tuple(range(leading, self.ndim))).any())

    def _matches(self, other: "Group") -> Any:
        """A flag for each element. One that is missing matches another that is."""
        ours, theirs = self._numbers, other._numbers
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        for part in self._quaternions():
            same[..., part] |= (ours[..., part] == -theirs[..., part]).all(-1, keepdims=True)
        return same.all(axis=-1)

    @classmethod
    def _quaternions(cls) -> list[slice]:
        return [part for part in cls._definition.unit_parts if part.stop - (part.start or 0) == 4]

    @classmethod
    def _array(cls, name: str, *arguments: Any) -> Floats:
        return operation(cls, name)(*arguments)

    @classmethod
    def _element(cls, name: str, *arguments: Any) -> Self:
        return cls._of(*operation(cls, name).run(*arguments))

    @classmethod
    def _apply(cls, name: str, arrays: list[Array], batch: tuple[int, ...]) -> Array:
        """An operation on raw numbers, inside another."""
        result, finite = operation(cls, name).engine(arrays, batch)
        if not finite and np.isinf(result).any():
            raise InputError(f"{cls.__name__}: {too_large()}")
        return result

    @classmethod
    def _zeros(cls, name: str, shape: Shape) -> Array:
        element = cls._definition.shape(ELEMENT)
        try:
            return np.zeros(np.broadcast_shapes(shape) + element)
        except (ValueError, TypeError):
            message = f"shape must be a count or a tuple of counts, not {shape!r}."
            raise InputError(f"{cls.__name__}.{name}: {message}") from None

    @classmethod
    def identity(cls, shape: Shape = ()) -> Self:
        """The identity, or a batch of them."""
        numbers = cls._zeros("identity", shape)
        for part in (*cls._definition.unit_parts, *cls._definition.scales):
            numbers[..., part][..., 0] = 1.0
        return cls._of(numbers, numbers.dtype)

    @classmethod
    def random(cls, shape: Shape = (), rng: np.random.Generator | int | None = None) -> Self:
        """Uniform rotations, with standard normal translations and logarithms of scales.

        `rng` is a generator or a seed.
        """
        numbers = np.random.default_rng(rng).standard_normal(out=cls._zeros("random", shape))
        for part in cls._definition.unit_parts:
            rotation = numbers[..., part]
            rotation /= np.sqrt(np.einsum("...i,...i", rotation, rotation))[..., None]
        for part in cls._definition.scales:
            numbers[..., part] = np.exp(numbers[..., part])
        return cls._of(numbers, numbers.dtype)

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Self:
        """From matrices. One that is off by rounding becomes the nearest element.

        A reflection is refused, and so is a shear or a scale of over 1e-3: see `nearest`.
        `Sim3` takes any scale that is the same along every axis.
        """
        return cls._element("from_matrix", matrix)

    @classmethod
    def nearest(cls, matrix: ArrayLike) -> Self:
        """`from_matrix`, with any shear or scale taken out of the rotation, however large.

        `Sim3` keeps the one scale that fits best.

        >>> ph.SO3.nearest(np.diag([2.0, 1.0, 0.5])).as_wxyz()
        array([1., 0., 0., 0.])
        """
        name, definition = f"{cls.__name__}.nearest", cls._definition
        given = as_floats(matrix, f"{name}: matrix", definition.shape(("matrix", "matrix")))
        require_finite(given, f"{name}: matrix", 2)
        exact = given.astype(np.float64)
        for block in (*definition.rotation_blocks, *definition.scaled_blocks):
            if (bad := np.linalg.slogdet(exact[..., block, block]).sign <= 0.0).any():
                why = matrices.why_refused(cls.__name__, definition, exact[first_index(bad)])
                raise InputError(f"{name}{at(first_index(bad))}: {why}")
        repaired = cls.from_matrix(matrices.with_nearest_rotations(definition, exact))
        return cls._of(repaired._numbers, given.dtype)

    def as_matrix(self) -> Floats:
        """The matrices whose product is the group's product."""
        return self._array("as_matrix", self)

    @classmethod
    def wedge(cls, tangent: ArrayLike) -> Floats:
        """The matrix whose matrix exponential is `exp_map(tangent).as_matrix()`."""
        return cls._array("wedge", tangent)

    @classmethod
    def vee(cls, matrix: ArrayLike) -> Floats:
        """The inverse of `wedge`. What no wedge has, such as a symmetric part, is left out."""
        return cls._array("vee", matrix)

    @classmethod
    def exp_map(cls, tangent: ArrayLike) -> Self:
        """The element reached from the identity along a tangent, in unit time.

        >>> ph.SO3.exp_map([0, 0, np.pi / 2]).rotate([1, 0, 0]).round(12)
        array([0., 1., 0.])
        """
        return cls._element("exp_map", tangent)

    @classmethod
    def exp_map_jacobian(cls, tangent: ArrayLike) -> Floats:
        """J_r(tangent)."""
        return cls._array("exp_map_jacobian", tangent)

    def log_map(self) -> Floats:
        """The tangent whose `exp_map` this is, and which turns by no more than π."""
        return self._array("log_map", self)

    def log_map_jacobian(self) -> Floats:
        """J_r⁻¹(log_map())."""
        return self._array("log_map_jacobian", self)

    def product(self, other: Self) -> Self:
        """`self @ other`, which applies `other` first."""
        return self._element("product", self, other)

    __matmul__ = product

    def product_left_factor_jacobian(self, other: Self) -> Floats:
        """In `self`: Ad(other⁻¹)."""
        return self._array("product_left_factor_jacobian", self, other)

    def product_right_factor_jacobian(self, other: Self) -> Floats:
        """In `other`: the identity."""
        return self._array("product_right_factor_jacobian", self, other)

    def inverse(self) -> Self:
        """The element that undoes this one."""
        return self._element("inverse", self)

    def inverse_jacobian(self) -> Floats:
        """−Ad(self)."""
        return self._array("inverse_jacobian", self)

    def plus(self, tangent: ArrayLike) -> Self:
        """`self @ exp_map(tangent)`: a step in the element's own axes."""
        return self._element("plus", self, tangent)

    def plus_element_jacobian(self, tangent: ArrayLike) -> Floats:
        """In `self`: Ad(exp_map(−tangent))."""
        return self._array("plus_element_jacobian", self, tangent)

    def plus_tangent_jacobian(self, tangent: ArrayLike) -> Floats:
        """In `tangent`: J_r(tangent)."""
        return self._array("plus_tangent_jacobian", self, tangent)

    def minus(self, other: Self) -> Floats:
        """`(other.inverse() @ self).log_map()`: the τ with `other.plus(τ)` equal to `self`."""
        return self._array("minus", self, other)

    def minus_minuend_jacobian(self, other: Self) -> Floats:
        """In `self`: J_r⁻¹(τ)."""
        return self._array("minus_minuend_jacobian", self, other)

    def minus_subtrahend_jacobian(self, other: Self) -> Floats:
        """In `other`: −J_l⁻¹(τ)."""
        return self._array("minus_subtrahend_jacobian", self, other)

    def interpolate(self, other: Self, fraction: ArrayLike) -> Self:
        """`self.plus(fraction * other.minus(self))`. A fraction outside [0, 1] extrapolates.

        >>> ph.SO2.identity().interpolate(ph.SO2.from_angle(1.0), [0.25, 2]).as_angle()
        array([0.25, 2.  ])
        """
        return self._element("interpolate", self, other, fraction)

    def interpolate_start_jacobian(self, other: Self, fraction: ArrayLike) -> Floats:
        """In `self`: I − t J_r(t τ) J_r⁻¹(τ), where τ is `other.minus(self)`."""
        return self._array("interpolate_start_jacobian", self, other, fraction)

    def interpolate_end_jacobian(self, other: Self, fraction: ArrayLike) -> Floats:
        """In `other`: t J_r(t τ) J_r⁻¹(τ)."""
        return self._array("interpolate_end_jacobian", self, other, fraction)

    def interpolate_fraction_jacobian(self, other: Self, fraction: ArrayLike) -> Floats:
        """In `fraction`: τ, as a column (..., dof, 1)."""
        return self._array("interpolate_fraction_jacobian", self, other, fraction)

    def adjoint(self) -> Floats:
        """Ad, (..., dof, dof), with X exp_map(d) = exp_map(Ad d) X."""
        return self._array("adjoint", self)

    @classmethod
    def small_adjoint(cls, tangent: ArrayLike) -> Floats:
        """ad, (..., dof, dof), with ad(a) b the Lie bracket of a and b."""
        return cls._array("small_adjoint", tangent)

    @classmethod
    def left_jacobian(cls, tangent: ArrayLike) -> Floats:
        """J_l = Σ adⁿ / (n + 1)!. That of `exp_map` is `right_jacobian`."""
        return cls._array("left_jacobian", tangent)

    @classmethod
    def right_jacobian(cls, tangent: ArrayLike) -> Floats:
        """J_r(τ) = J_l(−τ)."""
        return cls._array("right_jacobian", tangent)

    @classmethod
    def left_jacobian_inverse(cls, tangent: ArrayLike) -> Floats:
        """J_l⁻¹, in closed form. It grows without bound towards each whole turn."""
        return cls._array("left_jacobian_inverse", tangent)

    @classmethod
    def right_jacobian_inverse(cls, tangent: ArrayLike) -> Floats:
        """J_r⁻¹(τ) = J_l⁻¹(−τ)."""
        return cls._array("right_jacobian_inverse", tangent)

    def mean(self, weights: ArrayLike | None = None, axis: int | None = None) -> Self:
        """The M with Σ wᵢ Xᵢ.minus(M) = 0, over one axis or over the whole batch.

        It is unique while the rotations lie within a quarter turn of some centre, and for two
        elements is then `interpolate`. `weights` has the batch's shape, or the length of `axis`.

        >>> print(ph.SO2.from_angle([0.1, 0.5]).mean(weights=[3, 1]).as_angle().round(12))
        0.2
        """
        name = f"{type(self).__name__}.mean"
        axis = None if axis is None else batch_axis(name, axis, self.ndim)
        shares = checked_weights(name, weights, self.shape, axis)
        if axis is None:
            numbers, shares = self._numbers.reshape(-1, self._numbers.shape[-1]), shares.reshape(-1)
        else:
            numbers, shares = np.moveaxis(self._numbers, axis, -2), np.moveaxis(shares, axis, -1)
        return self._of(self._mean(name, numbers, shares), self._dtype)

    @classmethod
    def _mean(cls, name: str, numbers: Array, weights: Array) -> Array:
        return mean(name, cls._apply, cls._definition, numbers, weights)

    def cumulative_product(self, axis: int | None = None) -> Self:
        """X₀, X₀ X₁, X₀ X₁ X₂, … along an axis, which a batch of one axis need not name."""
        name = f"{type(self).__name__}.cumulative_product"
        if axis is None and self.ndim > 1:
            raise InputError(f"{name}: the batch has the shape {self.shape}, so give the axis.")
        axis = batch_axis(name, axis or 0, self.ndim)
        numbers, sizes = self._numbers.swapaxes(axis, -2), self._definition.sizes
        if not numbers.size:
            return self
        sequences = numbers.reshape(-1, *numbers.shape[-2:])
        products = self._definition.running_products(sequences)
        may_overflow = sizes["matrix"] > sizes["point"]  # Rotations alone cannot.
        if may_overflow and not is_finite(products):
            missing = np.logical_or.accumulate(not_finite(sequences, 1), axis=1)
            if (not_finite(products, 1) & ~missing).any():
                raise InputError(f"{name}: {too_large()}")
        return self._of(products.reshape(numbers.shape).swapaxes(axis, -2), self._dtype)
