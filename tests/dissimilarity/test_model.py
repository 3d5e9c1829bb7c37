"""Options, frozen scales, neighbours and contributions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import pdsymbolic as pds
from pdsymbolic.dissimilarity import Model, engine
from pdsymbolic.maths.quantile_products import mean_shape
from pdsymbolic.table import moments
from tests.tables import histograms, mixed

EVERYWHERE = ["gowda_diday", "ichino_yaguchi", "de_carvalho", "wasserstein", "hellinger"]


def by_column(frame, measure):
    """Each column's matrix, with NaN where a cell is missing."""
    parts = [frame[[name]].dropna().sym.dissimilarity(measure).to_frame() for name in frame]
    return np.array([part.reindex(index=frame.index, columns=frame.index) for part in parts])


@given(
    seed=st.integers(0, 999),
    measure=st.sampled_from(EVERYWHERE),
    q=st.sampled_from([1, 2, 3.5, 20, np.inf]),
    missing=st.sampled_from([0, 0.3]),
)
def test_columns_combine_by_the_minkowski_rule(seed, measure, q, missing):
    frame, weights = mixed(12, seed, missing), np.array([2, 1, 0.5, 3])
    parts = by_column(frame, measure)
    if q == np.inf:
        expected = np.nanmax(parts, axis=0)
    else:
        shared = np.tensordot(weights, ~np.isnan(parts), 1)
        expected = (
            np.tensordot(weights, np.nan_to_num(parts) ** q, 1) * weights.sum() / shared
        ) ** (1 / q)
    ours = frame.sym.dissimilarity(measure, q=q, column_weights=weights)
    assert_allclose(ours.square(), expected, rtol=1e-10)


@pytest.mark.parametrize("measure", EVERYWHERE)
def test_tiles_and_threads_change_nothing(measure, monkeypatch):
    frame = mixed(700, missing=0.1)
    expected = frame.sym.dissimilarity(measure, n_jobs=1).condensed()
    monkeypatch.setattr(engine, "TILE_ROWS", 7)
    monkeypatch.setattr(engine, "TILE_COLUMNS", 64)
    assert_array_equal(frame.sym.dissimilarity(measure, n_jobs=3), expected)


@given(seed=st.integers(0, 999), measure=st.sampled_from(EVERYWHERE))
def test_a_new_row_ignores_its_batch(seed, measure):
    train, new = mixed(40, seed, 0.1), mixed(5, seed + 1, 0.2)
    new.loc[0, "i"], new.loc[0, "s"] = pds.IntervalValue(-99, 99), pds.SetValue(["unseen"])
    model = pds.Dissimilarity(train, measure)
    alone = [model.cross(new.iloc[[row]]).to_numpy()[0] for row in range(5)]
    assert_allclose(model.cross(new), alone, rtol=1e-10)
    assert_allclose(model.cross(train, train), model.pairwise().square(), rtol=1e-10)


def test_rebuilding_columns_changes_nothing():
    frame = mixed(60).iloc[20:27]
    rebuilt = frame.astype(object).astype(frame.dtypes.to_dict())
    for measure in EVERYWHERE:
        assert_allclose(rebuilt.sym.dissimilarity(measure), frame.sym.dissimilarity(measure), 1e-12)


@pytest.mark.parametrize("k", [1, 7, 599])
def test_nearest_sorts_the_matrix(k):
    frame = mixed(600)[["i", "s"]].set_axis([f"r{row}" for row in range(600)])
    square = frame.sym.dissimilarity().square()
    np.fill_diagonal(square, np.inf)
    order = np.argsort(square, axis=1, kind="stable")[:, :k]
    found = frame.sym.nearest(k, "gowda_diday")
    assert found.index.equals(frame.index.repeat(k))
    assert found["neighbor"].tolist() == frame.index[order.ravel()].tolist()
    assert_array_equal(found["distance"], np.take_along_axis(square, order, 1).ravel())


def test_nearest_between_frames_may_find_a_twin():
    frame = mixed(20)
    found = pds.Dissimilarity(frame).nearest(frame.iloc[[3]], k=20)
    assert found.iloc[0].tolist() == [1, 3, 0.0]
    assert (
        pds.Dissimilarity(frame, "smooth_hellinger")
        .nearest(frame.copy(), k=2)
        .equals(frame.sym.nearest(2))
    )
    with pytest.raises(ValueError, match="k=20 is more than"):
        frame.sym.nearest(20)


