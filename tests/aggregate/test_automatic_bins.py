import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from tests.external import census, needs_shared

LEVELS = [0.1, 0.5, 0.9, 0.99]


def summarised(frame, key, column, weights=None):
    """The cells of groups of 200 or more, and their records."""
    frame = frame.dropna(subset=column).assign(w=1.0 if weights is None else frame[weights])
    cells = pds.to_symbolic(frame, {column: "histogram"}, by=key, weights="w")[column]
    assert len(cells.iloc[0].probs) <= 64
    return cells[cells.sym.count() >= 200], frame


def mean_errors(frame, key, column, weights=None):
    """The error of each cell's mean, in pooled standard deviations."""
    cells, frame = summarised(frame, key, column, weights)
    groups = frame.assign(total=frame["w"] * frame[column]).groupby(key, observed=True)
    raw = groups["total"].sum() / groups["w"].sum()
    pooled = np.sqrt(np.cov(frame[column], aweights=frame["w"]))
    return (cells.sym.mean() - raw[cells.index]).abs() / pooled


def assert_faithful(errors):
    assert errors.median() <= 0.02
    assert errors.max() <= 0.12


def assert_quantiles_kept(frame, key, column, weights=None):
    """Errors are in each group's own range from its first to its ninth decile."""
    cells, frame = summarised(frame, key, column, weights)
    groups = dict(list(frame.groupby(key, observed=True)))
    true = np.array(
        [
            np.quantile(group[column], LEVELS, weights=group["w"], method="inverted_cdf")
            if weights
            else np.quantile(group[column], LEVELS)
            for group in map(groups.get, cells.index)
        ]
    )
    ours = cells.sym.quantile(LEVELS).to_numpy()
    errors = np.abs(ours - true)[:, 1:3] / (true[:, [2]] - true[:, [0]])
    assert (np.median(errors, axis=0) <= [0.03, 0.05]).all()
    assert (errors.max(axis=0) <= [0.3, 0.5]).all()
    if (true >= 0).all():
        assert np.median(np.abs(ours[:, 3] / true[:, 3] - 1)) <= 0.05


@pytest.mark.parametrize("key", ["dest", "carrier", "date"])
@pytest.mark.parametrize("column", ["dep_delay", "arr_delay", "air_time"])
def test_quantiles_of_flights(key, column):
    assert_quantiles_kept(pds.datasets.load_flights()[[key, column]], key, column)


@pytest.mark.parametrize("quantiles", [None, "auto"])
def test_groups_narrower_than_a_bin(quantiles):
    flights = pds.datasets.load_flights()[["dest", "distance"]]
    cells = pds.to_symbolic(flights, pds.as_histogram(quantiles=quantiles), by="dest")["distance"]
    cells = cells[cells.sym.count() >= 200]
    true = flights.groupby("dest", observed=True)["distance"].quantile([0, 0.5, 0.9, 1]).unstack()
    ours = cells.sym.quantile([0, 0.5, 0.9, 1])
    errors = (ours - true.loc[cells.index]).abs()
    assert not errors[[0, 1]].any(axis=None)
    assert errors.max(axis=None) <= (0 if quantiles else 15)  # miles


@needs_shared
@pytest.mark.parametrize("column", ["age", "income", "poverty_ratio"])
def test_quantiles_of_the_census(column):
    assert_quantiles_kept(census("acs2019_persons"), "puma", column, "weight")


@pytest.mark.parametrize("shape", ["lognormal", "gamma", "either sign", "about zero", "mixed"])
def test_groups_that_span_six_orders_of_magnitude(shape):
    rng = np.random.default_rng(len(shape))
    groups = np.repeat(np.arange(200), rng.integers(200, 2000, 200))
    count = len(groups)
    values = {
        "lognormal": lambda: rng.lognormal(0, 0.7, count),
        "gamma": lambda: rng.gamma(2, size=count),
        "either sign": lambda: rng.lognormal(0, 0.7, count) * (-1) ** groups,
        "about zero": lambda: rng.normal(size=count),
        "mixed": lambda: rng.lognormal(size=count) - 1,
    }[shape]()
    frame = pd.DataFrame({"g": groups, "x": values * np.geomspace(1e-2, 1e4, 200)[groups]})
    assert_quantiles_kept(frame, "g", "x")
    assert_faithful(mean_errors(frame, "g", "x"))


