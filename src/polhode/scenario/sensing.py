"""Gathers a scenario's sensors and its estimator. What is read in flight holds its samples."""

from typing import Any

from polhode.algebra.vector import Vec3
from polhode.control.tracker import Controller
from polhode.engine.estimator import Estimator
from polhode.engine.model import reading_names
from polhode.engine.sensors import (
    READINGS,
    BarometerSampler,
    Channel,
    FixSampler,
    ImuSampler,
    OnboardImu,
)
from polhode.physics.world import World
from polhode.scenario.tables.control import Seat


def sensors_of(scenario: Any) -> set[str]:
    """The tables and keys that it has, of those in `READINGS`."""
    found = {key for key in ("imu", "magnetometer", "barometer", "fixes") if getattr(scenario, key)}
    has_velocity = scenario.fixes and scenario.fixes.velocity_noise is not None
    return found | {"fixes.velocity_noise"} if has_velocity else found


class Sensing:
    """`biases` and `fix_channel` are as at the start."""

    def __init__(
        self, scenario: Any, seat: Seat, controller: Controller | None, world: World
    ) -> None:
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
        self.estimator: Estimator | None = table and table.build(scenario, self, seat, world)

        names = reading_names(controller, self.estimator)
        read = {READINGS[name][0].partition(".")[0] for name in names}
        if self.imu and read & {"imu", "magnetometer"}:
            self.imu = OnboardImu(self.imu.every, self.imu.sensor)
        self.fix_channel: Channel | None = None
        if self.fixes and ("fixes" in read or self.fixes.drift or self.fixes.delay):
            self.fix_channel = self.fixes.blank(3 * self.fixes.sensor.vectors)
