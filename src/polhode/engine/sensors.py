"""A run's sensors: how their errors move on, what they read, and when that arrives."""

import functools
import math
import operator
from dataclasses import replace
from typing import Any

from polhode.algebra.vector import ZERO, Vec3
from polhode.engine import dynamics, streams
from polhode.engine.model import Flight, Jolt, Model, Task
from polhode.engine.rates import Every
from polhode.jit import select, summed, value
from polhode.physics.atmosphere import indicated_altitude
from polhode.physics.effector import Numbers
from polhode.physics.ground import RESTING
from polhode.physics.sensors import Barometer, Drift, Imu, Receiver, Vibration

# What users' functions may take, with the table that each needs and an example.
READINGS: dict[str, tuple[str, Any]] = {
    "gyro": ("imu", ZERO),
    "accel": ("imu", ZERO),
    "magnetometer": ("magnetometer", ZERO),
    "imu_fresh": ("imu", 0.0),
    "pressure_altitude": ("barometer", 0.0),
    "barometer_fresh": ("barometer", 0.0),
    "fix": ("fixes", ZERO),
    "fix_velocity": ("fixes.velocity_noise", ZERO),
    "fix_fresh": ("fixes", 0.0),
}
_LONG_AGO = -(2**50)  # In steps.


def _tick(model: Model, flight: Flight) -> int:
    """That which numbers the sensors' noise."""
    return flight.steps if model.whole_step is None else model.whole_step.count(flight.steps)


@value
class ImuSampler(Task):
    sensor: Imu

    FOLLOWS_PILOT = True

    @property
    def _walks(self) -> bool:
        return any(triad.walk for triad in self.sensor.triads)

    def is_idle(self, flight: Flight) -> bool:
        return not (self._walks or flight.reading)

    def begin(self, model: Model, flight: Flight) -> Flight:
        return replace(flight, reading=flight.reading and self.read(model, flight))

    def update(self, model: Model, flight: Flight) -> Flight:
        if self._walks and model.noise:
            triads = self.sensor.triads
            normals = model.noise.vectors(streams.IMU_WALK, _tick(model, flight), len(triads))
            each = zip(triads, flight.biases, normals, strict=True)
            walked = tuple(triad.walked(*parts) for triad, *parts in each)
            flight = replace(flight, biases=summed(walked))
        return self.begin(model, flight)

    def read(self, model: Model, flight: Flight) -> tuple[Vec3, ...]:
        assert model.noise is not None
        truth = self._truth(model, flight)
        if vibration := self.sensor.vibration:
            shaking = select(
                flight.status == RESTING, (ZERO, ZERO), _shaking(vibration, model, flight)
            )
            truth = (*map(operator.add, truth, shaking), *truth[2:])
        normals = model.noise.vectors(streams.IMU_NOISE, _tick(model, flight), len(truth))
        each = zip(self.sensor.triads, truth, flight.biases, normals, strict=True)
        return tuple(triad.read(*parts) for triad, *parts in each)

    def _truth(self, model: Model, flight: Flight) -> tuple[Vec3, ...]:
        """It feels the command that has just been given."""
        state, slope = flight.motion.state, dynamics.slope(model, flight).state
        force, rate_change = _unless_at_rest(flight, slope.velocity, slope.angular_velocity)
        return self.sensor.truth(state, force + model.world.support(state), rate_change)


class OnboardImu(ImuSampler):
    """One that is read in flight, and so is sampled before the controller's update."""

    FOLLOWS_PILOT = False

    def begin(self, model: Model, flight: Flight) -> Flight:
        return replace(super().begin(model, flight), jolt=flight.jolt and Jolt(ZERO, ZERO))

    def _truth(self, model: Model, flight: Flight) -> tuple[Vec3, ...]:
        """It feels the inputs of the step that has ended, and any touch-down in its period."""
        state, held = flight.motion.state, dynamics.lately_held(model, flight)
        slope = dynamics.derivative(model, held, flight.steps * model.step, flight.motion).state
        force, rate_change = _unless_at_rest(flight, slope.velocity, slope.angular_velocity)
        force += model.world.support(state)
        if flight.jolt is None:
            return self.sensor.truth(state, force, rate_change)
        per_period = 1.0 / (self.every.steps * model.step)
        force += flight.jolt.velocity * per_period
        rate, *others = self.sensor.truth(state, force, rate_change)
        return rate + self.sensor.to_sensor @ flight.jolt.turn * per_period, *others


def _unless_at_rest(flight: Flight, *changes: Vec3) -> tuple[Vec3, ...]:
    return select(flight.status == RESTING, (ZERO, ZERO), changes)


def _shaking(vibration: Vibration, model: Model, flight: Flight) -> tuple[Vec3, ...]:
    assert model.noise is not None
    if vibration.frequency is None:
        waves = model.noise.vectors(streams.VIBRATION, _tick(model, flight), 2)
    else:
        phases, t = model.noise.vectors(streams.VIBRATION, 0.0, 4), flight.steps * model.step
        waves = [vibration.tone(t, *phases[:2]), vibration.tone(t, *phases[2:])]
    return tuple(map(operator.matmul, vibration.rms, waves))


@value
class Sample:
    numbers: Numbers
    taken: int  # The step.


@value
class Channel:
    """The state of a `DelayedSampler`."""

    drift: Numbers
    queue: tuple[Sample, ...]  # The latest first. An outage repeats the last sample before it.


