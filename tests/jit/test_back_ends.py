"""Every back end gives the bits of the kernel that is called as plain Python."""

import pickle

import cupy_stand_in
import numpy as np
import pytest
from random_programs import random_start, random_step
from support import same_bits

from polhode.jit import Table, leaves, rebuild
from polhode.jit.backends.numpy import function as on_arrays
from polhode.jit.elementwise import Elementwise, Form
from polhode.jit.nodes import INTEGER
from polhode.jit.primitives import PRIMITIVES
from polhode.jit.program import Program
from polhode.jit.stepping import Recording, Stepper, columns, first_body, stay
from polhode.jit.tracing import current_trace
from polhode.jit.transforms import expanded
from polhode.jit.values import named

BODIES, STEPS, SEEDS = 27, 3, range(18)


def case(seed):
    """A third have no tables, and another third no loops either."""
    loops, tables = seed % 3 < 2, seed % 3 < 1
    return random_step(seed, loops, tables), *random_start(seed, BODIES, tables)


def of_body(item, body):
    def one(leaf):
        if isinstance(leaf, Table):
            return leaf.of_body(body)
        return leaf if np.ndim(leaf) == 0 else float(leaf[body])

    kinds = [kind for _, kind in named(item, "")]
    numbers = zip(map(one, leaves(item)), kinds, strict=True)
    return rebuild(item, [int(x) if kind == INTEGER else x for x, kind in numbers])


def called(step, given, start):
    """(bodies, steps, width), with nothing of the compiler in between."""
    rows = []
    for body in range(BODIES):
        own, state = of_body((given, start), body)
        rows.append([leaves(state := step(own, state, float(n))) for n in range(STEPS)])
    return np.array(rows, np.float64)


def scanned(step, given, start, bodies=BODIES, **options):
    rows = np.empty((bodies, STEPS, len(leaves(start))))
    seen = Recording(stay, np.arange(STEPS) + 1, np.zeros(STEPS), [rows])
    stepper = Stepper(step, given, start, bodies, recordings=[seen], **options)
    stepper.advance(STEPS, 1)
    assert same_bits(stepper.states, rows[:, -1])
    return rows


def program_of(step, given, start):
    given, start = first_body((given, start))
    return Program.over(step, "state", given=given, state=start, number=0.0)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_gives_the_same_bits_everywhere(seed, monkeypatch):
    step, given, start = case(seed)
    truth, program = called(step, given, start), program_of(step, given, start)
    assert np.isfinite(truth).mean() > 0.5
    assert same_bits(scanned(step, given, start, compiled=False), truth)
    assert same_bits(scanned(step, given, start), truth)
    assert same_bits(scanned(step, *first_body((given, start)), bodies=1), truth[:1])

    program = Program.restored(pickle.loads(pickle.dumps(program.pruned().stored())))
    flat = program.as_python()
    rows = [flat(*leaves(of_body((given, start), body)), 0.0) for body in range(BODIES)]
    assert same_bits(np.array(rows, np.float64), truth[:, 0])

    if given.shared is None:

        def inlined(*arguments):
            return rebuild(start, program.inlined(current_trace(), leaves(arguments)))

        def twice(given, state, _):
            return inlined(given, inlined(given, state, 0.0), 1.0)

        inputs, results = columns((given, start, 0.0), BODIES), np.empty_like(truth[:, 0])
        forms = [Form((each.shape[1],), list, leaves) for each in (inputs, results)]
        mapped = Elementwise(
            lambda row: twice(*rebuild((given, start, 0.0), row)), forms[:1], forms[1]
        )
        mapped.compiled([inputs], results)
        assert same_bits(results, truth[:, 1])

    if not any(node.operation == "loop" for node in program.nodes) and given.shared is None:
        results = on_arrays(program)(*[*leaves((given, start)), 0.0])
        assert same_bits(columns(tuple(results), BODIES), truth[:, 0])

    cupy_stand_in.install(monkeypatch)
    assert same_bits(scanned(step, given, start, device="cuda"), truth)


def test_the_random_programs_have_every_operation():
    programs = [program_of(*case(seed)).pruned() for seed in SEEDS]
    programs += [expanded(each).pruned() for each in programs]
    found = {node.operation for each in programs for node in each.nodes}
    found |= {"multiply_add", "varied", "frozen", "moving_as"}  # Only derivatives have these.
    assert found >= {*PRIMITIVES, "fork", "loop", "row", "constants", "array", "gather"}
