"""Sums the samples into blocks, so that the filter can run at a low rate and lose nothing."""

from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import Quat, as_matrix
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3, cross, dot
from polhode.estimation.attitude.clock import Step, is_finite
from polhode.jit import select, value

IDENTITY = Quat(1.0, 0.0, 0.0, 0.0)
NOTHING = Mat3(ZERO, ZERO, ZERO)


@value
class SampleSums:
    """Sums over a block, where R takes the body's axes to those that it had at the start."""

    duration: float
    pushing: float  # s with a measured force.
    blind: float  # s without a measured rate.
    missed: float  # rad² of turn that may have passed between samples.
    turn: Quat  # R at the end.
    per_bias: Mat3  # ∫ R dt
    per_scale: tuple[Mat3, ...]  # ∫ R ωᵢ dt
    velocity: Vec3  # ∫ R f dt
    position: Vec3  # ∬ R f dt²
    angle_body: Vec3  # ∫ ω dt
    velocity_body: Vec3  # ∫ f dt
    spin: float  # ∫ ω² dt
    readings: float  # Of the magnetometer.
    field: Vec3  # Σ R m
    per_iron: Mat3  # Σ R
    per_delay: Vec3  # Σ R (ω × m)


EMPTY = SampleSums(
    0.0, 0.0, 0.0, 0.0, IDENTITY, NOTHING, (NOTHING,) * 3,
    ZERO, ZERO, ZERO, ZERO, 0.0, 0.0, ZERO, NOTHING, ZERO,
)  # fmt: skip


def rotation_vector(before: Vec3, rate: Vec3, dt: float) -> Vec3:
    """Over a step, from its mean rate and that of the step before: with the coning term."""
    return rate * dt + cross(before, rate) * (dt * dt / 12.0)


def added(
    block: SampleSums, before: Vec3, step: Step, force: Vec3, field: Vec3 | None
) -> SampleSums:
    """`before` is the rate of the step before. A field that is zero or NaN is no reading."""
    rate, force = step.rate, select(step.pushing > 0.0, force, ZERO)
    half = ROTATIONS.exp_map(rotation_vector(before, rate, step.turning) * 0.5)
    middle = block.turn @ half
    axes, angle, push = as_matrix(middle), rate * step.turning, force * step.pushing
    gained = axes @ push
    magnetic = block.readings, block.field, block.per_iron, block.per_delay
    if field is not None:
        with_reading = (
            block.readings + 1.0,
            block.field + axes @ field,
            block.per_iron + axes,
            block.per_delay + axes @ cross(rate, field),
        )
        is_read = (dot(field, field) > 0.0) & is_finite(field) & (step.blind <= 0.0)
        magnetic = select(is_read, with_reading, magnetic)
    return SampleSums(
        block.duration + step.duration,
        block.pushing + step.pushing,
        block.blind + step.blind,
        block.missed + step.missed,
        middle @ half,
        block.per_bias + axes * step.turning,
        tuple(each + axes * by for each, by in zip(block.per_scale, angle, strict=True)),
        block.velocity + gained,
        block.position + (block.velocity + gained * 0.5) * step.pushing,
        block.angle_body + angle,
        block.velocity_body + push,
        block.spin + dot(rate, angle),
        *magnetic,
    )
