"""The task that feeds the navigation filter with a run's readings, and judges its sigmas."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from polhode.algebra.blocks import sum_of_squares
from polhode.algebra.covariance import cholesky, solved
from polhode.algebra.elementary import greatest
from polhode.algebra.se3 import POSES, Twist
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3
from polhode.engine import sensors, streams
from polhode.engine.estimator import ERRORS, Errors, Estimate, Estimator
from polhode.engine.model import Flight, Model, Stage
from polhode.engine.rates import Every
from polhode.estimation import onboard
from polhode.estimation.leg import ImuSample
from polhode.estimation.onboard import Latest, Memory, Onboard
from polhode.jit import Exact, exact, leaves, rough, value
from polhode.logs import legend
from polhode.logs.legend import ESTIMATION_SCORES
from polhode.physics.effector import Output

# The flag that says whether each aid's reading is fresh.
_FLAGS = {"fix": "fix_fresh", "fix_velocity": "fix_fresh", "magnetometer": "imu_fresh"}
_FLAGS |= {"pressure_altitude": "barometer_fresh"}


@value
class Consistency:
    """As of the last keyframe."""

    sigmas: Errors  # In world axes.
    nees: float  # eᵀ P⁻¹ e, of the nine errors of the pose.
    total: float  # Of that, over the keyframes.
    count: int


@value
class Filtering:
    memory: Exact  # A covariance does not survive float32.
    consistency: Exact


@value
class OnboardFilter(Estimator):
    setting: Onboard
    aid_names: tuple[str, ...]  # The reading of each aid.

    @property
    def reading_names(self) -> tuple[str, ...]:
        return "gyro", "accel", *self.aid_names

    @property
    def blank_memory(self) -> Any:
        return Filtering(onboard.blank(self.setting), _NOT_YET)

    def first_estimate(self, model: Model, flight: Flight) -> State:
        """Its error is drawn from the prior."""
        assert model.noise is not None
        setting, prior, truth = self.setting, self.setting.prior, exact(flight.motion.state)
        p, v, r = exact(tuple(model.noise.vectors(streams.FIRST_ESTIMATE, 0.0, 3)))
        error = Twist((p * prior.position, v * prior.velocity), r * prior.attitude)
        pose = POSES.plus(setting.pose_of_imu(truth), error)
        return setting.state_of_body(pose, exact(flight.reading[0]))

    def begin(self, model: Model, flight: Flight) -> Flight:
        setting, truth = self.setting, exact(flight.motion.state)
        first, imu = self.first_estimate(model, flight), ImuSample(*exact(flight.reading[:2]))
        memory = onboard.started(setting, flight.estimate.memory.memory, first, imu)
        filtering = Filtering(memory, _judged(setting, memory, truth, _NOT_YET))
        return self._scored(model, replace(flight, estimate=Estimate.blank(truth, filtering)))

    @property
    def stages(self) -> list[Stage]:
        """Lanes would copy the covariance at each sample if its `if` lay inside a sample's."""
        keyframes = Every(self.every.steps * self.setting.leg)
        return [
            Stage(self.every, self.update, True),
            Stage(keyframes, self._fused, True),
            Stage(self.every, self._scored, True),
        ]

    def update(self, model: Model, flight: Flight) -> Flight:
        read, past = sensors.readings(model, flight, self.every), flight.estimate.memory
        memory = self.sampled(past.memory, self.every.count(flight.steps), read)
        return _with(flight, Filtering(memory, past.consistency))

    def sampled(self, memory: Memory, tick: int, read: Mapping[str, Any]) -> Memory:
        aids = (Latest((*leaves(read[name]),), read[_FLAGS[name]]) for name in self.aid_names)
        imu, latest = exact((ImuSample(read["gyro"], read["accel"]), tuple(aids)))
        return onboard.sampled(self.setting, memory, tick, imu, latest)

    def _fused(self, model: Model, flight: Flight) -> Flight:
        past = flight.estimate.memory
        memory = onboard.fused(self.setting, past.memory, self.every.count(flight.steps))
        judged = _judged(self.setting, memory, exact(flight.motion.state), past.consistency)
        return _with(flight, Filtering(memory, judged))

    def _scored(self, model: Model, flight: Flight) -> Flight:
        past = flight.estimate
        state = rough(onboard.estimate(self.setting, past.memory.memory))
        return replace(flight, estimate=past.followed_by(state, flight.motion.state, past.memory))

    def outputs(self, model: Model, flight: Flight, extra_time: float) -> Iterable[Output]:
        yield from Estimator.outputs(self, model, flight, extra_time)
        memory, found = flight.estimate.memory.memory, flight.estimate.memory.consistency
        nees = found.nees, found.total / greatest(found.count, 1)
        yield from filter_outputs(memory.belief.state.bias, found.sigmas, *nees, memory.refused)


def filter_outputs(
    bias: ImuSample, sigmas: Iterable[Vec3], nees: float, mean_nees: float, rejected: float
) -> Iterable[Output]:
    yield Output(*legend.BIASES[0], "rad/s", "estimated_gyro_bias", bias.gyro)
    yield Output(*legend.BIASES[1], "m/s²", "estimated_accel_bias", bias.accel)
    for (name, letter, unit), each in zip(ERRORS, sigmas, strict=True):
        yield Output(*legend.sigma_of(name), unit, f"sigma_{letter}", each, "")
    yield Output(*legend.NEES, "", "nees", nees)
    yield Output(ESTIMATION_SCORES, "Mean NEES", "", "nees_mean", mean_nees)
    yield Output(ESTIMATION_SCORES, "Rejected", "", "readings_rejected", rejected)


_NOT_YET = Consistency((ZERO, ZERO, ZERO), 0.0, 0.0, 0)


def _with(flight: Flight, filtering: Filtering) -> Flight:
    return replace(flight, estimate=replace(flight.estimate, memory=filtering))


def _judged(setting: Onboard, memory: Memory, truth: State, past: Consistency) -> Consistency:
    """In the filter's own errors, which are the IMU's, on the right."""
    error, spread = POSES.minus(setting.pose_of_imu(truth), memory.pose), memory.spread.matrix()
    nees = sum_of_squares(solved(cholesky(spread), [*error]))
    return Consistency(onboard.sigmas(memory), nees, past.total + nees, past.count + 1)
