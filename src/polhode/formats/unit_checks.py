"""Checks that a table's numbers are plausible in SI, and says which unit they look like if not."""

from collections.abc import Mapping

import numpy as np

from polhode.formats.clock import UNITS, UNIX_YEARS, Times, likely_units
from polhode.formats.column_option import Pairs, offer
from polhode.formats.column_units import is_arbitrary, scale
from polhode.formats.numbers import is_numeric
from polhode.formats.stored import IMU, File, Stored
from polhode.formats.timestamps import usual_rate
from polhode.frames.geodesy import EQUATORIAL_RADIUS, first_fix, local_positions
from polhode.jit.elementwise import Array
from polhode.logs import origins, plausibility
from polhode.units import STANDARD_GRAVITY

_FASTEST_GYRO = 35.0  # In rad/s: 2,000 deg/s, the widest range of most.
_SOUND, _FARTHEST_ROOM = 340.0, 5e4  # In m/s, and in mm.
_STEPS = 2000  # That stand for a log.
_DEGREES = 180.0 / np.pi


def doubts(
    file: File, stored: Stored, kind: str, times: Times, found: Mapping[str, Array]
) -> list[str]:
    """One note, with one option that mends all that it names. Or none."""
    check = _Check(stored, times, found)
    if check.rows.size:
        with np.errstate(all="ignore"):
            check.imu() if kind == IMU else check.trajectory()
    remedy = f". If so, give {offer(file, stored, check.units)}" if check.units else ""
    return [", and ".join(check.said) + remedy] * bool(check.said) + check.notes


def _typical(ratios: Array) -> float:
    ratios = ratios[np.isfinite(ratios)]
    return float(np.median(ratios)) if len(ratios) > 2 else np.nan


def _size(rows: Array) -> Array:
    return np.asarray(np.linalg.norm(rows, axis=-1))


def _near(ratio: float, expected: float) -> bool:
    return 0.5 < ratio / expected < 2.0


