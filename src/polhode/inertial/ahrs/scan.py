"""A compiled loop down the rows of a table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Recording, Stepper

Kernel = Callable[[Any, Any, float], Any]


def scan(
    step: Kernel,
    parameters: Any,
    state: Any,
    observe: Kernel,
    after: NDArray[np.int64],
    widths: Sequence[int],
) -> list[Array]:
    """What `observe` sees after each of these numbers of steps, cut into arrays of these widths."""
    outputs = [np.empty((1, len(after), width)) for width in widths]
    seen = Recording(observe, after, np.zeros(len(after)), outputs)
    Stepper(step, parameters, state, 1, recordings=[seen]).advance(int(after[-1]), 1)
    return [output[0] for output in outputs]


def width(item: Any) -> int:
    return len(leaves(item))
