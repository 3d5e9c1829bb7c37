"""Decorators that compile a function with numba when it is first called.

Kernels never allocate: callers pass outputs and scratch space. That keeps compilation short and
lets them run without reference counting.
"""

from __future__ import annotations

import functools
import os
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

_LOWERING = str(Path(__file__).with_name("lowering.py"))
_creating = threading.RLock()


class Kernel:
    """A function that imports numba and compiles on first use."""

    def __init__(self, function: Callable[..., Any], *, inlined: bool) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._inlined = inlined
        self._dispatcher: Any = None
        self._enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        self.name: str = "_".join([function.__name__, *(part.name for part in self._enclosed)])

    def __call__(self, *args: Any) -> Any:
        return (self._dispatcher or self._create())(*args)

    @property
    def _numba_type_(self) -> Any:
        return self._create()._numba_type_

    def __reduce__(self) -> tuple[Any, ...]:
        # numba keys its disk cache on a pickle of the closure, which must not vary between runs.
        return str, (self.name,)

    def _source_files(self) -> set[str]:
        code, scope = self._function.__code__, self._function.__globals__
        used = [*map(scope.get, code.co_names), *self._enclosed]
        callees = (part._source_files() for part in used if isinstance(part, Kernel))
        return {code.co_filename, _LOWERING}.union(*callees)

    def _create(self) -> Any:
        with _creating:
            if self._dispatcher is None:
                self._dispatcher = self._jit()
            return self._dispatcher

    def _jit(self) -> Any:
        import numba

        from pdsymbolic.runtime import lowering  # noqa: F401

        jit = functools.partial(
            numba.njit, self._function, error_model="numpy", no_cfunc_wrapper=True, _nrt=False
        )
        if self._inlined:
            return jit(forceinline=True, no_cpython_wrapper=True)
        # numba notices edits to a kernel's own file only, so the name carries those of callees.
        stamps = [os.stat(path).st_mtime_ns for path in sorted(self._source_files())]
        version = zlib.crc32(repr((stamps, os.environ.get("NUMBA_BOUNDSCHECK"))).encode())
        self._function.__qualname__ = f"{self.name}_{version:08x}"
        try:
            return jit(nogil=True, cache=True)
        except RuntimeError:  # no cache folder is writable
            return jit(nogil=True)


def kernel(function: Callable[..., Any]) -> Kernel:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return Kernel(function, inlined=False)


def inlined(function: Callable[..., Any]) -> Kernel:
    """Compile a function that only other kernels call."""
    return Kernel(function, inlined=True)
