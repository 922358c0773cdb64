import numpy as np
import pytest
from support import EPS, Coning, angle_between, hamilton, same_bits, turn

import polhode as ph
from polhode.algebra import quaternion, so3
from polhode.algebra.vector import Vec3
from polhode.attitude import quaternion_derivative, renormalize, step_constant_rate
from polhode.jit.stepping import Recording, Stepper


@pytest.mark.parametrize("t", [0.0, 0.37, 2.0, 11.3])
def test_derivative_of_coning_matches_a_central_difference(t):
    difference = (Coning.attitude(t + 1e-6) - Coning.attitude(t - 1e-6)) / 2e-6
    derivative = quaternion_derivative(Coning.attitude(t), Coning.rate(t))
    assert np.abs(derivative - difference).max() < 1e-8


def test_a_million_constant_rate_steps_stay_unit_and_on_course():
    rate, start = np.array([0.4, -1.3, 7.0]), turn([0.2, 0.1, -0.3])

    def step(rate, state, _):
        raw = state[0] @ so3.ROTATIONS.exp_map(rate * 1e-4)
        return so3.step_constant_rate(state[0], rate, 1e-4), quaternion.squared_norm(raw)

    output = np.empty((1, 10**6, 5))
    Stepper(
        step,
        Vec3(*rate),
        (quaternion.Quat(*start), 1.0),
        1,
        recordings=[
            Recording(
                lambda rate, state, _: state, np.arange(1, 10**6 + 1), np.zeros(10**6), [output]
            )
        ],
    ).advance(10**6, 1)
    path, raw_squared = output[0, :, :4], output[0, :, 4]
    # Each step of that loop is the public function's.
    assert same_bits(step_constant_rate(path[:-1], rate, 1e-4), path[1:])
    assert np.abs(np.linalg.norm(path, axis=1) - 1).max() < 1e-12
    assert np.abs(np.sqrt(raw_squared) - 1).max() <= 16 * EPS
    assert angle_between(path[-1], hamilton(start, turn(rate * 100))) < 1e-9


@pytest.mark.parametrize("dt", [0.0, 1e-300, 0.01, -0.3, 25.0])
def test_a_step_of_any_length_is_exact(dt):
    start, rate = turn([0.2, 0.1, -0.3]), np.array([0.4, -1.3, 7.0])
    error = step_constant_rate(start, rate, dt) - hamilton(start, turn(rate * dt))
    assert np.abs(error).max() <= 4 * EPS * max(1, np.linalg.norm(rate * dt))


@pytest.mark.parametrize("scale", [1.0, 3.0, 1e200, 1e-200, 1e308, 2.3e-308, 1e101, 1e-99])
@pytest.mark.parametrize("count", [1, 5000])
def test_renormalize_works_at_any_scale(scale, count):
    unit = np.array([1.0, -2.0, 2.0, 4.0]) / 5
    assert np.abs(renormalize(np.tile(unit * scale, (count, 1))) - unit).max() <= 2 * EPS


@pytest.mark.parametrize(
    ("w", "cause"),
    [(0.0, "zero"), (1e-310, "subnormal"), (np.inf, "not finite"), (np.nan, "not finite")],
)
@pytest.mark.parametrize("count", [3, 5000])
def test_renormalize_names_the_first_bad_length(w, cause, count):
    batch = np.ones((count, 4))
    batch[1], batch[2] = [w, 0, 0, 0], np.nan
    with pytest.raises(ph.InputError, match=f"index 1.*{cause}"):
        renormalize(batch)
    with pytest.raises(ph.InputError, match=cause):
        step_constant_rate(batch[1], [0, 0, 1], 0.1)


def test_batches_broadcast_and_equal_single_calls(rng):
    wxyz, rate, dt = rng.normal(size=(1700, 1, 4)), rng.normal(size=(3, 3)), rng.normal(size=3)
    stepped = step_constant_rate(wxyz, rate, dt)
    assert stepped.shape == (1700, 3, 4)
    assert same_bits(stepped[5, 2], step_constant_rate(wxyz[5, 0], rate[2], dt[2]))


def test_float32_gives_float32():
    wxyz, rate = np.float32([1, 0, 0, 0]), np.float32([0, 0, 1])
    assert step_constant_rate(wxyz, rate, 0.1).dtype == np.float32
    assert quaternion_derivative(wxyz, rate.astype(float)).dtype == np.float64


def test_a_product_of_quaternions_written_with_a_star_is_refused():
    with pytest.raises(TypeError, match="p @ q"):
        ph.Quat(1.0, 0.0, 0.0, 0.0) * ph.Quat(0.0, 1.0, 0.0, 0.0)
