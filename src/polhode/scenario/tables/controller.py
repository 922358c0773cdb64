"""[control] with a function: a user's own controller."""

from dataclasses import replace
from typing import Any

from polhode.algebra.vector import ZERO
from polhode.control.mission import ANYWHERE
from polhode.control.tracker import Situation
from polhode.engine.sensors import READINGS
from polhode.engine.user import UserController, UserFunction
from polhode.scenario.checks import Checks
from polhode.scenario.tables.control import Built, Control, Seat
from polhode.scenario.tables.model import CodeWithState
from polhode.scenario.user.binder import Scope
from polhode.scenario.user.code import Keys, Results
from polhode.scenario.user.layout import Layout, flat


class OnboardCode(CodeWithState):
    def reading(
        self, key: str, seat: Seat, scope: Scope, results: Results
    ) -> tuple[UserFunction, tuple[str, ...]]:
        """The function, and the readings that it takes. Any other meaning of a name comes first."""
        spoken_for = {*scope.offered, *scope.on_request, *self.own_names["parameters"].values()}
        free = {name: like for name, (_, like) in READINGS.items() if name not in spoken_for}
        scope = scope._replace(on_request={**scope.on_request, **free})
        function = seat.binder.bound(key, self, scope, results)
        taken = tuple(name for name in free if name in function.code.arguments)
        if fault := seat.unread(taken):
            function.code.refuse(fault)
        return function, taken


class OwnController(OnboardCode, Control):
    def build(self, seat: Seat, checks: Checks) -> Built:
        known, names, held = seat.known, Layout.of(self.state), seat.inputs.others
        memory = (*flat(self.state), *held.values())
        states = names((0.0,) * len(memory))
        for name in states.keys() & held.keys():
            checks.refuse(f"control.state.{name}", True, "an input has this name too.\nRename one.")
        mixed = tuple(name for name in seat.inputs.mixed if name not in states)
        pilot = UserController(None, names, tuple(held), mixed, known.body, known.gravity)  # type: ignore[arg-type]

        def fault(keys: Keys) -> str | None:
            by_name = [name for name in mixed if name in keys]
            kinds = ("rotor_speeds" in keys, bool(by_name), "thrust" in keys or "torque" in keys)
            if sum(kinds) > 1:
                return "returns both rotor_speeds and thrust or torque.\nReturn one kind."
            if by_name and (missing := [name for name in mixed if name not in keys]):
                return f"returns '{by_name[0]}' but not '{missing[0]}'.\nReturn each rotor's speed."
            return None

        likes: dict[str, Any] = {"thrust": 0.0, "torque": ZERO}
        likes |= {"rotor_speeds": (0.0,) * len(known.hover_speeds)} if known.mixer else {}
        likes |= dict.fromkeys((*mixed, *held), 0.0) | states
        now = Situation(0.0, seat.period, seat.now.state, ANYWHERE, lambda: seat.now, False)
        scope = seat.scope(pilot.offer(now, memory), self.own_names["state"])
        function, taken = self.reading("control", seat, scope, Results(likes, fault))
        for part in ("thrust", "torque"):
            if function.code.traced and part in function.code.returns:
                seat.require(part, checks)
        return Built(None, replace(pilot, function=function, reading_names=taken), memory)
