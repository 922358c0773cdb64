"""A zero by structure, which lets a general formula cost no more than its special case."""

from typing import Any


class _Nil(float):
    """Sums and products pass over it, alike in plain Python and in a trace. Else it is 0.0.

    >>> NIL * float("nan") is NIL, 2.0 - NIL
    (True, 2.0)
    """

    def __add__(self, other: Any) -> Any:
        return other

    def __sub__(self, other: Any) -> Any:
        return -other

    def __mul__(self, other: Any) -> Any:
        return self if isinstance(other, float | int) else NotImplemented

    def __neg__(self) -> Any:
        return self

    __radd__ = __rsub__ = __add__
    __rmul__ = __mul__


NIL: float = _Nil()
