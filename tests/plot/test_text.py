"""Labels appear as typed, and the HTML table says what it shows."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from tests import tables
from tests.plot.drawn import rendered

PRICE, TAG = "$5 to $10", "<b>"


@pytest.fixture
def frame():
    columns = {
        PRICE: pds.interval_array([0, 5, 6], [1, 7, 9]),
        TAG: pds.modal_array([{PRICE: 1, TAG: 1}, {TAG: 1}, {PRICE: 1}]),
        "s": pds.set_array([[PRICE], [TAG], [TAG]]),
        "plain": [TAG, PRICE, PRICE],
    }
    return pd.DataFrame(columns, pd.Index([PRICE, TAG, "c"], name=PRICE))


def parsed(markup):
    return ElementTree.fromstring(markup.replace("&nbsp;", " ").replace("<br>", "<br/>"))


@pytest.mark.parametrize(
    "draw",
    [
        lambda f: f[TAG].sym.plot(),
        lambda f: f.sym.plot(),
        lambda f: f.sym.plot.scatter(PRICE, PRICE, color="plain"),
        lambda f: f.sym.plot.star(),
        lambda f: f.sym.hierarchy().plot(2),
        lambda f: f.sym.hierarchy("monothetic").plot(),
        lambda f: f.sym.dissimilarity().plot(),
        lambda f: f.sym.cluster(2).plot_profiles(),
        lambda f: f.sym.cluster(2).plot_silhouette(),
    ],
)
def test_plots_show_labels_as_typed(frame, draw):
    shown = rendered(draw(frame))
    assert {PRICE, TAG} <= set(shown)
    assert not any("\\" in text for text in shown)


def test_html_shows_labels_as_typed(frame):
    for result in frame.sym.show(), frame.sym.dissimilarity(), frame.sym.cluster(3):
        root = parsed(result._repr_html_())
        assert {PRICE, TAG} <= {text.strip() for text in root.itertext()}
        assert not root.findall(".//b")
        assert {"tex2jax_ignore", "mathjax_ignore"} <= set(root.get("class").split())


def test_svg_coordinates():
    frame = pd.DataFrame(
        {
            "x": pds.interval_array([0, 5], [2, 10]),
            "m": pds.modal_array([{"a": 1}, {"a": 1, "b": 4}]),
            "h": pds.histogram_array([0, 2, 10], [[1, 0], [1, 2]]),
        }
    )
    row = parsed(frame.sym.show(log=False).to_html()).findall(".//tbody/tr")[1]
    bars = [(float(bar.get("x")), float(bar.get("width"))) for bar in row.iter("rect")]
    assert bars == [(0, 130), (65, 65), (0, 26), (26, 104)]
    steps = re.findall(r"[\d.]+", row.find(".//path").get("d"))
    assert list(map(float, steps)) == [0, 22, 0, 26, 11, 130, 22]


def test_a_long_frame_shows_its_ends():
    frame = tables.mixed(10).take(np.arange(5000) % 10).reset_index(drop=True)
    root = parsed(frame.sym.show(4).to_html())
    assert [row[0].text for row in root.findall(".//tbody/tr")] == ["0", "1", "⋮", "4998", "4999"]
    assert root.find("p").text == "5,000 rows × 4 columns; scales are those of the 4 rows shown"
    assert repr(frame.sym.show(4)).endswith(root.find("p").text)
