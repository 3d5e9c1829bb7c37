"""Effective counts under sampling units, and under weights that go with the outcome."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic import to_symbolic
from pdsymbolic.aggregate.drivers import streamed
from tests.aggregate.designs import bins_of, effective_counts
from tests.aggregate.records import assert_same

SPECS = {
    "x": "histogram",
    "deciles": ("x", pds.as_histogram(quantiles=10)),
    "kind": "modal",
    "kinds": ("kind", "set"),
}


def visits(groups=30, units=40, size=5, correlation=0.5, seed=0):
    """Each unit repeats its first record with the chance that gives this correlation."""
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(groups * units), size)
    repeated = rng.random(len(unit)) < np.sqrt(correlation)
    x = np.where(repeated, rng.normal(size=groups * units)[unit], rng.normal(size=len(unit)))
    kind = np.array(list("abc"))[np.digitize(x, [-0.5, 0.8])]
    return pd.DataFrame({"g": unit // units, "unit": unit, "x": x, "kind": kind})


def effective(table):
    return table.apply(lambda column: column.sym.effective_count())


@pytest.mark.parametrize("correlation", [0, 0.3, 1])
@pytest.mark.parametrize(("groups", "units"), [(10, 300), (1000, 3)])
def test_equal_units_have_the_textbook_design_effect(correlation, groups, units):
    frame = visits(groups, units, 5, correlation)
    found = effective(to_symbolic(frame, SPECS, by="g", sampling_unit="unit"))
    truth = 5 * units / (1 + 4 * correlation)
    assert_allclose(found.median(), truth, rtol=0.1)
    assert_allclose(found.quantile([0.05, 0.95]), truth, rtol=0.2)


def test_large_groups_keep_their_own_design_effects():
    frame = pd.concat([visits(1, 2000, 5, 0), visits(1, 2000, 5, 1).assign(g=1)])
    found = effective(to_symbolic(frame, SPECS, by="g", sampling_unit="unit"))
    assert_allclose(found.T, [[10_000, 2000]] * 4, rtol=0.06)


@pytest.mark.parametrize("unit", [None, "unit"])
def test_a_share_has_its_linearised_variance(unit):
    frame = visits(1, 3000, 3)
    frame["low"] = (frame["kind"] == "a").astype(float)
    frame["w"] = 1 + 3 * frame["low"]
    frame.loc[::7, "low"] = np.nan
    specs = {"low": "modal", "bins": ("low", "histogram")}
    found = effective(to_symbolic(frame, specs, by="g", weights="w", sampling_unit=unit))
    known = frame.dropna()
    share = np.average(known["low"], weights=known["w"])
    residuals = known["w"] * (known["low"] - share) / known["w"].sum()
    totals = residuals.groupby(known["unit"]).sum() if unit else residuals
    assert_allclose(found, share * (1 - share) / (totals**2).sum(), rtol=0.005)


@pytest.mark.parametrize("correlation", [0.3, 1])
@pytest.mark.parametrize("layout", ["together", "scattered", "across groups"])
def test_effective_counts_equal_their_definition(layout, correlation):
    frame = visits(12, 15, 4, correlation).sample(frac=0.7, random_state=0)
    frame["w"] = np.exp(frame["x"] * correlation)
    frame.loc[frame.index[::9], ["x", "kind"]] = np.nan
    if layout == "together":
        frame = frame.sort_index()
    if layout == "across groups":
        frame["unit"] %= 15
    table = to_symbolic(frame, by="g", weights="w", sampling_unit="unit")
    for name, classes in ("x", bins_of(frame["x"], table["x"].sym.edges)), ("kind", frame["kind"]):
        expected = effective_counts(frame["g"], classes, frame["w"], frame["unit"], name == "x")
        assert_allclose(table[name].sym.effective_count(), expected, rtol=1e-10)


def test_weights_alone_equal_units_of_one_record():
    rng = np.random.default_rng(0)
    frame = visits(3000, 2, 2).assign(many=rng.integers(0, 3000, 12_000).astype(str))
    frame = frame.assign(w=np.exp(frame["x"]), unit=frame.index)
    specs = {**SPECS, "many": "modal"}  # a sparse table
    alone = to_symbolic(frame, specs, by="g", weights="w")
    units = to_symbolic(frame, specs, by="g", weights="w", sampling_unit="unit")
    assert_allclose(effective(alone), effective(units), rtol=1e-9)


def test_equal_weights_and_single_records_lose_nothing():
    frame = visits(size=1).assign(w=lambda f: 0.1 + f["g"])
    assert (effective(to_symbolic(frame, SPECS, by="g", sampling_unit="unit")) == 40).all().all()
    assert_allclose(effective(to_symbolic(frame, SPECS, by="g", weights="w")), 40)


def test_a_unit_is_one_record_where_nothing_tells_more():
    frame = visits(2, 4).assign(same="a", none=np.nan)
    specs = {"x": "interval", "same": "modal", "none": "histogram"}
    found = effective(to_symbolic(frame, specs, by="g", sampling_unit="unit"))
    assert_allclose(found, [[4, 4, 0]] * 2)
    assert_allclose(effective(to_symbolic(frame, SPECS, by="g", sampling_unit="g")), 1)


@pytest.mark.parametrize("unit", [None, "unit"])
def test_every_source_and_order_gives_one_result(unit, tmp_path, monkeypatch):
    monkeypatch.setattr(streamed, "_MOST_ROWS", 256)
    frame = visits(6).assign(w=lambda f: np.exp(f["x"] / 2).round(2))
    specs = {"x": "histogram", "kind": "modal", "range": ("x", "interval")}
    options = {"by": "g", "weights": "w", "sampling_unit": unit}
    expected = to_symbolic(frame, specs, **options)
    mixed = frame.sample(frac=1, random_state=0, ignore_index=True)
    mixed["unit"] = "u" + (mixed["unit"] % 40).astype(str)  # the same names in every group
    mixed.to_parquet(tmp_path / "a.parquet")
    mixed.to_csv(tmp_path / "a.csv", index=False)
    sparse = frame.assign(unit=frame["unit"] * 10**9)
    parts = dd.from_pandas(mixed, 3)
    with dask.config.set(scheduler="sync"):
        for source in mixed, sparse, tmp_path / "a.parquet", tmp_path / "a.csv", parts:
            assert_same(to_symbolic(source, specs, **options), expected)


def test_effective_counts_are_stored_and_pooled(tmp_path):
    table = to_symbolic(visits(correlation=1), by="g", sampling_unit="unit")
    assert list(table) == ["x", "kind"]
    table.sym.to_parquet(tmp_path / "a.parquet")
    assert_allclose(effective(pds.read_parquet(tmp_path / "a.parquet").sym.pool()), 30 * 40)


@pytest.mark.simulation
def test_comparisons_hold_their_level():
    first, second = (
        to_symbolic(visits(400, 25, seed=seed), by="g", sampling_unit="unit") for seed in (1, 2)
    )
    assert 0.02 < (first.sym.compare(second)["p_value"] < 0.05).mean() < 0.09


def test_bad_units_are_refused():
    frame = visits(2, 3)
    with pytest.raises(KeyError, match="sampling_unit= names 'basket'"):
        to_symbolic(frame, by="g", sampling_unit="basket")
    with pytest.raises(TypeError, match="one column's name"):
        to_symbolic(frame, by="g", sampling_unit=["g", "unit"])
    with pytest.raises(ValueError, match="'unit': the sampling unit is missing in rows 0, 1"):
        to_symbolic(frame.replace({"unit": {0: np.nan}}), by="g", sampling_unit="unit")
    cells = to_symbolic(frame, by=["g", "unit"]).reset_index()
    with pytest.raises(TypeError, match="'x': cells no longer know"):
        to_symbolic(cells, by="g", sampling_unit="unit")
