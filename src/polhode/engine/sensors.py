"""A run's sensors: how their errors move on, and what they read."""

from dataclasses import replace

from polhode.algebra.vector import ZERO, Vec3
from polhode.engine import dynamics
from polhode.engine.model import FIXES, IMU_NOISE, IMU_WALK, Flight, Model, Task
from polhode.engine.rates import Every
from polhode.jit import select, summed, value
from polhode.physics.ground import RESTING
from polhode.physics.sensors import Imu, Receiver


@value
class ImuSampler(Task):
    sensor: Imu

    @property
    def _walks(self) -> bool:
        return any(triad.walk for triad in self.sensor.triads)

    def is_idle(self, flight: Flight) -> bool:
        return not (self._walks or flight.reading)

    def begin(self, model: Model, flight: Flight) -> Flight:
        return replace(flight, reading=flight.reading and imu(model, flight, 0.0))

    def update(self, model: Model, flight: Flight) -> Flight:
        if self._walks and model.noise:
            triads = self.sensor.triads
            normals = model.noise.vectors(IMU_WALK, flight.steps, len(triads))
            each = zip(triads, flight.biases, normals, strict=True)
            walked = tuple(triad.walked(*parts) for triad, *parts in each)
            flight = replace(flight, biases=summed(walked))
        return self.begin(model, flight)


@value
class FixSampler:
    """It has no state, so it is only ever recorded."""

    every: Every
    sensor: Receiver


def imu(model: Model, flight: Flight, _: float) -> tuple[Vec3, ...]:
    assert model.imu is not None
    assert model.noise is not None
    sensor, slope = model.imu.sensor, dynamics.slope(model, flight).state
    changes = slope.velocity, slope.angular_velocity
    acceleration, rate_change = select(flight.status == RESTING, (ZERO, ZERO), changes)
    state = flight.motion.state
    truth = sensor.truth(state, acceleration + model.world.support(state), rate_change)
    normals = model.noise.vectors(IMU_NOISE, flight.steps, len(truth))
    each = zip(sensor.triads, truth, flight.biases, normals, strict=True)
    return tuple(triad.read(*parts) for triad, *parts in each)


def fix(model: Model, flight: Flight, _: float) -> Vec3:
    assert model.fixes is not None
    assert model.noise is not None
    normals = model.noise.vectors(FIXES, flight.steps, 1)
    return model.fixes.sensor.read(flight.motion.state, *normals)
