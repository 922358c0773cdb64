"""What an integrator asks of a system, and what it offers."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3
from polhode.jit import value


class Vector(Protocol):
    def __add__(self, other: Self) -> Self: ...
    def __mul__(self, scale: float) -> Self: ...


class Moving(Vector, Protocol):
    """A rigid body's state, with any other numbers that have a derivative."""

    @property
    def state(self) -> State: ...
    def with_state(self, state: State) -> Self: ...


S = TypeVar("S", bound=Vector)
M = TypeVar("M", bound=Moving)
Derivative = Callable[[float, S], S]


def renormalized(now: M) -> M:
    return now.with_state(now.state.renormalized())


class Problem(NamedTuple):
    """What a method may need to know beforehand."""

    inertia: Mat3 | Diagonal
    spin: Vec3 | None  # Of the world's axes.
    rtol: float
    atol: float
    max_step: float
    has_pulses: bool  # Whether a long step could pass over something.
    is_large: bool = False  # Whether a derivative takes some thousand operations.


@value
class Integrator:
    """A method that carries nothing from one step to the next needs only `step`."""

    ORDER = 0
    ADAPTIVE = False  # Whether it chooses its own steps, to meet a tolerance.
    GLIDES = False  # Whether most steps are `foreseen`.
    STEPS_BACKWARDS = False
    # The most steps between two looks at its accuracy, or 0 if it controls its own error. A prime
    # falls out of step with whatever else recurs. A look costs a third of an RK4 step, and a whole
    # one more for a method that does not take RK4's four slopes itself.
    MONITOR_EVERY = 0
    TAKES_RK4_SLOPES = False
    SYMPLECTIC = False
    ADDS_TO_QUATERNION = False  # Where others turn it, and follow a steady spin exactly.

    @classmethod
    def of(cls, problem: Problem) -> "Integrator":
        return cls()

    def for_derivatives(self, step: float) -> "Integrator":
        """As it flies when tangents are carried too."""
        return self

    def minding(self, corner_after: Callable[[float], float]) -> "Integrator":
        """Told the next time at which the derivative has a corner."""
        return self

    def amplification(self, z: Any) -> Any:
        """R(z): what one step does to y' = λy, for z = hλ. This is an explicit method's."""
        return sum(z**power / math.factorial(power) for power in range(self.ORDER + 1))

    def step(self, derivative: Derivative[M], t: float, now: M, dt: float) -> M:
        raise NotImplementedError

    def advance(
        self, derivative: Derivative[M], t: float, now: M, dt: float, carried: Any, horizon: float
    ) -> tuple[M, Any]:
        """The state at `t + dt`, and what is carried on. `derivative` holds until `horizon`."""
        return self.step(derivative, t, now, dt), carried

    def foreseen(self, target: float, carried: Any, horizon: float) -> tuple[bool, Any]:
        """Whether it has run ahead to this time, and the state there."""
        raise NotImplementedError

    def carried(self, now: Any) -> Any:
        """What it carries at the start, and after the state has been changed from outside."""
        return None

    def restarted(self, now: Any, carried: Any) -> Any:
        """What it carries on from an event that may have changed the derivative."""
        return self.carried(now)
