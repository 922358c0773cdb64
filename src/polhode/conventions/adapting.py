"""The two ways to migrate code: wrap it as it is, or port it and check the port."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.conventions.converting import changed, shape_of
from polhode.errors import InputError
from polhode.frames import presets
from polhode.frames.convention import HOUSE, Convention
from polhode.frames.conversion import Change
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.result import Result

Kinds = Sequence[str | None]
Slip = tuple[str, Callable[[list[Any]], list[Any]], Callable[[Any], Any]]

_TRIALS = 8


def _listed(kinds: Kinds | str | None) -> list[str | None]:
    listed = [kinds] if isinstance(kinds, str) or kinds is None else list(kinds)
    for kind in filter(None, listed):
        shape_of(kind)
    return listed


def adapt(
    function: Callable[..., Any],
    convention: Convention | str,
    *,
    inputs: Kinds,
    output: Kinds | str | None,
) -> Callable[..., Any]:
    """Wrap a function that was written in another convention, so that it speaks ours.

    `inputs` says what each leading argument is, and `output` what the result is, or each of a tuple
    of results: "quaternion" or "matrix" for an attitude, "world" or "body" for a vector in those
    axes, or None for anything else. An `SO3` may be passed for a quaternion.

    >>> def height(position_ned):
    ...     return -position_ned[2]
    >>> print(ph.conventions.adapt(height, "px4", inputs=["world"], output=None)([0, 0, 5]))
    5.0
    """
    theirs, kinds, result_kinds = presets.convention(convention), _listed(inputs), _listed(output)
    name = getattr(function, "__name__", "the function")

    def translate(change: Change, kinds: Kinds, values: Sequence[Any], what: str) -> list[Any]:
        if len(values) < len(kinds):
            raise InputError(
                f"{name}: {len(kinds)} {what}s were described, and there are {len(values)}."
            )
        return [
            changed(change, kind, _plain(each), f"{name}: {what} {index}") if kind else each
            for index, (kind, each) in enumerate(itertools.zip_longest(kinds, values))
        ]

    @functools.wraps(function)
    def adapted(*arguments: Any, **keywords: Any) -> Any:
        if keywords and len(arguments) < len(kinds):
            bound = inspect.signature(function).bind(*arguments, **keywords)
            arguments, keywords = bound.args, bound.kwargs
        result = function(
            *translate(Change(HOUSE, theirs), kinds, arguments, "argument"), **keywords
        )
        single = isinstance(output, str) or output is None
        each: Any = result if isinstance(result, Sized) and not single else [result]
        ours = translate(Change(theirs, HOUSE), result_kinds, each, "result")
        return ours[0] if single else tuple(ours)

    return adapted


def _plain(value: Any) -> Any:
    return value.as_wxyz() if isinstance(value, SO3) else value


@dataclass(frozen=True, repr=False)
class PortCheck(Result):
    """What `check_port` found. It is true if the port matches.

    Attributes:
        error: The largest difference between the two, as they stand. Where the original's result
            is larger than one, it is relative to that.
        slips: The fewest slips that explain the difference. Empty if it matches, or if none do.
    """

    matches: bool
    error: float
    slips: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.matches

    def __str__(self) -> str:
        return self._headline()

    def _facts(self) -> dict[str, str]:
        return {"Largest difference": f"{self.error:.2g}"}

    def _headline(self) -> str:
        if self.matches:
            return "The port matches the original."
        cause = "; ".join(self.slips) or "no slip of order, conjugate or operands explains it"
        return f"The port differs by up to {self.error:.2g}: {cause}."


def check_port(
    original: Callable[..., Any],
    ported: Callable[..., Any],
    convention: Convention | str = HOUSE,
    *,
    inputs: Kinds,
    output: str | None,
    tolerance: float = 1e-6,
) -> PortCheck:
    """Compare a port to our convention with its original on random inputs, and name any slip.

    `convention` is the original's. `inputs` and `output` are as for `adapt`, and an input of None
    gets a random number. Quaternions that differ only in sign are equal.

    >>> def turn(q, v):
    ...     return ph.SO3.from_wxyz(q).rotate(v)
    >>> def slipped(q, v):
    ...     return ph.SO3.from_xyzw(q).rotate(v)
    >>> kinds = {"inputs": ["quaternion", "body"], "output": "world"}
    >>> ph.conventions.check_port(turn, slipped, **kinds).slips
    ('order: the inputs are read as xyzw',)
    """
    kinds, rng = _listed(inputs), np.random.default_rng(1801)
    reference = adapt(original, convention, inputs=kinds, output=output)
    trials = [[_random(kind, rng) for kind in kinds] for _ in range(_TRIALS)]
    wanted = [np.asarray(reference(*map(np.copy, each)), float) for each in trials]
    signs = (1.0, -1.0) if output and shape_of(output) == (4,) else (1.0,)

    def error(slips: Sequence[Slip]) -> float:
        """Of the port, with these slips undone around it."""
        worst = 0.0
        for arguments, truth in zip(trials, wanted, strict=True):
            for _, undo, _ in slips:
                arguments = undo(arguments)
            found = np.asarray(_plain(ported(*map(np.copy, arguments))), float)
            if found.shape != truth.shape:
                raise InputError(
                    f"check_port: the results have the shapes {truth.shape} and {found.shape}."
                )
            for _, _, undo in reversed(slips):
                found = undo(found)
            off = min(np.abs(sign * found - truth).max() for sign in signs) / max(
                1.0, np.abs(truth).max()
            )
            if not off <= tolerance and slips:
                return np.inf
            worst = max(worst, float(np.nan_to_num(off, nan=np.inf)))
        return worst

    if (plain := error(())) <= tolerance:
        return PortCheck(True, plain)
    possible = list(_slips(kinds, output))
    for slips in (each for count in (1, 2, 3) for each in itertools.combinations(possible, count)):
        if error(slips) <= tolerance:
            return PortCheck(False, plain, tuple(name for name, _, _ in slips))
    return PortCheck(False, plain)


def _random(kind: str | None, rng: np.random.Generator) -> Any:
    shape = shape_of(kind) if kind else ()
    if shape in ((), (3,)):
        return rng.uniform(0.1, 1.0, shape) * rng.choice([-1.0, 1.0] if shape else [1.0], shape)
    return SO3.random(rng=rng).as_wxyz() if shape == (4,) else SO3.random(rng=rng).as_matrix()


def _conjugate(attitude: Array) -> Array:
    return attitude.T if attitude.ndim == 2 else attitude * [1.0, -1.0, -1.0, -1.0]


def _slips(kinds: Kinds, output: str | None) -> Iterator[Slip]:
    """Each slip's name, and what undoes it in the arguments and in the result."""
    shapes = [shape_of(kind) if kind else () for kind in (*kinds, output)]
    *given, returned = shapes

    def same(each: Any) -> Any:
        return each

    def on(places: Sequence[int], undo: Callable[[Array], Array]) -> Any:
        return lambda values: [undo(v) if i in places else v for i, v in enumerate(values)]

    def swap(i: int, j: int) -> Any:
        return lambda values: [values[{i: j, j: i}.get(k, k)] for k in range(len(values))]

    for i, j in itertools.combinations(range(len(given)), 2):
        if given[i] == given[j]:
            yield f"swapped operands: arguments {i} and {j}", swap(i, j), same
    for place in (i for i, shape in enumerate(given) if shape in ((4,), (3, 3))):
        yield f"conjugate: argument {place} is inverted", on([place], _conjugate), same
    if returned in ((4,), (3, 3)):
        yield "conjugate: the result is inverted", same, _conjugate
    quaternions = [i for i, shape in enumerate(given) if shape == (4,)]
    to_xyzw, from_xyzw = (
        on(quaternions, lambda q: np.roll(q, -1)),
        functools.partial(np.roll, shift=1),
    )
    if quaternions and returned == (4,):
        yield "order: it takes and returns xyzw", to_xyzw, from_xyzw
    if quaternions:
        yield "order: the inputs are read as xyzw", to_xyzw, same
    if returned == (4,):
        yield "order: the result is xyzw", same, from_xyzw
