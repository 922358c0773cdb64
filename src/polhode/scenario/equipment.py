"""Gathers a scenario's effectors, and the names by which users' functions reach them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from polhode.algebra.vector import ZERO
from polhode.engine.user import effector_offer
from polhode.engine.user_model import SHARE, UserModel
from polhode.errors import suggestion
from polhode.physics.aircraft.servo import Servo
from polhode.physics.atmosphere import standard_atmosphere
from polhode.physics.body import Inertia
from polhode.physics.effector import AIR_DATA, IDLE, Instant, Own
from polhode.physics.orbit import OrbitReadout
from polhode.physics.world import World
from polhode.scenario.schema import Scenario
from polhode.scenario.steady import Trimmed, TrimPoint, reading_names
from polhode.scenario.tables.effector import Fitted, Site
from polhode.scenario.tables.events import Zero
from polhode.scenario.tables.model import irreversible
from polhode.scenario.user.binder import Binder, Scope


def _of_the_start(scenario: Scenario, fitted: list[Fitted], trimmed: Trimmed | None) -> list[Any]:
    """Effectors that only report. A trim's values are zero until it has been solved for."""
    if orbit := scenario.initial.orbit:
        return [OrbitReadout(orbit.earth_angle)]
    if not scenario.initial.trim:
        return []
    names = (
        *(k for x in fitted for k in x.effector.limits()),
        *reading_names(scenario.vehicle.IS_AIRCRAFT),
    )
    if trimmed is None:
        return [TrimPoint(names, (0.0,) * len(names), 0.0)]
    return [TrimPoint(names, trimmed.inputs + trimmed.readings, trimmed.failed)]


