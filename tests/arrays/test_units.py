"""Arithmetic, transforms and inequality, against quantiles and plain sums; and single cells."""

import math
import operator

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic.accessor.cells import Conversions, Inequality, Statistics
from pdsymbolic.accessor.tables import Pooling
from tests.arrays.columns import MAKERS, column, counted

NUMERIC = ["interval", "shared bins", "own bins"]
every_numeric = pytest.mark.parametrize("name", NUMERIC)
LEVELS = (np.arange(20) + 0.4321) / 20
OPERATIONS = [operator.add, operator.sub, operator.mul, operator.truediv]
OPERATIONS += [lambda x, k: k + x, lambda x, k: k - x, lambda x, k: k * x]


def quantiles(s, levels=LEVELS):
    """Symmetric in the levels, so that sorting a row undoes a reflection."""
    return s.sym.quantile(np.sort([*levels, *(1 - levels)])).to_numpy()


def assert_valid(s):
    assert pd.array(list(pd.Series(s).astype(str).where(s.notna())), s.dtype).equals(s.array)


@every_numeric
@pytest.mark.parametrize(
    "numbers", [1.17, -2, np.linspace(-3, 4, 12), [2, -1, np.nan] * 4, np.float64(3)]
)
def test_arithmetic_moves_every_quantile(name, numbers):
    s = column(name)
    other = pd.Series(numbers, dtype="Float64")[::-1] if np.ndim(numbers) else numbers
    for operation in OPERATIONS:
        result = operation(s, other)
        expected = np.sort(operation(quantiles(s), np.reshape(numbers, (-1, 1))))
        assert_allclose(quantiles(result), expected, atol=1e-9)
        assert_valid(result)


@every_numeric
def test_odd_operands(name):
    s = column(name)
    assert (-s).equals(s * -1)
    assert (s.to_frame() * 2)["x"].equals(s * 2)
    assert (s * np.nan).isna().all()
    assert ((s * 0).dropna().sym.width == 0).all()
    assert (s[:0] * s[:0].sym.mean()).dtype == (s[s.isna()] * -2).dtype == s.dtype
    for wrong in (lambda: s / 0, lambda: s * np.inf, lambda: (s + 9) * 1e308):
        with pytest.raises(ValueError, match="infinite result"):
            wrong()
    for wrong in (lambda: s + s, lambda: s * "2", lambda: 1 / s, lambda: column("modal") * 2):
        with pytest.raises(TypeError):
            wrong()


def test_common_factors_keep_edges_shared():
    s = column("shared bins", 100)
    assert (s * pd.Series(2.0, s.index)).array.only_grid() is not None
    assert len((s / np.tile([1.0, 1.1], 50)).array.grids()[0]) == 3
    assert s.sym.transform(np.arcsinh).array.only_grid() is not None


def test_arithmetic_on_times():
    s, day = column("zoned"), pd.Timedelta(days=1)
    assert (s + day).sym.upper.equals(s.sym.upper + day)
    hours = (s - s.sym.lower) / pd.Timedelta(hours=1)
    assert_allclose(hours.sym.upper, s.sym.width.dt.total_seconds() / 3600)
    assert (column("timedelta") * -2).sym.lower.equals(column("timedelta").sym.upper * -2)
    with pytest.raises(TypeError):
        s * 2


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(
    "function", [np.log1p, np.sqrt, np.square, lambda x: 1 / (1 + x), lambda x: (x - 5e3) ** 3]
)
def test_transforms_keep_the_quantiles(function, shared):
    edges = np.array([0, 0, 1e4, 1.5e4, 5e4, 2e5, 1e6])
    grids = edges if shared else [edges * (1 + k) for k in range(5)]
    shares = np.random.default_rng(0).random((5, 6)) * [[1], [1], [0], [1], [1]]
    s = pd.Series(pds.histogram_array(grids, shares))
    result = s.sym.transform(function)
    assert_valid(result)
    assert result.sym.size().max() < 200
    lowest, highest = (np.sort(function(quantiles(s, LEVELS + d))) for d in (-0.002, 0.002))
    near = np.fmax(np.abs(highest - lowest), 1e-12)
    assert not (np.abs(quantiles(result) - np.sort(function(quantiles(s)))) > near).any()


def test_transforms_look_only_where_the_mass_is():
    s = pd.Series(pds.histogram_array([-5, 0, 1, 10, 100], [[0, 0, 1, 1], [1, 0, 0, 0]]), name="x")
    assert s[:1].sym.transform(math.log10).sym.quantile([0, 0.5, 1]).iloc[0].tolist() == [0, 1, 2]
    assert s.sym.transform(np.square).sym.upper.tolist() == [1e4, 25]
    assert s.sym.to_interval().sym.transform(np.square)[1] == pds.IntervalValue(0, 25)
    assert s[:0].sym.transform(np.log).dtype == s.dtype
    for cells in (s, s.sym.to_interval()):
        with pytest.raises(ValueError, match=r"column 'x'.*in row 1;.*log1p"):
            cells.sym.transform(np.log)
        with pytest.raises(ValueError, match="monotone over the cell in row 0"):
            cells.sym.transform(lambda x: (x - 10) ** 2)


