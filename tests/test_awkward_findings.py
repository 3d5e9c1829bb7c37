"""Tests, time methods and regression on awkward frames: an answer or a clear error."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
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


def test_sizes_play_no_part_unless_named():
    sizes = [*[20, 21, 22] * 7, *[40, 41, 42] * 7, 900]
    days = np.repeat(np.arange(len(sizes)), sizes)
    records = pd.DataFrame({"day": days, "x": np.random.default_rng(0).normal(size=len(days))})
    table = pds.to_symbolic(records, by="day", size="n")
    for result in table.sym.outliers(), table.sym.compare(table[:1]):
        assert result.attrs["left_out"] == {"n": "it holds the groups' sizes"}
    assert not table.sym.outliers()["is_outlier"].any()
    assert table.sym.outliers(columns="n")["is_outlier"].iloc[-1]
    assert table.sym.change_points().empty
    assert table.sym.change_points(["n"])["at"].tolist() == [21]


def days_of(rows):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(rows), 12)
    records = {"x": rng.lognormal(size=len(groups)), "m": rng.choice([*"abcde"], len(groups))}
    table = pds.to_symbolic(pd.DataFrame(records).groupby(groups))
    return daily(table.assign(y=rng.normal(size=rows)))


GROWING = [
    lambda f: f.sym.compare(f[::-1].set_axis(f.index)),
    lambda f: f.sym.outliers(),
    lambda f: f.sym.test(halves(f), permutations=9),
    lambda f: (f["x"].sym.shrink(), f["m"].sym.shrink()),
    lambda f: f.sym.expanding().pool(),
    lambda f: f.sym.rolling(len(f) // 2).barycenter(),
    lambda f: f.sym.ewm(halflife=3).barycenter(),
    lambda f: f.sym.change_points(),
    lambda f: f.sym.forecast(),
    lambda f: f.sym.regress("y").fitted,
    lambda f: f.sym.regress("x", ["y"]).fitted,
]


def test_ten_times_the_rows_take_about_ten_times_the_memory():
    def peak(call, frame):
        tracemalloc.start()
        try:
            call(frame)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small, large = days_of(200), days_of(2000)
    for place, call in enumerate(GROWING):
        call(small), call(large)  # so that no import or compilation is measured
        assert peak(call, large) < 15 * peak(call, small), place
