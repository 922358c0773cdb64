"""Derivatives of traced kernels by the forward mode, along any number of directions at once.

See Griewank and Walther, "Evaluating derivatives", 2nd edition, chapters 3 and 7. The operations
behind some outputs are traced again with their tangents beside them, inside the same `if`s and
loops, so that lanes still jump over what none of them takes. No known zero is computed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from polhode.jit import reach
from polhode.jit.nodes import ARRAY, REAL, Node, node_of
from polhode.jit.operations import select
from polhode.jit.precision import suited
from polhode.jit.primitives import PRIMITIVES
from polhode.jit.program import Program
from polhode.jit.tracing import Symbol, Trace, current_trace, kind_of
from polhode.jit.values import leaves, rebuild

T = TypeVar("T")

Rates = dict[int, Any]  # A number's tangents by direction. Those that are absent are zero.
Terms = list[tuple[Any, int]]  # A tangent as Σ slope × that of a node, for any direction.

# An infinite slope, as under a root of zero, is cut to this. So what stands still there has no
# effect, and what moves gives a derivative of over `STEEP`.
_STEEPEST, STEEP = (1e150, 1e18), 1e100
_BOUNDED = {"add", "subtract", "multiply", "multiply_add", "negate", "abs", "copysign", "varied"}
_BOUNDED |= {"sin", "cos", "norm", "exact", "rough", "summed", "suited", "moving_as"}

_differentiating = ContextVar("differentiating", default=False)


@contextmanager
def differentiating() -> Iterator[None]:
    """What is traced meanwhile is to be differentiated, and so says what its roots are of."""
    token = _differentiating.set(True)
    try:
        yield
    finally:
        _differentiating.reset(token)


def _trace() -> Trace:
    trace = current_trace()
    assert trace is not None, "Only a kernel that is being traced has a derivative."
    return trace


def varied(numbers: Sequence[Any]) -> list[Any]:
    """The same numbers as variables of their own, even where some are equal or constant."""
    trace = _trace()
    scope = trace.passing("varied")
    each = enumerate(trace.cast(x, REAL) for x in numbers)
    return [trace.add(Node("varied", (index,), (scope, at))) for at, index in each]


def frozen(item: T) -> T:
    """A number or a value that derivatives take for a constant."""
    if (trace := current_trace()) is None:
        return item
    return rebuild(
        item, [trace.apply("frozen", x) if type(x) is Symbol else x for x in leaves(item)]
    )


def differentiated(
    outputs: Sequence[Any], seeds: Sequence[tuple[Symbol, Rates]], fuses: bool = True
) -> tuple[list[Any], list[Rates]]:
    """Numbers to use in place of `outputs`, and their tangents, given those of some variables.

    A variable is `varied`, or an input. If the tangents' arithmetic `fuses`, their last bits depend
    on the back end.
    """
    trace = _trace()
    indices = [trace.cast(x, kind_of(x)) for x in outputs]
    forward = _Forward(trace, indices, {x.index: rates for x, rates in seeds if rates}, fuses)
    return [trace.result(forward.new(x)) for x in indices], [*map(forward.rates, indices)]


def jacobian(
    kernel: Callable[[T], Any], point: T, column: float | None = None
) -> tuple[Any, tuple[tuple[float, ...], ...]]:
    """`kernel(point)`, and for each of its numbers a row of slopes in those of the point.

    With a `column`, which may be traced, the rows hold only that one. Asking for each in turn is
    slower, since no zeros are known, but the code is far shorter and soon compiled.
    """
    variables = varied(leaves(point))
    with differentiating():
        result = _trace().explore(lambda: kernel(rebuild(point, variables)))
    seeds = [
        (x, {at: 1.0} if column is None else {0: select(column == at, 1.0, 0.0)})
        for at, x in enumerate(variables)
    ]
    values, rates = differentiated(leaves(result), seeds)
    columns = range(len(variables) if column is None else 1)
    rows = tuple(tuple(each.get(at, 0.0) for at in columns) for each in rates)
    return rebuild(result, values), rows


def tangents(program: Program, numbers: Sequence[Any], rates: Sequence[Any]) -> list[Any]:
    """Of a program's outputs along one direction, to the same bits on any back end.

    None is a known zero.
    """
    moving = {at: rate for at, rate in enumerate(rates) if rate is not None}
    variables = dict(zip(moving, varied([numbers[at] for at in moving]), strict=True))
    outputs = program.inlined(_trace(), [variables.get(*each) for each in enumerate(numbers)])
    seeds = [(variables[at], {0: rate}) for at, rate in moving.items()]
    return [each.get(0) for each in differentiated(outputs, seeds, fuses=False)[1]]


def at_root(found: tuple[float, T], near: Callable[[float], tuple[float, T]], span: float) -> Any:
    """What a search has found: a root x of f, and a y there. `near(x)` gives f and y at any x.

    The derivative of x is −f′ / (∂f/∂x), by the implicit function theorem, and not that of the
    search's own steps. Where f has jumped over zero, so that it is not zero to within a millionth
    of what its slope gives in `span`, x stays where it is.
    """
    if not _differentiating.get():
        return found
    trace, x = _trace(), frozen(found[0])
    left, ((slope,),) = jacobian(lambda x: near(x)[0], x)
    is_root = abs(left) < 1e-6 * span * abs(slope)
    shift = select(is_root, left / frozen(slope), 0.0)
    root = trace.apply("moving_as", x, -shift)
    like = leaves(near(root)[1])
    moving = (trace.apply("moving_as", *pair) for pair in zip(leaves(found[1]), like, strict=True))
    return root, rebuild(found[1], moving)


class _Forward:
    """One pass over the nodes behind some outputs, in the order in which they were traced."""

    def __init__(
        self, trace: Trace, outputs: Sequence[int], seeds: Mapping[int, Rates], fuses: bool
    ) -> None:
        self._trace, self._nodes, self._fuses = trace, trace.nodes, fuses
        self._new, self._terms = dict[int, int](), dict[int, Terms]()
        self._rates: dict[int, Rates] = defaultdict(dict, seeds)
        if not seeds:
            return
        sources = reach.sources(self._nodes, outputs)
        bits = {x: sum(1 << direction for direction in rates) for x, rates in seeds.items()}
        self._bits, self._scope = reach.reach(sources, bits), trace.passing("tangents")
        self._uses = Counter(x for at, own in sources.items() if self._bits[at] for x in own)
        self._uses.update(outputs)
        behind, self._results, self._carried = self._behind(outputs)
        for index in sorted(behind - seeds.keys()):
            node = self._nodes[index]
            if node.operation == "fork":
                self._fork(index, node)
            elif node.operation == "loop":
                self._loop(index, node)
            elif index in self._carried:
                self._carry(index, node)
            elif node.operation != "result":
                self._operation(index, node)

    def _behind(self, outputs: Sequence[int]) -> tuple[set[int], dict[int, list[int]], set[int]]:
        """The nodes that are needed, the results of each fork or loop, and the loops' states."""
        behind, results, carried, waiting = set[int](), defaultdict(list), set[int](), list(outputs)
        while waiting:
            if (index := waiting.pop()) in behind:
                continue
            behind.add(index)
            operation, operands, _, _ = node = self._nodes[index]
            waiting += operands[:1] if operation == "fork" else operands
            if operation == "loop":
                carried.update(each[0] for each in reach.turns(node))
            elif operation == "result":
                results[operands[0]].append(index)
                if self._nodes[operands[0]].operation == "fork":
                    waiting += reach.sides(self._nodes, node)
        return behind, results, carried

    def new(self, index: int) -> int:
        return self._new.get(index, index)

    def rates(self, index: int) -> Rates:
        if (terms := self._terms.pop(index, None)) is not None:
            for direction in reach.directions(self._bits[index]):
                pairs = [(slope, self._rates[x].get(direction)) for slope, x in terms]
                if moving := [(slope, rate) for slope, rate in pairs if rate is not None]:
                    self._rates[index][direction] = self._sum(moving)
        return self._rates[index]

    def _rate_node(self, index: int, direction: int) -> int:
        return self._trace.cast(self.rates(index).get(direction, 0.0), REAL)

    def _operation(self, index: int, node: Node) -> None:
        operation, old, detail, kind = node
        trace, operands = self._trace, tuple(map(self.new, old))
        if operands != old:
            self._new[index] = trace.place(node_of((operation, operands, detail, kind)))
        if not (bits := self._bits[index]):
            return
        if operation == "array":
            for direction in reach.directions(bits):
                entries = tuple(self._rate_node(each, direction) for each in old)
                self._rates[index][direction] = trace.add(Node("array", entries, None, ARRAY))
        elif operation in reach.LOOK_UPS:
            for direction, array in self._rates[old[0]].items():
                looked_up = node._replace(operands=(array.index, *operands[1:]))
                self._rates[index][direction] = trace.add(looked_up)
        else:
            self._primitive(index, node, operands)

    def _primitive(self, index: int, node: Node, operands: Sequence[int]) -> None:
        """A tangent that is used once is left as its terms, whose slopes all directions share."""
        trace, partials, terms = self._trace, PRIMITIVES[node.operation].partials, Terms()
        assert partials is not None
        given = trace.result if node.operation == "multiply" else trace.symbol
        slopes = partials(trace.symbol(self.new(index)), *map(given, operands))
        for slope, source in zip(slopes, node.operands, strict=True):
            if not self._bits[source] or _is(slope, 0.0):
                continue
            inner = self._terms.get(source, ()) if node.operation in _BOUNDED else ()
            is_cheap = type(slope) is float and abs(slope) == 1.0
            if inner and (is_cheap or len(inner) <= self._bits[source].bit_count()):
                terms += [(_product(slope, each), x) for each, x in inner]
            else:
                self.rates(source)
                terms.append((slope if node.operation in _BOUNDED else _finite(slope), source))
        self._terms[index] = terms
        if self._uses[index] > 1 or node.operation not in _BOUNDED:
            self.rates(index)

    def _sum(self, pairs: list[tuple[Any, Any]]) -> Any:
        """Σ a b, from a term that needs no product if there is one."""
        pairs = [(b, a) if type(b) is float else (a, b) for a, b in pairs]
        pairs.sort(key=lambda pair: not _is(pair[0], 1.0))
        total = _product(*pairs[0])
        for a, b in pairs[1:]:
            if _is(a, -1.0):
                total = total - b
            elif _is(a, 1.0) or type(b) is float or not self._fuses:
                total = total + _product(a, b)
            else:
                total = self._trace.apply("multiply_add", a, b, total)
        return total

    def _fork(self, index: int, node: Node) -> None:
        trace, results = self._trace, self._results[index]
        olds = [reach.sides(self._nodes, self._nodes[each]) for each in results]
        pairs = [(self.new(yes), self.new(no)) for yes, no in olds]
        moving = [
            (result, direction, both)
            for result, both in zip(results, olds, strict=True)
            if self._bits[result]
            for direction in sorted({*self.rates(both[0]), *self.rates(both[1])})
        ]
        if not moving and pairs == olds and node.operands[0] not in self._new:
            return
        pairs += [(self._rate_node(yes, d), self._rate_node(no, d)) for _, d, (yes, no) in moving]
        yeses, noes = zip(*pairs, strict=True)
        fork = trace.place(Node("fork", (self.new(node.operands[0]), *yeses, *noes)))
        joined = [
            yes if yes == no else trace.place(Node("result", (fork,), at, self._nodes[yes].kind))
            for at, (yes, no) in enumerate(pairs)
        ]
        self._new.update(zip(results, joined, strict=False))
        for (result, direction, _), each in zip(moving, joined[len(results) :], strict=True):
            self._rates[result][direction] = trace.result(each)

    def _carry(self, index: int, node: Node) -> None:
        self._new[index] = self._trace.place(node._replace(detail=(self._scope, node.detail)))
        for direction in reach.directions(self._bits[index]):
            tangent = Node("carried", (), (self._scope, node.detail, direction))
            self._rates[index][direction] = self._trace.add(tangent)

    def _loop(self, index: int, node: Node) -> None:
        trace, old = self._trace, reach.turns(node)
        moving = [(at, d) for at, turn in enumerate(old) for d in self._rates[turn[0]]]
        turns = [[*map(self.new, turn)] for turn in old]
        turns += [[self._rate_node(x, direction) for x in old[at]] for at, direction in moving]
        operands = (x for each in zip(*turns, strict=True) for x in each)
        loop = trace.place(node._replace(operands=(self.new(node.operands[0]), *operands)))
        for result in self._results[index]:
            was = self._nodes[result]
            self._new[result] = trace.place(was._replace(operands=(loop,)))
            for position, (at, direction) in enumerate(moving, len(old)):
                if at == was.detail:
                    self._rates[result][direction] = trace.add(Node("result", (loop,), position))


def _is(number: Any, constant: float) -> bool:
    return type(number) is float and number == constant


def _product(a: Any, b: Any) -> Any:
    a, b = (b, a) if type(b) is float else (a, b)
    return b if _is(a, 1.0) else -b if _is(a, -1.0) else a * b


def _finite(slope: Any) -> Any:
    if type(slope) is float:
        return slope
    most = suited(slope, *_STEEPEST)
    return select(slope > most, most, select(slope < -most, -most, slope))
