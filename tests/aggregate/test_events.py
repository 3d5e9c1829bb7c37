"""Cut-offs and the time specs, against plain filtering in pandas."""

import datetime

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic import to_symbolic
from pdsymbolic.aggregate.drivers import as_of
from tests.aggregate.records import assert_same

DAY = pd.Timedelta(days=1)
START = pd.Timestamp("2024-03-01")
OF_VALUES = {
    "x": "histogram",
    "range": ("x", "interval"),
    "halves": ("x", pds.as_histogram(quantiles=2)),
    "shop": "modal",
    **{kind: ("x", kind) for kind in ("sum", "mean", "min", "max", "count")},
}
OF_TIMES = {kind: ("time", kind) for kind in ("gaps", "hour", "weekday", "month")}
ELAPSED = {"recency": ("time", "recency"), "tenure": ("time", "tenure"), "last": ("time", "max")}
SPECS = {**OF_VALUES, **OF_TIMES, **ELAPSED}


def times(rng, rows):
    """Few distinct times, so that they repeat and fall on cut-offs. Clocks change among them."""
    return START + pd.to_timedelta(rng.integers(0, 120, rows) * 8, unit="h")


def events(seed=0, rows=300):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"who": rng.choice(list("abcdefg"), rows), "time": times(rng, rows)})
    frame["x"] = rng.integers(0, 1000, rows) / 4
    frame["shop"] = rng.choice(["fuel", "food", "toys"], rows)
    return frame.mask(rng.random(frame.shape) < 0.04)


def cutoffs(seed=0, rows=25):
    rng = np.random.default_rng(seed + 100)
    lines = pd.DataFrame({"who": rng.choice(list("abcdez"), rows), "time": times(rng, rows)})
    return pd.concat([lines, lines[:2]])


def joined(frame, lines, window):
    """The records of each line, under its position."""
    parts = {}
    for line, (who, end) in enumerate(lines.itertuples(index=False)):
        kept = (frame["who"] == who) & (frame["time"] < end)
        parts[line] = frame[kept & (frame["time"] >= end - window) if window else kept]
    whole = pd.concat(parts, names=["line", None]).reset_index("line")
    return whole.assign(line=pd.Categorical(whole["line"], range(len(lines))))


