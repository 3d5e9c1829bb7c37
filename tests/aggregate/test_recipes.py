"""What `like=` and pooling need survives pandas and files, or its loss is refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pdsymbolic as pds
from pdsymbolic import to_symbolic

OWNERS = pd.DataFrame({"owner": ["x"]}, pd.Index([0], name="g"))


def day_of(values, g=0):
    return pd.DataFrame({"g": g, "x": np.asarray(values, float)})


def stored_by_pandas(table, path):
    table.to_parquet(path / "table.parquet")
    return pd.read_parquet(path / "table.parquet")


ROUTES = {
    "merge": lambda table, path: table.merge(OWNERS, on="g"),
    "concat": lambda table, path: pd.concat([table[:0], table.join(OWNERS)]),
    "cells": lambda table, path: table.T.T.sym.infer_cells(),
    "reindex": lambda table, path: table.reindex([5, 0]).bfill().iloc[1:],
    "pool": lambda table, path: table.sym.pool("g"),
    "parquet": lambda table, path: stored_by_pandas(table.join(OWNERS), path),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_column_keeps_its_recipe(route, tmp_path):
    specs = {
        "dropped": ("x", pds.as_histogram([0, 50, 100], outside="drop")),
        "clipped": ("x", pds.as_histogram([0, 50, 100], outside="clip")),
        "open": ("x", pds.as_histogram([0, 50, np.inf], outside="drop")),
        "middle": ("x", pds.as_interval((0.25, 0.75))),
    }
    stored = ROUTES[route](to_symbolic(day_of([10, 20, 70]), specs, by="g"), tmp_path)
    later = day_of([-5, 10, 100, 9999]).assign(dropped=1.0)
    batch = to_symbolic(later, by="g", like=stored).iloc[0]
    assert batch["dropped"] == pds.HistogramValue([0, 50, 100], [1, 1])
    assert batch["clipped"] == pds.HistogramValue([0, 50, 100], [2, 2])
    assert batch["open"].count() == 3
    assert batch["middle"] == pds.IntervalValue(*later["x"].quantile([0.25, 0.75]))


def test_a_renamed_column_reads_its_source_or_else_its_new_name():
    stored = to_symbolic(day_of([1, 2]), by="g").rename(columns={"x": "y"})
    for batch in day_of([7]).assign(y=0.0), day_of([7]).rename(columns={"x": "y"}):
        assert to_symbolic(batch, by="g", like=stored).loc[0, "y"].mean() == 7


def test_rows_of_two_recipes_need_a_spec():
    records = day_of([1, 2]).assign(z=5.0)
    both = pd.concat([to_symbolic(records, {"y": (name, "interval")}, by="g") for name in "xz"])
    with pytest.raises(ValueError, match=r"column 'y'.*different columns.*specs="):
        to_symbolic(records, by="g", like=both)
    batch = to_symbolic(records, {"y": ("z", "interval")}, by="g", like=both)
    assert batch.loc[0, "y"].lower == 5


@pytest.mark.parametrize("text", ["[]", "{", '{"colour": 1}', '{"source": []}'])
def test_a_damaged_recipe_is_refused(text):
    cells = pa.array([{"lower": 0, "upper": 1, "recipe": text}])
    with pytest.raises(ValueError, match=r"recipe.*damaged"):
        pds.SymbolicDtype("interval").__from_arrow__(cells)


@pytest.mark.parametrize("teller", ["histogram", "count"])
def test_plain_columns_pool_after_concat_and_from_a_folder(teller, tmp_path):
    specs = {"x": teller, "mean": ("x", "mean"), "sum": ("x", "sum")}
    days = [day_of([10, 10]), day_of([20] + [np.nan] * 97)]
    tables = [to_symbolic(day, specs, by="g", size="n") for day in days]
    for number, table in enumerate(tables):
        table.sym.to_parquet(tmp_path / f"{number}.parquet")
    for both in pd.concat(tables), pds.read_parquet(tmp_path):
        assert_allclose(both.sym.pool()[["mean", "sum", "n"]], [[40 / 3, 40, 100]])
    with pytest.raises(ValueError, match="plain="):
        pd.concat(tables).join(OWNERS).sym.pool()


def test_a_folder_does_not_take_one_files_word_for_its_means(tmp_path):
    for number, day in enumerate([day_of([10, 10]), day_of([20, np.nan])]):
        to_symbolic(day, "mean", by="g", size="n").sym.to_parquet(tmp_path / f"{number}.parquet")
    with pytest.raises(ValueError, match=r"records are behind these means.*plain="):
        pds.read_parquet(tmp_path).sym.pool()


def test_the_size_of_a_roll_up_counts_records():
    days = to_symbolic(day_of([1, 2, np.nan, 4], g=[0, 0, 1, 2]), by="g")
    assert to_symbolic(days.assign(all=0), by="all", size="n")["n"].tolist() == [4]


def test_missing_cells_keep_their_counts_through_first_and_stack():
    table = to_symbolic(day_of([1, 2, np.nan, np.nan], g=[0, 0, 1, 1]), by="g")
    assert table.groupby(level=0).first()["x"].sym.pool().missing_share() == 0.5
    options = {"future_stack": True} if pd.__version__ < "3" else {}
    assert table.stack(**options).sym.pool().missing_share() == 0.5


def test_ranges_hold_through_updates_and_text(tmp_path):
    rng = np.random.default_rng(0)
    days = [day_of(rng.lognormal(k, size=300), rng.integers(0, 4 + k, 300)) for k in range(3)]
    days[1] = pd.concat([days[1], day_of([866, 866], 9)])
    stored = to_symbolic(days[0], by="g")
    for day in days[1:]:
        stored.sym.to_csv(tmp_path / "stored.csv")
        reread = pds.read_csv(tmp_path / "stored.csv", index_col="g")
        assert reread["x"].equals(stored["x"])
        assert_array_equal(reread["x"].sym.edges, stored["x"].sym.edges)
        stored = stored.sym.pool_with(to_symbolic(day, by="g", like=reread))
    records = pd.concat(days).groupby("g")["x"]
    assert_array_equal(stored["x"].sym.lower, records.min())
    assert_array_equal(stored["x"].sym.upper, records.max())
    assert stored["x"].astype(str).astype("symbolic[histogram]").equals(stored["x"])


@pytest.mark.parametrize("route", ["concat", "pool_with"])
def test_pools_of_unlike_bins_keep_their_ranges_and_claim_no_more_than_they_know(route, tmp_path):
    flights = pds.datasets.load_flights()[["dest", "distance"]].sample(30_000, random_state=0)
    first, second = (to_symbolic(part, by="dest") for part in (flights[:900], flights[900:-500]))
    if route == "concat":
        pooled = pd.concat([first, second]).sym.pool("dest")
    else:
        pooled = first.sym.pool_with(second)
    pooled = stored_by_pandas(pooled, tmp_path)
    pooled = pooled.sym.pool_with(to_symbolic(flights[-500:], by="dest", like=pooled))
    cells = pooled["distance"].dropna()
    records = dict(list(flights.groupby("dest", observed=True)["distance"]))
    assert len(cells.sym.edges) <= 2 * 65
    assert_array_equal(cells.sym.upper, [records[dest].max() for dest in cells.index])
    cuts = np.arange(0.5, 5000, 3)
    true = np.array([(records[dest].to_numpy()[:, None] < cuts).mean(0) for dest in cells.index])
    for factor in 1, 1.609:
        least, most = (cells * factor).array.cdf_bounds(cuts * factor)
        assert (least <= true + 1e-12).all()
        assert (true <= most + 1e-12).all()
    assert (pooled.sym.compare(to_symbolic(flights, by="dest"))["p_value"].dropna() > 0.5).all()


def test_a_fill_value_is_no_record():
    cells = to_symbolic(day_of([1, 2, 3]), by="g")["x"]
    assert cells.reindex([0, 1], fill_value=cells[0]).sym.count().tolist() == [3, 0]


@pytest.mark.parametrize("bins", [3, [0, 5, 10], [0, np.inf]])
def test_given_edges_keep_no_extremes(bins):
    stored = to_symbolic(day_of([1, 2, 9]), pds.as_histogram(bins), by="g")
    assert not stored["x"].array.has_ranges
    assert not to_symbolic(day_of([3]), by="g", like=stored)["x"].array.has_ranges
    assert not to_symbolic(day_of([1, 2]), by="g")["x"].sym.to_histogram(bins).array.has_ranges


@pytest.mark.parametrize("weights", [None, "w"])
def test_automatic_quantiles_give_point_masses_their_true_share(weights):
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=600).clip(max=4) * (rng.random(600) > 0.12)
    records = day_of([*values, np.nan, 3], [*np.arange(600) % 3, 3, 4])
    records["w"] = rng.integers(1, 4, len(records)) if weights else 1
    spec = {"x": pds.as_histogram(quantiles="auto")}
    cells = to_symbolic(records, spec, by="g", weights=weights)["x"]
    again = to_symbolic(cells.reset_index(), spec, by="g")["x"]
    known = records.dropna()
    for point in 0, np.nextafter(4, 0):
        true = (known["w"] * (known["x"] <= point)).groupby(known["g"]).sum()
        true /= known.groupby("g")["w"].sum()
        assert_allclose(cells.dropna().sym.cdf(point), true)
        assert_allclose(again.dropna().sym.cdf(point), true)
