"""The GPU path, as far as it can be checked without a GPU, and against the CPU with one."""

import importlib.util
import os
import re
from dataclasses import replace

import numpy as np
import pytest
from support import LOOP, ROTORS, flight, python, same_bits, scenario, states

import polhode as ph
from polhode.examples import examples
from polhode.jit import cuda
from polhode.jit.stepping import Recording, Stepper
from polhode.jit.tables import Table
from polhode.jit.tracing import repeat
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

needs_numba_cuda = pytest.mark.skipif(
    not importlib.util.find_spec("numba_cuda"), reason="numba-cuda is not installed"
)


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
SCENARIOS = {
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


def small(kind, bodies=5):
    keys = np.arange(3.0)
    tables = Table.of((keys + 0.5,)), Table.of((keys, np.arange(bodies)[:, None] + keys))
    recordings = [
        Recording(look, np.array(after), np.arange(len(after)) + 1.0, outputs)
        for after in ([0, 2, 2, 3, 7], [7])
        for outputs in [[np.zeros((bodies, len(after), width)) for width in (2, 0, 1)]]
    ]
    parameters = (*tables, np.arange(bodies) * 1.0)
    return kind(every_operation, parameters, (0.25, 0.0), bodies, recordings=recordings)


def stepper_of(given, device="cuda", runs=3):
    return Job(load(given), Options.of(runs, 0, 1, device)).stepper


def assert_same(ours, theirs):
    assert same_bits(ours.states, theirs.states)
    for a, b in zip(ours._recordings, theirs._recordings, strict=True):
        assert all(map(same_bits, a.outputs, b.outputs))


def check_scenario(name):
    both = [stepper_of(SCENARIOS[name], device) for device in ("cuda", "cpu")]
    assert type(both[0]) is cuda.CudaStepper
    for stepper in both:
        stepper.advance(int(stepper._recordings[0].after_step[-1]), 1)
    assert np.isfinite(both[1]._recordings[0].outputs[0]).all()
    assert_same(*both)


def check_launches():
    """However the bodies and steps are cut into launches and calls, the result is the same."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cuda, "_MOST_BODIES", 2)
        patch.setattr(cuda, "_MOST_STEPS", 2)
        ours, theirs = small(cuda.CudaStepper), small(Stepper)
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

    for runs in (None, 70):
        given = scenario(vehicle__mass={"min": 1, "max": 2}, **SHORT)
        flown = (ph.simulate(given, runs=runs, device=device) for device in ("cuda", "cpu"))
        assert same_bits(*map(states, flown))
    studies = [ph.study(given, 70, device=device) for device in ("cuda", "cpu")]
    assert studies[0].to_arrow().equals(studies[1].to_arrow())


def check_memory():
    huge = small(cuda.CudaStepper)
    outputs = [np.broadcast_to(0.0, (5, 5, 10**11))]
    huge._recordings = [replace(huge._recordings[0], outputs=outputs), huge._recordings[1]]
    context = cuda._numba_cuda().current_context()
    with pytest.MonkeyPatch.context() as patch:
        room = context.get_memory_info()._replace(free=8e9)
        patch.setattr(type(context), "get_memory_info", lambda _: room)
        with pytest.raises(ph.InputError, match=r"20,000\.0 GB of the GPU's memory, and 8\.0 GB"):
            huge.advance(7, 1)


def check_all():
    for name in SCENARIOS:
        check_scenario(name)
    check_launches()
    check_memory()


def elsewhere(code, **variables):
    path = os.pathsep.join([here := os.path.dirname(__file__), os.path.dirname(here)])
    return python(
        f"import sys; sys.path += {path!r}.split({os.pathsep!r})\n{code}",
        env=os.environ | variables,
    )


@needs_numba_cuda
def test_numbas_simulator_gives_the_bits_of_the_cpu():
    elsewhere("import test_cuda; test_cuda.check_all()", NUMBA_ENABLE_CUDASIM="1")


@needs_numba_cuda
def test_a_gpu_gives_the_bits_of_the_cpu():
    try:
        cuda.require()
    except ph.InputError:
        pytest.skip("there is no GPU")
    check_all()


def assert_rounds_as_the_cpu(ptx):
    """An assembler may fuse a product with a sum unless the product names its rounding."""
    assert ".entry" in ptx
    assert "mul.rn.f64" in ptx
    assert not re.findall(r"\b(?:fma\.|mad\.\S*f64|mul\.f64|\S*\.approx|\S*\.f32|call\b)", ptx)


@needs_numba_cuda
def test_every_kind_of_operation_compiles_to_ptx():
    assert_rounds_as_the_cpu(small(cuda.CudaStepper).ptx())


@needs_numba_cuda
@pytest.mark.parametrize(
    "name", [n for n in examples() if example(n).get("integrator") != "dopri5"] + ["nasa-1"]
)
def test_every_fixed_step_example_and_an_adaptive_one_compile_to_ptx(name):
    assert_rounds_as_the_cpu(stepper_of(example(name), runs=8).ptx())


REFUSAL = """
import polhode as ph
assert "numba" not in sys.modules
try:
    ph.simulate("hover", device="cuda")
except ph.InputError as error:
    print(error)
"""


@needs_numba_cuda
def test_no_gpu_is_refused_with_a_remedy():
    said = elsewhere(REFUSAL, CUDA_VISIBLE_DEVICES="", NUMBA_ENABLE_CUDASIM="0")
    assert "no NVIDIA GPU" in said
    assert "--device cpu" in said


def test_a_missing_package_is_refused_with_a_remedy():
    said = elsewhere("sys.modules['numba_cuda'] = None" + REFUSAL)
    assert "numba-cuda is not installed" in said
    assert 'pip install ".[cuda]"' in said
