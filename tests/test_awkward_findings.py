"""Tests, time methods and regression on awkward frames: an answer, or the error listed."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from tests.awkward import BASE, FRAMES, check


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
SHRINKING = {"shrink histograms", "shrink shares"}
REGRESSIONS = {"functional", "frechet"}
ON_ALL_COLUMNS = set(CALLS) - SHRINKING
TOO_FEW = {
    "cannot show what is usual": {"outliers"},
    "a test takes two groups or more": {"test", "test of a matrix"},
    "fewer than three rows": {"mantel"},
}
BLANK = {"every compared cell is missing": {"test of a matrix", "mantel"}}
CONSTANT = {"all values of one matrix are equal": {"mantel"}}
REFUSALS = {
    "empty": TOO_FEW
    | {"no rows": {"compare", "compare with one", "forecast", "backtest", *REGRESSIONS}},
    "no columns": {"no columns to use": ON_ALL_COLUMNS},
    "one row": TOO_FEW | {"the next time is unknown": {"forecast"}},
    "two rows": TOO_FEW,
    "three rows": {"cannot show what is usual": {"outliers"}},
    "some counts": {"cells with counts and cells that have none": {"pool", "expanding"}},
    "a blank row": BLANK,
    "constant": CONSTANT,
    "counted and constant": CONSTANT,
    "all missing": BLANK | {"every row has a missing cell": REGRESSIONS},
    "missing columns": {
        "is for histogram and modal columns": {"shrink histograms"},
        "the target 's' is a set column": {"functional"},
        "every row has a missing cell": {"frechet"},
    },
    "infinite": {"column 'x': an infinite bound in row 0": ON_ALL_COLUMNS},
    "complex": {"column 'x': bounds must be numbers": ON_ALL_COLUMNS},
    "lists": {"column 'x': unhashable type: 'list'": ON_ALL_COLUMNS},
    "mixed objects": {
        "column 'x' holds label values": {"compare with one"},
        "the target 'x' is a label column": {"functional"},
    },
    "duplicate columns": {"several columns are named": ON_ALL_COLUMNS},
}


@pytest.mark.parametrize("call", CALLS)
def test_answer_or_expected_error(call):
    needed = BASE.shape[1] if call in SHRINKING | REGRESSIONS else 0  # they take columns by place
    frames = {name: frame for name, frame in AWKWARD.items() if frame.shape[1] >= needed}
    check(call, CALLS[call], frames, REFUSALS)


def test_a_column_of_sizes_is_watched():
    sizes = [*[20, 21, 22] * 7, *[40, 41, 42] * 7, 900]
    days = np.repeat(np.arange(len(sizes)), sizes)
    records = pd.DataFrame({"day": days, "x": np.random.default_rng(0).normal(size=len(days))})
    table = pds.to_symbolic(records, by="day", size="n")
    assert table.sym.outliers()["is_outlier"].tolist() == [False] * 42 + [True]
    assert table.sym.change_points()["at"].tolist() == [21]
    assert not table.sym.outliers(columns="x")["is_outlier"].any()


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
