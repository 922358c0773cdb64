"""Keys tell apart whatever could be read differently, and little is kept."""

import numpy as np

from polhode.algebra.vector import Vec3
from polhode.recent import Recent, contents, exact_key


def different():
    yield from (0, 0.0, -0.0, False, None, "", "0", b"0", 1, 1.0, True, np.nextafter(1, 2).item())
    yield from ([], (), {}, [[]], [[], []], [[[]]], [[1], 2], [1, [2]], [[1, 2]], [1, 2], (1, 2))
    yield from ({1: 2}, {2: 1}, {"a": 1, "b": 2}, {"b": 2, "a": 1}, Vec3(1, 2, 3), (1, 2, 3))
    yield from (np.float64(1), np.float32(1), np.int64(1), np.ones(2), np.ones((2, 1)), [1.0, 1.0])


def test_keys_are_equal_only_for_the_same_types_and_bits():
    keys = [exact_key(each, contents) for each in different()]
    assert None not in keys
    assert len(set(keys)) == len(keys)
    assert keys == [exact_key(each, contents) for each in different()]


def test_what_is_unknown_large_or_endless_has_no_key():
    (endless := []).append(endless)
    masked = np.ma.masked_array([1.0], [True])
    for item in (object(), len, endless, [0] * 20_000, np.zeros(20_000), masked, np.array([None])):
        assert exact_key({"a": item}, contents) is None


def test_the_entry_that_was_used_longest_ago_goes_first():
    recent = Recent(2)
    for key in ("a", "b", None):
        recent.put(key, 1)
    recent.get("a")
    recent.put("c", 1)
    assert [recent.get(key) for key in ("a", "b", "c", None)] == [1, None, 1, None]
