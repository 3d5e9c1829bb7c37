"""The picture and the page that tell what sets clusters apart."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from tests.plot.drawn import part, rendered


@pytest.fixture(scope="module")
def shoppers():
    """Three kinds of shopper, each with a rare favourite among forty commoner goods."""
    rng = np.random.default_rng(0)
    shopper = np.repeat(np.arange(90), 200)
    kind = shopper % 3
    staple = np.char.add("staple ", rng.integers(40, size=len(shopper)).astype(str))
    favourite = np.array(["<b>beer</b>", "$5 to $9", "nappies"])[kind]
    records = pd.DataFrame({"good": np.where(rng.random(len(kind)) < 0.06, favourite, staple)})
    records["price"] = rng.lognormal(np.where(kind == 0, 1, 0), 0.5)
    table = pds.to_symbolic(records.groupby(shopper))
    return table.assign(
        age=30.0 + 20 * (table.index % 3 == 2) + table.index // 30, shoe=rng.normal(size=90)
    )


def test_the_picture_leads_with_the_categories_that_differ(shoppers):
    fit = shoppers.sym.cluster(3).rename(["drinkers", "savers", "parents"])
    (ax,) = fit.plot()
    traits = [label.get_text() for label in ax.get_yticklabels()]
    assert {"share of nappies in good", "median of price"} <= set(traits)
    assert not any("staple" in trait or "shoe" in trait for trait in traits)
    assert "share of $5 to $9 in good" in rendered(ax)
    values = np.reshape([text.get_text() for text in ax.texts[: 4 * len(traits)]], (-1, 4))
    shown = [float(text.rstrip("%")) for text in values[traits.index("share of nappies in good")]]
    assert shown == pytest.approx([0, 0, 6, 2], abs=0.6)
    assert any(trait.endswith(" of age") for trait in traits)
    colors = part(ax, "effects").get_facecolors().reshape(len(traits), 4, 4)
    red, _, blue, _ = colors[traits.index("share of nappies in good")].T
    assert (red > blue).tolist() == [False, False, True, False]
    (ax,) = fit.plot("price")
    assert all("price" in label.get_text() for label in ax.get_yticklabels())


def test_profiles_show_the_categories_that_differ(shoppers):
    (ax,) = shoppers.sym.cluster(3).plot_profiles("good")
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert {"nappies", "<b>beer</b>"} <= set(legend)
    assert not any("others" in name for name in legend)


def test_heaped_prices_that_hardly_differ_are_no_trait():
    rng = np.random.default_rng(0)
    shopper = np.repeat(np.arange(40), 300)
    heaps = np.where(shopper < 15, 1.99, 2.0)
    prices = np.where(rng.random(len(shopper)) < 0.6, heaps, rng.uniform(0, 4, len(shopper)))
    records = pd.DataFrame({"price": prices, "shop": np.where(shopper < 15, "a", "b")})
    records.loc[::5, "shop"] = "c"
    described = pds.to_symbolic(records.groupby(shopper)).sym.cluster(2).describe(None)
    assert "share of a in shop" in described["trait"].tolist()
    assert "median of price" not in described["trait"].tolist()


def test_sizes_and_missing_shares_describe_clusters():
    rng = np.random.default_rng(0)
    shopper = np.repeat(np.arange(60), np.repeat([40, 200], [20, 40]) + np.arange(60) % 5)
    light = shopper < 20
    records = pd.DataFrame({"x": rng.normal(3.0 * light), "y": rng.normal(size=len(light))})
    records.loc[light & (rng.random(len(light)) < 0.8), "y"] = np.nan
    fit = pds.to_symbolic(records.groupby(shopper)).sym.cluster(2)
    values = fit.describe(None).loc[0].set_index("trait")["value"]
    assert values["number of records"] == 42
    assert values["share missing in y"] == pytest.approx(0.8, abs=0.05)


def test_describing_columns_do_not_crowd_out_those_that_made_the_clusters(shoppers):
    copies = {f"copy {number}": shoppers["price"].sym.mean() + number for number in range(4)}
    columns = shoppers.assign(**copies).sym.cluster(3).describe(4).loc[0, "column"]
    assert columns[1] == "price"
    assert columns.str.startswith("copy").sum() == 1


def test_the_page_is_whole_and_keeps_text_as_text(shoppers, tmp_path):
    names = ["<script>drinkers</script>", "savers & co", "parents"]
    table = shoppers.rename(index="<i>{}".format, columns={"shoe": "<u>"})
    fit = table.sym.cluster(3).rename(names)
    fit.to_html(tmp_path / "page.html", title='"A" <b>')
    markup = (tmp_path / "page.html").read_text("utf-8").replace("&nbsp;", " ")
    root = ElementTree.fromstring(markup)
    assert not {"script", "b", "i", "u", "link"} & {element.tag for element in root.iter()}
    assert root.findtext(".//h1") == '"A" <b>'
    assert [heading.text for heading in root.iter("h3")] == names
    assert [image.get("src")[:14] for image in root.iter("img")] == ["data:image/png"] * 2
    text = " ".join(root.itertext())
    for expected in *fit.describe(1)["summary"], *fit.typical(1).index, "30 rows, 33% of all":
        assert expected in text
    cells = [cell.text for cell in root.iter("td")]
    assert cells.count("separated") == cells.count("highly stable (1.00)") == 3


@pytest.mark.parametrize("method", ["kmedoids", "average", "monothetic"])
def test_every_method_has_a_page(shoppers, method, tmp_path):
    shoppers[["price"]].sym.cluster(2, method).to_html(tmp_path / "page.html")
    assert "How far to trust it" in (tmp_path / "page.html").read_text("utf-8")


def test_a_page_that_fails_leaves_the_old_file(shoppers, tmp_path):
    path = tmp_path / "page.html"
    path.write_text("old")
    with pytest.raises(ValueError, match="holds no training rows"):
        shoppers.sym.cluster(3).compact().to_html(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_cluster_has_one_colour_in_the_picture_and_on_the_map():
    table = pd.DataFrame({"x": np.repeat(np.arange(12.0), 3) + np.tile([0, 0.1, 0.2], 12)})
    fit = table.sym.cluster(12, "average").rename(list("zyxwvutsrqpo"))
    legend = fit.plot_map().get_legend()
    assert [text.get_text() for text in legend.get_texts()] == list("zyxwvutsrqpo")
    on_the_map = [patch.get_facecolor() for patch in legend.get_patches()]
    np.testing.assert_allclose(on_the_map, part(fit.plot()[0], "clusters").get_facecolors())
    assert len(set(on_the_map)) == 12
