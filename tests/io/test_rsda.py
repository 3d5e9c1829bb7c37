import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pdsymbolic as pds
from tests.external import SHARED, needs_shared
from tests.io import cells
from tests.io.cells import assert_same

TEXT = """\
$C;n;$I;x;x;$H;h;[-1.5 : 0];[0 : 2];$M;m;1;b c;$S;s;u;v
01;$C;2.5;$I;-3;-1.5;$H;2;0.25;0.75;$M;2;0.5;0.5;$S;2;1;1
b;$C;NA;$I;NA;NA;$H;2;0.49;0.49;$M;2;0;1;$S;2;0;0
"""
TABLE = pd.DataFrame(
    {
        "n": [2.5, np.nan],
        "x": pds.interval_array([-3, None], [-1.5, None]),
        "h": pds.histogram_array([-1.5, 0, 2], [[1, 3], [1, 1]]),
        "m": pds.modal_array([{"1": 1, "b c": 1}, {"b c": 1}]),
        "s": pds.set_array([["u", "v"], []]),
    },
    index=["01", "b"],
)


def read(text):
    return pds.read_rsda(io.StringIO(text))


@needs_shared
@pytest.mark.parametrize("name", ["interval", "histogram", "mixed"])
def test_files_written_by_rsda(name):
    frame = pds.read_rsda(SHARED / "formats" / f"rsda_{name}.csv")
    expected = json.loads((SHARED / "formats" / f"rsda_{name}.json").read_text())
    assert (list(frame.index), list(frame)) == (expected["index"], list(expected["columns"]))
    for key, column in expected["columns"].items():
        for cell, value in zip(frame[key], column["values"], strict=True):
            match column["type"]:
                case "histogram":
                    cell, value = [*cell.edges, *cell.probs], value["edges"] + value["probs"]
                case "interval":
                    cell = [cell.lower, cell.upper]
                case "modal":
                    cell, value = cell.to_dict(), {k: p for k, p in value.items() if p}
                case "set":
                    assert cell.items == set(value)
                    continue
            assert cell == pytest.approx(value, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace(";", ","),
        TEXT.replace(";", "|").replace(".", ","),
        TEXT.replace("$I", "$i"),
        TEXT.replace("$I;x;x", "$I.1;x;x.1"),
        "\ufeffFlights, 2013\r\n\r\n" + TEXT.replace("\n", "\r\n;;;\r\n"),
        ";" + TEXT,
        TEXT.replace("u;v\n", "u;v;\n"),
        TEXT.replace("\n", ";\n"),
    ],
)
def test_however_it_was_saved(text):
    assert_same(read(text), TABLE)


def test_what_the_manual_shows():
    frame = read("case;$H;h;M1;M2;$S;s;E1;E2\nx;$H;2;0.25;0.75;$S;2;e;g\n")
    assert frame.index.name == "case"
    assert frame.loc["x"].tolist() == [pds.ModalValue({"M1": 1, "M2": 3}), pds.SetValue(["e", "g"])]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-3;-1.5", "3;1", "column 'x': cannot read '3 1' in row '01': lower > upper"),
        ("0.49;0.49", "0.49;x", "column 'h'.*row 'b'.*not a number"),
        ("$M;2;0;1", "$S;2;0;1", r"column 'm'.*row 'b'.*header has \$M"),
        ("$S;2;0;0", "$S;1;0;0", "column 's'.*row 'b'.*same count"),
        ("$S;2;0;0", "$S;2;0;2", "column 's'.*row 'b'.*0 or 1"),
        ("[0 : 2]", "rest", "only some of the bins"),
        ("$", "", "not a marker"),
    ],
)
def test_a_malformed_block_is_named(old, new, message):
    with pytest.raises(ValueError, match=message):
        read(TEXT.replace(old, new))


def test_what_is_written(tmp_path):
    TABLE.sym.to_rsda(tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == TEXT.replace("0.49", "0.5")


@pytest.mark.parametrize("labels", [["NA", np.nan], [np.nan, np.nan]])
def test_missing_labels_and_the_label_na(tmp_path, labels):
    frame = TABLE.set_axis(pd.Index(labels, dtype=TABLE.index.dtype))
    frame.sym.to_rsda(tmp_path / "t.csv")
    assert_same(pds.read_rsda(tmp_path / "t.csv"), frame)


def test_a_comma_in_a_name_beside_decimal_commas(tmp_path):
    frame = pd.DataFrame({"1,5": [0.5]})
    for part in (frame, frame[:0]):
        part.sym.to_rsda(tmp_path / "t.csv", decimal=",")
        assert_same(pds.read_rsda(tmp_path / "t.csv"), part)


def _columns(n):
    return cells.intervals(n) | cells.histograms(n, True) | cells.categorised(n) | cells.numeric(n)


@settings(max_examples=50)
@given(cells.frames(_columns), st.sampled_from([";.", ";,", ",.", "|,"]))
def test_write_then_read_is_the_identity(tmp_path, frame, marks):
    frame.sym.to_rsda(tmp_path / "t.csv", sep=marks[0], decimal=marks[1])
    assert_same(pds.read_rsda(tmp_path / "t.csv", decimal=marks[1]), frame)


def test_what_the_format_cannot_hold_is_refused(tmp_path):
    frame = pd.DataFrame({"h": pds.histogram_array([[0, 2], [1, 3]], [[1], [1]])})
    with pytest.raises(ValueError, match=r"column 'h'.*different bins"):
        frame.sym.to_rsda(tmp_path / "t.csv")
    with pytest.raises(TypeError, match=r"column 'name'.*no block"):
        TABLE.assign(name="a").sym.to_rsda(tmp_path / "t.csv")
    assert not list(tmp_path.iterdir())
    frame["h"] = frame["h"].sym.to_histogram(bins=frame["h"].sym.edges)
    frame.sym.to_rsda(tmp_path / "t.csv")
    assert pds.read_rsda(tmp_path / "t.csv")["h"][0] == pds.HistogramValue([0, 1, 2, 3], [1, 1, 0])
