"""What a back end is given of a scan, and what it must do with it."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from polhode.jit import devices, threads
from polhode.jit.elementwise import Array, start_of
from polhode.jit.float32 import in_float32
from polhode.jit.plan import Plan
from polhode.jit.program import Program
from polhode.jit.tables import Table
from polhode.jit.transforms import expanded
from polhode.jit.values import Structure, leaves

T = TypeVar("T")

Kernel = Callable[[Any, Any, float], Any]  # Of the parameters, the state and one number.

WORTH_A_THREAD = 1 << 13  # Steps of one body.
_SCRATCH_ROWS = 1 << 12
_BLOCK = 16  # The most bodies that are stepped side by side.


class Parameters:
    """A value that is taken apart once, to be the parameters of any number of scans."""

    def __init__(self, item: Any) -> None:
        self.structure = Structure(item)
        # Each a float, an array over the bodies, or a `Table`.
        self.numbers = [x if type(x) is float else column(x) for x in leaves(item)]
        self.shared = np.array([x if type(x) is float else 0.0 for x in self.numbers])

    @cached_property
    def words(self) -> list[int]:
        """For each on the host, its address and its stride, and for a table its last row."""
        words: list[int] = []
        for start, each in zip(itertools.count(self.shared.ctypes.data, 8), self.numbers):
            if isinstance(each, Table):
                words += [*address(each.rows), len(each) - 1]
            else:
                words += [start, 0] if type(each) is float else address(each)
        return words


def column(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray) and leaf.ndim:
        return np.asarray(leaf, np.float64)
    return leaf if isinstance(leaf, Table) or devices.is_on_gpu(leaf) else float(leaf)


def address(array: Any, axes: int = 1) -> list[int]:
    """Where an array starts, and the strides of its first axes in words. One entry serves all."""
    sizes = zip(array.strides[:axes], array.shape, strict=False)
    return [start_of(array), *[stride // 8 * (size > 1) for stride, size in sizes]]


@dataclass(frozen=True)
class Recording:
    """What to observe of the bodies, when, and where to write what is seen."""

    observe: Kernel  # `observe(parameters, state, argument)` gives a row.
    after_step: NDArray[np.int64]  # For each row, the number of steps before it. Never falls.
    argument: Array  # For each row, a number that is passed to `observe`.
    outputs: Sequence[Array]  # Each (bodies, rows, width). They share an observation's numbers.


class Scratch(NamedTuple):
    """The last numbers of a state, which start each `advance` at zero and are mostly thrown away.

    They exist only for the bodies being stepped, so they take no memory and stay in the cache.
    """

    width: int
    matters: Callable[[Array], NDArray[np.bool_]]  # Which of some bodies' rows to keep.


class Stretch(NamedTuple):
    """The steps and stops that one call of the loop covers."""

    first_step: int
    last_step: int
    first_stop: int
    last_stop: int

    @property
    def length(self) -> int:
        return self.last_step - self.first_step + self.last_stop - self.first_stop


class Stops:
    """The rows of all recordings, in the order in which they fall due."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        after_step = np.concatenate([np.empty(0, np.int64), *(r.after_step for r in recordings)])
        # Rows are numbered through all recordings, one after the other.
        self.row = np.argsort(after_step, kind="stable").astype(np.int64, copy=False)
        self.first_rows = [0, *itertools.accumulate(len(each.after_step) for each in recordings)]
        self.after_step = after_step[self.row]
        self.argument = np.concatenate([[], *(each.argument for each in recordings)])[self.row]

    def stretches(self, whole: Stretch, budget: int) -> Iterator[Stretch]:
        """Cut it into stretches of at most `budget` steps and as many stops."""
        step, stop = whole.first_step, whole.first_stop
        while step < whole.last_step or stop < whole.last_stop:
            last_step = min(step + budget, whole.last_step)
            last_stop = int(self.after_step.searchsorted(last_step, "right"))
            if last_stop > stop + budget:
                last_stop = stop + budget
                last_step = int(self.after_step[last_stop - 1])
            yield Stretch(step, last_step, stop, last_stop)
            step, stop = last_step, last_stop


class Plans(NamedTuple):
    """A scan's programs. Each takes the parameters, the state and one number."""

    step: Plan
    observers: list[tuple[Plan, tuple[int, ...]]]  # With the width of each of its outputs.
    precision: str

    @property
    def changes_state(self) -> bool:
        nodes, outputs = self.step.nodes, self.step.outputs
        kept = [nodes[x].detail if nodes[x].operation == "input" else None for x in outputs]
        return tuple(kept) != self.step.program.carried

    def used(self) -> set[int]:
        """The positions of the inputs that any of them reads."""
        return self.step.used.union(*(plan.used for plan, _ in self.observers))


