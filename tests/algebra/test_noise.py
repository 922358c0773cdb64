import numpy as np
import pytest
from scipy import stats
from support import same_bits

from polhode.algebra.noise import Noise, philox
from polhode.jit.stepping import Recording, Stepper


@pytest.mark.parametrize(
    ("counter", "key", "words"),
    [  # The known answers of Random123.
        ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([2**32 - 1] * 4, [2**32 - 1] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_gives_the_published_words(counter, key, words):
    assert list(philox(counter, key)) == words


def normals(runs, ticks, compiled=True):
    output = np.empty((runs, ticks, 6))
    rows = Recording(
        lambda noise, _, tick: tuple(noise.vectors(1, tick, 2)),
        np.zeros(ticks, np.int64),
        np.arange(ticks) + 2.0**32 - 5,
        [output],
    )
    noise = Noise((123.0, 2.0**32 - 1), np.arange(runs) * 1.0)
    Stepper(lambda *a: a[1], noise, 0.0, runs, recordings=[rows], compiled=compiled).advance(0, 1)
    return output


def test_the_numbers_are_normal_and_independent():
    drawn = normals(64, 4000)
    assert stats.kstest(drawn.ravel(), "norm").pvalue > 0.01
    neighbours = np.concatenate([drawn[1:, 1:], drawn[:-1, 1:], drawn[1:, :-1]], -1).reshape(-1, 18)
    for power in (1, 2):
        assert np.abs(np.corrcoef(neighbours.T**power) - np.eye(18)).max() < 4.5 / 500
    assert same_bits(drawn[:3, :20], normals(3, 20, compiled=False))