class _Check:
    def __init__(self, stored: Stored, times: Times, found: Mapping[str, Array]) -> None:
        self._stored, self._found = stored, found
        self.said: list[str] = []
        self.units: Pairs = {}
        self.notes: list[str] = []  # Of what no unit would mend.
        self._seconds = times.values / 1e9 if times.values.dtype.kind == "i" else times.values
        # Each stands for its step to the next row.
        rows = np.arange(0, len(times.valid) - 1, len(times.valid) // _STEPS + 1)
        steps = self._seconds[rows + 1] - self._seconds[rows]
        usable = times.valid[rows] & times.valid[rows + 1] & (steps > 0.0)
        self.rows = np.flatnonzero(times.valid)[:1] if not usable.any() else rows[usable]
        self._steps = steps[usable]

    def _is_bare(self, group: str) -> bool:
        stored = self._stored
        names = stored.names_of(group)
        return (
            stored.extras is None
            and bool(names)
            and not any(
                c.unit and not is_arbitrary(c.unit)
                for c in stored.roles.values()
                if c.name in names
            )
        )

    def _seems(self, group: str, unit: str, because: str) -> None:
        names = [self._stored.roles["t"].name] if group == "t" else self._stored.names_of(group)
        self.said.append(
            f"{', '.join(names)} {'looks' if group == 't' else 'look'} like {unit} ({because})"
        )
        self.units[f"{group}[{unit}]"] = names

    def _clock_is_bare(self) -> bool:
        said = self._stored.roles.get("t")
        if (
            not said
            or said.unit
            or self._stored.extras is not None
            or self._stored.roles.keys() & {"nanoseconds", "date", "week", "year"}
        ):
            return False
        is_dated = self._seconds[self.rows[0]] > UNIX_YEARS[0]
        return len(self._steps) > 1 and not is_dated and is_numeric(self._stored.columns[said.name])

    def _slow_clock(self, slowest: float) -> float:
        """The size of the clock's likeliest unit."""
        if (
            not self._clock_is_bare()
            or not slowest <= (step := float(np.median(self._steps))) < 1e30
        ):
            return 1.0
        choices = likely_units(step, usual_rate(self._stored))
        unit = next((each for each in choices if each != "s"), "ms")
        self._seems("t", unit, f"in seconds its rows would be {step:g} s apart")
        return UNITS[unit]

    def imu(self) -> None:
        tick = self._slow_clock(0.5)
        gyro, accel = self._found.get("gyro"), self._found.get("accel")
        counts = False
        if accel is not None and not plausibility.shows_gravity(
            sizes := plausibility.force_sizes(accel)
        ):
            reads = f"gravity is 9.8 m/s², and they read about {sizes[1]:.3g}"
            bare = self._is_bare("accel")
            if (
                bare
                and (unit := plausibility.unit_of_gravity(sizes))
                and not plausibility.lacks_gravity(accel, False)
            ):
                self._seems("accel", unit, reads + ", unless they lack gravity" * (unit == "g"))
                counts = " × " in unit
            elif bare or sizes[1] < STANDARD_GRAVITY:
                cause = "have had gravity taken out, unless the body is falling"
                if sizes[1] > STANDARD_GRAVITY or not plausibility.lacks_gravity(accel, False):
                    cause = f"are in {plausibility.unit_of_gravity(sizes) or 'another unit'}"
                names = ", ".join(self._stored.names_of("accel"))
                self.notes.append(f"{names} are no specific force in m/s² ({reads}): they {cause}")
        group = "gyro" if "gx" in self._stored.roles else "angular_velocity"
        if gyro is None or not self._is_bare(group) or not len(rates := plausibility.sampled(gyro)):
            return
        fast = float(np.quantile(_size(rates), 0.9))
        if (counts or fast > 4000.0) and (rates == np.rint(rates)).all():
            names = ", ".join(self._stored.names_of(group))
            self.notes.append(
                f"{names} look like a sensor's counts, not rad/s. State their scale, from its "
                "data sheet, as the unit: gyro[SCALE × deg/s]"
            )
        elif fast > _FASTEST_GYRO:
            self._seems(group, "deg/s", f"as rad/s they reach {fast:.3g}, past most gyros' range")
        elif (
            accel is not None
            and fast > 1.0
            and _near(self._tilt_ratio(gyro, accel, tick), 1.0 / _DEGREES)
        ):
            self._seems(group, "deg/s", "gravity turns 57 times less than they say")

    def _tilt_ratio(self, gyro: Array, accel: Array, tick: float) -> float:
        """How far gravity turns in the body for each radian of the gyro's. NaN if unlike it."""
        if len(self._steps) < 8:
            return np.nan
        step = float(np.median(self._steps)) * tick
        size = int(np.clip(0.25 / step, 1, max(1, len(gyro) // 8)))
        starts = np.unique(np.linspace(0, len(gyro) - 2 * size - 1, 200).astype(int))
        first = starts[:, None] + np.arange(size)
        before, after = (
            mean / _size(mean)[:, None]
            for mean in (accel[first].mean(axis=1), accel[first + size].mean(axis=1))
        )
        turn = gyro[first + size // 2].sum(axis=1) * step
        said, seen = np.cross(before + after, turn) / 2.0, after - before  # ġ = g × ω
        known = np.isfinite(said + seen).all(axis=1)
        product = (said[known] * seen[known]).sum()
        alike = product > 0.8 * np.linalg.norm(said[known]) * np.linalg.norm(seen[known])
        return float(product / (said[known] ** 2).sum()) if alike else np.nan

    def trajectory(self) -> None:
        found, rows, steps = self._found, self.rows[: len(self._steps)], self._steps
        position, velocity = found.get("position"), found.get("velocity")
        if "geodetic" in found and self._in_radians(places := found["geodetic"]):
            return
        if "geodetic" in found and position is not None:
            self._follows(position, places)
        pairs = np.array([rows, rows + 1])
        ends = None if position is None else position[pairs]
        is_placed = ends is None and "geodetic" in found and self._is_bare("velocity")
        if is_placed and velocity is not None and (origin := first_fix(places)) is not None:
            ends = local_positions(places[pairs], origin)
        moved = None if ends is None else ends[1] - ends[0]
        pace = np.nan  # The distance covered, over what the velocity gives.
        if moved is not None and velocity is not None:
            pace = _typical(
                _size(moved) / _size((velocity[rows] + velocity[rows + 1]) / 2.0) / steps
            )
        tick = 1.0
        is_bare = (
            position is not None
            and self._is_bare("position")
            and len(self._stored.names_of("position")) == 3
        )
        unit = next((each for each in ("ms", "us", "ns") if _near(pace, UNITS[each])), None)
        slower = next((u for u in ("mm/s", "cm/s") if _near(pace, scale(u, "vx"))), None)
        if unit and self._clock_is_bare() and np.median(steps) >= 1.0:
            self._seems("t", unit, "the position and the velocity agree only then")
            tick = UNITS[unit]
        elif slower and self._is_bare("velocity") and len(self._stored.names_of("velocity")) == 3:
            self._seems("velocity", slower, "they agree with the position only then")
        elif _near(pace, 1e3) and is_bare:
            self._seems("position", "mm", "they agree with the velocity only then")
        elif velocity is None and (steps == np.rint(steps)).all():
            tick = self._slow_clock(2.0)
        elif velocity is None and is_bare and moved is not None and position is not None:
            speed, reach = (
                _typical(_size(moved) / steps),
                np.abs(plausibility.sampled(position)).max(initial=0.0),
            )
            if speed > _SOUND and reach < _FARTHEST_ROOM:
                self._seems("position", "mm", f"as metres they would move at {speed:.3g} m/s")
        if (
            "angular_velocity" in found
            and "attitude" in found
            and self._is_bare("angular_velocity")
        ):
            wxyz, rate = found["attitude"], found["angular_velocity"]
            cosine = np.abs((wxyz[rows] * wxyz[rows + 1]).sum(axis=1))
            turned = 2.0 * np.arccos(np.minimum(cosine, 1.0))
            said = _size(rate[rows] + rate[rows + 1]) / 2.0 * steps * tick
            clear = (turned > 1e-4) & (turned < 0.5)
            if 2 * clear.sum() > len(clear) and _near(
                _typical(said[clear] / turned[clear]), _DEGREES
            ):
                self._seems(
                    "angular_velocity", "deg/s", "the attitude turns 57 times less than they say"
                )
        if (
            position is not None
            and moved is not None
            and len(self._stored.names_of("position")) == 3
        ):
            self._not_a_local_position(position, moved, velocity is None and len(found) == 1)

    def _follows(self, position: Array, places: Array) -> None:
        """A position beside latitudes shows by them whether it is east, north and up."""
        stored, rows = self._stored, self.rows
        if stored.extras is not None or (origin := first_fix(places[rows])) is None:
            return
        ours, theirs = position[rows], local_positions(places[rows], origin)
        known = np.isfinite(ours + theirs).all(axis=1)
        if known.sum() < 3:
            return
        ours, theirs = (each[known] - np.median(each[known], axis=0) for each in (ours, theirs))
        reach, apart = np.median(_size(theirs)), np.median(_size(ours - theirs))
        is_turned = _near(np.median(_size(ours)), reach) and apart > max(1.0, 0.5 * reach)
        if is_turned and origins.inferred(position[rows], places[rows]) is None:
            self.notes.append(
                f"{', '.join(stored.names_of('position'))} do not follow the latitude and "
                "longitude in the axes that they are taken in. Say which they are in, with --from"
            )

    def _in_radians(self, places: Array) -> bool:
        """As degrees, all such places are at sea, in the Gulf of Guinea."""
        roles, sizes = self._stored.roles, np.abs(plausibility.sampled(places[:, :2]))
        if (
            self._stored.extras is not None
            or "latitude" not in roles
            or roles["latitude"].unit
            or not len(sizes)
        ):
            return False
        if not (sizes.max(axis=0) <= [np.pi / 2.0, np.pi]).all() or sizes.max() < 0.05:
            return False
        names = {f"{role}[rad]": [roles[role].name] for role in ("latitude", "longitude")}
        self.said.append(
            f"{', '.join(self._stored.names_of('geodetic')[:2])} look like rad "
            "(as degrees they are at sea)"
        )
        self.units |= names
        return True

    def _not_a_local_position(self, position: Array, moved: Array, alone: bool) -> None:
        names, some = self._stored.names_of("position"), plausibility.sampled(position)
        if (
            not len(some)
            or self._stored.extras is not None
            or "position" in self._stored.stated
            or names == ["px", "py", "pz"]
        ):
            return
        radius, height = np.median(_size(some)), np.median(np.abs(some[:, 2]))
        if 0.995 < radius / EQUATORIAL_RADIUS < 1.005 and height > 2e4:
            self.said.append(f"{', '.join(names)} look like Earth-centred coordinates")
            self.units["ecef"] = names
            if (
                len(speeds := self._stored.names_of("velocity")) == 3
                and "velocity" not in self._stored.frames
            ):
                self.units["ecef_velocity"] = speeds
        # A path is smooth, and an accelerometer's noise keeps turning back.
        turning_back = (moved[1:] * moved[:-1]).sum(axis=1) < 0.0
        like_gravity = abs(radius / STANDARD_GRAVITY - 1.0) < 0.1
        if (
            alone
            and like_gravity
            and self._is_bare("position")
            and turning_back.sum() > max(3, 0.3 * len(moved))
        ):
            self.said.append(f"{', '.join(names)} look like an accelerometer's, not a position")
            self.units["accel"] = names
