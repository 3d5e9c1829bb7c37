"""The arithmetic that keeps a bin uniform, for cells and for columns."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Self

Operation = Callable[[Any, Any], Any]


class Arithmetic:
    """Adding, subtracting, multiplying and dividing by numbers, all through `_calculate`."""

    __slots__ = ()

    def _calculate(self, operation: Operation, other: Any) -> Self:
        """`operation(value, other)` for every value in the cells."""
        raise NotImplementedError

    def __add__(self, other: Any) -> Self:
        return self._calculate(operator.add, other)

    def __sub__(self, other: Any) -> Self:
        return self._calculate(operator.sub, other)

    def __rsub__(self, other: Any) -> Self:
        return self._calculate(lambda value, number: number - value, other)

    def __mul__(self, other: Any) -> Self:
        return self._calculate(operator.mul, other)

    def __truediv__(self, other: Any) -> Self:
        return self._calculate(operator.truediv, other)

    def __neg__(self) -> Self:
        return self * -1

    def __pos__(self) -> Self:
        return self * 1

    __radd__ = __add__
    __rmul__ = __mul__
