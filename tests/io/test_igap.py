import io

import pandas as pd
import pytest

import pdsymbolic as pds
from tests.io.cells import assert_same


def test_a_file_and_a_frame_agree():
    text = ',a,b,n\nx,"155.00,157.00","1,5",1\ny," -0.0175, 0.3125",,2\n'
    a, b = (
        pds.interval_array([155, -0.0175], [157, 0.3125]),
        pds.interval_array([1, None], [5, None]),
    )
    expected = pd.DataFrame({"a": a, "b": b, "n": [1, 2]}, index=["x", "y"])
    frame = pd.read_csv(io.StringIO(text), index_col=0)
    assert_same(pds.from_igap(io.StringIO(text)), expected)
    assert_same(pds.from_igap(frame), expected)
    assert pds.from_igap(frame, ["a"])["b"]["x"] == "1,5"


@pytest.mark.parametrize("bad", ["1,5,2,5", "3,2", "7", "a,b"])
def test_a_malformed_cell_is_named(bad):
    with pytest.raises(ValueError, match=f"column 'a': cannot read '{bad}' in row 'z'"):
        pds.from_igap(pd.DataFrame({"a": ["1,2", "1,2", bad]}, index=list("xyz")))


def test_decimal_commas_beside_pairs():
    text = "a;n\n1.5,2.5;1,5\n"
    with pytest.raises(ValueError, match="'n' may mark decimals"):
        pds.from_igap(io.StringIO(text))
    assert pds.from_igap(io.StringIO(text), ["a"]).iloc[0].tolist() == [
        pds.IntervalValue(1.5, 2.5),
        1.5,
    ]


def test_thousands_points_are_no_pairs():
    text = "a;n\n1.5,2.5;1.234,5\n3,4;2,5\n"
    with pytest.raises(ValueError, match="'n' may mark decimals"):
        pds.from_igap(io.StringIO(text))
    assert pds.from_igap(io.StringIO(text), ["a"], thousands=".")["n"].tolist() == [1234.5, 2.5]


def test_a_table_without_pairs_is_refused():
    with pytest.raises(ValueError, match="no column"):
        pds.from_igap(pd.DataFrame({"a": ["[1, 2]"], "b": [1]}))
