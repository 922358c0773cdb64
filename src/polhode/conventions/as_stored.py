"""A file's attitude and IMU as their numbers stand, with what the file claims of them."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polhode.conventions.evidence import FORCE_UNITS, RATE_UNITS
from polhode.errors import InputError
from polhode.formats.column_units import scale
from polhode.formats.numbers import floats
from polhode.formats.quantities import Quantities
from polhode.formats.reader import LogReader, PathLike, ReadOptions, reading
from polhode.formats.stored import ATTITUDES, GROUPS, IMU, TRAJECTORY, Stored
from polhode.frames.convention import HOUSE
from polhode.jit.elementwise import Array

# For each sensor: the quantities that may hold it, the better first, and its units in SI.
_SENSORS = {
    "gyro": (("gyro", "angular_velocity"), RATE_UNITS),
    "accel": (("accel",), FORCE_UNITS),
}


class _Input(NamedTuple):
    path: PathLike
    options: ReadOptions

    def convert(self, output: str, columns: str, source: str | None, *more: str) -> list[str]:
        """The command that reads this file as it was read here, but for the corrections."""
        flags: dict[str, Any] = {"from": source, **self.options}
        flags["input-format"] = flags.pop("format", None)
        flags["columns"] = ",".join(str(each) for each in (flags.get("columns"), columns) if each)
        said = [word for key, value in flags.items() if value for word in (f"--{key}", str(value))]
        return ["polhode", "convert", os.fspath(self.path), output, *more, *said]


class AsStored:
    """`series` has the times and numbers of each quantity, and `claims` what is said of them."""

    def __init__(
        self, log: PathLike, imu: PathLike | None, options: ReadOptions, imu_options: ReadOptions
    ) -> None:
        self.series: dict[str, tuple[Any, Any]] = {}
        self.claims: dict[str, str | None] = {}
        self.has_order = True  # Euler angles and matrices have none.
        self._epoch: int | None = None
        self._sensors: dict[str, tuple[str, list[str]]] = {}  # Its quantity and its columns.
        with reading(log, **options) as whole:
            # Of a bag's many poses, the one that comes with a gyro is the one that can be judged.
            reader, both = whole, [each for each in whole.offered(TRAJECTORY) if IMU in each.kinds]
            if imu is None and len(both) == 1 and both[0].name:
                reader, options = (
                    _selecting(whole, both[0].name),
                    options | {"select": both[0].name},
                )
            self._log = self._imu = _Input(log, options)
            stored = self._read_attitude(reader)
            if imu is None:
                beside = (r for r in (reader, _selecting(whole, None)) if len(r.offered(IMU)) == 1)
                source = next(beside, None)
                self._read_imu(source or reader, source.stored(IMU)[1] if source else stored)
                return
        self._imu = _Input(imu, imu_options)
        with reading(imu, "imu-", **imu_options) as reader:
            self._read_imu(reader, reader.stored(IMU)[1])

    def _time(self, reader: LogReader, stored: Stored) -> Array:
        """Seconds from the attitude's first stamp, and NaN for a row that is not to be used."""
        times = reader.given_times(stored) or Quantities(reader.file, stored).times()
        if times is None or not times.valid.any():
            raise reader.file.refuse('it has no times. Give --rate HZ, or --columns "t=NAME".')
        if times.values.dtype.kind == "f":
            epoch, seconds = stored.about.get("epoch_ns", 0), times.values
        else:
            epoch = int(times.values[times.valid.argmax()])
            seconds = (times.values - epoch) / 1e9
        self._epoch = epoch if self._epoch is None else self._epoch
        usable = times.valid
        if "run" in stored.roles:  # The first run of an ensemble stands for all.
            run = _raw(reader, stored, [stored.roles["run"].name])[:, 0]
            usable = usable & (run == run[0])
        return np.where(usable, seconds + (epoch - self._epoch) / 1e9, np.nan)

    def _read_attitude(self, reader: LogReader) -> Stored:
        _, stored = reader.stored(TRAJECTORY)
        form = next((each for each in ATTITUDES if each in stored.groups), "")
        self.convention, time = stored.frames_of(form), self._time(reader, stored)
        parts = [stored.roles[role].name for role in GROUPS["wxyz"] if role in stored.roles]
        quantities = Quantities(
            reader.file, replace(stored, convention=HOUSE, frames={}, unordered=())
        )
        numbers: Array | None
        if stored.unordered:
            numbers, order = _raw(reader, stored, list(stored.unordered)), None
        elif len(parts) == 4:
            names = sorted(parts, key=stored.columns.column_names.index)
            numbers, order = _raw(reader, stored, names), "wxyz" if names[0] == parts[0] else "xyzw"
        else:
            numbers, order = quantities.of(TRAJECTORY).get("attitude"), "wxyz"
            self.has_order = False
        self.claims["order"] = order
        self.series["quaternion"] = time, numbers
        self.series["position"] = time, quantities.numbers("position")
        return stored

    def _read_imu(self, reader: LogReader, stored: Stored) -> None:
        for each in (*stored.companions, stored):
            if each is stored or each.groups & {"gyro", "accel"}:
                self._read_sensors(reader, each)

    def _read_sensors(self, reader: LogReader, stored: Stored) -> None:
        time = self._time(reader, stored)
        for sensor, (groups, units) in _SENSORS.items():
            group = next(
                (each for each in groups if stored.roles.keys() >= set(GROUPS[each])), None
            )
            if group is None:
                continue
            names = [stored.roles[role].name for role in GROUPS[group]]
            try:
                factor = scale(stored.roles[GROUPS[group][0]].unit, GROUPS[group][0])
            except ValueError:
                factor = 1.0  # A unit that is not known claims nothing that SI does not.
            claim = next((unit for unit, size in units.items() if np.isclose(size, factor)), None)
            numbers = _raw(reader, stored, names)
            self.series[sensor] = time, numbers if claim else numbers * factor
            self.claims[f"{sensor}_unit"], self._sensors[sensor] = claim, (group, names)

    def commands(
        self, source: str | None, gyro_unit: str | None, accel_unit: str | None
    ) -> list[list[str]]:
        """What gives the attitude and the IMU in our convention. `source` is for --from."""
        found = {"gyro": gyro_unit, "accel": accel_unit}
        units = ",".join(
            f"{group}[{found[sensor]}]={','.join(names)}"
            for sensor, (group, names) in self._sensors.items()
            if found[sensor] and self.claims[f"{sensor}_unit"] not in (None, found[sensor])
        )
        own_rates = self._log == self._imu and any(
            group == "angular_velocity" for group, _ in self._sensors.values()
        )
        commands = []
        if source is not None:
            commands.append(self._log.convert("converted.csv", units if own_rates else "", source))
        if self._sensors and not own_rates and (units or source):
            commands.append(self._imu.convert("converted-imu.csv", units, source, "--kind", "imu"))
        return commands


def _selecting(reader: LogReader, stream: str | None) -> LogReader:
    return replace(reader, file=replace(reader.file, select=stream))


def _raw(reader: LogReader, stored: Stored, names: list[str]) -> Array:
    for name in set(names) & stored.faults.keys():
        raise InputError(f"{reader.file.name}, {stored.faults[name]}.")
    return np.array([floats(stored.columns[name]) for name in names]).T
