"""What passes between a vehicle and its flight code: each signal's name, unit and axes."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from polhode.algebra.blocks import Matrix
from polhode.algebra.elementary import sin_cos
from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import ZERO, Vec3
from polhode.control.mission import Wanted
from polhode.control.tracker import Situation
from polhode.engine.user import observer_offer
from polhode.frames import conversion
from polhode.frames.convention import HOUSE, NED_FRD, Convention
from polhode.jit import leaves, select
from polhode.physics.effector import AIR_DATA

AXES = {"enu": HOUSE, "ned": NED_FRD}

# How a signal depends on the axes. One that is per axis has a size for each, and no sign.
WORLD, BODY, SENSOR = "world", "body", "sensor"
PER_WORLD_AXIS, PER_BODY_AXIS, PER_SENSOR_AXIS = (f"per {x} axis" for x in (WORLD, BODY, SENSOR))
ATTITUDE, YAW, YAW_RATE = "attitude", "yaw", "yaw rate"


class Signal(NamedTuple):
    unit: str
    kind: str  # Empty for one that is the same in all axes.
    meaning: str = ""

    @property
    def like(self) -> Any:
        if self.kind == ATTITUDE:
            return Quat(1.0, 0.0, 0.0, 0.0)
        return 0.0 if self.kind in ("", YAW, YAW_RATE) else ZERO


def _prefixed(prefix: str, signals: dict[str, Signal]) -> dict[str, Signal]:
    return {f"{prefix}_{name}": each for name, each in signals.items()}


STATE = {
    "position": Signal("m", WORLD),
    "velocity": Signal("m/s", WORLD),
    "attitude": Signal("", ATTITUDE),
    "angular_velocity": Signal("rad/s", BODY),
}
FIRST_ESTIMATE = {name: STATE[name] for name in ("position", "velocity", "attitude")}
WANTED = _prefixed("wanted", {
    "position": STATE["position"],
    "velocity": STATE["velocity"],
    "acceleration": Signal("m/s²", WORLD),
    "jerk": Signal("m/s³", WORLD),
    "snap": Signal("m/s^4", WORLD),
    "yaw": Signal("rad", YAW),
    "yaw_rate": Signal("rad/s", YAW_RATE),
    "yaw_acceleration": Signal("rad/s²", YAW_RATE),
    "landed": Signal("", "", "1 once a landing should have ended, or else 0"),
    "landed_for": Signal("s", "", "since then, for which it sinks until it is resting"),
})  # fmt: skip
COMMAND = _prefixed("command", {
    "thrust": Signal("N", "", "upwards through the body, as last commanded"),
    "torque": Signal("N m", BODY, "as last commanded"),
})  # fmt: skip
# What a function may take from the air and from the built-in effectors.
OF_THE_VEHICLE = {
    **{name: Signal(unit, BODY * name.endswith("_body")) for name, unit in AIR_DATA.items()},
    "rotor_speeds": Signal("rad/s", "", "as measured"),
    "wheel_speeds": Signal("rad/s", "", "against the body, about each wheel's axis"),
    "wheel_momentum": Signal("N m s", BODY),
}
_FRESH = Signal("", "", "1 if a reading has arrived since the last step, or else 0")
INPUTS = {
    **STATE,
    "resting": Signal("", "", "1 on the ground, or else 0"),
    **WANTED,
    "gyro": Signal("rad/s", SENSOR),
    "accel": Signal("m/s²", SENSOR, "specific force"),
    "magnetometer": Signal("T", SENSOR),
    "imu_fresh": _FRESH,
    "magnetometer_fresh": _FRESH,
    "pressure_altitude": Signal("m", "", "above sea level"),
    "barometer_fresh": _FRESH,
    "fix": Signal("m", WORLD, "of the antenna"),
    "fix_velocity": Signal("m/s", WORLD, "of the antenna"),
    "fix_fresh": _FRESH,
    **COMMAND,
    **OF_THE_VEHICLE,
}
ESTIMATE = _prefixed("estimated", STATE)
OF_A_FILTER = {
    "estimated_gyro_bias": INPUTS["gyro"],
    "estimated_accel_bias": Signal("m/s²", SENSOR),
    "position_sigma": Signal("m", PER_WORLD_AXIS),
    "velocity_sigma": Signal("m/s", PER_WORLD_AXIS),
    "attitude_sigma": Signal("rad", PER_WORLD_AXIS),
    "readings_rejected": Signal("", "", "a count of those beyond the gate"),
}
OUTPUTS = {
    "thrust": Signal("N", "", "upwards through the body, as the controller asks for it"),
    "torque": Signal("N m", BODY, "as the controller asks for it"),
    "rotor_speeds": Signal("rad/s", "", "to be commanded"),
    "saturated": Signal("", "", "1 if the rotors cannot give what is asked, or else 0"),
    **ESTIMATE,
    **OF_A_FILTER,
}
OTHER = Signal("", "")


def sensed(now: Situation, names: Iterable[str]) -> dict[str, Any]:
    """These inputs, in the house's axes. An event's time is zero until it occurs."""
    instant = now.instant()
    own = {name: getattr(now.state, name) for name in STATE}
    *path, _, landed_for = (getattr(now.wanted, name) for name in Wanted.__annotations__)
    landing = select(landed_for >= 0.0, (1.0, landed_for), (0.0, 0.0))
    own |= zip(WANTED, (*path, *landing), strict=True)
    own |= zip(COMMAND, (instant.command.thrust, instant.command.torque), strict=True)
    own |= {f"{name}_time": select(t == t, t, 0.0) for name, t in instant.event_times.items()}
    own["magnetometer_fresh"] = instant.readings.get("imu_fresh", 0.0)
    own["resting"] = select(now.resting, 1.0, 0.0)
    offer = observer_offer(instant)
    offer = offer.including(
        {k: x for k, x in {**own, **instant.readings}.items() if k not in offer}
    )
    return {name: offer[name] for name in names}


def wanted_of(inputs: Mapping[str, Any]) -> Wanted:
    """The set-point, from what `sensed` makes of it."""
    *path, landed, landed_for = map(inputs.__getitem__, WANTED)
    path += [sin_cos(inputs["wanted_yaw"]), select(landed > 0.0, landed_for, -1.0)]
    return Wanted(*path)


def exchanged(signal: Signal, item: Any, axes: Convention) -> Any:
    """From the house's axes to these, or back: each of the two changes is a half turn."""
    if axes == HOUSE or signal.kind in ("", PER_BODY_AXIS, PER_SENSOR_AXIS):
        return item
    if signal.kind in (YAW, YAW_RATE):
        return 0.5 * math.pi - item if signal.kind == YAW else -item
    if signal.kind == ATTITUDE:
        matrix = conversion.quaternion_map(axes)
    else:
        matrix = conversion.axes(axes, "body" if signal.kind in (BODY, SENSOR) else "world")
    rows = (abs(matrix) if signal.kind == PER_WORLD_AXIS else matrix).tolist()
    numbers = Matrix([[entry or 0 for entry in row] for row in rows]).times(leaves(item))
    return Quat(*numbers) if signal.kind == ATTITUDE else Vec3(*numbers)
