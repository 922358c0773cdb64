"""Methods that step a rigid body, and whatever else moves with it. One file a method."""

from polhode.integrators.dopri5 import Dopri5
from polhode.integrators.euler import Euler
from polhode.integrators.rk4 import Rk4
from polhode.integrators.rkmk4 import Rkmk4
from polhode.integrators.semi_implicit_euler import SemiImplicitEuler
from polhode.integrators.splitting import Splitting
from polhode.integrators.system import Integrator

INTEGRATORS: dict[str, type[Integrator]] = {
    "euler": Euler,
    "semi_implicit_euler": SemiImplicitEuler,
    "rk4": Rk4,
    "rkmk4": Rkmk4,
    "dopri5": Dopri5,
    "splitting": Splitting,
}