@pytest.mark.parametrize(
    ("measure", "q"), [("gowda_diday", 1), ("wasserstein", 2), ("wasserstein", 3)]
)
def test_contributions_add_up(measure, q):
    frame = mixed(150, missing=0.2)
    model = pds.Dissimilarity(frame, measure, q=q, column_weights={"h": 3})
    table = model.contributions(frame.iloc[:1], frame.iloc[1:])
    totals = table.groupby("b").sum()
    assert_allclose(totals["contribution"] ** (1 / q), model.pairwise().loc[0].iloc[1:])
    assert_allclose(totals["share"], 1)
    pd.testing.assert_frame_equal(model.contributions(0, 5), table.loc[0, 5])
    pd.testing.assert_frame_equal(model.contributions(frame.loc[0], frame.loc[5]), table.loc[0, 5])
    if measure == "wasserstein":
        numeric = table.query("column in ['i', 'h']")
        assert_allclose(numeric[["position", "size", "shape"]].sum(axis=1), numeric["contribution"])


def test_a_measure_for_each_column():
    frame = mixed()
    chosen = frame.sym.dissimilarity(
        {"i": "Ichino-Yaguchi", "h": pds.measures.Hellinger()}, gamma=0.1
    )
    parts = [
        frame[["i"]].sym.dissimilarity("ichino_yaguchi", gamma=0.1),
        frame[["h"]].sym.dissimilarity("hellinger"),
        *(frame[[name]].sym.dissimilarity() for name in "ms"),
    ]
    assert_allclose(chosen, np.linalg.norm([part.condensed() for part in parts], axis=0))
    assert "ichino_yaguchi(gamma=0.1): 'i'" in repr(chosen)
    assert "gowda_diday: 'm', 's'" in repr(chosen)


def test_a_function_of_two_cells():
    frame = mixed(missing=0.2).assign(x=np.arange(30.0) ** 2)
    measures = {"h": lambda a, b: abs(a.mean() - b.mean()), "x": lambda a, b: abs(a - b)}
    numbers = frame[["h", "x"]].assign(h=frame["h"].sym.mean())
    expected = numbers.sym.dissimilarity("minkowski", normalize=False)
    assert_allclose(frame.sym.dissimilarity(measures, columns=["h", "x"]), expected, atol=1e-12)
    with pytest.raises(ValueError, match="0 or more"):
        frame.sym.dissimilarity(lambda a, b: a - b, columns=["x"])


def test_domains_replace_what_occurs():
    frame = pd.DataFrame({"x": [2, 4], "s": pds.set_array([["a"], ["b"]])})
    ours = frame.sym.dissimilarity("ichino_yaguchi", q=1, domain={"x": (0, 10), "s": "abcd"})
    assert_allclose(ours, [0.2 + 0.25])
    with pytest.raises(ValueError, match=r"column 'x'.*beyond the domain"):
        frame.sym.dissimilarity(domain={"x": (3, 10)})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 5], [0.25, 1, 0.75]),
        (pd.array([1, 2, 5], "Int64"), [0.25, 1, 0.75]),
        (pd.array([1, 2, 5], "int8[pyarrow]"), [0.25, 1, 0.75]),
        (pd.to_datetime([1, 2, 5], unit="D", utc=True), [0.25, 1, 0.75]),
        (pd.to_datetime([1, 2, 5], unit="D").date, [0.25, 1, 0.75]),
        (pd.to_timedelta([1, 2, 5], unit="h"), [0.25, 1, 0.75]),
        (["a", "b", "a"], [1.5, 0, 1.5]),
        ([True, False, True], [1.5, 0, 1.5]),
        (pd.Categorical([1, 2, 1]), [1.5, 0, 1.5]),
        (pd.Categorical(["lo", "mid", "hi"], ["lo", "mid", "hi", "top"], True), [0.25, 0.5, 0.25]),
        (pd.IntervalIndex.from_breaks([0, 1, 2, 3]), [1 + 1 / 3, 4 / 3, 1 + 1 / 3]),
    ],
)
def test_plain_values_are_degenerate_cells(values, expected):
    frame = pd.DataFrame({"x": values})
    assert_allclose(frame.sym.dissimilarity(), expected)
    assert_allclose(pds.Dissimilarity(frame).cross(frame.iloc[:1]).iloc[0, 1:], expected[:2])


@pytest.mark.parametrize("measure", EVERYWHERE)
@pytest.mark.parametrize("rows", [3, 300])
def test_constant_columns_add_nothing(measure, rows):
    frame = mixed(rows)
    wide = pds.histogram_array(np.arange(90) / 7, [np.arange(1, 90)] * rows)
    constants = (
        frame.iloc[[1] * rows].reset_index(drop=True).add_prefix("c").assign(n=0.1, t="a", w=wide)
    )
    assert_array_equal(
        frame.join(constants).sym.dissimilarity(measure), frame.sym.dissimilarity(measure)
    )


