"""Cells as they print inside a Series, a frame or an array."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pdsymbolic as pds
from pdsymbolic.arrays.display import sparklines
from pdsymbolic.arrays.tally import Tally

BARS = "▁▂▃▄▅▆▇█"


def heights(text):
    return np.array([list(map(BARS.index, line)) for line in re.findall(f"[{BARS}]+", text)])


def lognormals(medians, edges):
    shares = [np.diff(stats.lognorm(0.7, scale=median).cdf(edges)) for median in medians]
    return pd.Series(pds.histogram_array(edges, shares))


@pytest.mark.parametrize(
    "form", [repr, lambda s: s.to_frame()._repr_html_(), lambda s: repr(s.array)]
)
@pytest.mark.parametrize(
    ("medians", "edges"),
    [
        ([50_000, 33_000, 90_000], np.r_[0:200_001:10_000, 500_000]),
        ([8, 0.4, 3000, 2, 60], np.geomspace(0.01, 1e6, 60)),
    ],
)
def test_sparklines_lie_in_the_order_of_their_medians(form, medians, edges):
    text = form(lognormals(medians, edges))
    bars = heights(text)
    centres = bars @ np.arange(bars.shape[1]) / bars.sum(axis=1)
    assert list(np.argsort(centres)) == list(np.argsort(medians))
    printed = list(map(float, re.findall(r"median\s+([\d.]+)", text.replace("&nbsp;", " "))))
    np.testing.assert_allclose(printed, medians, rtol=0.02)
    assert text.count(" log") == len(medians)


def test_bars_are_masses_on_one_axis():
    text = repr(pd.Series(pds.histogram_array([10, 15, 20], [[1, 0], [0, 1], [2, 1]])))
    assert "log" not in text
    expected = [[7] * 5 + [0] * 5, [0] * 5 + [7] * 5, [7] * 5 + [3.5] * 5]
    np.testing.assert_allclose(heights(text), expected, atol=1)


@pytest.mark.parametrize("form", [repr, lambda s: repr(s.to_frame()), lambda s: repr(s.array)])
def test_a_long_column_reads_few_cells(form, monkeypatch):
    column, read = lognormals([1, 5], np.geomspace(0.1, 99, 9)).take(np.arange(50_000) % 2), []
    original = sparklines.quantiles_of
    monkeypatch.setattr(sparklines, "quantiles_of", lambda *a: read.append(1) or original(*a))
    assert len(heights(form(column))) >= 10
    assert len(read) <= 180


@pytest.mark.parametrize(
    "edges",
    [[0, 0, 0], [2, 2, 2], [-1e308, 0, 1e308], [0, 5e-324, 1e-300], [-1e9, -2, -1], [0, 0, 1e9]],
)
def test_extreme_cells_print(edges):
    column = pd.Series(pds.histogram_array(edges, [[9, 1], [0, 0], [0, 1]]))
    assert heights(repr(column)).max(axis=1).tolist() == [7, 7]


def test_counts_show_where_one_is_small():
    cells = pds.modal_array([{"a": 1}] * 3).with_tally(
        Tally.given(np.array([3, 250, np.nan]), None)
    )
    frame = pd.DataFrame({"m": cells})
    for text in repr(frame), frame.sym.show().to_html():
        assert re.findall(r"n=([\d?]+)", text) == ["3", "250", "?"]
    assert "n=" not in repr(frame[1:])


def test_flags_print_as_words():
    assert "{True: 75%, False: 25%}" in repr(pd.Series(pds.modal_array([{True: 3, False: 1}])))
