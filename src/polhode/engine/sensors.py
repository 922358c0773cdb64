"""The kernels that give a run's sensors' readings."""

from polhode.algebra.vector import ZERO, Vec3
from polhode.engine import dynamics
from polhode.engine.model import FIXES, IMU_NOISE, Flight, Model
from polhode.jit import select
from polhode.physics.ground import RESTING


def imu(model: Model, flight: Flight, _: float) -> tuple[Vec3, ...]:
    assert model.imu is not None
    assert model.noise is not None
    sensor, slope = model.imu[1], dynamics.slope(model, flight).state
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
    return model.fixes[1].read(flight.motion.state, *model.noise.vectors(FIXES, flight.steps, 1))
