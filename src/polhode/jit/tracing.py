"""Records what a kernel computes, by calling it with symbols in place of floats."""

import functools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn, TypeVar, cast

from polhode.jit.nil import NIL
from polhode.jit.nodes import BOOLEAN, INTEGER, REAL, WORD, Kind, Node, node_of, wider
from polhode.jit.values import leaves, rebuild

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

MAX_OPEN_CONDITIONS = 64
MAX_WAYS = 2048  # Through the `if`s of one kernel that is marked with `branches`.

_CASTS_FROM = {BOOLEAN: "number", INTEGER: "to_real", WORD: "to_float"}
_JOINS = "& and | join comparisons.\nPut each comparison in brackets."


class Untraceable(TypeError):
    """A kernel does what cannot be compiled. The message gives the cause and the remedy."""


class Trace:
    """The operations of one kernel in the order they ran, each distinct one once.

    Nothing is simplified, not even `0.0 * x`, so compiled code rounds exactly as Python does.
    """

    def __init__(self, kernel: Callable[[list[Any]], Any], inputs: int | Sequence[Kind]) -> None:
        """`inputs` is the kind of each, or a count of real ones."""
        self.nodes: list[Node] = []
        self.labels: dict[int, str] = {}  # See `labels.py`.
        self._indices: dict[Node, int] = {}
        self._assumed: dict[int, bool] = {}
        # Names the way taken so far, so that a loop is known again when its kernel is called again.
        self._way, self._ways = 0, dict[tuple[int, Any], int]()
        self._raised: BaseException | None = None  # A kernel's `except` may have swallowed it.
        kinds: Sequence[Kind] = [REAL] * inputs if isinstance(inputs, int) else inputs
        symbols = [self.add(Node("input", (), at, kind)) for at, kind in enumerate(kinds)]
        token = _current.set(self)
        try:
            self.returned = self.explore(lambda: kernel(list(symbols)))
            self.outputs = [self.cast(each, kind_of(each)) for each in leaves(self.returned)]
        finally:
            _current.reset(token)

    def place(self, node: Node) -> int:
        count = len(self.nodes)
        if (index := self._indices.setdefault(node, count)) == count:
            self.nodes.append(node)
        return index

    def add(self, node: Node) -> Any:
        return self.symbol(self.place(node))

    def symbol(self, index: int) -> Any:
        return (_Integer if self.nodes[index].kind in (INTEGER, WORD) else Symbol)(self, index)

    def result(self, index: int) -> Any:
        """A node as a kernel would have it: a constant is a plain number."""
        node = self.nodes[index]
        return node.number if node.operation == "constant" else self.symbol(index)

    def apply(self, operation: str, *operands: Any, takes: Kind = REAL, gives: Kind = REAL) -> Any:
        nodes, indices, current = self.nodes, [], _current.get() is self
        for x in operands:
            is_ready = type(x) is Symbol and x.trace is self and nodes[x.index][3] is takes
            indices.append(x.index if is_ready and current else self.cast(x, takes))
        index = self.place(node_of((operation, tuple(indices), None, gives)))
        return Symbol(self, index) if gives is REAL else self.symbol(index)

    def cast(self, operand: Any, kind: Kind) -> int:
        """The node of an operand as this kind of value, where True is 1."""
        if type(operand) is float or not isinstance(operand, Symbol):
            if kind == BOOLEAN and not isinstance(operand, bool):
                refuse(_JOINS)
            return self.place(Node.constant(operand, kind))
        if operand.trace is not self or _current.get() is not self:
            refuse(
                "this uses a value that was kept from an earlier call, and compiled code "
                "remembers nothing between calls.\nKeep it in the scenario's `state` table, or "
                "run it as plain Python, with compiled=False."
            )
        index = operand.index
        if (node := self.nodes[index]).kind == kind:
            return index
        if kind == BOOLEAN:
            refuse(_JOINS)
        if node.operation == "constant":
            return self.cast(node.number, kind)
        if kind == WORD:
            whole = self.cast(operand, INTEGER) if node.is_condition else index
            return self.place(Node("to_word", (whole,), None, WORD))
        return self.place(Node(_CASTS_FROM.get(node.kind, "to_integer"), (index,), None, kind))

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
        self.passing((condition.index, self._assumed[condition.index]))
        return self._assumed[condition.index]

    def choose(self, condition: "Symbol", when_true: Any, when_false: Any) -> Any:
        if condition.index in self._assumed:
            return when_true if self.decide(condition) else when_false
        return self._join(condition, when_true, when_false)

    def passing(self, landmark: Any) -> int:
        """A name for the way taken so far, once it has passed this."""
        self._way = self._ways.setdefault((self._way, landmark), len(self._ways) + 1)
        return self._way

    def loop(
        self, goes_on: Callable[[T], Any], body: Callable[[T], T], state: T, most: int | None
    ) -> T:
        name, first = self.passing("loop"), leaves(state)
        widened = [*map(kind_of, first)]
        while True:  # A sum that starts at 0 may turn out to be real.
            kinds = widened
            carried = [self.add(Node("carried", (), (name, at), k)) for at, k in enumerate(kinds)]
            current = rebuild(state, carried)
            condition = self.cast(self.explore(functools.partial(goes_on, current)), BOOLEAN)
            following = leaves(self.explore(functools.partial(body, current)))
            if (widened := [*map(wider, kinds, map(kind_of, following))]) == kinds:
                break
        operands = map(self.cast, [*carried, *first, *following], kinds * 3)
        loop = self.place(Node("loop", (condition, *operands), most))
        results = (Node("result", (loop,), at, kind) for at, kind in enumerate(kinds))
        return rebuild(state, map(self.add, results))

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
            return self._join(condition, *results)

        return explored()

    def _join(self, condition: "Symbol", when_true: Any, when_false: Any) -> Any:
        self.passing(condition.index)
        if {type(when_true), type(when_false)} <= {float, Symbol}:  # As most are, and much quicker.
            kind = wider(kind_of(when_true), kind_of(when_false))
            a, b = self.cast(when_true, kind), self.cast(when_false, kind)
            fork = self.place(node_of(("fork", (condition.index, a, b), None, REAL)))
            return self.symbol(a if a == b else self.place(node_of(("result", (fork,), 0, kind))))
        if len(yes := leaves(when_true)) != len(no := leaves(when_false)):
            raise Untraceable(
                "the two sides of an `if` return different things.\nReturn the same from both."
            )
        kinds = [*map(wider, map(kind_of, yes), map(kind_of, no))]
        first, second = [*map(self.cast, yes, kinds)], [*map(self.cast, no, kinds)]
        fork = self.place(Node("fork", (condition.index, *first, *second)))
        joined = [
            a if a == b else self.place(Node("result", (fork,), position, kinds[position]))
            for position, (a, b) in enumerate(zip(first, second, strict=True))
        ]
        return rebuild(when_true, map(self.symbol, joined))


