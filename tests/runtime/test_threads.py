import io
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pdsymbolic.runtime import threads
from pdsymbolic.runtime.threads import run_tasks, thread_count, using_threads
from tests import tables


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    if not blas_threads():
        pytest.skip("this BLAS has no setting for its threads")
    with threadpool_limits(3, "blas"):
        yield
        assert blas_threads() == {3}


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 3), (1, 1), (2, 2), (8, 3)])
def test_n_jobs_limits_blas(three_blas_threads, n_jobs, expected):
    with pytest.raises(ZeroDivisionError), using_threads(n_jobs):
        assert blas_threads() == {expected}
        raise ZeroDivisionError


def test_blas_starts_no_threads_inside_ours(three_blas_threads):
    assert run_tasks(blas_threads, range(4), 2) == [{1}] * 4
    assert run_tasks(blas_threads, range(1), 2) == [{3}]


def test_calls_on_other_threads_leave_blas_as_it_was(three_blas_threads):
    def call(_):
        with using_threads(1):
            run_tasks(abs, range(4), 2)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(40)))
        assert blas_threads() == {3}
        with threadpool_limits(2, "blas"):  # the pool's threads, still alive, hold no control
            assert blas_threads() == {2}


def test_each_task_runs_once():
    for _ in range(20):
        seen = []
        run_tasks(seen.append, range(2000), 4)
        assert sorted(seen) == list(range(2000))


def test_tasks_share_the_threads_of_the_call():
    with using_threads(4):
        assert run_tasks(lambda _: thread_count(), range(2)) == [2, 2]
        assert run_tasks(lambda _: thread_count(), range(9)) == [1] * 9
        assert thread_count() == 4


@pytest.mark.parametrize("call", ["describe", "cov", "corr", "pca", "regress"])
def test_one_job_starts_no_thread(call, monkeypatch):
    frame = tables.mixed().sample(70_000, replace=True, random_state=0)
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread started"))
    result = getattr(frame.sym, call)(*["h", "i"] * (call == "regress"), n_jobs=1)
    for lazy in "scores", "loadings", "fitted", "r2":
        getattr(result, lazy, None)
    assert repr(result)


@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(False, None, False), (False, True, True), (True, None, True), (True, False, False)],
)
def test_a_log_gets_no_bar_unless_asked(monkeypatch, terminal, progress, shown):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda _: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(threads, "_PATIENCE", -1)
    run_tasks(abs, range(3), 1, progress, "working")
    assert ("working" in stream.getvalue()) == shown
