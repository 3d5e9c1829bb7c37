"""What every analysis must get right, whatever the table."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic.analysis import covariance, pca, regression
from tests.analysis import plain

CALLS = [
    ("describe", None),
    *((name, method) for name in ("cov", "corr") for method in covariance.METHODS),
    *(("pca", method) for method in pca.METHODS),
    *(("regress", method) for method in regression.METHODS),
]
_INTERVALS_ONLY = ("centers", "vertices", "center", "center_range")
CASES = [(*call, "boxes") for call in CALLS]
CASES += [(*call, "shapes") for call in CALLS if call[1] not in _INTERVALS_ONLY]


class Analysis:
    def __init__(self, name, method, table):
        self.name, self.method, self.frame = name, method, getattr(plain, table)()
        if method in ("functional", "frechet"):  # the target, or else the predictors, are plain
            numbers = pd.DataFrame(plain.numbers(len(self.frame), 2).round()).add_prefix("n")
            both = [numbers["n0"], self.frame.iloc[:, :2]]
            both = both if method == "functional" else [self.frame.iloc[:, 0], numbers]
            self.frame = pd.concat(both, axis=1)

    def run(self, frame, **options):
        if self.name == "describe":
            return frame.sym.describe(**options)
        if self.method == "functional":  # copies of a row would mislead its cross-validation
            options["penalty"] = 0.01
        first = {"pca": [1], "regress": [frame.columns[0]]}.get(self.name, [])
        return getattr(frame.sym, self.name)(*first, method=self.method, **options)

    def figures(self, frame, unit=1.0, **options):
        """Results that no shift changes, for a table in multiples of `unit`."""
        result = self.run(frame, **options)
        if self.name == "describe":
            parts = [result["std"] / unit, result[["within", "between"]] / unit**2]
        elif self.name == "pca":
            parts = [result.eigenvalues, result.explained, result.contributions, result.loadings]
        elif self.name == "regress":
            fitted = result.fitted
            spread = (
                np.ptp(fitted) if self.method == "functional" else fitted.sym.std().max()
            ) / unit
            parts = [result.coefficients, result.r2, result.rmse / unit, spread]
        else:
            parts = [result / unit**2 if self.name == "cov" else result]
        figures = np.concatenate([np.ravel(part) for part in parts])
        assert np.isfinite(figures).all()
        return figures


@pytest.fixture(params=CASES, ids=lambda case: "-".join(filter(None, case)))
def analysis(request):
    return Analysis(*request.param)


def test_a_shift_changes_nothing(analysis):
    shifted = analysis.figures(plain.moved(analysis.frame, shift=1e9))
    expected = analysis.figures(analysis.frame)
    rounded = analysis.name == "regress"  # the last figure comes from bounds near 1e9
    assert_allclose(
        shifted[: -1 if rounded else None], expected[: -1 if rounded else None], atol=1e-10
    )
    assert shifted[-1] == pytest.approx(expected[-1], abs=1e-6)


@pytest.mark.parametrize("factor", [1e150, 1e-150])
def test_huge_and_tiny_values(analysis, factor):
    scaled = analysis.figures(plain.moved(analysis.frame, factor=factor), factor)
    assert_allclose(scaled, analysis.figures(analysis.frame), atol=1e-10)


def test_a_variance_too_large_for_a_float_is_refused():
    frame = plain.moved(plain.boxes(), factor=1e200)
    assert_allclose(frame.sym.corr(), plain.boxes().sym.corr())
    for call in frame.sym.cov, frame.sym.describe, lambda: frame.sym.pca(normalize=False):
        with pytest.raises(ValueError, match=r"column 'x.': its variance is more than a float"):
            call()


def test_weights_act_as_repeated_rows(analysis):
    frame = analysis.frame
    counts = np.arange(len(frame)) % 3 + 1
    weighted = analysis.figures(frame.assign(w=counts), weights="w")
    assert_allclose(weighted, analysis.figures(frame.loc[frame.index.repeat(counts)]), atol=1e-10)
    with pytest.raises(ValueError, match="negative, missing or infinite"):
        analysis.run(frame, weights=counts - 2)


def test_a_row_of_weight_zero_has_no_influence_but_gets_a_result(analysis):
    frame, wild = analysis.frame, plain.moved(analysis.frame[:3], shift=1e6, factor=1e12)
    both = pd.concat([wild, frame], ignore_index=True)
    weights = pd.Series(both.index >= 3, both.index, float)[::-1]
    result, expected = analysis.run(both, weights=weights), analysis.run(frame)
    if analysis.name == "pca":
        assert_allclose(result.loadings, expected.loadings, atol=1e-10)
        assert repr(result.scores) == repr(expected.transform(both))
    elif analysis.name == "regress":
        assert_allclose(result.coefficients, expected.coefficients, atol=1e-10)
        assert_allclose(result.r2, expected.r2)
        assert repr(result.fitted) == repr(expected.predict(both))
    else:
        pd.testing.assert_frame_equal(result, expected)


def test_equal_rows_are_as_one_row(analysis):
    one, many = (analysis.figures(analysis.frame.take([3] * rows)) for rows in (1, 7))
    assert_allclose(many, one, atol=1e-10)


def test_no_rows(analysis):
    if analysis.name == "describe":
        assert not analysis.run(analysis.frame[:0])["count"].any()
    else:
        with pytest.raises(ValueError, match="no rows"):
            analysis.run(analysis.frame[:0])


def test_no_cells(analysis):
    frame = analysis.frame.reindex([-1, -2, -3])
    if analysis.name == "describe":
        assert (analysis.run(frame)["missing"] == 3).all()
    elif analysis.name == "pca":
        assert not analysis.figures(frame).any()
    else:
        with pytest.raises(ValueError, match="missing"):
            analysis.run(frame)


@pytest.mark.parametrize(
    "names",
    [
        pd.Index([3, 0, 2, 1]),
        pd.Index(["a", 1, ("b", 2), 2.5], tupleize_cols=False),
        pd.MultiIndex.from_product([["b", "a"], [1, 0]]),
    ],
    ids=["numbers", "mixed", "levels"],
)
def test_any_labels(analysis, names):
    frame, rows = analysis.frame, len(analysis.frame)
    index = pd.MultiIndex.from_arrays([["a"] * rows, np.arange(rows) % 2])
    renamed = frame.set_axis(names[: frame.shape[1]], axis=1).set_axis(index)
    assert_allclose(analysis.figures(renamed), analysis.figures(frame))
    result = analysis.run(renamed)
    assert repr(result)
    if analysis.name in ("pca", "regress"):
        assert (result.scores if analysis.name == "pca" else result.fitted).index.equals(index)
    else:
        assert list(result.index) == list(renamed.columns)


def test_columns_of_one_name_or_of_lists_are_refused(analysis):
    frame = analysis.frame
    with pytest.raises(ValueError, match="several columns are named 'a'"):
        analysis.run(frame.set_axis(["y", *"a" * (frame.shape[1] - 1)], axis=1))
    with pytest.raises(TypeError, match="column 'lists'"):
        analysis.run(frame.assign(lists=[[1]] * len(frame)))
    with pytest.raises(ValueError, match=r"column 'endless'.*infinite"):
        analysis.run(frame.assign(endless=np.inf))


def test_input_and_result_are_independent(analysis):
    frame = analysis.frame.copy()
    result, expected = analysis.run(frame), analysis.run(analysis.frame)
    pd.testing.assert_frame_equal(frame, analysis.frame)
    frame.iloc[0] = frame.iloc[1]
    result = pickle.loads(pickle.dumps(result))
    assert repr(result) == repr(expected)
    assert "<table" in result._repr_html_()
    if analysis.name == "pca":
        pd.testing.assert_frame_equal(result.scores, expected.transform(analysis.frame))
    if analysis.name == "regress":
        pd.testing.assert_series_equal(result.fitted, expected.predict(analysis.frame))


@pytest.mark.parametrize("case", [case for case in CASES if case[0] in ("pca", "regress")])
def test_new_rows(case):
    analysis = Analysis(*case)
    frame, fit = analysis.frame, analysis.run(analysis.frame)
    apply = fit.transform if analysis.name == "pca" else fit.predict
    assert len(apply(frame[:0])) == 0
    assert repr(apply(frame.iloc[4])) == repr(apply(frame.iloc[:, ::-1])[4:5])
    with pytest.raises(KeyError, match=frame.columns[-1]):
        apply(frame.iloc[:, :-1])
    with pytest.raises(TypeError, match=f"column '{frame.columns[-1]}'"):
        apply(frame.assign(**{frame.columns[-1]: pds.set_array([["a"]] * len(frame))}))
    with pytest.raises(TypeError, match="expected a DataFrame"):
        apply([1, 2])
