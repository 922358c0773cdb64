"""The world's pull, with what its turning adds."""

from polhode.algebra.quaternion import rotate
from polhode.algebra.vector import cross
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Numbers, Own


class Gravity(Effector):
    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        """It acts at the centre of mass."""
        support, body, torque = now.world.support(now.state), now.body, load.torque
        if body.centre:
            torque -= (
                cross(body.centre, rotate(now.state.attitude.conjugate(), support)) * body.mass
            )
        return Load(load.per_mass_world - support, torque), ()
