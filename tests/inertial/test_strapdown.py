import numpy as np
import pytest
from lane_code import faults
from scipy.linalg import expm

import polhode as ph
from polhode.inertial import strapdown, strapdown_step
from polhode.jit import stepping

START = ph.SE23.random(rng=1)
GYRO, ACCEL = np.random.default_rng(0).normal(size=(2, 300, 3))
DT = np.random.default_rng(1).uniform(0.005, 0.02, 300)
UP = np.array([0, 0, 9.81])


@pytest.mark.parametrize("steps", [1, 7, 1000])
def test_a_held_turn_is_exact_at_any_step(steps):
    gyro, accel = np.tile([0, 0, 1], (steps, 1)), np.tile([1, 0, 9.81], (steps, 1))
    end = strapdown(ph.SE23.identity(), gyro, accel, 1 / steps)[-1]
    np.testing.assert_allclose(end.velocity, [np.sin(1), 1 - np.cos(1), 0], atol=1e-12)
    np.testing.assert_allclose(end.position, [1 - np.cos(1), 1 - np.sin(1), 0], atol=1e-12)


def test_a_step_is_the_matrix_exponential():
    body, world = np.zeros((2, 5, 5))
    body[:3, :3], body[:3, 3], body[3, 4] = ph.SO3.wedge(GYRO[0]), ACCEL[0], 1
    world[:3, 3], world[3, 4] = [1, 2, 3], -1
    end = strapdown_step(START, GYRO[0], ACCEL[0], 3.0, gravity=[1, 2, 3])
    wanted = expm(3 * world) @ START.as_matrix() @ expm(3 * body)
    np.testing.assert_allclose(end.as_matrix(), wanted, atol=1e-12)


def test_a_log_a_batch_and_single_steps_give_the_same_bits():
    states = [START]
    for reading in zip(GYRO, ACCEL, DT, strict=True):
        states.append(strapdown_step(states[-1], *reading))
    wanted = ph.SE23.stack(states).as_matrix()
    assert (strapdown(START, GYRO, ACCEL, DT).as_matrix() == wanted).all()
    assert (strapdown(START, GYRO[:6], ACCEL[:6], DT[:5]).as_matrix() == wanted[:6]).all()
    batch = strapdown(ph.SE23.stack([ph.SE23.identity(), START]), GYRO, ACCEL, DT)
    assert (batch[1].as_matrix() == wanted).all()


def coning(t):
    """The state and the readings of a body that cones while it swings along each axis."""
    a, b, swing = np.array([0, 0, 3.0]), np.array([2.0, 0, -1]), np.array([2.0, 3, 4])
    t = np.asarray(t)[..., None]
    inner = ph.SO3.exp_map(t * b)
    rotation, position = ph.SO3.exp_map(t * a) @ inner, np.sin(swing * t)
    state = ph.SE23(rotation=rotation, position=position, velocity=swing * np.cos(swing * t))
    force = rotation.inverse().rotate(UP - swing**2 * position)
    return state, inner.inverse().rotate(a) + b, force


def error(kind, steps, uneven):
    times = np.linspace(0, 2, steps + 1)
    times += uneven * 0.1 * np.sin(np.pi * times)
    truth, gyro, accel = coning(times)
    dt = np.diff(times)
    if kind == "increments":
        nodes, weights = np.polynomial.legendre.leggauss(8)
        _, *inside = coning(times[:-1, None] + dt[:, None] * (nodes + 1) / 2)
        gyro, accel = (np.einsum("k,j,kji->ki", dt / 2, weights, each) for each in inside)
    if kind == "held":
        gyro, accel = gyro[:-1], accel[:-1]
    found = strapdown(truth[0], gyro, accel, dt if uneven else 2 / steps, kind=kind)
    return abs(found.minus(truth)).max()


@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.parametrize(("kind", "order"), [("held", 1), ("samples", 6), ("increments", 6)])
def test_the_order_on_a_coning_and_sculling_motion(kind, order, uneven):
    coarse, fine = error(kind, 100, uneven), error(kind, 200, uneven)
    assert np.log2(coarse / fine) > order - 0.3
    assert fine < (1.0 if kind == "held" else 1e-9)


@pytest.mark.parametrize(("kind", "states"), [("held", 2), ("samples", 1), ("increments", 2)])
def test_one_row_is_enough(kind, states):
    found = strapdown(ph.SE23.identity(), [[0, 0, 0]], [UP], 1.0, kind=kind)
    np.testing.assert_allclose(found.log_map(), np.zeros((states, 9)), atol=1e-14)


def test_batches_and_smooth_steps_stay_in_lanes(monkeypatch):
    loops, advance = [], stepping.Stepper.advance
    monkeypatch.setattr(
        stepping.Stepper, "advance", lambda s, *a: (loops.append(s), advance(s, *a))
    )
    for kind in ("held", "increments"):
        strapdown(ph.SE23.identity(8), GYRO, ACCEL, DT, kind=kind)
    assert [faults(loop.text) for loop in loops] == [set()] * 3


def test_float32_gives_float32():
    start = ph.SE23.exp_map(np.zeros(9, np.float32))
    gyro, accel = GYRO[:3].astype(np.float32), ACCEL[:3].astype(np.float32)
    assert strapdown(start, gyro, accel, 0.1).dtype == np.float32
    assert strapdown_step(start, gyro, accel, 0.1).dtype == np.float32


def test_a_gap_is_reported():
    with pytest.warns(ph.InputWarning, match="1 gap, the first of 5 s after index 40"):
        strapdown(START, GYRO, ACCEL, np.where(np.arange(300) == 40, 5, DT), kind="increments")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": ph.SO3.identity()}, "start must be SE23"),
        ({"kind": "sample"}, "Did you mean 'samples'"),
        ({"kind": "samples"}, r"dt has the shape \(300,\).*\(299,\)"),
        ({"kind": "increments", "dt": DT[1:]}, "drop the first row"),
        ({"gyro": np.where(np.arange(300)[:, None] == 7, np.nan, GYRO)}, "gyro at index 7"),
        ({"dt": 0}, "dt is 0, which is not positive"),
        ({"gravity": -9.81}, "gravity is -9.81, which is negative"),
        ({"gravity": [0, 9.81]}, r"gravity has the shape \(2,\)"),
        ({"gyro": GYRO * 1e200}, "step at index 0 overflows"),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises(ph.InputError, match=f"strapdown: .*{message}"):
        strapdown(**{"start": START, "gyro": GYRO, "accel": ACCEL, "dt": DT} | change)


def test_a_bad_step_is_explained():
    with pytest.raises(ph.InputError, match="strapdown_step: dt at index 1 is -1"):
        strapdown_step(START, GYRO[0], ACCEL[0], [1, -1])
    with pytest.raises(ph.InputError, match=r"strapdown_step: accel is \[nan"):
        strapdown_step(START, GYRO[0], [np.nan, 0, 0], 1)
