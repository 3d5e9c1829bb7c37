"""Limit the threads of BLAS, whose one setting the whole process shares."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from typing import Any


def limiting_blas(threads: int) -> contextlib.AbstractContextManager[Any]:
    """Hold BLAS to at most `threads`, and then leave it as it was.

    Only the main thread does so. Blocks on several threads could end in any order, and
    threadpoolctl ignores a thread that restores what another has set.
    """
    if threading.current_thread() is not threading.main_thread():
        return contextlib.nullcontext()
    libraries = _libraries("scipy.linalg" in sys.modules)
    counts = [library.num_threads or 1 for library in libraries.lib_controllers]
    if max(counts, default=1) <= threads:
        return contextlib.nullcontext()
    return libraries.limit(limits=threads)


@functools.cache
def _libraries(with_scipy: bool) -> Any:
    """The search takes milliseconds, so it is repeated only once scipy has brought its own BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
