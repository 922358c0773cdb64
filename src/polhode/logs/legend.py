"""What a simulation says of its own columns, so that a page need not guess."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from polhode.jit.elementwise import Array
from polhode.logs.scene import MOST_PIXELS, MOST_SPHERES, Pinhole, Scene

# The sections that a page introduces in words of its own. Any other is plotted under its name.
COMMANDS, WIND, MISSION, OWN_STATES = "Commands", "Wind", "Mission", "Own states"
EVENTS, METRICS, ROTOR_COMMANDS = "Events", "Metrics", "Rotor commands"
STABILITY, AIRFLOW, MOTORS = "Stability", "Airflow", "Motors"
TRIM, BATTERY, OBSTACLES = "Trim", "Battery", "Obstacles"
AIR, FLIGHT_PATH, CONTROLS, AUTOPILOT = "Air data", "Flight path", "Controls", "Autopilot"
ESTIMATE, ESTIMATION_ERRORS, ESTIMATION_SCORES = (
    "Estimate",
    "Estimation errors",
    "Estimation scores",
)
# The signals that a page draws in a way of their own, by section and title.
ROTOR_SPEEDS, SATURATED = (COMMANDS, "Rotor speeds"), (COMMANDS, "Saturated")
WANTED_POSITION, WANTED_YAW = (MISSION, "Wanted position"), (MISSION, "Wanted yaw")
NEES = (ESTIMATION_ERRORS, "NEES")
BIASES = ((ESTIMATE, "Gyro bias"), (ESTIMATE, "Accelerometer bias"))
TRACKING_RMS = (MISSION, "Tracking RMS")

MOST_ROTORS = 32
_MOST_NAMES, _LONGEST_NAME = 10_000, 1000


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def error_of(part: str) -> tuple[str, str]:
    """The signal of an estimate's error in "position", "velocity" or "attitude"."""
    return ESTIMATION_ERRORS, f"{part.capitalize()} error"


def sigma_of(part: str) -> tuple[str, str]:
    return ESTIMATION_ERRORS, f"{part.capitalize()} sigma"


class Signal(NamedTuple):
    """Columns of `extras` that belong in one plot."""

    section: str  # Such as "Commands" or "Reaction wheels".
    title: str
    unit: str
    columns: tuple[str, ...]
    labels: tuple[str, ...]  # Of each, in the plot.


class FreeBody(NamedTuple):
    """A body that no torque acts on. An array has a leading axis if the runs differ in it."""

    inertia: Array  # (3, 3), in body axes.
    spin: Array  # (3,): the world's angular velocity, in its own axes.
    only_run: int | None = None  # The one that these are of, if the others' were not kept.

    def of_run(self, run: int) -> "FreeBody | None":
        if self.only_run not in (None, run):
            return None
        inertia = self.inertia[run] if self.inertia.ndim == 3 else self.inertia
        return FreeBody(inertia, self.spin[run] if self.spin.ndim == 2 else self.spin)


