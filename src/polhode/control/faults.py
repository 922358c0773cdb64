"""Notices that a rotor has failed, from the rotors' speeds and the vehicle's motion."""

import functools
import operator
from dataclasses import replace

from polhode.algebra.elementary import greatest, least
from polhode.algebra.quaternion import as_matrix, rotate_z
from polhode.algebra.vector import ZERO, Vec3, along_z, cross, dot
from polhode.control.mixer import Actuation
from polhode.control.tracker import Situation
from polhode.jit import Exact, branches, select, value
from polhode.physics.body import Body
from polhode.physics.effector import IDLE, Command
from polhode.physics.rotors import Rotors, Speeds

_STALLED = 0.9  # Of its commanded speed. A sound rotor that is slower than that speeds up.
_MISSING = 0.4  # Of one rotor's moment at hover. Less than that is left to the feedback.


@value
class Reading:
    """What was seen at the last update, and then commanded."""

    t: Exact
    velocity: Vec3
    rate: Vec3
    speeds: Speeds
    commanded: Speeds
    torque: Vec3


@value
class Health:
    stopped: tuple[float, ...]  # 1 for each rotor that has, or else 0.
    evidence: float  # Of a fault. It is certain from 1 on, and then stays.
    disturbance: Command  # What acts on the body beyond what the rotors' speeds should give.

    @property
    def has_fault(self) -> bool:
        return self.evidence >= 1.0


@value
class FaultDetector:
    body: Body  # As the controller believes them to be.
    rotors: Rotors
    gravity: float
    unit: Command  # What one rotor gives at hover.
    lateness: float  # The share of the last speed, against the present one, in their mean between.
    smoothing: float  # The share of each update in the estimate of the disturbance.

    def blank(self) -> tuple[Health, Reading]:
        zeros = (0.0,) * len(self.rotors.each)
        return Health(zeros, 0.0, IDLE), Reading(-1e30, ZERO, ZERO, zeros, zeros, ZERO)

    def reading(self, now: Situation, given: Actuation) -> Reading:
        velocity, rate = now.state.velocity, now.state.angular_velocity
        aims = zip(given.inputs, *now.arriving, strict=False)
        slowest = tuple(functools.reduce(least, each) for each in aims)
        return Reading(now.t, velocity, rate, now.rotor_speeds, slowest, given.command.torque)

    @branches
    def updated(self, health: Health, last: Reading, now: Situation) -> Health:
        if now.t - last.t > 1.5 * now.dt:  # At the start, or after commands from outside.
            return health
        return self._with_stalls(self._with_disturbance(health, last, now), last, now)

    @branches
    def _with_stalls(self, health: Health, last: Reading, now: Situation) -> Health:
        """A rotor has stopped if it slows down, or stands, when it was told to speed up."""
        speeds = zip(now.rotor_speeds, last.speeds, last.commanded, strict=True)
        stalls = [(s < _STALLED * aim) & ((s < before) | (s == 0.0)) for s, before, aim in speeds]
        if not functools.reduce(operator.or_, stalls):
            return health
        stopped = (select(new, 1.0, old) for new, old in zip(stalls, health.stopped, strict=True))
        return Health(tuple(stopped), 1.0, health.disturbance)

    @branches
    def _with_disturbance(self, health: Health, last: Reading, now: Situation) -> Health:
        """A rotor that turns but does not lift shows as thrust and moment that are both missing."""
        felt = self._felt(last, now)
        stirred = greatest(self._tilting(felt.torque), self._tilting(last.torque)) > _MISSING**2
        if not (health.has_fault | stirred):  # Which spares most updates the rest.
            return replace(health, evidence=0.0, disturbance=IDLE)
        pairs = zip(now.rotor_speeds, last.speeds, strict=True)
        expected = self.rotors.lift(tuple(s + (before - s) * self.lateness for s, before in pairs))
        residual = select(now.resting, IDLE, felt - expected)
        # The wind is not known, so the rotors' drag is taken both as in still air and as nothing.
        missing = least(*map(self._tilting, (residual.torque, residual.torque + self._drag(now))))
        suspect = (
            (missing > _MISSING**2)
            & (missing > 0.25 * self._tilting(expected.torque))
            & (residual.thrust < -0.5 * _MISSING * self.unit.thrust)
        )
        # It takes more than one update, so that a jolt is not taken for a fault.
        evidence = select(suspect, health.evidence + 0.9 * self.smoothing, 0.0)
        return Health(
            health.stopped,
            select(health.has_fault, 1.0, evidence),
            health.disturbance * (1.0 - self.smoothing) + residual * self.smoothing,
        )

    def _felt(self, last: Reading, now: Situation) -> Command:
        """The mean thrust and torque since the last update, by Newton's and Euler's equations."""
        state, inertia, per_time = now.state, self.body.inertia.tensor, 1.0 / now.dt
        specific_force = (state.velocity - last.velocity) * per_time + along_z(self.gravity)
        rate = (state.angular_velocity + last.rate) * 0.5
        return Command(
            dot(specific_force, rotate_z(state.attitude, self.body.mass)),
            inertia @ (state.angular_velocity - last.rate) * per_time + cross(rate, inertia @ rate),
        )

    def _drag(self, now: Situation) -> Vec3:
        """The moment with which the rotors would resist the motion in still air."""
        if self.rotors.drag is None:
            return ZERO
        air_body = as_matrix(now.state.attitude).T @ now.state.velocity
        return self.rotors.resistance(now.rotor_speeds, air_body, now.state.angular_velocity)[1]

    def _tilting(self, torque: Vec3) -> float:
        """The square of a torque's part about x and y, in units of one rotor's moment."""
        unit = self.unit.torque.x
        return (torque.x * torque.x + torque.y * torque.y) * (1.0 / (unit * unit))
