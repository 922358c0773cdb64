"""The GPU path, as far as it can be checked without a GPU, and against the CPU with one."""

import functools
import importlib.util
import os
import pickle
import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import cupy_stand_in
import numpy as np
import pytest
from random_programs import random_start, random_step
from support import LOOP, ROTORS, flight, python, same_bits, scenario, states

import polhode as ph
from benchmarks import gpu
from polhode.examples import examples
from polhode.gym import FlightVectorEnv
from polhode.gym.scenarios import REGISTERED
from polhode.jit import cuda
from polhode.jit.devices import is_on_gpu, on_device, on_host, require_gpu
from polhode.jit.stepping import Recording, Stepper
from polhode.jit.tables import Table
from polhode.jit.tracing import repeat
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

pytestmark = pytest.mark.filterwarnings("ignore:.*float32 cannot meet")

needs_cupy = pytest.mark.skipif(
    not importlib.util.find_spec("cupy"), reason="CuPy is not installed"
)


@pytest.fixture(params=["stand_in", "hardware"])
def _gpu(request, monkeypatch):
    if request.param == "stand_in":
        cupy_stand_in.install(monkeypatch)
    try:
        require_gpu()
    except ph.InputError:
        pytest.skip("there is no GPU")


on_a_gpu = pytest.mark.usefixtures("_gpu")
in_both_precisions = pytest.mark.parametrize("precision", ["float64", "float32"])


def example(name, **changes):
    return load(name).given | changes


def spring(state, k):
    return {"force_world": state.position * (-k if state.position.z > 1.99 else k)}


SHORT = {"duration": 0.1, "step": 0.005}
FALL = {
    "initial": {"position": [0, 0, 0.02], "velocity": {"mean": [1, 0, 0.2], "std": 0.05}},
    "events": [{"type": "apogee"}, {"type": "impact"}],
    "duration": 0.2,
    "step": 0.03,
}


def tank(t, fuel, flow, opened, mach, table):
    thrust = ph.math.interp(t + mach, [0, 0.02, 0.05, 1], table) * (1 - opened)
    place = {"added_mass": fuel, "added_mass_position": [0.1 * fuel, ph.math.sin(t), 0]}
    return place | {"force_body": [0, 0, thrust], "fuel_rate": -flow * thrust}


WHEELS = {"inertia": 1e-4, "max_torque": 0.01, "max_speed": 600, "initial_speed": 100}
TANK = {"function": tank, "state": {"fuel": 1}, "inputs": {"flow": [0.1, 1]}}
SCENARIOS = {
    "wheels, mass, a flag and metrics": flight(
        vehicle__wheels=WHEELS,
        model=TANK | {"parameters": {"table": {"mean": [0, 30, 20, 5], "std": 1}}},
        events=[{"function": lambda fuel: fuel - 0.9, "name": "opened"}],
        metrics={"q": {"max": "dynamic_pressure"}},
        **SHORT,
    ),
    "mission and sensors": example("mission", duration=0.06, sample_rate=70),
    "rotors, gusts and ground": flight(
        vehicle__rotors=ROTORS | {"time_constant": 0.02},
        vehicle__drag={"min": 0.01, "max": 0.02},
        initial={"position": [0, 0, 0]},
        ground={"height": 0},
        wind={"gusts": {"intensity": 1, "length": 9, "speed": 5, "rate": 100}},
        control={"type": "geometric", "rate": 100},
        mission=[{"type": "line", "to": {"mean": [0, 0, 0.1], "std": 0.01}, "duration": 0.5}],
        **SHORT,
    ),
    "a loop": flight(
        control={"type": "geometric", "rate": 100}, mission=[LOOP | {"duration": 9}], **SHORT
    ),
    "events": flight(**FALL),
    "dopri5 and events": flight(integrator="dopri5", **FALL),
    "the Earth": example("nasa-9", duration=1),
    "a user's model": flight(
        model={"function": spring, "parameters": {"k": {"min": 1, "max": 2}}}, **SHORT
    ),
}


def every_operation(parameters, state, number):
    """A loop that swaps what it carries, forks, tables, words, and a division by zero."""
    (shared, own, limit), (x, _) = parameters, state
    a, b, _ = repeat(lambda s: s[2] < limit, lambda s: (s[1], s[0], s[2] + 1.0), (x, number, 0.0))
    return a + ph.math.exp(-abs(b)) * shared[number - 2.0][0] + own.find(number)[1], 1.0 / (
        number - 2.0
    )


def look(parameters, state, argument):
    return state[0] * argument, state[1], 1.0 * (state[0] > 3.0)


