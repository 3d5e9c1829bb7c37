"""Refuse a job that cannot fit, before it starts."""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path

_ALWAYS_FITS = 1 << 26
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """Bytes this process can hold: the least of the machine, its container and its ulimit."""
    limits = [math.inf]
    with contextlib.suppress(ImportError):  # Windows has neither; there allocation fails at once
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
        if address_space != resource.RLIM_INFINITY:
            limits.append(address_space)
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def fits(size: float) -> bool:
    """Whether `size` bytes leave a fifth of memory for everything else."""
    return size < _ALWAYS_FITS or size <= 0.8 * memory_limit()


def require_memory(size: float, what: str, remedy: str) -> None:
    """Raise MemoryError if `size` bytes do not fit."""
    if not fits(size):
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, too much for the {memory_limit() / 1e9:,.1f} GB "
            f"of memory here; {remedy}"
        )
