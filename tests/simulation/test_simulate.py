import tracemalloc

import numpy as np
import pytest
from scipy import stats
from support import same_bits, scenario, states

import polhode as ph
from polhode.scenario.dispersion import probabilities

MASSES = {"mean": 1.3, "std": 0.05}
PRODUCT = {"min": -0.002, "max": 0.002}
MOMENT = {"mean": 0.05, "std": 0.001}
EVERYTHING = {
    "world__gravity": {"min": 9.7, "max": 9.9},
    "vehicle__mass": MASSES,
    "vehicle__drag": {"min": 0, "max": 0.1},
    "vehicle__inertia": [[MOMENT if i == j else PRODUCT for j in range(3)] for i in range(3)],
    "initial__position": {"mean": [0, 0, 1], "std": "1 ft"},
    "initial__velocity": {"min": [-1, -1, 0], "max": [1, 1, 2]},
    "initial__attitude": {"euler": [{"min": 0, "max": "360 deg"}] * 3, "sequence": "ZYX"},
    "initial__angular_velocity": [{"mean": 0, "std": "100 deg/s"}] * 3,
    "control__thrust": {"mean": 13, "std": 1},
    "control__torque": [PRODUCT] * 3,
}


@pytest.mark.parametrize("runs", [2, 3, 4, 7, 9, 67])
def test_plain_python_one_run_and_lanes_agree_bit_for_bit(runs):
    flight = scenario(**EVERYTHING, duration=0.0505, sample_rate=70)
    lanes = states(ph.simulate(flight, runs, seed=3))
    assert same_bits(lanes, states(ph.simulate(flight, runs, seed=3, compiled=False)))
    assert same_bits(lanes[0], states(ph.simulate(flight, seed=3)))
    assert len(np.unique(lanes[:, -1, 0])) == runs


def test_a_run_does_not_depend_on_the_number_of_runs_or_workers():
    flight = scenario(**EVERYTHING)
    many = ph.simulate(flight, 1203, workers=3)
    assert len(many.parameters) == 25
    assert same_bits(states(many), states(ph.simulate(flight, 1203, workers=1)))
    assert same_bits(states(many)[:5], states(ph.simulate(flight, 5)))


def test_a_draw_depends_on_seed_run_and_name_alone():
    def masses(seed=0, **changes):
        return ph.Simulation(scenario(**changes), 50, seed).parameters["vehicle.mass"]

    assert same_bits(masses(vehicle__mass=MASSES), masses(**EVERYTHING))
    assert not np.isin(masses(1, **EVERYTHING), masses(**EVERYTHING)).any()
    assert same_bits(probabilities(0, "a", range(13, 19)), probabilities(0, "a", range(19))[13:])


def test_draws_are_independent_and_follow_their_distributions():
    drawn = ph.Simulation(scenario(**EVERYTHING), 20_000).parameters
    assert stats.kstest(drawn["vehicle.mass"], stats.norm(1.3, 0.05).cdf).pvalue > 0.01
    assert stats.kstest(drawn["world.gravity"], stats.uniform(9.7, 0.2).cdf).pvalue > 0.01
    correlations = np.corrcoef(list(drawn.values())) - np.eye(len(drawn))
    assert np.abs(correlations).max() < 4.5 / np.sqrt(20_000)


def test_each_run_flies_the_numbers_that_it_drew():
    run = ph.simulate(scenario(vehicle__mass=MASSES), 6)
    alone = ph.simulate(scenario(vehicle__mass=run.parameters["vehicle.mass"][5]))
    assert same_bits(states(run)[5], states(alone))


@pytest.mark.parametrize(("runs", "leading"), [(None, ()), (1, (1,)), (np.int64(3), (3,))])
def test_any_integer_runs_adds_a_leading_axis(runs, leading):
    run = ph.simulate(scenario(), runs)
    assert (run.time.shape, states(run).shape) == ((11,), (*leading, 11, 13))