def small(device, bodies=5):
    keys = np.arange(3.0)
    tables = Table.of((keys + 0.5,)), Table.of((keys, np.arange(bodies)[:, None] + keys))
    recordings = [
        Recording(look, np.array(after), np.arange(len(after)) + 1.0, outputs)
        for after in ([0, 2, 2, 3, 7], [7])
        for outputs in [[np.zeros((bodies, len(after), width)) for width in (2, 0, 1)]]
    ]
    parameters = (*tables, np.arange(bodies) * 1.0)
    start = 0.25, 0.0
    return Stepper(every_operation, parameters, start, bodies, recordings=recordings, device=device)


def stepper_of(given, device="cuda", runs=3, precision=None):
    return Job(load(given, None, precision), Options.of(runs, 0, 1, device)).stepper


def assert_same(ours, theirs):
    assert same_bits(ours.states, theirs.states)
    for a, b in zip(ours.back_end.recordings, theirs.back_end.recordings, strict=True):
        assert all(map(same_bits, a.outputs, b.outputs))


@on_a_gpu
@in_both_precisions
@pytest.mark.parametrize("name", [*SCENARIOS, *examples()])
def test_a_scenario_gives_the_bits_of_the_cpu(name, precision):
    """The bundled ones are flown whole."""
    both = [
        stepper_of(SCENARIOS.get(name, name), device, 3, precision) for device in ("cuda", "cpu")
    ]
    assert "__global__" in both[0].text
    rows = both[1].back_end.recordings[0]
    for stepper in both:
        stepper.advance(int(rows.after_step[-1]), 1)
    assert np.isfinite(rows.outputs[0]).all()
    assert_same(*both)


@on_a_gpu
def test_cutting_bodies_and_steps_into_launches_and_calls_changes_nothing(monkeypatch):
    monkeypatch.setattr(cuda, "_MOST_BODIES", 2)
    monkeypatch.setattr(cuda, "_MOST_STEPS", 2)
    ours, theirs = small("cuda"), small("cpu")
    for steps in (0, 1, 2, 4):
        ours.advance(steps, 1, (done := []).append)
        theirs.advance(steps, 1)
        assert_same(ours, theirs)
        assert done == sorted(done)
        assert done[-1] == pytest.approx(1)

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ours.advance(9, 1, interrupt)
    assert_same(ours, theirs)


@on_a_gpu
@in_both_precisions
def test_simulate_gives_the_bits_of_the_cpu(precision):
    given = scenario(vehicle__mass={"min": 1, "max": 2}, precision=precision, **SHORT)
    for runs in (None, 70):
        flown = (ph.simulate(given, runs=runs, device=device) for device in ("cuda", "cpu"))
        assert same_bits(*map(states, flown))


def fuse(t, end):
    return {"force_world": [0, 0, ph.math.sqrt(end - t)]}


DOOMED = {"function": fuse, "parameters": {"end": {"min": 0.05, "max": 0.15}}}


@on_a_gpu
@in_both_precisions
@pytest.mark.filterwarnings("ignore::polhode.DivergenceWarning")
def test_a_study_with_runs_that_diverge_gives_the_table_of_the_cpu(precision):
    given = scenario(model=DOOMED, precision=precision, duration=0.102, step=0.005)
    ours, theirs = (ph.study(given, 70, device=device) for device in ("cuda", "cpu"))
    assert 20 < theirs.outcomes["diverged"] < 50
    assert ours.outcomes == theirs.outcomes
    assert all(same_bits(ours[name], theirs[name]) for name in ("t", "pz", "vz", "peak_speed"))
    for part in ("count", "min", "max", "mean", "std"):  # A GPU adds up in another order.
        a, b = (getattr(each.envelopes["vz"], part) for each in (ours, theirs))
        np.testing.assert_allclose(a, b, rtol=1e-12, atol=1e-15)


def test_a_study_fetches_no_rows(monkeypatch):
    cupy_stand_in.install(monkeypatch)
    before = cupy_stand_in.traffic.fetched
    found = ph.study(scenario(duration=10, step=0.001), 256, device="cuda", chunk=256)
    rows = 256 * len(found.envelopes["pz"].time) * 13 * 8
    assert cupy_stand_in.traffic.fetched - before < 0.05 * rows


SENSED = SCENARIOS["rotors, gusts and ground"] | {
    "imu": {"rate": 100, "gyro_noise": 1e-3, "accel_walk": 1e-3},
    "events": [{"type": "altitude", "altitude": 1e-3}],
}


def everything_of(sim):
    arrays = [sim.state, sim.position, sim.imu, sim.wanted, sim.elapsed, *sim.extras.values()]
    assert all(is_on_gpu(each) == is_on_gpu(arrays[0]) for each in arrays)
    arrays += [sim.attitude.as_wxyz(), sim.events["altitude"].time, *sim.parameters.values()]
    return np.concatenate([np.ravel(on_host(each)) for each in arrays])


