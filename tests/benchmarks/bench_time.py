"""Windows and alerts beside pandas on wide tables, and change points beside ruptures."""

import numpy as np
import pandas as pd

import pdsymbolic as pds
from pdsymbolic.stats.smooth import smooth_basis
from pdsymbolic.table import Table
from pdsymbolic.time.signals import signals_of
from pdsymbolic.time.vectors import LEVELS
from tests.benchmarks.harness import Row, limit, peak_bytes, seconds, show, versus
from tests.time.series import daily

SERIES, DAYS, STEPS = 1_000, 365, 10_000
WATCHED, SHORT = 10_000, 20_000


def latencies(series):
    rng = np.random.default_rng(0)
    means = rng.normal(0, 0.5, (series, 1)) + rng.normal(0, 0.2, (series, DAYS))
    return daily(rng, means, counts=30, form=np.exp)


def bench_pool():
    table = latencies(SERIES)
    shares = pd.DataFrame(table["x"].array.proportions()[0], table.index)
    by_day = shares.reset_index("series")
    name = f"{SERIES:,} series of {DAYS} days, {shares.shape[1]} bins"
    for window in 7, "7D":
        peers = {"pandas": lambda w=window: by_day.groupby("series").rolling(w).mean()}
        yield versus(
            f"rolling({window!r}).pool, {name}",
            lambda w=window: table.sym.rolling(w).pool(),
            peers,
            2,
        )
    long, short = (seconds(lambda w=w: table.sym.rolling(w, 1).pool()) for w in (180, 7))
    yield limit("a window of 180 over one of 7", long / short, "x time", 1.5, show(long))
    peak = peak_bytes(lambda: table.sym.rolling(7, 1).pool())
    yield limit("rolling pool, peak over result", peak / table["x"].array.nbytes, "x", 1.5)


def bench_barycenter():
    """The peer averages the same quantiles, and makes no cells of them."""
    cells = latencies(SERIES // 10)["x"]
    for method, option in ("rolling", 7), ("ewm", 3):

        def ours(method=method, option=option):
            return getattr(cells.sym, method)(option).barycenter()

        def wide(method=method, option=option):
            return getattr(cells.sym.quantile(LEVELS).groupby("series"), method)(option).mean()

        yield versus(f"{method} barycenter, {len(cells):,} rows", ours, {"pandas": wide}, None)


def bench_changes():
    """The peers get their coordinates ready made and a penalty that finds the four changes."""
    import ruptures

    means, spreads = np.repeat([[0, 0, 0.5, 0.5, 0], [1, 1.4, 1.4, 1, 1]], STEPS // 5, axis=1)
    table = daily(np.random.default_rng(0), means, spreads).loc[0]
    (column,) = Table.read(table).columns
    assert len(table.sym.change_points()) == 4
    for name, points, target in [
        ("smooth Hellinger coordinates", smooth_basis(column).matrix(column), 5),
        ("the same traits", signals_of(column, np.zeros(STEPS, int)).values.T.copy(), 5),
    ]:
        points /= np.diff(points, axis=0).std(axis=0) / np.sqrt(2)
        penalty = 3 * points.shape[1] * np.log(STEPS)
        methods = {
            "Binseg": ruptures.Binseg(model="l2", min_size=5),
            "KernelCPD": ruptures.KernelCPD(kernel="linear", min_size=5),
        }
        peers = {
            f"ruptures {peer}": lambda m=method, x=points, pen=penalty: m.fit(x).predict(pen=pen)
            for peer, method in methods.items()
        }
        label = f"change_points, {STEPS:,} steps; peer on {name}"
        yield versus(label, table.sym.change_points, peers, target)


def bench_forecast():
    flights = pds.datasets.load_flights()
    days = pds.to_symbolic(flights, {"dep_delay": "histogram"}, by="date")
    errors = days.sym.backtest().loc["dep_delay", "error"]
    ratio = errors.min() / errors[["last", "barycenter"]].min()
    yield limit("forecast of delays, over the better baseline", ratio, "x error", 0.95)


def bench_alerts():
    """The last week is new. The peer scores five quantiles against those of the same weekday."""
    table = daily(np.random.default_rng(0), np.zeros((WATCHED, 200)), counts=20, form=np.exp)
    series, days = (table.index.get_level_values(level) for level in (0, 1))
    is_new = days > days.max() - pd.Timedelta("7D")
    new, history = table[is_new], table[~is_new]

    def seasonal_z_scores():
        quantiles = table["x"].sym.quantile([0.05, 0.25, 0.5, 0.75, 0.95])
        past = quantiles.mask(pd.Series(is_new, table.index), axis=0)
        groups = past.groupby([series, days.day_of_week])
        scores = (quantiles - groups.transform("median")) / groups.transform("std")
        return scores[is_new].abs().max(axis=1) > 4

    name = f"alerts, {WATCHED:,} series of 200 days"
    yield versus(name, lambda: new.sym.alerts(history), {"pandas z-score": seasonal_z_scores}, 2)


def bench_short_series():
    """One call, beside a call for each series, which is timed on a hundredth of them."""
    table = daily(np.random.default_rng(0), np.zeros((SHORT, 30)), counts=10)
    alone = [table.loc[series] for series in range(SHORT // 100)]
    for method in "change_points", "forecast":
        together = seconds(getattr(table.sym, method))
        looped = 100 * seconds(lambda m=method: [getattr(each.sym, m)() for each in alone])
        detail = f"{show(together)}; a loop over series {show(looped)}"
        yield Row(f"{method}, {SHORT:,} series of 30 days", looped / together, "x", 5, detail)