@pytest.mark.parametrize("spread", [0.25, 0.5, 1])
@pytest.mark.parametrize("sizes", [5000, [300, 1000, 5000, 20_000, 100_000]])
def test_services_of_unlike_speeds(spread, sizes):
    groups = np.repeat(np.arange(5), sizes)
    noise = np.random.default_rng(0).lognormal(0, spread, len(groups))
    frame = pd.DataFrame({"g": groups, "x": np.array([0.4, 2, 8, 60, 3000])[groups] * noise})
    medians = pds.to_symbolic(frame, by="g")["x"].sym.median()
    true = frame.groupby("g")["x"].quantile([0.1, 0.5, 0.9]).unstack()
    assert ((medians - true[0.5]).abs() / (true[0.9] - true[0.1])).max() <= 0.1
    large = np.bincount(groups) >= 1000
    assert_allclose(medians[large], true.loc[large, 0.5], rtol=0.05)


def test_a_small_narrow_group_that_stands_apart():
    groups = np.repeat(np.arange(3), [100_000, 400, 400])
    noise = np.random.default_rng(0).normal(size=len(groups))
    frame = pd.DataFrame({"g": groups, "x": np.array([20, -40, 1000])[groups] + noise})
    assert_quantiles_kept(frame, "g", "x")


def test_one_very_skewed_group():
    values = np.random.default_rng(0).lognormal(10, 2.5, 50_000)
    ours = [cell_of(values).quantile(level) for level in LEVELS]
    assert_allclose(ours, np.quantile(values, LEVELS), rtol=0.05)


@pytest.mark.parametrize("stray", [1e20, -1e20, 1e300])
def test_a_stray_record_changes_no_other_group(stray):
    groups = np.repeat(np.arange(10), 500)
    frame = pd.DataFrame({"g": groups, "x": np.random.default_rng(0).normal(40 + 2 * groups, 3)})
    alone = pds.to_symbolic(frame, by="g")["x"]
    frame.loc[len(frame)] = 10, stray
    beside = pds.to_symbolic(frame, by="g")["x"]
    assert_allclose(beside.iloc[:10].sym.quantile(LEVELS), alone.sym.quantile(LEVELS))
    assert_allclose(beside.iloc[:10].sym.mean(), alone.sym.mean())
    assert beside.iloc[10].mean() == pytest.approx(stray, rel=0.01)


def test_residue_beside_zero_gets_no_bins_of_its_own():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 100, (2, 20_000)).round(2)
    values = np.where(rng.random(len(a)) < 0.3, a + b - a - b, a)
    assert len(np.unique(values[np.abs(values) < 1e-9])) > 20
    cell = cell_of(values)
    edges = edges_of(values)
    assert not edges[np.abs(edges) < 1e-6].any()
    assert len(edges) <= len(edges_of(values.round(2))) + 3
    assert_allclose(cell.quantile(LEVELS), np.quantile(values, LEVELS), rtol=0.02, atol=0.05)


def test_plain_shapes_take_fewer_bins_and_any_order_the_same():
    values = np.random.default_rng(0).uniform(0, 100, 50_000)
    edges = edges_of(values)
    assert len(edges) < 40
    assert (edges[0], edges[-1]) == (0, 100)
    assert edges_of(np.sort(values)).tolist() == edges.tolist()


def test_awkward_columns_are_covered():
    rng = np.random.default_rng(0)
    parts = [
        lambda n: rng.integers(-20, 40, n),
        lambda n: 1e15 + rng.integers(0, 50, n),
        lambda n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-320, 308, n),
        lambda n: rng.choice([0, 1, np.nextafter(1, 2), 5e-324, -1.7e308, 1.7e308], n),
        lambda n: rng.integers(0, 99, n) * 5e-324,
        lambda n: rng.lognormal(0, 3, n).round(1),
    ]
    for _ in range(80):
        values = np.concatenate([part(rng.choice([0, 0, 1, 40, 300])) for part in parts] + [[3]])
        cell = cell_of(values)
        assert len(cell.probs) <= 64
        assert (cell.lower, cell.upper) == (values.min(), values.max())
        assert cell.count() == len(values)


