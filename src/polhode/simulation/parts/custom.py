"""[model], and [control] with a function: users' own code."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from polhode import units
from polhode.algebra.quaternion import Quat
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3
from polhode.control.mission import ANYWHERE
from polhode.control.tracking import Situation
from polhode.jit import leaves
from polhode.jit.program import Program
from polhode.physics.body import Body, Load
from polhode.physics.rotors import IDLE
from polhode.physics.vehicles import Multirotor, Vehicle
from polhode.simulation.draws import Checks
from polhode.simulation.parts.control import Built, Control, Seat
from polhode.simulation.parts.table import FOLDER, Table, default
from polhode.simulation.quantities import Reader, Refusal, one_or_each, within
from polhode.simulation.user.code import Results, UserCode
from polhode.simulation.user.kernels import Instant, UserController, UserModel
from polhode.simulation.user.loading import found
from polhode.simulation.user.names import RESERVED, folded

MAX_NUMBERS = 1000
_ANY_STATE = State(ZERO, ZERO, Quat(1.0, 0.0, 0.0, 0.0), ZERO)


def _named_numbers(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise Refusal("this must be a table.\nWrite { gain = 2.5, offset = [0, 0, 1] }.")
    for name in given:
        if not name.isidentifier() or name in RESERVED:
            raise Refusal("this cannot be the name of an argument of your own.\nRename it.", name)
    read = {name: within(name, one_or_each(units.ANY).read, each) for name, each in given.items()}
    if sum(len(each) if isinstance(each, tuple) else 1 for each in read.values()) > MAX_NUMBERS:
        raise Refusal(f"there are over {MAX_NUMBERS} numbers, the limit.\nUse fewer.")
    return read


@dataclass(frozen=True)
class Layout:
    """The names of some flat numbers, and for each list its length. Three make a `Vec3`."""

    lengths: tuple[tuple[str, int | None], ...] = ()

    @staticmethod
    def of(named: Mapping[str, Any]) -> "Layout":
        return Layout(
            tuple(
                (folded(k, named), len(v) if isinstance(v, tuple) else None)
                for k, v in named.items()
            )
        )

    def __call__(self, numbers: Sequence[float]) -> dict[str, Any]:
        remaining, named = iter(numbers), dict[str, Any]()
        for name, length in self.lengths:
            part = tuple(itertools.islice(remaining, length or 1))
            named[name] = part[0] if length is None else Vec3(*part) if length == 3 else part
        return named


def flat(named: Mapping[str, Any]) -> tuple[float, ...]:
    return tuple(leaves(tuple(named.values())))


class Code(Table):
    function: Annotated[Any, Reader(lambda given: found(given, FOLDER.get()), "function")]
    """`"file.py:name"`, `"module:name"`, or in a dict the function itself."""
    parameters: Annotated[Any, Reader(_named_numbers, "named numbers", "SI")] = default({})
    """Its constants by name: numbers, or lists of them."""
    state: Annotated[Any, Reader(_named_numbers, "named numbers", "SI")] = default({})
    """Its own state at the start, in the same form."""

    def _bound(
        self,
        key: str,
        offered: Mapping[str, Any],
        results: Results,
        others: Mapping[str, Any],
        checks: Checks,
    ) -> UserCode:
        """`others` are names of the user's that it may take besides those of this table."""
        tables = others, self.parameters, self.state
        own = {name: folded(name, table) for table in tables for name in table}
        place = checks.worded(f"{key}.function", True, "")[:-2]
        code = UserCode(place, self.function, offered, own, results)
        for name in self.parameters:
            message = "the function has no argument of this name.\nAdd one, or remove this."
            checks.refuse(f"{key}.parameters.{name}", own[name] not in code.arguments, message)
            message = "this is also the name of a state.\nRename one."
            taken = any(own[name] == own[each] for each in self.state)
            checks.refuse(f"{key}.parameters.{name}", taken, message)
        for name in code.arguments.keys() & {"mass", "gravity", "dt"} - {*own.values()}:
            if isinstance(given := code.default_of(name), int | float):
                message = (
                    f"its argument {name}={given:g} is given the simulation's {name}, {{:g}}. "
                    "To keep your own number, rename the argument."
                )
                checks.doubt(f"{key}.function", offered[name] != given, message, offered[name])
        return code


def _zeros(named: Mapping[str, Any]) -> tuple[float, ...]:
    return (0.0,) * len(flat(named))


class Model(Code):
    def build(self, body: Body, gravity: float, rotors: int, checks: Checks) -> UserModel:
        example = Instant(0.0, _ANY_STATE, ZERO, IDLE, (0.0,) * rotors, body, gravity)
        own, names = _zeros(self.state), (Layout.of(self.parameters), Layout.of(self.state))
        model = UserModel(None, *names, flat(self.parameters))
        code = self._bound("model", model.offered(example, own), model.results(own), {}, checks)
        return replace(model, code=code)

    def feels_motion(self, model: UserModel, vehicle: Vehicle) -> bool:
        """Whether its forces depend on the velocity or the angular velocity."""
        rotors = len(vehicle.rotors.each) if isinstance(vehicle, Multirotor) else 0
        example = Instant(0.0, _ANY_STATE, ZERO, IDLE, (0.0,) * rotors, vehicle.body, 0.0)

        def loads(given: tuple[UserModel, Instant], moving: tuple[Vec3, Vec3]) -> Any:
            state = replace(given[1].state, velocity=moving[0], angular_velocity=moving[1])
            now = replace(given[1], state=state, air_velocity=moving[0])
            return given[0].added_to(Load(ZERO, ZERO), now, _zeros(self.state))[0]

        return Program.over(loads, given=(model, example), moving=(ZERO, ZERO)).uses("moving")


class Function(Code, Control):
    def build(self, seat: Seat, checks: Checks) -> Built:
        known, own, memory = seat.known, _zeros(seat.model_state), _zeros(self.state)
        speeds = (0.0,) * known.rotor_count
        example = Situation(0.0, seat.period, _ANY_STATE, ANYWHERE, speeds, own, False, False)
        layouts = Layout.of(self.parameters), Layout.of(self.state), Layout.of(seat.model_state)
        pilot = UserController(None, *layouts, flat(self.parameters), known.body, known.gravity)
        offered, results = pilot.offered(example, memory), pilot.results(speeds, memory)
        code = self._bound("control", offered, results, seat.model_state, checks)
        return Built(None, replace(pilot, code=code), flat(self.state))
