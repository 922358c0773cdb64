"""A second call does not set up again, and gives what a first call would."""

import collections
import dataclasses
import gc
import sys
import tomllib
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import same_bits, states, toml

import polhode as ph
from polhode import memory, recent
from polhode.control.route import Route
from polhode.jit.stepping import Stepper
from polhode.jit.tracing import Trace
from polhode.scenario import source
from polhode.simulation.setup import Setup

MASS = {"min": 0.029, "max": 0.031}


def hop(**vehicle):
    return {
        "step": 0.002,
        "vehicle": {"preset": "crazyflie2", **vehicle},
        "control": {"type": "geometric"},
        "initial": {"position": [0, 0, 1]},
        "mission": [{"type": "line", "to": [0, 0.05, 1], "duration": 0.4}],
    }


def brick(**keys):
    vehicle = {"type": "rigid_body", "mass": 1, "inertia": [1, 2, 2.5]}
    return {"duration": 0.1, "step": 0.01, "vehicle": vehicle, **keys}


def afresh(*arguments, **keywords):
    recent.forget()
    return ph.simulate(*arguments, **keywords)


@pytest.fixture
def calls(monkeypatch):
    """The count of each kind of work."""
    counts = collections.Counter()

    def count(name, owner, attribute):
        def counted(*arguments, **keywords):
            counts[name] += 1
            return original(*arguments, **keywords)

        original = getattr(owner, attribute)
        monkeypatch.setattr(owner, attribute, counted)

    count("parse", tomllib, "loads")
    count("check", source, "checked")
    count("plan", Route, "finished")
    count("set up", Setup, "__init__")
    count("trace", Trace, "__init__")
    count("fly", Stepper, "advance")
    recent.forget()
    return counts


@pytest.mark.parametrize("kind", ["dict", "file", "example"])
@pytest.mark.parametrize("mass", [0.031, MASS, np.array([0.03, 0.031])])
def test_the_same_call_again_only_flies(calls, tmp_path, kind, mass):
    (file := tmp_path / "hop.toml").write_text(toml(hop()))
    scenario = {"dict": hop(), "file": file, "example": "tumbling-brick"}[kind]
    first = ph.simulate(scenario, 2, 7, overrides={"vehicle.mass": mass})
    assert calls["check"] == calls["set up"] == 1
    calls.clear()
    second = ph.simulate(scenario, 2, 7, overrides={"vehicle.mass": mass})
    assert calls == {"fly": 1}
    assert same_bits(states(first), states(second))


@pytest.mark.parametrize(
    "arguments",
    [
        lambda n: {"overrides": {"vehicle.mass": 0.03 + n / 1000}},
        lambda n: {"overrides": {"vehicle.mass": [0.03, 0.03 + n / 1000]}},
        lambda n: {"overrides": {"vehicle.mass": MASS, "imu.gyro_noise": 1e-3}, "seed": n},
        lambda n: {"overrides": {"vehicle.mass": MASS, "imu.gyro_noise": 1e-3}, "replay": n},
    ],
)
def test_other_numbers_are_flown_without_parsing_planning_or_tracing(calls, tmp_path, arguments):
    (file := tmp_path / "hop.toml").write_text(toml(hop()))
    first = ph.simulate(file, **arguments(1))
    calls.clear()
    second = ph.simulate(file, **arguments(2))
    assert calls.keys() <= {"check", "set up", "fly"}
    alone = afresh(file, **arguments(2))
    assert same_bits(states(second), states(alone))
    assert not same_bits(states(second), states(first))
    assert second.imu is None or same_bits(second.imu.gyro, alone.imu.gyro)


def test_a_precision_is_checked_once_too(calls):
    for precision in ("float32", "float64", "float32"):
        calls.clear()
        assert source.load(brick(), None, precision).scenario.precision == precision
    assert not calls


def test_a_number_beside_a_distribution_is_not_taken_from_an_earlier_trace():
    for drag in (0.0, 0.01, 0.02):
        run = ph.simulate(hop(mass=MASS, drag=drag), 2)
    assert same_bits(states(run), states(afresh(hop(mass=MASS, drag=drag), 2)))


def test_a_dict_or_an_array_that_is_changed_in_place_is_seen():
    scenario, gravity = brick(initial={"velocity": np.zeros(3)}), np.array([1.0, 2.0])
    for speed in (1.0, 2.0, 1.0):
        scenario["initial"]["velocity"][0] = gravity[1] = speed
        run = ph.simulate(scenario, overrides={"world.gravity": gravity})
        assert run.velocity[1, -1] == pytest.approx([speed, 0, -0.1 * speed])


def test_true_is_refused_after_one_was_taken():
    ph.simulate(brick(world={"gravity": 1}))
    with pytest.raises(ph.InputError, match=r"world\.gravity"):
        ph.simulate(brick(world={"gravity": True}))