@every_numeric
@pytest.mark.parametrize("shift", [0, -1, 1000])
def test_inequality_is_that_of_many_quantiles(name, shift):
    s = column(name)
    s = (s - s.sym.lower + shift).dropna()
    s = s[s.sym.mean() > 0.2]
    count = 20_000
    x = s.array.as_histograms().quantiles_at((np.arange(count) + 0.5) / count)
    ratios = x / x.mean(axis=1, keepdims=True)
    gini = ratios @ (2 * np.arange(count) + 1 - count) / count**2
    assert_allclose(s.sym.gini(), gini, rtol=2e-3, atol=1e-12)
    curve = np.cumsum(ratios, axis=1)[:, [count - 1, 1999, 9999]] / count
    assert_allclose(s.sym.lorenz([1, 0.1, 0.5]), curve, atol=1e-3)
    assert_allclose(s.sym.top_share(0.9), 1 - curve[:, 1], atol=1e-3)
    with np.errstate(invalid="ignore", divide="ignore"):
        theil = np.where(ratios == 0, 0, ratios * np.log(ratios)).mean(axis=1)
    assert_allclose(s.sym.theil(), theil, rtol=2e-3, atol=1e-12)


def test_inequality_in_closed_form():
    s = pd.Series(pds.interval_array([0, 5, 0, -3, None], [6, 5, 0, 1, None]))
    assert_allclose(s.sym.gini(), [1 / 3, 0, np.nan, np.nan, np.nan])
    assert_allclose(s.sym.theil(), [np.log(2) - 0.5, 0, np.nan, np.nan, np.nan])
    assert_allclose(s.sym.top_share(), [0.19, 0.1, np.nan, np.nan, np.nan])
    with pytest.raises(TypeError, match="no total"):
        column("zoned").sym.gini()


@every_numeric
@pytest.mark.parametrize("method", ["cdf", "quantile", "lorenz", "top_share"])
def test_a_series_is_matched_by_row_label(name, method):
    s = column(name).set_axis(list("abcdefghijkl")) + 20
    places = pd.Series(np.linspace(0, 1, 12), s.index)
    places = (s.sym.mean() + places if method == "cdf" else places)[:0:-1]
    expected = [getattr(s.sym, method)(x)[label] for label, x in places.items()]
    assert_allclose(getattr(s.sym, method)(places), [np.nan, *expected[::-1]])
    with pytest.raises(ValueError, match="matched by row label"):
        getattr(s.sym, method)(pd.Series([0.1, 0.9]))


def test_a_series_may_have_one_level_of_the_labels_or_hold_times():
    index = pd.MultiIndex.from_product([["a", "b"], [2020, 2021]], names=["town", "year"])
    s = pd.Series(pds.interval_array([0] * 4, [10] * 4), index)
    lines = pd.Series([2, 5], pd.Index([2021, 2020], name="year"))
    assert s.sym.cdf(lines).tolist() == [0.5, 0.2] * 2
    assert (s / lines).sym.upper.tolist() == [2, 5] * 2
    times = column("zoned").dropna()
    assert (times.sym.cdf(times.sym.upper) == 1).all()
    assert times.sym.quantile(pd.Series(1.0, times.index)).equals(times.sym.upper)


ARGUMENTS = {"cdf": [2.5], "lorenz": [0.3], "contains": [2], "transform": [np.arcsinh]}
TOPICS = Statistics, Inequality, Conversions, Pooling
METHODS = {name for topic in TOPICS for name in vars(topic) if not name.startswith("_")}
FOR_COLUMNS = {"pool", "barycenter", "infer_cells", "edges"}


@pytest.mark.parametrize("name", [*NUMERIC, "modal", "set"])
def test_a_cell_answers_as_its_column_does(name):
    s = counted(name).dropna()[:1]
    cell, answered = s.iloc[0], 0
    for method in METHODS - FOR_COLUMNS:
        try:
            expected = getattr(s.sym, method)
            expected = expected(*ARGUMENTS.get(method, [])) if callable(expected) else expected
        except TypeError:
            continue
        own = getattr(cell, method)
        own = own(*ARGUMENTS.get(method, [])) if callable(own) else own
        assert np.all(own == expected.iloc[0]) or (pd.isna(own) and expected.isna().all())
        answered += 1
    assert answered >= 11


def test_cells_take_arithmetic_and_lists():
    cell = pds.HistogramValue([0, 1, 5], [3, 1]).with_counts(8)
    assert 10 - 2 * cell == pds.HistogramValue([0, 8, 10], [1, 3])
    assert (cell / 2).count() == 8
    assert cell.quantile([0.375, 0.875]).to_dict() == {0.375: 0.5, 0.875: 3}


@pytest.mark.parametrize("name", MAKERS)
def test_an_array_class_takes_cells(name):
    s = column(name)
    assert type(s.array)(list(s)).astype(s.dtype).equals(s.array)
    with pytest.raises(TypeError, match="cells"):
        type(s.array)([1.5])
