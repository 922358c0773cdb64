"""Solid motors, and the structure that a rocket carries until it drops a stage."""

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from polhode.algebra.elementary import least, polynomial
from polhode.algebra.matrix import Diagonal
from polhode.algebra.quaternion import rotate
from polhode.algebra.vector import Vec3, cross
from polhode.jit import NIL, Table, branches, select, value
from polhode.jit.unfilled import table_of
from polhode.logs.legend import MOTORS
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Numbers, Output, Own, Traits
from polhode.physics.mass import Share

_MOST_CORNERS = 100  # A load cell's thousands would each cost a step.


@value
class ThrustCurve:
    """Linear between its points. It goes on past the last, where an event ends the burn."""

    pieces: Table[tuple[float, float, float, float]]  # Start, thrust, slope, and impulse so far.
    corners: Table[tuple[float, float]]  # From a time on, the next one. Slight ones are left out.
    impulse: float
    duration: float

    @staticmethod
    def through(points: Sequence[tuple[float, float]]) -> "ThrustCurve":
        """Their times rise from zero."""
        rows, impulse = [], 0.0
        for (t0, f0), (t1, f1) in itertools.pairwise(points):
            rows.append((t0, f0, (f1 - f0) / (t1 - t0), impulse))
            impulse += 0.5 * (f0 + f1) * (t1 - t0)
        end, last = points[-1]
        rows.append((end, last, rows[-1][2], impulse))
        bends = {b[0]: abs(b[2] - a[2]) for a, b in itertools.pairwise(rows)}
        sharpest = sorted(bends, key=bends.__getitem__)[-_MOST_CORNERS:]
        corners = itertools.pairwise([-math.inf, *sorted({0.0, *sharpest, end}), math.inf])
        return ThrustCurve(table_of(rows), table_of(list(corners)), impulse, end)

    def at(self, t: float) -> tuple[float, float]:
        """The thrust, and the share of the impulse that is still to come."""
        start, thrust, slope, delivered = self.pieces.find(t)
        since = t - start
        delivered += since * (thrust + 0.5 * slope * since)
        return thrust + slope * since, 1.0 - delivered * (1.0 / self.impulse)


@value
class Gyration:
    """Squared radii of gyration, as polynomials in the share f of the propellant that is left."""

    transverse: Numbers
    axial: Numbers

    @staticmethod
    def of_cylinder(radius: float, length: float, bore: float = 0.0) -> "Gyration":
        axial = 0.5 * (radius * radius + bore * bore)
        return Gyration((0.5 * axial + length * length / 12.0,), (axial,))

    @staticmethod
    def of_grains(count: int, radius: float, bore: float, length: float, gap: float) -> "Gyration":
        """Hollow cylinders that burn on the bore and both ends.

        It is exact when none, half and all of the web has burnt, and a parabola between.
        """
        web = least(radius - bore, 0.5 * length)
        spread = (count * count - 1.0) / 12.0 * (length + gap) * (length + gap)
        sizes = [(bore + x * web, length - 2.0 * x * web) for x in (0.0, 0.5, 1.0)]
        full, half = ((radius * radius - r * r) * h for r, h in sizes[:2])
        each, f = [Gyration.of_cylinder(radius, h, r) for r, h in sizes], half / full

        def parabola(first: float, middle: float, last: float) -> Numbers:
            bend = ((first - last) - (middle - last) / f) / (1.0 - f)
            return last, first - last - bend, bend

        return Gyration(
            parabola(*(one.transverse[0] + spread for one in each)),
            parabola(*(one.axial[0] for one in each)),
        )

    def in_a_ring(self, radius: float) -> "Gyration":
        """Of several alike, evenly spaced around the axis."""
        (across, *a), (along, *b) = self.transverse, self.axial
        return Gyration((across + 0.5 * radius * radius, *a), (along + radius * radius, *b))

    def at(self, f: float) -> Vec3:
        across = polynomial(self.transverse, f)
        return Vec3(across, across, polynomial(self.axial, f))

    def of_what_burns(self, f: float) -> Vec3:
        """dI/dm, which is d(f k²)/df."""
        terms = ([n * c for n, c in enumerate(each, 1)] for each in (self.transverse, self.axial))
        return Gyration(*map(tuple, terms)).at(f)


