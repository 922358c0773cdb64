import math
import re
import tracemalloc

import cupy_stand_in
import numpy as np
import pytest
from lane_code import faults
from support import python, same_bits

from polhode.algebra.vector import ZERO, Vec3
from polhode.jit import Lookup, branches, repeat, select, sqrt, to_integer, value
from polhode.jit.backends.numpy import function as on_arrays
from polhode.jit.loops import Map, Scan
from polhode.jit.program import Program
from polhode.jit.stepping import Recording, Stepper
from polhode.jit.tracing import Untraceable


@value
class Clock:
    steps: int
    position: Vec3


def tick(every, clock):
    return Clock(clock.steps + 1, select(clock.steps % every.steps == 0, ZERO, clock.position))


def test_inputs_outputs_and_state_have_names_and_kinds():
    program = Program.over(tick, "clock", every=Clock(1, ZERO), clock=Clock(0, ZERO))
    carried = [program.inputs[position] for position in program.carried]
    assert carried[:2] == [("clock.steps", "integer"), ("clock.position.x", "real")]
    assert program.output_names == tuple(name for name, _ in carried)
    names = "every", "every.steps", "every.position", "clock.position.z", "clo"
    assert [bool(program.used & {*program.positions(name)}) for name in names] == [
        True,
        True,
        False,
        True,
        False,
    ]


def test_a_counter_that_turns_real_is_refused_by_name():
    with pytest.raises(Untraceable, match=r"clock\.steps is a counter.*\n.*to_integer"):
        Program.over(lambda c: Clock(c.steps + 1.0, ZERO), "clock", clock=Clock(0, ZERO))


def test_whole_division_is_pythons_for_large_and_negative_counters(rng):
    divisors = rng.choice([-1, 1], 2000) * (2.0 ** rng.uniform(0, 50, 2000)).astype(np.int64)
    counts = rng.integers(-(2**52), 2**52, 2000) // divisors * divisors + rng.integers(-1, 2, 2000)

    def divided(a, b):
        return a.steps // b.steps, a.steps % b.steps, a.steps % b.steps == 0

    found = Map(divided, 3, compiled=True)(Clock(counts, ZERO), Clock(divisors, ZERO))
    truth = np.column_stack([*np.divmod(counts, divisors), counts % divisors == 0])
    assert same_bits(found, truth * 1.0)


def test_a_loop_may_start_a_real_sum_at_the_integer_zero():
    def sums(x):
        start = 0, 0
        return repeat(lambda s: s[0] < to_integer(x[0]), lambda s: (s[0] + 1, s[1] + x[1]), start)

    assert Program.of(sums, 2).as_python()(3.5, 0.25) == (3.0, 0.75)


DIGEST = """
from polhode.jit import Lookup
from polhode.jit.program import Program
program = Program.of(lambda x: Lookup([1.0, 2.0])[x[0]] * x[1], 2)
"""


def test_a_stored_program_is_plain_and_its_digest_is_the_same_in_another_process():
    exec(DIGEST, scope := {})
    program = scope["program"]
    assert Program.restored(eval(repr(program.stored()), {})) == program
    assert Program.restored((0, *program.stored()[1:])) is None
    assert python(DIGEST + "print(program.digest)") == program.digest
    assert Program.of(lambda x: Lookup([1.0, 3.0])[x[0]] * x[1], 2).digest != program.digest


def test_on_arrays_gives_floats_for_what_no_array_enters():
    program = Program.of(lambda x: (x[0] / x[1], sqrt(x[1]), 3.0, x[0]), 2)
    given = np.array([1.0, -2.0])
    ratio, root, constant, same = on_arrays(program)(*[given, 0.0])
    assert (ratio.tolist(), root, constant) == ([math.inf, -math.inf], 0.0, 3.0)
    assert type(root) is type(constant) is float
    assert not np.shares_memory(same, given)


def test_on_arrays_needs_little_more_memory_than_its_results():
    def kernel(x):
        terms = [x[0] * float(n) for n in range(50)]
        return sum(terms)

    given = np.arange(1e6)
    tracemalloc.start()
    (found,) = on_arrays(Program.of(kernel, 1))(*[given])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(found, given * 1225)
    assert peak < 3 * given.nbytes


def test_on_arrays_refuses_a_loop():
    program = Program.of(lambda x: repeat(lambda y: y < 1.0, lambda y: y + 1.0, x[0]), 1)
    with pytest.raises(ValueError, match="loop"):
        on_arrays(program)(*[np.zeros(2)])


@pytest.mark.parametrize(("count", "traced"), [(1, False), (100_000, False), (1000, True)])
def test_a_lookup_gives_the_entry_at_the_nearest_index_in_range(count, traced, rng, monkeypatch):
    entries, gain = rng.normal(size=count), rng.normal(size=41) if traced else 1.0
    index = np.r_[rng.integers(0, count, 32), 0, count - 1, count, -1, -0.0, 1e300]
    index = np.r_[index, math.inf, -math.inf, math.nan]
    truth = entries[np.nan_to_num(index).clip(0, count - 1).astype(int)] * gain

    given = gain, tuple(entries.tolist()) if traced else ()

    def look(given, at, _):
        """Traced numbers are worked out, or else are parameters, which are copied by a loop."""
        gain, own = given
        if not traced:
            return Lookup(entries)[at]
        scaled = Lookup([*own[:-50], *(each * gain for each in own[-50:])])[at]
        return select(at >= count - 50, scaled, scaled * gain)

    cupy_stand_in.install(monkeypatch)
    for options in ({"compiled": False}, {}, {"device": "cuda"}):
        stepper = Stepper(look, given, index, len(index), **options)
        stepper.advance(1, 1)
        assert same_bits(stepper.states[:, 0], truth)
    program = Program.of(lambda x: look((x[1], x[2:]), x[0], 0.0), 2 + len(given[1]))
    assert same_bits(on_arrays(program)(*[index, gain, *given[1]])[0], truth)


def test_a_lookup_of_parameters_is_filled_ahead_of_the_steps_and_rows():
    @branches
    def look(gains, x, _):
        return Lookup([sqrt(gain) for gain in gains])[x] if x > 0.0 else x

    seen = Recording(look, np.arange(2), np.zeros(2), [np.empty((8, 2, 1))])
    lanes, c = (
        Stepper(look, (1.0, 4.0), 1.0, 8, recordings=[seen], device=device).text
        for device in ("cpu", "cuda")
    )
    assert c.rindex("sqrt(") < c.index("for (whole stop")
    loops = [each.start() for each in re.finditer("icmp sge", lanes)]  # Bodies, stops, steps.
    assert loops[0] < lanes.rindex("llvm.sqrt") < loops[1]
    assert faults(lanes) == set()


def test_a_scan_is_compiled_once_its_calls_add_up_and_then_traced_no_more():
    calls = []

    def step(gain, total, number):
        calls.append(type(number) is float)
        return total + gain * number

    sums = Scan(step, 0.0)
    for gain in (1.0, 2.0, 3.0, 4.0):
        assert sums.rows(gain, [0, 90])[0].ravel().tolist() == [0.0, gain * 90 * 89 / 2]
    assert calls == [True] * 180 + [False]


@pytest.mark.parametrize("compiled", [True, False])
def test_a_bound_map_reads_its_arrays_in_place(compiled):
    table = np.arange(6.0).reshape(2, 3)
    lengths = Map(lambda v, scale: v.dot(v) * scale, 1, compiled).bound(Vec3(*table.T), 2.0)
    assert lengths(1).tolist() == [[10.0], [100.0]]
    table[0] = 1.0
    assert lengths(1).tolist() == [[6.0], [100.0]]