@dataclass(frozen=True)
class Legend:
    signals: tuple[Signal, ...] = ()
    events: tuple[str, ...] = ()  # Each has its time in the column `NAME_time`.
    metrics: tuple[str, ...] = ()  # Each is a column, which holds its value so far.
    rotors: tuple[tuple[float, ...], ...] = ()  # The nominal x, y and z of each, in body axes.
    free_body: FreeBody | None = None
    is_multirotor: bool = True  # Or else its sketch is only its axes.
    scene: Scene | None = None

    @property
    def metric_units(self) -> dict[str, str]:
        return {each.title: each.unit for each in self.signals if each.section == METRICS}

    @property
    def score_units(self) -> dict[str, str]:
        """Of the columns that sum up an estimator's errors so far."""
        scores = (each for each in self.signals if each.section == ESTIMATION_SCORES)
        return {name: each.unit for each in scores for name in each.columns}

    def of_run(self, run: int) -> "Legend":
        free, scene = self.free_body, self.scene
        return replace(self, free_body=free and free.of_run(run), scene=scene and scene.of_run(run))

    def stored(self, run: int) -> dict[str, Any]:
        """In the types of JSON. Of what differs between runs, it keeps only this run's."""
        free = None
        if (whole := self.free_body) and (one := whole.of_run(run)):
            is_shared = (whole.inertia.ndim, whole.spin.ndim, whole.only_run) == (2, 1, None)
            free = {"inertia": one.inertia.tolist(), "spin": one.spin.tolist()}
            free["only_run"] = None if is_shared else run
        own = {"signals": [each._asdict() for each in self.signals], "free_body": free}
        return vars(self) | own | {"scene": self.scene and self.scene.stored(run)}

    @staticmethod
    def restored(stored: Any) -> "Legend":
        """From a file that may be anyone's. Raises `ValueError` with what is wrong."""
        try:
            rotors, free = _listed(stored["rotors"], MOST_ROTORS), stored["free_body"]
            return Legend(
                tuple(map(_signal, _listed(stored["signals"]))),
                _names(stored["events"]),
                _names(stored["metrics"]),
                tuple(tuple(_numbers(each, (3,)).tolist()) for each in rotors),
                None if free is None else _free_body(free),
                bool(stored["is_multirotor"]),
                _scene(stored["scene"]) if stored.get("scene") else None,
            )
        except KeyError as error:
            raise ValueError(f"it lacks {error}") from None
        except (TypeError, OverflowError):
            raise ValueError("an entry is of the wrong type") from None


def _listed(stored: Any, most: int = _MOST_NAMES) -> list[Any]:
    if not isinstance(stored, list) or len(stored) > most:
        raise ValueError(f"an entry is no list of up to {most:,}")
    return stored


def _names(stored: Any) -> tuple[str, ...]:
    if not all(isinstance(each, str) and len(each) <= _LONGEST_NAME for each in _listed(stored)):
        raise ValueError(f"a name is no text of up to {_LONGEST_NAME:,} characters")
    return tuple(stored)


def _numbers(stored: Any, shape: tuple[int, ...]) -> Array:
    numbers = np.array(stored, np.float64)
    if numbers.shape != shape or not (np.abs(numbers) < 1e100).all():
        raise ValueError(f"an entry is no {' × '.join(map(str, shape))} finite numbers")
    return numbers


def _signal(stored: Any) -> Signal:
    section, title, unit = _names([stored["section"], stored["title"], stored["unit"]])
    columns, labels = _names(stored["columns"]), _names(stored["labels"])
    if len(columns) != len(labels):
        raise ValueError("a signal lacks a label for each column")
    return Signal(section, title, unit, columns, labels)


def _free_body(stored: Any) -> FreeBody:
    inertia, run = _numbers(stored["inertia"], (3, 3)), stored["only_run"]
    if not np.linalg.eigvalsh(inertia)[0] > 0.0 or not isinstance(run, int | None):
        raise ValueError("its free body has an impossible inertia or run")
    return FreeBody(inertia, _numbers(stored["spin"], (3,)), run)


def _scene(stored: Any) -> Scene:
    def row(key: str, width: int) -> Array | None:
        return None if stored[key] is None else _numbers(stored[key], (width,))[None]

    count, pinhole, run = len(_listed(stored["spheres"], MOST_SPHERES)), None, stored["only_run"]
    spheres = _numbers(stored["spheres"], (count, 7)) if count else np.empty((0, 7))
    if (lens := row("pinhole", 5)) is not None:
        width, height, *rest = lens[0].tolist()
        pinhole = Pinhole(int(width), int(height), *rest)
        if not (lens.min() > 0.0 and min(pinhole[:2]) > 0 and max(pinhole[:2]) <= MOST_PIXELS):
            raise ValueError("its camera is impossible")
    if (pinhole is None) != (stored["mounting"] is None) or not isinstance(run, int | None):
        raise ValueError("its scene has an impossible camera or run")
    return Scene(row("room", 6), row("ground", 1), spheres[None], row("mounting", 7), pinhole, run)