@pytest.mark.parametrize("seed", range(6))
def test_cutoffs_equal_plain_filtering(seed, monkeypatch):
    monkeypatch.setattr(as_of, "_BATCH_ROWS", 100)
    frame = events(seed)
    lines = cutoffs(seed)
    window = [None, 5 * DAY, pd.DateOffset(weeks=1)][seed % 3]
    options = {"size": "n"}
    if seed > 2:
        frame["time"] = frame["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
        lines["time"] = lines["time"].dt.tz_localize("UTC").dt.as_unit("s")
        frame = frame.assign(w=np.arange(len(frame)) % 4, day=frame["time"].dt.day)
        options |= {"weights": "w", "sampling_unit": "day" if seed == 5 else None}
    ours = to_symbolic(frame, SPECS, by="who", on="time", at=lines, window=window, **options)
    assert ours.index.equals(pd.MultiIndex.from_frame(lines))

    records = joined(frame, lines, window)
    expected = to_symbolic(records.groupby("line", observed=False), SPECS, **options)
    grouped = records[records.get("w", 1) * records["time"].notna() > 0].groupby(
        "line", observed=False
    )
    ends = pd.DatetimeIndex(lines["time"])
    expected["recency"] = (ends - pd.DatetimeIndex(grouped["time"].max())) / DAY
    expected["tenure"] = (ends - pd.DatetimeIndex(grouped["time"].min())) / DAY
    assert_same(ours.reset_index(drop=True), expected)
    assert ours["n"].eq(0).any()
    assert ours.loc[ours["n"] == 0, "x"].sym.count().eq(0).all()


@pytest.mark.parametrize("seed", range(4))
def test_records_from_the_cutoff_on_change_nothing(seed):
    frame = events(seed)
    lines = cutoffs(seed)
    end = lines["time"].median().floor("8h")
    later = events(seed + 50).assign(x=1e9, shop="new")
    later["time"] = later["time"].clip(lower=end)
    changed = pd.concat([later, frame[frame["time"] < end]])
    before, after = (to_symbolic(f, SPECS, by="who", on="time", at=lines) for f in (frame, changed))
    early = (lines["time"] <= end).to_numpy()
    exact = [name for name in SPECS if name not in ("x", "gaps")]
    assert before.loc[early, exact].equals(after.loc[early, exact])
    for name in "x", "gaps":
        assert before[name][early].sym.count().equals(after[name][early].sym.count())
        assert before[name][early].sym.to_interval().equals(after[name][early].sym.to_interval())
    # Even the bins and categories come only from records in some window.
    alone = (to_symbolic(f, SPECS, by="who", on="time", at=lines[early]) for f in (frame, changed))
    assert_same(*alone)


def test_time_specs_equal_pandas():
    frame = events()
    frame["time"] = frame["time"].dt.tz_localize("UTC").dt.tz_convert("America/Chicago")
    table = to_symbolic(frame, SPECS, by="who")
    known = frame.dropna(subset=["who", "time"])
    grouped = known.groupby("who")["time"]
    assert_allclose(table["recency"], (known["time"].max() - grouped.max()) / DAY)
    assert_allclose(table["tenure"], (known["time"].max() - grouped.min()) / DAY)
    assert table["last"].equals(grouped.max())
    assert_allclose(table[["min", "max"]], frame.groupby("who")["x"].agg(["min", "max"]))
    for part, code in ("hour", "%H"), ("weekday", "%a"), ("month", "%b"):
        labels = known["time"].dt.strftime(code).astype(int if part == "hour" else str)
        shares = pd.crosstab(known["who"], labels, normalize="index")
        assert_allclose(table[part].sym.proportions()[shares.columns], shares)
    assert list(table["month"].sym.proportions()) == ["Feb", "Mar", "Apr"]
    for who, moments in grouped:
        gaps = moments.drop_duplicates().sort_values().diff().dropna() / DAY
        cell = table.loc[who, "gaps"]
        assert (cell.count(), cell.missing_share()) == (len(gaps), 0)
        assert_allclose([cell.mean(), cell.quantile(1)], [gaps.mean(), gaps.max()])


def test_one_cutoff_gives_every_key_a_row():
    frame = pd.DataFrame({"who": ["b", "a", "b"], "x": [1, 2, 4]})
    frame["day"] = [datetime.date(2024, 1, day) for day in (1, 9, 5)]
    specs = {"x": "sum", "recency": ("day", "recency")}
    for source in frame, frame.set_index(["who", "day"]), pl.from_pandas(frame):
        table = to_symbolic(source, specs, by="who", on="day", at="2024-01-05 12:00", size="n")
        assert table.index.tolist() == ["a", "b"]
        assert_allclose(table, [[np.nan, np.nan, 0], [5, 0.5, 2]])
    table = to_symbolic(frame.groupby("who"), on="day", at=datetime.date(2024, 1, 5))
    assert list(table) == ["x"]
    assert table["x"].sym.count().tolist() == [0, 1]


def test_cutoffs_finer_or_wider_than_the_records():
    frame = pd.DataFrame({"who": 1, "time": np.array([10, 11], "M8[s]"), "x": 1})
    lines = pd.DataFrame({"who": 1.0, "time": np.array([10_000, 10_001, 11_001], "M8[ms]")})
    options = {"by": "who", "on": "time", "size": "n"}
    assert to_symbolic(frame, at=lines, window="1s", **options)["n"].tolist() == [0, 1, 1]
    fine = frame.astype({"time": "M8[ns]"})
    assert to_symbolic(fine, at=np.datetime64("9999-12-31"), **options)["n"].tolist() == [2]


@pytest.mark.parametrize(
    ("end", "start"),
    [("2017-04-12 02:30", "2017-03-12 07:00"), ("2017-12-05 01:30", "2017-11-05 05:30")],
)
def test_a_window_that_starts_while_the_clocks_change(end, start):
    moments = pd.Timestamp(start, tz="UTC") + pd.to_timedelta([-1, 0], unit="s")
    frame = pd.DataFrame({"who": 1, "time": moments, "x": [1, 2]})
    options = {"at": pd.Timestamp(end, tz="America/New_York"), "window": pd.DateOffset(months=1)}
    assert to_symbolic(frame, "sum", by="who", on="time", **options)["x"].tolist() == [2]


def test_several_keys_and_nothing_to_summarise():
    frame = events()
    lines = cutoffs().assign(shop="fuel")
    lines.iloc[0, 0] = None
    options = {"on": "time", "size": "n"}
    both = to_symbolic(frame, by=["shop", "who"], at=lines, **options)
    fuel = to_symbolic(frame[frame["shop"] == "fuel"], {"x": None}, by="who", at=lines, **options)
    assert both.droplevel("shop").equals(fuel)
    assert both["n"].iloc[0] == 0
    assert to_symbolic(frame[:0], SPECS, by="who", at=lines, **options)["n"].eq(0).all()
    assert to_symbolic(frame, SPECS, by="who", at=lines[:0], **options).shape == (0, len(SPECS) + 1)


def test_every_source_gives_one_result(tmp_path):
    frame = events().replace({"who": dict(zip("abcdefg", "1234567", strict=True))})
    frame["time"] = frame["time"].dt.as_unit("us")
    lines = cutoffs().replace({"who": dict(zip("abcde", "12345", strict=True))})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv", index=False)
    options = {"by": "who", "on": "time", "at": lines, "window": "9D"}
    specs = {name: spec for name, spec in SPECS.items() if name != "last"}  # text has no unit
    expected = to_symbolic(frame, specs, **options)
    assert to_symbolic(frame, specs, **options | {"at": pl.from_pandas(lines)}).equals(expected)
    whole = [pl.from_pandas(frame), pa.table(frame), dd.from_pandas(frame, 3)]
    with dask.config.set(scheduler="sync"):
        for source in *whole, tmp_path / "a.parquet", tmp_path / "a.csv", duckdb.from_df(frame):
            assert_same(to_symbolic(source, specs, **options), expected)
        for source in whole:
            assert_same(to_symbolic(source, SPECS, by="who"), to_symbolic(frame, SPECS, by="who"))
    del specs["halves"]
    with pytest.raises(ValueError, match=r"\('gaps'\) cannot .* pandas, Polars or Dask"):
        to_symbolic(tmp_path / "a.parquet", specs, by="who")
    del specs["gaps"]
    streamed = to_symbolic(tmp_path / "a.parquet", specs, by="who")
    assert_same(streamed, to_symbolic(frame, specs, by="who"))


def test_like_makes_the_time_specs_again(tmp_path):
    options = {"by": "who", "on": "time", "at": cutoffs(), "window": "30D"}
    table = to_symbolic(events(), SPECS, **options)
    table.sym.to_parquet(tmp_path / "a.parquet")
    stored = pds.read_parquet(tmp_path / "a.parquet")
    assert_same(to_symbolic(events(), like=stored, **options), table)
    few = to_symbolic(events()[:40], like=stored, **options)
    assert set(table["gaps"].sym.edges) <= set(few["gaps"].sym.edges)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": None}, "need both on="),
        ({"on": None}, "need both on="),
        ({"at": 5}, "at= takes one time"),
        ({"at": START.tz_localize("UTC")}, "only at= has a time zone"),
        ({"at": cutoffs().astype({"time": str})}, "'time': at= must have dates"),
        ({"at": cutoffs().assign(who=1)}, "'who' holds str in the records but int64"),
        ({"at": cutoffs().shift()}, "no time in rows 0;"),
        ({"at": cutoffs()[["who"]]}, "names 'time'"),
        ({"on": "x"}, "'x': the records must have dates"),
        ({"by": pd.Grouper(key="who")}, "names of columns"),
        ({"window": 90}, "such as '90D'"),
        ({"window": "90"}, "such as '90D'"),
        ({"window": "3MS"}, "such as '90D'"),
        ({"window": "-1D"}, "positive"),
        ({"specs": {"x": "recency"}}, "'recency' does not apply to float64"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((TypeError, ValueError, KeyError), match=message):
        to_symbolic(events(), **{"by": "who", "on": "time", "at": START, **options})
