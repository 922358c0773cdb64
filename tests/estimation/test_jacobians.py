"""Each Jacobian of the navigation filter, against differences of the step that it belongs to."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polhode.algebra.covariance import Symmetric, unpacked
from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import Quat
from polhode.algebra.se3 import POSES, Pose
from polhode.algebra.vector import Vec3
from polhode.estimation import aids, inertial_filter, kalman
from polhode.estimation.inertial_filter import Belief, InertialFilter, Prior, Variances
from polhode.estimation.leg import NO_LEG, ImuSample, extended
from polhode.physics.world import Earth, FlatWorld

WORLDS = {"flat": FlatWorld(9.81, 0.0), "earth": Earth.at_site(50.0, 8.0, 100.0)}
AIDS = (
    aids.Position(),
    aids.Position(Vec3(1.0, 1.0, 2.0), 30.0),
    aids.Velocity(),
    aids.Orientation(),
    aids.MagneticHeading(0.1),
    aids.Field(Vec3(3.0, 20.0, -44.0), (1.0,) * 12),
    aids.PressureAltitude(),
    aids.Range(),
    aids.BodyVelocity(Mat3.of(Rotation.from_rotvec([0.3, -0.2, 1]).as_matrix().tolist())),
    aids.ZeroRate(),
    aids.Gravitation(),
)
IMU = ImuSample(Vec3(0.3, -0.5, 0.8), Vec3(1.0, -2.0, 9.0))
in_each_world = pytest.mark.parametrize("world", WORLDS)


def somewhere(world, rng, noise=(0.0,) * 4):
    setting = InertialFilter(WORLDS[world], Variances(*noise), AIDS)
    pose = Pose(Quat(0.5, 0.5, -0.5, 0.5), (Vec3(30.0, -20.0, 10.0), Vec3(4.0, 5.0, -1.0)))
    state = Belief.at_first(setting, pose, Prior(*[1.0] * 5, ((1.0, 1.0),) * 2)).state
    return setting, state.plus((0.01 * rng.normal(size=state.size)).tolist())


def differences(function, size, h=1e-4):
    steps = (h * np.eye(size)).tolist()
    return np.transpose([np.subtract(function(e), function([-x for x in e])) for e in steps]) / (
        2 * h
    )


def leg_of(samples, dt=0.01):
    leg = NO_LEG
    for k in range(1, len(samples)):
        leg = extended(leg, (samples[max(k - 2, 0)], samples[k - 1], samples[k]), dt)
    return leg


def as_sample(numbers):
    return ImuSample(Vec3(*numbers[:3]), Vec3(*numbers[3:]))


@in_each_world
@pytest.mark.parametrize("index", range(len(AIDS)), ids=[type(aid).__name__ for aid in AIDS])
def test_a_measurement(world, index, rng):
    setting, state = somewhere(world, rng)
    reading = aids.AidReading((1.0,) * 3, (20.0, 5.0, -40.0, 7.0), Vec3(0.4, -0.3, 0.2), late=0.01)
    if isinstance(AIDS[index], aids.Orientation):  # Its Jacobian is that of a small residual.
        q = state.pose.rotation
        reading = replace(reading, values=(q.w, q.x, q.y, q.z), late=0.0)

    def seen(error):
        return inertial_filter.measurement(setting, state.plus(error), index, IMU, reading)

    expected = -differences(lambda error: seen(error).residual, state.size)
    # On the Earth, H leaves out that up and north turn by 1.6e-7 rad a metre.
    allowed = {"flat": 2e-7, "earth": 3e-5}[world]
    assert np.array(seen([0.0] * state.size).rows) == pytest.approx(expected, abs=allowed)


@in_each_world
def test_the_transition(world, rng):
    setting, state = somewhere(world, rng)
    state = replace(state, bias=state.bias * 0.0, scales=tuple(s * 0.0 for s in state.scales))
    leg = leg_of([IMU] * 31)
    after, rows = inertial_filter.process(setting, state, leg)
    found = np.array([rows.get(i, row) for i, row in enumerate(np.eye(state.size))])

    def moved(error):
        return inertial_filter.process(setting, state.plus(error), leg)[0].minus(after)

    expected = differences(moved, state.size, 1e-4)
    # F has the Earth's terms to first order in the leg's duration, and only in the velocity.
    assert found == pytest.approx(expected, abs={"flat": 2e-7, "earth": 3e-4}[world])
    if world == "earth":
        far = differences(moved, state.size, 1e-1)[3:6, :3]
        assert found[3:6, :3] == pytest.approx(far, abs=0.02 * np.abs(far).max())
        flat = inertial_filter.process(replace(setting, world=WORLDS["flat"]), state, leg)[1]
        coriolis = expected[3:6, 3:6] - [flat[i][3:6] for i in (3, 4, 5)]
        assert found[3:6, 3:6] == pytest.approx(expected[3:6, 3:6], abs=0.02 * abs(coriolis).max())


def test_a_legs_slopes_in_the_biases(rng):
    samples = [IMU + as_sample(row) for row in rng.normal(size=(20, 6)).tolist()]
    leg = leg_of(samples)

    def moved(bias):
        return tuple(POSES.minus(leg_of([x - as_sample(bias) for x in samples]).delta, leg.delta))

    assert np.array(leg.by_bias.rows) == pytest.approx(differences(moved, 6), abs=1e-9)


def test_the_process_noise_is_that_of_white_noise_on_each_step(rng):
    setting, state = somewhere("flat", rng, noise=(2e-3, 3e-3, 0.0, 0.0))
    steady, count, dt = ImuSample(Vec3(0.0, 0.0, 0.0), IMU.accel), 24, 0.02
    leg, expected = leg_of([steady] * (count + 1), dt), np.zeros((9, 9))
    for k in range(count):

        def moved(noise, k=k):
            found = NO_LEG
            for at in range(count):
                found = extended(found, (steady + as_sample(noise) * float(at == k),) * 3, dt)
            return tuple(POSES.minus(found.delta, leg.delta))

        slopes = differences(moved, 6)
        expected += slopes * np.repeat([2e-3, 3e-3], 3) / dt @ slopes.T
    lower = Symmetric.of(inertial_filter.process_noise(setting, state, leg)).lower
    assert unpacked(np.array(lower))[:9, :9] == pytest.approx(expected, rel=5e-3, abs=1e-12)


def test_rows_taken_in_turn_are_kalmans_update(rng):
    root, h, z, noise = (rng.normal(size=shape) for shape in ((5, 5), (3, 5), 3, 3))
    p, noise, error = root @ root.T, noise**2, rng.normal(size=5)
    packed = Symmetric(tuple(p[np.tril_indices(5)].tolist()))
    rows = kalman.weighed(tuple(error), packed, h.tolist(), z, noise, [1.0] * 3)
    found, covariance, _ = kalman.applied(tuple(error), packed, rows)
    s, nu = h @ p @ h.T + np.diag(noise), z - h @ error
    gain = p @ h.T @ np.linalg.inv(s)
    assert found == pytest.approx(error + gain @ nu)
    assert unpacked(np.array(covariance.lower)) == pytest.approx(p - gain @ h @ p)
    assert sum(x.innovation**2 * x.information for x in rows) == pytest.approx(
        nu @ np.linalg.solve(s, nu)
    )


def test_a_late_attitude_that_is_true_leaves_no_residual(rng):
    """A Jacobian does not show a wrong term that is the same for every state."""
    setting, state = somewhere("flat", rng)
    now = Rotation.from_quat([*state.pose.rotation], scalar_first=True)
    then = now * Rotation.from_rotvec(-0.05 * np.array([*IMU.gyro]))
    wxyz = tuple(then.as_quat(scalar_first=True).tolist())
    reading = aids.AidReading((1.0,) * 3, wxyz, Vec3(0.0, 0.0, 0.0), late=0.05)
    seen = inertial_filter.measurement(setting, state, AIDS.index(aids.Orientation()), IMU, reading)
    assert seen.residual == pytest.approx([0, 0, 0], abs=1e-14)
