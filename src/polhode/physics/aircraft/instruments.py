"""What an aircraft's log shows, and its functions may take, in the aerospace convention."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from polhode.algebra.vector import Vec3
from polhode.jit import sqrt, value
from polhode.logs.legend import AIR, FLIGHT_PATH
from polhode.physics.aircraft import axes
from polhode.physics.atmosphere import SEA_LEVEL_DENSITY
from polhode.physics.effector import AIR_DATA, Effector, Instant, Output, Own
from polhode.physics.world import Earth


class Reading(NamedTuple):
    unit: str
    of: Callable[[Instant], float]


def _over_ground(now: Instant) -> Vec3:
    return now.world.to_local(now.state.position, now.state.velocity)


def _place(now: Instant) -> Any:
    assert isinstance(now.world, Earth)
    return now.world.geodetic(now.state.position)


READINGS = {
    "equivalent_airspeed": Reading(
        "m/s", lambda now: now.airspeed * sqrt(now.density / SEA_LEVEL_DENSITY)
    ),
    "roll": Reading("rad", lambda now: axes.euler_angles(now.world, now.state).x),
    "pitch": Reading("rad", lambda now: axes.euler_angles(now.world, now.state).y),
    "heading": Reading("rad", lambda now: axes.euler_angles(now.world, now.state).z),
    "roll_rate": Reading("rad/s", lambda now: axes.body_rates(now.world, now.state).x),
    "pitch_rate": Reading("rad/s", lambda now: axes.body_rates(now.world, now.state).y),
    "yaw_rate": Reading("rad/s", lambda now: axes.body_rates(now.world, now.state).z),
    "course": Reading("rad", lambda now: axes.bearing(_over_ground(now))),
    "ground_speed": Reading("m/s", lambda now: axes.level_length(_over_ground(now))),
    "climb_rate": Reading("m/s", lambda now: _over_ground(now).z),
    "flight_path_angle": Reading("rad", lambda now: axes.elevation(_over_ground(now))),
}
ON_THE_EARTH = READINGS | {
    "latitude_deg": Reading("deg", lambda now: _place(now)[0]),
    "longitude_deg": Reading("deg", lambda now: _place(now)[1]),
}
UNITS = AIR_DATA | {name: each.unit for name, each in ON_THE_EARTH.items()}
UNITS |= {"t": "s", "load_factor": ""}

_COLUMNS = {
    AIR: (
        "airspeed", "equivalent_airspeed", "mach", "dynamic_pressure", "angle_of_attack",
        "sideslip", "load_factor",
    ),
    FLIGHT_PATH: (
        "roll", "pitch", "heading", "course", "ground_speed", "climb_rate",
        "flight_path_angle", "roll_rate", "pitch_rate", "yaw_rate",
    ),
}  # fmt: skip


class _Panel(Mapping[str, float]):
    """Each reading is worked out when it is looked at."""

    def __init__(self, now: Instant) -> None:
        self._now, self._readings = now, ON_THE_EARTH if isinstance(now.world, Earth) else READINGS

    def __contains__(self, name: object) -> bool:
        return name in self._readings

    def __getitem__(self, name: str) -> float:
        return self._readings[name].of(self._now)

    def __iter__(self) -> Iterator[str]:
        return iter(self._readings)

    def __len__(self) -> int:
        return len(self._readings)


@value
class Instruments(Effector):
    def named(self, now: Instant, own: Own) -> Mapping[str, Any]:
        return _Panel(now)

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        for section, names in _COLUMNS.items():
            for name in names:
                title = name.replace("_", " ").capitalize()
                yield Output(section, title, UNITS[name], name, now.signal(name))
