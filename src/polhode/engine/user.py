"""A user's model and a user's controller, as kernel values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from polhode.algebra.quaternion import rotate
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3
from polhode.control.tracking import Situation
from polhode.jit import branches, leaves, rebuild, value
from polhode.physics.body import Body, Load
from polhode.physics.rotors import Command, Speeds

Names = Callable[[Sequence[float]], dict[str, Any]]  # From flat numbers to named values.
Keys = tuple[str, ...]


class Results(NamedTuple):
    """What a function may return."""

    likes: Mapping[str, Any]  # An example of each.
    fault: Callable[[Keys], str | None]  # What is wrong with returning just these, if anything.


@value
class Instant:
    """What a user's model may ask for, besides its own parameters and state."""

    t: float
    state: State
    air_velocity: Vec3
    command: Command
    rotor_speeds: Speeds
    body: Body
    gravity: float


def _of_vehicle(body: Body, gravity: float) -> dict[str, Any]:
    return {"mass": body.mass, "inertia": body.inertia.tensor, "gravity": gravity}


def _fields(record: Any, names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names.split()}


@value
class UserModel:
    code: Any
    parameter_names: Names
    state_names: Names
    parameters: tuple[float, ...]

    def offered(self, now: Instant, own: Sequence[float]) -> dict[str, Any]:
        given = _fields(now, "t state air_velocity command rotor_speeds")
        given |= _of_vehicle(now.body, now.gravity)
        return given | self.parameter_names(self.parameters) | self.state_names(own)

    def results(self, own: Sequence[float]) -> Results:
        rates = {f"{name}_rate": like for name, like in self.state_names(own).items()}

        def fault(keys: Keys) -> str | None:
            missing = next((name for name in rates if name not in keys), None)
            return missing and f"does not return '{missing}'.\nReturn the derivative of each state."

        forces = dict.fromkeys(("force_world", "force_body", "torque_body"), ZERO)
        return Results(forces | rates, fault)

    @branches
    def added_to(self, load: Load, now: Instant, own: Sequence[float]) -> tuple[Load, Any]:
        """The load with this model's forces, and the derivative of its own state."""
        result = self.code(self.offered(now, own))
        push, torque, inverse_mass = load.push_world, load.torque, now.body.inverse_mass
        if "force_world" in result:
            push += result["force_world"] * inverse_mass
        if "force_body" in result:
            push += rotate(now.state.attitude, result["force_body"]) * inverse_mass
        if "torque_body" in result:
            torque += result["torque_body"]
        rates = tuple(result[f"{name}_rate"] for name in self.state_names(own))
        return Load(push, torque), tuple(leaves(rates))


@value
class UserController:
    code: Any
    parameter_names: Names
    state_names: Names
    model_names: Names
    parameters: tuple[float, ...]
    body: Body
    gravity: float

    def offered(self, now: Situation, memory: Sequence[float]) -> dict[str, Any]:
        given = _fields(now, "t dt state wanted rotor_speeds") | _of_vehicle(
            self.body, self.gravity
        )
        given |= self.model_names(now.own)
        return given | self.parameter_names(self.parameters) | self.state_names(memory)

    def results(self, speeds: Speeds, memory: Sequence[float]) -> Results:
        def fault(keys: Keys) -> str | None:
            if "rotor_speeds" in keys and ("thrust" in keys or "torque" in keys):
                return "returns both rotor_speeds and thrust or torque.\nReturn one kind."
            return None

        orders: dict[str, Any] = {"thrust": 0.0, "torque": ZERO}
        if speeds:
            orders["rotor_speeds"] = speeds
        return Results(orders | self.state_names(memory), fault)

    def update(self, now: Situation, memory: Sequence[float]) -> tuple[Command | Speeds, Any]:
        """Its kind of order may differ from one way to another, so the caller joins them."""
        kept, result = self.state_names(memory), self.code(self.offered(now, memory))
        order = result.get("rotor_speeds") or Command(
            result.get("thrust", 0.0), result.get("torque", ZERO)
        )
        return order, rebuild(memory, leaves(tuple(result.get(k, old) for k, old in kept.items())))
