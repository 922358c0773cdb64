"""The controller of Lee, Leok and McClamroch, "Geometric tracking control of a quadrotor UAV on
SE(3)", CDC 2010. The wanted rate and its derivative come from differential flatness."""

from typing import Any

from polhode.algebra.vector import cross
from polhode.control import flatness
from polhode.control.mission import Wanted
from polhode.control.tracker import Situation, Tracker, attitude_error
from polhode.physics.effector import Command


class Geometric(Tracker):
    def law(self, now: Situation, wanted: Wanted, memory: Any) -> tuple[Command, Any]:
        """M = −k_R e_R − k_Ω e_Ω + Ω × JΩ − J(Ω × RᵀR_d Ω_d − RᵀR_d Ω̇_d)."""
        state, inertia, drag = now.state, self.body.inertia.tensor, self.rotor_drag[0]
        push = self.push(wanted, self.correction(state, wanted)[0])
        error, to_body = attitude_error(state, flatness.axes(push, wanted))
        jerk, snap = wanted.jerk + wanted.acceleration * drag, wanted.snap + wanted.jerk * drag
        aim, aim_change = (to_body @ each for each in flatness.turning(push, jerk, snap, wanted))
        rate = state.angular_velocity
        torque = (
            self.attitude.kd @ (aim - rate)
            - self.attitude.kp @ error
            + cross(rate, inertia @ rate)
            - inertia @ (cross(rate, aim) - aim_change)
        )
        return Command(self.thrust(state, wanted, push), torque), memory
