"""Run tasks on a pool made for the call: a lasting pool would hang after a fork."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_PATIENCE = 3.0  # seconds
_ROWS_PER_TASK = 1 << 16


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: all cores for None or -1, all but one for -2, and so on."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    if n_jobs is None:
        return cores
    if n_jobs == 0 or n_jobs != int(n_jobs):
        raise ValueError(f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))


def with_progress(
    items: Iterable[Task],
    progress: bool | None,
    label: str,
    total: int | None,
    size: Callable[[Task], int] = lambda item: 1,
) -> Iterator[Task]:
    """Show a bar: always for True, never for False, and for None once the work proves long."""
    started, done, bar = time.monotonic(), 0, None
    try:
        for item in items:
            yield item
            done += size(item)
            if bar is not None:
                bar.update(size(item))
            elif progress or (progress is None and time.monotonic() > started + _PATIENCE):
                bar = _bar(desc=label, total=total, initial=done, leave=bool(progress))
    finally:
        if bar is not None:
            bar.close()


def _bar(**options: Any) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # the monitor is a lasting thread, which makes forking unsafe

    return Bar(unit="", unit_scale=True, **options)


def run_tasks(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    n_jobs: int | None = None,
    progress: bool | None = False,
    label: str = "",
) -> list[Result]:
    """Apply `work` to each task, in order of results. Ctrl-C waits only for running tasks."""
    threads = min(thread_count(n_jobs), len(tasks))
    if threads <= 1:
        return list(with_progress(map(work, tasks), progress, label, len(tasks)))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(with_progress(pool.map(work, tasks), progress, label, len(tasks)))
    finally:
        pool.shutdown(cancel_futures=True)


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(count)` into (start, stop) pairs of at most `size`."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def run_rows(kernel: Callable[..., Any], rows: int, *args: Any) -> list[Any]:
    """Call `kernel(start, stop, *args)` over all rows, on all cores if there are many."""
    return run_tasks(lambda span: kernel(*span, *args), spans(rows, _ROWS_PER_TASK))
