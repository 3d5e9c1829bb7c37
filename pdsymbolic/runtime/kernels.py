"""Decorators that compile a function with numba when it is first called.

Kernels never allocate: callers pass outputs and scratch space. That keeps compilation short and
lets them run without reference counting.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

_creating = threading.RLock()


class Kernel:
    """A function that imports numba and compiles on first use."""

    def __init__(self, function: Callable[..., Any], *, inlined: bool) -> None:
        functools.update_wrapper(self, function)
        self.function, self.inlined = function, inlined
        self._dispatcher: Any = None

    def __call__(self, *args: Any) -> Any:
        return (self._dispatcher or self._create())(*args)

    @property
    def _numba_type_(self) -> Any:
        """How numba asks an object for its type, when one kernel calls another."""
        return self._create()._numba_type_

    def _create(self) -> Any:
        with _creating:
            if self._dispatcher is None:
                from pdsymbolic.runtime.compiler import jit

                self._dispatcher = jit(self.function, self.inlined)
            return self._dispatcher


def kernel(function: Callable[..., Any]) -> Kernel:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return Kernel(function, inlined=False)


def inlined(function: Callable[..., Any]) -> Kernel:
    """Compile a function that only other kernels call."""
    return Kernel(function, inlined=True)