class _Undecided(BaseException):
    """Unwinds to the nearest `explore` from an `if` that it has not met yet."""


def refuse(message: str) -> NoReturn:
    if (trace := _current.get()) is not None:
        trace.interrupt(Untraceable(message))
    raise Untraceable(message)


def kind_of(number: Any) -> Kind:
    if isinstance(number, Symbol):
        return number.trace.nodes[number.index].kind
    return BOOLEAN if type(number) is bool else INTEGER if type(number) is int else REAL


def _records(
    operation: str, *, swapped: bool = False, takes: Kind = REAL, gives: Kind = REAL
) -> Callable[..., Any]:
    passed_over = NIL if operation in ("add", "subtract", "multiply") else None

    def method(*operands: Any) -> Any:
        other = operands[-1]
        if type(other) not in (Symbol, float) and (
            other is passed_over or not isinstance(other, _OPERANDS)
        ):
            return NotImplemented
        ordered = operands[::-1] if swapped else operands
        return operands[0].trace.apply(operation, *ordered, takes=takes, gives=gives)

    return method


class Symbol:
    """Stands for a number, or for a comparison, while a kernel is traced."""

    __slots__ = ("index", "trace")
    __array_ufunc__ = None

    def __init__(self, trace: Trace, index: int) -> None:
        self.trace, self.index = trace, index

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(x, float)` and `np.isscalar(x)` say what they would in a run."""
        kind = self.trace.nodes[self.index].kind
        return float if kind == REAL else bool if kind == BOOLEAN else int

    def __copy__(self, _: Any = None) -> "Symbol":
        return self

    __deepcopy__ = __copy__

    __add__, __radd__ = _records("add"), _records("add", swapped=True)
    __sub__, __rsub__ = _records("subtract"), _records("subtract", swapped=True)
    __mul__, __rmul__ = _records("multiply"), _records("multiply", swapped=True)
    __truediv__, __rtruediv__ = _records("divide"), _records("divide", swapped=True)
    __neg__, __abs__ = _records("negate"), _records("abs")
    __lt__ = _records("less", gives=BOOLEAN)
    __gt__ = _records("less", swapped=True, gives=BOOLEAN)
    __le__ = _records("less_equal", gives=BOOLEAN)
    __ge__ = _records("less_equal", swapped=True, gives=BOOLEAN)
    __eq__ = _records("equal", gives=BOOLEAN)
    __ne__ = _records("not_equal", gives=BOOLEAN)
    __and__ = __rand__ = _records("and", takes=BOOLEAN, gives=BOOLEAN)
    __or__ = __ror__ = _records("or", takes=BOOLEAN, gives=BOOLEAN)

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
            "Use ph.math in place of math, NumPy, round, %, // and float: x % m is "
            "x - m * ph.math.floor(x / m). A loop's count or an index must be a constant."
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

    def as_condition(self) -> "Symbol":
        self.trace.cast(self, kind := kind_of(self))  # Which refuses one from another trace.
        return self if kind == BOOLEAN else cast(Symbol, self != 0)

    def __bool__(self) -> bool:
        return self.trace.decide(self.as_condition())


def _by_kind(operations: Mapping[Kind, str], gives: Kind | None = None) -> list[Any]:
    """An operator and its reflection. Words that have no operation of their own are counted."""

    def method(a: Any, b: Any) -> Any:
        if not (isinstance(a, _OPERANDS) and isinstance(b, _OPERANDS)):
            return NotImplemented
        symbol: Any = a if isinstance(a, Symbol) else b
        kind = wider(kind_of(a), kind_of(b))
        kind = INTEGER if kind == WORD and WORD not in operations else kind
        if kind not in operations:
            refuse(_JOINS) if INTEGER not in operations else symbol.__float__()
        return symbol.trace.apply(operations[kind], a, b, takes=kind, gives=gives or kind)

    return [method, lambda a, b: method(b, a)]


def _compares(operation: str) -> list[Any]:
    return _by_kind({INTEGER: operation, REAL: operation}, BOOLEAN)


class _Integer(Symbol):
    """It stays one as Python's `int` does. Bit operations need a word among their operands."""

    __slots__ = ()
    __hash__ = Symbol.__float__

    __add__, __radd__ = _by_kind({INTEGER: "add", WORD: "word_add", REAL: "add"})
    __sub__, __rsub__ = _by_kind({INTEGER: "subtract", REAL: "subtract"})
    __mul__, __rmul__ = _by_kind({INTEGER: "times", WORD: "word_multiply", REAL: "multiply"})
    __floordiv__, __rfloordiv__ = _by_kind({INTEGER: "quotient"})
    __mod__, __rmod__ = _by_kind({INTEGER: "remainder"})
    __and__, __rand__ = _by_kind({WORD: "word_and"})
    __xor__, __rxor__ = _by_kind({WORD: "word_xor"})
    __lshift__, __rshift__ = (_by_kind({WORD: name})[0] for name in ("shift_left", "shift_right"))
    (__lt__, __gt__), (__le__, __ge__) = _compares("less"), _compares("less_equal")
    _equals, __ne__ = _compares("equal")[0], _compares("not_equal")[0]
    __abs__ = _records("abs", takes=INTEGER, gives=INTEGER)

    def __neg__(self) -> Any:
        return 0 - self

    def __eq__(self, other: object) -> Any:
        node = self.trace.nodes[self.trace.cast(self, kind_of(self))]
        if node.operation == "remainder" and type(other) is int and other == 0:
            return self.trace.add(Node("is_multiple", node.operands, None, BOOLEAN))
        return self._equals(other)


_OPERANDS = (Symbol, float, numbers.Real)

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


def repeat(
    goes_on: Callable[[T], bool], body: Callable[[T], T], state: T, most: int | None = None
) -> T:
    """`while goes_on(state): state = body(state)`. Lanes that are done wait for the others.

    A loop that is to be exported must promise the `most` turns that `goes_on` allows.
    """
    if (trace := _current.get()) is not None:
        return trace.loop(goes_on, body, state, most)
    while goes_on(state):
        state = body(state)
    return state
