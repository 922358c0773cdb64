"""The kernels that drive a model along a log, and give what its sensors would have read.

The attitude and the rate are the measured ones at every sample, so an unstable vehicle cannot
stray. Only the effectors' states, and the velocity if it was not measured, are the model's own.
"""

import functools
from dataclasses import replace
from typing import Any

from polhode.algebra.quaternion import Quat, unit
from polhode.algebra.so3 import ROTATIONS, step_constant_rate
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3
from polhode.engine import dynamics, linear
from polhode.engine.model import Flight, Model
from polhode.integrators.rk4 import rk4
from polhode.jit import Table, select, to_integer, value
from polhode.physics.effector import Numbers

Pair = tuple[Vec3, Vec3]  # Of translation and rotation.


@value
class LogRow:
    t: float
    dt: float  # To the next.
    rates: Pair  # Now and then.
    pose: tuple[Vec3, Vec3, Quat] | None
    inputs: Numbers  # As they were last logged.
    drifts: tuple[Numbers, Numbers]  # What a line to the next adds to them, now and in mid-step.
    weight: float  # In the mean of its bin. Zero where nothing was measured.
    begins: float  # 1 for a bin, 2 for a segment too, and 3 for a window too.
    window: float


@value
class Window:
    """The motion at its start, where that is not measured."""

    velocity: Vec3
    attitude: Quat
    tilt: tuple[float, float]  # Further, about east and north.


@value
class Replay:
    model: Model
    start: Flight
    samples: Table[LogRow]
    windows: Table[Window] | None
    ramp: float  # 0 if commands are held between their samples, and 1 if they move in a line.
    has: tuple[str, ...]  # Of "gyro", "accel" and "shares".


@value
class Replayed:
    velocity: Vec3
    attitude: Quat
    states: Numbers  # Of the effectors.
    gained: Pair  # Velocity and rate, since the segment began.
    means: Pair  # Over the bin: the specific force or the first of those, and the second.


def blank(replay: Replay) -> Replayed:
    own = (0.0,) * len(linear.state_names(replay.model)[len(linear.BODY) :])
    return Replayed(ZERO, Quat(1.0, 0.0, 0.0, 0.0), own, (ZERO, ZERO), (ZERO, ZERO))


def _inputs(replay: Replay, sample: LogRow, drifts: Numbers) -> Numbers:
    found = [x + replay.ramp * more for x, more in zip(sample.inputs, drifts, strict=True)]
    if "shares" in replay.has and (mixer := replay.model.pilot.mixer):
        low, high = mixer.rotors.slowest, mixer.rotors.fastest
        for at in range(len(linear.COMMAND), len(linear.COMMAND) + len(mixer.shares)):
            found[at] = low + found[at] * (high - low)
    return tuple(found)


def begin(replay: Replay, now: Replayed, _: float) -> Replayed:
    """Rotors that lag start at the speeds that they are first asked for."""
    model, first = replay.model, replay.samples[0.0]
    states, mixer = linear.named_states(model, replay.start.motion), model.pilot.mixer
    if mixer and mixer.rotors.time_constant is not None:
        speeds = _inputs(replay, first, first.drifts[0])[len(linear.COMMAND) :][: len(mixer.shares)]
        states = (*speeds, *states[len(speeds) :])
    return replace(now, states=states)


def _measured(replay: Replay, now: Replayed, sample: LogRow, rate: Vec3) -> State:
    if sample.pose:
        position, velocity, attitude = sample.pose
        return State(position, velocity, unit(attitude), rate)
    assert replay.windows is not None
    window = replay.windows[sample.window]
    fresh = window.velocity, ROTATIONS.exp_map(Vec3(*window.tilt, 0.0)) @ window.attitude
    motion = select(sample.begins > 2.0, fresh, (now.velocity, now.attitude))
    return State(replay.start.motion.state.position, *motion, rate)


def step(replay: Replay, now: Replayed, number: float) -> Replayed:
    model, sample, biases = replay.model, replay.samples[number], replay.start.biases
    assert model.imu is not None
    imu, rates = model.imu.sensor, sample.rates
    if "gyro" in replay.has:
        first, second = (imu.to_sensor.T @ imu.triads[0].undone(each, biases[0]) for each in rates)
        rates = first, second
    state = _measured(replay, now, sample, rates[0])
    flight = replace(replay.start, steps=to_integer(sample.t / model.step + 0.5))
    at_first, within = (linear.held_at(model, _inputs(replay, sample, x)) for x in sample.drifts)
    flight = linear.placed(at_first, flight, state, now.states)

    gained = select(sample.begins > 1.0, (ZERO, ZERO), now.gained)
    moving, turning = gained
    if "accel" in replay.has:
        slope = dynamics.derivative(
            at_first, dynamics.held(at_first, flight), sample.t, flight.motion
        )
        force = slope.state.velocity + model.world.support(state)
        felt = imu.truth(state, force, slope.state.angular_velocity)[1]
        moving = imu.triads[1].steady(felt, biases[1])
    if "gyro" in replay.has:
        turning = imu.triads[0].responding(imu.to_sensor @ turning)
    means = select(sample.begins > 0.0, (ZERO, ZERO), now.means)

    derivative = functools.partial(dynamics.derivative, within, dynamics.held(within, flight))
    after = rk4(derivative, sample.t, flight.motion, sample.dt)
    return Replayed(
        after.state.velocity,
        step_constant_rate(state.attitude, (rates[0] + rates[1]) * 0.5, sample.dt),
        linear.named_states(model, after),
        (
            gained[0] + (after.state.velocity - state.velocity),
            gained[1] + (after.state.angular_velocity - state.angular_velocity),
        ),
        (means[0] + moving * sample.weight, means[1] + turning * sample.weight),
    )


def means(replay: Replay, now: Replayed, _: float) -> Any:
    return now.means
