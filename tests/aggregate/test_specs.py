"""Each spec against a plain computation."""

import decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic import to_symbolic
from pdsymbolic.aggregate.states import categories
from tests.aggregate.records import assert_same, people
from tests.external import census, needs_shared

EVERY_SPEC = {
    "income": "histogram",
    "given": ("age", pds.as_histogram([0, 18, 65, np.inf])),
    "equal": ("income", pds.as_histogram(7)),
    "deciles": ("income", pds.as_histogram(quantiles=10)),
    "range": ("age", "interval"),
    "middle": ("age", pds.as_interval((0.25, 0.75))),
    "moved": "interval",
    "region": "modal",
    "bands": ("band", "set"),
    "mean": ("income", "mean"),
    "sum": ("owner", "sum"),
}


def one_cell(values, spec=None, weights=None):
    frame = pd.DataFrame({"g": 0, "x": values, "w": 1 if weights is None else weights})
    return to_symbolic(frame, {"x": spec}, by="g", weights=None if weights is None else "w").loc[
        0, "x"
    ]


def test_small_cases():
    frame = pd.DataFrame({"g": ["a", "a", "b"], "x": [1, 9, 9]})
    cells = to_symbolic(frame.groupby("g"), {"x": pds.as_histogram([0, 3, 6, 10])})["x"]
    assert [cell.probs.tolist() for cell in cells] == [[0.5, 0, 0.5], [0, 0, 1]]
    weighted = one_cell([1, np.nan, 7], pds.as_histogram([0, 5, 10]), [1, 5, 3])
    assert weighted.probs.tolist() == [0.25, 0.75]
    rooms = one_cell([2, 3, 3, 4])
    assert (rooms.mean(), rooms.quantile(0.5)) == (3, 3)
    assert one_cell([4, np.nan, 1], "interval") == pds.IntervalValue(1, 4)
    assert one_cell([0.1] * 10).std() == one_cell([0.1] * 10, pds.as_histogram(5)).std() == 0


@pytest.mark.parametrize("repeats", [1, 40])  # through the search, and through the lanes
def test_edges(repeats):
    values = [-1, 0, 0.5, 5, 5.5, 10, 11, 12] * repeats

    def counts(edges, outside):
        return one_cell(values, pds.as_histogram(edges, outside=outside)).probs

    assert_allclose(counts([0, 5, 10], "drop") * 5, [2, 3])
    assert_allclose(counts([0, 5, 10], "clip") * 8, [3, 5])
    assert_allclose(counts([0, 0, 5, 5, 10, 10], "drop") * 5, [1, 1, 1, 1, 1])
    with pytest.raises(ValueError, match=f"column 'x': {3 * repeats} values lie outside.*outside="):
        counts([0, 5, 10], "raise")
    assert one_cell(values, pds.as_histogram([-np.inf, 5, np.inf])).edges[[0, -1]].tolist() == [
        -1,
        13,
    ]


@given(seed=st.integers(0, 999), bins=st.sampled_from([1, 12, 200]))
def test_histograms_equal_numpys(seed, bins):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(0, 401, 500) / 2, rng.random(500)
    counts, edges = np.histogram(values, bins, weights=weights)
    cell = one_cell(values, pds.as_histogram(bins), weights)
    assert_allclose(cell.edges, edges)
    assert_allclose(cell.probs, counts / counts.sum())


