"""Records what a kernel computes, by calling it with symbols in place of floats."""

import functools
import math
import numbers
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

from polhode.jit.values import leaves, rebuild

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

MAX_OPEN_CONDITIONS = 64
MAX_WAYS = 2048  # Through the `if`s of one kernel that is marked with `branches`.

_ON_CONDITIONS = ("and", "or", "rarely")


class Untraceable(TypeError):
    """A kernel does what cannot be compiled. The message gives the cause and the remedy."""


class Node(NamedTuple):
    """One operation on earlier nodes, which are named by their index.

    Besides arithmetic there are four kinds. `input` and `constant` carry their position and value
    as `detail`. A `fork` is an `if`: its operands are the condition, the results when it holds
    and the results when it does not. A `result` is the `detail`-th result of a fork.
    A `loop` is a `while`: its operands are the condition, the `carried` nodes that stand for its
    state, their first values and their next. It has results as a fork does.
    `tables.py` and `words.py` add operations of their own.
    """

    operation: str
    operands: tuple[int, ...] = ()
    detail: Any = None
    is_condition: bool = False


class Trace:
    """The operations of one kernel in the order they ran, each distinct one once.

    Nothing is simplified, not even `0.0 * x`, so compiled code rounds exactly as Python does.
    """

    def __init__(self, kernel: Callable[[list[Any]], Any], inputs: int) -> None:
        self.nodes: list[Node] = []
        self._indices: dict[Node, int] = {}
        self._assumed: dict[int, bool] = {}
        # Names the way taken so far, so that a loop is known again when its kernel is called again.
        self._way, self._ways = 0, dict[tuple[int, Any], int]()
        self._raised: BaseException | None = None  # A kernel's `except` may have swallowed it.
        symbols = [self.add(Node("input", detail=position)) for position in range(inputs)]
        token = _current.set(self)
        try:
            result = self.explore(lambda: kernel(list(symbols)))
            self.outputs = [self._index(number) for number in leaves(result)]
        finally:
            _current.reset(token)

    def apply(self, operation: str, *operands: Any, is_condition: bool = False) -> "Symbol":
        convert = self._condition if operation in _ON_CONDITIONS else self.number
        return self.add(Node(operation, tuple(map(convert, operands)), None, is_condition))

    def number(self, operand: Any) -> int:
        """The node of an operand, where True is 1.0."""
        index = self._index(operand)
        return self.add(Node("number", (index,))).index if self.nodes[index].is_condition else index

    def result(self, index: int) -> Any:
        """A node as a kernel would have it: a constant is a plain number."""
        node = self.nodes[index]
        return float.fromhex(node.detail) if node.operation == "constant" else Symbol(self, index)

    def _condition(self, operand: Any) -> int:
        if not self.nodes[index := self._index(operand)].is_condition:
            refuse("& and | join comparisons.\nPut each comparison in brackets.")
        return index

    def interrupt(self, error: BaseException) -> NoReturn:
        """End the present call of the kernel with this, even if the kernel catches it."""
        self._raised = self._raised or error
        raise error

    def _called(self, call: Callable[[], Any]) -> Any:
        outer, self._raised = self._raised, None
        try:
            result = call()
        except Exception as error:
            # NumPy wraps ours in an error of its own, which says more of where it came from.
            if self._raised is None or error.__cause__ is self._raised:
                raise
            raise self._raised from None
        finally:
            raised, self._raised = self._raised, outer
        if raised is not None:
            raise raised
        return result

    def decide(self, condition: "Symbol") -> bool:
        if condition.index not in self._assumed:
            self.interrupt(_Undecided(condition))
        self._pass((condition.index, self._assumed[condition.index]))
        return self._assumed[condition.index]

    def _pass(self, landmark: Any) -> int:
        self._way = self._ways.setdefault((self._way, landmark), len(self._ways) + 1)
        return self._way

    def loop(self, goes_on: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
        name, first = self._pass("loop"), [self.number(number) for number in leaves(state)]
        carried = [self.add(Node("carried", (), (name, at))) for at in range(len(first))]
        current = rebuild(state, carried)
        condition = self._condition(self.explore(lambda: goes_on(current)))
        following = [self.number(number) for number in leaves(self.explore(lambda: body(current)))]
        loop = self.add(Node("loop", (condition, *(c.index for c in carried), *first, *following)))
        return rebuild(
            state, (self.add(Node("result", (loop.index,), at)) for at in range(len(first)))
        )

    def explore(self, call: Callable[[], Any]) -> Any:
        """Call once for each way through the `if`s, and join the results."""
        ways, entry = 1, self._way

        def explored() -> Any:
            nonlocal ways
            self._way = entry
            try:
                return self._called(call)
            except _Undecided as undecided:
                condition, where = undecided.args[0], undecided.__traceback__
            if len(self._assumed) >= MAX_OPEN_CONDITIONS:
                raise Untraceable(
                    "loops must have a length that does not depend on the data, and no way may "
                    f"pass over {MAX_OPEN_CONDITIONS} comparisons.\nLoop a fixed number of times, "
                    "as in `for _ in range(5)`, and choose within it by ph.math.where."
                ).with_traceback(where)
            if (ways := ways + 1) > MAX_WAYS:
                raise Untraceable(
                    f"there are over {MAX_WAYS} ways through the `if`s, `min`s and `max`es.\n"
                    "Use ph.math.clip and ph.math.where, which do not add ways."
                ).with_traceback(where)
            results = []
            for outcome in (True, False):
                self._assumed[condition.index] = outcome
                results.append(explored())
            del self._assumed[condition.index]
            self._way = entry
            self._pass(condition.index)
            return self._join(condition, *results)

        return explored()

    def _join(self, condition: "Symbol", when_true: Any, when_false: Any) -> Any:
        first, second = ([self._index(n) for n in leaves(arm)] for arm in (when_true, when_false))
        if len(first) != len(second):
            raise Untraceable(
                "the two sides of an `if` return different things.\nReturn the same from both."
            )
        for position, (a, b) in enumerate(zip(first, second, strict=True)):
            if self.nodes[a].is_condition != self.nodes[b].is_condition:
                first[position], second[position] = (self.number(Symbol(self, n)) for n in (a, b))
        fork = self.add(Node("fork", (condition.index, *first, *second)))
        joined = [
            Symbol(self, a)
            if a == b
            else self.add(Node("result", (fork.index,), position, self.nodes[a].is_condition))
            for position, (a, b) in enumerate(zip(first, second, strict=True))
        ]
        return rebuild(when_true, joined)

    def _index(self, number: Any) -> int:
        if isinstance(number, Symbol):
            if number.trace is not self or _current.get() is not self:
                refuse(
                    "this uses a value that was kept from an earlier call, and compiled code "
                    "remembers nothing between calls.\nKeep it in the scenario's `state` table, or "
                    "run it as plain Python, with compiled=False."
                )
            return number.index
        # As text, so that 0.0 and -0.0 stay apart.
        return self.add(Node("constant", (), float(number).hex(), isinstance(number, bool))).index

    def add(self, node: Node) -> "Symbol":
        index = self._indices.setdefault(node, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(node)
        return Symbol(self, index)


class _Undecided(BaseException):
    """Unwinds to the nearest `explore` from an `if` that it has not met yet."""


def refuse(message: str) -> NoReturn:
    if (trace := _current.get()) is not None:
        trace.interrupt(Untraceable(message))
    raise Untraceable(message)


def _records(
    operation: str, *, swapped: bool = False, is_condition: bool = False
) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        if not isinstance(operands[-1], Symbol | numbers.Real):
            return NotImplemented
        ordered = operands[::-1] if swapped else operands
        return operands[0].trace.apply(operation, *ordered, is_condition=is_condition)

    return method


class Symbol:
    """Stands for a float, or for a comparison of floats, while a kernel is traced."""

    __slots__ = ("index", "trace")
    __array_ufunc__ = None

    def __init__(self, trace: Trace, index: int) -> None:
        self.trace, self.index = trace, index

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(x, float)` and `np.isscalar(x)` say what they would in a run."""
        return bool if self.trace.nodes[self.index].is_condition else float

    def __copy__(self, _: Any = None) -> "Symbol":
        return self

    __deepcopy__ = __copy__

    __add__, __radd__ = _records("add"), _records("add", swapped=True)
    __sub__, __rsub__ = _records("subtract"), _records("subtract", swapped=True)
    __mul__, __rmul__ = _records("multiply"), _records("multiply", swapped=True)
    __truediv__, __rtruediv__ = _records("divide"), _records("divide", swapped=True)
    __neg__, __abs__ = _records("negate"), _records("abs")
    __lt__ = _records("less", is_condition=True)
    __gt__ = _records("less", swapped=True, is_condition=True)
    __le__ = _records("less_equal", is_condition=True)
    __ge__ = _records("less_equal", swapped=True, is_condition=True)
    __eq__ = _records("equal", is_condition=True)
    __ne__ = _records("not_equal", is_condition=True)
    __and__ = __rand__ = _records("and", is_condition=True)
    __or__ = __ror__ = _records("or", is_condition=True)

    def __pos__(self) -> "Symbol":
        return self

    def __pow__(self, power: Any) -> Any:
        is_known = isinstance(power, numbers.Real) and not isinstance(power, Symbol)
        if is_known and power == 0.5:
            return self.trace.apply("sqrt", self)
        if not is_known or float(power) not in range(-16, 17):
            return self.__rpow__(power)
        product = math.prod([self] * abs(int(float(power))), start=1.0)
        return 1.0 / product if power < 0 else product

    def __rpow__(self, base: Any) -> NoReturn:
        refuse(
            "** compiles only with 0.5 or a small whole number as its power.\n"
            "Write ph.math.exp(power * ph.math.log(base))."
        )

    def __float__(self, *_: Any) -> NoReturn:
        refuse(
            "this needs a plain number, and the value is not known until the run.\n"
            "Use ph.math in place of math, NumPy, round, %, // and float."
        )

    __int__ = __index__ = __round__ = __trunc__ = __hash__ = is_integer = __float__
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = __divmod__ = __rdivmod__ = __float__

    def __format__(self, _: str = "") -> str:
        return "<a number that is not known until the run>"

    __repr__ = __format__

    @property
    def is_computed(self) -> bool:
        """Whether it is more than an input, or the negative of one."""
        node = self.trace.nodes[self.index]
        source = self.trace.nodes[node.operands[0]] if node.operation == "negate" else node
        return source.operation != "input"

    def __bool__(self) -> bool:
        is_condition = self.trace.nodes[self.trace._index(self)].is_condition
        return self.trace.decide(self if is_condition else self != 0.0)


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)
current_trace = _current.get


def branches(kernel: F) -> F:
    """Mark a kernel that has an `if` on its data, so that the two ways join where it returns.

    Without the mark the results are the same, but all that the caller does afterwards is
    compiled once for each way.
    """

    @functools.wraps(kernel)
    def call(*arguments: Any) -> Any:
        trace = _current.get()
        return kernel(*arguments) if trace is None else trace.explore(lambda: kernel(*arguments))

    return cast(F, call)


def repeat(goes_on: Callable[[T], bool], body: Callable[[T], T], state: T) -> T:
    """`while goes_on(state): state = body(state)`. Lanes that are done wait for the others."""
    if (trace := _current.get()) is not None:
        return cast(T, trace.loop(goes_on, body, state))
    while goes_on(state):
        state = body(state)
    return state
