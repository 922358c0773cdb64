"""Logged commands: the motor channels of PX4, ArduPilot and Crazyflie, or a table's columns."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from polhode.jit.elementwise import Array


class Layout(NamedTuple):
    bearings: tuple[float, ...]  # Degrees clockwise from the nose, in the order of the motors.
    is_clockwise: bool = False  # The first motor's spin, from above.


# By the count of motors. Both autopilots number an X alike (ArduPilot, AP_MotorsMatrix.cpp).
_X = {4: Layout((45, -135, -45, 135)), 6: Layout((90, -90, -30, 150, 30, -150), True)}
_CLOCKWISE_X = {4: Layout((45, 135, -135, -45))}
_FRAME_TYPES: dict[float, dict[int, Layout]] = {
    0: {4: Layout((90, -90, 0, 180)), 6: Layout((0, 180, -120, 60, -60, 120), True)},
    1: _X,
    3: {4: Layout(_X[4].bearings, True)},
    12: {4: Layout((135, 45, -135, -45), True)},
    13: {4: Layout((45, -45, -135, 135))},
    14: _CLOCKWISE_X,
}
MOTOR_FUNCTIONS = (*range(33, 41), *range(82, 86))  # Of ArduPilot's SERVOn_FUNCTION.
_PULSES = {"MIN": 1000, "MAX": 2000}  # In microseconds, where a log does not say.
PX4_TOPICS = ("actuator_motors", "actuator_outputs")


class CommandColumns(NamedTuple):
    epoch_ns: int
    time: Array
    extras: Mapping[str, Any]


class Motors(NamedTuple):
    time: Array  # In seconds, on the log's own clock.
    shares: Array  # (rows, channels), from 0 to 1 of the range of the signal to each motor.
    layouts: Mapping[int, Layout]  # For each count of motors that one is known for.
    source: str


def of_px4(topics: Mapping[str, Mapping[str, Any]], parameters: Mapping[str, Any]) -> Motors | None:
    """A control c is a thrust, which PX4 takes to be (1 − k) s + k s² of the signal s."""
    if not (name := next((name for name in PX4_TOPICS if name in topics), None)):
        return None
    fields, get = topics[name], parameters.get
    rows = np.stack([x for k, x in fields.items() if re.match(r"(control|output)\[", k)], -1)
    if name == "actuator_motors":
        k, thrust = get("THR_MDL_FAC", 0.0), np.nan_to_num(rows.astype(float)).clip(0.0, 1.0)
        half = 0.5 * (1.0 - k)
        shares = thrust / (half + np.sqrt(half * half + k * thrust)).clip(1e-300)
    else:
        low, high = (_pulse_limits(parameters, end, rows.shape[1]) for end in _PULSES)
        shares = _shares(rows, low, high)
    layouts = _X
    if (count := min(get("CA_ROTOR_COUNT", 0), rows.shape[1])) > 0:
        places = [(get(f"CA_ROTOR{n}_PY", 0.0), get(f"CA_ROTOR{n}_PX", 0.0)) for n in range(count)]
        bearings = tuple(np.degrees(np.arctan2(*np.transpose(places))))
        layouts = {count: Layout(bearings, get("CA_ROTOR0_KM", 0.0) < 0.0)}
    return Motors(fields["timestamp"] * 1e-6, shares, layouts, name)


def _pulse_limits(parameters: Mapping[str, Any], end: str, count: int) -> list[float]:
    """Each channel's own, or else that of them all. One that is not set is −1."""
    shared = [parameters.get(name, -1) for name in (f"PWM_MAIN_{end}", f"PWM_{end}")]
    own = (parameters.get(f"PWM_MAIN_{end}{n + 1}", -1) for n in range(count))
    return [next(x for x in (each, *shared, _PULSES[end]) if x > 0) for each in own]


def of_ardupilot(fields: Mapping[str, Any], parameters: Mapping[str, float]) -> Motors | None:
    """From the messages RCOU."""
    numbered = ((re.fullmatch(r"C(?:h|han)?(\d+)", name), x) for name, x in fields.items())
    if not (channels := {int(match[1]): x for match, x in numbered if match}):
        return None
    get = parameters.get
    by_function = {get(f"SERVO{n}_FUNCTION"): n for n in channels}
    order = [by_function[each] for each in MOTOR_FUNCTIONS if each in by_function] or [*channels]
    low, high = (
        get(f"MOT_PWM_{end}") or get(f"Q_M_PWM_{end}") or get(f"RC3_{end}") or usual
        for end, usual in _PULSES.items()
    )
    time = (
        np.array(fields["TimeUS"]) * 1e-6
        if "TimeUS" in fields
        else np.array(fields["TimeMS"]) * 1e-3
    )
    frame = get("Q_FRAME_TYPE", get("FRAME_TYPE", get("FRAME", 1.0)))
    shares = _shares(np.transpose([channels[n] for n in order]), low, high)
    return Motors(time, shares, _FRAME_TYPES.get(frame, {}), "RCOU")


def _shares(pulses: Any, low: Any, high: Any) -> Array:
    """A pulse that is under the least is that of a motor which is disarmed."""
    found: Array = ((pulses.astype(float) - low) / np.subtract(high, low)).clip(0.0, 1.0)
    return found


def of_crazyflie(time: Array, columns: Mapping[str, Any]) -> Motors | None:
    """From motor.m1 to motor.m4, which are out of 2¹⁶, however an export has spelled them."""
    named = ((re.search(r"motor[._ ]m([1-4])$", name.lower()), x) for name, x in columns.items())
    found = {match[1]: x for match, x in named if match and x.dtype.kind in "fiu"}
    if len(found) < 4:
        return None
    shares = np.stack([found[n] for n in "1234"], axis=-1) / 2.0**16
    return Motors(time, shares, _CLOCKWISE_X, "motor.m1 to motor.m4")
