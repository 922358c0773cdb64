"""Reads an autopilot's messages, modes, batteries, motors and resets from its topics."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from polhode.formats import motors
from polhode.formats.fields import field
from polhode.formats.messages import ardupilot, px4
from polhode.formats.messages.topics import Topics
from polhode.formats.stored import Candidate, Stored, cause_of
from polhode.jit.elementwise import Array
from polhode.logs import status
from polhode.logs.status import Channels, FlightStatus, Message, Reset

PX4_TOPICS = ("vehicle_status", "battery_status", *motors.PX4_TOPICS)
_PX4_ESTIMATES = ("vehicle_attitude", "vehicle_local_position")
PX4_READ = {"vehicle_status", *_PX4_ESTIMATES}
ARDUPILOT_TYPES = {"MSG", "ERR", "EV", "ARM", "MODE", "BAT", "BAT2", "CURR", "CUR2", "RCOU"}
MAVLINK_FIELDS = {
    "SYS_STATUS": ("voltage_battery", "current_battery", "battery_remaining"),
    "SERVO_OUTPUT_RAW": ("port", *(f"servo{n}_raw" for n in range(1, 17))),
}

# VehicleStatus.msg. The numbers that have changed their meaning are left out.
_PX4_MODES = dict(enumerate(("Manual", "Altitude", "Position", "Mission", "Hold", "Return")))
_PX4_MODES |= {10: "Acro", 12: "Descend", 13: "Termination", 14: "Offboard", 15: "Stabilized"}
_PX4_MODES |= {17: "Takeoff", 18: "Land", 19: "Follow", 20: "Precision land", 21: "Orbit"}
_PX4_MODES |= {22: "VTOL takeoff"} | {22 + n: f"External {n}" for n in range(1, 9)}
_PX4_ARMED = 2

# AP_Logger.h: LogErrorSubsystem from 1, and of LogEvent.
_SUBSYSTEMS = (
    "main,radio,compass,optical flow,radio failsafe,battery failsafe,GPS failsafe,ground station "
    "failsafe,fence failsafe,flight mode,GPS,crash check,flip,autotune,parachute,EKF check,EKF "
    "failsafe,barometer,CPU,ADS-B failsafe,terrain,navigation,terrain failsafe,primary EKF,thrust "
    "loss check,sensor failsafe,leak failsafe,pilot input,vibration failsafe,internal error,dead "
    "reckoning failsafe"
)
_PRIMARY_EKF = 24  # Whose code is the lane.
_ARMED, _DISARMED = 10, 11
_RESET_EVENTS = {60: ("position", "the height"), 62: ("attitude", "the yaw")}


def added(found: list[Candidate], read: Callable[[], FlightStatus]) -> list[Candidate]:
    """The streams, each with the status. No fault in that may cost a log its motion."""
    try:
        with np.errstate(all="ignore"):
            flight, notes = read() or None, []
    except Exception as error:  # A log's own header says what fields, of what types, it has.
        flight, notes = None, [f"its status cannot be read ({cause_of(error)}), and is left out"]

    def with_status(stored: Stored) -> Stored:
        return replace(stored, status=flight, notes=[*stored.notes, *notes])

    return [each.then(with_status) for each in found]


def _in_order(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Those of one instant stay as they were logged."""
    return tuple(sorted(messages, key=lambda each: each.time))


def _used(found: motors.Motors | None, word: str) -> Channels:
    if found is None:
        return {}
    used = {f"{word} {n}": each for n, each in enumerate(found.shares.T, 1) if (each > 0.0).any()}
    return {"time": found.time, **used} if used else {}


def of_px4(
    topics: Topics,
    batteries: Sequence[pa.Table],
    commands: motors.Motors | None,
    messages: Sequence[Message],
    end: float,
) -> FlightStatus:
    state = topics.get("vehicle_status", pa.table({}))
    time = field(state, "timestamp") / 1e6
    modes = [_PX4_MODES.get(n, f"Mode {n:g}") for n in field(state, "nav_state").tolist()]
    names = ("voltage_v", "current_a", "remaining")
    each = ((field(x, "timestamp") / 1e6, *(field(x, n) for n in names)) for x in batteries)
    estimate = (topics[name] for name in _PX4_ESTIMATES if name in topics)
    return FlightStatus(
        messages=_in_order(messages),
        modes=status.stretches(time, modes, end),
        armed=status.armed(time, field(state, "arming_state") == _PX4_ARMED, end),
        batteries=tuple(found for columns in each for found in status.battery(*columns)),
        motors=_used(commands, "motor" if commands and "motors" in commands.source else "output"),
        resets=tuple(sorted(reset for table in estimate for reset in px4.resets(table))),
    )


def _seconds(table: pa.Table) -> Array:
    return ardupilot.microseconds(table) / 1e6


