"""Actuators that give exactly the thrust and torque that are commanded."""

from polhode.algebra.quaternion import rotate_z
from polhode.physics.body import Load
from polhode.physics.effector import Command, Effector, Instant, Numbers, Own, Traits


def thrusting(load: Load, now: Instant, command: Command) -> Load:
    per_mass = rotate_z(now.state.attitude, command.thrust * now.body.inverse_mass)
    return load.plus(per_mass, command.torque)


class IdealActuators(Effector):
    def traits(self) -> Traits:
        return Traits(obeys=("thrust", "torque"))

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        return thrusting(load, now, now.command), ()