@dataclass
class BackEnd(ABC):
    """Runs one scan, on the arrays that it is given."""

    step: Kernel
    parameters: Parameters
    like: Structure  # Of the state.
    states: Array
    recordings: Sequence[Recording]
    weight: int
    precision: str
    scratch: Scratch | None
    kept: list[tuple[Any, Array]] = field(default_factory=list)  # Bodies, and their scratch.

    def __post_init__(self) -> None:
        self.stops = Stops(self.recordings)
        self.scratch_width = self.scratch.width if self.scratch else 0

    @abstractmethod
    def advance(self, whole: Stretch, workers: int, progress: threads.Progress | None) -> None:
        """Take all bodies through a stretch."""

    def briefly(self, first_step: int, last_step: int) -> None:
        """`advance` on the caller's thread, where there is nothing to record and no scratch."""
        self.advance(Stretch(first_step, last_step, 0, 0), 1, None)

    @property
    def text(self) -> str:
        """The loop in the back end's language."""
        raise NotImplementedError

    def written(self, write: Callable[..., T], *options: Hashable) -> T:
        """`write(plans, *options)`. The kernels are traced once for each structure."""
        observers = tuple(
            (each.observe, tuple(output.shape[2] for output in each.outputs))
            for each in self.recordings
        )
        structures = self.parameters.structure, self.like
        made: T = _written(write, options, self.precision, self.step, observers, *structures)
        return made

    def keep(self, first: int, scratch: Array) -> None:
        if self.scratch and len(rows := np.flatnonzero(self.scratch.matters(scratch))):
            self.kept.append((first + rows, scratch[rows]))


@lru_cache(maxsize=128)
def _written(
    write: Callable[..., Any],
    options: tuple[Hashable, ...],
    precision: str,
    step: Kernel,
    observers: tuple[tuple[Kernel, tuple[int, ...]], ...],
    parameters: Structure,
    state: Structure,
) -> Any:
    return write(planned(precision, step, observers, parameters, state), *options)


@lru_cache(maxsize=2)  # For the same scan with other lanes, or on another device.
def planned(
    precision: str,
    step: Kernel,
    observers: tuple[tuple[Kernel, tuple[int, ...]], ...],
    parameters: Structure,
    state: Structure,
) -> Plans:
    examples = {"parameters": parameters.example, "state": state.example, "number": 0.0}
    stepping = Program.over(step, "state", **examples)
    seeing = [Program.over(each, **examples) for each, _ in observers]
    if precision == "float32":
        stepping, *seeing = in_float32(stepping, seeing)
    else:
        stepping, *seeing = map(expanded, (stepping, *seeing))
    fixed = set(stepping.positions("parameters"))

    def observing(program: Program) -> Plan:
        """What it works out ahead would take registers from the steps, so it must pay."""
        return Plan(program, fixed if any(n.operation == "array" for n in program.nodes) else ())

    seen = [(observing(x), widths) for x, (_, widths) in zip(seeing, observers, strict=True)]
    return Plans(Plan(stepping, fixed), seen, precision)


class OnThreads(BackEnd):
    """A back end on this processor, whose work is cut into slices and shared among threads."""

    SLICE: ClassVar[int]  # Steps of one body that take some tens of milliseconds. Ctrl-C waits.

    @abstractmethod
    def runner(self) -> Callable[[int, int, Stretch, Array], None]:
        """What takes the bodies from a first up to a last through a stretch, with their scratch."""

    def advance(self, whole: Stretch, workers: int, progress: threads.Progress | None) -> None:
        bodies, length, run = len(self.states), max(1, whole.length), self.runner()
        budget = max(1, self.SLICE // self.weight)

        if (
            bodies * length * self.weight <= min(self.SLICE, 2 * WORTH_A_THREAD - 1)
            and not progress
        ):
            scratch = np.zeros((bodies, self.scratch_width))
            run(0, bodies, whole, scratch)
            self.keep(0, scratch)
            return

        # Several tasks a worker even out their speeds, but short tasks would not repay a thread.
        workers = max(1, min(workers, bodies * length // WORTH_A_THREAD))
        size = min(-(-bodies // workers), max(budget // length, bodies >> 12, 1), budget)
        size = min(size, _SCRATCH_ROWS) if self.scratch else size
        # As many for each worker, in whole blocks that are shared out evenly.
        count, blocks = -(-bodies // size), -(-bodies // _BLOCK)
        count = min(count + -count % workers, blocks)
        edges = [min(bodies, _BLOCK * (blocks * each // count)) for each in range(count + 1)]

        def task(first: int, last: int) -> threads.Task:
            scratch = np.zeros((last - first, self.scratch_width))
            for stretch in self.stops.stretches(whole, max(1, budget // (last - first))):
                run(first, last, stretch, scratch)
                yield stretch.length * (last - first) / (length * bodies)
            self.keep(first, scratch)

        threads.share(itertools.starmap(task, itertools.pairwise(edges)), workers, progress)
