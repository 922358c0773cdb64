"""Coefficients from stability derivatives and tables, or a flat plate's in a stall."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from polhode.algebra.elementary import greatest, smoothstep
from polhode.algebra.vector import Vec3, along_z
from polhode.jit import value
from polhode.physics.aircraft import axes
from polhode.physics.aircraft.airframe import BODY, STILL, Coefficients, Flow, first_peak
from polhode.physics.aircraft.terms import Term, Terms, Variables, excesses_of, ranges_of, summed
from polhode.physics.effector import Instant, Numbers, Range

KEY = "vehicle.aerodynamics"
_UNSTALLED = math.radians(20.0)  # The furthest that derivatives with no stall are believed.
_SIDEWAYS, _WIDE = math.radians(45.0), math.radians(30.0)  # Where sideslip detaches the flow.
_LINEAR = "has no stall, so its lift goes on as at small angles"


@value
class Stall:
    """The blend of Beard and McLain, "Small unmanned aircraft", section 4.2.1.

    A cubic takes the place of their sigmoid, so that the data hold exactly up to the stall.
    """

    lowest: float
    highest: float
    width: float
    plate: float  # The normal force's coefficient at 90°.

    def attached(self, now: Instant) -> float:
        """The share of the flow that is."""
        alpha = now.angle_of_attack
        past = greatest(alpha - self.highest, self.lowest - alpha) * (1.0 / self.width)
        sideways = (abs(now.sideslip) - _SIDEWAYS) * (1.0 / _WIDE)
        return (1.0 - smoothstep(past)) * (1.0 - smoothstep(sideways))

    def on_a_plate(self, flow: Flow, forwards: float) -> Vec3:
        """The coefficients in body axes, with this one along the flow."""
        normal = self.plate * flow.velocity.z * flow.level / (flow.speed * flow.speed)
        return flow.velocity * (forwards / flow.speed) - along_z(normal)


@value
class Derivatives(Coefficients):
    area: float
    span: float
    chord: float
    force_axes: str
    moment_axes: str  # And those of p, q and r.
    forces: tuple[Terms, ...]  # Along x, y and z in body axes, or else drag, side force and lift.
    moments: tuple[Terms, ...]
    stall: Stall | None

    @property
    def _terms(self) -> list[Term]:
        return [term for terms in (*self.forces, *self.moments) for term in terms]

    @property
    def signals(self) -> Collection[str]:
        return {name for term in self._terms for name in term.variables}

    def _variables(self, now: Instant, flow: Flow, alpha_dot: float) -> Variables:
        transit = 0.5 / greatest(now.airspeed, 0.1 * STILL)
        p, q, r = flow.from_body(self.moment_axes, axes.body_rates(now.world, now.state))
        across, along = self.span * transit, self.chord * transit
        known = {"alpha": now.angle_of_attack, "beta": now.sideslip, "alpha_dot": alpha_dot * along}
        known |= {"p": p * across, "q": q * along, "r": r * across}

        def variable(name: str) -> float:
            if name not in known:
                known[name] = (
                    summed(self.forces[2], variable) if name == "lift" else now.signal(name)
                )
            return known[name]

        return variable

    def areas(self, now: Instant, alpha_dot: float) -> tuple[Vec3, Vec3]:
        flow = frames = Flow.at(now)
        if self.stall:
            frames = flow.straightened(attached := self.stall.attached(now))
        variables = bounded = self._variables(now, frames, alpha_dot)
        x, z = summed(self.forces[0], variables), summed(self.forces[2], variables)
        if self.stall:
            x, z, bounded = x * attached, z * attached, _within_a_stall(variables, flow, attached)
        sign, side = (
            1.0 if self.force_axes == BODY else -1.0,
            summed(self.forces[1], bounded, variables),
        )
        force = frames.to_body(self.force_axes, Vec3(x * sign, side, z * sign))
        if self.stall:
            parasite = sign * summed(tuple(t for t in self.forces[0] if not t.variables), variables)
            force += self.stall.on_a_plate(flow, parasite) * (1.0 - attached)
        roll, pitch, yaw = (summed(terms, bounded, variables) for terms in self.moments)
        moment = Vec3(roll * self.span, pitch * self.chord, yaw * self.span)
        return force * self.area, frames.to_body(self.moment_axes, moment) * self.area

    def ranges(self) -> Sequence[Range]:
        found = ranges_of(KEY, self._terms)
        is_linear = any("alpha" in term.factors for term in self.forces[2])
        if is_linear and not self.stall and all(each.name != "alpha" for each in found):
            found.append(Range(KEY, "alpha", "rad", -_UNSTALLED, _UNSTALLED, _LINEAR))
        return found

    @property
    def steepest(self) -> float:
        if self.stall:
            return self.stall.highest
        top = next((each.high for each in self.ranges() if each.name == "alpha"), math.inf)
        curves = [x for x in self.forces[2] if x.table and "alpha" in x.over and not x.factors]
        if not curves or any("alpha" in term.factors for term in self.forces[2]):
            return top
        points = {a for x in curves if x.table for a in x.table.axes[x.over.index("alpha")]}

        def lift(alpha: float) -> float:
            """With all else at zero."""
            unscaled = tuple(replace(term, derivative=1.0) for term in curves)
            found = summed(unscaled, lambda name: alpha * (name == "alpha"))
            return -found * math.cos(alpha) if self.force_axes == BODY else found

        return first_peak(sorted(a for a in points if a <= top) or [top], lift)

    def excesses(self, now: Instant) -> Numbers:
        return excesses_of(self.ranges(), self._variables(now, Flow.at(now), 0.0))


def _within_a_stall(variables: Variables, flow: Flow, attached: float) -> Variables:
    """α gives way to w / V, so that the moments have no jump where the flow comes from behind."""

    def variable(name: str) -> float:
        if name == "alpha":
            return variables(name) * attached + flow.velocity.z / flow.speed * (1.0 - attached)
        return variables(name) * attached if name == "lift" else variables(name)

    return variable
