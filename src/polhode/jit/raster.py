"""The loop over the pixels of images, which paints shapes in turn, each within its box."""

import functools
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.jit import threads
from polhode.jit.elementwise import Array, start_of
from polhode.jit.plan import Plan
from polhode.jit.program import Program
from polhode.jit.transforms import expanded
from polhode.jit.values import leaves, rebuild

_LANES = 8
_SLICE, _WORTH_A_THREAD = 1 << 23, 1 << 17  # Pixels.


class Raster:
    """Its kernels take a `view`, which is like the one given, and perhaps a `shape`.

    `background(view, column, row)` and `painted(view, shape, column, row, pixel)` give a pixel.
    `box(view, shape)` gives the first column and row that a shape may cover, and those after the
    last. `painted` may be called outside that box too, and twice for a pixel.
    """

    def __init__(
        self,
        view: Any,
        shape: Any,
        background: Callable[..., float],
        box: Callable[..., tuple[float, ...]],
        painted: Callable[..., float],
    ) -> None:
        self._likes, self._kernels = (view, shape), (background, box, painted)

    def __call__(
        self, width: int, height: int, views: Array, shapes: Array, which: Any, workers: int
    ) -> NDArray[np.float32]:
        """An image for each row of `views`, of the shapes in the table `shapes[which[image]]`."""
        images = np.empty((len(views), height, max(width, _LANES)), np.float32)
        views, shapes = np.ascontiguousarray(views, float), np.ascontiguousarray(shapes, float)
        which = np.ascontiguousarray(which, np.int64)
        starts = start_of(images), start_of(views), start_of(shapes), start_of(which)
        words = array("q", (*starts, *images.shape[1:], shapes.shape[1]))
        loop, address = self._loop, words.buffer_info()[0]
        if images.size < 2 * _WORTH_A_THREAD:
            loop(address, 0, len(views))
            return images[..., :width]

        def task(first: int, last: int) -> threads.Task:
            loop(address, first, last)
            yield last - first

        workers = max(1, min(workers, images.size // _WORTH_A_THREAD))
        size = max(1, min(-(-len(views) // (2 * workers)), _SLICE // images[0].size))
        firsts = range(0, len(views), size)
        threads.share((task(at, min(at + size, len(views))) for at in firsts), workers)
        return images[..., :width]

    def _plan(
        self, kernel: Callable[..., Any], likes: tuple[Any, ...], more: int, fixed: int
    ) -> Plan:
        count = len(leaves(likes))

        def call(numbers: tuple[float, ...]) -> Any:
            return kernel(*rebuild(likes, numbers[:count]), *numbers[count:])

        return Plan(expanded(Program.over(call, x=(0.0,) * (count + more))), range(fixed))

    @functools.cached_property
    def _loop(self) -> Any:
        from polhode.jit.backends.llvm import Evaluation
        from polhode.jit.backends.llvm_function import Function
        from polhode.jit.machine import load

        function = Function(_LANES)
        let, number, singles = function.let, function.number, function.types["single"]
        images, views, shapes, which = (function.word("ptr") for _ in range(4))
        height, width, count = (function.word() for _ in range(3))
        sizes = [len(leaves(each)) for each in self._likes]
        across = ", ".join(f"double {lane}.0" for lane in range(_LANES))

        def shared(table: str, row: str, size: int) -> list[str]:
            (start,) = function.rows(table, size, [row])
            places = [function.offset(start, at) for at in range(size)]
            return [function.splat(let(f"load double, ptr {at}")) for at in places]

        def real(index: str) -> str:
            return function.splat(let(f"sitofp i64 {index} to double"))

        def whole(vector: str, most: str) -> str:
            first = let(f"extractelement {number} {vector}, i64 0")
            index = let(f"call i64 @llvm.fptosi.sat.i64.f64(double {first})")
            return function.least(let(f"call i64 @llvm.smax.i64(i64 {index}, i64 0)"), most)

        def paint(plan: Plan, given: list[str], box: list[str], is_over: bool) -> None:
            evaluate = Evaluation(function, plan, dict(enumerate(given)))
            stop = let(f"call i64 @llvm.smax.i64(i64 {box[2]}, i64 {_LANES})")
            with function.count(box[1], box[3]) as row:
                line, down = let(f"mul i64 {let(f'add i64 {top}, {row}')}, {width}"), real(row)
                with function.whole_blocks(box[0], stop) as column:
                    at = let(
                        f"getelementptr float, ptr {images}, i64 {let(f'add i64 {line}, {column}')}"
                    )
                    inputs = [*given, let(f"fadd {number} {real(column)}, <{across}>"), down]
                    if is_over:
                        old = let(f"load {singles}, ptr {at}, align 4")
                        inputs.append(function.converted(old, "single", "real"))
                    new = function.converted(evaluate(inputs)[0], "real", "single")
                    function.do(f"store {singles} {new}, ptr {at}, align 4")

        background, box, painted = self._kernels
        with function.count("%first", "%last") as image:
            view, top = shared(views, image, sizes[0]), let(f"mul i64 {image}, {height}")
            paint(
                self._plan(background, self._likes[:1], 2, sizes[0]),
                view,
                ["0", "0", width, height],
                False,
            )
            bound = Evaluation(
                function, self._plan(box, self._likes, 0, sizes[0]), dict(enumerate(view))
            )
            first = let(f"mul i64 {let(f'load i64, ptr {function.offset(which, image)}')}, {count}")
            with function.count(first, let(f"add i64 {first}, {count}")) as index:
                given = view + shared(shapes, index, sizes[1])
                edges = [*map(whole, bound(given), (width, height) * 2)]
                wide, high = (let(f"icmp slt i64 {edges[n]}, {edges[n + 2]}") for n in (0, 1))
                with function.when(let(f"and i1 {wide}, {high}")):
                    paint(self._plan(painted, self._likes, 3, sum(sizes)), given, edges, True)
        return load(function.text())