class Equipment:
    """`now` shows what an instant holds, for the functions that are bound afterwards."""

    def __init__(
        self, scenario: Scenario, site: Site, world: World, binder: Binder, trimmed: Trimmed | None
    ) -> None:
        self._scenario, self._binder, checks = scenario, binder, binder.checks
        before, after = scenario.vehicle.effectors(site, checks)
        models = [table.unbound(key, checks) for key, table in scenario.models.items()]
        battery: Any = scenario.battery and scenario.battery.fit(site, checks)
        before += [battery] if battery else []
        after += map(Fitted, _of_the_start(scenario, [*before, *models], trimmed))
        after += map(Fitted, scenario.control.watchers())
        unbound = [*before, *models, *after]
        parts = [(e, Own(states, (0.0,) * len(e.limits()))) for e, states, *_ in unbound]
        body, air = site.vehicle.body, standard_atmosphere()
        self.now = Instant(0.0, site.start, ZERO, body, world, air, IDLE, parts, {})
        self.now.battery = battery and battery.effector.unloaded
        self._own: dict[str, str] = {}
        self._outputs: dict[str, Any] = {}
        self.fitted: list[Fitted] = unbound
        signals = scenario.vehicle.signals
        self._require_signals(signals)
        self._check_servos([each.effector for each in before], signals)
        if not scenario.functions:
            return
        self._name(parts[: len(before)], [each.effector for each in models])
        mine = parts[len(before) : len(before) + len(models)]
        shares = [effector.share(self.now, own) for effector, own in parts[: len(before)]]
        bound = [] if any(shares) else self._bound(mine)
        if any(shares) or any(self._moves_mass(each.effector) for each in bound):
            self.now.body = replace(body, inertia=Inertia.of(body.inertia.tensor.full()))
            bound = self._bound(mine)
        self.fitted = [*before, *bound, *after]

    def _require_signals(self, of_vehicle: dict[str, str]) -> None:
        """Those that tables and files take by name."""
        scenario, of_control = self._scenario, self._scenario.control.signals("control")
        if not (taken := of_vehicle | of_control):
            return
        known = [name for effector, own in self.now.parts for name in effector.named(self.now, own)]
        known += [*(x for x in AIR_DATA if x != "air_velocity_body"), "t", *scenario.event_names]
        models = (each for each, _ in self.now.parts if isinstance(each, UserModel))
        for model, table in zip(models, scenario.models.values(), strict=True):
            known += map(model.outside, table.outputs)
        # These follow from the loads, so only a controller can take them.
        points = (each for each in self.now.parts if isinstance(each[0], TrimPoint))
        later = ["load_factor", *(k for each, own in points for k in each.results(self.now, own))]
        known += [name for name in later if name not in of_vehicle]
        for name, key in ((name, key) for name, key in taken.items() if name not in known):
            near = suggestion(name, (*known, *("alpha", "beta") * ("aerodynamics" in key)))
            remedy = f"{near} A surface of your own is listed under [vehicle.surfaces]."
            self._binder.checks.refuse(key, True, f"there is no variable '{name}'.\n{remedy}")

    def _check_servos(self, effectors: list[Any], taken: Collection[str]) -> None:
        scenario, checks = self._scenario, self._binder.checks
        for servo in (each for each in effectors if isinstance(each, Servo)):
            if servo.name not in taken and not scenario.functions:
                message = f"no term of the data has it. They have: {', '.join(taken) or 'none'}."
                checks.doubt(f"vehicle.surfaces.{servo.name}", True, message)
            if (x := scenario.control.inputs.get(servo.name)) is not None:
                message = "{:.6g}{run} is outside its limits, {:.6g} to {:.6g}.\nCheck the units."
                is_out, numbers = (x < servo.low) | (x > servo.high), (x, servo.low, servo.high)
                checks.refuse(f"control.inputs.{servo.name}", is_out, message, *numbers)

    @staticmethod
    def _moves_mass(model: Any) -> bool:
        return not model.function.code.returns.isdisjoint(SHARE[1:])

    def _name(self, built_in: list[Any], models: list[Any]) -> None:
        """A name that the user gives must mean one thing."""
        owners = {
            k: "the vehicle" for e, own in built_in for k in (*e.limits(), *e.named(self.now, own))
        }
        for (key, table), model in zip(self._scenario.models.items(), models, strict=True):
            for kind in ("state", "inputs", "outputs"):
                for spelled, name in table.own_names[kind].items():
                    other = owners.setdefault(outside := model.outside(name), key)
                    remedy = 'Rename one, or give this model a name, as in name = "left".'
                    message = f"{other} has '{outside}' too.\n{remedy}"
                    hides = other == "the vehicle" and kind == "state"  # As a state always could.
                    self._binder.checks.refuse(
                        f"{key}.{kind}.{spelled}", other != key and not hides, message
                    )
                    self._own[model.outside(spelled)] = outside
            self._outputs |= {model.outside(k): like for k, like in table.output_likes.items()}
        usual = {*effector_offer(self.now), *AIR_DATA, *owners, "wanted", "dt"}
        for index, event in enumerate(self._scenario.events):
            if isinstance(event, Zero):
                message = f"'{event.label}' already means something to a function.\nRename it."
                self._binder.checks.refuse(f"events[{index}].name", event.label in usual, message)

    def _bound(self, parts: list[Any]) -> list[Fitted]:
        fitted = []
        for (key, table), (model, own) in zip(self._scenario.models.items(), parts, strict=True):
            each = table.bound(
                key, model, self._scope(model.offer(self.now, own), {}), self._binder
            )
            if self._scenario.method.STEPS_BACKWARDS and isinstance(each.effector, UserModel):
                marked = replace(each.effector, irreversible=irreversible(each.effector))
                each = each._replace(effector=marked)
            fitted.append(each)
        return fitted

    def _scope(self, offered: Mapping[str, Any], own: Mapping[str, str]) -> Scope:
        """The flag of an event on a user's function is the user's name, like a state's."""
        events = self._scenario.events
        users = {event.label: event.label for event in events if isinstance(event, Zero)}
        flags = {name + end for name in self._scenario.event_names for end in ("", "_time")}
        flags -= {*offered, *AIR_DATA}
        on_request = dict.fromkeys((*flags, *AIR_DATA), 0.0) | {"air_velocity_body": ZERO}
        offered = dict.fromkeys(users, 0.0) | dict(offered)
        named = {k: name for k, name in {**self._own, **users, **own}.items() if name in offered}
        inputs = [name for effector, _ in self.now.parts for name in effector.limits()]
        inputs += [name for table in self._scenario.models.values() for name in table.inputs]
        return Scope(offered, named, on_request, inputs, flags)

    def scope(self, offered: Mapping[str, Any], own: Mapping[str, str]) -> Scope:
        """For a function that is no effector, and so may take the models' outputs too."""
        return self._scope({**self._outputs, **offered}, own)