@pytest.mark.parametrize(
    ("duration", "step", "rate", "times"),
    [
        (0.3, 0.1, None, [0, 0.1, 0.2, 0.3]),
        (0.25, 0.1, None, [0, 0.1, 0.2, 0.25]),
        (0.05, 0.1, None, [0, 0.05]),
        (1.0, 0.003, 4, [0, 0.25, 0.5, 0.75, 1]),
        (0.1, 0.1, 30, [0, 1 / 30, 2 / 30, 0.1]),
        (1.0005, 0.001, 0.01, [0, 1.0005]),
    ],
)
def test_rows_are_exactly_on_time(duration, step, rate, times):
    falling = scenario(initial=None, control=None, vehicle__drag=0, duration=duration, step=step)
    run = ph.simulate(falling | {"sample_rate": rate})
    assert run.time.tolist() == times
    # RK4 is exact for a parabola, so the height tells the time that was really reached.
    assert np.allclose(run.position[:, 2], -9.81 / 2 * run.time**2, rtol=1e-13, atol=0)


def test_the_sample_rate_does_not_change_the_flight():
    ends = [states(ph.simulate(scenario(sample_rate=rate)))[-1] for rate in (1, 77, 3000)]
    assert same_bits(ends[0], ends[1])
    assert same_bits(ends[0], ends[2])


def test_a_spin_that_outgrows_the_step_gets_a_warning():
    spun = scenario(
        initial=None, vehicle__inertia=[1e-5] * 3, step=0.01, control__torque=[0.002, 0, 0]
    )
    with pytest.warns(ph.InputWarning, match="at the end, the body turns 2 rad a step"):
        ph.simulate(spun)


@pytest.mark.filterwarnings("ignore:.*Shorten the step, or check the units")
@pytest.mark.parametrize("compiled", [True, False])
def test_a_diverged_run_is_named_with_its_time_and_the_others_finish(compiled):
    stiff = scenario(vehicle__drag={"min": 0, "max": 100}, step=0.01, sample_rate=100)
    with pytest.warns(ph.DivergenceWarning, match=r"diverged: run \d+ at t = 0\.0\d s"):
        run = ph.simulate(stiff, 20, compiled=compiled)
    assert 0 < len(run.diverged) < 20
    for number, rows in enumerate(states(run)):
        after = run.time >= run.diverged.get(number, np.inf)
        assert np.isnan(rows[after]).all()
        assert np.isfinite(rows[~after]).all()
    missing = np.isnan(run.position[..., 0])
    assert np.array_equal(np.isnan(run.attitude.as_matrix()).any(axis=(-1, -2)), missing)


@pytest.mark.filterwarnings("ignore:.*Shorten the step, or check the units")
def test_divergence_in_the_last_part_of_a_step_is_named():
    with pytest.warns(ph.DivergenceWarning):
        run = ph.simulate(scenario(duration=0.0005, initial__velocity=[1e160, 0, 0]))
    assert run.diverged == {0: 0.0005}


def test_output_that_would_not_fit_is_refused_with_the_remedy():
    with pytest.raises(ph.InputError, match=r"(?s)GB of memory.*Lower sample_rate"):
        ph.simulate(scenario(duration=1000, sample_rate=1000), runs=10**7)


def test_memory_beyond_the_output_is_under_500_bytes_a_run():
    flight, runs = scenario(**EVERYTHING, duration=0.002), 100_000
    ph.simulate(flight, 2000)
    tracemalloc.start()
    run = ph.simulate(flight, runs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak - states(run).nbytes) / runs < 500


@pytest.mark.parametrize(
    "bad", [{"runs": 0}, {"runs": 2.0}, {"runs": True}, {"seed": -1}, {"workers": 0}]
)
def test_bad_options_are_refused_by_name(bad):
    with pytest.raises(ph.InputError, match=f"{next(iter(bad))} must be a whole number"):
        ph.simulate("hover", **bad)
