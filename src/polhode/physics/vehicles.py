"""Vehicles: a body, and the load that commands put on it."""

from polhode.algebra.quaternion import as_matrix, rotate_z
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, along_z
from polhode.jit import value
from polhode.physics.body import Body, Load
from polhode.physics.rotors import Command, Rotors, Speeds


def _thrusting(body: Body, state: State, command: Command) -> Load:
    return Load(rotate_z(state.attitude, command.thrust * body.inverse_mass), command.torque)


@value
class RigidBody:
    """A body that nothing drives."""

    body: Body

    def load(self, state: State, air: Vec3, command: Command, speeds: Speeds) -> Load:
        return Load(ZERO, ZERO)


@value
class Quadrotor:
    """A body that gets exactly the thrust and torque that are commanded."""

    body: Body

    def load(self, state: State, air: Vec3, command: Command, speeds: Speeds) -> Load:
        return _thrusting(self.body, state, command)


@value
class Multirotor:
    """A body that gets what its rotors give."""

    body: Body
    rotors: Rotors

    def load(self, state: State, air: Vec3, command: Command, speeds: Speeds) -> Load:
        lift = self.rotors.lift(speeds)
        if self.rotors.drag is None:
            return _thrusting(self.body, state, lift)
        to_world = as_matrix(state.attitude)
        force, moment = self.rotors.resistance(speeds, to_world.T @ air, state.angular_velocity)
        push_body = (along_z(lift.thrust) - force) * self.body.inverse_mass
        return Load(to_world @ push_body, lift.torque - moment)


Vehicle = RigidBody | Quadrotor | Multirotor
VEHICLES: dict[str, type[RigidBody | Quadrotor]] = {"quadrotor": Quadrotor, "rigid_body": RigidBody}
