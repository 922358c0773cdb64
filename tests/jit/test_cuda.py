"""The GPU path, as far as it can be checked without a GPU, and against the CPU with one."""

import functools
import importlib.util
import os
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
from polhode.examples import examples
from polhode.jit import cuda
from polhode.jit.devices import require_gpu
from polhode.jit.stepping import Recording, Stepper
from polhode.jit.tables import Table
from polhode.jit.tracing import repeat
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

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


def stepper_of(given, device="cuda", runs=3):
    return Job(load(given), Options.of(runs, 0, 1, device)).stepper


def assert_same(ours, theirs):
    assert same_bits(ours.states, theirs.states)
    for a, b in zip(ours.back_end.recordings, theirs.back_end.recordings, strict=True):
        assert all(map(same_bits, a.outputs, b.outputs))


@on_a_gpu
@pytest.mark.parametrize("name", [*SCENARIOS, *examples()])
def test_a_scenario_gives_the_bits_of_the_cpu(name):
    """The bundled ones are flown whole."""
    both = [stepper_of(SCENARIOS.get(name, name), device) for device in ("cuda", "cpu")]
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
def test_simulate_and_study_give_the_bits_of_the_cpu():
    given = scenario(vehicle__mass={"min": 1, "max": 2}, **SHORT)
    for runs in (None, 70):
        flown = (ph.simulate(given, runs=runs, device=device) for device in ("cuda", "cpu"))
        assert same_bits(*map(states, flown))
    studies = [ph.study(given, 70, device=device) for device in ("cuda", "cpu")]
    assert studies[0].to_arrow().equals(studies[1].to_arrow())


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

    def full(*_):
        raise MemoryError

    cupy.empty = full
    with pytest.raises(ph.InputError, match=r"could not allocate that\.\nLower sample_rate"):
        small("cuda").advance(7, 1)


@functools.cache
def ptx(text):
    """By NVRTC, which needs no GPU."""
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram(text, "advance.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*cuda.OPTIONS, "-arch=compute_80"])
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    return nvrtc.getPTX(program).decode()


def assert_rounds_as_the_cpu(stepper):
    """An assembler may fuse a product with a sum unless the product names its rounding."""
    code = ptx(stepper.text)
    assert ".entry advance(" in code
    assert "mul.rn.f64" in code
    assert not re.findall(r"\b(?:fma\.|mad\.\S*f64|mul\.f64|\S*\.approx|\S*\.f32|call\b)", code)


@needs_cupy
@pytest.mark.parametrize("seed", range(3))
def test_a_random_program_compiles_to_ptx(seed):
    assert_rounds_as_the_cpu(random_stepper(seed, "cuda"))


@needs_cupy
@pytest.mark.parametrize("name", examples())
def test_every_example_compiles_to_ptx(name):
    assert_rounds_as_the_cpu(stepper_of(name, runs=8))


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
    compare(cupy_stand_in.DeviceArray, cupy.ndarray)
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