@given(seed=st.integers(0, 999), groups=st.sampled_from([1, 7, 400]))
def test_quantiles_equal_pandas(seed, groups):
    frame = people(900, seed).assign(town=lambda f: f["age"] * 7 % groups)
    expected = frame.groupby("town")["income"].quantile(np.arange(11) / 10).unstack().dropna()
    for weights in None, "tiny":
        specs = {"income": pds.as_histogram(quantiles=10)}
        cells = to_symbolic(frame.assign(tiny=1e-3), specs, by="town", weights=weights)["income"]
        assert_allclose([cell.edges for cell in cells.dropna()], expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_whole_weights_equal_repeated_rows(seed):
    frame = people(1500, seed)
    # In quantiles, a group's least weight is one record.
    frame.loc[frame.dropna(subset="income").groupby("town").head(1).index, "weight"] = 1
    repeated = frame.loc[frame.index.repeat(frame["weight"])]
    specs = {name: spec for name, spec in EVERY_SPEC.items() if name not in ("deciles", "middle")}
    ours = to_symbolic(frame, EVERY_SPEC, by="town", weights="weight", size="n")
    expected = to_symbolic(repeated, EVERY_SPEC, by="town", size="n")
    assert_same(ours[[*specs, "n"]], expected[[*specs, "n"]], counts=False)
    for name in "deciles", "middle":
        levels = np.linspace(0, 1, 21)
        assert_allclose(
            ours[name].sym.quantile(levels), expected[name].sym.quantile(levels), atol=1e-6
        )


@needs_shared
def test_the_census_from_records_to_parquet(tmp_path):
    persons, edges = census("acs2019_persons"), [0, 18, 35, 65, 120]
    specs = {
        "age": pds.as_histogram(edges),
        "income": "interval",
        "race": "modal",
        "industry": "set",
    }
    areas = persons.groupby("puma", observed=True).pipe(
        to_symbolic, specs, weights="weight", size="n"
    )
    for puma, group in persons.groupby("puma", observed=True):
        row, total = areas.loc[puma], group["weight"].sum()
        assert_allclose(
            row["age"].probs, np.histogram(group["age"], edges, weights=group["weight"])[0] / total
        )
        assert row["income"] == pds.IntervalValue(group["income"].min(), group["income"].max())
        shares = group.groupby("race", observed=True)["weight"].sum() / total
        assert row["race"].to_dict() == pytest.approx(shares.to_dict())
        assert (row["industry"].items, row["n"]) == (set(group["industry"].dropna()), total)
    areas["cluster"] = areas.sym.cluster(3, weights="n").labels
    areas.to_parquet(tmp_path / "areas.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "areas.parquet"), areas)


def test_default_specs():
    result = to_symbolic(people().groupby("town"), weights="weight")
    kinds = {name: dtype.cell_kind for name, dtype in result.dtypes.items()}
    assert kinds == {
        "region": "modal",
        "band": "modal",
        "income": "histogram",
        "age": "histogram",
        "owner": "modal",
        "moved": "interval",
    }
    assert result.loc[0, "band"].categories == ("low", "high")
    assert result.loc[0, "region"].categories == ("a rather longer name", "north", "south")


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow", "object"])
def test_other_containers_give_the_same(backend):
    frame = people().assign(moved=lambda f: f["moved"].astype("datetime64[ns]"))
    other = (
        frame.astype(object) if backend == "object" else frame.convert_dtypes(dtype_backend=backend)
    )
    other["band"] = frame["band"]
    specs = {
        name: spec for name, spec in EVERY_SPEC.items() if backend != "object" or name != "sum"
    }
    expected = to_symbolic(frame, specs, by="town", weights="weight")
    assert_same(to_symbolic(other, specs, by="town", weights="weight"), expected)


def test_times_dates_and_decimals():
    times = pd.to_datetime(
        ["2020-01-01 00:00:00.000000001", None, "2020-01-03 00:00:00.000000003"], utc=True
    )
    assert one_cell(times) == pds.IntervalValue(times[0], times[2])
    assert one_cell(times.floor("D"), "mean") == pd.Timestamp("2020-01-02", tz="UTC")
    assert one_cell(times.floor("D"), pds.as_interval((0.5, 1))).lower == pd.Timestamp(
        "2020-01-02", tz="UTC"
    )
    assert one_cell(pd.to_timedelta([1, 3], unit="h"), "sum") == pd.Timedelta("4h")
    assert one_cell(times.dropna().date).upper == pd.Timestamp("2020-01-03")
    assert one_cell([decimal.Decimal("1.5"), None, decimal.Decimal(2)], "mean") == 1.75
    assert one_cell(pd.Categorical([1, 5]), "interval") == pds.IntervalValue(1, 5)


@pytest.mark.parametrize("rows", [0, 6])
def test_groups_with_nothing_left_are_missing(rows):
    frame = people(rows).assign(weight=0)
    result = to_symbolic(frame, EVERY_SPEC, by="town", weights="weight", size="n")
    assert len(result) == frame["town"].nunique()
    assert result.drop(columns="n").isna().all(axis=None)
    assert (result["n"] == 0).all()
    assert result.dtypes.equals(to_symbolic(people(), EVERY_SPEC, by="town", size="n").dtypes)


def test_sparse_category_counts(monkeypatch):
    frame, specs = people(), {"age": "modal", "ages": ("age", "set")}
    expected = to_symbolic(frame, specs, by="income", weights="weight")
    monkeypatch.setattr(categories, "_DENSE_CELLS", 0)
    assert_same(to_symbolic(frame, specs, by="income", weights="weight"), expected)


def test_counties_roll_up_into_states():
    frame = people().dropna().assign(state=lambda f: f["town"] // 10)
    specs = {
        name: spec for name, spec in EVERY_SPEC.items() if name not in ("deciles", "middle", "sum")
    }
    counties = to_symbolic(frame, specs, by=["state", "town"], weights="weight", size="n")
    rolled = to_symbolic(
        counties.groupby("state"), {**dict.fromkeys(specs), "mean": "mean"}, weights="n", size="n"
    )
    direct = to_symbolic(frame, specs, by="state", weights="weight", size="n")
    assert_same(rolled, direct, same_design=False)


def test_symbolic_columns_take_other_specs():
    cells = pds.interval_array([0, 2], [2, 6])
    assert one_cell(cells, "histogram") == pds.HistogramValue([0, 2, 6], [1, 1])
    assert one_cell(cells, pds.as_histogram([0, 4, 6])) == pds.HistogramValue([0, 4, 6], [3, 1])
    assert one_cell(cells, pds.as_interval((0.25, 0.75))) == pds.IntervalValue(1, 4)
    assert one_cell(cells, "mean", [3, 1]) == 1.75
    assert one_cell(cells.astype(object)) == pds.IntervalValue(0, 6)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_bad_weights(weight):
    with pytest.raises(ValueError, match="column 'w': 1 of the weights"):
        one_cell([1, 2], weights=[1, weight])


@pytest.mark.parametrize("spec", ["histogram", "interval", "mean", pds.as_histogram(quantiles=4)])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinite_values(spec, value):
    with pytest.raises(ValueError, match="column 'x': some values are infinite"):
        one_cell([1, value], spec)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"specs": {"region": "histogram"}}, TypeError, "column 'region'.*use 'modal', 'set'"),
        ({"specs": {"moved": "sum"}}, TypeError, "column 'moved'"),
        ({"specs": {"age": "median"}}, ValueError, "unknown spec 'median'"),
        ({"specs": {"agee": "mean"}}, KeyError, "specs names 'agee'"),
        ({"specs": ["age"]}, TypeError, "dict"),
        ({"weights": np.ones(3)}, TypeError, "column's name"),
        ({"weights": "region"}, TypeError, "not numeric"),
        ({"size": "age"}, ValueError, "size="),
        ({"by": None}, TypeError, "needs groups"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        to_symbolic(people(50), **{"by": "town", **arguments})


@pytest.mark.parametrize(
    "options",
    [
        {"bins": 0},
        {"bins": [2, 1]},
        {"bins": "sturges"},
        {"bins": 3, "quantiles": 3},
        {"quantiles": [0.2, 1]},
    ],
)
def test_bad_bins(options):
    with pytest.raises(ValueError, match=r"bins|edges|quantiles"):
        pds.as_histogram(**options)


def test_too_many_bins_and_groups_are_refused():
    frame = pd.DataFrame({"g": np.arange(500_000), "x": np.arange(500_000)})
    with pytest.raises(MemoryError, match=r"column 'x'.*500,000 groups by 1,000,000 bins"):
        to_symbolic(frame, {"x": pds.as_histogram(1_000_000)}, by="g")


@pytest.mark.parametrize("shape", ["even", "both signs", "offset", "points"])
def test_many_edges_place_values_as_a_search_does(shape):
    rng = np.random.default_rng(0)
    edges = np.sort(
        {
            "even": np.arange(3000.0),
            "both signs": np.append(rng.standard_cauchy(60) ** 5, 0),
            "offset": np.append(1e9 + rng.random(60), -1e20),
            "points": np.arange(-15.0, 15).repeat(2),
        }[shape]
    )
    beside = (np.nextafter(edges, side) for side in (-np.inf, np.inf))
    values = np.concatenate([edges, *beside, [-0.0, np.inf, -np.inf]])
    bins = np.searchsorted(edges, values, side="right") - 1
    bins -= np.isin(values, edges[1:][np.diff(edges) == 0])
    counts = np.bincount(bins.clip(0, len(edges) - 2))
    cell = one_cell(np.append(values, np.nan), pds.as_histogram(edges, outside="clip"))
    assert_allclose(cell.probs, counts / len(values))
