"""When a kernel is worth compiling.

Each change of gear waits until the slower way has cost about as much as the change does, so nobody
waits more than twice what they had to.
"""

# The kernel of an `Elementwise` or a `Fold` is called as it is, then flattened, then compiled.
DIRECT_CALLS = 100
PLAIN_ELEMENTS = 4000
HANDFUL = 16  # Batches up to this size are not counted, so they never wait for the compiler.

PLAIN_CALLS = 200  # Of the larger kernel of a `Map` or a `Scan`.


class Tally:
    """Counts the calls of one kernel, unless it is settled whether that is compiled."""

    def __init__(self, compiled: bool | None) -> None:
        self._compiled, self._calls = compiled, 0

    def compiles(self, calls: int) -> bool:
        """Whether so many more calls are to be compiled."""
        self._calls += calls
        return self._calls >= PLAIN_CALLS if self._compiled is None else self._compiled
