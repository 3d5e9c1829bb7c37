import datetime
import io
import random

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pdsymbolic as pds
from pdsymbolic.arrays.dtypes import KINDS
from pdsymbolic.arrays.notation import format_column, guess_kind, parse_column
from tests import tables
from tests.io import cells

Interval, Histogram = pds.IntervalValue, pds.HistogramValue
Modal, Set = pds.ModalValue, pds.SetValue


def parse(texts, kind):
    return pd.Series(texts, dtype=object).astype(f"symbolic[{kind}]")


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (Interval(0.1 + 0.2, 44), "[0.30000000000000004, 44]"),
        (Histogram([-1, 4, 9], [1, 3]), "{[-1, 4), 0.25; [4, 9], 0.75}"),
        (Modal({"male": 1, "a, b": 3}), '{male, 0.25; "a, b", 0.75}'),
        (
            Set([1, "1", False, " x", datetime.date(2020, 1, 2)]),
            '{1, "1", False, " x", 2020-01-02}',
        ),
        (Set([]), "{}"),
    ],
)
def test_a_cell_has_one_spelling(cell, text):
    assert str(cell) == text
    column = parse([text], cell.kind)
    assert column[0] == cell
    assert format_column(column.array).to_pylist() == [text]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        (" [ -.5,1. ] ", Interval(-0.5, 1)),
        ("[−1,5; 2,25]", Interval(-1.5, 2.25)),
        ("[1,5, 2]", Interval(1.5, 2)),
        ("[1,5]", Interval(1, 5)),
        ("3.5", Interval(3.5, 3.5)),
        ("{[0,4),.25;[4,9],.75}", Histogram([0, 4, 9], [1, 3])),
        ("{[0, 1), 0.49; [1, 2], 0.49}", Histogram([0, 1, 2], [1, 1])),
        ("{[0, 1), 50%; [2, 3], 50%}", Histogram([0, 1, 2, 3], [1, 0, 1])),
        ("[1, 2]", Histogram([1, 2], [1])),
        ("{male, 0,25; female, 0,75}", Modal({"male": 1, "female": 3})),
        ("{{1,2}, 0.5; {>=6}, 0.5}", Modal({"{1,2}": 1, "{>=6}": 1})),
        ("{<10, 0.5; [10,25), 0.5}", Modal({"<10": 1, "[10,25)": 1})),
        ("(25%)Public, (75%)Private", Modal({"Public": 1, "Private": 3})),
        ('{5" disk; tape}', Set(['5" disk', "tape"])),
        ("{007, 12}", Set(["007", "12"])),
        ('plain "label"', Set(['plain "label"'])),
    ],
)
def test_other_spellings(text, cell):
    column = parse([text, None, "NA", " "], cell.kind)
    assert column[0] == cell
    assert column.isna().tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (["{1, 3}", "{2, 1}"], "set"),
        (["{0, 1}"], "set"),
        (["{red, 1}", "{blue, 1}"], "modal"),
        (["{1, 3}", "{0, 0.7; 1, 0.3}"], "modal"),
        (["{red, 0.999}", "{blue, 1}"], "modal"),
        (["{0.5, 0.99}"], "set"),
        (["{[0, 1), 0.5; 1, 2], 0.5}"], "histogram"),
        (["{red, 1}", "{red}"], "set"),
        (["{[0, 1], 1}"], "histogram"),
        (["{<1, 0.5; [1, 2), 0.5}"], "modal"),
        (["{[0, 1), 0.5; [1, inf), 0.5}"], "modal"),
        (["[1, 2]", "[1, x]", "oops"], "interval"),
        (["[draft]", "[final]"], None),
        (['{"a": 1}'], None),
        ([None], None),
    ],
)
def test_the_column_decides_the_kind(texts, kind):
    assert guess_kind(texts) == kind


@pytest.mark.parametrize(
    ("kind", "good", "bad", "cause"),
    [
        ("interval", "[1, 2]", "[3, 2]", "lower > upper"),
        ("interval", "[1, 2]", "[1, 2", "notation"),
        ("interval", "[1, 2]", "[1, x]", "not a number"),
        ("interval", "[1, 2]", "[1,000, 2,500]", "thousands"),
        ("interval", "[1.5, 2]", "[1,5; 2]", "decimal point"),
        ("interval", "[2020-01-01, 2020-01-02]", "[2020-13-01, 2021-01-01]", "times"),
        ("histogram", "{[0, 1], 1}", "{[0, 2), 1; [1, 3], 1}", "overlap"),
        ("histogram", "{[0, 1], 1}", "{[0, 1); 0.5}", "notation"),
        ("histogram", "{[0, 1], 1}", "{[0, inf), 1}", "infinite"),
        ("modal", "{a, 1}", "{a, -1; b, 2}", "negative"),
        ("modal", "{a, 1}", "{a,0,25;b,0,75}", "runs into"),
        ("modal", "{a, 1}", "{a, 0.2, b, 0.8}", "runs into"),
        ("modal", "{a, 1}", "{a, 50%; b, 0.5}", "percentages"),
        ("set", "{a}", "{a, 0.5; b, 0.5}", "notation"),
        ("set", "{a}", "{a,, b}", "blank"),
        ("set", "{a}", '{"a, b}', "unmatched"),
    ],
)
def test_a_malformed_cell_is_named(kind, good, bad, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        parse([good, None, good, bad, good], kind)
    assert f"{bad!r} in row 3:" in str(caught.value)


@settings(max_examples=70)
@given(st.integers(0, 4).flatmap(cells.symbolic))
def test_text_reads_back_to_equal_cells(array):
    one_by_one = [None if pd.isna(cell) else str(cell) for cell in array]
    for texts in (one_by_one, format_column(array)):
        for dtype in (array.dtype, pds.SymbolicDtype(array.kind)):
            back = parse_column(texts, dtype)
            assert back.isna().tolist() == array.isna().tolist()
            assert list(back.dropna()) == list(array.dropna())


def test_plain_pandas_writes_and_reads_whole_cells():
    frame = tables.mixed(missing=0.2)
    text = io.StringIO(frame.to_csv(index=False))
    cells.assert_same(pd.read_csv(text, dtype=frame.dtypes.to_dict()), frame)


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_cells_raise_only_value_errors(kind):
    rng = random.Random(kind)
    seeds = [str(cell) for _, column in tables.mixed(5).items() for cell in column]
    seeds += ["[2020-01-01, 2020-01-02 10:00+01:00]", "[1 days, 2 days]", "(5%)a, (95%)b"]
    seeds += [r'{"a\"", 1, 2020-01-01 00:00:00, 1 days 00:00:00, 99999999999999999999}']
    junk = [*'{}[]();,"\\%.-e9 \n\0é', "", "inf", "nan", "1e999", "{" * 500, r"\ud800", "9" * 30]
    outcomes = set()
    for _ in range(150):
        letters = list(rng.choice(seeds))
        for _ in range(rng.randint(0, 3)):
            letters[rng.randrange(len(letters))] = rng.choice(junk)
        texts = ["".join(letters), rng.choice([None, *seeds])][: rng.randint(1, 2)]
        assert guess_kind(texts) in (*KINDS, None)
        try:
            outcomes.add(parse_column(texts, pds.SymbolicDtype(kind)).kind)
        except ValueError as error:
            assert type(error) is ValueError and " in row " in str(error)
            outcomes.add("refused")
    assert outcomes == {kind, "refused"}