def test_missing_cells():
    frame = pd.DataFrame({"x": [1, None, 3], "y": [None, 2, 6]}, index=["a", "b", "c"])
    with pytest.raises(ValueError, match="rows 'a' and 'b' have no column in common"):
        frame.sym.dissimilarity()
    with pytest.raises(ValueError, match="column 'x' is missing in rows 'b'"):
        frame.sym.dissimilarity(missing="raise")
    with pytest.raises(ValueError, match="as a whole, but rows 'a', 'b' lack a cell"):
        frame.sym.dissimilarity("mahalanobis")
    with pytest.raises(ValueError, match="every compared cell is missing in rows 'b'"):
        frame.sym.nearest(1, "gowda_diday", columns=["x"])


@pytest.mark.parametrize("measure", EVERYWHERE)
def test_no_rows_one_row_and_empty_columns(measure):
    frame = mixed(5)
    assert [len(frame[:rows].sym.dissimilarity(measure).condensed()) for rows in (0, 1)] == [0, 0]
    assert pds.Dissimilarity(frame, measure).cross(frame[:0]).shape == (0, 5)
    blank = frame.join(frame.iloc[:0].add_prefix("no_"))
    expected = frame.sym.dissimilarity(measure, q=1).condensed() * 2
    assert_allclose(blank.sym.dissimilarity(measure, q=1), expected)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"measure": "hausdorff"},
            ValueError,
            "'hausdorff' is not defined for histogram column 'h'",
        ),
        ({"measure": "euclid"}, ValueError, "unknown measure 'euclid'; choose from"),
        ({"gama": 1}, TypeError, "'gama' is not an option"),
        ({"measure": "ichino_yaguchi", "gamma": 1}, ValueError, "gamma must be"),
        ({"columns": ["z"]}, KeyError, "columns= names 'z'"),
        ({"columns": []}, ValueError, "no columns"),
        ({"column_weights": [1]}, ValueError, "one weight for each"),
        ({"column_weights": {"i": -1}}, ValueError, "0 or more"),
        ({"q": 0.5}, ValueError, "q must be"),
        ({"normalize": "join"}, ValueError, "not defined for 'gowda_diday'"),
        ({"dtype": "int32"}, ValueError, "unknown dtype"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        mixed().sym.dissimilarity(**options)


def test_bad_columns():
    with pytest.raises(ValueError, match=r"column 'x'.*infinite"):
        pd.DataFrame({"x": [1, np.inf]}).sym.dissimilarity()
    with pytest.raises(TypeError, match=r"column 'x'.*set_array"):
        pd.DataFrame({"x": [[1], [2]]}).sym.dissimilarity()
    with pytest.raises(ValueError, match="several columns are named 'x'"):
        pd.DataFrame([[1, 2]], columns=["x", "x"]).sym.dissimilarity()
    with pytest.raises(TypeError, match=r"column 'x'.*when fitted"):
        pds.Dissimilarity(pd.DataFrame({"x": [1, 2]})).cross(pd.DataFrame({"x": ["a"]}))


def test_a_matrix_too_large_is_refused():
    with pytest.raises(MemoryError, match=r"5,000,000 rows needs 100,000.0 GB.*nearest"):
        pd.DataFrame({"x": np.zeros(5_000_000)}).sym.dissimilarity()


def test_float32_progress_and_pickle(capsys):
    model = pds.Dissimilarity(mixed(), "wasserstein", dtype="float32", progress=True)
    narrow = pickle.loads(pickle.dumps(model)).pairwise().condensed()
    assert_array_equal(
        narrow, mixed().sym.dissimilarity("wasserstein").condensed().astype("float32")
    )
    assert narrow.dtype == np.float32
    assert "comparing rows" in capsys.readouterr().err


def test_the_coordinates_have_the_distances():
    model = Model.fit(mixed(60).assign(x=range(60)), "wasserstein", column_weights={"h": 2})
    exact, rough = model.coordinates(), model.coordinates(pieces=16)
    assert (exact.losses().any(), rough.losses().any()) == (False, True)
    assert_allclose(pdist(exact.matrix("")), model.condensed(), rtol=1e-10)
    assert_allclose(pdist(rough.matrix("")), model.condensed(), rtol=0.02)


@pytest.mark.parametrize("grids", ["shared", "different"])
def test_the_barycentre_on_a_grid_keeps_its_error_bound(grids, monkeypatch):
    rng = np.random.default_rng(0)
    smooth = pds.histogram_array(np.arange(9) ** 2, rng.gamma(2, size=(3000, 8)))
    frame = pd.DataFrame({"smooth": smooth, "jumpy": histograms(rng, 3000, grids)})
    exact = frame.sym.cov()
    monkeypatch.setattr(moments, "_WORTH_GRID", 0)
    assert_allclose(frame.sym.cov(), exact, rtol=0, atol=1e-6 * exact.to_numpy().diagonal().min())
    for name in frame:
        shape, bound = mean_shape(frame[name].array.bins, np.full(3000, 1 / 3000))
        centre = frame[name].array.exact_barycenter(np.zeros(3000, np.int64), 1)[0]
        assert abs(shape @ shape - centre.std() ** 2) <= bound < 1e-4
