"""From actions in [−1, 1] to what `Simulation.step` takes. Zero hovers the nominal vehicle."""

from dataclasses import dataclass

import numpy as np

from polhode.errors import InputError, suggestion
from polhode.jit.devices import on_device
from polhode.jit.elementwise import Array
from polhode.scenario.known import Known

_ANGULAR_ACCELERATION = 100.0  # In rad/s², of a full action.


@dataclass(frozen=True)
class Scale:
    """An action of −1 is `hover − down`, and one of 1 is `hover + up`."""

    hover: Array
    down: Array
    up: Array

    def on(self, device: str) -> "Scale":
        return Scale(*(on_device(device, each) for each in (self.hover, self.down, self.up)))

    def __call__(self, actions: Array) -> Array:
        return self.hover + actions * np.where(actions < 0.0, self.down, self.up)


def _commands(known: Known) -> Scale:
    weight, tensor = known.body.mass * known.gravity, known.body.inertia.tensor
    if weight == 0.0:
        raise InputError(
            "action: thrust is scaled by the weight, and there is no gravity.\n"
            'Set world.gravity, or give action="rotor_speeds".'
        )
    moments = np.array([*tensor.full().diagonal])
    torque = moments * _ANGULAR_ACCELERATION
    if known.mixer:
        rotors, squares = known.mixer.rotors, np.square(known.hover_speeds)
        room = np.minimum(rotors.fastest**2 - squares, squares - rotors.slowest**2)
        shares = np.abs([tuple(share.torque) for share in known.mixer.shares])
        with np.errstate(divide="ignore"):  # A rotor on an axis has no share in its torque.
            limits = np.where(room > 0.0, room, np.inf)[:, None] / shares
        torque = np.minimum(torque, limits.min(axis=0))
    span = np.array([weight, *torque])
    return Scale(np.array([weight, 0.0, 0.0, 0.0]), span, span)


def _rotor_speeds(known: Known) -> Scale:
    if known.mixer is None:
        raise InputError(
            'action: the vehicle has no rotors.\nAdd [vehicle.rotors], or give action="commands".'
        )
    hover, rotors = np.array(known.hover_speeds), known.mixer.rotors
    return Scale(hover, hover - rotors.slowest, rotors.fastest - hover)


_KINDS = {"commands": _commands, "rotor_speeds": _rotor_speeds}


def scale_of(kind: str, known: Known) -> Scale:
    if not isinstance(kind, str) or kind not in _KINDS:
        raise InputError(f"action: {kind!r} is not known. {suggestion(str(kind), _KINDS)}")
    return _KINDS[kind](known)
