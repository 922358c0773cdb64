"""Cascaded PID: position gives the direction of the thrust, and attitude gives the torque."""

from polhode.algebra.vector import ZERO, Vec3, clipped, dot
from polhode.control import flatness
from polhode.control.mission import Wanted
from polhode.control.tracker import Gains, Situation, Tracker, attitude_error
from polhode.jit import select
from polhode.physics.effector import Command

Integrals = tuple[Vec3, Vec3]  # Of the errors in position and in attitude.


def _integrated(gains: Gains, integral: Vec3, change: Vec3, held_back: bool) -> Vec3:
    """Against windup: it has limits, and may only shrink while the output is held back."""
    grown = clipped(integral + change, gains.max_integral)
    return select(held_back & (dot(grown, grown) > dot(integral, integral)), integral, grown)


class Pid(Tracker):
    def blank_memory(self) -> Integrals:
        return ZERO, ZERO

    def law(self, now: Situation, wanted: Wanted, memory: Integrals) -> tuple[Command, Integrals]:
        state, outer, inner = now.state, self.position, self.attitude
        correction, far = self.correction(state, wanted)
        correction += outer.ki @ memory[0]
        push = self.push(wanted, correction)
        error, to_body = attitude_error(state, axes := flatness.axes(push, wanted))
        aim = to_body @ (axes.T.z * wanted.yaw_rate)
        torque = inner.ki @ memory[1] - inner.kp @ error + inner.kd @ (aim - state.angular_velocity)

        stuck = now.saturated | now.resting
        limited = far | (dot(correction, correction) > self.max_correction * self.max_correction)
        memory = (
            _integrated(
                outer, memory[0], (wanted.position - state.position) * now.dt, stuck | limited
            ),
            _integrated(inner, memory[1], error * -now.dt, stuck),
        )
        return Command(self.thrust(state, wanted, push), torque), memory
