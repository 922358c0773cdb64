"""Takes a stream's columns to a log's quantities: to SI, and to the house convention."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from polhode import units
from polhode.errors import InputError
from polhode.formats.attitudes import attitudes_in, turned
from polhode.formats.clock import Times
from polhode.formats.column_units import is_arbitrary
from polhode.formats.places import places_in
from polhode.formats.stored import ATTITUDES, IMU
from polhode.formats.timestamps import Timestamps
from polhode.formats.values import Values
from polhode.frames.conversion import vectors_to_house
from polhode.frames.geodesy import first_fix, local_axes
from polhode.jit.elementwise import Array
from polhode.logs.plausibility import force_sizes
from polhode.units import STANDARD_GRAVITY

_FIELD_UNITS = units.sizes(units.FLUX_DENSITY)
_EARTH_FIELD = 4.5e-5
_AT_START, _FEWEST_COUNTS = 200, 90.0


class Quantities(Values):
    """Reads one stream."""

    def times(self) -> Times | None:
        if "t" not in self.stored.roles:
            return None
        return Timestamps(self.file, self.stored, self.named).times()

    def of(self, kind: str) -> dict[str, Array]:
        """The quantities that the stream has for a kind of log. An attitude is its w, x, y, z."""
        found: dict[str, Array] = {}
        failures: list[InputError] = []

        def add(key: str, groups: Sequence[str], read: Callable[[], Array | None]) -> None:
            """A fault in columns that were found on slight grounds costs only their quantity."""
            try:
                if (numbers := read()) is not None:
                    found[key] = numbers
            except InputError as error:
                names = {name for group in groups for name in self.stored.names_of(group)}
                names |= set(self.stored.unordered if key == "attitude" else ())
                if not names <= set(self.stored.also_extras):
                    raise
                failures.append(error)
                cause = str(error).removeprefix(self.file.name).lstrip(":, ").replace("\n", " ")
                self.stored.notes.append(f"its {key} is left out: {cause.rstrip('.')}")

        if kind == IMU:
            add("gyro", ("gyro", "angular_velocity"), self._gyro)
            add("accel", ("accel",), self._accel)
            for part in () if "accel" in found else ("free_accel", "gravity"):
                add(part, (part,), lambda part=part: self._vector(part, "body"))  # type: ignore[misc]
            add("magnetometer", ("magnetometer",), self._magnetometer)
        else:
            add("attitude", ATTITUDES, lambda: attitudes_in(self))
            add("geodetic", ("geodetic", "ecef"), lambda: places_in(self))
            add("position", ("position",), lambda: self._vector("position", "world"))
            add("velocity", ("velocity", "body_velocity"), lambda: self._velocity(found))
            add(
                "angular_velocity", ("angular_velocity",), lambda: self._rate(found.get("attitude"))
            )
        if "attitude" in found and "geodetic" in found and "latitude" not in self.stored.roles:
            self.stored.notes.append("its attitude is taken as local, and not as Earth-fixed")
        if failures and not found.keys() - {"velocity", "angular_velocity"}:
            raise failures[0]
        return found

    def _vector(self, group: str, axes: str) -> Array | None:
        numbers = self.numbers(group)
        convention = self.stored.frames_of(group)
        return None if numbers is None else vectors_to_house(convention, axes, numbers)

    def _without(self, group: str, needed: str) -> None:
        if names := self.stored.names_of(group):
            self.stored.notes.append(f"{', '.join(names)} cannot be used without {needed}")

    def _velocity(self, found: dict[str, Array]) -> Array | None:
        groups = self.stored.groups
        if "attitude" in found and (body := self._vector("body_velocity", "body")) is not None:
            return turned(found["attitude"], body, to_world=True)
        if "velocity" in groups:
            return self._vector("velocity", "world")
        origin = first_fix(found["geodetic"]) if "geodetic" in found else None
        if origin is not None and (centred := self.numbers("ecef_velocity")) is not None:
            return np.asarray(centred @ local_axes(origin))
        self._without("body_velocity", "an attitude")
        self._without("ecef_velocity", "a place")
        return None

    def _rate(self, attitude: Array | None) -> Array | None:
        """The angular velocity in body axes."""
        if self.stored.frames_of("angular_velocity").rate_axes == "body":
            return self._vector("angular_velocity", "body")
        if attitude is None:
            self._without("angular_velocity", "an attitude, being in world axes")
            return None
        if (rates := self.numbers("angular_velocity")) is None:
            return None
        own = self.stored.frames_of("angular_velocity")
        rates = vectors_to_house(
            own if own.world != "ENU" else self.stored.convention, "world", rates
        )
        return turned(attitude, rates, to_world=False)

    def _gyro(self) -> Array | None:
        stored = self.stored
        if (gyro := self._vector("gyro", "body")) is None:
            in_world = stored.frames_of("angular_velocity").rate_axes == "world"
            return self._rate(attitudes_in(self) if in_world and "wx" in stored.roles else None)
        if "wx" in (roles := stored.roles) and roles["wx"].name not in stored.also_extras:
            stored.notes.append(
                f"the gyro is {roles['gx'].name} and its like, not {roles['wx'].name}"
            )
        return gyro

    def _accel(self) -> Array | None:
        """Counts have a power of two to the g, which a log's first rows show."""
        force = self._vector("accel", "body")
        if force is None or not is_arbitrary(self.stored.roles["ax"].unit):
            return force
        if (size := force_sizes(force[:_AT_START])[1]) < _FEWEST_COUNTS:
            return force  # Those are no counts, and are checked as any bare numbers are.
        counts = 2 ** round(math.log2(size))
        self.stored.notes.append(
            f"the accelerometer is in counts, and by its first rows has {counts} to the g"
        )
        return np.asarray(force * (STANDARD_GRAVITY / counts))

    def _magnetometer(self) -> Array | None:
        """The Earth's field is 25 to 65 µT everywhere, which tells a unit that is not given."""
        field = self._vector("magnetometer", "body")
        if field is None or self.has_unit("magnetometer"):
            return field
        sizes = np.linalg.norm(field, axis=1)
        if len(sizes := sizes[(sizes > 0.0) & (sizes < np.inf)]):
            off = math.log(np.median(sizes) / _EARTH_FIELD)
            name = min(_FIELD_UNITS, key=lambda unit: abs(off + math.log(_FIELD_UNITS[unit])))
            if is_arbitrary(self.stored.roles["mx"].unit):
                self.stored.notes.append(
                    "the magnetometer is in arbitrary units, and is scaled to a field of 45 µT"
                )
                field *= math.exp(-off)
            elif name != "tesla":
                self.stored.notes.append(
                    f"the magnetometer has no unit, and by its size is in {name}"
                )
                field *= _FIELD_UNITS[name]
        return field
