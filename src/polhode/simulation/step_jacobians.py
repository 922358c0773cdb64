"""The Jacobians of a `Simulation`'s next state."""

from dataclasses import replace
from typing import Any

from polhode.engine import linear
from polhode.engine.model import Flight, Model
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Kernel, Parameters
from polhode.jit.values import Structure
from polhode.simulation.observer import observing
from polhode.simulation.slots import Slots

_WORTH_ITS_OWN_CODE = 128  # Runs. One step's code knows many zeros, and takes seconds to compile.


def _of_one_step(given: tuple[Model, float], flight: Flight, _: float) -> Any:
    rows = linear.stepped(given[0], flight, None)
    return tuple(row[: len(rows)] for row in rows), tuple(row[len(rows) :] for row in rows)


def _a_column(given: tuple[Model, float], flight: Flight, column: float) -> Any:
    return linear.stepped(given[0], flight, given[1], column)


class StepJacobians:
    """Under one kind of order."""

    def __init__(self, slots: Slots, model: Model) -> None:
        self._slots, self._like = slots, Structure(slots.setup.start)
        self._given = Parameters((replace(model, estimator=None), 1.0))
        self._states = len(linear.state_names(model))
        self._inputs = len(leaves((model.pilot.order, model.pilot.inputs)))

    def __call__(self, steps: int, workers: int) -> tuple[Array, Array]:
        """They are new arrays, which the kernel writes straight into."""
        n, m, bodies = self._states, self._inputs, len(self._slots.states)
        self._given.shared[-1] = steps
        if steps == 1 and bodies >= _WORTH_ITS_OWN_CODE:
            a, b = self._seen(_of_one_step, 1, (n * n, n * m), steps, workers)
            return a.reshape(bodies, n, n), b.reshape(bodies, n, m)
        (columns,) = self._seen(_a_column, n + m, (n,), steps, workers)
        return columns[:, :n].swapaxes(1, 2).copy(), columns[:, n:].swapaxes(1, 2).copy()

    def _seen(
        self, kernel: Kernel, rows: int, widths: tuple[int, ...], steps: int, workers: int
    ) -> list[Array]:
        given = self._given, self._like
        stepper, found = observing(self._slots, kernel, rows, widths, *given, weight=4 * steps)
        stepper.advance(0, workers)
        return found
