"""Keeps a vehicle with rotors to spare on its path after one has failed.

Until the detector finds a fault, the controller and the mixer work exactly as they do alone. From
then on tilt comes first: the controller is asked for the heading that the vehicle already has, and
yaw gets only what the remaining rotors have left over.
"""

from dataclasses import replace
from typing import Any

from polhode.algebra.elementary import atan2, clip
from polhode.algebra.quaternion import as_matrix
from polhode.algebra.vector import Vec3, along_z, cross, inverse_length
from polhode.control.allocation import Allocation
from polhode.control.faults import FaultDetector, Health, Reading
from polhode.control.mixer import Actuation, Mixer
from polhode.control.tracker import Controller, Situation, Tracker
from polhode.jit import branches, exact, leaves, select, sqrt, value
from polhode.jit.precision import with_no_double
from polhode.physics.effector import Command, Numbers

Memory = tuple[Any, Health, Reading]

_SLACK = (1e-5, 1e-8, 1e-8, 1e-2)  # Of thrust, roll, pitch and yaw: the reverse of their priority.
_SINGLE_SLACK = (5e-3, 2e-4, 2e-4, 1e-1)  # Float32 cannot tell priorities that are further apart.
_SHORT = 0.01  # Of one rotor's thrust or moment at hover: a shortfall that counts as saturation.
_FASTEST_RETURN = 0.5  # To the mission's heading, in rad/s. Some layouts cannot brake a turn.


@value
class FaultTolerant(Controller):
    tracker: Tracker
    mixer: Mixer
    detector: FaultDetector

    def blank_memory(self) -> Memory:
        return self.tracker.blank_memory(), *self.detector.blank()

    def update(self, now: Situation, memory: Memory) -> tuple[Actuation, Memory]:
        own, health, last = memory
        health = self.detector.updated(health, last, now)
        command, own = self.tracker.update(_without_yaw(now, health), own)
        given = self._actuated(command, now, health)
        return given, (own, health, self.detector.reading(now, given))

    @branches
    def _actuated(self, command: Command, now: Situation, health: Health) -> Actuation:
        if not health.has_fault:
            return self.mixer.held_to(now.top_speed).actuate(command)
        roll, pitch = self._despite_spin(command.torque, now)
        yaw = select(now.resting, 0.0, self._yaw_torque(now))
        return self._reallocated(Command(command.thrust, Vec3(roll, pitch, yaw)), now, health)

    def _despite_spin(self, torque: Vec3, now: Situation) -> tuple[float, float]:
        """The torque that tilts a spinning body as `torque` would tilt one that does not spin.

        That is τ + ω × Jω − J (r ẑ × ω). It is then turned ahead, because a torque that is fixed
        in space turns backwards in the body, and the rotors give it late.
        """
        rate, inertia = now.state.angular_velocity, self.tracker.body.inertia.tensor
        roll, pitch, _ = (
            torque + cross(rate, inertia @ rate) - inertia @ cross(along_z(rate.z), rate)
        )
        lead = rate.z * (self.mixer.rotors.lag + 0.5 * now.dt)
        return roll + lead * pitch, pitch - lead * roll

    def _yaw_torque(self, now: Situation) -> float:
        gains, wanted = self.tracker.attitude, now.wanted
        (sin, cos), (aim_sin, aim_cos) = _heading(now), wanted.heading
        error = atan2(aim_sin * cos - aim_cos * sin, aim_cos * cos + aim_sin * sin)
        kp, kd = gains.kp.entries.z, gains.kd.entries.z
        pull = clip(kp * error, -kd * _FASTEST_RETURN, kd * _FASTEST_RETURN)
        return pull + kd * (wanted.yaw_rate - now.state.angular_velocity.z)

    def _reallocated(self, command: Command, now: Situation, health: Health) -> Actuation:
        """Over the sound rotors. A stopped one counts for what it gives as it runs down."""
        rotors, unit = self.mixer.rotors, self.detector.unit
        full = rotors.fastest * rotors.fastest

        def scaled(each: Command) -> Numbers:
            return tuple(a / b for a, b in zip(leaves(each), leaves(unit), strict=True))

        def limits(speed: float) -> Numbers:
            pairs = zip(health.stopped, now.rotor_speeds, strict=True)
            return tuple(select(gone > 0.0, s * s, speed * speed) / full for gone, s in pairs)

        demand = command - health.disturbance
        effects = tuple(scaled(rotor.effect * full) for rotor in rotors.each)
        fastest = self.mixer.held_to(now.top_speed).rotors.fastest
        given = exact((scaled(demand), limits(rotors.slowest), limits(fastest)))
        slack = with_no_double(demand.thrust, _SLACK, lambda: _SINGLE_SLACK)
        shares = Allocation(effects, slack, *given).solution()
        speeds = tuple(sqrt(abs(share * full)) for share in shares)
        thrust, roll, pitch, _ = scaled(rotors.lift(speeds) - demand)
        short = thrust * thrust + roll * roll + pitch * pitch > _SHORT**2
        return Actuation(command, speeds, select(short, 1.0, 0.0))


@branches
def _without_yaw(now: Situation, health: Health) -> Situation:
    """After a fault, as if the vehicle did not spin and had the heading that is wanted."""
    if not health.has_fault:
        return now
    p, q, _ = now.state.angular_velocity
    return replace(
        now,
        state=replace(now.state, angular_velocity=Vec3(p, q, 0.0)),
        wanted=replace(now.wanted, heading=_heading(now), yaw_rate=0.0, yaw_acceleration=0.0),
    )


def _heading(now: Situation) -> tuple[float, float]:
    """The sine and cosine of the vehicle's yaw."""
    nose = as_matrix(now.state.attitude).T.x
    per_length = inverse_length(Vec3(nose.x, nose.y, 0.0))
    return nose.y * per_length, nose.x * per_length
