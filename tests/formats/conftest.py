import numpy as np
import pytest

import polhode as ph


@pytest.fixture
def saved(tmp_path):
    """Put text or bytes in a file whose name says nothing."""

    def save(content, encoding="utf-8", name="log"):
        (tmp_path / name).unlink(missing_ok=True)  # Some file systems flush what is overwritten.
        (tmp_path / name).write_bytes(
            content if isinstance(content, bytes) else content.encode(encoding)
        )
        return tmp_path / name

    return save


@pytest.fixture
def flight(rng):
    """A trajectory with awkward stamps of our own era."""
    stamps = 1_403_715_524_907_143_169 + np.cumsum(rng.integers(4_999_000, 5_001_000, 50))
    return ph.Trajectory(
        time=(stamps - stamps[0]) / 1e9,
        epoch_ns=stamps[0],
        position=rng.normal([4.5e5, 5.4e6, 0], size=(50, 3)),
        attitude=ph.SO3.random(50, rng),
    )
