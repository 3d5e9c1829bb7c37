"""Every measure and kind against its plain transcription, in every layout that the engine picks."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import pdsymbolic as pds
from pdsymbolic.dissimilarity.loops import overlaps, pieces, vectors
from pdsymbolic.dissimilarity.measures import wasserstein
from tests import tables
from tests.dissimilarity import formulas

ROWS = 36  # more than one block of lanes


def deciles(rng, n):
    return pds.histogram_array(np.sort(rng.integers(0, 12, (n, 6))), np.ones((n, 5)))


def smooth(rng, n, shared=False):
    """No point masses."""
    edges = np.cumsum(rng.integers(1, 40, (1 if shared else n, 5)), axis=1) / 8
    return pds.histogram_array(
        edges[0] if shared else edges, rng.integers(0, 3, (n, 4)) + np.eye(4)[0]
    )


MAKERS = {
    "interval": tables.intervals,
    "histogram shared": lambda rng, n: tables.histograms(rng, n, "shared"),
    "histogram few": tables.histograms,
    "histogram deciles": deciles,
    "histogram different": lambda rng, n: tables.histograms(rng, n, "different"),
    "histogram long": lambda rng, n: tables.histograms(rng, n, "different"),
    "modal": tables.modals,
    "modal sparse": lambda rng, n: tables.modals(rng, n, 60),
    "set": tables.sets,
    "set sparse": lambda rng, n: tables.sets(rng, n, 60),
    "set labels": lambda rng, n: pds.set_array([[f"c{k}"] for k in rng.integers(0, 20, n)]),
}

RAW = {"normalize": False}
MEASURES = [
    ("gowda_diday", {}),
    ("ichino_yaguchi", {"gamma": 0.2}),
    ("ichino_yaguchi", {"normalize": "join"}),
    *(("de_carvalho", {"comparison": number}) for number in range(1, 6)),
    ("hausdorff", {}),
    *(("wasserstein", {"p": p, **RAW}) for p in (1, 1.5, 2, 3, 20, math.inf)),
    *(("minkowski", {"p": p, **RAW}) for p in (0, 0.5, 1, 2, 3, 20, math.inf)),
    ("hellinger", {}),
    ("jensen_shannon", {}),
    ("cumulative", {}),
    ("discrete", {}),
]
CASES = [
    pytest.param(name, params, layout, id=f"{name}-{list(params.values())[:1]}-{layout}")
    for name, params in MEASURES
    for layout in MAKERS
    if layout.split()[0] in pds.measures.MEASURES[name].kinds
]


@pytest.fixture
def cells(layout, name, params, monkeypatch):
    """Awkward cells, two of them equal, with the engine steered to the layout."""
    if layout.split()[-1] in ("sparse", "different", "long"):
        for module in vectors, overlaps, wasserstein:
            monkeypatch.setattr(module, "MOST_DENSE_VALUES", 0)
    if layout.endswith("long"):
        monkeypatch.setattr(pieces, "_MOST_IN_LANES", 0)
    rng = np.random.default_rng(len(layout))
    if name == "minkowski" and params["p"] != 1 and layout.startswith("histogram"):
        made = smooth(rng, ROWS, layout.endswith("shared"))
    else:
        made = MAKERS[layout](rng, ROWS)
    made[ROWS - 1] = made[0]
    return made


def matrix(cells, name, **params):
    return pd.DataFrame({"x": cells}).sym.dissimilarity(name, **params)


@pytest.mark.parametrize(("name", "params", "layout"), CASES)
def test_equals_the_formula(cells, name, params):
    ours = matrix(cells, name, **params)
    square = ours.square()
    checked = list(combinations([*range(8), *range(ROWS - 6, ROWS)], 2))
    column = list(cells)
    expected = [getattr(formulas, name)(column[i], column[j], column, **params) for i, j in checked]
    assert_allclose([square[pair] for pair in checked], expected, rtol=1e-9, atol=1e-12)
    assert square[0, ROWS - 1] == 0


def is_metric(name, params, layout):
    """What docs/measures.md claims."""
    if name == "ichino_yaguchi":
        return not layout.startswith("histogram") and "normalize" not in params
    if name == "de_carvalho":
        return not layout.startswith("histogram") and params["comparison"] in (1, 3)
    return name != "gowda_diday" and not 0 < params.get("p", 1) < 1


def shifted(cells, by):
    if cells.kind == "interval":
        return pds.interval_array(*(bounds + by for bounds in cells.numbers()))
    return pds.histogram_array([cell.edges + by for cell in cells], [cell.probs for cell in cells])


@pytest.mark.parametrize(("name", "params", "layout"), CASES)
def test_properties(cells, name, params, layout):
    ours = matrix(cells, name, **params)
    square = ours.square()
    mirrored = matrix(cells[::-1], name, **params).square()[::-1, ::-1]
    assert_allclose(mirrored, square, rtol=1e-10, atol=1e-13)
    if cells.kind in ("interval", "histogram"):
        assert_allclose(matrix(shifted(cells, 1e9), name, **params).square(), square, 1e-10, 1e-13)
    if is_metric(name, params, layout):
        assert ours.check().metric


@pytest.mark.parametrize("name", ["gowda_diday", "ichino_yaguchi", "wasserstein", "hellinger"])
@pytest.mark.parametrize("factor", [1e150, 1e-150])
def test_scaled_measures_ignore_the_unit(name, factor):
    frame = tables.mixed()[["i", "h"]]
    cells = frame["h"].array
    scaled = frame.assign(
        i=pds.interval_array(frame["i"].sym.lower * factor, frame["i"].sym.upper * factor),
        h=pds.histogram_array(
            [cell.edges * factor for cell in cells], [cell.probs for cell in cells]
        ),
    )
    assert_allclose(scaled.sym.dissimilarity(name), frame.sym.dissimilarity(name), rtol=1e-9)


@pytest.mark.parametrize("size", [1e200, 1e-200])
@pytest.mark.parametrize("q", [1, 2, 300])
def test_unscaled_extremes_neither_overflow_nor_vanish(size, q):
    frame = pd.DataFrame({"x": [0, 3 * size], "y": [0, 4 * size]})
    expected = 4 * (1 + 0.75**q) ** (1 / q) * size
    assert_allclose(frame.sym.dissimilarity("wasserstein", normalize=False, q=q), [expected])


@pytest.mark.parametrize("layout", MAKERS)
@pytest.mark.parametrize("p", [1, 2])
def test_dispersion_is_half_the_mean_square(layout, p):
    cells = MAKERS[layout](np.random.default_rng(1), 50)
    raw = matrix(cells, "wasserstein", p=p, normalize=False)
    scale = np.sqrt((raw.square() ** 2).mean() / 2)
    assert_allclose(matrix(cells, "wasserstein", p=p), raw.condensed() / scale, rtol=1e-10)


@pytest.mark.parametrize("normalize", [False, True, "join"])
def test_potential(normalize):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        {
            "a": tables.intervals(rng, ROWS),
            "s": tables.sets(rng, ROWS),
            "b": tables.intervals(rng, ROWS),
        }
    )
    domain = formulas.span(frame["a"]) * formulas.span(frame["b"]) * 5
    expected = []
    for x, y in combinations(frame.to_numpy(), 2):
        sizes = np.prod([formulas.sizes(*pair) for pair in zip(x, y, strict=True)], axis=0)
        divisor = {False: 1, True: domain, "join": sizes[3]}[normalize]
        expected.append(formulas.ratio(formulas.phi(*sizes, 0.25), divisor))
    ours = frame.assign(constant=1).sym.dissimilarity(
        "de_carvalho_potential", gamma=0.25, normalize=normalize
    )
    assert_allclose(ours, expected, atol=1e-12)


NAMES = [f"c{k}" for k in range(5)]
STEPS = pd.DataFrame(abs(np.subtract.outer(range(5), range(5))), NAMES, NAMES)
RING = np.minimum(STEPS, 5 - STEPS)
STAR = (STEPS > 0) * np.add.outer(range(1, 6), range(1, 6))


@pytest.mark.parametrize("kind", ["modal", "set", "label"])
@pytest.mark.parametrize(
    ("option", "costs"),
    [
        ({"order": NAMES}, STEPS),
        ({"cost": STEPS**2}, STEPS**2),
        ({"cost": {pair: RING.loc[pair] for pair in combinations(NAMES, 2)}}, RING),
        ({"graph": [(NAMES[k - 1], NAMES[k]) for k in range(5)]}, RING),
        ({"graph": [("root", name, k + 1) for k, name in enumerate(NAMES)]}, STAR),
        ({"graph": dict.fromkeys(NAMES, "root")}, 2 * (STEPS > 0)),
    ],
)
def test_earth_mover_is_the_cheapest_transport(kind, option, costs):
    rng = np.random.default_rng(3)
    column = {
        "modal": tables.modals(rng, 7),
        "set": tables.sets(rng, 7, least=1),
        "label": rng.choice(NAMES, 7),
    }[kind]
    cells = pds.set_array([[label] for label in column]) if kind == "label" else column
    expected = [formulas.transport(a, b, costs) for a, b in combinations(cells, 2)]
    assert_allclose(matrix(column, "emd", **option), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({}, "exactly one of"),
        ({"order": NAMES[:3]}, "column 'x'.*no cost for"),
        ({"cost": STEPS + np.triu(STEPS)}, "same both ways"),
        ({"graph": [NAMES[:2], NAMES[2:4]]}, "no path"),
    ],
)
def test_earth_mover_refuses_bad_costs(option, message):
    with pytest.raises(ValueError, match=message):
        matrix(NAMES, "emd", **option)


@pytest.mark.parametrize(
    ("name", "options", "peer"),
    [
        ("mahalanobis", {}, {"metric": "mahalanobis"}),
        ("correlation", {}, {"metric": "correlation"}),
        ("minkowski", RAW, {"metric": "euclidean"}),
        ("minkowski", {"q": 3, **RAW}, {"metric": "minkowski", "p": 3}),
        ("hausdorff", {"q": math.inf, **RAW}, {"metric": "chebyshev"}),
        ("wasserstein", {"q": 1, **RAW}, {"metric": "cityblock"}),
    ],
)
def test_plain_columns_match_scipy(name, options, peer):
    rng = np.random.default_rng(4)
    values = rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4))
    assert_allclose(pd.DataFrame(values).sym.dissimilarity(name, **options), pdist(values, **peer))


@pytest.mark.parametrize("make", [tables.intervals, deciles, tables.histograms])
def test_mahalanobis_on_distributions(make):
    rng, rows = np.random.default_rng(5), 9
    wide = pds.histogram_array(np.arange(41), rng.integers(1, 9, (rows, 40)))
    frame = pd.DataFrame(
        {
            "a": make(rng, rows),
            "b": wide if make is tables.histograms else tables.intervals(rng, rows),
        }
    )
    cells = frame.to_numpy().ravel()
    products = np.array([[formulas.quantile_product(a, b) for b in cells] for a in cells]).reshape(
        rows, 2, rows, 2
    )
    inverse = np.linalg.inv(np.einsum("ihik->hk", products) / rows - products.mean(axis=(0, 2)))
    gram = np.einsum("ihlk,hk->il", products, inverse)
    expected = [
        np.sqrt(gram[i, i] + gram[j, j] - 2 * gram[i, j]) for i, j in combinations(range(rows), 2)
    ]
    assert_allclose(frame.sym.dissimilarity("mahalanobis"), expected, rtol=1e-8)


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        previous, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(previous[j] + (x != y), previous[j + 1] + 1, row[j] + 1))
    return row[-1]


@pytest.mark.parametrize("rows", [20, 1500])
def test_edit_distances(rows):
    rng = np.random.default_rng(6)
    words = ["".join(rng.choice(list("abcé"), size)) for size in rng.integers(4, 12, rows)]
    hamming = [
        sum(map(str.__ne__, words[0], word)) + abs(len(word) - len(words[0])) for word in words
    ]
    assert matrix(words, "hamming").loc[0].tolist() == hamming
    assert matrix(words, "levenshtein").loc[0].tolist() == [
        edit_distance(words[0], w) for w in words
    ]


def test_small_cases():
    pair = pds.histogram_array([0, 2, 4, 8], [[0.5, 0.5, 0], [0.2, 0.3, 0.5]])
    assert_allclose(matrix(pair, "gowda_diday"), [1.1012], atol=5e-5)
    assert_allclose(
        matrix(pair, "ichino_yaguchi", gamma=0, **RAW), [2.708013 - 0.804156], atol=1e-6
    )
    gap = pds.histogram_array([[0, 1, 9, 10], [0, 10]], [[0.5, 0, 0.5], [1]])
    assert_allclose(matrix(gap, "wasserstein", **RAW).condensed() ** 2, [16 / 3])
    far = pds.histogram_array([[1e9, 1e9 + 1], [1e9 + 1, 1e9 + 2]], [[1], [1]])
    assert_allclose(matrix(far, "wasserstein", **RAW), [1], rtol=1e-14)
    assert_allclose(matrix(pds.interval_array([0, 9], [1, 10]), "gowda_diday"), [1.1])
    nested = pds.interval_array([0, 1], [2, 5])
    assert_allclose(matrix(nested, "ichino_yaguchi"), [0.4])
    assert_allclose(matrix(nested, "de_carvalho"), [0.8])
    assert_allclose(matrix(nested, "hausdorff", **RAW), [3])
    assert_allclose(matrix([-4, -1, 0], "gowda_diday").loc[0], [0, 0.75, 1])


@pytest.mark.parametrize(
    "name", ["gowda_diday", "de_carvalho", "wasserstein", "hellinger", "jensen_shannon"]
)
def test_refining_bins_changes_nothing(name):
    cells = pds.histogram_array([[0, 3, 10], [0, 1, 3, 4, 10], [1, 2]], [[3, 7], [1, 2, 1, 6], [1]])
    first, second, third = matrix(cells, name).condensed()
    assert first < 1e-14
    assert second == pytest.approx(third)


def test_densities_refuse_point_masses():
    with pytest.raises(ValueError, match=r"column 'x'.*point masses.*p=1"):
        matrix(pds.histogram_array([0, 0, 1], [[1, 1], [0, 1]]), "minkowski")
    empty_point = pds.histogram_array([0, 1, 1, 2], [[1, 0, 0], [0, 0, 1]])
    assert_allclose(matrix(empty_point, "minkowski"), [math.sqrt(2)])
