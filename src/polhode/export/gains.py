"""The numbers of a controller and an estimator that can be changed in flight."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from polhode.control.autopilot.gains import Gains
from polhode.control.autopilot.law import Autopilot
from polhode.control.recovery import FaultTolerant
from polhode.control.tracker import Tracker
from polhode.engine.daveml import FileController
from polhode.engine.model import Model
from polhode.engine.onboard_filter import OnboardFilter
from polhode.engine.signals import (
    INPUTS,
    PER_BODY_AXIS,
    PER_SENSOR_AXIS,
    PER_WORLD_AXIS,
    WORLD,
    Signal,
)
from polhode.export import identifiers
from polhode.jit import leaves, rebuild

Steps = tuple[str | int | slice, ...]

_OF_A_TRACKER: dict[str, tuple[str, Signal]] = {
    "position_kp": ("position.kp.entries", Signal("1/s²", PER_WORLD_AXIS)),
    "position_kd": ("position.kd.entries", Signal("1/s", PER_WORLD_AXIS)),
    "position_ki": ("position.ki.entries", Signal("1/s³", PER_WORLD_AXIS)),
    "position_max_integral": ("position.max_integral", Signal("m s", PER_WORLD_AXIS)),
    "attitude_kp": ("attitude.kp.entries", Signal("N m/rad", PER_BODY_AXIS)),
    "attitude_kd": ("attitude.kd.entries", Signal("N m s/rad", PER_BODY_AXIS)),
    "attitude_ki": ("attitude.ki.entries", Signal("N m/(rad s)", PER_BODY_AXIS)),
    "attitude_max_integral": ("attitude.max_integral", Signal("rad s", PER_BODY_AXIS)),
    "max_correction": ("max_correction", Signal("m/s²", "", "the most that feedback may add")),
    "braking": ("braking", Signal("m/s²", "", "counted on when approaching from afar")),
    "mass": ("body.mass", Signal("kg", "")),
}
_SECONDS = dict.fromkeys(("roll_integral", "sideslip_integral"), "1/s³") | dict.fromkeys(
    ("course_integral", "altitude_integral", "pitch", "sideslip", "airspeed_integral"), "1/s²"
)
_OF_AN_AUTOPILOT: dict[str, tuple[str, Signal]] = {
    "wanted_altitude": ("first.altitude", Signal("m", "", "above sea level")),
    "wanted_airspeed": ("first.airspeed", Signal("m/s", "")),
    "wanted_course": ("first.course", Signal("rad", "", "clockwise from north")),
    **{key: (key, Signal("rad", "")) for key in ("max_bank", "max_path_angle")},
    **{
        f"{key}_gain": (f"gains.{key}", Signal(_SECONDS.get(key, "1/s"), ""))
        for key in Gains.__annotations__
    },
}
_DENSITY = "the square of the density"
_OF_THE_FILTER: dict[str, tuple[str, Signal]] = {
    "gate": ("gate", Signal("sigmas", "", "beyond which a reading is rejected")),
    "first_position_sigma": ("prior.position", Signal("m", "")),
    "first_velocity_sigma": ("prior.velocity", Signal("m/s", "")),
    "first_attitude_sigma": ("prior.attitude", Signal("rad", "")),
    "first_gyro_bias_sigma": ("prior.gyro_bias", Signal("rad/s", "")),
    "first_accel_bias_sigma": ("prior.accel_bias", Signal("m/s²", "")),
    "gyro_noise_psd": ("filter.noise.gyro_noise", Signal("rad²/s", "", _DENSITY)),
    "accel_noise_psd": ("filter.noise.accel_noise", Signal("m²/s³", "", _DENSITY)),
    "gyro_walk_psd": ("filter.noise.gyro_walk", Signal("rad²/s³", "", _DENSITY)),
    "accel_walk_psd": ("filter.noise.accel_walk", Signal("m²/s^5", "", _DENSITY)),
}
_PARAMETER = Signal("", "", "in the unit and axes that the function takes it in")


class Gain(NamedTuple):
    name: str
    signal: Signal
    default: Any
    steps: Steps  # To its place in a `Model`.

    def put(self, model: Model, new: Any) -> Model:
        old = _at(model, self.steps)
        changed: Model = _with(model, self.steps, rebuild(old, leaves(new)))
        return changed


def _at(item: Any, steps: Steps) -> Any:
    return functools.reduce(lambda x, k: getattr(x, k) if type(k) is str else x[k], steps, item)


def _with(item: Any, steps: Steps, new: Any) -> Any:
    if not steps:
        return new
    inner, step = _with(_at(item, steps[:1]), steps[1:], new), steps[0]
    if isinstance(step, str):
        return replace(item, **{step: inner})
    entries = list(item)
    entries[step] = inner
    return tuple(entries)


def gains_of(model: Model) -> Iterator[Gain]:
    """With the scenario's values, and whether or not they are used."""

    def listed(table: dict[str, tuple[str, Signal]], *above: str) -> Iterator[Gain]:
        for name, (path, signal) in table.items():
            yield Gain(name, signal, _at(model, steps := (*above, *path.split("."))), steps)

    def parameters(prefix: str, *above: str) -> Iterator[Gain]:
        function, start = _at(model, (*above, "function")), 0
        for name, each in function.parameter_names(function.parameters).items():
            own = slice(start, start := start + len(leaves(each)))
            yield Gain(prefix + name, _PARAMETER, each, (*above, "function", "parameters", own))

    controller, estimator = model.pilot.controller, model.estimator
    if isinstance(controller, Tracker | FaultTolerant):
        inner = ("tracker",) * isinstance(controller, FaultTolerant)
        yield from listed(_OF_A_TRACKER, "pilot", "controller", *inner)
    elif isinstance(controller, Autopilot):
        yield from listed(_OF_AN_AUTOPILOT, "pilot", "controller")
    elif isinstance(controller, FileController):
        for at, feed in enumerate(controller.file.feeds):
            if feed.offset is not None:
                variable = controller.file.document.variables[feed.variable]
                signal, name = Signal("", "", "in the unit of its DAVE-ML file"), variable.id
                place = "pilot", "controller", "file", "feeds", at, "offset"
                yield Gain(identifiers.made_of(name, "parameter"), signal, feed.offset, place)
    elif controller:
        yield from parameters("", "pilot", "controller")
    if isinstance(estimator, OnboardFilter):
        yield from listed(_OF_THE_FILTER, "estimator", "setting")
        for at, name in enumerate(estimator.aid_names):
            unit, kind, _ = INPUTS[name]
            signal = Signal(unit, kind and (PER_WORLD_AXIS if kind == WORLD else PER_SENSOR_AXIS))
            steps = "estimator", "setting", "sources", at, "sigmas"
            yield Gain(f"{name}_sigma", signal, rebuild(signal.like, _at(model, steps)), steps)
    elif estimator:
        yield from parameters("estimator_", "estimator")