@value
class DelayedSampler(Task):
    """A sensor whose errors may persist, and whose samples may be lost or arrive late."""

    sensor: Receiver | Barometer
    drift: Drift | None
    delay: int  # In steps.
    outages: tuple[tuple[float, float], ...]  # The start and the end of each.

    FIELD = ""  # Of `Flight`. One that needs no `Channel` is only ever recorded.
    STREAMS = (0, 0)  # Of its noise and its drift.

    def blank(self, width: int) -> Channel:
        length = 1 + math.ceil(self.delay / self.every.steps)
        drift = (0.0,) * len(self.drift.sigmas) if self.drift else ()
        return Channel(drift, (Sample((0.0,) * width, 0),) * length)

    def channel(self, flight: Flight) -> Channel | None:
        found: Channel | None = getattr(flight, self.FIELD)
        return found

    def is_idle(self, flight: Flight) -> bool:
        return self.channel(flight) is None

    def begin(self, model: Model, flight: Flight) -> Flight:
        """Until a sample arrives it shows the first, which is never fresh before its time."""
        drift = self.drift.settled(self._normals(model, flight)) if self.drift else ()
        first = Sample(self._read(model, flight, drift), _LONG_AGO)
        queue = (first,) * len(getattr(flight, self.FIELD).queue)
        return self._sampled(model, flight, Channel(drift, queue))

    def update(self, model: Model, flight: Flight) -> Flight:
        past: Channel = getattr(flight, self.FIELD)
        drift = self.drift.advanced(past.drift, self._normals(model, flight)) if self.drift else ()
        return self._sampled(model, flight, Channel(drift, past.queue))

    def _sampled(self, model: Model, flight: Flight, channel: Channel) -> Flight:
        new = Sample(self._read(model, flight, channel.drift), flight.steps)
        kept = select(self._is_out(model, flight), channel.queue[0], new)
        changes: dict[str, Any] = {self.FIELD: Channel(channel.drift, (kept, *channel.queue[:-1]))}
        return replace(flight, **changes)

    def _normals(self, model: Model, flight: Flight) -> Numbers:
        assert model.noise is not None
        return (*model.noise.vectors(self.STREAMS[1], _tick(model, flight), 1)[0],)

    def _read(self, model: Model, flight: Flight, drift: Numbers) -> Numbers:
        assert model.noise is not None
        normals = model.noise.vectors(self.STREAMS[0], _tick(model, flight), self.sensor.vectors)
        numbers = self.sensor.read(model.world, flight.motion.state, normals)
        return *map(operator.add, numbers, drift), *numbers[len(drift) :]

    def _is_out(self, model: Model, flight: Flight) -> Any:
        middle = (flight.steps + 0.5) * model.step  # So that each end is at the nearest step.
        within = ((start < middle) & (middle <= end) for start, end in self.outages)
        return functools.reduce(operator.or_, within, False)

    def latest(self, flight: Flight, steps: int) -> tuple[Numbers, bool]:
        """The last sample to arrive, and whether it did so within so many steps."""
        *newer, sample = getattr(flight, self.FIELD).queue
        if newer:
            sample = select(newer[-1].taken + self.delay <= flight.steps, newer[-1], sample)
        return sample.numbers, flight.steps - (sample.taken + self.delay) < steps

    def logged(self, model: Model, flight: Flight, steps: int) -> Numbers:
        """In a row that stands for so many steps. It is NaN unless a sample arrived in them."""
        if self.is_idle(flight):
            numbers = self._read(model, flight, ())
            return select(self._is_out(model, flight), (math.nan,) * len(numbers), numbers)
        numbers, is_fresh = self.latest(flight, steps)
        return select(is_fresh, numbers, (math.nan,) * len(numbers))


class FixSampler(DelayedSampler):
    FIELD, STREAMS = "fixes", (streams.FIXES, streams.FIX_DRIFT)


class BarometerSampler(DelayedSampler):
    FIELD, STREAMS = "barometer", (streams.BAROMETER, streams.BAROMETER_DRIFT)

    def _read(self, model: Model, flight: Flight, drift: Numbers) -> Numbers:
        (reading,) = super()._read(model, flight, drift)
        return (indicated_altitude(model.atmosphere, reading),)


def readings(model: Model, flight: Flight, every: Every) -> dict[str, Any]:
    """Those of `READINGS` that are held, for a task that last ran one of its periods ago."""
    found: dict[str, Any] = {}
    if isinstance(model.imu, OnboardImu):
        found |= zip(("gyro", "accel", "magnetometer"), flight.reading, strict=False)
        found["imu_fresh"] = select(flight.steps % model.imu.every.steps < every.steps, 1.0, 0.0)
    if model.barometer:
        (altitude,), is_fresh = model.barometer.latest(flight, every.steps)
        found |= {"pressure_altitude": altitude, "barometer_fresh": select(is_fresh, 1.0, 0.0)}
    if model.fixes and flight.fixes:
        numbers, is_fresh = model.fixes.latest(flight, every.steps)
        found |= {"fix": Vec3(*numbers[:3]), "fix_fresh": select(is_fresh, 1.0, 0.0)}
        found |= {"fix_velocity": Vec3(*numbers[3:])} if numbers[3:] else {}
    return found


def imu(model: Model, flight: Flight, _: float) -> tuple[Vec3, ...]:
    assert model.imu is not None
    return flight.reading if isinstance(model.imu, OnboardImu) else model.imu.read(model, flight)


def imu_row(model: Model, flight: Flight, _: float) -> tuple[tuple[Vec3, ...], Numbers]:
    """With any barometer's reading, which shares the IMU's log."""
    assert model.imu is not None
    steps, barometer = model.imu.every.steps, model.barometer
    return imu(model, flight, 0.0), barometer.logged(model, flight, steps) if barometer else ()


def fix_row(model: Model, flight: Flight, _: float) -> Numbers:
    assert model.fixes is not None
    return model.fixes.logged(model, flight, 1)
