import itertools
import threading

import numpy as np
import pytest
from support import python

from polhode.jit import stepping, threads
from polhode.jit.backends.llvm import Lanes
from polhode.jit.backends.python import Plain


def test_a_failure_in_one_thread_stops_the_others():
    started = threading.Event()

    def endless():
        started.set()
        yield from itertools.repeat(1)

    def failing():
        started.wait()
        yield 1 / 0

    with pytest.raises(ZeroDivisionError):
        threads.share([endless(), failing()], 2)


@pytest.mark.parametrize("compiled", [True, False])
def test_cutting_work_into_slices_loses_no_step_or_row(monkeypatch, compiled):
    monkeypatch.setattr(Lanes if compiled else Plain, "SLICE", 24)
    after_step = np.array([0, 0, 0, 0, 0, 1, 2, 2, 40, 41, 100])
    output, gains, seen = np.empty((11, len(after_step), 1)), np.arange(11.0), []
    stepper = stepping.Stepper(
        lambda gain, total, number: total + gain * number,
        gains,
        0.0,
        len(gains),
        recordings=[
            stepping.Recording(
                lambda _, total, x: total + x, after_step, np.arange(11) / 16, [output]
            )
        ],
        compiled=compiled,
    )
    stepper.advance(41, 1)
    stepper.advance(59, 1, seen.append)
    sums = after_step * (after_step - 1) / 2
    assert np.array_equal(output[..., 0], gains[:, None] * sums + np.arange(11) / 16)
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(1.0)


def test_threads_work_after_a_fork():
    code = """
import multiprocessing, polhode as ph
def rows(_): return ph.simulate("flip", runs=64, workers=2).position.shape[1]
rows(0)
with multiprocessing.get_context("fork").Pool(1) as pool: print(pool.map(rows, [0]))
"""
    assert python(code, timeout=120) == "[801]"
