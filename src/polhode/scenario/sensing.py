"""Gathers a scenario's sensors and its estimator. What is read in flight holds its samples."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

from polhode.algebra.vector import Vec3
from polhode.control.tracker import Controller
from polhode.engine.estimator import Estimator
from polhode.engine.library import LibraryController, LibraryEstimator
from polhode.engine.model import reading_names
from polhode.engine.sensors import (
    READINGS,
    BarometerSampler,
    Channel,
    FixSampler,
    ImuSampler,
    OnboardImu,
)
from polhode.jit import leaves
from polhode.physics.world import World
from polhode.scenario.dispersion import Normal, Uniform
from polhode.scenario.tables.control import Seat
from polhode.scenario.tables.onboard_filter import NavigationFilter

# The errors whose size an estimator is told, though not what each run drew.
STATED = (
    *(f"imu.{x}_{key}" for x in ("gyro", "accel") for key in ("bias", "scale", "misalignment")),
    *("magnetometer.bias", "magnetometer.soft_iron", "barometer.bias"),
)

# For each of those keys, and each of its numbers, the mean and the sigma of any distribution.
Spreads = tuple[tuple[tuple[float, float] | None, ...], ...]


def spreads_of(scenario: Any) -> Spreads:
    """Of a scenario whose numbers are not yet drawn."""

    def spreads(item: Any) -> Iterable[tuple[float, float] | None]:
        if isinstance(item, tuple):
            return itertools.chain.from_iterable(map(spreads, item))
        given = item and item.given
        return [(given.middle, given.std) if isinstance(given, Normal | Uniform) else None]

    keys = STATED if scenario.estimator else ()
    return tuple(tuple(spreads(_numbers_at(scenario, key))) for key in keys)


def _numbers_at(scenario: Any, key: str) -> Any:
    table, name = key.split(".")
    return getattr(getattr(scenario, table), name, None)


def sensors_of(scenario: Any) -> set[str]:
    """The tables and keys that it has, of those in `READINGS`."""
    found = {key for key in ("imu", "magnetometer", "barometer", "fixes") if getattr(scenario, key)}
    has_velocity = scenario.fixes and scenario.fixes.velocity_noise is not None
    return found | {"fixes.velocity_noise"} if has_velocity else found


class Sensing:
    """`biases` and `fix_channel` are as at the start."""

    def __init__(
        self,
        scenario: Any,
        spreads: Spreads,
        seat: Seat,
        controller: Controller | None,
        world: World,
    ) -> None:
        self._scenario, self._spreads = scenario, spreads
        step, checks = scenario.step, seat.binder.checks
        self.imu: ImuSampler | None = None
        self.biases: tuple[Vec3, ...] = ()
        self.barometer: BarometerSampler | None = None
        if scenario.imu:
            self.imu, self.biases = scenario.imu.build(scenario.magnetometer, step, checks)
        if self.imu and scenario.barometer:
            self.barometer = scenario.barometer.build(self.imu.every, step, checks)
        self.fixes: FixSampler | None = scenario.fixes and scenario.fixes.build(step, checks)
        table = scenario.estimator
        is_aboard = isinstance(controller, LibraryController) and controller.reported_names
        if is_aboard and not isinstance(table, NavigationFilter):
            table = None
        built = table and table.build(scenario, self, seat, world)
        self.estimator: Estimator | None = (
            LibraryEstimator(seat.every, built) if is_aboard else built
        )

        names = reading_names(controller, self.estimator)
        read = {READINGS[name][0].partition(".")[0] for name in names}
        if self.imu and read & {"imu", "magnetometer"}:
            self.imu = OnboardImu(self.imu.every, self.imu.sensor)
        self.fix_channel: Channel | None = None
        if self.fixes and ("fixes" in read or self.fixes.drift or self.fixes.delay):
            self.fix_channel = self.fixes.blank(3 * self.fixes.sensor.vectors)

    def rms(self, key: str, ideal: Iterable[float] = itertools.repeat(0.0)) -> list[Any]:
        """The stated size of the error in each number of one of `STATED`."""
        drawn, spreads = leaves(_numbers_at(self._scenario, key)), self._spreads[STATED.index(key)]
        return [
            abs(number - true) if spread is None else math.hypot(spread[0] - true, spread[1])
            for number, spread, true in zip(drawn, spreads, ideal, strict=False)
        ]
