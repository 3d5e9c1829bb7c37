"""Limit the threads of BLAS, whose one setting the whole process shares."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

_lock = threading.Lock()
_limits: list[int] = []  # one for each block that is running, in any thread
_own_counts: dict[str, int] = {}  # what each limited library had before, by its file


@contextlib.contextmanager
def limiting_blas(threads: int) -> Iterator[None]:
    """Hold BLAS to at most `threads`. Of blocks that overlap, the lowest limit holds."""
    try:
        with _lock:
            _limits.append(threads)
            _apply()
        yield
    finally:
        with _lock:
            _limits.remove(threads)
            _apply()


def _apply() -> None:
    for library in _libraries("scipy.linalg" in sys.modules):
        own = _own_counts.setdefault(library.filepath, library.num_threads or 1)
        library.set_num_threads(min([own, *_limits]))
    if not _limits:
        _own_counts.clear()


@functools.cache
def _libraries(with_scipy: bool) -> list[Any]:
    """The search takes milliseconds, so it is repeated only once scipy has brought its own BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from another thread
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
