"""[model] or [[model]]: users' own effectors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode.algebra.vector import ZERO
from polhode.engine.user_model import FORCES, SHARE, UserModel
from polhode.formats.toml_tables import Refusal, TomlTable, default
from polhode.jit import leaves
from polhode.physics.effector import AIR_DATA
from polhode.scenario.checks import Checks
from polhode.scenario.tables.effector import Fitted
from polhode.scenario.user import readers
from polhode.scenario.user.binder import Binder, Scope
from polhode.scenario.user.code import Keys, Results, UserCode
from polhode.scenario.user.layout import Layout, flat
from polhode.scenario.user.moving_mass import SHARE_LIKES, with_motion
from polhode.scenario.user.names import folded
from polhode.scenario.user.tracer import traced

MAX_MODELS = 32
_MOVING = {"air_velocity", *AIR_DATA} - {"altitude", "density"}


class Code(TomlTable):
    function: Annotated[Any, readers.FUNCTION]
    """`"file.py:name"`, `"module:name"`, or in a dict the function itself."""
    parameters: Annotated[Any, readers.PARAMETERS] = default({})
    """Its constants by name: numbers, lists of them, or lists of lists."""

    @property
    def own_names(self) -> dict[str, dict[str, str]]:
        """For each of its tables of names, those names as they are spelled and as they are kept."""
        keys = (key for key in ("parameters", "state", "inputs", "outputs") if hasattr(self, key))
        tables = {key: getattr(self, key) for key in keys}
        return {key: {n: folded(n, table) for n in table} for key, table in tables.items()}

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        first: dict[str, str] = {}
        for key, names in reversed(self.own_names.items()):
            for spelled, name in names.items():
                if (other := first.setdefault(name, key)) != key:
                    kind = {"state": "a state", "inputs": "an input"}.get(other, "an output")
                    raise Refusal(f"this is also the name of {kind}.\nRename one.", key, spelled)
        return self


class CodeWithState(Code):
    state: Annotated[Any, readers.STATE] = default({})
    """Its own state at the start: numbers, or lists of them."""


class OwnModel(CodeWithState):
    inputs: Annotated[Any, readers.INPUTS] = default({})
    """What a controller can set, each with its least and greatest value: `throttle = [0, 1]`."""
    outputs: Annotated[Any, readers.OUTPUTS] = default({})
    """Further results of the function, to record as columns: `["current"]`, or with units `{
    current = "A" }`."""
    name: Annotated[str | None, readers.WORD] = None
    """To tell two models apart: outside this one, its states, inputs and outputs start `NAME_`."""

    def unbound(self, key: str, checks: Checks) -> Fitted:
        """With its names, but with no function or outputs yet."""
        for name, (least, most) in self.inputs.items():
            message = "its least value is not below its greatest{run}.\nWrite [least, greatest]."
            checks.refuse(f"{key}.inputs.{name}", least >= most, message)
        inputs = tuple(self.inputs), tuple(self.inputs.values())
        name, function = (self.name or "").lower(), None
        model = UserModel(function, name, Layout.of(self.state), *inputs, ())  # type: ignore[arg-type]
        return Fitted(model, flat(self.state))

    @property
    def output_likes(self) -> dict[str, Any]:
        return {
            name: ZERO if isinstance(unit, tuple) else 0.0 for name, unit in self.outputs.items()
        }

    def bound(self, key: str, model: UserModel, scope: Scope, binder: Binder) -> Fitted:
        states = flat(self.state)
        rates = {f"{k}_rate": like for k, like in model.state_names((0.0,) * len(states)).items()}
        likes = dict.fromkeys(FORCES, ZERO) | SHARE_LIKES | rates
        for name in self.outputs.keys() & likes.keys():
            message = "a model's result of this name has a meaning of its own.\nRename it."
            binder.checks.refuse(f"{key}.outputs.{name}", True, message)

        def fault(keys: Keys) -> str | None:
            if missing := next(
                (name for name in (*rates, *self.outputs) if name not in keys), None
            ):
                what = "the derivative of each state" if missing in rates else "each of its outputs"
                return f"does not return '{missing}'.\nReturn {what}."
            return None

        own = {**scope.own, **self.own_names["state"], **self.own_names["inputs"]}
        results = Results(likes | self.output_likes, fault)
        function = binder.bound(key, self, scope._replace(own=own), results)
        units = tuple((k, u if isinstance(u, str) else u[0]) for k, u in self.outputs.items())
        model = with_motion(
            replace(model, function=function, output_units=units),
            key,
            binder,
            {*scope.inputs, *scope.flags},
        )
        return Fitted(model, (*states, *leaves(model.moving)), is_uncertain=True)


def irreversible(model: UserModel) -> str:
    """What in it rules out a step backwards in time."""
    code: UserCode = model.function.code
    if model.state_names.names:
        return "a model with a state of its own"
    if not code.returns.isdisjoint(SHARE):
        return "a model that adds mass"
    flags: Mapping[str, Any] = code.depends((code.traced or traced(code)).program, FORCES)
    moving = [flags[name] for name in flags.keys() & _MOVING]
    moving += [flags["state"].velocity, flags["state"].angular_velocity] if "state" in flags else []
    return "a model that depends on velocities" * any(leaves(tuple(moving)))