@value
class Place:
    z: float
    offset: Numbers | None = None  # Along x and y, unless it is on the axis.

    @property
    def vector(self) -> Vec3:
        x, y = self.offset or (NIL, NIL)
        return Vec3(x, y, self.z)


@value
class Structure(Effector):
    """A motor's case, or a booster's airframe."""

    mass: float
    position: Place
    inertia: Vec3
    dropped_at: str  # The event, or nothing.

    SHEDS_MASS = True

    def traits(self) -> Traits:
        return Traits(twists=True, reads=(self.dropped_at,))

    def share(self, now: Instant, own: Own) -> Share:
        kept = select(now.has_passed(self.dropped_at), 0.0, 1.0)
        return Share(self.mass * kept, self.position.vector, Diagonal(self.inertia * kept))


@value
class Motor(Effector):
    """The thrust and the propellant of a motor, or of a ring of them.

    The propellant leaves in proportion to the impulse, and its centre of mass stays in place.
    """

    name: str
    curve: ThrustCurve
    ignition: float
    pace: float  # Seconds of its curve in each of the flight.
    gain: float  # On the curve's thrust.
    direction: Place  # A unit vector.
    nozzle: Place
    exhaust: Gyration  # Of the gas as it leaves.
    propellant: float
    position: Place  # Of the propellant.
    gyration: Gyration
    lit_by: str  # The event, unless it is lit at the start. Derivatives see a jump only at one.
    spent_at: str
    dropped_at: str

    SHEDS_MASS = True

    def traits(self) -> Traits:
        events = self.lit_by, self.spent_at, self.dropped_at
        return Traits(twists=True, irreversible="a motor's burn", reads=events)

    def _has_lit(self, now: Instant) -> bool:
        """One with no thrust never does."""
        return (self.gain > 0.0) & (not self.lit_by or now.has_passed(self.lit_by))

    def is_burning(self, now: Instant) -> bool:
        return select(now.has_passed(self.spent_at), False, self._has_lit(now))

    @branches
    def _burn(self, now: Instant) -> tuple[float, float]:
        if self.is_burning(now):
            return self.curve.at((now.t - self.ignition) * self.pace)
        return 0.0, select(self._has_lit(now) | now.has_passed(self.dropped_at), 0.0, 1.0)

    def thrust(self, now: Instant) -> float:
        return self._burn(now)[0] * self.gain

    @branches
    def corner_after(self, t: float) -> float:
        """One that is within rounding has been passed."""
        if (burnt := (t - self.ignition) * self.pace + 1e-9) >= self.curve.duration:
            return math.inf
        return self.ignition + self.curve.corners.find(burnt)[1] / self.pace

    def share(self, now: Instant, own: Own) -> Share:
        mass = self.propellant * (left := self._burn(now)[1])
        return Share(mass, self.position.vector, Diagonal(self.gyration.at(left) * mass))

    @branches
    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        """Thrust, and jet damping.

        Gas on its way from the propellant to the nozzle has the Coriolis force −2 ṁ ω × Δr, which
        acts halfway between them. Besides, its radius of gyration changes to that of the exit.
        """
        (listed, left), rate = self._burn(now), now.state.angular_velocity
        if not self.is_burning(now):
            return load, ()
        nozzle, grains = self.nozzle.vector, self.position.vector
        flow = listed * (self.propellant * self.pace / self.curve.impulse)
        thrust = self.direction.vector * self.thrust(now)
        coriolis = cross(rate, nozzle - grains) * (-2.0 * flow)
        spreading = Diagonal(self.exhaust.at(left) - self.gyration.of_what_burns(left))
        torque = (
            cross(nozzle, thrust)
            + cross((nozzle + grains) * 0.5, coriolis)
            - (spreading @ rate) * flow
        )
        force = rotate(now.state.attitude, thrust + coriolis)
        return load.plus(force * now.body.inverse_mass, torque), ()

    def named(self, now: Instant, own: Own) -> Mapping[str, Any]:
        return {f"{self.name}_thrust": self.thrust(now)}

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        title = f"Thrust of {self.name.replace('_', ' ')}".removesuffix(" of motor")
        yield Output(MOTORS, title, "N", f"{self.name}_thrust", self.thrust(now))


def is_powered(now: Instant) -> bool:
    burning = (each.is_burning(now) for each, _ in now.parts if isinstance(each, Motor))
    return functools.reduce(operator.or_, burning, False)
