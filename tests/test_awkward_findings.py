"""Tests, time methods and regression on awkward frames: an answer or a clear error."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.test_awkward_input import BASE, FINE, FRAMES


def counted(frame, counts):
    cells = {name: frame[name].sym.with_counts(counts) for name in "ihms"}
    return frame.assign(**cells)


AWKWARD = FRAMES | {
    "single records": counted(BASE, 1),
    "uneven counts": counted(BASE, 10.0 ** np.arange(12)),
    "some counts": counted(BASE, [30, np.nan] * 6),
    "counted and constant": counted(FRAMES["constant"], 30),
    "counted and huge": counted(FRAMES["huge"], 30),
    "counted and tiny": counted(FRAMES["tiny"], 30),
}
SOUND = FINE | {"single records", "uneven counts", "counted and huge", "counted and tiny"}


def daily(frame):
    return frame.set_axis(pd.date_range("2024", periods=len(frame)))


def halves(frame):
    return np.arange(len(frame)) % 2


def shown(result):
    return len(repr(result))


def compared(frame):
    result = frame.sym.compare(frame[::-1].set_axis(frame.index))
    assert result["summary"].str.len().all()
    return result[["distance", "shift", "p_value", "p_adjusted"]].fillna(0)


def grouped(result):
    return [result.r2, result.p_value, result.spread_p_value, shown(result)]


def shrunk(frame, place):
    cells = frame.iloc[:, place].sym.with_counts(np.arange(len(frame)) + 1)
    return shown(cells.sym.shrink())


def regressed(frame, target, predictors):
    fit = frame.sym.regress(frame.columns[target], list(frame.columns[predictors]))
    return [shown(fit), shown(fit.predict(frame))]


CALLS = {
    "compare": compared,
    "compare with one": lambda f: f.sym.compare(f[:1])["distance"].dropna(),
    "outliers": lambda f: f.sym.outliers()["score"].dropna(),
    "test": lambda f: grouped(f.sym.test(halves(f), permutations=9)),
    "test of a matrix": lambda f: grouped(f.sym.dissimilarity().test(halves(f), permutations=9)),
    "mantel": lambda f: (D := f.sym.dissimilarity()).mantel(D, permutations=9).statistic,
    "shrink histograms": lambda f: shrunk(f, 1),
    "shrink shares": lambda f: shrunk(f, 2),
    "pool": lambda f: shown(daily(f).sym.rolling("3D").pool()),
    "barycenter": lambda f: shown(daily(f).sym.rolling(2).barycenter()),
    "expanding": lambda f: shown(daily(f).sym.expanding().pool()),
    "ewm": lambda f: shown(daily(f).sym.ewm(halflife=2).barycenter()),
    "change points": lambda f: daily(f).sym.change_points(min_size=2)["p_value"],
    "forecast": lambda f: shown(daily(f).sym.forecast(2)),
    "backtest": lambda f: daily(f).sym.backtest()["error"].dropna(),
    "functional": lambda f: regressed(f, 4, [1, 2]),
    "frechet": lambda f: regressed(f, 1, [4, 5]),
}
BY_PLACE = {"shrink histograms", "shrink shares", "functional", "frechet"}


@pytest.mark.parametrize("call", CALLS)
def test_answer_or_clear_error(call):
    faults = {}
    for name, frame in AWKWARD.items():
        if call in BY_PLACE and frame.shape[1] < BASE.shape[1]:
            continue
        before = frame.copy()
        try:
            result = CALLS[call](frame)
        except (ValueError, TypeError) as error:
            # Our messages give a cause and then a remedy, or name what is absent.
            if name in SOUND or not re.search(r"; \w|no rows|at least three", str(error)):
                faults[name] = error
        else:
            if not np.isfinite(np.asarray(result, float)).all():
                faults[name] = result
        assert frame.equals(before), name
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())
