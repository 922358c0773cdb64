"""A DAVE-ML model as an aircraft's aerodynamics, engine, mass or controller."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.elementary import has_come
from polhode.algebra.matrix import Mat3
from polhode.algebra.vector import Vec3
from polhode.control.tracker import Controller, Situation
from polhode.formats.daveml.document import Document
from polhode.jit import NIL, select, value
from polhode.physics.aircraft.airframe import Coefficients, Flow, first_peak
from polhode.physics.aircraft.axes import inertia_tensor
from polhode.physics.aircraft.engines import Engine
from polhode.physics.effector import IDLE, Command, Effector, Instant, Numbers, Own, Range, Traits
from polhode.physics.mass import Share

_AXES, _TURNS, _PLANES = "XYZ", ("Roll", "Pitch", "Yaw"), ("XY", "YZ", "ZX")
# The names that S-119 gives to what each kind of model puts out.
FORCE_COEFFICIENTS = tuple(f"aeroBodyForceCoefficient_{x}" for x in _AXES)
MOMENT_COEFFICIENTS = tuple(f"aeroBodyMomentCoefficient_{x}" for x in _TURNS)
DRAG, LIFT = "totalCoefficientOfDrag", "totalCoefficientOfLift"
AREA, SPAN, CHORD = "referenceWingArea", "referenceWingSpan", "referenceWingChord"
THRUSTS = tuple(f"thrustBodyForce_{x}" for x in _AXES)
THRUST_MOMENTS = tuple(f"thrustBodyMoment_{x}" for x in _TURNS)
MASS, CENTRE = "totalMass", tuple(f"bodyPositionOfCmWrtMrc_{x}" for x in _AXES)
MOMENTS = tuple(f"bodyMomentOfInertia_{x}" for x in _TURNS)
PRODUCTS = tuple(f"bodyProductOfInertia_{x}" for x in _PLANES)


@value
class Feed:
    """What one of the file's variables is given, in its own unit."""

    variable: str
    signal: str | None
    gain: float | None
    offset: float | None
    steps: tuple[tuple[float, float], ...] = ()  # The time of each, and what it adds.

    def at(self, now: Instant | None) -> float:
        """With no instant, what would come from one counts as zero."""
        parts = [] if self.offset is None else [self.offset]
        if now and self.signal:
            parts.append(now.signal(self.signal) * self.gain)
        parts += [select(has_come(t, now.t), x, 0.0) for t, x in self.steps] if now else []
        return total(parts or [0.0])


@value
class Result:
    role: str
    variable: str
    size: float | None  # Of its unit, in SI. None if it is always zero.

    def among(self, values: dict[str, Any]) -> float:
        return NIL if self.size is None else values[self.variable] * self.size


class Results(dict[str, Any]):
    """By their roles, in SI. One that the file lacks is zero."""

    def __missing__(self, role: str) -> float:
        return NIL

    def vector(self, roles: Sequence[str]) -> Vec3:
        return Vec3(*map(self.__getitem__, roles))


@value
class Wired:
    key: str
    document: Document
    feeds: tuple[Feed, ...]
    taken: tuple[Result, ...]

    @property
    def signals(self) -> Collection[str]:
        return [feed.signal for feed in self.feeds if feed.signal]

    def _values(self, now: Instant | None) -> dict[str, Any]:
        return self.document({feed.variable: feed.at(now) for feed in self.feeds})

    def results(self, now: Instant | None) -> Results:
        values = self._values(now)
        return Results({each.role: each.among(values) for each in self.taken})

    def ranges(self) -> Sequence[Range]:
        each = ((self.document.variables[key], ends) for key, ends in self.document.ranges.items())
        return [Range(self.key, x.name, x.unit.removeprefix("nd"), *ends) for x, ends in each]

    def excesses(self, now: Instant) -> Numbers:
        values, ranges = self._values(now), zip(self.document.ranges, self.ranges(), strict=True)
        return tuple(each.excess(values[key]) for key, each in ranges)