def _ardupilot_messages(topics: Topics) -> Iterator[Message]:
    if (table := topics.get("MSG")) is not None and "Message" in table.column_names:
        for time, text in zip(_seconds(table).tolist(), table["Message"].to_pylist(), strict=True):
            yield Message(time, "info", str(text))
    if (table := topics.get("ERR")) is not None:
        names = dict(enumerate(_SUBSYSTEMS.split(","), 1))
        for time, part, code in np.c_[
            _seconds(table), field(table, "Subsys"), field(table, "ECode")
        ]:
            is_over = code == 0 and part != _PRIMARY_EKF
            said = f"{names.get(part, 'error')}: {'resolved' if is_over else f'code {code:g}'}"
            yield Message(float(time), "info" if is_over else "error", f"ERR {part:g}, {said}")


def _ardupilot_batteries(topics: Topics) -> Iterator[Channels]:
    for table in (topics[name] for name in ("BAT", "CURR", "BAT2", "CUR2") if name in topics):
        # Before they were floats, they were in hundredths.
        is_old = "Volt" in table.column_names and pa.types.is_integer(table["Volt"].type)
        volts, amperes = (field(table, x) / (100.0 if is_old else 1.0) for x in ("Volt", "Curr"))
        columns = np.stack([_seconds(table), volts, amperes, field(table, "RemPct") / 100.0])
        instances = field(table, "Inst", 0.0) + field(table, "Instance", 0.0)
        for instance in np.unique(instances):
            yield from status.battery(*columns[:, instances == instance])


def of_ardupilot(topics: Topics, parameters: Mapping[str, float], end: float) -> FlightStatus:
    """A MODE has the name that its vehicle gives it in the field `flightmode`."""
    modes, events = (topics.get(name, pa.table({})) for name in ("MODE", "EV"))
    when, what = _seconds(events), field(events, "Id")
    arming = np.isin(what, (_ARMED, _DISARMED))
    changes = when[arming], what[arming] == _ARMED
    if "ARM" in topics:
        changes = _seconds(topics["ARM"]), field(topics["ARM"], "ArmState") == 1.0
    resets = [
        Reset(time, quantity, f"reset of {name}")
        for event, (quantity, name) in _RESET_EVENTS.items()
        for time in when[what == event].tolist()
    ]
    outputs = topics.get("RCOU", pa.table({}))
    return FlightStatus(
        messages=_in_order(_ardupilot_messages(topics)),
        modes=status.stretches(_seconds(modes), modes.to_pydict().get("flightmode", []), end),
        armed=status.armed(*changes, end),
        batteries=tuple(_ardupilot_batteries(topics)),
        motors=_outputs({n: field(outputs, n) for n in outputs.column_names}, parameters),
        resets=tuple(sorted([*resets, *ardupilot.switches(topics, parameters)])),
    )


def _outputs(fields: Mapping[str, Array], parameters: Mapping[str, float]) -> Channels:
    functions = (
        x for name, x in parameters.items() if name.startswith("SERVO") and "_FUNC" in name
    )
    are_motors = not set(motors.MOTOR_FUNCTIONS).isdisjoint(functions)
    return _used(motors.of_ardupilot(fields, parameters), "motor" if are_motors else "output")


def of_mavlink(
    topics: Topics,
    parameters: Mapping[str, float],
    heartbeats: Sequence[tuple[float, str, bool]],
    messages: Sequence[Message],
) -> FlightStatus:
    """Times are those at which the ground station received each, in seconds since 1970.

    A heartbeat is its time, the mode and whether the vehicle is armed.
    """
    time, is_armed = (np.array([each[at] for each in heartbeats]) for at in (0, 2))
    system, servos = (topics.get(name, pa.table({})) for name in MAVLINK_FIELDS)
    volts, amperes, percent = (field(system, name) for name in MAVLINK_FIELDS["SYS_STATUS"])
    volts = np.where(volts == 65_535, np.nan, volts / 1e3)
    amperes = np.where(amperes == -1, np.nan, amperes / 100.0)
    outputs: Channels = {}
    if len(servos):
        servos = servos.filter(field(servos, "port") == field(servos, "port").min())
        fields = {f"C{n}": field(servos, f"servo{n}_raw", 0.0) for n in range(1, 17)}
        outputs = _outputs(fields | {"TimeUS": field(servos, "received") / 1e3}, parameters)
    return FlightStatus(
        messages=tuple(messages),
        modes=status.stretches(time, [each[1] for each in heartbeats], -np.inf),
        armed=status.armed(time, is_armed, -np.inf),
        batteries=(
            *status.battery(field(system, "received") / 1e9, volts, amperes, percent / 100),
        ),
        motors=outputs,
    )