@pytest.mark.parametrize("key", ["dest", "carrier", "date"])
@pytest.mark.parametrize("column", ["dep_delay", "arr_delay", "air_time", "distance", "hour"])
def test_flights(key, column):
    assert_faithful(mean_errors(pds.datasets.load_flights(), key, column))


@needs_shared
@pytest.mark.parametrize(
    "column", ["age", "children", "family_size", "income", "poverty_ratio", "density"]
)
def test_census(column):
    assert_faithful(mean_errors(census("acs2019_persons"), "puma", column, "weight"))


SHAPES = {
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "pareto": lambda rng, n: rng.pareto(1.2, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "counts": lambda rng, n: rng.negative_binomial(0.3, 0.01, n),
    "two scales": lambda rng, n: np.where(
        rng.random(n) < 0.99, rng.normal(size=n), rng.normal(1e6, 1e5, n)
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (-1e-120, 0), (1e120, 0), (1, 1e9)])
def test_heavy_tails(shape, factor, shift):
    rng = np.random.default_rng(len(shape))
    groups = rng.integers(0, 150, 60_000)
    values = SHAPES[shape](rng, len(groups)) * rng.lognormal(0, 0.5, 150)[groups]
    assert_faithful(
        mean_errors(pd.DataFrame({"g": groups, "x": values * factor + shift}), "g", "x")
    )


def cell_of(values):
    return pds.to_symbolic(pd.DataFrame({"g": 0, "x": values}), by="g").loc[0, "x"]


def edges_of(values):
    return pds.to_symbolic(pd.DataFrame({"g": 0, "x": values}), by="g")["x"].sym.edges


def points(cell):
    is_point = np.diff(cell.edges) == 0
    return dict(zip(cell.edges[1:][is_point], cell.probs[is_point], strict=True))


@pytest.mark.parametrize(
    "values", [np.arange(32.0), 1e15 + np.arange(32), [-0.0, 0.0, 5e-324, 1, np.nextafter(1, 2)]]
)
def test_few_values_are_kept_exactly(values):
    assert points(cell_of(np.tile(values, 3))) == pytest.approx(
        pd.Series(values).add(0).value_counts(normalize=True).to_dict()
    )


def test_spikes_get_point_masses():
    rng = np.random.default_rng(0)
    values = np.minimum(rng.normal(41, 9, 20_000), 60.1).clip(1)
    values[:3000], values[3000:4000] = 0, 40.03
    cell = cell_of(values)
    assert points(cell) == pytest.approx({x: np.mean(values == x) for x in (0, 40.03, 60.1)})
    assert len(cell.probs) <= 64


@pytest.mark.parametrize("size", [33, 40, 200])
def test_small_samples_stay_within_64_bins(size):
    for seed in range(10):
        values = np.random.default_rng(seed).lognormal(size=size)
        cell = cell_of(values)
        assert len(cell.probs) <= 64
        edges = edges_of(values)
        assert 0 <= edges[0] <= values.min() < values.max() <= edges[-1] < 1.1 * values.max()
        assert abs(cell.mean() - values.mean()) < 0.02 * values.std()


def test_a_far_outlier_leaves_the_body_its_bins():
    values = np.append(np.random.default_rng(0).normal(1e6, 1, 5000), -1e12)
    assert cell_of(values).quantile(0.84) == pytest.approx(np.quantile(values, 0.84), abs=0.05)


@pytest.mark.parametrize("step", [1, 0.1])
def test_evenly_spaced_values_leave_no_bin_empty(step):
    for seed in range(5):
        ages = np.random.default_rng(seed).triangular(-90, 30, 95, 50_000).round()
        assert cell_of(ages[ages >= 0] * step).probs.all()


def test_edges_are_round():
    inner = cell_of(np.random.default_rng(0).lognormal(10, 1, 50_000)).edges[1:-1]
    assert np.mean(inner % np.where(inner < 20_000, 100, 1000) == 0) > 0.9
