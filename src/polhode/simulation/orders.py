"""What a `Simulation`'s caller tells its runs to do, in arrays that kernels read in place."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.vector import Vec3
from polhode.engine.linear import COMMAND
from polhode.engine.model import Model
from polhode.engine.rates import Every
from polhode.errors import InputError
from polhode.groups.arrays import as_floats
from polhode.jit.devices import is_on_gpu, on_device
from polhode.jit.elementwise import Array
from polhode.physics.effector import Command, obeyed
from polhode.scenario.inputs import Inputs
from polhode.simulation.slots import Slots

_DOUBLE = np.dtype(np.float64)

Checker = Callable[[str, ArrayLike, int], Array]  # From a name, what is given and a width, to rows.


def floats_on(device: str, given: Any, name: str) -> Any:
    """In float64. What is on the GPU already, in any library that has DLPack, stays there."""
    if device == "cpu":
        is_ready = type(given) is np.ndarray and given.dtype is _DOUBLE
        return given if is_ready else as_floats(given, name).astype(_DOUBLE, copy=False)
    floats = given if is_on_gpu(given) else as_floats(given, name)
    if (floats := on_device(device, floats)).dtype.kind not in "fiub":
        raise InputError(f"{name} must be real numbers, but got {floats.dtype} values.")
    return floats.astype(_DOUBLE, copy=False)


class Orders:
    """Each `key` has a model, and so loops, of its own."""

    def __init__(self, slots: Slots) -> None:
        model, bodies, self._device = slots.setup.model, len(slots.states), slots.device
        self._model, mixed = slots.model, len(model.pilot.mixer.shares) if model.pilot.mixer else 0
        self._inputs = Inputs.of(model.effectors, mixed)
        self._obeyed, self._vehicle = obeyed(model.traits), slots.setup.scenario.vehicle.kind
        widths = {"commands": 4, "rotor_speeds": mixed, "inputs": len(self._inputs.others)}
        self.arrays = {k: slots.placed(np.zeros((bodies, n))) for k, n in widths.items() if n}
        self.kind: str | None = None  # Of the order that takes the controller's place, if any.
        self.imposes = False  # Whether any other inputs are set.

    @property
    def key(self) -> Hashable:
        return self.kind, self.imposes

    def model(self) -> Model:
        pilot = self._model.pilot
        if self.kind:
            numbers: Any = tuple(self.arrays[self.kind].T)
            order = Command(numbers[0], Vec3(*numbers[1:])) if self.kind == "commands" else numbers
            pilot = replace(pilot, order=order, outside=Every(1))
        if self.imposes:
            pilot = replace(pilot, imposed=tuple(self.arrays["inputs"].T), outside=Every(1))
        return replace(self._model, pilot=pilot)

    def jacobian_columns(self, inputs: Any) -> list[int]:
        """Among those of the present order and all other inputs, the ones that were just given."""
        order = self.kind or ("commands" if isinstance(self._model.pilot.order, Command) else "")
        names = [*(COMMAND if order == "commands" else self._inputs.mixed), *self._inputs.others]
        by_name = [names.index(str(name).lower()) for name in inputs or ()]
        count = len(names) - len(self._inputs.others)
        is_whole = (self.kind or not by_name) and all(at >= count for at in by_name)
        return [*range(count if is_whole else 0), *by_name]

    def give(self, checked: Checker, commands: Any, rotor_speeds: Any, inputs: Any) -> None:
        """Nothing changes unless all is sound."""
        others: dict[str, Array] = {}
        if inputs is not None:
            command, speeds, others = self._by_name(checked, inputs)
            if command and commands is not None:
                raise InputError("inputs: thrust and torque are given twice. Keep one.")
            commands = np.stack(command, axis=-1) if command else commands
            if speeds and rotor_speeds is not None:
                raise InputError("inputs: the rotors' speeds are given twice. Keep one.")
            rotor_speeds = np.stack(speeds, axis=-1) if speeds else rotor_speeds
        kind, given = (
            ("commands", commands) if rotor_speeds is None else ("rotor_speeds", rotor_speeds)
        )
        if rotor_speeds is not None and (commands is not None or kind not in self.arrays):
            raise InputError(
                "rotor_speeds takes the place of commands, and needs [vehicle.rotors]."
            )
        if given is not None:
            rows = checked(kind, given, self.arrays[kind].shape[1])
            if "thrust" not in self._obeyed and rows[..., : 1 if self._obeyed else 4].any():
                remedy = "or set its inputs by name with inputs={...}"
                if self._vehicle == "rigid_body":
                    remedy = 'or set vehicle.type = "quadrotor"'
                refused = "thrust" if self._obeyed else "thrust or torque"
                raise InputError(
                    f"commands: a {self._vehicle} takes no {refused}. Leave that out, {remedy}."
                )
            self.arrays[kind][...] = rows
        if others:
            for column, name in enumerate(self._inputs.others):
                self.arrays["inputs"][:, column] = others.get(name, np.nan)
        self.kind, self.imposes = None if given is None else kind, bool(others)

    def _by_name(self, checked: Checker, inputs: Any) -> tuple[Any, Any, dict[str, Array]]:
        """The parts of a command or none, the rotors' speeds or none, and other inputs."""
        if not isinstance(inputs, Mapping):
            raise InputError('inputs is a dict, such as {"throttle": 0.5}.')
        bodies, columns = len(self.arrays["commands"]), {}
        for name, given in inputs.items():
            values = floats_on(self._device, given, place := f"inputs[{name!r}]")
            if values.shape not in ((), (1,), (bodies,), (bodies, 1)):
                remedy = f"Give one number, or ({bodies},) with one for each run."
                raise InputError(f"{place} has the shape {values.shape}. {remedy}")
            column = checked(place, values.reshape(-1, 1), 1)[:, 0]
            columns[str(name).lower()] = np.broadcast_to(column, (bodies,))
        parts = {
            k: columns.pop(k) for k in COMMAND if k in columns and k not in self._inputs.others
        }
        zero = parts and np.zeros_like(next(iter(parts.values())))
        command = [parts.get(name, zero) for name in COMMAND] if parts else []
        try:
            return command, *self._inputs.sorted(columns)
        except ValueError as error:
            raise InputError(f"inputs: {error}") from None
