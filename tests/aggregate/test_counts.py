"""Cells remember their records, and roll-ups equal direct aggregation."""

import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic import to_symbolic
from tests.aggregate.designs import bins_of, effective_counts
from tests.aggregate.records import MERGEABLE, assert_same, people
from tests.aggregate.test_specs import EVERY_SPEC, one_cell

CELLS = {name: spec for name, spec in MERGEABLE.items() if name not in ("mean", "sum", "n", "gaps")}


def surveyed():
    """Towns within counties within states, with no income in one county and in one more town."""
    frame = people(2000).assign(county=lambda f: f["town"] // 4, state=lambda f: f["town"] // 12)
    frame["income"] = frame["income"].mask((frame["county"] == 1) | (frame["town"] == 13))
    return frame.assign(weight=frame["weight"] * np.random.default_rng(1).lognormal(size=2000))


def classes_of(frame, source, cells):
    """The category or bin of each record; None for a range, which has Kish's count."""
    values = frame[source]
    if cells.array.kind in ("modal", "set"):
        return values.astype(object)
    if (levels := cells.array.recipe.levels) is not None:
        if cells.array.kind == "histogram":
            quantiles = cells.sym.quantile(levels)
        else:
            quantiles = pd.concat([cells.sym.lower, cells.sym.upper], axis=1)
        passed = quantiles.loc[frame["town"]].to_numpy() < values.to_numpy()[:, None]
        return pd.Series(passed.sum(axis=1), dtype=float).where(values.notna())
    return bins_of(values, cells.sym.edges) if cells.array.kind == "histogram" else None


@pytest.mark.parametrize("weights", [None, "weight"])
@pytest.mark.parametrize("name", [name for name in EVERY_SPEC if name not in ("mean", "sum")])
def test_counts_equal_pandas(name, weights):
    frame, spec = surveyed(), EVERY_SPEC[name]
    source = spec[0] if isinstance(spec, tuple) else name
    specs = {name: spec, "count": (source, "count"), "gaps": (source, "missing_share")}
    for table in (
        to_symbolic(frame, specs, by="town", weights=weights),
        to_symbolic(frame, {name: spec}, by="town", weights=weights),
    ):
        weight = frame[weights] if weights else pd.Series(1.0, frame.index)
        known = weight * frame[source].notna()
        parts = {"count": known > 0, "weight": known, "squares": known**2, "gaps": weight - known}
        expected = pd.DataFrame(parts).groupby(frame["town"]).sum()
        tally = table[name].array.tally
        if weights and (classes := classes_of(frame, source, table[name])) is not None:
            ordered = classes.dtype == float
            effective = effective_counts(frame["town"], classes, weight, frame.index, ordered)
            expected["squares"] = (expected["weight"] ** 2 / effective).fillna(0)
        assert_allclose(np.transpose(tally), expected, rtol=1e-11)
        if "count" in table:
            assert table["count"].equals(expected["count"])
            assert_allclose(
                table["gaps"], expected["gaps"] / expected[["weight", "gaps"]].sum(axis=1)
            )


def test_counts_take_at_most_32_bytes_a_cell():
    table = to_symbolic(surveyed(), CELLS, by="town", weights="weight")
    assert max(table[name].array.tally.nbytes for name in table) == 32 * len(table)


@pytest.mark.parametrize("survey", [None, "weight"])
@pytest.mark.parametrize("weights", [None, "size"])
def test_roll_ups_equal_direct_aggregation(survey, weights):
    frame = surveyed()
    towns = to_symbolic(
        frame, MERGEABLE, by=["state", "county", "town"], weights=survey, size="size"
    )
    states = to_symbolic(frame, MERGEABLE, by="state", weights=survey, size="size")
    counties = towns.sym.pool(["state", "county"], weights)
    assert counties["income"].isna().sum() == 1
    assert_same(counties.sym.pool("state", weights), states, same_design=not survey)
    whole = to_symbolic(frame.assign(all="all"), MERGEABLE, by="all", weights=survey, size="size")
    assert_same(counties.sym.pool(weights=weights), whole, same_design=not survey)

    specs = {name: spec if name not in CELLS else None for name, spec in MERGEABLE.items()}
    specs["sum"] = ("income", "sum")
    rolled = to_symbolic(towns.groupby("state"), specs, weights=weights)
    names = [*CELLS, "n", "gaps"]
    assert_same(rolled[names], states[names], same_design=not survey)
    for name in CELLS:
        squares = pd.Series(towns[name].array.tally.squares, towns.index).groupby("state").sum()
        for pooled in rolled, counties.sym.pool("state", weights):
            assert_allclose(pooled[name].array.tally.squares, squares, rtol=1e-11)
    totals = (towns["income"].sym.mean() * towns["income"].sym.weight()).groupby("state").sum()
    assert_allclose(rolled["sum"], totals)
    assert_allclose(rolled["mean"], totals / states["income"].sym.weight())


@pytest.mark.parametrize("weights", [None, "n"])
def test_a_county_of_mostly_missing_values_weighs_little(weights):
    frame = pd.DataFrame(
        {"county": np.repeat(["a", "b"], 100), "x": [0] * 100 + [100] + [None] * 99}
    )
    counties = to_symbolic(frame, by="county", size="n").assign(state=1)
    state = to_symbolic(counties, {"x": "histogram"}, by="state", weights=weights)
    assert state.loc[1, "x"].mean() == pytest.approx(100 / 101)


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.parametrize("weights", [None, "size"])
def test_cells_pool_alike_in_partitions(counts, weights):
    dd = pytest.importorskip("dask.dataframe")
    towns = to_symbolic(surveyed(), CELLS, by=["state", "town"], size="size").reset_index()
    if not counts:
        towns = towns.assign(**{name: towns[name].array.with_tally(None) for name in CELLS})
    specs = {**dict.fromkeys(CELLS), "mean": ("income", "mean"), "n": ("region", "count")}
    expected = to_symbolic(towns, specs, by="state", weights=weights)
    assert_same(to_symbolic(dd.from_pandas(towns, 7), specs, by="state", weights=weights), expected)


def test_dropped_values_count_as_missing():
    cell = one_cell([1, 2, 3, 99], pds.as_histogram([0, 5], outside="drop"))
    assert (cell.count(), cell.missing_share()) == (3, 0.25)


def test_min_count():
    frame = surveyed()
    full, table = (to_symbolic(frame, MERGEABLE, by="town", min_count=n) for n in (0, 48))
    small = full["n"] < 48
    assert 5 < small.sum() < 35
    assert table["income"].isna().equals(small.rename("income"))
    assert table["mean"].isna().equals(small.rename("mean"))
    assert table["moved"].isna().equals(full["moved"].sym.count() < 48)
    assert table["income"].sym.count().equals(full["income"].sym.count())
    assert_same(
        table.loc[~small, ["income", "mean", "n"]], full.loc[~small, ["income", "mean", "n"]]
    )
    assert table.sym.pool()["income"].sym.count().item() == full.loc[~small, "n"].sum()
    with pytest.raises(ValueError, match="min_count must be a whole number"):
        to_symbolic(frame, by="town", min_count=-1)
    with pytest.raises(ValueError, match=r"column 'x'.*with_counts"):
        to_symbolic(pd.DataFrame({"g": 0, "x": pds.interval_array([0], [1])}), by="g", min_count=2)


@pytest.mark.parametrize("weight", [1e-3, 1, 1000])
def test_only_the_ratios_of_weights_enter_quantiles(weight):
    cell = one_cell([10, 20, 30, 40, 100], pds.as_interval((0.1, 0.9)), weight)
    assert (cell.lower, cell.upper) == pytest.approx((14, 76))


@pytest.mark.parametrize(
    "stored", [pa.decimal128(18, 6), pa.decimal128(38, 30), pa.decimal256(50, 4)]
)
def test_arrow_decimals_are_the_nearest_floats(stored):
    values = pa.array([None, *map(decimal.Decimal, ["-0.7", "0.1", "0.2", "0.4"]), None], stored)
    table = pa.table({"g": [0] * 6, "x": values})[1:]
    cell = to_symbolic(table, pds.as_histogram([-0.7, 0, 0.1, 0.2, 0.4, 1]), by="g").loc[0, "x"]
    assert cell.probs.tolist() == [0.25, 0, 0.25, 0.25, 0.25]
