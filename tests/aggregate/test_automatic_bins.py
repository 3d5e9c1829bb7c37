import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from tests.external import census, needs_shared


def mean_errors(frame, key, column, weights=None):
    """For groups of 200 or more: the error of the cell's mean, in pooled standard deviations."""
    frame = frame.dropna(subset=column).assign(w=1.0 if weights is None else frame[weights])
    cells = pds.to_symbolic(frame, {column: "histogram"}, by=key, weights="w")[column]
    groups = frame.assign(total=frame["w"] * frame[column]).groupby(key, observed=True)
    raw = groups["total"].sum() / groups["w"].sum()
    pooled = np.sqrt(np.cov(frame[column], aweights=frame["w"]))
    return (cells.sym.mean() - raw).abs()[groups.size() >= 200] / pooled


def assert_faithful(errors):
    assert errors.median() <= 0.02
    assert errors.max() <= 0.12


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
    assert len(cell.probs) <= 32


@pytest.mark.parametrize("size", [33, 40, 200])
def test_small_samples_stay_within_32_bins(size):
    for seed in range(10):
        values = np.random.default_rng(seed).lognormal(size=size)
        cell = cell_of(values)
        assert len(cell.probs) <= 32
        assert (cell.edges[0], cell.edges[-1]) == (values.min(), values.max())
        assert abs(cell.mean() - values.mean()) < 0.02 * values.std()


def test_a_far_outlier_leaves_the_body_its_bins():
    values = np.append(np.random.default_rng(0).normal(1e6, 1, 5000), -1e12)
    assert cell_of(values).quantile(0.84) == pytest.approx(np.quantile(values, 0.84), abs=0.05)


def test_edges_are_round():
    inner = cell_of(np.random.default_rng(0).lognormal(10, 1, 50_000)).edges[1:-1]
    assert np.mean(inner % 1000 == 0) > 0.9