@on_a_gpu
@in_both_precisions
@pytest.mark.filterwarnings("ignore::polhode.DivergenceWarning", "ignore::polhode.InputWarning")
def test_a_simulation_does_all_that_it_does_on_the_cpu(precision):
    def flown(device):
        sim = ph.Simulation(SENSED, 5, precision=precision, device=device)
        assert is_on_gpu(sim.state) == (device == "cuda")
        sim.step(steps=70)
        yield everything_of(sim)
        sim.step(on_device(device, np.outer(np.arange(5.0), [9, 0.01, 0, 0])), 3)
        sim.reset([1, 3], redraw=True)
        sim.step(inputs={f"rotor_{n}": [600, 650, 700, 750, 800] for n in (1, 2, 3, 4)})
        yield everything_of(sim)
        state = on_host(sim.state)
        state[2, [2, 10, 11, 12]], state[4, 2:6] = (9, 1e30, 1e30, 1e30), (0.01, 0, 0, -30)
        sim.state = on_device(device, state)
        sim = pickle.loads(pickle.dumps(sim))
        sim.step([12, 0, 0, 0], 9)
        assert ([*sim.diverged], [*sim.crashed]) == ([2], [4])
        yield everything_of(sim)
        sim.reset()
        yield on_host(sim.derivative(state=[0, 0, 1, 1, 0, 0, 1, 0, 0, 0, 1, 2, 3]))

    assert all(map(same_bits, flown("cuda"), flown("cpu")))


@on_a_gpu
def test_a_users_model_that_sets_off_an_alarm_is_stepped_as_on_the_cpu():
    def flown(device):
        sim = ph.Simulation(scenario(model=DOOMED, step=0.001), 5, device=device)
        with pytest.warns(ph.DivergenceWarning):
            [sim.step(steps=20) for _ in range(5)]
        return sim.diverged, on_host(sim.state)

    ours, theirs = flown("cuda"), flown("cpu")
    assert ours[0] == theirs[0]
    assert same_bits(ours[1], theirs[1])


def test_steps_of_a_simulation_move_nothing_of_the_size_of_its_runs(monkeypatch):
    cupy_stand_in.install(monkeypatch)
    sim, traffic = ph.Simulation("hover", 20_000, device="cuda"), cupy_stand_in.traffic
    commands = cupy_stand_in.Foreign(np.tile(np.float32([13, 0, 0, 0]), (20_000, 1)))
    before = traffic.sent + traffic.fetched
    sim.step(commands, 2)
    state = sim.state
    assert traffic.sent + traffic.fetched - before < 20_000
    assert on_host(state)[:, 5] == pytest.approx(0.002 * (13 / 1.3 - 9.81), rel=1e-4)
    with pytest.raises(ph.InputError, match=r"commands for run 0 .* is not finite"):
        sim.step(cupy_stand_in.Foreign([np.nan, 0, 0, 0]))


@on_a_gpu
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_environment_stays_on_the_gpu_and_equals_the_cpus(mode):
    def flown(device):
        how = {"autoreset_mode": mode, "precision": "float32", "max_distance": 1.0}
        envs = FlightVectorEnv(6, scenario=REGISTERED["polhode/Track-v0"], device=device, **how)
        found, rng = [envs.reset(seed=1)[0]], np.random.default_rng(0)
        for _ in range(40):
            *arrays, info = envs.step(on_device(device, rng.uniform(-1, 0, (6, 4))))
            found += arrays
        assert info["run"].max() >= 9
        assert all(is_on_gpu(each) == (device == "cuda") for each in found)
        return [on_host(each) for each in found]

    for ours, theirs in zip(flown("cuda"), flown("cpu"), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-7)  # By CuPy's sines and sums.


def random_stepper(seed, device):
    return Stepper(random_step(seed), *random_start(seed, 99), 99, device=device)


@on_a_gpu
def test_a_random_program_gives_the_bits_of_the_cpu():
    both = [random_stepper(0, device) for device in ("cuda", "cpu")]
    for stepper in both:
        stepper.advance(3, 1)
    assert_same(*both)


def test_too_little_memory_is_refused_with_a_remedy(monkeypatch):
    cupy, huge = cupy_stand_in.install(monkeypatch), small("cuda")
    recordings = huge.back_end.recordings
    recordings[0] = replace(recordings[0], outputs=[np.broadcast_to(0.0, (5, 5, 10**11))])
    with pytest.raises(ph.InputError, match=r"20,000\.0 GB of the GPU's memory, and 8\.0 GB"):
        huge.advance(7, 1)

    def full(*_, **__):
        raise MemoryError

    with pytest.raises(ph.InputError, match=r"of the GPU's memory, and 8\.0 GB is free"):
        on_device("cuda", np.broadcast_to(0.0, (10**8, 13)))

    sim = ph.Simulation("hover", device="cuda")
    with monkeypatch.context() as patched:
        patched.setattr(cupy_stand_in.DeviceArray, "copy", full, raising=False)
        with pytest.raises(ph.InputError, match="would take more of the GPU's memory"):
            sim.step()

    cupy.empty = full
    with pytest.raises(ph.InputError, match=r"could not allocate that\.\nLower sample_rate"):
        small("cuda").advance(7, 1)


