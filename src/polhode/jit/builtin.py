"""A compiled step as a built-in function of Python, for a caller that comes with every sample.

Copying a few small arrays with NumPy and calling through ctypes takes over a microsecond. This
function reads the floats and arrays in place, as an extension module would, in a tenth of that.
"""

import ctypes
import functools
import math
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from polhode.jit import machine
from polhode.jit.backends.llvm_function import Function
from polhode.jit.in_place import InPlace

DECLINED = -1

_METH_FASTCALL = 0x80
# In words. An object's header ends with its type, and is followed by a float's value, or by the
# fields of NumPy's `PyArrayObject`, which are part of its binary interface.
_HEADER = object.__basicsize__ // 8
_DATA, _AXES, _SHAPE, _STRIDES, _DTYPE = (_HEADER + at for at in (0, 1, 2, 3, 5))
_LETTERS = _HEADER + 1  # Of a dtype: its kind, its code and its byte order.
_FOREIGN = ">" if sys.byteorder == "little" else "<"
_KNOWN = id(float), id(np.float64), id(np.ndarray), id(None)


class Argument(NamedTuple):
    """A float, or with a `size` a vector of float64, whose numbers lie strictly within limits."""

    size: int | None = None
    limits: tuple[float, float] | None = (-math.inf, math.inf)  # None lets NaN pass too.
    optional: bool = False  # None then gives zeros. A further number is 1 if it was given.


def stepping(body: InPlace, arguments: Sequence[Argument], outcome: int) -> Callable[..., int]:
    """A function that puts its arguments into the first columns of one body, and takes a step.

    It returns the number in the column `outcome`, as an integer. If an argument is not as
    described, it changes nothing and returns `DECLINED`, so that Python can convert the argument or
    say what is wrong.
    """
    if sys.implementation.name != "cpython" or body.bodies > 1:
        return decline
    functions = map(_address, (ctypes.pythonapi.PyLong_FromSsize_t, body.loop))
    context = np.array([*_KNOWN, *functions, body.words.buffer_info()[0]], np.uint64)
    method = ctypes.addressof(_method(tuple(arguments), outcome))
    new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.py_object)
    # A built-in holds on to its module, which here is whatever the addresses point into.
    module = body, body.loop
    made: Callable[..., int] = new(("PyCFunction_NewEx", ctypes.pythonapi))(method, context, module)
    return made


def decline(*_: object) -> int:
    """In place of a function from `stepping`, it leaves every call to Python."""
    return DECLINED


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _address(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value


@functools.cache
def _method(arguments: tuple[Argument, ...], outcome: int) -> _MethodDef:
    """It is never freed, since a built-in reads it until the end of its own deallocation."""
    code = machine.load(_Writer().written(arguments, outcome))
    method = _MethodDef(b"step", _address(code), _METH_FASTCALL, None)
    method.code = code
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(method))
    return method


class _Writer(Function):
    """The text of `PyObject *f(PyObject *context, PyObject **arguments, Py_ssize_t count)`."""

    def __init__(self) -> None:
        super().__init__(lanes=1)
        context = self._field("%context", _DATA)
        words = [self._field(context, at) for at in range(len(_KNOWN) + 3)]
        self.float, self.float64, self.ndarray, self.none, self.to_integer, *self.step = words

    def written(self, arguments: Sequence[Argument], outcome: int) -> str:
        self._require(f"icmp eq i64 %count, {len(arguments)}")
        numbers = []
        for position, argument in enumerate(arguments):
            take = self._optional if argument.optional else self._numbers
            numbers += take(argument, self._field("%arguments", position))
        loop, words = self.step
        row = self._field(words, 0)
        for column, number in enumerate(numbers):
            self.do(f"store double {number}, ptr {self.offset(row, column)}")
        self.do(f"call void {loop}(ptr {words}, i64 0, i64 1)")
        self._return(self.let(f"fptosi double {self._field(row, outcome, 'double')} to i64"))
        self.do("declined:")
        self._return(str(DECLINED))
        head = "define ptr @loop(ptr %context, ptr %arguments, i64 %count) nounwind {"
        return "\n".join([head, *self._entry, *self._body, "}"])

    def _field(self, address: str, word: int, kind: str = "ptr") -> str:
        return self.let(f"load {kind}, ptr {self.offset(address, word)}")

    def _byte(self, address: str, at: int) -> str:
        return self.let(f"load i8, ptr {self.let(f'getelementptr i8, ptr {address}, i64 {at}')}")

    def _require(self, test: str) -> None:
        holds, onward = self.let(test), next(self._names)
        self.do(f"br i1 {holds}, label {onward}, label %declined\n{onward[1:]}:")

    def _return(self, integer: str) -> None:
        self.do(f"ret ptr {self.let(f'call ptr {self.to_integer}(i64 {integer})')}")

    def _optional(self, argument: Argument, given: str) -> list[str]:
        kept = [self.variable("double", "0.0") for _ in range((argument.size or 1) + 1)]
        with self.when(self.let(f"icmp ne ptr {given}, {self.none}")):
            for variable, number in zip(
                kept, [*self._numbers(argument, given), "1.0"], strict=True
            ):
                variable.set(number)
        return [variable.get() for variable in kept]

    def _numbers(self, argument: Argument, given: str) -> list[str]:
        numbers = self._vector(given, argument.size) if argument.size else [self._scalar(given)]
        for test, limit in zip(("ogt", "olt"), argument.limits or (), strict=False):
            for number in numbers:
                self._require(f"fcmp {test} double {number}, 0x{struct.pack('>d', limit).hex()}")
        return numbers

    def _scalar(self, given: str) -> str:
        kind = self._field(given, _HEADER - 1)
        plain, numpy = (self.let(f"icmp eq ptr {kind}, {x}") for x in (self.float, self.float64))
        self._require(f"or i1 {plain}, {numpy}")
        return self._field(given, _HEADER, "double")

    def _vector(self, given: str, size: int) -> list[str]:
        self._require(f"icmp eq ptr {self._field(given, _HEADER - 1)}, {self.ndarray}")
        letters = self.offset(self._field(given, _DTYPE), _LETTERS)
        code, order = (self._byte(letters, at) for at in (1, 2))
        self._require(f"icmp eq i8 {code}, {ord('d')}")
        self._require(f"icmp ne i8 {order}, {ord(_FOREIGN)}")
        self._require(f"icmp eq i32 {self._field(given, _AXES, 'i32')}, 1")
        self._require(f"icmp eq i64 {self._field(self._field(given, _SHAPE), 0, 'i64')}, {size}")
        data, stride = (
            self._field(given, _DATA),
            self._field(self._field(given, _STRIDES), 0, "i64"),
        )
        offsets = [self.let(f"mul i64 {stride}, {at}") for at in range(size)]
        entries = [self.let(f"getelementptr i8, ptr {data}, i64 {each}") for each in offsets]
        return [self.let(f"load double, ptr {each}, align 1") for each in entries]