def test_an_edited_file_is_seen_and_so_is_one_that_it_names(tmp_path):
    file, keys = tmp_path / "brick.toml", ("accelerometer", "gyroscope")
    noise = "".join(f"{k}_noise_density: 0.1\n{k}_random_walk: 0.1\n" for k in keys)
    for gravity, rate in ((1, 100), (2, 100), (2, 50), (1, 100)):
        file.write_text(toml(brick(world={"gravity": gravity}, imu={"kalibr": "imu.yaml"})))
        (tmp_path / "imu.yaml").write_text(f"{noise}update_rate: {rate}\n")
        run = ph.simulate(file)
        assert run.velocity[-1, 2] == pytest.approx(-0.1 * gravity)
        assert run.imu.time[1] == pytest.approx(1 / rate)


def test_each_call_gives_its_warnings_and_only_its_own():
    odd = brick(initial={"attitude": {"wxyz": [2, 0, 0, 0]}}, wind={"velocity": [1, 0, 0]})
    odd["vehicle"] |= {"inertia": [1, 1, 5]}

    def said(rate, seed):
        changes = {"vehicle.mass": MASS, "initial.angular_velocity": [rate, 0, 0]}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            ph.simulate(odd, 2, seed, overrides=changes)
        return [str(each.message) for each in caught]

    recent.forget()
    calm, fast = said(1, 0), said(150, 0)
    assert (len(calm), len(fast)) == (3, 4)
    assert [said(1, 0), said(150, 0), said(1, 1), said(150, 1)] == [calm, fast] * 2


def test_a_check_of_drawn_numbers_names_the_run_of_its_own_call():
    for run in (1, 2):
        speeds = np.where(np.arange(3) == run, 9000.0, 0.0)
        with pytest.raises(ph.InputError, match=f"not below max_speed in run {run}"):
            ph.simulate(hop(), overrides={"vehicle.rotors.min_speed": speeds})


def test_memory_is_asked_for_at_each_call(monkeypatch):
    ph.simulate(brick())
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available", lambda: 0)
    with pytest.raises(ph.InputError, match="of memory"):
        ph.simulate(brick())


def mutables(item):
    if isinstance(item, np.ndarray | dict | list):
        yield item
    if isinstance(item, ph.SO3):
        yield item._numbers
    elif isinstance(item, dict | list | tuple):
        for each in item.values() if isinstance(item, dict) else item:
            yield from mutables(each)
    elif hasattr(item, "__dataclass_fields__"):
        yield from mutables(tuple(vars(item).values()))


@pytest.mark.parametrize("runs", [None, 3])
def test_results_share_nothing_that_can_be_changed(runs):
    scenario = brick(world={"type": "wgs84"}, imu=True, fixes={"rate": 50})
    scenario["vehicle"] |= {"mass": MASS, "inertia": [1, 2, {"min": 2, "max": 3}]}
    scenario |= {"events": [{"type": "apogee"}], "initial": {"velocity": [0, 0, 0.5]}}
    first, second = (list(mutables(ph.simulate(scenario, runs))) for _ in range(2))
    assert len(first) > 20
    for ours in first:
        for theirs in second:
            are_arrays = isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray)
            assert not (np.shares_memory(ours, theirs) if are_arrays else ours is theirs)


@pytest.mark.parametrize("runs", [None, 3])
def test_a_result_is_what_the_checked_constructor_would_make(runs):
    run = ph.simulate(hop() | {"world": {"type": "wgs84"}, "epoch": "2030-01-01T00:00:00Z"}, runs)
    assert dataclasses.replace(run).to_arrow().equals(run.to_arrow(), check_metadata=True)


def test_a_simulation_that_redraws_its_runs_changes_no_later_call():
    scenario = hop(mass=MASS)
    before, masses = ph.simulate(scenario, 2), ph.Simulation(scenario, 2).parameters
    ph.Simulation(scenario, 2).reset(redraw=True)
    assert same_bits(states(ph.simulate(scenario, 2)), states(before))
    (sim := ph.Simulation(scenario, 2)).step(steps=200)
    assert same_bits(sim.parameters["vehicle.mass"], masses["vehicle.mass"])
    assert same_bits(sim.position, before.position[:, -1])


def test_threads_may_fly_one_scenario_at_once():
    def fly(seed):
        return states(ph.simulate(hop(mass=MASS), 2, seed % 10))

    alone, interval = [fly(seed) for seed in range(10)], sys.getswitchinterval()
    recent.forget()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(fly, sorted(range(40), key=lambda n: n % 10)))
    finally:
        sys.setswitchinterval(interval)
    assert all(same_bits(each, alone[n // 4]) for n, each in enumerate(together))


def test_little_memory_stays_in_use():
    scenario = brick(duration=0.01)
    scenario["vehicle"] |= {"mass": MASS}
    for runs in (None, 2, 1000):  # Loops are kept, for each width.
        ph.simulate(scenario, runs)
    ph.simulate(scenario, overrides={"vehicle.mass": np.linspace(1, 2, 1000)})
    ph.simulate(scenario, overrides={"duration": 10})
    tracemalloc.start()
    try:
        ph.simulate(scenario, 100_000)
        ph.simulate(scenario, overrides={"vehicle.mass": np.linspace(1, 2, 100_000)})
        ph.simulate(scenario, overrides={"duration": 1000})
        for seed in range(100):
            ph.simulate(scenario, 20, seed)
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 8 * 100_000  # One array of the large ensembles.