@functools.cache
def ptx(text):
    """By NVRTC, which needs no GPU."""
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram(text, "advance.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*cuda.OPTIONS, "-ftz=true", "-arch=compute_80"])
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    return nvrtc.getPTX(program).decode()


def assert_rounds_as_the_cpu(stepper):
    """An assembler may fuse a product with a sum unless the product names its rounding."""
    code = ptx(stepper.text)
    assert ".entry advance(" in code
    assert "mul.rn." in code
    loose = r"(?:fma|mad)\.\S*f64|mad\.\S*f32|mul\.(?:ftz\.)?f\d\d|\S*\.(?:approx|full)|call\b"
    assert not re.findall(rf"\b(?:{loose})", code)
    is_single = "fmaf(" in stepper.text
    assert ("fma.rn.ftz.f32" in code) == bool(re.search(r"\w\.f32", code)) == is_single


@needs_cupy
@pytest.mark.parametrize("seed", range(3))
def test_a_random_program_compiles_to_ptx(seed):
    assert_rounds_as_the_cpu(random_stepper(seed, "cuda"))


@needs_cupy
@in_both_precisions
@pytest.mark.parametrize("name", examples())
def test_every_example_compiles_to_ptx(name, precision):
    assert_rounds_as_the_cpu(stepper_of(name, runs=8, precision=precision))


@needs_cupy
def test_cupy_has_all_that_the_stand_in_has(monkeypatch):
    import cupy

    def compare(ours, theirs):
        for name in (name for name in vars(ours) if not name.startswith("_")):
            assert hasattr(theirs, name)
            if isinstance(getattr(ours, name), SimpleNamespace):
                compare(getattr(ours, name), getattr(theirs, name))

    cupy.RawKernel(small("cuda").text, "advance", options=cuda.OPTIONS)
    assert issubclass(cupy.cuda.memory.OutOfMemoryError, MemoryError)
    assert cupy.get_default_memory_pool().free_bytes
    assert cupy.cuda.Stream.synchronize
    assert all(hasattr(cupy.ndarray, name) for name in (*cupy_stand_in.METHODS, "data", "get"))
    assert all(hasattr(cupy, name) for name in cupy_stand_in.FUNCTIONS)
    compare(cupy_stand_in.install(monkeypatch), cupy)


REFUSAL = """
import sys, polhode as ph
ph.simulate("hover")
assert "cupy" not in sys.modules
try:
    ph.simulate("hover", device="cuda")
except ph.InputError as error:
    print(error)
"""


@needs_cupy
def test_no_gpu_is_refused_with_a_remedy():
    said = python(REFUSAL, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert "no NVIDIA GPU" in said
    assert "--device cpu" in said


def test_a_missing_package_is_refused_with_a_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(
        ph.InputError, match=r'CuPy is not installed\.\nRun pip install "\.\[cuda]"'
    ):
        ph.simulate("hover", device="cuda")


def test_a_missing_compiler_is_refused_with_a_remedy(monkeypatch):
    def missing():
        raise RuntimeError("libnvrtc.so.13")

    cupy_stand_in.install(monkeypatch).cuda.nvrtc.getVersion = missing
    with pytest.raises(ph.InputError, match=r"NVRTC, was not found\.\nRun pip install"):
        ph.simulate("hover", device="cuda")


def test_the_command_that_checks_a_gpu_passes_a_sound_one_and_fails_another(monkeypatch, capsys):
    cupy_stand_in.install(monkeypatch)
    for name, small in {"RUNS": 64, "STEPS": 10, "CHECKED_RUNS": 3}.items():
        monkeypatch.setattr(gpu, name, small)
    monkeypatch.setattr(gpu, "examples", lambda: ["flip"])
    monkeypatch.setattr(gpu, "jax_forms", lambda _: {})
    monkeypatch.setattr(gpu, "PRECISIONS", ["float32"])
    assert gpu.main() == 0
    assert "Closed loop with rotors, at 500 Hz | float32" in capsys.readouterr().out

    get = cupy_stand_in.DeviceArray.get
    monkeypatch.setattr(cupy_stand_in.DeviceArray, "get", lambda x: get(x) * (1 + 1e-15))
    assert gpu.main() == 1
    assert "| flip | float32 | DIFFERS" in capsys.readouterr().out
