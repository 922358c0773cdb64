"""The configuration of Peng (github.com/makeecat/Peng), as the tree of a scenario.

docs/obstacles.md has what each key means there, and where the two differ.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

from polhode.control.splines import DERIVATIVES
from polhode.errors import InputError, suggestion, warn
from polhode.formats.toml import MAX_DEPTH
from polhode.formats.toml_values import Sign, read_fixed
from polhode.formats.yaml_nodes import composed
from polhode.units import ANY

_FOR_ITS_VIEWER = (
    *("use_rerun", "rerun_blueprint", "use_multithreading_depth_rendering", "max_render_threads"),
    *("mesh", "camera.rotation_transform"),
)
_MOST_ENTRIES = 200_000  # Counting each use of an alias.
_PEAK_OF_TANH = 1.0  # In metres: how much further than d_target its attraction goes on growing.

Tree = dict[str, Any]


class _Entry:
    """A node of the file, which knows its place, and notes which of its keys are read."""

    def __init__(self, file: str, key: str, node: Any, count: Iterator[int]) -> None:
        self._file, self.key, self._node, self._count = file, key, node, count
        self.line, self._children = node.start_mark.line + 1, dict[str, "_Entry"]()
        self.is_read = False
        if next(count) > _MOST_ENTRIES:
            raise self.refuse(f"the file has over {_MOST_ENTRIES:,} entries, the limit.")

    def refuse(self, message: str) -> InputError:
        return InputError(
            f"{self._file}, line {self.line}{', ' * bool(self.key)}{self.key}: {message}"
        )

    @property
    def table(self) -> dict[str, "_Entry"]:
        if self._node.id != "mapping":
            raise self.refuse("this must have keys, as in Peng's config/quad.yaml.\nCorrect it.")
        for name, node in () if self._children else self._node.value:
            key = _Entry(self._file, "", name, self._count).text.lower()
            entry = _Entry(self._file, f"{self.key}.{key}".lstrip("."), node, self._count)
            entry.line = name.start_mark.line + 1
            if self._children.setdefault(key, entry) is not entry:
                raise entry.refuse("it is given twice.\nKeep one.")
        return self._children

    def __getitem__(self, key: str) -> "_Entry":
        if key not in self.table:
            near = suggestion(key, self.table).replace("Did you mean", "Is it misspelt as")
            raise self.refuse(f"it lacks '{key}'.\nAdd it. {near * near.startswith('Is')}".rstrip())
        self.table[key].is_read = True
        return self.table[key]

    def entries(self, count: int | None = None) -> list["_Entry"]:
        nodes = self._node.value
        if self._node.id != "sequence" or count not in (None, len(nodes)):
            raise self.refuse(f"this must be a list{f' of {count}' * bool(count)}.\nCorrect it.")
        entries = (
            _Entry(self._file, f"{self.key}[{at}]", node, self._count)
            for at, node in enumerate(nodes)
        )
        self._children = self._children or {each.key: each for each in entries}
        for each in self._children.values():
            each.is_read = True
        return [*self._children.values()]

    @property
    def text(self) -> str:
        return self._node.value.strip()[:80] if self._node.id == "scalar" else f"a {self._node.id}"

    def number(self, sign: Sign = "finite") -> float:
        try:
            return read_fixed(self.text, ANY, sign)
        except ValueError as error:
            raise self.refuse(str(error)) from None

    def whole(self, least: int, most: int) -> int:
        if (number := self.number()) not in range(least, most + 1):
            raise self.refuse(f"{self.text} is no choice.\nGive a whole number, {least} to {most}.")
        return int(number)

    def numbers(self, count: int | None = 3, sign: Sign = "finite") -> list[float]:
        return [each.number(sign) for each in self.entries(count)]

    def flag(self) -> bool:
        if self.text.lower() not in ("true", "false"):
            raise self.refuse(f"'{self.text}' is no choice.\nWrite true or false.")
        return self.text.lower() == "true"

    def unread(self) -> Iterator["_Entry"]:
        for each in self._children.values():
            yield from each.unread() if each.is_read else [each]


class _Schedule:
    """Turns planners into segments."""

    def __init__(self, position_gains: Tree) -> None:
        self._gains, self._yaw = position_gains, 0.0

    def _yaws(self, given: list[float]) -> list[float]:
        """A planner starts from a yaw within ±π, and a mission from wherever it has turned to."""
        turns = self._yaw - math.remainder(self._yaw, math.tau)
        self._yaw = given[-1] + turns
        return [each + turns for each in given]

    def _timed(self, given: _Entry, turns: bool = True) -> Tree:
        yaw = {"yaw": self._yaws([given["end_yaw"].number()])[0]} if turns else {}
        return {"duration": given["duration"].number("positive"), **yaw}

    def _line(self, given: _Entry) -> Tree:
        return {"type": "line", "to": given["end_position"].numbers(), **self._timed(given)}

    def _lissajous(self, given: _Entry) -> Tree:
        """Its frequencies are cycles in its whole duration."""
        timed, shape = self._timed(given), ("center", "amplitude", "phase")
        return {
            "type": "lissajous",
            **{key: given[key].numbers() for key in shape},
            "frequency": [each / timed["duration"] for each in given["frequency"].numbers()],
            "ramp": given["ramp_time"].number("zero or positive"),
            **timed,
        }

    def _circle(self, given: _Entry) -> Tree:
        center, radius = given["center"].numbers(), given["radius"].number("positive")
        joined = {
            "ramp": given["ramp_time"].number("zero or positive"),
            **self._timed(given, False),
        }
        if not (rate := given["angular_velocity"].number()):
            return {"type": "hover", "position": [center[0] + radius, *center[1:]], **joined}
        lap = {"period": math.tau / abs(rate), "clockwise": rate < 0.0, "phase": 0.0}
        return {"type": "circle", "center": center, "radius": radius, **lap, **joined}

    def _avoid(self, given: _Entry) -> Tree:
        """Peng sets the position ahead by the field's velocity times the time that is left.

        Its controller so flies at about this `gain` times that velocity.
        """
        timed, gains = self._timed(given), self._gains
        gain = 1.0 + 0.5 * timed["duration"] * gains["kp"][0] / (gains["kd"][0] or 1.0)
        d0, attraction, most = (given[k].number("positive") for k in ("d0", "k_att", "max_speed"))
        away, around, linear = (
            given[k].number("zero or positive") for k in ("k_rep", "k_vortex", "d_target")
        )
        speeds = {"repulsion": away / d0**3, "vortex": around / d0**2}
        speeds |= {"attraction": attraction, "max_speed": most}
        return {
            "type": "avoid",
            "to": given["target_position"].numbers(),
            **timed,
            "influence": d0,
            "attraction_range": linear + _PEAK_OF_TANH,
            **{key: float(f"{gain * each:.6g}") for key, each in speeds.items()},
        }

    def _through(self, given: _Entry, width: int) -> Tree:
        if not (rows := [each.numbers(width) for each in given["waypoints"].entries()]):
            raise given["waypoints"].refuse("the list is empty.\nGive a waypoint.")
        yaws = [row[3] for row in rows] if width == 4 else given["yaws"].numbers(len(rows))
        times = given["segment_times"].numbers(len(rows), "positive")
        return {"points": [row[:3] for row in rows], "yaws": self._yaws(yaws), "durations": times}

    def _waypoints(self, given: _Entry) -> Tree:
        return {"type": "waypoints", **self._through(given, 3), "stop": True}

    def _polynomial(self, given: _Entry) -> Tree:
        """Its order is the number of coefficients, and either limit at zero turns both off."""
        speed, most = (
            given[k].number("zero or positive") for k in ("max_velocity", "max_acceleration")
        )
        limits = {"max_speed": speed, "max_acceleration": most, "per_axis": True}
        limits |= {"max_yaw_rate": speed, "max_yaw_acceleration": most}
        given["dt"].number()  # Where it imposes the limits, which here hold everywhere.
        return {
            "type": "polynomial",
            **self._through(given, 4),
            "degree": given["polynomial_order"].whole(2, 14) - 1,
            "minimize": DERIVATIVES[given["minimize_derivative"].whole(1, 4) - 1],
            "continuity": given["smooth_upto"].whole(0, 4),
            **(limits if speed and most else {}),
        }

    def _land(self, given: _Entry) -> Tree:
        return {"type": "land", **self._timed(given, False)}

    def segments(self, schedule: _Entry) -> Iterator[Tree]:
        planners: dict[str, Callable[[_Entry], Tree]] = {
            "MinimumJerkLine": self._line,
            "Lissajous": self._lissajous,
            "Circle": self._circle,
            "ObstacleAvoidance": self._avoid,
            "MinimumSnapWaypoint": self._waypoints,
            "QPpolyTraj": self._polynomial,
            "Landing": self._land,
        }
        by_start: dict[float, _Entry] = {}
        for each in schedule.entries():
            if by_start.setdefault(each["step"].number("zero or positive") / 1e3, each) is not each:
                raise each["step"].refuse("another planner starts then too.\nKeep one.")
        for start, each in sorted(by_start.items()):
            kind = each["planner_type"]
            name = next((x for x in planners if x.lower() == kind.text.lower()), None)
            if name is None:
                raise kind.refuse(
                    f"'{kind.text}' is no planner.\n{suggestion(kind.text, planners)}"
                )
            segment = planners[name](each["params"])
            yield {
                "type": segment["type"],
                "name": f"{name}, line {each.line}",
                "start": start,
            } | segment


def _composed(name: str, text: str) -> Any:
    if (root := composed(name, text, "SafeLoader", MAX_DEPTH, "Correct it.")) is None:
        raise InputError(f"{name} is empty. Give a configuration of Peng.")
    return root


def _obstacles(maze: _Entry) -> Tree:
    """Nothing collides in Peng, so a hit is recorded, and fails a run only in a study."""
    least, most = maze["obstacles_radius_bounds"].numbers(2, "positive")
    random = {
        "count": maze["num_obstacles"].whole(0, 1000),
        "radius": {"min": least, "max": most},
        "max_velocity": maze["obstacles_velocity_bounds"].numbers(3, "zero or positive"),
    }
    room = {key: maze[f"{key}_bounds"].numbers() for key in ("lower", "upper")}
    return {"room": room, "random": random, "stop": False}


def _rate(entry: _Entry, steps_a_second: float) -> float:
    """Peng rounds the number of steps in a period down."""
    if (rate := entry.number("positive")) > steps_a_second:
        raise entry.refuse("it is above simulation_frequency.\nLower it.")
    return steps_a_second / (steps_a_second // rate)


def scenario_of(name: str, text: str) -> Tree:
    root = _Entry(
        name, "", _composed(name, text.replace("\N{NO-BREAK SPACE}", " ")), itertools.count()
    )
    clock, body, pid = root["simulation"], root["quadrotor"], root["pid_controller"]
    rate = clock["simulation_frequency"].number("positive")
    log_rate, tensor = _rate(clock["log_frequency"], rate), body["inertia_matrix"].numbers(9)
    gains = {
        ours: {
            key: pid[f"{its}_gains"][key].numbers(3, "zero or positive")
            for key in ("kp", "kd", "ki")
        }
        | {"max_integral": pid[f"{its}_max_int"].numbers(3, "zero or positive")}
        for ours, its in (("position", "pos"), ("attitude", "att"))
    }
    is_rk4 = [root[f"use_rk4_for_dynamics_{each}"].flag() for each in ("update", "control")]
    imu, camera = root["imu"], root["camera"]
    sensors = {
        f"{sensor}_{ours}": imu[f"{sensor}_{its}_std"].number("zero or positive") * scale
        for sensor in ("gyro", "accel")
        for ours, its, scale in (("noise", "noise", rate**-0.5), ("walk", "bias", 1.0))
    }
    lens = {
        "resolution": [each.whole(1, 4096) for each in camera["resolution"].entries(2)],
        "fov": f"{camera['fov_vertical'].number('positive'):.12g} deg",
        **{key: camera[key].number("positive") for key in ("near", "far")},
        "rate": log_rate,
    }
    obstacles = _obstacles(root["maze"])
    tree = {
        "duration": clock["duration"].number("positive"),
        "step": 1.0 / rate,
        "sample_rate": log_rate,
        "integrator": "rk4" if any(is_rk4) else "semi_implicit_euler",
        "world": {"gravity": body["gravity"].number("zero or positive")},
        "ground": {"height": min(obstacles["room"]["lower"][2], 0.0)},
        "vehicle": {
            "type": "quadrotor",
            "mass": body["mass"].number("positive"),
            "inertia": [tensor[:3], tensor[3:6], tensor[6:]],
            "drag": body["drag_coefficient"].number("zero or positive"),
        },
        "control": {"type": "pid", "rate": _rate(clock["control_frequency"], rate), **gains},
        "imu": sensors,
        "obstacles": obstacles,
        "limits": {"least_clearance": {"min": 0}},
        **({"camera": lens} if root["render_depth"].flag() else {}),
        "mission": [*_Schedule(gains["position"]).segments(root["planner_schedule"])],
    }
    unread = [*root.unread()]
    viewers = [each.key for each in unread if each.key in _FOR_ITS_VIEWER]
    others = [f"{each.key} (line {each.line})" for each in unread if each.key not in viewers]
    notes = [f"unused, since they only steer Peng's viewer: {', '.join(viewers)}"] * bool(viewers)
    notes += [f"unused, since Peng does not read them: {', '.join(others[:20])}"] * bool(others)
    notes += ["every step is by RK4, though it asks for that only in some"] * (len({*is_rk4}) > 1)
    if notes:
        warn(f"{name}: {'; '.join(notes)}.")
    return tree
