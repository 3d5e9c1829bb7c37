"""Run tasks on threads made for the call: a lasting pool would hang after a fork."""

from __future__ import annotations

import contextlib
import contextvars
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from pdsymbolic.runtime.blas import limiting_blas

Task = TypeVar("Task")
Result = TypeVar("Result")

_PATIENCE = 3.0  # seconds
_ROWS_PER_TASK = 1 << 16
_N_JOBS: contextvars.ContextVar[int | None] = contextvars.ContextVar("n_jobs", default=None)


@contextlib.contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Let one `n_jobs` govern all the work of a call, BLAS too. None keeps an outer call's."""
    count = _N_JOBS.get() if n_jobs is None else thread_count(n_jobs)
    token = _N_JOBS.set(count)
    try:
        with limiting_blas(count) if count else contextlib.nullcontext():
            yield
    finally:
        _N_JOBS.reset(token)


def thread_count(n_jobs: int | None = None) -> int:
    """Threads to use: the call's setting for None, all cores for -1, all but one for -2."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    if n_jobs is None:
        return _N_JOBS.get() or cores
    if n_jobs == 0 or n_jobs != int(n_jobs):
        raise ValueError(f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))


def with_progress(
    items: Iterable[Task],
    progress: bool | None,
    label: str,
    total: int | None,
    size: Callable[[Any], int],
) -> Iterator[Task]:
    """Show a bar: always for True, never for False, and for None once watched work proves long."""
    if progress is None and not _is_watched():
        progress = False
    started = time.monotonic()
    done = 0
    bar = None
    try:
        for item in items:
            yield item
            done += size(item)
            if bar is not None:
                bar.update(size(item))
            elif progress or (progress is None and time.monotonic() > started + _PATIENCE):
                bar = _bar(desc=label, total=total, initial=done, leave=bool(progress))
        if bar is not None and total is not None:
            bar.update(total - done)  # other threads may have taken the last tasks
    finally:
        if bar is not None:
            bar.close()


def _is_watched() -> bool:
    """Whether stderr is a terminal or a notebook, rather than a log."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or getattr(sys.stderr, "isatty", bool)()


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
    """Apply `work` to each task, and list the results in order.

    The calling thread takes tasks too. An error or Ctrl-C waits only for the running ones.
    """
    results: list[Any] = [None] * len(tasks)
    errors: dict[int, Exception] = {}
    waiting = deque(range(len(tasks)))  # unlike an iterator, safe to share without the GIL

    def take_tasks() -> Iterator[int]:
        """Yields how far the work has moved on since this thread's last task."""
        previous = -1
        while True:
            try:
                place = waiting.popleft()
            except IndexError:
                return
            try:
                results[place] = work(tasks[place])
            except Exception as error:
                errors[place] = error
                waiting.clear()
            yield place - previous
            previous = place

    count = min(thread_count(n_jobs), len(tasks)) if len(tasks) > 1 else 1
    with contextlib.ExitStack() as stack:
        if count > 1:
            stack.enter_context(limiting_blas(1))
            if setting := _N_JOBS.get():  # tasks that run tasks share the call's threads
                stack.callback(_N_JOBS.reset, _N_JOBS.set(max(1, setting // count)))
        contexts = (contextvars.copy_context() for _ in range(count - 1))
        helpers = [threading.Thread(target=c.run, args=[_exhaust, take_tasks()]) for c in contexts]
        try:
            for helper in helpers:
                helper.start()
            _exhaust(with_progress(take_tasks(), progress, label, len(tasks), size=int))
        finally:
            waiting.clear()
            for helper in filter(threading.Thread.is_alive, helpers):
                helper.join()
    if errors:
        raise errors[min(errors)]
    return results


def _exhaust(items: Iterator[Any]) -> None:
    deque(items, maxlen=0)


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(count)` into (start, stop) pairs of at most `size`."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def run_rows(kernel: Callable[..., Any], rows: int, *args: Any) -> list[Any]:
    """Call `kernel(start, stop, *args)` over all rows, on all cores if there are many."""
    return run_tasks(lambda span: kernel(*span, *args), spans(rows, _ROWS_PER_TASK))