@value
class FileCoefficients(Coefficients):
    file: Wired
    axes: str  # Of the lift and the drag.
    lengths: tuple[Any, ...]  # The area, the span and the chord, or None for the file's.
    stall_angle: float

    def areas(self, now: Instant, alpha_dot: float) -> tuple[Vec3, Vec3]:
        found = self.file.results(now)
        given = zip(self.lengths, (AREA, SPAN, CHORD), strict=True)
        area, span, chord = (found[role] if x is None else x for x, role in given)
        force, (roll, pitch, yaw) = map(found.vector, (FORCE_COEFFICIENTS, MOMENT_COEFFICIENTS))
        if LIFT in found or DRAG in found:
            force += Flow.at(now).to_body(self.axes, Vec3(-found[DRAG], NIL, -found[LIFT]))
        return force * area, Vec3(roll * span, pitch * chord, yaw * span) * area

    @property
    def signals(self) -> Collection[str]:
        return self.file.signals

    @property
    def steepest(self) -> float:
        return self.stall_angle

    def ranges(self) -> Sequence[Range]:
        return self.file.ranges()

    def excesses(self, now: Instant) -> Numbers:
        return self.file.excesses(now)


def steepest_in(file: Wired) -> float:
    """The angle of attack of the stall in its tables, or the greatest that they cover.

    The other inputs are at zero, and the constants are the file's.
    """
    document, roles = file.document, {each.role: each.variable for each in file.taken}
    fed = (x.variable for x in file.feeds if x.signal == "angle_of_attack")
    if (alpha := next((key for key in fed if key in document.ranges), None)) is None:
        return math.inf
    size, zeros = (
        document.variables[alpha].size(),
        {x.id: x.initial or 0.0 for x in document.inputs},
    )
    ahead, _, down = FORCE_COEFFICIENTS

    def lift(angle: float) -> float:
        values = document(zeros | {alpha: angle / size})
        up, x, z = (values.get(roles.get(role, ""), 0.0) for role in (LIFT, ahead, down))
        return float(up + x * math.sin(angle) - z * math.cos(angle))

    top = document.ranges[alpha][1]
    points = [x * size for x in document.breakpoints(alpha) if x < top]
    return first_peak([*points, top * size], lift) if top < math.inf else top


@value
class FileEngine(Engine):
    file: Wired

    def traits(self) -> Traits:
        return Engine.traits(self)._replace(reads=self.file.signals)

    def effort(self, now: Instant) -> tuple[Vec3, Vec3 | None]:
        found = self.file.results(now)
        return found.vector(THRUSTS), found.vector(THRUST_MOMENTS)

    def thrust(self, now: Instant) -> float:
        return self.effort(now)[0].x + 0.0

    def ranges(self) -> Sequence[Range]:
        return self.file.ranges()

    def excesses(self, now: Instant) -> Numbers:
        return self.file.excesses(now)


def tensor_of(found: Results) -> Mat3:
    return inertia_tensor(found.vector(MOMENTS), found.vector(PRODUCTS))


@value
class FileMass(Effector):
    """It adds the difference from the body's. The state stays that of the centre of mass."""

    file: Wired

    def traits(self) -> Traits:
        return Traits(twists=True, reads=self.file.signals, changes_mass=True)

    def share(self, now: Instant, own: Own) -> Share | None:
        found, body = self.file.results(now), now.body
        return Share(found[MASS] - body.mass, None, tensor_of(found) - body.inertia.tensor.full())

    def ranges(self) -> Sequence[Range]:
        return self.file.ranges()

    def excesses(self, now: Instant) -> Numbers:
        return self.file.excesses(now)


@value
class MovingArm:
    """To a point of the airframe, from a centre of mass that a file moves."""

    point: Vec3
    mass: Wired

    def at(self, now: Instant) -> Vec3:
        return self.point - self.mass.results(now).vector(CENTRE)


@value
class FileController(Controller):
    """Its memory is the effectors' inputs."""

    file: Wired
    input_names: tuple[str, ...]

    @property
    def follows_mission(self) -> bool:
        return False

    @property
    def signals(self) -> Collection[str]:
        return self.file.signals

    def commands(self, memory: Numbers) -> dict[str, float]:
        roles = [each.role for each in self.file.taken]
        return {name: x for name, x in zip(self.input_names, memory, strict=True) if name in roles}

    def update(self, now: Situation, memory: Numbers) -> tuple[Command, Numbers]:
        found = self.file.results(now.instant())
        return IDLE, tuple(map(found.get, self.input_names, memory))

    def inputs(self, memory: Numbers) -> Numbers:
        return memory

    def watched(self, memory: Numbers) -> Numbers:
        return memory
